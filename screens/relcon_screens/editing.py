"""From unsaved edits to a pull request: review, write, undo, propose. These work in every pane."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from relcon.changes import Change
from relcon.release import journal
from relcon_screens.content import diff
from relcon_screens.dialogs import Confirm

if TYPE_CHECKING:
    from relcon_screens.desk import Desk


class Editing:
    def __init__(self, desk: "Desk") -> None:
        self._desk, self._console, self._session = desk, desk.console, desk.session

    def stage(self, change: Change) -> None:
        """Add to the unsaved edits."""
        self._session.stage(change)
        self._desk.reload()

    def review(self, change: Change, then: Callable[[], object] = lambda: None) -> None:
        """Show the unsaved edits with `change` on top, and write them all if the user agrees."""
        if whole := self._session.tree.pending.then(change):
            self._confirm(whole, partial(journal.apply, self._session.project, whole), then)
        else:
            self._console.tell("There is nothing to write.")

    def undo(self) -> None:
        """Drop the last unsaved edit; with none, offer to take back the last written one."""
        project = self._session.project

        def offer(written: journal.Journal) -> None:
            if written.changes:
                self._confirm(written.changes[-1].undone(), partial(journal.undo, project))
            else:
                self._console.tell("There is nothing to undo.")

        if self._session.unsaved:
            self._session.unsaved.pop()
            self._desk.reload()
        else:
            self._console.work("Undo", partial(journal.read, project), offer)

    def propose(self) -> None:
        """Open the pull request for the written edits."""

    def _confirm(
        self, change: Change, write: Callable[[], None], then: Callable[[], object] = lambda: None
    ) -> None:
        def written(_: None) -> None:
            self._session.unsaved.clear()
            self._console.tell(f"Written: {change.summary}")
            self._desk.action_reopen()
            then()

        question = Confirm(change.summary, diff(change.diff), "Write")
        self._desk.ask(question, lambda _: self._console.work("Write", write, written))
