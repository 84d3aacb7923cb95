"""Finding the rows of a worktree."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase, translate
from functools import cache, lru_cache

from relcon import activity
from relcon.buildfiles.source import Source, Unparsable, is_workflow
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import PathTest, Worktree
from relcon.errors import RelconError
from relcon.matrix.columns import NAMES_A_TOOLKIT
from relcon.matrix.row import Feed, Matrix, PipelineJob, Row, Unread
from relcon.matrix.scripts import script_rows
from relcon.matrix.tables import table_rows
from relcon.modules import modules_of
from relcon.project import Project

_READERS = "relcon.matrix.readers"
_Found = Row | Unread | Feed | PipelineJob | Unparsable


@lru_cache(maxsize=4)
def scan(project: Project, tree: Worktree) -> Matrix:
    """Return the rows by path, and what could not be read."""
    searches = defaultdict[tuple[str, ...], list[str]](list)
    for reader in modules_of(_READERS):
        searches[reader.WORDS] += reader.FILES
    sources = {source for words, globs in searches.items() for source in tree.search(words, globs)}
    sources |= set(filter(_may_hold_rows, tree.unreadable(_has_reader())))
    sources |= set(_monorepo_workflows(project, tree))
    found: list[_Found] = []
    for done, source in enumerate(sorted(sources, key=lambda source: source.path)):
        activity.progress("Reading matrices", done, len(sources))
        found += [] if source.vendored else _read(project, tree, source)
    return _matrix(project, [*found, *_configured(project, tree, found)])


def rows(project: Project, tree: Worktree) -> tuple[Row, ...]:
    return scan(project, tree).rows


def again(project: Project, tree: Worktree, row: Row) -> list[Row]:
    """Return a row of an earlier tree as this tree has it."""
    found = [one for one in rows(project, tree) if (one.path, one.name) == (row.path, row.name)]
    if not found:
        raise RelconError(f"{row.name} is no longer in {row.path}")
    return [min(found, key=lambda one: abs(one.start - row.start))]


def rows_of_version(project: Project, tree: Worktree, source: Source) -> list[Row]:
    """Return the rows of an earlier version of one of the tree's files."""
    feeds = [
        replace(feed, text=Text.at(source))
        for feed in scan(project, tree).feeds
        if feed.text.path == source.path and not is_workflow(source.path)
    ]
    matrix = _matrix(project, [*_read(project, tree, source), *feeds])
    return [row for row in matrix.rows if row.source == source]


def _read(project: Project, tree: Worktree, source: Source) -> list[_Found]:
    try:
        source.check_readable()
        return [
            found
            for reader in modules_of(_READERS)
            if any(fnmatchcase(source.path, glob) for glob in reader.FILES)
            for found in reader.read(project.facts, tree, source)
        ]
    except Unparsable as fault:
        return [fault]


def _matrix(project: Project, found: list[_Found]) -> Matrix:
    """Sort what the readers found, and read the feeds.

    The rows of a feed replace those that its file gave when it was read alone.
    """
    feeds = [one for one in found if isinstance(one, Feed)]
    by_text = defaultdict[tuple[Text, bool], list[Feed]](list)
    for feed in feeds:
        by_text[feed.text, feed.installs].append(feed)
    faults = {one.path: one for one in found if isinstance(one, Unparsable)}
    fed, explained = dict[tuple[str, int, str], Row](), set[Unread | None]()
    for (text, installs), its in by_text.items():
        try:
            for row in (script_rows if installs else table_rows)(project.facts, text, its):
                fed[row.path, row.start, row.name] = row
                explained.update(feed.unread for feed in its)
        except Unparsable as fault:
            faults |= {} if installs else {fault.path: fault}
    replaced = {(row.path, row.kind) for row in fed.values()}
    own = [one for one in found if isinstance(one, Row) and (one.path, one.kind) not in replaced]
    unread = [one for one in found if isinstance(one, Unread) and one not in explained]
    unread += [Unread(str(f), path=f.path, line=f.line, whole_file=True) for f in faults.values()]
    jobs = defaultdict[str, list[PipelineJob]](list)
    for job in sorted((j for j in found if isinstance(j, PipelineJob)), key=lambda j: j.text.start):
        jobs[job.text.path].append(job)
    return Matrix(
        tuple(sorted([*own, *fed.values()], key=lambda row: row.path)),
        tuple(sorted(unread, key=lambda one: one.path)),
        tuple(fault for fault in faults.values() if _may_hold_rows(fault.source)),
        tuple(feeds),
        dict(jobs),
    )


def _configured(project: Project, tree: Worktree, found: Iterable[_Found]) -> Iterator[Feed]:
    """Yield the files in the configuration's `matrices`, as feeds of each computed matrix."""
    computed = {one.unread: one for one in found if isinstance(one, Feed) and one.unread}
    for pattern in project.config.matrices:
        paths = (os.path.relpath(file, project.root) for file in project.matching(pattern))
        if not (sources := list(filter(None, map(tree.read, paths)))):
            raise RelconError(f"no file matches '{pattern}' of `matrices` in the configuration")
        for text in map(Text.at, sources):
            yield from [replace(feed, text=text) for feed in computed.values()] or [Feed(text)]


def _monorepo_workflows(project: Project, tree: Worktree) -> Iterator[Source]:
    """Yield the workflows of a monorepo that name the project's folder."""
    if project.root != project.checkout:
        folder = re.escape(project.root.relative_to(project.checkout).as_posix())
        for file in project.checkout.glob(".github/workflows/*.y*ml"):
            source = tree.read(os.path.relpath(file, project.root))
            if source and re.search(rf"(?<![\w-]){folder}(?![\w-])", source.text):
                yield source


@cache
def _has_reader() -> PathTest:
    globs = (glob for reader in modules_of(_READERS) for glob in reader.FILES)
    return re.compile("|".join(map(translate, globs))).match


def _may_hold_rows(source: Source) -> bool:
    is_build_file = source.may_drive_builds and source.has_build_path
    return is_build_file and source.may_contain(NAMES_A_TOOLKIT.search)
