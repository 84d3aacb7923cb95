"""Predicting an artifact's size without some archs, and finding the least harmful way to fit."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

from relcon.artifacts.impact import code_in, cut_impact, read_for_cuts
from relcon.artifacts.model import File, Inspection, cost_of, pooled
from relcon.artifacts.ownership import own_files, stock_archs
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.arch import AMD_IS_READ_ONLY, GFX, LTO, PTX, Arch, spell
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import Effect, GpuImpact
from relcon.project import Project
from relcon.release.drivers import drivers_for, toolkit_of
from relcon.release.targets import possible_gpus, promised_gpus
from relcon.shrink.prediction import codes_cut, saving
from relcon.shrink.ranking import Ranking
from relcon.shrink.solver import Drop, Solver
from relcon.text import listing
from relcon.units import format_size


@dataclass(frozen=True)
class CutPlan:
    """The artifact as a rebuild without some archs would leave it."""

    drop: tuple[Arch, ...]
    size: int | None
    """None if the format has no packed sizes."""
    estimate: bool
    raw_saving: int
    impact: GpuImpact

    @property
    def gpus_lost(self) -> tuple[Gpu, ...]:
        """The GPUs that are lost, or may be."""
        return (*self.impact.lost, *self.impact.unknown)

    def fits(self, limit: int | None) -> bool | None:
        return None if limit is None or self.size is None else self.size <= limit

    def outcome(self, before: int) -> str:
        """Describe the size, and how far it is from `before`."""
        if self.size is None:
            return f"{format_size(self.raw_saving)} less before packing"
        saved = format_size(before - self.size)
        return f"{format_size(self.size, estimate=self.estimate)}, {saved} less"


@dataclass(frozen=True)
class Solution:
    plans: tuple[CutPlan, ...]
    """Those that fit, least harmful first. If it fits as it is, the first drops nothing."""
    closest: CutPlan | None = None
    """When nothing fits: the smallest plan that keeps every promised GPU, or else any one GPU."""


class CutPlanner:
    """Plans edits to the arch list that an artifact was built from. Bundled code stays as it is.

    It reads the artifact's kernels the first time that a plan moves a GPU to other code.
    """

    def __init__(
        self,
        project: Project,
        target: Target,
        inspection: Inspection,
        listed: Collection[Arch] = (),
        ptx_needs_sass: bool = False,
        files: Sequence[File] | None = None,
    ) -> None:
        self.inspection = inspection
        self.files = own_files(project.facts, inspection, listed) if files is None else files
        self.promised = promised_gpus(project, target)
        self._gpus = possible_gpus(project, target, inspection)
        self._driver = target.driver
        self._facts, self._listed, self._ptx_needs_sass = project.facts, listed, ptx_needs_sass

    def plan(self, drop: Iterable[Arch], *, exact: bool = False) -> CutPlan:
        """Predict the size and the impact of dropping these archs."""
        drop = frozenset(drop).intersection(self.inspection.archs)
        self._read_kernels([drop])
        saved = saving(self.inspection, self.files, drop.intersection, exact=exact)
        return CutPlan(
            drop=tuple(sorted(drop)),
            size=None if saved.size is None else self.inspection.size - saved.size,
            estimate=not saved.exact,
            raw_saving=self._raw_size(drop),
            impact=cut_impact(self.inspection, self.files, drop.intersection, self._gpus),
        )

    def harmless(self) -> CutPlan | None:
        """Plan to drop the PTX that no GPU, present or future, would load, if there is any."""
        return self.plan(drop) if (drop := self._ranking().harmless()) else None

    def gentlest(self, limit: int) -> CutPlan | None:
        """Return the least harmful plan that fits, if one does."""
        return self.plan(drop) if (drop := self.gentlest_drop(limit, self._size)) else None

    def gentlest_drop(self, limit: int, size: Callable[[Drop], int]) -> Drop:
        """Return the least harmful drop whose `size` fits, or else an empty one."""
        [drop] = self._settled(lambda ranking: [ranking.gentlest(limit) or frozenset()], size)
        return drop

    def solve(
        self, limit: int | None, drop: Drop = frozenset(), *, exact: bool = False
    ) -> Solution:
        """Find the plans that fit. With no limit, find the mildest cuts; with `drop`, plan that.

        `exact` measures the plans in turn, and searches on until one is sure to fit.
        """
        found = self.inspection
        if drop and drop.isdisjoint(found.archs):
            raise RelconError(
                f"{found.path} holds none of {listing(sorted(drop))}",
                f"It holds {listing(found.archs) or 'no fatbin container'}.",
            )
        if drop:
            return Solution((self.plan(drop, exact=exact),))
        if (limit is not None and found.size <= limit) or not self._has_figures:
            as_it_is = self.plan(()) if limit is None or found.size <= limit else None
            return Solution(tuple(filter(None, [as_it_is, self.harmless()])))
        aim = ceiling = found.size - 1 if limit is None else limit
        while aim and (drops := self._settled(partial(Ranking.best, limit=aim))):
            aim = 0
            while drops:
                if (best := self.plan(drop := drops.pop(0), exact=exact)).fits(ceiling):
                    return Solution((best, *map(self.plan, drops)))
                # It saves less than was predicted, so the next search aims lower by as much.
                aim = max(aim, self._size(drop) - ((best.size or 0) - ceiling))
        if limit is None:
            return Solution((self.plan(()),))
        [smallest] = self._settled(lambda ranking: [ranking.smallest()])
        closest = self.plan(smallest, exact=exact)
        return Solution((closest,)) if closest.fits(limit) else Solution((), closest)

    def caveats(self, drop: Drop = frozenset()) -> Iterator[str]:
        """Yield what a reader of the plans must know. `drop` is the cut that they asked about."""
        found = self.inspection
        if not found.archs:
            yield "It holds no fatbin container, so no arch list can shrink it."
        elif all(arch.kind == GFX for arch in found.archs):
            yield AMD_IS_READ_ONLY
        elif not self._has_figures:
            yield "Its compression gives no packed size for a part, so savings are raw bytes."
        elif not found.is_archive:
            yield "It is not packed, so sizes are raw bytes."
        if not drop and self._opaque:
            yield (
                f"No plan drops {listing(sorted(self._opaque))}: relcon cannot tell which GPUs "
                "need LTO-IR, or kernels that a library picks for itself. --drop shows their cost."
            )
        held = (*found.archs.values(), *found.bare_cubins.values())
        if stays := sum(code.size for code in held if code.arch in drop) - self._raw_size(drop):
            yield (
                f"{format_size(stays)} of raw code for these archs is not counted: "
                "no arch list of the project governs vendors' code or bare cubins."
            )
        for gpu in self.promised:
            if self.files and not found.device_code(self.files).given(gpu):
                yield f"{gpu} is promised, but has no code to run even now."

    def rebuild_caveat(self, plan: CutPlan) -> str:
        """Warn that a rebuild may save less. Return nothing if each file has only one source."""
        if not plan.drop or all(sum(file.containers.values()) < 2 for file in self.files):
            return ""
        return (
            "A rebuild may not fit: it keeps any code that is linked in from a prebuilt static "
            f"library with the same archs. `relcon prune --drop {spell(plan.drop)}` cuts that too."
        )

    @cached_property
    def weights(self) -> Counter[Arch]:
        """The room that each arch of the project's own code takes in the artifact."""
        total = Counter[Arch]()
        for code in codes_cut(self.files, lambda archs: archs):
            total[code.arch] += cost_of([code])
        return total

    def _settled(
        self, search: Callable[[Ranking], list[Drop]], size: Callable[[Drop], int] | None = None
    ) -> list[Drop]:
        """Search for drops, and again if that leads to reading kernels: stubs change the ranks."""
        while self._read_kernels(drops := search(self._ranking(size))):
            pass
        return drops

    def _read_kernels(self, drops: Iterable[Drop]) -> bool:
        """Read the kernels that decide the impact of these drops. Say whether any were new."""
        known = self.inspection
        cuts = [drop.intersection for drop in drops]
        self.inspection = read_for_cuts(known, self.files, cuts, self._gpus)
        return self.inspection is not known

    def _size(self, drop: Drop) -> int:
        saved = saving(self.inspection, self.files, drop.intersection)
        return self.inspection.size - (saved.size or 0)

    def _ranking(self, size: Callable[[Drop], int] | None = None) -> Ranking:
        solver = Solver(self._droppable, ptx_needs_sass=self._ptx_needs_sass)
        code, size = code_in(self.inspection, self.files), cache(size or self._size)
        return Ranking(self._facts, code, self._gpus, self.promised, solver, size, self._loss)

    @cached_property
    def _loss(self) -> Effect:
        """The mildest effect that loses a GPU. JIT does if the promised driver is too old."""
        facts, found, promise = self._facts, self.inspection, self._driver
        if not (promise and (cuda := toolkit_of(facts, found))):
            return Effect.PARTLY_LOST
        drivers = drivers_for(facts, found)
        ptx = (code for code in found.archs.values() if code.arch.kind == PTX)
        needs = (need for code in ptx for need in drivers.for_code(code.arch, code.origin, cuda))
        return Effect.PARTLY_LOST if all(need.is_met_by(promise) for need in needs) else Effect.JIT

    @property
    def _droppable(self) -> dict[Arch, int]:
        """The archs that the list controls. One that is unlisted and rare has its own flags."""
        containers = pooled(self.files)

        def is_governed(arch: Arch) -> bool:
            holders = sum(count for archs, count in containers.items() if arch in archs)
            named = not self._listed or arch in self._listed or 2 * holders > containers.total()
            return named and holders > 0 and arch not in self._opaque

        return {arch: weight for arch, weight in self.weights.items() if is_governed(arch)}

    @cached_property
    def _opaque(self) -> frozenset[Arch]:
        """The archs whose users relcon cannot tell: LTO-IR, and those of a stock."""
        lto = frozenset(arch for arch in self.weights if arch.kind == LTO)
        return lto.union(*map(stock_archs, self.files))

    @property
    def _has_figures(self) -> bool:
        found = self.inspection
        is_conda = found.format == "conda" and not found.is_saved
        return is_conda or all(code.packed_size is not None for code in found.archs.values())

    def _raw_size(self, drop: Drop) -> int:
        return sum(code.size for code in codes_cut(self.files, drop.intersection))
