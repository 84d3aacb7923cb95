"""Which lists a target is built by."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from relcon.archlists.model import ArchList, Site
from relcon.archlists.scan import Scan, scan
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.toolkits import cuda_version
from relcon.project import Project


def environment_of(target: Target) -> Environment:
    """Return what a target says of its build."""
    cuda = target.cuda and cuda_version(str(target.cuda))
    return Environment(cuda, target.cpu, target.os, target.variables)


def chosen_lists(found: Scan, patterns: Sequence[str]) -> list[ArchList]:
    """Return the lists that `PATH`s, globs and `PATH:LINE`s name; with none, the project's own.

    A subset must be named by its line, and a vendored or generated file without a glob.
    """
    if not patterns:
        return [arch_list for arch_list in found.lists if arch_list.is_own]
    for pattern in patterns:
        if not any(_names(pattern, arch_list) for arch_list in found.lists):
            faults = [str(fault) for fault in found.skipped if _covers(pattern, fault.path)]
            raise RelconError(
                f"{pattern} holds no arch list", faults[0] if faults else "See `relcon arch list`."
            )
    return [each for each in found.lists if any(_names(pattern, each) for pattern in patterns)]


def unreadable_lists(found: Scan, patterns: Sequence[str]) -> list[Unparsable]:
    """Return the unreadable build files that the patterns name, or all if there is no pattern."""
    return [f for f in found.unreadable if any(_covers(p, f.path) for p in patterns or ["."])]


def chosen_sites(found: Scan, patterns: Sequence[str]) -> list[Site]:
    """Return the sites of the lists that the patterns name; with none, every site."""
    lists = chosen_lists(found, patterns) if patterns else found.lists
    places = {site.place for arch_list in lists for site in arch_list.sites}
    return [site for site in found.sites if site.place in places]


def unclaimed_sites(project: Project, tree: Worktree) -> tuple[str, ...]:
    """Return the places of the project's own lists that none of its targets names."""
    targets = project.config.targets.values()
    if not targets or not all(target.sites for target in targets):
        return ()
    claimed = chosen_lists(scan(tree), [site for target in targets for site in target.sites])
    own = chosen_lists(scan(tree), ())
    return tuple(each.place for each in own if each.is_literal and each not in claimed)


def sites_on_lines(arch_list: ArchList, patterns: Iterable[str]) -> list[Site]:
    """Return the statements that a `PATH:LINE` falls in."""
    places = [(pattern, line) for pattern in patterns if (line := _parts(pattern)[1])]
    return [
        site
        for site in arch_list.sites
        for pattern, line in places
        if _covers(pattern, site.path) and line in site.lines
    ]


def _names(pattern: str, arch_list: ArchList) -> bool:
    path, line = _parts(pattern)
    if line:
        return bool(sites_on_lines(arch_list, [pattern]))
    paths = {arch_list.path, *(site.path for site in arch_list.sites)}
    if arch_list.is_own:
        return any(_covers(pattern, each) for each in paths)
    return path in paths and not arch_list.is_subset


def _covers(pattern: str, path: str) -> bool:
    named = _parts(pattern)[0]
    globs = (named, named.replace("**/", ""), f"{named}/*")
    return named in (path, ".") or any(fnmatchcase(path, glob) for glob in globs)


def _parts(pattern: str) -> tuple[str, int | None]:
    path, line = re.findall(r"^(.*?)(?::(\d+))?$", pattern.strip(), re.DOTALL)[0]
    return PurePosixPath(path.replace("\\", "/")).as_posix(), int(line) if line else None
