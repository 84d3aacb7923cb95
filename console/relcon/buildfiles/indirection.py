"""Variables whose names are put together, as `${ARCHS_${CUDA_MAJOR}}` is."""

import re
from collections.abc import Callable, Sequence

from relcon.buildfiles.syntax import (
    Assign,
    Constant,
    Expression,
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
    """Read a reference to such a variable. It is unknown until `link` has seen the whole file."""
    if not (parts := _AROUND_A_KEY.fullmatch(name.text)):
        return Operation(at, "")
    names = constant(at, rf"{parts[1]}((?:cu)?\d[\d._]*){parts[3]}")
    return Operation(at, "variable", [names, read(name.group(parts, 2))])


def link(statements: Sequence[Statement]) -> None:
    """Make each such reference a choice among the file's variables that are told by a number."""
    everything = list(nested(statements))
    names = dict.fromkeys(each.name for each in everything if isinstance(each, Assign))
    for node in (n for root in map(expression_of, everything) if root for n in walk(root)):
        match node:
            case Operation(
                at=at, name="variable", arguments=[Constant(value=Text() as pattern), key]
            ):
                fitting = filter(None, map(re.compile(pattern.text).fullmatch, names))
                here = at.slice(0, 0)
                items = [Keyword(here, name[1], Name(here, name[0])) for name in fitting]
                node.name = "index" if items else ""
                node.arguments = [Operation(at, "table", items), key] if items else []
