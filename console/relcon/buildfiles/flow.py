"""The statements of a program, each with what is around it, and indexed by what it does."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from relcon.buildfiles.environment import Environment
from relcon.buildfiles.evaluator import Variable, decide
from relcon.buildfiles.expressions import Undecided
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    Compare,
    Compound,
    Default,
    Expression,
    For,
    ForToolkit,
    Function,
    If,
    Jump,
    Name,
    Run,
    Statement,
    While,
    constant,
    expression_of,
    nearest_pin,
    negation,
    walk,
)

_BUILDS = re.compile(
    r"""\b(pip3?\W+wheel|pip3?\W+install\b.*\W(\.(?!\w)|-e\b|--no-build-isolation)|setup\.py
        |-m\W+build|(uv|cargo|bazel|conda|docker)\W+build|cibuildwheel|maturin|[\w-]*build[\w-]*\.sh)
    | ^(\w+=\S*\s+)*(\S*/)?(cmake|make|ninja|nvcc)(?!\S)(?!\s+(-E|--version|-V|clean)\b)
    | ^(cuda_add_|add_)(library|executable)\s*\((?!.*\b(INTERFACE|IMPORTED|ALIAS)\b).*(\.cu\b|\$\{)
    | ^(\w+\.)*setup\(""",
    re.VERBOSE | re.DOTALL,
)
"""The commands that compile, and so take the variables that are set when they run."""


@dataclass(eq=False)
class Place:
    """A statement, and what is around it."""

    statement: Statement
    parent: "Place | None"
    order: int
    in_else: bool
    scopes: tuple["Place", ...]
    """The blocks and functions around it, the outermost first."""
    guards: tuple[Expression, ...]
    """The tests that must hold for it to run."""
    pin: str | None = None
    usual_toolkit: str | None = None

    @property
    def ancestors(self) -> Iterator["Place"]:
        place = self.parent
        while place:
            yield place
            place = place.parent

    @property
    def in_loop(self) -> bool:
        return any(isinstance(each.statement, For | While) for each in self.ancestors)

    @property
    def function(self) -> "Place | None":
        return next((s for s in reversed(self.scopes) if isinstance(s.statement, Function)), None)

    @property
    def variable(self) -> Variable:
        """The variable that the statement sets."""
        statement, scopes = self.statement, self.scopes
        if not isinstance(statement, Assign | For):
            return expression_of(statement), ""
        if isinstance(statement, Assign) and statement.reach == "caller":
            scopes = scopes[:-1] or scopes
        elif isinstance(statement, Assign) and statement.reach == "global":
            scopes = tuple(scope for scope in scopes if isinstance(scope.statement, Block))
        return scopes[-1].scope, statement.name

    @property
    def scope(self) -> object:
        return getattr(self.statement, "scope", None)

    @property
    def scope_name(self) -> str:
        return self.statement.name if isinstance(self.statement, Function) else ""

    @cached_property
    def nodes(self) -> list[Expression]:
        expression = expression_of(self.statement)
        return list(walk(expression)) if expression else []

    @property
    def conditions(self) -> tuple[Expression, ...]:
        """The guards, after the test for the toolkit that it is pinned to."""
        if not self.pin:
            return self.guards
        at = self.statement.at.reading(f"CUDA == {self.pin}")
        toolkit = Name(at.reading("CUDA"), "CUDA")
        return Compare(at, "like", toolkit, constant(at, self.pin)), *self.guards

    def runs(self, environment: Environment) -> bool | None:
        """Tell whether it runs, from its guards alone. None if one of them is undecided."""
        verdicts = [decide(guard, environment) for guard in self.conditions]
        if False in verdicts:
            return False
        return None if any(isinstance(verdict, Undecided) for verdict in verdicts) else True


class Flow:
    """The statements of one program, indexed by what they set and where they jump."""

    def __init__(self, program: Block) -> None:
        self.places: list[Place] = []
        self.assignments = defaultdict[Variable, list[Place]](list)
        self.functions = defaultdict[str, list[Place]](list)
        self._jumps = defaultdict[Place | None, list[Place]](list)
        self._add([program], None, False, ())

    def visible(self, place: Place, name: str) -> list[Variable]:
        """Return the variables that a name may stand for at a place."""
        variables = ((scope.scope, name) for scope in place.scopes)
        return [variable for variable in variables if variable in self.assignments]

    def results(self, call: Call) -> list[Variable]:
        functions = self.functions.get(call.function, ())
        return [(function.scope, call.result or call.function) for function in functions]

    def jumps_out_of(self, place: Place) -> list[Place]:
        return self._jumps.get(place, [])

    @cached_property
    def nodes(self) -> list[Expression]:
        return [node for place in self.places for node in place.nodes]

    @cached_property
    def names_read(self) -> set[str]:
        return {node.name for node in self.nodes if isinstance(node, Name | Default)}

    @cached_property
    def callers(self) -> dict[str, list[Place]]:
        callers: dict[str, list[Place]] = {name: [] for name in self.functions}
        for place in self.places if callers else ():
            for name in {node.function for node in place.nodes if isinstance(node, Call)}:
                callers.get(name, []).append(place)
        return callers

    @cached_property
    def builds(self) -> dict[object, list[Place]]:
        """The commands that compile, also through a function, by each scope around them."""
        found = [p for p in self.places if isinstance(p.statement, Run) and _compiles(p.statement)]
        for place in found:  # The list grows as it is read.
            if place.function:
                callers = self.callers[place.function.scope_name]
                found += (caller for caller in callers if caller not in found)
        by_scope = defaultdict[object, list[Place]](list)
        for place in (place for place in found if not place.function):
            for scope in place.scopes:
                by_scope[scope.scope].append(place)
        return by_scope

    def _add(
        self,
        body: Sequence[Statement],
        parent: Place | None,
        in_else: bool,
        guards: tuple[Expression, ...],
    ) -> None:
        scopes: tuple[Place, ...] = ()
        pin = usual = None
        if parent:
            scopes, pin, usual = parent.scopes, parent.pin, parent.usual_toolkit
            if isinstance(outer := parent.statement, Block | Function):
                scopes += (parent,)
            elif isinstance(outer, ForToolkit):
                pin, usual = nearest_pin(pin, outer), outer.toolkit if outer.usual else usual
        for statement in body:
            place = Place(statement, parent, len(self.places), in_else, scopes, guards, pin, usual)
            self._index(place)
            if isinstance(statement, If):
                self._add(statement.body, place, False, (*guards, statement.test))
                self._add(statement.otherwise, place, True, (*guards, negation(statement.test)))
                if (last := statement.body[-1:]) and getattr(last[0], "kind", "") == "return":
                    guards += (negation(statement.test),) if place.function else ()
            elif isinstance(statement, Compound):
                self._add(statement.body, place, False, guards)

    def _index(self, place: Place) -> None:
        self.places.append(place)
        match place.statement:
            case Assign() | For() | Run():
                self.assignments[place.variable].append(place)
            case Function(name=name):
                self.functions[name].append(place)
            case Jump(kind="break" | "continue"):
                loops = (p for p in place.ancestors if isinstance(p.statement, For | While))
                self._jumps[next(loops, None)].append(place)
            case Jump(kind="fail"):
                self._jumps[_ladder(place)].append(place)
            case Jump():
                self._jumps[place.scopes[-1]].append(place)


def _compiles(command: Run) -> bool:
    return bool(_BUILDS.search(command.at.text[:2000]))


def _ladder(jump: Place) -> Place | None:
    """Return the first `if` of the chain that a statement is an arm of; else what holds it."""
    place = jump.parent
    while place and place.in_else and place.parent and isinstance(place.statement, If):
        if len(getattr(place.parent.statement, "otherwise", ())) > 1:
            break
        place = place.parent
    return place
