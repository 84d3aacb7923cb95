"""Every arch list of a worktree."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from os.path import commonpath
from pathlib import PurePosixPath

from relcon import activity
from relcon.archlists.grouping import Grouping
from relcon.archlists.model import ArchList, Site
from relcon.archlists.recognition import MistypedArch, Recognition
from relcon.archlists.settings import with_settings
from relcon.archlists.signs import WORDS, is_promising, names_archs
from relcon.archlists.strays import PROSE_AND_CODE, StrayArchs, first_stray, may_have_strays
from relcon.buildfiles.flow import Flow
from relcon.buildfiles.languages import language_of, may_be_build_file, statements_of
from relcon.buildfiles.source import Source, Unparsable, is_aside
from relcon.buildfiles.syntax import (
    Block,
    Include,
    Included,
    Statement,
    nested,
    pinned,
    rewritten,
)
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import toolkit_named_by
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change


@dataclass(frozen=True)
class _File:
    """One file's statements; or none, and why."""

    statements: Sequence[Statement] = ()
    includes: Sequence[Text] = ()
    fault: Unparsable | None = None


@dataclass(frozen=True)
class _Found:
    lists: Sequence[ArchList]
    typos: Sequence[MistypedArch]


@dataclass(frozen=True, eq=False)
class Scan:
    """The arch lists of some files. The files are parsed on first use."""

    sources: Mapping[str, Source]
    """The files to parse."""
    others: Sequence[Source] = ()
    """Those that hold a word such as `arch`, but are not parsed."""

    @cached_property
    def lists(self) -> tuple[ArchList, ...]:
        found: dict[tuple[object, ...], ArchList] = {}
        for arch_list in (each for program in self._programs for each in program.lists):
            key = tuple((s.path, s.at.start, len(s.guards)) for s in arch_list.sites)
            found.setdefault(key, arch_list)
        return tuple(found.values())

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        """Every value that spells archs, by path and line."""
        sites = (site for arch_list in self.lists for site in arch_list.sites)
        by_place = {(site.path, site.at.start): site for site in sites}
        return tuple(by_place[place] for place in sorted(by_place))

    @cached_property
    def faults(self) -> tuple[Unparsable, ...]:
        """For each file that cannot be parsed or has a mistyped arch, its first fault."""
        faults = {path: _read(source).fault for path, source in self.sources.items()}
        for typo in (each for program in self._programs for each in program.typos):
            faults[typo.path] = faults[typo.path] or typo
        return tuple(filter(None, faults.values()))

    @cached_property
    def strays(self) -> list[StrayArchs]:
        """For each of the project's other files, the first line whose archs are in no list."""
        statements = (site for arch_list in self.lists for site in arch_list.statements)
        listed = {(site.path, line) for site in statements for line in site.lines}
        faulty = {fault.path for fault in self.faults}
        own = (s for s in (*self.sources.values(), *self.others) if s.path not in faulty)
        found = (first_stray(s, listed) for s in own if may_have_strays(s.path))
        return [stray for stray in found if stray and stray.source.may_drive_builds]

    @property
    def skipped(self) -> tuple[Unparsable, ...]:
        return (*self.faults, *self.strays)

    @property
    def unreadable(self) -> list[Unparsable]:
        """The faults in those of the project's own build files that name archs."""
        own = (f for f in self.faults if f.source.may_drive_builds and not is_aside(f.path))
        listed = {site.path for site in self.sites if site.role != "subset"}
        listed |= {fault.path for fault in self.faults if isinstance(fault, MistypedArch)}
        return [f for f in own if f.path in listed or f.source.may_contain(names_archs)]

    def after(self, change: Change) -> "Scan":
        """Return the scan with edits to the files that were found, and no new search."""
        sources = dict(self.sources)
        for edit in change.edits:
            source = sources.get(edit.path, Source(edit.path, b""))
            sources[edit.path] = replace(source, content=edit.after or b"")
        return Scan(sources, self.others)

    def counterpart(self, arch_list: ArchList, earlier: "Scan") -> ArchList | None:
        """Return what a list of an earlier scan has become."""
        key = arch_list.path, arch_list.sinks[0][1]
        then, now = earlier._namesakes[key], list(self._namesakes.get(key, ()))
        return now[then[arch_list]] if len(now) == len(then) else None

    @cached_property
    def _namesakes(self) -> dict[tuple[str, str], dict[ArchList, int]]:
        """The lists of one name in one file, each with its number among them."""
        found: dict[tuple[str, str], dict[ArchList, int]] = {}
        for arch_list in self.lists:
            namesakes = found.setdefault((arch_list.path, arch_list.sinks[0][1]), {})
            namesakes[arch_list] = len(namesakes)
        return found

    @cached_property
    def _programs(self) -> list[_Found]:
        """What each file holds, with the files that it reads in. Those are not read alone."""
        by_name, includes = _by_name(self.sources.values()), {}
        for number, source in enumerate(self.sources.values()):
            activity.progress("Reading arch lists", number, len(self.sources), "files")
            named = (_named(path, by_name) for path in _read(source).includes)
            includes[source] = tuple(filter(None, named))
        included = {source for sources in includes.values() for source in sources}
        return [_find(s, others) for s, others in includes.items() if others or s not in included]


@lru_cache(maxsize=8)
def scan(tree: Worktree) -> Scan:
    """Find the lists. Only files that changed since an earlier scan are parsed again."""
    unreadable = activity.start(lambda: tree.unreadable(may_be_build_file))  # While git searches.
    found = tree.search(WORDS, _may_hold_lists, seldom=PROSE_AND_CODE)
    sources = {s.path: s for s in found if language_of(s) and is_promising(s)}
    for source in unreadable():
        if language_of(source) and source.may_contain(names_archs):
            sources[source.path] = source
    adopted = _adopted(tree, [source for source in sources.values() if source.vendored])
    sources |= {source.path: replace(source, adopted=True) for source in adopted}
    return Scan(sources, [source for source in found if source.path not in sources])


def _may_hold_lists(path: str) -> bool:
    return may_be_build_file(path) or may_have_strays(path)


def _adopted(tree: Worktree, vendored: Sequence[Source]) -> list[Source]:
    """Return those that one of the project's own files includes."""
    naming = tree.search([source.vendored_as for source in vendored]) if vendored else []
    included = [
        "/" + path.text.strip("\"' ")
        for source in naming
        if not source.vendored
        for path in _read(source).includes
    ]
    return [s for s in vendored if any(path.endswith(f"/{s.vendored_as}") for path in included)]


@lru_cache(maxsize=4096)
def _read(source: Source) -> _File:
    try:
        statements = with_settings(statements_of(source))
        includes = [each.at for each in nested(statements) if isinstance(each, Include)]
    except Unparsable as fault:
        return _File(fault=fault)
    except RecursionError:
        return _File(fault=Unparsable(source, 0, "it nests too deeply"))
    # A name such as `cuda128.bat` is the only condition that some files have.
    return _File(pinned(Text.at(source), toolkit_named_by(source), statements), includes)


@lru_cache(maxsize=4096)
def _find(source: Source, included: tuple[Source, ...]) -> _Found:
    by_name = _by_name(included)

    def read_in(statement: Statement) -> Sequence[Statement]:
        other = _named(statement.at, by_name) if isinstance(statement, Include) else None
        return [Included(statement.at, _read(other).statements)] if other else [statement]

    flow = Flow(Block(Text.at(source), rewritten(_read(source).statements, read_in)))
    recognition = Recognition(flow)
    return _Found(Grouping(source.path, flow, recognition).lists(), list(recognition.typos()))


def _by_name(sources: Iterable[Source]) -> dict[str, list[Source]]:
    by_name: dict[str, list[Source]] = {}
    for source in sources:
        name = PurePosixPath(source.path).name.removesuffix(".cmake")
        by_name.setdefault(name, []).append(source)
    return by_name


def _named(path: Text, by_name: Mapping[str, list[Source]]) -> Source | None:
    """Return the nearest of the files with the name that an `include` gives."""
    name = re.split(r"[/\\]", path.text.strip("\"' "))[-1].removesuffix(".cmake")
    others = [other for other in by_name.get(name, ()) if other.path != path.path]
    return max(others, key=lambda s: len(commonpath([s.path, path.path])), default=None)
