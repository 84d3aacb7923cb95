"""An Actions `strategy.matrix`: its combinations, and how to exclude or include single ones."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod

from relcon.changes import Splice
from relcon.matrix.cells import Cell
from relcon.matrix.entries import Entry, entries_of, entry_at, excerpt
from relcon.sources import yaml
from relcon.sources.worktree import Source

Spelled = Mapping[str, str]
"""Keys with their values as YAML text."""


@dataclass(frozen=True, eq=False)
class Combination:
    chosen: dict[str, yaml.Node]
    """An item of each axis. Empty for a combination that an `include` entry makes."""
    included: list[yaml.Node] = field(default_factory=list)

    @property
    def fields(self) -> dict[str, yaml.Node]:
        added = {key: node for entry in self.included for key, node in entry.fields.items()}
        return self.chosen | added | self.chosen


@dataclass(frozen=True, eq=False)
class Grid:
    source: Source
    node: yaml.Node | None

    @cached_property
    def axes(self) -> dict[str, Sequence[yaml.Node]]:
        return {key: self._items(key) for key in self._fields if key not in ("include", "exclude")}

    @property
    def computed(self) -> bool:
        """Whether a run decides some of it."""
        return any(isinstance(n, yaml.Scalar) for n in (self.node, *self._fields.values()))

    @property
    def size(self) -> int:
        """Before any exclusion, and without expanding anything."""
        return (
            prod(map(len, self.axes.values()))
            + len(self._items("include"))
            + len(self._items("exclude"))
        )

    @cached_property
    def combinations(self) -> list[Combination]:
        """As GitHub expands them. A job with no matrix has one, which is empty."""
        listed = {key: items for key, items in self.axes.items() if items}
        everything = (dict(zip(listed, items, strict=True)) for items in product(*listed.values()))
        originals = [
            Combination(chosen)
            for chosen in (everything if listed else ())
            if not any(_matches(entry.fields, chosen) for entry in self._items("exclude"))
        ]
        extra = []
        for entry in self._items("include"):
            on_axes = {key: node for key, node in entry.fields.items() if key in listed}
            extended = [one for one in originals if _matches(on_axes, one.chosen)]
            for combination in extended:
                combination.included.append(entry)
            extra += [] if extended else [Combination({}, [entry])]
        return [*originals, *extra] if listed or extra else [Combination({})]

    def entries(self, combination: Combination, cuda: Cell | None) -> tuple[Entry, ...]:
        """The entry that makes the combination, then those that only speak of the same version."""
        if not combination.chosen:
            return tuple(self._entries[entry] for entry in combination.included)
        for key, item in combination.chosen.items():
            if cuda and cuda.within(self.source, item.start, item.end):
                amendments = (*self._items("include"), *self._items("exclude"))
                about = [e for e in amendments if (named := e.get(key)) and _fits(named, item)]
                standalone = [one.included[0] for one in self.combinations if not one.chosen]
                return tuple(self._entries[n] for n in (item, *about) if n not in standalone)
        return ()

    def only_extending(self, one: Combination, among: Sequence[object]) -> list[Entry]:
        """The `include` entries that extend this combination, and none outside those given."""
        rest = [other for other in self.combinations if other not in among]
        return [self._entries[e] for e in one.included if not any(e in o.included for o in rest)]

    def spelled(self, fields: Mapping[str, yaml.Node], splices: Sequence[Splice] = ()) -> Spelled:
        return {key: self._flow(node, splices) for key, node in fields.items()}

    def appended(self, key: str, additions: Sequence[Spelled]) -> Iterator[Splice]:
        """New entries at the end of `include` or `exclude`, which is made if need be."""
        if not additions:
            return
        if items := entries_of(self.source, self._fields.get(key)):
            last = items[-1]
            text = _listed(additions, None if last.commas else last.line_break)
            yield last.followed_by(text)
        elif empty := self._fields.get(key):
            yield Splice(empty.start, empty.end, f"[{_listed(additions, None)}]")
        elif (last := entries_of(self.source, self.node)[-1]).commas:
            yield last.followed_by(f"{key}: [{_listed(additions, None)}]")
        else:
            line_break = last.line_break + "  "
            yield last.followed_by(f"{key}:{line_break}{_listed(additions, line_break)}")

    @cached_property
    def _fields(self) -> dict[str, yaml.Node]:
        return self.node.fields if self.node else {}

    def _items(self, key: str) -> Sequence[yaml.Node]:
        node = self._fields.get(key)
        return node.items if isinstance(node, yaml.Sequence) else ()

    @cached_property
    def _entries(self) -> dict[yaml.Node, Entry]:
        entries = {}
        for key, node in self._fields.items():
            parent = None if key in self.axes else entry_at(self.source, self.node, key)
            entries |= dict(
                zip(self._items(key), entries_of(self.source, node, parent), strict=False)
            )
        return entries

    def _flow(self, node: yaml.Node, splices: Sequence[Splice]) -> str:
        if isinstance(node, yaml.Sequence):
            return f"[{', '.join(self._flow(item, splices) for item in node.items)}]"
        if not isinstance(node, yaml.Scalar):
            return _listed([self.spelled(node.fields, splices)], None)
        text = excerpt(self.source, node.start, node.end, splices)
        if "\n" in text or node.style in ("|", ">"):
            return json.dumps(node.value)
        return json.dumps(text) if not node.style and re.search(r"[,\[\]{}]", text) else text


def _listed(entries: Iterable[Spelled], line_break: str | None) -> str:
    """As block items, or with no `line_break` in flow style."""
    pairs = [[f"{key}: {value}" for key, value in entry.items()] for entry in entries]
    if line_break is None:
        return ", ".join(f"{{{', '.join(entry)}}}" for entry in pairs)
    return line_break.join("- " + f"{line_break}  ".join(entry) for entry in pairs)


def _matches(pattern: Mapping[str, yaml.Node], fields: Mapping[str, yaml.Node]) -> bool:
    return all(key in fields and _fits(node, fields[key]) for key, node in pattern.items())


def _fits(pattern: yaml.Node, node: yaml.Node) -> bool:
    match pattern, node:
        case yaml.Scalar(value=wanted), yaml.Scalar(value=value):
            return wanted == value
        case yaml.Sequence(items=patterns), yaml.Sequence(items=items):
            return len(patterns) == len(items) and all(map(_fits, patterns, items))
        case yaml.Mapping(), yaml.Mapping():
            return _matches(pattern.fields, node.fields)
    return False
