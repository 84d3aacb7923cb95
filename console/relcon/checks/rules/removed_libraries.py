"""Libraries that a toolkit no longer ships."""

from collections.abc import Iterator
from functools import partial

from packaging.version import Version

from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Skipped
from relcon.gpu.toolkits import Removal, removed_libraries
from relcon.matrix.leftovers.libraries import LibraryUse, uses
from relcon.release.lists.choice import environment_of


@rule("removed-library", reads="target")
def removed_library(scope: Scope) -> Iterator[Finding | Skipped]:
    """A build file names a library, such as `cufft_static_nocallback`, that the toolkit of a target
    or of a matrix row no longer ships. Conditions on the toolkit are honoured. It is an error where
    the library is linked whatever the options are, and a warning otherwise.
    """
    matrix = scope.release.rows
    toolkits = {row.toolkit for row in matrix if row.toolkit}
    if scope.target.cuda:
        toolkits = toolkits | {scope.target.cuda} if scope.name else {scope.target.cuda}
    if not toolkits:
        yield Skipped("no toolkit is known: give --cuda, or set a target's `cuda`")
        return
    linux_only = {row.toolkit for row in matrix if row.platform == "linux"} - {
        *(row.toolkit for row in matrix if row.platform != "linux"),
        environment_of(scope.target).cuda,
    }
    removals = removed_libraries(scope.project.facts)
    names = [name for name, removal in removals.items() if removal.removed_in <= max(toolkits)]
    for use in uses(scope.tree, names) if names else ():
        # A workflow or a Dockerfile with rows of its own is not run for the others.
        own = {row.toolkit for row in matrix if row.toolkit and row.path == use.name.source.path}
        built = toolkits if use.name.source.path.endswith(".py") else own or toolkits
        built = built - linux_only if use.name.text.endswith(".dll") else built
        if finding := _judge(use, removals[use.name.text], built):
            yield finding


def _judge(use: LibraryUse, removal: Removal, toolkits: set[Version]) -> Finding | None:
    """Report a use of a removed library, if it may apply to a toolkit that lacks the library."""
    verdicts = [use.applies_to(toolkit) for toolkit in toolkits if toolkit >= removal.removed_in]
    replacement = removal.replacement
    # A file that also names the successor tries several sonames, or has a branch for each.
    is_versioned = ".so." in use.name.text or use.name.text.endswith(".dll")
    names_successor = is_versioned and replacement and replacement in use.name.source.text
    if all(verdict is False for verdict in verdicts) or names_successor:
        return None
    older = [t for t in toolkits if t < removal.removed_in and use.applies_to(t) is not False]
    needs_branch = bool(older) and is_versioned
    where = f" for {removal.removed_in} and later" if older else ""
    return Finding(
        "error" if True in verdicts and use.links else "warning",
        f"{use.name.text} is gone from CUDA {removal.removed_in} on.",
        use.name.source.path,
        use.name.line,
        fix=" ".join(filter(None, [replacement and f"Use {replacement}{where}.", removal.advice])),
        evidence=(use.text,),
        remedy=partial(use.renamed, replacement) if replacement and not needs_branch else None,
    )
