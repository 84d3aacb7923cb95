"""What a list comes to for one build, on each path that the build leaves open."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from packaging.version import Version

from relcon.archlists.model import ArchList, Site
from relcon.archlists.outcomes import Assumed, Outcome, outcomes_of
from relcon.archlists.programs import program_of
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.evaluator import MAX_PATHS, Paths, Variable
from relcon.buildfiles.expressions import Undecided
from relcon.buildfiles.languages.cmake.defaults import VARIABLE, preempting
from relcon.buildfiles.values import Text, unknowns_in
from relcon.gpu.arch import Arch
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import ToolkitRelease, find_release, known_releases

_SOME_BUILDS = [Environment(Version(cuda)) for cuda in ("12.8", "11.8", "13.0")]
"""For questions about a list that do not depend on the build. A toolkit keeps the paths few."""


@dataclass(frozen=True)
class DeadEnd:
    """A path that stops the build, where other toolkits have their branches."""

    at: Text
    assumed: Assumed


@dataclass(frozen=True, eq=False)
class Resolution:
    """What a list comes to for one build: an outcome for each path that it may take."""

    outcomes: tuple[Outcome, ...] = ()
    """Empty if the list is not set for this build. A path that builds twice has two."""
    cut_short: bool = False
    dead_end: DeadEnd | None = None

    @property
    def archs(self) -> frozenset[Arch] | None:
        """The effective list, where it is sure."""
        return None if self.why else self.outcomes[0].archs

    @property
    def possible(self) -> frozenset[Arch]:
        return frozenset().union(*(outcome.archs for outcome in self.outcomes))

    @property
    def ptx_known(self) -> bool:
        return all(outcome.ptx_known for outcome in self.outcomes)

    @property
    def origins(self) -> dict[Arch, Site]:
        items = (item for outcome in self.outcomes for item in outcome.items)
        return {arch: item.site for item in items for arch in item.archs}

    @cached_property
    def sites(self) -> frozenset[Site]:
        return frozenset(site for outcome in self.outcomes for site in outcome.sites)

    @property
    def by_toolkit(self) -> bool:
        """Whether the list has a branch for this build's toolkit."""
        return any(outcome.by_toolkit for outcome in self.outcomes)

    @property
    def gap(self) -> str:
        """Why some outcome's entries may not be all."""
        return next((outcome.gap for outcome in self.outcomes if outcome.gap), "")

    @property
    def why(self) -> str:
        """Why there is no one effective list; empty if there is."""
        if self.cut_short:
            return f"it has more than {MAX_PATHS} paths through its conditions"
        if not self.outcomes:
            return "no statement sets it for this build"
        first = self.outcomes[0]
        for other in (each for each in self.outcomes if each.archs != first.archs):
            for test, holds in other.assumed.items():
                if first.assumed.get(test, holds) != holds:
                    return f"it depends on `{test.text}`"
            return self.gap or f"it is set anew at {other.sites[-1].place}, between two builds"
        return self.gap

    def assumption(self, outcome: Outcome) -> str:
        """Return what must hold for this outcome to be the one."""
        return _in_words(filter(self._tells_apart, outcome.assumed.items()))

    def doubt(self, archs: frozenset[Arch], site: Site | None = None) -> str:
        """Return what must hold for a build to meet any of these archs; "" if every build does.

        With `site`, the answer is for the paths that take them from there.
        """
        outcomes = [outcome for outcome in self.outcomes if outcome.archs & archs]
        is_avoidable = not all(any(map(each.agrees_with, outcomes)) for each in self.outcomes)
        if site and is_avoidable:
            outcomes = [way for way in outcomes if any(item.site is site for item in way.items)]
        shared = [
            t for t in outcomes[0].assumed.items() if all(t in w.assumed.items() for w in outcomes)
        ]
        if is_avoidable:
            return _in_words(filter(self._tells_apart, shared)) or self.assumption(outcomes[0])
        return _in_words(each for each in shared if not each[0].question.is_switch)

    @property
    def doubt_of_dead_end(self) -> str:
        """What must hold for a build to end there; empty if every build does."""
        assumed = self.dead_end.assumed.items() if self.dead_end else ()
        return _in_words(t for t in assumed if self.outcomes or not t[0].question.is_switch)

    def _tells_apart(self, assumed: tuple[Undecided, bool]) -> bool:
        return any(assumed not in outcome.assumed.items() for outcome in self.outcomes)


def resolve(arch_list: ArchList, build: Environment, facts: Facts) -> Resolution:
    """Return every way in which the list can turn out.

    A path on which it is never set is left out: whatever is built there, it is not by this list.
    """
    if build.rules_out(arch_list.path):
        return Resolution()
    release = find_release(facts, build.cuda) if build.cuda and arch_list.has_names else None
    return _resolution(arch_list, program_of(arch_list).run(build), release)


def can_follow(arch_list: ArchList) -> bool:
    """Tell whether the evaluator gets from the list's entries to its finished value."""
    found = _resolution(arch_list, _some_paths(arch_list), None)
    return bool(found.outcomes) and not (found.gap or found.cut_short)


def is_ever_set(arch_list: ArchList) -> bool:
    found = _resolution(arch_list, _some_paths(arch_list), None)
    return bool(found.outcomes) or found.cut_short


def is_reachable(arch_list: ArchList) -> bool:
    """Tell whether any build at all may get the list, whatever its toolkit."""
    found = resolve(arch_list, Environment(), Facts())
    return bool(found.outcomes) or found.cut_short


def is_garbled(arch_list: ArchList) -> bool:
    """Tell whether the finished value is known, but has no entry to make out, as `75+80`."""
    paths = _some_paths(arch_list)
    is_known = not any(unknowns_in(use.value) for trace in paths.traces for use in trace.uses)
    outcomes = _resolution(arch_list, paths, None).outcomes
    return is_known and bool(outcomes) and not any(outcome.items for outcome in outcomes)


def numbers_by_path(arch_list: ArchList) -> set[frozenset[int]]:
    """Return the numbers of the archs that each path gives, for some toolkit."""
    paths = _some_paths(arch_list)
    outcomes = _resolution(arch_list, paths, None).outcomes
    return {
        frozenset(
            a.number
            for outcome in outcomes
            if outcome.assumed is trace.assumed
            for a in outcome.archs
        )
        for trace in paths.traces
    }


def numbers_ever_built(arch_list: ArchList) -> set[int]:
    """Return the numbers of the archs that it gives to a toolkit which can build them."""
    return {
        arch.number
        for cuda, release in known_releases(Facts()).items()
        for arch in filter(release.accepts, resolve(arch_list, Environment(cuda), Facts()).possible)
    }


def undecided_tests(arch_list: ArchList) -> set[str]:
    """Return the tests on the way to the finished value that the toolkit does not settle."""
    return {test.text for trace in _some_paths(arch_list).traces for test in trace.assumed}


@lru_cache(maxsize=8192)
def asks_toolkit(arch_list: ArchList) -> bool:
    is_direct = any(site.asks_toolkit for site in arch_list.sites)
    return is_direct or program_of(arch_list).run(_SOME_BUILDS[0]).asks_toolkit


def may_branch_by_toolkit(arch_list: ArchList) -> bool:
    """Tell whether a test that is, or looks like, one of the toolkit chooses among its values.

    One in a loop does not count: it holds back the entries that a toolkit lacks.
    """
    guarded = [site for site in arch_list.statements if site.guards]
    if any(site.where.in_loop or (site.term.parent or site.term).filters for site in guarded):
        return any(site.asks_toolkit and not site.where.in_loop for site in guarded)
    tests = (test for trace in _some_paths(arch_list).traces for test in trace.assumed)
    is_asked = asks_toolkit(arch_list) or any(test.question.may_ask_toolkit for test in tests)
    return bool(guarded) and is_asked


@lru_cache(maxsize=8192)
def toolkits_with_branch(
    arch_list: ArchList, build: Environment, facts: Facts
) -> Mapping[Version, Resolution]:
    """Return the known toolkits for which the list has a branch, whatever the build's own."""
    toolkits = known_releases(facts) if asks_toolkit(arch_list) else ()
    resolved = {cuda: resolve(arch_list, replace(build, cuda=cuda), facts) for cuda in toolkits}
    return {cuda: found for cuda, found in resolved.items() if found.by_toolkit}


def patches(arch_list: ArchList, build: Environment, facts: Facts) -> list[Site]:
    """Return the fragments that are all that is written out of an otherwise computed variable."""
    written = defaultdict[Variable, list[Site]](list)
    for site in arch_list.sites:
        if site.archs and not site.removes:
            written[site.where.variable].append(site)
    return [
        site
        for variable, sites in written.items()
        if all(site.role == "fragment" for site in sites)
        if _is_computed_beside(sites, resolve(arch_list.up_to(variable), build, facts))
        for site in sites
    ]


def preempted(arch_list: ArchList) -> Iterator[tuple[Site, Text]]:
    """Yield each default that CMake's own keeps from every build, and the command to blame."""
    for site in (each for each in arch_list.sites if each.name == VARIABLE):
        if command := preempting(site.source):
            found = (resolve(arch_list, build, Facts()) for build in _SOME_BUILDS)
            outcomes = [outcome for each in found for outcome in each.outcomes]
            is_beaten = outcomes and all(
                outcome.gap.endswith(command.place) for outcome in outcomes
            )
            yield from [(site, command)] if is_beaten else []


def _is_computed_beside(sites: Sequence[Site], found: Resolution) -> bool:
    """Tell whether code computes archs on a path through the sites, and not just in their stead."""
    outcomes = [
        outcome for outcome in found.outcomes if any(site in outcome.sites for site in sites)
    ]
    return any(outcome.gap for outcome in outcomes or found.outcomes)


def _some_paths(arch_list: ArchList) -> Paths:
    """Return the paths of a build for which the list is set, if there is one."""
    for build in _SOME_BUILDS:
        if (paths := program_of(arch_list).run(build)).has_uses:
            break
    return paths


@lru_cache(maxsize=8192)
def _resolution(arch_list: ArchList, paths: Paths, release: ToolkitRelease | None) -> Resolution:
    outcomes: dict[object, Outcome] = {}
    dead_end = None
    for trace in paths.traces:
        if trace.failure and trace.failure in trace.by_toolkit:
            dead_end = DeadEnd(trace.failure.at, trace.assumed)
        for outcome in outcomes_of(arch_list, trace, release):
            outcomes.setdefault((trace, outcome.items, outcome.gap, outcome.sites), outcome)
    return Resolution(tuple(outcomes.values()), not paths.complete, dead_end)


def _in_words(tests: Iterable[tuple[Undecided, bool]]) -> str:
    words = (test.text if holds else f"not ({test.text})" for test, holds in tests)
    return " and ".join(dict.fromkeys(words))
