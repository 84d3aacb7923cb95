"""Evaluating statements, along each path that the environment leaves open."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from msgspec import structs

from relcon.buildfiles.environment import MACHINE, Environment, Question
from relcon.buildfiles.expressions import Expressions, Fork, TooLarge, Undecided
from relcon.buildfiles.operations import Crash
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    CompileStep,
    Default,
    Expression,
    For,
    ForToolkit,
    Function,
    If,
    Included,
    Jump,
    Keyword,
    Name,
    Run,
    Statement,
    While,
    nearest_pin,
    walk,
)
from relcon.buildfiles.values import Text, Unknown, Value, to_items, to_text, unknown
from relcon.buildfiles.versions import holds_toolkit, is_toolkit, part_of_toolkit

MAX_PATHS = 64
MAX_STEPS = 100_000
"""Statements on one path."""
MAX_TURNS = 100
"""Of a `while` loop."""
MAX_DEPTH = 40
"""Calls within calls, and lazy variables within lazy variables."""

_ASKS_THE_CPU = re.compile(r"\W*(shell )?uname -m\W*|platform\.machine\(\)")

Variable: TypeAlias = tuple[object, str]
"""A scope and a name. A command's arguments count as a variable: their expression, and no name."""


@dataclass(frozen=True)
class Use:
    """The value that a variable has when a build runs, or when its scope ends."""

    variable: Variable
    value: Value
    through: tuple[Expression, ...]
    """The expressions that made it so."""


@dataclass(eq=False)
class Trace:
    """One path through a program."""

    assumed: Mapping[Undecided, bool]
    uses: list[Use] = field(default_factory=list)
    reads: dict[Expression, Value] = field(default_factory=dict)
    """What each variable in an expression stood for."""
    by_toolkit: set[Expression | Jump] = field(default_factory=set)
    """What was reached because of the toolkit."""
    failure: Jump | None = None

    @property
    def got_through(self) -> bool:
        return bool(self.uses) and not self.failure


@dataclass(frozen=True, eq=False)
class Paths:
    traces: tuple[Trace, ...]
    complete: bool
    """False if there are more than `MAX_PATHS`."""
    answers: Mapping[Question, bool | None]
    """What the environment was asked."""
    given: Mapping[str, Value]
    """Which of its variables were read."""

    @property
    def has_uses(self) -> bool:
        return any(trace.uses for trace in self.traces)

    @property
    def asks_toolkit(self) -> bool:
        return any(question.asks_toolkit for question in self.answers)


@dataclass(eq=False)
class Program:
    """Statements, with the variables whose uses are wanted."""

    body: Sequence[Statement]
    watched: Collection[Variable] | None = None
    """None for all of them."""
    unset: Collection[str] = ()
    """The variables that the caller is taken not to set. Any other may have any value."""
    stops_at_a_use: bool = False
    """No other path is followed once one has got through with a use."""
    _known: list[Paths] = field(default_factory=list, init=False)

    def run(self, environment: Environment) -> Paths:
        """Follow every path. Environments that the program cannot tell apart share the result."""
        for paths in self._known:
            if all(environment.answer(q) is answer for q, answer in paths.answers.items()) and all(
                environment.value(name) == value for name, value in paths.given.items()
            ):
                return paths
        traces: list[Trace] = []
        answers: dict[Question, bool | None] = {}
        given: dict[str, Value] = {}
        pending: list[dict[Undecided, bool]] = [{}]
        while pending and len(traces) < MAX_PATHS and not self._has_enough(traces):
            path = _Path(self, environment, assumed := pending.pop())
            try:
                traces.append(path.follow())
            except Fork as fork:
                pending += [assumed | {fork.test: True}, assumed | {fork.test: False}]
            answers |= path.answers
            given |= path.given
        self._known.append(Paths(tuple(traces), not pending, answers, given))
        return self._known[-1]

    def _has_enough(self, traces: Sequence[Trace]) -> bool:
        return self.stops_at_a_use and any(trace.got_through for trace in traces[-1:])


def evaluate(node: Expression, environment: Environment) -> Value:
    """Return an expression's value. It is unknown if the paths disagree."""
    paths = Program([Run(node.at, node)]).run(environment)
    first, *others = [use.value for trace in paths.traces for use in trace.uses] or [None]
    agree = paths.complete and all(other == first for other in others)
    return first if agree else unknown(node.at, node.at.text)


def decide(node: Expression, environment: Environment) -> bool | Undecided:
    """Return whether a test holds, or else the first part of it that is undecided."""
    try:
        return _Path(Program(()), environment, {}).test(node)
    except Fork as fork:
        return fork.test


def questions_in(test: Expression) -> list[Question]:
    """Return what a test asks about the build."""
    path = _Path(Program(()), Environment(), {})
    with suppress(Fork):
        path.test(test)
    return list(path.answers)


@dataclass(frozen=True)
class _Slot:
    value: Value
    through: tuple[Expression, ...] = ()
    by_toolkit: bool = False
    lazy: "tuple[Assign, _Slot | None] | None" = None
    """The statement to evaluate at each use, and what the variable was before it."""


@dataclass
class _Frame:
    scope: object
    is_call: bool = False
    doubts: int = 0
    """How many undecided tests there had been when it began."""
    slots: dict[str, _Slot] = field(default_factory=dict)
    deferred: list[Block] = field(default_factory=list)


class _Leave(Exception):
    def __init__(self, jump: Jump) -> None:
        self.jump = jump


class _Path(Expressions):
    """One run of a program, with an assumed answer for each undecided test met so far."""

    def __init__(
        self, program: Program, environment: Environment, assumed: Mapping[Undecided, bool]
    ) -> None:
        super().__init__(environment, assumed)
        self.given: dict[str, Value] = {}
        self._program, self._trace = program, Trace(assumed)
        self._frames = [_Frame(None)]
        self._functions: dict[str, Function] = {}
        self._pin: str | None = None
        self._by_toolkit = False
        self._steps = 0

    def follow(self) -> Trace:
        """Run the program. Raises `Fork` at an undecided test that has no assumed answer."""
        try:
            self._statements(self._program.body)
        except _Leave as leave:
            self._trace.failure = leave.jump
        except Crash:
            self._trace.uses.clear()
        return self._trace

    def read(self, node: Name | Default) -> Value:
        applies = node.applies if isinstance(node, Default) else ""
        value = self.given[node.name] = self.environment.value(node.name)
        is_fixed = node.name in self.environment.overrides and node.name not in self._program.unset
        if applies != "not given" and not is_fixed and (slot := self._slot(node.name)):
            value = self._content(node.name, slot)
        else:
            self.toolkit_reads += value is not None and holds_toolkit(node.name.rpartition(".")[2])
            is_unset = node.name in self._program.unset or node.name in self.environment.variables
            if value is None and not (is_unset or (applies and self.environment.takes_defaults)):
                value = named(unknown(node.at, variable=node.name), node.name)
        is_missing = not to_text(value).text if applies == "empty" else value is None
        if isinstance(node, Default) and is_missing:
            return self.arm(node.value, self.toolkit_reads)
        self._trace.reads[node] = value
        return value

    def write(self, name: str, value: Value) -> None:
        self._frames[-1].slots[name] = _Slot(value, tuple(self.used))

    def arm(self, node: Expression, toolkit_reads: int) -> Value:
        if self._by_toolkit or self.toolkit_reads > toolkit_reads:
            self._trace.by_toolkit.add(node)
        self.used.append(node)
        return self.value(node)

    def call(self, node: Call) -> Value:
        if _ASKS_THE_CPU.fullmatch(node.at.text):
            machine = self.given[MACHINE] = self.environment.value(MACHINE)
            if machine:
                return machine
        arguments = [self.value(argument) for argument in node.arguments]
        result = unknown(node.at, *self.about(node, *arguments))
        function = self._functions.get(node.function)
        if not function or len(self._frames) > MAX_DEPTH:
            return result
        if any(f.scope is function.scope and f.doubts < self.doubts for f in self._frames):
            return result  # It calls itself under an undecided test, and so might never end.
        pairs = list(zip(node.arguments, map(_as_given, arguments), strict=True))
        in_order = [value for argument, value in pairs if not isinstance(argument, Keyword)]
        given = {argument.name: value for argument, value in pairs if isinstance(argument, Keyword)}
        given |= zip(function.parameters, in_order, strict=False)
        given[function.rest] = tuple(in_order[len(function.parameters) :])
        with self._frame(_Frame(function.scope, is_call=True, doubts=self.doubts)) as frame:
            for name in (*function.parameters, function.rest, *function.optional):
                missing = None if name in function.optional else unknown(node.at)
                self.write(name, named(given.get(name, missing), name))
            used = self.used
            self._body(function.body, "return", "exit")
            self.used = used
            slot = frame.slots.get(node.result or node.function)
        return self._content(node.function, slot) if slot else result

    def _slot(self, name: str) -> _Slot | None:
        return next((f.slots[name] for f in reversed(self._frames) if name in f.slots), None)

    def _content(self, name: str, slot: _Slot) -> Value:
        self.used += slot.through
        self.toolkit_reads += slot.by_toolkit
        if not slot.lazy:
            return slot.value
        statement, earlier = slot.lazy
        if len(self._frames) > MAX_DEPTH * 10:
            return unknown(statement.at, name)
        unset = _Slot(None if name in self._program.unset else unknown(statement.at, name))
        with self._frame(_Frame(None, slots={name: earlier or unset})):
            return named(self.value(statement.value), name)

    @contextmanager
    def _frame(self, frame: _Frame) -> Iterator[_Frame]:
        self._frames.append(frame)
        try:
            yield frame
        finally:
            self._frames.pop()

    def _body(self, body: Sequence[Statement], *ends: str) -> str:
        """Run statements until one of these kinds of jump. Returns that kind, if there was one."""
        by_toolkit = self._by_toolkit
        try:
            self._statements(body)
        except _Leave as leave:
            if leave.jump.kind not in ends:
                raise
            return leave.jump.kind
        finally:
            self._by_toolkit = by_toolkit
        return ""

    def _statements(self, body: Sequence[Statement]) -> None:
        for statement in body:
            self._steps += 1
            if self._steps > MAX_STEPS:
                raise TooLarge(statement.at, f"takes more than {MAX_STEPS:,} steps to evaluate")
            self.used = []
            match statement:
                case Assign() | Run() | CompileStep() | Jump():
                    self._simple(statement)
                case If():
                    self._if(statement)
                case For():
                    self._for(statement)
                case While():
                    self._while(statement)
                case Block():
                    self._block(statement)
                case Included():
                    self._body(statement.body, "return")
                case Function():
                    self._functions[statement.name] = statement
                case ForToolkit():
                    outer, self._pin = self._pin, nearest_pin(self._pin, statement)
                    try:
                        self._statements(statement.body)
                    finally:
                        self._pin = outer

    def _simple(self, statement: Assign | Run | CompileStep | Jump) -> None:
        reads = self.toolkit_reads
        if self._pin:
            at = statement.at.reading(f"CUDA == {self._pin}")
            if not self.settled(self.ask(at, [Question(("CUDA",), "like", self._pin)])):
                return
        if isinstance(statement, Assign):
            self._assign(statement, reads)
        elif isinstance(statement, Run):
            value = self.arm(statement.value, reads)
            self._record((statement.value, ""), _Slot(value, tuple(self.used)))
        elif isinstance(statement, CompileStep):
            for frame in list(self._frames):
                self._observe(frame)
        else:
            if self._by_toolkit or self._pin:
                self._trace.by_toolkit.add(statement)
            raise _Leave(statement)

    def _assign(self, statement: Assign, reads: int) -> None:
        name, earlier = statement.name, self._slot(statement.name)
        extends_a_value = statement.layout.replaces and earlier and not earlier.lazy
        if statement.lazy and not extends_a_value:
            if self._by_toolkit or self._pin:
                self._trace.by_toolkit.add(statement.value)
            slot = _Slot(None, (statement.value,), lazy=(statement, earlier))
        else:
            slot = _Slot(named(self.arm(statement.value, reads), name), tuple(self.used))
        frame = self._frames[-1]
        if statement.reach == "caller":
            frame = self._frames[-2:][0]
        elif statement.reach == "global":
            frame = next(f for f in reversed(self._frames) if not f.is_call or name in f.slots)
        by_toolkit = self._by_toolkit or self.toolkit_reads > reads
        frame.slots[name] = replace(slot, by_toolkit=by_toolkit)

    def _if(self, statement: If) -> None:
        reads, by_toolkit = self.toolkit_reads, self._by_toolkit
        verdict = self.test(statement.test)
        if isinstance(verdict, Undecided) and statement.harmless:
            for arm in (statement.body, statement.otherwise):
                self._body(arm, "return", "exit")
            return
        taken, other = statement.body, statement.otherwise
        if not self.settled(verdict):
            taken, other = other, taken
        self._by_toolkit |= self.toolkit_reads > reads
        self._statements(taken)
        if self._by_toolkit:  # What the other arm would have set depends on the toolkit too.
            for each in other:
                if isinstance(each, Assign) and (slot := self._frames[-1].slots.get(each.name)):
                    self._frames[-1].slots[each.name] = replace(slot, by_toolkit=True)
        if not (other and isinstance(other[-1], Jump)):
            self._by_toolkit = by_toolkit

    def _for(self, loop: For) -> None:
        """Run a loop. Where its items are unknown, one turn stands for them all."""
        items = to_items(_as_given(self.arm(loop.value, self.toolkit_reads), loop.name))
        through = tuple(self.used)
        for item in items:
            self._frames[-1].slots[loop.name] = _Slot(named(item, loop.name), through)
            if self._body(loop.body, "break", "continue") == "break":
                break
        self._record((loop.value, loop.name), _Slot(items, through))

    def _while(self, loop: While) -> None:
        """Run a loop. Where its test is undecided, one turn stands for the rest."""
        # In a `while true`, as over a script's options, the tests inside say when it ends.
        ends_inside = not any(isinstance(node, Name | Call) for node in walk(loop.test))
        for _ in range(MAX_TURNS):
            doubts = self.doubts
            if (verdict := self.test(loop.test)) is False:
                return
            is_unknown = verdict is not True or self.doubts > doubts
            is_over = self._body(loop.body, "break", "continue") == "break"
            if is_over or is_unknown or (ends_inside and self.doubts > doubts):
                return

    def _block(self, block: Block) -> None:
        if block.deferred:
            body = [ForToolkit(block.at, self._pin, block.body)] if self._pin else block.body
            self._frames[-1].deferred.append(replace(block, body=body, deferred=False))
            return
        with self._frame(_Frame(block.scope)) as frame:
            if self._body(block.body, "return", "exit") != "exit":
                self._statements(frame.deferred)
                self._observe(frame)

    def _observe(self, frame: _Frame) -> None:
        for name, slot in list(frame.slots.items()) if not frame.is_call else ():
            self._record((frame.scope, name), slot)

    def _record(self, variable: Variable, slot: _Slot) -> None:
        if self._program.watched is None or variable in self._program.watched:
            self.used = []
            value = self._content(variable[1], slot)
            while isinstance(value, dict):
                value = self.lookup(value, unknown(Text(""), "CUDA"))
            self._trace.uses.append(Use(variable, value, tuple(dict.fromkeys(self.used))))


def named(value: Value, name: str) -> Value:
    """Return the value of a variable. An unknown one remembers the name, which may explain it."""
    if not isinstance(value, Unknown):
        return value
    about = (name, *value.about[:7])
    part = None if value.formula else part_of_toolkit(about)
    return structs.replace(
        value, about=about, formula=("$toolkit", part) if part else value.formula
    )


def _as_given(value: Value, name: str = "") -> Value:
    """Return an argument, or the items of a loop. A toolkit among them stands for the build's."""
    names_toolkits = any(is_toolkit(to_text(item).text) for item in to_items(value))
    if isinstance(value, Unknown) or not (names_toolkits or holds_toolkit(name)):
        return value
    return unknown(to_text(value), "cuda version")
