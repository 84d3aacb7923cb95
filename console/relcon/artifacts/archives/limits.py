"""Limits on how much relcon reads. They are far above what any real release holds."""

import threading

from relcon.errors import RelconError
from relcon.units import GIB, format_size

MOST_MEMBERS = 250_000
DEEPEST_NESTING = 4
LARGEST_EXPANSION = 64 * GIB


class ReadLimits:
    """Counts the members and stated sizes of an artifact, with all the archives inside it."""

    def __init__(self) -> None:
        self._members = self._size = 0
        self._lock = threading.Lock()

    def spend(self, *, members: int = 0, size: int = 0) -> None:
        with self._lock:
            self._members += members
            self._size += size
        require_members(self._members)
        if self._size > LARGEST_EXPANSION:
            raise RelconError(f"it expands past the limit of {format_size(LARGEST_EXPANSION)}")


def require_members(count: int) -> None:
    if count > MOST_MEMBERS:
        raise RelconError(f"it has more than the limit of {MOST_MEMBERS:,} members")


def require_depth(depth: int) -> None:
    if depth > DEEPEST_NESTING:
        raise RelconError(f"archives are nested deeper than the limit of {DEEPEST_NESTING}")
