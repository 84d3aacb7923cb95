"""Rewriting fatbin entries: compressing one with zstd, or cutting cubins from a `--concat` one."""

import struct
from collections.abc import Collection

import zstandard

from relcon.artifacts.blob import Blob, Damaged, naming
from relcon.artifacts.device.fatbin import CONCAT_TABLE, LZ4, SMALLEST_ENTRY, ZSTD, Entry
from relcon.artifacts.device.functions import payload
from relcon.gpu.arch import PTX, SASS

USUAL_LEVEL, HIGH_LEVEL, HIGHEST_LEVEL = 9, 16, 19
"""Levels of zstd. The second takes nine times as long as the first, and the third 25 times."""

_PADDED_SIZE, _FLAGS, _EXPANDED_SIZE = 8, 40, 56
"""Offsets in an entry's header. The compressed size follows the padded one."""
_LARGEST_CHAIN, _LARGEST_HASH = 22, 20
"""Caps on zstd's tables, in bits. Without them level 19 takes 80 MiB a thread, to gain under 1%."""


def is_readable(entry: Entry) -> bool:
    """Say whether relcon can decompress the entry."""
    stored = entry.concat or entry
    has_known_codec = not stored.compressed_size or stored.flags & (LZ4 | ZSTD)
    return bool(entry.arch and entry.arch.kind in (SASS, PTX) and has_known_codec)


def would_recompress(entry: Entry, level: int) -> bool:
    """Say whether zstd may shrink the entry. If it is in zstd already, only the top level can."""
    may_gain = level == HIGHEST_LEVEL if entry.flags & ZSTD else level > 0
    return may_gain and not entry.concat and is_readable(entry)


def plain_size(entry: Entry) -> int:
    return entry.expanded_size if entry.compressed_size else entry.size - entry.header_size


def plain(blob: Blob, entry: Entry) -> bytes:
    """Return a readable entry's decompressed payload."""
    with naming(f"the {entry.name} entry at byte {entry.offset:,}"):
        if len(data := payload(blob, entry)) != plain_size(entry):
            raise Damaged(f"corrupt: it holds {len(data):,} of {plain_size(entry):,} stated bytes")
        return data


def compressed(data: bytes, level: int) -> bytes:
    return zstandard.ZstdCompressor(compression_params=_parameters(len(data), level)).compress(data)


def memory_to_compress(entry: Entry, level: int) -> int:
    size = plain_size(entry)
    return _parameters(size, level).estimated_compression_context_size() + entry.size + size


def recompressed(blob: Blob, entry: Entry, level: int) -> bytes | None:
    """Return the entry in zstd, unless that is no smaller."""
    data = plain(blob, entry)
    header = blob.read(entry.offset, entry.header_size, "an entry")
    new = _with_frame(header, compressed(data, level), len(data))
    return new if len(new) < entry.size else None


def concat_of(blob: Blob, stored: Entry, kept: Collection[tuple[int, Entry]]) -> bytes:
    """Return a `--concat` entry with only some cubins, each given with its row in the table."""
    header = blob.read(stored.offset, stored.header_size, "an entry")
    rows, cubins = bytearray(), bytearray()
    for row, entry in kept:
        start = CONCAT_TABLE.size + (row + 1) * SMALLEST_ENTRY
        rows += header[start : start + SMALLEST_ENTRY]
        struct.pack_into("<I", rows, len(rows) - SMALLEST_ENTRY + 4, len(cubins))
        cubins += plain(blob, entry)
    table = CONCAT_TABLE.pack(len(kept), CONCAT_TABLE.size + len(rows)) + rows
    start_of_header = bytearray(header[:SMALLEST_ENTRY])
    struct.pack_into("<I", start_of_header, 4, SMALLEST_ENTRY + len(table))
    frame = zstandard.compress(cubins, HIGHEST_LEVEL)
    return _with_frame(start_of_header + table, frame, len(cubins))


def identity(blob: Blob, entry: Entry) -> bytes:
    """Return the entry's header without what says how its payload is stored."""
    return _with_frame(blob.read(entry.offset, entry.header_size, "an entry"), b"", 0)


def _with_frame(header: bytes | bytearray, frame: bytes, expanded_size: int) -> bytes:
    new, padding = bytearray(header), bytes(-len(frame) % 8)
    [flags] = struct.unpack_from("<Q", new, _FLAGS)
    struct.pack_into("<QI", new, _PADDED_SIZE, len(frame) + len(padding), len(frame))
    struct.pack_into("<Q", new, _FLAGS, flags & ~LZ4 | ZSTD)
    struct.pack_into("<Q", new, _EXPANDED_SIZE, expanded_size)
    return b"".join([new, frame, padding])


def _parameters(size: int, level: int) -> zstandard.ZstdCompressionParameters:
    usual = zstandard.ZstdCompressionParameters.from_level(level, source_size=size)
    return zstandard.ZstdCompressionParameters.from_level(
        level,
        source_size=size,
        chain_log=min(usual.chain_log, _LARGEST_CHAIN),
        hash_log=min(usual.hash_log, _LARGEST_HASH),
        write_content_size=True,
    )
