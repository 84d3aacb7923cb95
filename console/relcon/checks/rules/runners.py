"""Runners whose GPU cannot run what they are given."""

from collections.abc import Callable, Iterator
from functools import partial

from packaging.version import Version

from relcon.buildfiles.source import Source
from relcon.changes import Change, Splice
from relcon.checks.rule import Scope, rule
from relcon.config.editing import runner_offset, with_runner
from relcon.config.loading import find_config
from relcon.findings import Finding, Skipped
from relcon.gpu.gpus import Gpu
from relcon.gpu.runners import Runner, find_runner, fitting_runner, relabelled, seems_to_have_gpu
from relcon.matrix.editing.plans import plan_set
from relcon.matrix.editing.settings import Settings
from relcon.matrix.row import Row
from relcon.release.lists.code import ExpectedCode, code_of_row, code_of_target
from relcon.text import listing


@rule("runner-gpu-unsupported", reads="worktree")
def runners_of_rows(scope: Scope) -> Iterator[Finding | Skipped]:
    """A runner, of a matrix row or in a target's `runners`, has a GPU that the arch list gives no
    code, so its tests fail with "no kernel image is available". A row is judged by its own list,
    or else by the list that is in effect for its toolkit. The fix names a runner type that fits.
    """
    matrix = scope.release.matrix
    yield from matrix.skipped
    labels = {row.runner for row in matrix.rows if row.runner and not row.gpu}
    unknown = (label for label in labels if not find_runner(scope.project.facts, label))
    if with_gpu := sorted(filter(seems_to_have_gpu, unknown)):
        yield _unknown(with_gpu)
    for row in matrix.rows:
        if gpu := row.columns.gpu:
            code = code_of_row(scope.project, scope.tree, row)
            at = row.columns.runner or row
            place = at.path, at.line
            move = None if row.generated else partial(_moved, scope, row)
            yield from _judge(scope, row.runner, gpu, code, row.toolkit, place, move)
            newer = {its: label for label, its in reversed(row.columns.gpu_runners) if its != gpu}
            for its, label in newer.items():
                place = label.path, label.line
                yield from _judge(scope, label.text, its, code, row.toolkit, place, None)


@rule("runner-gpu-unsupported", reads="target")
def runners_of_target(scope: Scope) -> Iterator[Finding | Skipped]:
    for label in scope.target.runners:
        runner = find_runner(scope.project.facts, label)
        if runner is None:
            yield _unknown([label])
        elif runner.gpu:
            config, name = _config_source(scope), scope.name or ""
            code = code_of_target(scope.project, scope.tree, scope.target)
            offset = 0 if config.problem else runner_offset(config.text, name, label)
            place = config.path, config.line_of(offset)
            remedy = partial(_replaced, config, name, label)
            yield from _judge(scope, label, runner.gpu, code, scope.target.cuda, place, remedy)


def _judge(
    scope: Scope,
    label: str | None,
    gpu: Gpu,
    code: ExpectedCode,
    toolkit: Version | None,
    place: tuple[str, int],
    move: Callable[[str], Change] | None,
) -> Iterator[Finding | Skipped]:
    """Report a runner whose GPU the build has no code for. `move` plans a change of label."""
    if (serves := code.serves(gpu)) is None:
        yield Skipped(f"cannot tell which archs this runner's build contains: {code.doubt}")
    if serves is not False:
        return
    facts = scope.project.facts
    current = find_runner(facts, label or "") or Runner("", gpu)
    fitting = fitting_runner(facts, current, code.serves_natively)
    fix, remedy = f"Add sm_{gpu.number} to the list.", None
    if fitting:
        kind = listing(filter(None, [fitting.provider, fitting.gpu]))
        fix = f"Move to a {fitting.family} runner ({kind}), or add sm_{gpu.number} to the list."
        if move and label and current.provider == fitting.provider:
            remedy = partial(move, relabelled(facts, label, fitting.family))
    build = f"the CUDA {toolkit} build" if toolkit else "the build"
    who = f"Runner {label} has GPU" if label else "This row runs on GPU"
    yield Finding(
        "error",
        f"{who} {gpu} ({gpu.capability}), for which {build} has no code.",
        *place,
        fix=fix,
        evidence=(str(code),),
        remedy=remedy,
    )


def _unknown(labels: list[str]) -> Skipped:
    return Skipped(
        f"the GPU of {listing(labels, most=3)} is not known: "
        f'name it under [facts.runners."{labels[0]}"] as gpu = "T4"'
    )


def _moved(scope: Scope, row: Row, label: str) -> Change:
    """Move the row to another runner, with the rows that share its label and toolkit."""
    rows = scope.release.rows
    alike = [r for r in rows if (r.columns.runner, r.toolkit) == (row.columns.runner, row.toolkit)]
    return plan_set(scope.project, scope.tree, alike, Settings(runner=label))


def _config_source(scope: Scope) -> Source:
    path = find_config(scope.project.root)
    config = scope.tree.read(path.name) if path else None
    assert config, "only the configuration gives a target runners"
    return config


def _replaced(config: Source, target: str, old: str, new: str) -> Change:
    config.check_readable()
    whole = Splice(0, len(config.text), with_runner(config.text, target, old, new))
    return Change(f"Test on {new}", (config.edited([whole]),))
