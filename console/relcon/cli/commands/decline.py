import click

from relcon.backport.branches import BranchPair, home_project
from relcon.backport.declining import Candidate, plan_accept, plan_decline
from relcon.backport.references import find_references
from relcon.cli import options
from relcon.cli.blocks import Line, Verbatim
from relcon.cli.outputs import EditOutput, edits_output
from relcon.cli.report import Output, Report, reporting
from relcon.edits.session import EditSession
from relcon.errors import RelconError


class DeclineOutput(Output):
    onto: str
    changes: list[str]
    edits: list[EditOutput]
    written: bool


@click.command("decline")
@click.argument("references", metavar="REF...", nargs=-1, required=True)
@options.onto
@click.option("--why", metavar="TEXT", help="The reason, which the queue shows.")
@click.option("--undo", is_flag=True, help="Take the decision back.")
@options.dry_run
@reporting
def command(
    references: tuple[str, ...], onto: str, why: str | None, undo: bool, dry_run: bool
) -> Report[DeclineOutput]:
    """Record in the configuration that each REF is left out of BRANCH.

    The change then no longer holds up `status`, and is not picked. Commit the configuration, or
    run `relcon pr`, to share the decision.
    """
    if undo == bool(why):
        raise click.UsageError("Give the reason with --why, or --undo.")
    pair = BranchPair(project := home_project(), onto)
    (landed, unlanded), onto = find_references(pair, references), pair.onto.name
    if unknown := [each.why for each in unlanded if not (each.is_open or undo)]:
        raise RelconError("; ".join(unknown))
    items: list[Candidate] = [*landed, *unlanded]
    change = plan_decline(project, onto, items, why) if why else plan_accept(project, onto, items)
    written = bool(change) and not dry_run
    verdict = Line("Nothing was written." if change else "That is already recorded.")
    if written:
        EditSession.open(project).write(change)
        verdict = Line(f"{change.summary}. Commit it, or run `relcon pr`, to share it.", "good")
    output = DeclineOutput(onto, [item.name for item in items], edits_output(change), written)
    return Report(output, [Verbatim(change.diff, "diff"), verdict])
