"""A key is declared once, as a `Binding`. The help, the palette and the docs are read from it."""

import pkgutil
from importlib import import_module

from textual.binding import Binding
from textual.keys import format_key

import relcon_screens


def bind(
    group: str, key: str, action: str, label: str, tooltip: str, *, show: bool = False
) -> Binding:
    """A binding whose id is its group and its action."""
    return Binding(key, action, label, show, tooltip=tooltip, id=f"{group}.{action}")


def declared_bindings() -> dict[str, Binding]:
    """Every binding of the console, by id."""
    bindings: dict[str, Binding] = {}
    for found in pkgutil.walk_packages(relcon_screens.__path__, "relcon_screens."):
        for member in vars(import_module(found.name)).values():
            if isinstance(member, type) and member.__module__ == found.name:
                bindings |= {binding.id: binding for binding in bindings_of(member) if binding.id}
    return bindings


def bindings_of(widget: type) -> list[Binding]:
    """Those that the class itself declares."""
    return list(vars(widget).get("BINDINGS", ()))


def key_names(binding: Binding) -> list[str]:
    return [format_key(key) for key in binding.key.split(",")]


def purpose(binding: Binding) -> str:
    return binding.tooltip or binding.description
