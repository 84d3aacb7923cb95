"""Python's expressions, with their positions."""

import ast
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from relcon.buildfiles import infix
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    Call,
    Choice,
    Compare,
    Constant,
    Default,
    Each,
    Expression,
    Keyword,
    Logic,
    Name,
    Operation,
    Relation,
    concat,
    constant,
    literal,
)
from relcon.buildfiles.templates import deletion, replacement
from relcon.buildfiles.values import Number, Text, join

SPEAKS = re.compile(
    r"print\w*|log\w*|debug|info|warn\w*|error|exception|critical|exit|fail|skip\w*|assert\w*"
    r"|\w+Error|parametrize|search|match|compile|sub|patch"
)
_STRING = re.compile(
    r"""\#.*|(?P<prefix>[a-zA-Z]{0,2})(?P<quote>'''|\"\"\"|["'])(?P<body>(?s:\\.|.)*?)(?P=quote)"""
)
_FIELD = re.compile(r"\{\{|\}\}|\{(?P<code>[^{}!:]*)(?P<rest>(?:[^{}]|\{[^{}]*\})*)\}")
_PAIR = re.compile(r"""\(\s*["']compute_\w+["']\s*,\s*["'](sm|compute)_\w+["']\s*\)""")
_RELATIONS: dict[type[ast.cmpop], tuple[Relation, bool]] = {
    ast.Eq: ("==", False),
    ast.NotEq: ("==", True),
    ast.Is: ("==", False),
    ast.IsNot: ("==", True),
    ast.Lt: ("<", False),
    ast.LtE: ("<=", False),
    ast.Gt: (">", False),
    ast.GtE: (">=", False),
    ast.In: ("in", False),
    ast.NotIn: ("in", True),
}
_OPERATORS = {ast.Add: "add", ast.BitOr: "add", ast.Sub: "-", ast.Mult: "*", ast.FloorDiv: "/"}
_ONE_ARGUMENT = {
    "list": "chain",
    "tuple": "chain",
    "set": "unique",
    "sorted": "sorted",
    "str": "concat",
}
_ONE_ARGUMENT |= {"reversed": "reversed", "len": "length", "int": "integer", "float": "number"}
_ONE_ARGUMENT |= dict.fromkeys(
    ("Version", "LooseVersion", "parse", "parse_version", "V"), "version"
)
_VERSIONS = infix.comparisons("version", infix.SIGNS)
_BOUND = re.compile(r"([<>=!]*) *(\d[\d.*]*)")
_RATTLERS_MATCH = re.compile(r"""match\(\w+, *["'][<>=!\d.*, ]+["']\)""")
_ON_ITSELF = {"copy": "chain", "lower": "lower", "upper": "upper"}


def read_expression(text: Text) -> Expression:
    """Read one expression, as a template or a conda selector has it."""
    with suppress(Unparsable):
        match (module := PythonTree(text.strip())).root.body:
            case [ast.Expr(value=value)]:
                return ExpressionReader(module).expression(value)
    return Operation(text, "")


class PythonTree:
    """Python's own syntax tree of a text, with positions. Raises `Unparsable`."""

    def __init__(self, text: Text) -> None:
        # One byte for each character, so that the parser's columns are the text's.
        self.text, code = text, re.sub(r"[^\x01-\x7f]", "_", text.text)
        self._line_starts = [0, *accumulate(map(len, code.encode().splitlines(keepends=True)))]
        try:
            with warnings.catch_warnings(action="ignore"):
                self.root = ast.parse(code)
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self._line_starts))
            raise Unparsable(text.source, self._line_starts[line - 1], error.msg) from None
        except (RecursionError, MemoryError):
            raise Unparsable(text.source, 0, "it nests too deeply") from None

    def at(
        self, first: ast.expr | ast.stmt | ast.pattern, last: ast.expr | ast.stmt | None = None
    ) -> Text:
        end = last or first
        return self.text.slice(
            self._line_starts[first.lineno - 1] + first.col_offset,
            self._line_starts[(end.end_lineno or end.lineno) - 1] + (end.end_col_offset or 0),
        )


class ExpressionReader:
    """Reads Python's expressions into relcon's."""

    def __init__(self, module: PythonTree) -> None:
        self._at = module.at

    def expression(self, node: ast.expr) -> Expression:
        at = self._at(node)
        match node:
            case ast.Constant(value=str()) | ast.JoinedStr():
                return _string(at)
            case ast.Constant(value=bool() | None as value):
                return Constant(at, value)
            case ast.Constant() | ast.UnaryOp(op=ast.USub(), operand=ast.Constant()):
                return Constant(at, Number(at.text, at.source, at.start, at.end))
            case ast.Tuple() if _PAIR.fullmatch(at.text):
                return literal(at)
            case ast.List(elts=items) | ast.Tuple(elts=items) | ast.Set(elts=items):
                return self._sequence(at, items)
            case ast.Dict(keys=keys, values=values):
                labels = [self._at(key).text.strip("\"'") if key else "" for key in keys]
                items_by_key = zip(labels, map(self.expression, values), strict=True)
                return Operation(at, "table", [Keyword(v.at, k, v) for k, v in items_by_key])
            case ast.Name() | ast.Attribute():
                is_own = re.fullmatch(r"(?:self\.|cls\.)?(\w+)", at.text)
                return Name(at, is_own[1] if is_own else at.text)
            case ast.Subscript():
                return self._subscript(at, node)
            case ast.Call():
                return self._call(at, node)
        return self._operator(at, node)

    def _operator(self, at: Text, node: ast.expr) -> Expression:
        match node:
            case ast.BinOp(left=left, op=operator, right=right):
                return binary(at, operator, self.expression(left), self.expression(right))
            case ast.BoolOp(op=operator, values=values):
                operands = list(map(self.expression, values))
                return Logic(at, "or" if isinstance(operator, ast.Or) else "and", operands)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return Logic(at, "not", [self.expression(operand)])
            case ast.Compare(left=left, ops=operators, comparators=rights):
                pairs = zip(operators, pairwise([left, *rights]), strict=True)
                tests = [self._compare(operator, *pair) for operator, pair in pairs]
                return Logic(at, "and", tests) if tests[1:] else tests[0]
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return Choice(at, *map(self.expression, (test, body, orelse)))
            case (
                ast.ListComp(generators=[loop])
                | ast.GeneratorExp(generators=[loop])
                | ast.SetComp(generators=[loop])
            ) if name_of(loop.target):
                item = self.expression(node.elt)
                for test in loop.ifs:
                    item = Choice(item.at, self.expression(test), item, constant(at, None))
                return Each(at, name_of(loop.target), self.expression(loop.iter), item)
        inner = (child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr))
        return Operation(at, "", list(map(self.expression, inner)))

    def _sequence(self, at: Text, nodes: list[ast.expr]) -> Expression:
        if not any(isinstance(node, ast.Starred) for node in nodes):
            return Operation(at, "list", list(map(self.expression, nodes)))
        parts = [
            self.expression(node.value)
            if isinstance(node, ast.Starred)
            else self._sequence(self._at(node), [node])
            for node in nodes
        ]
        return Operation(at, "chain", parts)

    def _compare(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> Expression:
        at, (relation, negated) = self._at(left, right), _RELATIONS[type(operator)]
        if relation == "in" and name_of(right) == "environ":
            return Compare(at, "defined", Name(self._at(left), name_of(left)), negated=negated)
        if self._at(right).text == "None":
            return Compare(at, "defined", self.expression(left), negated=not negated)
        return Compare(at, relation, self.expression(left), self.expression(right), negated=negated)

    def _subscript(self, at: Text, node: ast.Subscript) -> Expression:
        value = self.expression(node.value)
        if isinstance(bounds := node.slice, ast.Slice):
            ends = [
                self.expression(e) if e else constant(at, None)
                for e in (bounds.lower, bounds.upper)
            ]
            return Operation(at, "" if bounds.step else "slice", [value, *ends])
        if name_of(node).isidentifier() and not isinstance(node.value, ast.Dict):
            return Name(at, name_of(node))
        return Operation(at, "index", [value, self.expression(node.slice)])

    def _call(self, at: Text, node: ast.Call) -> Expression:
        function, arguments = name_of(node.func), list(map(self.expression, node.args))
        owner = self._at(node.func).text.rpartition(".")[0]
        if function == "getenv" or (function == "get" and "env" in owner):
            if node.args and isinstance(node.args[0], ast.Constant):
                name = name_of(node.args[0])
                return Default(at, name, arguments[1]) if arguments[1:] else Name(at, name)
        elif _RATTLERS_MATCH.fullmatch(at.text):
            return _within(at, arguments[0], arguments[-1].at)
        elif function == "map" and len(arguments) == 2 and name_of(node.args[0]) == "int":
            return Operation(at, "integers", arguments[1:])
        elif function in _ONE_ARGUMENT and len(arguments) == 1 and not node.keywords:
            return Operation(at, _ONE_ARGUMENT[function], arguments)
        elif isinstance(node.func, ast.Attribute) and not node.keywords and owner != "shlex":
            subject = self.expression(node.func.value)
            if known := _method(at, function, subject, arguments):
                return known
            arguments += [] if isinstance(subject, Name) else [subject]
        for keyword in node.keywords:
            is_option = keyword.arg == "default" and node.args
            name = name_of(node.args[-1]).lstrip("-") if is_option else keyword.arg or ""
            value = self.expression(keyword.value)
            arguments += [] if name == "choices" else [Keyword(value.at, name, value)]
        return (
            Operation(at, "")
            if SPEAKS.fullmatch(function)
            else Call(at, self._at(node.func).text, arguments)
        )


def _method(
    at: Text, name: str, subject: Expression, arguments: list[Expression]
) -> Expression | None:
    match name, arguments:
        case "split", []:
            return Operation(at, "words", [subject, constant(at, r"\s+")])
        case "split", [separator]:
            return Operation(at, "split", [subject, Operation(at, "escape", [separator])])
        case "join", [items] if isinstance(subject, Constant):
            return Operation(at, "join", [items, subject])
        case "strip", []:
            return deletion(at, subject, r"^\s+|\s+$")
        case "replace", [old, new]:
            return replacement(at, subject, old, new)
        case "startswith" | "endswith", [affix]:
            star, way = constant(at, "*"), 1 if name == "startswith" else -1
            globs = [concat(at, [each, star][::way]) for each in _items(affix)]
            return Logic(at, "or", [Compare(at, "like", subject, glob) for glob in globs])
        case "format", _ if isinstance(subject, Constant) and isinstance(subject.value, Text):
            return infix.formatted(at, subject.value, r"\{(\w*)[^{}]*\}", arguments)
        case "get", [key, *fallback] if not isinstance(key, Constant):
            return Logic(at, "or", [Operation(at, "index", [subject, key]), *fallback])
        case "version_compare", [Constant(value=Text() as bounds)]:  # Meson's.
            return _within(at, subject, bounds)
        case _, [] if name in _ON_ITSELF:
            return Operation(at, _ON_ITSELF[name], [subject])
    return None


def _within(at: Text, version: Expression, bounds: Text) -> Expression:
    """Read a test of a version against bounds such as `>=12.8,<13` or `12.*`."""
    tests = []
    for bound in _BOUND.finditer(bounds.text):
        relation, order, negated = _VERSIONS.get(bound[1], _VERSIONS["=="])
        wanted = literal(bounds.group(bound, 2))
        relation = "like" if relation == "==" and "*" in bound[2] else relation
        tests.append(Compare(at, relation, version, wanted, order, negated))
    return Logic(at, "and", tests) if tests[1:] else next(iter(tests), Operation(at, ""))


def binary(at: Text, operator: ast.operator, left: Expression, right: Expression) -> Expression:
    match operator, left, right:
        case ast.Mod(), Constant(value=Text() as template), _:
            return infix.formatted(at, template, r"%(?:\((\w+)\))?[sd]", _items(right))
        case ast.Sub(), _, Operation(name="list" | "unique"):
            return Operation(at, "without", [left, right])
    return Operation(at, _OPERATORS.get(type(operator), ""), [left, right])


def _items(node: Expression) -> Sequence[Expression]:
    return node.arguments if isinstance(node, Operation) and node.name == "list" else [node]


def _string(at: Text) -> Expression:
    """Read adjacent string literals. Before 3.12, Python gives their parts no positions."""
    parts: list[Expression] = []
    for match in (match for match in _STRING.finditer(at.text) if match["quote"]):
        body, prefix, position = at.group(match, "body"), match["prefix"].lower(), 0
        body = body if "r" in prefix else body.unescaped("\"'\\")
        for field in _FIELD.finditer(body.text) if "f" in prefix else ():
            is_brace = field["code"] is None
            parts.append(literal(body.slice(position, field.start() + is_brace)))
            if not is_brace:
                value = read_expression(body.group(field, "code"))
                parts.append(
                    Operation(body.group(field), "" if field["rest"] else "concat", [value])
                )
            position = field.end()
        parts.append(literal(body.slice(position)))
    if all(isinstance(part, Constant) for part in parts):
        return Constant(at, join(part.at for part in parts))
    return Operation(at, "concat", parts)


def name_of(node: ast.expr | None) -> str:
    """Return what a target or a key is called: `x`, `self.x`, `env["x"]` and `"x"` are all x."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
    return ""
