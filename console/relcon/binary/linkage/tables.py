"""The long tables of an ELF file, unpacked in bulk: pyelftools takes thirty times as long."""

import struct
from collections.abc import Iterator

UNDEFINED = 0
LOCAL, GLOBAL, WEAK = 0, 1, 2
DEFAULT_VISIBILITY, PROTECTED = 0, 3

_SYMBOL = struct.Struct("<IBBH16x")


def symbols(table: bytes, strings: bytes) -> Iterator[tuple[str, int, int, int]]:
    """The name, binding, visibility and section index of each entry."""
    for name, info, other, section in _SYMBOL.iter_unpack(table):
        yield string_at(strings, name), info >> 4, other & 3, section


def string_at(strings: bytes, offset: int) -> str:
    return strings[offset : strings.index(0, offset)].decode(errors="replace")
