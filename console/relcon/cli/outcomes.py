"""How the outcome of a pick or a revert is reported."""

import shlex
from collections.abc import Sequence

import msgspec

from relcon.backport.conflicts import Conflict
from relcon.backport.model import PickOutcome, Status
from relcon.backport.prerequisites import Prerequisites
from relcon.cli.blocks import Line, ReportPart, Verbatim
from relcon.cli.outputs import FindingOutput, findings_output
from relcon.cli.report import Output, Report
from relcon.findings import Finding
from relcon.git.objects import short
from relcon.pulls.publishing import Published
from relcon.text import listing

_HUNKS_SHOWN = 10


class ResultOutput(msgspec.Struct):
    onto: str
    changes: list[str]
    status: Status
    branch: str | None
    commit: str | None
    conflicts: tuple[str, ...]
    worktree: str | None
    prerequisites: list[str]
    prerequisites_confirmed: bool
    pr_url: str | None
    compare_url: str | None
    notes: tuple[str, ...]
    resolved: tuple[str, ...]
    """The files whose conflicts were resolved by hand."""
    findings: list[FindingOutput]
    """Those that the branch brings."""


class PickOutput(Output):
    """The first fields are those of the first conflict, or else of the first branch made."""

    status: Status
    branch: str | None
    commit: str | None
    conflicts: tuple[str, ...]
    pr_url: str | None
    compare_url: str | None
    worktree: str | None
    findings: list[FindingOutput]
    results: list[ResultOutput]


def report(
    outcome: PickOutcome,
    blocks: Sequence[ReportPart],
    findings: Sequence[Finding] = (),
    *,
    needs: Prerequisites | None = None,
    published: Published | None = None,
    is_held: bool = False,
) -> Report[PickOutput]:
    """Report on one branch. It `is_held` if it brings errors, and so is not to be pushed."""
    result = ResultOutput(
        onto=outcome.onto,
        changes=[item.name for item in outcome.items],
        status=outcome.status,
        branch=outcome.branch,
        commit=outcome.commit,
        conflicts=outcome.conflicts,
        worktree=str(outcome.worktree) if outcome.worktree else None,
        prerequisites=[id for item in needs.items for id in item.commits] if needs else [],
        prerequisites_confirmed=bool(needs and needs.confirmed),
        pr_url=published.pr_url if published else None,
        compare_url=published.compare_url if published else None,
        notes=outcome.notes,
        resolved=outcome.resolved,
        findings=findings_output(findings),
    )
    output = msgspec.convert(msgspec.structs.asdict(result) | {"results": [result]}, PickOutput)
    return Report(output, blocks, failed=outcome.status == "conflict" or is_held)


def combined(reports: Sequence[Report[PickOutput]]) -> Report[PickOutput]:
    outputs = [each.output for each in reports]
    main = min(outputs, key=lambda each: (each.status != "conflict", not each.branch))
    output = msgspec.structs.replace(main, results=[each.results[0] for each in outputs])
    blocks = [block for each in reports for block in each.blocks]
    return Report(output, blocks, failed=any(each.failed for each in reports))


def summary(outcome: PickOutcome, *, would: bool = False) -> list[ReportPart]:
    return [_headline(outcome, would), *(Line(note, "note") for note in outcome.notes)]


def _headline(outcome: PickOutcome, would: bool) -> Line:
    preposition = "onto" if outcome.kind == "pick" else "on"
    place = f"{preposition} {outcome.onto}"
    what = f"{listing((item.name for item in outcome.items), most=8)} {place}"
    match outcome.status:
        case "conflict":
            files = listing(outcome.conflicts, most=8) or "a renamed folder"
            stops = "would stop" if would else f"stopped at '{outcome.stopped_at}'"
            return Line(f"The {outcome.kind} of {what} {stops}: conflict in {files}", "error")
        case "present":
            return Line(f"Nothing to {outcome.kind} {place}", "good")
        case "skipped" | "aborted":
            return Line(f"The {outcome.kind} of {what} is {outcome.status}; nothing was made")
    if not outcome.commit:
        return Line(f"Would {outcome.kind} {what}, as branch {outcome.branch}")
    made = f"branch {outcome.branch}, commit {short(outcome.commit)}"
    return Line(f"{outcome.status.capitalize()} {what}: {made}", "good")


def how_to_resolve(conflict: Conflict, needs: Prerequisites | None) -> list[ReportPart]:
    plan, hunks = conflict.job.plan, conflict.hunks()
    blocks: list[ReportPart] = [
        Verbatim(f"{hunk.path}{f':{hunk.line}' if hunk.line else ''}\n{hunk.text}")
        for hunk in hunks[:_HUNKS_SHOWN]
    ]
    if len(hunks) > _HUNKS_SHOWN:
        blocks.append(Line(f"{len(hunks) - _HUNKS_SHOWN} more conflicts are not shown."))
    go_on = shlex.join(["relcon", plan.kind, f"--branch={plan.branch}"])
    steps = (
        f"Resolve it in {conflict.checkout.path}\n"
        f"with an editor or `git mergetool`, then run:\n  {go_on} --continue  # or --skip, --abort"
    )
    return [*blocks, *([Line(str(needs), "note")] if needs else []), Verbatim(steps)]
