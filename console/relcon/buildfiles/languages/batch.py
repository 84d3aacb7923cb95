"""Windows batch files."""

import re
from collections.abc import Sequence
from itertools import pairwise

from relcon.buildfiles import infix
from relcon.buildfiles.indirection import in_one_case
from relcon.buildfiles.nesting import Nesting
from relcon.buildfiles.syntax import (
    Assign,
    Compare,
    Expression,
    If,
    Jump,
    Logic,
    Name,
    Operation,
    Run,
    Statement,
    StatementLayout,
    constant,
    idle,
    may_run,
    pinned,
)
from relcon.buildfiles.templates import command_line, template
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import toolkit_of_function

FILES = r"\.(bat|cmd)"

_OPERAND = r"""(?:"[^"]*"|[^\s=(])+"""
_IF = re.compile(
    rf"""if\s+(?P<any_case>/i\s+)?(?P<test>(?P<not>not\s+)?(?:
        (?P<unary>defined|exist|errorlevel)\s+(?P<operand>{_OPERAND})
        |(?P<left>{_OPERAND})\s*(?P<operator>==|equ|neq|lss|leq|gtr|geq)\s*(?P<right>{_OPERAND})))\s*""",
    re.VERBOSE | re.IGNORECASE,
)
_OPERATORS = {
    **infix.comparisons("number", "_ _ lss leq gtr geq"),
    **infix.comparisons("text", "equ neq"),
    **infix.comparisons("text", "=="),
}
_ELSE = re.compile(r"\)\s*else\b\s*", re.IGNORECASE)
_SET = re.compile(r"""set\s+(?:"(\w+)=([^"]*)"|(\w+)=([^&)]*))""", re.IGNORECASE)
_FAILS = re.compile(r"exit\s+(/b\s+)?-?[1-9]", re.IGNORECASE)
_IGNORED = re.compile(r":|(rem|echo)\b", re.IGNORECASE)
_LABEL = re.compile(r"(?m)^:(\w+)")
_LEAVES = re.compile(r"(?im)^@?(?:goto\s+:?(\w+)|exit\b)")


def parse(text: Text) -> Sequence[Statement]:
    """Read a batch file. Each label starts a section, which may be reached only by `goto`."""
    text = text.without(r"\^\r?\n", " ")
    labels = list(_LABEL.finditer(text.text))
    ends = [*(label.start() for label in labels), len(text.text)]
    sections = [text.slice(start, end) for start, end in pairwise([0, *ends])]
    statements = list(_section(sections[0]))
    for label, (before, section) in zip(labels, pairwise(sections), strict=True):
        at, name, body = text.group(label, 1), label[1], _section(section)
        leaves = _LEAVES.search(before.text)
        if (leaves or _LEAVES.search(section.text)) and (toolkit := toolkit_of_function(name)):
            body = pinned(at, toolkit, body)
        elif leaves and (leaves[1] or "").lower() != name.lower():
            body = [If(at.slice(0, 0), may_run(at, name), body)]
        statements += body
    return in_one_case(statements)


def _section(text: Text) -> Sequence[Statement]:
    nesting = Nesting()
    for match in re.finditer(r"[^\s@][^\r\n]*", text.text):
        line, tests = text.group(match).strip(), []
        if _IGNORED.match(line.text):
            nesting.add([idle(line)])
            continue
        position = turn.end() if (turn := _ELSE.match(line.text)) else 0
        while found := _IF.match(line.text, position):
            tests.append(_test(line, found))
            position = found.end()
        at = line.reading(" and ".join(test.at.text for test in tests))
        test = Logic(at, "and", tests) if tests[1:] else next(iter(tests), None)
        rest, nowhere = line.slice(position), line.slice(0, 0)
        if turn:
            nesting.otherwise(test)
        elif line.text.startswith(")"):
            nesting.close()
            continue
        elif test or line.text.endswith("("):
            nesting.open(If(nowhere, test or constant(line, True), []))
        if not line.text.endswith("("):
            _one_line(rest, nesting, closes=bool(test or turn))
    return nesting.statements


def _one_line(line: Text, nesting: Nesting, *, closes: bool) -> None:
    turn = _ELSE.search(line.text) if closes else None
    nesting.add([_statement(line.slice(0, turn.start() if turn else None), alone=not closes)])
    if turn:
        nesting.otherwise()
        nesting.add([_statement(line.slice(turn.end()), alone=False)])
    if closes:
        nesting.close()


def _test(line: Text, found: re.Match[str]) -> Expression:
    at, negated = line.group(found, "test"), bool(found["not"])
    if found["unary"]:
        name = Name(line.group(found, "operand"), found["operand"])
        return Compare(
            at, "filled" if found["unary"].lower() == "defined" else "exists", name, negated=negated
        )
    sides = [template(line.group(found, side).without('"')) for side in ("left", "right")]
    if found["any_case"]:
        sides = [Operation(side.at, "lower", [side]) for side in sides]
    relation, order, differs = _OPERATORS[found["operator"].lower()]
    return Compare(at, relation, sides[0], sides[1], order, negated != differs)


def _statement(line: Text, *, alone: bool) -> Statement:
    line = line.without(r"^[( ]+")
    if _FAILS.match(line.text):
        return Jump(line, "fail")
    if not (setting := _SET.match(line.text)):
        return idle(line) if _IGNORED.match(line.text) else Run(line, command_line(line))
    name, value = (1, 2) if setting[1] else (3, 4)
    at = line.group(setting, value).strip()
    erased = line.reading("") if alone and setting.end() == len(line.text) else None
    return Assign(at, setting[name], template(at), StatementLayout(erased=erased))
