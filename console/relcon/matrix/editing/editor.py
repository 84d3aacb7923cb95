"""The splices that change, copy or remove some of one file's rows."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from relcon.buildfiles.editing.sequences import Item, excerpt, removal
from relcon.buildfiles.versions import before
from relcon.changes import Splice
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from relcon.matrix.choices import new_options
from relcon.matrix.columns import surest_toolkits
from relcon.matrix.editing.amendments import Amendments
from relcon.matrix.editing.respelling import disjoint
from relcon.matrix.editing.settings import RowChange, Settings, rewrite
from relcon.matrix.grid import Combination, Grid
from relcon.matrix.row import Job, Row
from relcon.text import listing

_ANCHOR = re.compile(r"(?:[:-] +|[\[,] *)(?P<sign>[&*])(?P<name>[\w-]+)(?![^\s,\]}])")


@dataclass
class RowEditor:
    """Edits in place the text that only the chosen rows use.

    Where other rows of an Actions matrix use it too, the matrix gets `exclude` and `include`
    entries instead.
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
                if any(combination.on_axis(splice.start) for splice in change.splices):
                    self._amending(combination).excluded.append(combination)
                self._amending(combination).include(combination, change)
                splices += (one for one in change.splices if not combination.holds(one.start))
            else:
                splices += [*change.splices, *_new_keys(row, change)]
        splices += self._copied_lookups()
        renames = [
            Splice(cell.start, cell.end, name)
            for job in self._jobs
            if job.id and (name := _id_after(job, splices)) != job.id.text
            for cell, _ in job.references
        ]
        splices = disjoint([*renames, *splices])
        yield from (*splices, *new_options(self.chosen[0].source, splices))
        for amendments in self._amendments.values():
            yield from amendments.splices()

    def copied(self) -> Iterator[Splice]:
        copies: dict[Item, None] = {}
        in_copies: list[Splice] = []
        for row in self.chosen:
            change, entries = self._rewrite(row), self._own_entries[row]
            fits = all(map(self._is_copied, change.splices))
            if entries and fits and (row.layout.slot or not change.new_keys):
                in_copies += [*change.splices, *_new_keys(row, change)]
                copies |= dict.fromkeys(entries)
            else:
                self._include_copy(row, change)
        in_copies, renames = disjoint(in_copies), list[Splice]()
        for job in self._jobs:
            if not (job.id and job.entry in copies):
                continue
            name = self._name_of_copy(job, in_copies)
            for cell, need in ((job.id, None), *job.references):
                if self._is_copied(rename := Splice(cell.start, cell.end, name)):
                    renames.append(rename)
                elif need:  # A job that waits for the original waits for the copy too.
                    yield need.followed_by(need.text([rename]))
        anchors = _renamed_anchors(list(copies), self.settings.suffix)
        in_copies = disjoint([*renames, *in_copies, *anchors])
        yield from (entry.followed_by(entry.text(in_copies)) for entry in copies)
        yield from self._copied_lookups()
        for amendments in self._amendments.values():
            yield from amendments.splices()

    def removed(self) -> Iterator[Splice]:
        removed: list[Item] = []
        for row in self.chosen:
            combination = row.layout.combination
            if job := self._whole_job(row):
                _check_runs_nothing_else(row, job)
                removed.append(job.entry)
            elif not (combination and combination.chosen):
                removed += self._own_entries[row]
            elif unused := combination.unused_without(self._combinations, row.columns.cuda):
                removed += unused
            else:
                self._amending(combination).excluded.append(combination)
        needs = _needs([job for job in self._jobs if job.entry in removed], removed)
        for grid in {combination.grid for combination in self._combinations}:
            removed += grid.orphans(self._combinations)
        yield from removal([*removed, *needs])
        for amendments in self._amendments.values():
            yield from amendments.exclusions()

    @cached_property
    def _jobs(self) -> list[Job]:
        return list(dict.fromkeys(row.layout.job for row in self.chosen if row.layout.job))

    @cached_property
    def _combinations(self) -> set[Combination]:
        return {row.layout.combination for row in self.chosen if row.layout.combination}

    def _whole_job(self, row: Row) -> Job | None:
        """Return the row's job, if all of that job's combinations are chosen."""
        combination = row.layout.combination
        is_whole = not combination or self._combinations.issuperset(combination.grid.combinations)
        return row.layout.job if is_whole else None

    @cached_property
    def _own_entries(self) -> dict[Row, list[Item]]:
        """For each chosen row, the entries that no row outside the choice uses."""
        shared = {entry for other in self.others for entry in other.layout.entries}
        own: dict[Row, list[Item]] = {row: [] for row in self.chosen}
        for row in self.chosen:
            entries, job, cuda = row.layout.entries, self._whole_job(row), row.columns.cuda
            if job and not (entries and (not cuda or entries[0].holds(cuda))):
                own[row] = [job.entry]
            elif entries and entries[0] not in shared:
                own[row] = [entry for entry in self._needed(row) if entry not in shared]
        return own

    def _needed(self, row: Row) -> Sequence[Item]:
        """Return the row's entries, except those of dicts that have the new toolkit already."""
        new = self.settings.cuda
        if row.kind != "table" or not new or new.release[:2] == (row.toolkit or new).release:
            return row.layout.entries
        first, *lookups = row.layout.entries
        key, text = re.compile(rf"\W*\w*?{new.major}\.?{new.minor}(?!\d)"), row.source.text
        return [first, *(e for e in lookups if not any(key.match(text, *s) for s in e.siblings))]

    def _copied_lookups(self) -> Iterator[Splice]:
        """Give the new toolkit a copy of each dict entry that the chosen rows share with others."""
        for row, own in self._own_entries.items():
            if row.kind == "table" and own and self.settings.cuda:
                for entry in set(self._needed(row)) - set(own):
                    change = rewrite(self.facts, row, self.settings, [(entry.start, entry.end)])
                    yield entry.followed_by(entry.text(change.splices))

    def _rewrite(self, row: Row) -> RowChange:
        """Give a row the settings, and respell its toolkit in all the text that is its own."""
        spans = [(entry.start, entry.end) for entry in self._own_entries[row]]
        if combination := row.layout.combination:
            spans += [(node.start, node.end) for node in combination.fields.values()]
            job, cuda = row.layout.job, row.columns.cuda
            is_set_by_job = cuda and not combination.holds(cuda.start)
            if job and is_set_by_job and all(other.layout.job != job for other in self.others):
                spans.append((job.entry.start, job.entry.end))  # Its other combinations use none.
        return rewrite(self.facts, row, self.settings, [*spans, *row.layout.spans])

    def _is_copied(self, splice: Splice) -> bool:
        entries = (entry for entries in self._own_entries.values() for entry in entries)
        return any(entry.covers(splice.start, splice.end) for entry in entries)

    def _needs_entry(self, combination: Combination, change: RowChange) -> bool:
        """Tell whether a row gains a key, or changes a value that another row has too."""
        offsets = [splice.start for splice in change.splices if combination.holds(splice.start)]
        others = (one for one in combination.grid.combinations if one not in self._combinations)
        return bool(change.new_keys) or any(one.holds(at) for one in others for at in offsets)

    def _include_copy(self, row: Row, change: RowChange) -> None:
        """Add the copy as an `include` entry, which must be able to hold all that changes."""
        combination, own = row.layout.combination, self._own_entries[row]
        outside = [
            splice.start
            for splice in change.splices
            if not (combination and combination.holds(splice.start))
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

    def _name_of_copy(self, job: Job, splices: Sequence[Splice]) -> str:
        if (name := _id_after(job, splices)) == _id_after(job, ()):
            name += ("-" if "-" in name else "_") + self.settings.suffix
        if any(row.layout.job and _id_after(row.layout.job, ()) == name for row in self.others):
            raise RelconError(f"there is already a row {name} in {job.entry.source.path}")
        return name


def _renamed_anchors(copies: Sequence[Item], suffix: str) -> Iterator[Splice]:
    """Rename the YAML anchors in copies, which would otherwise capture the aliases below them."""
    marks = [m for one in copies for m in _ANCHOR.finditer(one.source.text, one.start, one.end)]
    defined = {mark["name"] for mark in marks if mark["sign"] == "&"}
    for mark in marks:
        if mark["name"] in defined:
            yield Splice(*mark.span("name"), f"{mark['name']}_{suffix}")


def _check_runs_nothing_else(row: Row, job: Job) -> None:
    toolkits = [] if row.layout.combination else sorted(surest_toolkits(row.values))
    if job.computed or len(toolkits) > 1:
        what = "a matrix that is computed" if job.computed else f"each of CUDA {listing(toolkits)}"
        raise RelconError(f"{row.group} runs {what}", f"Edit that job by hand, at {row.place}.")


def _move_runner_into_matrix(row: Row, change: RowChange) -> None:
    """Turn a change of a `runs-on` that other rows keep into a new key with that default."""
    cell = row.values.get("runs-on")
    if not cell or cell != row.columns.runner or "runner" in row.layout.keys:
        return
    if not re.fullmatch(r' +runs-on: +"?', before(cell)):
        return
    for index, splice in enumerate(change.splices):
        if splice.start == cell.start:
            change.new_keys["runner"] = splice.text
            change.splices[index] = replace(
                splice, text=f"${{{{ matrix.runner || '{cell.text}' }}}}"
            )


def _new_keys(row: Row, change: RowChange) -> Iterator[Splice]:
    for key, value in change.new_keys.items():
        if not row.layout.slot:
            hint = f"Add it by hand, at {row.place}."
            raise RelconError(f"{row.name} has no place for {key}", hint)
        name = json.dumps(key) if row.kind == "table" else key
        yield row.layout.slot.followed_by(f"{name}: {value}")


def _id_after(job: Job, splices: Sequence[Splice]) -> str:
    return excerpt(job.id.source, job.id.start, job.id.end, splices) if job.id else ""


def _needs(jobs: Sequence[Job], removed: Sequence[Item]) -> list[Item]:
    """Return the `needs` entries that name these jobs. Each job that stays must keep another."""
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
                f"{cell.place} depends on {cell.text}",
                "Remove that job too, or point it at another first.",
            )
    return needs
