"""Whether the artifacts are what the sources would build now."""

import json
from collections.abc import Iterator

from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped
from relcon.release.history import ArtifactStamp, Build, maker_of
from relcon.text import listing


@rule("stale-artifact", reads="artifacts")
def stale_artifact(scope: Scope) -> Iterator[Finding | Skipped]:
    """A target's artifact was built from another arch list, or is older than its list: a warning.

    The other rules then judge the old build, not the one that would ship.
    """
    if not scope.name:
        yield Skipped("no configured target says which archs were asked for")
    elif not scope.build:  # After a build, `artifact-not-built` says more.
        for artifact, why in scope.state.stale.items():
            path = scope.project.root / artifact.path
            yield Finding(
                "warning",
                f"{path.name} is stale: it {why}",
                scope.project.relative(path),
                fix=f"Run `relcon build {scope.name}`.",
            )


@rule("artifact-not-built", reads="build")
def artifact_not_built(scope: Scope) -> Iterator[Finding]:
    """The command of `relcon build` succeeded, but did not write one of the target's artifacts.

    It is an error if the artifact is missing, is older than its list, or comes from another list or
    toolkit. It is a warning if its build is not on record, and a note if it was up to date.
    """
    assert scope.build
    if not scope.target.artifacts and scope.state.named:
        names = [scope.project.relative(path) for path in scope.state.named]
        yield Finding(
            "note",
            f"The target names no artifacts, so relcon checked what is new: {listing(names, 3)}",
            fix=f"For `check` and `fit`, add to the target: artifacts = {json.dumps(names)}",
        )
    for pattern in scope.target.artifacts:
        if not scope.project.matching(pattern):
            fix = "Make the target's `artifacts` name what its `build` writes."
            message = f"The command succeeded, but nothing matches {pattern}"
            yield Finding("error", message, pattern, fix=fix)
    for artifact in scope.build.artifacts:
        if not scope.build.made(artifact):
            severity, state = _judge_old_artifact(scope, scope.build, artifact)
            fix = "Delete it, or clean the build folder, and build again."
            message = f"{artifact.path} was not rebuilt, and {state}"
            yield Finding(severity, message, artifact.path, fix="" if severity == "note" else fix)


def _judge_old_artifact(
    scope: Scope, build: Build, artifact: ArtifactStamp
) -> tuple[Severity, str]:
    """Say how bad it is that the build left this artifact as it was, and why."""
    maker = maker_of(artifact, scope.state.builds)
    if why := scope.state.why_stale(artifact):
        return "error", why
    if not maker:
        return "warning", "relcon has no record of the build that made it"
    if maker.toolkit != build.toolkit:
        return "error", f"was built with nvcc {maker.toolkit}, not {build.toolkit}"
    return "note", "is up to date"
