"""Which variable a name stands for, where it is put together or its letter case is free."""

import re
from collections.abc import Callable, Iterator, Sequence

from relcon.buildfiles.syntax import (
    Assign,
    Constant,
    Default,
    Expression,
    For,
    Keyword,
    Name,
    Operation,
    Statement,
    constant,
    expression_of,
    nested,
    walk,
)
from relcon.buildfiles.values import Text

_AROUND_A_KEY = re.compile(r"(\w+)(\$[({].*[)}])(\w*)")


def computed_name(at: Text, name: Text, read: Callable[[Text], Expression]) -> Expression:
    """Read a reference such as `${ARCHS_${MAJOR}}`. It is unknown until `link` has run."""
    if not (parts := _AROUND_A_KEY.fullmatch(name.text)):
        return Operation(at, "")
    names = constant(at, rf"{parts[1]}((?:cu)?\d[\d._]*){parts[3]}")
    return Operation(at, "variable", [names, read(name.group(parts, 2))])


def link(statements: Sequence[Statement]) -> None:
    """Make each such reference a choice among the file's variables that are told by a number."""
    names = dict.fromkeys(each.name for each in nested(statements) if isinstance(each, Assign))
    for node in _nodes(statements):
        match node:
            case Operation(
                at=at, name="variable", arguments=[Constant(value=Text() as pattern), key]
            ):
                fitting = filter(None, map(re.compile(pattern.text).fullmatch, names))
                here = at.slice(0, 0)
                items = [Keyword(here, name[1], Name(here, name[0])) for name in fitting]
                node.name = "index" if items else ""
                node.arguments = [Operation(at, "table", items), key] if items else []


def in_one_case(statements: Sequence[Statement]) -> Sequence[Statement]:
    """Give each name the spelling that it is first set with, as Windows tells none apart."""
    setters = [each for each in nested(statements) if isinstance(each, Assign | For)]
    spellings = {each.name.lower(): each.name for each in reversed(setters)}
    for each in (*setters, *(n for n in _nodes(statements) if isinstance(n, Name | Default))):
        each.name = spellings.get(each.name.lower(), each.name)
    return statements


def _nodes(statements: Sequence[Statement]) -> Iterator[Expression]:
    roots = filter(None, map(expression_of, nested(statements)))
    return (node for root in roots for node in walk(root))
