"""Verifying a rewritten binary or artifact by reading it back, before it gets its final name."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from itertools import chain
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
from relcon.shrink import elf_tables as elf
from relcon.shrink import entries
from relcon.shrink.patching import BytePatch, patched, zeros
from relcon.shrink.repacking import RECORD, Content, record_digest, record_lines
from relcon.shrink.rewriting import Rewrite
from relcon.shrink.source import InputArtifact, UnpackedBinary


def verify_binary(old: UnpackedBinary, blob: Blob, how: Rewrite) -> None:
    """Raise unless the new binary, read afresh, is the old one with only what `how` changes."""
    if not (anatomy := dissect(old.name, blob)):
        raise _failure("it is no longer a binary")
    new = UnpackedBinary(old.name, blob, anatomy)
    _verify_entries(old, new, how)
    old_offsets, new_offsets = ([c.offset for c in one.containers] for one in (old, new))
    if (old.blob.size, old_offsets, old.anatomy.layout) == (blob.size, new_offsets, anatomy.layout):
        rooms = [(container.offset, container.end) for container in old.containers]
        _require(_same(_without(old.blob, rooms), _without(blob, rooms)), "host code changed")
    elif anatomy.layout.kind != "fatbin":
        _verify_host(old, new, strip=how.strip)


def verify_artifact(
    source: InputArtifact, draft: Path, contents: Mapping[str, Content]
) -> list[str]:
    """Raise unless the draft holds `contents`, and otherwise the same members as the source.

    Return the unchanged files that the input's RECORD already got wrong.
    """
    size = sum(path.lstat().st_size for path in (draft, *draft.rglob("*")))
    with open_artifact(draft, watch=ReadProgress("Verifying", size).watch) as archive:
        members = {member.name: member for member in archive.members}
        _require(list(members) == list(source.members), "its members are not those of the input")
        digests = {}

        def verify(group: Iterable[Member]) -> None:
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
        list(in_threads(verify, [*([member] for member in large), small]))
        wrong = []
        for record in (member for member in members.values() if RECORD.fullmatch(member.name)):
            for _, name, digest, stated in record_lines(record.name, b"".join(record.chunks())):
                is_checked = digest.startswith("sha256=") or (digest and name in contents)
                if name in members and is_checked:
                    is_right_size = stated in ("", str(members[name].size))
                    if digest != record_digest(digests[name]) or not is_right_size:
                        wrong.append(name)
    _require(contents.keys().isdisjoint(wrong), "RECORD does not follow the changes")
    return wrong


def _verify_entries(old: UnpackedBinary, new: UnpackedBinary, how: Rewrite) -> None:
    kept = list(how.kept(old).values())
    found = [container.entries for container in new.containers]
    # Empty containers are skipped, since outside nvcc's sections they do not read as containers.
    names = [[[entry.name for entry in held] for held in side if held] for side in (kept, found)]
    _require(names[0] == names[1], "it does not hold the entries that were to stay")

    def is_same(pair: tuple[Entry, Entry]) -> bool:
        was, now = pair
        stored = old.blob.part(was.offset, was.size, ""), new.blob.part(now.offset, now.size, "")
        if not was.concat and _same(*stored):
            if was.compressed_size and entries.is_readable(was):
                entries.plain(old.blob, was)  # This raises if the input was damaged.
            return True
        if not entries.is_readable(was):
            return False
        if not was.concat and entries.identity(old.blob, was) != entries.identity(new.blob, now):
            return False
        return entries.plain(old.blob, was) == entries.plain(new.blob, now)

    pairs = list(zip(chain(*kept), chain(*found), strict=True))
    results = in_threads(is_same, pairs, lambda pair: 3 * entries.plain_size(pair[0]))
    for done, ((entry, _), is_right) in enumerate(zip(pairs, results, strict=True), 1):
        _require(is_right, f"the {entry.name} entry from byte {entry.offset:,} changed")
        activity.progress(f"Verifying {old.name}", done, len(pairs), "entries")


def _verify_host(old: UnpackedBinary, new: UnpackedBinary, *, strip: bool) -> None:
    """Raise unless the two ELF files agree, both as the loader sees them and section by section."""
    was, now = old.elf, new.elf
    _require(was.header[:4] == now.header[:4], "its ELF header changed")
    loads = now.segments_of(elf.PT_LOAD)
    is_aligned = all((s.address - s.offset) % (s.alignment or 1) == 0 for s in loads)
    _require(is_aligned and loads == sorted(loads, key=lambda s: s.address), "a segment is amiss")
    for segment in (one for one in now.segments if one.size and one.offset >= elf.HEADER.size):
        was_loaded = was.offset_of(segment.address) is not None
        is_loaded = now.offset_of(segment.address) == segment.offset
        _require(is_loaded or not was_loaded, "a segment is not where its address says")
    if has_moved := old.addresses != new.addresses:
        targets = list(_pointers(old).values()), list(_pointers(new).values())
        _require(targets[0] == targets[1], "a wrapper does not point at its container")
    staying = [index for index in range(len(was.names)) if not (strip and was.is_debug(index))]
    _require([was.names[index] for index in staying] == now.names, "it lost a section")
    _require(_tables(old) == _tables(new), "the loader would not find its tables")
    blanked = [_host_bytes(one, old, has_moved=has_moved) for one in (old, new)]
    for index, after in zip(staying, now.sections, strict=True):
        name, before = was.names[index], was.sections[index]
        if after.flags & elf.SHF_ALLOC and after.size and after.type != elf.SHT_NOBITS:
            ends = now.offset_of(after.address), now.offset_of(after.address + after.size - 1)
            _require(
                ends == (after.offset, after.end - 1), f"{name} is not where it is loaded from"
            )
        if before.type == elf.SHT_DYNSYM:
            _require(list(_symbols(old, before)) == list(_symbols(new, after)), "a symbol changed")
        elif name not in COMPILED and before.type != elf.SHT_SYMTAB:
            pairs = zip(blanked, (before, after), strict=True)
            parts = [blob.part(one.offset, one.end - one.offset, name) for blob, one in pairs]
            is_placed = before.type in elf.LOADER_TABLES or before.address == after.address
            _require(_same(*parts) and is_placed, f"{name} changed")


def _pointers(binary: UnpackedBinary) -> dict[int, int]:
    """Return the offset of each word that points at a container, with that container's number."""
    words = binary.elf.targets.items()
    return {at: binary.addresses[target] for at, target in words if target in binary.addresses}


def _host_bytes(binary: UnpackedBinary, old: UnpackedBinary, *, has_moved: bool) -> Blob:
    """Return the file with zeros for the containers that stay in place, and for moved pointers."""
    words = [*binary.elf.table_addresses, *(_pointers(binary) if has_moved else ())]
    ranges = [(at, at + elf.WORD.size) for at in words]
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


def _symbols(binary: UnpackedBinary, table: elf.SectionHeader) -> Iterator[tuple[object, ...]]:
    names = dict(enumerate(binary.elf.names))
    for _, name, kind, index, value, size in binary.elf.records(table, elf.SYMBOL):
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
