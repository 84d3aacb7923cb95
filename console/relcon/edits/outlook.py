"""What relcon's edits, written or not, mean for one target: its archs, its size and its GPUs."""

from collections.abc import Set
from dataclasses import dataclass, field, replace

from relcon.artifacts.model import Inspection
from relcon.config.model import Target
from relcon.gpu.arch import AMD_IS_READ_ONLY, GFX, PTX, SASS, Arch
from relcon.gpu.coverage import serves
from relcon.gpu.drivers import DriverNeed, Drivers
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import GpuImpact
from relcon.release import journal
from relcon.release.drivers import need_of
from relcon.release.lists.effective import TargetList
from relcon.release.model import TargetState
from relcon.shrink.planner import CutPlan, CutPlanner


@dataclass(frozen=True)
class Option:
    """An arch that the list has or had, as SASS, PTX or both."""

    sass: Arch
    now: frozenset[Arch]
    before: frozenset[Arch]
    size: int | None
    """What it takes of the artifact; packed, where the format allows."""
    gpus: dict[Gpu, DriverNeed | None]
    """Those whose best SASS this is, or would be, each with the oldest driver if that is known."""


@dataclass(frozen=True)
class Outlook:
    """One target before and after the edits."""

    target: Target
    before: TargetList
    now: TargetList
    artifact: Inspection | None
    """The largest, since a limit holds for each file."""
    options: tuple[Option, ...] = ()
    impact: GpuImpact = field(default_factory=GpuImpact)
    planned: CutPlan | None = None
    """The artifact after a rebuild, but for the `unbuilt` archs."""
    has_list: bool = True
    has_sites: bool = False
    """Whether the tree holds any list, even if none is known to be this target's."""

    @property
    def unbuilt(self) -> list[Arch]:
        """The listed archs that the artifact does not hold yet, whose size is unknown."""
        built = {(a.kind, a.number) for a in self.artifact.archs} if self.artifact else set()
        return sorted(a for a in self.now.archs or () if (a.kind, a.number) not in built)


def outlook(state: TargetState) -> Outlook:
    """Compare the target with what it was before relcon's first edit."""
    release = state.release
    original = release.saved.after(journal.read(release.project).total.undone())
    found = _between(state, state.within(original).archs, state.archs)
    return replace(found, has_sites=bool(release.lists.sites))


def opened_outlook(state: TargetState, drop: Set[Arch]) -> Outlook:
    """Do the same for a named artifact. With no list at hand, `drop` leaves its own archs."""
    found = outlook(state)
    if found.now.archs is not None or not found.artifact:
        return found
    archs = frozenset(arch for arch in found.artifact.archs if arch.kind in (SASS, PTX))
    if not archs and any(arch.kind == GFX for arch in found.artifact.archs):
        return replace(found, now=replace(found.now, why=AMD_IS_READ_ONLY.rstrip(".")))
    return replace(_between(state, TargetList(archs), TargetList(archs - drop)), has_list=False)


def _between(state: TargetState, before: TargetList, now: TargetList) -> Outlook:
    project, target = state.release.project, state.config
    artifact = max(state.artifacts, key=lambda one: one.size, default=None)
    if now.archs is None:
        return Outlook(target, before, now, artifact)
    old, new = now.archs if before.archs is None else before.archs, now.archs
    numbers = sorted({arch.as_kind(SASS) for arch in old | new})
    drop = old - new
    if not now.ptx_known:
        drop |= {arch.as_kind(PTX) for arch in drop}
    shipped = drop.intersection(artifact.archs if artifact else ())
    return Outlook(
        target,
        before,
        now,
        artifact,
        options=tuple(_option(state, sass, old, new, artifact) for sass in numbers),
        impact=state.impact(old | shipped, new),
        planned=CutPlanner(project, target, artifact, old).plan(drop) if artifact else None,
    )


def _option(
    state: TargetState,
    sass: Arch,
    old: frozenset[Arch],
    new: frozenset[Arch],
    artifact: Inspection | None,
) -> Option:
    kinds = frozenset([sass, sass.as_kind(PTX)])
    built = artifact.archs if artifact else {}
    codes = [built[arch] for arch in kinds & new or kinds & old if arch in built]
    size = sum(code.packed_size or code.size for code in codes) or None
    newer = [arch for arch in new if arch.kind == SASS and sass < arch]
    own = (g for g in state.gpus if serves(sass, g) and not any(serves(arch, g) for arch in newer))
    facts, cuda = state.release.project.facts, state.config.cuda

    def need(gpu: Gpu) -> DriverNeed | None:
        if artifact and codes:
            return need_of(facts, artifact, gpu, cuda=cuda)
        return Drivers(facts).for_list(old | new, gpu, cuda) if cuda else None

    return Option(sass, kinds & new, kinds & old, size, {gpu: need(gpu) for gpu in own})
