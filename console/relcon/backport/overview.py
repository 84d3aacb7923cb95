"""What the console lists: the changes to pick or revert, and the branches made of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.conflicts import Conflict
from relcon.backport.jobs import JobStore
from relcon.backport.model import PickOutcome, QueueItem
from relcon.backport.origins import picked_items
from relcon.backport.presence import Presence
from relcon.backport.queue import Queue, QueueFilter
from relcon.backport.references import find_items, items_of
from relcon.errors import RelconError
from relcon.git.diffs import patch_text
from relcon.git.patches import line_counts
from relcon.git.repository import OwnBranch, Repository
from relcon.project import Project

RECENT_COMMITS = 100
RECENT_BRANCHES = 5


def bases(project: Project) -> list[str]:
    """List the branches to pick onto: a checked-out release, the others, trunk, then the rest."""
    repository = Repository.of(project)
    if not (names := repository.branch_names()):
        raise RelconError("this repository has no commit yet")
    current, trunk = repository.current_branch(), repository.trunk()
    releases = sorted(filter(repository.is_release, names), key=lambda name: name != current)
    return list(dict.fromkeys([*releases, *([trunk.name] if trunk else []), *names]))


def has_picks(project: Project) -> bool:
    """Tell whether the repository has a release branch to pick onto."""
    return bool(Repository.of(project).release_branches())


def revert_bases(project: Project, item: QueueItem, onto: str) -> list[str]:
    """Return the branches that the item can be reverted on: trunk, and `onto` if it has it."""
    trunk = Repository.of(project).trunk()
    if not trunk or trunk.name == onto:
        return [onto]
    return [trunk.name, onto] if item.state == "present" else [trunk.name]


def branch_diff(repository: Repository, outcome: PickOutcome) -> str:
    """Return the diff that the pull request of a finished pick or revert will show."""
    tip = str(outcome.commit)
    return patch_text(repository.objects, repository.fork_point(outcome.onto, tip), tip)


def pick_branches(pair: BranchPair) -> list[PickOutcome]:
    """List the waiting conflicts, and then the picks and reverts that have not landed."""
    waiting = [each.outcome for each in Conflict.all(pair.repository) if not each.job.is_done]
    names, pushed = {each.branch for each in waiting}, pair.pushed_branches()
    own = (branch for branch in pair.repository.own_branches() if branch.name not in names)
    made = (_outcome_of(pair, branch, pushed.get(branch.name)) for branch in own)
    return [*waiting, *filter(None, made)]


@dataclass(frozen=True)
class DeletedBranch:
    repository: Repository
    branch: OwnBranch

    def restore(self) -> None:
        self.repository.set_branch(self.branch.name, self.branch.commit, note=self.branch.note)


def delete_branch(repository: Repository, name: str) -> DeletedBranch:
    """Delete a local branch that is as relcon made it. A pushed copy stays."""
    branch = next((each for each in repository.own_branches() if each.name == name), None)
    if not branch:
        raise RelconError(f"{name} is not a branch that only relcon has changed", "Use git.")
    repository.delete_branch(name, branch.commit)
    JobStore(repository).drop_if_done(name)
    return DeletedBranch(repository, branch)


def _outcome_of(pair: BranchPair, branch: OwnBranch, pushed: str | None) -> PickOutcome | None:
    """Describe a pick or a revert for either branch of the pair. None if it has landed."""
    kind, _, onto = branch.note.partition(" ")
    if not (base := {each.name: each for each in (pair.trunk, pair.onto)}.get(onto)):
        return None
    history, is_pick = pair.history, kind == "pick"
    commits = pair.objects.commits_between(base.commit, branch.commit)
    tree = history[base.commit].tree
    if not commits or pair.pick_onto(tree, [pair.objects.squashed(commits)]).tree == tree:
        return None
    items = picked_items(pair, commits) if is_pick else []
    presence = Presence(pair, items)
    if items and base == pair.onto and not any(presence.status(item).missing for item in items):
        return None
    return PickOutcome(
        "pick" if is_pick else "revert",
        "picked" if is_pick else "reverted",
        onto,
        tuple(items or items_of(pair, history.reverted_by(commits[0]) or commits)),
        branch.name,
        branch.commit,
        message="" if is_pick else commits[0].message,
        resolved=messages.resolved_files(each.message for each in commits),
        is_pushed=bool(pushed and pair.repository.is_ancestor(branch.commit, pushed)),
    )


class Overview:
    """The rows of the Picks pane. Iterating yields each as soon as it is judged.

    They are the references given, relcon's own unmerged commits, the queue, and the reverts that
    the branch lacks. With `history`, or on trunk itself, trunk's latest commits replace the queue.
    """

    def __init__(
        self, pair: BranchPair, references: Sequence[str] = (), *, history: bool = False
    ) -> None:
        self._pair, self._references = pair, references
        self._is_history = history or pair.trunk == pair.onto
        self._queue = Queue(pair, self._latest() if self._is_history else QueueFilter())
        latest = f"the latest commits of {pair.trunk.name}"
        self.source = latest if self._is_history else self._queue.source
        self.unlanded = self._queue.unlanded
        self.fetched_at = pair.repository.fetched_at()

    def __iter__(self) -> Iterator[QueueItem]:
        pair, queue, own = self._pair, self._queue, self._own_commits()
        named = [item for each in [*self._references, *own] for item in find_items(pair, [each])]
        first = {item.commits: item for item in named}
        rest = queue.items[::-1] if self._is_history else [*queue.items, *queue.lacking_reverts]
        sizes = line_counts(pair.objects, (id for item in (*named, *rest) for id in item.commits))
        history = pair.history
        undone = {commit.id: own[id] for id in own for commit in history.reverted_by(history[id])}
        later = (i for i in queue.judged(rest, alone=self._is_history) if i.commits not in first)
        for item in chain(queue.judged(list(first.values()), alone=True), later):
            if origin := own.get(item.commits[-1]):
                item = replace(item, why=f"from {origin}; {item.why}")
            elif item.needs_pick and (branch := undone.get(item.merge or item.commits[-1])):
                item = replace(item, state="reverted", why=f"reverted by {branch}, not yet merged")
            added, removed = zip(*(sizes.get(id, (0, 0)) for id in item.commits), strict=True)
            yield replace(item, size=(sum(added), sum(removed)))

    @property
    def warnings(self) -> list[str]:
        return self._queue.warnings

    def _latest(self) -> QueueFilter:
        commits = list(self._pair.history.trunk.mainline)
        if self._pair.repository.is_shallow:
            del commits[0]  # What it changed is unknown.
        if not (commits := commits[-RECENT_COMMITS:]):
            raise RelconError("this clone is shallow", "Run `git fetch --unshallow`.")
        oldest, newest = commits[0], commits[-1]
        return QueueFilter((oldest,) if oldest == newest else (oldest, f"{oldest}..{newest}"))

    def _own_commits(self) -> dict[str, str]:
        """Return, by commit, the branches of relcon's recent edits and reverts."""
        history, own = self._pair.history, {}
        for name, id, _ in self._pair.repository.own_branches():
            is_for_onto = any(history[p] in history.only_onto for p in history[id].parents)
            if not (id in history or is_for_onto or history.picked_from(history[id].message)):
                own[id] = name
        return dict(list(own.items())[:RECENT_BRANCHES])
