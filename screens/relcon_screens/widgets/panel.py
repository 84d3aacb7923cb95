"""The base of the tables, the reader and the log: a framed view that draws only what shows."""

from textual import getters
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from relcon_screens.base_app import BaseApp
from relcon_screens.content import wrap


class Panel(ScrollView, can_focus=True):
    ALLOW_SELECT = False
    app = getters.app(BaseApp)

    def __init__(self, *, classes: str | None = None) -> None:
        super().__init__(classes=classes)
        self.set_class(bool(self.BORDER_TITLE), "framed")
        self.empty: Content | None = None
        """A message that is shown in place of the lines."""

    def line(self, y: int, width: int) -> Content:
        """Return the line that is `y` rows from the top of the view."""
        raise NotImplementedError

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.virtual_size.height if self.empty is None else len(wrap(self.empty, width - 2))

    def render_line(self, y: int) -> Strip:
        width = max(self.scrollable_content_region.width, 1)
        if self.empty is None:
            line = self.line(y, width)
        else:
            line = Content(" ") + Content().join(wrap(self.empty, width - 2)[y : y + 1])
        line = line.truncate(width, ellipsis=True, pad=True)
        return Visual.to_strips(self, line, width, 1, self.visual_style, pad=True)[0]
