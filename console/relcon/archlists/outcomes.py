"""Reading the value that one path gives a list, as the build tool would read it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from relcon.archlists.model import ArchList, ListEntry, Site
from relcon.archlists.names import Hint, hint
from relcon.archlists.recognition import NO_CUDA_ARCH
from relcon.archlists.residue import residue
from relcon.archlists.settings import TEMPLATE
from relcon.archlists.terms import BREAK
from relcon.buildfiles.evaluator import Trace, Use
from relcon.buildfiles.expressions import Undecided
from relcon.buildfiles.languages.cmake.defaults import CHOSEN
from relcon.buildfiles.syntax import Expression
from relcon.buildfiles.values import UNKNOWN, Text, Unknown, Value, to_text, unknowns_in
from relcon.gpu import dialects
from relcon.gpu.arch import Arch
from relcon.gpu.dialects import FLAG, WORD
from relcon.gpu.toolkits import ToolkitRelease

Assumed = Mapping[Undecided, bool]


@dataclass(frozen=True)
class ResolvedEntry:
    """One word of the finished list, traced back to where it is written."""

    site: Site
    entry: ListEntry | None
    """None if the caller gave it, or code made it."""
    archs: frozenset[Arch]
    spelled: frozenset[Arch]
    """What the entry says by itself. Code may have added a suffix or PTX since."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """The list that a build is given, if the undecided conditions are as `assumed`."""

    items: tuple[ResolvedEntry, ...]
    sites: tuple[Site, ...]
    """The values that made it so."""
    assumed: Assumed
    gap: str = ""
    """Why the items may not be all."""
    ptx_known: bool = True
    residue: Callable[[], frozenset[str]] = frozenset
    """Gives what else the value holds. Only an edit asks."""
    by_toolkit: bool = False
    """A test of the toolkit led to one of its sites."""
    reads: Mapping[Expression, Value] | None = None
    """What each reference stood for."""

    @classmethod
    def of(cls, *sites: Site) -> "Outcome":
        """Return the entries of some values, as if they were the whole list."""
        meanings = ((s, e, dialects.meaning(e.word, s.dialect)) for s in sites for e in s.entries)
        items = tuple(ResolvedEntry(site, entry, archs, archs) for site, entry, archs in meanings)
        return cls(items, sites, {}, ptx_known=all(site.ptx_known for site in sites))

    @cached_property
    def archs(self) -> frozenset[Arch]:
        return frozenset().union(*(item.archs for item in self.items))

    @property
    def derived(self) -> frozenset[Arch]:
        """What code adds to the entries, as `${LIST}+PTX` does. It moves when they change."""
        return frozenset().union(*(item.archs - item.spelled for item in self.items))

    def agrees_with(self, other: "Outcome") -> bool:
        """Tell whether one build could meet both."""
        return all(other.assumed.get(test, holds) == holds for test, holds in self.assumed.items())


def outcomes_of(
    arch_list: ArchList, trace: Trace, release: ToolkitRelease | None
) -> Iterator[Outcome]:
    """Yield the list that each build on a path gets. `release` spells out `all`."""
    for turns in _by_command(trace.uses):
        outcome = _Reader(arch_list, trace, turns, release).outcome()
        if outcome.items or outcome.gap:
            yield outcome


def _by_command(uses: Sequence[Use]) -> Iterable[list[Use]]:
    """Group the uses. The turns of a command that a loop gives one flag after another make one."""
    turns = defaultdict[object, list[Use]](list)
    for number, use in enumerate(uses):
        turns[number if use.variable[1] else use.variable].append(use)
    return turns.values()


class _Reader:
    """Reads one finished value as the build tool would."""

    def __init__(
        self, arch_list: ArchList, trace: Trace, turns: list[Use], release: ToolkitRelease | None
    ) -> None:
        self._list, self._trace = arch_list, trace
        self._value = tuple(use.value for use in turns) if turns[1:] else turns[0].value
        self._text = text = to_text(self._value, BREAK)
        has_flags = FLAG.search(text.text) or TEMPLATE.search(text.text)
        self._among_flags = bool(has_flags) or arch_list.dialect in dialects.OF_FLAGS
        self._pattern = FLAG if self._among_flags else WORD
        self._turns = [self._words_in(to_text(use.value, BREAK)) for use in turns]
        self._words = [word for words in self._turns for word in words]
        self._dialect = dialects.dialect_of([w.text for w in self._words], arch_list.dialect)
        # To a project's own code, `all` may mean anything.
        self._release = release if self._dialect in dialects.OF_BUILD_TOOLS else None
        through = {node for use in turns for node in use.through}
        self._through = [site for site in arch_list.statements if site.term.node in through]

    def outcome(self) -> Outcome:
        meanings: dict[str, frozenset[Arch]] = {}
        for words in self._turns:  # One run's `-arch` does not override another's.
            meanings |= dialects.meanings([w.text for w in words], self._dialect, self._release)
        items = tuple(self._item(w, meanings[w.text]) for w in self._words if w.text in meanings)
        involved = {*self._through, *(item.site for item in items)}
        sites = tuple(site for site in self._list.statements if site in involved)
        chosen = (site.term.node in self._trace.by_toolkit or site.asks_toolkit for site in sites)
        return Outcome(
            items,
            sites,
            self._trace.assumed,
            self._gap(items),
            self._dialect not in dialects.PTX_UNKNOWN or not items,
            partial(residue, self._value, self._list, self._among_flags, self._through),
            any(chosen),
            self._trace.reads,
        )

    def _words_in(self, text: Text) -> list[Text]:
        found = self._pattern.finditer(text.text)
        return [text.group(m) for m in found if not text.text.startswith(UNKNOWN, m.end())]

    def _item(self, word: Text, archs: frozenset[Arch]) -> ResolvedEntry:
        for piece in sorted(word.pieces, key=lambda piece: not re.search(r"\d", piece.text)):
            for site in self._list.sites:
                for entry in site.entries:
                    if piece.within(entry.at.source, entry.at.start, entry.at.end):
                        spelled = dialects.meaning(entry.word, site.dialect, self._release)
                        return ResolvedEntry(
                            site, entry, archs, archs if entry.word == word.text else spelled
                        )
        return ResolvedEntry(self._last_site, None, archs, archs)

    @property
    def _last_site(self) -> Site:
        return [self._list.sites[0], *(site for site in self._through if site.role)][-1]

    def _gap(self, items: Sequence[ResolvedEntry]) -> str:
        if self._list.filtered_at:
            return f"{self._list.filtered_at.place} filters it"
        for piece in (p for p in unknowns_in(self._value) if self._may_hide_archs(p, items)):
            if piece.variable and not any(name == piece.variable for _, name in self._list.holders):
                return f"{piece.place} takes {piece.variable} from outside"
            return f"{piece.place} computes it"
        for item, word in zip(items, self._words, strict=False):
            if keyword := not item.archs and dialects.keyword(word.text):
                is_known = self._dialect in dialects.OF_BUILD_TOOLS or "all" not in keyword
                cause = dialects.KEYWORDS[keyword] if is_known else "the code that reads it"
                return f"`{word.text.replace(BREAK, ' ')}` at {item.site.place} depends on {cause}"
        rest = self._pattern.sub(" ", self._text.text)
        if self._among_flags:
            is_odd = bool(TEMPLATE.search(rest)) or "arch=compute_" in rest
        else:
            is_odd = bool(re.search(r"\w", rest)) and not NO_CUDA_ARCH.search(self._text.text)
        if self._text.text == CHOSEN:
            return f"CMake chooses the archs itself at {self._text.place}"
        return f"{self._last_site.place} computes it" if is_odd else ""

    def _may_hide_archs(self, piece: Unknown, items: Sequence[ResolvedEntry]) -> bool:
        if not self._among_flags:
            return True
        written = {site for site in self._through if site.archs and not site.removes}
        is_own_work = any(site.holds(piece) and not site.term.calls for site in self._through)
        if is_own_work and not piece.variable and written - {item.site for item in items}:
            return True  # Flags went into an operation that was not followed.
        own = {site.name for site in self._list.statements} - {piece.variable}
        return any(hint(name) >= Hint.STRONG for name in piece.about if name not in own)
