from collections.abc import Iterator
from pathlib import Path

import click

from relcon.artifacts.inspection import inspect
from relcon.cli import options, paths, sizes
from relcon.cli.blocks import Line, ReportPart
from relcon.cli.report import Report, reporting
from relcon.cli.sizes import StepOutput, steps_output
from relcon.config.records import Driver
from relcon.shrink.shrinking import Shrinker, ShrinkPlan
from relcon.shrink.source import InputArtifact
from relcon.shrink.steps import ShrinkOptions
from relcon.shrink.writing import output_path
from relcon.units import format_size, parse_size


class ShrinkOutput(sizes.CopyOutput):
    size_before: int
    installed_size_before: int
    steps: list[StepOutput]
    not_taken: list[StepOutput]
    """The steps that a newer driver would allow."""
    gpus_to_older_code: list[str]


@click.command("shrink")
@click.argument("artifact", type=paths.one_path)
@sizes.output
@click.option(
    "--limit",
    metavar="SIZE",
    type=parse_size,
    help="Do only what it takes to fit, such as 100MiB: the least harmful, then the quickest.",
)
@options.gpus
@options.driver
@click.option("--best", is_flag=True, help="Compress at the highest levels: many times slower.")
@click.option("--strip", is_flag=True, help="Also remove debug sections.")
@click.option(
    "--drop", metavar="CODES", multiple=True, help="Also cut these, as a plan of `fit` says."
)
@click.option(
    "--only", metavar="GLOB", multiple=True, help="Change the libraries that match, vendors' too."
)
@options.target
@options.dry_run
@reporting
def command(
    artifact: Path,
    output: str,
    limit: int | None,
    gpus: tuple[str, ...],
    driver: Driver | None,
    best: bool,
    strip: bool,
    drop: tuple[str, ...],
    only: tuple[str, ...],
    target_name: str | None,
    dry_run: bool,
) -> Report[ShrinkOutput]:
    """Write a wheel, a zip, a library or a folder as small as it can be with no GPU or driver lost.

    It needs no rebuild. The output is read back and verified before it gets its name.
    """
    asked = ShrinkOptions.asked(drop=sizes.archs_in(drop), best=best, strip=strip)
    path = output_path(artifact, output)
    project, target = sizes.project_and_target(artifact, target_name, gpus, driver=driver)
    with InputArtifact(artifact) as source:
        shrinker = Shrinker(project, target, source, found := inspect(artifact), only)
        plan = shrinker.shrink(asked, path, limit, ceiling=target.limit, dry_run=dry_run)
        has_enough = limit is not None and not plan.outcome.refusal
        smaller = None if has_enough else shrinker.with_newer_driver(plan.choice)
    not_taken = [s for s in smaller.steps if s.step not in plan.choice.steps] if smaller else []
    result = ShrinkOutput(
        **sizes.copy_fields(path, plan.outcome, plan.consequences),
        written=plan.is_written,
        min_driver=sizes.driver_output(plan.need),
        left_alone=shrinker.left_alone,
        size_before=found.size,
        installed_size_before=found.expanded_size,
        steps=steps_output(plan.steps),
        not_taken=steps_output(not_taken),
        gpus_to_older_code=[gpu.name for gpu in plan.consequences.impact.to_older_code],
    )
    return Report(result, list(_blocks(result, plan, smaller)), bool(result.refusal))


def _blocks(
    result: ShrinkOutput, plan: ShrinkPlan, smaller: ShrinkPlan | None
) -> Iterator[ReportPart]:
    heading, installed = result.heading(result.size_before), result.installed_size_before
    if installed != result.size_before:
        heading += f"; installed, {result.change(installed, result.installed_size)}"
    yield Line(heading, "heading")
    yield sizes.steps_table(plan.steps) if plan.steps else Line("No step is taken.", "note")
    if plan.consequences.drop:
        yield from sizes.impact_lines(plan.consequences)
        yield sizes.TEST_IT
    elif plan.steps:
        was, now = plan.consequences.need, plan.need
        driver = f"It now needs {now}, as was promised" if now != was else "No driver is lost"
        yield Line(f"Every GPU loads the same code as before. {driver}.", "good")
    if smaller and smaller.need:
        saved = format_size(plan.outcome.size - smaller.outcome.size, estimate=True)
        flag = f"--driver {smaller.need.driver.major}"
        yield Line(f"With {flag}, zstd would save {saved} more.", "note")
    yield from result.remarks("note")
    if result.refusal:
        yield Line(f"Refused, because {result.refusal}.", "error")
        if not plan.consequences.refusal:
            yield Line("`relcon fit` shows what else could go, and who would lose by it.", "note")
