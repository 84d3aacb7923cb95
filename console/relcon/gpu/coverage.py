"""What runs where.

The driver picks code for each fatbin container or HIP bundle on its own, so a binary is judged as a
bag of containers: `Containers` maps each distinct set of archs to the number of containers holding
it. An arch list is the bag `{archs: 1}`.
"""

import functools
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

from relcon.gpu.arch import GFX, LTO, PTX, SASS, Arch
from relcon.gpu.gpus import Gpu

Runs = Literal["native", "jit", "partial", "none", "unknown"]
WORST_FIRST: tuple[Runs, ...] = ("none", "unknown", "partial", "jit", "native")
Containers = Mapping[frozenset[Arch], int]

UNKNOWN_CODE = Arch("unknown", 0)
"""Stands in a container for its entries of kinds that relcon does not know."""

# Jetson parts share a major with desktop parts, but NVIDIA promises no SASS between them.
_TEGRA = frozenset({53, 62, 72, 87, 110})
# Jetson Thor is 101 to CUDA 12 and 110 to CUDA 13.
RENAMED = {101: 110}
# The GPUs that run each of AMD's generic targets, from LLVM's "User Guide for AMDGPU Backend".
_GENERIC = {
    0x900: {0x900, 0x902, 0x904, 0x906, 0x909, 0x90C},
    0x940: {0x942, 0x950},
    0x1010: {*range(0x1010, 0x1014)},
    0x1030: {*range(0x1030, 0x1037)},
    0x1100: {*range(0x1100, 0x1104), *range(0x1150, 0x1154)},
    0x1200: {0x1200, 0x1201},
}
# Code with one of these runs only on a GPU that was taken off its default setting.
_UNUSUAL_FEATURES = (":xnack+", ":sramecc-")


@dataclass(frozen=True)
class Verdict:
    gpu: Gpu
    counts: Counter[Runs]
    """How many containers run in each way."""

    @property
    def runs(self) -> Runs:
        if self.counts["none"] and (self.counts["native"] or self.counts["jit"]):
            return "partial"
        if self.counts["unknown"] or not self.counts:
            return "unknown"
        if self.counts["none"]:
            return "none"
        return "jit" if self.counts["jit"] else "native"

    @property
    def detail(self) -> str:
        total = self.counts.total()
        share = (
            f" for {self.counts['jit']:,} of {total:,} containers" if self.counts["native"] else ""
        )
        return {
            "native": "runs natively",
            "jit": f"runs only by JIT{share}",
            "partial": f"has no code in {self.counts['none']:,} of {total:,} containers",
            "none": "has no code to run",
            "unknown": "is not guaranteed to run" if total else "has no loadable code to judge",
        }[self.runs]


def serves(arch: Arch, gpu: Gpu) -> bool:
    """Say whether the GPU is guaranteed to run this code, directly or through the driver's JIT."""
    if arch.kind == GFX:
        return _is_for(arch, gpu) and not any(one in arch.suffix for one in _UNUSUAL_FEATURES)
    code, device = _number(arch.number), _number(gpu.number)
    if gpu.is_amd or arch.kind not in (SASS, PTX):
        return False
    if arch.kind == PTX and not arch.suffix:
        return arch.number <= device
    if arch.suffix == "a" or {code, device} & _TEGRA:
        return code == device
    return _same_major_and_older(code, device)


def runs(archs: Collection[Arch], gpu: Gpu) -> Runs:
    """Return how a GPU runs one container, or one arch list."""
    if kinds := {arch.kind for arch in archs if serves(arch, gpu)}:
        return "jit" if kinds == {PTX} else "native"
    may_work = UNKNOWN_CODE in archs or any(_may_serve(arch, gpu) for arch in archs)
    return "unknown" if may_work else "none"


def judge(containers: Containers, gpu: Gpu) -> Verdict:
    """Return how a GPU runs a whole binary."""
    counts = Counter[Runs]()
    for archs, count in (for_vendor_of(gpu, containers) or containers).items():
        # A container of LTO-IR alone is input to a linker. The driver never loads it.
        if {arch.kind for arch in archs} != {LTO}:
            counts[runs(archs, gpu)] += count
    return Verdict(gpu, counts)


def for_vendor_of(gpu: Gpu, containers: Containers) -> Containers:
    """Leave out the other vendor's containers, which the GPU is never asked to run."""
    return {
        archs: count
        for archs, count in containers.items()
        if any(arch.kind == GFX for arch in archs) == gpu.is_amd or archs == {UNKNOWN_CODE}
    }


@functools.lru_cache(1 << 14)
def candidates(archs: frozenset[Arch], gpu: Gpu) -> tuple[Arch, ...]:
    """Return the code of one container that a GPU can use, in the driver's order of preference.

    SASS comes before PTX, and within each the newest and most specific comes first.
    """
    usable = [arch for arch in archs if serves(arch, gpu)]
    # A Jetson on desktop SASS has no guarantee, but it does have something to lose.
    usable = usable or [arch for arch in archs if _may_serve(arch, gpu)]
    return tuple(
        sorted(
            usable, key=lambda a: (a.kind == PTX, a.is_generic, -a.number, not a.suffix, a.suffix)
        )
    )


def linkable(archs: Collection[Arch], gpu: Gpu) -> Arch | None:
    """Return the LTO-IR of one container that a library would link at run time for a GPU."""
    usable = (arch for arch in archs if arch.kind == LTO and serves(arch.as_kind(PTX), gpu))
    return max(usable, default=None)


def _is_for(target: Arch, gpu: Gpu) -> bool:
    return gpu.number in (_GENERIC.get(target.number, ()) if target.is_generic else [target.number])


def _may_serve(arch: Arch, gpu: Gpu) -> bool:
    if arch.kind == GFX:
        is_new_family = arch.is_generic and arch.number not in _GENERIC
        return _is_for(arch, gpu) or (is_new_family and arch.number >> 4 == gpu.number >> 4)
    plain = arch.kind == SASS and not arch.suffix
    return plain and _same_major_and_older(_number(arch.number), gpu.number)


def _number(number: int) -> int:
    return RENAMED.get(number, number)


def _same_major_and_older(code: int, device: int) -> bool:
    return code // 10 == device // 10 and code <= device
