"""Languages with no parser here, such as Nix and Groovy: lines of `NAME = VALUE`, and commands."""

import re
from collections.abc import Iterator, Sequence

from relcon.buildfiles.nesting import Nesting
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Expression,
    If,
    Jump,
    Name,
    Operation,
    Run,
    Statement,
    StatementLayout,
    constant,
    idle,
)
from relcon.buildfiles.templates import script_test, template
from relcon.buildfiles.values import Text

FILES = r"\.(nix|hcl|cfg|ini|spec|groovy)|(^|/)(Jenkinsfile|justfile)"

_IGNORED = re.compile(r"#|//|;|::|(rem|echo|write-\w+|print\w*)\b", re.IGNORECASE)
_FAILS = re.compile(r"throw\b|exit\s+-?[1-9]", re.IGNORECASE)
_SETTING = re.compile(
    r"""(?:export\s+|set\s+|def\s+)?(?P<name>[\w.-]+)\s*(?P<sign>[:+]?)=\s*
    (?P<value>"[^"]*"|'[^']*'|[^\#]*?)\s*[,;]?\s*(?:\#.*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_NIX_OPTION = re.compile(
    r"""\(?[\w.]*cmakeFeature\s+"(?P<name>\w+)"(?P<sign>)\s+(?P<value>.+?)\)?"""
)
_BRACES = re.compile(
    r"(?i)(?P<close>\})?\s*(?P<else>else)?\s*(?:if\s*\((?P<test>.*)\)|.*?)\s*(?P<open>\{)?"
)
_ONE_LINE = re.compile(
    r'(?i)((?:(?:else)?if\s*\(.*?\)|\w+(?: "[\w-]+")?)\s*\{)\s*([^{}]*?)\s*\}\s*'
)
_LINE = re.compile(r"\S[^\r\n]*")
_CALL = re.compile(r"\(?[a-z]\w*\.[a-z][\w.]*([ (;].*)?|[a-z]\w*[A-Z]\w*;?")
_DECLARATION = re.compile(r'variable\s+"(\w+)"')
_ITEM = re.compile(r""""[^"]*"|'[^']*'|[^\s,\[\]()@]+""")


def parse(text: Text) -> Sequence[Statement]:
    """Read line by line. An `if` is followed; outside one, each line stands by itself."""
    nesting, declared = Nesting(), ""
    for line in _lines(text.without(r"[\\`^][ \t]*\r?\n", " ")):
        if _IGNORED.match(line.text):
            nesting.add([idle(line)])
        elif line.text.startswith("}") or line.text.endswith("{"):
            _follow(line, nesting)
            declared = "".join(_DECLARATION.findall(line.text))
        elif _FAILS.match(line.text):
            nesting.add([Jump(line, "fail")])
        else:
            statement = _statement(line, declared)
            alone = not (nesting.around or isinstance(statement, Run))
            nesting.add([Block(line, [statement]) if alone or declared else statement])
    return nesting.statements


def _lines(text: Text) -> Iterator[Text]:
    """Yield the lines. A block on one line gives several."""
    for match in _LINE.finditer(text.text):
        line = text.group(match).strip()
        while arm := _ONE_LINE.match(line.text):
            yield from (line.group(arm, 1), line.group(arm, 2), line.reading("}"))
            line = line.slice(arm.end())
        yield from [line] if line.text else []


def _statement(line: Text, declared: str) -> Statement:
    if not (setting := _SETTING.fullmatch(line.text) or _NIX_OPTION.fullmatch(line.text)):
        return Run(line, template(line))
    name = declared if setting["name"] == "default" else setting["name"]
    at = line.group(setting, "value")
    value, separator = _value(at), ""
    if at.text.startswith("["):  # Nix parts the items of a list by blanks alone.
        value = Operation(at, "list", [_value(at.group(item)) for item in _ITEM.finditer(at.text)])
        separator = " " if line.text.endswith(";") else ", "
    if setting["sign"] == "+":
        value = Operation(at, "add", [Name(at.slice(0, 0), name), value])
    return Assign(at, name, value, StatementLayout(separator))


def _value(at: Text) -> Expression:
    if _CALL.fullmatch(at.text):
        return Operation(at, "")
    is_quoted = at.text[:1] in ("'", '"') and at.text[0] == at.text[-1]
    return template(at.slice(1, len(at.text) - 1) if is_quoted else at)


def _follow(line: Text, nesting: Nesting) -> None:
    braces = _BRACES.fullmatch(line.text)
    assert braces
    test = script_test(line.group(braces, "test")) if braces["test"] else None
    if braces["else"]:
        nesting.otherwise(test, reopen=not braces["close"])
        return
    if braces["close"]:
        nesting.close()
    if braces["open"]:
        nesting.open(If(line.slice(0, 0), test or constant(line, True), []))
