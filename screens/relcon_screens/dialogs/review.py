"""The review of a pull request before it is opened."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from relcon.pulls.publishing import Proposal
from relcon_screens.base_app import flow
from relcon_screens.content import Markdown, marked, plain
from relcon_screens.dialogs.basic import Choose, Compose, Confirm, Prompt
from relcon_screens.diffs import diff
from relcon_screens.keys import bind
from relcon_screens.widgets.reader import Reader


class ReviewDialog(Confirm):
    """Lets the user adjust a proposal. `proposal` is always the one on the screen."""

    BINDINGS = [
        bind("review.draft", "d", "Switch between a draft and a ready pull request", "Draft"),
        bind("review.base", "B", "Choose another base branch", "Base"),
        bind("review.title", "e", "Edit the title", "Title"),
        bind("review.body", "E", "Edit the description", "Description"),
    ]

    only_pushes = False

    def __init__(
        self,
        proposal: Proposal,
        changes: str,
        bases: Sequence[str],
        diff_on: Callable[[str], str] | None = None,
    ) -> None:
        """`diff_on` plans the branch on another base, if the branch has not been made yet."""
        super().__init__("Push and open a pull request", "", "Push and open")
        self.proposal, self._changes = proposal, diff(changes)
        self._start, self._bases, self._diff_on = proposal.base, bases, diff_on

    def on_mount(self) -> None:
        self._show()

    def action_draft(self) -> None:
        self._show(draft=not self.proposal.draft)

    @flow
    async def action_base(self) -> None:
        bases = [name for name in self._bases if name != self.proposal.branch]
        base = await self.app.ask(Choose("Base", bases))
        if self._diff_on:
            self._changes = diff(await self.app.jobs.run("Plan the PR", self._diff_on, base))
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
        if self.only_pushes:
            top.append(marked("warning", "The remote is not on GitHub, so this only pushes."))
        if proposal.base != self._start:
            warning = f"The branch still starts from {self._start}, and includes its commits."
            top.append(marked("warning", warning))
        self.query_one(Reader).show([*top, "", Markdown(proposal.body), "", *self._changes])
