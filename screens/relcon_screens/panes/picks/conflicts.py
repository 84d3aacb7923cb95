"""A pick that stopped at a conflict: its hunks, and the keys that resolve them."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from textual.content import Content

from relcon.backport.conflicts import Conflict
from relcon.backport.hunks import ConflictHunk, Side
from relcon.backport.model import PickOutcome
from relcon.backport.prerequisites import Prerequisites
from relcon.git.checkouts import Checkout
from relcon.git.repository import Repository
from relcon.project import Project
from relcon_screens.base_app import flow, on_failure, require
from relcon_screens.content import CodeLine, Paragraph, marked, plain
from relcon_screens.diffs import diff, mark_words
from relcon_screens.keys import bind
from relcon_screens.panes.base import SessionRows
from relcon_screens.session import Session
from relcon_screens.terminal import open_in_editor, run_in_terminal

T = TypeVar("T")

_RESOLVED = "Every conflict is resolved, so you can continue."


class HunkRows(SessionRows[ConflictHunk | str]):
    """Lists the hunks that are left. With none, its one item is the diff of the result."""

    BORDER_TITLE = "Conflict"
    DEFAULT_CLASSES = "alone"
    BINDINGS = [
        bind("hunks.ours", "o", "Keep the branch's side", "Ours", action="take('ours')"),
        bind("hunks.theirs", "t", "Take the change's side", "Theirs", action="take('theirs')"),
        bind("hunks.both", "b", "Keep ours, then theirs", "Both", action="take('both')"),
        bind("hunks.undo", "u", "Take back the last choice of a side", "Undo"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.stopped: PickOutcome | None = None
        self.needs: Prerequisites | None = None
        self.turn = asyncio.Lock()
        """Held while the files are read or changed, so that quick keys take a hunk each."""

    def cells(self, item: ConflictHunk | str) -> list[Content]:
        if isinstance(item, str):
            return [marked("good", "Resolved: look at the result, and continue")]
        return [marked("error", f"{item.path}:{item.line}" if item.line else item.path)]

    def details(self, item: ConflictHunk | str) -> list[Paragraph]:
        if isinstance(item, str):
            return [marked("good", _RESOLVED), *(diff(item) or ["The commit changes nothing."])]
        notes = [marked("note", self.needs)] if self.needs else []
        place = plain(f"Its worktree is {self.stopped and self.stopped.worktree}", "muted")
        whole = [] if item.line else ["Ours keeps the branch's file. Theirs takes the change's."]
        return [*(_sides(item) if item.markers else [item.text, *whole]), "", *notes, place]

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self.stopped) and super().check_action(action, parameters)

    def hints(self) -> Iterator[str]:
        if hunk := self._hunk:
            yield from (f"hunks.{side}" for side in hunk.choices)
        else:
            yield "picks.continue"
        yield from ("hunks.undo", "picks.edit")
        if self.needs and self.needs.items:
            yield "picks.prerequisites"
        yield from ("picks.skip", "picks.abort", "picks.merge")

    async def follow(self, stopped: PickOutcome | None) -> None:
        """Show the conflict of this pick, or hide the list."""
        async with self.turn:
            earlier, self.stopped, project = self.stopped, stopped, self.session.project
            if not stopped:
                self.show(())
                return
            self.border_title = plain(f"Conflict · {stopped.stopped_at}")
            with on_failure(self.show_failure):
                if stopped != earlier:
                    self.needs = await self._run(lambda conflict: conflict.prerequisites(project))
                await self._reload()

    @flow
    async def action_take(self, side: Side) -> None:
        async with self.turn:
            hunk = require(self._hunk, _RESOLVED)
            await self._run(lambda conflict: conflict.resolve(hunk, side))
            await self._reload()

    @flow
    async def action_undo(self) -> None:
        async with self.turn:
            await self._run(Conflict.undo)
            await self._reload()

    def edit(self) -> None:
        """Open the editor at the hunk or, once all are resolved, at the first file that had one."""
        stopped, hunk = require(self.stopped, _RESOLVED), self._hunk
        path = hunk.path if hunk else require(stopped.conflicts, _RESOLVED)[0]
        open_in_editor(self.session, self._worktree / path, hunk.line if hunk else None)

    @flow
    async def merge(self) -> None:
        """Run git's merge tool on the unresolved files. It would start over on a resolved one."""
        checkout = Checkout(self._worktree)
        async with self.turn:
            paths = require(await self._run(Conflict.unresolved), _RESOLVED)
        run_in_terminal(self.session, checkout.merge_tool_command(paths))

    @property
    def _hunk(self) -> ConflictHunk | None:
        return self.current if isinstance(self.current, ConflictHunk) else None

    @property
    def _worktree(self) -> Path:
        return require(require(self.stopped, _RESOLVED).worktree, _RESOLVED)

    async def _reload(self) -> None:
        def read(conflict: Conflict) -> Sequence[ConflictHunk | str]:
            return conflict.hunks() or [conflict.diff() or "\n"]

        self.show(await self._run(read), cursor=self.cursor)

    async def _run(self, action: Callable[[Conflict], T]) -> T:
        project, branch = self.session.project, str(self.stopped and self.stopped.branch)
        return await self.app.jobs.run("Conflict", lambda: action(conflict_of(project, branch)))


def conflict_of(project: Project, branch: str) -> Conflict:
    return Conflict.of(Repository.of(project), branch)


def _sides(hunk: ConflictHunk) -> Iterator[CodeLine]:
    """Yield both sides amid their context lines, and mark the words in which they differ."""
    ours = [plain(f"-{line}", "error") for line in hunk.ours.splitlines()]
    theirs = [plain(f"+{line}", "good") for line in hunk.theirs.splitlines()]
    for at, pair in enumerate(zip(ours, theirs, strict=False)):
        ours[at], theirs[at] = mark_words(*pair)
    before, after = (
        [CodeLine(Content(" " * 7), plain(line, "muted"), cut=True) for line in text.splitlines()]
        for text in (hunk.before, hunk.after)
    )
    yield from before
    for name, side in (("ours", ours), ("theirs", theirs)):
        for line in [each[1:] for each in side] or [plain("(nothing)", "muted")]:
            yield CodeLine(plain(f"{name:<7}", "bold"), line)
    yield from after
