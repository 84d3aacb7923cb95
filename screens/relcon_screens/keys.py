"""Key bindings. Each is declared once, with `bind`, for the footer, help, palette and docs."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import combinations

from textual.binding import Binding
from textual.keys import format_key

from relcon.errors import unknown_name
from relcon.modules import modules_of

# Which keys are active together, by the prefixes of their ids: for each pane or dialog, the
# prefixes of each kind of panel that it holds.
_PANES: dict[str, list[tuple[str, ...]]] = {
    "archs.": [("rows.", "sites."), ("rows.", "matrix."), ("rows.", "finding."), ("reader.",)],
    "build.": [("rows.", "finding."), ("log.",), ("reader.",)],
    "sizes.": [("rows.",), ("reader.",)],
    "picks.": [("rows.", "queue."), ("rows.", "hunks."), ("reader.",)],
    "release.": [("rows.",), ("reader.",)],
}
_TOGETHER = [
    *(("app.", "go.", pane, *panel) for pane, panels in _PANES.items() for panel in panels),
    ("dialog.", "review.", "reader."),
    ("dialog.close", "choose."),
    ("dialog.close", "compose."),
    ("dialog.close", "revert.", "rows."),
    ("dialog.close", "finding.fix", "reader."),
]


def bind(
    id: str, keys: str, purpose: str, label: str = "", *, action: str = "", priority: bool = False
) -> Binding:
    """Declare a key. With a `label` it shows in the footer. `action` defaults to the id's end."""
    action = action or id.partition(".")[2].replace("-", "_")
    return Binding(keys, action, label, bool(label), priority=priority, tooltip=purpose, id=id)


class Keymap:
    """The keys as the user has mapped them. `keymap["app.build"]` names one, for a message."""

    def __init__(self, remapped: Mapping[str, str]) -> None:
        for id in remapped:
            if id not in declared_bindings():
                raise unknown_name("key id", id, declared_bindings())
        self.remapped = remapped

    def __getitem__(self, id: str) -> str:
        key = self.keys_of(id)[0]
        return key if key in ("enter", "escape") else format_key(key)

    def clashes(self) -> Iterator[str]:
        """Describe each pair of actions that are active together and were remapped to one key."""
        for one, other in combinations(declared_bindings(), 2) if self.remapped else ():
            if one not in self.remapped and other not in self.remapped:
                continue
            if not any(one.startswith(ids) and other.startswith(ids) for ids in _TOGETHER):
                continue
            if (shared := self._shared(one, other)) and not Keymap({})._shared(one, other):
                yield f"{format_key(min(shared))} is the key of both {one} and {other}"

    def names(self, id: str) -> list[str]:
        """Return the short name of each key of a binding."""
        return [format_key(key) for key in self.keys_of(id)]

    def keys_of(self, id: str) -> list[str]:
        spelled = self.remapped.get(id) or declared_bindings()[id].key
        return [binding.key for binding in Binding.make_bindings([(spelled.strip(", "), "")])]

    def _shared(self, one: str, other: str) -> set[str]:
        return set(self.keys_of(one)).intersection(self.keys_of(other))


@cache
def declared_bindings() -> dict[str, Binding]:
    """Return every binding of the console, by id."""
    bindings: dict[str, Binding] = {}
    for module in modules_of("relcon_screens", nested=True):
        for member in vars(module).values():
            if isinstance(member, type) and member.__module__ == module.__name__:
                bindings |= {binding.id: binding for binding in bindings_of(member) if binding.id}
    return bindings


def bindings_of(widget: type) -> list[Binding]:
    """Return the bindings that a class declares itself, without inherited ones."""
    return list(vars(widget).get("BINDINGS", ()))
