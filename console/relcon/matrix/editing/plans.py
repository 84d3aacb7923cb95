"""Planning to add, remove and change rows. A plan is read back before it is trusted."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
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
from relcon.matrix.editing.omissions import NewToolkit, is_tied, still_listed, unmade_files
from relcon.matrix.editing.settings import RowChanges, Settings, rewrite
from relcon.matrix.row import Row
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
    return _Plan(project, tree, settings, "Add", _movable(like)).change()


def plan_remove(project: Project, tree: Worktree, rows: Sequence[Row]) -> Change:
    """Remove rows. Those that only take a default, as a Dockerfile's does, stay."""
    return _Plan(project, tree, Settings(), "Remove", _movable(rows)).change()


@dataclass(frozen=True)
class _Plan:
    project: Project
    tree: Worktree
    settings: Settings
    verb: Literal["Set", "Add", "Remove"]
    rows: Sequence[Row]
    _refused: dict[Row, RelconError] = field(default_factory=dict)

    def change(self) -> Change:
        """Edit the rows that can be, and name the others as omissions."""
        edits = [edit for edit in self._edits() if edit.before != edit.after]
        link = {"Set": f" {self.settings} for", "Add": f" {self.settings} like"}.get(self.verb, "")
        change = Change(f"{self.verb}{link} {_described(self.rows)}", tuple(edits))
        edited = self.tree.after(change)
        copies = [Source(edit.path, edit.after or b"") for edit in edits if edit.before is None]
        omissions = self._omissions(edited, copies, *self._confirm(edited, change))
        omissions = chain(omissions, unmade_files(edited, change))
        return replace(change, omissions=tuple(dict.fromkeys(omissions)))

    def _edits(self) -> Iterator[FileEdit]:
        chosen = [row for row in self.rows if row.source not in self._models and self._accepts(row)]
        splices = {group[0].source: self._splices(group) for group in _by_source(chosen)}
        companions, more = self._companions, list[tuple[Source, list[Splice]]]()
        if self.verb == "Set" and self.settings == Settings(self.settings.cuda):
            more += companions.defaults(self._refused)
        if self._refused and not (more or any(splices.values())):
            raise next(iter(self._refused.values()))
        if self.verb == "Remove" or self.settings.cuda:
            more += companions.mentions() if self.verb == "Set" else companions.options()
        for source, added in more:
            RowChanges(splices.setdefault(source, [])).add(added)
        yield from (source.edited(its) for source, its in splices.items())
        yield from companions.files()

    @cached_property
    def _companions(self) -> Companions:
        return Companions(self.project.facts, self.tree, self._all, self.rows, self.settings.cuda)

    @property
    def _models(self) -> set[Source]:
        """The files that are copied for the new toolkit, and so stay as they are."""
        return {sibling.model for sibling in self._companions.siblings}

    def _accepts(self, row: Row) -> bool:
        try:
            if self.verb != "Set" and not row.is_entry:
                raise RelconError(
                    f"relcon cannot tell what else depends on {row.name}",
                    f"Copy or remove it by hand, at {row.place}.",
                )
            if self.verb == "Add" and self.settings.cuda and _is_only_tied(row):
                raise RelconError(
                    f"relcon cannot know the installer's name for a copy of {row.name}",
                    f"Copy it by hand, at {row.place}.",
                )
            rewrite(self.project.facts, row, self.settings, [])
        except RelconError as error:
            self._refused[row] = error
        return row not in self._refused

    def _splices(self, chosen: Sequence[Row]) -> list[Splice]:
        source, picked = chosen[0].source, set(chosen)
        others = [row for row in self._all if row.source == source and row not in picked]
        editor = RowEditor(self.project.facts, chosen, others, self.settings)
        operation = {"Set": editor.changed, "Add": editor.copied, "Remove": editor.removed}
        try:
            return list(operation[self.verb]())
        except RelconError as error:
            self._refused.update(dict.fromkeys(chosen, error))
            return []

    @property
    def _all(self) -> Sequence[Row]:
        return scan.rows(self.project, self.tree)

    def _confirm(self, edited: Worktree, change: Change) -> tuple[list[Row], list[Row]]:
        """Check that only what was asked changes. Return the new and missed rows."""
        matrix, chosen = scan.scan(self.project, edited), set(self.rows)
        paths = {edit.path for edit in change.edits if edit.before is not None}
        for broken in (one for one in matrix.skipped if one.whole_file and one.path in paths):
            raise RelconError(
                f"after this edit, {broken.why}",
                "Name the rows that depend on that part too, or make this change by hand.",
            )
        paths = paths | {row.path for row in chosen}
        before, after = (
            [row for row in rows if row.path in paths] for rows in (self._all, matrix.rows)
        )
        _check_digests(before, after)
        gone, fresh = _only_in(before, after, last=chosen), _only_in(after, before)
        if harmed := [row.name for row in gone if self.verb == "Add" or row not in chosen]:
            raise RelconError(
                f"this would also change {listing(harmed, most=4)}, through a shared value",
                "Name those rows too, or give this one a value of its own by hand.",
            )
        known = set(map(_identity, before))
        if self.verb == "Add" and (twins := [row for row in fresh if _identity(row) in known]):
            raise RelconError(f"there is already a row {twins[0].name}")
        missed = [row for row in self.rows if row not in gone and not self._is_done(row)]
        expected = {"Set": len(gone), "Add": len(chosen) - len(missed), "Remove": 0}[self.verb]
        is_explained = all(row in self._refused or _is_only_tied(row) for row in missed)
        if (
            len(fresh) != expected
            or not is_explained
            or not all(map(self.settings.hold_for, fresh))
        ):
            raise RelconError(
                f"editing {listing(sorted(paths), most=3)} would not give just the rows asked for",
                "Nothing was written; make this change by hand.",
            )
        return fresh, missed

    def _is_done(self, row: Row) -> bool:
        """Tell whether a chosen row is right to be as it was."""
        if self.verb == "Add" or row.source in self._models:
            return row not in self._refused
        return self.verb == "Set" and (self.settings.hold_for(row) or _follows(row))

    def _omissions(
        self, edited: Worktree, copies: list[Source], fresh: list[Row], missed: list[Row]
    ) -> Iterator[Omission]:
        fresh = [*fresh, *(row for row in missed if row not in self._refused)]
        for row in filter(self._refused.get, missed):
            message = f"{row.name} is left as it is: {self._refused[row]}"
            yield Omission(row.path, row.line, message, "Make this part of the edit by hand.")
        matrix, new = scan.scan(self.project, edited), self.settings.cuda
        olds = {row.toolkit for row in self.rows if row.toolkit and (new or self.verb == "Remove")}
        for old in sorted(olds):
            for place in still_listed(matrix.skipped, old):
                message = f"A computed matrix seems to take CUDA {old} from here."
                yield Omission(
                    place.path, place.line, message, "Make the same change here by hand."
                )
            if new and (toolkit := Version(f"{new.major}.{new.minor}")) != old:
                yield from NewToolkit(
                    self.project.facts, edited, matrix, old, toolkit, self.rows, fresh, copies
                ).omissions()


def _by_source(rows: Sequence[Row]) -> Iterable[list[Row]]:
    groups = defaultdict[Source, list[Row]](list)
    for row in rows:
        groups[row.source].append(row)
    return groups.values()


def _only_in(rows: Sequence[Row], others: Sequence[Row], last: Container[Row] = ()) -> list[Row]:
    """Return the rows with no equal among the others. The `last` are matched last."""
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
    cuda = None if _follows(row) else row.cuda
    return row.path, row.name, cuda, row.cudnn, row.nccl, row.os, row.runner


def _family(row: Row) -> tuple[object, ...]:
    """Return what the rows have in common that differ only in their toolkit."""
    if row.kind == "table":
        return row.layout.entries[0].siblings, row.path, row.os
    combination = row.layout.combination
    return (combination.grid, row.os, row.cpu, row.gpu) if combination else (row,)


def _follows(row: Row) -> bool:
    """Tell whether a row is a test that takes its toolkit from the build that it needs."""
    cuda = row.columns.cuda
    return bool(cuda and cuda.path == row.path and not cuda_cell(row.values))


def _is_only_tied(row: Row) -> bool:
    """Tell whether a row has its toolkit only from a name such as an installer's."""
    cuda = row.columns.cuda
    keyed = cuda_cell({key: value for key, value in row.values.items() if version_of(value)})
    return bool(cuda and is_tied(cuda) and not keyed)


def _movable(rows: Sequence[Row]) -> list[Row]:
    """Return the rows that are builds of their own, and not only a default."""
    if movable := [row for row in rows if row.is_entry or row.kind in ("variant", "step")]:
        return movable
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
