"""The lines that were recently deleted from some files."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from relcon.git.command import run_git
from relcon.git.environment import is_checkout

_PATCH = ("--unified=0", "--full-index", "--relative")
_FILE_DIFF = re.compile(
    r"(?m)^index ([0-9a-f]+)\.\..*\n--- a/(.*?)\t?\n\+\+\+ .*\n((?:[-+@\\].*\n)*)"
)


class Deletion(NamedTuple):
    root: Path
    path: str
    blob: str
    lines: str

    def before(self) -> bytes:
        """Return the file as it was while it still had the lines."""
        return _blob(self.root, self.blob)


def deletions(root: Path, paths: Sequence[str], commits: int, days: int) -> Iterator[Deletion]:
    """Yield the lines deleted in the worktree, or within that many commits and days of HEAD."""
    if not is_checkout(root):
        return
    walk = ("--first-parent", "--timestamp", "--parents", f"--max-count={commits}")
    listed = run_git(root, "rev-list", *walk, "--ignore-missing", "HEAD", "--")
    if not (log := [line.split() for line in listed.splitlines()]):
        return
    oldest = int(log[0][0]) - days * 86_400
    recent = takewhile(lambda fields: int(fields[0]) >= oldest, log[:-1])
    pairs = b"".join(b" ".join(fields[1:3]) + b"\n" for fields in recent)
    within = ["--", *(f":(literal){path}" for path in paths)]
    changes = run_git(root, "diff-index", *_PATCH, "HEAD", *within)
    changes += run_git(root, "diff-tree", "--stdin", *_PATCH, *within, stdin=pairs)
    for blob, path, lines in _FILE_DIFF.findall(os.fsdecode(changes)):
        yield Deletion(root, path, blob, "\n".join(re.findall(r"(?m)^-.*", lines)))


@lru_cache(maxsize=256)
def _blob(root: Path, blob: str) -> bytes:
    return run_git(root, "cat-file", "blob", blob)
