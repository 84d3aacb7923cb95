"""What `fit`, `shrink` and `prune` share: options, JSON records and parts of their reports."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec import structs

from relcon.artifacts.impact import explain_kernels
from relcon.artifacts.model import grouped
from relcon.cli import completion, options
from relcon.cli.blocks import Line, ReportPart, Table, Tone
from relcon.cli.report import Output
from relcon.config.model import Target
from relcon.gpu.arch import PTX, SASS, parse_codes
from relcon.gpu.drivers import DriverNeed
from relcon.gpu.impact import Archs
from relcon.project import Project
from relcon.release.targets import by_project, target_for
from relcon.shrink.consequences import Consequences
from relcon.shrink.members import LeftAlone
from relcon.shrink.steps import Step, StepSaving
from relcon.shrink.writing import WriteResult
from relcon.text import listing
from relcon.units import format_size

TEST_IT = Line("Host code still assumes the old arch list: test the result on a GPU.", "note")

output = click.option(
    "-o",
    "--output",
    metavar="OUT",
    required=True,
    shell_complete=completion.files,
    help="What to write. In a folder, a file keeps its name.",
)


def project_and_target(
    artifact: Path, name: str | None, gpus: Sequence[str], **flags: object
) -> tuple[Project, Target]:
    """Return the project that the artifact belongs to, and its target with the flags given."""
    [project, *_] = by_project(Project.open(), [artifact], name)
    target = target_for(project, artifact, name, gpus)
    return project, structs.replace(target, **options.given(**flags))


def archs_in(words: Sequence[str]) -> Archs:
    """Parse the values of `--drop` or `--keep`. A bare number means its SASS and its PTX."""
    return parse_codes(",".join(words), bare=(SASS, PTX)) if words else frozenset()


class CopyOutput(Output):
    """What `shrink` and `prune` both report about the copy that they write."""

    output: str
    written: bool
    size: int
    """A prediction, unless the copy is written."""
    installed_size: int
    drop: list[str]
    gpus_lost: list[str]
    gpus_to_jit: list[str]
    min_driver: str | None
    left_alone: tuple[LeftAlone, ...]
    refusal: str | None
    warnings: tuple[str, ...]

    def change(self, before: int, after: int) -> str:
        return f"{format_size(before)} -> {format_size(after, estimate=not self.written)}"

    def heading(self, size_before: int) -> str:
        verb = "Wrote" if self.written else "Did not write" if self.refusal else "Would write"
        return f"{verb} {self.output}: {self.change(size_before, self.size)}"

    def remarks(self, tone: Tone) -> Iterator[Line]:
        """Yield the files that were left alone, in `tone`, and then the warnings."""
        for why, files in grouped(self.left_alone, lambda file: file.why).items():
            yield Line(f"Left {listing((file.path for file in files), 2)} alone: {why}.", tone)
        yield from (Line(warning, "warning") for warning in self.warnings)


def copy_fields(path: Path, outcome: WriteResult, results: Consequences) -> dict[str, Any]:
    """Return the fields of a `CopyOutput` that both commands fill in the same way."""
    return {
        "output": str(path),
        "size": outcome.size,
        "installed_size": outcome.installed_size,
        "drop": [str(arch) for arch in results.drop],
        "gpus_lost": [gpu.name for gpu in results.gpus_lost],
        "gpus_to_jit": [gpu.name for gpu in results.impact.to_jit],
        "refusal": outcome.refusal or None,
        "warnings": outcome.warnings,
    }


class StepOutput(msgspec.Struct):
    step: Step
    saving: int
    min_driver: str | None
    rebuild: str
    """How to get the same from a rebuild."""


def driver_output(need: DriverNeed | None) -> str | None:
    return str(need.driver) if need and need.is_exact else None


def steps_output(steps: Iterable[StepSaving]) -> list[StepOutput]:
    return [StepOutput(s.step, s.saving, driver_output(s.need), s.rebuild) for s in steps]


def steps_table(steps: Iterable[StepSaving], *, rebuild: bool = False) -> ReportPart:
    header = ["Saves", "Step", "Driver", "In a rebuild"][: 3 + rebuild]
    rows = [
        [format_size(s.saving, estimate=True), s.what, driver_output(s.need) or "?", s.rebuild]
        for s in steps
    ]
    return Table(header, [row[: len(header)] for row in rows])


def impact_lines(results: Consequences) -> Iterator[ReportPart]:
    tone: Tone = "good" if results.loses_nobody and not results.impact.to_jit else "warning"
    yield Line(f"Without {listing(results.drop)}: {results.impact.summary}.", tone)
    yield from map(Line, explain_kernels(results.impact, results.gpus_lost))
    for need, gpus in grouped(results.raised, results.raised.__getitem__).items():
        yield Line(f"On {listing(gpus)} it now needs {need}, since {need.why}.", "warning")
