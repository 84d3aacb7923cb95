"""Progress, cancelling, and the quick ways to read."""

import os
import random
import subprocess
import sys
import threading

import pytest

from relcon.activity import Watcher, watched_by
from relcon.artifacts.archives import codecs
from relcon.artifacts.survey import Survey
from relcon.errors import Cancelled, RelconError
from support.fatbins import container, entry, library, noise, tarred, wheel, zipped
from support.repos import write

SIZE = 9_000_000

# A process of its own, since one with threads does not fork. It prints who reads which artifact.
TRACED = """
import os, sys
from relcon.artifacts.survey import Survey
from relcon.cli.main import main
os.sched_getaffinity, run, parent = lambda pid: {0, 1}, Survey.run, os.getpid()
def traced(self):
    os.write(2, f"read {os.getpid() - parent}\\n".encode())
    return run(self)
Survey.run = traced
main()
"""


@pytest.fixture(scope="module", params=["zip", "tar"])
def artifact(request, tmp_path_factory):
    members = dict.fromkeys(["liba.so", "libb.so"], library(container(entry("sm_80", SIZE))))
    content = tarred(members) if request.param == "tar" else zipped(members, compression=0)
    return write(tmp_path_factory.mktemp("survey"), {"big": content}) / "big"


@pytest.fixture
def in_threads(monkeypatch):
    """As in the console. A forked process would report to a copy of the watcher."""
    monkeypatch.setattr("relcon.artifacts.survey.can_fork", lambda: False)


def test_progress_counts_the_artifacts_bytes(artifact, in_threads):
    seen = []
    with watched_by(Watcher(on_progress=seen.append)):
        Survey(artifact, kernels=False).run()
    assert len(seen) > 30
    assert max(report.done for report in seen) == seen[-1].total == artifact.stat().st_size
    assert str(seen[-1]).startswith("Reading big ")
    assert str(seen[-1]).endswith("iB/s)")


def test_a_cancel_stops_every_thread_at_once(artifact, in_threads):
    seen, threads = [], set(threading.enumerate())

    def cancel_early(report):
        seen.append(report.done)
        if report.done > SIZE / 4:
            watcher.cancelled.set()

    watcher = Watcher(on_progress=cancel_early)
    with watched_by(watcher), pytest.raises(Cancelled):
        Survey(artifact, kernels=False).run()
    assert max(seen) < SIZE / 2
    assert set(threading.enumerate()) <= threads


@pytest.fixture
def release(tmp_path):
    members = {"demo/libdemo.so": library("sm_80,compute_80"), "demo/weights": noise(SIZE // 3)}
    return [wheel(tmp_path, members, version=f"1.{minor}") for minor in range(4)]


def traced_check(folder, *wheels, cache="cache"):
    """Return the finished process, and who read each artifact: 0 is that process itself."""
    done = subprocess.run(
        [sys.executable, "-c", TRACED, "check", *wheels],
        cwd=folder,
        env=os.environ | {"RELCON_CACHE_DIR": str(folder / cache)},
        capture_output=True,
        text=True,
    )
    lines = done.stderr.splitlines()
    return done, [int(line.split()[1]) for line in lines if line.startswith("read ")]


@pytest.mark.parametrize("is_named", [True, False])
def test_a_release_is_read_once_by_a_process_for_each_core(relcon, tmp_path, release, is_named):
    write(tmp_path, {"relcon.toml": '[targets.wheel]\nartifacts = ["*.whl"]'})
    named = release if is_named else []

    done, readers = traced_check(tmp_path, *named)

    assert [readers.count(reader) for reader in set(readers) - {0}] == [2, 2]
    assert 0 not in readers
    assert done.stdout == relcon("check", *named).out


def test_without_a_cache_nothing_is_read_twice(tmp_path, release):
    done, readers = traced_check(tmp_path, *release, cache=f"{release[0].name}/cache")

    assert (done.returncode, readers) == (0, [0] * 4)


def test_damage_that_another_process_met_is_reported_once(tmp_path, release):
    release[2].write_bytes(release[2].read_bytes()[:-100])

    done, _ = traced_check(tmp_path, *release)

    [message] = [line for line in done.stderr.splitlines() if not line.startswith("read ")]
    assert done.returncode == 2
    assert f"{release[2].name}: truncated" in message


@pytest.fixture
def deflated(tmp_path):
    pytest.importorskip("isal")
    seeded = random.Random(0)
    entries = [
        entry(f"sm_{n}", bytes(seeded.choices(range(values), k=1000 * n + extra)))
        for extra in range(0, 80, 8)
        for n, values in ((60, 2), (90, 16))
    ]
    return wheel(tmp_path, {"demo/libdemo.so": library(container(*entries))})


def test_isal_finds_what_zlib_does(deflated, monkeypatch):
    exact = Survey(deflated, kernels=False).run()
    monkeypatch.setattr(codecs, "_WORTH_ISAL", 0)

    quick = Survey(deflated, kernels=False).run()

    assert [file.checksum for file in quick.files] == [file.checksum for file in exact.files]
    assert len(exact.archs) == 2
    assert 2 * exact.size < exact.files[0].size, "else ISA-L is not used"
    for arch, code in exact.archs.items():
        assert quick.archs[arch].packed_size == pytest.approx(
            code.packed_size, abs=exact.size / 200
        )


@pytest.mark.parametrize("seed", range(10))
def test_isal_passes_no_damage(deflated, monkeypatch, seed):
    monkeypatch.setattr(codecs, "_WORTH_ISAL", 0)
    data, seeded = bytearray(deflated.read_bytes()), random.Random(seed)
    start = seeded.randrange(100, len(data) - 2000)
    data[start : start + 500] = seeded.randbytes(500)
    deflated.write_bytes(data)

    with pytest.raises(RelconError, match="corrupt"):
        Survey(deflated, kernels=False).run()
