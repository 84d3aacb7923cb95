"""Wheels, .conda packages and other zips."""

import stat
import struct
import zipfile
from collections.abc import Iterator
from functools import partial

from relcon.artifacts.archives import codecs
from relcon.artifacts.archives.limits import ReadLimits, require_members
from relcon.artifacts.archives.member import Archive, Cost, Member
from relcon.artifacts.archives.spool import Stream
from relcon.artifacts.blob import Blob, Damaged, naming
from relcon.errors import RelconError

MAGICS = (b"PK\x03\x04", b"PK\x05\x06")

_LOCAL_HEADER = struct.Struct("<4s22xHH")
_ZIP64_END = struct.Struct("<4s28xQ")
_TAIL = 1 << 17
_ENCRYPTED = 0x1
_ZSTD = 93
_LONGEST_LINK = 4096
_ERRORS = (zipfile.BadZipFile, NotImplementedError, ValueError, struct.error, OSError)


def read(blob: Blob, cost: Cost, limits: ReadLimits) -> Archive:
    require_members(_stated_count(blob))
    try:
        archive = zipfile.ZipFile(blob.as_file())
    except _ERRORS as error:
        raise Damaged(f"truncated or corrupt: the zip has no valid directory ({error})") from error
    infos = archive.infolist()
    limits.spend(members=len(infos), size=sum(info.file_size for info in infos))
    if sum(info.compress_size for info in infos) > blob.size:
        raise Damaged("corrupt: its members overlap")
    members = [_member(blob, archive, info, cost) for info in infos if info.filename[-1:] != "/"]
    is_conda = "metadata.json" in archive.NameToInfo and any(
        member.name.startswith("pkg-") for member in members
    )
    return Archive("conda" if is_conda else "zip", members)


def data_offset(blob: Blob, info: zipfile.ZipInfo) -> int:
    """Return where a member's compressed bytes start."""
    magic, name, extra = blob.unpack(_LOCAL_HEADER, info.header_offset, "its header")
    if magic != MAGICS[0]:
        raise Damaged("corrupt: its header is not where the zip's directory says")
    return int(info.header_offset + _LOCAL_HEADER.size + name + extra)


def _member(blob: Blob, archive: zipfile.ZipFile, info: zipfile.ZipInfo, outer: Cost) -> Member:
    packed = _Packed(blob, archive, info, outer)
    target = None
    if stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK:
        with naming(info.filename):
            content = Stream(packed.chunks()).pieces(0, _LONGEST_LINK)
            target = b"".join(content).decode(errors="replace")
    name = info.filename.replace("\\", "/")
    return Member(name, info.file_size, packed.chunks, packed.cost, target, info.CRC, packed.want)


class _Packed:
    """Decompresses one member, and gives the packed size of its parts."""

    __slots__ = ("_archive", "_blob", "_info", "_meter", "_outer", "_start")

    def __init__(
        self, blob: Blob, archive: zipfile.ZipFile, info: zipfile.ZipInfo, outer: Cost
    ) -> None:
        self._blob, self._archive, self._info, self._outer = blob, archive, info, outer
        self._meter: codecs.Meter | None = None
        self._start = 0

    def chunks(self) -> Iterator[bytes]:
        info = self._info
        if info.flag_bits & _ENCRYPTED:
            raise RelconError("it is encrypted")
        self._start = data_offset(self._blob, info)
        data = self._blob.part(self._start, info.compress_size, "its data")
        if info.compress_type == zipfile.ZIP_STORED:
            yield from data.chunks()
        elif info.compress_type == zipfile.ZIP_DEFLATED:
            self._meter = codecs.Meter()
            yield from codecs.inflate(data, info.file_size, self._meter)
        elif info.compress_type == _ZSTD:
            yield from codecs.unzstd(data)
        else:
            with codecs.failing_as_damaged(*_ERRORS):
                yield from codecs.read_through(partial(self._archive.open, info))

    def want(self, offset: int) -> None:
        if self._meter:
            self._meter.wanted = offset

    def cost(self, start: int, end: int) -> int | None:
        if (start, end) == (0, self._info.file_size):
            first, last = 0, self._info.compress_size
        elif self._info.compress_type == zipfile.ZIP_STORED:
            first, last = start, end
        elif self._meter:
            # The last bytes of a stream may produce nothing, and are still the member's.
            at_end = end == self._info.file_size
            first = self._meter.input_at(start)
            last = self._info.compress_size if at_end else self._meter.input_at(end)
        else:
            return None
        return self._outer(self._start + first, self._start + last)


def _stated_count(blob: Blob) -> int:
    """Return a zip64's number of members, so that it can be refused before its directory loads."""
    tail = blob.peek(max(0, blob.size - _TAIL), _TAIL)
    end = tail.rfind(b"PK\x05\x06")
    # The zip64 record, of 56 bytes, and its locator, of 20, come right before the plain record.
    if end < 76:
        return 0
    magic, count = _ZIP64_END.unpack_from(tail, end - 76)
    return int(count) if magic == b"PK\x06\x06" else 0
