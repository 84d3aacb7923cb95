import click
import msgspec

from relcon.cli import completion
from relcon.cli.blocks import Line, Table
from relcon.cli.report import Output, Report, reporting
from relcon.project import Project
from relcon.release.history import Build, builds_of, log_of
from relcon.units import format_size


class PastBuildOutput(msgspec.Struct):
    started: str
    seconds: float
    status: int
    commit: str | None
    toolkit: str
    archs: str | None
    trial: bool
    size: int | None
    predicted_size: int | None
    log: str


class BuildsOutput(Output):
    builds: list[PastBuildOutput]


@click.command("builds")
@click.argument("target", required=False, shell_complete=completion.targets)
@reporting
def command(target: str | None) -> Report[BuildsOutput]:
    """List the builds of TARGET that relcon remembers, newest first."""
    project = Project.open()
    project.target(name := target or project.only_target())
    builds = builds_of(project, name)
    output = [_past(project, build) for build in builds]
    rows = [
        [
            f"{build.started.astimezone():%Y-%m-%d %H:%M}",
            build.result,
            (build.commit or "-")[:9],
            build.toolkit,
            format_size(build.size) if build.size else "-",
            format_size(build.predicted_size, estimate=True) if build.predicted_size else "-",
            build.archs or "?",
        ]
        for build in builds
    ]
    table = Table(["started", "result", "commit", "nvcc", "size", "predicted", "archs"], rows)
    empty = Line(f"{name} has not been built: run `relcon build {name}`.")
    return Report(BuildsOutput(output), [table if rows else empty])


def _past(project: Project, build: Build) -> PastBuildOutput:
    started, log = build.started.isoformat(timespec="seconds"), log_of(project, build)
    shown = {"started": started, "size": build.size, "log": project.spelled(log)}
    return msgspec.convert(vars(build) | shown, PastBuildOutput)
