"""The steps that make a built artifact smaller, and how a rebuild gets the same."""

from dataclasses import dataclass, replace
from typing import Literal, get_args

from relcon.gpu.drivers import DriverNeed
from relcon.gpu.impact import Archs
from relcon.shrink import deflating, entries

Step = Literal[
    "idle-ptx",
    "unusable-sass",
    "relocatable-sass",
    "deflate",
    "zstd",
    "zstd-newer-driver",
    "strip",
    "drop",
]
"""In the order in which they are taken: those that lose nothing come first."""

STEPS: tuple[Step, ...] = get_args(Step)
ZSTD_STEPS: frozenset[Step] = frozenset(["zstd", "zstd-newer-driver"])

_WITH_ZSTD = "pass --compress-mode=size to nvcc 12.8 or later"
_WORDS: dict[Step, tuple[str, str]] = {
    "idle-ptx": ("PTX that no GPU loads", "list PTX only for the newest arch"),
    "unusable-sass": ("SASS for GPUs that this CPU never has", "leave the Jetson archs out"),
    "relocatable-sass": ("SASS that the device link has used up", "no flag does: shrink the build"),
    "strip": ("debug sections", "run strip --strip-debug, and publish the symbols apart"),
    "deflate": ("better deflate", "no flag does: shrink the build"),
    "zstd": ("device code in zstd", _WITH_ZSTD),
    "zstd-newer-driver": ("device code in zstd, for newer drivers", _WITH_ZSTD),
    "drop": ("archs that some GPU loads", "take them out of the arch list"),
}


@dataclass(frozen=True)
class ShrinkOptions:
    """Which steps to take, and how hard to try."""

    steps: frozenset[Step] = frozenset()
    drop: Archs = frozenset()
    """The archs of the step `drop`."""
    zstd_level: int = entries.USUAL_LEVEL
    deflate_level: int = deflating.THOROUGH

    @classmethod
    def asked(
        cls, *, drop: Archs = frozenset(), best: bool = False, strip: bool = False
    ) -> "ShrinkOptions":
        """Return what the user asks for beyond the usual steps."""
        choice = cls(frozenset(["strip"] if strip else [])).with_drop(drop)
        return choice.with_best(best)

    def with_best(self, best: bool) -> "ShrinkOptions":
        if best:
            return replace(self, zstd_level=entries.HIGHEST_LEVEL, deflate_level=deflating.HIGHEST)
        return ShrinkOptions(self.steps, self.drop)

    def toggled(self, step: Step) -> "ShrinkOptions":
        return replace(self, steps=self.steps ^ {step})

    def with_drop(self, drop: Archs) -> "ShrinkOptions":
        return replace(self, steps=self.steps | {"drop"}, drop=drop) if drop else self

    @property
    def is_best(self) -> bool:
        return self == self.with_best(True)


@dataclass(frozen=True)
class StepSaving:
    step: Step
    saving: int
    """In bytes, on top of the steps before it."""
    need: DriverNeed | None
    """The oldest driver once it is taken."""

    @property
    def what(self) -> str:
        return _WORDS[self.step][0]

    @property
    def rebuild(self) -> str:
        """How to get the same from a rebuild."""
        return _WORDS[self.step][1]
