"""The steps of `shrink` as a list that the user can toggle, with the size after each."""

import threading
import weakref
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from relcon.artifacts.indexes import indexes_for
from relcon.artifacts.model import Inspection
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.drivers import DriverNeed
from relcon.gpu.impact import Archs
from relcon.project import Project
from relcon.shrink.shrinking import Shrinker, ShrinkPlan
from relcon.shrink.source import InputArtifact
from relcon.shrink.steps import ShrinkOptions, Step
from relcon.text import listing

Switch = Step | Literal["best"]


@dataclass(frozen=True)
class StepEstimate:
    name: Switch | Literal["today", "result"]
    what: str
    size: int
    """The size after it. A step that is not taken leaves the size as it was."""
    saving: int | None = None
    """What it saves, or would save on top of the steps taken. None if that is not known yet."""
    is_taken: bool | None = None
    """None for the rows "today" and "result"."""
    need: DriverNeed | None = None
    rebuild: str = ""


@dataclass(frozen=True)
class Descent:
    plan: ShrinkPlan
    stages: tuple[StepEstimate, ...]


class Waterfall:
    """One artifact's steps. It is thread-safe, and keeps its temporary file until it is freed."""

    def __init__(self, project: Project, target: Target, inspection: Inspection) -> None:
        self.target, self.inspection, self._lock = target, inspection, threading.Lock()
        source = InputArtifact(inspection.path)
        weakref.finalize(self, source.close)
        self._shrinker = shrinker = Shrinker(project, target, source, inspection)
        defaults = (index.limit for _, index in indexes_for(project.facts, inspection.path.name))
        self.limit = target.limit or next((one for one in defaults if one < inspection.size), None)
        """The target's limit, or else an index's default limit that the artifact exceeds."""
        usual = shrinker.usual(ShrinkOptions())
        self._drop: Archs = frozenset()
        if target.limit and shrinker.size(usual) > target.limit:
            self._drop = shrinker.gentlest_drop(usual, target.limit)
        self.usual = self._descent(usual)

    @property
    def has_steps(self) -> bool:
        return any((stage.saving or 0) > 0 for stage in self.usual.stages)

    def toggle(self, choice: ShrinkOptions, name: Switch) -> ShrinkOptions:
        """Return the choice with a step turned on or off. Raise if that breaks a promise."""
        if name == "zstd-newer-driver" and self._shrinker.allows_newer_driver is False:
            raise RelconError(f"driver {self.target.driver} was promised, and cannot read zstd")
        return self._toggled(choice, name)

    def descent(self, choice: ShrinkOptions) -> Descent:
        with self._lock:
            return self._descent(choice)

    def write(self, choice: ShrinkOptions, output: Path) -> ShrinkPlan:
        with self._lock:
            plan = self._shrinker.write(choice, output)
        if plan.outcome.refusal:
            raise RelconError(f"nothing was written, because {plan.outcome.refusal}")
        return plan

    def _toggled(self, choice: ShrinkOptions, name: Switch) -> ShrinkOptions:
        if name == "best":
            return choice.with_best(not choice.is_best)
        if name == "drop":
            choice = replace(choice, drop=self._drop - choice.drop)
        return choice.toggled(name)

    def _descent(self, choice: ShrinkOptions) -> Descent:
        shrinker, size = self._shrinker, self.inspection.size
        plan, quick = shrinker.plan(choice), choice.with_best(False)
        base = shrinker.plan(quick) if choice.is_best else plan
        stages = [StepEstimate("today", "the artifact as it is", size)]
        names: list[Step] = [*shrinker.offered, "drop"] if self._drop else shrinker.offered
        for name in names:
            is_taken = name in choice.steps
            with_it = base if is_taken else shrinker.plan(self._toggled(quick, name))
            for step in (step for step in with_it.steps if step.step == name):
                saving = step.saving if is_taken else base.outcome.size - with_it.outcome.size
                size -= saving * is_taken
                what = step.what
                if name == "drop":
                    what = f"without {listing(sorted(self._drop))}: "
                    what += with_it.consequences.impact.summary
                row = StepEstimate(name, what, size, saving, is_taken, step.need, step.rebuild)
                stages.append(row)
        final, is_best = plan.outcome.size, choice.is_best
        what = "the highest levels of compression, which take many times as long"
        stages.append(StepEstimate("best", what, final, size - final if is_best else None, is_best))
        stages.append(StepEstimate("result", "what would be written", final, need=plan.need))
        return Descent(plan, tuple(stages))
