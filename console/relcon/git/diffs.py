"""The difference between two trees, as files, hunks and lines that a person can choose from."""

import itertools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, cast

from relcon.git.command import names, run_git
from relcon.git.objects import ObjectStore, TreeEntry

Sign = Literal[" ", "-", "+"]

_DIFF = ("diff-tree", "-r", "--find-renames")
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@.*")


@dataclass(frozen=True)
class DiffLine:
    sign: Sign
    text: str
    number: int | None
    """Its place among the changed lines of the whole diff, from 1. None for context."""
    position: int
    """The line number: in the new file for an added line, or else in the old one."""


@dataclass(frozen=True)
class Hunk:
    number: int
    """Its place among the hunks of the whole diff, from 1."""
    header: str
    lines: tuple[DiffLine, ...] = ()
    """Empty where a file can be chosen only whole: a binary, a link, a rename, a mode."""

    @property
    def changed(self) -> tuple[DiffLine, ...]:
        return tuple(line for line in self.lines if line.number)


@dataclass(frozen=True)
class FileDiff:
    path: str
    old_path: str
    """Differs from `path` after a rename."""
    old: TreeEntry | None
    new: TreeEntry | None
    hunks: tuple[Hunk, ...]

    @property
    def changed(self) -> list[DiffLine]:
        return [line for hunk in self.hunks for line in hunk.changed]

    @property
    def summary(self) -> str:
        signs = [line.sign for line in self.changed]
        amount = f"+{signs.count('+')} -{signs.count('-')}" if signs else self.hunks[0].header
        renamed = f"{self.old_path} -> " if self.old_path != self.path else ""
        return f"{renamed}{self.path} ({amount})"


def patch_text(objects: ObjectStore, old: str, new: str) -> str:
    return os.fsdecode(run_git(objects.root, *_DIFF, "--patch", old, new))


def diff_trees(objects: ObjectStore, old: str, new: str) -> list[FileDiff]:
    """Compare two trees or commits, numbering the hunks and the changed lines."""
    fields = iter(names(run_git(objects.root, *_DIFF, "-z", old, new)))
    patches = re.split(r"(?m)^(?=diff --git )", patch_text(objects, old, new))[1:]
    # A file that changed its type has two patches under the same heading.
    by_file = itertools.groupby(patches, key=lambda patch: patch.partition("\n")[0])
    hunk_numbers, line_numbers = itertools.count(1), itertools.count(1)
    files = []
    for record, (_, (patch, *_)) in zip(fields, by_file, strict=True):
        old_mode, new_mode, old_id, new_id, status = record.removeprefix(":").split()
        old_path = next(fields)
        path = next(fields) if status.startswith("R") else old_path
        before = TreeEntry(old_mode, old_id) if int(old_mode) else None
        after = TreeEntry(new_mode, new_id) if int(new_mode) else None
        is_file = all(entry.mode.startswith("100") for entry in (before, after) if entry)
        hunks = tuple(_hunks(patch, hunk_numbers, line_numbers)) if is_file else ()
        hunks = hunks or (Hunk(next(hunk_numbers), "the whole file"),)
        files.append(FileDiff(path, old_path, before, after, hunks))
    return files


def _hunks(patch: str, hunk_numbers: Iterator[int], line_numbers: Iterator[int]) -> Iterator[Hunk]:
    for text in re.split(r"(?m)^(?=@@ -)", patch)[1:]:
        header, *rows = text.split("\n")
        start = _HUNK_HEADER.match(header)
        assert start
        old, new = int(start[1]), int(start[2])
        lines = []
        for row in filter(lambda row: row.startswith((" ", "-", "+")), rows):
            sign = cast(Sign, row[0])
            number = None if sign == " " else next(line_numbers)
            lines.append(DiffLine(sign, row[1:].rstrip("\r"), number, new if sign == "+" else old))
            old += sign != "+"
            new += sign != "-"
        yield Hunk(next(hunk_numbers), header.rstrip(), tuple(lines))
