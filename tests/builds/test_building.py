"""`relcon build`, with the real nvcc wherever something is compiled."""

import os
import sys
from datetime import UTC, datetime

import pytest

from relcon.activity import Watcher, watched_by
from relcon.artifacts.inspection import inspect
from relcon.builds.plan import plan_build
from relcon.builds.result import build_and_check
from relcon.errors import Cancelled
from relcon.gpu.arch import spell
from relcon.project import Project
from relcon.release import history
from relcon.release.model import Release
from support.builds import fake_toolkit, project
from support.fatbins import library
from support.processes import ends
from support.repos import git, write
from support.tools import need

MAKEFILE = (
    b"GENCODE = -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90\n"
    b"out/libk.so: k.cu\n"
    b"\tmkdir -p out && nvcc -shared -Xcompiler -fPIC $(GENCODE) k.cu -o $@\n"
)
CMAKE = """
    cmake_minimum_required(VERSION 3.18)
    project(k CUDA)
    set(CMAKE_CUDA_ARCHITECTURES 86-real)
    add_library(k SHARED k.cu)
"""


def shipped(path):
    return spell(inspect(path).archs)


def rules(output, severity="error"):
    return [finding["rule"] for finding in output["findings"] if finding["severity"] == severity]


def test_a_make_project_is_built_tried_with_fewer_archs_and_remembered(relcon, tmp_path):
    head = project(tmp_path, {"Makefile": MAKEFILE}, build="make", artifacts=["out/libk.so"])
    built = tmp_path / "out/libk.so"

    first = relcon.json("build")
    assert first["artifacts"] == [{"path": "out/libk.so", "size": built.stat().st_size}]
    assert (first["ok"], shipped(built)) == (True, "sm_80,sm_90")
    assert "nvcc -shared" in (tmp_path / first["log"]).read_text()
    assert rules(relcon.json("build"), "note").count("artifact-not-built") == 1

    ignored = relcon.json("build", "--archs", "90", status=1)
    assert (ignored["ok"], rules(ignored)) == (False, ["artifact-not-built"])

    os.utime(built, (0, 0))
    trial = relcon.json("build", "--archs", "90")
    assert (shipped(built), git(tmp_path, "status", "--porcelain")) == ("sm_90", "")
    assert trial["size_before"] == first["artifacts"][0]["size"]
    assert trial["predicted_size"] == pytest.approx(trial["artifacts"][0]["size"], rel=0.01)
    assert any(change.startswith("predicted: ~") for change in trial["changes"])

    stale = [f for f in relcon.json("check", status=1)["findings"] if f["rule"] == "stale-artifact"]
    assert "built from the trial list sm_90, not sm_80,sm_90" in stale[0]["message"]
    builds = relcon.json("builds")["builds"]
    assert [(build["archs"], build["trial"], build["commit"]) for build in builds[::3]] == [
        ("sm_90", True, head),
        ("sm_80,sm_90", False, head),
    ]


def test_a_trial_overrides_a_cmake_project_and_leaves_nothing_in_its_cache(relcon, tmp_path):
    need("cmake"), need("ninja")
    command = "cmake -G Ninja -B out && cmake --build out"
    project(tmp_path, {"CMakeLists.txt": CMAKE}, build=command, artifacts=["out/libk.so"])
    assert relcon.json("build", "--archs", "sm_80,compute_90")["ok"]
    assert shipped(tmp_path / "out/libk.so") == "sm_80,compute_90"
    assert "archs: -sm_80 +sm_86 -compute_90" in relcon.json("build")["changes"]
    assert shipped(tmp_path / "out/libk.so") == "sm_86"


def test_a_project_that_ignores_the_trial_list_is_found_out(relcon, tmp_path):
    command = "mkdir -p out && nvcc -arch=sm_80 k.cu -fatbin -o out/k.fatbin"
    project(tmp_path, build=command, artifacts=["out/k.fatbin"])
    output = relcon.json("build", "--archs", "90", status=1)
    assert output["findings"][0]["message"].startswith("The project ignored the trial list")


def test_a_failed_build_names_its_cause_and_the_line_to_change(relcon, tmp_path):
    makefile = MAKEFILE.replace(b"_80", b"_30")
    project(tmp_path, {"Makefile": makefile}, build="make | cat", artifacts=["out/libk.so"])
    output = relcon.json("build", status=1)
    assert (output["ok"], output["artifacts"]) == (False, [])
    assert [(c["id"], c["places"]) for c in output["causes"]] == [
        ("unsupported-arch", ["Makefile:1"])
    ]


def test_a_pipe_that_is_cut_short_says_how_to_allow_it(relcon, tmp_path):
    project(tmp_path, build="yes | head -1")
    (cause,) = relcon.json("build", status=1)["causes"]
    assert "set +o pipefail" in cause["summary"]


def test_pip_passes_on_the_counters_of_its_build(tmp_path):
    pytest.importorskip("pip")
    backend = """
        def prepare_metadata_for_build_wheel(*_, **__):
            raise SystemExit("[3/7] Building CUDA object k.o\\nk.cu(1): error: expected a name")
    """
    pyproject = '[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n'
    command = f"{sys.executable} -m pip wheel --no-index --no-build-isolation --no-deps ."
    project(tmp_path, {"own.py": backend, "pyproject.toml": pyproject}, build=command)
    verdict, seen = watched_build(tmp_path)
    assert (3, 7) in seen
    assert [(cause.id, cause.places) for cause in verdict.causes] == [
        ("compile-error", ("k.cu:1",))
    ]


def watched_build(root, watcher=None):
    seen, opened = [], Project.open(root)
    watcher = watcher or Watcher(on_progress=lambda p: seen.append((p.done, p.total)))
    with watched_by(watcher):
        return build_and_check(opened, plan_build(opened, "lib")), seen


def test_makes_percentage_is_progress(tmp_path):
    project(tmp_path, build="echo '[ 42%] Building CUDA object k.o'")
    assert (42, 100) in watched_build(tmp_path)[1]


def test_a_cancel_ends_the_whole_group_and_keeps_the_log(tmp_path):
    project(tmp_path, build='sleep 600 & echo "$! [1/2]"; wait')
    watcher = Watcher(on_progress=lambda progress: progress.total and watcher.cancelled.set())
    with pytest.raises(Cancelled):
        watched_build(tmp_path, watcher=watcher)
    (log,) = (tmp_path / ".git/relcon").rglob("*.log")
    assert ends(int(log.read_text().split()[0]))
    assert history.builds_of(Project.open(tmp_path), "lib") == []


def test_a_command_that_makes_nothing_is_no_pass(relcon, tmp_path):
    project(tmp_path, build="true", artifacts=["out/*.whl"])
    output = relcon.json("build", status=1)
    assert (output["ok"], rules(output)) == (False, ["artifact-not-built"])
    assert "nothing matches out/*.whl" in output["findings"][0]["message"]

    write(
        tmp_path,
        {
            "out/old.so": library("sm_80"),
            "relcon.toml": '[targets.lib]\nbuild="true"\nartifacts=["out"]',
        },
    )
    result = relcon("build")
    assert (result.status, "lib was not rebuilt" in result.out) == (0, True)


@pytest.mark.parametrize("own_list", [{"sites": ["Makefile"]}, {"archs": "sm_80"}])
def test_a_build_that_leaves_an_artifact_older_than_its_list_fails(relcon, tmp_path, own_list):
    files = {"Makefile": MAKEFILE, "out/libk.so": library("sm_80,sm_90")}
    project(tmp_path, files, build="true", artifacts=["out/libk.so"], **own_list)
    os.utime(tmp_path / "out/libk.so", (0, 0))
    output = relcon.json("build", status=1)
    assert (output["ok"], rules(output)) == (False, ["artifact-not-built"])
    assert "not rebuilt, and is older than its list" in output["findings"][0]["message"]
    with (tmp_path / "relcon.toml").open("a") as config:
        config.write('[[waive]]\nrule = "artifact-not-built"\nreason = "prebuilt"')
    assert relcon.json("build")["ok"]


def test_a_silent_failure_still_has_a_cause(relcon, tmp_path):
    project(tmp_path, build="false\necho never")
    (cause,) = relcon.json("build", status=1)["causes"]
    assert (cause["id"], "exited with 1" in cause["summary"]) == ("unknown", True)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo '<html>'; nvcc -arch=sm_30 -c k.cu", "unsupported-arch"),
        ("head -c 9000 /bin/true; echo; nvcc -arch=sm_30 -c k.cu", "unsupported-arch"),
        ("echo compiling; kill -KILL $$", "out-of-memory"),
        ("echo compiling; exit 137", "out-of-memory"),
    ],
)
def test_a_failure_is_explained_however_it_starts_and_ends(relcon, tmp_path, command, cause):
    project(tmp_path, build=command)
    assert [one["id"] for one in relcon.json("build", status=1)["causes"]] == [cause]


@pytest.mark.parametrize("outlived", ["no-such-tool -L", "rm stale.tmp"])
def test_a_complaint_that_a_script_outlives_is_no_failure(relcon, tmp_path, outlived):
    build = f"make -s; {outlived} || true"
    project(tmp_path, {"Makefile": MAKEFILE}, build=build, artifacts=["out/*"])
    assert [relcon.json("build")["ok"] for _ in range(2)] == [True, True]


def test_a_hidden_failure_does_not_pass_for_an_artifact_that_is_up_to_date(relcon, tmp_path):
    project(tmp_path, {"Makefile": MAKEFILE}, build="make && echo built; true", artifacts=["out/*"])
    assert relcon.json("build")["ok"]
    write(tmp_path, {"k.cu": "int broken = nothing;"})
    output = relcon.json("build", status=1)
    assert (output["ok"], [cause["places"] for cause in output["causes"]]) == (False, [["k.cu:1"]])
    assert output["findings"] == []
    assert "lib failed despite status 0" in relcon("build").out


def test_a_dry_run_shows_the_command_and_each_dialect_and_writes_nothing(relcon, tmp_path):
    script = 'MY_CUDA_ARCHS="${MY_CUDA_ARCHS:-7.5;8.0+PTX}"\n'
    project(tmp_path, {"ci/build.sh": script}, build="touch built")
    variables = relcon.json("build", "--dry-run", "--archs", "86,90+PTX")["environment"]
    assert variables["CUDAARCHS"] == "86-real;90"
    assert variables["TORCH_CUDA_ARCH_LIST"] == variables["MY_CUDA_ARCHS"] == "8.6;9.0+PTX"
    assert relcon("build", "--dry-run").out.endswith("touch built\n")
    assert not (tmp_path / "built").exists()
    assert not (tmp_path / ".git/relcon").exists()


def test_the_targets_toolkit_and_sccache_reach_the_command(relcon, tmp_path, monkeypatch):
    tools = write(tmp_path / "tools", {"sccache": '#!/bin/sh\necho "cached: $*"\n'})
    (tools / "sccache").chmod(0o755)
    monkeypatch.setenv("CONDA_PREFIX", str(conda := fake_toolkit(tmp_path / "conda", "11.2")))
    command = 'nvcc -c k.cu; printf "$CUDA_HOME $CMAKE_CUDA_COMPILER_LAUNCHER \\033c"'
    project(tmp_path, build=command, cuda="11.2", sccache=True)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.which", lambda name, path=None: None)
        assert "sccache was not found" in relcon.refuses("build")
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    shown = relcon("build", "--show-log").err.splitlines()
    assert shown[-3:-1] == [f"cached: {conda}/bin/nvcc -c k.cu", f"{conda} {tools}/sccache "]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "lib has no build command"),
        (("lob",), "Did you mean 'lib'"),
        (("--archs", "x"), "not an arch"),
    ],
)
def test_what_cannot_be_built_is_refused(relcon, tmp_path, arguments, complaint):
    project(tmp_path, limit="1MiB")
    assert complaint in relcon.refuses("build", *arguments)


def test_with_no_record_an_artifact_older_than_its_list_is_stale(tmp_path):
    project(tmp_path, {"Makefile": MAKEFILE, "out/libk.so": ""}, artifacts=["out/libk.so"])
    opened = Project.open(tmp_path)
    assert not Release.of(opened).targets["lib"].stale
    os.utime(tmp_path / "out/libk.so", (0, 0))
    assert Release.of(opened).targets["lib"].stale


def test_a_record_of_version_1_is_read(tmp_path):
    record = """{"version": 1, "data": {
        "target": "lib", "started": "2026-03-01T10:00:00Z", "seconds": 61.5, "status": 0,
        "toolkit": "12.8.93", "log": "000001-ab12.log", "commit": "0a1b", "archs": "sm_80",
        "trial": false, "before": [{"path": "a.whl", "size": 900, "changed_ns": 1}],
        "artifacts": [{"path": "a.whl", "size": 600, "changed_ns": 2}], "predicted_size": 606}}"""
    write(tmp_path, {".relcon/builds/lib/000001-ab12.json": record})
    (build,) = history.builds_of(Project.open(tmp_path), "lib")
    assert history.changes(build, []) == (
        "size: 900 B → 600 B (-300 B)",
        "predicted: ~606 B (+1.0%)",
    )


def test_only_the_newest_builds_are_kept(tmp_path):
    opened = Project.open(tmp_path)
    for number in range(history.KEPT_BUILDS + 2):
        log = history.new_log(opened, "../cu12.8")
        write(log.parent, {log.name: ""})
        history.record(
            opened, history.Build("../cu12.8", datetime.now(UTC), number, 0, "", log.name)
        )
    assert [build.seconds for build in history.builds_of(opened, "../cu12.8")] == [
        *range(21, 1, -1)
    ]
    assert len(list((tmp_path / ".relcon/builds").rglob("*.*"))) == 2 * history.KEPT_BUILDS


def test_a_list_that_depends_on_the_toolkit_is_settled_by_the_one_that_builds(
    tmp_path, monkeypatch
):
    script = """
        case $CUDA_VERSION in
          11.*) export TORCH_CUDA_ARCH_LIST="5.0;8.0" ;;
          *) export TORCH_CUDA_ARCH_LIST="8.0;9.0" ;;
        esac
    """
    project(tmp_path, {"build.sh": script}, build="sh build.sh", sites=["build.sh"])
    monkeypatch.setenv("CUDA_HOME", str(fake_toolkit(tmp_path / "cuda", "11.8")))
    monkeypatch.delenv("CUDACXX", raising=False)
    assert spell(plan_build(Project.open(tmp_path), "lib").archs) == "sm_50,sm_80"
