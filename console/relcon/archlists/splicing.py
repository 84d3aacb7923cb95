"""Writing the changes to one value, and leaving its quotes, separators and comments alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relcon.archlists.model import ArchList, Site
from relcon.archlists.revising import SiteChange
from relcon.buildfiles.editing.erasing import erasure
from relcon.buildfiles.editing.sequences import Item, items_around, removal
from relcon.buildfiles.values import Text
from relcon.changes import Splice
from relcon.gpu import dialects
from relcon.gpu.arch import PTX, Arch


@dataclass(frozen=True)
class Style:
    """How to write what the value itself does not show."""

    separator: str = ""
    """Empty for the usual one."""
    quote: str = ""
    """To put around a value that has none."""


STYLES = [Style(separator, quote) for separator in ("", " ", ",", ";") for quote in ("", '"', "'")]
"""In the order in which they are tried."""


class Parts:
    """The entries and references of a value, as items that can be inserted and removed."""

    def __init__(self, arch_list: ArchList, site: Site, style: Style = STYLES[0]) -> None:
        style = STYLES[0] if site.entries[1:] else style
        self._site, self._style = site, style
        references = (each.at for each in site.term.references if site.holds(each.at))
        parts = sorted([*(entry.at for entry in site.entries), *references], key=_start)
        separator = site.statement.layout.separator if site.is_sequence else ""
        if style.separator and len(parts) == 1:
            separator = ""  # The one item may be a string that holds a list of another kind.
        own_quotes = bool(separator) or len(site.entries) > 1
        separator = separator or style.separator or _usual_separator(arch_list, site)
        self._items = dict(zip(parts, items_around(parts, separator, own_quotes), strict=True))

    def changed(self, change: SiteChange) -> list[Splice]:
        """Return the splices that make a change to the value."""
        words = {entry.at: [entry.at.text] for entry in self._site.entries}
        words |= {entry.at: list(new) for entry, new in change.replaced.items()}
        if not change.added and not any(words.values()) and self._site.only_appends:
            return [erasure(self._site.where)]
        leading: list[str] = []
        for word in change.added:
            self._place(word, words or {}, leading)
        return [*self._written(words, leading), *self._quotes(change)]

    def joined(self, words: Sequence[str], like: Text | None = None) -> str:
        """Return words as items in a row, each with the quotes or the dash of a part."""
        like = like or next((entry.at for entry in self._site.entries), next(iter(self._items)))
        item, text = self._items[like], like.source.text
        opening, closing = text[item.start : like.start], text[like.end : item.end]
        return item.joint.join(opening + word + closing for word in words)

    @property
    def first(self) -> Item:
        return next(iter(self._items.values()))

    def item(self, part: Text) -> Item | None:
        return self._items.get(part)

    def _place(self, word: str, words: dict[Text, list[str]], leading: list[str]) -> None:
        """Put a word where it keeps the order, be that rising or falling."""
        ranked = [
            (rank, each, index)
            for each in (leading, *words.values())
            for index, other in enumerate(each)
            if (rank := self._rank(other))
        ]
        new = self._rank(word)
        falling = len(ranked) > 1 and ranked[-1][0] < ranked[0][0]
        if earlier := [one for one in ranked if new and (one[0] < new) != falling]:
            _, each, index = earlier[-1]
            each.insert(index + 1, word)
        elif ranked:
            leading.insert(0, word)
        else:
            [leading, *words.values()][-1].append(word)

    def _written(self, words: dict[Text, list[str]], leading: list[str]) -> Iterator[Splice]:
        kept = [part for part in words if words[part]]
        if leading and kept:
            yield self._items[kept[0]].preceded_by(self.joined(leading, kept[0]))
        elif leading:
            last = list(self._items)[-1]
            yield self._items[last].followed_by(self._items[last].joint.join(leading))
        for part in kept:
            first, *more = words[part]
            if first != part.text:
                yield Splice(part.start, part.end, first)
            if more:
                yield self._items[part].followed_by(self.joined(more, part))
        yield from removal(self._items[part] for part in words if not words[part])

    def _quotes(self, change: SiteChange) -> Iterator[Splice]:
        if self._style.quote and change.growth > 0:
            start, end = self.first.start, list(self._items.values())[-1].end
            yield from (Splice(at, at, self._style.quote) for at in (start, end))

    def _rank(self, word: str) -> tuple[bool, Arch] | None:
        """Return the key that entries sort by. Flags for PTX alone come last."""
        if not (archs := dialects.meaning(word, self._site.dialect)):
            return None
        is_ptx = self._site.dialect == "gencode" and all(arch.kind == PTX for arch in archs)
        return is_ptx, min(archs)


def splices(arch_list: ArchList, site: Site, change: SiteChange, style: Style) -> list[Splice]:
    """Return the splices for one value. Insertions at one place become one, in their order."""
    merged: dict[tuple[int, int], str] = {}
    found = Parts(arch_list, site, style).changed(change)
    for splice in found:
        span, is_opening = (
            (splice.start, splice.end),
            splice is found[-2:][0] and splice.text == style.quote,
        )
        earlier = merged.get(span, "")
        merged[span] = splice.text + earlier if is_opening else earlier + splice.text
    return [Splice(*span, text) for span, text in merged.items()]


def _usual_separator(arch_list: ArchList, site: Site) -> str:
    """Return what the list's other strings put between entries, or else what its dialect does."""
    text = site.source.text
    if site.entries and (
        lead := re.search(r"""["']([;, ])$""", text[: site.entries[0].at.start][-2:])
    ):
        return lead[1]
    strings = (each for each in arch_list.sites if each.entries[1:] and not each.is_sequence)
    gaps = (
        each.source.text[each.entries[0].at.end : each.entries[1].at.start]
        for each in strings
        if each.dialect == site.dialect
    )
    usual = (gap for gap in gaps if re.fullmatch(r"[;, ]+", gap))
    return next(usual, dialects.separator(site.dialect))


def _start(text: Text) -> int:
    return text.start
