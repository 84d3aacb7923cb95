"""The help of a pane: what it shows, and the keys that work at the focus."""

from collections.abc import Iterator, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.binding import ActiveBinding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from relcon_screens.content import plain
from relcon_screens.dialogs.basic import Dialog
from relcon_screens.keys import declared_bindings
from relcon_screens.widgets.rows import Column, Rows

_LAST_GROUPS = {"rows": "Move", "reader": "Move", "log": "Move", "app": "Anywhere", "go": "Panes"}


class KeyRows(Rows[ActiveBinding]):
    DEFAULT_CLASSES = "main"
    columns = (Column(width=8, needs=80), Column(width=12, fit=True), Column())

    def cells(self, item: ActiveBinding) -> list[str | Content]:
        keys = " ".join(self.app.keys.names(str(item.binding.id)))
        return [plain(_group(item), "muted"), plain(keys, "accent"), item.binding.tooltip]


class HelpDialog(Dialog[ActiveBinding]):
    """Lists the keys by group, the focused panel's first. Closes with the one that is opened."""

    def __init__(self, title: str, about: Sequence[str], screen: Screen[Any]) -> None:
        super().__init__(title)
        self._about = "\n\n".join(filter(None, about))
        active = {each.binding.id: each for each in screen.active_bindings.values()}
        order = {group: place for place, group in enumerate(_LAST_GROUPS.values(), 1)}
        self._keys = [each for id, each in active.items() if id in declared_bindings()]
        self._keys.sort(key=lambda each: order.get(_group(each), 0))

    def body(self) -> ComposeResult:
        yield from (Static(plain(self._about)), KeyRows(on_open=self.dismiss))

    def on_mount(self) -> None:
        self.query_one(KeyRows).show(self._keys)

    def hints(self) -> Iterator[str]:
        yield from ("rows.filter", "rows.open", "dialog.close")


def _group(active: ActiveBinding) -> str:
    prefix = str(active.binding.id).partition(".")[0]
    return _LAST_GROUPS.get(prefix, prefix.title())
