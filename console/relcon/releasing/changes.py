"""The changes that a branch has gained since a release, as its users know them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.backport.origins import batch_descriptions, by_pull_request, origins
from relcon.backport.presence import Presence
from relcon.errors import RelconError
from relcon.git.objects import Commit


def changes_since(pair: BranchPair, start: str) -> list[QueueItem]:
    """List the changes of `start..onto`, oldest first, each with its commits on the branch.

    A batch stands for its members. A change and its revert are both left out, and so is a change
    that `start` has as a pick.
    """
    history, tip, position = pair.history, pair.onto.commit, pair.history.onto.position
    commits = sorted(pair.objects.commits_between(start, tip), key=lambda c: position[c.id])
    descriptions = batch_descriptions(pair)
    named = {each: origins(pair, each, descriptions.get(each.id, "")) for each in commits}
    presence = Presence(pair, [item for items in named.values() for item in items], descriptions)
    earlier = pair.objects.commits_between(tip, start)
    released = {id for commit in earlier for item in origins(pair, commit) for id in item.commits}
    changes, seen = [], set[str]()
    for commit in commits:
        text = descriptions.get(commit.id, commit.message)
        members = _members(pair, commit, named[commit], presence, text)
        for item in members or [_own_change(pair, commit)]:
            ids = {commit.id, *item.commits}
            reverts = (e.by for e in map(presence.events.get, ids) if e and not e.is_applied)
            is_reverted = any(position[revert.id] > position[commit.id] for revert in reverts)
            is_released = item.commits[0] in released or history.landing_of(commit).id in released
            # A pick that brings back what the branch had reverted is a revert too, by its patch.
            undone = history.reverted_by(history[item.commits[0]])
            undone = undone or history.reverts_by_patch.get(commit.id, [])
            if not (is_reverted or is_released or _are_among(pair, undone, seen)):
                changes.append(replace(item, commits=(commit.id,), title=_title(pair, item)))
            seen |= ids
    return by_pull_request(changes)


def _members(
    pair: BranchPair, commit: Commit, named: Sequence[QueueItem], presence: Presence, text: str
) -> list[QueueItem]:
    """Return the changes that a commit picks, in order. A lone number needs proof in the patch."""
    history = pair.history
    if commit.id in history.trunk.position or _is_own_revert(pair, commit):
        return []
    sources, numbers = history.picked_from(commit.message), history.reader.named(commit.message)
    members = [
        item
        for item in named
        if item.commits[0] in sources or item.pr in numbers[:-1] or presence.status(item).event
    ]
    known = {history.reader.pull(commit), *(item.pr for item in members)}
    unknown = [n for n in messages.listed_pulls(text) if not (n in known or n in history.landings)]
    if unknown and not sources and pair.hub:
        with suppress(RelconError):  # A number may be an issue's.
            for pull in pair.hub.pulls(unknown):
                if pull.landed_as and pull.landed_as in history.trunk.position:
                    members.append(QueueItem((pull.landed_as,), pull.number, pull.title))
    return sorted(members, key=lambda item: history.trunk.position.get(item.commits[-1], 0))


def _own_change(pair: BranchPair, commit: Commit) -> QueueItem:
    """Describe a commit that is no pick by its pull request, unless that is a batch of picks."""
    landing = pair.history.landing_of(commit, pair.history.onto)
    if messages.is_batch(messages.title(landing)):
        landing = commit
    return QueueItem((commit.id,), pair.history.reader.pull(landing), messages.title(landing))


def _is_own_revert(pair: BranchPair, commit: Commit) -> bool:
    """Tell a revert on the branch from a pick of one. Its quoted title may look like a batch's."""
    is_batch = messages.is_batch(commit.message) and not messages.reverted_title(commit)
    if is_batch or messages.picked_from(commit.message):
        return False
    reverted = pair.history.reverted_by(commit)
    return any(each.id not in pair.history.trunk.position for each in reverted)


def _are_among(pair: BranchPair, commits: Sequence[Commit], ids: set[str]) -> bool:
    """Tell whether there are commits, and `ids` has each of them or one that it merged."""
    wholes = [{part.id for part in (each, *pair.history.merged_commits(each))} for each in commits]
    return bool(wholes) and all(whole & ids for whole in wholes)


def _title(pair: BranchPair, item: QueueItem) -> str:
    """Return the title without its numbers, and without a tag that only names the branch."""
    return re.sub(rf"^\[{re.escape(pair.onto.name)}\] *", "", messages.without_numbers(item.title))
