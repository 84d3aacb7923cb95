"""Toolkits for which a list has no branch, so that the build stops."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from packaging.version import Version

from relcon.buildfiles.environment import Environment, builds_in_words
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Target
from relcon.findings import Finding, Skipped
from relcon.project import Project
from relcon.release.lists.choice import environment_of
from relcon.release.lists.rows import expects_a_branch
from relcon.release.lists.uses import Uses, evidence


def missing_branches(
    project: Project, tree: Worktree, target: Target, uses: Uses, *, configured: bool
) -> Iterator[Finding | Skipped]:
    """Report each toolkit for which a list stops the build.

    `configured` says that the target, and so its choice of lists, is the project's own.
    """
    findings: dict[tuple[str, Version], Finding] = {}
    unsure = defaultdict[str, list[Environment]](list)
    for arch_list, use in ((each, use) for each in uses for use in uses[each]):
        cuda, dead_end = use.toolkits[0], use.resolution.dead_end
        is_asked_about = cuda == environment_of(target).cuda
        if not dead_end or not (use.rows or is_asked_about):
            continue
        builders = [row for row in use.rows if expects_a_branch(project, tree, row, arch_list)]
        if not builders and not is_asked_about:
            unsure[arch_list.place].append(Environment(cuda))
            continue
        # Unless the target names its lists, its toolkit may have a script of its own.
        is_meant = builders or (configured and target.sites) or not _has_a_branch(uses, cuda)
        doubt = use.resolution.doubt_of_dead_end
        finding = Finding(
            "error" if is_meant and not doubt else "warning",
            f"There is no branch for CUDA {cuda}, so the build stops here",
            dead_end.at.path,
            dead_end.at.line,
            f"Add a branch that sets {arch_list.name or 'the archs'} for CUDA {cuda}.",
            evidence(builders, doubt),
        )
        findings.setdefault((finding.place, cuda), finding)
    yield from findings.values()
    for place, builds in unsure.items():
        toolkits = builds_in_words(builds, project.facts)
        yield Skipped(
            f"the list at {place} has no branch for {toolkits}, whose rows may not use it"
        )


def _has_a_branch(uses: Uses, cuda: Version) -> bool:
    found = (use.resolution for use in chain(*uses.values()) if use.toolkits == (cuda,))
    return any(each.by_toolkit for each in found)
