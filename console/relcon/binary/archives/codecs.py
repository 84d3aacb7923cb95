"""Decompression as a stream of chunks, noting for deflate what each stretch of output cost."""

import bz2
import contextvars
import lzma
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import IO, Protocol

from zlib_ng import zlib_ng

from relcon.binary.blob import CHUNK, Blob, Damaged

# Input is credited to the output that it produced. In steps of 4 KiB that predicts a wheel's size
# within 1%; in steps of 64 KiB, within 6%.
_DEFLATE_STEP = 4096
# The step is all that bounds the output, and zstd can expand 32,000 times.
_ZSTD_STEP = 1024
_CHUNKS_AHEAD = 2


class Meter:
    """Maps offsets in the output to offsets in the input, as far as inflating has come."""

    def __init__(self, input_size: int) -> None:
        self._input_size = input_size
        self.outputs = array("q", [0])
        """How much had come out after each step."""

    def input_at(self, offset: int) -> int:
        if not (step := bisect_left(self.outputs, offset)):
            return 0
        before, after = self.outputs[step - 1], self.outputs[step]
        start = (step - 1) * _DEFLATE_STEP
        width = min(_DEFLATE_STEP, self._input_size - start)
        return start + width * (offset - before) // (after - before)


class _Decoder(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: memoryview, /) -> bytes: ...


def inflate(blob: Blob, meter: Meter, *, gzip: bool = False) -> Iterator[bytes]:
    window = 16 + zlib_ng.MAX_WBITS if gzip else -zlib_ng.MAX_WBITS
    decoder = partial(zlib_ng.decompressobj, window)
    with failing_as_damaged(zlib_ng.error):  # type: ignore[arg-type]  # Its stub is mistaken.
        yield from _decode(blob, decoder, _DEFLATE_STEP, meter.outputs.append)


def unzstd(blob: Blob) -> Iterator[bytes]:
    import zstandard  # Few artifacts need it.

    decoder = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj
    with failing_as_damaged(zstandard.ZstdError):
        yield from _decode(blob, decoder, _ZSTD_STEP, lambda produced: None)


def unxz(blob: Blob) -> Iterator[bytes]:
    return read_through(partial(lzma.LZMAFile, blob.as_file()))


def bunzip(blob: Blob) -> Iterator[bytes]:
    return read_through(partial(bz2.BZ2File, blob.as_file()))


def read_through(opener: Callable[[], IO[bytes]]) -> Iterator[bytes]:
    """The chunks of one of the standard library's decompressing files."""
    with failing_as_damaged(EOFError, OSError, lzma.LZMAError), opener() as file:
        yield from iter(partial(file.read, CHUNK), b"")


@contextmanager
def failing_as_damaged(*errors: type[Exception]) -> Iterator[None]:
    """A failure of the system, which has an errno, is no fault of the artifact."""
    try:
        yield
    except errors as error:
        if getattr(error, "errno", None):
            raise
        raise Damaged(f"truncated or corrupt: {error}") from error


@contextmanager
def ahead(chunks: Iterator[bytes]) -> Iterator[Iterator[bytes]]:
    """The same chunks, with the next few being made in another thread meanwhile."""
    fetch = partial(contextvars.copy_context().run, next, chunks, b"")
    with ThreadPoolExecutor(1) as thread:
        coming = [thread.submit(fetch) for _ in range(_CHUNKS_AHEAD)]

        def take() -> bytes:
            coming.append(thread.submit(fetch))
            return coming.pop(0).result()

        yield iter(take, b"")


def _decode(
    blob: Blob, new_decoder: Callable[[], _Decoder], step: int, record: Callable[[int], object]
) -> Iterator[bytes]:
    """Streams that follow one another are one stream, and zeros after the last are padding."""
    decoder, produced, due = new_decoder(), 0, CHUNK
    pieces: list[bytes] = []
    for chunk in (memoryview(chunk) for chunk in blob.chunks()):
        for offset in range(0, len(chunk), step):
            data = chunk[offset : offset + step]
            while not decoder.eof or any(data):
                decoder = new_decoder() if decoder.eof else decoder
                pieces.append(piece := decoder.decompress(data))
                produced += len(piece)
                if not decoder.eof:
                    break
                data = memoryview(decoder.unused_data)
            record(produced)
            if produced >= due:
                yield b"".join(pieces)
                pieces, due = [], produced + CHUNK
    if not decoder.eof:
        raise Damaged("truncated: the compressed data stops short")
    if rest := b"".join(pieces):
        yield rest
