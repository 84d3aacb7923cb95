"""Running a build command, with its progress and its log."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from relcon import activity, process

_COUNTER = re.compile(rb"\[(?: *(\d{1,9})/(\d{1,9})| *(\d{1,3})%)\]")
"""ninja's `[412/980]`, or make's `[ 42%]`."""
_LONGEST_ECHO = 1 << 16

# pip keeps a build's output to itself unless it is verbose, and Python buffers a pipe.
_TALKATIVE = {"PIP_VERBOSE": "1", "PYTHONUNBUFFERED": "1"}


def run_logged(
    command: str,
    *,
    label: str,
    cwd: Path,
    env: Mapping[str, str],
    log: Path,
    echo: Callable[[bytes], object] | None = None,
) -> int:
    """Run a shell command, and return its exit status. Any failing part of it fails it.

    `echo` is given each line of the output.
    """
    steps: tuple[int, int] | None = None
    lines, tail, unfinished = 0, b"", b""

    def take(chunk: bytes) -> None:
        nonlocal steps, lines, tail, unfinished
        file.write(chunk)
        if echo:
            *whole, unfinished = (unfinished + chunk).split(b"\n")
            unfinished = unfinished[-_LONGEST_ECHO:]
            for line in whole:
                echo(line)
        for done, total, percent in _COUNTER.findall(tail + chunk)[-1:]:
            steps = (int(percent), 100) if percent else (int(done), int(total))
        lines, tail = lines + chunk.count(b"\n"), chunk[-24:]
        if steps:
            activity.progress(label, *steps)
        else:
            activity.progress(label, lines, unit="lines")

    activity.progress(label)
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb", buffering=0) as file:
        shell = ["bash", "-e", "-o", "pipefail", "-c", command]
        status = process.stream(shell, take, cwd=cwd, env={**_TALKATIVE, **env})
    if echo and unfinished:
        echo(unfinished)
    return status
