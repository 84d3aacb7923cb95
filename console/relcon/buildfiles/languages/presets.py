"""CMake presets."""

import json
import re
from collections.abc import Iterator

from relcon.buildfiles.syntax import Assign, Block, If, Name, Statement, pinned
from relcon.buildfiles.templates import template
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import toolkit_in
from relcon.buildfiles.yaml import Mapping, Node, Scalar, Sequence

FILES = r"CMake\w*Presets\.json"

_TOKEN = re.compile(r'"(?>(?:\\.|[^"\\])*)"|[][{}]|[^][{}\s,:]+')


def parse(text: Text) -> list[Statement]:
    text.source.check_json()
    listed = _node(_TOKEN.finditer(text.text)).get("configurePresets")
    presets = listed.items if isinstance(listed, Sequence) else ()
    by_name = {name: preset for preset in presets for name in _texts(preset.get("name"))}
    statements: list[Statement] = []
    for name, preset in by_name.items():
        at = text.slice(preset.start, preset.start)
        body = pinned(at, _toolkit(name, by_name), [Block(at, list(_settings(text, preset)))])
        system = re.search(r"(?i)windows|linux", name)
        statements += [If(at, Name(at.reading(system[0]), system[0]), body)] if system else body
    return statements


def _settings(text: Text, preset: Node) -> Iterator[Assign]:
    for table in filter(None, map(preset.get, ("environment", "cacheVariables"))):
        for name, node in table.fields.items():
            if isinstance(value := node.get("value") or node, Scalar):
                at = text.slice(value.start, value.end)
                yield Assign(at, name, template(at.without(r'^"|"$').unescaped('"\\')))


def _node(tokens: Iterator[re.Match[str]], token: re.Match[str] | None = None) -> Node:
    """Return the next value of valid JSON with its positions, which `json` does not keep."""
    token = token or next(tokens)
    if token[0] not in "[{":
        value = str(json.loads(token[0]))
        return Scalar(start=token.start(), end=token.end(), value=value)
    children = []
    while (last := next(tokens))[0] not in "]}":
        children.append(_node(tokens, last))
    if token[0] == "[":
        return Sequence(start=token.start(), end=last.end(), flow=True, items=tuple(children))
    keys = (key for key in children[::2] if isinstance(key, Scalar))
    pairs = tuple(zip(keys, children[1::2], strict=True))
    return Mapping(start=token.start(), end=last.end(), flow=True, pairs=pairs)


def _toolkit(name: str, presets: dict[str, Node]) -> str | None:
    """Return the toolkit in a preset's name, or else in one that it inherits from."""
    if name not in presets:
        return None
    others = {other: preset for other, preset in presets.items() if other != name}
    inherited = (_toolkit(parent, others) for parent in _texts(presets[name].get("inherits")))
    return toolkit_in(name) or next(filter(None, inherited), None)


def _texts(node: Node | None) -> list[str]:
    items = node.items if isinstance(node, Sequence) else [node]
    return [item.value for item in items if isinstance(item, Scalar)]
