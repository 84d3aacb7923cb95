"""Tar archives, plain or compressed, read in one pass."""

import bz2
import lzma
import posixpath
import sys
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Self, cast

from relcon.artifacts.archives import codecs
from relcon.artifacts.archives.limits import ReadLimits
from relcon.artifacts.archives.member import Archive, Cost, Member
from relcon.artifacts.archives.spool import Stream
from relcon.artifacts.blob import CHUNK, Blob, Damaged
from relcon.artifacts.parallel import prefetched

_GZIP = b"\x1f\x8b"
# These codecs match across megabytes, so a part of their output has no packed size of its own.
_SOLID: dict[bytes, tuple[str, Callable[[Blob], Iterator[bytes]]]] = {
    b"\xfd7zXZ\0": ("tar.xz", lambda blob: codecs.read_through(partial(lzma.open, blob.as_file()))),
    b"\x28\xb5\x2f\xfd": ("tar.zst", codecs.unzstd),
    b"\x50\x2a\x4d\x18": ("tar.zst", codecs.unzstd),  # pzstd starts with a skippable frame.
    b"BZh": ("tar.bz2", lambda blob: codecs.read_through(partial(bz2.open, blob.as_file()))),
}
_LONGEST_READ = 8 * CHUNK


def is_tar(head: bytes) -> bool:
    return head.startswith((_GZIP, *_SOLID)) or head.startswith(b"ustar", 257)


@contextmanager
def read(blob: Blob, cost: Cost, limits: ReadLimits) -> Iterator[Archive]:
    name, chunks, inner_cost = _decoded(blob, cost)
    with prefetched(chunks) as coming:
        yield Archive(name, _members(Stream(coming), inner_cost, limits))


def _decoded(blob: Blob, cost: Cost) -> tuple[str, Iterator[bytes], Cost]:
    head = blob.peek(0, 8)
    if head.startswith(_GZIP):
        meter = codecs.Meter()

        def metered(start: int, end: int) -> int | None:
            return cost(meter.input_at(start), meter.input_at(end))

        return "tar.gz", codecs.gunzip(blob, meter), metered
    for magic, (name, decode) in _SOLID.items():
        if head.startswith(magic):
            return name, decode(blob), _unknown
    return "tar", blob.chunks(), cost


class _StrictInfo(tarfile.TarInfo):
    """Raises on a missing or garbled header, which `tarfile` would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise Damaged(f"truncated, corrupt or not a tar archive: {error}") from error


def _members(stream: Stream, cost: Cost, limits: ReadLimits) -> Iterator[Member]:
    file = Blob(sys.maxsize, partial(_read, stream)).as_file()
    with codecs.failing_as_damaged(tarfile.TarError, ValueError, IndexError, RecursionError):
        archive = tarfile.TarFile(fileobj=file, tarinfo=_StrictInfo, errors="replace")
        for info in archive:
            if info.size < 0:
                raise Damaged(f"corrupt: {info.name} has a negative size")
            limits.spend(members=1, size=info.size)
            if info.isfile() or info.issym() or info.islnk():
                yield _member(archive, info, cost)
    # Read to the end, so that the codec verifies its checksum.
    for piece in stream.pieces(file.tell(), sys.maxsize):
        limits.spend(size=len(piece))
        if bytes(piece).strip(b"\0"):
            raise Damaged("corrupt: data follows the end of the tar archive")


def _member(archive: tarfile.TarFile, info: tarfile.TarInfo, outer: Cost) -> Member:
    name = info.name.removeprefix("./")

    def chunks() -> Iterator[bytes]:
        with codecs.failing_as_damaged(tarfile.TarError):
            yield from codecs.read_through(lambda: cast(IO[bytes], archive.extractfile(info)))

    def cost(start: int, end: int) -> int | None:
        return outer(info.offset_data + start, info.offset_data + end)

    if info.isfile():
        return Member(name, info.size, chunks, _unknown if info.issparse() else cost)
    target = info.linkname
    if info.islnk():  # A hard link is spelled from the root of the archive.
        target = posixpath.relpath(f"/{target}", f"/{posixpath.dirname(name)}")
    return Member(name, 0, lambda: iter(()), link_target=target)


def _read(stream: Stream, offset: int, count: int) -> bytes:
    if count > _LONGEST_READ:
        raise Damaged(f"corrupt: a tar header claims {count:,} bytes")
    return b"".join(stream.pieces(offset, offset + count))


def _unknown(start: int, end: int) -> None:
    return None
