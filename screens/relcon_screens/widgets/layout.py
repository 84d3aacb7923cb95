"""The layout of every pane: lists one above another, and one tall panel beside or below them."""

from collections.abc import Iterator
from itertools import groupby

from textual.geometry import NULL_OFFSET, NULL_SPACING, Region, Size
from textual.layout import ArrangeResult, Layout, WidgetPlacement
from textual.widget import Widget

from relcon_screens.widgets.reader import Reader

_WIDE, _SHORT = 140, 30
_LISTS_SHARE = 0.55
_SMALLEST = 4
"""The rows of a frame with a heading and one line in it."""


class ListsAndDetail(Layout):
    """Gives each list the rows that it needs. If they do not all fit, the focused one gets most.

    The last child is the tall panel. In a wide pane, a reader stands beside the lists. Otherwise
    the panel goes below them, with the rows that are left and at least `least`; a reader that has
    the focus then fills the pane.

    In a short pane, lists with the class `half` stand side by side, and a list with the class
    `alone` hides the others while it has the focus.
    """

    name = "lists-and-detail"

    def __init__(self, least: int) -> None:
        self._least = least

    def arrange(
        self, parent: Widget, children: list[Widget], size: Size, greedy: bool = True
    ) -> ArrangeResult:
        return [
            WidgetPlacement(region, NULL_OFFSET, NULL_SPACING, widget)
            for widget, region in self._regions(children, size, parent.screen.focused)
            if region.area
        ]

    def _regions(
        self, children: list[Widget], size: Size, focused: Widget | None
    ) -> Iterator[tuple[Widget, Region]]:
        *lists, detail = children
        is_reader = isinstance(detail, Reader)
        is_wide, is_short = is_reader and size.width >= _WIDE, size.height < _SHORT
        if not lists or (is_reader and not is_wide and detail is focused):
            yield detail, size.region
            return
        if is_short and focused and focused in lists and focused.has_class("alone"):
            lists = [focused]
        width = round(size.width * _LISTS_SHARE) if is_wide else size.width
        # A band is the lists that share the same rows.
        in_bands = groupby(lists, lambda one: (is_short and one.has_class("half")) or one)
        bands = [list(band) for _, band in in_bands]
        room = Size(width, size.height if is_wide else size.height - self._least)
        heights = _heights(bands, room, focused)
        if is_wide or size.height - sum(heights) < _SMALLEST:
            heights[-1] += size.height - sum(heights)
        y = 0
        for band, height in zip(bands, heights, strict=True):
            edges = [0, width] if len(band) == 1 else [0, width // 3, width]
            for widget, left, right in zip(band, edges, edges[1:], strict=False):
                yield widget, Region(left, y, right - left, height)
            y += height
        if is_wide:
            yield detail, Region(width, 0, size.width - width, size.height)
        else:
            yield detail, Region(0, y, width, size.height - y)


def _heights(bands: list[list[Widget]], room: Size, focused: Widget | None) -> list[int]:
    """Deal out the rows, until each band has what it needs or none is left."""
    needs = [max(_need(widget, room) for widget in band) for band in bands]
    # Text cannot scroll, so it gets its rows first.
    heights = [
        min(need, _SMALLEST if band[0].can_focus else room.height // 3)
        for band, need in zip(bands, needs, strict=True)
    ]
    # In each round, the focused band gets two more rows than the others, and the main one, one.
    turns = [
        at
        for at, band in enumerate(bands)
        for _ in range(1 + 2 * (focused in band) + band[0].has_class("main"))
    ]
    for at in turns * room.height:
        heights[at] += heights[at] < needs[at] and sum(heights) < room.height
    return heights


def _need(widget: Widget, room: Size) -> int:
    """Return the rows in which a widget shows all that it holds."""
    frame = widget.styles.gutter
    return widget.get_content_height(room, room, room.width - frame.width) + frame.height
