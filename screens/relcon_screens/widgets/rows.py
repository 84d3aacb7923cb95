"""A table that draws only the rows in view, so 100,000 cost no more than 30."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, Generic, TypeVar

from textual import events
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message

from relcon_screens.base_app import require
from relcon_screens.content import Displayable, joined, marked, plain, spinner
from relcon_screens.keys import bind, bindings_of
from relcon_screens.widgets.panel import Panel

T = TypeVar("T")

_CURSOR = "bold on $primary 25%"
_GAP = 2
_ROWS_MEASURED = 200


@dataclass(frozen=True)
class Column:
    title: str = ""
    width: int | None = None
    """None takes an equal share of the room that is left."""
    right: bool = False
    fit: bool = False
    """Be only as wide as the cells, up to `width`. With no cell filled, take no room."""
    needs: int = 0
    """The column is left out of a table that is narrower than this."""

    def width_for(self, cells: Iterable[Sized]) -> int | None:
        if not (self.fit and self.width):
            return self.width
        widest = max(map(len, cells), default=0)
        return widest and min(max(widest, len(self.title)), self.width)


@dataclass
class _RowsMessage(Message):
    control: "Rows[Any]" = None  # type: ignore[assignment]


class Rows(Panel, Generic[T]):
    """A table of items. A subclass sets `columns`, and draws an item in `cells`.

    It is hidden until it is filled, unless it has the class `main`.
    """

    BINDINGS = [
        bind("rows.down", "j,down", "Down", action="move(1)"),
        bind("rows.up", "k,up", "Up", action="move(-1)"),
        bind("rows.page-down", "pagedown", "Page down", action="page(1)"),
        bind("rows.page-up", "pageup", "Page up", action="page(-1)"),
        bind("rows.first", "g,home", "First row", action="jump(0)"),
        bind("rows.last", "G,end", "Last row", action="jump(-1)"),
        bind("rows.open", "enter", "Open the row", "Open", action="select"),
        bind("rows.filter", "slash", "Filter the rows", "Filter", action="screen.filter"),
        bind("rows.unfilter", "escape", "Clear the filter"),
        bind("rows.copy", "y", "Copy the row"),
    ]

    class Moved(_RowsMessage):
        """The cursor is on another item, or the items were replaced."""

    class Selected(_RowsMessage):
        """The user opened the current item."""

    columns: Sequence[Column] = (Column(),)

    def __init__(
        self, on_open: Callable[[T], object] | None = None, *, classes: str | None = None
    ) -> None:
        """Make an empty table. Enter calls `on_open`, or without it, posts `Selected`."""
        super().__init__(classes=classes)
        self.items: Sequence[T] = ()
        """The items that pass the filter."""
        self.cursor, self.filter_text, self._on_open = 0, "", on_open
        self._all: Sequence[T] = ()
        self._widths: list[int | None] = []
        self._busy: list[str] = []
        self._when_empty = self.empty = plain("Loading…", "muted")
        self.set_class(not self.has_class("main"), "unused")

    def cells(self, item: T) -> Sequence[str | Content]:
        """Return the text of each column."""
        raise NotImplementedError

    def words(self, item: T) -> str:
        """Return the text that identifies an item, and that is filtered and copied."""
        return "  ".join(map(str, self.cells(item)))

    def details(self, item: T) -> Displayable:
        """Describe an item for the pane's detail panel. This runs on a thread, and may be slow."""
        return self.words(item)

    @property
    def selected(self) -> T:
        """The item under the cursor, for an action that cannot do without one."""
        return require(self.current, "There is no row to act on.")

    @property
    def current(self) -> T | None:
        return self.items[self.cursor] if self.items else None

    def show(
        self, items: Sequence[T], empty: str | Content = "", cursor: int | None = None
    ) -> None:
        """Replace the items. With none, show `empty`, or without that, hide the table.

        Unless `cursor` is given, it stays on its item, or in its place if that item is gone.
        """
        earlier = self.current
        self._all = items
        self._when_empty = plain(empty, "muted")
        self.set_class(not (items or empty), "unused")
        self._apply_filter()
        self.move_to(self._index_of(earlier) if cursor is None else cursor)

    def hints(self) -> Iterator[str]:
        """Yield the labelled keys of this kind of table, while it has a row to use them on."""
        if self.items:
            yield from (str(key.id) for key in bindings_of(type(self)) if key.show)

    def show_failure(self, message: str) -> None:
        self.show((), marked("error", message))

    @contextmanager
    def busy(self, items: Collection[T]) -> Iterator[None]:
        """Show a spinner on these rows while the block runs."""
        earlier, self._busy = self._busy, [*self._busy, *map(self.words, items)]
        timer = self.set_interval(0.2, self.refresh)
        try:
            yield
        finally:
            self._busy = [words for words in self._busy if words in earlier]
            timer.stop()
            self.refresh()

    def move_to(self, index: int) -> None:
        self.cursor = max(min(index, len(self.items) - 1), 0)
        count = f"{self.cursor + 1:,} of {len(self.items):,}" if len(self.items) > 1 else ""
        self.border_subtitle = plain(
            joined([self.filter_text and f"/{self.filter_text}", count], " ")
        )
        self.on_resize()
        self.refresh()
        self.post_message(self.Moved(self))

    def action_move(self, by: int) -> None:
        self.move_to(self.cursor + by)

    def action_page(self, by: int) -> None:
        self.move_to(self.cursor + by * (self.size.height - 1))

    def action_jump(self, index: int) -> None:
        self.move_to(index % max(len(self.items), 1))

    def action_select(self) -> None:
        item = self.selected
        if self._on_open:
            self._on_open(item)
        else:
            self.post_message(self.Selected(self))

    def action_unfilter(self) -> None:
        self.filter("")

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.words(self.selected))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        # With no filter to clear, escape belongs to the pane.
        return action != "unfilter" or bool(self.filter_text)

    def filter(self, text: str) -> None:
        self.filter_text = text
        self._apply_filter()
        self.move_to(0)

    async def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.move_to(self.scroll_offset.y + offset.y - self._heading)
            if event.chain == 2:
                await self.app.run_action("select", self)

    def on_resize(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1 + self._heading), animate=False)

    def line(self, y: int, width: int) -> Content:
        index = self.scroll_offset.y + y - self._heading
        if y < self._heading:
            titles = [plain(column.title, "muted") for column in self.columns]
            return "  " + self._fit(titles, width)
        if index >= len(self.items):
            return Content()
        item, is_current = self.items[index], index == self.cursor
        is_busy = self._busy and self.words(item) in self._busy
        sign = spinner() if is_busy else Content("▸" if is_current else " ")
        line = Content.assemble(sign, " ", self._fit(self.cells(item), width))
        if is_current and self.has_focus:
            return line.truncate(width, pad=True).stylize_before(_CURSOR)
        return line

    @property
    def _heading(self) -> int:
        """The rows that the columns' titles take: one, or none."""
        return int(any(column.title for column in self.columns))

    def _index_of(self, item: T | None) -> int:
        """Find an item by its words, from the cursor on. If it is gone, return the cursor."""
        if item is None:
            return self.cursor
        wanted, count = self.words(item), len(self.items)
        places = chain(range(self.cursor, count), range(min(self.cursor, count)))
        return next((at for at in places if self.words(self.items[at]) == wanted), self.cursor)

    def _apply_filter(self) -> None:
        wanted = self.filter_text.lower()
        self.items = [i for i in self._all if not wanted or wanted in self.words(i).lower()]
        no_match = f"No row matches; {self.app.keys['rows.unfilter']} clears the filter."
        self.empty = None if self.items else plain(no_match) if self._all else self._when_empty
        is_measured = any(column.fit for column in self.columns)
        rows = [self.cells(item) for item in self._all[:_ROWS_MEASURED]] if is_measured else []
        self._widths = [c.width_for(row[at] for row in rows) for at, c in enumerate(self.columns)]
        self.virtual_size = Size(0, len(self.items) + self._heading)
        self.refresh(layout=True)

    def _fit(self, cells: Sequence[str | Content], width: int) -> Content:
        """Join the cells of a row, each cut or padded to its column."""
        shown = [
            (column, size, cell)
            for column, size, cell in zip(self.columns, self._widths, cells, strict=True)
            if size != 0 and width >= column.needs
        ]
        sizes = [size for _, size, _ in shown]
        room = width - sum((size or 0) + _GAP for size in sizes)
        share = max(room // max(sizes.count(None), 1), 4)
        fitted = []
        for column, size, cell in shown:
            text = plain(cell).first_line.truncate(size or share, ellipsis=True)
            padding = Content(" " * ((size or share) - text.cell_length))
            fitted.append(padding + text if column.right else text + padding)
        return Content(" " * _GAP).join(fitted)
