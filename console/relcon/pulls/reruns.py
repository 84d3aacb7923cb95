"""Reruns the CI jobs that failed because of the infrastructure, according to their logs."""

from collections.abc import Iterable
from dataclasses import dataclass

from relcon import activity
from relcon.github.client import GitHubClient, require
from relcon.github.model import ApiError, Check
from relcon.logs.causes import explain
from relcon.logs.inputs import NotALog
from relcon.project import Project
from relcon.pulls.ci import Checks, job_log

_STILL_RUNNING = "its workflow is still running; ask again when that has ended"


@dataclass(frozen=True)
class Failure:
    """A failed check, and whether to run it again."""

    check: Check
    why: str
    """Its cause, or why none is known."""
    is_rerun: bool = False


def plan_rerun(project: Project, checks: Checks) -> list[Failure]:
    """Read the log of each failed job, and decide whether running it again can help."""
    client, failures = require(project), []
    for done, check in enumerate(checks.failed):
        activity.progress("Reading logs", done, len(checks.failed))
        failures.append(_diagnose(project, client, check))
    broken_runs = {each.check.run for each in failures if each.check.job and not each.is_rerun}
    for at, each in enumerate(failures):
        if each.is_rerun and each.check.result == "cancelled" and each.check.run in broken_runs:
            failures[at] = Failure(each.check, "another job's failure cancelled it")
    return failures


def rerun(project: Project, failures: Iterable[Failure]) -> list[Failure]:
    """Start the planned jobs, and return the failures with what became of them."""
    client, results = require(project), []
    by_run: dict[int | None, list[Failure]] = {}
    for failure in failures:
        by_run.setdefault(failure.check.run, []).append(failure)
    for run, group in by_run.items():
        # GitHub takes one such request at a time for a run, so ask for all its jobs at once.
        is_whole = bool(run) and len(group) > 1 and all(each.is_rerun for each in group)
        for jobs in [group] if is_whole else [[each] for each in group]:
            try:
                if run and is_whole:
                    client.rerun_failed_jobs(run)
                elif jobs[0].is_rerun and jobs[0].check.job:
                    client.rerun_job(jobs[0].check.job)
            except ApiError as error:
                if error.status != 403 or "running" not in str(error):
                    raise
                jobs = [Failure(each.check, _STILL_RUNNING) for each in jobs]
            results += jobs
    return results


def _diagnose(project: Project, client: GitHubClient, check: Check) -> Failure:
    log = job_log(client, check)
    if log.content is None:
        return Failure(check, log.missing)
    try:
        causes = explain(log.content, project.config, name="its log", failed=True)
    except NotALog as error:
        return Failure(check, str(error))
    own = [cause for cause in causes if not cause.is_infrastructure]
    return Failure(check, (own or causes)[0].summary, is_rerun=not own)
