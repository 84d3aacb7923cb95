"""Python, and the Starlark of Bazel's files. The code is parsed, never run."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from relcon.buildfiles import infix
from relcon.buildfiles.languages import shell
from relcon.buildfiles.pyscopes import Scopes
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    PLAIN,
    Assign,
    Call,
    Choice,
    Compare,
    Constant,
    Default,
    Each,
    Expression,
    For,
    Function,
    If,
    Jump,
    Keyword,
    Logic,
    Name,
    Operation,
    Relation,
    Run,
    Statement,
    StatementLayout,
    While,
    concat,
    constant,
    idle,
    literal,
    pinned,
)
from relcon.buildfiles.templates import PASTED, replacement
from relcon.buildfiles.values import Number, Text, join
from relcon.buildfiles.versions import toolkit_of_function

FILES = r"\.(py|bzl|bazel)|(^|/)(?-i:BUILD|WORKSPACE|SConstruct)"
SHEBANG = "python"

_SPEAKS = re.compile(
    r"print\w*|log\w*|debug|info|warn\w*|error|exception|critical|exit|fail|skip\w*|assert\w*"
    r"|\w+Error|parametrize|search|match|compile|sub|patch"
)
_FAILS = re.compile(r"raise\b|(sys\.)?exit\([^0)]")
_STRING = re.compile(
    r"""\#.*|(?P<prefix>[a-zA-Z]{0,2})(?P<quote>'''|\"\"\"|["'])(?P<body>(?s:\\.|.)*?)(?P=quote)"""
)
_FIELD = re.compile(r"\{\{|\}\}|\{(?P<code>[^{}!:]*)(?P<rest>(?:[^{}]|\{[^{}]*\})*)\}")
_PAIR = re.compile(r"""\(\s*["']compute_\w+["']\s*,\s*["'](sm|compute)_\w+["']\s*\)""")
_OF_ARCHS = re.compile(r"(?i)arch(e?s|itectures|_?list)|capabilities|gencode|(?<![a-z])sms")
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
_ON_ITSELF = {"copy": "chain", "lower": "lower", "upper": "upper"}
_IN_PLACE = {"sort": "sorted", "reverse": "reversed", "pop": ""}


def parse(text: Text) -> Sequence[Statement]:
    module = PythonTree(text)
    return _Reader(module).body(module.root.body, "")


def embedded(text: Text) -> Sequence[Statement]:
    """Read a workflow's step, in which `${{ ... }}` may stand for a piece of the code."""
    with suppress(Unparsable):
        return parse(text)
    return parse(text.without(PASTED, "pasted"))


def expression(text: Text) -> Expression:
    """Read one expression, as a template or a conda selector has it."""
    with suppress(Unparsable):
        match (module := PythonTree(text.strip())).root.body:
            case [ast.Expr(value=value)]:
                return _Reader(module).expression(value)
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


class _Reader:
    def __init__(self, module: PythonTree) -> None:
        self._at, self._scopes = module.at, Scopes(module.root)

    def body(self, nodes: Sequence[ast.stmt], function: str) -> list[Statement]:
        statements: list[Statement] = []
        for index, node in enumerate(nodes):
            option = _appended(nodes[index - 1]) if index else None
            if option and option.value in ("-gencode", "--generate-code") and _appended(node):
                statements[-1] = self._flag(nodes[index - 1], node)
            else:
                statements += (own := list(self._statement(node, function)))
                statements += self._side_effects(node, own)
        return statements

    def _side_effects(self, node: ast.stmt, own: Sequence[Statement]) -> Iterator[Statement]:
        """Make unknown what a statement changes in passing, as `x = archs.pop()` does."""
        modelled = {each.name for each in own if isinstance(each, Assign)}
        for name in (each for each in self._scopes.changed_by(node) if each not in modelled):
            at = self._at(node)
            yield Assign(at, name, Operation(at, "", [Name(at.slice(0, 0), name)]))

    def _statement(self, node: ast.stmt, function: str) -> Iterator[Statement]:
        at = self._at(node)
        match node:
            case ast.Assign(targets=targets, value=value):
                for target, each in (pair for whole in targets for pair in _pairs(whole, value)):
                    layout = _layout(each, at if each is value else None)
                    yield from self._bound(target, self.expression(each), layout)
            case ast.AnnAssign(target=target, value=ast.expr() as value):
                yield from self._bound(target, self.expression(value), _layout(value, at))
            case ast.AugAssign(target=target, op=operator, value=value):
                added, name = self.expression(value), _name(target)
                own = Name(at.slice(0, 0), name)
                sign = Text.at(at.source, self._at(target).end, added.at.start).reading(" = ")
                layout = _layout(value, at, sign if isinstance(operator, ast.Add) else None)
                yield Assign(added.at, name, _binary(at, operator, own, added), layout)
            case ast.Delete(targets=[ast.Subscript(value=owner, slice=key)]) if _name(owner):
                parts = [Name(at.slice(0, 0), _name(owner)), self.expression(key)]
                yield Assign(at, _name(owner), Operation(at, "drop", parts))
            case ast.Return(value=value):
                yield from self._result(function, value) if value else ()
                yield Jump(at, "return")
            case ast.Break() | ast.Continue():
                yield Jump(at, "break" if isinstance(node, ast.Break) else "continue")
            case _ if _FAILS.match(at.text):
                yield Jump(at, "fail")
            case ast.Expr(value=ast.Call() as call):
                yield self._effect(at, call)
            case _:
                yield from self._compound(node, function) or [idle(at)]

    def _compound(self, node: ast.stmt, function: str) -> Sequence[Statement]:
        at = self._at(node)
        match node:
            case ast.If(test=test, body=body, orelse=orelse):
                arms = self.body(body, function), self.body(orelse, function)
                return [If(at, self.expression(test), *arms)]
            case ast.FunctionDef(name=name, body=body) | ast.ClassDef(name=name, body=body):
                listed = getattr(node, "args", None)
                parameters = [each.arg for each in listed.args] if listed else []
                defaults = list(self._defaults(name, listed)) if listed else []
                inside = pinned(at, toolkit_of_function(name), [*defaults, *self.body(body, name)])
                self._scopes.mark_globals(node, inside)
                return [Function(at, name, inside, parameters, optional=[d.name for d in defaults])]
            case ast.For(target=target, iter=values, body=body, orelse=orelse):
                items, name = self.expression(values), _name(target) or "$item"
                unpacked = [] if _name(target) else self._bound(target, Name(at.slice(0, 0), name))
                inside = [*unpacked, *self.body(body, function)]
                finished = Operation(at.reading("the loop ends without a break"), "")
                last = [If(at.slice(0, 0), finished, self.body(orelse, function))] if orelse else []
                return [For(items.at, name, items, inside, _layout(values)), *last]
            case ast.While(test=test, body=body):
                return [While(at, self.expression(test), self.body(body, function))]
            case ast.Match(subject=subject, cases=cases):
                rest: list[Statement] = []
                for case in reversed(cases):
                    fits = self._pattern(subject, case.pattern)
                    if case.guard:
                        fits = Logic(fits.at, "and", [fits, self.expression(case.guard)])
                    rest = [If(at.slice(0, 0), fits, self.body(case.body, function), rest)]
                return rest
            case ast.With(body=body):
                return self.body(body, function)
            case ast.Try(body=body, handlers=handlers, orelse=orelse, finalbody=last):
                # Either the whole body runs, or it fails at once.
                rest = self.body([*body, *orelse], function)
                for arm in (self.body(handler.body, function) for handler in handlers):
                    if any(isinstance(statement, Assign) for statement in arm):
                        rest = [If(at.slice(0, 0), Operation(at.reading("except"), ""), arm, rest)]
                return [*rest, *self.body(last, function)]
        return []

    def _defaults(self, function: str, listed: ast.arguments) -> Iterator[Assign]:
        """Yield the defaults of those parameters that may be lists."""
        for parameter, node in zip(listed.args[::-1], listed.defaults[::-1], strict=False):
            at, name, position = self._at(node), parameter.arg, listed.args.index(parameter)
            may_be_list = _OF_ARCHS.search(name) and re.search(r"\d", at.text)
            if may_be_list and not self._scopes.is_given(function, position, name):
                value = Default(at, name, self.expression(node))
                yield Assign(at, name, value, _layout(node))

    def _pattern(self, subject: ast.expr, pattern: ast.pattern) -> Expression:
        value, at = self.expression(subject), self._at(pattern)
        match pattern:
            case ast.MatchOr(patterns=patterns):
                tests = [self._pattern(subject, each) for each in patterns]
                return Logic(at.reading(" or ".join(test.at.text for test in tests)), "or", tests)
            case ast.MatchValue(value=wanted):
                return Compare(
                    at.reading(f"{value.at.text} == {at.text}"),
                    "==",
                    value,
                    self.expression(wanted),
                )
        return Constant(at.reading("True"), True) if at.text == "_" else Operation(at, "")

    def _bound(
        self, target: ast.expr, value: Expression, layout: StatementLayout = PLAIN
    ) -> Iterator[Statement]:
        if isinstance(target, ast.Starred):
            yield from self._bound(target.value, Operation(value.at, "", [value]))
        elif isinstance(target, ast.Tuple | ast.List):
            for index, each in enumerate(target.elts):
                at = value.at.reading(f"{value.at.text}[{index}]")
                yield from self._bound(
                    each, Operation(at, "index", [value, constant(at, str(index))])
                )
        elif name := _name(target):
            yield Assign(value.at, name, value, layout)
        else:  # An item of a table, which relcon does not follow.
            yield Run(value.at, value)
            name = _name(getattr(target, "value", None))
            yield Assign(
                value.at, name, Operation(value.at, "", [Name(value.at.slice(0, 0), name)])
            )

    def _result(self, function: str, node: ast.expr) -> Iterator[Statement]:
        value = self.expression(node)
        if isinstance(node, ast.Tuple) and all(isinstance(each, ast.Name) for each in node.elts):
            value = Operation(value.at, "")  # Several results, and not one list made of them.
        yield Assign(value.at, function, value, _layout(node))

    def _effect(self, at: Text, call: ast.Call) -> Statement:
        """Read a call that is a statement. It may change a list in place."""
        method, name = _name(call.func), _name(getattr(call.func, "value", None))
        own, arguments = Name(at.slice(0, 0), name), list(map(self.expression, call.args))
        match method, arguments:
            case "putenv" | "setenv" | "setdefault", [_, value] if key := _name(call.args[0]):
                given = Default(at, key, value) if method == "setdefault" else value
                return Assign(value.at, key, given)
            case "append" | "add" | "insert" | "remove" | "discard", [*_, item] if name:
                items = Operation(item.at, "list", [item])
                parts: list[Expression] = [own, items]
                parts = _inserted(own, arguments[0], items) if method == "insert" else parts
                operation = {"remove": "remove", "discard": "without"}.get(method, "chain")
                value = Operation(at, operation, [own, item] if method == "remove" else parts)
                return Assign(item.at, name, value, _repeated(at, item.at))
            case "extend" | "update", [more] if name:
                return Assign(
                    more.at, name, Operation(at, "add", [own, more]), _layout(call.args[0], at)
                )
            case "pop", [] | [Constant(value=Number())] if name:
                position = arguments[0] if arguments else constant(at, "-1")
                return Assign(at, name, Operation(at, "drop", [own, position]))
            case "clear", [] if name:
                return Assign(at, name, Operation(at, "list"))
            case _ if name and method in _IN_PLACE:
                return Assign(
                    at, name, Operation(at, "" if call.keywords else _IN_PLACE[method], [own])
                )
            case "system", [Constant(value=Text() as command)]:
                return shell.embedded(command)
        return idle(at) if _SPEAKS.fullmatch(method) else Run(at, self.expression(call))

    def _flag(self, option: ast.stmt, value: ast.stmt) -> Statement:
        """Read `flags.append("-gencode")` and the call that follows with its value, as one."""
        items = [self.expression(item) for item in map(_appended, (option, value)) if item]
        whole = self._at(option, value)
        at, name = (
            Text.at(whole.source, items[0].at.start, items[1].at.end),
            re.findall(r"(\w+)\.append", whole.text)[0],
        )
        grown = Operation(at, "chain", [Name(at.slice(0, 0), name), Operation(at, "list", items)])
        return Assign(at, name, grown, _repeated(whole, at))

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
                return _binary(at, operator, self.expression(left), self.expression(right))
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
            ) if _name(loop.target):
                item = self.expression(node.elt)
                for test in loop.ifs:
                    item = Choice(item.at, self.expression(test), item, constant(at, None))
                return Each(at, _name(loop.target), self.expression(loop.iter), item)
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
        if relation == "in" and _name(right) == "environ":
            return Compare(at, "defined", Name(self._at(left), _name(left)), negated=negated)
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
        if _name(node).isidentifier() and not isinstance(node.value, ast.Dict):
            return Name(at, _name(node))
        return Operation(at, "index", [value, self.expression(node.slice)])

    def _call(self, at: Text, node: ast.Call) -> Expression:
        function, arguments = _name(node.func), list(map(self.expression, node.args))
        owner = self._at(node.func).text.rpartition(".")[0]
        if function == "getenv" or (function == "get" and "env" in owner):
            if node.args and isinstance(node.args[0], ast.Constant):
                name = _name(node.args[0])
                return Default(at, name, arguments[1]) if arguments[1:] else Name(at, name)
        elif function == "map" and len(arguments) == 2 and _name(node.args[0]) == "int":
            return Operation(at, "integers", arguments[1:])
        elif function in _ONE_ARGUMENT and len(arguments) == 1 and not node.keywords:
            return Operation(at, _ONE_ARGUMENT[function], arguments)
        elif isinstance(node.func, ast.Attribute) and not node.keywords:
            subject = self.expression(node.func.value)
            if known := _method(at, function, subject, arguments):
                return known
            arguments += [] if isinstance(subject, Name) else [subject]
        for keyword in node.keywords:
            is_option = keyword.arg == "default" and node.args
            name = _name(node.args[-1]).lstrip("-") if is_option else keyword.arg or ""
            value = self.expression(keyword.value)
            arguments += [] if name == "choices" else [Keyword(value.at, name, value)]
        return (
            Operation(at, "")
            if _SPEAKS.fullmatch(function)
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
            return Operation(
                at, "substitute", [subject, constant(at, r"^\s+|\s+$"), constant(at, "")]
            )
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
        case "version_compare", [Constant(value=Text() as bound)]:  # Meson's.
            sign = bound.text.rstrip("0123456789. ")
            relation, _, negated = _VERSIONS.get(sign, _VERSIONS["=="])
            wanted = literal(bound.slice(len(sign)).strip())
            return Compare(at, relation, subject, wanted, "version", negated)
        case _, [] if name in _ON_ITSELF:
            return Operation(at, _ON_ITSELF[name], [subject])
    return None


def _binary(at: Text, operator: ast.operator, left: Expression, right: Expression) -> Expression:
    match operator, left, right:
        case ast.Mod(), Constant(value=Text() as template), _:
            return infix.formatted(at, template, r"%(?:\((\w+)\))?[sd]", _items(right))
        case ast.Sub(), _, Operation(name="list" | "unique"):
            return Operation(at, "without", [left, right])
    return Operation(at, _OPERATORS.get(type(operator), ""), [left, right])


def _inserted(own: Expression, position: Expression, items: Expression) -> list[Expression]:
    if position.at.text == "0":
        return [items, own]
    end = constant(own.at, None)
    head, tail = (Operation(own.at, "slice", [own, *b]) for b in ([end, position], [position, end]))
    return [head, items, tail]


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
                value = expression(body.group(field, "code"))
                parts.append(
                    Operation(body.group(field), "" if field["rest"] else "concat", [value])
                )
            position = field.end()
        parts.append(literal(body.slice(position)))
    if all(isinstance(part, Constant) for part in parts):
        return Constant(at, join(part.at for part in parts))
    return Operation(at, "concat", parts)


def _layout(
    value: ast.expr, statement: Text | None = None, replaces: Text | None = None
) -> StatementLayout:
    nodes = (value, *(getattr(value, side, None) for side in ("left", "right", "body")))
    is_sequence = any(isinstance(node, ast.List | ast.Tuple | ast.Set) for node in nodes)
    return StatementLayout(
        ", " if is_sequence else "", replaces, statement and statement.reading("")
    )


def _repeated(statement: Text, item: Text) -> StatementLayout:
    """Return the layout of `x.append(item)`, where another item takes another statement."""
    lead = statement.source.text[statement.source.line_start(statement.start) : item.start]
    return StatementLayout(f"){statement.source.newline}{lead}", erased=statement.reading(""))


def _name(node: ast.expr | None) -> str:
    """Return what a target or a key is called: `x`, `self.x`, `env["x"]` and `"x"` are all x."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
    return ""


def _pairs(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Take `a, b = x, y` apart, unless a value reads a variable that the statement sets."""
    match target, value:
        case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
            read = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
            if read.isdisjoint(map(_name, targets)):
                return list(zip(targets, values, strict=True))
    return [(target, value)]


def _appended(statement: ast.stmt) -> ast.Constant | None:
    """Return the literal, if the statement is `x.append("text")`."""
    match statement:
        case ast.Expr(
            value=ast.Call(func=ast.Attribute(attr="append"), args=[ast.Constant() as text])
        ):
            return text
    return None
