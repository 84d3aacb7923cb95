"""The unpicked commits that a conflicting pick probably needs first."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from relcon import activity
from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.backport.presence import Presence
from relcon.backport.references import items_of
from relcon.git.diffs import diff_trees
from relcon.git.objects import Commit
from relcon.text import listing

MAX_CANDIDATES = 30


@dataclass(frozen=True)
class Prerequisites:
    items: tuple[QueueItem, ...] = ()
    """Oldest first."""
    confirmed: bool = False
    """Whether a trial showed that the pick applies cleanly after them."""

    def __str__(self) -> str:
        names = listing(f"{item.name} ({item.bare_title})" for item in self.items)
        if not names:
            return "No unpicked commit touches the conflicting files."
        if self.confirmed:
            return f"A simulation confirms that it applies cleanly after {names}."
        return f"It may need {names} first, but a simulation did not confirm that."


def prerequisites(
    pair: BranchPair, commits: Sequence[str], start: str | None = None
) -> Prerequisites:
    """Find what the commits need before they apply to `start`, by default the branch's tip."""
    history = pair.history
    tree = history[start].tree if start else pair.tree
    wanted = [history[id] for id in commits]
    conflicts = pair.pick_onto(tree, wanted).conflicts
    if not conflicts or not wanted[0].parents:
        return Prerequisites()
    touching = pair.objects.touching(wanted[0].parents[0], pair.onto.commit, conflicts)
    authors = {id for commit in wanted for id in _blamed(pair, commit, conflicts)}
    nearest = [id for id in touching if id in authors or id in touching[-MAX_CANDIDATES:]]
    earlier = items_of(pair, [history[id] for id in nearest])
    presence = Presence(pair, earlier)
    picked = pair.objects.log(start, f"^{pair.onto.commit}") if start else []
    carried = {source for commit in picked for source in history.picked_from(commit.message)}
    lacking = [i for i in earlier if presence.status(i).missing and i.commits[0] not in carried]
    blamed = [item for item in lacking if item.commits[0] in authors]

    def applies_after(items: Sequence[QueueItem]) -> bool:
        activity.progress("Simulating prerequisites")
        first = [history[item.commits[0]] for item in items]
        return bool(items and pair.pick_onto(tree, [*first, *wanted]).tree)

    if not (needed := next(filter(applies_after, (blamed, lacking)), None)):
        return Prerequisites(tuple(blamed or lacking[-3:]))
    for item in reversed(needed):
        if applies_after(fewer := [other for other in needed if other != item]):
            needed = fewer
    return Prerequisites(tuple(needed), confirmed=True)


def _blamed(pair: BranchPair, commit: Commit, paths: Sequence[str]) -> set[str]:
    """Return the commits that last wrote the lines that `commit` changes, or their neighbours."""
    found: set[str] = set()
    for file in diff_trees(pair.objects, commit.parents[0], commit.id):
        # Git merges two edits only if a line lies between them.
        pairs = [pair for hunk in file.hunks for pair in itertools.pairwise(hunk.lines)]
        touched = [line for pair in pairs if pair[0].number or pair[1].number for line in pair]
        lines = {line.position for line in touched if line.sign != "+"}
        if lines and {file.path, file.old_path} & set(paths):
            found |= pair.objects.blame(commit.parents[0], pair.onto.commit, file.old_path, lines)
    return found
