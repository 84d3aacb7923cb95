"""Measure how far each binary is from the 2 GiB that 32-bit relocations reach."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from relcon.artifacts.linking import REACH, AddressRange
from relcon.gpu.arch import Arch
from relcon.linkage.install import Install, InstalledBinary
from relcon.text import counted, listing
from relcon.units import format_size


@dataclass(frozen=True)
class Headroom:
    """How much of the 2 GiB that relocations reach is left in one link."""

    binaries: tuple[InstalledBinary, ...]
    """One library, program or archive; or all the objects, as if they went into one link."""
    span: AddressRange
    costliest: Arch | None
    """The arch with the most bytes inside the span: the best guess at the size of a new one."""
    cost: int

    def __str__(self) -> str:
        distance = format_size(abs(self.left), estimate=self.is_estimate)
        if self.left < 0:
            return f"is {distance} past the 2 GiB that relocations reach"
        words = f"is {distance} from the 2 GiB that relocations reach"
        if (count := self.archs_that_fit) is None:
            return words
        room = f"room for ~{counted(count, 'more arch')}" if count else "no room for another arch"
        return f"{words}: {room} the size of {self.costliest} ({format_size(self.cost)})"

    @property
    def evidence(self) -> tuple[str, ...]:
        span, size = self.span, partial(format_size, estimate=self.is_estimate)
        whole = f"Code and data span {size(span.size)}, {self.used:.0%} of the reach"
        device = f"{size(span.device_size)} of that is {listing(span.device_sections)}"
        return whole, device if span.device_size else "No device code lies in that span"

    @property
    def name(self) -> str:
        first, *others = self.binaries
        return f"{first.name} with {len(others)} more" if others else first.name

    @property
    def is_estimate(self) -> bool:
        """Whether it is not linked yet, so that the linker may leave parts out."""
        return self.binaries[0].linking.kind in ("object", "archive")

    @property
    def left(self) -> int:
        return REACH - self.span.size

    @property
    def used(self) -> float:
        return self.span.size / REACH

    @property
    def archs_that_fit(self) -> int | None:
        """None where no device code lies inside the span, so that more of it costs nothing."""
        return max(self.left, 0) // self.cost if self.cost else None

    @property
    def is_tight(self) -> bool:
        return self.used >= 0.9 or self.archs_that_fit == 0

    @property
    def is_notable(self) -> bool:
        return self.is_tight or (self.used >= 0.25 and self.span.device_size > 0)


def headrooms(install: Install) -> list[Headroom]:
    """Return the headroom of each judged binary, the least first."""
    groups = [[each] for each in install.judged("library", "program", "archive")]
    # A build folder's objects are in its libraries already.
    objects = [each for each in install.judged("object") if each.is_loose or not groups]
    measured = [_measure(group) for group in [*groups, objects] if group and group[0].linking.span]
    return sorted(measured, key=lambda each: each.left)


def _measure(binaries: Sequence[InstalledBinary]) -> Headroom:
    span = sum(filter(None, (each.linking.span for each in binaries)), AddressRange(0))
    sizes = Counter[Arch]()
    for section in (section for each in binaries for section in each.file.sections):
        if section.name in span.device_sections:
            sizes.update({code.arch: code.size for code in section.codes})
    arch, cost = sizes.most_common(1)[0] if sizes else (None, 0)
    largest_first = sorted(binaries, key=lambda each: -(each.linking.span or AddressRange(0)).size)
    return Headroom(tuple(largest_first), span, arch, cost)
