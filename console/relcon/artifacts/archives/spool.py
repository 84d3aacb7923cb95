"""Reading a stream by offset."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterator
from typing import IO

from zlib_ng import zlib_ng

from relcon import activity
from relcon.artifacts.blob import CHUNK, Blob, Damaged
from relcon.errors import RelconError

SHORT_JUMP = 4096

_ZEROS = bytes(CHUNK)


def no_room(error: OSError) -> RelconError:
    problem = f"cannot write a temporary file: {error.strerror}"
    return RelconError(problem, "Point TMPDIR at a folder with room.")


class Stream:
    """Chunks that can be asked for by offset, as long as the offsets go forward."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.chunk, self.start, self.end = b"", 0, 0

    def pieces(self, start: int, end: int) -> Iterator[memoryview]:
        """Yield the bytes from `start` to `end`, or to the end of the stream."""
        if start < self.start:
            raise Damaged("corrupt: its members overlap")
        while start < end and self._reach(start):
            piece = memoryview(self.chunk)[start - self.start : end - self.start]
            yield piece
            start += len(piece)

    def _reach(self, offset: int) -> bool:
        while offset >= self.end:
            if not (chunk := next(self._chunks, b"")):
                return False
            self.chunk, self.start, self.end = chunk, self.end, self.end + len(chunk)
        return True


class Spool(Blob):
    """A stream of known size that can be read anywhere, since it copies its bytes to `store`.

    A sparse spool copies only what was read, and short gaps. The rest reads as zeros afterwards.
    That suits CUDA libraries: they are mostly device code, and sizing it needs only its headers.
    """

    def __init__(
        self,
        chunks: Iterator[bytes],
        size: int,
        store: IO[bytes],
        sparse: bool,
        want: Callable[[int], None] = lambda offset: None,
    ) -> None:
        super().__init__(size, self._fetch)
        self.checksum = 0
        """The CRC-32 of the stream so far."""
        self.unread = self._checked(chunks)
        """The rest of the stream. What is taken from it directly is verified, but not kept."""
        self._stream, self._want = Stream(self.unread), want
        self._store, self._sparse = store, sparse
        # Runs of kept bytes lie back to back. Each has a place in the store and an offset here.
        self._places, self._offsets = array("q", [0]), array("q", [0])
        self._stored = self._kept = 0

    def skim(self, offset: int, count: int) -> bytes:
        end = offset + count
        if not self._sparse or end - max(offset, self._kept) <= SHORT_JUMP:
            return self.peek(offset, count)
        self.peek(offset - 1, 1)  # The header before them is kept.
        if offset < self._stream.start:
            return self.peek(offset, count)
        self._want(end)
        return b"".join(self._stream.pieces(offset, end))

    def drain(self) -> None:
        """Read to the end, keeping nothing more."""
        self._want(self.size)
        for _ in self.unread:
            pass

    def _checked(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        seen = 0
        for chunk in chunks:
            activity.stop_if_cancelled()
            if (seen := seen + len(chunk)) > self.size:
                raise Damaged(f"corrupt: it holds more than its stated {self.size:,} bytes")
            self.checksum = zlib_ng.crc32(chunk, self.checksum)
            yield chunk
        if seen < self.size:
            raise Damaged(f"truncated: it holds {seen:,} of its stated {self.size:,} bytes")

    def _fetch(self, offset: int, count: int) -> bytes:
        stream, end = self._stream, offset + count
        if end > self._kept:
            self._keep(offset, end)
        if offset >= stream.start:
            return stream.chunk[offset - stream.start : end - stream.start]
        return self._recall(offset, end)

    def _keep(self, start: int, end: int) -> None:
        self._want(start)
        if self._sparse and start - self._kept > SHORT_JUMP:
            self._jump_to(start)
        for piece in self._stream.pieces(self._kept, end):
            if len(piece) > SHORT_JUMP and _ZEROS.startswith(piece):
                self._jump_to(self._kept + len(piece))
            else:
                self._write(piece)

    def _jump_to(self, offset: int) -> None:
        self._places.append(self._stored)
        self._offsets.append(offset)
        self._kept = offset

    def _write(self, piece: memoryview) -> None:
        try:
            self._store.write(piece)
        except OSError as error:
            raise no_room(error) from error
        self._stored += len(piece)
        self._kept += len(piece)

    def _recall(self, start: int, end: int) -> bytes:
        pieces, run = [], bisect_right(self._offsets, start) - 1
        while start < end:
            last = run + 1 == len(self._offsets)
            place = self._places[run] + start - self._offsets[run]
            count = (end if last else min(end, self._offsets[run + 1])) - start
            kept = count if last else max(0, min(count, self._places[run + 1] - place))
            self._store.seek(place)
            pieces.append(self._store.read(kept).ljust(count, b"\0"))
            start, run = start + count, run + 1
        self._store.seek(self._stored)
        return b"".join(pieces)
