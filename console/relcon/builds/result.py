"""A build and its result: the causes if it failed, and the findings if it did not."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from relcon.artifacts.inspection import holds_device_code
from relcon.builds.causes import causes_of
from relcon.builds.plan import BuildPlan
from relcon.builds.running import run_build
from relcon.checks.runner import Checked, CheckRequest, check
from relcon.findings import Unjudged
from relcon.logs.model import Cause
from relcon.project import Project
from relcon.release import history
from relcon.release.history import Build
from relcon.release.model import Release
from relcon.release.packages import is_package

_SKIPPED_FOLDERS = ("CMakeFiles", "site-packages", "node_modules")
_CLOCK_TICK = 0.02
"""File times come from a coarser clock than a build's start does."""


@dataclass(frozen=True)
class BuildResult:
    build: Build
    changes: tuple[str, ...]
    """What differs from the last build that worked, in words."""
    causes: tuple[Cause, ...] = ()
    checked: Checked = Checked()  # noqa: RUF009

    @property
    def ok(self) -> bool:
        """Whether the command worked and its artifacts are up to date. Rules may still object."""
        errors = {finding.rule for finding in self.checked.findings if finding.severity == "error"}
        return not self.build.status and not self.causes and "artifact-not-built" not in errors

    @property
    def verdict(self) -> Literal["good", "warning", "error"]:
        if not self.ok or self.checked.failed():
            return "error"
        return "warning" if self.checked.unjudged or self.checked.count("warning") else "good"

    @property
    def summary(self) -> str:
        build = self.build
        if build.status or self.causes:
            how = f"with status {build.status}" if build.status else "despite status 0"
            return f"{build.target} failed {how} after {build.seconds:.0f} s"
        outcome = "built" if self.ok else "not built"
        if build.artifacts and not any(map(build.made, build.artifacts)):
            outcome = "not rebuilt"
        return f"{build.target} was {outcome} in {build.seconds:.0f} s: {self.checked.summary}"


def build_and_check(
    project: Project, plan: BuildPlan, echo: Callable[[bytes], object] | None = None
) -> BuildResult:
    """Run the build; then explain its log if it failed, or check its artifacts if it did not."""
    result = result_of(project, build := run_build(project, plan, echo))
    if not result.ok:
        return result
    named = project.target(plan.name).artifacts
    made = [] if named else _outputs_since(project.root, build.started.timestamp() - _CLOCK_TICK)
    paths = made or [project.root / artifact.path for artifact in build.artifacts]
    request = CheckRequest(paths, plan.name, plan.overrides, unbuilt_ok=True, build=build)
    checked = check(Release.of(project), request)
    if not paths and not named:
        why = "no new package or CUDA binary was found to check: set the target's `artifacts`"
        checked = replace(checked, skipped=(*checked.skipped, Unjudged(why, "artifact-not-built")))
    return replace(result, checked=checked)


def result_of(project: Project, build: Build) -> BuildResult:
    """Return a past build's result from its record and its log. Its artifacts may be gone."""
    earlier = (one for one in history.builds_of(project, build.target) if one.log < build.log)
    return BuildResult(build, history.changes(build, earlier), causes_of(project, build))


def _outputs_since(root: Path, started: float) -> list[Path]:
    """Find the new packages or, if there are none, the new binaries that hold device code."""
    fresh = sorted(path for path in _files(root) if path.stat().st_mtime >= started)
    packages = [path for path in fresh if is_package(path.name)]
    linked = [
        path for path in fresh if {".a", ".so"} & {*path.suffixes} or os.access(path, os.X_OK)
    ]
    return packages or list(filter(holds_device_code, linked))


def _files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        visible = (name for name in folders if name[0] != "." or name.startswith(".build"))
        folders[:] = [name for name in visible if name not in _SKIPPED_FOLDERS]
        yield from (path for name in names if not (path := Path(folder, name)).is_symlink())
