"""Whether a branch has a change, and what picking it would do.

A message only suggests that a commit is a pick of the change. It counts if the commit's patch
resembles the change's, and picking the change again has the last word.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.history import Event, Evidence, Matches
from relcon.backport.model import QueueItem
from relcon.git.objects import Commit, short
from relcon.git.patches import Patch, read_patches
from relcon.text import listing

_REASONS: dict[Evidence, str] = {
    "ancestor": "{by} is an ancestor of {onto}",
    "trailer": "picked as {by}, whose trailer names it",
    "number": "picked as {by}, which names the pull request",
    "listed": "picked in the batch {by}, which lists the pull request",
    "author": "picked as {by}, which has the same author, date and subject",
    "patch": "picked as {by}, which has the same patch-id",
    "revert": "reverted on {onto}, then restored by {by}",
}
_EMPTY = "its commit is empty, so the change may have landed with another"


class PickStatus(NamedTuple):
    """What the branch's history says about an item."""

    missing: tuple[Commit, ...]
    event: Event | None = None
    """What brought the item to the branch, or reverted it."""
    why: str = ""

    @property
    def was_reverted(self) -> bool:
        return self.event is not None and not self.event.is_applied


class Trial(NamedTuple):
    """The result of picking an item onto a tree."""

    item: QueueItem
    """With the state `clean`, `conflict` or `present`."""
    tree: str
    status: PickStatus


class Presence:
    """Finds some items on `pair.onto`: those given, and every commit that trunk reverted."""

    def __init__(
        self, pair: BranchPair, items: Iterable[QueueItem], descriptions: Mapping[str, str] = {}
    ) -> None:
        """`descriptions` holds, by commit, the text of a batch's pull request."""
        history = pair.history
        self._pair, self._history, self._descriptions = pair, history, descriptions
        reverted = [history[id] for id in history.trunk.position.keys() & history.trunk_reverts]
        changes = [*items, *map(self._as_item, reverted)]
        changes = [item for item in changes if item.commits[-1] not in history.onto.position]
        matches = self._matches(changes) if changes and history.only_onto else {}
        self.events = history.events(history.onto, matches)

    def status(self, item: QueueItem) -> PickStatus:
        commits = [self._history[id] for id in item.commits]
        events = [self._last_event(commit, item) for commit in commits]
        missing = tuple(c for c, e in zip(commits, events, strict=True) if not (e and e.is_applied))
        revert = next((event for event in events if event and not event.is_applied), None)
        if not (event := revert if missing else events[-1]):
            return PickStatus(missing)
        reason = "reverted on {onto} by {by}" if revert else _REASONS[event.evidence]
        why = reason.format(by=short(event.by.id), onto=self._pair.onto.name)
        return PickStatus(missing, event, why)

    def has(self, commit: Commit) -> bool:
        return not self.status(self._as_item(commit)).missing

    def try_pick(self, item: QueueItem, tree: str) -> Trial:
        """Pick what the branch lacks of the item onto `tree`."""
        pair, status = self._pair, self.status(item)

        def present(why: str) -> Trial:
            return Trial(replace(item, state="present", why=why), tree, status)

        commits = status.missing or tuple(self._history[id] for id in item.commits)
        if not (status.missing or self._is_lost(commits, status.event, tree)):
            return present(status.why + self._shortfall(item, status.event))
        merged = pair.pick_onto(tree, commits)
        if merged.tree == tree and commits[-1].tree == pair.objects.tree_before(commits[0]):
            return present(_EMPTY)
        if merged.tree == tree or (not merged.tree and self._has_squashed(commits, tree)):
            return present("picking it would change nothing")
        if not merged.tree:
            why = f"conflicts in {listing(merged.conflicts, 3)}"
            item = replace(item, state="conflict", why=why, conflicts=merged.conflicts)
            return Trial(item, tree, status)
        why = "applies cleanly"
        if not status.missing:
            why += f"; {status.why}, but the branch lacks some of it"
        elif held := len(item.commits) - len(commits):
            why += f"; {held} of its commits are already there"
        item = replace(item, state="clean", why=why)
        return Trial(item, merged.tree, status._replace(missing=commits))

    def _shortfall(self, item: QueueItem, event: Event | None) -> str:
        """Say how many lines a pick lacks, because it was adapted or made from a draft."""
        if not event or event.evidence in ("ancestor", "revert") or item.commits[1:]:
            return ""
        patches = self._history.patches([event.by.id, item.commits[0]])
        lines = patches[item.commits[0]].added
        lacking = len(lines - set(patches[event.by.id].after))
        return f"; that commit lacks {lacking:,} of its {len(lines):,} new lines" if lacking else ""

    def _is_lost(self, commits: Sequence[Commit], event: Event | None, tree: str) -> bool:
        """Tell whether `tree` lacks commits although the history says that the branch has them.

        That they apply again is not enough, since git repeats lines that later work has moved.
        Either the pick left some of them out, or they are wholly gone while trunk has them.
        """
        history, objects = self._history, self._pair.objects

        def applied_to(start: str) -> str | None:
            result = self._pair.pick_onto(start, commits).tree
            return None if result == start else result

        if not (event and history.only_onto and (result := applied_to(tree))):
            return False
        pick, whole = event.by, objects.squashed(commits)
        patches = history.patches([pick.id, whole.id])
        if applied_to(pick.tree) and not patches[pick.id].includes(patches[whole.id]):
            return True
        again = objects.draft(result, objects.draft(tree).id)
        patches = read_patches(objects, [again.id, whole.id], whole_files=True)
        redone, original = patches[again.id], patches.get(whole.id, Patch())
        is_gone = original.added <= redone.added and original.removed <= redone.removed
        return is_gone and not applied_to(history[self._pair.trunk.commit].tree)

    def _has_squashed(self, commits: Sequence[Commit], tree: str) -> bool:
        """Tell whether `tree` has the commits as one squash, with which each alone conflicts."""
        squash = [self._pair.objects.squashed(commits)] if len(commits) > 1 else []
        return bool(squash) and self._pair.pick_onto(tree, squash).tree == tree

    def _as_item(self, commit: Commit) -> QueueItem:
        return QueueItem((commit.id,), self._history.reader.pull(commit), commit.subject)

    def _last_event(self, commit: Commit, item: QueueItem) -> Event | None:
        """Return the branch's last event for a commit, or for the commit that it is a pick of."""
        history = self._history
        if (undo := history.trunk_reverts.get(commit.id)) and undo.by.id in item.commits:
            commit = undo.by  # The pull request undid its own commit, so the two go together.
        sources = history.picked_from(commit.message)
        for id in [commit.id, *sources] if len(sources) == 1 else [commit.id]:
            event = self.events.get(id)
            if event and (event.evidence != "trailer" or self._is_adapted(event.by, [commit.id])):
                return event
            if id in history.onto.position:
                return Event(history[id], True, "ancestor")
        return None

    def _matches(self, items: Sequence[QueueItem]) -> Matches:
        """Match the branch's own commits with the items that they pick without a trailer."""
        history, own = self._history, [commit.id for commit in self._history.only_onto]
        wanted = dict.fromkeys(id for item in items for id in (*item.commits, item.merge) if id)
        # Patches are costly, so skip the commits that share no file with the branch's own.
        touched = {path for id in own for path in history.paths.get(id, ())}
        near = [id for id in wanted if id not in history.paths or history.paths[id] & touched]
        patches = history.patches([*own, *near])
        by_patch, by_author = defaultdict(list), defaultdict(list)
        for id in near:
            by_patch[patches[id]].append(id)
        # A script or a split gives several commits one author, date and subject, wanted or not.
        for id in wanted.keys() | {commit.id for commit in history.only_trunk}:
            by_author[history[id].author, history[id].subject].append(id)
        matches = {}
        for commit in history.only_onto:
            sources = history.trunk.position.keys() & history.picked_from(commit.message)
            found = list(self._numbered(commit, sources, items))
            if not sources:
                # Git keeps the author and the date in a pick, also where it writes no trailer.
                twins = by_author[commit.author, commit.subject]
                if len(twins) == 1 and twins[0] in wanted and self._is_adapted(commit, twins):
                    found.insert(0, (twins[0], "author"))
                found += [(id, "patch") for id in by_patch[patches[commit.id]] if patches[id].files]
            matches[commit.id] = found
        return matches

    def _numbered(
        self, commit: Commit, sources: Iterable[str], items: Sequence[QueueItem]
    ) -> Iterator[tuple[str, Evidence]]:
        """Yield the commits of the items whose numbers a commit names, if its patch agrees.

        A number with neither the title nor a list may be a mention, so it needs half the lines.
        """
        reader = self._history.reader
        listed = messages.listed_pulls(self._descriptions.get(commit.id, commit.message))
        named = reader.named(commit.message)
        # A trailer says which landing of a pull request was picked; its number does not.
        numbers = {*listed, *named} - {reader.pull(self._history[id]) for id in sources}
        for item in (item for item in items if item.pr in numbers):
            title = messages.without_numbers(item.title)
            is_declared = item.pr in listed or title in commit.message
            shared, total = self._shared_lines(commit, item.commits)
            if self._is_adapted(commit, item.commits) if is_declared else 2 * shared >= total > 0:
                yield from ((id, "number" if item.pr in named else "listed") for id in item.commits)

    def _is_adapted(self, pick: Commit, change: Sequence[str]) -> bool:
        """Tell whether a commit that is declared as a pick of the change could be one.

        It may have been adapted, so it need only edit the same file, or share two lines. Where the
        branch has renamed the file, git's merge finds it, and names it in the conflict.
        """
        history = self._history
        patches = history.patches([pick.id, *change])
        if patches[pick.id].touches(file for id in change for file in patches[id].files):
            return True
        if self._shared_lines(pick, change)[0] > 1:
            return True
        conflicts = self._pair.pick_onto(pick.tree, [history[id] for id in change]).conflicts
        return patches[pick.id].touches(map(os.fsencode, conflicts))

    def _shared_lines(self, pick: Commit, change: Sequence[str]) -> tuple[int, int]:
        """Count the change's new (or else removed) lines: those that `pick` has, and all."""
        patches = self._history.patches([pick.id, *change])
        if added := {line for id in change for line in patches[id].added}:
            return len(added & patches[pick.id].added), len(added)
        removed = {line for id in change for line in patches[id].removed}
        return len(removed & patches[pick.id].removed), len(removed)
