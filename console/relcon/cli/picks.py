"""What `pick` and `revert` share: their options, and running a plan up to its pull request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from relcon.backport import picking
from relcon.backport.branches import BranchPair
from relcon.backport.conflicts import Conflict, waiting
from relcon.backport.jobs import JobStore
from relcon.backport.model import PickOutcome
from relcon.backport.plans import PickPlan, PublishOptions
from relcon.backport.proposals import propose, require_pushed_base
from relcon.cli import options
from relcon.cli.blocks import Findings, Line, Verbatim
from relcon.cli.outcomes import PickOutput, combined, how_to_resolve, report, summary
from relcon.cli.report import Report
from relcon.git.repository import Repository
from relcon.project import Project
from relcon.pulls.publishing import Proposal, publish
from relcon.releasing.gate import judge_pick

shared_options = options.together(
    click.option(
        "--onto",
        "bases",
        metavar="BRANCH",
        multiple=True,
        help="The branch to start from. It is not changed. May be repeated.",
    ),
    click.option(
        "--branch", metavar="NAME", help="The branch to make, or the one with the conflict."
    ),
    click.option("--open-pr", is_flag=True, help="Push the branch and open its pull request."),
    click.option("--draft", is_flag=True, help="Open it as a draft."),
    click.option("--title", metavar="TEXT", help="Its title, in place of the template's."),
    click.option("--body", metavar="TEXT", help="Its description, in place of the template's."),
    click.option(
        "--update",
        is_flag=True,
        help="Rebuild an earlier run's branch on the tip of BRANCH, and replace your own push.",
    ),
    click.option("--force", is_flag=True, help="Push even if the checks find new errors."),
    click.option("--continue", "resume", is_flag=True, help="Continue after resolving a conflict."),
    click.option("--add-prerequisites", is_flag=True, help="Pick the suggested commits first."),
    click.option("--skip", is_flag=True, help="Leave out the commit that conflicts."),
    click.option("--abort", is_flag=True, help="Give up after a conflict."),
    options.fetch,
    options.dry_run,
)


_ACTIONS = {
    "resume": "continue",
    "add_prerequisites": "add prerequisites to",
    "skip": "skip",
    "abort": "abort",
}


@dataclass(frozen=True)
class PickOptions:
    """The values of the shared options."""

    bases: tuple[str, ...]
    branch: str | None
    fetch: bool
    dry_run: bool
    action: str | None
    """What to do with a waiting conflict: a key of `_ACTIONS`."""
    publishing: PublishOptions

    @classmethod
    def parse(
        cls, bases: tuple[str, ...], branch: str | None, fetch: bool, dry_run: bool, **flags: Any
    ) -> "PickOptions":
        actions = [name for name in _ACTIONS if flags.pop(name)]
        if len(actions) > 1:
            raise click.UsageError(
                "Give only one of --continue, --add-prerequisites, --skip and --abort."
            )
        publishing = PublishOptions(**{name: value for name, value in flags.items() if value})
        return cls(bases, branch, fetch, dry_run, actions[0] if actions else None, publishing)

    def pairs(self, project: Project) -> list[BranchPair]:
        if not self.bases:
            raise click.UsageError("Missing option '--onto'.")
        bases = enumerate(dict.fromkeys(self.bases))
        return [BranchPair(project, onto, fetch=self.fetch and not order) for order, onto in bases]


def run_plans(
    work: Sequence[tuple[BranchPair, PickPlan]], shared: PickOptions
) -> Report[PickOutput]:
    if shared.branch and len(work) > 1:
        raise click.UsageError("--branch names one branch, but this would make several.")
    reports = []
    for pair, plan in work:
        plan = replace(plan, branch=shared.branch or plan.branch, wishes=shared.publishing)
        if plan.wishes.open_pr and (plan.steps or plan.joins):
            require_pushed_base(pair.repository, plan.onto, plan.base)
        if shared.dry_run:
            reports.append(_preview(pair, plan))
        else:
            reports.append(_finish(pair.project, picking.run(pair.repository, plan), plan.wishes))
    return combined(reports)


def end_conflict(
    project: Project, references: Sequence[str], shared: PickOptions
) -> Report[PickOutput]:
    """Carry out `--continue`, `--add-prerequisites`, `--skip` or `--abort`."""
    if shared.branch:
        conflict = Conflict.of(Repository.of(project), shared.branch)
    else:
        conflict = waiting(project, shared.bases, references, inside=Path())
    conflict.add_options(shared.publishing)
    plan, action = conflict.job.plan, str(shared.action)
    if shared.dry_run:
        return report(conflict.outcome, [Line(f"Would {_ACTIONS[action]} {plan.branch}.")])
    methods = {"resume": conflict.resume, "skip": conflict.skip, "abort": conflict.abort}
    outcome = methods[action]() if action in methods else conflict.add_prerequisites(project)
    return _finish(project, outcome, plan.wishes)


def _proposal(project: Project, outcome: PickOutcome, given: PublishOptions) -> Proposal:
    filled = propose(project, outcome, draft=given.draft)
    return replace(filled, title=given.title or filled.title, body=given.body or filled.body)


def _preview(pair: BranchPair, plan: PickPlan) -> Report[PickOutput]:
    outcome, diff = picking.preview(pair.repository, plan)
    checked = judge_pick(pair.project, outcome)
    blocks = summary(outcome, would=True)
    blocks += [b for b in (Verbatim(outcome.message), Verbatim(diff, "diff")) if b.content]
    blocks.append(Findings(checked.findings))
    if plan.wishes.open_pr and outcome.branch:
        blocks.append(Verbatim(str(_proposal(pair.project, outcome, plan.wishes))))
    is_held = checked.failed() and not plan.wishes.force
    return report(outcome, blocks, checked.findings, is_held=is_held)


def _finish(project: Project, outcome: PickOutcome, given: PublishOptions) -> Report[PickOutput]:
    """Explain a conflict, or else check the branch and publish it if that was asked for."""
    blocks, repository, published = summary(outcome), Repository.of(project), None
    if outcome.status == "conflict" and outcome.branch:
        conflict = Conflict.of(repository, outcome.branch)
        needs = conflict.prerequisites(project)
        return report(outcome, blocks + how_to_resolve(conflict, needs), needs=needs)
    checked = judge_pick(project, outcome)
    blocks += [Verbatim(outcome.message)] if outcome.ready and outcome.message else []
    blocks.append(Findings(checked.findings))
    if is_held := checked.failed() and not given.force:
        advice = " It is not pushed; --force pushes it." if given.open_pr else ""
        blocks.append(Line(f"{outcome.branch} brings errors to {outcome.onto}.{advice}", "error"))
    elif outcome.ready and given.open_pr:
        published = publish(project, _proposal(project, outcome, given), update=given.update)
        JobStore(repository).drop_if_done(published.branch)
        blocks.append(Line(published.summary, "good"))
    return report(outcome, blocks, checked.findings, published=published, is_held=is_held)
