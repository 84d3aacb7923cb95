"""Whether each pin of cuDNN or NCCL suits its toolkit and its GPUs."""

from collections.abc import Callable, Iterator
from functools import partial

from packaging.version import Version

from relcon.changes import Change
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped
from relcon.gpu import cudnn
from relcon.gpu.facts import Facts
from relcon.gpu.nccl import NcclRelease, nccl_release, nearest_nccl
from relcon.matrix.pins import Pin
from relcon.matrix.row import Row
from relcon.release.model import Release
from relcon.release.pairings import Pairing, pairings
from relcon.text import listing

Marks = dict[tuple[Row, str], Severity]
"""A severity for each row and library."""


@rule("cudnn-unsupported", reads="worktree")
def cudnn_unsupported(scope: Scope) -> Iterator[Finding | Skipped]:
    """A cuDNN version, as a key, an apt version or glob, or a wheel pin, does not suit its toolkit
    or its GPUs. It is an error when there is no build for that CUDA major, or when the release has
    dropped the GPU of a runner or a promised one. A newer minor than NVIDIA supports may work, and
    is a warning.
    """
    facts, unknown = scope.project.facts, []
    for pairing in pairings(scope.release, "cudnn"):
        yield from _cudnn_faults(facts, pairing)
        pin, toolkit = pairing.pin, pairing.toolkit
        if toolkit and not pin.only_major and not _wrong_packages(pairing):
            support = cudnn.support(facts, cudnn.resolve(facts, pin.version), toolkit)
            unknown += [f"{pin} with CUDA {toolkit}"] if support == "unknown" else []
    if unknown:
        yield Skipped(f"the tables do not cover {listing(dict.fromkeys(unknown), most=3)}")


@rule("nccl-mismatch", reads="worktree")
def nccl_mismatch(scope: Scope) -> Iterator[Finding]:
    """An NCCL package is built for another CUDA major than its row's, which is an error. It is a
    warning when the package is for another minor, or when the release predates the toolkit or the
    runner's GPU: builds from source mix freely.
    """
    for pairing in pairings(scope.release, "nccl"):
        yield from _nccl_faults(scope.project.facts, pairing)


def unsupported_pins(release: Release) -> Marks:
    """Return the worst severity that these rules give each row's pins."""
    judged = [(one, _cudnn_faults) for one in pairings(release, "cudnn")]
    judged += [(one, _nccl_faults) for one in pairings(release, "nccl")]
    marks: Marks = {}
    for pairing, faults in judged:
        severities = {finding.severity for finding in faults(release.project.facts, pairing)}
        if pairing.row and severities:
            marks[pairing.row, pairing.pin.library] = min(severities)  # "error" sorts first.
    return marks


def _cudnn_faults(facts: Facts, pairing: Pairing) -> Iterator[Finding]:
    pin, toolkit = pairing.pin, pairing.toolkit
    release = cudnn.resolve(facts, pin.version)
    support = cudnn.support(facts, release, toolkit) if toolkit else "unknown"
    if wrong := _wrong_packages(pairing):
        yield from wrong
    elif toolkit and support == "no-build":
        message = f"{pin} has no build for CUDA {toolkit.major}."
        yield _advising(cudnn.nearest_fit(facts, release, toolkit), pairing, "error", message)
    elif toolkit and support == "outside-range":
        known = cudnn.cudnn_releases(facts).get(release)
        span = known and known.build_for(toolkit)
        limits = f": its range is {span[0]} to {span[1]}" if span else ""
        message = f"{pin} does not support CUDA {toolkit}{limits}. It may work."
        yield _advising(cudnn.nearest_fit(facts, release, toolkit), pairing, "warning", message)
    if not pin.only_major:
        yield from _dropped_gpus(facts, pairing, release)


def _dropped_gpus(facts: Facts, pairing: Pairing, release: Version) -> Iterator[Finding]:
    floor = cudnn.oldest_gpu(facts, release)
    message = f"{pairing.pin} needs compute capability {floor // 10}.{floor % 10} or more"
    if gpus := [gpu for gpu in pairing.gpus if gpu.number < floor]:
        oldest, message = min(gpus).number, f"{message}, so it does not run on the {listing(gpus)}."
    elif archs := sorted(arch for arch in pairing.archs() if arch.number < floor):
        oldest, message = archs[0].number, f"{message}, but the build is also for {listing(archs)}."
    else:
        return
    fit = pairing.toolkit and cudnn.nearest_fit(facts, release, pairing.toolkit, oldest)
    severity: Severity = "error" if gpus else "warning"
    yield _advising(fit, pairing, severity, message, otherwise="Stop building for those GPUs.")


def _nccl_faults(facts: Facts, pairing: Pairing) -> Iterator[Finding]:
    pin, toolkit = pairing.pin, pairing.toolkit
    release = nccl_release(facts, pin.version)
    if wrong := _wrong_packages(pairing):
        yield from wrong
    elif toolkit and not release.knows(toolkit):
        fit = nearest_nccl(facts, pin.version, partial(NcclRelease.knows, toolkit=toolkit))
        yield _advising(fit, pairing, "warning", f"{pin} predates CUDA {toolkit.major}.")
    elif toolkit and (others := [p for p in pairing.pins if p.is_for_another(*toolkit.release)]):
        built_for = ".".join(map(str, others[0].built_for))
        message = f"{others[0]} is the package for CUDA {built_for}, not {toolkit}."
        yield _at(others[0], "warning", message, f"Install a package built with CUDA {toolkit}.")
    for gpu in (gpu for gpu in pairing.gpus if not release.targets(gpu)):
        fit = nearest_nccl(facts, pin.version, partial(NcclRelease.targets, gpu=gpu))
        message = f"{pin} does not build for the {gpu} ({gpu.capability}) by default."
        yield _advising(fit, pairing, "warning", message)


def _wrong_packages(pairing: Pairing) -> list[Finding]:
    """Report a package for another CUDA major, and a `libcudnn8` with another cuDNN major."""
    found, major = [], pairing.major
    if major and (pin := next((p for p in pairing.pins if p.is_for_another(major)), None)):
        message = f"{pin} is the package for CUDA {pin.built_for[0]}, not {major}."
        fix, remedy = f"Install the package for CUDA {major}.", pairing.repackaging()
        found.append(_at(pin, "error" if pairing.row else "warning", message, fix, remedy))
    for pin in pairing.pins:
        if pin.library == "cudnn" and pin.series not in (None, pin.version.major):
            message = f"The build installs libcudnn{pin.series}, which has no {pin}."
            fix = f"Install the packages of cuDNN {pin.version.major}."
            found.append(_at(pin, "error", message, fix))
    return found


def _advising(
    version: Version | None,
    pairing: Pairing,
    severity: Severity,
    message: str,
    otherwise: str = "Choose a release whose notes name this toolkit and these GPUs.",
) -> Finding:
    """Return a finding whose fix is to pin this version, if there is one."""
    if version is None:
        return _at(pairing.pin, severity, message, otherwise)
    remedy = partial(pairing.moved_to, version)
    return _at(pairing.pin, severity, message, f"Use {version}.", remedy)


def _at(
    pin: Pin, severity: Severity, message: str, fix: str, remedy: Callable[[], Change] | None = None
) -> Finding:
    return Finding(severity, message, pin.cell.path, pin.cell.line, fix, remedy=remedy)
