"""What device code costs in a .conda package, which is one zstd stream and states no such figure.

The stream is compressed again at a quick level, and the result is scaled to the package's size.
"""

import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import zstandard

from relcon import activity
from relcon.artifacts.anatomy import dissect
from relcon.artifacts.archives.artifact import has_archive_name, open_archive, open_artifact
from relcon.artifacts.archives.limits import ReadLimits
from relcon.artifacts.archives.member import Member
from relcon.artifacts.blob import Blob, naming
from relcon.artifacts.model import File, Inspection
from relcon.gpu.arch import Arch
from relcon.gpu.impact import Archs, Cut
from relcon.units import MIB

_LEVELS = ((4 * MIB, 19), (64 * MIB, 9))
"""Up to each unpacked size, the level that is affordable. conda-build's own is 19."""
_QUICK_LEVEL = 3
_WINDOW_BITS = 23
"""That of level 19. How far back matches reach decides what similar cubins cost."""


class _Owner(NamedTuple):
    path: str
    container: Archs
    arch: Arch


def saving(inspection: Inspection, files: Sequence[File], cut: Cut, *, measure: bool) -> int:
    """Predict what a cut saves. `measure` takes a pass of its own, for a closer figure."""
    gone = frozenset(
        _Owner(file.path, group.archs, arch)
        for file in files
        for group in file.container_groups
        for arch in cut(group.archs)
    )
    if not gone:
        return 0
    checksums = tuple(file.checksum for file in inspection.files)
    costs = functools.partial(_costs, inspection.path, checksums, inspection.expanded_size)
    whole = costs(frozenset())
    saved = whole.total() - costs(gone).total() if measure else sum(whole[one] for one in gone)
    return max(round(inspection.size * saved / whole.total()), 0)


@functools.lru_cache(16)
def _costs(path: Path, _: object, size: int, without: frozenset[_Owner]) -> Counter[_Owner | None]:
    """Return what each owner's bytes take. The second argument tells two builds of a path apart."""
    level = next((level for most, level in _LEVELS if size <= most), _QUICK_LEVEL)
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level, window_log=_WINDOW_BITS, enable_ldm=True
    )
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    costs, done = Counter[_Owner | None](), 0
    for owner, blob in (piece for member in _members(path) for piece in _pieces(member)):
        for chunk in blob.chunks():
            activity.progress("Compressing again", done := done + len(chunk), size, "B")
            costs[owner] += 0 if owner in without else len(stream.compress(chunk))
        costs[owner] += len(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return costs


def _members(path: Path) -> Iterator[Member]:
    with naming(path), open_artifact(path) as package:
        for tar in (member for member in package.members if has_archive_name(member.name)):
            with tar.open() as blob, open_archive(tar.name, blob, tar.cost, ReadLimits()) as inner:
                yield from inner.members


def _pieces(member: Member) -> Iterator[tuple[_Owner | None, Blob]]:
    """Yield each entry of the member with its owner, and what lies between them with none."""
    with member.open() as content:
        anatomy, position = dissect(member.name, content), 0
        for container in sorted(anatomy.containers if anatomy else (), key=lambda c: c.offset):
            for entry in container.entries:
                if entry.arch and entry.offset >= position:
                    yield None, content.part(position, entry.offset - position, "")
                    owner = _Owner(member.name, container.archs, entry.arch)
                    yield owner, content.part(entry.offset, entry.size, "an entry")
                    position = entry.end
        yield None, content.part(position, member.size - position, "")
