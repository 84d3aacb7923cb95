"""Python, and the Starlark of Bazel's files. The code is parsed, never run."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from relcon.buildfiles.languages import shell
from relcon.buildfiles.languages.python.expressions import (
    SPEAKS,
    ExpressionReader,
    PythonTree,
    binary,
    name_of,
)
from relcon.buildfiles.languages.python.scopes import Scopes
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    PLAIN,
    Assign,
    Compare,
    Constant,
    Default,
    Expression,
    For,
    Function,
    If,
    Jump,
    Logic,
    Name,
    Operation,
    Run,
    Statement,
    StatementLayout,
    While,
    constant,
    idle,
    made_unknown,
    negation,
    nested,
    pinned,
)
from relcon.buildfiles.templates import PASTED
from relcon.buildfiles.values import Number, Text
from relcon.buildfiles.versions import toolkit_of_function

FILES = r"\.(py|bzl|bazel)|(^|/)(?-i:BUILD|WORKSPACE|SConstruct)"
SHEBANG = "python"
_FAILS = re.compile(r"raise\b|(sys\.)?exit\([^0)]")
_OF_ARCHS = re.compile(r"(?i)arch(e?s|itectures|_?list)|capabilities|gencode|(?<![a-z])sms")
_IN_PLACE = {"sort": "sorted", "reverse": "reversed", "pop": ""}


def parse(text: Text) -> Sequence[Statement]:
    module = PythonTree(text)
    return _Reader(module).body(module.root.body, "")


def embedded(text: Text) -> Sequence[Statement]:
    """Read a workflow's step, in which `${{ ... }}` may stand for a piece of the code."""
    with suppress(Unparsable):
        return parse(text)
    return parse(text.without(PASTED, "pasted"))


class _Reader(ExpressionReader):
    """Reads Python's statements into relcon's."""

    def __init__(self, module: PythonTree) -> None:
        super().__init__(module)
        self._scopes = Scopes(module.root)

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
        at, modelled = self._at(node), {each.name for each in own if isinstance(each, Assign)}
        changed = self._scopes.changed_by(node, at.text)
        return (made_unknown(at, name) for name in changed if name not in modelled)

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
                added, name = self.expression(value), name_of(target)
                own = Name(at.slice(0, 0), name)
                sign = Text.at(at.source, self._at(target).end, added.at.start).reading(" = ")
                layout = _layout(value, at, sign if isinstance(operator, ast.Add) else None)
                yield Assign(added.at, name, binary(at, operator, own, added), layout)
            case ast.Delete(targets=[ast.Subscript(value=owner, slice=key)]) if name_of(owner):
                parts = [Name(at.slice(0, 0), name_of(owner)), self.expression(key)]
                yield Assign(at, name_of(owner), Operation(at, "drop", parts))
            case ast.Return(value=value):
                yield from self._result(function, value) if value else ()
                yield Jump(at, "return")
            case ast.Break() | ast.Continue():
                yield Jump(at, "break" if isinstance(node, ast.Break) else "continue")
            case ast.Assert(test=test):
                yield If(at.slice(0, 0), negation(self.expression(test)), [Jump(at, "fail")])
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
                _mark_caught(inside if name in self._scopes.guarded else ())
                return [Function(at, name, inside, parameters, optional=[d.name for d in defaults])]
            case ast.For(target=target, iter=values, body=body, orelse=orelse):
                items, name = self.expression(values), name_of(target) or "$item"
                unpacked = (
                    [] if name_of(target) else self._bound(target, Name(at.slice(0, 0), name))
                )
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
            case ast.Try():
                return self._try(node, function)
        return []

    def _try(self, node: ast.Try, function: str) -> list[Statement]:
        """Read a `try`. Either its whole body runs, or it fails at once."""
        at, rest = self._at(node), self.body([*node.body, *node.orelse], function)
        _mark_caught(rest if self._scopes.recovers(node) else ())
        for arm in (self.body(handler.body, function) for handler in node.handlers):
            if any(isinstance(statement, Assign) for statement in arm):
                rest = [If(at.slice(0, 0), Operation(at.reading("except"), ""), arm, rest)]
        return [*rest, *self.body(node.finalbody, function)]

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
        elif (name := name_of(target)) and not name[0].isdigit():
            yield Assign(value.at, name, value, layout)
        else:  # An item of a table, which relcon does not follow.
            yield Run(value.at, value)
            yield made_unknown(value.at, name_of(getattr(target, "value", None)))

    def _result(self, function: str, node: ast.expr) -> Iterator[Statement]:
        value = self.expression(node)
        if isinstance(node, ast.Tuple) and all(isinstance(each, ast.Name) for each in node.elts):
            value = Operation(value.at, "")  # Several results, and not one list made of them.
        yield Assign(value.at, function, value, _layout(node))

    def _effect(self, at: Text, call: ast.Call) -> Statement:
        """Read a call that is a statement. It may change a list in place."""
        method, name = name_of(call.func), self._owner(call)
        own, arguments = Name(at.slice(0, 0), name), list(map(self.expression, call.args))
        match method, arguments:
            case "putenv" | "setenv" | "setdefault", [_, value] if key := name_of(call.args[0]):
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
        return idle(at) if SPEAKS.fullmatch(method) else Run(at, self.expression(call))

    def _owner(self, call: ast.Call) -> str:
        """Return what a method is called on: its name, or else its spelling."""
        owner = call.func.value if isinstance(call.func, ast.Attribute) else None
        return name_of(owner) or (self._at(owner).text if owner else "")

    def _flag(self, option: ast.stmt, value: ast.stmt) -> Statement:
        """Read `flags.append("-gencode")` and the call that follows with its value, as one."""
        items = [self.expression(item) for item in map(_appended, (option, value)) if item]
        whole = self._at(option, value)
        at = Text.at(whole.source, items[0].at.start, items[1].at.end)
        name = self._owner(next(n for n in ast.walk(option) if isinstance(n, ast.Call)))
        grown = Operation(at, "chain", [Name(at.slice(0, 0), name), Operation(at, "list", items)])
        return Assign(at, name, grown, _repeated(whole, at))


def _mark_caught(body: Sequence[Statement]) -> None:
    for jump in (each for each in nested(body) if isinstance(each, Jump)):
        jump.may_be_caught = True


def _inserted(own: Expression, position: Expression, items: Expression) -> list[Expression]:
    if position.at.text == "0":
        return [items, own]
    end = constant(own.at, None)
    head, tail = (Operation(own.at, "slice", [own, *b]) for b in ([end, position], [position, end]))
    return [head, items, tail]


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


def _pairs(target: ast.expr, value: ast.expr) -> list[tuple[ast.expr, ast.expr]]:
    """Take `a, b = x, y` apart, unless a value reads a variable that would be set before it."""
    match target, value:
        case ast.Tuple(elts=targets), ast.Tuple(elts=values) if len(targets) == len(values):
            names = list(map(name_of, targets))
            reads = ((n, node) for n, each in enumerate(values) for node in ast.walk(each))
            if not any(getattr(node, "id", None) in names[:n] for n, node in reads):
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
