"""The changes that a branch has gained since a release, as its users know them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.history import History
from relcon.backport.model import QueueItem
from relcon.backport.origins import batch_descriptions, by_pull_request, origins
from relcon.backport.presence import Presence
from relcon.errors import RelconError
from relcon.git.objects import Commit


@dataclass(eq=False)
class _Entry:
    """One change in one commit of the branch."""

    item: QueueItem
    carrier: Commit
    cancels: list["_Entry"] = field(default_factory=list)
    is_news: bool = True
    """False for a revert of only what came since the release."""
    is_live: bool = True

    def set_live(self, is_live: bool) -> None:
        self.is_live = is_live
        for other in self.cancels:
            other.set_live(not is_live)


def changes_since(pair: BranchPair, start: str) -> list[QueueItem]:
    """List the changes of `start..onto`, oldest first, each with its commits on the branch.

    A batch stands for its members. A change and its revert are both left out, and so is a change
    that `start` has as a pick.
    """
    history, tip = pair.history, pair.onto.commit
    commits = pair.objects.commits_between(start, tip)
    commits.sort(key=lambda commit: history.onto.position[commit.id])
    descriptions = batch_descriptions(pair)
    told = {each.id: origins(history, each, descriptions.get(each.id, "")) for each in commits}
    presence = Presence(pair, [item for items in told.values() for item in items], descriptions)
    merges = {
        inner.id: merge
        for merge in history.onto.mainline.values()
        for inner in history.brought_by(merge)
        if history.reader.pull(merge) and not messages.is_batch(messages.title(merge))
    }
    entries: list[_Entry] = []
    for commit in commits:
        members = _members(pair, commit, told[commit.id], presence, descriptions)
        landing = commit if history.reader.pull(commit) else merges.get(commit.id, commit)
        own = QueueItem((commit.id,), history.reader.pull(landing), messages.title(landing))
        for item in members or [own]:
            targets = history.targets(history[item.commits[0]])
            undone = [_entries_of(history, each, entries) for each in targets]
            entry = _Entry(item, commit, [*chain(*undone)], not (undone and all(undone)))
            entry.set_live(True)
            entries.append(entry)
    earlier = pair.objects.commits_between(tip, start)
    released = {
        id for commit in earlier for item in origins(history, commit) for id in item.commits
    }
    kept = (
        entry
        for entry in entries
        if entry.is_live and entry.is_news and entry.item.commits[0] not in released
        if history.landing_of(entry.carrier).id not in released
    )
    return by_pull_request(
        replace(entry.item, commits=(entry.carrier.id,), title=_title(pair, entry.item))
        for entry in kept
    )


def _members(
    pair: BranchPair,
    commit: Commit,
    told: Sequence[QueueItem],
    presence: Presence,
    descriptions: Mapping[str, str],
) -> list[QueueItem]:
    """Return the changes that a commit picks, in order. A lone number needs proof in the patch."""
    history = pair.history
    if commit.id in history.trunk.position or _is_own_revert(history, commit):
        return []
    sources, numbers = history.sources(commit), history.reader.named(commit)
    members = [
        item
        for item in told
        if item.commits[0] in sources or item.pr in numbers[:-1] or presence.status(item).event
    ]
    members += _numbered_only(pair, commit, descriptions, members)
    return sorted(members, key=lambda item: history.trunk.position.get(item.commits[-1], 0))


def _is_own_revert(history: History, commit: Commit) -> bool:
    """Tell a revert from a pick of one. The title that it quotes may look like a batch's."""
    is_batch = messages.is_batch(commit.message) and not messages.reverted_title(commit)
    targets = [] if is_batch or history.sources(commit) else history.targets(commit)
    return any(target.id not in history.trunk.position for target in targets)


def _entries_of(history: History, commit: Commit, entries: Sequence[_Entry]) -> list[_Entry]:
    ids = {part.id for part in (commit, *history.brought_by(commit))}
    return [e for e in entries if e.is_live and ids & {e.carrier.id, *e.item.commits}]


def _numbered_only(
    pair: BranchPair, batch: Commit, descriptions: Mapping[str, str], known: Sequence[QueueItem]
) -> list[QueueItem]:
    """Ask GitHub for the members of a squashed batch that trunk's messages do not name."""
    history = pair.history
    listed = messages.listed_pulls(descriptions.get(batch.id, batch.message))
    named = {history.reader.pull(batch), *(item.pr for item in known)}
    numbers = [
        number for number in listed if number not in named and number not in history.landings
    ]
    if numbers and pair.hub and not history.sources(batch):
        with suppress(RelconError):  # A number may be an issue's.
            pulls = pair.hub.pulls(numbers)
            return [
                QueueItem((p.landed_as,), p.number, p.title)
                for p in pulls
                if p.landed_as in history.trunk.position and p.landed_as
            ]
    return []


def _title(pair: BranchPair, item: QueueItem) -> str:
    """Return the title without its numbers, and without a tag that only names the branch."""
    return re.sub(rf"^\[{re.escape(pair.onto.name)}\] *", "", messages.without_numbers(item.title))
