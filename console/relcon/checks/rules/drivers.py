"""Whether the drivers that users have can run what ships."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from relcon.artifacts.model import Inspection
from relcon.checks.rule import Scope, rule
from relcon.config.records import Driver
from relcon.findings import Finding, Severity, Skipped, Unjudged
from relcon.gpu.drivers import DriverNeed, DriverReason, Drivers, strictest
from relcon.gpu.gpus import Gpu, known_gpus
from relcon.release.drivers import drivers_for, need_of, raised_drivers, toolkit_of
from relcon.release.packages import has_own_code
from relcon.text import listing

Needs = Mapping[Gpu, DriverNeed]

_FIXES: dict[DriverReason, str] = {
    "gpu": "Promise a newer driver, or another GPU.",
    "toolkit": "Build with an older major version of CUDA, or require the newer driver.",
    "zstd": "Compress with LZ4 (--compress-mode=speed -Xfatbin -compress-all), which all read.",
    "concat": "Build without --concat, or require the newer driver.",
    "jit": "Add {sass} to the arch list, so that nothing is left to JIT.",
}


class _Subject(NamedTuple):
    """An artifact or an arch list, with the driver that each GPU needs to run it."""

    path: str | None
    drivers: Drivers
    needs: Needs


@rule("driver-unsupported", reads="artifacts")
def driver_unsupported(scope: Scope) -> Iterator[Finding | Skipped]:
    """An artifact needs a newer driver than `--driver` or the target's `driver` promises: an error.

    It is a warning if no GPU is promised and some GPUs do run. If no driver is promised, it warns
    when the artifact needs a newer one than its major version of CUDA or its baseline does. The
    causes are the toolkit, zstd, `--concat`, and PTX, which needs a driver as new as its toolkit.
    A GPU that is newer than the promised driver is checked against its own first driver.
    """
    facts, cuda, promise = scope.project.facts, scope.target.cuda, scope.target.driver
    for package in scope.packages:
        toolkit = toolkit_of(facts, package)
        if not has_own_code(facts, package) and not toolkit:
            continue
        gpus = scope.state.promised or known_gpus(facts, package.cpu)
        needs = {gpu: need for gpu in gpus if (need := need_of(facts, package, gpu, cuda=cuda))}
        subject = _Subject(scope.project.relative(package.path), drivers_for(facts, package), needs)
        if not (toolkit or cuda):
            if promise:
                yield Unjudged(f"{package.path.name} does not name its toolkit: give --cuda")
        elif promise:
            yield from _against_promise(scope, subject, promise)
        else:
            yield from _beyond_major(scope, subject, package)
        yield from _past_last_driver(scope, subject)
    if not promise:
        yield from _beyond_baseline(scope)


@rule("driver-unsupported", reads="target")
def driver_too_old_for_list(scope: Scope) -> Iterator[Finding | Skipped]:
    """Check the target's toolkit and arch list against the promised driver, before any build."""
    target = scope.target
    if not target.driver or scope.with_artifacts:
        return
    listed = scope.state.archs
    if not target.cuda or listed.archs is None:
        # A promise in the configuration can wait for the target's artifacts, but a flag cannot.
        can_wait = target.artifacts and "driver" not in scope.flags
        yield (Skipped if can_wait else Unjudged)(listed.why or "no toolkit is named: give --cuda")
        return
    drivers = Drivers(scope.project.facts, target.os == "windows")
    gpus = scope.state.promised or scope.state.gpus
    needs = {g: need for g in gpus if (need := drivers.for_list(listed.archs, g, target.cuda))}
    path = listed.sites[-1].path if listed.sites else None
    yield from _against_promise(scope, _Subject(path, drivers, needs), target.driver)


def _against_promise(scope: Scope, of: _Subject, promise: Driver) -> Iterator[Finding | Skipped]:
    unmet = {gpu: need for gpu, need in of.needs.items() if not need.is_met_by(promise)}
    for need in {need for gpu, need in of.needs.items() if gpu not in unmet and not need.is_exact}:
        yield Unjudged(f"relcon knows only that {of.path} needs {need}, since {need.why}")
    none_runs = len(unmet) == len(of.needs)
    faults = {gpu: need for gpu, need in unmet.items() if need.cause != "gpu"}
    if none_runs and not faults:
        faults = unmet
    severity: Severity = "error" if none_runs or scope.state.promised else "warning"
    yield from _findings(severity, of.path, faults, f"but {promise} is promised")


def _beyond_major(scope: Scope, of: _Subject, package: Inspection) -> Iterator[Finding]:
    """Warn of GPUs that need a newer driver than the toolkit's major version alone does."""
    cuda = toolkit_of(scope.project.facts, package) or scope.target.cuda
    assert cuda
    floor = of.drivers.for_toolkit(cuda).driver

    def is_beyond(gpu: Gpu, need: DriverNeed) -> bool:
        first = of.drivers.for_gpu(gpu)
        branch = max(floor.major, first.driver.major if first else 0)
        is_later_branch = need.driver.major > branch or not need.is_exact
        return need.cause not in ("gpu", "toolkit") and (is_later_branch or bool(scope.target.gpus))

    needs = {gpu: need for gpu, need in of.needs.items() if is_beyond(gpu, need)}
    yield from _findings("warning", of.path, needs, f"though CUDA {cuda.major} runs from {floor}")


def _beyond_baseline(scope: Scope) -> Iterator[Finding | Skipped]:
    facts = scope.project.facts
    for both in scope.comparisons:
        if both.old.archs and not toolkit_of(facts, both.old) and toolkit_of(facts, both.new):
            yield Skipped(f"the baseline {both.old.path.name} does not name its toolkit")
        gpus = scope.state.promised or known_gpus(facts, both.new.cpu)
        if raised := raised_drivers(facts, both.old, both.new, gpus):
            before = min(old.driver for old, _ in raised.values())
            needs = {gpu: new for gpu, (_, new) in raised.items()}
            path = scope.project.relative(both.new.path)
            yield from _findings("warning", path, needs, f"where the baseline ran on {before}")


def _past_last_driver(scope: Scope, of: _Subject) -> Iterator[Finding]:
    for gpu in scope.state.promised:
        need, last = of.needs.get(gpu), of.drivers.last_for(gpu)
        if need and last and not last.meets(need.driver):
            yield from _findings("error", of.path, {gpu: need}, f"but its drivers end at {last}")


def _findings(severity: Severity, path: str | None, needs: Needs, but: str) -> Iterator[Finding]:
    """Yield one finding for each cause."""
    for cause, fix in _FIXES.items():
        if gpus := [gpu for gpu, need in needs.items() if need.cause == cause]:
            need = strictest(needs[gpu] for gpu in gpus)
            # Suggest the oldest arch of each major version, whose SASS the others can run.
            oldest = {gpu.number // 10: f"sm_{gpu.number}" for gpu in sorted(gpus, reverse=True)}
            verb = "needs" if len(gpus) == 1 else "need"
            yield Finding(
                severity,
                f"{listing(gpus, most=3)} {verb} {need}, {but}",
                path,
                fix=fix.format(sass=listing(reversed(oldest.values()))),
                evidence=(f"That is because {need.why}.",),
                cause=f"{need} {but}",
            )
