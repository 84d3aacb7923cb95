"""Reading a row's values from YAML, and filling them in as the CI service does."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from relcon.buildfiles import templates, yaml
from relcon.buildfiles.editing.sequences import Item, items_of
from relcon.buildfiles.filling import Variables, filled
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.values import Text, Value
from relcon.changes import Splice

Values = dict[str, Text]
"""By the project's own keys. Nested keys are joined by dots. One value is called a cell."""


def text_at(node: yaml.Node | None, key: str) -> str:
    """Return the scalar at a key, or an empty string."""
    found = node.get(key) if node else None
    return found.value if isinstance(found, yaml.Scalar) else ""


def items_in(node: yaml.Node | None) -> Sequence[yaml.Node]:
    """Return the items of a list. Any other node has none."""
    return node.items if isinstance(node, yaml.Sequence) else ()


def pairs_in(node: yaml.Node | None) -> Sequence[tuple[yaml.Scalar, yaml.Node]]:
    """Return the keys and values of a mapping. Any other node has none."""
    return node.pairs if isinstance(node, yaml.Mapping) else ()


def last_item(source: Source, node: yaml.Node | None) -> Item | None:
    return next(reversed(items_of(source, node)), None)


def all_nodes(source: Source) -> Iterator[tuple[tuple[str, ...], yaml.Node]]:
    """Yield each node of a YAML file, with the keys that lead to it. Any other file has none."""
    with suppress(Unparsable):  # The scan reports that file itself.
        for root in yaml.documents(source) if source.path.endswith((".yml", ".yaml")) else ():
            yield from yaml.walk(root)


def flattened(source: Source, node: yaml.Node | None, key: str = "") -> Values:
    """Return every scalar below a node, under keys that start with `key`."""
    return dict(_leaves(source, node, key))


def flattened_fields(source: Source, fields: Mapping[str, yaml.Node | None]) -> Values:
    return dict(leaf for key, node in fields.items() for leaf in _leaves(source, node, key))


@lru_cache(maxsize=16384)  # Each row of a job, and each caller of a workflow, reads the same nodes.
def _leaves(source: Source, node: yaml.Node | None, key: str) -> list[tuple[str, Text]]:
    if isinstance(node, yaml.Scalar):
        text = Text.at(source, *node.inside)
        if node.is_alias:
            text = text.reading(node.value)
        elif node.style in ("|", ">"):
            body = re.search(r"\n\s*|\Z", text.text)
            text = text.slice(body.end() if body else 0)
        return [(key, text)]
    children = node.fields.items() if node and node.fields else enumerate(items_in(node))
    return [
        leaf
        for name, child in children
        if not str(name).startswith("${{")  # Azure inserts these under a condition.
        for leaf in _leaves(source, child, f"{key}.{name}" if key else str(name))
    ]


def context(name: str, values: Values) -> dict[str, Value]:
    """Return values as the variables `name.KEY`. An unquoted `true` or `false` is a boolean."""
    variables: dict[str, Value] = {}
    for key, cell in values.items():
        is_quoted = cell.source.text.startswith(("'", '"'), cell.end)
        is_boolean = cell.text in ("true", "false") and not is_quoted
        variables[f"{name}.{key}"] = cell.text == "true" if is_boolean else cell
    return variables


def rendered(values: Values, variables: Variables) -> Values:
    """Fill in the references that CI expands: `${{ matrix.cuda }}`, and Azure's `$(name)`."""
    return {key: filled(value, variables, templates.BY_CI) for key, value in values.items()}


def quoted_if_needed(source: Source, splice: Splice) -> Splice:
    """Put `13.0` or `12.10` in quotes where Actions would read it as a number, and drop the 0."""
    if re.fullmatch(r"\d+\.\d*0", splice.text) and (splice.start, splice.end) in _unquoted(source):
        return replace(splice, text=json.dumps(splice.text))
    return splice


@lru_cache(maxsize=64)
def _unquoted(source: Source) -> set[tuple[int, int]]:
    nodes = all_nodes(source) if ".github/" in source.path else ()
    return {(n.start, n.end) for _, n in nodes if isinstance(n, yaml.Scalar) and not n.style}
