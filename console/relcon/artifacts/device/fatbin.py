"""Finding device code in a file: fatbin containers with their entries, bare cubins and PTX text.

NVIDIA publishes no layout for containers. This one was observed on toolkits 11.8 to 13.4.
"""

import functools
import heapq
import re
import struct
from collections.abc import Callable, Iterator

import msgspec

from relcon.artifacts.blob import CHUNK, Blob, Damaged
from relcon.artifacts.formats.layout import UNSECTIONED
from relcon.gpu.arch import LTO, PTX, SASS, Arch
from relcon.gpu.coverage import UNKNOWN_CODE

MAGIC = b"\x50\xed\x55\xba"
WRAPPER_MAGIC = b"\xb1\x43\x62\x46"
"""Starts the record that registers a container."""
LINKED_WRAPPER = WRAPPER_MAGIC + b"\x02\0\0\0"
"""The same with its version, for a device-linked container."""
CONTAINER_HEADER = struct.Struct("<8sQ")
"""Magic, version and header size; then the total size of the entries that follow."""
SMALLEST_ENTRY = 64
LZ4, ZSTD = 0x2000, 0x8000
CONCAT_TABLE = struct.Struct("<II")
"""Follows the header of a `--concat` entry: the number of cubins, and the size of their table."""
EM_CUDA = 190

# PE cuts the names of sections to eight characters.
LOADED = (".nv_fatbin", ".nv_fatb")
PRELINK = ("__nv_relfatbin", "__nv_rel")
WRAPPERS = (".nvFatBinSegment", ".nvFatBi")
COMPILED = LOADED + PRELINK
"""The sections in which nvcc puts what it compiles."""

_CONTAINER = MAGIC + b"\x01\x00\x10"
_ELF64 = b"\x7fELF\x02\x01\x01"
_PTX = b".versio"  # As long as the other two marks, so that one overlap of windows serves all.
_PTX_HEAD = re.compile(
    rb"\.version +(\d\d?)\.(\d\d?)(?:\s|//.*\n)+\.target\s+sm_([2-9]\d|[1-9]\d\d)([af]?)\b"
)
_PTX_WINDOWS = (1 << 14, 1 << 18, 1 << 22, 1 << 26)
_ENTRY = struct.Struct("<HHIQI4xII4xIQ8xQ")
_ENTRY_MARK = 0x0101
_CUBIN = struct.Struct("<8xB9xH12xQQIHHHHH2x")
_KINDS = {1: PTX, 2: SASS, 8: LTO}
_CONCAT = 0x100
_DEBUG = 0x2
_SUFFIXES = {0x100000: "a", 0x200000: "f"}
_FIRST_WINDOW = 128


# A library can hold tens of thousands, and structs are built much faster than dataclasses.
class Entry(msgspec.Struct, frozen=True, gc=False):
    """One arch's code in a container. Bare code is an entry without a header."""

    offset: int
    size: int
    """Header and padded payload."""
    arch: Arch | None
    """None for a kind that relcon does not know."""
    name: str
    """The arch's name, or for an unknown kind, a name such as `kind16_100`."""
    header_size: int = 0
    flags: int = 0
    compressed_size: int = 0
    """The payload's size without padding; 0 unless it is compressed."""
    expanded_size: int = 0
    debug: bool = False
    """Built with `-G` or `-lineinfo`."""
    version: tuple[int, int] = (0, 0)
    """For PTX, the version of the language."""
    concat: "Entry | None" = None
    """The entry that holds this cubin, where `nvcc --concat` compressed several together.

    `offset` and `size` are then the cubin's share of that entry.
    """
    concat_offset: int = 0
    """Where the cubin starts in that entry's decompressed payload."""

    @property
    def end(self) -> int:
        return self.offset + self.size


class Container(msgspec.Struct, frozen=True, gc=False, eq=False):
    offset: int
    size: int
    """Includes its header."""
    entries: tuple[Entry, ...]

    @property
    def end(self) -> int:
        return self.offset + self.size

    @property
    def archs(self) -> frozenset[Arch]:
        return frozenset(entry.arch or UNKNOWN_CODE for entry in self.entries)


Visitor = Callable[[Entry], None]


def is_stock(section: str) -> bool:
    """Say whether the section is not nvcc's, so that the library picks its containers itself."""
    return section not in (*COMPILED, UNSECTIONED)


def scan(blob: Blob, visit: Visitor = lambda entry: None) -> Iterator[Container | Entry]:
    """Yield every container and all bare code, in order.

    It moves only forward, and reads every byte but the payloads of entries. `visit` is
    called with each entry of a container while its payload still lies ahead.
    """
    offset, taken, span = 0, 0, _FIRST_WINDOW
    while len(window := blob.peek(offset, span)) >= len(_CONTAINER):
        following = offset + len(window) - len(_CONTAINER) + 1
        span = min(span * 4, CHUNK)
        for start in _signatures(window):
            if (at := offset + start) < taken:
                continue
            if not window.startswith(_CONTAINER, start):
                if bare := (_bare_ptx if window.startswith(_PTX, start) else bare_cubin)(blob, at):
                    yield bare
                    taken = bare.end
            elif container := _container(blob, at, visit):
                yield container
                # The next one usually follows at once, so a wide window would be wasted.
                following, span = container.end, _FIRST_WINDOW
                break
        offset = following


def bare_cubin(blob: Blob, offset: int) -> Entry | None:
    if len(header := blob.peek(offset, _CUBIN.size)) < _CUBIN.size:
        return None
    abi, machine, programs, sections, flags, header_size, *tables = _CUBIN.unpack(header)
    size = max(programs + tables[0] * tables[1], sections + tables[2] * tables[3])
    if (machine, header_size) != (EM_CUDA, _CUBIN.size):
        return None
    if not _CUBIN.size < size <= blob.size - offset:
        return None
    arch = Arch(SASS, (flags >> 8 if abi >= 8 else flags) & 0xFF)
    return Entry(offset, size, arch, str(arch))


def _bare_ptx(blob: Blob, offset: int) -> Entry | None:
    """Read a module of PTX that a program hands to the driver as text, if it has a kernel."""
    if not (head := _PTX_HEAD.match(blob.peek(offset, _FIRST_WINDOW))):
        return None
    for span in _PTX_WINDOWS:
        # Rust ends its strings with no zero, so the next module may follow at once.
        text = blob.peek(offset + 1, span).partition(b"\0")[0].partition(b".version ")[0]
        if len(text) < span:
            break
    size = (text.rfind(b"\n}") + 1 or text.rfind(b"}")) + 2
    if b".entry" not in text[: size - 1]:
        return None
    arch = Arch(PTX, int(head[3]), head[4].decode())
    return Entry(offset, size, arch, str(arch), version=(int(head[1]), int(head[2])))


def _signatures(window: bytes) -> Iterator[int]:
    """Yield where a container, ELF or PTX may start. `find` is far quicker than a regex."""

    def places(mark: bytes) -> Iterator[int]:
        position = -1
        while (position := window.find(mark, position + 1)) >= 0:
            yield position

    return heapq.merge(*map(places, (_CONTAINER, _ELF64, _PTX)))


def _container(blob: Blob, start: int, visit: Visitor) -> Container | None:
    """Read a container. Return None for a constant that only looks like its magic."""
    if len(header := blob.peek(start, CONTAINER_HEADER.size + 4)) < CONTAINER_HEADER.size:
        return None
    offset = start + CONTAINER_HEADER.size
    end = offset + CONTAINER_HEADER.unpack_from(header)[1]
    if end > offset and header[CONTAINER_HEADER.size + 2 :] != _ENTRY_MARK.to_bytes(2):
        return None
    blob.require(start, end - start, "a fatbin container")
    entries = []
    while offset < end:
        if not (entry := _entry(blob, offset, end)):
            raise Damaged(f"corrupt: the fatbin entry at byte {offset:,} has an invalid header")
        is_concat = entry.name.startswith(f"kind{_CONCAT}_")
        for one in (is_concat and _concat_cubins(blob, entry)) or [entry]:
            visit(one)
            entries.append(one)
        offset += entry.size
    return Container(start, end - start, tuple(entries))


def _entry(blob: Blob, offset: int, limit: int) -> Entry | None:
    fields = blob.unpack(_ENTRY, offset, "a fatbin entry")
    kind, mark, header, payload, compressed, code, number, source_name, flags, expanded = fields
    if mark != _ENTRY_MARK or header < SMALLEST_ENTRY or offset + header + payload > limit:
        return None
    arch, name = _identity(kind, number, flags)
    size, version = header + payload, divmod(code, 1 << 16)
    debug = bool(flags & _DEBUG or source_name)
    return Entry(offset, size, arch, name, header, flags, compressed, expanded, debug, version)


def _concat_cubins(blob: Blob, whole: Entry) -> list[Entry]:
    """Return the cubins of a `--concat` entry, or none if it has an unfamiliar layout."""
    table = blob.peek(whole.offset + SMALLEST_ENTRY, whole.header_size - SMALLEST_ENTRY)
    count, rows = int.from_bytes(table[:4], "little"), table[CONCAT_TABLE.size :]
    if len(rows) != count * SMALLEST_ENTRY or not whole.flags & ZSTD:
        return []
    cubins, position = [], 0
    for kind, _, place, size, _, _, number, source_name, flags, _ in _ENTRY.iter_unpack(rows):
        if place != position or not 0 < size <= whole.expanded_size - place:
            return []
        position += size
        start, end = (whole.size * at // whole.expanded_size for at in (place, position))
        arch, name = _identity(kind, number, flags)
        debug, share = bool(flags & _DEBUG or source_name), end - start
        cubin = Entry(whole.offset + start, share, arch, name, 0, flags, share, size, debug)
        cubins.append(msgspec.structs.replace(cubin, concat=whole, concat_offset=place))
    return cubins if position == whole.expanded_size else []


@functools.lru_cache(256)
def _identity(kind: int, number: int, flags: int) -> tuple[Arch | None, str]:
    suffix = next((letter for flag, letter in _SUFFIXES.items() if flags & flag), "")
    if kind not in _KINDS or not 20 <= number < 1000:
        return None, f"kind{kind}_{number}{suffix}"
    arch = Arch(_KINDS[kind], number, suffix)
    return arch, str(arch)
