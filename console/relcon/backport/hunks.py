"""The conflicts in one file: their two sides, and the file with one of them resolved."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

Side = Literal["ours", "theirs", "both"]
"""Ours is the branch as it stands, and theirs is the commit that is being picked."""

_CONTEXT_LINES = 3
_NO_MARKERS = (
    "It is deleted or renamed on one side, or is not text. "
    "Edit or delete it, or keep it as it is with `git add`."
)


@dataclass(frozen=True)
class ConflictHunk:
    """One place where a file conflicts, or the whole file if it has no markers."""

    path: str
    line: int | None
    """None where the file has no markers: one side deleted it, or it is not text."""
    text: str
    ours: str = ""
    theirs: str = ""
    before: str = ""
    after: str = ""
    """With `before`, a few lines of context."""
    markers: tuple[int, ...] = ()
    """The numbers of its marker lines. Empty if an edit has left only some of them."""

    @property
    def choices(self) -> tuple[Side, ...]:
        if self.markers:
            return "ours", "theirs", "both"
        return () if self.line else ("ours", "theirs")

    def resolved(self, content: bytes, side: Side) -> bytes:
        """Return the file's content with this hunk resolved."""
        lines = io.BytesIO(content).readlines()
        ours, theirs = _sides(lines, self.markers)
        kept = {"ours": ours, "theirs": theirs, "both": ours + theirs}[side]
        return b"".join(lines[: self.markers[0] - 1] + kept + lines[self.markers[-1] :])


def hunks_of(path: str, content: bytes, markers: Sequence[int]) -> Iterator[ConflictHunk]:
    """Yield a file's conflicts, given the numbers of the lines that look like markers."""
    if not markers:
        yield ConflictHunk(path, None, _NO_MARKERS)
    lines = io.BytesIO(content).readlines()
    ends = [at for at, line in enumerate(markers, 1) if lines[line - 1].startswith(b">")]
    for start, end in pairwise(dict.fromkeys([0, *ends, len(markers)])):
        own = tuple(markers[start:end])
        first, last = own[0] - 1, own[-1]
        is_whole = b"".join(lines[line - 1][:1] for line in own) in (b"<=>", b"<|=>")
        parts = (
            lines[first:last],
            *(_sides(lines, own) if is_whole else ([], [])),
            lines[max(first - _CONTEXT_LINES, 0) : first],
            lines[last : last + _CONTEXT_LINES],
        )
        text, ours, theirs, before, after = (b"".join(p).decode(errors="replace") for p in parts)
        yield ConflictHunk(path, own[0], text, ours, theirs, before, after, own if is_whole else ())


def _sides(lines: list[bytes], markers: Sequence[int]) -> tuple[list[bytes], list[bytes]]:
    return lines[markers[0] : markers[1] - 1], lines[markers[-2] : markers[-1] - 1]
