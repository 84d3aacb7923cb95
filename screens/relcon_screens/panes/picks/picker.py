"""Picks and reverts: from the queue, through a local branch, to a checked pull request."""

import asyncio
from collections.abc import Callable, Sequence

from relcon.backport import overview, picking
from relcon.backport.branches import BranchPair
from relcon.backport.conflicts import Conflict
from relcon.backport.declining import Candidate
from relcon.backport.model import PickOutcome, QueueItem
from relcon.backport.plans import PickPlan, plan_pick
from relcon.backport.proposals import propose
from relcon.backport.revert.plan import Revert
from relcon.checks.runner import Checked
from relcon.git.repository import Repository
from relcon.pulls.publishing import Proposal
from relcon.releasing.gate import judge_pick
from relcon.text import listing
from relcon_screens.base_app import flow, require
from relcon_screens.content import Paragraph, finding_lines, marked, plain
from relcon_screens.dialogs.basic import Confirm, choose
from relcon_screens.dialogs.revert import RevertDialog
from relcon_screens.diffs import diff
from relcon_screens.panes.picks.branches import BranchRows
from relcon_screens.panes.picks.conflicts import HunkRows, conflict_of
from relcon_screens.panes.picks.queue import QueueRows
from relcon_screens.proposing import review_and_publish
from relcon_screens.session import Session

PLAN, PICK = "Plan", "Pick"


class Picker:
    """Makes and pushes branches, one at a time, and shows the results in the pane's lists."""

    def __init__(
        self, session: Session, queue: QueueRows, branches: BranchRows, hunks: HunkRows
    ) -> None:
        self.session, self.app, self.jobs = session, session.app, session.app.jobs
        self.queue, self.branches, self.hunks = queue, branches, hunks
        self._turn = asyncio.Lock()
        """Held from a pick's plan until its branch is listed, so that a push can wait for it."""

    @flow
    async def pick(
        self, chosen: Sequence[Candidate], *, each: bool = False, into: str | None = None
    ) -> None:
        project, onto = self.session.project, self.session.onto
        items = [item for item in chosen if isinstance(item, QueueItem)]

        def plan() -> list[PickPlan]:
            pair, batches = BranchPair(project, onto), [[i] for i in items] if each else [items]
            return [plan_pick(pair, batch, into) for batch in batches]

        require(items, f"{chosen[0].why}.")
        await self._preview_and_run(f"Pick onto {onto}", "Pick", items, plan)

    @flow
    async def revert(self, item: QueueItem) -> None:
        project = self.session.project
        bases = await self.jobs.run(PLAN, overview.revert_bases, project, item, self.queue.onto)
        base = await choose(self.app, f"Revert {item.name} on", bases)
        title = f"Revert {item.name} on {base}"
        revert = await self.jobs.run(PLAN, lambda: Revert(BranchPair(project, base), item))
        files = await self.jobs.run(PLAN, lambda: revert.files)
        selection = await self.app.ask(RevertDialog(title, files))
        await self._preview_and_run(title, "Revert", [item], lambda: [revert.plan(selection)])

    @flow
    async def end_conflict(
        self, action: Callable[[Conflict], PickOutcome], verb: str = "", effect: str = ""
    ) -> None:
        """Continue, skip or abort. With a `verb`, ask first, since the resolution is lost."""
        async with self._turn:
            async with self.hunks.turn:
                stopped = require(self.hunks.stopped, "No pick waits at a conflict.")
            project, branch = self.session.project, str(stopped.branch)
            if verb:
                text = [stopped.stopped_at, f"{effect} Your edits to its conflict are lost."]
                await self.app.ask(Confirm(f"{verb}?", text, verb))
            with self.hunks.busy(self.hunks.items):
                await self._run_picks(lambda: [action(conflict_of(project, branch))])

    @flow
    async def update(self) -> None:
        why = "First select a branch, or a pull request whose branch you push to."
        row = require(self.branches.current, why)
        branch = require(None if row.is_conflict else row.branch, why)
        project, base = self.session.project, row.outcome.onto if row.outcome else self.queue.onto

        def rebuild() -> list[PickOutcome]:
            return [picking.rebuild(BranchPair(project, base, fetch=True).repository, branch, base)]

        text = f"Fetch, then replay the commits of {branch} on top of {base}. Nothing is pushed."
        await self.app.ask(Confirm("Update", text, "Update"))
        async with self._turn:
            with self.branches.busy([row]):
                await self._run_picks(rebuild)

    @flow
    async def publish(self, then: Callable[[], None]) -> None:
        """Push the nearest branch that is ready. `then` is called once that is done."""
        async with self._turn:
            row = self.branches.nearest(lambda row: row.is_unpublished or row.is_conflict)
        row = require(row, self._why_nothing_to_push)
        require(not row.is_conflict, f"First resolve the conflict on {row.branch}.")
        project, outcome = self.session.project, require(row.outcome, self._why_nothing_to_push)

        def prepare() -> tuple[Proposal, str, list[str]]:
            patch = overview.branch_diff(Repository.of(project), outcome)
            return propose(project, outcome), patch, overview.bases(project)

        with self.branches.busy([row]):
            if (checked := await self.jobs.run(PLAN, judge_pick, project, outcome)).failed():
                title = f"{outcome.branch} brings errors to {outcome.onto}"
                await self.app.ask(Confirm(title, finding_lines(checked.findings), "Go on"))
            published = await review_and_publish(self.session, *await self.jobs.run(PLAN, prepare))
        self.branches.add_published(outcome, published)
        then()

    @property
    def _why_nothing_to_push(self) -> str:
        if row := self.branches.nearest(lambda row: row.outcome):
            return f"Nothing is new since {row.url or row.title}"
        pick, revert = self.app.keys["picks.pick"], self.app.keys["picks.revert"]
        return f"There is nothing to push. Pick with {pick}, or revert with {revert}."

    async def list_branches(self) -> None:
        async with self._turn:
            earlier = self.hunks.stopped
            await self._show_branches()
            if self.hunks.stopped and not earlier and self.queue.has_focus:
                self.hunks.focus()

    async def _show_branches(self, cursor_on: str | None = None) -> None:
        await self.branches.load(cursor_on)
        row = self.branches.nearest(lambda row: row.is_conflict)
        await self.hunks.follow(row.outcome if row else None)
        self.queue.refresh_bindings()

    async def _preview_and_run(
        self,
        title: str,
        verb: str,
        items: Sequence[QueueItem],
        make_plans: Callable[[], Sequence[PickPlan]],
    ) -> None:
        project = self.session.project

        def preview(plan: PickPlan) -> tuple[PickPlan, PickOutcome, list[Paragraph]]:
            outcome, patch = picking.preview(Repository.of(project), plan)
            return plan, outcome, _outcome_details(outcome, judge_pick(project, outcome), patch)

        async with self._turn:
            with self.queue.busy(items):
                previews = await self.jobs.run(PLAN, lambda: list(map(preview, make_plans())))
                plans = [plan for plan, outcome, _ in previews if plan.steps and outcome.branch]
                notes = [note for _, outcome, _ in previews for note in outcome.notes]
                require(plans, "\n".join([f"Nothing to {verb.lower()}.", *notes]))
                await self.app.ask(Confirm(title, [b for *_, text in previews for b in text], verb))
                await self._run_picks(
                    lambda: [picking.run(Repository.of(project), plan) for plan in plans]
                )

    async def _run_picks(self, job: Callable[[], list[PickOutcome]]) -> None:
        """Run a job that makes branches, and list them. The caller holds `_turn`."""
        outcomes = await self.jobs.run(PICK, job)
        for outcome in outcomes:
            if outcome.ready:
                done = f"{outcome.status.capitalize()} on {outcome.branch}."
                self.app.tell(f"{done} Press {self.app.keys['picks.publish']} to push it.", "good")
            elif outcome.status != "conflict":
                self.app.tell(f"No branch was made: it is {outcome.status}.", "warning")
            elif self.hunks.stopped:
                self.app.tell(f"To be resolved: {listing(outcome.conflicts, 3)}")
        self.queue.unmark()
        await self._show_branches(cursor_on=(last := outcomes[-1]).branch)
        self.queue.screen.set_focus(self.hunks if last.status == "conflict" else self.queue)
        if last.status == "reverted":
            self.queue.restart()  # The revert can now be picked.


def _outcome_details(outcome: PickOutcome, checked: Checked, changes: str) -> list[Paragraph]:
    parts = [plain(f"As the local branch {outcome.branch}", "bold")] if outcome.branch else []
    parts += [plain(f"  {item.name}  {item.bare_title}") for item in outcome.items]
    parts += [marked("note", note) for note in outcome.notes]
    if outcome.status == "conflict":
        parts.append(marked("error", f"It will stop at a conflict in {listing(outcome.conflicts)}"))
    message = [outcome.message.rstrip(), ""] if outcome.message else []
    return [*parts, "", *finding_lines(checked.findings), *message, *diff(changes), ""]
