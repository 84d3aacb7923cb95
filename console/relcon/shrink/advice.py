"""Advice on fitting a size limit: first the steps that lose no GPU, then the cuts."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from relcon.artifacts.inspection import inspect
from relcon.artifacts.model import Inspection
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import GpuImpact
from relcon.project import Project
from relcon.release.model import Release, TargetState
from relcon.shrink.fitting import ListFitter
from relcon.shrink.flag import plan_flag
from relcon.shrink.levers import Lever, levers, remainder
from relcon.shrink.planner import CutPlan, Solution
from relcon.shrink.shrinking import Shrinker, ShrinkPlan
from relcon.shrink.solver import Drop
from relcon.shrink.source import WRITABLE, InputArtifact
from relcon.shrink.steps import ZSTD_STEPS, ShrinkOptions, StepSaving
from relcon.units import MIB

_SLOW_TO_FORECAST = 64 * MIB


@dataclass(frozen=True)
class AdvisedPlan:
    """A plan, and how to carry it out."""

    plan: CutPlan
    lists: Sequence[str]
    change: Change
    """Empty where relcon cannot edit the list."""


@dataclass(frozen=True)
class Lossless:
    """What `shrink` can do without losing a GPU."""

    steps: Sequence[StepSaving]
    fitting: ShrinkPlan | None
    """The least harmful choice of steps that fits the limit."""
    raises_driver: bool
    """That choice needs a newer driver than the artifact did, and none was promised."""
    change: Change = field(default_factory=Change)
    """The edit that gives a rebuild the same zstd. Empty if relcon cannot edit nvcc's flags."""


@dataclass(frozen=True)
class FitAdvice:
    size: int
    limit: int | None
    lossless: Lossless | None
    proposals: Sequence[AdvisedPlan]
    """Least harmful first."""
    closest: AdvisedPlan | None
    remainder: Sequence[tuple[str, int]]
    """What holds the bytes that `closest` leaves, and how many."""
    levers: Sequence[Lever]
    notes: Sequence[str]
    broken_promises: Sequence[Gpu]
    """The promised GPUs that the first plan loses."""

    @property
    def failed(self) -> bool:
        fits = self.limit is None or any(one.plan.fits(self.limit) for one in self.proposals)
        shrinks = self.lossless and self.lossless.fitting and not self.lossless.raises_driver
        return not (fits or shrinks) or bool(self.broken_promises)


def advise(
    project: Project, target: Target, artifact: Path, drop: Drop, *, exact: bool = False
) -> FitAdvice:
    """Advise on fitting the target's limit or, if `drop` names archs, on that one plan."""
    limit = target.limit and int(target.limit)
    tree = Worktree.of(project) if project.has_sources else None
    # Nearly every search moves some GPU to other code, so look for stubs in the same pass.
    found = inspect(artifact, stubs=not drop and (limit is None or artifact.stat().st_size > limit))
    fitter = ListFitter(project, tree, target, found)
    planner = fitter.planner
    solution = planner.solve(limit, drop, exact=exact or found.format == "conda")
    first, closest = solution.plans[:1], solution.closest
    notes = [*planner.caveats(drop), *map(planner.rebuild_caveat, first)]
    lossless = None
    if _fits_harmlessly(solution, limit) and found.size > _SLOW_TO_FORECAST:
        notes.append("`relcon shrink --dry-run` shows how much further it can go with no GPU lost.")
    elif not drop and found.format in WRITABLE and planner.files:
        try:
            lossless = _lossless(project, target, found)
        except RelconError as error:
            notes.append(f"`relcon shrink` cannot help: {error}")
    if tree and lossless and any(step.step in ZSTD_STEPS for step in lossless.steps):
        state = TargetState(Release(project, tree), target, named=(artifact,))
        with suppress(RelconError):  # `relcon compress` says why not.
            lossless = replace(lossless, change=plan_flag(state))

    def propose(plan: CutPlan) -> AdvisedPlan:
        try:
            change = fitter.edit(plan) if fitter.can_edit(plan) else Change()
        except RelconError as error:
            change = Change()
            notes.append(f"The list must be edited by hand: {error}")
        return AdvisedPlan(plan, fitter.spellings(plan) if plan.drop else (), change)

    return FitAdvice(
        size=found.size,
        limit=limit,
        lossless=lossless,
        proposals=list(map(propose, solution.plans)),
        closest=propose(closest) if closest else None,
        remainder=remainder(found, planner.files, closest.drop) if closest else (),
        levers=() if drop else levers(found, planner.files),
        notes=list(dict.fromkeys(filter(None, notes))),
        broken_promises=[gpu for p in first for gpu in p.gpus_lost if gpu in planner.promised],
    )


def _fits_harmlessly(solution: Solution, limit: int | None) -> bool:
    return limit is not None and any(plan.impact == GpuImpact() for plan in solution.plans[:1])


def _lossless(project: Project, target: Target, found: Inspection) -> Lossless | None:
    with InputArtifact(found.path) as source:
        shrinker = Shrinker(project, target, source, found)
        usual = shrinker.usual(ShrinkOptions())
        newer = shrinker.usual(ShrinkOptions(), newer_driver=True)
        everything = shrinker.plan(newer.toggled("strip"))
        if not (steps := [step for step in everything.steps if step.saving > 0]):
            return None
        choices = [usual, newer] if shrinker.allows_newer_driver is None else [usual]
        choices += [choice.toggled("strip") for choice in choices if "strip" in shrinker.offered]
        fitting = (shrinker.quickest(choice, target.limit) for choice in choices if target.limit)
        way = next(filter(None, fitting), None)
        return Lossless(
            steps,
            shrinker.plan(way) if way else None,
            raises_driver=bool(way and (way.steps - usual.steps) & ZSTD_STEPS),
        )
