"""The sections of one binary, and the device code that each holds."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device import fatbin, hip
from relcon.artifacts.device.fatbin import COMPILED, Container, Entry, Visitor
from relcon.artifacts.formats.layout import FileLayout, Region
from relcon.artifacts.formats.recognition import HEAD, reader_for


@dataclass(frozen=True)
class Part:
    """All sections of one name: one in a shared library, one per object in a static library."""

    regions: list[Region] = field(default_factory=list)
    containers: list[Container] = field(default_factory=list)
    bundles: list[Container] = field(default_factory=list)
    """AMD's containers, which relcon reads and never rewrites."""
    bare_cubins: list[Entry] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [entry for one in (*self.containers, *self.bundles) for entry in one.entries]


@dataclass(frozen=True)
class Anatomy:
    layout: FileLayout
    parts: dict[str, Part]
    """By section name, in order of offset."""

    @property
    def containers(self) -> Iterator[Container]:
        return (container for part in self.parts.values() for container in part.containers)


def dissect(name: str, blob: Blob, visit: Visitor = lambda entry: None) -> Anatomy | None:
    """Find a binary's device code. Return None for other files, and raise if it is damaged."""
    read_layout = reader_for(name, blob.peek(0, HEAD))
    if not read_layout:
        return None
    # Scan first: a sparse spool drops whatever is skipped on the way to the section table.
    pieces = list(fatbin.scan(blob, visit))
    layout = read_layout(blob)
    starts = [region.start for region in layout.regions]
    held: list[list[Container | Entry]] = [[] for _ in starts]
    for piece in pieces:
        held[bisect_right(starts, piece.offset) - 1].append(piece)
    parts = defaultdict[str, Part](Part)
    for region, inside in zip(layout.regions, held, strict=True):
        part = parts[region.name]
        part.regions.append(region)
        part.bundles.extend(hip.registered(blob, region, layout))
        part.bare_cubins.extend(bare := hip.bare_code(blob, region))
        only_containers = region.name in COMPILED or (layout.kind == "fatbin" and not bare)
        if inside or only_containers:
            _fill(part, region, inside, blob, only_containers)
    return Anatomy(layout, dict(parts))


def _fill(
    part: Part, region: Region, pieces: list[Container | Entry], blob: Blob, only_containers: bool
) -> None:
    containers = [piece for piece in pieces if isinstance(piece, Container)]
    if only_containers:
        _require_containers(blob, region, containers)
    else:  # Outside nvcc's sections, a header with no entries is just a constant.
        containers = [container for container in containers if container.entries]
    if containers and containers[-1].end > region.end:
        raise Damaged(f"corrupt: a fatbin container runs past the end of {region.name}")
    part.containers.extend(containers)
    part.bare_cubins.extend(p for p in pieces if isinstance(p, Entry) and p.end <= region.end)


def _require_containers(blob: Blob, region: Region, containers: list[Container]) -> None:
    """Raise if more than padding or zeros lies between the containers: that is damaged code."""
    ends = [region.start, *(container.end for container in containers)]
    starts = [*(container.offset for container in containers), region.end]
    for start, end in zip(ends, starts, strict=True):
        is_padding = containers and end - start <= fatbin.SMALLEST_ENTRY
        if not (is_padding or blob.part(start, end - start, "").is_all_zeros()):
            raise Damaged(f"truncated or corrupt: no fatbin container starts at byte {start:,}")
