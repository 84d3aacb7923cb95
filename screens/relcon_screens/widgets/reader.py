"""A panel of text to read and scroll."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from relcon_screens.content import as_content, plain


class Reader(VerticalScroll):
    ALLOW_MAXIMIZE = True
    BINDINGS = [
        Binding("j,down", "scroll_down", "Scroll down", show=False, id="reader.down"),
        Binding("k,up", "scroll_up", "Scroll up", show=False, id="reader.up"),
        Binding("y", "copy", "Copy the text", show=False, id="reader.copy"),
    ]

    def __init__(
        self, title: str = "", text: str | Content = "", *, id: str | None = None, classes: str = ""
    ) -> None:
        super().__init__(id=id, classes=f"{'panel' if title else ''} {classes}")
        self.border_title = plain(title)
        self._body = Static(as_content(text))

    def compose(self) -> ComposeResult:
        yield self._body

    def show(self, text: str | Content) -> None:
        self._body.update(as_content(text))
        self.scroll_home(animate=False)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(str(self._body.content))
