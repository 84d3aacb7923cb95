"""Streaming decompression. For deflate, it also records how much input each output took."""

import lzma
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import IO, Any, cast

from zlib_ng import zlib_ng

from relcon.artifacts.blob import CHUNK, Blob, Damaged

# Recording every 4 KiB of input predicts a wheel's size within 1%; every 64 KiB, within 6%.
_DEFLATE_STEP = 4096
_STRIDE, _SLACK = 1 << 16, 64
# ISA-L is a fifth faster on data that deflate at least halved, and no faster on the rest. But it
# decodes up to 32 KiB more than it is asked for, so it approaches an offset in shrinking steps.
# That blurs packed sizes a little, so small members do not use it.
_WORTH_ISAL, _ISAL_LEAD, _LEAST_STEP, _EXPANSION = 64 << 20, 48 << 10, 2048, 12
# Only the size of the input bounds zstd's output, which can be 32,000 times as large.
_ZSTD_STEP = 1024
_STOPS_SHORT = "truncated: the compressed data stops short"
_ZLIB_ERROR = cast(type[Exception], zlib_ng.error)  # Its stub calls it an instance.


class Meter:
    """Maps offsets in the output to offsets in the input, as far as inflating has come."""

    def __init__(self) -> None:
        self._inputs, self._outputs = array("q", [0]), array("q", [0])
        self.wanted = 0
        """The next offset in the output at which a packed size is needed."""

    def record(self, consumed: int, produced: int) -> None:
        self._inputs.append(consumed)
        self._outputs.append(produced)

    def input_at(self, offset: int) -> int:
        """Return how much input gave the output up to `offset`.

        Between two records, each side is assumed to compress like the step next to it, because an
        entry often ends where the data changes from one kind to another.
        """
        if not (step := bisect_left(self._outputs, offset)):
            return 0
        start, end = self._inputs[step - 1], self._inputs[step]
        before, after = offset - self._outputs[step - 1], self._outputs[step] - offset
        share = before / (before + after)
        if 1 < step < len(self._outputs) - 2:  # The last step is too short to tell a rate.
            weight = before * self._rate(step - 1)
            share = weight / (weight + after * self._rate(step + 1))
        return start + int((end - start) * share)

    def _rate(self, step: int) -> float:
        """Return the input that a byte of output took in a step."""
        consumed = self._inputs[step] - self._inputs[step - 1]
        return max(consumed, 1) / max(self._outputs[step] - self._outputs[step - 1], 1)


def inflate(blob: Blob, size: int, meter: Meter) -> Iterator[bytes]:
    """Inflate raw deflate data, as in a zip, which should give `size` bytes.

    Small steps are precise but slow. So it takes large ones up to the offset that the reader wants
    next, stops exactly there, and takes small ones only through what is read.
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


def read_through(opener: Callable[[], IO[bytes]]) -> Iterator[bytes]:
    """Yield the content of a decompressing file from the standard library."""
    with failing_as_damaged(EOFError, OSError, lzma.LZMAError), opener() as file:
        yield from iter(partial(file.read, CHUNK), b"")


@contextmanager
def failing_as_damaged(*errors: type[Exception]) -> Iterator[None]:
    """Raise these errors as `Damaged`, except those with an errno, which are the system's fault."""
    try:
        yield
    except errors as error:
        if getattr(error, "errno", None):
            raise
        raise Damaged(f"truncated or corrupt: {error}") from error


def _decode(
    blob: Blob, new_decoder: Callable[[], Any], step: int, meter: Meter | None = None
) -> Iterator[bytes]:
    """Decompress concatenated streams as one. Zeros after the last are padding."""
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
