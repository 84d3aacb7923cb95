"""Which variables Python code changes besides those that it assigns in its own scope."""

import ast
import builtins
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from types import UnionType

from relcon.buildfiles.syntax import Assign, Function, Statement, nested

_IN_PLACE = re.compile(r"append|add|insert|extend|(\w+_)?update|remove|discard|pop|clear")
_MAY_CHANGE = re.compile(rf"{_IN_PLACE.pattern}|del|[-+|&*:]=")
_ENDS = re.compile(r"raise\b|(sys\.|os\._)?exit\((?!0?\))")
_CALLED = re.compile(r"(\w+)\s*\(")
_OWN_SCOPE = ast.FunctionDef | ast.ClassDef | ast.Lambda
_HOLDS_STATEMENTS = ast.If | ast.Try | ast.ExceptHandler | ast.With | ast.For | ast.While


class Scopes:
    """Answers what a module's functions and statements may change or catch."""

    def __init__(self, module: ast.Module) -> None:
        self._module, statements = module, _own_nodes(module.body, within=_HOLDS_STATEMENTS)
        self._functions = {s.name: s for s in statements if isinstance(s, ast.FunctionDef)}
        self._changes = cache(lambda function: set(_changed_in_place(_own_nodes(function.body))))

    @cached_property
    def _globals(self) -> set[str]:
        return _bound(_own_nodes(self._module.body))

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
        outer = declared | (self._changes(function) & self._globals - own)
        inner = (each for each in body if not isinstance(each, Function))
        for statement in nested(list(inner)):
            if isinstance(statement, Assign) and statement.name in outer:
                statement.reach = "global"

    def changed_by(self, statement: ast.stmt, text: str) -> list[str]:
        """Return the variables that a statement's own expressions change in place."""
        if not _MAY_CHANGE.search(text) and self._functions.keys().isdisjoint(
            _CALLED.findall(text)
        ):
            return []  # Most statements do not, and walking them is slow.
        roots = (n for n in ast.iter_child_nodes(statement) if isinstance(n, ast.expr))
        nodes = [node for root in roots for node in ast.walk(root)]
        handed = (name for n in nodes if isinstance(n, ast.Call) for name in self._handed_over(n))
        changed = {*_changed_in_place([statement, *nodes]), *handed}
        aliases = (other for name in changed for other in self._aliases.get(name, ()))
        return sorted(changed.union(a for a in aliases if self._last_read[a] > statement.lineno))

    @cached_property
    def _aliases(self) -> dict[str, set[str]]:
        """The names that `a = b` may give to one list."""
        found = defaultdict[str, set[str]](set)
        for node in ast.walk(self._module):
            match node:
                case ast.Assign(targets=[ast.Name(id=one)], value=ast.Name(id=other)):
                    found[one].add(other)
                    found[other].add(one)
        return found

    @cached_property
    def _last_read(self) -> Counter[str]:
        """The last line on which each name is read."""
        nodes = ast.walk(self._module)
        reads = (n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
        in_order = sorted((n.lineno, n.id) for n in reads)
        return Counter({name: line for line, name in in_order})

    @cached_property
    def guarded(self) -> set[str]:
        """The functions that may run inside a `try`, which would catch what they raise."""
        tries = (node for node in ast.walk(self._module) if isinstance(node, ast.Try))
        pending = [each for node in tries if self.recovers(node) for each in node.body]
        found = set[str]()
        while pending:
            calls = (node for node in ast.walk(pending.pop()) if isinstance(node, ast.Call))
            new = {getattr(call.func, "id", "") for call in calls} & self._functions.keys() - found
            found |= new
            pending += (self._functions[name] for name in new)
        return found

    def recovers(self, statement: ast.Try) -> bool:
        """Tell whether a `try` may catch what the module itself raises, and go on."""
        return any(
            not handler.type or self._raised & set(re.findall(r"\w+", ast.unparse(handler.type)))
            for handler in statement.handlers
            if not _ENDS.match(ast.unparse(handler.body[-1]))
        )

    @cached_property
    def _raised(self) -> set[str]:
        """The names of what the module may raise, and of their base classes."""
        nodes = list(ast.walk(self._module))
        raised = [getattr(n.exc, "func", n.exc) for n in nodes if isinstance(n, ast.Raise)]
        raised += (base for n in nodes if isinstance(n, ast.ClassDef) for base in n.bases)
        names = {ast.unparse(each).rpartition(".")[2] for each in raised if each}
        classes = (
            getattr(builtins, name, None) for name in (*names, "AssertionError", "SystemExit")
        )
        return names | {base.__name__ for each in classes for base in getattr(each, "__mro__", ())}

    def is_given(self, function: str, position: int, parameter: str) -> bool:
        """Tell whether the module calls a function, and each call passes this parameter."""
        calls = (node for node in ast.walk(self._module) if isinstance(node, ast.Call))
        own = [call for call in calls if getattr(call.func, "id", "") == function]
        return bool(own) and all(
            call.args[position:] or any(each.arg == parameter for each in call.keywords)
            for call in own
        )

    def _handed_over(self, call: ast.Call) -> Iterator[str]:
        """Yield the variables that a call gives to a function which changes them."""
        if function := self._functions.get(getattr(call.func, "id", "")):
            for parameter, argument in zip(function.args.args, call.args, strict=False):
                if isinstance(argument, ast.Name) and parameter.arg in self._changes(function):
                    yield argument.id


def _own_nodes(body: Iterable[ast.AST], within: type | UnionType = ast.AST) -> Iterator[ast.AST]:
    """Yield the nodes of one scope, and not those of the functions and classes in it."""
    pending = list(body)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, within) and not isinstance(node, _OWN_SCOPE):
            pending += ast.iter_child_nodes(node)


def _bound(nodes: Iterable[ast.AST]) -> set[str]:
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}


def _changed_in_place(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Attribute(value=ast.Name(id=name), attr=method) if _IN_PLACE.fullmatch(method):
                yield name
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Del()):
                yield name
            case ast.NamedExpr(target=ast.Name(id=name)):
                yield name
            case ast.AugAssign(target=ast.Name(id=name), value=ast.List()):
                yield name
