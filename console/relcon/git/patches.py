"""What commits changed, in a form that shows whether one repeats or undoes another.

`git patch-id` ignores white space, so it takes a line inside a block for the same line after it.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from relcon import activity
from relcon.git.command import run_git
from relcon.git.objects import ObjectStore

_CORES = os.cpu_count() or 1
_COMMITS_PER_PROCESS = 50
"""The fewest commits that are worth another `git diff-tree`, which takes one core."""
_NEARLY_ALL = 0.9
"""The share of a change's lines that a revert must remove. Later work may rewrite the rest."""

_COMMIT = re.compile(rb"(?m)^([0-9a-f]{40,})\n")
_FILE = re.compile(rb"(?m)^diff --git ")
_BLOBS = re.compile(rb"\nindex (\w+)\.\.(\w+)")


@dataclass(frozen=True)
class Patch:
    """A commit's difference from its first parent, without line numbers."""

    files: frozenset[bytes] = frozenset()
    """The `a/path b/path` heading of each file."""
    before: tuple[bytes, ...] = ()
    after: tuple[bytes, ...] = ()
    """The changed lines with their files and neighbours. A binary file's id stands for its text."""

    @cached_property
    def inverse(self) -> "Patch":
        return Patch(self.files, self.after, self.before)

    @cached_property
    def added(self) -> set[bytes]:
        """The new lines, except those of only punctuation."""
        return self.gained.keys() - self.before

    @property
    def removed(self) -> set[bytes]:
        return self.inverse.added

    @cached_property
    def gained(self) -> Counter[bytes]:
        """How many more copies there are of each line, except those of only punctuation."""
        more = Counter(self.after) - Counter(self.before)
        return Counter({line: n for line, n in more.items() if re.search(rb"\w", line)})

    def touches(self, paths: Iterable[bytes]) -> bool:
        """Tell whether it changes a file that has the name of one of these, in any folder."""
        names = {path.rpartition(b"/")[2] for path in paths}
        return any(header.rpartition(b"/")[2] in names for header in self.files)

    def only_restores(self, earlier: Iterable["Patch"]) -> bool:
        """Tell whether nearly all that it adds is what these patches had removed."""
        lost = sum((patch.inverse.gained for patch in earlier), Counter[bytes]())
        return not self.gained or _mostly_in(self.gained, lost)

    def includes(self, other: "Patch") -> bool:
        """Tell whether it adds and removes all the lines that `other` does, in any place."""
        both = ((other, self), (other.inverse, self.inverse))
        return other.files <= self.files and all(a.gained <= b.gained for a, b in both)


def read_patches(
    objects: ObjectStore, ids: Iterable[str], *, whole_files: bool = False
) -> dict[str, Patch]:
    """Return the patches by commit. Roots and empty commits are left out."""
    # Git merges two edits only if a line lies between them, so a clean pick keeps one neighbour.
    context = "-U1000000" if whole_files else "-U1"
    return {id: _patch(text) for id, text in _diffs(objects, ids, context, "--full-index")}


def undone_by(revert: Patch, earlier: Mapping[str, Patch]) -> Iterator[str]:
    """Yield those of the `earlier` commits, given newest first, that the revert undoes.

    It must remove nearly all that a commit added, and in the same place.
    """
    taken, restored, near = revert.inverse.gained, revert.gained, Counter(revert.before)
    for id, patch in earlier.items():
        gained, lost = patch.gained, patch.inverse.gained
        is_gone = _mostly_in(gained, taken) if gained else _mostly_in(lost, restored)
        if is_gone and patch.files <= revert.files and _mostly_in(Counter(patch.after), near):
            yield id
            # What it had replaced, and the revert does not restore, may be an older commit's work.
            taken, restored = taken - gained + (lost - restored), restored - lost
            near.update(patch.before)


def _mostly_in(lines: Counter[bytes], others: Counter[bytes]) -> bool:
    return (lines & others).total() >= _NEARLY_ALL * lines.total() > 0


def changed_paths(objects: ObjectStore, ids: Iterable[str]) -> dict[str, frozenset[bytes]]:
    """Return each commit's changed paths, which are much cheaper to read than its patch."""
    # One core is left for Python, which reads the history meanwhile.
    listed = _diffs(objects, ids, "-r", "--name-only", cores=max(_CORES - 1, 1))
    return {id: frozenset(paths.splitlines()) for id, paths in listed}


def line_counts(objects: ObjectStore, ids: Iterable[str]) -> dict[str, tuple[int, int]]:
    """Return how many lines each commit added and removed."""
    counts = {}
    for id, text in _diffs(objects, ids, "--numstat", "--find-renames"):
        rows = re.findall(rb"(?m)^(\d+)\t(\d+)\t", text)
        counts[id] = sum(int(row[0]) for row in rows), sum(int(row[1]) for row in rows)
    return counts


def merges_with_edits(objects: ObjectStore, merges: Iterable[str]) -> set[str]:
    """Return the merges that contain lines which none of their parents has."""
    diffs = _diffs(objects, merges, "--cc", "--unified=0")
    return {id for id, text in diffs if b"\n@@@ " in text}


def _diffs(
    objects: ObjectStore, ids: Iterable[str], *options: str, cores: int = _CORES
) -> Iterator[tuple[str, bytes]]:
    """Yield what `git diff-tree` prints for each commit, sharing the work among `cores`."""
    lines = [f"{id}\n".encode() for id in ids]
    options = ("--stdin", "--diff-merges=first-parent", *options)
    diff = partial(run_git, objects.root, "diff-tree", *options)
    share = max(_COMMITS_PER_PROCESS, math.ceil(len(lines) / cores))
    batches = (b"".join(lines[start : start + share]) for start in range(0, len(lines), share))
    for printed in [activity.start(partial(diff, stdin=batch)) for batch in batches]:
        parts = _COMMIT.split(printed())
        yield from zip(map(bytes.decode, parts[1::2]), parts[2::2], strict=True)


def _patch(text: bytes) -> Patch:
    files, before, after = [], [], []
    for section in _FILE.split(text)[1:]:
        header, _, hunks = section.partition(b"\n@@")
        files.append(name := header.partition(b"\n")[0])
        lines = hunks.split(b"\n")[1:]
        if not hunks and (blobs := _BLOBS.search(header)):
            lines = [b"-" + blobs[1], b"+" + blobs[2]]
        before += [name, *(line[1:] for line in lines if line.startswith((b" ", b"-")))]
        after += [name, *(line[1:] for line in lines if line.startswith((b" ", b"+")))]
    return Patch(frozenset(files), tuple(before), tuple(after))
