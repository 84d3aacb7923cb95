"""What the panes share: their base class, the detail panel, and the table of findings."""

import asyncio
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from textual import events, getters
from textual.content import Content
from textual.layout import Layout
from textual.message import Message
from textual.widget import Widget

from relcon.backport.declining import Candidate
from relcon.checks.runner import Checked
from relcon.findings import Finding
from relcon.release.model import Release
from relcon_screens import editing
from relcon_screens.base_app import BaseApp, flow, on_failure, require
from relcon_screens.content import Displayable, blocks, finding_details, marked, plain
from relcon_screens.dialogs.basic import Notice
from relcon_screens.keys import bind
from relcon_screens.session import Session
from relcon_screens.terminal import open_in_editor
from relcon_screens.widgets.layout import ListsAndDetail
from relcon_screens.widgets.reader import Reader
from relcon_screens.widgets.rows import Column, Rows

T = TypeVar("T")

_PATIENCE_SECONDS = 0.3
"""If details take longer than this to read, those of the previous row are blanked."""

_FIX = bind("finding.fix", "f", "Preview the edit that fixes the finding", "Fix")
_WHEEL_TAGS = re.compile(r"-\d[^\s/]*\.whl\b")


@dataclass
class PicksWanted(Message):
    """Asks for these changes to be shown in the queue, and with `picks`, to be picked."""

    items: Sequence[Candidate]
    picks: bool = False


class Pane(Widget):
    """Shows the session, and calls the engine in jobs. It knows nothing of other panes.

    `compose` yields its lists, one of them with the class `main`, and last of all `detail`.
    Declare each key with `bind`, and name it in messages through `app.keys`: users remap keys.
    """

    HELP: ClassVar[str]
    """A few sentences on what the pane shows. `{keys[ID]}` stands for a key."""

    SHOWS_FILES: ClassVar[bool] = True
    """False if only commits and branches can change what it shows."""

    PARTS: ClassVar[tuple[type[Widget], ...]] = ()
    """Its widgets that have keys of their own, for the palette."""

    DETAIL_ROWS: ClassVar[int] = 9
    """The rows that the lists leave for the details in a narrow terminal."""

    app = getters.app(BaseApp)

    def __init__(self, session: Session, name: str) -> None:
        super().__init__(id=name)
        self.session, self.jobs, self.stale = session, session.app.jobs, True
        self.detail = Detail(self)

    @property
    def layout(self) -> Layout:
        return ListsAndDetail(self.DETAIL_ROWS)

    @property
    def help(self) -> str:
        return self.HELP.format(keys=self.app.keys)

    @property
    def no_target(self) -> str:
        archs, init = self.app.keys["go.archs"], self.app.keys["archs.init"]
        return f"No target is configured. In Archs ({archs}), {init} proposes some."

    @property
    def no_artifact(self) -> str:
        if self.session.target.config.build:
            return f"There is no artifact. Press {self.app.keys['app.build']} to build."
        return "There is no artifact. Set `artifacts` in a target, or run `relcon FILE`."

    def clear(self) -> None:
        """Remove the results that would mislead while another target or edit is loading."""

    def load(self) -> None:
        """Fill the pane. To avoid flicker, blank nothing first and move no cursor."""

    def load_if_stale(self) -> None:
        if self.stale:
            self.stale = False
            self.load()

    @flow
    async def fill(
        self, rows: Rows[Any], read: Callable[[Release], T], show: Callable[[T], None]
    ) -> None:
        """Read something from the release and show it. A failure shows in `rows`."""
        with on_failure(rows.show_failure):
            show(await self.session.read(f"Read {self.id}: {rows.BORDER_TITLE}", read))

    def take_focus(self) -> None:
        self.screen.set_focus(self.query_one(".main"))

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        event.widget.refresh(layout=True)  # The focus decides who gets the rows.
        if isinstance(event.widget, Rows) and self.detail.is_attached:
            self.detail.follow(event.widget)

    def on_rows_moved(self, event: Rows.Moved) -> None:
        rows = event.control
        if rows is self.screen.focused and not rows.display:
            self.take_focus()
        elif rows is self.detail.rows:
            self.detail.follow(rows)

    def on_rows_selected(self) -> None:
        self.detail.focus()


class Detail(Reader):
    """Shows the details of the current row of a list. With no row, it shows the pane's help."""

    BORDER_TITLE = "Details"
    BINDINGS = [bind("reader.back", "escape", "Go back to the list", "Back")]

    def __init__(self, pane: Pane) -> None:
        super().__init__()
        self._pane = pane
        self.rows: Rows[Any] | None = None
        self._item: object = self

    @property
    def _focus_sort_key(self) -> tuple[int, int]:
        """Make tab reach this last. Textual goes by position, where it may come second."""
        return sys.maxsize, 0

    def action_back(self) -> None:
        self.screen.set_focus(self.rows)

    @flow
    async def follow(self, rows: Rows[Any]) -> None:
        self.rows, item = rows, rows.current
        if item is self._item:
            return
        self._item, label, jobs = item, f"Details of {self._pane.id}", self.app.jobs
        if item is None:
            jobs.cancel(label)
            self.show(plain(self._pane.help, "muted"))
            return
        slow = asyncio.get_running_loop().call_later(_PATIENCE_SECONDS, self.show, "Reading…")
        try:
            with on_failure(lambda why: self.show(marked("error", why))):
                self.show(await jobs.run_quietly(label, lambda: blocks(rows.details(item))))
        finally:
            slow.cancel()


class SessionRows(Rows[T]):
    """A table that reads or changes the session itself."""

    def __init__(
        self,
        session: Session,
        on_open: Callable[[T], object] | None = None,
        *,
        classes: str | None = None,
    ) -> None:
        super().__init__(on_open, classes=classes)
        self.session = session


class FindingRows(SessionRows[Finding]):
    BORDER_TITLE = "Findings"
    BINDINGS = [
        bind("finding.open", "enter", "Show the finding in full", "Evidence", action="select"),
        _FIX,
        bind("finding.fix-all", "A", "Fix every finding of this rule", "Fix all"),
        bind("finding.edit", "e", "Open $EDITOR at the finding", "Edit"),
    ]
    columns = (Column(width=26, fit=True), Column())

    def cells(self, item: Finding) -> list[Content]:
        place = f"{item.place.rpartition('/')[2]}  " if item.line else ""
        fixable = plain("[fix] " if item.fixable else "", "accent")
        message = plain(_WHEEL_TAGS.sub("", item.message))  # A wheel's name can fill the row.
        return [marked(item.severity, item.rule), fixable + plain(place, "muted") + message]

    def words(self, item: Finding) -> str:
        return str(item)

    def details(self, item: Finding) -> Displayable:
        return finding_details(item)

    def hints(self) -> Iterator[str]:
        if finding := self.current:
            yield "finding.open"
            if finding.fixable:
                yield "finding.fix"
            if sum(one.fixable and one.rule == finding.rule for one in self.items) > 1:
                yield "finding.fix-all"
            if finding.line:
                yield "finding.edit"

    def show_checked(self, checked: Checked) -> None:
        """Show a check's findings. With none, say whether that is a pass."""
        if checked.unjudged:
            empty = marked("error", f"relcon {checked.why_incomplete}")
        elif checked.judged:
            empty = marked("good", "Nothing found.")
        else:
            empty = marked("muted", "There is no artifact, arch list or matrix here to check.")
        self.show(checked.findings, empty)

    @flow
    async def action_select(self) -> None:
        finding = self.selected
        await self.app.ask(EvidenceDialog(finding.rule, finding_details(finding), finding.fixable))
        await editing.fix(self.session, finding)

    @flow
    async def action_fix(self) -> None:
        await editing.fix(self.session, self.selected)

    @flow
    async def action_fix_all(self) -> None:
        await editing.fix_all(self.session, self.selected.rule)

    def action_edit(self) -> None:
        finding = self.selected
        require(finding.line, "This finding points at no line to edit.")
        open_in_editor(self.session, str(finding.path), finding.line)


class EvidenceDialog(Notice):
    """Shows a finding in full. Closes with True if the user asks for the fix."""

    BINDINGS = [_FIX]

    def __init__(self, title: str, text: Displayable, fixable: bool) -> None:
        super().__init__(title, text)
        self._fixable = fixable

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "fix" or self._fixable

    def action_fix(self) -> None:
        self.dismiss(True)
