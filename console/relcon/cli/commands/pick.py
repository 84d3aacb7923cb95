from dataclasses import replace
from typing import Any

import click

from relcon.backport.branches import home_project
from relcon.backport.plans import items_to_pick, plan_pick
from relcon.cli import picks
from relcon.cli.outcomes import PickOutput
from relcon.cli.report import Report, reporting
from relcon.pulls.publishing import own_pull


@click.command("pick")
@click.argument("references", metavar="REF...", nargs=-1)
@picks.shared_options
@click.option(
    "--batch/--each",
    default=True,
    help="One branch and pull request for all the REFs (the default), or one for each.",
)
@click.option("--into", metavar="PR", help="Add the REFs to this open pull request's branch.")
@click.option("--again", is_flag=True, help="Pick even what an open pull request has.")
@reporting
def command(
    references: tuple[str, ...], batch: bool, into: str | None, again: bool, **options: Any
) -> Report[PickOutput]:
    """Cherry-pick each REF, in landing order, on a new branch that starts at BRANCH.

    A REF is a commit, a range, `#123` or the URL of a pull request. Your checkout is not touched.
    """
    project, shared = home_project(), picks.PickOptions.parse(**options)
    if shared.action:
        return picks.end_conflict(project, references, shared)
    if not references:
        raise click.UsageError("Missing argument 'REF...'. In a shell, quote '#123'.")
    if into:
        pull = own_pull(project, into)
        if shared.branch or not {*shared.bases} <= {pull.base.ref}:
            raise click.UsageError(f"--into picks onto {pull.base.ref}, as {pull.own_branch}.")
        shared = replace(shared, bases=(pull.base.ref,), branch=pull.own_branch)
    work = []
    for pair in shared.pairs(project):
        items = items_to_pick(pair, references)
        for group in [items] if batch else [[item] for item in items]:
            to_publish = shared.publishing.open_pr
            plan = plan_pick(pair, group, shared.branch, again=again, to_publish=to_publish)
            work.append((pair, plan))
    return picks.run_plans(work, shared)
