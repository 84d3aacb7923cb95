"""Edits, `init` and a target's list go to what ships."""

import pytest

from relcon.errors import RelconError
from support.lists import Tree

JOB = """
    on: {on}
    jobs:
      build:
        runs-on: ubuntu-22.04
        container: nvidia/cuda:13.0.0-devel-ubuntu22.04
        steps:
          - run: {run}
"""
FILES = {
    ".github/workflows/release.yml": JOB.format(on='{push: {tags: ["v*"]}}', run="cmake -B b"),
    ".github/workflows/test.yml": JOB.format(on="pull_request", run="cmake -DCUDAARCHS=87 -B b"),
    "CMakeLists.txt": "set(CMAKE_CUDA_ARCHITECTURES 75 80)",
    "benchmarks/build.sh": 'export CUDAARCHS="75;90"',
}


def test_an_edit_passes_over_tests_and_benchmarks_with_a_note(tmp_path):
    planned = Tree(tmp_path, FILES).plan(add="100")
    assert planned.change.paths == {"CMakeLists.txt"}
    assert {(finding.severity, finding.path) for finding in planned.findings} == {
        ("note", ".github/workflows/test.yml"),
        ("note", "benchmarks/build.sh"),
    }


def test_a_list_that_does_not_ship_is_edited_when_named_or_alone(tmp_path):
    path = "benchmarks/build.sh"
    assert Tree(tmp_path / "a", FILES).plan(add="100", sites=[path]).change.paths == {path}
    assert Tree(tmp_path / "b", {path: FILES[path]}).plan(add="100").change.paths == {path}


def test_init_proposes_the_list_that_ships(relcon, tmp_path):
    Tree(tmp_path, FILES)
    assert 'sites = ["CMakeLists.txt"]' in relcon("init", "--dry-run").out


def test_the_table_of_what_a_toolkit_supports_is_no_list_to_edit(tmp_path):
    table = "set(CMAKE_CUDA_ARCHITECTURES_ALL 50 60 80)"
    tree = Tree(tmp_path, {"CMakeLists.txt": table, "build.sh": 'CUDAARCHS="50;80"'})
    assert tree.plan(remove="50").change.paths == {"build.sh"}


def test_a_job_for_the_latest_system_is_no_test(tmp_path):
    upload = "cmake -DCUDAARCHS=87 -B b\n          - uses: actions/upload-artifact@v4"
    job = JOB.format(on="push", run=upload).replace("build:", "windows-latest:")
    tree = Tree(tmp_path, FILES | {".github/workflows/ci.yml": job})
    assert ".github/workflows/ci.yml" in tree.plan(remove="87", add="89").change.paths


def test_a_list_of_code_for_one_gpu_takes_no_other_gpus_arch(tmp_path):
    hopper = {"kernels/build.sh": "nvcc -gencode=arch=compute_90a,code=sm_90a fast.cu"}
    tree = Tree(tmp_path / "a", {**hopper, "CMakeLists.txt": FILES["CMakeLists.txt"]})
    planned = tree.plan(add="120")
    assert planned.change.paths == {"CMakeLists.txt"}
    assert [(each.severity, each.path) for each in planned.findings] == [("note", *hopper)]
    assert tree.plan(add="120a", sites=list(hopper)).change.paths == set(hopper)
    assert Tree(tmp_path / "b", hopper).plan(add="120a").change.paths == set(hopper)


def test_an_edit_that_only_a_list_passed_over_needs_is_refused(tmp_path):
    files = {"build.sh": "CUDAARCHS=80", "benchmarks/a.sh": 'CUDAARCHS="70;80"'}
    with pytest.raises(RelconError, match=r"only the list at benchmarks/a\.sh:1 would change"):
        Tree(tmp_path, files).plan(remove="70", cuda="13.0")


def test_an_edit_that_passed_over_a_list_can_be_repeated(tmp_path):
    tree = Tree(tmp_path, {"build.sh": 'CUDAARCHS="80;90"', "kernels.sh": "CUDAARCHS=90a"})
    assert tree.edit(add="120").change.paths == {"build.sh"}
    again = tree.plan(add="120").change
    assert (again.paths, [each.path for each in again.omissions]) == (set(), ["kernels.sh"])


def test_an_image_gets_no_arch_that_its_toolkit_rejects(tmp_path):
    image = "ARG CUDAARCHS=80\nFROM nvidia/cuda:12.6.3-devel-ubuntu24.04\nARG CUDAARCHS\nRUN make\n"
    with pytest.raises(RelconError, match="a toolkit that builds sm_120"):
        Tree(tmp_path, {"Dockerfile": image}).plan(add="120")
    (note,) = Tree(tmp_path, {"a.sh": "CUDAARCHS=80"}).plan(add="120").change.omissions
    assert (note.path, note.message) == (
        "Dockerfile",
        "This list gets no sm_120, which its toolkit rejects",
    )


def test_a_computed_list_of_another_toolkits_image_stops_no_edit(tmp_path):
    image = "ARG BASE=nvidia/cuda:12.5.0-devel-ubi8\nFROM $BASE\nENV CUDA_DOCKER_ARCH=all\n"
    tree = Tree(tmp_path, {"Dockerfile": image, "a.sh": "CUDAARCHS=80"})
    assert not tree.plan(remove="70", cuda="13.0").change


def test_where_each_gpu_has_its_flags_the_list_must_be_named(tmp_path):
    flags = '{0} = ["-gencode=arch=compute_{1},code=sm_{1}"]\n'.format
    files = {"a.py": flags("cflags_sm80_sm90", "80"), "setup.py": flags("cc_flag", "90a")}
    with pytest.raises(RelconError, match="tied to a GPU"):
        Tree(tmp_path, files).plan(add="120")
    assert Tree(tmp_path, {}).plan(add="120", sites=["setup.py"]).change.paths == {"setup.py"}
