"""The tables of a linked ELF file, as records that can be changed and written back."""

import struct
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device.fatbin import LINKED_WRAPPER, WRAPPERS

PT_NULL, PT_LOAD, PT_INTERP, PT_NOTE, PT_PHDR, PT_GNU_PROPERTY = 0, 1, 3, 4, 6, 0x6474E553
SHT_SYMTAB, SHT_RELA, SHT_NOBITS, SHT_REL, SHT_DYNSYM, SHT_RELR = 2, 4, 8, 9, 11, 19
SHT_DYNAMIC = 6
SHF_ALLOC, SHF_INFO_LINK = 0x2, 0x40
LOADER_TABLES = (3, 4, 5, 7, 11, 19, 0x6FFFFFF6, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF)
"""The section types of strings, relocations, hashes, notes, symbols and versions."""
DEBUG_SECTIONS = (".debug", ".zdebug", ".rela.debug", ".gdb_index")

HEADER = struct.Struct("<16sHH12sQQ6sHHHHH")
SEGMENT = struct.Struct("<IIQQQQQQ")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IHHQQ")
"""Name, type and visibility, section, value and size."""
_TAG = struct.Struct("<QQ")
WORD = struct.Struct("<Q")

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_PROGRAM, _LIBRARY = 2, 3
_RELATIVE = {62: 8, 183: 1027}
"""For x86-64 and aarch64, the type of relocation that adds the load address."""
_TABLE_TAGS = (4, 5, 6, 7, 23, 36, 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFC, 0x6FFFFFFE)
"""The dynamic tags that hold the address of one of the loader's tables."""
_RELA = struct.Struct("<QI4xQ")
_WRAPPER = struct.Struct("<II")
_WRAPPER_MAGIC, _LINKED_VERSION = _WRAPPER.unpack(LINKED_WRAPPER)


class UnknownLayout(Exception):
    """Moving anything in the file might break it. The message says why."""


class ElfHeader(NamedTuple):
    identity: bytes
    type: int
    cpu: int
    version_and_entry: bytes
    segments_at: int
    sections_at: int
    flags_and_size: bytes
    segment_size: int
    segment_count: int
    section_size: int
    section_count: int
    names_index: int


class Segment(NamedTuple):
    type: int
    flags: int
    offset: int
    address: int
    physical_address: int
    size: int
    memory_size: int
    alignment: int

    @property
    def end(self) -> int:
        return self.offset + self.size


class SectionHeader(NamedTuple):
    name_at: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int

    @property
    def end(self) -> int:
        """Where it ends in the file, in which .bss takes no room."""
        return self.offset + (0 if self.type == SHT_NOBITS else self.size)


class Pointer(NamedTuple):
    """A word that holds an address once the file is loaded."""

    target: int
    offsets: tuple[int, ...]
    """Where the file states the target: in a relocation's addend, in the word itself, or both."""


class Wrapper(NamedTuple):
    """The record through which host code registers a fatbin container."""

    pointer: Pointer
    is_linked: bool
    """The container is the output of a device link."""


class ElfTables:
    def __init__(self, blob: Blob) -> None:
        """Read the tables, or raise `UnknownLayout`."""
        self.blob = blob
        self.header = header = ElfHeader(
            *HEADER.unpack(blob.peek(0, HEADER.size).ljust(HEADER.size))
        )
        is_known = header.identity.startswith(_ELF64_LITTLE_ENDIAN) and header.cpu in _RELATIVE
        if not is_known or header.type not in (_PROGRAM, _LIBRARY):
            raise UnknownLayout("it is not a shared library or program for x86-64 or aarch64 Linux")
        sizes = header.segment_size, header.section_size
        if sizes != (SEGMENT.size, SECTION.size) or header.names_index >= header.section_count:
            raise UnknownLayout("it has no section table of the usual form")
        self._is_fixed = header.type == _PROGRAM
        table = blob.read(header.segments_at, header.segment_count * SEGMENT.size, "a table")
        self.segments = [Segment(*fields) for fields in SEGMENT.iter_unpack(table)]
        self._loads = self.segments_of(PT_LOAD)
        table = blob.read(header.sections_at, header.section_count * SECTION.size, "a table")
        self.sections = [SectionHeader(*fields) for fields in SECTION.iter_unpack(table)]
        names = self.content(self.sections[header.names_index]) + b"\0"
        self.names = [
            names[section.name_at : names.find(0, section.name_at)].decode(errors="replace")
            for section in self.sections
        ]

    def segments_of(self, kind: int) -> list[Segment]:
        return [segment for segment in self.segments if segment.type == kind]

    def sections_of(self, *kinds: int) -> list[SectionHeader]:
        return [section for section in self.sections if section.type in kinds]

    def is_debug(self, index: int) -> bool:
        is_loaded = self.sections[index].flags & SHF_ALLOC
        return not is_loaded and self.names[index].startswith(DEBUG_SECTIONS)

    def content(self, section: SectionHeader) -> bytes:
        return self.blob.read(section.offset, section.end - section.offset, "a section")

    def records(self, section: SectionHeader, shape: struct.Struct) -> Iterator[tuple[int, ...]]:
        """Yield each record of a table: its offset in the file, and then its fields."""
        if section.size % shape.size:
            raise Damaged(f"corrupt: the table at byte {section.offset:,} ends inside a record")
        for index, fields in enumerate(shape.iter_unpack(self.content(section))):
            yield section.offset + index * shape.size, *fields

    def offset_of(self, address: int) -> int | None:
        """Return the offset in the file of the byte that is loaded at this address."""
        loads = (s for s in self._loads if 0 <= address - s.address < s.size)
        return next((segment.offset + address - segment.address for segment in loads), None)

    def address_of(self, offset: int) -> int | None:
        """Return the address at which the byte at this offset is loaded."""
        loads = (s for s in self._loads if s.offset <= offset < s.end)
        return next((segment.address + offset - segment.offset for segment in loads), None)

    def spare_headers(self) -> list[Segment]:
        """Return the program headers that can be reused, the least useful first.

        A note stays in the file without its header, and tools still find it by its section.
        """
        properties = [(s.offset, s.end) for s in self.segments_of(PT_GNU_PROPERTY)]

        def worth(note: Segment) -> tuple[bool, bool]:
            named = zip(self.names, self.sections, strict=True)
            inside = [name for name, section in named if note.offset <= section.offset < note.end]
            return (note.offset, note.end) not in properties, ".note.gnu.build-id" in inside

        # Only a program needs PT_PHDR. GNU ld gives a library none.
        tables = [] if self.segments_of(PT_INTERP) else self.segments_of(PT_PHDR)
        return [*self.segments_of(PT_NULL), *tables, *sorted(self.segments_of(PT_NOTE), key=worth)]

    def behind_headers(self, room: int) -> range | None:
        """Return the bytes that must move for the program header table to grow by `room`.

        They can move only if nothing but the dynamic section refers to them, and padding follows.
        Otherwise return None.
        """
        start = end = self.header.segments_at + len(self.segments) * SEGMENT.size
        for section in sorted(self.sections, key=lambda section: section.offset):
            if section.end > start and section.offset < end + room:
                is_table = section.type in LOADER_TABLES and section.flags & SHF_ALLOC
                if not is_table or section.alignment > WORD.size:
                    return None
                end = section.end
        first, *others = self._loads
        is_clear = all(
            end + room <= other.offset
            and first.address + end + room <= other.address - other.address % (other.alignment or 1)
            for other in others
        )
        is_plain = first.offset == 0 and end <= first.size == first.memory_size
        is_pointed_at = any(start <= to - first.address < end for to in self.targets.values())
        can_move = is_clear and is_plain and self.sections_of(SHT_DYNAMIC) and not is_pointed_at
        return range(start, end) if can_move else None

    @cached_property
    def _pointers(self) -> dict[int, Pointer]:
        """The words that the loader relocates to point into the file itself, by their address."""
        found = {}
        for section in (section for section in self.sections if section.flags & SHF_ALLOC):
            if section.type == SHT_RELA:
                for offset, address, kind, addend in self.records(section, _RELA):
                    if kind == _RELATIVE[self.header.cpu]:
                        found[address] = Pointer(addend, (offset + _RELA.size - WORD.size,))
            elif section.type == SHT_RELR:
                found |= {address: self._stated_at(address) for address in self._packed(section)}
        return found

    @cached_property
    def wrappers(self) -> list[Wrapper]:
        found = []
        for name, section in zip(self.names, self.sections, strict=True):
            for offset, magic, version in (
                self.records(section, _WRAPPER) if name in WRAPPERS else ()
            ):
                if magic == _WRAPPER_MAGIC:
                    address = section.address + offset - section.offset + _WRAPPER.size
                    found.append(Wrapper(self._pointer_at(address), version == _LINKED_VERSION))
        return found

    @property
    def table_addresses(self) -> dict[int, int]:
        """Each table address that the dynamic section holds, by its offset in the file."""
        tags = (tag for one in self.sections_of(SHT_DYNAMIC) for tag in self.records(one, _TAG))
        return {offset + WORD.size: value for offset, tag, value in tags if tag in _TABLE_TAGS}

    @cached_property
    def targets(self) -> dict[int, int]:
        """Each address that a relocation or a wrapper holds, by its offset in the file."""
        pointers = (*self._pointers.values(), *(wrapper.pointer for wrapper in self.wrappers))
        return {offset: pointer.target for pointer in pointers for offset in pointer.offsets}

    def _pointer_at(self, address: int) -> Pointer:
        stated = self._stated_at(address)
        # A program at a fixed address needs no relocation.
        if not (pointer := self._pointers.get(address, stated if self._is_fixed else None)):
            raise UnknownLayout("a fatbin wrapper has no relocation that relcon knows")
        # Some linkers repeat the addend in the word.
        repeats = stated.offsets if stated.target == pointer.target else ()
        return Pointer(pointer.target, tuple({*pointer.offsets, *repeats}))

    def _stated_at(self, address: int) -> Pointer:
        if (offset := self.offset_of(address)) is None:
            raise UnknownLayout("a pointer lies outside its segments")
        return Pointer(self.blob.unpack(WORD, offset, "a pointer")[0], (offset,))

    def _packed(self, section: SectionHeader) -> Iterator[int]:
        """Yield the addresses in a RELR table: an even word is one, an odd word a bitmap."""
        following = 0
        for _, word in self.records(section, WORD):
            if word & 1:
                yield from (following + WORD.size * bit for bit in range(63) if word >> bit & 2)
                following += 63 * WORD.size
            else:
                yield word
                following = word + WORD.size
