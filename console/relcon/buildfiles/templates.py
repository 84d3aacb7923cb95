"""Strings with references in them: `$NAME`, `${NAME%.*}`, `%NAME%`, `${{ matrix.cuda }}`."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from relcon.buildfiles import infix
from relcon.buildfiles.syntax import (
    MATCH,
    Choice,
    Compare,
    Default,
    Expression,
    Name,
    Operation,
    concat,
    constant,
    literal,
)
from relcon.buildfiles.values import Text

PASTED = r"[$!]?\{\{(?:(?!\{\{).)*?\}\}"
"""What Actions or Jinja writes into a text before any other program reads it."""

_REFERENCE = re.compile(
    rf"(?P<pasted>{PASTED})|\$+(?:ENV|CACHE)?(?P<open>[{{(])|(?P<ticks>`[^`\n]*`)"
    r"|\$+(?i:env:)?(?P<plain>\w+)|(?P<mark>[%!@])(?P<marked>[A-Za-z_]\w*)(?P<cut>:[^%!\s]+)?(?P=mark)",
    re.DOTALL,
)
BY_CI = re.compile(rf"(?=\$)(?P<pasted>{PASTED})|\$\((?P<plain>\w+)\)", re.DOTALL)
"""Only the references that a CI service fills in."""
BY_SHELL = re.compile(r"\$(?P<open>\{)(?!\{)|\$(?P<plain>\w+)")
"""Only the references to a shell's or Docker's variables."""
_PARAMETER = re.compile(
    r"(?P<length>#)?(?P<name>\w+|[@*])(?:\[(?P<index>[^\]]*)\])?"
    r"(?P<operator>:?[-=+?]|##?|%%?|//?|:|,,|\^\^|$)(?P<rest>.*)",
    re.DOTALL,
)
_WORD = re.compile(rf"""(?:{PASTED}|\\"|"[^"]*"|'[^']*'|\S)+""")
_QUOTE = re.compile(r"""(?<!\\)["'](?![^{}]*\}\})""")
_BRACKET = re.compile(r"""\\.|'[^'\n]*'|[(){}]""", re.DOTALL)
_TRIMS = {
    "#": ("^", ".*?", ""),
    "##": ("^", ".*", ""),
    "%": ("^(.*)", ".*", r"\1"),
    "%%": ("^(.*?)", ".*", r"\1"),
}


def template(text: Text) -> Expression:
    """Read a string in which quotes mean nothing, with references in any common form."""
    return concat(text, list(parts(text)))


def script_test(text: Text) -> Expression:
    """Read a test whose strings may hold references, as `"$version" -eq "12.8"` does."""
    return infix.parse(text, string=lambda each: template(each) if each.text else literal(each))


def command_line(text: Text) -> Expression:
    """Read a command of no shell in particular, as the list of its words without their quotes."""
    words = (text.group(word).without(_QUOTE) for word in _WORD.finditer(text.text))
    return Operation(text, "list", list(map(template, words)))


def pasted(text: Text) -> Expression:
    """Read one `${{ ... }}` or `{{ ... }}`."""
    inner = re.fullmatch(r"[$!]?\{\{-?(.*?)-?\}\}", text.text, re.DOTALL)
    assert inner
    expression = infix.parse(text.group(inner, 1))
    return replace(expression, at=text) if isinstance(expression, Name | Operation) else expression


def written_in(text: Text) -> str:
    """Return a string without its references."""
    return re.sub(rf"{PASTED}|\$\{{[^}}]*\}}|\$\(.*\)|\$\w+", " ", text.text)


def closing(text: str, start: int) -> int:
    """Return the offset after the bracket that closes the one at `start`."""
    depth, pair = 0, "()" if text[start] == "(" else "{}"
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] == pair[0]) - (match[0] == pair[1])
        if not depth:
            return match.end()
    return len(text)


def variable(at: Text, name: str) -> Expression:
    """Read a shell's variable. Its arguments are the list `@`."""
    if name.isdigit() and name != "0":
        return Operation(at, "index", [Name(at, "@"), constant(at, str(int(name) - 1))])
    return Name(at, {"*": "@", "BASH_REMATCH": MATCH}.get(name, name))


def parameter(at: Text, inside: Text, word: Callable[[Text], Expression]) -> Expression:
    """Read what is inside a shell's `${...}`. `word` reads the strings within that."""
    if not (match := _PARAMETER.fullmatch(inside.text)):
        return Operation(at, "")
    value, index = variable(at, match["name"]), match["index"]
    if index and index not in "@*":
        value = Operation(at, "index", [value, word(inside.group(match, "index"))])
    if match["length"]:
        return Operation(at, "length", [value])
    operator, rest = match["operator"], inside.group(match, "rest")
    if operator[-1:] in ("-", "="):
        name = value.name if isinstance(value, Name) else match["name"]
        return Default(at, name, word(rest), "empty" if operator[0] == ":" else "unset")
    if operator[-1:] == "+":
        test = Compare(at, "filled" if operator[0] == ":" else "defined", value)
        return Choice(at, test, word(rest), constant(at, ""))
    if operator in _TRIMS:
        lead, star, kept = (constant(at, text) for text in _TRIMS[operator])
        end = constant(at, r"\Z" if "%" in operator else "")
        pattern = concat(at, [lead, Operation(at, "glob", [word(rest), star]), end])
        return Operation(at, "substitute", [value, pattern, kept, constant(at, True)])
    if operator[:1] == "/":
        return _replaced(at, value, rest, word, once=operator == "/")
    if operator == ":":
        start, _, length = rest.text.partition(":")
        return substring(at, value, start, length)
    return (
        Operation(at, {",,": "lower", "^^": "upper"}[operator], [value])
        if operator in (",,", "^^")
        else value
    )


def substring(at: Text, value: Expression, start: str, length: str) -> Expression:
    tail = Operation(at, "slice", [value, constant(at, start or "0"), constant(at, None)])
    return Operation(at, "slice", [tail, constant(at, None), constant(at, length or None)])


def replacement(at: Text, value: Expression, old: Expression, new: Expression) -> Operation:
    return Operation(at, "substitute", [value, Operation(at, "escape", [old]), new])


def deletion(at: Text, value: Expression, pattern: str) -> Operation:
    """Return a value without the matches of a regular expression."""
    return Operation(at, "substitute", [value, constant(at, pattern), constant(at, "")])


def _replaced(
    at: Text, value: Expression, rest: Text, word: Callable[[Text], Expression], *, once: bool
) -> Expression:
    match = re.fullmatch(r"([#%]?)((?:\\.|\$\{[^}]*\}|[^/])*)/?(.*)", rest.text, re.DOTALL)
    assert match
    glob = Operation(at, "glob", [word(rest.group(match, 2)), constant(at, ".*")])
    lead, end = constant(at, "^" * (match[1] == "#")), constant(at, "$" * (match[1] == "%"))
    arguments = [value, concat(at, [lead, glob, end]), word(rest.group(match, 3))]
    return Operation(at, "substitute", [*arguments, constant(at, once)])


def parts(text: Text, references: re.Pattern[str] = _REFERENCE) -> Iterator[Expression]:
    """Yield a string's references, and the literal text between them."""
    position = 0
    while match := references.search(text.text, position):
        if match.start() > position:
            yield literal(text.slice(position, match.start()))
        found = match.groupdict()
        position = closing(text.text, match.end() - 1) if found.get("open") else match.end()
        at, inside = text.slice(match.start(), position), text.slice(match.end(), position - 1)
        if found.get("pasted"):
            yield pasted(at)
        elif found.get("open") == "{":
            yield parameter(at, inside, template)
        elif found.get("open") and re.fullmatch(r"[A-Z_][\w.]*|\w+_[A-Z]\w*", inside.text):
            yield Name(at, inside.text)
        elif name := found.get("plain") or found.get("marked"):
            yield _batch_cut(at, Name(at, name), found.get("cut") or "")
        else:
            yield Operation(at, "")
    if position < len(text.text) or not position:
        yield literal(text.slice(position))


def _batch_cut(at: Text, value: Expression, cut: str) -> Expression:
    """Read the `:~0,2` or `:old=new` of a batch file's variable."""
    if cut.startswith(":~"):
        start, _, length = cut[2:].partition(",")
        return substring(at, value, start, length)
    old, _, new = cut[1:].partition("=")
    return replacement(at, value, constant(at, old), constant(at, new)) if cut else value
