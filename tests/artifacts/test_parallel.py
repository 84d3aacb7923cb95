"""Parallel jobs. Each test that forks is a script, since a process with threads must not fork."""

import subprocess
import sys
import threading
from textwrap import dedent
from unittest.mock import patch

import pytest

from relcon import activity
from relcon.artifacts.parallel import in_threads, share_out
from relcon.errors import Cancelled
from support.fatbins import container, entry, library, zipped
from support.repos import write

START = """
import os, sys, threading, time
from pathlib import Path
from relcon.activity import Watcher, watched_by
from relcon.artifacts.archives.artifact import ReadProgress
from relcon.artifacts.blob import Blob
from relcon.artifacts import parallel
from relcon.artifacts.parallel import in_processes
from relcon.artifacts.survey import Survey
parallel.cores, parent = lambda: 2, os.getpid()
def run_forked(jobs): return in_processes(lambda job: job(), jobs)
"""


def printed(script, *arguments):
    command = [sys.executable, "-c", START + dedent(script), *arguments]
    return subprocess.check_output(command, text=True, timeout=60).split()


def test_shares_are_even_and_no_more_than_the_cores(monkeypatch):
    monkeypatch.setattr("relcon.artifacts.parallel.cores", lambda: 2)
    sizes = {"a": 1, "b": 6, "c": 2, "d": 3}
    assert share_out(sizes, most=4) == [["b"], ["d", "c", "a"]]
    assert share_out(sizes, most=0) == [["b", "d", "c", "a"]]
    assert share_out({}, most=4) == [[]]


def test_each_job_has_a_process():
    script = "pids = run_forked([os.getpid] * 3); print(pids[0] == parent, len(set(pids)))"
    assert printed(script) == ["True", "3"]


@pytest.mark.parametrize("failure", ["1 / 0", "os.kill(os.getpid(), 9)"])
def test_a_job_whose_process_fails_is_done_again(failure):
    job = f"lambda: 'here' if os.getpid() == parent else {failure}"
    assert printed(f"print(*run_forked([{job}] * 2))") == ["here", "here"]


def test_jobs_are_done_where_no_process_can_start():
    script = """
        def refuse(): raise BlockingIOError
        os.fork = refuse
        print(run_forked([os.getpid] * 2) == [parent] * 2)
    """
    assert printed(script) == ["True"]


def test_an_error_ends_the_other_processes():
    script = """
        try: run_forked([lambda: 1 / 0, lambda: time.sleep(600)])
        except ZeroDivisionError:
            try: os.wait()
            except ChildProcessError: print("none")
    """
    assert printed(script) == ["none"]


def test_progress_counts_what_every_process_has_read():
    script = """
        blob = ReadProgress("Reading", total=10).watch(Blob.of(bytes(10)))
        run_forked([lambda: None, lambda: blob.peek(0, 7)])
        with watched_by(Watcher(on_progress=lambda report: print(report.done))):
            blob.peek(7, 2)
    """
    assert printed(script) == ["9"]


def test_processes_and_threads_read_a_zip_alike(tmp_path):
    sizes = {"sm_80": 9_000_000, "sm_90": 8_000_000, "sm_75": 1000}
    members = {f"lib{arch}.so": library(container(entry(arch, n))) for arch, n in sizes.items()}
    write(tmp_path, {"a.zip": zipped(members, compression=0)})
    script = """
        forks, survey = [], lambda: Survey(Path(sys.argv[1]), kernels=False).run()
        os.register_at_fork(before=lambda: forks.append(1))
        forked = survey()
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()
        print(forked == survey(), len(forks), *(file.path for file in forked.files))
    """
    assert printed(script, tmp_path / "a.zip") == ["True", "1", *members]


def test_threads_give_results_in_order_and_stop_when_one_fails():
    stopped = []

    def work(item):
        if item == "fail":
            started.wait()
            raise ZeroDivisionError
        try:
            started.set()
            activity.wait(600, "Waiting")
        except Cancelled:
            stopped.append(item)

    started = threading.Event()
    assert list(in_threads(str.upper, "abc" * 50)) == list("ABC" * 50)
    with patch("relcon.artifacts.parallel.cores", lambda: 2), pytest.raises(ZeroDivisionError):
        list(in_threads(work, ["fail", "slow"]))
    assert stopped == ["slow"]
