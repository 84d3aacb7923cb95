"""Rows from conda's variants: one for each toolkit, with the values that `zip_keys` ties to it."""

import re
from collections.abc import Iterator

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, items_of
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import dotted
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.columns import read_columns
from relcon.matrix.row import Row, RowLayout
from relcon.matrix.values import Values, flattened, flattened_fields, items_in

FILES = ("*conda_build_config.y*ml", "*variants.y*ml", ".ci_support/linux_*", ".ci_support/win_*")
WORDS = ("cu",)

_TOOLKIT = "cuda_compiler_version"
_PLATFORM = {"os": re.compile(r"\b(linux|win)\b"), "cpu": re.compile(r"\b(aarch64|x86_64)\b")}


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Row]:
    for root in yaml.documents(source):
        yield from _rows(facts, source, root)


def _rows(facts: Facts, source: Source, root: yaml.Node) -> Iterator[Row]:
    """Yield a row for each toolkit. A key that is not zipped counts only if it has one value."""
    lists = {key: node for key, node in root.fields.items() if isinstance(node, yaml.Sequence)}
    if _TOOLKIT not in lists:
        return
    toolkits, tied = lists[_TOOLKIT].items, _zipped(source, root.get("zip_keys"))
    zipped = [_TOOLKIT, *(key for key in lists if key in tied and key != _TOOLKIT)]
    aligned = [key for key in zipped if len(lists[key].items) == len(toolkits)]
    single = {key: node.items[0] for key, node in lists.items() if len(node.items) == 1}
    for index, toolkit in enumerate(toolkits):
        fields = {key: lists[key].items[index] for key in aligned} | single
        values = flattened_fields(source, fields) | _platform(source, toolkit)
        if cuda := (columns := read_columns(facts, values)).cuda:
            entries = tuple(_entries(source, lists[key])[index] for key in aligned)
            layout = RowLayout(entries if aligned == zipped else ())
            name = f"variant ({dotted(cuda.text)})"
            yield Row(source, toolkit.start, name, "variant", values, columns, layout, (), values)


def _entries(source: Source, values: yaml.Sequence) -> list[Item]:
    """Return the items of a list, each with its selector, which a copy needs too."""
    entries = items_of(source, values)
    if values.flow:
        return entries
    selectors = ((one, yaml.SELECTOR.match(source.text, one.end)) for one in entries)
    spans = tuple((one.start, found.end() if found else one.end) for one, found in selectors)
    return [Item(source, *span, spans) for span in spans]


def _zipped(source: Source, zip_keys: yaml.Node | None) -> set[str]:
    """Return the keys that are zipped with the toolkit. A lone group may be a flat list."""
    for group in (*items_in(zip_keys), zip_keys):
        keys = {cell.text for cell in flattened(source, group).values()}
        if _TOOLKIT in keys and isinstance(group, yaml.Sequence):
            return keys
    return set()


def _platform(source: Source, toolkit: yaml.Node) -> Values:
    """Return the OS and CPU that the line's selector demands, if it leaves no choice."""
    selector = yaml.SELECTOR.match(source.text, toolkit.end)
    if not selector or re.search(r"\b(or|not)\b", selector[1]):
        return {}
    found = {key: word.search(source.text, *selector.span(1)) for key, word in _PLATFORM.items()}
    return {key: Text.at(source, *word.span()) for key, word in found.items() if word}
