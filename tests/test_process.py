import os
import signal
import subprocess
import sys

import pytest

from relcon import process
from relcon.activity import Watcher, watched_by
from relcon.errors import Cancelled, RelconError
from support.processes import ends


def test_output_status_and_the_command_log():
    commands = []
    with watched_by(Watcher(on_command=commands.append)):
        result = process.capture(["sh", "-c", "echo $A; echo 2 >&2; exit 3"], env={"A": "1"})
    assert result == (3, "1\n2\n")
    assert commands == ["sh -c 'echo $A; echo 2 >&2; exit 3'"]


def test_cancelling_ends_grandchildren_that_ignore_sigterm():
    watcher, pids = Watcher(), []

    def cancel(output):
        pids.append(int(output))
        watcher.cancelled.set()

    script = "sh -c 'trap \"\" TERM; echo $$; exec sleep 600' & wait"
    with watched_by(watcher), pytest.raises(Cancelled):
        process.stream(["sh", "-c", script], cancel)
    assert ends(pids[0])


def test_an_interrupt_just_as_a_program_starts_ends_it(monkeypatch):
    start, children = subprocess.Popen, []

    def interrupted(*arguments, **options):
        children.append(start(*arguments, **options))
        signal.raise_signal(signal.SIGTERM)
        return children[0]

    monkeypatch.setattr(subprocess, "Popen", interrupted)
    handler = signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with pytest.raises(SystemExit):
        process.capture(["sleep", "60"])
    signal.signal(signal.SIGTERM, handler)
    assert children[0].returncode == -signal.SIGTERM


def test_a_daemon_that_keeps_the_pipe_does_not_hold_the_caller():
    status, output = process.capture(["sh", "-c", "sleep 600 & echo $!"])
    assert status == 0
    assert not ends(int(output), patience=0)
    os.kill(int(output), signal.SIGKILL)


def test_a_missing_program_is_named():
    with pytest.raises(RelconError, match="cannot run no-such-nvcc"):
        process.capture(["no-such-nvcc"])
