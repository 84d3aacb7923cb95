"""What a release branch still lacks, in landing order, with each pick tried after the last."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from relcon import activity
from relcon.backport import pending
from relcon.backport.branches import BranchPair
from relcon.backport.declining import decision, recording_commits
from relcon.backport.model import QueueItem
from relcon.backport.origins import batch_descriptions
from relcon.backport.presence import Presence
from relcon.backport.references import (
    FoundItems,
    find_pulls,
    find_references,
    items_of,
    undone_on_trunk,
)
from relcon.errors import RelconError
from relcon.git.objects import Commit, short
from relcon.github.client import require
from relcon.github.model import ApiError, BadReply, PullRequest
from relcon.pulls.ci import PullChecks, read_checks
from relcon.text import listing


@dataclass(frozen=True)
class QueueFilter:
    """What to list. By default: the configured labels and milestone, else all that trunk gained."""

    references: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    milestone: str | None = None
    everything: bool = False
    """Ignore the configured labels and milestone."""


class Queue:
    """Iterating yields each item as soon as it is judged. It may fetch, and writes nothing else."""

    def __init__(self, pair: BranchPair, filters: QueueFilter, *, partly: bool = False) -> None:
        """With `partly`, labels that cannot be read leave it empty, and `unknown` says so."""
        self._pair = pair
        self.source = "the references given"
        """Where the items come from, in words."""
        self.unknown: list[str] = []
        """What could not be read."""
        self.pulls: list[PullRequest] = []
        """The open pull requests into the branch."""
        try:
            found = self._find(filters, partly)
        except (ApiError, BadReply) as error:
            if not partly:
                raise
            found = FoundItems([], [])
            self.unknown.append(f"the approved changes are unknown: {error}")
        self.items = found.items
        """Not yet judged."""
        self.unlanded = [
            each
            for each in found.unlanded
            if each.base != pair.onto.name and not decision(pair.project, pair.onto.name, each)
        ]
        self._pending: list[pending.PendingPick] = []
        self._descriptions: dict[str, str] = {}
        self._notes: list[str] = []
        if pair.hub and self.unknown:
            return
        with _noting(self.unknown, "what the open pull requests carry is unknown"):
            self._pending = pending.pending_picks(pair, self.pulls)
        with _noting(self._notes, "the members of some batches are unknown"):
            self._descriptions = batch_descriptions(pair)

    def __iter__(self) -> Iterator[QueueItem]:
        return self.judged(self.items)

    def judged(self, items: Sequence[QueueItem], *, alone: bool = False) -> Iterator[QueueItem]:
        """Try each item on top of the clean ones before it or, if `alone`, on the branch itself."""
        presence, tree = Presence(self._pair, items, self._descriptions), self._pair.tree
        for done, item in enumerate(items):
            activity.progress("Trying picks", done, len(items), "items")
            item, after = self._judge(presence, item, tree)
            tree = tree if alone else after
            if item.is_missing and (pick := pending.carrier(self._pending, item)):
                item = pick.marked(item)
            warning = next(filter(None, map(self._stale.get, item.commits)), "")
            yield replace(item, warning=warning)

    def with_checks(self) -> tuple[list[QueueItem], list[PullChecks]]:
        """Judge all items, while GitHub tells the checks of the pull requests that carry them."""
        hub, wanted = self._pair.hub, [*self.items, *self.lacking_reverts]
        pulls = [p.pull for p in self._pending if p.pull and any(map(p.carries, wanted))]
        reading = activity.start(lambda: read_checks(hub, pulls) if hub else [])
        items, checks = list(self), []
        with _noting(self.unknown, "the checks of the open pull requests are unknown"):
            checks = reading()
        return items, checks

    @property
    def warnings(self) -> list[str]:
        """Changes that trunk reverted and the branch still holds, and what could not be read."""
        return [*dict.fromkeys(self._stale.values()), *self.unknown, *self._notes]

    @property
    def lacking_reverts(self) -> list[QueueItem]:
        """Trunk's reverts of changes that the branch still holds, unless they are items."""
        history, queued = self._pair.history, {id for item in self.items for id in item.commits}
        reverts = (event.by for id, event in history.trunk_reverts.items() if id in self._stale)
        landings = (history.landing_of(each) for each in reverts if each.id in self._stale)
        items = items_of(self._pair, list(dict.fromkeys(landings)))
        return [item for item in items if queued.isdisjoint(item.commits)]

    def _find(self, filters: QueueFilter, partly: bool) -> FoundItems:
        pair, onto = self._pair, self._pair.onto.name
        labels, milestone = filters.labels, filters.milestone
        if filters == QueueFilter():
            settings = pair.project.config.backport
            labels, milestone = settings.labels_for(onto), settings.milestone_for(onto)
        marks = [
            *(f"label {x}" for x in labels),
            *([f"milestone {milestone}"] if milestone else []),
        ]
        self.source = f"pull requests with {listing(marks)}" if marks else self.source
        if marks and not pair.hub and (partly or filters == QueueFilter()):
            self.unknown.append("without a token for GitHub, labels and milestones go unread")
            return FoundItems([], []) if partly else self._gained()
        hub = (pair.hub or require(pair.project)) if marks else None
        # While GitHub answers, and git lists the changed paths.
        reading = activity.start(lambda: pair.history.landings)
        try:
            marked = hub.marked_pulls(labels, milestone) if hub else None
        finally:
            reading()
        with _noting(self.unknown, f"the open pull requests into {onto} are unknown"):
            self.pulls = pending.open_pulls(pair)
        if filters.references:
            return find_references(pair, filters.references)
        if marked is None:
            return self._gained()
        return find_pulls(pair, [each.number for each in marked], marked)

    def _gained(self) -> FoundItems:
        pair, history = self._pair, self._pair.history
        if pair.trunk == pair.onto:
            raise RelconError(
                f"there is no trunk to compare {pair.onto.name} with",
                "Name a release branch, or set `trunk` under [backport].",
            )
        self.source = f"all that {pair.trunk.name} has gained since {pair.onto.name} was cut"
        ids = history.trunk.mainline.keys() - history.onto.position - recording_commits(pair)
        gained = [commit for commit in history.trunk.mainline.values() if commit.id in ids]
        return FoundItems(items_of(pair, gained), [])

    def _judge(self, presence: Presence, item: QueueItem, tree: str) -> tuple[QueueItem, str]:
        """Return the item with its state, and the tree to try the next one on."""
        pair, trial = self._pair, presence.try_pick(item, tree)
        status, is_present = trial.status, trial.item.state == "present"
        if is_present and not status.missing:
            return trial.item, tree
        if not is_present and (declined := decision(pair.project, pair.onto.name, item)):
            return replace(item, state="declined", why=declined.why), tree
        if status.was_reverted and not is_present:
            return replace(item, state="reverted", why=status.why), tree
        if why := self._why_needless(presence, trial.item):
            return replace(item, state="reverted", why=why, is_revert=True), tree
        if not is_present and (why := undone_on_trunk(pair, item)):
            return replace(item, state="reverted", why=why), tree
        return trial.item, trial.tree

    def _why_needless(self, presence: Presence, item: QueueItem) -> str:
        """Explain a revert that is not needed, because the branch lacks what it undoes."""
        history = self._pair.history
        targets = history.targets(history[item.commits[-1]])
        if item.state == "clean" or not targets:
            return ""
        if any(history.targets(target) or presence.holds(target) for target in targets):
            return ""
        undone = listing(short(target.id) for target in targets)
        return f"it reverts {undone}, which {self._pair.onto.name} does not hold"

    @cached_property
    def _stale(self) -> dict[str, str]:
        """Warnings by commit, both for a change that trunk took back and for its revert."""
        pair, history = self._pair, self._pair.history
        presence, warnings = Presence(pair, [], self._descriptions), dict[str, str]()
        for id, (revert, live, _) in history.trunk_reverts.items():
            if live or id not in history.trunk.position or revert.id in history.onto.position:
                continue
            commit = history[str(id)]
            if presence.holds(commit) and not self._relanded_as_it_was(commit):
                warnings[commit.id] = warnings.setdefault(
                    revert.id,
                    f"{pair.trunk.name} reverted {short(commit.id)} ({commit.subject}) in "
                    f"{short(revert.id)}, but {pair.onto.name} still holds it",
                )
        return warnings

    def _relanded_as_it_was(self, commit: Commit) -> bool:
        history = self._pair.history
        last = history.landings.get(history.reader.pull(commit) or 0, [commit])[-1]
        if last == commit or last.id in history.trunk_reverts:
            return False
        patches = history.patches([commit, last])
        return patches[commit.id] == patches[last.id]


@contextmanager
def _noting(notes: list[str], consequence: str) -> Iterator[None]:
    """Go on without something that GitHub does not answer."""
    try:
        yield
    except RelconError as error:
        notes.append(f"{consequence}: {error}")
