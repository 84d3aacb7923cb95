"""Rules on arch lists: whether the toolkits that build them accept them, and whether they agree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product
from typing import Any

from msgspec import structs
from packaging.version import Version

from relcon.archlists.conditions import Context
from relcon.archlists.model import ArchList, Site
from relcon.archlists.resolution import Resolution, resolve, spoken_for
from relcon.archlists.scan import scan
from relcon.changes import Change
from relcon.checks.rule import Scope, rule
from relcon.cuda.arch import Arch
from relcon.cuda.facts import Facts
from relcon.cuda.toolkits import Release, cuda_version, find_release, known_releases
from relcon.findings import Finding, Severity, Skipped
from relcon.release.list_choice import chosen_lists, context_of, rows_by_list
from relcon.release.lists import disagree, plan_edit, resolved_lists
from relcon.text import listing


@dataclass(frozen=True)
class _Use:
    """A list, as it turns out for a toolkit."""

    arch_list: ArchList
    resolution: Resolution
    toolkits: tuple[Version, ...]
    """Several where all that is known is a branch that they share."""
    because: str = ""
    excused: frozenset[Arch] = frozenset()


@rule("arch-unsupported", reads="target")
def arch_unsupported(scope: Scope) -> Iterator[Finding | Skipped]:
    """A list names an arch that its toolkit's nvcc rejects.

    The toolkit is that of `--cuda` or the target; without one, each that a matrix row builds the
    list with, or that the list's own condition or a version beside it names. It is an error,
    unless it hangs on a condition that relcon cannot decide.
    """
    yield from _judge(scope, "cannot build", "error", lambda known, arch: not known.accepts(arch))


@rule("arch-deprecated", reads="target")
def arch_deprecated(scope: Scope) -> Iterator[Finding | Skipped]:
    """A list names an arch that its toolkit still builds, but warns of: the next major drops it."""
    yield from _judge(scope, "deprecates", "warning", Release.deprecates)


@rule("arch-drift", reads="target")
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
    for (first, model), (arch_list, found) in product(list(sure.items())[:1], sure.items()):
        if differing := disagree([model, found]):
            extra, lacking = differing & found.possible, differing - found.possible
            parts = [f"has {listing(sorted(extra))}"] * bool(extra)
            parts += [f"lacks {listing(sorted(lacking))}"] * bool(lacking)
            site = next(site for site in arch_list.sites if site in found.sites)
            yield Finding(
                "warning",
                f"Against the list at {first.place}, this one {' and '.join(parts)}",
                site.path,
                site.line,
                "Make them agree, or take one out of the target's `sites`.",
                remedy=_remedy(scope, site, scope.target.cuda, remove=extra, add=lacking),
            )


def _judge(
    scope: Scope, verb: str, severity: Severity, faulty: Callable[[Release, Arch], bool]
) -> Iterator[Finding | Skipped]:
    yield from (Skipped(str(fault)) for fault in scan(scope.tree).skipped)
    said = set()
    for use in _uses(scope):
        if isinstance(use, Skipped):
            yield use
            continue
        releases = [_release(scope.project.facts, cuda) for cuda in use.toolkits]
        if None in releases:
            yield Skipped(f"CUDA {use.toolkits[0]} is not in the fact tables, nor installed")
            continue
        origins = use.resolution.origins
        bad = {a for a in origins.keys() - use.excused if all(r and faulty(r, a) for r in releases)}
        for site in dict.fromkeys(origins[arch] for arch in sorted(bad)):
            archs = frozenset(arch for arch in bad if origins[arch] is site)
            finding = _finding(scope, use, site, archs, verb, severity)
            if (key := (finding.place, finding.message, finding.severity)) not in said:
                said.add(key)  # Many rows may share a toolkit.
                yield finding


def _finding(
    scope: Scope, use: _Use, site: Site, archs: frozenset[Arch], verb: str, severity: Severity
) -> Finding:
    first, last = use.toolkits[0], use.toolkits[-1]
    is_range = first != last
    named = sorted(a for a in archs if a.kind == "sm" or a.as_kind("sm") not in archs)
    codes = ",".join(dict.fromkeys(arch.name for arch in named))
    flags = f"--site {site.place} --cuda {first}" + " --whole-branch" * is_range
    doubt = use.resolution.doubt(archs)
    # Projects hold new archs back from old toolkits in code that relcon cannot follow.
    later = (each for cuda, each in known_releases(scope.project.facts).items() if cuda > last)
    too_new = severity == "error" and any(all(map(each.accepts, archs)) for each in later)
    held_back = (
        too_new and first != scope.target.cuda and (doubt or (use.because and not site.ptx_known))
    )
    return Finding(
        "note" if held_back else "warning" if doubt else severity,
        f"CUDA {first}{f' to {last}' * is_range} {verb} {listing(named)}",
        site.path,
        site.line,
        f"Run `relcon arch remove {codes} {flags}`.",
        tuple(filter(None, [use.because, doubt and f"If {doubt}"])),
        _remedy(scope, site, first, remove=archs, whole_branch=is_range),
    )


def _remedy(scope: Scope, site: Site, cuda: Version | None, **edit: Any) -> Callable[[], Change]:
    target = structs.replace(scope.target, cuda=cuda)
    return lambda: plan_edit(scope.project, scope.tree, target, sites=[site.place], **edit).change


def _uses(scope: Scope) -> Iterator[_Use | Skipped]:
    facts, build = scope.project.facts, context_of(scope.target)
    lists = chosen_lists(scan(scope.tree), scope.target.sites)
    rows = rows_by_list(scope.project, scope.tree)
    unjudged = []
    for arch_list in lists:
        builds = {build: ""} if build.cuda else {}
        # `--cuda` asks about one toolkit. A configured target leaves the rows to be judged too.
        for row in rows.get(arch_list, []) if scope.name or not build.cuda else []:
            if not any(known.cuda == row.toolkit for known in builds if not builds[known]):
                builds.setdefault(context_of(row), f"Built by {row.name} at {row.place}")
        uses = [
            _Use(arch_list, resolve(arch_list, each, facts), (each.cuda,), because)
            for each, because in builds.items()
            if each.cuda
        ]
        if not build.cuda:
            uses += _by_its_own_account(arch_list, build, facts, {each.cuda for each in builds})
        yield from uses
        gaps = (way.held.gap for use in uses for way in use.resolution.outcomes)
        if gap := next(filter(None, gaps), "") if arch_list.is_literal or len(lists) == 1 else "":
            yield Skipped(f"part of a list is unknown: {gap}")
        unjudged += [arch_list.place] * (not uses)
    if unjudged:
        yield Skipped(f"no toolkit is known for {listing(unjudged, most=3)}; pass --cuda")
    if not lists:
        yield Skipped("no arch list was found")


def _by_its_own_account(
    arch_list: ArchList, build: Context, facts: Facts, judged: set[Version | None]
) -> Iterator[_Use]:
    """The toolkits of each branch that no row takes, or else the one written beside the list."""
    branches: dict[frozenset[Site], dict[Version, Resolution]] = {}
    resolved = spoken_for(arch_list, build, facts)
    for cuda, found in resolved.items():
        branches.setdefault(frozenset(found.sites), {})[cuda] = found
    for branch in (branch for branch in branches.values() if judged.isdisjoint(branch)):
        toolkits, found = tuple(branch), next(iter(branch.values()))
        # A range such as "11.1 or later" does not promise that its oldest toolkits are still built.
        newer = {
            arch
            for cuda, later in resolved.items()
            for arch in later.possible
            if cuda > toolkits[-1] > toolkits[0] and known_releases(facts)[cuda].accepts(arch)
            if not found.origins.get(arch, arch_list.sites[0]).asks_toolkit
            and not known_releases(facts)[toolkits[0]].accepts(arch)
        }
        yield _Use(arch_list, found, toolkits, excused=frozenset(newer))
    usual = arch_list.sites[0].assignment.place.usual_toolkit
    if usual and not usual.endswith("*") and not resolved and not judged:
        cuda = cuda_version(usual)
        yield _Use(arch_list, resolve(arch_list, replace(build, cuda=cuda), facts), (cuda,))


@lru_cache(maxsize=64)
def _release(facts: Facts, cuda: Version) -> Release | None:
    """From the tables, or else from an installed nvcc of that version."""
    if known := find_release(facts, cuda):
        return known
    from relcon.builds.toolkits import find_toolkits

    installed = (toolkit for toolkit in find_toolkits() if toolkit.release == cuda)
    return next((Release(tuple(arch.name for arch in each.archs)) for each in installed), None)
