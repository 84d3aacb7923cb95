"""The search for the least harmful set of archs to drop.

A `Constraint`, such as "the T4 does not go to JIT", holds while one arch of each of its sets stays.
Constraints are taken from the most important down. Each is kept if the lightest archs that meet
it, and all those kept before, still fit. That needs no walk over the subsets of the archs. Only
where GPUs must be lost are constraints weighed together, so that one card does not cost ten.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from relcon import activity
from relcon.gpu.arch import PTX, SASS, Arch

Constraint = frozenset[frozenset[Arch]]
Drop = frozenset[Arch]


class Solver:
    def __init__(self, weights: Mapping[Arch, int], *, ptx_needs_sass: bool = False) -> None:
        """Only the archs in `weights` can be dropped.

        `ptx_needs_sass` is for a dialect that cannot name PTX without the SASS of the same arch.
        """
        self.archs = sorted(weights)
        self._keeps = [
            {arch, arch.as_kind(SASS)} if ptx_needs_sass and arch.kind == PTX else {arch}
            for arch in self.archs
        ]
        self._weights = [sum(weights.get(arch, 0) for arch in kept) for kept in self._keeps]
        self._masks: dict[frozenset[Arch], int] = {}
        self._covers: dict[frozenset[int], tuple[int, int]] = {frozenset(): (0, 0)}

    def heaviest(self, constraints: Iterable[Constraint]) -> Drop:
        """Return the heaviest drop that meets all the constraints."""
        needs = frozenset(self._mask(need) for constraint in constraints for need in constraint)
        _, chosen = self._cover(needs - {0})
        return frozenset(self.archs).difference(*(self._keeps[bit] for bit in _bits(chosen)))

    def gentlest(
        self,
        required: Sequence[Constraint],
        constraints: Iterable[Constraint],
        fits: Callable[[Drop], bool],
    ) -> Drop | None:
        """Return a drop that fits and meets `required`, and the earliest other constraints."""
        kept = list(required)
        if not fits(drop := self.heaviest(kept)):
            return None
        for constraint in constraints:
            activity.stop_if_cancelled()
            if meets(drop, constraint):
                kept.append(constraint)
            elif fits(gentler := self.heaviest([*kept, constraint])):
                kept.append(constraint)
                drop = gentler
        return drop

    def cheapest(
        self,
        required: Sequence[Constraint],
        prices: Mapping[Constraint, int],
        fits: Callable[[Drop], bool],
    ) -> list[Constraint]:
        """Return the constraints to keep, so that breaking the rest costs least. Ties go early."""
        best: list[Constraint] = []
        lowest = sum(prices.values())

        def search(
            undecided: list[Constraint], kept: list[Constraint], drop: Drop, paid: int
        ) -> None:
            nonlocal best, lowest
            activity.stop_if_cancelled()
            # A constraint that does not fit now never will, so its price is paid at once.
            trials = {
                constraint: drop
                if meets(drop, constraint)
                else self.heaviest([*required, *kept, constraint])
                for constraint in undecided
            }
            undecided = [constraint for constraint in undecided if fits(trials[constraint])]
            paid += sum(prices[constraint] for constraint in trials if constraint not in undecided)
            while undecided and paid < lowest:
                constraint, *undecided = undecided
                search(undecided, [*kept, constraint], trials[constraint], paid)
                paid += prices[constraint]
            if paid < lowest:
                best, lowest = kept, paid

        search(list(prices), [], self.heaviest(required), 0)
        return best

    def _mask(self, need: frozenset[Arch]) -> int:
        """Return the choices that meet a need, as bits; 0 if an arch that always stays meets it."""
        if need not in self._masks:
            choices = [bit for bit, kept in enumerate(self._keeps) if kept & need]
            always_met = not need.issubset(self.archs)
            self._masks[need] = 0 if always_met else sum(1 << bit for bit in choices)
        return self._masks[need]

    def _cover(self, needs: frozenset[int]) -> tuple[int, int]:
        """Return the weight and the bits of the lightest choice that meets every need."""
        if needs not in self._covers:
            # Taking forced choices first, and then the oldest GPU, leaves few distinct subproblems.
            need = min(needs, key=lambda mask: (mask.bit_count() > 1, mask))
            options = []
            for bit in _bits(need):
                weight, chosen = self._cover(frozenset(n for n in needs if not n >> bit & 1))
                options.append((weight + self._weights[bit], chosen | 1 << bit))
            self._covers[needs] = min(options)
        return self._covers[needs]


def meets(drop: Drop, constraint: Constraint) -> bool:
    """Say whether the drop leaves an arch of each set."""
    return not any(need <= drop for need in constraint)


def _bits(mask: int) -> list[int]:
    return [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
