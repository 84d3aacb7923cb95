from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

import click
import msgspec

from relcon.artifacts import baseline
from relcon.artifacts.baseline import BareRecord, CodeRecord, FileRecord
from relcon.artifacts.breakdown import By, SizeRow, breakdown, fold
from relcon.artifacts.inspection import inspect
from relcon.artifacts.model import Inspection, Tally
from relcon.artifacts.symbols import distinct_labels
from relcon.cli import options, paths
from relcon.cli.blocks import Line, ReportPart, Table
from relcon.cli.report import Output, Report, reporting
from relcon.text import counted, listing
from relcon.units import format_size

_WIDEST_NAME = 100


class SizeRowOutput(msgspec.Struct):
    name: str
    entries: int
    bytes: int
    packed_bytes: int | None
    repeated_bytes: int
    """For a kernel that several sources of one file compile, the size of all copies but one."""


class InspectOutput(Output):
    name: str
    format: str
    size: int
    expanded_bytes: int
    overhead_bytes: int | None
    cpu: str | None
    requires: tuple[str, ...]
    archs: list[CodeRecord]
    bare_cubins: list[BareRecord]
    unknown_entries: list[Tally]
    by: By
    rows: list[SizeRowOutput]
    has_kernels: bool
    files: list[FileRecord]


@click.command("inspect")
@click.argument("artifact", type=paths.one_path)
@click.option(
    "--by",
    type=click.Choice(get_args(By), case_sensitive=False),
    default="arch",
    help="What the rows are. Kernels take several times as long.",
)
@options.top
@reporting
def command(artifact: Path, by: By, top: int) -> Report[InspectOutput]:
    """Show where the bytes of a wheel, an archive, a folder or a binary are."""
    found = inspect(artifact, kernels=by == "kernel")
    rows = breakdown(found, by)
    shown = fold(rows, top) if top and by != "arch" else rows
    output = InspectOutput(
        name=artifact.resolve().name,
        format=found.format,
        size=found.size,
        expanded_bytes=found.expanded_size,
        overhead_bytes=found.overhead,
        cpu=found.cpu,
        requires=found.requires,
        archs=baseline.code_records(found.archs.values()),
        bare_cubins=baseline.bare_records(found.bare_cubins.values()),
        unknown_entries=found.unknown,
        by=by,
        rows=[SizeRowOutput(r.name, r.entries, r.size, r.packed_size, r.repeated) for r in shown],
        has_kernels=found.has_kernels,
        files=[baseline.file_record(file) for file in found.files],
    )
    return Report(output, [_heading(found), *_table(found, by, shown), *_notes(found, rows)])


def _heading(found: Inspection) -> Line:
    facts = [f"{format_size(found.size)} ({found.size:,} bytes)"]
    if found.format != "file":
        facts.append(counted(len(found.files), "file"))
    if found.is_archive:
        facts.append(f"{format_size(found.expanded_size)} unpacked")
    return Line(f"{found.path}: {', '.join(filter(None, [*facts, found.cpu]))}", "heading")


def _table(found: Inspection, by: By, rows: Sequence[SizeRow]) -> Iterator[Table]:
    if not rows:
        return
    packed = [row.packed_size for row in rows if row.packed_size is not None]
    has_packed = len(packed) == len(rows) and packed != [row.size for row in rows]
    weights = packed if has_packed else [row.size for row in rows]
    total = sum(weights) or 1
    estimate = by != "file" or not found.states_packed_sizes
    columns = {
        "Entries": [f"{row.entries:,}" if row.entries else "" for row in rows],
        "Size": [format_size(row.size) for row in rows],
        "Packed": [format_size(size, estimate=estimate) for size in packed if has_packed],
        "Repeated": [format_size(row.repeated) if row.repeated else "" for row in rows],
        "Share": [f"{weight / total:.1%}" for weight in weights],
    }
    names = {by.capitalize(): list(_kernels(rows)) if by == "kernel" else [r.name for r in rows]}
    columns = names | columns if by in ("arch", "section") else columns | names
    columns = {title: cells for title, cells in columns.items() if any(cells)}
    yield Table(list(columns), list(zip(*columns.values(), strict=True)))


def _kernels(rows: Sequence[SizeRow]) -> Iterator[str]:
    labels = distinct_labels((row.name for row in rows), _WIDEST_NAME)
    for row in rows:
        count = 0 if row.name.startswith("[") else len(row.children)
        yield labels[row.name] + f" ({count:,} instances)" * (count > 1)


def _notes(found: Inspection, rows: Sequence[SizeRow]) -> Iterator[ReportPart]:
    if repeated := sum(row.repeated for row in rows):
        yield Line(
            f"{format_size(repeated)} repeats kernels that another source of the same file "
            "compiles too. Instantiate those in one source.",
            "note",
        )
    if not found.has_device_code:
        yield Line("It holds no device code.", "note")
    if found.bare_cubins:
        yield Line("Bare code lies outside any container, so no arch list governs it.", "note")
    if found.unknown:
        yield Line(
            f"relcon cannot read this kind of code: {listing(u.name for u in found.unknown)}.",
            "note",
        )
    if any(code.packed_size is None for code in found.archs.values()) or found.overhead is None:
        yield Line("No packed sizes: only deflate tells what each part costs.", "note")
