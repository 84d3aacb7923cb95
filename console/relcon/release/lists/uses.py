"""Which toolkits build which list."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from relcon.archlists.model import ArchList
from relcon.archlists.resolution import Resolution, resolve, toolkits_with_branch
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Target
from relcon.gpu.arch import Arch
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import cuda_version, known_releases
from relcon.matrix.row import Row
from relcon.project import Project
from relcon.release.lists.choice import environment_of
from relcon.release.lists.rows import rows_by_list


@dataclass(frozen=True)
class ListUse:
    """A list, as it turns out for a toolkit."""

    resolution: Resolution
    toolkits: tuple[Version, ...]
    """Several where all that is known is a branch that they share."""
    rows: tuple[Row, ...] = ()
    """Those that build it, if that is how it is known."""
    excused: frozenset[Arch] = frozenset()
    """Archs that these toolkits are not expected to build."""


Uses = Mapping[ArchList, Sequence[ListUse]]


def evidence(builders: Sequence[Row], doubt: str) -> tuple[str, ...]:
    """Return a finding's evidence: who builds the list, and on what condition."""
    built_by = [f"Built by {row.name} at {row.place}" for row in builders[:1]]
    return (*built_by, f"If {doubt}") if doubt else tuple(built_by)


def uses_of(
    project: Project, tree: Worktree, target: Target, arch_list: ArchList, *, with_rows: bool
) -> list[ListUse]:
    """Return how the list turns out for each toolkit that builds it.

    Those are the target's and the matrix rows'. If the target has none, the toolkits that the list
    itself names count too.
    """
    build, facts = environment_of(target), project.facts
    builds: dict[Environment, list[Row]] = {build: []} if build.cuda else {}
    owned = {environment_of(other).cuda for other in project.config.targets.values() if build.cuda}
    for row in rows_by_list(project, tree).get(arch_list, []) if with_rows else []:
        if row.toolkit not in owned and row.environment != build:
            builds.setdefault(row.environment, []).append(row)
    uses = [
        ListUse(resolve(arch_list, each, facts), (each.cuda,), tuple(rows))
        for each, rows in builds.items()
        if each.cuda
    ]
    if not build.cuda:
        uses += _uses_named_in_the_list(arch_list, build, facts, {each.cuda for each in builds})
    return uses


def _uses_named_in_the_list(
    arch_list: ArchList, build: Environment, facts: Facts, by_rows: Collection[Version | None]
) -> Iterator[ListUse]:
    """Yield a use for each branch that no row takes, or for the toolkit beside the list."""
    resolved = toolkits_with_branch(arch_list, build, facts)
    branches: dict[object, list[Version]] = {}
    for cuda, found in resolved.items():
        computed = {item.archs for way in found.outcomes for item in way.items if not item.entry}
        branches.setdefault((found.sites, frozenset(computed)), []).append(cuda)
    for toolkits in branches.values():
        if not any(cuda in by_rows for cuda in toolkits):
            excused = _too_new(toolkits[-1], resolved, facts) if toolkits[1:] else frozenset()
            yield ListUse(resolved[toolkits[0]], tuple(toolkits), excused=excused)
    usual = arch_list.sites[0].where.usual_toolkit
    if usual and not usual.endswith("*") and not resolved and not by_rows:
        cuda = cuda_version(usual)
        yield ListUse(resolve(arch_list, replace(build, cuda=cuda), facts), (cuda,))


def _too_new(
    last: Version, resolved: Mapping[Version, Resolution], facts: Facts
) -> frozenset[Arch]:
    """Return the archs, common to all branches, that need a toolkit after `last`.

    A branch for "11.1 or later" is no promise that 11.1 is still built.
    """
    releases = known_releases(facts)
    later = [releases[cuda] for cuda in resolved if cuda > last]
    return frozenset(
        arch
        for arch, site in resolved[last].origins.items()
        if not site.asks_toolkit and not releases[last].accepts(arch)
        if any(release.accepts(arch) for release in later)
    )
