import pytest

from relcon.gpu.installed import choose_toolkit
from relcon.project import Project
from relcon.release.model import Release
from relcon.release.starter import likeliest_build
from support.nvcc import nvcc
from support.repos import commit, write
from support.workflows import PRODUCT

LISTS = """
    case "$CUDA_VERSION" in
      12.6*) export TORCH_CUDA_ARCH_LIST="7.5;8.0" ;;
      *) export TORCH_CUDA_ARCH_LIST="8.0;12.0" ;;
    esac
"""


def test_there_is_a_target_for_each_toolkit_and_check_works_at_once(relcon, tmp_path):
    files = {".github/workflows/ci.yml": PRODUCT, "build.sh": LISTS, "setup.py": ""}
    commit(tmp_path, "Start", files)
    targets = relcon.json("init")["targets"]
    assert [target["name"] for target in targets] == ["cu126", "cu128", "cu129"]
    assert targets[0]["keys"] == {
        "cuda": "12.6",
        "sites": ["build.sh"],
        "build": "python -m pip wheel --no-deps --wheel-dir dist .",
    }
    assert targets[0]["guesses"] == {
        "artifacts": ["dist/*.whl"],
        "limit": "100MiB",
        "gpus": ["T4", "A100", "A10G", "L4"],
    }
    assert relcon.json("check")["findings"] == []


def test_the_guesses_are_valid_once_uncommented(relcon, tmp_path):
    relcon("init")
    config = tmp_path / "relcon.toml"
    lines = config.read_text().splitlines()
    config.write_text("\n".join(line.lstrip("# ") if " = " in line else line for line in lines))
    assert relcon.json("check", "--sources-only")["findings"] == []


@pytest.mark.parametrize(
    ("name", "command"), [("CMakeLists.txt", "cmake -S . -B build"), ("Makefile", "make")]
)
def test_the_build_command_is_guessed_from_the_build_files(relcon, tmp_path, name, command):
    write(tmp_path, {name: "", "pyproject.toml": "[tool.ruff]"})
    (target,) = relcon.json("init", "--dry-run")["targets"]
    assert target["keys"]["build"].startswith(command)
    assert not (tmp_path / "relcon.toml").exists()


def test_lists_that_differ_are_left_for_the_user_to_choose_from(relcon, tmp_path):
    write(tmp_path, {"a.sh": "CUDAARCHS=80 cmake .", "b.sh": "CUDAARCHS=90 cmake ."})
    (target,) = relcon.json("init")["targets"]
    assert target["guesses"]["sites"] == ["a.sh", "b.sh"]


def test_a_toolkits_target_leaves_out_a_list_that_is_for_another(relcon, tmp_path):
    files = {"Dockerfile": "FROM nvidia/cuda:13.0.0-devel-ubi8"}
    write(tmp_path, files | {"jetson.sh": "CUDAARCHS=72 cmake .", "x86.sh": "CUDAARCHS=90 cmake ."})
    (target,) = relcon.json("init")["targets"]
    assert target["keys"]["sites"] == ["x86.sh"]
    assert relcon("check").status == 0


def test_a_workflows_list_is_preferred_to_an_images_and_marked_as_a_guess(relcon, tmp_path):
    workflow = """
        jobs:
          wheel:
            container: nvidia/cuda:12.6.3-devel-ubi9
            steps:
              - run: CUDAARCHS="80;90" pip wheel .
    """
    image = "FROM nvidia/cuda:12.6.3-devel-ubi9\nRUN CUDAARCHS=90 pip install ./helper"
    write(tmp_path, {".github/workflows/w.yml": workflow, "Dockerfile": image})
    proposed = relcon.json("init")
    (target,) = proposed["targets"]
    assert (target["keys"]["sites"], target["unsure"]) == ([".github/workflows/w.yml"], ["sites"])
    assert "# A guess, since the lists differ. It may instead be Dockerfile:2." in proposed["text"]


def test_only_a_generator_that_exists_is_offered(relcon, tmp_path):
    write(tmp_path, {"generated-ci.yml": "CUDAARCHS: 75;80"})
    assert "regenerate" not in relcon("init", "--dry-run").out
    write(tmp_path, {"ci/regenerate.sh": "make workflows"})
    assert '# regenerate = "bash ci/regenerate.sh"' in relcon("init", "--dry-run").out


def test_a_built_artifact_with_device_code_is_named(relcon, tmp_path):
    write(tmp_path, {"k.cu": "__global__ void k() {}", "build/notes.txt": ""})
    nvcc(tmp_path, "-shared", "-Xcompiler=-fPIC", "-arch=sm_80", "k.cu", "-o", "build/libk.so")
    (target,) = relcon.json("init")["targets"]
    assert target["keys"] == {
        "artifacts": ["build/*.so"],
        "cuda": str(choose_toolkit(None).release),
    }
    assert relcon("check").status == 0


@pytest.mark.parametrize("name", ["relcon.toml", "pyproject.toml"])
def test_a_configuration_is_never_overwritten(relcon, tmp_path, name):
    write(tmp_path, {name: "[tool.relcon]\n"})
    assert f"{name} already configures relcon" in relcon.refuses("init")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[tool.relcon]\n"]


def test_an_images_own_list_is_preferred_to_those_of_its_parts(relcon, tmp_path):
    image = """
        FROM nvidia/cuda:12.6.3-devel-ubi9
        ARG attention_gpu_archs="80-real;90-real"
        RUN if [[ $CUDA_VERSION == 12.* ]]; then CUDAARCHS=90 pip install ./helper; fi
        ARG torch_cuda_arch_list="7.5 8.0 10.0"
    """
    write(tmp_path, {"Dockerfile": image})
    (target,) = relcon.json("init")["targets"]
    assert target["keys"]["sites"] == ["Dockerfile:4"]


def test_a_jobs_list_for_windows_does_not_hide_the_script_for_linux(relcon, tmp_path):
    workflow = """
        jobs:
          wheel:
            runs-on: ${{ matrix.os }}
            strategy:
              matrix: {os: [ubuntu-24.04, windows-2022], cuda: ["12.6"]}
            steps:
              - run: if [ $RUNNER_OS = Windows ]; then CUDAARCHS=86; else bash build.sh; fi
    """
    write(tmp_path, {".github/workflows/w.yml": workflow, "build.sh": LISTS})
    (target,) = relcon.json("init")["targets"]
    assert target["keys"]["sites"] == ["build.sh"]


def test_a_packaging_scripts_list_is_preferred_to_the_default_that_it_replaces(relcon, tmp_path):
    default = """
        if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND CUDA_VERSION VERSION_LESS 13)
          set(CMAKE_CUDA_ARCHITECTURES 75 80 90)
        endif()
    """
    files = {"archs.cmake": default, "package.sh": "cmake -DCMAKE_CUDA_ARCHITECTURES=80 ."}
    write(tmp_path, files | {"Dockerfile": "FROM nvidia/cuda:12.6.3-devel-ubi9"})
    (target,) = relcon.json("init")["targets"]
    assert target["keys"]["sites"] == ["package.sh"]


def test_a_hosted_runner_decides_a_test_of_its_cpu(relcon, tmp_path):
    script = 'if [ "$RUNNER_ARCH" = ARM64 ]; then CUDAARCHS=121; else CUDAARCHS="70;80"; fi\n'
    job = "runs-on: windows-2025\n    env: {CUDA_VERSION: '12.6'}\n    steps: [{run: bash a.sh}]"
    write(tmp_path, {".github/workflows/ci.yml": f"jobs:\n  a:\n    {job}\n", "a.sh": script})
    assert relcon.json("check")["findings"] == []
    assert likeliest_build(Release.of(Project.open(tmp_path)))["cpu"] == "x86_64"
