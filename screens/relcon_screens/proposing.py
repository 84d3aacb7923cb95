"""Reviews a pull request with the user, then pushes its branch and opens it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from relcon.backport.jobs import JobStore
from relcon.edits.proposal import require_remote
from relcon.git.repository import Repository
from relcon.github.location import locate
from relcon.project import Project
from relcon.pulls.publishing import NeedsUpdate, Proposal, Published, publish
from relcon_screens.base_app import flow, problem_in
from relcon_screens.content import Markdown, marked, plain
from relcon_screens.dialogs.basic import Choose, Compose, Confirm, Prompt
from relcon_screens.diffs import diff
from relcon_screens.keys import bind
from relcon_screens.session import Session
from relcon_screens.widgets.reader import Reader

PUBLISH = "Publish"


async def review_and_publish(
    session: Session,
    proposal: Proposal,
    patch: str,
    bases: Sequence[str],
    patch_on: Callable[[str], str] | None = None,
    send: Callable[[Project, Proposal], Published] = publish,
) -> Published:
    """Show a proposal with its patch, and publish it with `send` once the user agrees.

    `patch_on` plans the branch on another of the `bases`, if the branch has not been made yet.
    """
    app, project = session.app, session.project

    def attempt(agreed: Proposal) -> Published:
        published = send(project, agreed)
        JobStore(Repository.of(project)).drop_if_done(agreed.branch)
        return published

    await app.jobs.run("Find the remote", require_remote, project)
    on_github = bool(await app.jobs.run("Find the remote", locate, project))
    await app.ask(review := ReviewDialog(proposal, patch, bases, patch_on, on_github))
    proposal = review.proposal
    while True:
        try:
            published = await app.jobs.run(PUBLISH, attempt, proposal)
        except NeedsUpdate as update:
            text = f"{proposal.branch} was pushed before. These commits of yours would be replaced:"
            await app.ask(Confirm("Update the branch?", [text, "", *update.dropped], "Replace"))
            proposal = update.confirmed
        except Exception as error:
            await app.ask(Confirm("Not published", problem_in(error), "Try again"))
            proposal = review.proposal
        else:
            app.tell(published.summary, "good")
            return published


class ReviewDialog(Confirm):
    """Lets the user adjust a proposal. `proposal` is always the one on the screen."""

    BINDINGS = [
        bind("review.draft", "d", "Switch between a draft and a ready pull request", "Draft"),
        bind("review.base", "B", "Choose another base branch", "Base"),
        bind("review.title", "e", "Edit the title", "Title"),
        bind("review.body", "E", "Edit the description", "Description"),
    ]

    def __init__(
        self,
        proposal: Proposal,
        patch: str,
        bases: Sequence[str],
        patch_on: Callable[[str], str] | None,
        on_github: bool,
    ) -> None:
        verb = "Push and open" if on_github else "Push"
        super().__init__(f"{verb} a {'pull request' if on_github else 'branch'}", "", verb)
        self.proposal, self._diff, self._on_github = proposal, diff(patch), on_github
        self._start, self._bases, self._patch_on = proposal.base, bases, patch_on

    def on_mount(self) -> None:
        self._show()

    def action_draft(self) -> None:
        self._show(draft=not self.proposal.draft)

    @flow
    async def action_base(self) -> None:
        bases = [name for name in self._bases if name != self.proposal.branch]
        base = await self.app.ask(Choose("Base", bases))
        if self._patch_on:
            self._diff = diff(await self.app.jobs.run("Plan the PR", self._patch_on, base))
            self._start = base
        if self.is_current:  # The user may have answered in the meantime.
            self._show(base=base)

    @flow
    async def action_title(self) -> None:
        if title := await self.app.ask(Prompt("Title", self.proposal.title)):
            self._show(title=title)

    @flow
    async def action_body(self) -> None:
        self._show(body=await self.app.ask(Compose("Description", self.proposal.body)))

    def _show(self, **changes: Any) -> None:
        self.proposal = proposal = replace(self.proposal, **changes)
        heading, *facts = str(replace(proposal, body="")).splitlines()
        top = [plain(heading, "bold"), *map(plain, facts)]
        if not self._on_github:
            top.append(marked("warning", "The remote is not on GitHub, so this only pushes."))
        if proposal.base != self._start:
            warning = f"The branch still starts from {self._start}, and includes its commits."
            top.append(marked("warning", warning))
        self.query_one(Reader).show([*top, "", Markdown(proposal.body), "", *self._diff])
