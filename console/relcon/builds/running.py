"""Running a planned build into its log, and recording it."""

import os
import re
import signal
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

from relcon import activity, process
from relcon.builds.plan import BuildPlan
from relcon.builds.trial import cmake_for_archs
from relcon.git.edits import head_commit
from relcon.gpu.arch import GFX, spell
from relcon.project import Project
from relcon.release import history
from relcon.release.history import Build
from relcon.release.model import Release, TargetState
from relcon.shrink.planner import CutPlanner

_COUNTER = re.compile(rb"\[(?: *(\d{1,9})/(\d{1,9})| *(\d{1,3})%)\]")
"""ninja's `[412/980]`, or make's `[ 42%]`."""
_LONGEST_LINE = 1 << 16

# pip keeps a build's output to itself unless it is verbose, and Python buffers a pipe.
_UNBUFFERED = {"PIP_VERBOSE": "1", "PYTHONUNBUFFERED": "1"}

_SIGNALLED = 128  # A shell adds this to the number of the signal that ended a command.
_BROKEN_PIPE = _SIGNALLED + signal.SIGPIPE
_PIPEFAIL_ADVICE = (
    b"\nrelcon: error: a command lost the reader of its pipe, which fails a build. "
    b"To allow that, start the command with `set +o pipefail;`.\n"
)


def run_build(
    project: Project, plan: BuildPlan, echo: Callable[[bytes], object] | None = None
) -> Build:
    """Run the plan and record the build. A cancelled build leaves its log, but no record."""
    state = Release.of(project).targets[plan.name]
    before, commit = state.stamps, head_commit(project.root)
    predicted = _predicted_size(state, plan)
    plan.setup.prepare()
    started, clock, env = datetime.now(UTC), time.monotonic(), dict(plan.variables)
    with ExitStack() as stack:
        if plan.trial and plan.archs:
            path = env.get("PATH") or os.environ.get("PATH", os.defpath)
            env["PATH"] = stack.enter_context(cmake_for_archs(plan.archs, path))
        status = _run_logged(plan, project.root, env, echo)
    build = Build(
        target=plan.name,
        started=started,
        seconds=round(time.monotonic() - clock, 1),
        status=status,
        toolkit=str(plan.setup.toolkit.version),
        log=plan.log.name,
        commit=commit,
        archs=spell(plan.archs) if plan.archs else None,
        trial=plan.trial,
        before=before,
        artifacts=Release.of(project).targets[plan.name].stamps if status == 0 else (),
        predicted_size=predicted,
    )
    history.record(project, build)
    return build


def _predicted_size(state: TargetState, plan: BuildPlan) -> int | None:
    """Predict the size from the present artifacts, which works only for a list that loses archs."""
    shipped = {arch for one in state.readable for arch in one.archs if arch.kind != GFX}
    if not plan.archs or not plan.archs <= shipped:
        return None
    kept = {arch.name for arch in plan.archs if not plan.ptx_known}
    drop = {arch for arch in shipped - plan.archs if arch.name not in kept}
    project = state.release.project
    cuts = [CutPlanner(project, state.config, artifact).plan(drop) for artifact in state.readable]
    sizes = [cut.size for cut in cuts if cut.size is not None]
    return max(sizes) if len(sizes) == len(cuts) and any(cut.drop for cut in cuts) else None


def _run_logged(
    plan: BuildPlan, cwd: Path, env: Mapping[str, str], echo: Callable[[bytes], object] | None
) -> int:
    """Run the plan's command, and return its exit status. Any failing part of it fails it.

    `echo` is given each line of the output.
    """
    label, unfinished = f"Building {plan.name}", b""

    def take(chunk: bytes) -> None:
        nonlocal unfinished
        file.write(chunk)
        text = unfinished + chunk
        *lines, unfinished = text.split(b"\n")
        unfinished = unfinished[-_LONGEST_LINE:]
        if echo:
            for line in lines:
                echo(line)
        for done, total, percent in _COUNTER.findall(text)[-1:]:
            activity.progress(label, int(percent or done), int(total or 100))

    activity.progress(label)
    plan.log.parent.mkdir(parents=True, exist_ok=True)
    with plan.log.open("wb", buffering=0) as file:
        shell = ["bash", "-e", "-o", "pipefail", "-c", plan.command]
        status = process.stream(shell, take, cwd=cwd, env={**_UNBUFFERED, **env})
        code = _SIGNALLED - status if status < 0 else status
        if code == _BROKEN_PIPE:
            take(_PIPEFAIL_ADVICE)
        elif code > _SIGNALLED or (code and not file.tell()):
            # The log would not show it: the shell is silent on a signal that ends its last command.
            take(f"\nrelcon: the command exited with {code}\n".encode())
    if echo and unfinished:
        echo(unfinished)
    return status
