"""Which strings a shell may read as part of a command. There, a blank or a `;` ends a value."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from relcon.archlists.terms import BREAK, Term
from relcon.buildfiles.syntax import (
    Assign,
    Call,
    Expression,
    Name,
    Operation,
    Run,
    Statement,
    nested,
    operands,
    walk,
)

_CLOSED_QUOTES = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""", re.DOTALL)
_COMMAND = re.compile(
    r"""\s*(?>\w+=(?>"[^"]*"|'[^']*'|\S)*\s+)*(?:[a-z./][\w./+-]*(?:[ \t]|$)|\0 (?:-m|setup))"""
)
_OPENS_A_SCRIPT = re.compile(r"""(sh -\w*c|eval) ["']""")
"""The quotes of a script within a script are not followed."""
_OF_ASSIGNMENTS = re.compile(r"CIBW_ENVIRONMENT\w*|environment")


class Pasting:
    """What the statements of one file paste into commands."""

    def __init__(self, body: Sequence[Statement]) -> None:
        self._body = body

    def is_bare(self, variable: str, text: str, position: int) -> bool:
        """Tell whether a shell reads this place in a variable's text, and outside any quotes."""
        if _is_in_a_command(text, position) and not (variable and variable in self._split):
            return True
        is_pasted = variable and (variable in self._pasted or _OF_ASSIGNMENTS.fullmatch(variable))
        return bool(is_pasted) and _is_unquoted(text[:position])

    def is_glued(self, variable: str) -> bool:
        """Tell whether a variable is pasted right after a `=`, and so has to stay one word."""
        return variable in self._glued

    @cached_property
    def _glued(self) -> set[str]:
        glued = set()
        for name, text, at, part in (each for string in self._strings for each in _names(string)):
            is_pasted = any(_named(walk(part), "pasted")) or _is_in_a_command(text, at)
            if (is_pasted and text[:at].endswith("=")) or any(_named(walk(part), "first_word")):
                glued.add(name)
        return glued

    @cached_property
    def _strings(self) -> list[Expression]:
        """The values and the arguments, but for those that are only cut at blanks."""
        values = (s.value for s in self._statements if getattr(s, "name", "") not in self._split)
        calls = (node for node in self._nodes if isinstance(node, Call))
        return [*values, *(argument for call in calls for argument in call.arguments)]

    @cached_property
    def _statements(self) -> list[Assign | Run]:
        return [each for each in nested(self._body) if isinstance(each, Assign | Run)]

    @cached_property
    def _nodes(self) -> list[Expression]:
        return [node for each in self._statements for node in walk(each.value)]

    @cached_property
    def _split(self) -> set[str]:
        """The variables that are only cut at blanks, as by `$CMD` or `cmd.split()`."""
        cut = (each.arguments[0] for each in _named(self._nodes, "unquoted", "words"))
        return {each.name for each in cut if isinstance(each, Name)}

    @cached_property
    def _pasted(self) -> set[str]:
        """The variables whose text goes into a command without quotes."""
        settings = [each for each in self._statements if isinstance(each, Assign)]
        found = (each for string in self._strings for each in _names(string))
        names = {name for name, text, at, _ in found if _is_in_a_command(text, at)}
        pending: list[Expression] = [*_named(self._nodes, "pasted")]
        pending += (each for n in self._nodes if _runs_a_shell(n) for each in operands(n)[:1])
        pending += (each.value for each in settings if each.name in names)
        while pending:
            new = {n for n, text, at, _ in _names(pending.pop()) if _is_unquoted(text[:at])} - names
            names |= new
            pending += (each.value for each in settings if each.name in new)
        return names


def is_one_word(text: str) -> bool:
    return not re.search(r"[\s;]", _CLOSED_QUOTES.sub("", text))


def _is_in_a_command(text: str, position: int) -> bool:
    """Tell whether the argument that holds a place is a command line, with no quotes there."""
    before = text[:position].rpartition(BREAK)[2]
    whole = before + text[position:].partition(BREAK)[0]
    return bool(_COMMAND.match(whole) and (_is_unquoted(before) or _OPENS_A_SCRIPT.search(whole)))


def _is_unquoted(before: str) -> bool:
    return not {'"', "'"} & set(_CLOSED_QUOTES.sub("", before))


def _runs_a_shell(node: Expression) -> bool:
    return isinstance(node, Call) and bool(re.search(r"^os\.system|shell=True", node.at.text))


def _named(nodes: Iterable[Expression], *names: str) -> Iterator[Operation]:
    return (node for node in nodes if isinstance(node, Operation) and node.name in names)


def _names(value: Expression) -> Iterator[tuple[str, str, int, Expression]]:
    """Yield each variable that a string reads, with its text and the hole's place and node."""
    term = Term(value)
    for position, part in term.holes():
        read = (node.name.rpartition(".")[2] for node in walk(part) if isinstance(node, Name))
        yield from ((name, term.text.text, position, part) for name in read)
