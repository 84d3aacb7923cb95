"""Rules on arch lists: whether the toolkits that build them accept them, and whether they agree."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

from msgspec import structs
from packaging.version import Version

from relcon.archlists.model import ArchList, Site
from relcon.archlists.resolution import Resolution, is_reachable, resolve
from relcon.archlists.scan import scan
from relcon.archlists.validation import build_stop
from relcon.buildfiles.evaluator import MAX_PATHS
from relcon.changes import Change
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped, Unjudged
from relcon.gpu.arch import SASS, Arch, family_code, spell
from relcon.gpu.coverage import serves
from relcon.gpu.dialects import headline
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import ToolkitRelease, find_release, known_releases
from relcon.matrix.scan import rows
from relcon.release.lists.branches import missing_branches
from relcon.release.lists.choice import chosen_lists, environment_of
from relcon.release.lists.editing import plan_edit
from relcon.release.lists.effective import disagree, resolved_lists
from relcon.release.lists.images import is_argument
from relcon.release.lists.rows import rows_by_list
from relcon.release.lists.uses import ListUse, Uses, evidence, uses_of
from relcon.release.targets import possible_gpus
from relcon.text import listing


@dataclass(frozen=True)
class _Fault:
    """What a toolkit may have against an arch."""

    verb: str
    severity: Severity
    applies: Callable[[ToolkitRelease, Arch], bool]


_ListsBySite = Mapping[tuple[str, Version], Mapping[ArchList, Resolution]]
"""For a statement's place and a toolkit, the lists that it goes into."""

_REJECTED = _Fault("cannot build", "error", lambda release, arch: not release.accepts(arch))
_DEPRECATED = _Fault("deprecates", "warning", ToolkitRelease.deprecates)


@rule("arch-unsupported", reads="lists")
def arch_unsupported(scope: Scope) -> Iterator[Finding | Skipped]:
    """A list names an arch that its toolkit's nvcc rejects.

    The toolkit is that of `--cuda` or the target; without one, each that a matrix row builds the
    list with, or that the list's own condition or a version beside it names. It is an error,
    unless it hangs on a condition that relcon cannot decide. So is a list with no branch for
    a toolkit that builds it, where the script then exits or raises an error; and one with both
    sm_120 and sm_120f, or another such pair.
    """
    uses = _uses(scope)
    yield from _judge(scope, _REJECTED, uses)
    yield from dict.fromkeys(_clashes(scope, uses))
    yield from missing_branches(
        scope.project, scope.tree, scope.target, uses, configured=bool(scope.name)
    )


@rule("arch-deprecated", reads="lists")
def arch_deprecated(scope: Scope) -> Iterator[Finding | Skipped]:
    """A list names an arch that its toolkit still builds, but warns of: the next major drops it.

    Where the project has matrix rows, it is a note for a toolkit that none of them builds.
    """
    yield from _judge(scope, _DEPRECATED, _uses(scope))


@rule("arch-not-allowed", reads="lists")
def arch_not_allowed(scope: Scope) -> Iterator[Finding]:
    """The build file itself stops at an entry of its list: it is not on the file's allow-list, or
    the file calculates with it and it is no plain number.
    """
    found = {}
    for arch_list in chosen_lists(scan(scope.tree), scope.target.sites):
        builders = rows_by_list(scope.project, scope.tree).get(arch_list, [])
        builds = {row.environment: [row] for row in builders if not scope.target.cuda}
        for build, its_rows in {environment_of(scope.target): [], **builds}.items():
            if (stop := build_stop(arch_list, build)) and stop not in found:
                words = listing(dict.fromkeys(entry.word for entry in stop.entries))
                found[stop] = Finding(
                    "error",
                    f"The build stops here over {words}, from {stop.entries[0].at.place}",
                    stop.at.path,
                    stop.at.line,
                    "Make this test accept it, spell it as the test expects, or take it out.",
                    evidence(its_rows, ""),
                )
    yield from found.values()


@rule("arch-drift", reads="lists")
def arch_drift(scope: Scope) -> Iterator[Finding | Skipped]:
    """The lists that one target names in `sites` do not agree for its toolkit, CPU and OS.

    Lists of different targets, and lists that no target names, may differ on purpose.
    """
    if not scope.name or not scope.target.sites:
        return
    lists = resolved_lists(scope.project, scope.tree, scope.target)
    literal = {each: found for each, found in lists.items() if each.is_literal}
    sure = {each: found for each, found in literal.items() if not found.why}
    for arch_list in (each for each in literal if each not in sure and len(literal) > 1):
        yield Skipped(f"the list at {arch_list.place} is unresolved: {literal[arch_list].why}")
    first = next(iter(sure), None)
    for arch_list, found in sure.items():
        if first and (differing := disagree([sure[first], found])):
            extra, lacking = differing & found.possible, differing - found.possible
            sides = (("has", extra), ("lacks", lacking))
            parts = [f"{verb} {listing(sorted(archs))}" for verb, archs in sides if archs]
            site = next(site for site in arch_list.sites if site in found.sites)
            yield Finding(
                "warning",
                f"Against the list at {first.place}, this one {' and '.join(parts)}",
                site.path,
                site.line,
                "Make them agree, or take one out of the target's `sites`.",
                remedy=_remedy(scope, site, scope.target.cuda, remove=extra, add=lacking),
            )


def _uses(scope: Scope) -> Uses:
    # `--cuda` asks about one toolkit. A configured target leaves the rows to be judged too.
    with_rows = bool(scope.name or not scope.target.cuda)
    return {
        arch_list: uses_of(scope.project, scope.tree, scope.target, arch_list, with_rows=with_rows)
        for arch_list in chosen_lists(scan(scope.tree), scope.target.sites)
    }


def _judge(scope: Scope, fault: _Fault, uses: Uses) -> Iterator[Finding | Skipped]:
    yield from (Skipped(str(unread)) for unread in scan(scope.tree).skipped)
    yield from map(Skipped, _blind_spots(uses))
    findings: dict[tuple[str, str, str], Finding] = {}
    by_site = _lists_by_site(uses)
    judged = (its_uses for arch_list, its_uses in uses.items() if not arch_list.filtered_at)
    oldest_first = (sorted(each, key=lambda use: use.toolkits) for each in judged)
    for siblings, use in ((each, use) for each in oldest_first for use in each):
        known = (_release(scope.project.facts, cuda) for cuda in use.toolkits)
        if not (releases := list(filter(None, known))):
            kind = Unjudged if use.toolkits[0] == environment_of(scope.target).cuda else Skipped
            yield kind(f"CUDA {use.toolkits[0]} is not in the fact tables, nor installed")
            continue
        for found in _ListJudge(scope, fault, use, releases, siblings, by_site).findings():
            # Rows share toolkits, and lists share statements.
            findings.setdefault((found.severity, found.place, found.message), found)
    yield from findings.values()


def _lists_by_site(uses: Uses) -> _ListsBySite:
    found = defaultdict[tuple[str, Version], dict[ArchList, Resolution]](dict)
    for arch_list, use in ((each, use) for each in uses for use in uses[each]):
        for site in use.resolution.sites:
            found[site.place, use.toolkits[0]].setdefault(arch_list, use.resolution)
    return found


@dataclass(frozen=True)
class _ListJudge:
    """Judges one list against the toolkits of one of its uses."""

    scope: Scope
    fault: _Fault
    use: ListUse
    releases: Sequence[ToolkitRelease]
    siblings: Sequence[ListUse]
    """Every way in which the list is built."""
    by_site: _ListsBySite

    def findings(self) -> Iterator[Finding]:
        """Yield a finding for each statement that holds a faulty arch."""
        origins = self.use.resolution.origins
        for site in dict.fromkeys(origins[arch] for arch in sorted(self._faulty)):
            yield self._finding(site, frozenset(a for a in self._faulty if origins[a] is site))

    @cached_property
    def _faulty(self) -> frozenset[Arch]:
        return frozenset(
            arch
            for arch in self.use.resolution.possible - self.use.excused
            if all(self.fault.applies(release, arch) for release in self.releases)
        )

    def _finding(self, site: Site, archs: frozenset[Arch]) -> Finding:
        first, last = self.use.toolkits[0], self.use.toolkits[-1]
        is_range = first != last
        toolkits = f"{first} to {last}" if is_range else str(first)
        flags = f"--site {site.place} --cuda {first}" + (" --whole-branch" if is_range else "")
        doubt = self._doubt(site, archs)
        severity = self._severity(site, archs, in_doubt=bool(doubt))
        replacements, is_replaced = self._replacement_archs(archs), self._is_all_at_fault(site)
        if is_replaced and not self._are_too_new(archs):
            replacements = self._oldest_accepted(archs) | {
                arch for arch in replacements if arch.kind == SASS
            }
        remedy = _remedy(
            self.scope, site, first, remove=archs, add=replacements, whole_branch=is_range
        )
        finding = Finding(
            "note" if severity == "warning" and self._is_unbuilt else severity,
            f"CUDA {toolkits} {self.fault.verb} {listing(headline(archs))}",
            site.path,
            site.line,
            _fix(archs, replacements, flags, is_replaced=is_replaced),
            evidence(self.use.rows, doubt),
            lambda: remedy(along=self._with_the_same_fault(site, archs, replacements)),
        )
        if doubt and self.use.resolution.gap:  # It may be a table, such as of the archs' names.
            return replace(finding, remedy=None)
        row = next(iter(self.use.rows), None)
        if row and row.path != site.path and is_argument(site) and self._are_too_new(archs):
            fix = f"Pass a list without them at {row.place}, as `--build-arg {site.name}=...`."
            return replace(finding, fix=fix, remedy=None)
        return finding

    def _doubt(self, site: Site, archs: frozenset[Arch]) -> str:
        """Return what must hold for a build to meet the archs, by this list or a sister of it."""
        lists = self.by_site[site.place, self.use.toolkits[0]].values()
        together = Resolution(tuple(outcome for found in lists for outcome in found.outcomes))
        is_sure = len(lists) > 1 and together.possible & archs and not together.doubt(archs)
        return "" if is_sure else self.use.resolution.doubt(archs, site)

    def _with_the_same_fault(
        self, site: Site, archs: frozenset[Arch], replacements: frozenset[Arch]
    ) -> list[Version]:
        """Return the later toolkits that the same edit mends, so that each gets no branch."""
        facts, own = self.scope.project.facts, self.use.toolkits
        later = (use for use in self.siblings if use.rows and use.toolkits[0] > own[-1])
        alike = (use for use in later if all(use.resolution.origins.get(a) is site for a in archs))
        return [
            cuda
            for cuda in dict.fromkeys(use.toolkits[0] for use in alike)
            if (release := find_release(facts, cuda)) and all(map(release.accepts, replacements))
            if all(self.fault.applies(release, a) or not release.accepts(a) for a in archs)
        ]

    def _severity(self, site: Site, archs: frozenset[Arch], *, in_doubt: bool) -> Severity:
        # Projects hold new archs back from old toolkits in code that relcon cannot follow.
        may_be_held_back = in_doubt or bool(self.use.rows and not site.ptx_known)
        is_asked_about = self.use.toolkits[0] == environment_of(self.scope.target).cuda
        if may_be_held_back and not is_asked_about and self._are_too_new(archs):
            return "note"
        if in_doubt and site.is_on_demand:  # The fault is with whoever asks for that GPU.
            return "note"
        # Where each branch has a fault of its own, it does not matter which one is taken.
        if in_doubt and self.use.resolution.doubt(self._faulty):
            return "warning"
        return self.fault.severity

    @property
    def _is_unbuilt(self) -> bool:
        """Whether the project says which toolkits it builds, and these are not among them."""
        built = {row.toolkit for row in rows(self.scope.project, self.scope.tree) if row.toolkit}
        wanted = {*built, environment_of(self.scope.target).cuda}
        return bool(built) and wanted.isdisjoint(self.use.toolkits)

    def _are_too_new(self, archs: frozenset[Arch]) -> bool:
        known = known_releases(self.scope.project.facts)
        later = (release for cuda, release in known.items() if cuda > self.use.toolkits[-1])
        return self.fault is _REJECTED and any(all(map(each.accepts, archs)) for each in later)

    def _replacement_archs(self, archs: frozenset[Arch]) -> frozenset[Arch]:
        """Return the archs that keep newer GPUs running, as sm_75 does a T4 once sm_70 goes."""
        at_fault = {arch.number for arch in self._faulty}
        gpus = [
            gpu
            for gpu in possible_gpus(self.scope.project, self.scope.target)
            if gpu.number not in at_fault and self._is_accepted(Arch(SASS, gpu.number))
        ]
        replacements: set[Arch] = set()
        for outcome in self.use.resolution.outcomes:
            for arch in sorted(archs & outcome.archs):
                left = (outcome.archs - self._faulty) | replacements
                stranded = [
                    gpu.number
                    for gpu in gpus
                    if serves(arch, gpu) and not any(serves(other, gpu) for other in left)
                ]
                if stranded:
                    replacements.add(Arch(arch.kind, min(stranded)))
        return frozenset(replacements)

    def _is_all_at_fault(self, site: Site) -> bool:
        """Tell whether some path starts with this value, and has no sound arch."""
        outcomes = (
            outcome for outcome in self.use.resolution.outcomes if outcome.items and not outcome.gap
        )
        return any(
            outcome.items[0].site is site and outcome.archs <= self._faulty for outcome in outcomes
        )

    def _oldest_accepted(self, archs: frozenset[Arch]) -> frozenset[Arch]:
        """Return the oldest arch that the toolkits take, for a list that would be left empty."""
        numbers = (int(name) for name in self.releases[0].archs if name.isdigit())
        oldest = min((n for n in numbers if self._is_accepted(Arch(SASS, n))), default=None)
        return frozenset(Arch(a.kind, oldest) for a in archs if oldest and a.number < oldest)

    def _is_accepted(self, arch: Arch) -> bool:
        return all(r.accepts(arch) and not self.fault.applies(r, arch) for r in self.releases)


def _fix(remove: frozenset[Arch], add: frozenset[Arch], flags: str, *, is_replaced: bool) -> str:
    codes = ",".join(dict.fromkeys(arch.name for arch in sorted(remove)))
    if is_replaced and add:
        return f"Run `relcon arch replace {codes} {spell(add)} {flags}`."
    removal = f"`relcon arch remove {codes} {flags}`"
    if not add:
        return f"Run {removal}."
    return f"Run `relcon arch add {spell(add)} {flags}` to keep the newer GPUs, then {removal}."


def _clashes(scope: Scope, uses: Uses) -> Iterator[Finding]:
    """Yield each plain arch that stands beside its family's code. No toolkit takes both."""
    build, facts = environment_of(scope.target), scope.project.facts
    for arch_list in (each for each in uses if not each.filtered_at):
        builds = {use.resolution: use.toolkits[0] for use in uses[arch_list]}
        for found in builds or [resolve(arch_list, build, facts)]:
            for family in family_code(found.possible):
                yield from _clash(scope, found, family, builds.get(found))


def _clash(
    scope: Scope, found: Resolution, family: Arch, cuda: Version | None
) -> Iterator[Finding]:
    plain = family.plain
    # Code that takes bare numbers may hand them to nvcc apart.
    if outcomes := [
        outcome
        for outcome in found.outcomes
        if outcome.ptx_known and {plain, family} <= outcome.archs
    ]:
        site = next(item.site for item in outcomes[0].items if plain in item.archs)
        doubt = found.assumption(outcomes[0]) if len(outcomes) < len(found.outcomes) else ""
        remedy = _remedy(scope, site, cuda, remove=frozenset([plain]), whole_branch=True)
        yield Finding(
            "warning" if doubt else "error",
            f"nvcc cannot build {plain} together with {family}",
            site.path,
            site.line,
            f"Take {plain} out of the builds that have {family}, which serves its GPUs.",
            evidence((), doubt),
            None if doubt else remedy,
        )


def _blind_spots(uses: Uses) -> Iterator[str]:
    """Yield what keeps any list from being judged in full."""
    literal = [each for each in uses if each.is_literal] or list(uses)
    if computed := [e.place for e in uses if e.is_computed_for_a_tool and e not in literal]:
        yield f"code computes the list at {listing(computed, most=3)}"
    if unset := [each.place for each in literal if not is_reachable(each)]:
        yield f"relcon finds no build that gets the list at {listing(unset, most=3)}"
    outcomes = [
        outcome for each in literal for use in uses[each] for outcome in use.resolution.outcomes
    ]
    yield from (f"part of a list is unknown: {outcome.gap}" for outcome in outcomes if outcome.gap)
    for each in (each for each in literal if any(use.resolution.cut_short for use in uses[each])):
        yield f"the list at {each.place} has more than {MAX_PATHS} paths through its conditions"
    if unjudged := dict.fromkeys(each.place for each in literal if not uses[each]):
        yield f"no toolkit is known for {listing(unjudged, most=3)}; pass --cuda"
    elif not outcomes:
        yield "no arch list was found for this toolkit" if uses else "no arch list was found"


def _remedy(scope: Scope, site: Site, cuda: Version | None, **edit: Any) -> Callable[..., Change]:
    target = structs.replace(scope.target, cuda=cuda)
    return partial(plan_edit, scope.project, scope.tree, target, sites=[site.place], **edit)


@lru_cache(maxsize=64)
def _release(facts: Facts, cuda: Version) -> ToolkitRelease | None:
    """Look a toolkit up in the tables, or else ask an installed nvcc of that version."""
    if known := find_release(facts, cuda):
        return known
    from relcon.gpu.installed import find_toolkits

    installed = (toolkit for toolkit in find_toolkits() if toolkit.release == cuda)
    return next(
        (ToolkitRelease(tuple(arch.name for arch in each.archs)) for each in installed), None
    )
