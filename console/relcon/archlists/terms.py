"""What a value spells as it is written, before anything is evaluated."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from relcon.archlists.names import Hint, hint
from relcon.buildfiles.operations import JOINING, PASSING
from relcon.buildfiles.syntax import (
    MATCH,
    Call,
    Choice,
    Compare,
    Constant,
    Default,
    Each,
    Expression,
    Keyword,
    Logic,
    Name,
    Operation,
    concat,
    constant,
    literal,
    negation,
    walk,
)
from relcon.buildfiles.values import Number, Text, join
from relcon.buildfiles.versions import has_word, toolkit_of_version

HOLE = "\0"
"""Stands in a term's text for a part that is not literal."""
BREAK = "\x1f"
"""Stands between the items of a sequence. Patterns take it for a blank."""


@dataclass(eq=False)
class Term:
    """One value, or one of the alternatives inside it, such as an arm of `a if b else c`."""

    node: Expression
    parent: "Term | None" = None
    guards: tuple[Expression, ...] = ()
    """The tests that choose this alternative."""
    removes: bool = False
    """Its entries are taken out of the parent's."""
    is_looped: bool = False
    """Its parent makes something of each item."""

    parts: list[Text | Expression] = field(default_factory=list)
    references: list[Name | Default] = field(default_factory=list)
    """The variables that go into it."""
    calls: list[Call] = field(default_factory=list)
    arms: list["Term"] = field(default_factory=list)
    computed: bool = False
    """An operation that relcon does not model goes into it."""
    filters: list[tuple[str, Expression]] = field(default_factory=list)
    """The tests by which it keeps only some items, each after the name of the item."""

    def __post_init__(self) -> None:
        self._read(self.node)

    def __iter__(self) -> Iterator["Term"]:
        """Yield this term and all the alternatives in it."""
        yield self
        for arm in self.arms:
            yield from arm

    @cached_property
    def text(self) -> Text:
        return join(
            part if isinstance(part, Text) else part.at.reading(HOLE) for part in self.parts
        )

    @property
    def is_whole(self) -> bool:
        """Whether nothing else in its statement adds to it."""
        if not (parent := self.parent) or self.is_looped:
            return True
        return parent.text.text.replace(BREAK, "") == HOLE and parent.is_whole

    def between(self, start: int, end: int) -> Expression:
        """Return the expression for a stretch of `text`."""
        kept: list[Expression] = []
        position = 0
        for part in self.parts:
            size = len(part.text) if isinstance(part, Text) else 1
            if position < end and start < position + size:
                cut = max(start - position, 0), end - position
                kept.append(literal(part.slice(*cut)) if isinstance(part, Text) else part)
            position += size
        return concat(self.text.slice(start, end), kept)

    def _read(self, node: Expression) -> None:
        match node:
            case Constant():
                self.parts += [node.value] if isinstance(node.value, Text) else []
            case Operation(name=name) if name in JOINING or _passes_on(node):
                self._read_operation(node)
            case Each():
                self._arm(node.items, is_looped=True)
                if isinstance(node.body, Choice):
                    self.filters.append((node.name, node.body.test))
                self._read(node.body)
                self.references = [each for each in self.references if each.name != node.name]
            case _:
                self.parts.append(node)
                self._read_hole(node)

    def _read_operation(self, node: Operation) -> None:
        first = len(self.parts)
        inner = node.arguments if node.name in JOINING else node.arguments[:1]
        has_items = _is_sequence(node) or (node.name == "add" and any(map(_is_sequence, inner)))
        for number, argument in enumerate(inner):
            self.parts += [Text(BREAK)] if has_items and number else []
            self._read(argument)
        if node.name in ("without", "remove"):
            self._arm(node.arguments[1], removes=True)
        if len(self.parts) == first + 1 and not isinstance(self.parts[-1], Text):
            self.parts[-1] = node  # The hole stands for all that is done to it.

    def _read_hole(self, node: Expression) -> None:
        match node:
            case Name():
                self.references.append(node)
            case Default():
                self.references.append(node)
                self._arm(node.value)
            case Choice():
                self._arm(node.then, node.test)
                self._arm(node.otherwise, negation(node.test))
            case Logic(operator="and", operands=[*tests, last]):
                self._arm(last, *tests)
            case Logic(operator="or"):
                for number, operand in enumerate(node.operands):
                    self._arm(operand, *map(_fails, node.operands[:number]))
            case Operation(name="table"):
                for item in node.arguments:
                    if isinstance(item, Keyword) and not is_setting(item):
                        self._arm(item.value, *_chosen_by(item))
            case Call():
                self.calls.append(node)
                self.references += (each for each in walk(node) if isinstance(each, Name))
            case _:
                self.computed |= not isinstance(node, Keyword)

    def _arm(
        self, node: Expression, *tests: Expression, removes: bool = False, is_looped: bool = False
    ) -> None:
        self.arms.append(Term(node, self, (*self.guards, *tests), removes, is_looped))


def is_setting(keyword: Keyword) -> bool:
    """Tell whether a key names what its value is for, and does not choose among values."""
    names_flags = has_word("nvcc|flags|args|cxx|cuda|env", keyword.name)
    return not _toolkit(keyword) and (names_flags or hint(keyword.name) != Hint.NONE)


def _passes_on(node: Operation) -> bool:
    """Tell whether a list stays a list. One item of it, picked by its position, does not."""
    if node.name != "index":
        return node.name in PASSING
    subject, key = node.arguments
    is_position = isinstance(key, Constant) and (isinstance(key.value, Number) or not key.at.text)
    return not is_position or getattr(subject, "name", "") in (MATCH, "@")


def _is_sequence(node: Expression) -> bool:
    return isinstance(node, Each) or (
        isinstance(node, Operation) and node.name in ("list", "chain")
    )


def _fails(operand: Expression) -> Expression:
    """Return the test under which `or` passes over an operand such as `test && 'value'`."""
    match operand:
        case Logic(operator="and", operands=[test, _]):
            return negation(test)
    return negation(operand)


def _toolkit(keyword: Keyword) -> str | None:
    return toolkit_of_version(keyword.name)


def _chosen_by(item: Keyword) -> list[Expression]:
    if not (toolkit := _toolkit(item)):
        return []
    at = item.at.reading(f"CUDA == {toolkit}")
    return [Compare(at, "like", Name(at.reading("CUDA"), "CUDA"), constant(at, toolkit))]
