"""Adding to and removing from a sequence as text, keeping its separators, quotes and comments."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

from relcon.buildfiles import yaml
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.changes import Splice, spliced
from relcon.errors import RelconError

Span = tuple[int, int]

_DASH = re.compile(r"^[ \t]*(-)", re.MULTILINE)
_REST_OF_LINE = re.compile(r"(?P<code>[^#\r\n]*?)(?P<comment>[ \t]*(?:#[^\r\n]*)?)(?=[\r\n]|\Z)")
_COMMENT = re.compile(r"\s*#[^\r\n]*")
_SEPARATOR = re.compile(r"[\s,;\\`^]+")


@dataclass(frozen=True)
class Item:
    """An item of a list, with its quotes or its dash; or a key of a table, with its value."""

    source: Source = field(repr=False)
    start: int
    end: int
    siblings: tuple[Span, ...] = field(compare=False, repr=False)
    """All items of the sequence, this one among them."""
    separator: str = field(default="", compare=False)
    """What to put between two items if the sequence shows nothing. Empty for one item a line."""
    parent: "Item | None" = field(default=None, compare=False, repr=False)
    """What is removed with the last of the siblings."""
    is_tuple: bool = field(default=False, compare=False)

    def covers(self, start: int, end: int) -> bool:
        return self.start <= start and end <= self.end

    def holds(self, text: Text) -> bool:
        return text.within(self.source, self.start, self.end)

    def is_last_beside(self, removed: Iterable["Item"]) -> bool:
        """Tell whether removing these items leaves the sequence empty."""
        return {(other.start, other.end) for other in removed}.issuperset(self.siblings)

    def text(self, splices: Iterable[Splice] = ()) -> str:
        """Return the item's text after those of the splices that fall inside it."""
        return excerpt(self.source, self.start, self.end, splices)

    def quoted(self, word: str) -> str:
        """Return a word in the quotes that this item has, if any."""
        quote = _quote(self.source.text[self.start : self.end])
        return quote + word + quote

    @property
    def line_break(self) -> str:
        """The text that starts a new line at this item's column."""
        newline = self.source.newline
        return newline + re.sub(r"\S", " ", self._before)

    def followed_by(self, text: str) -> Splice:
        """Insert an item after this one. A comment stays on its line."""
        rest, joint = self._rest, self.joint
        if self._fills_lines:
            blank = "".join(re.findall(r"\r?\n(?=\s*\n)", self._gap)[:1])
            return Splice(rest.end(), rest.end(), blank + self.line_break + text + rest["code"])
        if "\n" in joint and "\\" not in joint and "#" in rest["comment"] and not rest["code"]:
            joint = re.sub(r"(?=\r?\n)", lambda _: rest["comment"], joint, count=1)
            return Splice(self.end, rest.end(), joint + text)
        return Splice(self.end, self.end, joint + text)

    def preceded_by(self, text: str) -> Splice:
        """Insert an item before this one."""
        return Splice(self.start, self.start, text + self.joint)

    @property
    def _index(self) -> int:
        return self.siblings.index((self.start, self.end))

    @property
    def _before(self) -> str:
        return self.source.text[self.source.line_start(self.start) : self.start]

    @property
    def _rest(self) -> re.Match[str]:
        return _rest_of_line(self.source, self.end)

    @property
    def _gap(self) -> str:
        """What stands between this item and its neighbour."""
        pair = self.siblings[max(self._index - 1, 0) :][:2]
        return self.source.text[pair[0][1] : pair[-1][0]]

    @property
    def joint(self) -> str:
        """What to put between this item and a new one."""
        if not self.separator:
            return self.line_break
        if _SEPARATOR.fullmatch(gap := _COMMENT.sub("", self._gap)):
            return gap
        if self._before.strip() or "\n" in self.separator or self.separator == ";":
            return self.separator
        code, above = self._rest["code"], self.source.text[: self.start].rstrip()
        marks = (text[-1:] for text in (code, above) if text.endswith(("\\", "`", "^")))
        continued = next((f" {mark}" for mark in marks), "")
        return (continued or self.separator.rstrip()) + self.line_break

    @property
    def _fills_lines(self) -> bool:
        """Whether the item and its separator have their lines to themselves."""
        if not self.separator:
            return True
        is_alone = not self._before.strip() and "\n" in self.joint
        return is_alone and self._rest["code"].strip() == self.joint.strip()


def items_at(source: Source, spans: Iterable[Span], separator: str) -> list[Item]:
    """Return the items of one sequence. Where each has quotes of its own, see `with_quotes`."""
    siblings = tuple(sorted(spans))
    return [Item(source, *span, siblings, separator) for span in siblings]


def items_around(parts: Sequence[Text], separator: str, own_quotes: bool) -> list[Item]:
    """Return the items that hold these parts of one sequence, which are in order."""
    source = parts[0].source
    spans = [with_quotes(part) if own_quotes else (part.start, part.end) for part in parts]
    if re.fullmatch(r"\s+- +", separator):
        return items_at(source, _with_dashes(source, spans), "")
    is_tuple = separator == ", " and bool(
        re.search(r"(?<![\w)\]@])\(\s*$", source.text[: spans[0][0]][-80:])
    )
    return [replace(item, is_tuple=is_tuple) for item in items_at(source, spans, separator)]


def with_quotes(text: Text) -> Span:
    """Return a text's span, with the quotes right around it."""
    quoted = bool(_quote(text.source.text[max(text.start - 1, 0) : text.end + 1]))
    return text.start - quoted, text.end + quoted


def items_of(source: Source, node: yaml.Node | None, parent: Item | None = None) -> list[Item]:
    """Return the items of a YAML list, or the pairs of a mapping."""
    if isinstance(node, yaml.Mapping):
        spans = [(key.start, value.end) for key, value in node.pairs]
    elif isinstance(node, yaml.Sequence):
        spans = [(item.start, item.end) for item in node.items]
        if not node.flow:
            spans = list(_with_dashes(source, spans))
    else:
        return []
    siblings, is_tuple = tuple(spans), source.text.startswith("(", node.start)
    return [Item(source, *span, siblings, ", " * node.flow, parent, is_tuple) for span in spans]


def item_at(source: Source, node: yaml.Node | None, key: str) -> Item | None:
    """Return the pair of a YAML mapping that has this key."""
    keys = [name.value for name, _ in node.pairs] if isinstance(node, yaml.Mapping) else []
    return dict(zip(keys, items_of(source, node), strict=False)).get(key)


def excerpt(source: Source, start: int, end: int, splices: Iterable[Splice]) -> str:
    """Return a span's text after the splices that fall inside it."""
    inside = (splice for splice in splices if start <= splice.start and splice.end <= end)
    moved = (replace(one, start=one.start - start, end=one.end - start) for one in inside)
    return spliced(source.text[start:end], moved)


def removal(items: Iterable[Item]) -> Iterator[Splice]:
    """Take items out of one file, and with them the parents that they leave empty."""
    removed = set(items)
    while emptied := _emptied(removed) - removed:
        removed |= emptied
    outermost = [item for item in removed if not _is_nested(item, removed)]
    ordered = enumerate(sorted(outermost, key=lambda item: (item.siblings, item.start)))
    for _, run in groupby(ordered, lambda pair: (pair[1].siblings, pair[1]._index - pair[0])):
        yield from _cut([item for _, item in run])
    for item in (item for item in outermost if item.is_tuple):
        left = set(item.siblings) - {(other.start, other.end) for other in outermost}
        end = item.siblings[-1][1]
        if len(left) == 1 and not item.source.text[end:].lstrip().startswith(","):
            yield Splice(end, end, ",")  # Without it, Python sees no tuple.


def _emptied(removed: set[Item]) -> set[Item]:
    return {item.parent for item in removed if item.parent and item.is_last_beside(removed)}


def _is_nested(item: Item, others: Iterable[Item]) -> bool:
    return any(other != item and other.covers(item.start, item.end) for other in others)


def _cut(run: list[Item]) -> Iterator[Splice]:
    """Remove neighbouring items with the separator before them, or else with the one after."""
    first, last, source, text = run[0], run[-1], run[0].source, run[0].source.text
    previous, following = first.siblings[: first._index], last.siblings[last._index + 1 :]
    if not (previous or following or first.separator):
        raise RelconError(
            f"{source.path}:{source.line_of(first.start)} would be left with nothing to run",
            "Add the row that takes its place first, or delete that part by hand.",
        )
    before = text[previous[-1][1] : first.start] if previous else ""
    after = text[last.end : following[0][0]] if following else ""
    # What lies between two items and is no separator, such as a closing quote, has to stay.
    kept = (item._gap for item in run[1:] if item.separator and not _separates(item._gap))
    between = "".join(kept).rstrip(" ,;")
    if first._fills_lines and last._fills_lines:
        start, end = source.line_start(first.start), last._rest.end()
        if previous or not following:
            yield Splice(_rest_of_line(source, len(text[:start].rstrip())).end(), end)
        else:
            yield Splice(start, source.line_start(len(text) - len(text[end:].lstrip())))
    elif _separates(before) and not (following and "#" in before):
        comments = "".join(_COMMENT.findall(before))
        ends_line = bool(comments and last._rest["code"])
        kept_too = between + comments + first.line_break * ends_line
        yield Splice(previous[-1][1], last.end, kept_too)
    elif _separates(after):
        yield Splice(first.start, following[0][0], between)
    else:
        lead = re.search(r"[ ,;]*\Z", first._before)
        start = (
            first.start - len(lead[0]) if lead and (previous or lead[0].strip()) else first.start
        )
        trail = re.compile(r"[,;] *|" if start == first.start else "").match(text, last.end)
        yield Splice(start, trail.end() if trail else last.end, between)


def _separates(gap: str) -> bool:
    return bool(_SEPARATOR.fullmatch(_COMMENT.sub("", gap)))


def _quote(text: str) -> str:
    return text[0] if text[1:] and text[0] == text[-1] and text[0] in "\"'" else ""


def _with_dashes(source: Source, spans: list[Span]) -> Iterator[Span]:
    position = source.line_start(source.text.rfind("-", 0, spans[0][0]))
    for start, end in spans:
        dash = _DASH.search(source.text, position, start)
        yield (dash.start(1) if dash else start), end
        position = end


def _rest_of_line(source: Source, offset: int) -> re.Match[str]:
    rest = _REST_OF_LINE.match(source.text, offset)
    assert rest
    return rest
