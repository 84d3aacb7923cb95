"""Meson, whose statements are read as Python's once its keyword arguments are respelled."""

import re
from collections.abc import Iterator, Sequence

from relcon.buildfiles.languages import python
from relcon.buildfiles.languages.python.expressions import read_expression
from relcon.buildfiles.nesting import Nesting
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    Assign,
    For,
    If,
    Jump,
    Operation,
    Run,
    Statement,
    StatementLayout,
)
from relcon.buildfiles.templates import template
from relcon.buildfiles.values import Text, join

FILES = r"(^|/)meson\.build"

_STRING = r"'''(?s:.*?)'''|'(?:\\.|[^'\\\n])*'"
_TOKEN = re.compile(rf"{_STRING}|#.*|\\\r?\n|(?P<in>[(\[{{])|(?P<out>[)\]}}])|(?P<end>\n|\Z)")
_NOT_PYTHON = re.compile(rf"{_STRING}|#.*|(?<=[(,\s])\w+\s*(?P<colon>:)|\b(?P<word>true|false)\b")
_KEYWORD = re.compile(
    r"(if|elif|else|endif|endforeach|foreach\s+([\w, ]+?)\s*:|break|continue)(?!\w)\s*(.*)",
    re.DOTALL,
)


def parse(text: Text) -> Sequence[Statement]:
    nesting = Nesting()
    for line in _lines(text):
        if not (keyword := _KEYWORD.fullmatch(line.text)):
            nesting.add(_statements(line))
            continue
        rest = read_expression(_as_python(line.group(keyword, 3)))
        match keyword[1]:
            case "if":
                nesting.open(If(line.slice(0, 0), rest, []))
            case "elif" | "else":
                nesting.otherwise(rest if keyword[1] == "elif" else None)
            case "endif" | "endforeach":
                nesting.close()
            case "break" | "continue" as kind:
                nesting.add([Jump(line, kind)])
            case _:
                nesting.open(For(rest.at, keyword[2], rest, [], StatementLayout(", ")))
    return nesting.statements


def _lines(text: Text) -> Iterator[Text]:
    """Yield the statements, each with the lines that its brackets hold."""
    start = depth = 0
    for token in _TOKEN.finditer(text.text):
        depth += bool(token["in"]) - bool(token["out"])
        if token["end"] is not None and (depth <= 0 or not token["end"]):
            line, start, depth = text.slice(start, token.start()).strip(), token.end(), 0
            yield from [line] if line.text else []


def _statements(line: Text) -> Sequence[Statement]:
    if line.text.startswith("error("):
        return [Jump(line, "fail")]
    try:
        return python.parse(_as_python(line))
    except Unparsable:  # As for `a ? b : c`.
        setting = re.match(r"(\w+)\s*\+?=", line.text)
        unknown = [Assign(line, setting[1], Operation(line, ""))] if setting else []
        return [Run(line, template(line)), *unknown]


def _as_python(text: Text) -> Text:
    pieces, position = [], 0
    for match in (each for each in _NOT_PYTHON.finditer(text.text) if each.lastgroup):
        start, end = match.span(match.lastgroup or 0)
        spelled = "=" if match["colon"] else match["word"].title()
        pieces += [text.slice(position, start), text.slice(start, end).reading(spelled)]
        position = end
    return join([*pieces, text.slice(position)]) if pieces else text
