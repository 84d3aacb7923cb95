"""Building a file from parts of others. Nothing is copied until it is read."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from relcon.artifacts.blob import Blob, Damaged


class BytePatch(NamedTuple):
    """Puts `content`, of any size, in place of the bytes from `start` to `end`."""

    start: int
    end: int
    content: Blob


def zeros(size: int) -> Blob:
    return Blob(size, lambda offset, count: bytes(count))


def joined(blobs: Iterable[Blob]) -> Blob:
    parts = [blob for blob in blobs if blob.size]
    starts = list(accumulate((part.size for part in parts), initial=0))

    def pieces(offset: int, end: int) -> Iterator[bytes]:
        for index in range(bisect_right(starts, offset) - 1, bisect_right(starts, end - 1)):
            skipped = max(offset - starts[index], 0)
            yield parts[index].peek(skipped, end - starts[index] - skipped)

    return Blob(starts[-1], lambda offset, count: b"".join(pieces(offset, offset + count)))


def patched(blob: Blob, patches: Iterable[BytePatch]) -> Blob:
    """Return the blob with the patches made. Raise `Damaged` if two overlap."""
    parts, position = [], 0
    for start, end, content in sorted(patches, key=lambda patch: patch[:2]):
        if start < position:
            raise Damaged(f"corrupt: two of its parts overlap at byte {start:,}")
        parts += [blob.part(position, start - position, "a part"), content]
        position = end
    blob.require(0, position, "a part")
    return joined([*parts, blob.part(position, blob.size - position, "a part")])
