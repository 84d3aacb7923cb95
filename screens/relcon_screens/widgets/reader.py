"""Text: a panel to read and scroll, and a caption between panels."""

from collections.abc import Iterable

from textual.content import Content
from textual.geometry import Size
from textual.widgets import Static

from relcon_screens.content import Displayable, blocks, lines, wrap
from relcon_screens.keys import bind
from relcon_screens.widgets.panel import Panel


class Reader(Panel):
    BINDINGS = [
        bind("reader.down", "j,down", "Scroll down", action="scroll_down"),
        bind("reader.up", "k,up", "Scroll up", action="scroll_up"),
        bind("reader.first", "g,home", "Go to the top", action="scroll_home"),
        bind("reader.last", "G,end", "Go to the end", action="scroll_end"),
        bind("reader.copy", "y", "Copy the text", "Copy"),
    ]

    def __init__(self, text: Displayable = "", *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self._blocks = blocks(text)
        self._wrapped: dict[int, list[Content]] = {}

    def show(self, text: Displayable) -> None:
        """Replace the text. The view goes back to the top only if the first line differs."""
        earlier, self._blocks, self._wrapped = self._blocks, blocks(text), {}
        if earlier[:1] != self._blocks[:1]:
            self.scroll_to(y=0, animate=False)
        self.on_resize()
        self.refresh(layout=True)

    def on_resize(self) -> None:
        if self.size.width:
            self.virtual_size = Size(0, len(self._rows(self.size.width)))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def line(self, y: int, width: int) -> Content:
        rows, at = self._rows(self.size.width), self.scroll_offset.y + y
        return rows[at] if at < len(rows) else Content()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard("\n".join(map(str, self._blocks)))

    def _rows(self, width: int) -> list[Content]:
        if width not in self._wrapped:  # One column is kept for the scrollbar.
            self._wrapped[width] = [row for one in self._blocks for row in wrap(one, width - 1)]
        return self._wrapped[width]


class Caption(Static):
    """A few lines between a pane's lists. With none, it takes no room."""

    DEFAULT_CLASSES = "unused"

    def show(self, text: Iterable[str | Content]) -> None:
        self.update(shown := lines(text))
        self.set_class(not shown, "unused")
