"""The headers and sections of a Windows DLL, program or object."""

import struct
from typing import NamedTuple

from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.formats.layout import FileLayout, Region, tile

MAGIC = b"MZ"
SIGNATURE = "[signature]"
"""The region that holds an Authenticode signature."""
EXPORTS, IMPORTS, CERTIFICATES, DELAYED_IMPORTS = 0, 1, 4, 13
"""Numbers of data directories."""

_CPUS = {0x014C: "x86", 0x8664: "x86_64", 0xAA64: "aarch64"}
_HEADER_POINTER = struct.Struct("<60xI")
_COFF = struct.Struct("<HH12xHH")
"""Machine, number of sections, size of the optional header, and flags."""
_SECTION = struct.Struct("<8sIIII16x")
_DIRECTORY = struct.Struct("<II")
_DIRECTORIES_AT = {b"\x0b\x01": 96, b"\x0b\x02": 112}
_IS_DLL = 0x2000


class PeSection(NamedTuple):
    name: str
    loaded_size: int
    address: int
    size: int
    offset: int


class Headers(NamedTuple):
    cpu: str | None
    is_dll: bool
    is_64_bit: bool
    sections: list[PeSection]
    directories: dict[int, tuple[int, int]]
    """The address and size of each table that the file has, by the number of its directory."""


def is_image(head: bytes) -> bool:
    if not head.startswith(MAGIC) or len(head) < _HEADER_POINTER.size:
        return False
    return head.startswith(b"PE\0\0", _HEADER_POINTER.unpack_from(head)[0])


def is_object(head: bytes) -> bool:
    """Recognise a COFF object. It has no magic, only a known machine and no optional header."""
    if len(head) < _COFF.size:
        return False
    machine, count, optional_size, _ = _COFF.unpack_from(head)
    return machine in _CPUS and count > 0 and optional_size == 0


def headers(blob: Blob) -> Headers:
    start = 0
    if blob.peek(0, 2) == MAGIC:
        start = blob.unpack(_HEADER_POINTER, 0, "the DOS header")[0] + 4
        if blob.read(start - 4, 4, "the PE header") != b"PE\0\0":
            raise Damaged("corrupt: it has no PE header")
    machine, count, optional_size, flags = blob.unpack(_COFF, start, "the PE header")
    optional = blob.read(start + _COFF.size, optional_size, "the PE header")
    if start and optional[:2] not in _DIRECTORIES_AT:
        raise Damaged("corrupt: its PE header is for neither 32 nor 64 bits")
    places = range(_DIRECTORIES_AT.get(optional[:2], 0), optional_size - 7, _DIRECTORY.size)
    directories = (_DIRECTORY.unpack_from(optional, place) for place in places)
    table_at = start + _COFF.size + optional_size
    table = blob.read(table_at, count * _SECTION.size, "the section table")
    return Headers(
        _CPUS.get(machine),
        bool(flags & _IS_DLL),
        optional.startswith(b"\x0b\x02"),
        [PeSection(_name(name), *rest) for name, *rest in _SECTION.iter_unpack(table)],
        {number: (at, size) for number, (at, size) in enumerate(directories) if at},
    )


def layout(blob: Blob) -> FileLayout:
    head = headers(blob)
    regions = [Region(s.offset, s.offset + s.size, s.name) for s in head.sections if s.offset]
    regions = [region for region in regions if region.end > region.start]
    start, size = head.directories.get(CERTIFICATES, (0, 0))
    # Tools that strip a signature may leave its directory entry behind.
    if start + size <= blob.size:
        regions.append(Region(start, start + size, SIGNATURE))
    for start, end, name in regions:
        blob.require(start, end - start, f"section {name}")
    return FileLayout("dll", head.cpu, tile(regions, blob.size), blob.peek(0, 2) == MAGIC)


def _name(field: bytes) -> str:
    """Return the section's name as the linker merges it: `.text` for `.text$mn`."""
    return field.rstrip(b"\0").partition(b"$")[0].decode(errors="replace")
