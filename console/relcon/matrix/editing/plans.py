"""Planning to add, remove and change rows. Each plan is checked by reading the edited files."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from packaging.version import Version

from relcon.buildfiles.source import Source
from relcon.buildfiles.versions import version_of
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, FileEdit, Omission, Splice
from relcon.errors import RelconError
from relcon.matrix import scan
from relcon.matrix.columns import cuda_cell
from relcon.matrix.editing.companions import Companions
from relcon.matrix.editing.editor import RowEditor
from relcon.matrix.editing.omissions import (
    NewToolkit,
    broken_paths,
    in_unread_pipelines,
    missing_releases,
    still_listed,
)
from relcon.matrix.editing.respelling import disjoint, has_other_version
from relcon.matrix.editing.settings import Settings, rewrite
from relcon.matrix.row import Matrix, Row
from relcon.project import Project
from relcon.text import counted, listing

_WHAT_TO_GIVE = "Give --cuda, --cudnn, --nccl or --runner."
_BY_DIGEST = re.compile(r"(?<![\w./:${}-])[\w./:${}-]*@sha256:\w+")


def plan_set(project: Project, tree: Worktree, rows: Sequence[Row], settings: Settings) -> Change:
    """Change rows. One that shares a value with others of an Actions matrix gets its own entry."""
    if not settings:
        raise RelconError("there is nothing to set", _WHAT_TO_GIVE)
    return _Plan(project, tree, settings, "Set", rows).change()


def plan_add(project: Project, tree: Worktree, like: Sequence[Row], settings: Settings) -> Change:
    """Copy rows, with the settings. A job or a table that has such a row already is left out."""
    if not settings:
        raise RelconError("the copy would differ in nothing", _WHAT_TO_GIVE)
    done = {_family(row) for row in scan.rows(project, tree) if settings.hold_for(row)}
    like = [row for row in like if not settings.cuda or _family(row) not in done] or like
    return _Plan(project, tree, settings, "Add", _entries(like)).change()


def plan_remove(project: Project, tree: Worktree, rows: Sequence[Row]) -> Change:
    """Remove rows. Those that only take a default, as a Dockerfile's does, stay."""
    return _Plan(project, tree, Settings(), "Remove", _entries(rows)).change()


@dataclass(frozen=True)
class _Plan:
    project: Project
    tree: Worktree
    settings: Settings
    verb: Literal["Set", "Add", "Remove"]
    rows: Sequence[Row]
    _refused: dict[Row, RelconError] = field(default_factory=dict)

    def change(self) -> Change:
        """Edit the rows that can be edited, and report the others as omissions."""
        edits = tuple(edit for edit in self._edits() if edit.before != edit.after)
        link = {"Set": f" {self.settings} for", "Add": f" {self.settings} like"}.get(self.verb, "")
        edited = [row for row in self.rows if row not in self._refused] or self.rows
        change = Change(f"{self.verb}{link} {_described(edited)}", edits)
        omissions = self._omissions(self.tree.after(change), edits)
        return replace(change, omissions=tuple(dict.fromkeys(omissions)))

    def _edits(self) -> Iterator[FileEdit]:
        companions, by_source = self._companions, defaultdict[Source, list[Row]](list)
        for row in self.rows:
            if row.source not in companions.models and self._can_edit(row):
                by_source[row.source].append(row)
        splices = {source: self._splices(source, rows) for source, rows in by_source.items()}
        sets_only_cuda = self.verb == "Set" and self.settings == Settings(self.settings.cuda)
        more = list(companions.defaults(self._refused)) if sets_only_cuda else []
        if self._refused and not (more or any(splices.values())):
            raise next(iter(self._refused.values()))
        if self.verb == "Remove" or self.settings.cuda:
            more += companions.mentions() if self.verb == "Set" else companions.options()
        for source, added in more:
            splices[source] = disjoint([*splices.get(source, ()), *added])
        yield from (source.edited(its) for source, its in splices.items())
        yield from companions.files()

    @cached_property
    def _all_rows(self) -> Sequence[Row]:
        return scan.rows(self.project, self.tree)

    @cached_property
    def _companions(self) -> Companions:
        facts, new = self.project.facts, self.settings.cuda
        return Companions(facts, self.tree, self._all_rows, self.rows, new)

    def _can_edit(self, row: Row) -> bool:
        """Try a row on its own. If it cannot be edited, record why."""
        try:
            if self.verb != "Set" and not row.is_entry:
                raise RelconError(
                    f"relcon cannot tell what else depends on {row.name}",
                    f"Copy or remove it by hand, at {row.place}.",
                )
            if self.verb == "Add" and self.settings.cuda and _names_only_an_installer(row):
                raise RelconError(
                    f"relcon cannot know the installer's name for a copy of {row.name}",
                    f"Copy it by hand, at {row.place}.",
                )
            rewrite(self.project.facts, row, self.settings)
        except RelconError as error:
            self._refused[row] = error
        return row not in self._refused

    def _splices(self, source: Source, rows: Sequence[Row]) -> list[Splice]:
        """Edit the chosen rows of one file together. If that fails, record why."""
        chosen = set(rows)
        others = [row for row in self._all_rows if row.source == source and row not in chosen]
        editor = RowEditor(self.project.facts, rows, others, self.settings)
        operation = {"Set": editor.changed, "Add": editor.copied, "Remove": editor.removed}
        try:
            return list(operation[self.verb]())
        except RelconError as error:
            self._refused.update(dict.fromkeys(rows, error))
            return []

    def _verify(self, matrix: Matrix, paths: set[str]) -> tuple[list[Row], list[Row]]:
        """Refuse an edit that changes other rows than those asked for.

        Return the new rows, and the chosen rows that should have changed and did not.
        """
        for broken in (one for one in matrix.skipped if one.whole_file and one.path in paths):
            raise RelconError(
                f"after this edit, {broken.why}",
                "Name the rows that depend on that part too, or make this change by hand.",
            )
        chosen = set(self.rows)
        paths = paths | {row.path for row in chosen}
        before = [row for row in self._all_rows if row.path in paths]
        after = [row for row in matrix.rows if row.path in paths]
        _check_digests(before, after)
        gone, new = _only_in(before, after, last=chosen), _only_in(after, before)
        if harmed := {row.name: None for row in gone if self.verb == "Add" or row not in chosen}:
            raise RelconError(
                f"this would also change {listing(harmed, most=4)}, through a shared value",
                "Name those rows too, or give this one a value of its own by hand.",
            )
        known = set(map(_identity, before))
        if self.verb == "Add" and (twins := [row for row in new if _identity(row) in known]):
            raise RelconError(f"there is already a row {twins[0].name}")
        missed = [row for row in self.rows if row not in gone and not self._may_stay(row)]
        expected = {"Set": len(gone), "Add": len(chosen) - len(missed), "Remove": 0}[self.verb]
        is_explained = all(row in self._refused or _names_only_an_installer(row) for row in missed)
        if not (len(new) == expected and is_explained and all(map(self.settings.hold_for, new))):
            raise RelconError(
                f"editing {listing(sorted(paths), most=3)} would not give just the rows asked for",
                "Nothing was written; make this change by hand.",
            )
        return new, missed

    def _may_stay(self, row: Row) -> bool:
        """Tell whether it is right for a chosen row to be unchanged after the edit."""
        if self.verb == "Add" or row.source in self._companions.models:
            return row not in self._refused
        return self.verb == "Set" and (self.settings.hold_for(row) or _follows_a_build(row))

    def _omissions(self, edited: Worktree, edits: Sequence[FileEdit]) -> Iterator[Omission]:
        matrix, new = scan.scan(self.project, edited), self.settings.cuda
        rows, missed = self._verify(matrix, {e.path for e in edits if e.before is not None})
        copies = [Source(edit.path, edit.after or b"") for edit in edits if edit.before is None]
        for row in missed:
            if error := self._refused.get(row):
                message = f"{row.name} is left as it is: {error}"
                yield Omission(row.path, row.line, message, "Make this part of the edit by hand.")
            else:
                rows.append(row)
        olds = {row.toolkit for row in self.rows if row.toolkit and (new or self.verb == "Remove")}
        for old in sorted(olds):
            message = f"A computed matrix seems to take CUDA {old} from here."
            for at in still_listed(matrix.skipped, old):
                yield Omission(at.path, at.line, message, "Make the same change here by hand.")
            if old not in self._companions.other_toolkits:
                yield from in_unread_pipelines(matrix, old, new)
            if new and (toolkit := Version(f"{new.major}.{new.minor}")) != old:
                yield from NewToolkit(
                    self.project.facts, edited, matrix, old, toolkit, self.rows, rows, copies
                ).omissions()
        yield from missing_releases(edited, self.rows, rows) if new else ()
        for edit in edits:
            yield from broken_paths(edited, edit)


def _only_in(rows: Sequence[Row], others: Sequence[Row], last: Container[Row] = ()) -> list[Row]:
    """Return the rows with no equal among `others`. Rows in `last` are matched last."""
    left = Counter(map(_identity, others))
    found = []
    for row in sorted(rows, key=lambda row: row in last):
        left[_identity(row)] -= 1
        found += [row] if left[_identity(row)] < 0 else []
    return found


def _check_digests(before: Sequence[Row], after: Sequence[Row]) -> None:
    """Refuse a new tag beside an old digest, which would go on pulling the old image."""
    known = _pinned_images(before)
    for image, source in _pinned_images(after).items():
        if image not in known:
            raise RelconError(
                f"{source.path} would name {image.partition('@')[0]} with the old image's digest",
                "Take the `@sha256:` part out first, and pin the new image afterwards.",
            )


def _pinned_images(rows: Sequence[Row]) -> dict[str, Source]:
    """Return the images with a digest, as written and as the rows' variables make them."""
    texts = {row.source.text: row.source for row in rows}
    texts |= {cell.text: row.source for row in rows for cell in row.values.values()}
    return {image: source for text, source in texts.items() for image in _BY_DIGEST.findall(text)}


def _identity(row: Row) -> tuple[object, ...]:
    """Return what must be equal for a row to count as unchanged."""
    cuda = None if _follows_a_build(row) else row.cuda
    return row.path, row.name, cuda, row.cudnn, row.nccl, row.os, row.runner


def _family(row: Row) -> tuple[object, ...]:
    """Return a key that is equal for rows which differ only in their toolkit."""
    if row.kind == "table":
        return row.layout.entries[0].siblings, row.path, row.os
    combination = row.layout.combination
    return (combination.grid, row.os, row.cpu, row.gpu) if combination else (row,)


def _follows_a_build(row: Row) -> bool:
    """Tell whether a row is a test that takes its toolkit from the build that it needs."""
    cuda = row.columns.cuda
    return bool(cuda and cuda.path == row.path and not cuda_cell(row.values))


def _names_only_an_installer(row: Row) -> bool:
    """Tell whether a row has its toolkit only from a name such as `cuda_12.4.0_551.61.exe`."""
    cuda = row.columns.cuda
    keyed = cuda_cell({key: value for key, value in row.values.items() if version_of(value)})
    return bool(cuda and has_other_version(cuda) and not keyed)


def _entries(rows: Sequence[Row]) -> list[Row]:
    """Leave out the rows that only take a default, since those cannot be copied or removed."""
    if entries := [row for row in rows if row.is_build and row.kind != "script"]:
        return entries
    place = (rows[0].columns.cuda or rows[0]).place
    raise RelconError(
        f"{rows[0].name} is no entry of a list: it takes the default at {place}",
        "Change that with `relcon matrix set`.",
    )


def _described(rows: Sequence[Row]) -> str:
    first, *rest = rows
    if not rest:
        return first.name
    if first.toolkit and all(row.toolkit == first.toolkit for row in rest):
        return f"{counted(len(rows), 'row')} of CUDA {first.toolkit}"
    return counted(len(rows), "row")
