"""Bytes that are read by offset, wherever they are kept."""

import io
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from relcon.errors import RelconError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

CHUNK = 1 << 19


class Damaged(RelconError):
    """The bytes are not what they claim to be. `naming` adds the name of their file."""


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put the name of a file or member before any error about its content."""
    try:
        yield
    except RelconError as error:
        raise type(error)(f"{name}: {error}") from error


class Blob:
    """A read-only run of bytes. It has no cursor, so threads can share one that is on disk."""

    def __init__(self, size: int, reader: Callable[[int, int], bytes]) -> None:
        self.size = size
        self._reader = reader

    @staticmethod
    def of(data: bytes | bytearray) -> "Blob":
        return Blob(len(data), lambda offset, count: bytes(data[offset : offset + count]))

    @staticmethod
    def of_file(file: BinaryIO) -> "Blob":
        """Wrap an open file on disk. Its write buffer must be empty."""
        descriptor = file.fileno()
        size = os.fstat(descriptor).st_size
        return Blob(size, lambda offset, count: os.pread(descriptor, count, offset))

    @staticmethod
    @contextmanager
    def open(path: Path) -> Iterator["Blob"]:
        with path.open("rb", buffering=0) as file:
            yield Blob.of_file(file)

    def peek(self, offset: int, count: int) -> bytes:
        """Return `count` bytes, or fewer at the end."""
        count = min(count, self.size - offset)
        return self._reader(offset, count) if count > 0 else b""

    def skim(self, offset: int, count: int) -> bytes:
        """Like `peek`, for bytes that are needed only once, so that a spool need not keep them."""
        return self.peek(offset, count)

    def read(self, offset: int, count: int, what: str) -> bytes:
        """Return exactly `count` bytes. `what` names them in the error if they are missing."""
        self.require(offset, count, what)
        if len(data := self.peek(offset, count)) < count:
            raise Damaged("it shrank while it was being read")
        return data

    def unpack(self, layout: struct.Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def require(self, offset: int, count: int, what: str) -> None:
        if offset < 0 or offset + count > self.size:
            raise Damaged(
                f"truncated or corrupt: {what} ends at byte {offset + count:,} of {self.size:,}"
            )

    def part(self, offset: int, size: int, what: str) -> "Blob":
        self.require(offset, size, what)
        return Blob(size, lambda start, count: self._reader(offset + start, count))

    def chunks(self) -> Iterator[bytes]:
        return (self.peek(offset, CHUNK) for offset in range(0, self.size, CHUNK))

    def is_all_zeros(self) -> bool:
        return all(chunk.count(0) == len(chunk) for chunk in self.chunks())

    def as_file(self, *, buffered: bool = False) -> BinaryIO:
        """Return a seekable file. Without a buffer, it reads no further than it is asked to."""
        return io.BufferedReader(_Cursor(self)) if buffered else cast(BinaryIO, _Cursor(self))


class _Cursor(io.RawIOBase):
    def __init__(self, blob: Blob) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (position := offset + (0, self._position, self._blob.size)[whence]) < 0:
            raise OSError("seek before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        data = self._blob.peek(self._position, self._blob.size if size < 0 else size)
        self._position += len(data)
        return data

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)
