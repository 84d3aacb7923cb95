from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from relcon.artifacts.inspection import inspect
from relcon.cli import options, paths, sizes
from relcon.cli.blocks import Line, ReportPart, Table
from relcon.cli.report import Report, reporting
from relcon.config.records import Driver
from relcon.shrink.pruning import Pruning, plan_pruning
from relcon.shrink.source import InputArtifact
from relcon.shrink.writing import output_path
from relcon.text import counted, listing
from relcon.units import format_size


class PrunedFile(msgspec.Struct):
    path: str
    bytes_cut: int
    containers_emptied: int


class PruneOutput(sizes.CopyOutput):
    estimate: bool
    files: list[PrunedFile]
    containers_emptied: int


@click.command("prune")
@click.argument("artifact", type=paths.one_path)
@click.option("--drop", metavar="CODES", multiple=True, help="Cut these; `86` is SASS and PTX.")
@click.option("--keep", metavar="CODES", multiple=True, help="Keep only what these GPUs load.")
@click.option("--only", metavar="GLOB", multiple=True, help="Change only the members that match.")
@sizes.output
@options.gpus
@options.driver
@options.target
@click.option("--force", is_flag=True, help="Write even if it breaks a promise or leaves no code.")
@options.dry_run
@reporting
def command(
    artifact: Path,
    drop: tuple[str, ...],
    keep: tuple[str, ...],
    only: tuple[str, ...],
    output: str,
    gpus: tuple[str, ...],
    driver: Driver | None,
    target_name: str | None,
    force: bool,
    dry_run: bool,
) -> Report[PruneOutput]:
    """Write a wheel, a zip, a library or a folder without some device code, with no rebuild."""
    if bool(drop) == bool(keep):
        raise click.UsageError("Give either --drop or --keep.")
    codes, path = sizes.archs_in(drop or keep), output_path(artifact, output)
    project, target = sizes.project_and_target(artifact, target_name, gpus, driver=driver)
    with InputArtifact(artifact) as source:
        found = inspect(artifact)
        pruning = plan_pruning(project, target, found, codes, keep=bool(keep), only=only)
        outcome = pruning.write(source, path, force=force, dry_run=dry_run)
    written = not (dry_run or outcome.refusal)
    files = [PrunedFile(f.path, pruning.bytes_cut(f), pruning.emptied(f)) for f in pruning.files]
    result = PruneOutput(
        **sizes.copy_fields(path, outcome, pruning.consequences),
        written=written,
        min_driver=sizes.driver_output(pruning.consequences.need),
        left_alone=pruning.left_alone,
        estimate=not written,
        files=files,
        containers_emptied=sum(file.containers_emptied for file in files),
    )
    return Report(result, list(_blocks(result, pruning)), bool(outcome.refusal))


def _blocks(result: PruneOutput, pruning: Pruning) -> Iterator[ReportPart]:
    yield Line(result.heading(pruning.inspection.size), "heading")
    if not result.files:
        yield Line("There was nothing to cut.", "note")
        return
    yield Table(["Cut", "From"], [[format_size(f.bytes_cut), f.path] for f in result.files])
    yield from sizes.impact_lines(pruning.consequences)
    if pruning.also_kept:
        kept = listing(sorted(pruning.also_kept))
        yield Line(f"This stays too, where the kept GPUs load it instead: {kept}.", "note")
    if result.containers_emptied:
        emptied = counted(result.containers_emptied, "container is", "containers are")
        yield Line(f"{emptied} left with no code: those kernels cannot launch.", "warning")
    yield from result.remarks("warning")
    if result.refusal:
        yield Line(f"Refused, because {result.refusal}. Add --force to write it anyway.", "error")
        return
    yield sizes.TEST_IT
