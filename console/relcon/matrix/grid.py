"""An Actions `strategy.matrix`, and the combinations that it expands to."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from math import prod

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, item_at, items_of
from relcon.buildfiles.operations import compare
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Number, Text
from relcon.matrix.values import Values, flattened_fields, items_in


@dataclass(frozen=True, eq=False)
class Combination:
    grid: "Grid"
    chosen: dict[str, yaml.Node]
    """An item of each axis. Empty for a combination that an `include` entry makes."""
    included: list[yaml.Node] = field(default_factory=list)
    """The `include` entries that make it or extend it."""

    @property
    def fields(self) -> dict[str, yaml.Node]:
        added = {key: node for entry in self.included for key, node in entry.fields.items()}
        return self.chosen | added | self.chosen

    @property
    def title(self) -> str:
        """Its values, much as GitHub shows them after the job's name."""
        fields = self.chosen or self.fields
        if not self.chosen and isinstance(name := fields.get("name"), yaml.Scalar):
            return name.value
        words = [word for node in fields.values() for word in _shown(node)]
        return ", ".join(
            [word for word in words if 0 < len(word) <= 32][: None if self.chosen else 3]
        )

    def values(self) -> Values:
        return flattened_fields(self.grid.source, self.fields)

    def holds(self, offset: int) -> bool:
        """Tell whether one of its values is written at an offset."""
        return any(node.start <= offset <= node.end for node in self.fields.values())

    def on_axis(self, offset: int) -> bool:
        return any(node.start <= offset <= node.end for node in self.chosen.values())

    def entries(self, cuda: Text | None) -> tuple[Item, ...]:
        """Return the item that holds its toolkit, then the entries that name that item."""
        if not self.chosen:
            return tuple(self.grid.items[entry] for entry in self.included)
        for key, item in self.chosen.items():
            if cuda and cuda.within(self.grid.source, item.start, item.end):
                return self.grid.with_amendments(key, item)
        return ()

    def unused_without(self, gone: Collection["Combination"], cuda: Text | None) -> Sequence[Item]:
        """Return an item of an axis that only `gone` combinations use, with its entries.

        The toolkit's item is preferred. There is none if the axes would be left empty, which
        Actions rejects.
        """
        kept = {i for one in self.grid.combinations if one not in gone for i in one.chosen.values()}
        unused = [
            self.grid.with_amendments(key, item)
            for key, item in self.chosen.items()
            if kept and item not in kept
        ]
        return self.entries(cuda) if self.entries(cuda) in unused else next(iter(unused), ())


@dataclass(frozen=True, eq=False)
class Grid:
    source: Source
    node: yaml.Node | None
    passed_as: str | None = None
    """The input of a call that holds it, as JSON in a string."""

    @cached_property
    def fields(self) -> dict[str, yaml.Node]:
        return self.node.fields if self.node else {}

    @property
    def computed(self) -> bool:
        """Whether some of it is an expression, which only a run can evaluate."""
        return any(isinstance(node, yaml.Scalar) for node in (self.node, *self.fields.values()))

    @property
    def size(self) -> int:
        """The most combinations that it can have, found without expanding it."""
        return prod(map(len, self._axes.values())) + len(self._amendments)

    @cached_property
    def combinations(self) -> list[Combination]:
        """The combinations, as GitHub expands them. A job with no matrix has an empty one."""
        axes = self._axes
        everything = (dict(zip(axes, items, strict=True)) for items in product(*axes.values()))
        exclusions = [entry.fields for entry in self._listed("exclude")]
        originals = [
            Combination(self, chosen)
            for chosen in everything
            if chosen and not any(_matches(exclusion, chosen) for exclusion in exclusions)
        ]
        extra = []
        for entry in self._listed("include"):
            on_axes = {key: node for key, node in entry.fields.items() if key in axes}
            extended = [one for one in originals if _matches(on_axes, one.chosen)]
            for combination in extended:
                combination.included.append(entry)
            if not extended:
                extra.append(Combination(self, {}, [entry]))
        return [*originals, *extra] if axes or extra else [Combination(self, {})]

    @cached_property
    def keys(self) -> list[str]:
        """The keys that any combination has."""
        return list(dict.fromkeys(key for one in self.combinations for key in one.fields))

    def with_amendments(self, key: str, item: yaml.Node) -> tuple[Item, ...]:
        """Return an item of an axis, then the `include` and `exclude` entries that name it."""
        naming = (e for e in self._amendments if (named := e.get(key)) and _fits(named, item))
        return tuple(self.items[node] for node in (item, *naming) if node not in self._standalone)

    def orphans(self, some: Collection[Combination]) -> list[Item]:
        """Return the `include` entries that extend some of these combinations, and no other.

        With nothing left to extend, each would become a combination itself.
        """
        inside = {entry for one in some for entry in one.included}
        outside = {entry for one in self.combinations if one not in some for entry in one.included}
        return [self.items[e] for e in self._listed("include") if e in inside - outside]

    @cached_property
    def _axes(self) -> dict[str, Sequence[yaml.Node]]:
        keys = (key for key in self.fields if key not in ("include", "exclude"))
        return {key: items for key in keys if (items := self._listed(key))}

    @property
    def _amendments(self) -> list[yaml.Node]:
        return [*self._listed("include"), *self._listed("exclude")]

    @cached_property
    def _standalone(self) -> set[yaml.Node]:
        """The `include` entries that are combinations of their own."""
        return {entry for one in self.combinations if not one.chosen for entry in one.included}

    def _listed(self, key: str) -> Sequence[yaml.Node]:
        return items_in(self.fields.get(key))

    @cached_property
    def items(self) -> dict[yaml.Node, Item]:
        """How each item of an axis, `include` or `exclude` is written."""
        entries: dict[yaml.Node, Item] = {}
        for key, node in self.fields.items():
            parent = None if key in self._axes else item_at(self.source, self.node, key)
            entries.update(
                zip(self._listed(key), items_of(self.source, node, parent), strict=False)
            )
        return entries


def _shown(node: yaml.Node) -> list[str]:
    """Return the words that stand for a value in a title: a list's items, or a mapping's first."""
    parts = node.items if isinstance(node, yaml.Sequence) else [*node.fields.values(), node][:1]
    return [part.value for part in parts if isinstance(part, yaml.Scalar)]


def _typed(node: yaml.Scalar) -> Text:
    is_number = not node.style and re.fullmatch(r"\d+(\.\d+)?", node.value)
    return Number(node.value) if is_number else Text(node.value)


def _matches(pattern: Mapping[str, yaml.Node], fields: Mapping[str, yaml.Node]) -> bool:
    return all(key in fields and _fits(node, fields[key]) for key, node in pattern.items())


def _fits(pattern: yaml.Node, node: yaml.Node) -> bool:
    """Compare as Actions does: 13 is 13.0, case is ignored, and a mapping may be partial."""
    match pattern, node:
        case yaml.Scalar() as wanted, yaml.Scalar() as found:
            return compare("==", _typed(wanted), _typed(found), "loose")
        case yaml.Sequence(items=patterns), yaml.Sequence(items=items):
            return len(patterns) == len(items) and all(map(_fits, patterns, items))
        case yaml.Mapping(), yaml.Mapping():
            return _matches(pattern.fields, node.fields)
    return False
