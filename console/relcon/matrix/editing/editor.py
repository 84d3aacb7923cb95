"""The splices that change, copy or remove some of one file's rows."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from relcon.buildfiles.sequences import Item, excerpt, removal
from relcon.changes import Splice
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from relcon.matrix.choices import new_options
from relcon.matrix.columns import rival_toolkits
from relcon.matrix.editing.amendments import Amendments
from relcon.matrix.editing.settings import RowChanges, Settings, rewrite
from relcon.matrix.grid import Combination, Grid
from relcon.matrix.row import Job, Row
from relcon.text import listing

_ANCHOR = re.compile(r"(?:[:-] +|[\[,] *)(?P<sign>[&*])(?P<name>[\w-]+)(?![^\s,\]}])")


@dataclass
class RowEditor:
    """Edits in place the text that only the chosen rows use.

    Where other rows of an Actions matrix use it too, the matrix is amended instead.
    """

    facts: Facts
    chosen: Sequence[Row]
    others: Sequence[Row]
    settings: Settings
    _amendments: dict[Grid, Amendments] = field(default_factory=dict)

    def changed(self) -> Iterator[Splice]:
        splices: list[Splice] = []
        for row in self.chosen:
            change, combination = self._rewrite(row), row.layout.combination
            if combination and not self._whole_job(row):
                _move_runner_into_matrix(row, change)
            if combination and combination.chosen and self._needs_entry(combination, change):
                splices += self._single_out(combination, change)
            else:
                splices += [*change.splices, *_new_keys(row, change)]
        splices += self._lookups()
        renames = RowChanges()
        for job in self._jobs:
            if job.id and (name := _id_after(job, splices)) != job.id.text:
                renames.add(Splice(cell.start, cell.end, name) for cell, _ in job.references)
        renames.add(splices)
        options = new_options(self.chosen[0].source, renames.splices)
        yield from (*renames.splices, *options, *self._amended())

    def copied(self) -> Iterator[Splice]:
        inside = RowChanges()
        copies: dict[Item, None] = {}
        for row in self.chosen:
            change, entries = self._rewrite(row), self._exclusive[row]
            fits = all(self._is_copied(splice) for splice in change.splices)
            if entries and fits and (row.layout.slot or not change.added):
                inside.add([*change.splices, *_new_keys(row, change)])
                copies |= dict.fromkeys(entries)
            else:
                self._include(row, change)
        named = RowChanges()
        for job in (job for job in self._jobs if job.entry in copies):
            yield from self._name_copy(job, inside.splices, named)
        named.add(inside.splices)
        named.add(_own_anchors(list(copies), self.settings.suffix))
        yield from (entry.followed_by(entry.text(named.splices)) for entry in copies)
        yield from self._lookups()
        yield from self._amended()

    def removed(self) -> Iterator[Splice]:
        removed: list[Item] = []
        for row in self.chosen:
            if job := self._whole_job(row):
                _check_runs_nothing_else(row, job)
                removed.append(job.entry)
            elif (entries := self._exclusive[row]) and not self._empties_an_axis(row):
                removed += entries
            elif combination := row.layout.combination:
                self._amending(combination).exclude(combination)
        needs = _needs([job for job in self._jobs if job.entry in removed], removed)
        gone = {one for row in self.chosen if (one := row.layout.combination)}
        removed += (entry for grid in {one.grid for one in gone} for entry in grid.orphans(gone))
        yield from removal([*removed, *needs])
        for amendments in self._amendments.values():
            yield from amendments.exclusions()

    @cached_property
    def _jobs(self) -> list[Job]:
        jobs = {row.layout.job.entry: row.layout.job for row in self.chosen if row.layout.job}
        return list(jobs.values())

    @cached_property
    def _exclusive(self) -> dict[Row, list[Item]]:
        """For each chosen row, the entries that go with it and with no other row."""
        shared = {entry for other in self.others for entry in other.layout.entries}
        exclusive = {}
        for row in self.chosen:
            entries, job, cuda = row.layout.entries, self._whole_job(row), row.columns.cuda
            if job and not (entries and (not cuda or entries[0].holds(cuda))):
                exclusive[row] = [job.entry]
            elif entries and entries[0] not in shared:
                exclusive[row] = [one for one in self._needed(row) if one not in shared]
            else:
                exclusive[row] = []
        return exclusive

    def _empties_an_axis(self, row: Row) -> bool:
        """Tell whether its toolkit is among the last of an axis. Actions rejects an empty one."""
        going = (entry for entries in self._exclusive.values() for entry in entries)
        is_of_axes = row.layout.combination and row.layout.combination.chosen
        return bool(is_of_axes) and self._exclusive[row][0].is_last_beside(going)

    def _needed(self, row: Row) -> Sequence[Item]:
        """Return the row's entries, but for those of tables that have the new toolkit already."""
        first, *others = row.layout.entries
        if (
            row.kind != "table"
            or not (new := self.settings.cuda)
            or new.release[:2] == (row.toolkit or new).release
        ):
            return row.layout.entries
        key = re.compile(rf"\W*\w*?{new.major}\.?{new.minor}(?!\d)")
        text = row.source.text
        return [
            first,
            *(one for one in others if not any(key.match(text, *s) for s in one.siblings)),
        ]

    def _lookups(self) -> Iterator[Splice]:
        """Give the new toolkit a copy of each dict entry that the chosen rows share with others."""
        tables = (row for row in self.chosen if row.kind == "table" and self._exclusive[row])
        for row in tables if self.settings.cuda else ():
            for entry in set(self._needed(row)) - set(self._exclusive[row]):
                change = rewrite(self.facts, row, self.settings, [(entry.start, entry.end)])
                yield entry.followed_by(entry.text(change.splices))

    def _whole_job(self, row: Row) -> Job | None:
        """Return the row's job, if all that it runs is chosen."""
        combination = row.layout.combination
        chosen = {one.layout.combination for one in self.chosen}
        whole = not combination or chosen.issuperset(combination.grid.combinations)
        return row.layout.job if whole else None

    def _rewrite(self, row: Row) -> RowChanges:
        spans = [(entry.start, entry.end) for entry in self._exclusive[row]]
        if combination := row.layout.combination:
            spans += [(node.start, node.end) for node in combination.fields.values()]
            job, cuda = row.layout.job, row.columns.cuda
            of_job = cuda and not combination.spells(cuda.start)
            if job and of_job and all(other.layout.job != job for other in self.others):
                spans.append((job.entry.start, job.entry.end))  # The rest do without CUDA.
        return rewrite(self.facts, row, self.settings, [*spans, *row.layout.spans])

    def _is_copied(self, splice: Splice) -> bool:
        entries = (entry for entries in self._exclusive.values() for entry in entries)
        return any(entry.covers(splice.start, splice.end) for entry in entries)

    def _needs_entry(self, combination: Combination, change: RowChanges) -> bool:
        """Tell whether a row gains a key, or changes a value that another row has too."""
        offsets = [splice.start for splice in change.splices if combination.spells(splice.start)]
        chosen = {row.layout.combination for row in self.chosen}
        others = [other for other in combination.grid.combinations if other not in chosen]
        return bool(change.added) or any(o.spells(offset) for o in others for offset in offsets)

    def _single_out(self, combination: Combination, change: RowChanges) -> list[Splice]:
        """Amend the matrix, and return the splices that lie outside it."""
        if any(combination.chooses(splice.start) for splice in change.splices):
            self._amending(combination).exclude(combination)
        self._amending(combination).include(combination, change)
        return [splice for splice in change.splices if not combination.spells(splice.start)]

    def _include(self, row: Row, change: RowChanges) -> None:
        combination, own = row.layout.combination, self._exclusive[row]
        outside = [
            splice.start
            for splice in change.splices
            if not (combination and combination.spells(splice.start))
            if not any(entry.covers(splice.start, splice.end) for entry in own)
        ]
        if outside or not combination:
            line = row.source.line_of(outside[0]) if outside else row.line
            raise RelconError(
                f"a copy of {row.name} would share the value at {row.path}:{line}",
                "Move that value into the row first.",
            )
        self._amending(combination).include(combination, change)

    def _amending(self, combination: Combination) -> Amendments:
        grid = combination.grid
        if grid.passed_as:
            raise RelconError(
                f"relcon cannot single out a row of the JSON in `{grid.passed_as}`",
                f"Name all the rows that share the value, or edit {grid.source.path} by hand.",
            )
        return self._amendments.setdefault(grid, Amendments(grid))

    def _amended(self) -> Iterator[Splice]:
        for amendments in self._amendments.values():
            yield from amendments.splices()

    def _name_copy(self, job: Job, splices: list[Splice], named: RowChanges) -> Iterator[Splice]:
        """Give the copy a name of its own, and have what waits for the original wait for it too."""
        if not job.id:
            return
        if (name := _id_after(job, splices)) == job.id.text:
            name += ("-" if "-" in name else "_") + self.settings.suffix
        taken = (other.layout.job.id for other in self.others if other.layout.job)
        if name in (cell.text for cell in taken if cell):
            raise RelconError(f"there is already a row {name} in {job.id.path}")
        named.add([Splice(job.id.start, job.id.end, name)])
        for cell, need in job.references:
            rename = Splice(cell.start, cell.end, name)
            if self._is_copied(rename):
                named.add([rename])
            elif need:
                yield need.followed_by(need.text([rename]))


def _own_anchors(copies: Sequence[Item], suffix: str) -> Iterator[Splice]:
    """Rename the YAML anchors in copies, which would take over the aliases below them."""
    marks = [m for one in copies for m in _ANCHOR.finditer(one.source.text, one.start, one.end)]
    defined = {mark["name"] for mark in marks if mark["sign"] == "&"}
    for mark in marks:
        if mark["name"] in defined:
            yield Splice(*mark.span("name"), f"{mark['name']}_{suffix}")


def _check_runs_nothing_else(row: Row, job: Job) -> None:
    toolkits = sorted(rival_toolkits(row.values))
    if job.computed:
        besides = "a matrix that is computed"
    elif len(toolkits) > 1 and not row.layout.combination:
        besides = f"each of CUDA {listing(toolkits)}"
    else:
        return
    raise RelconError(f"{row.group} runs {besides}", f"Edit that job by hand, at {row.place}.")


def _move_runner_into_matrix(row: Row, change: RowChanges) -> None:
    """Make a `runs-on` that other rows keep the default of a new key."""
    cell = row.values.get("runs-on")
    if not cell or cell != row.columns.runner or "runner" in row.layout.keys:
        return
    if not re.search(r'^ +runs-on: +"?$', row.source.text[: cell.start].rpartition("\n")[2]):
        return
    for splice in [splice for splice in change.splices if splice.start == cell.start]:
        change.splices.remove(splice)
        change.splices.append(replace(splice, text=f"${{{{ matrix.runner || '{cell.text}' }}}}"))
        change.added["runner"] = splice.text


def _new_keys(row: Row, change: RowChanges) -> Iterator[Splice]:
    for key, value in change.added.items():
        if not row.layout.slot:
            raise RelconError(
                f"{row.name} has no place for {key}", f"Add it by hand, at {row.place}."
            )
        name = json.dumps(key) if row.kind == "table" else key
        yield row.layout.slot.followed_by(f"{name}: {value}")


def _id_after(job: Job, splices: Sequence[Splice]) -> str:
    return excerpt(job.id.source, job.id.start, job.id.end, splices) if job.id else ""


def _needs(jobs: Sequence[Job], removed: Sequence[Item]) -> list[Item]:
    """Return where jobs that stay need the removed ones. Each must keep another need."""
    references = [
        (cell, need)
        for job in jobs
        for cell, need in job.references
        if not any(entry.holds(cell) for entry in removed)
    ]
    needs = [need for _, need in references if need]
    for cell, need in references:
        if need is None or need.is_last_beside(needs):
            raise RelconError(
                f"{cell.path}:{cell.line} depends on {cell.text}",
                "Remove that job too, or point it at another first.",
            )
    return needs
