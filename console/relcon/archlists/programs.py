"""The part of a build file that makes one list, as a program for the evaluator."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from relcon.archlists.model import ArchList, Site, names_in
from relcon.archlists.names import Hint, hint
from relcon.archlists.settings import TEMPLATE
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.evaluator import Paths, Program, Trace, Variable
from relcon.buildfiles.expressions import TooLarge
from relcon.buildfiles.flow import Place
from relcon.buildfiles.operations import JOINING
from relcon.buildfiles.slicing import Slice, SliceDepth
from relcon.buildfiles.syntax import (
    Block,
    Call,
    Compare,
    Constant,
    Default,
    Each,
    Expression,
    For,
    Jump,
    Logic,
    Name,
    Operation,
    walk,
)
from relcon.buildfiles.values import Number, Text, Value, to_text
from relcon.buildfiles.versions import holds_toolkit
from relcon.gpu.dialects import OF_FLAGS

_RESHAPING = {"join", "split", "words", "unique", "sorted", "reversed"}
_BY_POSITION = {"index", "slice", "drop", "first_word", "first_field"}
_OF_AN_ARCH_FLAG = re.compile(r"arch|code|sm_|compute|(?<![\w+])_?\d\d+[af]?\b|^\W*\*\W*$")


class ListProgram:
    """Evaluates one list, on only the statements that feed it."""

    def __init__(self, arch_list: ArchList) -> None:
        self._list, self._flow = arch_list, arch_list.flow
        self._sinks = [place for sink in arch_list.sinks for place in self._flow.assignments[sink]]
        self._sites: dict[Place, list[Site]] = {}
        for site in arch_list.statements:
            self._sites.setdefault(site.where, []).append(site)
        self._variables = {place.variable for place in self._sites}
        self._program = cache(self._sliced)
        self._tested = names_in(guard for site in arch_list.statements for guard in site.guards)

    def run(self, environment: Environment) -> Paths:
        """Follow every path, in as much detail as keeps their number within the limit."""
        environment = self.narrowed(environment)
        for detail in (SliceDepth.TESTS, SliceDepth.CALLS):
            with suppress(TooLarge):
                paths = self._program(detail).run(environment)
                if paths.complete and (paths.has_uses or not self._is_switched_off(detail)):
                    return paths
        return self._program(SliceDepth.VALUES).run(environment)

    def stopped_paths(self, environment: Environment) -> Sequence[Trace]:
        """Return every path, if it is sure that none gets a list past the `checks`."""
        with suppress(TooLarge):
            paths = self._checked.run(self.narrowed(environment)) if self.checks else None
            if paths and paths.complete and not any(trace.got_through for trace in paths.traces):
                return paths.traces
        return ()

    @cached_property
    def checks(self) -> dict[Place, list[Name]]:
        """The statements that end the build after a test of the list, each with what is tested."""
        failures = filter(self._ends_the_build, self._flow.places)
        tested = {p: list(self._tested_by(p, walk(p.guards[-1]))) for p in failures if p.guards}
        return {place: names for place, names in tested.items() if names}

    def _ends_the_build(self, place: Place) -> bool:
        """Tell whether it is a failure, and not one of a subshell or another target's recipe."""
        jump = place.statement
        if not isinstance(jump, Jump) or jump.kind != "fail" or jump.may_be_caught:
            return False
        blocks = {scope for scope in place.scopes if isinstance(scope.statement, Block)}
        return any(blocks <= {*site.where.scopes} for site in self._list.statements)

    def _tested_by(
        self, place: Place, test: Iterable[Expression], steps: int = 1
    ) -> Iterator[Name]:
        """Yield the lists in a test, and in what it asks about, such as the result of a search."""
        for name in (node for node in test if isinstance(node, Name)):
            for variable in self._flow.visible(place, name.name):
                if variable in self._list.holders:
                    yield name
                else:
                    for step in self._flow.assignments[variable] if steps else ():
                        yield from self._tested_by(step, step.nodes, steps - 1)

    @cached_property
    def _checked(self) -> Program:
        other_holders = self._list.holders - self._variables

        def matters(place: Place) -> bool:
            return place.variable in other_holders or self._matters(place)

        body = Slice(self._flow, self._sinks, matters, SliceDepth.TESTS, (), self.checks)
        return replace(self._program(SliceDepth.TESTS), body=body.statements(), stops_at_a_use=True)

    def narrowed(self, environment: Environment) -> Environment:
        """Return what matters of a build here, so that builds which are alike compare equal."""
        given = {
            name: _without_position(value)
            for name, value in environment.variables.items()
            if name in self._flow.names_read and name not in self._unset
            # A script may respell the toolkit's version, so that is asked of the build itself.
            if "." in name or not holds_toolkit(name)
            if not isinstance(value, Text) or value.known
        }
        return replace(environment, variables=given)

    def _is_switched_off(self, detail: SliceDepth) -> bool:
        """Tell whether no build gets to the list, as after `GPU=0`. Callers override such lines."""
        paths = self._program(detail).run(Environment())
        return paths.complete and not paths.has_uses

    def _sliced(self, detail: SliceDepth) -> Program:
        # One command that is handed the list changes nothing for the others.
        takers = [
            place
            for place in self._sinks
            if len(self._flow.assignments[place.variable]) == 1 and len(self._list.sinks) > 1
            if not any(site.role for site in self._sites[place])
        ]
        body = Slice(self._flow, self._sinks, self._matters, detail, takers).statements()
        loops = (place.statement for place in self._sinks if isinstance(place.statement, For))
        watched: list[Variable] = [(loop.value, loop.name) for loop in loops]
        return Program(body, set(watched or self._list.sinks), self._unset)

    def _matters(self, place: Place) -> bool:
        variable = place.variable
        if variable in self._variables:
            return variable not in self._list.flags or self._may_change_flags(self._sites[place])
        if variable in self._list.holders:
            return variable[1] in self._tested and variable[1] not in self._referred
        # A toolkit's version is the build's own, whatever default the file gives it.
        return not holds_toolkit(variable[1]) and variable[1] not in self._other_flags

    def _may_change_flags(self, sites: list[Site]) -> bool:
        """Tell whether a statement may add or drop an arch, and not only another flag."""
        first = sites[0]
        names = {each.name for site in sites for each in site.term.references}
        if any(site.role or site.removes for site in sites) or isinstance(first.statement, For):
            return True
        if self._flow.visible(first.where, first.name)[1:]:
            return True  # It may bring them in from the variable of that name further out.
        if first.name in names_in([first.statement.value]) and _may_cut_archs(first):
            return True
        if first.is_computed:
            return hint(first.text) >= Hint.STRONG or bool(names & self._names - {first.name})
        return first.name not in names or bool(names & self._names - {first.name})

    @cached_property
    def _names(self) -> set[str]:
        return {name for _, name in self._variables}

    @cached_property
    def _referred(self) -> set[str]:
        return {each.name for site in self._list.statements for each in site.term.references}

    @cached_property
    def _given(self) -> set[str]:
        """A build tool's variables, such as `$ENV{CUDAARCHS}`, to which the file only adds."""
        only_adds = all(s.role == "fragment" and not s.among_flags for s in self._list.sites)
        return {name for name in self._referred if only_adds and hint(name) == Hint.CERTAIN}

    @cached_property
    def _other_flags(self) -> set[str]:
        """The variables that stand beside the arch flags, and have nothing to do with them."""
        if self._list.dialect not in OF_FLAGS:
            return set()
        of_archs = (
            site
            for site in self._list.statements
            if site.removes
            or site.where.variable not in self._list.flags
            or TEMPLATE.search(site.term.text.text)
        )
        needed = {each.name for site in of_archs for each in site.term.references}
        others = self._referred - self._tested - needed
        return {name for name in others if hint(name) < Hint.WEAK}

    @cached_property
    def _unset(self) -> set[str]:
        """The variables by which a caller could replace the list. It is taken not to."""
        references = (each for site in self._list.statements for each in site.term.references)
        defaults = {each.name for each in references if isinstance(each, Default)}
        asked_about = {
            name
            for name in self._tested
            if hint(name) == Hint.CERTAIN or (hint(name) == Hint.STRONG and name in self._referred)
        }
        guards = (guard for site in self._list.statements for guard in site.guards)
        tested_if_set = names_in(guard for guard in guards if not _asks_for_a_value(guard))
        handed_over = {
            each.name
            for site in self._list.statements
            if site.only_passes_on and self._list.dialect not in OF_FLAGS
            for each in site.term.references[:1]
            if tested_if_set & {each.name, site.name} and not site.term.references[1:]
        }
        return self._names | defaults | asked_about | handed_over | self._given


@lru_cache(maxsize=8192)
def program_of(arch_list: ArchList) -> ListProgram:
    return ListProgram(arch_list)


def _asks_for_a_value(test: Expression) -> bool:
    """Tell whether a test only compares with values, and so does not ask if a variable is set."""
    if isinstance(test, Logic):
        return all(map(_asks_for_a_value, test.operands))
    if not isinstance(test, Compare) or not isinstance(test.right, Constant):
        return False
    padding = re.match(r"\W?(\w*)\$", test.left.at.text)  # As in `"x$A" = x`.
    return to_text(test.right.value).text not in ("", padding and padding[1])


def _may_cut_archs(site: Site) -> bool:
    """Tell whether a change to flags goes by position, or by a text that an arch's may contain."""
    nodes = site.where.nodes
    operations = {node.name for node in nodes if isinstance(node, Operation)} - JOINING - _RESHAPING
    if not operations and not any(isinstance(node, Each | Call) for node in nodes):
        return False
    texts = [to_text(node.value).text for node in nodes if isinstance(node, Constant)]
    texts += [site.text.replace(site.name, "")] if "" in operations else []
    return bool(operations & _BY_POSITION) or any(map(_OF_AN_ARCH_FLAG.search, texts))


def _without_position(value: Value) -> Value:
    if isinstance(value, Text):
        return (Number if isinstance(value, Number) else Text)(value.text)
    return value
