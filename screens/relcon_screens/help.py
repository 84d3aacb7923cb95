"""Help for the pane in view, and the palette of every action."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.command import Hit, Hits, Provider, SimpleCommand
from textual.content import Content

from relcon_screens.content import lines, plain
from relcon_screens.keys import bindings_of, key_names, purpose

if TYPE_CHECKING:
    from relcon_screens.desk import Desk


def help_text(desk: "Desk", welcome: str) -> Content:
    """The keys that work where the focus is, as the user has mapped them."""
    keys: dict[str, list[str]] = {}
    for active in desk.active_bindings.values():
        if "." in (active.binding.id or ""):
            keys.setdefault(purpose(active.binding), []).extend(key_names(active.binding))
    rows = [plain(f"{' '.join(names):<10}", "accent") + plain(use) for use, names in keys.items()]
    return lines(["\n\n".join(filter(None, [welcome, desk.pane.HELP])), "", *rows])


class EveryAction(Provider):
    async def discover(self) -> Hits:
        for name, run, _ in self._commands():
            yield Hit(1, name, run)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for name, run, _ in self._commands():
            if score := matcher.match(name):
                yield Hit(score, matcher.highlight(name), run)

    def _commands(self) -> Iterator[SimpleCommand]:
        desk = cast("Desk", self.screen)
        for name, pane in desk.PANES.items():
            for part in (None, *pane.PARTS):
                for binding in bindings_of(part or pane):
                    run = partial(desk.act_in, name, binding.action, part)
                    yield SimpleCommand(f"{name.title()}: {purpose(binding)}", run)
        for binding in bindings_of(type(desk)):
            act = partial(self.app.run_action, binding.action, desk)
            yield SimpleCommand(purpose(binding), act)
