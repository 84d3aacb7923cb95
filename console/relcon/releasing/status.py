"""One verdict for a release branch: its changes, its CI and its targets."""

import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, get_args

from relcon import activity, cache
from relcon.backport.branches import BranchPair
from relcon.backport.declining import Candidate
from relcon.backport.jobs import JobStore
from relcon.backport.model import QueueItem, tally
from relcon.backport.queue import Queue, QueueFilter
from relcon.errors import RelconError
from relcon.git.errors import GitError
from relcon.git.objects import Commit, short
from relcon.git.repository import Repository
from relcon.github.client import git_env, require
from relcon.project import Project
from relcon.pulls.ci import Checks, PullChecks, commit_checks
from relcon.releasing import blockers
from relcon.releasing.blockers import DOUBTS, TO_PICK, Blocker, BlockerKind, chained
from relcon.releasing.gate import Gate, gates
from relcon.releasing.tags import last_release, next_release, version_tags
from relcon.text import age, capped, counted, listing

Readiness = Literal["ready", "not ready", "unknown"]

_PICKED_AT_ONCE = 20
_COMMITS_LISTED = 200


class Fact(NamedTuple):
    """One line of a release's summary."""

    name: str
    summary: str
    details: Sequence[str]


@dataclass(frozen=True)
class ReleaseStatus:
    onto: str
    tip: str
    last_tag: str | None
    commits: Sequence[Commit]
    """Since the last tag, or else since the cut. Newest first."""
    source: str
    """Which changes count as approved, in words."""
    items: Sequence[QueueItem]
    """The approved changes, and then trunk's reverts that the branch lacks."""
    pulls: Sequence[PullChecks]
    """The open pull requests that carry some of them."""
    ci: Checks | None
    gates: Sequence[Gate]
    blockers: Sequence[Blocker]
    unseen: Sequence[str]
    """What could not be looked at, and does not affect the verdict."""
    fetched_at: float | None
    tag_command: str

    @property
    def ready(self) -> bool:
        return not self.blockers

    @property
    def verdict(self) -> Readiness:
        if any(blocker.kind not in DOUBTS for blocker in self.blockers):
            return "not ready"
        return "ready" if self.ready else "unknown"

    @property
    def headline(self) -> str:
        if self.verdict == "unknown":
            return f"It is unknown whether {self.onto} is ready"
        return f"{self.onto} is {self.verdict}"

    def facts(self) -> Iterator[Fact]:
        log = [f"{short(c.id)}  {age(c.date):>10}  {c.subject}" for c in self.commits]
        since = f"{len(log):,} since {self.last_tag or 'the cut; it has no tag'}"
        yield Fact("Commits", since, capped(log, _COMMITS_LISTED))
        changes = [f"{item.name}  {item.standing:<10}  {item.bare_title}" for item in self.items]
        yield Fact("Changes", tally(self.items) or "none", [f"They are {self.source}.", *changes])
        if self.ci:
            yield Fact("CI", self.ci.summary, [f"{c.name}: {c.result}" for c in self.ci.checks])
        for gate in self.gates:
            if (checked := gate.checked).judged:
                found = listing(counted(checked.count(s), s) for s in ("error", "warning"))
                summary = f"{gate.target or 'the project'}: {found}"
                yield Fact("Gate", summary, list(map(str, checked.findings)))
        if self.fetched_at:
            yield Fact("Fetched", age(self.fetched_at), [])

    @property
    def to_pick(self) -> list[Candidate]:
        return [each.item for each in self.blockers if each.item and each.kind in TO_PICK]

    @property
    def next_command(self) -> str | None:
        """The command to run next, or None if the tip is released already."""
        if self.ready:
            return self.tag_command if self.commits or not self.last_tag else None
        if self.blockers[0].kind not in TO_PICK:
            return self.blockers[0].remedy
        if len(self.to_pick) > _PICKED_AT_ONCE:
            return shlex.join(["relcon", "queue", "--onto", self.onto])
        return blockers.pick_command(self.onto, self.to_pick)

    @property
    def next_step(self) -> str:
        command = self.next_command
        return f"Next: {command}" if command else "Nothing is new since the last release."


def release_in_progress(project: Project) -> str | None:
    """Return the release branch that has work since its last release, from git alone."""
    try:
        repository = Repository.of(project)
    except RelconError:
        return None
    releases = repository.release_branches()
    current, made = repository.current_branch(), repository.own_branches()
    waiting = {job.plan.onto for job in JobStore(repository).all()}
    for name in sorted(releases, key=lambda name: name != current):
        picks = [each.commit for each in made if each.note.partition(" ")[2] == name]
        if not (picks or name in (current, releases[0], *waiting)):
            continue
        tip = repository.branch(name).commit
        is_picked = any(pick != tip and repository.is_ancestor(tip, pick) for pick in picks)
        tag = last_release(repository, tip)
        if tag and (tag.commit != tip or is_picked or name in waiting):
            return name
    return None


def release_status(
    project: Project, onto: str, filters: QueueFilter | None = None, *, fetch: bool = False
) -> ReleaseStatus:
    """Judge a release branch. What the network does not answer at once is unknown."""
    pair = BranchPair(project, onto, waits=False)
    repository, onto = pair.repository, pair.onto.name
    if fetch:
        pair.try_fetch()
    # The rules and the remote take longest, so they are asked beside the queue.
    tip = pair.onto.commit
    tag = last_release(repository, tip)
    judging = activity.start(partial(gates, project, tip, tag))
    queue = Queue(pair, filters or QueueFilter(), lenient=True)
    if pair.onto.commit != tip:  # The queue has fetched.
        tag = last_release(repository, tip := pair.onto.commit)
        judging = activity.start(partial(gates, project, tip, tag))
    last_tag, unseen = tag.name if tag else None, list[str]()
    comparing = activity.start(lambda: list(_against_the_remote(pair)))
    reading_ci = activity.start(lambda: commit_checks(pair.hub or require(project), tip))

    items, pulls = queue.with_checks()
    items += queue.judged(queue.lacking_reverts, alone=True)
    found = [blockers.of_item(onto, item, pulls) for item in items if item.is_missing]
    found += [blockers.of_unlanded(onto, pull) for pull in queue.unlanded if pull.is_missing]
    found += comparing()

    ci, unknown = None, list(queue.unknown)
    if not pair.location:
        unseen.append("CI and pull requests, since no remote is on GitHub")
    elif all(blocker.kind != "unpushed" for blocker in found):
        try:
            found += blockers.of_ci(onto, ci := reading_ci())
        except RelconError as error:
            unknown.append(f"CI at the tip is unknown: {error}")
    found += _unanswered(pair, unknown)

    all_gates: list[Gate] = []
    try:
        all_gates = judging()
    except RelconError as error:
        found.append(Blocker("unknown", f"the rules could not run: {error}", "relcon check"))
    found += [blocker for gate in all_gates for blocker in blockers.of_gate(onto, gate, last_tag)]
    unseen += [gate.unseen for gate in all_gates if gate.unseen]

    name = next_release(onto, tag)
    tagging = ["git", "tag", name, short(tip)], ["git", "push", repository.remote, name]
    return ReleaseStatus(
        onto=onto,
        tip=tip,
        last_tag=last_tag,
        commits=pair.objects.log(tip, f"^{(tag or pair.trunk).commit}"),
        source=queue.source,
        items=items,
        pulls=pulls,
        ci=ci,
        gates=all_gates,
        blockers=sorted(found, key=_urgency),
        unseen=unseen,
        fetched_at=repository.fetched_at(),
        tag_command=chained(*tagging),
    )


def _status_command(pair: BranchPair) -> str:
    return shlex.join(["relcon", "status", "--onto", pair.onto.name])


def _urgency(blocker: Blocker) -> int:
    """Return a blocker's rank. The changes to pick share one, and so stay in landing order."""
    return get_args(BlockerKind).index(TO_PICK[0] if blocker.kind in TO_PICK else blocker.kind)


def _against_the_remote(pair: BranchPair) -> Iterator[Blocker]:
    """Ask the remote whether this clone has its trunk, its release branch and their tags."""
    repository, onto = pair.repository, pair.onto
    if (remote := repository.remote) not in repository.remotes():
        return
    fetched = repository.fetched_at()
    since = f"last fetched {age(fetched)}" if fetched else "the last fetch is unknown"
    fetch = f"{_status_command(pair)} --fetch"
    branches = {f"refs/heads/{branch.name}": branch for branch in (onto, pair.trunk)}
    try:
        refs = repository.remote_refs(remote, *branches, "refs/tags/*", env=git_env(pair.project))
    except GitError as error:
        why = error.complaint.partition("\n")[0].removeprefix("fatal: ")
        yield Blocker("stale", f"{remote} cannot be reached ({since}): {why}", fetch)
        return
    lacking = [
        branch.name
        for ref, branch in branches.items()
        if ref in refs and not repository.contains(branch.commit, refs[ref])
    ]
    tags = {ref.removeprefix("refs/tags/"): id for ref, id in refs.items() if ref not in branches}
    known, history = repository.refs("refs/tags/"), pair.history.onto.position
    lacking += [t.name for t in version_tags(tags) if t.name not in known and t.commit in history]
    if lacking:
        message = f"this clone is behind {remote} on {listing(lacking, most=3)} ({since})"
        yield Blocker("stale", message, fetch)
    if onto.name not in lacking and refs.get(f"refs/heads/{onto.name}") != onto.commit:
        push = shlex.join(["git", "push", remote, onto.name])
        yield Blocker("unpushed", f"{onto.name} has commits that {remote} lacks", push)


def _unanswered(pair: BranchPair, unknown: Sequence[str]) -> list[Blocker]:
    """Turn GitHub's failures into blockers that say when it last answered in full."""
    key = f"answered {pair.repository.common_dir} {pair.onto.name}"
    if pair.hub and not unknown:
        cache.remember(key, str(time.time()).encode(), "github")
    last = cache.recall(key, "github")
    since = f"GitHub last answered {age(float(last))}" if last else "GitHub has not answered yet"
    retry = _status_command(pair) if pair.hub else "gh auth login"
    return [Blocker("unknown", f"{why.rstrip('.')} ({since})", retry) for why in unknown]
