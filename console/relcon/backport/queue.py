"""What a release branch still lacks, in landing order, with each pick tried after the last."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from relcon import activity
from relcon.backport.branches import BranchPair
from relcon.backport.declining import decision, declining_commits
from relcon.backport.model import QueueItem
from relcon.backport.origins import batch_descriptions
from relcon.backport.pending import PendingPick, open_pulls, pending_picks, pick_with
from relcon.backport.presence import Presence
from relcon.backport.references import (
    FoundItems,
    find_pulls,
    find_references,
    items_of,
    reverted_on_trunk,
)
from relcon.config.backport import fill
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
    """The changes that are wanted on `pair.onto`. It may fetch, and writes nothing else."""

    def __init__(self, pair: BranchPair, filters: QueueFilter, *, lenient: bool = False) -> None:
        """If `lenient`, labels that cannot be read leave it empty, and `unknown` says so."""
        self._pair = pair
        self.source = "the references given"
        """Where the items come from, in words."""
        self.unknown: list[str] = []
        """What could not be read."""
        self._pulls: list[PullRequest] = []
        self._pending: list[PendingPick] = []
        self._descriptions: dict[str, str] = {}
        self._notes: list[str] = []
        try:
            self.items, unlanded = self._find(filters, lenient)
        except (ApiError, BadReply) as error:
            if not lenient:
                raise
            self.items, unlanded = [], []
            self.unknown.append(f"the approved changes are unknown: {error}")
        onto = pair.onto.name
        self.unlanded = [
            u for u in unlanded if u.base != onto and not decision(pair.project, onto, u)
        ]
        if pair.hub and self.unknown:
            return  # GitHub has failed once, so do not wait for it again.
        with _noting(self.unknown, "what the open pull requests carry is unknown"):
            self._pending = pending_picks(pair, self._pulls)
        with _noting(self._notes, "the members of some batches are unknown"):
            self._descriptions = batch_descriptions(pair)

    def judged(self, items: Sequence[QueueItem], *, alone: bool = False) -> Iterator[QueueItem]:
        """Yield each item with its state, as soon as that is known.

        It is tried on top of the clean ones before it or, if `alone`, on the branch itself.
        """
        presence, tree = Presence(self._pair, items, self._descriptions), self._pair.tree
        for done, item in enumerate(items):
            activity.progress("Trying picks", done, len(items), "items")
            item, after = self._judge(presence, item, tree)
            tree = tree if alone else after
            if item.is_missing and (pick := pick_with(self._pending, item)):
                number = pick.pull.number if pick.pull else None
                item = replace(item, open_pr=number, pushed_as=None if number else pick.branch)
            warning = next(filter(None, map(self._revert_warnings.get, item.commits)), "")
            yield replace(item, warning=warning)

    def with_checks(self) -> tuple[list[QueueItem], list[PullChecks]]:
        """Judge all items, and meanwhile read the checks of the pull requests that carry them."""
        hub, wanted = self._pair.hub, self.items + self.lacking_reverts
        pulls = [p.pull for p in self._pending if p.pull and any(map(p.carries, wanted))]
        reading = activity.start(lambda: read_checks(hub, pulls) if hub else [])
        items, checks = list(self.judged(self.items)), []
        with _noting(self.unknown, "the checks of the open pull requests are unknown"):
            checks = reading()
        return items, checks

    @property
    def warnings(self) -> list[str]:
        """Changes that trunk reverted and the branch still has, and what could not be read."""
        return [*dict.fromkeys(self._revert_warnings.values()), *self.unknown, *self._notes]

    @cached_property
    def lacking_reverts(self) -> list[QueueItem]:
        """Trunk's reverts of changes that the branch still has, unless they are among the items."""
        history, warned = self._pair.history, self._revert_warnings
        reverts = (event.by for id, event in history.trunk_reverts.items() if id in warned)
        landings = dict.fromkeys(history.landing_of(each) for each in reverts if each.id in warned)
        queued = {id for item in self.items for id in item.commits}
        return [i for i in items_of(self._pair, list(landings)) if queued.isdisjoint(i.commits)]

    def _find(self, filters: QueueFilter, lenient: bool) -> FoundItems:
        pair, onto = self._pair, self._pair.onto.name
        labels, milestone, is_default = filters.labels, filters.milestone, filters == QueueFilter()
        if is_default:
            settings = pair.project.config.backport
            labels = tuple(fill(label, onto) for label in settings.labels)
            milestone = settings.milestone and fill(settings.milestone, onto)
        marked = None
        if labels or milestone:
            marks = [f"label {label}" for label in labels]
            marks += [f"milestone {milestone}"] if milestone else []
            self.source = f"pull requests with {listing(marks)}"
            if not pair.hub and (lenient or is_default):
                self.unknown.append("labels and milestones cannot be read without a GitHub token")
                return ([] if lenient else self._since_the_cut()), []
            hub = pair.hub or require(pair.project)
            # Read the history while PyGithub loads and GitHub answers.
            reading = activity.start(lambda: (pair.history.landings, pair.history.trunk_reverts))
            try:
                marked = hub.marked_pulls(labels, milestone)
            finally:
                reading()
        with _noting(self.unknown, f"the open pull requests into {onto} are unknown"):
            self._pulls = open_pulls(pair)
        if filters.references:
            return find_references(pair, filters.references)
        if marked is None:
            return self._since_the_cut(), []
        return find_pulls(pair, [each.number for each in marked], marked)

    def _since_the_cut(self) -> list[QueueItem]:
        pair, history = self._pair, self._pair.history
        if pair.trunk == pair.onto:
            raise RelconError(
                f"there is no trunk to compare {pair.onto.name} with",
                "Name a release branch, or set `trunk` under [backport].",
            )
        self.source = f"all that {pair.trunk.name} has gained since {pair.onto.name} was cut"
        ids = history.trunk.mainline.keys() - declining_commits(pair)
        return items_of(pair, [commit for commit in history.only_trunk if commit.id in ids])

    def _judge(self, presence: Presence, item: QueueItem, tree: str) -> tuple[QueueItem, str]:
        """Return the item with its state, and the tree to try the next one on."""
        pair = self._pair
        tried, after, status = presence.try_pick(item, tree)
        if tried.is_missing and (declined := decision(pair.project, pair.onto.name, item)):
            return replace(item, state="declined", why=declined.why), tree
        if tried.is_missing and status.was_reverted:
            return replace(item, state="reverted", why=status.why), tree
        could_be_needless = status.missing and tried.state != "clean"
        if could_be_needless and (why := self._why_needless(presence, item)):
            return replace(item, state="reverted", why=why, is_revert=True), tree
        if tried.is_missing and (why := reverted_on_trunk(pair, item)):
            return replace(item, state="reverted", why=why), tree
        return tried, after

    def _why_needless(self, presence: Presence, item: QueueItem) -> str:
        """Explain a revert that is not needed, because the branch lacks what it reverts."""
        history = self._pair.history
        reverted = history.reverted_by(history[item.commits[-1]])
        if not reverted or any(history.reverted_by(c) or presence.has(c) for c in reverted):
            return ""
        ids = listing(short(commit.id) for commit in reverted)
        return f"it reverts {ids}, which {self._pair.onto.name} does not hold"

    @cached_property
    def _revert_warnings(self) -> dict[str, str]:
        """By commit, a warning for each change that only trunk reverted, and for its revert."""
        pair, history = self._pair, self._pair.history
        presence, warnings = Presence(pair, [], self._descriptions), dict[str, str]()
        for id, (revert, is_applied, _) in history.trunk_reverts.items():
            if is_applied or id not in history.trunk.position or revert.id in history.onto.position:
                continue
            commit = history[str(id)]
            if presence.has(commit) and not self._relanded_unchanged(commit):
                warnings[commit.id] = warnings.setdefault(
                    revert.id,
                    f"{pair.trunk.name} reverted {short(commit.id)} ({commit.subject}) in "
                    f"{short(revert.id)}, but {pair.onto.name} still holds it",
                )
        return warnings

    def _relanded_unchanged(self, commit: Commit) -> bool:
        history = self._pair.history
        last = history.landings.get(history.reader.pull(commit) or 0, [commit])[-1]
        if last == commit or last.id in history.trunk_reverts:
            return False
        before, after = history.patches([commit.id, last.id]).values()
        return before == after


@contextmanager
def _noting(notes: list[str], consequence: str) -> Iterator[None]:
    """Turn an error into a note, and go on without what the block was to read."""
    try:
        yield
    except RelconError as error:
        notes.append(f"{consequence}: {error}")
