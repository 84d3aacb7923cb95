"""The verdict on a release branch, what holds it up, and its notes."""

from collections.abc import Iterator
from functools import partial

from textual.app import ComposeResult
from textual.content import Content

from relcon.backport.model import QueueItem
from relcon.releasing.blockers import DOUBTS, TO_PICK, Blocker
from relcon.releasing.notes import release_notes
from relcon.releasing.status import Fact, Readiness, ReleaseStatus, release_status
from relcon_screens import releasing
from relcon_screens.base_app import flow, on_failure, require
from relcon_screens.content import Markdown, Paragraph, finding_details, marked, plain, section
from relcon_screens.dialogs.basic import Notice
from relcon_screens.keys import bind
from relcon_screens.panes.base import Pane, PicksWanted
from relcon_screens.widgets.reader import Caption
from relcon_screens.widgets.rows import Column, Rows

_STATUS = "Judge release"
_NO_VERDICT = "There is no verdict."
_POLL_SECONDS = 60
_TONES: dict[Readiness, str] = {"ready": "good", "not ready": "error", "unknown": "muted"}


class BlockerRows(Rows[Blocker]):
    BORDER_TITLE = "Blockers"
    DEFAULT_CLASSES = "main"
    # A change's standing has a column of its own, or a long title would hide it.
    columns = (Column(width=11, fit=True), Column(), Column(width=28, fit=True))

    def cells(self, item: Blocker) -> list[str | Content]:
        is_waiting, change = item.kind in ("in-flight", "open"), item.item
        tone = "muted" if item.kind in DOUBTS else "warning" if is_waiting else "error"
        what = f"{change.name}  {change.bare_title}" if isinstance(change, QueueItem) else ""
        return [marked(tone, item.kind), what or item.message, plain(item.standing, "muted")]

    def words(self, item: Blocker) -> str:
        return f"{item.kind}  {item.message}"

    def details(self, item: Blocker) -> Iterator[Paragraph]:
        yield from finding_details(item.finding) if item.finding else [item.message]
        yield plain(f"$ {item.remedy}", "muted")
        if isinstance(item.item, QueueItem) and (description := item.item.description.strip()):
            yield from section("Description", [Markdown(description)])


class FactRows(Rows[Fact]):
    BORDER_TITLE = "Summary"
    columns = (Column(width=8, fit=True), Column())

    def cells(self, item: Fact) -> list[str | Content]:
        return [plain(item.name, "muted"), item.summary]

    def details(self, item: Fact) -> list[Paragraph]:
        return [plain(f"{item.name}: {item.summary}", "bold"), *item.details]


class ReleasePane(Pane):
    HELP = (
        "Whether the release branch is ready to tag, as `relcon status` judges it. On a blocker, "
        "{keys[rows.open]} leads to its remedy. Merging and tagging stay with git: "
        "{keys[release.copy]} copies the next command."
    )
    SHOWS_FILES = False
    DETAIL_ROWS = 5
    BINDINGS = [
        bind("release.pick", "C", "Cherry-pick all the missing changes as one branch", "Pick all"),
        bind("release.decline", "D", "Decline the change for this release", "Decline"),
        bind("release.notes", "n", "Show the release notes", "Notes"),
        bind("release.copy", "c", "Copy the next command", "Copy next"),
        bind("release.fetch", "F", "Fetch, and judge the release again", "Fetch"),
        bind("release.branch", "B", "Choose the release branch", "Branch"),
    ]

    def compose(self) -> ComposeResult:
        self.status: ReleaseStatus | None = None
        self.verdict, self.blockers, self.facts = Caption(), BlockerRows(self._remedy), FactRows()
        yield from (self.verdict, self.blockers, self.facts, self.detail)

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self._poll)

    def on_hide(self) -> None:
        self.stale = True  # Other panes push, and other people merge.
        self.blockers.move_to(0)

    def hints(self) -> Iterator[str]:
        if not self.status:
            return
        if self.status.to_pick:
            yield "release.pick"
        if self.blockers.has_focus and (blocker := self.blockers.current) and blocker.item:
            yield "release.decline"
        if self.session.has_edits:
            yield "app.propose"
        yield from ("release.notes", "release.copy", "release.fetch", "release.branch")

    def take_focus(self) -> None:
        self.screen.set_focus(self.blockers if self.blockers.display else self.facts)

    @flow
    async def load(self, *, fetch: bool = False, polling: bool = False) -> None:
        session, run = self.session, self.jobs.run_quietly if polling else self.jobs.run
        with on_failure(self._show_failure):
            if not polling:
                self.verdict.show([marked("muted", "Judging the release…"), ""])
                await releasing.find_branch(session, _STATUS)
            job = partial(release_status, session.project, session.onto, fetch=fetch)
            self._show(await run(_STATUS, job))

    def action_fetch(self) -> None:
        self.load(fetch=True)

    @flow
    async def action_branch(self) -> None:
        await releasing.choose_branch(self.session)
        self.blockers.show((), "Reading…")
        self.load()

    def action_pick(self) -> None:
        items = require(self.status, _NO_VERDICT).to_pick
        self.post_message(PicksWanted(require(items, "No change is left to pick."), picks=True))

    @flow
    async def action_decline(self) -> None:
        item = require(self.blockers.selected.item, "First select a change among the blockers.")
        await releasing.decline(self.session, [item])

    @flow
    async def action_notes(self) -> None:
        onto = await releasing.find_branch(self.session, "Write the notes")
        notes = await self.jobs.run("Write the notes", release_notes, self.session.project, onto)
        await self.app.ask(Notice(f"Notes for {onto}", [Markdown(notes.markdown)]))

    def action_copy(self) -> None:
        command = require(self.status, _NO_VERDICT).next_command
        self.app.copy_to_clipboard(require(command, "There is no next command."))

    @flow
    async def _remedy(self, blocker: Blocker) -> None:
        if blocker.kind in (*TO_PICK, "in-flight") and blocker.item:
            self.post_message(PicksWanted([blocker.item]))
        elif blocker.item:
            await releasing.decline(self.session, [blocker.item])
        elif blocker.kind == "ci" and self.status and self.status.ci and self.status.ci.failed:
            await releasing.rerun_ci(self.session, self.status.ci)
            self.load()
        elif blocker.kind in (*DOUBTS, "ci"):
            self.load(fetch=True)
        else:
            self.detail.focus()

    def _poll(self) -> None:
        if self.status and self.display and self.screen.is_active and not self.jobs.is_running():
            self.load(polling=True)

    def _show(self, status: ReleaseStatus) -> None:
        was_clear, self.status = not self.blockers.display, status
        self.verdict.show([marked(_TONES[status.verdict], status.headline), status.next_step])
        unseen = [Fact("Not seen", what, []) for what in status.unseen]
        self.facts.show([*status.facts(), *unseen])
        self.blockers.border_title = plain(f"Blockers · {status.source}")
        self.blockers.show(status.blockers)
        if was_clear and self.facts.has_focus:
            self.take_focus()

    def _show_failure(self, why: str) -> None:
        self.status = None
        self.verdict.show([marked("muted", _NO_VERDICT)])
        self.facts.show(())
        self.blockers.show_failure(why)
