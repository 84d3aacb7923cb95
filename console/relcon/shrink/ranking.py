"""Ranking the sets of archs whose removal would fit a size limit, least harmful first."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from relcon.gpu.arch import SASS, Arch
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import FUTURE, DeviceCode, Effect
from relcon.gpu.toolkits import known_releases
from relcon.shrink.solver import Constraint, Drop, Solver, meets

MOST_PLANS = 5
_NEXT_STEP = 0.98
"""A more harmful plan is worth showing only if it is at least this much smaller."""


class Ranking:
    def __init__(
        self,
        facts: Facts,
        code: DeviceCode,
        gpus: Sequence[Gpu],
        promised: Collection[Gpu],
        solver: Solver,
        size: Callable[[Drop], int],
        loss: Effect = Effect.PARTLY_LOST,
    ) -> None:
        """`size` gives the artifact's size after a drop. From `loss` up, a GPU counts as lost."""
        self._solver, self._size = solver, size
        # Within one kind of harm the newer GPU comes first, since it has more users to come.
        newest_first = sorted([*gpus, FUTURE], reverse=True)

        def sparing(effect: Effect, spared: Iterable[Gpu] = newest_first) -> list[Constraint]:
            """Return the constraints under which these GPUs suffer less than `effect`."""
            return _distinct(code.seen_by(gpu).needs(gpu, effect) for gpu in spared)

        # One card that the newest toolkit still builds for outweighs all that it has retired.
        *_, newest = known_releases(facts).values()
        oldest_current = min(Arch.parse(name).number for name in newest.archs)
        self._survivals = Counter[Constraint]()  # Each keeps some GPUs, and has a price to break.
        for gpu in newest_first[1:]:
            price = len(newest_first) if gpu.number >= oldest_current else 1
            self._survivals.update(dict.fromkeys(sparing(loss, [gpu]), price))
        # A plan must keep a GPU that runs the project's own code, and not only a vendor's.
        self._users = [one for one in self._survivals if not meets(frozenset(solver.archs), one)]
        self._promises = sparing(loss, promised)
        self._ranked = _distinct(
            [
                *self._survivals,
                *sparing(Effect.PARTLY_LOST, [FUTURE]),
                *sparing(Effect.JIT),
                *sparing(Effect.OLDER_PTX),
                *sparing(Effect.OLDER_SASS),
                # SASS that no known card loads goes only after the PTX that none loads.
                frozenset(frozenset([arch]) for arch in solver.archs if arch.kind == SASS),
            ]
        )

    def harmless(self) -> Drop:
        """Return the PTX that no GPU, present or future, would load."""
        return self._solver.heaviest(self._ranked)

    def gentlest(self, limit: int, *required: Constraint) -> Drop | None:
        """Return the least harmful drop that fits and keeps the promises and at least one GPU."""

        def fits(drop: Drop) -> bool:
            return self._size(drop) <= limit

        kept = [*self._promises, *required]
        if fits(self._solver.heaviest([*kept, *self._survivals])):
            kept += self._survivals
        else:
            kept += self._solver.cheapest(kept, self._survivals, fits)
        drop = self._solver.gentlest(kept, self._ranked, fits)
        return drop if drop and any(meets(drop, one) for one in self._users) else None

    def best(self, limit: int) -> list[Drop]:
        """Return the least harmful drop, others that spare a GPU it harms, and smaller ones."""
        if not (step := self.gentlest(limit)):
            return []
        broken = [constraint for constraint in self._ranked if not meets(step, constraint)]
        drops = {step, *filter(None, (self.gentlest(limit, one) for one in broken[:MOST_PLANS]))}
        while len(drops) < MOST_PLANS:
            if not (step := self.gentlest(int(self._size(step) * _NEXT_STEP))):
                break
            drops.add(step)
        return sorted(drops, key=self._harm)[:MOST_PLANS]

    def smallest(self) -> Drop:
        """Return the largest drop that keeps every promised GPU or, with none, any one GPU."""
        choices = [self._promises] if self._promises else [[one] for one in self._users]
        return min(map(self._solver.heaviest, choices), key=self._size, default=frozenset())

    def _harm(self, drop: Drop) -> tuple[int, list[bool], int]:
        lost = sum(price for one, price in self._survivals.items() if not meets(drop, one))
        return lost, [not meets(drop, one) for one in self._ranked], self._size(drop)


def _distinct(constraints: Iterable[Constraint]) -> list[Constraint]:
    return list(dict.fromkeys(filter(None, constraints)))
