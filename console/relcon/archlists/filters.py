"""The tests that each entry must pass, where a loop copies one list into another."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace

from relcon.archlists.model import names_in
from relcon.archlists.terms import Term
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.syntax import (
    Assign,
    Call,
    Compare,
    Expression,
    For,
    If,
    Operation,
    Statement,
    walk,
)
from relcon.buildfiles.values import Text


@dataclass(frozen=True)
class Filter:
    """The conditions under which a loop copies an entry from one list to another."""

    items: frozenset[str]
    """The loops' variables."""
    guards: Sequence[Expression]
    """The tests around the copy, inside the loop."""
    skips: Sequence[Expression] = ()
    """The tests around a `continue` or a `break`."""

    @classmethod
    def of(cls, flow: Flow, copy: Place, term: Term) -> "Filter":
        """Return the tests on the way into a term of the statement `copy`."""
        if (parent := term.parent) and term.is_looped:
            items = frozenset(item for item, _ in parent.filters)
            return cls(items, [test for _, test in parent.filters])
        loops = [each for each in copy.ancestors if isinstance(each.statement, For)]
        outside = len(loops[-1].guards) if loops else len(copy.guards)
        jumps = (jump for loop in loops for jump in flow.jumps_out_of(loop))
        # A test of the item alone, with a copy in each arm, only chooses how it is spelled.
        ladders = (each.statement for each in copy.ancestors if isinstance(each.statement, If))
        choices = {each.test for each in ladders if _always_sets([each], copy.variable[1])}
        tests = cls(
            frozenset(loop.variable[1] for loop in loops),
            copy.guards[outside:],
            [test for jump in jumps for test in jump.guards[outside:]],
        )
        held = [test for test in tests.guards if choices.isdisjoint(walk(test))]
        return tests if tests.varies else replace(tests, guards=held)

    @property
    def selects(self) -> bool:
        """Whether the copy is made for chosen items, as for the kernels that need a newer GPU."""
        return not self.items.isdisjoint(names_in(self.guards))

    @property
    def tests_items(self) -> bool:
        return any(self._on_the_item())

    @property
    def varies(self) -> bool:
        """Whether an item's fate depends on more than the item."""
        asks_outside = (
            isinstance(node, Call) or (isinstance(node, Operation) and not node.name)
            for node in self._nodes()
        )
        reads_more = bool(names_in([*self.guards, *self.skips]) - self.items) or any(asks_outside)
        return reads_more and self.tests_items

    @property
    def needs_bare_numbers(self) -> bool:
        """Whether `90-real` would fare otherwise than `90`. CMake compares both as the number."""
        tests = (node for node in self._on_the_item() if isinstance(node, Compare | Call))
        return self.varies and any(getattr(test, "order", "") != "number" for test in tests)

    @property
    def at(self) -> Text:
        return next(self._on_the_item()).at

    def is_among(self, tests: Set[str]) -> bool:
        """Tell whether one of these tests, as they are spelled, is one that it puts to an item."""
        return any(" ".join(node.at.text.split()) in tests for node in self._on_the_item())

    def _nodes(self) -> Iterator[Expression]:
        return (node for test in (*self.guards, *self.skips) for node in walk(test))

    def _on_the_item(self) -> Iterator[Expression]:
        """Yield the parts of the tests that name the item, also inside a word: `HAVE_${arch}`."""
        for node in self._nodes():
            if self.items & {*names_in([node]), *re.findall(r"\w+", node.at.text)}:
                yield node


def _always_sets(body: Sequence[Statement], name: str) -> bool:
    return any(
        _always_sets(each.body, name) and _always_sets(each.otherwise, name)
        if isinstance(each, If)
        else isinstance(each, Assign) and each.name == name
        for each in body
    )
