"""Undoing some of the changes to one file: chosen lines, or all that name a version."""

import codecs
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from itertools import groupby

from relcon.backport.revert import rewrites
from relcon.backport.revert.outline import Outline, is_list_item
from relcon.backport.revert.rewrites import Names
from relcon.backport.revert.separators import bare, mended
from relcon.buildfiles.languages import statements_of
from relcon.buildfiles.source import Source, Unparsable
from relcon.git.diffs import FileDiff


def naming(text: str) -> Names:
    """Return a search for the text. `12.9` also finds `12_9` and `cu129`, but not `112.9`."""
    if not (version := re.fullmatch(r"(\d+)\.(\d+)", text)):
        ends = r"(?!\d)" if text[-1:].isdigit() else ""
        return re.compile(re.escape(text) + ends, re.IGNORECASE).search
    major, minor = version.groups()
    spellings = rf"(?<!\d)(?<!\d\.){major}[._-]{minor}|(?:cu|cuda|_){major}{minor}"
    return re.compile(rf"(?:{spellings})(?!\d)", re.IGNORECASE).search


@dataclass(frozen=True)
class _Side(Outline):
    """The file before or after the change, with the numbers of the lines that changed."""

    changed: set[int]
    across: list[int] = field(default_factory=list)
    """For each line, the same line on the other side or, if it changed, where its hunk starts."""

    def align(self, other: "_Side") -> None:
        twins = (at for at in range(len(other.lines)) if at not in other.changed)
        start = 0
        for at in range(len(self.lines)):
            if at in self.changed:
                self.across.append(start)
            else:
                self.across.append(twin := next(twins))
                start = twin + 1

    def facing(self, at: int, other: "_Side") -> range:
        """Return the lines that took a changed line's place on the other side."""
        end = start = self.across[at]
        while at in self.changed and end in other.changed:
            end += 1
        return range(start, end)


class PartialUndo:
    """The file after a change, in which parts of the change can be undone."""

    def __init__(self, file: FileDiff, old: bytes, new: bytes) -> None:
        self._file = file
        self._encoding = "utf-8-sig" if (new or old).startswith(codecs.BOM_UTF8) else "utf-8"
        self._old, self._new = _side(file, "-", old), _side(file, "+", new)
        self._old.align(self._new)
        self._new.align(self._old)
        self._inserted: dict[int, list[str]] = defaultdict(list)
        self._dropped: set[int] = set()
        self._mends_separators = False

    def content(self) -> bytes:
        lines = []
        for at, line in enumerate(self._new.lines):
            lines += self._inserted[at]
            if at not in self._dropped:
                lines.append(line)
        lines += self._inserted[len(self._new.lines)]
        newline = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
        lines[:-1] = [line if line.endswith("\n") else line + newline for line in lines[:-1]]
        if self._mends_separators:
            lines = mended(Outline(self._file.path, lines), self._old, self._new)
        return "".join(lines).encode(self._encoding, "surrogateescape")

    def breaks_syntax(self) -> bool:
        """Tell whether the file parsed after the change, and no longer does."""
        path, result = self._file.path, self.content().decode(self._encoding, "surrogateescape")
        return _parses(path, "".join(self._new.lines)) and not _parses(path, result)

    def undo_lines(self, numbers: Container[int | None]) -> None:
        """Undo the numbered lines. A removed one returns in place of an added one, if any."""
        chosen = [line for line in self._file.changed if line.number in numbers]
        self._dropped |= {line.position - 1 for line in chosen if line.sign == "+"}
        restored = [line.position - 1 for line in chosen if line.sign == "-"]
        for start, run in groupby(restored, key=self._old.across.__getitem__):
            groups = _consecutive(run)
            facing = self._old.facing(groups[0][0], self._new)
            gaps = [gap[0] for gap in _consecutive(filter(self._dropped.__contains__, facing))]
            for order, group in enumerate(groups):
                place = gaps[min(order, len(gaps) - 1)] if gaps else start
                self._inserted[place] += [self._old.lines[at] for at in group]

    def undo_matching(self, names: Names) -> None:
        """Undo each changed line that `names` finds, with the block that it heads."""
        self._mends_separators = True
        done: set[int] = set()
        for at in sorted(self._old.changed):
            if at not in done and names(self._old.lines[at]):
                done |= self._restore(at, names, done)
        for at in sorted(self._new.changed):
            if at not in self._dropped and names(self._new.lines[at]):
                self._drop(at, names)

    def _restore(self, at: int, names: Names, done: set[int]) -> set[int]:
        """Bring back a removed line with its block, and return the old lines that this covers."""
        old, new = self._old, self._new
        facing = [twin for twin in old.facing(at, new) if twin not in self._dropped]
        if any(self._undo_edit(at, twin, names) for twin in facing):
            return {at}
        twin = _same_key(old, at, new, facing)
        head = _head(old, at, is_reassigned=twin is not None)
        if twin is not None and head == at:
            self._replace(twin, old.lines[at])
            return {at}
        block = old.block(_outermost_removed(old, head, new))
        if _wraps_kept_lines(old, block, new):
            for inner in filter(old.changed.__contains__, block):
                self._inserted[old.across[inner]].append(old.lines[inner])
        else:
            introduced = old.with_introduction(block)
            self._insert_block(introduced if done.isdisjoint(introduced) else block)
        return set(block)

    def _drop(self, at: int, names: Names) -> None:
        """Take out an added line with its block, or restore the line that it replaced."""
        old, new = self._old, self._new
        facing = new.facing(at, old)
        if any(self._undo_edit(twin, at, names) for twin in facing):
            return
        twin = _same_key(new, at, old, list(facing))
        head = _head(new, at, is_reassigned=twin is not None)
        if twin is not None and head == at:
            self._replace(at, old.lines[twin])
        elif _wraps_kept_lines(new, block := new.block(head), old):
            self._dropped |= new.changed.intersection(block)
        else:
            self._dropped |= set(_with_blank_lines(new, new.with_introduction(block)))

    def _undo_edit(self, was: int, now: int, names: Names) -> bool:
        """Undo an edit within one line. Return False if the two lines are not one statement."""
        old, new = self._old.lines[was], self._new.lines[now]
        line = rewrites.merged_list(old, new, names)
        if not line and bool(names(old)) != bool(names(new)):
            shorter, longer = (new, old) if names(old) else (old, new)
            line = old if rewrites.is_cut_from(shorter, longer) else None
        if line:
            self._replace(now, line)
        return bool(line)

    def _replace(self, at: int, line: str) -> None:
        self._dropped.add(at)
        self._inserted[at].append(line)

    def _insert_block(self, block: range) -> None:
        """Put a block back whole, between its siblings. Git may have mixed it with the next."""
        old, new = self._old, self._new
        head, place = old.lines[block.start], old.across[block.start]
        run = [at for at in range(block.start) if at in old.changed and old.across[at] == place]
        earlier_keys = {rewrites.key(old.lines[at]) for at in run} - {None}
        earlier_lines = {bare(old.lines[at]) for at in run}
        is_whole = old.changed.issuperset(block)
        while place < len(new.lines) and (place in new.changed or not is_whole):
            line = new.lines[place]
            comes_first = rewrites.key(line) in earlier_keys or bare(line) in earlier_lines
            if not (comes_first or new.is_inside_a_sibling(head, line)):
                break
            place += 1
        lines = [old.lines[at] for at in block]
        gap = [old.lines[at] for at in _with_blank_lines(old, block) if at not in block]
        follows_gap = new.line(place - 1).isspace()
        self._inserted[place] += lines + gap if follows_gap or not place else gap + lines


def _parses(path: str, text: str) -> bool:
    """Tell whether a file is sound, if it is JSON or in a language of build files."""
    source = Source(path, text.encode("utf-8", "surrogateescape"))
    try:
        if path.endswith(".json"):
            source.check_json()
        statements_of(source)
    except Unparsable:
        return False
    return True


def _side(file: FileDiff, sign: str, content: bytes) -> _Side:
    lines = re.findall(r"[^\n]*\n|[^\n]+", content.decode("utf-8-sig", "surrogateescape"))
    return _Side(file.path, lines, {ln.position - 1 for ln in file.changed if ln.sign == sign})


def _same_key(side: _Side, at: int, other: _Side, facing: list[int]) -> int | None:
    """Return the facing line that assigns to the same name, unless that name repeats."""
    key = rewrites.key(side.lines[at])
    twins = [twin for twin in facing if key and rewrites.key(other.lines[twin]) == key]
    neighbours = (side.line(at - 1), side.line(at + 1))
    return twins[0] if twins and key not in map(rewrites.key, neighbours) else None


def _head(side: _Side, at: int, *, is_reassigned: bool) -> int:
    """Return the matrix row that has the line as a field, if the row came or went, or the line."""
    row = side.parent(at)
    if row is None or not side.is_row(row) or is_list_item(side.lines[at]):
        return at
    return row if is_reassigned or _is_changed(side, row) else at


def _outermost_removed(old: _Side, head: int, new: _Side) -> int:
    """Return the outermost block around `head` that was removed with nothing in its place."""
    while (parent := old.parent(head)) is not None:
        inside = old.block(parent)
        is_gone = _is_changed(old, parent) and old.changed.issuperset(inside[1:-1])
        if head not in inside or not is_gone or any(old.facing(at, new) for at in inside):
            break
        head = parent
    return head


def _is_changed(side: _Side, head: int) -> bool:
    """Tell whether a block's first line changed. Git may mark the next block's instead."""
    end = side.block(head).stop
    return head in side.changed or (end in side.changed and side.lines[end] == side.lines[head])


def _wraps_kept_lines(side: _Side, block: range, other: _Side) -> bool:
    """Tell whether only the frame of a block came or went, such as an `#if` and its `#endif`."""
    before = block.start - 1
    has_slid = before in side.changed and bare(side.lines[before]) == bare(side.lines[block[-1]])
    is_replaced = any(side.facing(at, other) for at in block)
    is_framed = block.start in side.changed and not side.changed.issuperset(block)
    return is_framed and not has_slid and not is_replaced


def _with_blank_lines(side: _Side, block: range) -> range:
    """Extend a block to the blank lines that set it apart, either before or after it."""
    start, stop = block.start, block.stop
    while side.line(stop).isspace() and (stop in side.changed or side.line(start - 1).isspace()):
        stop += 1
    is_last = stop == len(side.lines)
    while stop == block.stop and side.line(start - 1).isspace():
        if not (is_last or start - 1 in side.changed):
            break
        start -= 1
    return range(start, stop)


def _consecutive(numbers: Iterable[int]) -> list[list[int]]:
    """Split ascending numbers into runs without gaps."""
    runs = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in runs]
