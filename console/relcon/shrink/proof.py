"""Reading the output back, before it takes its name."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path

from zlib_ng import zlib_ng

from relcon import activity
from relcon.artifacts.anatomy import dissect
from relcon.artifacts.archives.artifact import ReadProgress, open_artifact
from relcon.artifacts.archives.member import Member
from relcon.artifacts.blob import CHUNK, Blob
from relcon.artifacts.device.fatbin import COMPILED, Entry
from relcon.artifacts.parallel import in_threads, prefetched
from relcon.errors import RelconError
from relcon.shrink import entries
from relcon.shrink.compaction import DEBUG_SECTIONS
from relcon.shrink.elf_tables import (
    HEADER,
    LOADER_TABLES,
    PT_LOAD,
    SHF_ALLOC,
    SHT_DYNSYM,
    SHT_NOBITS,
    SHT_SYMTAB,
    SYMBOL,
    WORD,
    SectionHeader,
)
from relcon.shrink.patching import BytePatch, patched, zeros
from relcon.shrink.repacking import RECORD, Content, record_digest, record_lines
from relcon.shrink.rewriting import Rewrite
from relcon.shrink.source import InputArtifact, UnpackedBinary


def prove_binary(old: UnpackedBinary, blob: Blob, how: Rewrite) -> None:
    """Raise unless the new binary, read afresh, is the old one with only what `how` changes."""
    if not (anatomy := dissect(old.name, blob)):
        raise _failure("it is no longer a binary")
    new = UnpackedBinary(old.name, blob, anatomy)
    _prove_entries(old, new, how)
    is_in_place = blob.size == old.blob.size and [c.offset for c in old.containers] == [
        c.offset for c in new.containers
    ]
    if is_in_place and anatomy.layout == old.anatomy.layout:
        rooms = [(container.offset, container.end) for container in old.containers]
        _require(_same(_without(old.blob, rooms), _without(blob, rooms)), "host code changed")
    elif anatomy.layout.kind != "fatbin":
        _prove_host(old, new, strip=how.strip)


def prove_artifact(
    source: InputArtifact, draft: Path, contents: Mapping[str, Content]
) -> list[str]:
    """Raise unless the draft holds `contents`, and otherwise what the source does.

    Return the unchanged files about which a RECORD was wrong already.
    """
    reading = ReadProgress(
        "Verifying", sum(one.lstat().st_size for one in (draft, *draft.rglob("*")))
    )
    with open_artifact(draft, watch=reading.watch) as archive:
        members = {member.name: member for member in archive.members}
        _require(list(members) == list(source.members), "its members are not those of the input")
        digests = {}

        def prove(group: Iterable[Member]) -> None:
            for member in group:
                checksum, digests[member.name] = _digests(member)
                if content := contents.get(member.name):
                    is_right = digests[member.name] == content.sha256
                else:
                    before = source.members[member.name]
                    is_right = checksum == (before.checksum or _digests(before)[0])
                _require(is_right and member.checksum in (None, checksum), f"{member.name} changed")

        large = sorted((m for m in members.values() if m.size > CHUNK), key=lambda m: -m.size)
        small = (member for member in members.values() if member.size <= CHUNK)
        list(in_threads(prove, [*([member] for member in large), small]))
        wrong = [
            name
            for record in members.values()
            if RECORD.fullmatch(record.name)
            for _, name, digest, size in record_lines(record.name, b"".join(record.chunks()))
            if name in members
            and (digest.startswith("sha256=") or (digest and name in contents))
            and (
                digest != record_digest(digests[name]) or size not in ("", str(members[name].size))
            )
        ]
    _require(contents.keys().isdisjoint(wrong), "RECORD does not follow the changes")
    return wrong


def _prove_entries(old: UnpackedBinary, new: UnpackedBinary, how: Rewrite) -> None:
    # Outside nvcc's sections, a container that was emptied reads as no container.
    kept, found = how.kept(old), [entry for c in new.containers for entry in c.entries]
    wanted = [entry for staying in kept.values() for entry in staying]
    shapes = (
        [[entry.name for entry in held] for held in containers if held]
        for containers in (kept.values(), (container.entries for container in new.containers))
    )
    _require(next(shapes) == next(shapes), "it does not hold the entries that were to stay")

    def is_same(pair: tuple[Entry, Entry]) -> bool:
        was, now = pair
        stored = old.blob.part(was.offset, was.size, ""), new.blob.part(now.offset, now.size, "")
        if not was.concat and _same(*stored):
            if was.compressed_size and entries.is_readable(was):
                entries.plain(old.blob, was)  # This raises if the input was damaged.
            return True
        return (
            entries.is_readable(was)
            and (was.concat or entries.identity(old.blob, was) == entries.identity(new.blob, now))
            and entries.plain(old.blob, was) == entries.plain(new.blob, now)
        ) is True

    pairs, done = list(zip(wanted, found, strict=True)), 0
    results = in_threads(is_same, pairs, lambda pair: 3 * entries.plain_size(pair[0]))
    for entry, is_right in zip(wanted, results, strict=True):
        _require(is_right, f"the {entry.name} entry from byte {entry.offset:,} changed")
        activity.progress(f"Verifying {old.name}", done := done + 1, len(pairs), "entries")


def _prove_host(old: UnpackedBinary, new: UnpackedBinary, *, strip: bool) -> None:
    """Compare two ELF files as the loader sees them, and each section."""
    was, now = old.elf, new.elf
    _require(was.header[:4] == now.header[:4], "its ELF header changed")
    loads = [segment for segment in now.segments if segment.type == PT_LOAD]
    is_aligned = all((s.address - s.offset) % (s.alignment or 1) == 0 for s in loads)
    _require(is_aligned and loads == sorted(loads, key=lambda s: s.address), "a segment is amiss")
    for segment in (one for one in now.segments if one.size and one.offset >= HEADER.size):
        was_loaded = was.offset_of(segment.address) is not None
        is_loaded = now.offset_of(segment.address) == segment.offset
        _require(is_loaded or not was_loaded, "a segment is not where its address says")
    if has_moved := old.addresses != new.addresses:
        targets = list(_pointers(old).values()), list(_pointers(new).values())
        _require(targets[0] == targets[1], "a wrapper does not point at its container")
    staying = [
        (name, section)
        for name, section in zip(was.names, was.sections, strict=True)
        if not (strip and name.startswith(DEBUG_SECTIONS) and not section.flags & SHF_ALLOC)
    ]
    _require([name for name, _ in staying] == now.names, "it lost a section")
    _require(_tables(old) == _tables(new), "the loader would not find its tables")
    blanked = [_host_bytes(one, old, has_moved=has_moved) for one in (old, new)]
    for (name, before), after in zip(staying, now.sections, strict=True):
        if after.flags & SHF_ALLOC and after.size and after.type != SHT_NOBITS:
            ends = now.offset_of(after.address), now.offset_of(after.address + after.size - 1)
            _require(
                ends == (after.offset, after.end - 1), f"{name} is not where it is loaded from"
            )
        if before.type == SHT_DYNSYM:
            _require(list(_symbols(old, before)) == list(_symbols(new, after)), "a symbol changed")
        elif name not in COMPILED and before.type != SHT_SYMTAB:
            pairs = zip(blanked, (before, after), strict=True)
            parts = [blob.part(one.offset, one.end - one.offset, name) for blob, one in pairs]
            may_move = before.type in LOADER_TABLES
            _require(
                _same(*parts) and (may_move or before.address == after.address), f"{name} changed"
            )


def _pointers(binary: UnpackedBinary) -> dict[int, int]:
    """Return by offset each word that points at a container, and that container's number."""
    words = binary.elf.stated_targets.items()
    return {at: binary.addresses[target] for at, target in words if target in binary.addresses}


def _host_bytes(binary: UnpackedBinary, old: UnpackedBinary, *, has_moved: bool) -> Blob:
    """Return the file with zeros for the containers that stay in place, and for moved pointers."""
    words = [*binary.elf.table_addresses, *(_pointers(binary) if has_moved else ())]
    ranges = [(at, at + WORD.size) for at in words]
    for container, name in old.containers.items():
        if name not in COMPILED:
            index = old.elf.names.index(name), binary.elf.names.index(name)
            shift = binary.elf.sections[index[1]].offset - old.elf.sections[index[0]].offset
            ranges.append((container.offset + shift, container.end + shift))
    return _without(binary.blob, ranges)


def _tables(binary: UnpackedBinary) -> list[object]:
    """Return the section that each address in the dynamic section leads to, or else the address."""
    named = zip(binary.elf.names, binary.elf.sections, strict=True)
    starts = {section.address: name for name, section in named if section.size}
    return [starts.get(address, address) for address in binary.elf.table_addresses.values()]


def _symbols(binary: UnpackedBinary, table: SectionHeader) -> Iterator[tuple[object, ...]]:
    names = dict(enumerate(binary.elf.names))
    for _, name, kind, index, value, size in binary.elf.records(table, SYMBOL):
        yield name, kind, names.get(index, index), value, size


def _without(blob: Blob, ranges: Iterable[tuple[int, int]]) -> Blob:
    return patched(blob, (BytePatch(start, end, zeros(end - start)) for start, end in ranges))


def _same(one: Blob, other: Blob) -> bool:
    return one.size == other.size and all(map(bytes.__eq__, one.chunks(), other.chunks()))


def _digests(member: Member) -> tuple[int, bytes]:
    """Return the member's CRC-32 and SHA-256."""
    checksum, digest = 0, hashlib.sha256()
    with (prefetched if member.size > CHUNK else nullcontext)(member.chunks()) as chunks:
        for chunk in chunks:
            member.want(member.size)
            checksum = zlib_ng.crc32(chunk, checksum)
            digest.update(chunk)
    return checksum, digest.digest()


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise _failure(otherwise)


def _failure(problem: str) -> RelconError:
    return RelconError(
        f"the output failed its check, so nothing was written: {problem}",
        "This is a bug in relcon, or a fault of the disk.",
    )
