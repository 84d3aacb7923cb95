"""What an artifact would weigh without some archs, and the gentlest way to a size limit."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache, cached_property

from relcon.binary.model import File, Inspection
from relcon.binary.prediction import saving
from relcon.config.model import Target
from relcon.cuda.arch import LTO, SASS, Arch
from relcon.cuda.gpus import Gpu
from relcon.project import Project
from relcon.release.harm import FUTURE, Fallbacks, Harm, audience
from relcon.release.levers import Lever, Remainder, levers, remainder
from relcon.release.ownership import own_files, weights
from relcon.release.solver import Drop, Solver, Wish, grants
from relcon.release.targets import promised_gpus
from relcon.text import listing

MOST_PLANS = 5


@dataclass(frozen=True)
class Plan:
    """The artifact as a rebuild without some archs would leave it."""

    drop: tuple[Arch, ...]
    size: int | None
    """None where the format allows no packed figure."""
    estimate: bool
    raw_saving: int = 0
    gpus_lost: tuple[Gpu, ...] = ()
    gpus_to_jit: tuple[Gpu, ...] = ()
    gpus_to_older_code: tuple[Gpu, ...] = ()
    """They run as before, natively or by JIT, but on code made for an earlier arch."""
    loses_forward_ptx: bool = False

    @property
    def price(self) -> str:
        """Who pays, worst first."""
        costs = [
            f"{words} {listing(gpus)}"
            for words, gpus in [
                ("loses", self.gpus_lost + (FUTURE,) * self.loses_forward_ptx),
                ("JIT on", self.gpus_to_jit),
                ("older code on", self.gpus_to_older_code),
            ]
            if gpus
        ]
        return "; ".join(costs) or "no GPU is affected"


@dataclass(frozen=True)
class Fit:
    plans: tuple[Plan, ...]
    """Those that fit, least harmful first. If it fits as it is, the first drops nothing."""
    closest: Plan | None = None
    """When nothing fits: the smallest plan that keeps every promised GPU, or else any one GPU."""
    remainder: tuple[Remainder, ...] = ()
    """What holds the bytes that `closest` leaves, largest first."""
    levers: tuple[Lever, ...] = ()


def predict(
    project: Project,
    target: Target,
    inspection: Inspection,
    drop: Iterable[Arch],
    *,
    exact: bool = False,
    listed: Collection[Arch] = (),
) -> Plan:
    """`exact` deflates every changed member again. `listed` is the target's list, if known."""
    return WhatIf.of(project, target, inspection, listed).plan(drop, exact=exact)


def solve(
    project: Project,
    target: Target,
    inspection: Inspection,
    limit: int | None,
    *,
    listed: Collection[Arch] = (),
    ptx_needs_sass: bool = False,
) -> Fit:
    """With no limit, the plans are the first steps down from the present size."""
    return WhatIf.of(project, target, inspection, listed, ptx_needs_sass).solve(limit)


@dataclass(frozen=True)
class WhatIf:
    """An artifact, and the files of it that may lose code. All else stays as it is."""

    project: Project
    target: Target
    inspection: Inspection
    files: tuple[File, ...]
    listed: Collection[Arch] = ()
    ptx_needs_sass: bool = False

    @classmethod
    def of(
        cls,
        project: Project,
        target: Target,
        inspection: Inspection,
        listed: Collection[Arch] = (),
        ptx_needs_sass: bool = False,
    ) -> "WhatIf":
        """For an edit to the project's own arch list."""
        files = own_files(project.facts, inspection, listed)
        return cls(project, target, inspection, files, listed, ptx_needs_sass)

    def plan(self, drop: Iterable[Arch], *, exact: bool = False) -> Plan:
        drop = frozenset(drop).intersection(weights(self.files))
        harms = {gpu: fallbacks.harm(drop) for gpu, fallbacks in self._fallbacks.items()}

        def suffering(*levels: Harm) -> tuple[Gpu, ...]:
            return tuple(gpu for gpu, harm in harms.items() if harm in levels)

        codes = (code for file in self.files for part in file.sections for code in part.codes)
        saved = saving(self.inspection, self.files, drop, exact=exact)
        return Plan(
            drop=tuple(sorted(drop)),
            size=None if saved.size is None else self.inspection.size - saved.size,
            estimate=not saved.exact,
            raw_saving=sum(code.size for code in codes if code.arch in drop),
            gpus_lost=tuple(gpu for gpu in suffering(Harm.LOST) if gpu != FUTURE),
            gpus_to_jit=suffering(Harm.JIT),
            gpus_to_older_code=suffering(Harm.OLDER_SASS, Harm.OLDER_PTX),
            loses_forward_ptx=harms[FUTURE] == Harm.LOST,
        )

    def harmless(self) -> Plan:
        """Drops the PTX that no GPU, present or future, would ever be given."""
        return self.plan(self._solver.most(self._wishes))

    def solve(self, limit: int | None) -> Fit:
        found = levers(self.inspection, self.files)
        fits_now = limit is not None and self.inspection.size <= limit
        if fits_now:
            return Fit(tuple(dict.fromkeys([self.plan(()), self.harmless()])), levers=found)
        ceiling = self.inspection.size - 1 if limit is None else limit
        if drops := self._ranked(ceiling):
            return Fit(tuple(map(self.plan, drops)), levers=found)
        closest = self.plan(self._smallest())
        return Fit((), closest, remainder(self.inspection, self.files, closest.drop), found)

    def _ranked(self, limit: int) -> list[Drop]:
        """The best drop, those that spare one of its victims, and those that leave more room."""
        if (best := self._gentlest(limit)) is None:
            return []
        sparing = [self._gentlest(limit, wish) for wish in self._wishes if not grants(best, wish)]
        drops = {best, *filter(None, sparing)}
        step: Drop | None = best
        while step and len(drops) < MOST_PLANS:
            if step := self._gentlest((self._size(step) or 0) - 1):
                drops.add(step)
        return sorted(drops, key=self._rank)[:MOST_PLANS]

    def _gentlest(self, limit: int, *musts: Wish) -> Drop | None:
        def fits(drop: Drop) -> bool:
            return (size := self._size(drop)) is not None and size <= limit

        drop = self._solver.gentlest([*self._promises, *musts], self._wishes, fits)
        serves_someone = drop and any(grants(drop, wish) for wish in self._survivals)
        return drop if serves_someone else None

    def _smallest(self) -> Drop:
        choices = [self._promises] if self._promises else [[wish] for wish in self._survivals]
        saved = weights(self.files)
        drops = map(self._solver.most, choices)
        return max(drops, key=lambda drop: sum(saved[arch] for arch in drop), default=frozenset())

    def _rank(self, drop: Drop) -> tuple[list[bool], int | None]:
        return [not grants(drop, wish) for wish in self._wishes], self._size(drop)

    @cached_property
    def _size(self) -> Callable[[Drop], int | None]:
        return cache(lambda drop: self.plan(drop).size)

    @cached_property
    def _fallbacks(self) -> dict[Gpu, Fallbacks]:
        containers = {archs for file in self.files for archs in file.containers}
        gpus = [*audience(self.project, self.target, self.inspection), FUTURE]
        return {gpu: Fallbacks.of(gpu, containers) for gpu in gpus}

    @cached_property
    def _droppable(self) -> dict[Arch, int]:
        """LTO-IR stays: a linker reads it, and relcon cannot tell for which GPUs."""
        loaded = {arch for file in self.files for archs in file.containers for arch in archs}
        listed = {arch.name for arch in self.listed or loaded}
        return {
            arch: weight
            for arch, weight in weights(self.files).items()
            if arch in loaded and arch.kind != LTO and arch.name in listed
        }

    @cached_property
    def _solver(self) -> Solver:
        return Solver(self._droppable, ptx_needs_sass=self.ptx_needs_sass)

    @cached_property
    def _survivals(self) -> list[Wish]:
        """For each GPU that runs today, newest first, that it still does."""
        gpus = [gpu for gpu in reversed(self._fallbacks) if gpu != FUTURE]
        return list(dict.fromkeys(filter(None, (self._wish(gpu, Harm.LOST) for gpu in gpus))))

    @cached_property
    def _promises(self) -> list[Wish]:
        gpus = promised_gpus(self.project, self.target)
        return list(filter(None, (self._wish(gpu, Harm.LOST) for gpu in gpus)))

    @cached_property
    def _wishes(self) -> list[Wish]:
        """Dearest first: the worse harm, and within one the newer GPU, which has more users."""
        milder = [
            self._wish(gpu, harm)
            for harm in (Harm.JIT, Harm.OLDER_PTX, Harm.OLDER_SASS)
            for gpu in reversed(self._fallbacks)
        ]
        all_sass = frozenset(frozenset([arch]) for arch in self._droppable if arch.kind == SASS)
        wishes = [*self._survivals, self._wish(FUTURE, Harm.LOST), *milder, all_sass]
        return list(dict.fromkeys(filter(None, wishes)))

    def _wish(self, gpu: Gpu, harm: Harm) -> Wish:
        return self._fallbacks[gpu].needs(harm)
