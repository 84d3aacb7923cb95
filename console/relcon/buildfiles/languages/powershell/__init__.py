"""PowerShell, in a file of its own or in a step of a pipeline."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import pairwise

from relcon.buildfiles import infix
from relcon.buildfiles.indirection import in_one_case
from relcon.buildfiles.languages.powershell import switches
from relcon.buildfiles.syntax import (
    Assign,
    Call,
    Choice,
    Default,
    Expression,
    For,
    Function,
    If,
    Jump,
    Keyword,
    Name,
    Operation,
    Run,
    Statement,
    StatementLayout,
    While,
    idle,
    nested,
)
from relcon.buildfiles.templates import PASTED, command_line, script_test, template
from relcon.buildfiles.values import Text

FILES = r"\.psm?1"

_STRING = "|".join(
    [
        PASTED,
        r"""@"\r?\n(?s:.*?)\n"@|@'\r?\n(?s:.*?)\n'@""",
        r'"(?>(?:`.|\$\((?>[^()\n]|\([^()\n]*\))*\)|[^"`])*)"',
        r"'[^']*'|`[^\r\n]",
    ]
)
"""What is not code: strings, with their `$(...)`, and escaped characters."""
_COMMENT = r"<#(?s:.*?)#>|(?<![^\s;({])#.*"
_ENDS_A_STATEMENT = (
    r"(?i:;|(?<![|,\s])(?<!\s[+=])(?<!\bparam)[ \t]*\r?\n(?!\s*(?:\{|else|catch\b|finally\b)))"
)
"""A line goes on after an operator, and before a brace or the next clause."""
_ASSIGNMENT = re.compile(
    r"""(?:\[[\w.]+(?:\[\]|\(.*?\))?\]\s*)*\$(?:(?P<scope>env|script|global):)?(?P<name>\w+)
    \s*(?P<sign>\+?)=\s*(?P<value>.*)""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_PRINTS = re.compile(r"(?is)(echo|write-\w+)\b(?!.*GITHUB_ENV)")
_FAILS = re.compile(r"(?i)throw\b|exit\s+-?[1-9]")
_WORD_OPERATOR = r"(?i:\s-(?:join|split)\s)"
_BRACKETS = r"(?P<in>[(\[{])|(?P<out>[)\]}])"
_BETWEEN_GROUPS = r"(?<=[)}\s])|(?<=\w)(?=\s*[({])"
"""Where a keyword or a group in brackets ends."""
_CAST = re.compile(r"\[[\w.]+(\[\])?\]\s*(?=[@$\"'(])")
_BROKEN_OPTION = re.compile(rf"{_STRING}|(?P<option>(?<!\S)-gencode=arch=\w+,)")
"""Without quotes, an option with a comma is a syntax error."""
_MAX_TERMS = 100
_LOOP = re.compile(r"(?is)\$(\w+)\s+in\s+(.*)")
_CHOICE = re.compile(r"(?is)if\s*\((.*?)\)\s*\{(.*?)\}\s*else(?:\s*\{(.*)\}|(if.*))")


def parse(text: Text) -> Sequence[Statement]:
    kept = re.finditer(rf"({_STRING})|{_COMMENT}|`\r?\n", text.text)
    code = text.without_spans((each.span() for each in kept if not each[1]), " ")
    return in_one_case(_block(code), set(re.findall(r"(?i)\$\{?env:(\w+)", code.text)))


def _split(text: Text, separator: str) -> list[Text]:
    """Split where the pattern matches outside strings and brackets. Blank parts are left out."""
    cuts, depth = [0], 0
    for token in re.finditer(f"(?P<cut>{separator})|{_STRING}|{_BRACKETS}", text.text):
        depth = max(depth + bool(token["in"]) - bool(token["out"]), 0)
        if token["cut"] is not None and not depth:
            cuts += token.span()
    parts = map(text.slice, cuts[::2], [*cuts[1::2], len(text.text)])
    return [part.strip() for part in parts if part.text.strip()]


def _block(text: Text) -> list[Statement]:
    return [each for line in _split(text, _ENDS_A_STATEMENT) for each in _statement(line)]


def _statement(line: Text) -> Sequence[Statement]:
    if setting := _ASSIGNMENT.fullmatch(line.text):
        assignment = _assignment(line, setting)
        is_unread = isinstance(assignment.value, Operation) and not assignment.value.name
        return [*(_blocks_in(assignment.at) if is_unread else ()), assignment]
    if switches.end_of(line, 0):
        return list(switches.read(line, _block))
    if _FAILS.match(line.text):
        return [Jump(line, "fail")]
    match line.text.split()[0].lower():
        case "return" | "exit" as kind:
            return [Run(line, template(line)), Jump(line, kind)]
    if _PRINTS.match(line.text):
        return [idle(line)]
    return _compound(line) or _command(line)


def _command(line: Text) -> list[Statement]:
    """Read a command. It may be one of the file's functions, or be given a block to run."""
    at, blocks = line.slice(0, 0), _braced(line)
    rest = line.without("|".join(re.escape(block.text) for block in blocks)) if blocks else line
    call = Run(at, Call(at, line.text.split()[0].lower()))
    broken = (each.span() for each in _BROKEN_OPTION.finditer(rest.text) if each["option"])
    words = command_line(rest.without_spans(broken, " "))
    return [call, Run(rest, words), *_blocks_in(line)]


def _blocks_in(text: Text) -> list[Statement]:
    """Read the script blocks that a command or a value holds. How often each runs is unknown."""
    return [While(at.slice(0, 0), Operation(at, ""), _block(_inside(at))) for at in _braced(text)]


def _braced(text: Text) -> list[Text]:
    parts = _split(text, _BETWEEN_GROUPS)
    return [part for part in parts if part.text[0] == "{" and not part.text.startswith("{{")]


def _compound(line: Text) -> list[Statement]:
    """Read a statement that is made of keywords and of groups in brackets."""
    at = line.slice(0, 0)
    parts = _split(line, _BETWEEN_GROUPS)
    keyword, groups = parts[0].text.lower(), [_inside(p) for p in parts if p.text[0] in "({"]
    match keyword, groups:
        case "if", [_, _, *_]:
            rest = _block(groups.pop()) if len(groups) % 2 else []
            for test, body in reversed(list(pairwise(groups))[::2]):
                rest = [If(at, script_test(test), _block(body), rest)]
            return rest
        case "foreach", [head, body] if loop := _LOOP.fullmatch(head.text):
            items = head.group(loop, 2)
            return [For(items, loop[1], _value(items), _block(body), _layout(items))]
        case "while" | "for", [head, body]:
            return [While(at, Operation(head, ""), _block(body))]
        case "try", [body, *_]:
            has_finally = parts[-2].text.lower() == "finally"
            last = _block(groups.pop()) if has_finally else []
            rest = _block(body)
            for handler in map(_block, groups[1:]):  # The whole body runs, or it fails at once.
                if any(isinstance(each, Assign) for each in nested(handler)):
                    rest = [If(at, Operation(at.reading("catch"), ""), handler, rest)]
            return rest + last
        case "function", [*_, body]:
            return [Function(line, parts[1].text.lower(), _block(body))]
        case "param", [listed]:
            return [*_parameters(listed), idle(line)]
    return []


def _parameters(listed: Text) -> Iterator[Assign]:
    for each in _split(listed, ","):
        if setting := _ASSIGNMENT.fullmatch(each.text):
            at = each.group(setting, "value")
            yield Assign(at, setting["name"], Default(at, setting["name"], _value(at)), _layout(at))


def _assignment(line: Text, setting: re.Match[str]) -> Assign:
    name, at = setting["name"], line.group(setting, "value")
    value = _value(at)
    if setting["sign"]:
        value = Operation(at, "add", [Name(at.slice(0, 0), name), value])
    return Assign(at, name, value, _layout(at), "global" if setting["scope"] else "local")


def _value(at: Text) -> Expression:
    """Read a value with its operators: `-join`, `-split`, `+` and the comma."""
    if cast := _CAST.match(at.text):
        at = at.slice(cast.end())
    text = at.text
    if operator := re.search(_WORD_OPERATOR, text):
        with suppress(ValueError):
            subject, separator = map(_value, _split(at, _WORD_OPERATOR))
            return Operation(at, operator[0].strip(" -").lower(), [subject, separator])
    if 1 < len(terms := _split(at, r"\s\+\s")) < _MAX_TERMS:
        return reduce(lambda sum_, term: Operation(at, "add", [sum_, term]), map(_value, terms))
    if (items := _split(at, ","))[1:] or _is_group(at, "@("):
        items = items if items[1:] else _split(_inside(at), r",|\n")
        return Operation(at, "chain", list(map(_value, items)))
    return _operand(at)


def _operand(at: Text) -> Expression:
    """Read a string, a variable, a table or an item of one, a choice, or a value in brackets."""
    text = at.text
    if _is_group(at, "("):
        return _value(_inside(at))
    if text.startswith("@{"):
        pairs = (_split(each, "=") for each in _split(_inside(at), _ENDS_A_STATEMENT))
        keyed = [Keyword(p[1], p[0].text.strip("\"'"), _value(p[1])) for p in pairs if len(p) == 2]
        return Operation(at, "table", keyed)
    if item := re.fullmatch(r"(\$\w+)\[(\$[\w:]+)\]", text):
        return Operation(at, "index", [infix.parse(at.group(item, n)) for n in (1, 2)])
    if choice := _CHOICE.fullmatch(text):
        test, then, otherwise = (at.group(choice, n).strip() for n in (1, 2, 3 if choice[3] else 4))
        return Choice(at, script_test(test), _value(then), _value(otherwise))
    if re.fullmatch(r"""\"[^"]*"|'[^']*'""", text):
        return template(at.slice(1, len(text) - 1))
    is_plain = re.fullmatch(rf"{PASTED}|\$\(\w+\)|\$[\w:]+|[\w.+-]*\d[\w.+-]*|", text)
    return template(at) if is_plain else Operation(at, "", [template(at)])


def _is_group(at: Text, opening: str) -> bool:
    return at.text.startswith(opening) and len(_split(at, r"(?<=\))")) == 1


def _inside(group: Text) -> Text:
    return group.slice(1 + group.text.startswith("@"), len(group.text) - 1).strip()


def _layout(value: Text) -> StatementLayout:
    inside = _inside(value) if _is_group(value, "(") else value
    return StatementLayout(", " if _is_group(value, "@(") or _split(inside, ",")[1:] else "")
