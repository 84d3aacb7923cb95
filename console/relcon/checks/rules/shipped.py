"""Whether what was built is what the list asked for."""

from collections.abc import Iterator

from relcon.artifacts.model import Inspection
from relcon.artifacts.ownership import own_files
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Skipped
from relcon.gpu.arch import GFX, LTO, PTX, SASS, Arch
from relcon.release.lists.effective import TargetList
from relcon.text import listing

_REBUILD = "Rebuild from clean. If that changes nothing, the build does not follow this list."
_IGNORED_TRIAL = (
    "The project ignored the trial list: ",
    "Clean its build folder, or let it take the list from the environment, as in "
    "${CUDAARCHS:-80}. `--dry-run` shows the variables that relcon sets.",
)


@rule("arch-not-shipped", reads="artifacts")
def arch_not_shipped(scope: Scope) -> Iterator[Finding | Skipped]:
    """An artifact lacks an arch that its target's list asks for: an error.

    A build can ignore its list silently. Missing PTX is only a warning if newer GPUs still have
    other PTX. An arch that most containers hold but the list does not ask for is a warning too.
    """
    if not scope.name and not scope.target.archs:
        yield Skipped("no configured target says which archs were asked for")
        return
    listed = scope.state.archs
    if listed.archs is None or scope.tree.overlay:
        yield Skipped(listed.why or "there are unsaved edits")
        return
    for artifact in scope.packages:
        if artifact.unknown:
            yield Skipped(f"{artifact.path.name} holds device code of an unknown kind")
        elif artifact.archs:
            yield from _differences(scope, artifact, listed, listed.archs)


def _differences(
    scope: Scope, artifact: Inspection, listed: TargetList, asked: frozenset[Arch]
) -> Iterator[Finding]:
    own = own_files(scope.project.facts, artifact, asked)
    shipped = {arch for file in own for arch in file.archs}
    name, path = artifact.path.name, scope.project.relative(artifact.path)
    places = listing(site.place for site in listed.sites) or "The target"
    evidence = (
        f"{places} asks for {listing(sorted(asked))}.",
        f"{name} ships {listing(sorted(shipped)) or 'only bundled code'}.",
    )
    prefix, fix = _IGNORED_TRIAL if scope.build and scope.build.trial else ("", _REBUILD)
    # Some projects turn 90 into 90a on the way to nvcc.
    present = shipped | {Arch(arch.kind, arch.number) for arch in shipped}
    if missing := sorted(arch for arch in asked - present if arch.kind != LTO):
        forward = any(arch.kind == PTX for arch in shipped)
        harmless = forward and all(a.kind == PTX and a.as_kind(SASS) in present for a in missing)
        message = f"{prefix}it lacks {listing(missing)}, which the list asks for"
        yield Finding(
            "warning" if harmless else "error", message, path, None, fix, evidence, cause=message
        )
    containers = [(archs, count) for file in own for archs, count in file.loadable]
    total, numbers = sum(count for _, count in containers), {arch.number for arch in asked}
    if extra := sorted(
        arch
        for arch in shipped
        if arch.number not in numbers
        and arch.kind != GFX
        and 2 * sum(count for archs, count in containers if arch in archs) > total
    ):
        message = f"{prefix}it ships {listing(extra)}, which the list does not ask for"
        yield Finding("warning", message, path, None, fix, evidence, cause=message)
