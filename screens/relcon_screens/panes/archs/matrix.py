"""The build matrix, and the keys that edit it."""

from collections.abc import Callable, Iterator, Sequence

from textual.content import Content

from relcon.changes import Change
from relcon.checks.rules.cudnn_nccl import Marks
from relcon.matrix.editing.plans import plan_add, plan_remove, plan_set
from relcon.matrix.editing.settings import Settings, toolkit_release
from relcon.matrix.row import Row
from relcon.matrix.scan import again
from relcon.release.model import Release
from relcon_screens.base_app import flow
from relcon_screens.content import Paragraph, excerpt, fields, joined, marked, plain, section
from relcon_screens.dialogs.basic import Choose, prompt_until
from relcon_screens.keys import bind
from relcon_screens.panes.base import SessionRows
from relcon_screens.terminal import open_in_editor
from relcon_screens.widgets.rows import Column

_TITLES = {
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "nccl": "NCCL",
    "os": "OS",
    "runner": "runner",
    "gpu": "GPU",
}
_SETTERS: dict[str, Callable[[str], Settings]] = {
    "cuda": lambda text: Settings(cuda=toolkit_release(text)),
    "cudnn": lambda text: Settings(cudnn=text),
    "nccl": lambda text: Settings(nccl=text),
    "runner": lambda text: Settings(runner=text),
}


class MatrixRows(SessionRows[Row]):
    BORDER_TITLE = "Matrix"
    DEFAULT_CLASSES = "half"
    BINDINGS = [
        bind("matrix.open", "enter", "Look at this row's list", "Narrow", action="select"),
        bind("matrix.set", "s", "Set a version or the runner", "Set"),
        bind("matrix.add", "n", "Copy the row for another toolkit", "New"),
        bind("matrix.remove", "d", "Remove the row", "Remove"),
        bind("matrix.edit", "e", "Open $EDITOR at the row"),
    ]
    columns = (*(Column(title, 20, fit=True) for title in _TITLES.values()), Column("row"))
    _marks: Marks = {}

    def fill(self, rows: Sequence[Row], marks: Marks) -> None:
        self._marks = marks
        self.show(rows)

    def cells(self, item: Row) -> list[str | Content]:
        def cell(field: str) -> str | Content:
            text = getattr(item, field) or ""
            return marked(tone, text) if (tone := self._marks.get((item, field))) else text

        return [*map(cell, _TITLES), item.name]

    def words(self, item: Row) -> str:
        return joined([*(getattr(item, field) for field in _TITLES), item.name], "  ")

    def details(self, item: Row) -> Iterator[Paragraph]:
        yield plain(item.name, "bold")
        yield from fields({title: getattr(item, field) for field, title in _TITLES.items()})
        yield from section(item.place, excerpt(item.source.text, item.line))

    @flow
    async def action_set(self) -> None:
        row, named = self.selected, {_TITLES[field]: field for field in _SETTERS}
        field = named[await self.app.ask(Choose("Set", list(named)))]

        async def stage(text: str) -> None:
            await self._stage(plan_set, row, _SETTERS[field](text))

        await prompt_until(self.app, f"Set {_TITLES[field]}", stage, getattr(row, field) or "")

    @flow
    async def action_add(self) -> None:
        row = self.selected

        async def stage(text: str) -> None:
            await self._stage(plan_add, row, _SETTERS["cuda"](text))

        await prompt_until(self.app, "Copy the row for CUDA", stage, example="13.0")

    @flow
    async def action_remove(self) -> None:
        await self._stage(plan_remove, self.selected)

    def action_edit(self) -> None:
        open_in_editor(self.session, self.selected.path, self.selected.line)

    async def _stage(self, plan: Callable[..., Change], row: Row, *settings: Settings) -> None:
        def edit(now: Release) -> Change:
            return plan(now.project, now.tree, again(now.project, now.tree, row), *settings)

        await self.session.stage(edit)
