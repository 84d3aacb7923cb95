"""PowerShell's `switch`, in which every arm that matches runs, up to one that breaks."""

import re
from collections.abc import Callable, Iterator, Sequence

from relcon.buildfiles.syntax import (
    Compare,
    Expression,
    If,
    Logic,
    Relation,
    Statement,
    constant,
    negation,
)
from relcon.buildfiles.templates import closing, script_test, template
from relcon.buildfiles.values import Text

_OPENING = re.compile(r"(?i)switch\s*(?P<options>(?:-\w+\s*)*)\((?P<subject>.*?)\)\s*\{(?<!\$\{)")
_LABEL = re.compile(r"""(?>(?:\s|\#.*)*)(?P<label>"[^"]*"|'[^']*'|[^\s{}]+|(?=\{))""")
_BODY = re.compile(r"\s*\{")
_CLOSING = re.compile(r"(?>(?:\s|#.*)*)\}")


def end_of(text: Text, start: int) -> int | None:
    """Return where a `switch` that starts here ends. None if it is not made of arms alone."""
    if not (opening := _OPENING.match(text.text, start)):
        return None
    position = max((end for *_, end in _arms(text, opening.end())), default=opening.end())
    return found.end() if (found := _CLOSING.match(text.text, position)) else None


def read(whole: Text, parse: Callable[[Text], Sequence[Statement]]) -> Iterator[If]:
    """Yield an `if` for each arm of a whole `switch`. `parse` reads the arms' bodies.

    `-Wildcard` and `-Regex`, which may be cut short, say how a label is compared.
    """
    opening = _OPENING.match(whole.text)
    assert opening
    subject, options = whole.group(opening, "subject").strip(), opening["options"].lower()
    relation: Relation = "like" if "-w" in options else "matches" if "-r" in options else "=="
    tests: list[Expression] = []
    breaking: list[Expression] = []
    default: Sequence[Statement] = ()
    for label, body, _ in _arms(whole, opening.end()):
        if label.text.lower() == "default":
            default = parse(body)
            continue
        tests.append(test := _test(subject, relation, label))
        yield _unless(breaking, If(label.slice(0, 0), test, parse(body)))
        breaking += [test] if re.search(r"(?i)(^|[;\n])\s*break\b", body.text) else []
    yield _unless(tests, If(subject.slice(0, 0), constant(subject, True), default))


def _arms(whole: Text, position: int) -> Iterator[tuple[Text, Text, int]]:
    """Yield each label, what is in the braces after it, and where they end."""
    while found := _LABEL.match(whole.text, position):
        start = found.start("label")
        end = found.end() if found["label"] else closing(whole.text, start)
        if not (body := _BODY.match(whole.text, end)):
            return
        position = closing(whole.text, body.end() - 1)
        yield whole.slice(start, end), whole.slice(body.end(), position - 1), position


def _test(subject: Text, relation: Relation, label: Text) -> Expression:
    inside = label.slice(1, len(label.text) - 1)
    if label.text.startswith("{"):
        return script_test(inside.without(r"\$(_|PSItem)\b", subject.text))
    wanted = inside if label.text[0] in "\"'" else label
    at = label.reading(f"{subject.text} {relation} {wanted.text}")
    return Compare(at, relation, script_test(subject), template(wanted))


def _unless(tests: Sequence[Expression], arm: If) -> If:
    if not tests:
        return arm
    any_holds = Logic(
        arm.at.reading(" or ".join(test.at.text for test in tests)), "or", list(tests)
    )
    return If(arm.at, negation(any_holds), [arm])
