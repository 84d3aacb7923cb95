"""Predicting how much smaller an artifact would be if it were rebuilt without some archs.

An inspection gives each entry the packed bytes that it was inflated from, and usually those are
the saving. In three cases the code is compressed again instead, with and without the cut:

- Entries are not much larger than deflate's 32 KiB window. Neighbours then share matches, and the
  first one pays for them all.
- The artifact is a .conda package, whose one zstd stream has no packed size for any part.
- The user asks for an exact figure.
"""

import functools
import math
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from relcon.artifacts.anatomy import dissect
from relcon.artifacts.archives.artifact import (
    ReadProgress,
    has_archive_name,
    open_archive,
    open_artifact,
)
from relcon.artifacts.archives.limits import ReadLimits
from relcon.artifacts.archives.member import Member
from relcon.artifacts.blob import Blob, naming
from relcon.artifacts.device.fatbin import Container
from relcon.artifacts.model import Code, File, Inspection, cost_of
from relcon.artifacts.parallel import in_threads
from relcon.errors import RelconError
from relcon.gpu.arch import Arch
from relcon.gpu.impact import Archs, Cut
from relcon.units import KIB, MIB

_SMALL_ENTRY = 128 * KIB
_SMALL_FILE = 2 * MIB
_SAMPLE = 4 * MIB
"""Device code up to this size is deflated whole. Of more, a sample of about this size is."""
_ZSTD_LEVELS = ((4 * MIB, 19), (64 * MIB, 9), (math.inf, 3))
"""The level that is affordable up to each unpacked size. conda-build's own is 19."""
_ZSTD_WINDOW_BITS = 23
"""Level 19's window. How far back matches reach decides what similar cubins cost."""


class Saving(NamedTuple):
    size: int | None
    """In bytes of the artifact. None if its format has no packed sizes."""
    exact: bool = False


class _Slot(NamedTuple):
    """The entries that a cut takes or leaves together: one arch, in like containers of a file."""

    path: str
    container: Archs
    arch: Arch


class _Piece(NamedTuple):
    """An entry, or the bytes between two entries."""

    blob: Blob
    slot: _Slot | None = None
    container_at: int = 0


def codes_cut(files: Iterable[File], cut: Cut) -> list[Code]:
    """Return the code that a cut takes out of the files."""
    groups = (group for file in files for group in file.container_groups)
    return [code for group in groups for code in group.codes if code.arch in cut(group.archs)]


def saving(
    inspection: Inspection, files: Sequence[File], cut: Cut, *, exact: bool = False
) -> Saving:
    """Predict what a cut saves. `exact` deflates each changed file, at about 25 MB a second."""
    gone = _slots(files, cut)
    if inspection.format == "conda" and not inspection.is_saved:
        return Saving(_conda_saving(inspection, gone, exact) if gone else 0)
    codes = {file.path: found for file in files if (found := codes_cut([file], cut))}
    if any(code.packed_size is None for found in codes.values() for code in found):
        return Saving(None)
    sizes = {path: cost_of(found) for path, found in codes.items()}
    packed = [file for file in files if file.path in codes and file.packed_size != file.size]
    if exact and packed:
        measured = _measure(inspection.path, packed, gone)
        return Saving(sum((sizes | measured).values()), len(measured) == len(packed))
    if packed:
        # Without their symbols and kernels, files are cheap to hash for the cache.
        keys = (replace(f, linking=None, kernel_groups=()) for f in files if _shares_matches(f))
        for path, sample in _samples(inspection.path, tuple(keys)).items():
            if (ratio := sample.packing_ratio(gone)) is not None:
                sizes[path] = round(ratio * sum(code.size for code in codes[path]))
    return Saving(sum(sizes.values()), exact or not codes)


def _slots(files: Iterable[File], cut: Cut) -> frozenset[_Slot]:
    groups = ((file.path, group.archs) for file in files for group in file.container_groups)
    return frozenset(_Slot(path, archs, arch) for path, archs in groups for arch in cut(archs))


@dataclass(frozen=True)
class _Sample:
    """Some or all of a file's containers, in memory."""

    pieces: Sequence[_Piece]
    scale: float
    """The archive's deflate divided by ours, since it may have used another level."""

    @functools.cached_property
    def _whole(self) -> int:
        return _deflated(self.pieces)

    def packing_ratio(self, gone: Collection[_Slot]) -> float | None:
        """Return the packed bytes saved for each byte cut, or None if the cut misses the sample."""
        if not (raw := sum(piece.blob.size for piece in self.pieces if piece.slot in gone)):
            return None
        return max(self._whole - _deflated(self.pieces, gone), 0) * self.scale / raw


def _code_size(file: File) -> int:
    return sum(code.size for code in file.archs.values())


def _shares_matches(file: File) -> bool:
    """Say whether the file's entries are small enough to. Compressed ones seldom do."""
    codes, size = file.archs.values(), _code_size(file)
    small = size < _SMALL_ENTRY * sum(code.entries for code in codes)
    raw = 2 * sum(code.uncompressed_size for code in codes) > size
    return file.packed_size != file.size and (size <= _SMALL_FILE or (small and raw))


@functools.lru_cache(2)
def _samples(path: Path, files: tuple[File, ...]) -> dict[str, _Sample]:
    if not files:
        return {}
    stride, samples = math.ceil(sum(map(_code_size, files)) / _SAMPLE), {}
    own = _slots(files, lambda archs: archs)
    for member, content, pieces in _read_again(path, files, ReadProgress("Sampling", _SAMPLE)):
        containers = sorted({piece.container_at for piece in pieces if piece.slot in own})
        chosen = set(containers[::stride])
        # A small file is taken whole, since its other bytes move deflate's block boundaries.
        sample = [
            _Piece(Blob.of(blob.peek(0, blob.size)), slot if at in chosen else None)
            for blob, slot, at in pieces
            if member.size <= _SMALL_FILE or (slot and at in chosen)
        ]
        start = content.part(0, min(_SAMPLE, content.size), "it")
        scale = (member.cost(0, start.size) or 0) / _deflated([_Piece(start)])
        samples[member.name] = _Sample(sample, scale)
    return samples


def _measure(path: Path, files: Sequence[File], gone: Collection[_Slot]) -> dict[str, int]:
    """Return what the cut saves in each file, by deflating the file with and without it."""

    def deflated_sizes(without: Collection[_Slot]) -> dict[str, int]:
        label = "Deflating what is left" if without else "Deflating the whole"
        members = _read_again(path, files, ReadProgress(label, sum(file.size for file in files)))
        return {member.name: _deflated(pieces, without) for member, _, pieces in members}

    whole, left = in_threads(deflated_sizes, [frozenset[_Slot](), gone])
    packed = {file.path: file.packed_size or 0 for file in files}
    return {name: round(packed[name] * (1 - left[name] / whole[name])) for name in whole}


def _deflated(pieces: Iterable[_Piece], without: Collection[_Slot] = ()) -> int:
    """Return the deflated size. Wheels are made with zlib, and zlib-ng finds other matches."""
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    chunks = (chunk for blob, slot, _ in pieces if slot not in without for chunk in blob.chunks())
    return sum(len(deflater.compress(chunk)) for chunk in chunks) + len(deflater.flush())


def _conda_saving(inspection: Inspection, gone: frozenset[_Slot], exact: bool) -> int:
    """Compress the package again at a quicker level, and scale the saving to its real size."""
    checksums = tuple(file.checksum for file in inspection.files)
    costs = functools.partial(_zstd_costs, inspection.path, checksums, inspection.expanded_size)
    whole = costs(frozenset())
    saved = whole.total() - costs(gone).total() if exact else sum(whole[slot] for slot in gone)
    return max(round(inspection.size * saved / whole.total()), 0)


@functools.lru_cache(16)
def _zstd_costs(
    path: Path, _checksums: object, size: int, without: frozenset[_Slot]
) -> Counter[_Slot | None]:
    """Return what each slot takes in one zstd stream. The checksums only key the cache."""
    import zstandard  # Few artifacts need it.

    level = next(level for most, level in _ZSTD_LEVELS if size <= most)
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level, window_log=_ZSTD_WINDOW_BITS, enable_ldm=True
    )
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    costs = Counter[_Slot | None]()
    for _, _, pieces in _read_again(path, (), ReadProgress("Compressing again", size)):
        for blob, slot, _ in pieces:
            if slot not in without:
                costs[slot] += sum(len(stream.compress(chunk)) for chunk in blob.chunks())
                costs[slot] += len(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return costs


def _read_again(
    path: Path, files: Collection[File], progress: ReadProgress
) -> Iterator[tuple[Member, Blob, list[_Piece]]]:
    """Yield the given files, or else all, each with its content and that cut into pieces."""
    wanted = {(file.path, file.size): file.checksum for file in files}
    for member in _members(path):
        if not files or (member.name, member.size) in wanted:
            with naming(path), member.open() as content:
                anatomy = dissect(member.name, content)
                containers = sorted(anatomy.containers if anatomy else (), key=lambda c: c.offset)
                yield (
                    member,
                    content,
                    list(_pieces(member.name, progress.watch(content), containers)),
                )
            if files and content.checksum != wanted[member.name, member.size]:
                raise RelconError(f"{path} changed since it was inspected", "Try again.")


def _members(path: Path) -> Iterator[Member]:
    """Yield the artifact's members. For a .conda, those are the members of its two tars."""
    with naming(path), open_artifact(path) as archive:
        if archive.format != "conda":
            yield from archive.members
            return
        for tar in (member for member in archive.members if has_archive_name(member.name)):
            with tar.open() as blob, open_archive(tar.name, blob, tar.cost, ReadLimits()) as inner:
                yield from inner.members


def _pieces(name: str, content: Blob, containers: Iterable[Container]) -> Iterator[_Piece]:
    position = 0
    for container in containers:
        archs = container.archs
        for entry in container.entries:
            if entry.arch and entry.offset >= position:
                yield _Piece(content.part(position, entry.offset - position, "a gap"))
                blob = content.part(entry.offset, entry.size, "an entry")
                yield _Piece(blob, _Slot(name, archs, entry.arch), container.offset)
                position = entry.end
    yield _Piece(content.part(position, content.size - position, "its end"))
