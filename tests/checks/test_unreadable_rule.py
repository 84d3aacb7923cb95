import json
import os
import shutil
import subprocess
import sys

import pytest

from support.repos import commit, git, write

BAD = 'export TORCH_CUDA_ARCH_LIST="5.0;9.0"\n'
GOOD = {"good.sh": 'export TORCH_CUDA_ARCH_LIST="9.0"\n'}
WORKFLOW = "jobs:\n  build:\n    strategy:\n      matrix:\n        cuda: ['12.8', '13.0']\n"
CHECK = ("check", "--cuda", "13.0", "--sources-only")
PADDING = b"# padding\n" * 420_000


def findings(relcon, *folder, status=1):
    found = relcon.json(*folder, *CHECK, status=status)["findings"]
    return [(finding["rule"], finding["path"]) for finding in found]


@pytest.mark.parametrize(
    "settings", [{".gitignore": "build/"}, {".gitattributes": "*.sh -diff"}, {".gitignore": "*"}]
)
def test_tracked_files_are_read_whatever_git_is_told(relcon, tmp_path, settings):
    commit(tmp_path, "Start", {"p/build/wheel.sh": BAD, "p/relcon.toml": "version = 1"})
    write(tmp_path, settings)
    for key in ("submodule.recurse", "grep.fullName", "grep.extendedRegexp"):
        git(tmp_path, "config", key, "true")
    assert findings(relcon, "-C", "p") == [("arch-unsupported", "build/wheel.sh")]


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_a_change_that_git_is_told_to_overlook_is_read(relcon, tmp_path, mark):
    commit(tmp_path, "Start", {"b.sh": "make"})
    git(tmp_path, "update-index", mark, "b.sh")
    write(tmp_path, {"b.sh": BAD})
    assert findings(relcon) == [("arch-unsupported", "b.sh")]


def test_untracked_files_are_read_unless_ignored(relcon, tmp_path):
    commit(tmp_path, "Start", {".gitignore": "out/", "deleted.sh": BAD})
    write(tmp_path, {"new.sh": BAD, "out/copy.sh": BAD, "deleted.sh": None})
    assert findings(relcon) == [("arch-unsupported", "new.sh")]


UNREADABLE = [
    ("b.ps1", '$env:TORCH_CUDA_ARCH_LIST = "5.0;9.0"'.encode("utf-16"), "UTF-16"),
    ("b.bat", "set CUDAARCHS=50;90".encode("utf-16-le"), "NUL bytes"),
    ("build", b"#!/bin/sh\n" + PADDING + BAD.encode(), "larger than the limit of 4 MiB"),
    ("b.sh", b"# Build\rset -e\rnvcc -arch=sm_50 k.cu\r", "CR alone"),
    ("CMakeLists.txt", "set(CMAKE_CUDA_ARCHITECTURES 50 80 90-rael)", "'90-rael' is not an arch"),
    ("CMakeLists.txt", "set(A 50 8O)\nset(CMAKE_CUDA_ARCHITECTURES ${A})", "'8O' is not an arch"),
    ("b.sh", 'export TORCH_CUDA_ARCH_LIST="5.0;Amper"', "'Amper' is not an arch"),
    ("b.sh", 'MY_CUDA_ARCHS="5.0 8.0 9.0+PXT"', "'9.0+PXT' is not an arch"),
    ("b.sh", "nvcc -gencode arch=compute_50,code=sm50 k.cu", "code=sm50' is not an arch"),
    ("setup.py", 'if (:\nos.environ["TORCH_CUDA_ARCH_LIST"] = "5.0"', "cannot be parsed"),
    ("ci.yml", "env:\n  CUDAARCHS: 50\nb: c: d\n", "cannot be parsed"),
    (".github/workflows/ci.yml", WORKFLOW + "b: c: d\n", "cannot be parsed"),
    (".github/workflows/ci.yml", WORKFLOW.encode("utf-16"), "UTF-16"),
    ("azure-pipelines/templates/gpu.yml", "CUDAARCHS: 50".encode("utf-16"), "UTF-16"),
]


@pytest.mark.parametrize(("path", "content", "cause"), UNREADABLE, ids=lambda v: str(v)[:20])
def test_an_unreadable_build_file_fails_the_check(relcon, tmp_path, path, content, cause):
    write(tmp_path, {**GOOD, path: content})
    (finding,) = relcon.json(*CHECK, "--select", "unreadable-source", status=1)["findings"]
    assert (finding["severity"], finding["path"]) == ("error", path)
    assert cause in finding["message"]


def test_other_unreadable_files_raise_no_alarm(relcon, tmp_path):
    broken = "CUDAARCHS: 50\nb: c: d\n"
    files = {
        "notes.txt": BAD.encode("utf-16"),
        "other.ps1": '$arch = "x64"'.encode("utf-16"),
        "program": b"\x7fELF\0\0 -arch=sm_50 ",
        "model.yaml": b"architecture: resnet50\n" + PADDING,
        "settings.yml": "arch: arm\ndefault: 80\nb: c: d\n",
        "commented.sh": f"# {BAD}if true; then\n",
        "docs/example.yml": broken,
        "tests/data/broken.yml": broken,
        "deploy/templates/job.yaml": broken,
        "ci.yml.j2": broken,
        "third_party/k/ci.yml": broken,
        "CMakeLists.txt": "set(CMAKE_CUDA_ARCHITECTURES OFF)\nset(CUDA_ARCH_NAME Manual)",
    }
    write(tmp_path, GOOD | files)
    assert findings(relcon, status=0) == []


@pytest.mark.parametrize("options", [[], ["--filter=blob:none"]], ids=["full", "partial"])
def test_a_build_file_outside_a_sparse_checkout_is_named(relcon, tmp_path, options):
    files = {"b/b.sh": BAD, "b/model.py": "x = 1", "b/README.md": BAD, "b/empty.py": ""}
    commit(tmp_path / "origin", "Start", GOOD | files)
    git(tmp_path / "origin", "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--sparse", *options, (tmp_path / "origin").as_uri(), "clone")
    shutil.rmtree(tmp_path / "origin")  # Reading must not need the remote.
    assert findings(relcon, "-C", "clone") == [("unreadable-source", "b/b.sh")]
    assert "outside the sparse checkout" in relcon("-C", "clone", "arch", "list").out


@pytest.mark.skipif(os.geteuid() == 0 and not shutil.which("setpriv"), reason="needs setpriv")
def test_a_build_file_without_permission_is_named(tmp_path):
    commit(tmp_path, "Start", {"build.sh": BAD, "secret.key": ""})
    for name in ("build.sh", "secret.key"):
        (tmp_path / name).chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    command = [*as_a_user, sys.executable, "-m", "relcon", *CHECK, "--format", "json"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    (finding,) = json.loads(done.stdout)["findings"]
    assert (done.returncode, finding["path"]) == (1, "build.sh")
    assert finding["message"].endswith("Permission denied")


def test_lists_and_edits_name_the_file_that_they_left_out(relcon, tmp_path):
    write(tmp_path, {"b.sh": BAD.encode("utf-16")})
    assert "UTF-16" in relcon.refuses("arch", "remove", "50")
    write(tmp_path, GOOD)
    assert [fault["path"] for fault in relcon.json("arch", "list")["skipped"]] == ["b.sh"]
    for edit in (("remove", "50"), ("add", "80", "--dry-run")):
        found = relcon.json("arch", *edit, status=1)["findings"]
        assert ("unreadable-source", "b.sh") in [(f["rule"], f["path"]) for f in found]
    assert relcon.json("arch", "add", "80", "--site", "good.sh")["written"]


def test_a_matrix_edit_names_the_file_that_it_left_out(relcon, tmp_path):
    write(tmp_path / ".github/workflows", {"a.yml": WORKFLOW, "b.yml": WORKFLOW.encode("utf-16")})
    found = relcon.json("matrix", "remove", "--cuda", "12.8", "--dry-run", status=1)["findings"]
    assert ("unreadable-source", ".github/workflows/b.yml") in [
        (finding["rule"], finding["path"]) for finding in found
    ]


def test_a_waiver_lets_the_check_pass(relcon, tmp_path):
    waiver = '[[waive]]\nrule = "unreadable-source"\npath = "b.sh"\nreason = "unused"'
    write(tmp_path, {**GOOD, "b.sh": BAD.encode("utf-16"), "relcon.toml": waiver})
    assert findings(relcon, status=0) == []


@pytest.mark.parametrize("style", [{}, {"indent": "\t"}, {"separators": ("\n,", "\n:")}])
def test_presets_are_read_as_json(relcon, tmp_path, style):
    variables = {"CMAKE_CUDA_ARCHITECTURES": "50;90", "x" * 2000: "a/b"}
    preset = {"name": "r", "displayName": "Release \U0001f680 {{", "cacheVariables": variables}
    text = json.dumps({"version": 3, "configurePresets": [preset], "vendor": {}}, **style)
    write(tmp_path, {"CMakePresets.json": text.replace("/", "\\/")})
    assert findings(relcon) == [("arch-unsupported", "CMakePresets.json")]


def test_a_switch_that_is_named_after_a_list_is_no_mistyped_arch(relcon, tmp_path):
    lists = "set(CMAKE_CUDA_ARCHITECTURES_UNDEFINED 1)\nset(CMAKE_CUDA_ARCHITECTURES 80)\n"
    write(tmp_path, {"CMakeLists.txt": lists})
    assert relcon.json("check", "--cuda", "13.0")["findings"] == []
