"""Taking freed bytes out of a linked ELF file.

Only containers move in memory, so host code needs no change. The segment around the freed range is
split in two, and what follows moves down in the file by a multiple of its alignment.

The split needs one more program header, and a table that was moved elsewhere does not survive
`strip`. So a header that nothing needs is reused, or the loader's tables move up to make room.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import groupby

from relcon.artifacts.blob import Blob
from relcon.artifacts.device.fatbin import COMPILED, Container
from relcon.artifacts.device.functions import is_hollow
from relcon.shrink import elf_tables as elf
from relcon.shrink.elf_tables import PT_LOAD, SEGMENT, SectionHeader, Segment, UnknownLayout
from relcon.shrink.patching import BytePatch, patched, zeros

_SHN_ABS = 0xFFF1


class Compaction:
    """Collects changes to one file. `result` makes them."""

    def __init__(self, old: elf.ElfTables) -> None:
        self._old = old
        self._segments, self._sections = list(old.segments), dict(enumerate(old.sections))
        self._parts: list[Segment | SectionHeader] = [*old.segments, *old.sections]
        self._patches: list[BytePatch] = []  # These keep every offset.
        self._shifts: list[BytePatch] = []  # These do not, and are made afterwards.
        self._freed: list[range] = []
        self._moved: dict[int, int] = {}  # From each container's old address to its new one.
        self.caveat = ""
        """Why some freed bytes stay in the file."""
        table_end = old.header.sections_at + len(old.sections) * elf.SECTION.size
        end = max(table_end, *(part.end for part in self._parts))
        old.blob.require(0, end, "a segment")
        if not old.blob.part(end, old.blob.size - end, "").is_all_zeros():
            raise UnknownLayout("data, such as a signature, follows its last section")

    def move_together(self, containers: Mapping[Container, Blob]) -> None:
        """Give the containers of nvcc's sections new content, and close the gaps between them.

        If that is not known to be safe, it raises `UnknownLayout` and changes nothing.
        """
        runs = list(self._runs())
        self._require_known_pointers([index for run in runs for index in run], containers)
        freed = [self._lay_out(run, containers) for run in runs]
        for offset, target in self._old.targets.items():
            if target in self._moved:
                self._point(offset, self._moved[target])
        self._unmap(list(filter(self._removable, freed)))

    def strip(self) -> None:
        """Remove the debug sections."""
        order = sorted(self._sections, key=lambda index: self._sections[index].offset)
        for is_debug, group in groupby(order, self._old.is_debug):
            if is_debug:
                run = [self._sections.pop(index) for index in group]
                start, end = run[0].offset, max(section.end for section in run)
                self._patches.append(BytePatch(start, end, zeros(end - start)))
                self._freed.append(range(start, end))

    def result(self, others: Iterable[BytePatch] = ()) -> Blob:
        """Return the new file. `others` are more patches, which must move nothing."""
        header = self._old.header
        removed = [range(gap.stop - self._removable(gap), gap.stop) for gap in self._freed]
        numbers = {old: new for new, old in enumerate(self._sections)}

        def lowered(offset: int) -> int:
            return offset - sum(min(max(offset - gap.start, 0), len(gap)) for gap in removed)

        def renumbered(section: SectionHeader) -> SectionHeader:
            is_index = section.flags & elf.SHF_INFO_LINK or section.type in (
                elf.SHT_REL,
                elf.SHT_RELA,
            )
            info = numbers.get(section.info, 0) if is_index else section.info
            link = numbers.get(section.link, 0)
            return section._replace(offset=lowered(section.offset), link=link, info=info)

        new_header = header._replace(
            segments_at=lowered(header.segments_at),
            sections_at=lowered(header.sections_at),
            segment_count=len(self._segments),
            section_count=len(numbers),
            names_index=numbers[header.names_index],
        )
        segments = (SEGMENT.pack(*s._replace(offset=lowered(s.offset))) for s in self._segments)
        sections = (elf.SECTION.pack(*renumbered(section)) for section in self._sections.values())
        section_table = b"".join(sections).ljust(header.section_count * elf.SECTION.size, b"\0")
        tables = {0: elf.HEADER.pack(*new_header), header.sections_at: section_table}
        patches = [BytePatch(at, at + len(data), Blob.of(data)) for at, data in tables.items()]
        for table in self._old.sections_of(elf.SHT_SYMTAB, elf.SHT_DYNSYM):
            patches.append(BytePatch(table.offset, table.end, self._symbol_table(table, numbers)))
        in_place = patched(self._old.blob, [*self._patches, *patches, *others])
        table_end = header.segments_at + header.segment_count * SEGMENT.size
        shifts = [BytePatch(header.segments_at, table_end, Blob.of(b"".join(segments)))]
        shifts += [*self._shifts, *(BytePatch(gap.start, gap.stop, zeros(0)) for gap in removed)]
        return patched(in_place, shifts)

    def _runs(self) -> Iterator[list[int]]:
        """Yield the indexes of nvcc's sections, with neighbours together: those need one split."""
        loaded = [index for index, one in self._sections.items() if one.flags & elf.SHF_ALLOC]
        loaded.sort(key=lambda index: (self._sections[index].address, self._sections[index].size))

        def holder(index: int) -> Segment | None:
            is_compiled = self._old.names[index] in COMPILED and self._sections[index].size
            return self._segment_of(self._sections[index]) if is_compiled else None

        return (list(run) for segment, run in groupby(loaded, holder) if segment)

    def _segment_of(self, section: SectionHeader) -> Segment:
        match [s for s in self._segments if s.offset < section.end and section.offset < s.end]:
            case [segment] if (
                (segment.type, segment.size) == (PT_LOAD, segment.memory_size)
                and self._old.offset_of(section.address) == section.offset
                and section.end <= segment.end
            ):
                return segment
        raise UnknownLayout("its device code does not lie in one plain segment")

    def _require_known_pointers(
        self, indexes: list[int], containers: Collection[Container]
    ) -> None:
        """Raise unless every pointer into these sections is one that can be updated."""
        old, sections = self._old, [self._sections[index] for index in indexes]
        spans = [range(section.address, section.address + section.size) for section in sections]
        inside = {target for span in spans for target in old.targets.values() if target in span}
        starts = {old.address_of(container.offset) for container in containers}
        named = inside & {wrapper.pointer.target for wrapper in old.wrappers}
        # nvcc's link adds a hollow container, and with -O the compiler drops its unused wrapper.
        unnamed = (one for one in containers if old.address_of(one.offset) not in named)
        if not all(is_hollow(old.blob, entry) for one in unnamed for entry in one.entries):
            raise UnknownLayout("no wrapper names one of its containers")
        if inside - starts:
            raise UnknownLayout("a pointer leads into the middle of a container")
        for table in old.sections_of(elf.SHT_DYNSYM):
            if any(index in indexes for _, _, _, index, _, _ in old.records(table, elf.SYMBOL)):
                raise UnknownLayout("it exports a symbol inside its device code")

    def _lay_out(self, run: list[int], containers: Mapping[Container, Blob]) -> range:
        """Put the sections' containers end to end, and return the range that this frees."""
        first, last = self._sections[run[0]], self._sections[run[-1]]
        to_address, position = first.address - first.offset, first.offset

        def place(content: Blob, alignment: int) -> int:
            nonlocal position
            start = position + -(position + to_address) % max(alignment, 1)
            self._patches.append(BytePatch(position, start, zeros(start - position)))
            self._patches.append(BytePatch(start, position := start + content.size, content))
            return start

        for index in run:
            section, starts = self._sections[index], []
            for container, content in containers.items():
                if section.offset <= container.offset < section.end:
                    # Its old offset shows its alignment. A stricter one could move it up.
                    alignment = min(section.alignment, container.offset & -container.offset)
                    starts.append(place(content, alignment))
                    self._moved[container.offset + to_address] = starts[-1] + to_address
            start = starts[0] if starts else position
            self._sections[index] = section._replace(
                address=start + to_address, offset=start, size=position - start
            )
        following = (s.offset for s in self._old.sections if s.offset >= last.end)
        end = min([self._segment_of(last).end, *following])
        self._patches.append(BytePatch(position, end, zeros(end - position)))
        return range(position, end)

    def _point(self, offset: int, address: int) -> None:
        word = elf.WORD.pack(address)
        self._patches.append(BytePatch(offset, offset + len(word), Blob.of(word)))

    def _unmap(self, gaps: list[range]) -> None:
        """Take freed ranges out of their segments, so that they can leave the file."""
        ends = {segment.end for segment in self._segments if segment.type == PT_LOAD}
        splits, spare = sum(gap.stop not in ends for gap in gaps), self._old.spare_headers()
        if splits > len(spare):
            tables = self._old.behind_headers(splits * SEGMENT.size)
            spare = spare if tables is None else self._grow_table(splits, tables)
        for gap in sorted(gaps, key=len, reverse=True):
            loads = (segment for segment in self._segments if segment.type == PT_LOAD)
            [old] = (segment for segment in loads if segment.offset <= gap.start < segment.end)
            size, skipped, rest = gap.start - old.offset, gap.stop - old.offset, old.end - gap.stop
            parts = [old._replace(size=size, memory_size=size)]
            if rest and not spare:
                self.caveat = "it has too few program headers to spare"
                continue
            if rest:
                self._segments.remove(spare.pop(0))
                addresses = old.address + skipped, old.physical_address + skipped
                parts.append(
                    Segment(PT_LOAD, old.flags, gap.stop, *addresses, rest, rest, old.alignment)
                )
            at = self._segments.index(old)
            self._segments[at : at + 1] = parts
            self._freed.append(gap)

    def _grow_table(self, count: int, tables: range) -> list[Segment]:
        """Add empty program headers, and move `tables` up into the padding that follows them."""
        room, base = count * SEGMENT.size, self._old.address_of(0) or 0
        self._shifts.append(BytePatch(tables.stop, tables.stop + room, zeros(0)))
        for offset, address in self._old.table_addresses.items():
            if address - base in tables:
                self._point(offset, address + room)
        for index, one in self._sections.items():
            if one.offset in tables:
                moved = one._replace(address=one.address + room, offset=one.offset + room)
                self._sections[index] = moved
        for index, old in enumerate(self._segments):
            if old.offset in tables:
                self._segments[index] = old._replace(
                    offset=old.offset + room,
                    address=old.address + room,
                    physical_address=old.physical_address + room,
                )
            elif old.type == elf.PT_PHDR or (old.type, old.offset) == (PT_LOAD, 0):
                size = old.size + room if old.offset else max(old.size, tables.stop + room)
                self._segments[index] = old._replace(size=size, memory_size=size)
        self._segments += (empty := [Segment(elf.PT_NULL, 0, 0, 0, 0, 0, 0, 0)] * count)
        return empty

    def _removable(self, gap: range) -> int:
        """Return how many bytes of a gap can go, with all that follows still aligned."""
        later = [part for part in self._parts if part.end > gap.start]
        alignment = max([elf.WORD.size, *(part.alignment for part in later)])
        return len(gap) - len(gap) % alignment

    def _symbol_table(self, table: SectionHeader, numbers: Mapping[int, int]) -> Blob:
        """Return the table with the sections' new numbers and the containers' new addresses."""
        old = self._old
        renumbered = dict.fromkeys(range(len(old.sections)), _SHN_ABS) | dict(numbers)
        moved = {index: new for index, new in self._sections.items() if new != old.sections[index]}

        @cache  # It is built only if it is read, and a forecast needs just its size.
        def content() -> bytes:
            symbols = bytearray()
            for _, name, kind, index, value, size in old.records(table, elf.SYMBOL):
                if section := moved.get(index):
                    value, size = self._moved.get(value, section.address), 0
                symbols += elf.SYMBOL.pack(name, kind, renumbered.get(index, index), value, size)
            return bytes(symbols)

        return Blob(table.size, lambda offset, count: content()[offset : offset + count])
