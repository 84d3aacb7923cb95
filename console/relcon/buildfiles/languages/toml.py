"""TOML files. No TOML library keeps positions, so a valid file is read again as tokens."""

import re
import tomllib
from collections.abc import Sequence

from relcon.buildfiles.languages import shell
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Expression,
    If,
    Name,
    Operation,
    Statement,
    StatementLayout,
    pinned,
)
from relcon.buildfiles.templates import template
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import toolkit_in

FILES = r"\.toml"

_STRING = r'''"""(?:\\.|[^\\])*?"""|\'\'\'.*?\'\'\'|"(?:\\.|[^"\\])*"|'[^']*\''''
_ITEM = re.compile(rf"#[^\r\n]*|(?P<item>{_STRING}|[\d.]+)", re.DOTALL)
_SETTING = re.compile(
    rf"""^[ \t]*\[+(?P<table>[^\]\n]+)\]+[ \t]*(?:\#[^\n]*)?\r?$
    | (?P<key>[\w-]+|"[^"\n]*"|'[^'\n]*')[ \t]*=[ \t]*
      (?P<value>{_STRING}|\[(?>(?:{_STRING}|\#[^\n]*|[^\[\]{{}}"'])*)\]|[\d.]+|\{{)
    | {_STRING} | \#[^\n]*""",
    re.VERBOSE | re.DOTALL | re.MULTILINE,
)
_SCRIPT = re.compile(r"before-\w+|[\w-]*command|cmd|script|build")


def parse(text: Text) -> Sequence[Statement]:
    _validate(text)
    statements: list[Statement] = []
    table = inline = ""
    for match in _SETTING.finditer(text.text):
        key, at = (match["key"] or "").strip("\"'"), text.group(match, "value")
        is_ours = text.path.endswith("relcon.toml") or table.startswith("tool.relcon")
        if match["table"]:
            table = match["table"]
        elif match["value"] == "{":
            inline = key
        elif key and not (is_ours and key == "archs"):
            body = pinned(
                at, toolkit_in(table), [_setting(inline if key == "default" else key, at)]
            )
            for system in re.findall(r"cibuildwheel\.(linux|windows|macos)", table):
                body = [If(at.slice(0, 0), Name(at.reading(system), system), body)]
            statements += body
    return statements


def _setting(name: str, at: Text) -> Block:
    strings = [_unquoted(at.group(item)) for item in _ITEM.finditer(at.text) if item["item"]]
    if _SCRIPT.fullmatch(name):
        return Block(at, list(map(shell.embedded, strings)))
    items: list[Expression] = list(map(template, strings))
    if at.text.startswith("["):
        return Block(at, [Assign(at, name, Operation(at, "list", items), StatementLayout(", "))])
    return Block(at, [Assign(at, name, items[0])])


def _unquoted(at: Text) -> Text:
    quotes = 3 if at.text[:3] in ('"""', "'''") else int(at.text[0] in "\"'")
    inner = at.slice(quotes, len(at.text) - quotes)
    return inner.unescaped('"\\', r"\s*\n\s*") if at.text[0] == '"' else inner


def _validate(text: Text) -> None:
    try:
        tomllib.loads(re.sub("[\udc80-\udcff]", "?", text.text))
    except tomllib.TOMLDecodeError as error:
        problem, line = re.findall(r"(.*) \(at (?:line (\d+))?", str(error))[0]
        lines = text.text.split("\n")[: int(line) - 1 if line else -1]
        raise Unparsable(text.source, sum(len(line) + 1 for line in lines), problem) from None
