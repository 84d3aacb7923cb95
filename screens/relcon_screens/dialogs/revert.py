"""Chooses what to revert: everything, some files, hunks or lines, or the lines that hold a text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from relcon.backport.revert.plan import RevertSelection
from relcon.git.diffs import FileDiff, Hunk
from relcon.text import counted
from relcon_screens.base_app import flow
from relcon_screens.content import plain
from relcon_screens.dialogs.basic import Dialog, Prompt
from relcon_screens.keys import bind
from relcon_screens.widgets.rows import Column, Rows

Piece = tuple[Literal["line", "hunk"], int]
"""A changed line, or a hunk that has no lines to choose from."""

_STYLES = {"+": "good", "-": "error", " ": "muted"}


@dataclass(frozen=True)
class _Row:
    text: str
    style: str
    pieces: frozenset[Piece]
    is_hunk: bool = False


class PieceRows(Rows[_Row]):
    DEFAULT_CLASSES = "main"
    columns = (Column(width=3), Column())
    marks = frozenset[Piece]()

    def cells(self, item: _Row) -> list[str | Content]:
        box = "[x]" if item.pieces <= self.marks else "[-]" if item.pieces & self.marks else "[ ]"
        style = "muted" if box == "[ ]" else "accent"
        return [plain(box, style) if item.pieces else "", plain(item.text, item.style)]


class RevertDialog(Dialog[RevertSelection]):
    BINDINGS = [
        bind("revert.mark", "space", "Mark the file, hunk or line", "Mark"),
        bind("revert.next", "n", "Next hunk", "Next hunk", action="hunk(1)"),
        bind("revert.previous", "N", "Previous hunk", action="hunk(-1)"),
        bind(
            "revert.match",
            "m",
            "Revert the changed lines that contain a text, and the blocks that they start",
            "Matching",
        ),
        bind("revert.accept", "enter", "Preview", "Preview", priority=True),
    ]

    def __init__(self, title: str, files: Sequence[FileDiff]) -> None:
        super().__init__(title)
        self._files, self._rows, self._count = files, PieceRows(), Static()

    def body(self) -> ComposeResult:
        yield from (self._count, self._rows)

    def on_mount(self) -> None:
        self._rows.show([row for file in self._files for row in _rows_of(file)], "It is empty.")
        self._show_count()

    def action_mark(self) -> None:
        rows, pieces = self._rows, self._rows.selected.pieces
        rows.marks = rows.marks - pieces if pieces <= rows.marks else rows.marks | pieces
        rows.action_move(1 if len(pieces) <= 1 else 0)
        self._show_count()

    def action_hunk(self, step: int) -> None:
        rows = self._rows
        onward = range(rows.cursor + step, len(rows.items) if step > 0 else -1, step)
        rows.move_to(next((at for at in onward if rows.items[at].is_hunk), rows.cursor))

    @flow
    async def action_match(self) -> None:
        if text := await self.app.ask(Prompt("Revert the lines that contain", placeholder="12.9")):
            self.dismiss(RevertSelection(matching=text))

    def action_accept(self) -> None:
        hunks = frozenset(number for kind, number in self._rows.marks if kind == "hunk")
        lines = frozenset(number for kind, number in self._rows.marks if kind == "line")
        self.dismiss(RevertSelection(hunks=hunks, lines=lines))

    def _show_count(self) -> None:
        marks = self._rows.marks
        some = f"{counted(len(marks), 'change')} will be reverted, and the rest kept."
        self._count.update(plain(some if marks else "With nothing marked, all of it is reverted."))


def _rows_of(file: FileDiff) -> Iterator[_Row]:
    yield _Row(file.summary, "bold", frozenset().union(*map(_pieces, file.hunks)))
    for hunk in file.hunks:
        yield _Row(hunk.header, "accent", _pieces(hunk), is_hunk=True)
        for line in hunk.lines:
            pieces = frozenset[Piece]([("line", line.number)] if line.number else [])
            yield _Row(line.sign + line.text, _STYLES[line.sign], pieces)


def _pieces(hunk: Hunk) -> frozenset[Piece]:
    lines = frozenset[Piece](("line", line.number) for line in hunk.lines if line.number)
    return lines or frozenset([("hunk", hunk.number)])
