"""Decompression as a stream of chunks, noting for deflate what each stretch of output cost."""

import bz2
import lzma
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import IO, Any, Protocol, cast

from zlib_ng import zlib_ng

from relcon.artifacts.blob import CHUNK, Blob, Damaged

# Input is credited to the output that it produced. In steps of 4 KiB that predicts a wheel's size
# within 1%; in steps of 64 KiB, within 6%.
_DEFLATE_STEP = 4096
_STRIDE, _SLACK = 1 << 16, 64
# ISA-L is a fifth quicker on data that deflate at least halved, and no quicker on the rest. But it
# decodes up to 32 KiB more than it is asked for. So it nears an offset in shrinking steps of
# input, which blurs costs a little: small members do without it.
_WORTH_ISAL, _ISAL_LEAD, _LEAST_STEP, _EXPANSION = 64 << 20, 48 << 10, 2048, 12
# The step is all that bounds the output, and zstd can expand 32,000 times.
_ZSTD_STEP = 1024
_STOPS_SHORT = "truncated: the compressed data stops short"
_ZLIB_ERROR = cast(type[Exception], zlib_ng.error)  # Its stub calls it an instance.


class Meter:
    """Maps offsets in the output to offsets in the input, as far as inflating has come."""

    def __init__(self) -> None:
        self._inputs, self._outputs = array("q", [0]), array("q", [0])
        self.wanted = 0
        """The next offset whose cost matters."""

    def record(self, consumed: int, produced: int) -> None:
        self._inputs.append(consumed)
        self._outputs.append(produced)

    def input_at(self, offset: int) -> int:
        """Return how much input gave the output up to `offset`.

        Within a step, each side is taken to compress as its neighbour does: an entry often ends
        where the data turns from one kind to another.
        """
        if not (step := bisect_left(self._outputs, offset)):
            return 0
        start, end = self._inputs[step - 1], self._inputs[step]
        before, after = offset - self._outputs[step - 1], self._outputs[step] - offset
        share = before / (before + after)
        if 1 < step < len(self._outputs) - 2:  # The last step is a stub, and says little.
            weight = before * self._rate(step - 1)
            share = weight / (weight + after * self._rate(step + 1))
        return start + int((end - start) * share)

    def _rate(self, step: int) -> float:
        """Return the input that a byte of output took in a step."""
        consumed = self._inputs[step] - self._inputs[step - 1]
        return max(consumed, 1) / max(self._outputs[step] - self._outputs[step - 1], 1)


class _Decoder(Protocol):
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: memoryview, /) -> bytes: ...


def inflate(blob: Blob, size: int, meter: Meter) -> Iterator[bytes]:
    """Inflate raw deflate, as in a zip, which should give `size` bytes.

    Small steps are slower. So it strides to the offset that the reader wants next,
    stops exactly there, and takes small steps only through what is read.
    """
    library, lead = cast(Any, zlib_ng), 0
    if _WORTH_ISAL <= blob.size <= size // 2:
        with suppress(ImportError):  # It has no wheels for some CPUs.
            library, lead = import_module("isal.isal_zlib"), _ISAL_LEAD
    decoder = library.decompressobj(-zlib_ng.MAX_WBITS)
    chunks, data, consumed, produced = blob.chunks(), memoryview(b""), 0, 0
    while not decoder.eof:
        data = data or memoryview(next(chunks, b""))
        if (gap := meter.wanted - produced - lead) > 0:
            # The decoder copies the input that it leaves, so it gets little more than it can use.
            fed, most = data[: min(gap + _SLACK, _STRIDE)], min(gap, CHUNK)
        elif gap + lead > 0:
            fed, most = data[: max(_LEAST_STEP, (gap + lead) // _EXPANSION)], CHUNK
        else:
            fed, most = data[:_DEFLATE_STEP], CHUNK
        try:
            piece = decoder.decompress(fed, most)
        except library.error as error:
            raise Damaged(f"truncated or corrupt: {error}") from error
        used = len(fed) - len(decoder.unconsumed_tail)
        data, consumed, produced = data[used:], consumed + used, produced + len(piece)
        if piece:
            meter.record(consumed, produced)
            yield piece
        elif not fed and not decoder.eof:
            raise Damaged(_STOPS_SHORT)


def gunzip(blob: Blob, meter: Meter) -> Iterator[bytes]:
    decoder = partial(zlib_ng.decompressobj, 16 + zlib_ng.MAX_WBITS)
    with failing_as_damaged(_ZLIB_ERROR):
        yield from _decode(blob, decoder, _DEFLATE_STEP, meter)


def unzstd(blob: Blob) -> Iterator[bytes]:
    import zstandard  # Few artifacts need it.

    decoder = zstandard.ZstdDecompressor(max_window_size=1 << 31).decompressobj
    with failing_as_damaged(zstandard.ZstdError):
        yield from _decode(blob, decoder, _ZSTD_STEP)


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


def _decode(
    blob: Blob, new_decoder: Callable[[], _Decoder], step: int, meter: Meter | None = None
) -> Iterator[bytes]:
    """Streams that follow one another are one stream, and zeros after the last are padding."""
    decoder, consumed, produced, due = new_decoder(), 0, 0, CHUNK
    pieces: list[bytes] = []
    for chunk in (memoryview(chunk) for chunk in blob.chunks()):
        for offset in range(0, len(chunk), step):
            data = chunk[offset : offset + step]
            consumed += len(data)
            while not decoder.eof or any(data):
                decoder = new_decoder() if decoder.eof else decoder
                pieces.append(piece := decoder.decompress(data))
                produced += len(piece)
                if not decoder.eof:
                    break
                data = memoryview(decoder.unused_data)
            if meter:
                meter.record(consumed, produced)
            if produced >= due:
                yield b"".join(pieces)
                pieces, due = [], produced + CHUNK
    if not decoder.eof:
        raise Damaged(_STOPS_SHORT)
    if rest := b"".join(pieces):
        yield rest
