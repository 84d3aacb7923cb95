"""Paired measurements. A figure is a ratio of medians from one run, so it travels between machines.

A benchmark is a module `bench_NAME.py` whose `run(scratch)` yields one table after another:

    yield compare("Title", Case("floor", [...]), Case("relcon", relcon("inspect", path), most=2))
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

ROUNDS = int(os.environ.get("RELCON_BENCH_ROUNDS", "3"))

# A child starts with its parent's peak memory, so a small parent starts it and takes the figures.
_MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = time.perf_counter() - start, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status)
os.write(int(sys.argv[1]), " ".join(map(str, figures)).encode())
"""


@dataclass(frozen=True)
class Case:
    name: str
    work: Sequence[object] | Callable[[], object]
    """A command line, or a function to time in this process, which gives no memory figure."""
    most: float | None = None
    """The target, as a multiple of the first case's time."""
    most_mib: float | None = None
    ahead_of: Sequence[str] = ()
    """Names of the cases that it must beat."""
    before: Callable[[], object] = lambda: None
    """Called before every round, and not timed."""
    env: dict[str, str] = field(default_factory=dict)
    statuses: Sequence[int] = (0,)


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[list[str]]
    missed: bool

    def __str__(self):
        header = ["Case", "Seconds", "Ratio", "Peak MiB", "Target"]
        lines = [f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *self.rows]]
        return "\n".join([f"### {self.title}", "", *lines, ""])


def relcon(*arguments):
    return [sys.executable, "-m", "relcon", *arguments]


def compare(title, *cases, rounds=ROUNDS):
    """Run the cases in turn, round after round, so that all meet the same noise."""
    samples = [[_measure(case) for case in cases] for _ in range(rounds)]
    columns = dict(zip((case.name for case in cases), zip(*samples, strict=True), strict=True))
    seconds = {name: statistics.median(s for s, _ in column) for name, column in columns.items()}
    rows, missed = [], False
    for case in cases:
        ratio = seconds[case.name] / seconds[cases[0].name]
        peak = max(mib for _, mib in columns[case.name])
        targets = {}
        if case.most:
            targets[f"at most {case.most:g}x"] = ratio <= case.most
        if case.most_mib:
            targets[f"at most {case.most_mib:g} MiB"] = peak <= case.most_mib
        if rivals := [seconds[name] for name in case.ahead_of]:
            targets[f"ahead of {len(rivals)} others"] = seconds[case.name] < min(rivals)
        missed |= not all(targets.values())
        verdict = ", ".join(f"{aim}: {'met' if met else 'MISSED'}" for aim, met in targets.items())
        memory = f"{peak:.0f}" if peak else ""
        rows.append([case.name, f"{seconds[case.name]:.2f}", f"{ratio:.2f}", memory, verdict])
    return Table(title, rows, missed)


def _measure(case):
    case.before()
    if callable(case.work):
        start = time.perf_counter()
        case.work()
        return time.perf_counter() - start, 0
    with tempfile.TemporaryFile("w+") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", _MEASURE, str(figures.fileno()), *map(str, case.work)],
            # Users have their bytecode cached.
            env={**os.environ, "PYTHONDONTWRITEBYTECODE": "", **case.env},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=[figures.fileno()],
            check=True,
        )
        figures.seek(0)
        seconds, mib, status = map(float, figures.read().split())
    assert status in case.statuses, f"{case.name} exited with {status:g}: {done.stderr.decode()}"
    return seconds, mib
