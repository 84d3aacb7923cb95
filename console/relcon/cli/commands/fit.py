import shlex
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from relcon.artifacts.impact import explain_kernels
from relcon.cli import options, paths, sizes
from relcon.cli.blocks import Line, ReportPart, Table, Verbatim
from relcon.cli.outputs import EditOutput, edits_output
from relcon.cli.report import Output, Report, reporting
from relcon.cli.sizes import StepOutput, steps_output
from relcon.config.records import Driver
from relcon.shrink.advice import AdvisedPlan, FitAdvice, advise
from relcon.shrink.levers import Lever
from relcon.text import listing
from relcon.units import MIB, format_size

_LARGEST_HOLDERS = 8


class PlanOutput(msgspec.Struct):
    drop: list[str]
    size: int | None
    estimate: bool
    fits: bool | None
    raw_saving: int
    gpus_lost: list[str]
    gpus_to_jit: list[str]
    gpus_to_older_code: list[str]
    loses_forward_ptx: bool
    lists: list[str]
    edits: list[EditOutput]


class HolderOutput(msgspec.Struct):
    what: str
    bytes: int


class FitOutput(Output):
    size: int
    limit: int | None
    steps: list[StepOutput]
    """The steps of `shrink`, which lose no GPU. Each saving comes on top of those before it."""
    shrink_command: str | None
    """The least harmful run of `shrink` that should fit."""
    flag_edits: list[EditOutput]
    """What `compress` would write."""
    plans: list[PlanOutput]
    closest: PlanOutput | None
    remainder: list[HolderOutput]
    levers: list[Lever]
    notes: list[str]


@click.command("fit")
@click.argument("artifact", type=paths.one_path)
@options.limit
@options.gpus
@options.driver
@options.target
@click.option(
    "--drop", metavar="CODES", multiple=True, help="Predict this plan only; `86` is SASS and PTX."
)
@click.option("--exact", is_flag=True, help="Measure the first plan by deflating again: slow.")
@reporting
def command(
    artifact: Path,
    limit: int | None,
    gpus: tuple[str, ...],
    driver: Driver | None,
    target_name: str | None,
    drop: tuple[str, ...],
    exact: bool,
) -> Report[FitOutput]:
    """Rank the ways to fit a size limit by who loses, or predict the size after one cut."""
    project, target = sizes.project_and_target(
        artifact, target_name, gpus, limit=limit, driver=driver
    )
    advice = advise(project, target, artifact, sizes.archs_in(drop), exact=exact)
    lossless = advice.lossless
    output = FitOutput(
        size=advice.size,
        limit=advice.limit,
        steps=steps_output(lossless.steps if lossless else ()),
        shrink_command=_shrink_command(artifact, advice),
        flag_edits=edits_output(lossless.change) if lossless else [],
        plans=[_output(proposal, advice) for proposal in advice.proposals],
        closest=_output(advice.closest, advice) if advice.closest else None,
        remainder=[HolderOutput(*part) for part in advice.remainder],
        levers=list(advice.levers),
        notes=list(advice.notes),
    )
    blocks = [_heading(artifact, advice), *_steps(advice, output.shrink_command), *_blocks(advice)]
    return Report(output, blocks, advice.failed)


def _shrink_command(artifact: Path, advice: FitAdvice) -> str | None:
    if not advice.lossless or not (plan := advice.lossless.fitting):
        return None
    mebibytes, rest = divmod(advice.limit or 0, MIB)
    limit = str(advice.limit) if rest else f"{mebibytes}MiB"
    words = ["relcon", "shrink", str(artifact), "--limit", limit]
    if plan.need and "zstd-newer-driver" in plan.choice.steps:
        words += ["--driver", str(plan.need.driver.major)]
    return shlex.join([*words, *["--strip"] * ("strip" in plan.choice.steps), "-o", "smaller/"])


def _output(proposal: AdvisedPlan, advice: FitAdvice) -> PlanOutput:
    plan = proposal.plan
    return PlanOutput(
        drop=[str(arch) for arch in plan.drop],
        size=plan.size,
        estimate=plan.estimate,
        fits=plan.fits(advice.limit),
        raw_saving=plan.raw_saving,
        gpus_lost=[gpu.name for gpu in plan.gpus_lost],
        gpus_to_jit=[gpu.name for gpu in plan.impact.to_jit],
        gpus_to_older_code=[gpu.name for gpu in plan.impact.to_older_code],
        loses_forward_ptx=plan.impact.loses_forward_ptx,
        lists=list(proposal.lists),
        edits=edits_output(proposal.change),
    )


def _heading(artifact: Path, advice: FitAdvice) -> ReportPart:
    words = f"{artifact.name}: {format_size(advice.size)}"
    if advice.limit is not None:
        side = "over" if advice.size > advice.limit else "under"
        gap = format_size(abs(advice.size - advice.limit))
        words += f", {gap} {side} the limit of {format_size(advice.limit)}"
    return Line(words, "heading")


def _steps(advice: FitAdvice, command: str | None) -> Iterator[ReportPart]:
    if not (lossless := advice.lossless):
        return
    yield Line("With no GPU lost, and no rebuild", "heading")
    yield sizes.steps_table(lossless.steps, rebuild=True)
    if plan := lossless.fitting:
        size = format_size(plan.outcome.size, estimate=True)
        if lossless.raises_driver:
            yield Line(f"If {plan.need} may be required, it can be {size}. This fits:", "warning")
        else:
            yield Line(f"It can be {size}. This fits:", "good")
        yield Verbatim(f"  {command}", "sh")
    else:
        size = format_size(advice.size - sum(s.saving for s in lossless.steps), estimate=True)
        yield Line(f"`relcon shrink` takes these steps. All of them leave {size}.", "note")
    if lossless.change:
        yield Line("`relcon compress` adds the flag:", "note")
        yield Verbatim(lossless.change.diff, "diff")
    yield Line("With another arch list", "heading")


def _blocks(advice: FitAdvice) -> Iterator[ReportPart]:
    for rank, proposal in enumerate(advice.proposals, 1):
        yield _described(f"{rank}. " if len(advice.proposals) > 1 else "", proposal, advice)
        if rank == 1 and proposal.change:
            yield Verbatim(proposal.change.diff, "diff")
    if advice.closest:
        yield Line("No plan fits. This one comes closest:", "error" if advice.failed else "note")
        yield _described("", advice.closest, advice)
        rows = [[format_size(size), what] for what, size in advice.remainder[:_LARGEST_HOLDERS]]
        yield Table(["About", "What holds the rest"], rows)
    if advice.levers:
        yield Line("Other levers", "heading")
        yield Verbatim("\n".join(map(_lever_text, advice.levers)))
    yield from (Line(note, "note") for note in advice.notes)
    if advice.broken_promises:
        yield Line(f"This loses {listing(advice.broken_promises)}, which was promised.", "error")


def _described(rank: str, proposal: AdvisedPlan, advice: FitAdvice) -> ReportPart:
    if not (plan := proposal.plan).drop:
        return Line(f"{rank}Change nothing.", "good" if plan.fits(advice.limit) else "plain")
    outcome = plan.outcome(advice.size)
    if plan.size and advice.limit is not None and not plan.fits(advice.limit):
        outcome += f", still {format_size(plan.size - advice.limit)} over"
    lines = [
        f"{rank}Drop {listing(plan.drop)}",
        outcome,
        plan.impact.summary,
        *explain_kernels(plan.impact, plan.gpus_lost),
        *proposal.lists,
    ]
    return Verbatim("\n   ".join(lines))


def _lever_text(lever: Lever) -> str:
    size = format_size(lever.size, estimate=True)
    return f"{size} in {lever.what}\n   how:   {lever.how}\n   price: {lever.price}"
