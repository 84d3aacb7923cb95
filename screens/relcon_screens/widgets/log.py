"""A log of any length. Only the lines in view are ever read."""

from collections.abc import Iterable

from textual.content import Content
from textual.geometry import Size

from relcon.logs.index import LogIndex
from relcon.logs.model import Cause
from relcon_screens.content import marked, plain
from relcon_screens.keys import bind
from relcon_screens.widgets.panel import Panel

_POLL_SECONDS = 0.1
_LINES_ABOVE = 3
_COLUMNS_A_STEP = 40


class LogView(Panel):
    BORDER_TITLE = "Log"
    DEFAULT_CLASSES = "main"
    BINDINGS = [
        bind("log.down", "j,down", "Scroll down", action="scroll_down"),
        bind("log.up", "k,up", "Scroll up", action="scroll_up"),
        bind("log.left", "h,left", "Scroll left", action="pan(-1)"),
        bind("log.right", "l,right", "Scroll right", action="pan(1)"),
        bind("log.first", "g,home", "First line"),
        bind("log.last", "G,end", "Last line", action="follow"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.log_index: LogIndex | None = None
        self.following = True
        self._when_empty = self.empty = plain("Loading…", "muted")
        self._marks: set[int] = set()
        self._wanted_row: int | None = None
        self._rows = self._column = 0

    def on_mount(self) -> None:
        self.set_interval(_POLL_SECONDS, self.catch_up)

    def show(self, index: LogIndex | None, empty: str | Content, causes: Iterable[Cause]) -> None:
        """Show a log with its causes marked, and follow its end. `empty` stands in for no lines."""
        self.log_index, self._when_empty, self._column = index, plain(empty, "muted"), 0
        self.action_follow()
        self._marks = set() if index is None else set(map(index.row_of, causes))

    def seek(self, row: int) -> None:
        """Bring a row into view, as soon as the index has reached it."""
        self.following, self._wanted_row = False, row
        self.catch_up(redraw=True)

    def catch_up(self, *, redraw: bool = False) -> None:
        grew = self.log_index is not None and self.log_index.grow()
        if grew or redraw:
            self._rows = len(self.log_index or ())
            self.empty = None if self._rows else self._when_empty
            self.virtual_size = Size(0, self._rows)
            self._scroll_to_pinned()
            self.refresh()

    def action_follow(self) -> None:
        self.following, self._wanted_row = True, None
        self.catch_up(redraw=True)

    def action_first(self) -> None:
        self.seek(0)

    def action_pan(self, steps: int) -> None:
        self._column = max(self._column + steps * _COLUMNS_A_STEP, 0)
        self.refresh()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value != self._pinned_row:
            self.following, self._wanted_row = False, None
        self._show_position()

    def on_resize(self) -> None:
        self._scroll_to_pinned()

    def line(self, y: int, width: int) -> Content:
        row = self.scroll_offset.y + y
        if self.log_index is None or row >= self._rows:
            return Content()
        is_marked = row in self._marks
        number = plain(f"{row + 1:>{len(str(self._rows))}} ", "muted")
        text = plain(self.log_index[row], "error" if is_marked else "")[self._column :]
        return Content.assemble(marked("error") if is_marked else " ", number, text)

    @property
    def _pinned_row(self) -> int | None:
        """Where the view stays while the log grows or the panel changes size."""
        if self._wanted_row is not None:
            return min(max(self._wanted_row - _LINES_ABOVE, 0), self.max_scroll_y)
        return self.max_scroll_y if self.following else None

    def _scroll_to_pinned(self) -> None:
        self.scroll_to(y=self._pinned_row, animate=False, force=True, immediate=True)
        self._show_position()

    def _show_position(self) -> None:
        last = min(self.scroll_offset.y + self.size.height, self._rows)
        position = f"{last:,} of {self._rows:,}"
        if self.following:
            position += " · following"
        self.border_subtitle = plain(position if self._rows else "")
