"""Whether a branch has a change, and what picking it would do.

A message only suggests that a commit is a pick of the change. It counts if the commit's patch
resembles the change's, and picking the change again has the last word.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.history import Claims, Event, Signal
from relcon.backport.model import QueueItem
from relcon.git.merging import pick_onto
from relcon.git.objects import Commit, short
from relcon.git.patches import Patch, read_patches
from relcon.text import listing

_REASONS: dict[Signal, str] = {
    "ancestor": "{by} is an ancestor of {onto}",
    "trailer": "picked as {by}, whose trailer names it",
    "number": "picked as {by}, which names the pull request",
    "listed": "picked in the batch {by}, which lists the pull request",
    "patch": "picked as {by}, which has the same patch-id",
    "revert": "reverted on {onto}, then restored by {by}",
}
_EMPTY = "its commit is empty, so the change may have landed with another"


@dataclass(frozen=True)
class PickStatus:
    """What the branch's history says about an item."""

    missing: tuple[Commit, ...]
    event: Event | None = None
    """What brought the item to the branch, or took it away."""
    why: str = ""

    @property
    def was_reverted(self) -> bool:
        return self.event is not None and not self.event.live


@dataclass(frozen=True)
class Trial:
    """The result of picking an item onto a tree."""

    item: QueueItem
    """With the state `clean`, `conflict` or `present`."""
    tree: str
    status: PickStatus


class Presence:
    """Answers for the items that it was made with, and for all that trunk reverted."""

    def __init__(
        self,
        pair: BranchPair,
        items: Iterable[QueueItem],
        descriptions: Mapping[str, str] | None = None,
    ) -> None:
        """`descriptions` holds, by commit, the text of a batch's pull request."""
        self._pair, self._history = pair, pair.history
        history = pair.history
        undone = [history[id] for id in history.trunk.position.keys() & history.trunk_reverts]
        changes = [*items, *map(self._as_item, undone)]
        claims = self._claims(changes, descriptions or {}) if history.only_onto else {}
        self._events = history.events(history.onto, claims)

    def status(self, item: QueueItem) -> PickStatus:
        commits = [self._history[id] for id in item.commits]
        events = [self._event(commit, item) for commit in commits]
        missing = tuple(c for c, e in zip(commits, events, strict=True) if not (e and e.live))
        # A revert decides; else the newest commit does.
        event = next((e for e in events if e and not e.live), None if missing else events[-1])
        if not event:
            return PickStatus(missing)
        reason = _REASONS[event.signal] if event.live else "reverted on {onto} by {by}"
        why = reason.format(by=short(event.by.id), onto=self._pair.onto.name)
        return PickStatus(missing, event, why)

    def holds(self, commit: Commit) -> bool:
        return not self.status(self._as_item(commit)).missing

    def try_pick(self, item: QueueItem, tree: str) -> Trial:
        """Pick what the branch lacks of the item onto `tree`."""
        repository, status = self._pair.repository, self.status(item)
        commits = status.missing or tuple(self._history[id] for id in item.commits)
        if not (status.missing or self._is_lost(commits, status, tree)):
            why = status.why + self._shortfall(item, status.event)
            return Trial(replace(item, state="present", why=why), tree, status)
        merged = pick_onto(repository, tree, commits)
        if merged.tree == tree or (not merged.tree and self._has_sum(commits, tree)):
            is_empty = merged.tree and commits[-1].tree == repository.objects.tree_before(
                commits[0]
            )
            why = _EMPTY if is_empty else "picking it would change nothing"
            return Trial(replace(item, state="present", why=why), tree, status)
        if not merged.tree:
            why = f"conflicts in {listing(merged.conflicts, 3)}"
            item = replace(item, state="conflict", why=why, conflicts=merged.conflicts)
            return Trial(item, tree, status)
        why = "applies cleanly"
        if not status.missing:
            why += f"; {status.why}, but the branch lacks some of it"
        elif held := len(item.commits) - len(commits):
            why += f"; {held} of its commits are already there"
        status = replace(status, missing=commits)
        return Trial(replace(item, state="clean", why=why), merged.tree, status)

    def _shortfall(self, item: QueueItem, event: Event | None) -> str:
        """Say how much of a commit its pick has, if it was adapted or made from a draft."""
        if not event or event.signal in ("ancestor", "revert") or item.commits[1:]:
            return ""
        patches = self._history.patches([event.by, self._history[item.commits[0]]])
        lines = patches[item.commits[0]].added
        lacking = len(lines - set(patches[event.by.id].after))
        return f"; that commit lacks {lacking:,} of its {len(lines):,} new lines" if lacking else ""

    def _is_lost(self, commits: Sequence[Commit], status: PickStatus, tree: str) -> bool:
        """Tell whether `tree` lacks commits that history places on the branch.

        That they apply again is not enough, since git repeats lines that later work has moved.
        Either the pick left some of them out, or they are wholly gone while trunk has them.
        """
        history, objects = self._history, self._pair.objects

        def applied_to(start: str) -> str | None:
            result = pick_onto(self._pair.repository, start, commits).tree
            return None if result == start else result

        if not (status.event and history.only_onto and (result := applied_to(tree))):
            return False
        pick, whole = status.event.by, objects.squashed(commits)
        patches = history.patches([pick, whole])
        if applied_to(pick.tree) and not patches[pick.id].includes(patches[whole.id]):
            return True
        again = objects.commit(objects.draft(result, objects.draft(tree)))
        patches = read_patches(objects, [again, whole], whole_files=True)
        redone, original = patches[again.id], patches.get(whole.id, Patch())
        is_gone = original.added <= redone.added and original.removed <= redone.removed
        return is_gone and not applied_to(history[self._pair.trunk.commit].tree)

    def _has_sum(self, commits: Sequence[Commit], tree: str) -> bool:
        """Tell whether `tree` has the commits as one squash, with which each alone conflicts."""
        repository = self._pair.repository
        squash = [repository.objects.squashed(commits)] if len(commits) > 1 else []
        return bool(squash) and pick_onto(repository, tree, squash).tree == tree

    def _as_item(self, commit: Commit) -> QueueItem:
        return QueueItem((commit.id,), self._history.reader.pull(commit), commit.subject)

    def _event(self, commit: Commit, item: QueueItem) -> Event | None:
        """Return the branch's last event for a commit, or for the commit that it copies."""
        history = self._history
        if (undo := history.trunk_reverts.get(commit.id)) and undo.by.id in item.commits:
            commit = undo.by  # The pull request undid its own commit, so the two go together.
        sources = history.sources(commit)
        for id in [commit.id, *sources] if len(sources) == 1 else [commit.id]:
            event = self._events.get(id)
            if event and (event.signal != "trailer" or self._resembles(event.by, [commit.id])):
                return event
            if id in history.onto.position:
                return Event(history[id], True, "ancestor")
        return None

    def _claims(self, items: Sequence[QueueItem], descriptions: Mapping[str, str]) -> Claims:
        """Match the branch's own commits with the items that they carry without a trailer."""
        history = self._history
        items = [item for item in items if item.commits[-1] not in history.onto.position]
        wanted = [history[id] for item in items for id in (*item.commits, item.merge) if id]
        patches = history.patches([*history.only_onto, *wanted] if wanted else [])
        by_patch, by_number = defaultdict(list), defaultdict(list)
        for commit in wanted:
            by_patch[patches[commit.id]].append(commit.id)
        for item in items:
            by_number[item.pr].append(item)
        claims: dict[str, list[tuple[str, Signal]]] = defaultdict(list)
        for commit in history.only_onto if wanted else ():
            sources = [id for id in history.sources(commit) if id in history.trunk.position]
            # A trailer says which landing of a pull request was picked; its number does not.
            traced = {history.reader.pull(history[id]) for id in sources}
            listed = messages.listed_pulls(descriptions.get(commit.id, commit.message))
            numbers: dict[int, Signal] = dict.fromkeys(listed, "listed")
            numbers |= dict.fromkeys(history.reader.named(commit), "number")
            for item in (item for n in numbers.keys() - traced for item in by_number[n]):
                is_declared = (
                    item.pr in listed or messages.without_numbers(item.title) in commit.message
                )
                if self._resembles(commit, item.commits, is_declared=is_declared):
                    claims[commit.id] += [(id, numbers[item.pr or 0]) for id in item.commits]
            if not sources and patches[commit.id].files:
                claims[commit.id] += [(id, "patch") for id in by_patch[patches[commit.id]]]
        return claims

    def _resembles(self, pick: Commit, change: Sequence[str], *, is_declared: bool = True) -> bool:
        """Tell whether `pick` has half of the change's new lines (or, if none, of its removals).

        A commit that is declared as a pick may have been adapted, so a file of the same name
        is enough, or two lines in a file that was renamed.
        """
        patches = self._history.patches([pick, *(self._history[id] for id in change)])
        copy, originals = patches[pick.id], [patches[id] for id in change]
        if not any(patch.added for patch in originals):
            copy, originals = copy.inverse, [patch.inverse for patch in originals]
        lines = {line for patch in originals for line in patch.added}
        shared = len(lines & copy.added)
        if is_declared:
            return shared > 1 or any(patch.file_names & copy.file_names for patch in originals)
        return 2 * shared >= len(lines) > 0
