"""Rows from a GitLab pipeline: one for each job, or combination of its `parallel: matrix`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, items_of
from relcon.buildfiles.filling import expanded
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.values import Text, unknowns_in
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.columns import SCRIPT, leaves_cuda_out, names_cuda, read_columns
from relcon.matrix.row import MAX_ROWS, Row, RowLayout, Unread
from relcon.matrix.values import Values, flattened, flattened_fields, items_in, pairs_in

FILES = ("*.yml", "*.yaml")
WORDS = ("cu", "extends")

_PIPELINE = re.compile(r"gitlab-ci|^\.gitlab/")
_NOT_JOBS = {"default", "include", "stages", "variables", "workflow", "spec", "image", "cache"}
_MAX_EXTENDS = 50
_MAX_INCLUDES = 150


class _Part(NamedTuple):
    """A node of a pipeline, which may span several files."""

    source: Source
    node: yaml.Node


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Row | Unread]:
    main = _pipeline(tree, tree.read(".gitlab-ci.yml"))
    is_included = any(part.source.path == source.path for part in main)
    if is_included or _PIPELINE.search(source.path):
        roots = [_Part(source, root) for root in yaml.documents(source)]
        others = main if is_included else _pipeline(tree, source)
        pipeline = [*(part for part in others if part.source.path != source.path), *roots]
        found = list(
            islice((r for root in roots for r in _rows(facts, root, pipeline)), MAX_ROWS + 1)
        )
        if len(found) > MAX_ROWS:
            raise Unparsable(source, 0, f"its matrices expand to more than {MAX_ROWS:,} rows")
        yield from (row for row in found if row.cuda or row.asks_for_gpu)
        yield from islice(filter(None, map(_unread_image, found)), 1)


@lru_cache(maxsize=8)
def _pipeline(tree: Worktree, source: Source | None) -> list[_Part]:
    """Return a file with the local files that it includes. A later one wins."""
    found: list[_Part] = []
    for file in (files := [source] if source else []):  # The list grows as it is read.
        with suppress(Unparsable):  # The scan reports that file itself.
            found += (roots := [_Part(file, root) for root in yaml.documents(file)])
            for entry in (entry for _, root in roots for entry in _listed(root.get("include"))):
                glob = getattr(entry.get("local") or entry, "value", "").lstrip("/")
                named = (p for p in tree.files.searchable if fnmatchcase(p, glob))
                paths = named if "*" in glob else [glob] if glob and ".." not in glob else []
                new = [one for one in map(tree.read, paths) if one and one not in files]
                files += new[: _MAX_INCLUDES - len(files)]
    return found[::-1]


def _rows(facts: Facts, root: _Part, pipeline: list[_Part]) -> Iterator[Row]:
    source = root.source
    named = {key: _Part(file, one) for file, top in pipeline for key, one in top.fields.items()}
    # relcon does not follow `needs`. If any names a combination, none is copied or removed.
    paths = (keys for _, top in pipeline for keys, _ in yaml.walk(top))
    is_needed = any("needs" in keys and "parallel" in keys for keys in paths)
    shared = {key: value for part in pipeline for key, value in _variables(part).items()}
    for key, job in pairs_in(root.node):
        if key.value in _NOT_JOBS or key.value.startswith(".") or not job.fields:
            continue
        own = _extended(named, _Part(source, job))
        layers = [*pipeline, *filter(None, [named.get("default")]), *own]
        jobs = tuple(Text.at(file, node.start, node.end) for file, node in own)
        grid = _last(layers, "parallel", "matrix")
        combinations = list(islice(_combinations(*grid), MAX_ROWS + 1)) if grid else []
        matrices = [matrix for matrix, _ in combinations]
        for matrix, written in combinations or [({}, [])]:
            values = _values(layers, own, shared, matrix)
            cuda = (columns := read_columns(facts, values)).cuda
            items = [item for item in written if cuda and item.holds(cuda)][:1]
            if not items and leaves_cuda_out(matrix, matrices):
                continue
            items = [item for item in items if item.source == source]
            spans = [(one.start, one.end) for one in items] or [(job.start, job.end)]
            layout = RowLayout(() if is_needed else tuple(items), spans=tuple(spans))
            words = ", ".join(value.text for value in matrix.values())
            name = f"{key.value} ({words})" if words else key.value
            start = items[0].start if items else key.start
            yield Row(source, start, name, "step", values, columns, layout, (), values, jobs)


def _extended(named: dict[str, _Part], job: _Part) -> list[_Part]:
    """Return what the job extends, then the job. A later one wins."""
    layers: list[_Part] = []
    pending = [job]
    while pending and len(layers) < _MAX_EXTENDS:
        layers.append(layer := pending.pop())
        names = flattened(layer.source, layer.node.get("extends")).values()
        pending += (named[name.text] for name in names if name.text in named)
    return layers[::-1]


def _combinations(source: Source, matrix: yaml.Node) -> Iterator[tuple[Values, list[Item]]]:
    """Yield each combination's values, and for each value the item that copies or removes it."""
    for record, whole in zip(_listed(matrix), items_of(source, matrix), strict=False):
        axes = [
            zip(_listed(node), items_of(source, node, whole) or [whole], strict=False)
            for node in record.fields.values()
        ]
        for chosen in product(*axes):
            fields = {key: node for key, (node, _) in zip(record.fields, chosen, strict=True)}
            yield flattened_fields(source, fields), [item for _, item in chosen]


def _values(layers: list[_Part], own: list[_Part], shared: Values, matrix: Values) -> Values:
    """Return what a job sets, the most specific first. Shared variables count if it uses them."""
    declared = {key: value for layer in own for key, value in _variables(layer).items()}
    scope = shared | declared | matrix
    scope = {key: expanded(value, scope) for key, value in scope.items()}
    written = _field(_last(layers, "image", "name") or _last(layers, "image"), "image")
    written |= _field(_last(layers, "tags"), "runner")
    for field in ("before_script", "script"):
        lines = _field(_last(layers, field), field)
        written |= {f"{key}.{SCRIPT}": line for key, line in lines.items()}
    used = re.findall(r"\$\{?(\w+)", " ".join(value.text for value in written.values()))
    values = {key: scope[key] for key in (*matrix, *declared, *used) if key in scope}
    return values | {key: expanded(value, scope) for key, value in written.items()}


def _variables(layer: _Part) -> Values:
    """Return a job's or a file's variables. One with a description has its `value` inside."""
    declared = variables.fields.items() if (variables := layer.node.get("variables")) else ()
    return flattened_fields(layer.source, {key: one.get("value") or one for key, one in declared})


def _unread_image(row: Row) -> Unread | None:
    image = row.values.get("image")
    if row.cuda or not image or not unknowns_in(image):
        return None
    if not names_cuda(image.as_written.replace(".", " ")):
        return None
    problem = f"the image of {row.name} is named by a variable from outside the repository"
    return Unread.at(image.source, image.start, problem)


def _field(part: _Part | None, key: str) -> Values:
    return flattened(*part, key) if part else {}


def _last(layers: list[_Part], *keys: str) -> _Part | None:
    """Return the value at these keys in the last layer that has one."""
    found = ((file, layer.get(*keys)) for file, layer in reversed(layers))
    return next((_Part(file, node) for file, node in found if node), None)


def _listed(node: yaml.Node | None) -> Sequence[yaml.Node]:
    """Return the items of a list. GitLab takes a single value for a list of one."""
    return [node] if node and not isinstance(node, yaml.Sequence) else items_in(node)
