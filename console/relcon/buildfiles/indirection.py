"""Which variable a name stands for, where it is put together or its letter case is free."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set

from relcon.buildfiles.syntax import (
    Assign,
    Choice,
    Compare,
    Constant,
    Default,
    Expression,
    For,
    Name,
    Operation,
    Statement,
    constant,
    expression_of,
    made_unknown,
    nested,
    rewritten,
    walk,
)
from relcon.buildfiles.values import Text, to_text
from relcon.gpu.words import MAJOR

_AROUND_A_TOOLKIT = re.compile(r"(?i)(\w+)(\$[({]\w*(?:cuda|nvcc|toolkit|ctk)\w*[)}])(\w*)")
_REFERENCE = re.compile(r"\$[({]?(\w+)[)}]?")
_COMPUTED = re.compile(rf"(\w*?{_REFERENCE.pattern})+\w*")
_UNLINKED = "by toolkit"


def computed_name(at: Text, name: Text, read: Callable[[Text], Expression]) -> Expression:
    """Read a reference such as `${ARCHS_${CUDA_MAJOR}}`. It is unknown until `link` has run."""
    if not (parts := _AROUND_A_TOOLKIT.fullmatch(name.text)):
        return Operation(at, "")
    before, after = (constant(at, parts[n]) for n in (1, 3))
    return Operation(at, _UNLINKED, [before, read(name.group(parts, 2)), after])


def link(statements: Sequence[Statement]) -> Sequence[Statement]:
    """Return the statements, with computed names tied to the variables that they may mean."""
    setters = [each for each in nested(statements) if isinstance(each, Assign | For)]
    names = list(dict.fromkeys(each.name for each in setters if isinstance(each, Assign)))
    _link_reads(statements, names)
    if not any("$" in name for name in names):
        return statements
    words = defaultdict[str, list[str]](list)
    for setter in setters:
        words[setter.name] += re.findall(r"\w+", setter.at.text)

    def with_its_targets(each: Statement) -> Iterator[Statement]:
        yield each
        if isinstance(each, Assign) and _COMPUTED.fullmatch(each.name):
            pattern = _REFERENCE.sub(lambda name: f"({'|'.join(words[name[1]])})", each.name)
            targets = (name for name in names if re.fullmatch(pattern, name))
            yield from (made_unknown(each.at, name, each.reach) for name in targets)

    return rewritten(statements, with_its_targets)


def _link_reads(statements: Sequence[Statement], names: Sequence[str]) -> None:
    """Make each computed reference a choice among the variables that are set for a toolkit."""
    for node in list(_nodes(statements)):
        match node:
            case Operation(at, name, [Constant(_, before), key, Constant(_, after)]) if (
                name == _UNLINKED
            ):
                head, tail = to_text(before).text, to_text(after).text
                pattern = re.compile(rf"{head}((?:cu)?{MAJOR}[\d._]*){tail}")
                chosen: Expression = Operation(at, "")
                for found in filter(None, map(pattern.fullmatch, reversed(names))):
                    test_at = at.reading(f"{key.at.text} == {found[1]}")
                    test = Compare(test_at, "==", key, constant(at, found[1]))
                    chosen = Choice(at, test, Name(at.slice(0, 0), found[0]), chosen)
                node.name, node.arguments = "concat", [chosen]


def in_one_case(
    statements: Sequence[Statement], apart: Set[str] = frozenset()
) -> Sequence[Statement]:
    """Give each name the spelling that it is first set with, as Windows tells none apart.

    The names in `apart` are of another kind than the rest, as PowerShell's `$env:` are.
    """
    setters = [each for each in nested(statements) if isinstance(each, Assign | For)]
    spellings = {(each.name.lower(), each.name in apart): each.name for each in reversed(setters)}
    for each in (*setters, *(n for n in _nodes(statements) if isinstance(n, Name | Default))):
        each.name = spellings.get((each.name.lower(), each.name in apart), each.name)
    return statements


def _nodes(statements: Sequence[Statement]) -> Iterator[Expression]:
    roots = filter(None, map(expression_of, nested(statements)))
    return (node for root in roots for node in walk(root))
