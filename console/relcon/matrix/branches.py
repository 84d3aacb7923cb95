"""Where a file tests which toolkit it has, and the code that depends on such a test.

That text stays true whichever toolkit a row has, so an edit of the row leaves it alone.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from packaging.version import Version

from relcon.buildfiles import templates, yaml
from relcon.buildfiles.editing.sequences import Span
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.evaluator import Program, decide
from relcon.buildfiles.languages import statements_of
from relcon.buildfiles.languages.yaml import condition
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.syntax import (
    Call,
    Compare,
    Expression,
    If,
    Keyword,
    Run,
    Statement,
    expression_of,
    nested,
    walk,
)
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import is_toolkit
from relcon.gpu.words import MAJOR
from relcon.matrix.values import all_nodes

_REST_OF_COMMAND = re.compile(r"[^;\n]*")
_LOOKUP = re.compile(r"""(?i)(["'])[\w.]+\1\s*\{.*|fromjson\('[^']*'\)(?=\s*\[)""")
"""An arm of PowerShell's `switch`, or a table in an expression."""


def in_branch(source: Source, offset: int) -> bool:
    return any(start <= offset < end for start, end in _branches(source))


def has_branch_for(source: Source, new: Version, old: Version) -> bool:
    """Tell whether a file has a branch that the new toolkit takes and the old one does not."""
    tests = (one.test for one in _statements(source) if isinstance(one, If))
    return any(
        decide(test, Environment(new)) is True and decide(test, Environment(old)) is False
        for test in filter(_tests_toolkit, tests)
    )


@lru_cache(maxsize=256)
def _branches(source: Source) -> list[Span]:
    """Return the span of each test of the toolkit, with what depends on it."""
    whole, spans = Text.at(source), list[Span]()
    for match in re.finditer(templates.PASTED, source.text, re.DOTALL):
        spans += [match.span()] if _tests_toolkit(templates.pasted(whole.group(match))) else []
    for match in _LOOKUP.finditer(source.text):
        spans += [match.span()] if any(map(is_toolkit, re.split("[\"']", match[0]))) else []
    for statement in _statements(source):
        if isinstance(statement, If):
            if _tests_toolkit(statement.test):
                start = min(statement.at.start, statement.test.at.start)
                spans.append((start, max(map(_end, nested([statement])))))
        elif (value := expression_of(statement)) and _chooses_by_toolkit(value):
            spans.append((statement.at.start, statement.at.end))
    for keys, node in all_nodes(source):  # A whole step, but only the `if` of a job.
        test = node.get("if") or node.get("condition")
        if isinstance(test, yaml.Scalar) and _tests_toolkit(condition(whole, test)):
            spans += [(node.start, node.end) if keys[-1:] == ("steps",) else (test.start, test.end)]
    return spans


def _statements(source: Source) -> Iterator[Statement]:
    with suppress(Unparsable):  # The scan reports that file itself.
        yield from nested(statements_of(source))


def _tests_toolkit(expression: Expression) -> bool:
    tests = (node for node in walk(expression) if isinstance(node, Compare | Call))
    for test in (test for test in tests if re.search(MAJOR, test.at.text)):
        asked = Program([If(test.at, test, [Run(test.at, test)])]).run(Environment()).answers
        if any(question.asks_toolkit or question.may_ask_toolkit for question in asked):
            return True
    return False


def _chooses_by_toolkit(value: Expression) -> bool:
    """Tell whether a value depends on a test of the toolkit, or is a shell's table of toolkits."""
    nodes = () if value.at.path.endswith(".py") else walk(value)
    is_table = any(isinstance(node, Keyword) and is_toolkit(node.name) for node in nodes)
    tests = (node for node in walk(value) if isinstance(node, Compare))
    return is_table or ("{{" not in value.at.text and any(map(_tests_toolkit, tests)))


def _end(statement: Statement) -> int:
    at = statement.at
    # A command that only prints has no text of its own.
    rest = None if at.text else _REST_OF_COMMAND.match(at.source.text, at.end)
    return rest.end() if rest else at.end
