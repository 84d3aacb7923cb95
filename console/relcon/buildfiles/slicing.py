"""Which statements feed a variable. Only those are evaluated, which keeps the paths few."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from enum import IntEnum

from relcon.buildfiles.evaluator import Variable, questions_in
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.syntax import (
    MATCH,
    Assign,
    Block,
    Call,
    CompileStep,
    Compound,
    Default,
    For,
    ForToolkit,
    Function,
    If,
    Name,
    Operation,
    Run,
    Statement,
    While,
    may_run,
    walk,
)


class SliceDepth(IntEnum):
    """What a slice follows. Each level adds to the one before, and so adds paths."""

    VALUES = 0
    CALLS = 1
    """The calls of the functions that set a variable."""
    TESTS = 2
    """The variables that conditions read."""


class Slice:
    """A program, cut down to the `sinks` and what feeds them.

    Assignments for which `matters` is false are left out. `bystanders` are sinks that only hand a
    value on. `checks` are failures to keep, with what their tests read.
    """

    def __init__(
        self,
        flow: Flow,
        sinks: Collection[Place],
        matters: Callable[[Place], bool],
        detail: SliceDepth,
        bystanders: Collection[Place],
        checks: Collection[Place] = (),
    ) -> None:
        self._flow, self._matters, self._detail = flow, matters, detail
        self._late: list[Statement] = []
        self._followed: set[Variable] = set()
        self._children: dict[Place, dict[Place, Statement]] = {}
        """What is kept of each compound statement, and in which form."""
        self._changing: set[Place] = set()
        """The statements that have something in them that changes a value."""
        self._bystanders, self._called = bystanders, set[Place]()
        self._alone = {place for sink in sinks for place in self._around_its_variable(sink)}
        for variable in dict.fromkeys(sink.variable for sink in sinks):
            self._follow([variable])
            if len(flow.assignments[variable]) > 1:
                for place in flow.builds.get(variable[0], ()):
                    self._keep(place, CompileStep(place.statement.at), changes=False)
        for check in checks:
            self._keep(check, check.statement, changes=True)
            if check.function and check.function not in self._alone:
                self._keep_calls(check.function)
        while self._keep_jumps():
            pass

    def statements(self) -> list[Statement]:
        root = self._flow.places[0]
        (program,) = self._rebuilt(root, root.statement)
        assert isinstance(program, Block)
        return [replace(program, body=[*program.body, *self._late])]

    def _around_its_variable(self, sink: Place) -> Iterator[Place]:
        """Yield the functions that must run by themselves, since the sink is local to them."""
        if isinstance(sink.statement, Run) or sink.variable[0] is sink.scopes[-1].scope:
            yield from (scope for scope in sink.scopes if isinstance(scope.statement, Function))

    def _follow(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            if variable not in self._followed:
                self._followed.add(variable)
                for place in filter(self._matters, self._flow.assignments.get(variable, ())):
                    self._keep(place, place.statement, changes=place not in self._bystanders)
                    self._read(place)
                    if place.function and variable[1] and variable[0] is not place.scopes[-1].scope:
                        self._keep_calls(place.function)

    def _read(self, place: Place) -> None:
        for node in place.nodes:
            if isinstance(node, Call):
                self._follow(self._flow.results(node))
            elif isinstance(node, Name | Default):
                self._follow(self._flow.visible(place, node.name))
                for outer in place.ancestors if node.name == MATCH else ():
                    if isinstance(outer.statement, If):
                        self._read(outer)

    def _keep_calls(self, function: Place) -> None:
        if function not in self._called:
            self._called.add(function)
            for caller in self._callers(function.scope_name):
                statement = caller.statement
                if isinstance(statement, Assign):
                    statement = Run(statement.at, statement.value)
                self._keep(caller, statement, changes=True)
                self._read(caller)
                if caller.function:
                    self._keep_calls(caller.function)

    def _callers(self, function: str) -> list[Place]:
        return self._flow.callers[function] if self._detail >= SliceDepth.CALLS else []

    def _keep(self, place: Place, form: Statement, *, changes: bool) -> None:
        if changes:
            self._changing.update([place, *place.ancestors])
        while parent := place.parent:
            siblings = self._children.setdefault(parent, {})
            if (is_new := place not in siblings) or form is place.statement:
                siblings[place] = form
            if not is_new:
                return
            if self._detail == SliceDepth.TESTS and isinstance(form, If | For | While):
                self._read(place)
            place, form = parent, parent.statement

    def _keep_jumps(self) -> bool:
        """Keep the jumps that may skip what is kept. Returns whether there were any new ones."""
        found = []
        for place, children in self._children.items():
            last = max(child.order for child in children)
            for jump in self._flow.jumps_out_of(place):
                if jump not in self._children.get(jump.parent or jump, ()):
                    found += [jump] if self._skips(jump, place, last) else []
        for jump in found:
            is_early_exit = not jump.function and getattr(jump.statement, "kind", "") in (
                "return",
                "exit",
            )
            self._keep(jump, jump.statement, changes=not is_early_exit)
        return bool(found)

    def _skips(self, jump: Place, out_of: Place, last: int) -> bool:
        if self._gives_up(jump):
            return False
        if getattr(jump.statement, "kind", "") != "fail":
            return jump.order < last or isinstance(out_of.statement, For | While)
        # A failure counts where it takes the place of the list, which other arms set.
        kept = self._children.get(jump.parent or jump, {})
        is_beside = out_of is not jump.parent or isinstance(out_of.statement, If)
        has_own = is_beside and any(other.in_else == jump.in_else for other in kept)
        questions = (each for test in jump.guards[-1:] for each in questions_in(test))
        is_a_default = jump.in_else or jump.pin or any(each.asks_toolkit for each in questions)
        return out_of in self._changing and bool(is_a_default) and not has_own

    def _gives_up(self, jump: Place) -> bool:
        """Tell whether it ends a function because an outside command failed: `cmd || return 1`."""
        nodes = [node for test in jump.guards[-1:] for node in walk(test)]
        calls = [node.function for node in nodes if isinstance(node, Call)]
        is_outside = calls and not any(map(self._flow.functions.get, calls))
        return bool(is_outside and re.fullmatch(r"return [1-9]\d*", jump.statement.at.text))

    def _rebuilt(self, place: Place, form: Statement) -> Iterator[Statement]:
        if not isinstance(form, Compound):
            yield form
            return
        arms: tuple[list[Statement], list[Statement]] = [], []
        for child, its_form in sorted(self._children.get(place, {}).items(), key=_order):
            arms[child.in_else].extend(self._rebuilt(child, its_form))
        if isinstance(form, If):
            yield If(form.at, form.test, *arms, harmless=place not in self._changing)
            return
        yield replace(form, body=arms[0])
        if isinstance(form, Function):
            yield from self._uncalled(place, form, arms[0])

    def _uncalled(self, place: Place, function: Function, body: list[Statement]) -> list[Statement]:
        """Run a function that the slice does not call, with unknown arguments."""
        at = function.at
        needed = (name for name in function.parameters if name not in function.optional)
        unknowns = [Assign(at, name, Operation(at.reading(name), "")) for name in needed]
        if place in self._alone:
            return [Block(at, [*unknowns, *body], deferred=True, scope=function.scope)]
        if place not in self._called or self._callers(function.name):
            return []
        given = Operation(at, "")
        call = Run(at, Call(at, function.name, [given] * (len(function.parameters) + 9)))
        run = (
            call if isinstance(body[0], ForToolkit) else If(at, may_run(at, function.name), [call])
        )
        if self._flow.callers[function.name]:  # Its callers were left out, and may come last.
            self._late.append(run)
            return []
        return [run]


def _order(item: tuple[Place, Statement]) -> int:
    return item[0].order
