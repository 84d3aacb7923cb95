"""Taking freed bytes out of a linked ELF file.

Only containers move in memory, so host code needs no change. The segment around the freed range is
split in two, and what follows moves down in the file by a multiple of its alignment.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby

from relcon.artifacts.blob import Blob
from relcon.artifacts.device.fatbin import COMPILED, Container
from relcon.artifacts.device.functions import is_hollow
from relcon.shrink.elf_tables import (
    HEADER,
    PT_LOAD,
    PT_NULL,
    PT_PHDR,
    SECTION,
    SEGMENT,
    SHF_ALLOC,
    SHF_INFO_LINK,
    SHT_DYNSYM,
    SHT_REL,
    SHT_RELA,
    SHT_SYMTAB,
    SYMBOL,
    WORD,
    ElfTables,
    SectionHeader,
    Segment,
    UnknownLayout,
)
from relcon.shrink.patching import BytePatch, patched, zeros
from relcon.shrink.segments import in_the_way, spare_headers

DEBUG_SECTIONS = (".debug", ".zdebug", ".rela.debug", ".gdb_index")

_SHN_ABS = 0xFFF1


class Compaction:
    """Collects changes to one file. `result` makes them."""

    def __init__(self, elf: ElfTables) -> None:
        self._elf = elf
        self._segments, self._sections = list(elf.segments), dict(enumerate(elf.sections))
        self._patches: list[BytePatch] = []
        """They move nothing."""
        self._shifts: list[BytePatch] = []
        self._freed: list[range] = []
        self._moved: dict[int, int] = {}
        """From each container's old address to its new one."""
        self.caveat = ""
        """Why some freed bytes stay in the file."""
        self._parts: list[Segment | SectionHeader] = [*elf.segments, *elf.sections]
        ends = [part.end for part in self._parts]
        end = max(*ends, elf.header.sections_at + len(elf.sections) * SECTION.size)
        elf.blob.require(0, end, "a segment")
        tail = elf.blob.part(end, elf.blob.size - end, "")
        if any(chunk.strip(b"\0") for chunk in tail.chunks()):
            raise UnknownLayout("data, such as a signature, follows its last section")

    def move_together(self, containers: Mapping[Container, Blob]) -> None:
        """Give the containers of nvcc's sections new content, and close the gaps between them.

        If that is not known to be safe, it raises `UnknownLayout` and changes nothing.
        """
        runs = list(self._runs())
        self._require_known_pointers([index for run in runs for index in run], containers)
        freed = [self._lay_out(run, containers) for run in runs]
        for offset, target in self._elf.stated_targets.items():
            if target in self._moved:
                self._point(offset, self._moved[target])
        self._unmap(list(filter(self._removable, freed)))

    def strip(self) -> None:
        """Remove the debug sections."""
        order = sorted(self._sections, key=lambda index: self._sections[index].offset)
        for is_debug, group in groupby(order, self._is_debug):
            if is_debug:
                run = [self._sections.pop(index) for index in group]
                start, end = run[0].offset, max(section.end for section in run)
                self._patches.append(BytePatch(start, end, zeros(end - start)))
                self._freed.append(range(start, end))

    def result(self, others: Iterable[BytePatch] = ()) -> Blob:
        """Return the new file. `others` are more patches, which must move nothing."""
        header = self._elf.header
        removed = [range(gap.stop - self._removable(gap), gap.stop) for gap in self._freed]
        numbers = {old: new for new, old in enumerate(self._sections)}

        def lowered(offset: int) -> int:
            return offset - sum(min(max(offset - gap.start, 0), len(gap)) for gap in removed)

        def renumbered(section: SectionHeader) -> SectionHeader:
            names_a_section = section.flags & SHF_INFO_LINK or section.type in (SHT_REL, SHT_RELA)
            info = numbers.get(section.info, 0) if names_a_section else section.info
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
        sections = (SECTION.pack(*renumbered(section)) for section in self._sections.values())
        tables = {
            0: HEADER.pack(*new_header),
            header.sections_at: b"".join(sections).ljust(
                header.section_count * SECTION.size, b"\0"
            ),
            **dict(self._symbol_tables(numbers)),
        }
        patches = [BytePatch(at, at + len(data), Blob.of(data)) for at, data in tables.items()]
        in_place = patched(self._elf.blob, [*self._patches, *patches, *others])
        table_end = header.segments_at + header.segment_count * SEGMENT.size
        shifts = [
            BytePatch(header.segments_at, table_end, Blob.of(b"".join(segments))),
            *self._shifts,
        ]
        return patched(
            in_place, shifts + [BytePatch(gap.start, gap.stop, zeros(0)) for gap in removed]
        )

    def _is_debug(self, index: int) -> bool:
        is_loaded = self._sections[index].flags & SHF_ALLOC
        return not is_loaded and self._elf.names[index].startswith(DEBUG_SECTIONS)

    def _runs(self) -> Iterator[list[int]]:
        """Yield nvcc's sections by number. Neighbours go together, and then need one split."""
        loaded = [index for index, section in self._sections.items() if section.flags & SHF_ALLOC]
        loaded.sort(key=lambda index: (self._sections[index].address, self._sections[index].size))

        def holder(index: int) -> Segment | None:
            is_compiled = self._elf.names[index] in COMPILED and self._sections[index].size
            return self._segment_of(self._sections[index]) if is_compiled else None

        return (list(run) for segment, run in groupby(loaded, holder) if segment)

    def _segment_of(self, section: SectionHeader) -> Segment:
        match [s for s in self._segments if s.offset < section.end and section.offset < s.end]:
            case [segment] if (
                (segment.type, segment.size) == (PT_LOAD, segment.memory_size)
                and self._elf.offset_of(section.address) == section.offset
                and section.end <= segment.end
            ):
                return segment
        raise UnknownLayout("its device code does not lie in one plain segment")

    def _require_known_pointers(
        self, indexes: list[int], containers: Collection[Container]
    ) -> None:
        elf, sections = self._elf, [self._sections[index] for index in indexes]
        spans = [range(section.address, section.address + section.size) for section in sections]
        inside = {
            target for span in spans for target in elf.stated_targets.values() if target in span
        }
        starts = {elf.address_of(container.offset) for container in containers}
        named = inside & {wrapper.pointer.target for wrapper in elf.wrappers}
        # nvcc's link adds a hollow container, and with -O the compiler drops its unused wrapper.
        unnamed = (one for one in containers if elf.address_of(one.offset) not in named)
        if not all(is_hollow(elf.blob, entry) for one in unnamed for entry in one.entries):
            raise UnknownLayout("no wrapper names one of its containers")
        if inside - starts:
            raise UnknownLayout("a pointer leads into the middle of a container")
        for table in (section for section in elf.sections if section.type == SHT_DYNSYM):
            if any(index in indexes for _, _, _, index, _, _ in elf.records(table, SYMBOL)):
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
                    starts.append(place(content, min(section.alignment, _alignment(container))))
                    self._moved[container.offset + to_address] = starts[-1] + to_address
            start = starts[0] if starts else position
            self._sections[index] = section._replace(
                address=start + to_address, offset=start, size=position - start
            )
        following = (s.offset for s in self._elf.sections if s.offset >= last.end)
        end = min([self._segment_of(last).end, *following])
        self._patches.append(BytePatch(position, end, zeros(end - position)))
        return range(position, end)

    def _point(self, offset: int, address: int) -> None:
        self._patches.append(BytePatch(offset, offset + WORD.size, Blob.of(WORD.pack(address))))

    def _unmap(self, gaps: list[range]) -> None:
        """Take freed ranges out of their segments, so that they can leave the file."""
        ends = {segment.end for segment in self._segments if segment.type == PT_LOAD}
        splits, spare = sum(gap.stop not in ends for gap in gaps), spare_headers(self._elf)
        if splits > len(spare):
            tables = in_the_way(self._elf, splits * SEGMENT.size)
            spare = spare if tables is None else self._grow_table(splits, tables)
        for gap in sorted(gaps, key=len, reverse=True):
            [old] = (
                s for s in self._segments if s.type == PT_LOAD and s.offset <= gap.start < s.end
            )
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
        room, base = count * SEGMENT.size, self._elf.address_of(0) or 0
        self._shifts.append(BytePatch(tables.stop, tables.stop + room, zeros(0)))
        for offset, address in self._elf.table_addresses.items():
            if address - base in tables:
                self._point(offset, address + room)
        for index, section in self._sections.items():
            if section.offset in tables:
                moved = section._replace(
                    address=section.address + room, offset=section.offset + room
                )
                self._sections[index] = moved
        for index, old in enumerate(self._segments):
            if old.offset in tables:
                self._segments[index] = old._replace(
                    offset=old.offset + room,
                    address=old.address + room,
                    physical_address=old.physical_address + room,
                )
            elif old.type == PT_PHDR or (old.type, old.offset) == (PT_LOAD, 0):
                size = old.size + room if old.offset else max(old.size, tables.stop + room)
                self._segments[index] = old._replace(size=size, memory_size=size)
        self._segments += (empty := [Segment(PT_NULL, 0, 0, 0, 0, 0, 0, 0)] * count)
        return empty

    def _removable(self, gap: range) -> int:
        """Return how many bytes of a gap can go, with all that follows still aligned."""
        later = [part for part in self._parts if part.end > gap.start]
        alignment = max([WORD.size, *(part.alignment for part in later)])
        return len(gap) - len(gap) % alignment

    def _symbol_tables(self, numbers: Mapping[int, int]) -> Iterator[tuple[int, bytes]]:
        """Yield by offset the tables, with the new numbers of sections and places of containers."""
        stripped = dict.fromkeys(range(len(self._elf.sections)), _SHN_ABS) | dict(numbers)
        moved = {i: new for i, new in self._sections.items() if new != self._elf.sections[i]}
        for table in (s for s in self._elf.sections if s.type in (SHT_SYMTAB, SHT_DYNSYM)):
            symbols = bytearray()
            for _, name, kind, index, value, size in self._elf.records(table, SYMBOL):
                if section := moved.get(index):
                    value, size = self._moved.get(value, section.address), 0
                symbols += SYMBOL.pack(name, kind, stripped.get(index, index), value, size)
            yield table.offset, bytes(symbols)


def _alignment(container: Container) -> int:
    """Return the alignment that the container had, so that none moves up for a stricter one."""
    return container.offset & -container.offset
