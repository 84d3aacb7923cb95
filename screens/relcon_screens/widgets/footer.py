"""The bottom of the screen: the command log, messages, and the keys that work at the focus."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from textual import getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.content import Content
from textual.style import Style
from textual.widget import Widget
from textual.widgets import Static

from relcon_screens.base_app import BaseApp
from relcon_screens.content import lines, marked, plain
from relcon_screens.keys import Keymap, declared_bindings
from relcon_screens.widgets.rows import Column, Rows

_AT_THE_RIGHT = ("app.palette", "app.help", "app.quit")


@runtime_checkable
class Hinting(Protocol):
    """A widget that chooses which keys the key bar shows for it. Its other keys still work."""

    def hints(self) -> Iterable[str]:
        """Return the ids of the keys that suit the moment, the most useful first."""


class CommandLog(Rows[tuple[str, str]]):
    BORDER_TITLE = "Commands"
    columns = (Column(width=16), Column())
    _shown: list[tuple[str, str]] | None = None

    def cells(self, item: tuple[str, str]) -> list[str | Content]:
        return [plain(item[0], "muted"), item[1]]

    def words(self, item: tuple[str, str]) -> str:
        return item[1]

    def on_mount(self) -> None:
        self.app.tick.subscribe(self, self._follow)

    def _follow(self, _: None) -> None:
        if not self.has_focus and self._shown != (ran := list(self.app.jobs.commands)):
            self._shown = ran
            empty = "What relcon writes, builds, pushes and requests is listed here."
            self.show(ran, empty, cursor=len(ran))
            self.set_class(not ran, "unused")


class Footer(VerticalGroup):
    def compose(self) -> ComposeResult:
        yield from (Messages(), KeyBar())


class Messages(Static):
    """Shows messages in rows of their own, so that they cover nothing."""

    app = getters.app(BaseApp)

    def on_mount(self) -> None:
        self.app.tick.subscribe(self, self._follow)
        self._follow(None)

    def _follow(self, _: None) -> None:
        shown = lines(marked(message.tone, message.text) for message in self.app.messages)
        if shown != self.content:
            self.update(shown)
        self.set_class(not shown, "empty")


class KeyBar(Widget):
    ALLOW_SELECT = False
    app = getters.app(BaseApp)

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        """Draw the keys. If they do not fit, narrow the gaps and then drop keys, but never help."""
        active = {each.binding.id: each for each in self.screen.active_bindings.values()}
        ids: list[str | None] = []
        for node in (self.screen.focused or self.screen).ancestors_with_self:
            own = (id for id, each in active.items() if each.node is node and each.binding.show)
            ids += node.hints() if isinstance(node, Hinting) else own
        entries = {
            id: _entry(active[id].binding, self.app.keys)
            for id in ids
            if id in active and id in declared_bindings()
        }
        right = [entries.pop(id) for id in _AT_THE_RIGHT if id in entries]
        left, gap = list(entries.values()), Content("  ")
        while (room := self.size.width - gap.join([*left, *right]).cell_length) < 0 and left:
            if len(gap) > 1:
                gap = Content(" ")
            elif len(right) == len(_AT_THE_RIGHT):
                right.pop()
            else:
                left.pop()
        return gap.join(left) + " " * (room + len(gap) * bool(left)) + gap.join(right)


def _entry(binding: Binding, keys: Keymap) -> Content:
    key = keys.names(str(binding.id))[0]
    entry = plain(key, "bold $footer-key-foreground") + f" {binding.description}"
    return entry.stylize(Style.from_meta({"@click": f"app.simulate_key({binding.key!r})"}))
