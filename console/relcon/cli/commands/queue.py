from typing import Any

import click
import msgspec

from relcon.backport.branches import BranchPair, home_project
from relcon.backport.model import State, tally
from relcon.backport.queue import Queue, QueueFilter
from relcon.cli import options
from relcon.cli.blocks import Line, Table
from relcon.cli.report import Output, Report, reporting
from relcon.text import shortened

_WIDEST_TITLE = 60


class ItemOutput(msgspec.Struct):
    commits: tuple[str, ...]
    pr: int | None
    title: str
    state: State
    why: str
    author: str
    conflicts: tuple[str, ...]
    warning: str
    open_pr: int | None
    """The open pull request that brings it to the branch."""


class QueueOutput(Output):
    onto: str
    items: list[ItemOutput]
    warnings: list[str]


selection = options.together(
    click.argument("references", metavar="[REF]...", nargs=-1),
    options.onto,
    click.option(
        "--label",
        "labels",
        metavar="NAME",
        multiple=True,
        help="Pull requests with all these labels.",
    ),
    click.option("--milestone", metavar="TITLE", help="Pull requests in this milestone."),
    click.option(
        "--all", "everything", is_flag=True, help="All that trunk has gained since the cut."
    ),
)


def queue_filter(**selected: Any) -> QueueFilter:
    chosen = QueueFilter(**selected)
    ways = (chosen.references, chosen.labels or chosen.milestone, chosen.everything)
    if sum(map(bool, ways)) > 1:
        raise click.UsageError("Give REFs, or --label and --milestone, or --all.")
    return chosen


@click.command("queue")
@selection
@click.option("--strict", is_flag=True, help="Exit 1 while a change is missing, or on a warning.")
@options.fetch
@reporting
def command(onto: str, strict: bool, fetch: bool, **selected: Any) -> Report[QueueOutput]:
    """Show, in landing order, which changes BRANCH still lacks and which will conflict.

    The changes are the REFs; else the pull requests with the given or configured labels and
    milestone; else all that trunk has gained.
    """
    filters = queue_filter(**selected)
    pair = BranchPair(home_project(), onto, fetch=fetch)
    queue = Queue(pair, filters)
    items, pulls = queue.with_checks()
    warnings = [*queue.warnings, *(each.why for each in queue.unlanded)]
    ci = {pull.number: pull.standing for pull in pulls}
    rows = []
    for item in items:
        why = ci.get(item.open_pr or 0) or item.pushed_as or item.why
        rows.append([item.name, item.standing, shortened(item.title, _WIDEST_TITLE), why])
    is_behind = any(item.is_missing for item in items)
    output = msgspec.convert(items, list[ItemOutput], from_attributes=True)
    return Report(
        QueueOutput(pair.onto.name, output, warnings),
        [
            Line(f"{pair.onto.name}: {queue.source}", "heading"),
            *([Table(["change", "state", "title", "why"], rows)] if rows else []),
            *(Line(warning, "warning") for warning in warnings),
            Line(tally(items) or "The queue is empty."),
        ],
        failed=strict and (is_behind or bool(warnings)),
    )
