from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from relcon.backport.branches import home_project
from relcon.cli import options
from relcon.cli.blocks import Findings, Line, ReportPart, Tone, Verbatim
from relcon.cli.commands.queue import ItemOutput, queue_filter, selection
from relcon.cli.outputs import FindingOutput, findings_output
from relcon.cli.report import Output, Report, reporting
from relcon.github.model import CheckState
from relcon.releasing.blockers import BlockerKind
from relcon.releasing.status import Readiness, ReleaseStatus, release_status

_BLOCKERS_SHOWN = 20
"""Of each kind."""
_TONES: dict[Readiness, Tone] = {"ready": "good", "not ready": "error", "unknown": "warning"}


class BlockerOutput(msgspec.Struct):
    kind: BlockerKind
    message: str
    pr: int | None
    """The change's own pull request."""
    remedy: str
    """A command line."""


class StatusOutput(Output):
    onto: str
    tip: str
    ready: bool
    verdict: Readiness
    last_tag: str | None
    commits: list[str]
    """Since the last tag, newest first."""
    blockers: list[BlockerOutput]
    items: list[ItemOutput]
    ci: CheckState | None
    findings: list[FindingOutput]
    """Those that are new since the last tag."""
    unseen: list[str]
    fetched_at: datetime | None
    next_command: str | None


@click.command("status")
@selection
@options.fetch
@reporting
def command(onto: str, fetch: bool, **selected: Any) -> Report[StatusOutput]:
    """Say whether BRANCH is ready to be tagged, and what to do next. Fails unless it is.

    The approved changes are those that `queue` lists.
    """
    status = release_status(home_project(), onto, queue_filter(**selected), fetch=fetch)
    findings = [finding for gate in status.gates for finding in gate.checked.findings]
    output = StatusOutput(
        onto=status.onto,
        tip=status.tip,
        ready=status.ready,
        verdict=status.verdict,
        last_tag=status.last_tag,
        commits=[commit.id for commit in status.commits],
        blockers=msgspec.convert(status.blockers, list[BlockerOutput], from_attributes=True),
        items=msgspec.convert(status.items, list[ItemOutput], from_attributes=True),
        ci=status.ci.state if status.ci else None,
        findings=findings_output(findings),
        unseen=list(status.unseen),
        fetched_at=datetime.fromtimestamp(status.fetched_at, UTC) if status.fetched_at else None,
        next_command=status.next_command,
    )
    blocks: list[ReportPart] = [
        Line(f"{status.onto}: {status.source}", "heading"),
        Verbatim("\n".join(f"{fact.name:<8} {fact.summary}" for fact in status.facts())),
        Findings(findings),
        *_blockers(status),
        *(Line(f"Not seen: {what}.", "note") for what in status.unseen),
        Line(status.headline, _TONES[status.verdict]),
        Verbatim(status.next_step),
    ]
    return Report(output, blocks, failed=not status.ready)


def _blockers(status: ReleaseStatus) -> Iterator[ReportPart]:
    counts, rows = Counter[BlockerKind](), []
    for blocker in status.blockers:
        counts[blocker.kind] += 1
        if counts[blocker.kind] <= _BLOCKERS_SHOWN:
            rows.append(f"{blocker.kind:<10} {blocker.message}\n{'':<10} → {blocker.remedy}")
    if rows:
        yield Verbatim("\n".join(rows))
    for kind, count in counts.items():
        if count > _BLOCKERS_SHOWN:
            yield Line(f"{count - _BLOCKERS_SHOWN:,} more are {kind}; --format json lists all.")
