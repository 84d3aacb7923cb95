"""Rewriting one binary: removing some of its device code, and compressing the rest."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from typing import NamedTuple

from relcon import activity
from relcon.artifacts.blob import Blob
from relcon.artifacts.device import fatbin
from relcon.artifacts.device.fatbin import CONTAINER_HEADER, Container, Entry, is_stock
from relcon.artifacts.model import File, Inspection
from relcon.artifacts.parallel import in_threads
from relcon.errors import RelconError
from relcon.gpu.arch import PTX, SASS
from relcon.gpu.coverage import candidates
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import FUTURE, Archs, Cut
from relcon.shrink import deflating, entries
from relcon.shrink.compaction import Compaction
from relcon.shrink.elf_tables import UnknownLayout
from relcon.shrink.patching import BytePatch, joined, patched, zeros
from relcon.shrink.source import InputArtifact, UnpackedBinary


@dataclass(frozen=True)
class Rewrite:
    """What is done to one binary."""

    cut: Cut | None = None
    cuts_stock: bool = False
    """Whether the cut also applies to containers outside nvcc's sections."""
    gpus: tuple[Gpu, ...] = ()
    """The GPUs that could run the file. The next two remove only code that none of them loads."""
    idle_ptx: bool = False
    unusable: Archs = frozenset()
    relocatable_sass: bool = False
    zstd_level: int = 0
    strip: bool = False

    def kept(self, binary: UnpackedBinary) -> dict[Container, list[Entry]]:
        """Return the entries that stay in each container."""
        kept, removed = {}, cache(self.removed)  # Of thousands of containers, few differ.
        for container, section in binary.containers.items():
            gone = removed(container.archs, section, binary.linked_archs)
            kept[container] = [entry for entry in container.entries if entry.arch not in gone]
        return kept

    def removed(self, archs: Archs, section: str, linked: Archs | None) -> Archs:
        """Return what goes from a container. `linked` is what the file's device links hold."""
        if is_stock(section):
            return self.cut(archs) if self.cut and self.cuts_stock else frozenset()
        left = choices = archs - self.cut(archs) if self.cut else archs
        if section in fatbin.PRELINK and linked is not None:
            linked -= self.cut(linked) if self.cut else frozenset()
            choices = frozenset(arch for arch in left if arch.kind != SASS or arch in linked)
            # An input that lacks an arch keeps the others, so that the gap can still be seen.
            if self.relocatable_sass and linked <= left:
                left -= linked
        foreign = {arch.number for arch in self.unusable}
        own_gpus = (Gpu(arch.number, "") for arch in choices if arch.number not in foreign)
        gpus = (*self.gpus, *own_gpus, FUTURE)
        given = {arch for gpu in gpus for arch in candidates(choices, gpu)[:1]}
        idle = {a for a in left - given if a in self.unusable or (self.idle_ptx and a.kind == PTX)}
        return archs - left | idle


@dataclass(frozen=True)
class Recipe:
    """What is done to an artifact."""

    rewrites: Mapping[str, Rewrite] = field(default_factory=dict)
    """For each binary that changes, by its path."""
    deflate_level: int = deflating.QUICK
    deflates_everything: bool = False
    """If false, a zip's unchanged members are copied as they are."""

    def files(self, inspection: Inspection) -> list[File]:
        return [file for file in inspection.files if file.path in self.rewrites]


class Rewritten(NamedTuple):
    blob: Blob
    caveat: str = ""
    """Why the freed bytes are still in the file, as zeros."""


def rewrite(source: InputArtifact, binary: UnpackedBinary, how: Rewrite) -> Rewritten:
    kept = how.kept(binary)
    chosen = to_recompress(binary, kept, how.zstd_level)
    results = in_threads(
        lambda entry: entries.recompressed(binary.blob, entry, how.zstd_level),
        chosen,
        lambda entry: entries.memory_to_compress(entry, how.zstd_level),
    )
    smaller, done, total = {}, 0, sum(map(entries.plain_size, chosen))
    for entry, data in zip(chosen, results, strict=True):
        done += entries.plain_size(entry)
        activity.progress(f"Compressing {binary.name}", done, total, "B")
        if data:
            smaller[entry.offset] = source.store([data], len(data))
    return assemble(binary, kept, smaller, strip=how.strip)


def to_recompress(
    binary: UnpackedBinary, kept: Mapping[Container, list[Entry]], level: int
) -> list[Entry]:
    own = (container for container in kept if not is_stock(binary.containers[container]))
    return [entry for one in own for entry in kept[one] if entries.would_recompress(entry, level)]


def assemble(
    binary: UnpackedBinary,
    kept: Mapping[Container, list[Entry]],
    smaller: Mapping[int, Blob],
    *,
    strip: bool = False,
) -> Rewritten:
    """Return the binary with the kept entries. `smaller` has the new form of some, by offset."""
    new = {old: _container(binary, old, kept[old], smaller) for old in kept}
    if binary.anatomy.layout.kind == "fatbin" and len(new) == 1:
        return Rewritten(joined(new.values()))
    changed = {old: content for old, content in new.items() if content.size != old.size}
    movable = {old: new[old] for old in new if binary.containers[old] in fatbin.COMPILED}
    fixed = {old: changed[old] for old in changed.keys() - movable.keys()}
    try:
        compaction = Compaction(binary.elf)
    except UnknownLayout as why:
        return Rewritten(patched(binary.blob, _in_place(changed)), str(why))
    caveat = "the library finds some containers by rules of its own" if fixed else ""
    try:
        if changed.keys() & movable.keys():
            compaction.move_together(movable)
    except UnknownLayout as why:
        fixed, caveat = changed, str(why)
    if strip:
        compaction.strip()
    return Rewritten(compaction.result(_in_place(fixed)), compaction.caveat or caveat)


def _container(
    binary: UnpackedBinary, old: Container, kept: Sequence[Entry], smaller: Mapping[int, Blob]
) -> Blob:
    """Return the container with only the kept entries."""
    parts, offsets = [], {entry.offset for entry in kept}
    for stored, group in groupby(old.entries, lambda entry: entry.concat or entry):
        rows = list(enumerate(group))
        if len(left := [row for row in rows if row[1].offset in offsets]) == len(rows):
            as_it_was = binary.blob.part(stored.offset, stored.size, "an entry")
            parts.append(smaller.get(stored.offset, as_it_was))
        elif left:
            parts.append(Blob.of(entries.concat_of(binary.blob, stored, left)))
    magic, _ = binary.blob.unpack(CONTAINER_HEADER, old.offset, "a container")
    new = joined([Blob.of(CONTAINER_HEADER.pack(magic, sum(part.size for part in parts))), *parts])
    if new.size > old.size:
        raise RelconError(f"what is left of a --concat entry in {binary.name} does not fit")
    return new


def _in_place(containers: Mapping[Container, Blob]) -> Iterator[BytePatch]:
    """Yield patches that move no offset: each container keeps its room, and zeros fill it."""
    for old, new in containers.items():
        yield BytePatch(old.offset, old.end, joined([new, zeros(old.size - new.size)]))
