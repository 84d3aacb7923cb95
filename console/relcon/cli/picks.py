"""What `pick` and `revert` share: options, finishing a job, and the report."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import click
import msgspec

from relcon.backport import picking
from relcon.backport.conflicts import Conflict, choose
from relcon.backport.desk import Desk, open_repository
from relcon.backport.jobs import Jobs
from relcon.backport.model import Outcome, Status
from relcon.backport.plans import Plan, Wishes, find_items, preview
from relcon.backport.prerequisites import Prerequisites, prerequisites
from relcon.backport.proposals import propose
from relcon.backport.publishing import Published, publish
from relcon.cli import options
from relcon.cli.blocks import Block, Line, Verbatim
from relcon.cli.report import Output, Report
from relcon.git.objects import short
from relcon.project import Project
from relcon.text import listing

F = TypeVar("F", bound=Callable[..., Any])
Action = Literal["continue", "skip", "abort"]

_HUNKS_SHOWN = 10

fetch = click.option("--fetch", is_flag=True, help="Fetch from the remote first.")
_OPTIONS = [
    click.option(
        "--onto",
        "bases",
        metavar="BRANCH",
        multiple=True,
        help="The branch to start from, which itself never moves. May be repeated.",
    ),
    click.option("--branch", metavar="NAME", help="The branch to make, or the one that waits."),
    click.option("--open-pr", is_flag=True, help="Push the branch and open its pull request."),
    click.option("--draft", is_flag=True, help="Open it as a draft."),
    click.option(
        "--update",
        is_flag=True,
        help="Rebuild an earlier run's branch on the tip of BRANCH, and replace your own push.",
    ),
    click.option("--continue", "action", flag_value="continue", help="Go on after a conflict."),
    click.option("--skip", "action", flag_value="skip", help="Go on without that commit."),
    click.option("--abort", "action", flag_value="abort", help="Give up after a conflict."),
    fetch,
    options.dry_run,
]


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


class PickOutput(Output):
    """The first fields are those of the first conflict, or else of the first branch made."""

    status: Status
    branch: str | None
    commit: str | None
    conflicts: tuple[str, ...]
    pr_url: str | None
    compare_url: str | None
    worktree: str | None
    results: list[ResultOutput]


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    blocks: Sequence[Block] = ()
    needs: Prerequisites | None = None
    published: Published | None = None


@dataclass(frozen=True)
class Shared:
    """The values of the shared options."""

    bases: tuple[str, ...]
    branch: str | None
    open_pr: bool
    draft: bool
    update: bool
    action: Action | None
    fetch: bool
    dry_run: bool

    def desks(self, project: Project) -> list[Desk]:
        if not self.bases:
            raise click.UsageError("Missing option '--onto'.")
        bases = enumerate(dict.fromkeys(self.bases))
        return [Desk(project, onto, fetch=self.fetch and not order) for order, onto in bases]


def shared_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def carry_out(work: Sequence[tuple[Desk, Plan]], shared: Shared) -> Report[PickOutput]:
    if shared.branch and len(work) > 1:
        raise click.UsageError("--branch names one branch, but this would make several.")
    results = []
    for desk, plan in work:
        wishes = Wishes(shared.open_pr, shared.draft, shared.update)
        plan = replace(plan, branch=shared.branch or plan.branch, wishes=wishes)
        if shared.dry_run:
            results.append(_previewed(desk, plan))
        else:
            outcome = picking.run(desk.repository, plan)
            results.append(_followed_up(desk.project, outcome, wishes, desk))
    return report(results)


def go_on(project: Project, references: Sequence[str], shared: Shared) -> Report[PickOutput]:
    """`--continue`, `--skip` or `--abort`."""
    conflict = choose(_waiting(project, references, shared), inside=Path())
    if shared.dry_run:
        would = Line(f"Would {shared.action} {conflict.job.plan.branch}.")
        return report([Result(conflict.outcome, [would])])
    earlier = conflict.wishes
    wishes = Wishes(
        shared.open_pr or earlier.open_pr,
        shared.draft or earlier.draft,
        shared.update or earlier.update,
    )
    conflict = replace(conflict, job=conflict.job.wishing(wishes))
    actions = {"continue": conflict.resume, "skip": conflict.skip, "abort": conflict.abort}
    return report([_followed_up(project, actions[str(shared.action)](), wishes)])


def report(results: Sequence[Result]) -> Report[PickOutput]:
    outputs = [_output(result) for result in results]
    main = min(outputs, key=lambda each: (each.status != "conflict", not each.branch))
    output = msgspec.convert(msgspec.structs.asdict(main) | {"results": outputs}, PickOutput)
    blocks = [block for result in results for block in result.blocks]
    return Report(output, blocks, failed=main.status == "conflict")


def _waiting(project: Project, references: Sequence[str], shared: Shared) -> list[Conflict]:
    repository = open_repository(project)
    if shared.branch:
        return [Conflict.of(repository, shared.branch)]
    bases = {repository.branch(onto).name for onto in shared.bases}
    waiting = [c for c in Conflict.all(repository) if not bases or c.job.plan.onto in bases]
    if references and waiting:
        named = {
            item.commits for item in find_items(Desk(project, waiting[0].job.plan.onto), references)
        }
        return [c for c in waiting if named <= {item.commits for item in c.job.plan.items}]
    return waiting


def _previewed(desk: Desk, plan: Plan) -> Result:
    outcome, diff = preview(desk.repository, picking.placed(desk.repository, plan))
    blocks: list[Block] = [_headline(outcome, would=True), *_notes(outcome)]
    blocks += [Verbatim(outcome.message), Verbatim(diff, "diff")]
    if plan.wishes.open_pr and outcome.branch:
        blocks.append(Verbatim(str(propose(desk.project, outcome, draft=plan.wishes.draft))))
    return Result(outcome, [block for block in blocks if block.text()])


def _followed_up(
    project: Project, outcome: Outcome, wishes: Wishes, desk: Desk | None = None
) -> Result:
    repository = open_repository(project)
    blocks: list[Block] = [_headline(outcome), *_notes(outcome)]
    if outcome.status == "conflict" and outcome.branch:
        conflict = Conflict.of(repository, outcome.branch)
        needs = None
        if outcome.kind == "pick":
            desk, job = desk or Desk(project, outcome.onto), conflict.job
            needs = prerequisites(desk, [job.step.source], start=job.tip)
        return Result(outcome, [*blocks, *_how_to_resolve(conflict, needs)], needs)
    if outcome.ready and outcome.message:
        blocks.append(Verbatim(outcome.message))
    if not (outcome.ready and wishes.open_pr):
        return Result(outcome, blocks)
    published = publish(
        project, propose(project, outcome, draft=wishes.draft), update=wishes.update
    )
    Jobs(repository).drop(published.branch)
    return Result(outcome, [*blocks, Line(published.summary, "good")], published=published)


def _headline(outcome: Outcome, *, would: bool = False) -> Line:
    names, onto = listing((item.name for item in outcome.items), most=8), outcome.onto
    verb, place = ("pick", "onto") if outcome.kind == "pick" else ("revert", "on")
    match outcome.status:
        case "conflict":
            files = listing(outcome.conflicts, most=8) or "a renamed folder"
            at = f" at '{outcome.stopped_at}'" if outcome.stopped_at else ""
            stops = "would stop" if would else "stopped"
            return Line(
                f"The {verb} of {names} {place} {onto} {stops}{at}: conflict in {files}", "error"
            )
        case "present":
            return Line(f"Nothing to {verb} {place} {onto}", "good")
        case "skipped" | "aborted":
            return Line(
                f"The {verb} of {names} {place} {onto} is {outcome.status}; nothing was made"
            )
    if not outcome.commit:
        return Line(f"Would {verb} {names} {place} {onto}, as branch {outcome.branch}")
    done = f"{outcome.status.capitalize()} {names} {place} {onto}"
    return Line(f"{done}: branch {outcome.branch}, commit {short(outcome.commit)}", "good")


def _notes(outcome: Outcome) -> list[Block]:
    return [Line(note, "note") for note in outcome.notes]


def _how_to_resolve(conflict: Conflict, needs: Prerequisites | None) -> list[Block]:
    plan, hunks = conflict.job.plan, conflict.hunks()
    blocks: list[Block] = [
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


def _output(result: Result) -> ResultOutput:
    outcome, needs, published = result.outcome, result.needs or Prerequisites(), result.published
    return ResultOutput(
        onto=outcome.onto,
        changes=[item.name for item in outcome.items],
        status=outcome.status,
        branch=outcome.branch,
        commit=outcome.commit,
        conflicts=outcome.conflicts,
        worktree=str(outcome.worktree) if outcome.worktree else None,
        prerequisites=[commit for item in needs.items for commit in item.commits],
        prerequisites_confirmed=needs.confirmed,
        pr_url=published.pr_url if published else None,
        compare_url=published.compare_url if published else None,
        notes=outcome.notes,
    )
