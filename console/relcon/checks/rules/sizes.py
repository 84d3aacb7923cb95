"""Rules on an artifact's size, and on what it lost or gained since the last release."""

import functools
from collections.abc import Callable, Iterator

from relcon.artifacts.impact import explain_kernels
from relcon.artifacts.indexes import indexes_for
from relcon.artifacts.model import Inspection
from relcon.changes import Change
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped, Unjudged
from relcon.gpu.arch import PTX, spell
from relcon.gpu.coverage import judge
from relcon.gpu.impact import Effect
from relcon.shrink.fitting import ListFitter
from relcon.shrink.levers import remainder
from relcon.shrink.planner import CutPlan
from relcon.text import listing
from relcon.units import format_size

_LINES_OF_EVIDENCE = 14


@rule("size-over-limit", reads="artifacts", needs="limit")
def size_over_limit(scope: Scope) -> Iterator[Finding]:
    """An artifact is larger than `--limit` or its target's `limit`: an error.

    The fix is the least harmful plan that fits. With no limit set the rule is skipped, and only
    notes an artifact that an index would refuse by default.
    """
    limit = scope.target.limit or 0
    for artifact in (artifact for artifact in scope.artifacts if artifact.size > limit):
        fitter = _fitter(scope, artifact)
        best = fitter.planner.gentlest(limit)
        fix = (
            f"{_fix(fitter, best)} {fitter.planner.rebuild_caveat(best)}"
            if best
            else _no_fix(fitter)
        )
        yield Finding(
            "error",
            f"it is {format_size(artifact.size)}, "
            f"{format_size(artifact.size - limit)} over the limit of {format_size(limit)}",
            scope.project.relative(artifact.path),
            fix=fix.strip(),
            evidence=_where_the_bytes_are(fitter),
            remedy=_remedy(fitter, best),
        )


@rule("redundant-ptx", reads="artifacts")
def redundant_ptx(scope: Scope) -> Iterator[Finding]:
    """An artifact ships PTX that no GPU, present or future, would load: a warning.

    Every GPU prefers SASS or newer PTX in the same container. The usual cause is CMake's bare `80`,
    which means both SASS and PTX. Bundled libraries are not judged.
    """
    for artifact in scope.artifacts:
        fitter = _fitter(scope, artifact)
        if any(arch.kind == PTX for arch in artifact.archs) and (plan := fitter.planner.harmless()):
            yield Finding(
                "warning",
                f"it ships PTX that serves no GPU: {listing(plan.drop)}",
                scope.project.relative(artifact.path),
                fix=_fix(fitter, plan),
                evidence=(f"It ships {listing(artifact.archs)}.",),
                remedy=_remedy(fitter, plan),
                cause=listing(plan.drop),
            )


@rule("size-growth", reads="artifacts", needs="baseline")
def size_growth(scope: Scope) -> Iterator[Finding | Skipped]:
    """An artifact outgrew its baseline by over `max-growth-percent`, 5 by default: a warning."""
    yield from _without_baseline(scope)
    allowed = scope.target.max_growth_percent
    for both in scope.comparisons:
        if not both.packed_alike:
            yield Skipped(f"only one of {both.new.path.name} and its baseline is an archive")
        elif 100 * both.size_change > allowed * both.old.size:
            grown = [*both.changes("file")[:5], *both.changes("arch")[:5]]
            yield Finding(
                "warning",
                f"it grew by {format_size(both.size_change)} "
                f"({both.growth:.1%}) since {both.old.path.name}; {allowed}% is allowed",
                scope.project.relative(both.new.path),
                fix="`relcon diff --by kernel` says what grew. If it is meant, renew the baseline.",
                evidence=tuple(
                    f"{format_size(row.change, signed=True):>11}  {row.name}"
                    for row in grown
                    if row.change > 0
                ),
            )


@rule("gpu-lost", reads="artifacts", needs="baseline")
def gpu_lost(scope: Scope) -> Iterator[Finding | Skipped]:
    """GPUs that ran the baseline cannot run the artifact: an error.

    It is also an error when the code that they now fall back on lacks a kernel or has only a stub.
    It is a warning when they still run most containers, and a note when they now need JIT.
    """
    yield from _without_baseline(scope)
    for both in scope.comparisons:
        if not both.old.containers:
            yield Skipped(f"the baseline {both.old.path.name} holds no device code")
            continue
        impact = both.impact(scope.project, scope.target)
        name, path = both.old.path.name, scope.project.relative(both.new.path)
        dropped = sorted(both.old.archs.keys() - both.new.archs.keys())
        fix = f"Bring back {spell(dropped) or 'their code'}, or announce it and renew the baseline."
        if impact.unknown:
            yield Unjudged(f"cannot tell whether {listing(impact.unknown)} lost code in {path}")
        losses: list[tuple[Severity, Effect, str]] = [
            ("error", Effect.LOST, f"ran {name}, and no longer run this"),
            ("warning", Effect.PARTLY_LOST, f"ran {name}, and now lack some kernels"),
            ("note", Effect.JIT, f"ran {name} natively, and now need JIT"),
        ]
        for severity, effect, words in losses:
            if gpus := impact.having(effect):
                others = (gpu for gpu in gpus if gpu not in impact.broken_kernels)
                verdicts = (f"{gpu} {judge(both.new.containers, gpu).detail}" for gpu in others)
                evidence, who = (*explain_kernels(impact, gpus), *verdicts), listing(gpus)
                yield Finding(severity, f"{who} {words}", path, None, fix, evidence, cause=who)


def _without_baseline(scope: Scope) -> Iterator[Skipped]:
    for artifact in scope.artifacts:
        if not any(both.new is artifact for both in scope.comparisons):
            yield Skipped(f"{artifact.path.name} has no baseline of its own")


@rule("size-over-limit", reads="artifacts")
def over_default_limit(scope: Scope) -> Iterator[Finding]:
    if scope.target.limit is not None:
        return
    for artifact in (artifact for artifact in scope.artifacts if artifact.is_archive):
        for name, index in indexes_for(scope.project.facts, artifact.path.name):
            if artifact.size > index.limit:
                yield Finding(
                    "note",
                    f"it is {format_size(artifact.size)}. "
                    f"{name} takes {format_size(index.limit)} by default",
                    scope.project.relative(artifact.path),
                    fix="Set your project's real limit, so that relcon can enforce it.",
                    cause=name,
                )


def _fitter(scope: Scope, artifact: Inspection) -> ListFitter:
    """Return the artifact's fitter. Only a configured target ties it to this worktree's lists."""
    return ListFitter(scope.project, scope.tree if scope.name else None, scope.target, artifact)


def _remedy(fitter: ListFitter, plan: CutPlan | None) -> Callable[[], Change] | None:
    return functools.partial(fitter.edit, plan) if plan and fitter.can_edit(plan) else None


def _fix(fitter: ListFitter, plan: CutPlan) -> str:
    outcome, lists = plan.outcome(fitter.inspection.size), " or ".join(fitter.spellings(plan))
    return f"Drop {listing(plan.drop)}: {outcome}; {plan.impact.summary}. That leaves {lists}."


def _no_fix(fitter: ListFitter) -> str:
    caveat = next(fitter.planner.caveats(), "No edit to the arch list is enough.")
    return f"{caveat} `relcon fit` shows the closest plan, and other levers."


def _where_the_bytes_are(fitter: ListFitter) -> tuple[str, ...]:
    artifact = fitter.inspection
    parts = remainder(artifact, fitter.planner.files)
    total = sum(size for _, size in parts) or 1
    lines = [
        f"{format_size(size, estimate=artifact.is_archive):>11} {size / total:4.0%}  {what}"
        for what, size in parts[:_LINES_OF_EVIDENCE]
    ]
    if artifact.format != "file" and artifact.files:
        largest = max(artifact.files, key=lambda file: file.packed_size or file.size)
        size = format_size(largest.packed_size or largest.size)
        lines.append(f"The largest file is {largest.path}, at {size}.")
    return tuple(lines)
