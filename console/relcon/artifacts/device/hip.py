"""AMD's device code: clang's offload bundles, plain or compressed, and bare code objects.

A bundle is to HIP what a fatbin container is to CUDA: one source's code for each target.
"""

import re
import struct
import zlib
from collections.abc import Iterator
from itertools import accumulate, pairwise

from relcon.artifacts.archives.codecs import failing_as_damaged
from relcon.artifacts.archives.spool import Stream
from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device.fatbin import Container, Entry
from relcon.artifacts.formats.layout import UNSECTIONED, FileLayout, Region
from relcon.gpu.arch import amd_arch
from relcon.units import MIB

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
EM_AMDGPU = 224
SECTIONS = (".hip_fatbin", ".hip_fat")
"""Where clang puts the bundles. PE cuts the names of sections to eight characters."""
KPACK = (".rocm_kpack_ref", ".kpackrf")
"""A library with such a section keeps its code in archives, which relcon does not read."""

_COUNT = struct.Struct("<24sQ")
_ENTRY = struct.Struct("<QQQ")
"""A code object's offset and size, and the length of the id that follows."""
_COMPRESSION = struct.Struct("<4xHH")
"""The version of the header, and the codec."""
_SIZES = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
"""By version: the size of the bundle, which version 1 lacks, and its decompressed size."""
_ZLIB, _ZSTD = 0, 1
_LONGEST_TABLE = MIB
_STEP = 1024
"""How much input is decompressed at a time. It bounds the output."""
_CODE_OBJECT = struct.Struct("<18xH28xI")
"""The machine and the flags of an ELF file."""
# EF_AMDGPU_MACH in LLVM's ELF.h, from 0x2A on.
_PROCESSORS = """803 810 900 902 904 906 908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805
    1035 1034 90a 940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 1310
    9-generic 10-1-generic 10-3-generic 11-generic 1152 - 1154 1153 12-generic 1251 12-5-generic
    1172 1170 1171 9-4-generic""".split()  # noqa: SIM905
_FEATURES = {0x800: ":sramecc-", 0xC00: ":sramecc+", 0x200: ":xnack-", 0x300: ":xnack+"}


def is_bundle(head: bytes) -> bool:
    return head.startswith(PLAIN) or bool(re.match(COMPRESSED + rb"[^\0]\0.\0", head, re.DOTALL))


def registered(blob: Blob, region: Region, layout: FileLayout) -> list[Container]:
    """Return the bundles of a region that the HIP runtime picks from."""
    if region.name in KPACK:
        size = region.end - region.start
        return [Container(region.start, size, (Entry(region.start, size, None, "kpack"),))]
    # Moving the code to an archive leaves scraps of it in the section.
    if region.name not in SECTIONS or any(other.name in KPACK for other in layout.regions):
        return []
    return list(_bundles(blob, region))


def bare_code(blob: Blob, region: Region) -> list[Entry]:
    """Return a region's code that no runtime registers: a whole file, or `-fgpu-rdc` bitcode."""
    start, end, name = region
    if name.startswith(f"{PLAIN.decode()}hip"):
        return [_entry(name, start, end - start)]
    if name != UNSECTIONED:
        return []
    if is_bundle(head := blob.peek(0, _CODE_OBJECT.size)):
        return [entry for bundle in _bundles(blob, region) for entry in bundle.entries]
    machine, flags = _CODE_OBJECT.unpack(head.ljust(_CODE_OBJECT.size))
    if machine != EM_AMDGPU or not head.startswith(b"\x7fELF"):
        return []
    processor = dict(enumerate(_PROCESSORS, 0x2A)).get(flags & 0xFF, "-")
    # Before version 4 of the code object, the same bits meant something else.
    features = (_FEATURES.get(flags & mask, "") for mask in (0xC00, 0x300) if head[8] >= 2)
    name = f"amdgpu{flags & 0xFF}" if processor == "-" else f"gfx{processor}{''.join(features)}"
    return [_entry(name, 0, end)]


def code_object(blob: Blob, entry: Entry) -> bytes:
    """Return the entry's code object, decompressed."""
    if not entry.concat:
        return blob.peek(entry.offset, entry.size)
    stream = Stream(piece for piece, _ in _decompress(blob, entry.concat) if piece)
    return b"".join(stream.pieces(entry.concat_offset, entry.concat_offset + entry.expanded_size))


def _bundles(blob: Blob, region: Region) -> Iterator[Container]:
    """Yield the bundles of a region that holds nothing else but the zeros between them."""
    blob, offset = blob.part(0, region.end, region.name), region.start
    while window := blob.peek(offset, 4096):
        offset += len(window) - len(rest := window.lstrip(b"\0"))
        if rest:
            if not is_bundle(head := blob.peek(offset, len(PLAIN))):
                raise Damaged(f"truncated or corrupt: no offload bundle starts at byte {offset:,}")
            bundle = (_plain if head == PLAIN else _compressed)(blob, offset)
            yield bundle
            offset = bundle.end


def _plain(blob: Blob, start: int) -> Container:
    size, objects = _table(blob.part(start, blob.size - start, "a bundle"), blob.size - start)
    return Container(start, size, tuple(_entry(name, start + at, n) for at, n, name in objects))


def _compressed(blob: Blob, start: int) -> Container:
    """Read a compressed bundle. It is one stream, so each target gets a share of its size."""
    version, codec = blob.unpack(_COMPRESSION, start, "a compressed bundle")
    if version not in _SIZES or codec not in (_ZLIB, _ZSTD):
        raise Damaged(
            f"corrupt, or newer than relcon: the bundle at byte {start:,} has "
            f"version {version} and codec {codec}"
        )
    *stated, expanded = blob.unpack(_SIZES[version], start, "a compressed bundle")
    size = stated[0] if stated else blob.size - start
    blob.require(start, size, "a compressed bundle")
    whole = Entry(start, size, None, "", _SIZES[version].size, codec, expanded_size=expanded)
    head = b""
    for piece, consumed in _decompress(blob, whole):
        head += piece[: _LONGEST_TABLE - len(head)]
        if not stated:
            size = consumed
        elif len(head) == _LONGEST_TABLE:
            break
    _, objects = _table(Blob.of(head), expanded)
    ends = [0, *accumulate(length for _, length, _ in objects)]
    shares = pairwise(start + size * end // (ends[-1] or 1) for end in ends)
    entries = (
        _entry(name, first, last - first, whole, at, length)
        for (at, length, name), (first, last) in zip(objects, shares, strict=True)
    )
    return Container(start, size, tuple(entries))


def _decompress(blob: Blob, whole: Entry) -> Iterator[tuple[bytes, int]]:
    """Yield each piece of a compressed bundle, and how much of the bundle has been read by then."""
    import zstandard  # Few artifacts need it.

    zstd = zstandard.ZstdDecompressor(max_window_size=1 << 31)
    decoder = zstd.decompressobj() if whole.flags == _ZSTD else zlib.decompressobj()
    consumed, produced = whole.header_size, 0
    while not decoder.eof:
        data = blob.peek(whole.offset + consumed, min(_STEP, whole.size - consumed))
        with failing_as_damaged(zstandard.ZstdError, zlib.error):
            piece = decoder.decompress(data)
        consumed, produced = consumed + len(data), produced + len(piece)
        if not data or produced > whole.expanded_size:
            raise Damaged(f"corrupt: the bundle at byte {whole.offset:,} is not of its stated size")
        yield piece, consumed - len(decoder.unused_data)


def _table(bundle: Blob, most: int) -> tuple[int, list[tuple[int, int, str]]]:
    """Return where a plain bundle ends, and the offset, size and id of each device's code."""
    table = Blob.of(bundle.peek(0, _LONGEST_TABLE))
    magic, count = table.unpack(_COUNT, 0, "a bundle's table")
    end, objects = _COUNT.size, []
    for _ in range(count):
        offset, size, length = table.unpack(_ENTRY, end, "a bundle's table")
        name = table.read(end + _ENTRY.size, length, "a bundle's table").decode(errors="replace")
        end += _ENTRY.size + length
        if magic != PLAIN or not re.fullmatch(r"[a-z]\w*-[\w.:+-]+", name, re.ASCII):
            raise Damaged("corrupt: an offload bundle has an invalid table")
        if size:
            objects.append((offset, size, name))
    objects.sort()
    for offset, size, _ in objects:
        if offset < end or offset + size > most:
            raise Damaged("truncated or corrupt: a code object lies outside its offload bundle")
        end = offset + size
    return end, [each for each in objects if not each[2].startswith("host-")]


def _entry(
    name: str, offset: int, size: int, whole: Entry | None = None, place: int = 0, expanded: int = 0
) -> Entry:
    """Make an entry. `name` ends with its target, as in `hipv4-amdgcn-amd-amdhsa--gfx90a`."""
    arch = amd_arch(name[name.find("gfx") :])
    return Entry(
        offset,
        size,
        arch,
        str(arch or name.rpartition("-")[2] or name),
        compressed_size=size if whole else 0,
        expanded_size=expanded,
        concat=whole,
        concat_offset=place,
    )
