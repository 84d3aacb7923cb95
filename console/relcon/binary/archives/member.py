"""One file of an artifact."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from relcon.binary.archives.codecs import ahead
from relcon.binary.archives.spool import Spool
from relcon.binary.blob import Damaged
from relcon.units import MIB

Cost = Callable[[int, int], int | None]
"""What the bytes from one offset to another take in the artifact; None if there is no telling."""

_IN_MEMORY = 8 * MIB


def at_face_value(start: int, end: int) -> int:
    return end - start


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    chunks: Callable[[], Iterator[bytes]]
    cost: Cost = at_face_value
    """Known once the member has been read."""
    link_target: str | None = None
    checksum: int | None = None
    """The CRC-32 that the archive states."""

    @contextmanager
    def open(self, *, sparse: bool = False) -> Iterator[Spool]:
        """The content. Leaving the block reads the rest and verifies it."""
        source = (ahead if self.size > _IN_MEMORY else nullcontext)(self.chunks())
        with SpooledTemporaryFile(_IN_MEMORY) as store, source as chunks:
            spool = Spool(chunks, self.size, store, sparse)
            yield spool
            spool.drain()
        if self.checksum not in (None, spool.checksum):
            raise Damaged("corrupt: its CRC is not the one that the archive states")


@dataclass(frozen=True)
class Archive:
    format: str
    members: list[Member] | Iterator[Member]
    """A list can be read in any order and in parallel; an iterator, only as it goes."""
