from collections.abc import Iterator
from functools import partial

import click
import msgspec

from relcon.cli import options
from relcon.cli.blocks import Line, ReportPart, Table, Tone
from relcon.cli.report import Output, Report, reporting
from relcon.github.location import pull_number
from relcon.github.model import CheckState, Review
from relcon.project import Project
from relcon.pulls.ci import Checks, PullChecks, named_checks, watch
from relcon.pulls.reruns import plan_rerun, rerun

_TONES: dict[CheckState, Tone] = {"passed": "good", "failed": "error"}


class CheckResultOutput(msgspec.Struct):
    name: str
    state: CheckState
    result: str
    url: str | None


class ChecksOutput(msgspec.Struct):
    commit: str
    state: CheckState
    checks: list[CheckResultOutput]


class PullOutput(ChecksOutput):
    number: int
    title: str
    url: str
    review: Review


class FailureOutput(msgspec.Struct):
    name: str
    why: str
    rerun: bool


class CiOutput(Output):
    pulls: list[PullOutput]
    tip: ChecksOutput | None
    failures: list[FailureOutput]
    """With --rerun: the failed jobs, and whether each was run again."""


@click.command("ci")
@click.argument("references", metavar="[PR]...", nargs=-1)
@click.option("--onto", metavar="BRANCH", help="Every open pull request into this branch.")
@click.option("--tip", metavar="BRANCH", help="The newest commit of this branch.")
@click.option("--watch", "waits", is_flag=True, help="Wait until every check has ended.")
@click.option(
    "--rerun",
    "reruns",
    is_flag=True,
    help="Run again the jobs that `explain` blames on the infrastructure.",
)
@options.dry_run
@reporting
def command(
    references: tuple[str, ...],
    onto: str | None,
    tip: str | None,
    waits: bool,
    reruns: bool,
    dry_run: bool,
) -> Report[CiOutput]:
    """Show the checks of each PR: a number or a URL. Fails unless all have passed."""
    if not (references or onto or tip):
        raise click.UsageError("Name a pull request, or a branch with --onto or --tip.")
    project = Project.open()
    numbers = [pull_number(project, each) for each in references]
    read = partial(named_checks, project, numbers, onto, tip)
    found = watch(read) if waits else read()
    failures = [failure for each in found if reruns for failure in plan_rerun(project, each)]
    if not dry_run and any(failure.is_rerun for failure in failures):
        failures = rerun(project, failures)
        started = [failure.check for failure in failures if failure.is_rerun]
        found = watch(read, started) if waits else read()
    pulls = [each for each in found if isinstance(each, PullChecks)]
    output = CiOutput(
        msgspec.convert(pulls, list[PullOutput], from_attributes=True),
        msgspec.convert(found[-1], ChecksOutput, from_attributes=True) if tip else None,
        [FailureOutput(each.check.name, each.why, each.is_rerun) for each in failures],
    )
    blocks = [block for each in found for block in _blocks(each, tip)]
    for each in failures:
        verb = "Left" if not each.is_rerun else "Would rerun" if dry_run else "Reran"
        blocks.append(Line(f"{verb} {each.check.name}: {each.why}", "note"))
    return Report(
        output,
        blocks or [Line(f"No pull request into {onto} is open.")],
        failed=any(each.state != "passed" for each in found),
    )


def _blocks(found: Checks, branch: str | None) -> Iterator[ReportPart]:
    pull = found if isinstance(found, PullChecks) else None
    name = f"#{pull.number} {pull.title}" if pull else f"The tip of {branch}"
    review = f"; {pull.review}" if pull and pull.review else ""
    yield Line(f"{name}: {found.summary}{review}", _TONES.get(found.state, "warning"))
    if found.checks:
        rows = [(check.name, check.result, check.url or "") for check in found.checks]
        yield Table(("check", "result", "link"), rows)
    if pull and any(check.job for check in pull.failed):
        yield Line(f"For the causes, run `relcon explain --pr {pull.number}`.")
