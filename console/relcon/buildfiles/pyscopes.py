"""Which variables outside itself a Python function changes."""

import ast
from collections.abc import Iterable, Iterator, Sequence

from relcon.buildfiles.syntax import Assign, Function, Statement, nested

_IN_PLACE = {"append", "add", "insert", "extend", "update", "remove", "discard", "pop", "clear"}


class Scopes:
    def __init__(self, module: ast.Module) -> None:
        nodes = list(_own_nodes(module.body))
        self._globals = _bound(nodes)
        self._functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}

    def mark_globals(self, function: ast.stmt, body: Sequence[Statement]) -> None:
        """Let the assignments in a function's body reach the module's variables where they do."""
        if self._functions.get(getattr(function, "name", "")) is not function:
            return
        assert isinstance(function, ast.FunctionDef)
        nodes = list(_own_nodes(function.body))
        declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
        own = _bound(nodes) | {
            node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)
        }
        outer = declared | (_changed_in_place(nodes) & self._globals - own)
        inner = (each for each in body if not isinstance(each, Function))
        for statement in nested(list(inner)):
            if isinstance(statement, Assign) and statement.name in outer:
                statement.reach = "global"

    def changed_by(self, call: ast.Call) -> Iterator[str]:
        """Yield the variables that a call hands to a function which changes them in place."""
        if function := self._functions.get(getattr(call.func, "id", "")):
            changed = _changed_in_place(_own_nodes(function.body))
            for parameter, argument in zip(function.args.args, call.args, strict=False):
                if parameter.arg in changed and isinstance(argument, ast.Name):
                    yield argument.id


def _own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes of one scope, and not those of the functions and classes in it."""
    pending = list(body)
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Lambda):
            pending += ast.iter_child_nodes(node)


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _changed_in_place(nodes: Iterable[ast.AST]) -> set[str]:
    methods = (n for n in nodes if isinstance(n, ast.Attribute) and n.attr in _IN_PLACE)
    return {method.value.id for method in methods if isinstance(method.value, ast.Name)}
