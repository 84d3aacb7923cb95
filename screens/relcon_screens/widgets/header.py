"""The two lines above every pane: the project, the check's result, the tabs and the job."""

from collections.abc import Sequence

from textual import getters
from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from relcon.checks.runner import Checked
from relcon.text import counted, tail
from relcon_screens.base_app import BaseApp, flow, on_failure
from relcon_screens.content import marked, plain, spinner
from relcon_screens.session import Session

_ROOM_FOR_STATUS = 30


class Header(Widget):
    ALLOW_SELECT = False
    app = getters.app(BaseApp)
    tab = reactive("")
    branch = reactive("")
    verdict = reactive(Content())

    def __init__(self, session: Session, tabs: Sequence[str]) -> None:
        super().__init__()
        self._session, self._tabs, self._status = session, tabs, ""
        self.auto_links = False
        if not session.log:
            self.verdict = marked("muted", "checking")

    def on_mount(self) -> None:
        self.app.tick.subscribe(self, self._follow_jobs)

    @flow
    async def load(self) -> None:
        session = self._session
        self.refresh()
        if not session.edits.staged and not session.log:
            with on_failure(lambda why: setattr(self, "verdict", marked("error", "cannot check"))):
                self.verdict = _verdict(await session.read("Check", session.check))
            self.screen.refresh_bindings()  # The check also finds out whether edits are written.

    def render(self) -> Content:
        width, tabs = self.size.width, Content().join(map(self._tab, self._tabs))
        room = width - tabs.cell_length - 3
        # The check says nothing of CI or of the release, and leaves unsaved edits to the panes.
        subject = "files on disk: " if self._session.edits.staged else "files: "
        top, bottom = plain(subject if self.verdict else "", "muted") + self.verdict, Content()
        # Keep the end of a status, where the amount and the rate are.
        if self._status and room >= _ROOM_FOR_STATUS:
            bottom = spinner() + " " + plain(tail(self._status, room), "muted")
        elif self._status:
            top = spinner() + " " + plain(tail(self._status, width // 2), "muted")
        return _spread(self._place(), top, width) + "\n" + _spread(tabs, bottom, width)

    def _place(self) -> Content:
        session = self._session
        opened = session.artifact or session.log
        parts = [plain("relcon", "bold"), plain(session.project.root.name)]
        if unsaved := len(session.edits.staged):
            parts.append(marked("warning", counted(unsaved, "unsaved edit")))
        if session.edits.set_aside:
            parts.append(marked("warning", f"{len(session.edits.set_aside)} set aside"))
        parts.append(plain(self.branch, "muted"))
        parts.append(plain(opened.name if opened else session.target_name or "", "accent"))
        return Content("  ").join(filter(None, parts))

    def _tab(self, name: str) -> Content:
        label = f"{self.app.keys[f'go.{name}']} {name.title()}"
        if name == self.tab:
            return plain(f"[{label}]", "bold $text-primary")
        link = Style.from_meta({"@click": f"screen.show({name!r})"})
        return plain(f" {label} ", "muted").stylize(link)

    def _follow_jobs(self, _: None) -> None:
        earlier, self._status = self._status, self.app.jobs.status
        if earlier or self._status:
            self.refresh()


def _spread(left: Content, right: Content, width: int) -> Content:
    room = max(width - right.cell_length - bool(right), 1)
    return left.truncate(room, ellipsis=True, pad=True) + (" " + right if right else "")


def _verdict(checked: Checked) -> Content:
    """Sum up the check. A pass is not green, lest it be taken for a verdict on the release."""
    counts = [(tone, checked.count(tone)) for tone in ("error", "warning")]
    marks = [marked(tone, counted(count, tone)) for tone, count in counts if count]
    if checked.unjudged:
        marks.append(marked("error", "incomplete"))
    if marks:
        return Content(" ").join(marks)
    if not checked.judged:
        return marked("muted", "nothing was checked")
    skipped = f", {len(checked.skipped)} skipped" if checked.skipped else ""
    return plain(f"no errors{skipped}", "muted")
