"""Reads a commit's checks from the lists that GitHub keeps, and works out which of them count."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from urllib.parse import quote

from github.CheckRun import CheckRun
from github.CheckSuite import CheckSuite
from github.Commit import Commit
from github.PaginatedList import PaginatedList
from github.Repository import Repository
from github.Rule import Rule
from github.WorkflowRun import WorkflowRun

from relcon.github.listing import NOT_ON_GITEA, as_received, listed, unless_refused
from relcon.github.model import Check, PullRequest

_ACTIONS = "github-actions"
_GITEA_PAGE_SIZE = 30


class CheckReader:
    """Remembers what the pull requests of one repository share, such as required checks."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._required: dict[str, set[str]] = {}
        self._pull_request_runs = repository.get_workflow_runs(event="pull_request")  # Lazy.
        self._lock = threading.Lock()  # Threads share the two fields above.

    def read(self, sha: str, pull: PullRequest | None) -> list[Check]:
        """Return the newest result of each job and status, and what `pull` still waits for."""
        commit = self._repository.get_commit(sha)
        jobs = list(listed(commit.get_check_runs(), NOT_ON_GITEA))
        # Only a repeated name needs the workflow runs, which a token may not be allowed to read.
        absent = (404,) if len({job.name for job in jobs}) < len(jobs) else (403, 404)
        runs = list(listed(self._repository.get_workflow_runs(head_sha=sha), absent))
        checks = [*_job_and_workflow_checks(jobs, runs), *_statuses(commit)]
        known = {run.check_suite_id for run in runs}
        suites = listed(commit.get_check_suites(), NOT_ON_GITEA)
        checks += [check for s in suites if s.id not in known and (check := _suite_check(s))]
        if pull and pull.is_open:
            has_started = any(run.event == "pull_request" for run in runs)
            with self._lock:
                missing = self._required_on(pull.base.ref) - {check.name for check in checks}
                if not has_started and self._holds_back_workflows(pull):
                    missing.add("pull_request workflows")
            checks += [Check(name, "expected") for name in missing]
        return checks

    def _required_on(self, base: str) -> set[str]:
        """Return the checks that a branch's protection and rulesets require."""
        if base not in self._required:
            names: set[str] = set()
            with unless_refused(403, 404):
                protection = self._repository.get_branch(base).raw_data.get("protection", {})
                names.update(protection.get("required_status_checks", {}).get("contexts", ()))
            url = f"{self._repository.url}/rules/branches/{quote(base)}"
            rules = PaginatedList(Rule, self._repository.requester, url)
            for rule in listed(rules, absent=(403, 404)):  # 403: the plan has no rulesets.
                if rule.type == "required_status_checks":
                    names.update(each["context"] for each in rule.parameters[rule.type])
            self._required[base] = names
        return self._required[base]

    def _holds_back_workflows(self, pull: PullRequest) -> bool:
        """Tell whether the repository has workflows for pull requests that GitHub holds back.

        It starts none for a pull request that conflicts, or that an Actions job opened.
        """
        return any(listed(self._pull_request_runs, absent=(403, 404))) and (
            pull.author == f"{_ACTIONS}[bot]"
            or self._repository.get_pull(pull.number).mergeable is False
        )


def _job_and_workflow_checks(
    jobs: Sequence[CheckRun], runs: Sequence[WorkflowRun]
) -> Iterator[Check]:
    """Yield the jobs that count, and each unfinished or failed workflow that no job shows."""
    run_of = {run.check_suite_id: run for run in runs if run.check_suite_id}
    by_start = sorted(runs, key=lambda run: (str(run.run_started_at), run.id))
    newest = {_workflow(run): run for run in by_start}
    states = defaultdict(set)
    for job in _newest_jobs(jobs, run_of):
        run = run_of.get(_suite_id(job))
        if run and run is not newest[_workflow(run)] and job.conclusion == "cancelled":
            continue  # The newer run cancelled it, perhaps before its matrix had names.
        check = Check(
            job.name, _result(job), job.html_url, _actions_job(job), run.id if run else None
        )
        states[_suite_id(job)].add(check.state)
        yield check
    for run in newest.values():
        check = Check(run.name or run.path, _result(run), run.html_url)
        if check.state not in {"passed", "skipped", *states[run.check_suite_id]}:
            yield check


def _newest_jobs(jobs: Sequence[CheckRun], run_of: Mapping[int, WorkflowRun]) -> list[CheckRun]:
    """Keep the newest job of each App, workflow, event and name."""

    def key(job: CheckRun) -> object:
        run = run_of.get(_suite_id(job))
        return _app(job), run and _workflow(run), job.name

    newest = {key(job): job for job in sorted(jobs, key=lambda job: job.id)}
    return [job for job in jobs if job is newest[key(job)] or _are_siblings(job, newest[key(job)])]


def _are_siblings(older: CheckRun, newer: CheckRun) -> bool:
    """Tell whether two jobs of one name are matrix rows. Those overlap, and a rerun does not."""
    if _app(older) != _ACTIONS or _suite_id(older) != _suite_id(newer):
        return False
    ended, started = older.completed_at, newer.started_at
    return older.status != "completed" or bool(ended and started and started < ended)


def _suite_check(suite: CheckSuite) -> Check | None:
    """Return a check for a suite that is unfinished or never started, unless it is an idle App's.

    GitHub queues an empty suite for every App that may write checks, and most never use theirs.
    """
    check = Check(f"{_app(suite)} check suite", _result(suite))
    if _app(suite) == _ACTIONS and suite.status != "completed":
        return check
    is_idle = suite.latest_check_runs_count or check.result in ("queued", "stale")
    return None if is_idle or check.state in ("passed", "skipped") else check


def _statuses(commit: Commit) -> list[Check]:
    """Read the combined status by page number: PyGithub reads one page, and Gitea links none."""
    found: dict[str, Check] = {}
    for page in count(1):
        query, known = {"per_page": 100, "page": page}, len(found)
        _, reply = commit.requester.requestJsonAndCheck("GET", f"{commit.url}/status", query)
        for each in reply.get("statuses", ()):
            state = each.get("state") or each.get("status", "")  # The second is Gitea's name.
            found[each["context"]] = Check(each["context"], state, each.get("target_url") or None)
        if len(found) - known < _GITEA_PAGE_SIZE:
            break
    return list(found.values())


def _workflow(run: WorkflowRun) -> object:
    return run.workflow_id or run.path or run.name, run.event


def _result(item: CheckRun | CheckSuite | WorkflowRun) -> str:
    return (item.conclusion if item.status == "completed" else item.status) or "unknown"


def _app(item: CheckRun | CheckSuite) -> str:
    return as_received(item.app).slug if item.app else _ACTIONS


def _suite_id(job: CheckRun) -> int:
    return job.check_suite.id if job.check_suite else 0


def _actions_job(job: CheckRun) -> int | None:
    """Return the id of the Actions job behind a check. Other services keep their own logs."""
    linked = re.search(r"/jobs?/(\d+)", job.html_url or "")
    return None if _app(job) != _ACTIONS else int(linked[1]) if linked else job.id
