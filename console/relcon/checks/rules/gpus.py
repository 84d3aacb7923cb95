"""Whether the GPUs that users have can run what ships."""

import re
from collections.abc import Callable, Iterator

from relcon.artifacts.model import Inspection, pooled
from relcon.artifacts.ownership import own_files
from relcon.changes import Change
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped, Unjudged
from relcon.gpu.arch import PTX, SASS, Arch
from relcon.gpu.coverage import Verdict, judge
from relcon.gpu.impact import FUTURE
from relcon.release.lists.editing import plan_edit
from relcon.release.packages import has_own_code, lacking_code, unbundled, verdict_on
from relcon.text import counted, listing

_SEVERITIES: dict[str, Severity] = {"none": "error", "partial": "warning", "jit": "note"}


@rule("no-device-code", reads="artifacts")
def no_device_code(scope: Scope) -> Iterator[Finding]:
    """An artifact holds none of the project's device code, as when a build misses the toolkit.

    Bundled vendor libraries do not count, nor does another wheel of the same distribution. It is an
    error for a configured target, with `--gpu` or `--cuda`, or for a wheel whose version ends like
    `+cu128`. Otherwise it is a warning, since the artifact may not be meant to hold any. One that
    links libnvrtc may compile its kernels at run time, and passes.
    """
    facts = scope.project.facts
    lacking = {one.path for one in lacking_code(facts, unbundled(scope.state.artifacts))}
    promised = scope.name or scope.target.gpus or scope.target.cuda
    for package in (one for one in scope.packages if not has_own_code(facts, one)):
        tagged = re.search(r"\+(cu|rocm)\d", package.path.name)
        if (not tagged and package.path not in lacking) or _compiles_at_run_time(package):
            continue
        files = counted(len(package.files), "file")
        own, evidence = "", f"No fatbin, cubin, PTX or HIP code in {files}."
        if bundled := [file.path for file in package.files if file.archs or file.bare_cubins]:
            own, evidence = " of its own", f"It only bundles {listing(bundled, most=3)}."
        yield Finding(
            "error" if tagged or promised else "warning",
            f"it holds no device code{own}",
            scope.project.relative(package.path),
            fix="Make sure that the build finds nvcc or hipcc: some silently build for the CPU.",
            evidence=(evidence,),
            cause="none",
        )


def _compiles_at_run_time(package: Inspection) -> bool:
    needed = (name for file in package.files if file.linking for name in file.linking.needed)
    return any(re.match(r"(?i)(lib)?(nvrtc|hiprtc)", name) for name in needed)


@rule("gpu-unsupported", reads="artifacts", needs="gpus")
def gpu_unsupported(scope: Scope) -> Iterator[Finding | Skipped]:
    """A GPU that is promised with `--gpu` or in the target has no code in an artifact: an error.

    It is a warning when only some fatbin containers have code for it, and a note when it runs only
    by JIT. Code in a bundled vendor library does not stand in for the project's own.
    """
    facts = scope.project.facts
    for package in lacking_code(facts, scope.packages):
        # no-device-code passes such a package, so only this rule can stop the promise passing.
        skip = Unjudged if _compiles_at_run_time(package) else Skipped
        yield skip(f"{package.path.name} holds no device code to judge")
    for package in (one for one in scope.packages if has_own_code(facts, one)):
        for gpu in scope.state.promised:
            verdict = verdict_on(facts, package, gpu)
            if verdict.runs == "unknown":
                yield Unjudged(f"{gpu} {verdict.detail} in {package.path.name}")
            elif verdict.runs != "native":
                yield _unsupported(scope, package, verdict)


@rule("gpu-unsupported", reads="target")
def gpu_not_in_list(scope: Scope) -> Iterator[Finding | Skipped]:
    """Check the target's arch list against the promised GPUs, before anything is built."""
    state = scope.state
    if not state.promised:
        return
    listed = state.archs
    # A promise in the configuration can wait for the target's artifacts, but a flag cannot.
    skip = Skipped if scope.target.artifacts and "gpus" not in scope.flags else Unjudged
    if listed.archs is None:
        if not scope.with_artifacts:
            yield skip(listed.why)
        return
    site = listed.sites[-1] if listed.sites else None
    for gpu in state.promised:
        if gpu.is_amd:
            if not scope.with_artifacts:
                yield skip(f"only an artifact can be judged for {gpu}")
        elif (verdict := judge({listed.archs: 1}, gpu)).runs == "unknown":
            yield Unjudged(f"{gpu} {verdict.detail} with {listing(sorted(listed.archs))}")
        elif verdict.runs == "none":
            needed = Arch(SASS, gpu.number)
            doubt = "" if listed.ptx_known else ", unless the build adds PTX"
            yield Finding(
                "warning" if doubt else "error",
                f"{gpu} ({gpu.capability}) is promised, but the list has no code for it{doubt}",
                site.path if site else None,
                site.line if site else None,
                f"Add {needed} to the list.",
                (f"The list is {listing(sorted(listed.archs))}.",),
                remedy=_adding(scope, needed),
            )


@rule("no-forward-ptx", reads="artifacts")
def no_forward_ptx(scope: Scope) -> Iterator[Finding | Skipped]:
    """Most of an artifact's containers have no plain PTX, so newer GPUs cannot run it: a warning.

    PTX with an `a` or `f` suffix does not count, since it stays within one GPU or family. Nor does
    the PTX of a bundled vendor library.
    """
    for package in scope.packages:
        own = pooled(own_files(scope.project.facts, package)) or package.containers
        archs = frozenset().union(*own)
        sass = [arch for arch in archs if arch.kind == SASS]
        # A vendor's static library brings a few containers with PTX, which serve only itself.
        counts = judge({held: n for held, n in own.items() if held}, FUTURE).counts
        lacking = counts.total() - counts["jit"]
        if not sass or lacking <= counts["jit"]:
            continue
        share = f" in {lacking:,} of {counts.total():,} containers" if counts["jit"] else ""
        if package.unknown:
            yield Skipped(f"{package.path.name} holds device code of an unknown kind")
            continue
        wanted = Arch(PTX, max(sass).number)
        yield Finding(
            "warning",
            f"it has no PTX that a future GPU could compile{share}",
            scope.project.relative(package.path),
            fix=f"Add {wanted} to the arch list.",
            evidence=(f"It ships {listing(sorted(archs))}.",),
            remedy=_adding(scope, wanted),
            cause=str(wanted),
        )


def _unsupported(scope: Scope, package: Inspection, verdict: Verdict) -> Finding:
    gpu = verdict.gpu
    by_file = {file.path: judge(file.containers, gpu) for file in package.files}
    gaps = [f"{path}: {one.detail}" for path, one in by_file.items() if one.runs in _SEVERITIES]
    arch = gpu.capability if gpu.is_amd else f"sm_{gpu.number}"
    fixes = {
        "none": f"Add {arch} to the arch list.",
        "jit": f"Add {arch} to the arch list. JIT delays the first run.",
        "partial": f"Build every source for {arch}, the inputs of a device link too; "
        "or make sure that the other sources' kernels are never launched on it.",
    }
    return Finding(
        _SEVERITIES[verdict.runs],
        f"{gpu} ({gpu.capability}) {verdict.detail}",
        scope.project.relative(package.path),
        fix=fixes[verdict.runs],
        evidence=(f"It ships {listing(package.archs or package.bare_cubins)}.", *gaps[:8]),
        cause=f"{gpu} {verdict.runs}",
    )


def _adding(scope: Scope, arch: Arch) -> Callable[[], Change] | None:
    """Return the remedy that adds `arch` to the target's list, if there is one to edit."""
    # Only a configured target ties an artifact to the lists of this worktree.
    if scope.artifacts and not scope.name:
        return None
    listed = scope.state.archs
    if not listed.sites or listed.archs is None or arch in listed.archs:
        return None
    return lambda: plan_edit(scope.project, scope.tree, scope.target, add=frozenset([arch]))
