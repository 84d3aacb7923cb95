"""A target's effective arch list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from relcon.archlists.model import ArchList, Site
from relcon.archlists.resolution import Resolution, asks_toolkit, resolve
from relcon.archlists.scan import scan
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu import dialects
from relcon.gpu.arch import Arch, parse_codes
from relcon.gpu.dialects import Dialect
from relcon.project import Project
from relcon.release.lists.choice import chosen_lists, environment_of
from relcon.release.lists.shipping import shipping
from relcon.text import listing


@dataclass(frozen=True)
class TargetList:
    archs: frozenset[Arch] | None
    """None if it cannot be resolved."""
    ptx_known: bool = True
    """False where the list holds bare numbers, and the project's own code decides on PTX."""
    why: str = ""
    """Why `archs` is None, and how to settle it."""
    origins: Mapping[Arch, Site] = field(default_factory=dict)
    sites: tuple[Site, ...] = ()
    """The statements that are in effect, or may be."""
    lists: Mapping[ArchList, Resolution] = field(default_factory=dict)

    @property
    def dialect(self) -> Dialect | None:
        return self.sites[0].dialect if self.sites else None


def resolved_lists(project: Project, tree: Worktree, target: Target) -> dict[ArchList, Resolution]:
    """Evaluate the target's lists, and return those that are set for its build."""
    lists = chosen_lists(scan(tree), target.sites)
    resolved = {each: resolve(each, environment_of(target), project.facts) for each in lists}
    return {each: resolution for each, resolution in resolved.items() if resolution.outcomes}


def target_list(project: Project, tree: Worktree, target: Target) -> TargetList:
    """Return the one list that a target ships with, or why there is none."""
    try:
        lists, why = _governing(project, tree, target), ""
    except RelconError as error:
        lists, why = {}, str(error)
    sites = (s for each, found in lists.items() for s in each.sites if s in found.sites)
    origins = {arch: site for found in lists.values() for arch, site in found.origins.items()}
    known = TargetList(None, True, why, origins, tuple(dict.fromkeys(sites)), lists)
    if target.archs is not None:
        return replace(known, archs=_configured(target.archs), why="")
    if not lists and not why:
        why = why_stopped(project, chosen_lists(scan(tree), target.sites), target)
    if why := why or _why_unsettled(lists, target):
        return replace(known, why=why)
    surest = max(lists.values(), key=lambda found: found.ptx_known)
    return replace(known, archs=surest.archs, ptx_known=surest.ptx_known)


def why_stopped(project: Project, lists: Sequence[ArchList], target: Target) -> str:
    """Say where a list has no branch for the target's toolkit. Empty if none lacks one."""
    for arch_list in lists:
        found = resolve(arch_list, environment_of(target), project.facts)
        if found.dead_end and not found.outcomes:
            place = found.dead_end.at.place
            return (
                f"there is no branch{environment_of(target).qualifier}, so {place} stops the build"
            )
    return ""


def disagree(resolutions: Sequence[Resolution]) -> frozenset[Arch]:
    """Return the archs that only some of the lists have. Unknown PTX is no difference."""
    differing: set[Arch] = set()
    for kind in ("sm", "compute"):
        sets = [
            {arch for arch in found.possible if arch.kind == kind}
            for found in resolutions
            if kind == "sm" or found.ptx_known
        ]
        differing |= set().union(*sets) - set.intersection(*sets or [set()])
    return frozenset(differing)


def _governing(project: Project, tree: Worktree, target: Target) -> dict[ArchList, Resolution]:
    """Return the lists that count: written out, shipping, and with a branch for the toolkit."""
    lists = resolved_lists(project, tree, target)
    literal = {each: found for each, found in lists.items() if each.is_literal} or lists
    if not target.sites:
        literal = {each: literal[each] for each in shipping(project, tree, list(literal))}
    if target.sites or not target.cuda:
        return literal
    branched = {e: r for e, r in literal.items() if r.by_toolkit}
    return branched or literal


def _why_unsettled(lists: Mapping[ArchList, Resolution], target: Target) -> str:
    if not lists:
        return f"no arch list was found{environment_of(target).qualifier}; set the target's `archs`"
    for arch_list, found in lists.items():
        if found.why:
            keys = "`cuda`, " if asks_toolkit(arch_list) and not target.cuda else ""
            return (
                f"the list at {arch_list.place} is unresolved: {found.why}; "
                f"settle it with the target's {keys}`cpu`, `os`, `variables` or `archs`"
            )
    if disagree(list(lists.values())):
        places = listing((each.place for each in lists), most=3)
        return f"the lists at {places} differ; name the one that ships in the target's `sites`"
    return ""


def _configured(text: str) -> frozenset[Arch]:
    listed = dialects.parse(text)
    return listed.archs if listed and listed.dialect != "numbers" else parse_codes(text)
