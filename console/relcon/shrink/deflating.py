"""Deflate in independent blocks, which can be packed on every core and joined into one stream.

libdeflate is smaller and faster than zlib, but it takes only whole buffers and always ends the
stream. So the "final" bit of each block's output is cleared afterwards.
"""

import ctypes
import functools
from contextlib import suppress
from typing import Any

import deflate
from zlib_ng import zlib_ng

from relcon.units import KIB, MIB

BLOCK = 2 * MIB
MEMORY = 2 * BLOCK + 9 * MIB
"""What packing one block takes at the highest levels."""
QUICK, THOROUGH, HIGHEST = 6, 10, 12
"""Levels. The first is about as small as zlib's default, in a third of its time."""

_Z_BLOCK, _LAST_BLOCK, _BETWEEN_BLOCKS = 5, 64, 128
_EMPTY_STORED_BLOCK = b"\0\0\xff\xff"


def deflated(data: bytes, level: int, is_last: bool = True) -> bytes:
    """Return raw deflate data. Unless `is_last`, more can be appended to continue the stream."""
    packed = bytearray(deflate.deflate_compress(data, level))
    if is_last:
        return bytes(packed)
    start, end = _last_block(packed)
    packed[start // 8] &= ~(1 << start % 8)
    # An empty stored block, whose header is three zero bits, ends on a whole byte.
    return bytes(packed.ljust((end + 3 + 7) // 8, b"\0") + _EMPTY_STORED_BLOCK)


class _Stream(ctypes.Structure):
    """zlib's `z_stream`. zlib-ng's has the same fields in the same places, up to `data_type`."""

    _fields_ = [
        ("next_in", ctypes.c_void_p),
        ("avail_in", ctypes.c_uint),
        ("total_in", ctypes.c_ulong),
        ("next_out", ctypes.c_void_p),
        ("avail_out", ctypes.c_uint),
        ("total_out", ctypes.c_ulong),
        ("private", ctypes.c_void_p * 5),
        ("data_type", ctypes.c_int),
        ("adler", ctypes.c_ulong),
        ("reserved", ctypes.c_ulong),
    ]


@functools.cache
def _inflate_functions() -> tuple[Any, Any, Any]:
    """Return C's inflateInit2, inflate and inflateEnd: zlib-ng's if exported, as it is faster."""
    with suppress(AttributeError):
        library = ctypes.CDLL(zlib_ng.__file__)
        return library.zng_inflateInit2, library.zng_inflate, library.zng_inflateEnd
    library = ctypes.CDLL("libz.so.1")
    return library.inflateInit2_, library.inflate, library.inflateEnd


def _last_block(packed: bytearray) -> tuple[int, int]:
    """Return the bit offsets at which a stream's last deflate block starts and ends.

    Only inflating reveals them, and Python's modules lack zlib's option to stop after each block.
    """
    initialize, inflate, finish = _inflate_functions()
    stream = _Stream(ctypes.addressof(ctypes.c_char.from_buffer(packed)), len(packed))
    pointer, output, start = ctypes.byref(stream), ctypes.create_string_buffer(512 * KIB), 0
    status = initialize(pointer, -zlib_ng.MAX_WBITS, b"1", ctypes.sizeof(stream))
    try:
        while status == 0:
            stream.next_out, stream.avail_out = ctypes.addressof(output), len(output)
            status = inflate(pointer, _Z_BLOCK)
            if stream.data_type & _BETWEEN_BLOCKS:
                position = 8 * stream.total_in - (stream.data_type & 7)
                if stream.data_type & _LAST_BLOCK:
                    return start, position
                start = position
    finally:
        finish(pointer)
    raise MemoryError(f"zlib failed with status {status}")
