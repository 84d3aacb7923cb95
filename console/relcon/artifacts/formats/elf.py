"""The section table of an ELF file.

A static library has thousands of these and a wheel's cubins have millions of sections, so they
are unpacked in bulk rather than through pyelftools.
"""

import re
import struct
from typing import NamedTuple

from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device.fatbin import EM_CUDA, bare_cubin
from relcon.artifacts.device.hip import EM_AMDGPU
from relcon.artifacts.formats.layout import FileLayout, Region, tile
from relcon.artifacts.model import FileKind

MAGIC = b"\x7fELF"

_CPUS = {3: "x86", 21: "ppc64le", 22: "s390x", 40: "arm", 62: "x86_64", 183: "aarch64"}
_ET_REL, _ET_EXEC, _PT_INTERP = 1, 2, 3
_SHN_XINDEX = 0xFFFF
# NULL and NOBITS; then a relocatable cubin's types for global, local and shared memory.
NO_CONTENT = frozenset({0, 8, 0x70000007, 0x70000009, 0x7000000A})
_PER_SYMBOL = re.compile(
    r"((?:\.rela?)?\.(?:text|l?rodata|data\.rel\.ro|l?data|gcc_except_table))\..*", re.DOTALL
)


class _Shapes(NamedTuple):
    header: struct.Struct
    section: struct.Struct
    """Name, type, flags, offset, size, link and info."""
    segment: struct.Struct
    """Type, offset and size in the file."""


_SHAPES = {
    bytes([width, order]): _Shapes(*(struct.Struct(prefix + shape) for shape in shapes))
    for order, prefix in ((1, "<"), (2, ">"))
    for width, shapes in (
        (1, ("16xHH8xII8xH2xHH", "III4xIIII8x", "II8xI12x")),
        (2, ("16xHH12xQQ8xH2xHH", "IIQ8xQQII16x", "I4xQ16xQ16x")),
    )
}


def layout(blob: Blob) -> FileLayout:
    shapes = _shapes(blob)
    file_type, machine, table, _, count, *_ = blob.unpack(shapes.header, 0, "the ELF header")
    if machine == EM_CUDA:
        if not bare_cubin(blob, 0):
            raise Damaged("truncated or corrupt: the cubin's tables lie outside it")
        return FileLayout("cubin", None, tile((), blob.size))
    cpu, regions = _CPUS.get(machine), sections(blob)
    if regions:
        start, end, name = max(regions, key=lambda region: region.end)
        blob.require(start, end - start, f"section {name}")
    if machine == EM_AMDGPU:
        return FileLayout("cubin", None, tile((), blob.size))
    if file_type == _ET_REL:
        merged = (Region(start, end, _merged(name)) for start, end, name in regions)
        return FileLayout("object", cpu, tile(merged, blob.size))
    data = blob.read(table, count * shapes.segment.size, "the program header table")
    segments = list(shapes.segment.iter_unpack(data))
    if not regions:
        for _, offset, size in segments:
            blob.require(offset, size, "a segment")
    runs = file_type == _ET_EXEC or any(segment[0] == _PT_INTERP for segment in segments)
    kind: FileKind = "program" if runs else "library"
    return FileLayout(kind, cpu, tile(regions, blob.size), linked=True)


def sections(blob: Blob) -> list[Region]:
    """Return the sections that take room in the file."""
    headers, names = section_table(blob)
    regions = [
        Region(offset, offset + size, names[at : names.find(0, at)].decode(errors="replace"))
        for at, section_type, _, offset, size, _, _ in headers
        if size and section_type not in NO_CONTENT
    ]
    if headers and not regions:
        raise Damaged("corrupt: the ELF section table is blank")
    return regions


def section_table(blob: Blob) -> tuple[list[tuple[int, ...]], bytes]:
    """Return each section's name, type, flags, offset, size, link and info, and the name table."""
    shapes = _shapes(blob)
    *_, table, _, count, names_index = blob.unpack(shapes.header, 0, "the ELF header")
    if not table:
        return [], b""
    # Counts too large for the file header are kept in the first section header.
    *_, long_count, long_index, _ = blob.unpack(shapes.section, table, "the section table")
    data = blob.read(table, (count or long_count) * shapes.section.size, "the section table")
    headers = list(shapes.section.iter_unpack(data))
    names_index = long_index if names_index == _SHN_XINDEX else names_index
    if names_index >= len(headers):
        raise Damaged("corrupt: the ELF section table has no names")
    *_, offset, size, _, _ = headers[names_index]
    return headers, blob.read(offset, size, "the table of section names")


def _shapes(blob: Blob) -> _Shapes:
    if not (shapes := _SHAPES.get(blob.read(4, 2, "the ELF header"))):
        raise Damaged("corrupt: the ELF header names no known word size or byte order")
    return shapes


def _merged(name: str) -> str:
    """Return the section that the linker merges this one into: `.text` for `.text._Z3foov`."""
    return match[1] if (match := _PER_SYMBOL.fullmatch(name)) else name
