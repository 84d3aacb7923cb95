"""One kind of device code for one architecture, such as `sm_90a`, `compute_86` or `gfx942`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, cast, get_args

from relcon.errors import RelconError

CodeKind = Literal["sm", "compute", "lto", "gfx", "unknown"]
SASS: CodeKind = "sm"
PTX: CodeKind = "compute"
LTO: CodeKind = "lto"
GFX: CodeKind = "gfx"
"""Machine code for one of AMD's GPUs, or for a generic family of them."""

AMD_IS_READ_ONLY = "relcon reads AMD's code, but does not edit, fit, prune or shrink it."

_CODE = re.compile(r"(?:(sm|compute|lto)_?)?([1-9]\d?)\.?(\d)([af]?)(\+ptx)?")
_GFX = re.compile(
    r"gfx(?:((?:[6-9]|1\d)[\da-f]{2})|(9|1\d)(?:-(\d))?(-generic))((?::(?:sramecc|xnack)[+-])*)"
)


@dataclass(frozen=True)
class Arch:
    kind: CodeKind
    number: int
    """AMD's are hexadecimal, as in 0x90A, and so all larger than NVIDIA's."""
    suffix: str = ""
    """`a` for one exact GPU, `f` for a family. For AMD, `-generic` and features like `:xnack-`."""

    @classmethod
    def parse(cls, text: str) -> "Arch":
        """Parse one arch. A bare number is SASS."""
        return min(parse_codes(text))

    @property
    def name(self) -> str:
        """The number and suffix, without the kind: `90a`."""
        if self.is_generic:
            family = f"{self.number >> 8:x}-{self.number >> 4 & 15}".removesuffix("-0")
            return family + self.suffix
        return f"{self.number:{'x' if self.kind == GFX else 'd'}}{self.suffix}"

    @property
    def is_generic(self) -> bool:
        return self.suffix.startswith("-generic")

    @property
    def plain(self) -> "Arch":
        """The same arch with no suffix."""
        return replace(self, suffix="")

    def as_kind(self, kind: CodeKind) -> "Arch":
        return replace(self, kind=kind)

    def __str__(self) -> str:
        return f"gfx{self.name}" if self.kind == GFX else f"{self.kind}_{self.name}"

    def __lt__(self, other: "Arch") -> bool:
        return self._order < other._order

    @property
    def _order(self) -> tuple[int, str, int]:
        return self.number, self.suffix, get_args(CodeKind).index(self.kind)


def amd_arch(text: str) -> Arch | None:
    """Parse one of AMD's targets, such as `gfx90a:xnack-` or `gfx11-generic`."""
    if not (match := _GFX.fullmatch(text.lower())):
        return None
    exact, major, minor, generic, features = match.groups("")
    return Arch(GFX, int(exact or f"{major}{minor or 0}0", 16), generic + features)


def parse_codes(
    text: str, *, bare: Iterable[CodeKind] = (SASS,), amd: bool = False
) -> frozenset[Arch]:
    """Parse archs as a user types them. A number such as `86` or `8.6` means the `bare` kinds."""
    archs = set()
    for word in re.findall(r"[^,;\s]+", text) or [text]:
        if target := amd_arch(word):
            if not amd:
                raise RelconError(f"'{word}' is a target of AMD's", AMD_IS_READ_ONLY)
            archs.add(target)
            continue
        match = _CODE.fullmatch(word.lower())
        if not match or not _exists(number := int(match[2] + match[3]), match[4]):
            raise RelconError(
                f"'{word}' is not an arch", "Write sm_90a, compute_90, lto_90 or 8.6."
            )
        kinds = [cast(CodeKind, match[1])] if match[1] else list(bare)
        if match[5]:
            kinds.append(PTX)
        archs |= {Arch(kind, number, match[4]) for kind in kinds}
    return frozenset(archs)


def family_code(archs: Iterable[Arch]) -> list[Arch]:
    """Return the SASS for a family, such as sm_120f. nvcc refuses sm_120 beside it."""
    return sorted(arch for arch in archs if arch.kind == SASS and arch.suffix == "f")


def spell(archs: Iterable[Arch]) -> str:
    """Return the archs in order, as `parse_codes` reads them."""
    return ",".join(map(str, sorted(archs)))


def _exists(number: int, suffix: str) -> bool:
    return number >= {"": 20, "a": 90, "f": 100}[suffix]
