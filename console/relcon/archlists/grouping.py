"""Which statements together make up one list.

A variable that goes into another is part of that one's list. It stays a list of its own where the
taker may be for something else: it selects from it, has a vaguer name, or cannot be evaluated.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set

from relcon.archlists.filters import Filter
from relcon.archlists.model import ArchList, Site
from relcon.archlists.names import Hint, hint
from relcon.archlists.recognition import Interpretation, Recognition
from relcon.archlists.resolution import (
    asks_toolkit,
    can_follow,
    is_ever_set,
    is_garbled,
    numbers_by_path,
    numbers_ever_built,
    undecided_tests,
)
from relcon.buildfiles.evaluator import Variable
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.syntax import MATCH, For, If, Name, Operation
from relcon.buildfiles.values import Text
from relcon.gpu.dialects import OF_FLAGS

Graph = Mapping[Variable, Set[Variable]]


class Grouping:
    """Joins the assignments of one program into lists, by which variable feeds which."""

    def __init__(self, path: str, flow: Flow, recognition: Recognition) -> None:
        self._path, self._flow, self._recognition = path, flow, recognition
        self._readings = defaultdict[Variable, list[Interpretation]](list)
        for reading in recognition.readings:
            self._readings[reading.where.variable].append(reading)
        spelled = [each for each in recognition.readings if recognition.is_spelled(each)]
        self._spelled = {reading.where.variable for reading in spelled}
        self._flags = {each.where.variable for each in spelled if each.flags or each.is_template}
        self._sites: dict[Variable, list[Site]] = {}
        self._made_from = defaultdict[Variable, set[Variable]](set)
        self._loosely = defaultdict[Variable, set[Variable]](set)
        self._filters: list[tuple[Variable, Variable, Filter]] = []
        self._filtered: dict[Variable, Text] = {}
        self._holders = frozenset(self._link() if spelled else ())
        self._all_flags = frozenset(self._flags)

    def lists(self) -> list[ArchList]:
        """Return one list for each variable that is no part of another."""
        for taker, part, tests in self._filters:
            if taker not in (sources := self._closure(part)) and sources & self._spelled:
                self._follow_filter(taker, part, tests)
        # Each cut bears on the takers after it, so they go in the file's order.
        for taker in (each for each in self._readings if each in self._holders):
            if self._converts(taker) and not can_follow(self._list([taker])):
                self._made_from[taker] &= self._flags
            elif (self._respells(taker) and is_garbled(self._list([taker]))) or self._loses(taker):
                self._made_from[taker].clear()
        takers = [each for each in self._readings if each in self._holders and self._counts(each)]
        parts = {part for taker in takers for part in self._taken_over_by(taker)}
        # A list that is only handed on, perhaps to several commands, is still one list.
        alike = defaultdict[frozenset[Variable], list[Variable]](list)
        for root in (taker for taker in takers if taker not in parts):
            alike[frozenset(self._closure(root) & self._spelled)].append(root)
        return [self._list(_surest(roots)) for spelled, roots in alike.items() if spelled]

    def _link(self) -> set[Variable]:
        """Note what each variable is made from. Returns all that hold a list, or part of one."""
        takers = defaultdict[Variable, list[Interpretation]](list)
        for reading in self._recognition.readings:
            for part in self._parts(reading):
                takers[part].append(reading)
        holders = set(self._spelled)
        for part in (pending := list(holders)):  # The list grows as it is read.
            for reading in takers[part]:
                taker, is_flags = reading.where.variable, part in self._flags
                if not (is_flags or reading.is_pure or reading.is_template):
                    continue
                tests = reading.filter
                if not is_flags and tests.varies:
                    self._filters.append((taker, part, tests))
                is_loose = not is_flags and (tests.selects or _is_vaguer(taker, part))
                (self._loosely if is_loose else self._made_from)[taker].add(part)
                self._flags |= {taker} if is_flags else set()
                pending += [] if taker in holders else [taker]
                holders.add(taker)
        everything = {each: self._made_from[each] | self._loosely[each] for each in holders}
        for taker in holders:  # What comes back to the same variable is a step of its list.
            back = (part for part in self._loosely[taker] if taker in _reach(part, everything))
            self._made_from[taker].update(back)
        return holders

    def _follow_filter(self, taker: Variable, part: Variable, tests: Filter) -> None:
        """Take a filter as a step of the list if it holds back only what a toolkit may lack.

        One that drops an arch for every toolkit selects for some kernels. What one that cannot be
        evaluated does is unknown.
        """
        was_linked = part in self._made_from[taker]
        self._made_from[taker].add(part)
        source, copy = self._list([part]), self._list([taker])
        undecided = tests.is_among(undecided_tests(copy)) and len(numbers_by_path(copy)) > 1
        by_toolkit = asks_toolkit(copy) and numbers_ever_built(source) <= numbers_ever_built(copy)
        if undecided or not (by_toolkit or was_linked):
            self._made_from[taker].remove(part)
        if undecided or by_toolkit:
            sources = (each for each in self._closure(part) if hint(each[1]) != Hint.CERTAIN)
            self._filtered |= dict.fromkeys(sources, tests.at)
        if undecided and part in self._spelled and self._is_loop(part):
            self._filtered[taker] = tests.at  # No slice of the taker can leave out its own loop.

    def _parts(self, reading: Interpretation) -> Iterator[Variable]:
        if reading.term.removes or (reading.is_computed and not reading.flags):
            return
        for call in reading.term.calls:
            yield from self._flow.results(call)
        for reference in reading.term.references:
            names = _matched(reading.where) if reference.name == MATCH else [reference.name]
            for name in names:
                yield from self._flow.visible(reading.where, name)

    def _closure(self, variable: Variable) -> set[Variable]:
        return _reach(variable, self._made_from)

    def _converts(self, taker: Variable) -> bool:
        """Tell whether it makes flags of bare numbers."""
        return taker in self._flags and not self._made_from[taker] <= self._flags

    def _respells(self, taker: Variable) -> bool:
        """Tell whether it only holds another list with new separators, as for a message."""
        nodes = (node for each in self._readings[taker] for node in each.where.nodes)
        has_others = any(
            isinstance(n, Operation) and n.name in ("join", "substitute") for n in nodes
        )
        is_copy = taker not in self._spelled and bool(self._closure(taker) & self._spelled)
        return has_others and is_copy and hint(taker[1]) != Hint.CERTAIN

    def _loses(self, taker: Variable) -> bool:
        """Tell whether no entry is seen to get from its parts to it. They would go unjudged."""
        if taker in self._spelled or not self._counts(taker) or is_ever_set(self._list([taker])):
            return False
        parts = self._closure(taker) & self._spelled
        return any(is_ever_set(self._list([part])) for part in parts)

    def _counts(self, taker: Variable) -> bool:
        """Tell whether a variable may be what a build is given."""
        if taker in self._spelled:
            return True
        if self._is_loop(taker):
            return False
        parts = self._closure(taker) & self._spelled
        surest = max((hint(name) for _, name in parts), default=Hint.CERTAIN)
        is_as_sure = hint(taker[1]) >= max(surest, Hint.WEAK)
        joins = len(self._made_from[taker] - {taker}) > 1
        return hint(taker[1]) != Hint.FOREIGN and (is_as_sure or joins or taker in self._flags)

    def _is_loop(self, variable: Variable) -> bool:
        return all(isinstance(each.where.statement, For) for each in self._readings[variable])

    def _taken_over_by(self, taker: Variable) -> Iterator[Variable]:
        for part in self._closure(taker):
            # A build tool reads its variable wherever else that is handed.
            is_read_anyway = hint(part[1]) == Hint.CERTAIN and taker not in self._spelled
            if taker not in self._closure(part) and not is_read_anyway:
                yield part

    def _list(self, sinks: list[Variable]) -> ArchList:
        variables = set().union(*map(self._closure, sinks))
        for variable in variables - self._sites.keys():
            self._sites[variable] = list(map(self._recognition.site, self._readings[variable]))
        sites = sorted(
            (site for variable in variables for site in self._sites[variable]),
            key=lambda site: site.where.order,
        )
        dialect = self._recognition.dialect(sinks[0][1])
        written = [site.dialect for site in sites if site.role]
        if sinks[0] in self._flags:
            dialect = next((each for each in written if each in OF_FLAGS), "gencode")
        elif dialect == "numbers" and sinks[0] not in self._spelled:
            dialect = written[0]
        return ArchList(
            self._path,
            self._flow,
            tuple(sinks),
            tuple(sites),
            dialect,
            self._holders,
            self._all_flags,
            self._filtered.get(sinks[0]),
        )


def _surest(roots: list[Variable]) -> list[Variable]:
    surest = max(hint(name) for _, name in roots)
    return [root for root in roots if hint(root[1]) == surest]


def _is_vaguer(taker: Variable, part: Variable) -> bool:
    return hint(part[1]) == Hint.CERTAIN > hint(taker[1])


def _matched(place: Place) -> list[str]:
    """Return the variables that the tests around a statement match against a pattern."""
    tests = (each for each in place.ancestors if isinstance(each.statement, If))
    return [node.name for test in tests for node in test.nodes if isinstance(node, Name)]


def _reach(variable: Variable, graph: Graph) -> set[Variable]:
    reached, pending = set(), [variable]
    while pending:
        if (current := pending.pop()) not in reached:
            reached.add(current)
            pending += graph.get(current, ())
    return reached
