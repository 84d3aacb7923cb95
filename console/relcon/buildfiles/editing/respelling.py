"""The test for a new branch: a nearby one, with another version.

It then reads variables that exist, and keeps the file's idiom.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from packaging.version import Version

from relcon.buildfiles.editing.conditionals import SHELL, Conditional, is_later_arm
from relcon.buildfiles.evaluator import questions_in
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.syntax import Call, Compare, Expression, If, Logic, Name
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import after, before, respelled
from relcon.gpu.words import MAJOR

MODELS = 4
"""How many of the nearest tests are tried."""

_VERSION = re.compile(
    rf"(?<![\d.]){MAJOR}(?:\\?[._]\d+(?:\.\d+)?|, ?\d+(?=\s*[),])|\d{{1,3}})?(?!\d)"
)
# The commands by which CMake sets variables of its own.
_CMAKE_PROJECT = re.compile(r"(?im)^\s*project *\(")
_CMAKE_PROBE = re.compile(r"(?im)^\s*(project|enable_language|find_package|include) *\(")
_OPPOSITES = [
    ("VERSION_GREATER_EQUAL", "VERSION_LESS"),
    ("GREATER_EQUAL", "LESS"),
    ("VERSION_GREATER", "VERSION_LESS_EQUAL"),
    (">=", "<"),
    (">", "<="),
    ("-ge", "-lt"),
    ("-gt", "-le"),
    ("-eq", "-ne"),
    ("==", "!="),
    ("=", "!="),
    ("ifeq", "ifneq"),
]


def tests_at(
    flow: Flow, place: Place, versions: Sequence[Version], syntax: Conditional
) -> Iterator[str]:
    """Yield tests that work at a place, the nearest model first."""
    models = [each for each in flow.places if isinstance(each.statement, If)]
    models = [each for each in models if _works_at(flow, each, place)]
    models.sort(key=lambda model: (model not in place.ancestors, abs(model.order - place.order)))
    spelled = (found for model in models for found in _simple_tests(model, syntax))
    for test, asks_toolkit in islice(dict.fromkeys(spelled), MODELS):
        yield from respellings(test, versions) if asks_toolkit else [test]
    at = place.statement.at
    if syntax.conda and "cuda_compiler_version" in at.source.text:
        for test in syntax.conda:
            yield from respellings(test, versions) if "cuda" in test else [test]
        return
    for test in syntax.platforms:
        module = re.match(r"\w+(?=\.)", test)
        imports = re.compile(rf"(?m)^import .*\b{module[0]}\b(?! as)" if module else "")
        is_early = "PROCESSOR" in test and _CMAKE_PROJECT.search(at.source.text, at.end)
        if imports.search(at.source.text, 0, at.start) and not is_early:
            yield test


def _works_at(flow: Flow, model: Place, place: Place) -> bool:
    """Tell whether all that a test reads is sure to be there at another place."""
    while is_later_arm(first := model) and model.parent:
        model = model.parent
        if not isinstance(model.statement, If):
            model = first
            break
    if model.statement.at.source is not place.statement.at.source:
        return False
    if not {*model.guards} <= {*place.guards} or not {*model.scopes} <= {*place.scopes}:
        return False
    if model.order < place.order:
        return True
    names = [node.name for node in model.nodes if isinstance(node, Name)]
    variables = (variable for name in names for variable in flow.visible(model, name))
    setters = [each for variable in variables for each in flow.assignments[variable]]
    calls = (node.function for node in model.nodes if isinstance(node, Call))
    setters += (each for name in calls for each in flow.functions.get(name, ()))
    at = place.statement.at
    is_early = _CMAKE_PROBE.search(at.source.text, at.end, model.statement.at.start)
    return not is_early and all(each.order < place.order for each in setters)


def _simple_tests(model: Place, syntax: Conditional) -> Iterator[tuple[str, bool]]:
    """Yield each part that asks about the build as a whole test, and if it asks the toolkit."""
    assert isinstance(model.statement, If)
    parts, text = list(_parts(model.statement.test)), model.statement.at.source.text
    start, end = _with_brackets(model.statement.test.at)
    for part in parts:
        questions = questions_in(part)
        asks_toolkit = any(each.asks_toolkit for each in questions)
        if not asks_toolkit and not any(each.asks_platform for each in questions):
            continue
        if syntax is SHELL and not model.statement.at.text and isinstance(part, Compare):
            subject, label = (
                each.at.as_written.strip('"') for each in (part.left, part.right or part)
            )
            is_glob = re.search(r"[*?\[]", label)
            if not is_glob or re.search(r"\[\[|\A#!.*bash", text):
                form = '[[ "{}" == {} ]]' if is_glob else '[ "{}" = "{}" ]'
                yield form.format(subject, label), asks_toolkit
        else:
            lead, tail = text[start : parts[0].at.start], text[parts[-1].at.end : end]
            yield lead + part.at.as_written + tail, asks_toolkit


def _with_brackets(test: Text) -> tuple[int, int]:
    """Return a test's span, with the shell's brackets around it or Make's keyword before it."""
    opening = re.search(r"(\[\[? |\(\( ?|\btest |\bifn?eq) *$", before(test))
    closing = re.match(r" *(\]\]?|\)\))", after(test)) if opening else None
    return test.start - len(opening[0] if opening else ""), test.end + len(
        closing[0] if closing else ""
    )


def _parts(test: Expression) -> Iterator[Expression]:
    if isinstance(test, Logic) and test.operator != "not":
        for operand in test.operands:
            yield from _parts(operand)
    else:
        yield test


def respellings(test: str, versions: Sequence[Version]) -> Iterator[str]:
    """Yield a test for each of these versions, if it names just one."""
    found = list(_VERSION.finditer(test))
    for version in versions if len(found) == 1 else ():
        old, lead, tail = found[0][0], test[: found[0].start()], test[found[0].end() :]
        if joint := re.search(r", ?|\\\.", old):
            yield f"{lead}{version.major}{joint[0]}{version.minor}{tail}"
            continue
        yield lead + respelled(Text(old), version).text + tail
        if len(old) == 2 and re.search(r"VERSION_(LESS|GREATER)\w*\W+$", lead):
            yield f"{lead}{version.major}.{version.minor}{tail}"
        if len(old) == 2 and (glob := re.match(r"\.?[*%]", tail)):
            yield f"{lead}{version.major}.{version.minor}{tail[glob.end() - 1 :]}"


def opposites(test: str, syntax: Conditional) -> Iterator[str]:
    for pair in _OPPOSITES:
        for old, new in (pair, pair[::-1]):
            flipped, count = re.subn(rf"(?<!\S){old}(?!\S)", new, test)
            if count == 1:
                yield flipped
                return
    if syntax.negation:
        yield syntax.negation.format(test)
