"""The changes that could be picked onto a branch. They appear as they are judged."""

from collections.abc import Iterator, Sequence

from textual.content import Content
from textual.message import Message

from relcon.backport.branches import BranchPair
from relcon.backport.declining import Candidate
from relcon.backport.model import QueueItem, State, Unlanded
from relcon.backport.overview import Overview
from relcon.backport.plans import item_diff
from relcon.backport.prerequisites import prerequisites
from relcon.backport.references import find_items
from relcon.git.repository import Repository
from relcon.text import age, listing
from relcon_screens.base_app import Unavailable, flow, on_failure, require
from relcon_screens.content import Markdown, Paragraph, joined, marked, plain
from relcon_screens.dialogs.basic import Notice
from relcon_screens.diffs import diff
from relcon_screens.keys import bind
from relcon_screens.panes.base import SessionRows
from relcon_screens.panes.picks.branches import BranchRows
from relcon_screens.session import Session
from relcon_screens.widgets.reader import Caption
from relcon_screens.widgets.rows import Column

QUEUE = "Queue"

_WARNINGS_SHOWN = 2
_TONES: dict[State, str] = {"clean": "good", "conflict": "error", "reverted": "warning"}


class QueueRows(SessionRows[Candidate]):
    BORDER_TITLE = QUEUE
    DEFAULT_CLASSES = "main"
    BINDINGS = [
        bind("picks.mark", "space", "Mark the change for a pick", "Mark"),
        bind("queue.range", "V", "Mark from the last marked change to this one"),
        bind("queue.all", "asterisk", "Mark all that is left to pick, or nothing", "All"),
        bind("queue.hide", "h", "Hide or show what needs no pick", "Hide done"),
        bind("queue.warnings", "W", "List all the warnings"),
    ]
    columns = (
        Column(width=3),
        Column("change", 10, fit=True),
        Column("state", 22, fit=True),
        Column("title"),
        Column("author", 10, fit=True, needs=84),
        Column("age", 7, right=True, fit=True, needs=70),
        Column("lines", 12, right=True, fit=True, needs=110),
    )

    class Loaded(Message):
        """The queue has been read. That may have fetched new branches."""

    def __init__(self, session: Session, branches: BranchRows) -> None:
        super().__init__(session)
        self.onto, self.shows_history, self.warnings = "", False, Caption()
        self._branches, self._hides_done = branches, False
        self._marks: dict[str, QueueItem] = {}
        self._references: list[str] = []
        """What the user added to the list."""
        self._judged: list[Candidate] = []
        """Filled by the job's thread, and shown as it grows."""
        self._overview: Overview | None = None
        """Set once the whole list is read."""
        self._warnings: Sequence[str] = ()
        self._shown, self._wanted, self._seen = 0, "", set[str]()

    def on_mount(self) -> None:
        self.set_interval(0.1, self._show_progress)

    def hints(self) -> Iterator[str]:
        if self.items:
            yield from ("picks.mark", "queue.all", "picks.pick")

    @property
    def chosen(self) -> list[Candidate]:
        """The marked items, or else the one under the cursor."""
        return [*self._marks.values()] or [self.selected]

    @property
    def landed(self) -> QueueItem:
        """The change under the cursor, for an action that needs its commits."""
        if isinstance(item := self.selected, Unlanded):
            raise Unavailable(f"{item.why}.")
        return item

    @flow
    async def load(self) -> None:
        if self.onto != self.session.onto:
            self.onto, self._marks = self.session.onto, {}
            self.show((), "Reading…")
        project, onto = self.session.project, self.onto
        references, history = self._references, self.shows_history
        judged = self._judged = []
        self._shown, self._overview = 0, None
        if not self.items:
            self._seen.clear()

        def read() -> tuple[Overview, list[str]]:
            overview = Overview(BranchPair(project, onto), references, history=history)
            judged.extend(overview)
            judged.extend(overview.unlanded)
            return overview, overview.warnings

        self.border_title = plain(f"Onto {onto} · reading…")
        with on_failure(self.show_failure):
            self._overview, self._warnings = await self.app.jobs.run(QUEUE, read)
            self._finish()

    def restart(self) -> None:
        """Load another list, from its top."""
        self.show((), "Reading…")
        self.filter("")
        self.focus()
        self.load()

    def redraw(self) -> None:
        """Show the list as it was read, with what has since become of its changes."""
        if overview := self._overview:
            fetched = overview.fetched_at and f"fetched {age(overview.fetched_at)}"
            view, add = self.app.keys["picks.view"], self.app.keys["picks.add"]
            empty = "Nothing is left to pick." if self._judged else "The queue is empty."
            self._show_all(
                joined([fetched, self._hides_done and "done hidden", overview.source]),
                f"{empty} Press {view} for trunk's commits, or {add} to add one.",
            )

    async def add(self, references: list[str]) -> None:
        """Put the changes that `references` name at the top of the list, marked."""
        project, onto = self.session.project, self.onto
        items = await self.app.jobs.run(
            "Find", lambda: find_items(BranchPair(project, onto), references)
        )
        self._references = [*references, *self._references]
        self._mark(items)
        self.restart()

    def seek(self, name: str) -> None:
        """Move to a change, once it has been read."""
        self._wanted, self.shows_history, self._hides_done = name, False, False
        self.restart()

    def action_mark(self) -> None:
        if not self._marks.pop(self.landed.name, None):
            self._mark([self.landed])
        rest = range(self.cursor + 1, len(self.items))
        self.move_to(next((at for at in rest if self._unpicked([self.items[at]])), self.cursor))

    def action_range(self) -> None:
        last = next(reversed(self._marks), None)
        start = next((at for at, item in enumerate(self.items) if item.name == last), self.cursor)
        start, end = sorted((start, self.cursor))
        self._mark(self._unpicked(self.items[start : end + 1]))

    def action_all(self) -> None:
        if items := [each for each in self._unpicked(self.items) if each.name not in self._marks]:
            self._mark(items)
        else:
            require(self._marks, "Nothing is left to pick.")
            self.unmark()

    def action_hide(self) -> None:
        self._hides_done = not self._hides_done
        self.redraw()

    @flow
    async def action_warnings(self) -> None:
        await self.app.ask(Notice("Warnings", self._warnings or "There are none."))

    def unmark(self) -> None:
        self._marks.clear()
        self.refresh()

    def show_stopped(self) -> None:
        self._show_all("stopped", f"Stopped. Press {self.app.keys['app.reopen']} to read it again.")

    def show_failure(self, message: str) -> None:
        self._judged = []
        self.border_title = plain(QUEUE)
        super().show_failure(f"{message}\nPress {self.app.keys['app.reopen']} to try again.")

    def _mark(self, items: Sequence[QueueItem]) -> None:
        self._marks |= {item.name: item for item in items}
        self.refresh()

    def _unpicked(self, items: Sequence[Candidate]) -> list[QueueItem]:
        missing = (item for item in items if isinstance(item, QueueItem) and item.needs_pick)
        return [item for item in missing if not self._branches.carrying(item)]

    def _show_progress(self) -> None:
        """Show the items read so far. On a reload, wait until they have reached the cursor."""
        if len(self._judged) > max(self._shown, self.cursor):
            self._show_all("reading…")

    def _show_all(self, source: str, empty: str = "Reading…") -> None:
        self._shown = len(self._judged)
        items = self._judged[: self._shown]
        self.border_title = plain(f"Onto {self.onto} · {source}")
        self.show([each for each in items if each.is_missing or not self._hides_done], empty)

    def _finish(self) -> None:
        """Show the whole list and its warnings, and move to the change that needs attention."""
        self.redraw()
        shown = [marked("warning", each) for each in self._warnings[:_WARNINGS_SHOWN]]
        if more := len(self._warnings) - len(shown):
            shown.append(plain(f"+{more} more; {self.app.keys['queue.warnings']} lists them"))
        self.warnings.show(shown)
        names = [item.name for item in self.items]
        new = [item for item in self._unpicked(self.items) if item.name not in self._seen]
        if self._wanted in names:
            self.move_to(names.index(self._wanted))
        elif new and self.current and not (self._references or self._unpicked([self.current])):
            self.move_to(names.index(new[0].name))
        self._wanted, self._seen = "", {*names}
        self.post_message(self.Loaded())

    def cells(self, item: Candidate) -> list[str | Content]:
        if isinstance(item, Unlanded):
            return ["", item.name, _state(item), item.title, "", "", ""]
        box = plain("[x]", "accent") if item.name in self._marks else plain("[ ]", "muted")
        title = plain(item.bare_title, "" if item.is_missing else "muted")
        warning = marked("warning") + " " if item.warning else Content()
        when = age(item.date).removesuffix(" ago").removeprefix("just ") if item.date else ""
        facts = (plain(fact, "muted") for fact in (item.author, when, _size(item)))
        carrier = self._branches.carrying(item) if item.is_missing else None
        state = carrier.standing if carrier else _state(item)
        return [box, item.name, state, warning + title, *facts]

    def words(self, item: Candidate) -> str:
        more = [item.standing, item.author, *item.labels] if isinstance(item, QueueItem) else []
        return "  ".join([item.name, item.title, *more])

    def details(self, item: Candidate) -> Iterator[Paragraph]:
        yield from (plain(item.title, "bold"), _state(item) + plain(f": {item.why}"))
        if isinstance(item, Unlanded):
            return
        project = self.session.project
        facts = [item.author, item.date and age(item.date), _size(item), listing(item.labels)]
        yield plain(joined(facts), "muted")
        if item.warning:
            yield marked("warning", item.warning)
        if item.conflicts:
            needs = prerequisites(BranchPair(project, self.onto), item.commits)
            yield from [marked("note", needs)] if needs.items else []
        if item.description.strip():
            yield from ("", Markdown(item.description))
        yield from ("", *diff(item_diff(Repository.of(project), item)))


def _state(item: Candidate) -> Content:
    if isinstance(item, Unlanded):
        return marked("warning", f"open on {item.base}" if item.is_open else "not landed")
    if item.is_missing and not item.needs_pick:
        return plain(f"↑ {item.standing}", "accent")
    if item.state not in _TONES or item.standing == "not needed":
        return plain(f"{'=' if item.state == 'present' else '-'} {item.standing}", "muted")
    return marked(_TONES[item.state], item.standing)


def _size(item: QueueItem) -> str:
    return f"+{item.size[0]} -{item.size[1]}" if item.size else ""
