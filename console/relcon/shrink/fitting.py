"""Plans for a smaller artifact, as edits to the project's own arch list."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from relcon.artifacts.model import Inspection
from relcon.artifacts.ownership import own_files
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.arch import SASS, Arch
from relcon.gpu.dialects import PTX_NEEDS_SASS, Dialect, sayable, spell
from relcon.project import Project
from relcon.release.lists.editing import plan_edit
from relcon.release.lists.effective import TargetList, target_list
from relcon.shrink.planner import CutPlan, CutPlanner
from relcon.text import listing

_USUAL: dict[str, Dialect] = {"CMAKE_CUDA_ARCHITECTURES": "cmake", "TORCH_CUDA_ARCH_LIST": "torch"}


@dataclass(frozen=True)
class ListFitter:
    """Turns the plans for an artifact into edits of the arch list that it was built from."""

    project: Project
    tree: Worktree | None
    """None if no list should be looked for."""
    target: Target
    inspection: Inspection

    @cached_property
    def planner(self) -> CutPlanner:
        ptx_needs_sass = self._list is not None and self._list.dialect in PTX_NEEDS_SASS
        return CutPlanner(self.project, self.target, self.inspection, self._listed, ptx_needs_sass)

    def best_plan(self) -> CutPlan:
        if not (plans := self.planner.solve(self.target.limit).plans):
            raise RelconError("no plan fits the limit", "`relcon fit` says what holds the rest.")
        return plans[0]

    def can_edit(self, plan: CutPlan) -> bool:
        return bool(self._list and self._list.sites and self._listed.intersection(plan.drop))

    def edit(self, plan: CutPlan) -> Change:
        """Return the edit that makes the plan's list. Raise if it would make any other."""
        assert self.tree
        wanted = self._listed.difference(plan.drop)
        change = plan_edit(self.project, self.tree, self.target, remove=self._listed - wanted)
        left = target_list(self.project, self.tree.after(change), self.target).archs or wanted
        if left != wanted and not self.target.archs:
            raise RelconError(f"it would differ from the plan in {listing(sorted(left ^ wanted))}")
        return change

    def spellings(self, plan: CutPlan) -> list[str]:
        """Spell the list that is left as `NAME="VALUE"`: the project's own, or the usual two."""
        dialects = _USUAL
        if self._list and self._list.dialect:
            dialects = {self._list.sites[0].name or "the list": self._list.dialect}
        left = (self._listed or frozenset(self.planner.weights)).difference(plan.drop)
        unlisted = [arch for arch in plan.drop if self._listed and arch not in self._listed]
        spelled = []
        for name, dialect in dialects.items():
            remarks = ""
            if back := sayable(left, dialect) - left:
                remarks += f" (which cannot leave out {listing(sorted(back))})"
            if unlisted:
                remarks += f" (it has no {listing(unlisted)}: rebuild, or see what adds that)"
            spelled.append(f'{name}="{spell(left, dialect)}"{remarks}')
        return spelled

    @property
    def _listed(self) -> frozenset[Arch]:
        return frozenset(self._list.archs or ()) if self._list else frozenset()

    @cached_property
    def _list(self) -> TargetList | None:
        """The artifact's list. Unless a target names the artifact, their archs must match."""
        if not self.tree:
            return None
        found = target_list(self.project, self.tree, self.target)
        built = (a for file in own_files(self.project.facts, self.inspection) for a in file.archs)
        matches = _sass(found.archs or ()) == _sass(built)
        return found if found.archs and (self.target.artifacts or matches) else None


def _sass(archs: Iterable[Arch]) -> set[int]:
    return {arch.number for arch in archs if arch.kind == SASS}
