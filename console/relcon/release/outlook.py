"""What relcon's edits, written or not, mean for one target: its archs, its size and its GPUs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from relcon.binary.inspection import inspect
from relcon.binary.model import Inspection
from relcon.changes import Change
from relcon.config.model import Target
from relcon.cuda.arch import PTX, SASS, Arch
from relcon.cuda.coverage import Shift, serves, shift
from relcon.cuda.gpus import Gpu, known_gpus
from relcon.errors import RelconError
from relcon.findings import Finding
from relcon.project import Project
from relcon.release import journal
from relcon.release.fitting import Plan, predict
from relcon.release.lists import TargetList, plan_edit, target_list
from relcon.release.refitting import Refit
from relcon.sources.worktree import Worktree


@dataclass(frozen=True)
class Option:
    """An arch that the list has or had, as SASS, PTX or both."""

    sass: Arch
    now: frozenset[Arch]
    before: frozenset[Arch]
    size: int | None
    """What it takes of the artifact; packed, where the format allows."""
    gpus: tuple[Gpu, ...]
    """Those whose best SASS this is, or would be."""


@dataclass(frozen=True)
class Outlook:
    project: Project
    target: Target
    before: TargetList
    now: TargetList
    artifact: Inspection | None
    """The largest, since a limit holds for each file."""

    @cached_property
    def options(self) -> list[Option]:
        before, now = self.before.archs or frozenset(), self.now.archs or frozenset()
        options = []
        for sass in sorted({arch.as_kind(SASS) for arch in before | now}):
            kinds = frozenset([sass, sass.as_kind(PTX)])
            rivals = {arch for arch in now if arch.kind == SASS and sass < arch}
            gpus = [
                g for g in self._gpus if serves(sass, g) and not any(serves(r, g) for r in rivals)
            ]
            size = self._size_of(kinds & now or kinds & before)
            options.append(Option(sass, kinds & now, kinds & before, size, tuple(gpus)))
        return options

    @cached_property
    def shift(self) -> Shift:
        if self.before.archs is None or self.now.archs is None:
            return Shift()
        return shift({self.before.archs: 1}, {self.now.archs: 1}, self._gpus)

    @cached_property
    def planned(self) -> Plan | None:
        """The artifact after a rebuild. It leaves out the `unbuilt` archs."""
        if not self.artifact or self.now.archs is None:
            return None
        before = self.before.archs or frozenset()
        drop = set(before - self.now.archs)
        if not self.now.ptx_known:
            drop |= {arch.as_kind(PTX) for arch in drop}
        return predict(self.project, self.target, self.artifact, drop, listed=before)

    @property
    def unbuilt(self) -> list[Arch]:
        """The listed archs that the artifact does not hold yet, whose size is unknown."""
        built = {(a.kind, a.number) for a in self.artifact.archs} if self.artifact else set()
        return sorted(a for a in self.now.archs or () if (a.kind, a.number) not in built)

    @cached_property
    def _gpus(self) -> list[Gpu]:
        cpu = self.target.cpu or (self.artifact and self.artifact.cpu) or "x86_64"
        return known_gpus(self.project.facts, cpu)

    def _size_of(self, archs: frozenset[Arch]) -> int | None:
        codes = (
            [c for arch, c in self.artifact.archs.items() if arch in archs] if self.artifact else []
        )
        return sum(code.packed_size or code.size for code in codes) if codes else None


def outlook(project: Project, tree: Worktree, target: Target, artifacts: Sequence[Path]) -> Outlook:
    """`tree` against the worktree as it was before relcon's first edit."""
    original = Worktree(project.root, journal.read(project).total.undone())
    before, now = (target_list(project, each, target) for each in (original, tree))
    largest = max(map(inspect, artifacts), key=lambda artifact: artifact.size, default=None)
    return Outlook(project, target, before, now, largest)


def toggle(
    project: Project, tree: Worktree, target: Target, option: Option, *, ptx: bool
) -> Change:
    """Take the arch out of the list, or put it back as it was. With `ptx`, only its PTX."""
    listed = target_list(project, tree, target).archs or frozenset()
    kinds = {option.sass.as_kind(PTX)} if ptx else {option.sass, option.sass.as_kind(PTX)}
    if present := listed & kinds:
        return plan_edit(project, tree, target, remove=present).change
    back = frozenset(kinds) if ptx else option.before or frozenset([option.sass])
    return plan_edit(project, tree, target, add=back).change


def unsaved_losses(project: Project, tree: Worktree, target: Target) -> tuple[Finding, ...]:
    """Who loses by the tree's pending edits to the target's list, taken as one edit."""
    saved = Worktree(project.root)
    before, now = (target_list(project, each, target).archs for each in (saved, tree))
    if before is None or now is None or before == now:
        return ()
    try:
        return plan_edit(project, saved, target, add=now - before, remove=before - now).findings
    except RelconError:
        return ()  # They were made for another target; `Outlook.shift` still names the cards.


def fitting_edit(project: Project, tree: Worktree, target: Target, artifact: Inspection) -> Change:
    """The solver's best plan, as an edit to the list."""
    if target.limit is None:
        raise RelconError("the target has no size limit", "Set `limit` in relcon.toml.")
    refit = Refit(project, tree, target, artifact)
    if not (plans := refit.what_if.solve(target.limit).plans):
        raise RelconError("no plan fits the limit", "`relcon fit` says what holds the rest.")
    if not refit.can_edit(plans[0]):
        raise RelconError("the list needs no edit to fit the limit")
    return refit.edit(plans[0])
