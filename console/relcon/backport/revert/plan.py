"""Planning a revert, whole or in part.

The part is undone in the change's own tree. That step is then picked onto the branch like any
other, so later work is merged three ways and conflicts are the ordinary ones.
"""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.backport.plans import PickPlan, PlannedCommit, new_plan
from relcon.backport.presence import Presence
from relcon.backport.revert.partial import PartialUndo, naming
from relcon.errors import RelconError, unknown_name
from relcon.git.diffs import FileDiff, diff_trees
from relcon.git.objects import Commit, TreeEntry, short
from relcon.text import capped, listing, printable

_FILES_LISTED = 40

_Entries = dict[str, TreeEntry | None]


@dataclass(frozen=True)
class RevertSelection:
    """What to revert. With nothing set, everything."""

    only: Sequence[str] = ()
    """Files, folders or globs, from the repository's root. They narrow the other choices."""
    hunks: frozenset[int] = frozenset()
    lines: frozenset[int] = frozenset()
    """Hunks and lines are numbered as in `Revert.files`."""
    matching: str | None = None


class Revert:
    """One change, to be undone on `pair.onto`."""

    def __init__(self, pair: BranchPair, item: QueueItem) -> None:
        self._pair, self._objects, self._item = pair, pair.objects, item
        self._status = Presence(pair, [item]).status(item)
        self._commits = self._commits_to_revert()
        first, *later = self._commits
        self._before = pair.objects.tree_before(first)
        if not (after := pair.pick_onto(first.tree, later).tree):
            raise RelconError(
                f"the commits of {item.name} depend on others that landed between them",
                f"Revert them one by one: {listing(short(c.id) for c in reversed(self._commits))}.",
            )
        self._after = after

    @cached_property
    def files(self) -> list[FileDiff]:
        """The change, with the hunks and lines to choose from."""
        return diff_trees(self._objects, self._before, self._after)

    def plan(self, part: RevertSelection) -> PickPlan:
        pair, objects, item = self._pair, self._objects, self._item
        tree = self._without(part) if part != RevertSelection() else self._before
        message = self._whole_message() if tree == self._before else self._part_message(part, tree)
        undoing = objects.draft(tree, objects.draft(self._after).id, message)
        step, merged = (
            PlannedCommit(undoing.id, message, item=0),
            pair.pick_onto(pair.tree, [undoing]),
        )
        is_undone = self._status.was_reverted and len(self._status.missing) == len(item.commits)
        if is_undone or merged.tree == pair.tree:
            if not self._status.event:
                raise RelconError(f"{pair.onto.name} does not hold {item.name}: nothing to revert")
            why = self._status.why if is_undone else f"undone on {pair.onto.name}"
            return new_plan(pair, "revert", [item], [], [f"{item.name} is already {why}"])
        doubt = f"no commit on {pair.onto.name} is known to be a pick of {item.name}"
        plan = new_plan(pair, "revert", [item], [step], [] if self._status.event else [doubt])
        # Each part of a change gets a branch of its own.
        return plan if tree == self._before else replace(plan, branch=f"{plan.branch}-{tree[:6]}")

    def _commits_to_revert(self) -> list[Commit]:
        """Return the item's commits or, since it may be adapted, the branch's pick of them."""
        history, item, event = self._pair.history, self._item, self._status.event
        pick = event.by if event and event.is_applied else None
        if pick and history.picked_from(pick.message) == list(item.commits):
            return [pick]
        return [history[id] for id in ([item.merge] if item.merge else item.commits)]

    def _without(self, part: RevertSelection) -> str:
        """Return the change's own tree, with the chosen part undone."""
        files = self._files_in(part.only)
        self._check_numbers(part, files)
        entries: _Entries = {}
        for file in files:
            if part.matching:
                entries |= self._undo_matching(file, part.matching)
            else:
                entries |= self._undo_chosen(file, part)
        tree = self._objects.tree_with(self._after, entries)
        if tree == self._after:
            raise RelconError(f"no line that {self._item.name} changed names '{part.matching}'")
        return tree

    def _files_in(self, only: Sequence[str]) -> list[FileDiff]:
        chosen = set()
        for pattern in only:
            if not (found := {file for file in self.files if _covers(pattern, file)}):
                known = [file.path for file in self.files]
                raise unknown_name(f"file of {self._item.name}", pattern, known)
            chosen |= found
        return [file for file in self.files if file in chosen or not only]

    def _check_numbers(self, part: RevertSelection, files: Sequence[FileDiff]) -> None:
        if part.matching is not None and (part.hunks or part.lines or not part.matching.strip()):
            raise RelconError("--matching takes some text, and no hunks or lines beside it")
        hunks = {hunk.number for file in files for hunk in file.hunks}
        lines = {line.number for file in files for line in file.changed}
        for noun, unknown in (("hunk", part.hunks - hunks), ("line", part.lines - lines)):
            if unknown:
                raise RelconError(f"there is no {noun} {min(unknown)}", "--list shows the numbers.")

    def _undo_chosen(self, file: FileDiff, part: RevertSelection) -> _Entries:
        hunks = [hunk for hunk in file.hunks if hunk.number in part.hunks]
        numbers = {line.number for hunk in hunks for line in hunk.changed}
        numbers |= {line.number for line in file.changed if line.number in part.lines}
        is_whole = len(numbers) == len(file.changed) if file.changed else bool(hunks)
        if is_whole or not (part.hunks or part.lines):
            return {file.path: None} | {file.old_path: file.old}
        if not numbers:
            return {}
        undoing = self._undoing(file)
        undoing.undo_lines(numbers)
        return self._stored(file, undoing)

    def _undo_matching(self, file: FileDiff, text: str) -> _Entries:
        """Undo the lines that name the text, or the whole file if its own name came or went."""
        names = naming(text.strip())
        moved = file.path != file.old_path
        entries: _Entries = {}
        if names(file.path) and (moved or not file.old):
            entries[file.path] = None
        if names(file.old_path) and (moved or not file.new):
            entries[file.old_path] = file.old
        if entries or not any(names(line.text) for line in file.changed):
            return entries
        if not file.new:  # A few lines of a deleted file would be of no use.
            return {file.path: file.old}
        undoing = self._undoing(file)
        undoing.undo_matching(names)
        entries = self._stored(file, undoing)
        if entries[file.path] and undoing.breaks_syntax():
            raise RelconError(
                f"undoing only the lines that name {text} would break the syntax of {file.path}",
                "Leave that file out with --only, and revert its part with --hunks or --lines.",
            )
        return entries

    def _undoing(self, file: FileDiff) -> PartialUndo:
        old, new = (self._objects.read(side.id) if side else b"" for side in (file.old, file.new))
        return PartialUndo(file, old, new)

    def _stored(self, file: FileDiff, undoing: PartialUndo) -> _Entries:
        """Store the partly undone file. A new file of which nothing is left is removed."""
        content, entry = undoing.content(), file.new or file.old
        if not entry or not (content or file.old):
            return {file.path: None}
        return {file.path: TreeEntry(entry.mode, self._objects.write(content))}

    def _whole_message(self) -> str:
        lines = [
            f"This reverts commit {commit.id}"
            + (f", reversing\nchanges made to {commit.parents[0]}." if commit.parents[1:] else ".")
            for commit in reversed(self._commits)
        ]
        return f'Revert "{self._item.title}"\n\n' + "\n".join(lines) + "\n"

    def _part_message(self, part: RevertSelection, tree: str) -> str:
        """Word a partial revert without `This reverts commit`, which would mean all of it."""
        what = f"the lines that name {part.matching} in" if part.matching else "a part of"
        commits = listing(commit.id for commit in self._commits)
        paragraphs = [
            f'Partly revert "{self._item.title}"' + (f": {part.matching}" if part.matching else ""),
            f"This undoes only {what} {self._item.name}, landed as\n{commits}.",
            _file_list("Reverted:", diff_trees(self._objects, self._after, tree)),
            _file_list("Not reverted:", diff_trees(self._objects, self._before, tree)),
        ]
        return printable("\n\n".join(paragraphs)) + "\n"


def _covers(pattern: str, file: FileDiff) -> bool:
    pattern = posixpath.normpath(pattern)
    return any(
        pattern in (path, ".") or path.startswith(f"{pattern}/") or fnmatchcase(path, pattern)
        for path in (file.path, file.old_path)
    )


def _file_list(heading: str, files: Iterable[FileDiff]) -> str:
    return "\n  ".join([heading, *capped([file.summary for file in files], _FILES_LISTED)])
