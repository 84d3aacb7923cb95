"""The Picks pane: its three lists, and what each key does to them."""

from collections.abc import Iterator, Sequence
from functools import partial

from textual import on
from textual.app import ComposeResult

from relcon.backport import overview
from relcon.backport.branches import BranchPair
from relcon.backport.conflicts import Conflict
from relcon.backport.declining import Candidate
from relcon.builds.causes import explain_pull
from relcon.git.repository import Repository
from relcon.pulls.ci import PullChecks
from relcon.pulls.publishing import edit_pull
from relcon.text import listing
from relcon_screens import releasing
from relcon_screens.base_app import flow, on_failure, require
from relcon_screens.content import finding_details, marked
from relcon_screens.dialogs.basic import Compose, Notice, Prompt, choose, prompt_until
from relcon_screens.keys import bind
from relcon_screens.panes.base import Pane
from relcon_screens.panes.picks.branches import READ_CI, BranchRow, BranchRows
from relcon_screens.panes.picks.conflicts import HunkRows
from relcon_screens.panes.picks.picker import PICK, PLAN, Picker
from relcon_screens.panes.picks.queue import QUEUE, QueueRows
from relcon_screens.proposing import PUBLISH
from relcon_screens.releasing import READ_LOGS
from relcon_screens.widgets.rows import Rows

_FETCH = "Fetch"
_CI_SECONDS = 30
_AT_A_CONFLICT = ("edit", "merge", "continue", "prerequisites", "skip", "abort")


class PicksPane(Pane):
    HELP = (
        "The changes that a release branch lacks, in the order that they landed on trunk. Each "
        "is tried on top of those above it. "
        "Mark changes, pick them onto a new local branch, then review and open its pull request. "
        "Your own checkout is never touched."
    )
    SHOWS_FILES = False
    PARTS = (QueueRows, HunkRows)
    BINDINGS = [
        bind("picks.pick", "C", "Cherry-pick the marked changes as one branch", "Pick"),
        bind("picks.each", "E", "Cherry-pick the marked changes, one branch each"),
        bind("picks.join", "I", "Add the marked changes to a branch or pull request", "Join"),
        bind("picks.decline", "D", "Decline the marked changes, or take that back", "Decline"),
        bind("picks.revert", "t", "Revert the change, wholly or in part", "Revert"),
        bind("picks.publish", "P", "Push the picked branch and open its pull request", "PR"),
        bind("picks.branch", "B", "Choose the branch to pick onto", "Branch"),
        bind("picks.add", "a", "Add a commit, range, branch or pull request to the list"),
        bind("picks.view", "v", "Switch between the queue and trunk's latest commits"),
        bind("picks.fetch", "F", "Fetch from the remote", "Fetch"),
        bind("picks.update", "U", "Rebuild the branch on the tip of its base", "Update"),
        bind("picks.delete", "d", "Delete the local branch", "Delete"),
        bind("picks.restore", "u", "Bring back the branch that was deleted last", "Restore"),
        bind("picks.reword", "w", "Edit the pull request's title and description", "Reword"),
        bind("picks.rerun", "R", "Rerun the jobs that the infrastructure broke", "Rerun"),
        bind("picks.log", "l", "Name the causes of a pull request's failed jobs", "Causes"),
        bind("picks.open", "o", "Open the pull request in the browser", "Open"),
        bind("picks.cancel", "x", "Cancel this pane's running jobs"),
        bind("picks.edit", "e", "Open $EDITOR at the conflict", "Editor"),
        bind("picks.merge", "m", "Resolve the conflict in git's merge tool", "Mergetool"),
        bind("picks.continue", "c", "Commit the resolved conflict and continue", "Continue"),
        bind("picks.prerequisites", "p", "Pick the suggested commits first", "Prerequisite"),
        bind("picks.skip", "s", "Skip the commit that conflicts", "Skip"),
        bind("picks.abort", "A", "Abort the pick that conflicts", "Abort"),
    ]

    def compose(self) -> ComposeResult:
        self.hunks, self.branches = HunkRows(self.session), BranchRows(self.session)
        self.queue = QueueRows(self.session, self.branches)
        self._deleted: list[overview.DeletedBranch] = []
        self._picker = Picker(self.session, self.queue, self.branches, self.hunks)
        yield from (self.hunks, self.queue, self.queue.warnings, self.branches, self.detail)

    def on_mount(self) -> None:
        self.set_interval(_CI_SECONDS, self._poll)

    def hints(self) -> Iterator[str]:
        if self.hunks.has_focus:
            return
        yield "picks.restore"
        if self.branches.nearest(lambda row: row.is_unpublished):
            yield "picks.publish"
        if self.queue.has_focus and self.queue.items:
            if self._batches:
                yield "picks.join"
            yield from ("picks.decline", "picks.revert", "queue.hide")
        yield from ("picks.fetch", "picks.branch")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Turn off the keys that have no use now, so that the screen's `w` and `u` get through."""
        if action in _AT_A_CONFLICT:
            return bool(self.hunks.stopped)
        if action == "restore":
            return bool(self._deleted)
        return action != "reword" or self.branches.has_focus

    def load_if_stale(self) -> None:
        self.stale |= self.queue.onto != self.session.onto
        super().load_if_stale()

    @flow
    async def load(self) -> None:
        with on_failure(self.queue.show_failure):
            await releasing.find_branch(self.session, "Find the branch")
            self.queue.load()
            self.branches.load_checks()
            await self._picker.list_branches()

    def lead_to(self, items: Sequence[Candidate], picks: bool) -> None:
        """Move to the first of these changes, and with `picks`, offer to pick them all."""
        self.queue.seek(items[0].name)
        if picks:
            self._picker.pick(items)

    def action_pick(self) -> None:
        self._picker.pick(self.queue.chosen)

    def action_each(self) -> None:
        self._picker.pick(self.queue.chosen, each=True)

    @flow
    async def action_join(self) -> None:
        items, pick = self.queue.chosen, self.app.keys["picks.pick"]
        batches = require(self._batches, f"There is no branch to add to. {pick} makes one.")
        self._picker.pick(items, into=batches[await choose(self.app, "Add to", list(batches))])

    @flow
    async def action_decline(self) -> None:
        await releasing.decline(self.session, self.queue.chosen)
        self.queue.unmark()

    def action_revert(self) -> None:
        self._picker.revert(self.queue.landed)

    def action_publish(self) -> None:
        self._picker.publish(then=self.load)

    def action_update(self) -> None:
        self._picker.update()

    @flow
    async def action_branch(self) -> None:
        await releasing.choose_branch(self.session)
        self.load()

    @flow
    async def action_add(self) -> None:
        async def add(text: str) -> None:
            await self.queue.add(text.replace(",", " ").split())

        example = "#123, a URL, a commit, a range or a branch"
        await prompt_until(self.app, "Add to the list", add, example=example)

    def action_view(self) -> None:
        self.queue.shows_history = not self.queue.shows_history
        self.queue.restart()

    @flow
    async def action_fetch(self) -> None:
        await self.jobs.run(_FETCH, BranchPair, self.session.project, self.queue.onto, fetch=True)
        self.load()

    @flow
    async def action_delete(self) -> None:
        row = self.branches.current if self.branches.has_focus else None
        outcome = require(row.outcome if row else None, "First select a branch that was made here.")
        if outcome.status == "conflict":
            self.action_abort()
            return
        project, name = self.session.project, str(outcome.branch)
        job = partial(overview.delete_branch, Repository.of(project), name)
        self._deleted.append(await self.jobs.run("Delete", job))
        self.app.tell(f"Deleted the local {name}. {self.app.keys['picks.restore']} restores it.")
        await self._picker.list_branches()

    @flow
    async def action_restore(self) -> None:
        await self.jobs.run("Restore", (deleted := self._deleted.pop()).restore)
        self.app.tell(f"Restored {deleted.branch.name}.", "good")
        await self._picker.list_branches()

    @flow
    async def action_reword(self) -> None:
        pull = require(self.branches.selected.pull, "First select an open pull request.")
        title = await self.app.ask(Prompt(f"Title of #{pull.number}", pull.title)) or pull.title
        body = await self.app.ask(Compose(f"Description of #{pull.number}", pull.body))
        await self.jobs.run("Reword", edit_pull, self.session.project, pull.number, title, body)
        self.branches.load_checks()

    @flow
    async def action_log(self) -> None:
        row, pull = self._failed_pull()
        project, name = self.session.project, f"#{pull.number}"
        with self.branches.busy([row]):
            causes, unread = await self.jobs.run(READ_LOGS, explain_pull, project, name)
        text = [part for cause in causes for part in (*finding_details(cause.as_finding()), "")]
        text += [marked("muted", f"{job.rule}: {job.why}") for job in unread]
        await self.app.ask(Notice(f"Why {name} failed", text))

    @flow
    async def action_rerun(self) -> None:
        row, pull = self._failed_pull()
        with self.branches.busy([row]):
            await releasing.rerun_ci(self.session, pull)
        self.branches.load_checks()

    def action_open(self) -> None:
        row = self.branches.nearest(lambda row: row.url)
        url = require(row.url if row else None, "There is no pull request to open yet.")
        self.app.open_url(url)

    def action_cancel(self) -> None:
        labels = (QUEUE, PLAN, PICK, PUBLISH, READ_CI, _FETCH, READ_LOGS)
        stopped = list(filter(self.jobs.cancel, labels))
        if QUEUE in stopped:
            self.queue.show_stopped()
        self.app.tell(f"Stopped: {listing(stopped)}." if stopped else "Nothing is running.")

    def action_edit(self) -> None:
        self.hunks.edit()

    def action_merge(self) -> None:
        self.hunks.merge()

    def action_continue(self) -> None:
        self._picker.end_conflict(Conflict.resume)

    def action_prerequisites(self) -> None:
        needs = self.hunks.needs
        require(needs and needs.items, "relcon knows of no commit that this one needs first.")
        add = partial(Conflict.add_prerequisites, project=self.session.project)
        self._picker.end_conflict(add, "Pick", f"{needs} They are picked first.")

    def action_skip(self) -> None:
        self._picker.end_conflict(Conflict.skip, "Skip", "This commit is left out.")

    def action_abort(self) -> None:
        self._picker.end_conflict(Conflict.abort, "Abort", "The whole pick is given up.")

    @property
    def _batches(self) -> dict[str, str]:
        """The branches that a late change can join, by their rows' titles."""
        rows = (r for r in self.branches.items if not r.outcome or r.outcome.kind == "pick")
        return {row.title: row.branch for row in rows if row.branch and not row.is_conflict}

    def _failed_pull(self) -> tuple[BranchRow, PullChecks]:
        why = "No pull request here has a failed check."
        row = require(self.branches.nearest(lambda row: row.has_failed), why)
        return row, require(row.pull, why)

    def _poll(self) -> None:
        if self.display and self.queue.onto and not self.jobs.is_running():
            self.branches.load_checks(polling=True)

    def on_branch_rows_closed(self) -> None:
        self.queue.load()

    @flow
    async def on_queue_rows_loaded(self) -> None:
        await self._picker.list_branches()

    @on(Rows.Moved, "BranchRows")
    @flow
    async def _follow_branch(self, _: Rows.Moved) -> None:
        self.queue.redraw()  # A change's state there depends on its branch.
        row = self.branches.current
        if row and row.is_conflict and self.branches.has_focus:
            await self.hunks.follow(row.outcome)
