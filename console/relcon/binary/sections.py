"""Adding up a binary's bytes by section and arch."""

from collections.abc import Iterable, Iterator

from relcon.binary.anatomy import Part
from relcon.binary.archives.member import Cost
from relcon.binary.fatbin import Entry
from relcon.binary.model import Code, Section, UnknownCode, packed_sum


def section(name: str, part: Part, cost: Cost) -> Section:
    codes = list(_totals(part.entries, cost))
    return Section(
        name,
        sum(end - start for start, end, _ in part.regions),
        packed_sum(cost(start, end) for start, end, _ in part.regions),
        _known(codes),
        _known(_totals(part.bare_cubins, cost)),
        tuple(code for code in codes if isinstance(code, UnknownCode)),
    )


def _totals(entries: Iterable[Entry], cost: Cost) -> Iterator[Code | UnknownCode]:
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.name, []).append(entry)
    for name, group in groups.items():
        size = sum(entry.size for entry in group)
        packed = packed_sum(cost(entry.offset, entry.end) for entry in group)
        if arch := group[0].arch:
            uncompressed = sum(entry.size for entry in group if not entry.compressed_size)
            debug = sum(entry.size for entry in group if entry.debug)
            yield Code(arch, len(group), size, packed, uncompressed, debug)
        else:
            yield UnknownCode(name, len(group), size, packed)


def _known(codes: Iterable[Code | UnknownCode]) -> tuple[Code, ...]:
    return tuple(sorted((c for c in codes if isinstance(c, Code)), key=lambda code: code.arch))
