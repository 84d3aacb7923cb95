"""Writing a zip again with new content for some members. Order, modes and times are kept."""

import base64
import csv
import io
import posixpath
import re
import stat
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from typing import BinaryIO, NamedTuple

from zlib_ng import zlib_ng

from relcon import activity
from relcon.artifacts.archives.spool import Stream
from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.parallel import in_threads
from relcon.shrink import deflating
from relcon.shrink.rewriting import Recipe
from relcon.shrink.source import InputArtifact

RECORD = re.compile(r"(.*/)?[^/]+\.dist-info/RECORD")

_EXTRA_HEADER = struct.Struct("<HH")
_ZIP64_EXTRA = 1
_UTF8_NAME = 0x800


class Content(NamedTuple):
    """A member's new bytes."""

    blob: Blob
    sha256: bytes


class _Block(NamedTuple):
    info: zipfile.ZipInfo
    data: bytes | None
    """None for a member that is copied as it is."""
    is_last: bool = True


def repack(
    source: InputArtifact, output: BinaryIO, contents: Mapping[str, Content], recipe: Recipe
) -> None:
    """Write the zip. An unchanged member is copied, unless deflating it again makes it smaller."""
    level, everything = recipe.deflate_level, recipe.deflates_everything
    with (
        Blob.open(source.path) as blob,
        zipfile.ZipFile(source.path) as old,
        zipfile.ZipFile(output, "w") as new,
    ):
        infos = old.infolist()
        ends = dict(pairwise(sorted({old.start_dir, *(info.header_offset for info in infos)})))
        todo = {
            info: contents[name].blob.size if name in contents else info.file_size
            for info in infos
            if (name := _name(info)) in contents or (everything and _can_deflate(old, info))
        }
        done, total = 0, sum(todo.values())

        def blocks(info: zipfile.ZipInfo) -> Iterator[_Block]:
            nonlocal done
            if info not in todo:
                yield _Block(info, None)
                return
            name, size = _name(info), todo[info]
            content = contents[name].blob if name in contents else source.members[name]
            stream = Stream(content.chunks())
            for start in range(0, size or 1, deflating.BLOCK):
                data = b"".join(stream.pieces(start, end := start + deflating.BLOCK))
                activity.progress("Packing", done := done + len(data), total, "B")
                yield _Block(info, data, end >= size)

        def pack(block: _Block) -> tuple[_Block, bytes]:
            if block.data is None or not (everything or block.info.compress_type):
                return block, block.data or b""
            return block, deflating.deflated(block.data, level, block.is_last)

        every_block = (block for info in infos for block in blocks(info))
        packed = in_threads(pack, every_block, lambda block: deflating.MEMORY * bool(block.data))
        for info, group in groupby(packed, lambda pair: pair[0].info):
            moved = _Verbatim.like(info, output.tell())
            if info in todo:
                is_deflated = everything or info.compress_type
                moved.compress_type = zipfile.ZIP_DEFLATED if is_deflated else zipfile.ZIP_STORED
                _write(output, moved, todo[info], group)
            is_no_gain = info not in todo or moved.compress_size >= info.compress_size
            if is_no_gain and _name(info) not in contents:
                moved = _Verbatim.like(info, output.seek(moved.header_offset))
                size = ends.get(info.header_offset, 0) - info.header_offset
                for chunk in blob.part(info.header_offset, size, info.filename).chunks():
                    activity.stop_if_cancelled()
                    output.write(chunk)
            # `zipfile` cannot add a member that is packed already, but can write its directory.
            new.filelist.append(moved)
        new.start_dir, new.comment = output.truncate(), old.comment


def updated_record(path: str, record: bytes, contents: Mapping[str, Content]) -> bytes:
    """Return a RECORD with the hashes and sizes of the changed files, and all else as it was."""
    lines = []
    for line, name, digest, _ in record_lines(path, record):
        if digest and (content := contents.get(name)):
            start, _, rest = line.rpartition(digest)
            size = re.sub(r"\d+", str(content.blob.size), rest, count=1)
            line = f"{start}{record_digest(content.sha256)}{size}"
        lines.append(line)
    return "".join(lines).encode(errors="surrogateescape")


def record_lines(path: str, record: bytes) -> Iterator[tuple[str, str, str, str]]:
    """Yield each line of the RECORD at `path`, and the path, hash and size that it states."""
    root = posixpath.dirname(posixpath.dirname(path))
    for number, line in enumerate(io.StringIO(record.decode(errors="surrogateescape"), ""), 1):
        try:
            name, digest, size, *_ = [*next(csv.reader([line.removeprefix("\ufeff")])), "", "", ""]
        except csv.Error as error:
            raise Damaged(f"line {number} of {path} is not CSV: {error}") from error
        yield line, posixpath.normpath(posixpath.join(root, name.replace("\\", "/"))), digest, size


def record_digest(sha256: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(sha256).decode().rstrip("=")


class _Verbatim(zipfile.ZipInfo):
    """Keeps the name's encoding. `zipfile` would use UTF-8, and contradict a copied header."""

    @classmethod
    def like(cls, info: zipfile.ZipInfo, offset: int) -> "_Verbatim":
        moved = cls()
        for field in zipfile.ZipInfo.__slots__:
            setattr(moved, field, getattr(info, field, None))
        moved.extra, moved.header_offset = b"".join(_extras(info.extra)), offset
        return moved

    def _encodeFilenameFlags(self) -> tuple[bytes, int]:  # noqa: N802
        encoding = "utf-8" if self.flag_bits & _UTF8_NAME else "cp437"
        return self.orig_filename.encode(encoding), self.flag_bits


def _name(info: zipfile.ZipInfo) -> str:
    return info.filename.replace("\\", "/")


def _can_deflate(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bool:
    is_plain = info.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    is_file = not (info.is_dir() or stat.S_ISLNK(info.external_attr >> 16))
    # Of several members with one name, only the last can be read by it.
    return is_plain and is_file and info.file_size > 0 and archive.getinfo(info.filename) is info


def _write(
    output: BinaryIO, info: zipfile.ZipInfo, size: int, blocks: Iterable[tuple[_Block, bytes]]
) -> None:
    """Write a member, and then its header again with the sizes and the CRC."""
    info.flag_bits &= _UTF8_NAME
    info.file_size, info.compress_size, info.CRC = size, 0, 0
    info.extract_version = zipfile.DEFAULT_VERSION
    needs_zip64 = size * 1.05 > zipfile.ZIP64_LIMIT
    output.write(info.FileHeader(needs_zip64))
    for block, packed in blocks:
        info.CRC = zlib_ng.crc32(block.data or b"", info.CRC)
        info.compress_size += output.write(packed)
    end = output.tell()
    output.seek(info.header_offset)
    output.write(info.FileHeader(needs_zip64))
    output.seek(end)


def _extras(extra: bytes) -> Iterator[bytes]:
    """Yield all but the zip64 field. `zipfile` adds it where needed, and uv refuses a stale one."""
    while len(extra) >= _EXTRA_HEADER.size:
        kind, size = _EXTRA_HEADER.unpack_from(extra)
        field, extra = extra[: _EXTRA_HEADER.size + size], extra[_EXTRA_HEADER.size + size :]
        if kind != _ZIP64_EXTRA:
            yield field
