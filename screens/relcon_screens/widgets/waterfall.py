"""The steps that shrink an artifact, as a waterfall from today's size to the limit."""

from textual.content import Content

from relcon.shrink.waterfall import Descent, StepEstimate
from relcon.units import format_size
from relcon_screens.content import Paragraph, against_limit, fields, plain
from relcon_screens.widgets.rows import Column, Rows

_BOXES = {True: "[x] ", False: "[ ] ", None: "    "}
_NAME, _FIGURE = 21, 11


class WaterfallRows(Rows[StepEstimate]):
    BORDER_TITLE = "Shrink"
    columns = (Column(width=_NAME), *[Column(width=_FIGURE, right=True)] * 2, Column())
    _limit: int | None = None
    _scale = 1

    def fill(self, descent: Descent, limit: int | None) -> None:
        self._limit, self._scale = limit, max(stage.size for stage in descent.stages) or 1
        size = descent.plan.outcome.size
        title = plain(f"Shrink to {format_size(size, estimate=True)}")
        self.border_title = title + ": " + against_limit(size, limit) if limit else title
        self.show(descent.stages, cursor=None if self.items else 1)

    def cells(self, item: StepEstimate) -> list[str | Content]:
        tone = "muted" if item.is_taken is False else ""
        saving = "?" if item.name == "best" else ""
        if item.saving is not None:
            saving = format_size(-item.saving, signed=True, estimate=True)
        size = format_size(item.size, estimate=item.name != "today")
        texts = [_BOXES[item.is_taken] + item.name, saving, "" if tone else size]
        return [*(plain(text, tone) for text in texts), self._bar(item)]

    def words(self, item: StepEstimate) -> str:
        return item.name

    def details(self, item: StepEstimate) -> list[Paragraph]:
        about = {"needs": item.need, "in a rebuild": item.rebuild}
        return [plain(item.what[0].upper() + item.what[1:], "bold"), *fields(about)]

    def _bar(self, stage: StepEstimate) -> Content:
        """Draw the bytes that a step takes away, or at either end, the whole size."""
        width = max(self.size.width - _NAME - 2 * _FIGURE - 11, 4)
        start, end, block, tone = 0, stage.size, "█", "accent"
        if stage.is_taken:
            start, end = sorted([stage.size, stage.size + (stage.saving or 0)])
        elif stage.is_taken is False:
            start, block, tone = stage.size - (stage.saving or 0), "░", "muted"
        elif self._limit:
            tone = "error" if stage.size > self._limit else "good"

        def column(size: int) -> int:
            return min(round(size / self._scale * width), width)

        length = max(column(end) - column(start), start < end)
        drawn = plain((" " * (column(end) - length) + block * length).ljust(width), tone)
        if not self._limit or self._limit > self._scale:
            return drawn
        return drawn[: column(self._limit)] + "┃" + drawn[column(self._limit) :]
