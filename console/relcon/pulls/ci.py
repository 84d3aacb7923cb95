"""The verdict of a pull request's checks, and the logs of the jobs that failed."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from relcon import activity
from relcon.errors import RelconError
from relcon.github.client import GitHubClient, connect, require
from relcon.github.model import WORST_FIRST, Check, CheckState, PullRequest, Review
from relcon.project import Project
from relcon.text import counted, listing

_READ_AT_ONCE, _NEWEST_READ = 8, 20
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 30.0
_START_SECONDS = 30
"""How long to wait for jobs that have yet to appear."""


@dataclass(frozen=True)
class Checks:
    """The checks of one commit."""

    commit: str
    checks: tuple[Check, ...]
    """Worst first."""

    @property
    def state(self) -> CheckState:
        """The worst state. It is `passed` only if something passed and all else was skipped."""
        worst = self.checks[0].state if self.checks else "unknown"
        return "unknown" if worst == "skipped" else worst

    @property
    def summary(self) -> str:
        counts = Counter(check.state for check in self.checks)
        return listing(f"{count} {state}" for state, count in counts.items()) or "no checks"

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.state == "failed"]


@dataclass(frozen=True)
class PullChecks(Checks, PullRequest):
    """A pull request with its checks and its review."""

    review: Review

    @property
    def branch(self) -> str | None:
        return self.own_branch

    @property
    def is_settled(self) -> bool:
        """Whether its checks have passed, and it waits for no review."""
        return self.state == "passed" and self.review in ("approved", "")

    @property
    def ci(self) -> str:
        return f"CI {self.state}" if self.checks else "no CI"

    @property
    def standing(self) -> str:
        """Its state in a few words, such as `CI failed, approved`."""
        return listing(filter(None, ["draft" if self.draft else "", self.ci, self.review]))


@dataclass(frozen=True)
class JobLog:
    name: str
    content: bytes | None
    missing: str = ""
    """Why there is no content."""


def named_checks(
    project: Project, numbers: Iterable[int], onto: str | None, tip: str | None
) -> list[Checks]:
    """Read the checks of these pull requests, of the open ones into `onto`, and of branch `tip`."""
    client = require(project)

    def tip_of(branch: str) -> str:
        if (commit := client.branch_tip(branch)) is None:
            raise RelconError(f"{client.location.repository} has no branch {branch}")
        return commit

    if onto:
        tip_of(onto)  # A mistyped branch would pass for one with nothing left to check.
    pulls = [*client.pulls(numbers), *(client.open_pulls(onto) if onto else ())]
    of_pulls = read_checks(client, {pull.number: pull for pull in pulls}.values())
    return [*of_pulls, *([commit_checks(client, tip_of(tip))] if tip else [])]


def open_checks(
    project: Project, numbers: Iterable[int], onto: str, known: Iterable[PullChecks] = ()
) -> list[PullChecks]:
    """Read the newest open pull requests into `onto`, and those of `numbers` that are still open.

    One that is `known` is read again only if it has a new commit, or waits for CI or a review.
    """
    if not (client := connect(project)):
        return []
    pulls = {pull.number: pull for pull in islice(client.open_pulls(onto), _NEWEST_READ)}
    pulls |= {p.number: p for p in client.pulls(set(numbers) - pulls.keys()) if p.is_open}
    settled = {(p.number, p.commit): p for p in known if p.is_settled}
    waiting = [pull for pull in pulls.values() if (pull.number, pull.head.sha) not in settled]
    fresh = {each.number: each for each in read_checks(client, waiting)}
    return [fresh.get(number) or settled[number, pull.head.sha] for number, pull in pulls.items()]


def read_checks(client: GitHubClient, pulls: Collection[PullRequest]) -> list[PullChecks]:
    """Read the checks and reviews of pull requests, several at a time."""
    turns = threading.Semaphore(_READ_AT_ONCE)

    def read(pull: PullRequest) -> PullChecks:
        with turns:
            checks = commit_checks(client, pull.head.sha, pull)
            return PullChecks(**vars(pull), **vars(checks), review=client.review(pull))

    found = []
    for done, result in enumerate([activity.start(partial(read, pull)) for pull in pulls]):
        activity.progress("Reading checks", done, len(pulls))
        found.append(result())
    return found


def commit_checks(client: GitHubClient, commit: str, pull: PullRequest | None = None) -> Checks:
    checks = client.checks(commit, pull)
    return Checks(commit, tuple(sorted(checks, key=lambda c: (WORST_FIRST.index(c.state), c.name))))


def watch(read: Callable[[], Sequence[Checks]], rerun: Collection[Check] = ()) -> Sequence[Checks]:
    """Read checks until none is pending. `rerun` are failures that new jobs are to replace."""
    waited, pause = 0.0, _FIRST_PAUSE_SECONDS
    while True:
        found = read()
        pending = sum(check.state == "pending" for each in found for check in each.checks)
        is_starting = any(not each.checks or {*rerun} & {*each.failed} for each in found)
        if not (pending or (is_starting and waited < _START_SECONDS)):
            return found
        activity.wait(pause, f"{counted(pending, 'check')} pending")
        waited, pause = waited + pause, min(2 * pause, _LONGEST_PAUSE_SECONDS)


def failed_job_logs(project: Project, number: int) -> Iterator[JobLog]:
    """Download the logs of the failed jobs, one at a time. It is an error if nothing failed."""
    client = require(project)
    pull = client.pull(number)
    checks = commit_checks(client, pull.head.sha, pull)
    if not checks.failed:
        raise RelconError(f"no check of #{number} has failed: {checks.summary}")
    return (job_log(client, check) for check in checks.failed)


def job_log(client: GitHubClient, check: Check) -> JobLog:
    if check.job is None:
        where = f"; see {check.url}" if check.url else ""
        return JobLog(check.name, None, f"it has no job log on GitHub{where}")
    content = client.job_log(check.job)
    return JobLog(check.name, content, "GitHub no longer has its log" if content is None else "")
