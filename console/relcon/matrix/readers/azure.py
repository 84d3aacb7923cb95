"""Rows from an Azure pipeline: one for each call of a template."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, items_of
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.columns import cuda_cell, read_columns
from relcon.matrix.row import Job, Row, RowLayout
from relcon.matrix.values import (
    Values,
    context,
    flattened,
    flattened_fields,
    items_in,
    last_item,
    rendered,
    text_at,
)

FILES = ("*.yml", "*.yaml")
WORDS = ("jobs", "template")

_CALL = re.compile(r"^\s*(- +)?template\s*:", re.MULTILINE)

_NAME = re.compile(r"(?i)((stage|job)[-_]?)?(name|id)([-_]?suffix)?")


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Row]:
    for root in yaml.documents(source) if _CALL.search(source.text) else ():
        if not isinstance(root.get("jobs"), yaml.Mapping):  # That is a workflow of GitHub's.
            yield from _rows(facts, tree, source, root)


def _rows(facts: Facts, tree: Worktree, source: Source, root: yaml.Node) -> Iterator[Row]:
    variables = context("parameters", _declared(source, root.get("parameters"), "default"))
    variables |= rendered(_declared(source, root.get("variables"), "value"), variables)
    calls = list(_calls(source, root, None))
    for template, call, entry in calls:
        own = rendered(flattened(source, call.get("parameters")), variables)
        keys, inherited = _template(tree, source, template, own)
        columns = read_columns(facts, own, inherited)
        alike = (other.get("parameters") for name, other, _ in calls if name == template)
        keys = keys or tuple(key for given in alike for key in flattened(source, given))
        name = next((cell for key, cell in own.items() if _NAME.fullmatch(key)), None)
        title = name.text if name else posixpath.basename(template).partition(".")[0]
        job = Job(entry, call, name if name and entry.holds(name) else None) if entry else None
        entries = (job.entry,) if job and job.sets_toolkit(columns.cuda) else ()
        layout = RowLayout(entries, job, None, last_item(source, call.get("parameters")), keys)
        known = variables | context("parameters", inherited | own)
        jobs = (Text.at(source, call.start, call.end),)
        row = Row(source, call.start, title, "job", own, columns, layout, (), known, jobs)
        if cuda_cell(_without_inner_calls(own)) or row.asks_for_gpu:
            yield row


def _without_inner_calls(given: Values) -> Values:
    """Leave out the calls that are passed as parameters, since they are rows themselves."""
    inner = tuple(key.removesuffix("template") for key in given if key.endswith(".template"))
    return {key: cell for key, cell in given.items() if not key.startswith(inner)}


def _calls(
    source: Source, node: yaml.Node, entry: Item | None
) -> Iterator[tuple[str, yaml.Node, Item | None]]:
    """Yield each call with its template's path, and its item in a list if it has one."""
    if isinstance(template := node.get("template"), yaml.Scalar):
        yield template.value, node, entry
    if isinstance(node, yaml.Sequence):
        for item, its_entry in zip(node.items, items_of(source, node, entry), strict=True):
            yield from _calls(source, item, its_entry)
    for key, child in node.fields.items():
        only_a_condition = key.startswith("${{") and len(node.fields) == 1
        yield from _calls(source, child, entry if only_a_condition else None)


def _template(
    tree: Worktree, caller: Source, template: str, given: Values
) -> tuple[tuple[str, ...], Values]:
    """Return the parameters that a template declares, and its values and pools in this call."""
    folder = "" if template.startswith("/") else posixpath.dirname(caller.path)
    path = posixpath.normpath(posixpath.join(folder, template.removesuffix("@self").lstrip("/")))
    with suppress(Unparsable, IndexError):  # The scan reports that file itself.
        if not path.startswith("..") and (source := tree.read(path)):
            root = yaml.documents(source)[0]
            declared = root.get("parameters")
            values = _declared(source, declared, "default") | given
            pools: Values = {}
            for keys, node in yaml.walk(root):
                if keys[-1:] == ("pool",) and keys[0] != "parameters":
                    pools |= flattened(source, node, f"{node.start}.pool")
            pools = rendered(pools, context("parameters", values))
            return tuple(_by_name(declared)), values | pools
    return (), {}


def _declared(source: Source, node: yaml.Node | None, field: str) -> Values:
    """Return the values of parameters or variables. A record has its value in `field`."""
    named = _by_name(node).items()
    return flattened_fields(source, {k: v.get(field) if v.get("name") else v for k, v in named})


def _by_name(node: yaml.Node | None) -> dict[str, yaml.Node]:
    """Read a mapping, or a list of records with a `name`. Azure takes both."""
    records = {name: item for item in items_in(node) if (name := text_at(item, "name"))}
    return records or (node.fields if node else {})
