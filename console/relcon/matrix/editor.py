"""The splices that change, copy or remove some of one file's rows."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from relcon.changes import Splice
from relcon.cuda.facts import Facts
from relcon.errors import RelconError
from relcon.matrix.entries import Entry, excerpt, removal
from relcon.matrix.grid import Grid, Spelled
from relcon.matrix.row import Job, Row
from relcon.matrix.settings import Rewrite, Settings, rewrite


@dataclass
class Editor:
    """Text that only chosen rows use is edited in place. Where other rows of an Actions matrix
    use it too, `exclude` and `include` entries single the chosen ones out."""

    facts: Facts
    chosen: Sequence[Row]
    others: Sequence[Row]
    settings: Settings
    _amendments: dict[tuple[Grid, str], list[Spelled]] = field(default_factory=dict)

    def changed(self) -> Iterator[Splice]:
        splices: list[Splice] = []
        for row in self.chosen:
            change = self._rewrite(row)
            if row.layout.grid and (
                self._is_shared(change) or (change.added and not row.layout.slot)
            ):
                splices += self._single_out(row, change)
            else:
                splices += [*change.splices, *_new_keys(row, change)]
        renames = Rewrite()
        for job in self._jobs:
            if job.id and (name := _id_after(job, splices)) != job.id.text:
                renames.add([Splice(cell.start, cell.end, name) for cell, _ in job.references])
        renames.add(splices)
        yield from (*renames.splices, *self._amended())

    def copied(self) -> Iterator[Splice]:
        inside = Rewrite()
        copies: dict[Entry, None] = {}
        for row in self.chosen:
            change, entries = self._rewrite(row), self._exclusive[row]
            fits = all(self._is_copied(splice) for splice in change.splices)
            if entries and fits and (row.layout.slot or not change.added):
                inside.add([*change.splices, *_new_keys(row, change)])
                copies |= dict.fromkeys(entries)
            else:
                self._include(row, change)
        named = Rewrite()
        for job in (job for job in self._jobs if job.entry in copies):
            yield from self._name_copy(job, inside.splices, named)
        named.add(inside.splices)
        yield from (entry.followed_by(entry.text(named.splices)) for entry in copies)
        yield from self._amended()

    def removed(self) -> Iterator[Splice]:
        doomed: list[Entry] = []
        for row in self.chosen:
            if job := self._whole_job(row):
                doomed.append(job.entry)
            elif entries := self._exclusive[row]:
                doomed += entries
            else:
                self._amend(row, "exclude")
                doomed += self._own_includes(row)
        needs = _needs([job for job in self._jobs if job.entry in doomed], doomed)
        yield from (*removal([*doomed, *needs]), *self._amended())

    @cached_property
    def _jobs(self) -> list[Job]:
        jobs = {row.layout.job.entry: row.layout.job for row in self.chosen if row.layout.job}
        return list(jobs.values())

    @cached_property
    def _exclusive(self) -> dict[Row, list[Entry]]:
        """For each chosen row, the entries that go with it and with no other row."""
        shared = {entry for other in self.others for entry in other.layout.entries}
        exclusive = {}
        for row in self.chosen:
            entries, job = row.layout.entries, self._whole_job(row)
            if entries and entries[0] not in shared:
                exclusive[row] = [entry for entry in entries if entry not in shared]
            else:
                exclusive[row] = [job.entry] if job else []
        return exclusive

    def _whole_job(self, row: Row) -> Job | None:
        """The row's job, if all that it runs is chosen."""
        grid = row.layout.grid
        whole = not grid or len(grid.combinations) == sum(
            r.layout.grid is grid for r in self.chosen
        )
        return row.layout.job if whole else None

    def _rewrite(self, row: Row) -> Rewrite:
        spans = [(entry.start, entry.end) for entry in self._exclusive[row]]
        if combination := row.layout.combination:
            spans += [(node.start, node.end) for node in combination.fields.values()]
        if row.kind == "docker":
            spans = [(0, len(row.source.text))]
        return rewrite(self.facts, row, self.settings, spans)

    def _is_shared(self, change: Rewrite) -> bool:
        return any(row.holds(row.path, s.start) for row in self.others for s in change.splices)

    def _is_copied(self, splice: Splice) -> bool:
        entries = (entry for entries in self._exclusive.values() for entry in entries)
        return any(entry.covers(splice.start, splice.end) for entry in entries)

    def _single_out(self, row: Row, change: Rewrite) -> list[Splice]:
        """Amend the matrix, and return the splices that are left to make."""
        combination = row.layout.combination
        assert combination
        nodes = combination.fields.values()
        beyond = [s for s in change.splices if not any(n.start <= s.start <= n.end for n in nodes)]
        if not combination.chosen or (beyond == change.splices and not change.added):
            return change.splices
        if self._spelled(row, "exclude", change) != self._spelled(row, "exclude", Rewrite()):
            self._amend(row, "exclude")
            self._amend(row, "include", change)
            return [*beyond, *removal(self._own_includes(row))]
        self._amend(row, "include", change)  # It extends the row, and overrides earlier entries.
        return beyond

    def _include(self, row: Row, change: Rewrite) -> None:
        if not row.layout.grid or self._spelled(row, "include", change) == self._spelled(
            row, "include", Rewrite()
        ):
            line = row.source.line_of(change.splices[0].start) if change.splices else row.line
            raise RelconError(
                f"a copy of {row.name} cannot have a value of its own for {row.path}:{line}",
                "Move that value into the row first.",
            )
        self._amend(row, "include", change)

    def _own_includes(self, row: Row) -> list[Entry]:
        """Those that only extend chosen rows. Left alone, they would become rows themselves."""
        grid, combination = row.layout.grid, row.layout.combination
        chosen = [one.layout.combination for one in self.chosen]
        return grid.only_extending(combination, chosen) if grid and combination else []

    def _spelled(self, row: Row, key: str, change: Rewrite) -> Spelled:
        grid, combination = row.layout.grid, row.layout.combination
        assert grid
        assert combination
        if key == "exclude":
            return grid.spelled(combination.chosen, change.splices)
        return {**grid.spelled(combination.fields, change.splices), **change.added}

    def _amend(self, row: Row, key: str, change: Rewrite | None = None) -> None:
        assert row.layout.grid
        entries = self._amendments.setdefault((row.layout.grid, key), [])
        if (entry := self._spelled(row, key, change or Rewrite())) not in entries:
            entries.append(entry)

    def _amended(self) -> Iterator[Splice]:
        for (grid, key), entries in self._amendments.items():
            yield from grid.appended(key, entries)

    def _name_copy(self, job: Job, splices: list[Splice], named: Rewrite) -> Iterator[Splice]:
        """Give the copy a name of its own, and have what waits for the original wait for it too."""
        if not job.id:
            return
        if (name := _id_after(job, splices)) == job.id.text:
            name += ("-" if "-" in name else "_") + self.settings.suffix
        if name in [r.layout.job.id.text for r in self.others if r.layout.job and r.layout.job.id]:
            raise RelconError(f"there is already a row {name} in {job.id.path}")
        named.add([Splice(job.id.start, job.id.end, name)])
        for cell, need in job.references:
            rename = Splice(cell.start, cell.end, name)
            if self._is_copied(rename):
                named.add([rename])
            elif need:
                yield need.followed_by(need.text([rename]))


def _new_keys(row: Row, change: Rewrite) -> Iterator[Splice]:
    for key, value in change.added.items():
        if not row.layout.slot:
            raise RelconError(
                f"{row.name} has no place for {key}", f"Add it by hand, at {row.place}."
            )
        yield row.layout.slot.followed_by(
            f"{json.dumps(key) if row.kind == 'table' else key}: {value}"
        )


def _id_after(job: Job, splices: Sequence[Splice]) -> str:
    return excerpt(job.id.source, job.id.start, job.id.end, splices) if job.id else ""


def _needs(jobs: Sequence[Job], doomed: Sequence[Entry]) -> list[Entry]:
    """The places of removed jobs in the `needs` of jobs that stay, which must keep another."""
    references = [
        (cell, need)
        for job in jobs
        for cell, need in job.references
        if not any(entry.covers(cell.start, cell.end) for entry in doomed)
    ]
    needs = [need for _, need in references if need]
    for cell, need in references:
        if need is None or need.is_last_beside(needs):
            raise RelconError(
                f"{cell.path}:{cell.line} depends on {cell.text}",
                "Remove that job too, or point it at another first.",
            )
    return needs
