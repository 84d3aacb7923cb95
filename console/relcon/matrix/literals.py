"""The lists and tables that are written out in a script or a data file, all as YAML nodes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.erasing import lone_guard
from relcon.buildfiles.editing.sequences import Item, items_of
from relcon.buildfiles.flow import Flow
from relcon.buildfiles.languages import python, shell, statements_of
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    Compare,
    Constant,
    Expression,
    For,
    Keyword,
    Operation,
    Statement,
    operands,
)
from relcon.buildfiles.values import Text
from relcon.matrix.values import items_in

_JSON_START = re.compile(r"""[\[{](?=[\s\[{]*\\?["'\d])|@\{|(?<=- )\{(?= *\w+: )""")
_JSON_TOKEN = re.compile(r"""\\"|"[^"\n]*"|[\[\]{}]""")
_POWERSHELL_TOKEN = re.compile(r"""'[^'\n]*'|"[^"\n]*"|#.*|@[({]|[)=;]""")
_AS_YAML = {"@(": " [", "@{": " {", ")": "]", "=": ":", ";": ","}
_INLINE_PYTHON = re.compile(
    r"""python[\d.]* [^\n<]*<<-? *["']?(?P<end>\w+).*\n(?s:(.*?))^\s*(?P=end)\b"""
    r"""|python[\d.]* -c (["'])(?s:(.*?))\3""",
    re.MULTILINE,
)
_MAX_LENGTH = 50_000


@dataclass(frozen=True)
class Literal:
    name: str
    """The variable or key that it is assigned to, if any."""
    source: Source
    node: yaml.Node
    is_local: bool = False
    """It is set in a function."""
    separator: str = ", "
    statement: Item | None = None
    """The line that adds the only item, such as `x.append(item)`. It is edited as the item."""

    def items(self, node: yaml.Node) -> list[Item]:
        if self.statement and node is self.node and len(items_in(node)) == 1:
            return [self.statement]
        found = items_of(self.source, node)
        if self.separator != " ":
            return found
        return [replace(item, separator=" ", is_tuple=False) for item in found]


def literals(text: Text) -> Iterator[Literal]:
    """Yield the lists and tables of a file, or of a script in a workflow. Raises `Unparsable`."""
    source, path = text.source, PurePosixPath(text.path)
    if text.text != source.text:
        yield from _in_script(text)
    elif path.suffix in (".json", ".yml", ".yaml"):
        for root in yaml.documents(source):
            yield Literal(path.stem if root.fields else "", source, root)
    else:
        yield from _in_statements(text, statements_of(source))
        yield from () if path.suffix == ".py" else _in_strings(text)


def json_at(text: Text) -> yaml.Node | None:
    """Parse the JSON, or the PowerShell table, that a text opens with. It may be escaped."""
    code = text.text[:_MAX_LENGTH]
    if code.startswith("@"):
        code = _POWERSHELL_TOKEN.sub(lambda token: _AS_YAML.get(token[0], token[0]), code)
        code = re.sub(r"""(?m)(?<=["'\]])((?:\s|#.*)*\n *) (?=\S+ *:)""", r"\1,", code)
    depth = 0
    for token in _JSON_TOKEN.finditer(code):
        if not (depth := depth + (token[0] in "[{") - (token[0] in "]}")):
            code = re.sub(r'\\"([^"\n]*)\\"', r'"~\1~"', code[: token.end()])
            with suppress(Unparsable, IndexError):
                alone = Source(text.path, code.encode(errors="surrogateescape"))
                return _placed(yaml.documents(alone)[0], text)
            break
    return None


def _placed(node: yaml.Node, text: Text) -> yaml.Node:
    """Return a node of a parsed excerpt, with the positions that it has in the file."""
    node = replace(node, start=node.start + text.start, end=node.end + text.start)
    if isinstance(node, yaml.Sequence):
        return replace(node, items=tuple(_placed(item, text) for item in node.items))
    if isinstance(node, yaml.Mapping):
        pairs = [(_placed(key, text), _placed(value, text)) for key, value in node.pairs]
        return replace(node, pairs=tuple((k, v) for k, v in pairs if isinstance(k, yaml.Scalar)))
    if isinstance(node, yaml.Scalar) and text.source.text.startswith('\\"', node.start):
        return replace(node, value=node.value[1:-1], style='\\"')
    return node


def _in_script(script: Text) -> Iterator[Literal]:
    """Read the Python in a step's script if it has any, and else its shell and its JSON."""
    inner = [script.group(m, 2 if m[2] else 4) for m in _INLINE_PYTHON.finditer(script.text)]
    is_python = re.search(r"(?m)^\s*(from \w+ )?import \w", script.text)
    for code in inner or ([script] if is_python else []):
        indent = min(re.findall(r"(?m)^( *)\S", code.text), default="")
        with suppress(Unparsable):
            yield from _in_statements(script, python.parse(code.without(rf"(?m)^{indent}")))
            return
    yield from _in_statements(script, [shell.embedded(script)])
    yield from _in_strings(Text.at(script.source, script.start, script.end))


def _in_strings(text: Text) -> Iterator[Literal]:
    """Find the JSON anywhere in a script, as in `echo 'matrix={"cuda": [...]}'`."""
    position = 0
    while opening := _JSON_START.search(text.text, position):
        position = opening.end()
        if node := json_at(text.slice(opening.start(), opening.start() + _MAX_LENGTH)):
            lead = text.text[max(opening.start() - 80, 0) : opening.start()]
            name = re.search(r"([\w-]+)\s*[=:](?:\$\(echo)?\W*$", lead)
            literal = Literal(name[1] if name else "", text.source, node)
            if dash := re.search(r"(\r?\n *)- \Z", lead):  # A line of a YAML list in a string.
                span = node.start - len("- "), node.end
                alone = yaml.Sequence(start=node.start, end=node.end, items=(node,), flow=True)
                line = Item(text.source, *span, (span,), dash[1])
                literal = replace(literal, name="matrix", node=alone, statement=line)
            yield literal
            position = node.end - text.start


def _in_statements(text: Text, statements: Sequence[Statement]) -> Iterator[Literal]:
    for place in Flow(Block(text, statements)).places:
        if isinstance(statement := place.statement, Assign | For):
            layout, appending = statement.layout, None
            if "\n" in layout.separator and (whole := layout.erased):
                lead = re.search(r"\r?\n[ \t]*", layout.separator)
                joint, guard = lead[0] if lead else "", lone_guard(place)
                appending = _line(whole, joint, _line(guard, joint) if guard else None)
            separator = " " if layout.separator == " " else ", "
            for node in _collections(statement.value, is_words=separator == " "):
                is_local = bool(place.function)
                yield Literal(statement.name, text.source, node, is_local, separator, appending)


def _line(at: Text, joint: str, parent: Item | None = None) -> Item:
    return Item(at.source, at.start, at.end, ((at.start, at.end),), joint, parent)


def _collections(value: Expression, *, is_words: bool) -> Iterator[yaml.Node]:
    """Yield the outermost lists and tables in an expression, but not those that it only tests."""
    if isinstance(value, Operation) and (is_words or value.name in ("list", "table")):
        yield _node(value, is_list=is_words and value.name != "table")
    elif not isinstance(value, Compare):
        for operand in operands(value):
            yield from _collections(operand, is_words=False)


def _node(value: Expression, *, is_list: bool = False) -> yaml.Node:
    at = value.at
    keywords = [each for each in operands(value) if isinstance(each, Keyword)]
    if isinstance(value, Operation) and (is_list or value.name == "list"):
        items = tuple(map(_node, value.arguments))
        return yaml.Sequence(start=at.start, end=at.end, items=items, flow=True)
    if isinstance(value, Call | Operation) and keywords:
        pairs = tuple(map(_pair, keywords))
        return yaml.Mapping(start=at.start, end=at.end, pairs=pairs, flow=True)
    quote = at.text[:1] if isinstance(value, Constant) and at.text[:1] in "\"'" else ""
    return yaml.Scalar(start=at.start, end=at.end, value=at.text.strip(quote), style=quote)


def _pair(keyword: Keyword) -> tuple[yaml.Scalar, yaml.Node]:
    """Return a key and its value. The syntax tree has no span for the key, nor for parentheses."""
    text, value = keyword.at.source.text, _node(keyword.value)
    start = text.rfind(keyword.name, 0, value.start)
    while re.search(r"(?<!\S)#", text[keyword.at.source.line_start(start) : start]):
        start = text.rfind(keyword.name, 0, start)
    quote = text[start - 1] if text[start - 1] in "\"'" else ""
    start, end = start - len(quote), start + len(keyword.name) + len(quote)
    opened = re.sub("#.*", "", text[end : value.start]).count("(")
    closing = re.compile(rf"((?>(?:\s|#.*)*)\)){{{opened}}}")
    if opened and (closed := closing.match(text, value.end)):
        value = yaml.Scalar(start=value.start, end=closed.end(), value="")
    start -= text[start - 1] == "["  # A shell's table.
    return yaml.Scalar(start=start, end=end, value=keyword.name, style=quote), value
