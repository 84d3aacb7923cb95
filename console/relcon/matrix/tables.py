"""Rows from the tables of a script or a data file: lists of versions, records, and matrices."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.values import Text, Value
from relcon.buildfiles.versions import dotted, may_be_arch, snake, version_of
from relcon.gpu.facts import Facts
from relcon.gpu.words import names_other_backend
from relcon.matrix.columns import CUDA_WORDS, cuda_cell, names_cuda, read_columns, toolkit_of
from relcon.matrix.grid import Grid
from relcon.matrix.literals import Literal, literals
from relcon.matrix.row import MAX_ROWS, Feed, Row, RowLayout
from relcon.matrix.values import Values, context, flattened, items_in

_MAKES_BUILDS = re.compile(r"(?i)matrix|workflow|wheel|release|(^|[/._])ci[/_]")
_NOT_BUILT = {
    *("min", "max", "unsupported", "deprecated", "excluded", "exclude"),
    *("skip", "broken", "known", "no"),
}
_PINS = re.compile(r"(?i)cudnn|nccl|runner")
_OTHER_PROGRAMS = {"gcc", "clang", "python"}


@dataclass(frozen=True)
class _Entry:
    """Where one table lists one toolkit."""

    table: str
    cuda: Text
    items: Sequence[Item]
    values: Values = field(default_factory=dict)
    slot: Item | None = None
    is_lookup: bool = False
    """It makes no row, but adds to the rows of its toolkit, as a dict keyed by version does."""
    title: str = ""


def table_rows(facts: Facts, text: Text, feeds: Sequence[Feed] = ()) -> Iterator[Row]:
    """Yield a row for each version in a list, and each record. The dicts keyed by it join it.

    In a text that feeds a matrix, any table counts. Elsewhere, the name of the file or of the
    table must suggest that it lists builds.
    """
    lists_builds = bool(feeds or _MAKES_BUILDS.search(text.path))
    unnamed = next((feed.axis for feed in feeds if feed.axis), PurePosixPath(text.path).stem)
    found: list[_Entry] = []
    for literal in literals(text):
        if lists_builds or not literal.is_local:
            reader = _Reader(literal, bool(feeds), lists_builds)
            found += reader.entries(literal.name or unnamed, literal.node)
    if len(found) > MAX_ROWS:
        raise Unparsable(text.source, text.start, f"it has more than {MAX_ROWS:,} rows")
    lookups = defaultdict[str, list[_Entry]](list)
    for entry in (entry for entry in found if entry.is_lookup):
        lookups[toolkit_of(entry.cuda)].append(entry)
    listed = [entry for entry in found if not entry.is_lookup]
    keys = tuple(key.split(".")[-1] for entry in found if entry.slot for key in entry.values)
    for entry in (*listed, *_unlisted(lookups, listed, bool(feeds))):
        joined = [entry, *lookups.get(toolkit_of(entry.cuda), [])]
        values = {"cuda": entry.cuda} | {k: v for one in joined for k, v in one.values.items()}
        values["cuda"] = entry.cuda
        items = tuple(dict.fromkeys(item for one in joined for item in one.items))
        slot = next((one.slot for one in joined if one.slot), None)
        layout, columns = RowLayout(items, slot=slot, keys=keys), read_columns(facts, values)
        name = f"{entry.table}[{entry.title or dotted(entry.cuda.text)}]"
        # The row goes to the jobs whose script names its table, or else to all.
        table = re.compile(rf"\b{re.escape(entry.table.rpartition('.')[2])}\b")
        takers = [feed for feed in feeds if table.search(feed.read_by)] or feeds
        variables: dict[str, Value] = {}
        for feed in () if entry.is_lookup else takers:
            variables |= context(f"matrix.{feed.axis}".rstrip("."), entry.values)
        start = items[0].start
        row = Row(text.source, start, name, "table", values, columns, layout, (), variables)
        yield row.fed_to(takers)


def _unlisted(
    lookups: Mapping[str, list[_Entry]], listed: Sequence[_Entry], is_fed: bool
) -> Iterator[_Entry]:
    """Yield a dict's entry for each toolkit that no list has, if the dict shows it is built.

    It does so if it pins a library or a runner, or if a matrix has nothing else to come from.
    """
    toolkits = {toolkit_of(entry.cuda) for entry in listed}
    for entries in (entries for toolkit, entries in lookups.items() if toolkit not in toolkits):
        pinning = [one for one in entries if _PINS.search(one.table + one.items[0].text())]
        yield from (entries if is_fed and not listed else pinning)[:1]


@dataclass(frozen=True)
class _Reader:
    """Finds the toolkits in one list or table."""

    literal: Literal
    is_fed: bool
    lists_builds: bool

    def entries(self, name: str, node: yaml.Node) -> Iterator[_Entry]:
        words = set(snake(name).split("_"))
        is_other = words & _OTHER_PROGRAMS or names_other_backend(snake(name))
        if node.is_alias or (is_other and not words & CUDA_WORDS) or "exclude" in words:
            return
        if isinstance(node, yaml.Sequence):
            yield from self._listed(name, node, words)
        elif isinstance(node, yaml.Mapping):
            yield from list(self._combinations(name, node)) or self._keyed(name, node)

    def _listed(self, name: str, node: yaml.Sequence, words: set[str]) -> Iterator[_Entry]:
        versions = self._versions(name, node.items)
        for element, item in zip(node.items, self.literal.items(node), strict=True):
            has_axis = any(names_cuda(key) and items_in(v) for key, v in element.fields.items())
            if has_axis and self.is_fed and (inner := list(self.entries(name, element))):
                yield from inner
            elif not (version := versions.get(element)):
                yield from self._record(name, element, item, bool(words & CUDA_WORDS))
            elif words & CUDA_WORDS or "cu" in item.text():
                builds = (
                    self.lists_builds or self.literal.name.isupper()
                ) and not words & _NOT_BUILT
                yield _Entry(name, version, [item], is_lookup=not builds)

    def _record(self, name: str, node: yaml.Node, item: Item, of_cuda: bool) -> Iterator[_Entry]:
        """Read a mapping that names a toolkit, or a tuple that starts with one in a CUDA table."""
        source, cuda = self.literal.source, None
        values = flattened(source, node, "" if node.fields else name)
        if node.fields:
            keyed = {key: value for key, value in values.items() if names_cuda(key)}
            cuda = cuda_cell(values if self.is_fed else keyed)
        elif isinstance(node, yaml.Sequence) and node.items and of_cuda:
            values.pop(f"{name}.0", None)
            cuda = self._versions(name, node.items[:1]).get(node.items[0])
        if cuda:
            yield _Entry(name, cuda, [item], values, self._slot(node))

    def _keyed(self, name: str, node: yaml.Mapping) -> Iterator[_Entry]:
        versions = self._versions(name, [key for key, _ in node.pairs])
        for (key, value), item in zip(node.pairs, self.literal.items(node), strict=True):
            if key in versions:
                values = flattened(self.literal.source, value, name)
                yield _Entry(name, versions[key], [item], values, self._slot(value), is_lookup=True)
            else:  # Such as a list for each release channel.
                yield from self.entries(f"{name}.{key.value}", value)

    def _combinations(self, name: str, node: yaml.Mapping) -> Iterator[_Entry]:
        """Read a table in the form of an Actions matrix, with the toolkit on one axis."""
        source = self.literal.source
        grid, axes = Grid(source, node), node.fields.keys() - {"include", "exclude"}
        if not self.is_fed or grid.computed or grid.size > MAX_ROWS:
            return
        # Several lists that each hold toolkits are separate tables, and do not multiply.
        holding = [key for key in axes if cuda_cell(flattened(source, node.get(key), key))]
        if sum(map(names_cuda, axes)) == 1 and len(holding) <= 1:
            for combination in grid.combinations:
                cuda = cuda_cell(values := combination.values())
                if cuda and (items := combination.entries(cuda)):
                    yield _Entry(name, cuda, items, values, title=combination.title)

    def _versions(self, name: str, nodes: Sequence[yaml.Node]) -> dict[yaml.Node, Text]:
        """Return the nodes that spell a toolkit; none if the numbers look like archs."""
        versions: dict[yaml.Node, Text] = {}
        for node in (node for node in nodes if isinstance(node, yaml.Scalar)):
            start = self.literal.source.text.find(node.value, node.start)
            version = version_of(Text.at(self.literal.source, start, start + len(node.value)))
            if re.match(r"(sm_?)?[3-9]", node.value):
                return {}
            if version and "." in dotted(version.text):
                versions[node] = version
        ambiguous = all(may_be_arch(version.text) for version in versions.values())
        return {} if ambiguous and re.search(r"(?i)arch|sm|capab|cc|compute", name) else versions

    def _slot(self, node: yaml.Node) -> Item | None:
        is_table = node.fields and not self.literal.source.text[node.start].isalpha()
        return self.literal.items(node)[-1] if is_table else None
