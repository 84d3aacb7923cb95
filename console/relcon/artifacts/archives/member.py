"""One file of an artifact."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile

from relcon.artifacts.archives.spool import Spool
from relcon.artifacts.blob import Damaged
from relcon.units import MIB

Cost = Callable[[int, int], int | None]
"""Gives the packed size of the bytes between two offsets, or None if they have none."""

_IN_MEMORY = 8 * MIB


def uncompressed_cost(start: int, end: int) -> int:
    return end - start


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int
    chunks: Callable[[], Iterator[bytes]]
    cost: Cost = uncompressed_cost
    """Valid only for the part of the member that has been read."""
    link_target: str | None = None
    checksum: int | None = None
    """The CRC-32 that the archive states."""
    want: Callable[[int], None] = lambda offset: None
    """Tells `chunks` that no cost will be asked for before this offset."""

    @contextmanager
    def open(self, *, sparse: bool = False) -> Iterator[Spool]:
        """Give the content. Leaving the block reads the rest, and verifies its size and CRC."""
        with SpooledTemporaryFile(_IN_MEMORY) as store:
            spool = Spool(self.chunks(), self.size, store, sparse, self.want)
            yield spool
            spool.drain()
        if self.checksum not in (None, spool.checksum):
            raise Damaged("corrupt: its CRC is not the one that the archive states")


@dataclass(frozen=True)
class Archive:
    format: str
    members: list[Member] | Iterator[Member]
    """A list can be read in any order and in parallel. An iterator must be read in order."""
