"""The ways in which a project is built, and the GPUs that a change takes from them."""

from dataclasses import dataclass
from functools import cached_property

from relcon.gpu.coverage import runs
from relcon.gpu.gpus import Gpu
from relcon.release.model import Release, TargetState

Variants = dict[str, TargetState]
"""The targets, and each toolkit and platform that some row may ship, by a readable name."""


@dataclass(frozen=True)
class VariantDiff:
    old: Variants
    new: Variants

    @classmethod
    def of(cls, old: Release, new: Release) -> "VariantDiff":
        """Pair the variants of two releases. If either has none, the project is built one way."""
        if (before := _variants(old)) and (after := _variants(new)):
            return cls(before, after)
        return cls({"the project": old.target(None)}, {"the project": new.target(None)})

    @cached_property
    def unknown(self) -> list[str]:
        """The variants whose list was known, and no longer is."""
        return [
            name
            for name, state in self.new.items()
            if name in self.old and _served(self.old[name])
            if state.archs.archs is None and not _served(state)
        ]

    @cached_property
    def lost(self) -> list[Gpu]:
        """The GPUs that no variant serves any longer."""
        return _only_in({n: s for n, s in self.old.items() if n not in self.unknown}, self.new)

    @property
    def gained(self) -> list[Gpu]:
        return _only_in(self.new, self.old)

    def lost_by(self, name: str) -> list[Gpu]:
        """Return the GPUs that a variant has lost. If it is gone, those that no other serves."""
        served = _served(self.old[name])
        if name not in self.new:
            return [gpu for gpu in self.lost if gpu in served]
        left = served if name in self.unknown else _served(self.new[name])
        return [gpu for gpu in served if gpu not in left]


def _variants(release: Release) -> Variants:
    variants = {f"target {name}": state for name, state in release.targets.items()}
    rows = (row for row in release.rows if row.ships is not False)
    for cuda, cpu, os in dict.fromkeys((row.toolkit, row.cpu, row.platform) for row in rows):
        if cuda:
            name = " ".join(filter(None, [f"CUDA {cuda}", os and f"on {os}", cpu]))
            variants[name] = release.target(None, cuda=cuda, cpu=cpu, os=os)
    return variants


def _served(*states: TargetState) -> list[Gpu]:
    """Return the GPUs that the lists have code for. If a list is uncertain, every entry counts."""
    served = (
        gpu
        for state in states
        for gpu in state.gpus
        if runs(state.archs.archs or state.archs.origins.keys(), gpu) in ("native", "jit")
    )
    return sorted(dict.fromkeys(served), key=lambda gpu: gpu.number)


def _only_in(variants: Variants, others: Variants) -> list[Gpu]:
    """Return the GPUs that only `variants` serve; none if no list of the `others` is known."""
    theirs = _served(*others.values())
    return [gpu for gpu in _served(*variants.values()) if theirs and gpu not in theirs]
