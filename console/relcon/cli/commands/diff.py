from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

import click
import msgspec

from relcon.artifacts import baseline
from relcon.artifacts.breakdown import HOST, OVERHEAD, By
from relcon.artifacts.impact import explain_kernels
from relcon.artifacts.model import grouped
from relcon.artifacts.symbols import distinct_labels
from relcon.cli import options, paths
from relcon.cli.blocks import Line, ReportPart, Table
from relcon.cli.report import Output, Report, reporting
from relcon.config.model import Target
from relcon.gpu.drivers import DriverNeed
from relcon.gpu.gpus import Gpu
from relcon.gpu.impact import GpuImpact
from relcon.project import Project
from relcon.release.drivers import raised_drivers, toolkit_of
from relcon.release.targets import possible_gpus
from relcon.shrink.comparison import Comparison, Delta
from relcon.text import counted, listing
from relcon.units import format_size

FileStatus = Literal["added", "removed", "changed"]

_WIDEST_NAME = 90


class ChangeOutput(msgspec.Struct):
    status: FileStatus
    old_bytes: int
    new_bytes: int
    change: int
    packed_change: int | None


class ArchChange(ChangeOutput):
    arch: str


class FileChange(ChangeOutput):
    path: str
    old_path: str | None


class NamedChange(ChangeOutput):
    name: str


class DriverChange(msgspec.Struct):
    gpu: str
    old_driver: str
    new_driver: str | None
    why: str


class DiffOutput(Output):
    old_size: int
    new_size: int
    size_change: int
    archs: list[ArchChange]
    files: list[FileChange]
    sections: list[NamedChange]
    kernels: list[NamedChange] | None
    gpus_lost: list[str]
    gpus_gained: list[str]
    gpus_to_jit: list[str]
    gpus_unknown: list[str]
    old_cuda: str | None
    new_cuda: str | None
    drivers_raised: list[DriverChange]


@click.command("diff")
@click.argument("old", type=paths.one_path)
@click.argument("new", type=paths.one_path)
@click.option(
    "--by",
    multiple=True,
    type=click.Choice(get_args(By), case_sensitive=False),
    help="The tables to show; arch and file by default. Kernels take several times as long.",
)
@options.top
@reporting
def command(old: Path, new: Path, by: tuple[By, ...], top: int) -> Report[DiffOutput]:
    """Show what grew and which GPUs were lost. Either may be the JSON that `inspect` printed."""
    kernels = "kernel" in by
    both = Comparison(baseline.load(old, kernels=kernels), baseline.load(new, kernels=kernels))
    project = Project.open()
    gpus = both.impact(project, Target())
    old_cuda, new_cuda = (toolkit_of(project.facts, side) for side in (both.old, both.new))
    possible = possible_gpus(project, Target(), both.old, both.new)
    raised = raised_drivers(project.facts, both.old, both.new, possible)
    changes = {level: both.changes(level) for level in {"arch", "file", "section", *by}}
    old_paths = {after: before for before, after in both.successors.items()}
    output = DiffOutput(
        old_size=both.old.size,
        new_size=both.new.size,
        size_change=both.size_change,
        archs=[
            ArchChange(*_figures(d), d.name)
            for d in changes["arch"]
            if d.name not in (HOST, OVERHEAD)
        ],
        files=[
            FileChange(*_figures(d), d.name, old_paths.get(d.name, d.name) if d.old else None)
            for d in changes["file"]
            if d.name != OVERHEAD
        ],
        sections=[NamedChange(*_figures(d), d.name) for d in changes["section"]],
        kernels=[NamedChange(*_figures(d), d.name) for d in changes["kernel"]] if kernels else None,
        gpus_lost=[gpu.name for gpu in gpus.lost],
        gpus_gained=[gpu.name for gpu in gpus.gained],
        gpus_to_jit=[gpu.name for gpu in gpus.to_jit],
        gpus_unknown=[gpu.name for gpu in gpus.unknown],
        old_cuda=str(old_cuda) if old_cuda else None,
        new_cuda=str(new_cuda) if new_cuda else None,
        drivers_raised=[
            DriverChange(gpu.name, str(a.driver), str(b.driver) if b.is_exact else None, b.why)
            for gpu, (a, b) in raised.items()
        ],
    )
    shown: Sequence[By] = by or ("arch", "file")
    tables = [_table(level, changes[level], top) for level in shown]
    blocks = [_heading(both), *tables, *_gpu_lines(gpus), *_driver_lines(raised)]
    if old_cuda and new_cuda and old_cuda != new_cuda:
        blocks.append(Line(f"The toolkit went from CUDA {old_cuda} to {new_cuda}.", "note"))
    if new_cuda and both.old.archs and not old_cuda:
        blocks.append(Line(f"{old} does not name its toolkit, so no driver is compared.", "note"))
    if not both.packed_alike:
        blocks.append(Line("Only one of them is an archive, so compare raw sizes only.", "note"))
    if (gpus.to_jit or gpus.to_older_code) and both.new.is_saved and not both.new.knows_stubs:
        blocks.append(Line(f"{new} was saved without kernels, so stubs were not checked.", "note"))
    return Report(output, blocks)


def _figures(delta: Delta) -> tuple[FileStatus, int, int, int, int | None]:
    """Return the fields of a `ChangeOutput`."""
    old, new = (row.size if row else 0 for row in (delta.old, delta.new))
    if delta.old and delta.new:
        return "changed", old, new, delta.change, delta.packed_change
    return "added" if delta.new else "removed", old, new, delta.change, delta.packed_change


def _heading(both: Comparison) -> Line:
    change = f"{format_size(both.size_change, signed=True)}, {both.growth:+.1%}"
    sizes = f"{format_size(both.old.size)} -> {format_size(both.new.size)}"
    return Line(f"{both.old.path} -> {both.new.path}: {sizes} ({change})", "heading")


def _table(by: By, changes: Sequence[Delta], top: int) -> ReportPart:
    if not changes:
        return Line(f"No {by} changed in size.")
    cut = top if top and len(changes) > top + 1 else len(changes)
    labels = distinct_labels((delta.name for delta in changes[:cut]), _WIDEST_NAME)
    rows = [
        [
            *(format_size(row.size) if row else "-" for row in (delta.old, delta.new)),
            format_size(delta.change, signed=True),
            _packed(delta.packed_change, estimate=by != "file"),
            labels[delta.name],
        ]
        for delta in changes[:cut]
    ]
    if tail := changes[cut:]:
        change = format_size(sum(delta.change for delta in tail), signed=True)
        rows.append(["", "", change, "", f"[{counted(len(tail), 'other')}]"])
    return Table(["Old", "New", "Change", "Packed", by.capitalize()], rows)


def _packed(change: int | None, *, estimate: bool) -> str:
    return "?" if change is None else format_size(change, signed=True, estimate=estimate)


def _driver_lines(raised: Mapping[Gpu, tuple[DriverNeed, DriverNeed]]) -> Iterator[Line]:
    for need, gpus in grouped(raised, lambda gpu: raised[gpu][1]).items():
        yield Line(f"GPUs that now need {need}, since {need.why}: {listing(gpus)}", "warning")


def _gpu_lines(gpus: GpuImpact) -> Iterator[Line]:
    if gpus.lost:
        yield Line(f"GPUs lost: {listing(gpus.lost)}", "error")
    yield from map(Line, explain_kernels(gpus, gpus.lost))
    if gpus.unknown:
        yield Line(f"GPUs that may be lost: {listing(gpus.unknown)}", "warning")
    if gpus.to_jit:
        yield Line(f"GPUs that now need JIT: {listing(gpus.to_jit)}", "warning")
    if gpus.gained:
        yield Line(f"GPUs gained: {listing(gpus.gained)}", "good")
    if not (gpus.lost or gpus.unknown or gpus.to_jit or gpus.gained):
        yield Line("No GPU is lost or gained.", "good")
