import pytest

from support.lists import text
from support.repos import write
from support.workflows import columns

CONFIG = "recipe/conda_build_config.yaml"
VARIANTS = text("""
    cuda_compiler_version:
      - None
      - 12.6  # [win]
      - 12.10  # [linux and aarch64]
    cudnn:
      - None
      - 9.5  # [win]
      - 9.10  # [linux and aarch64]
    nccl:
      - 2.27
    python: [3.11, 3.12, 3.13]
    zip_keys:
      - [python, numpy]
      - [cuda_compiler_version, cudnn]
""")

PIPELINE = ".buildkite/release.yml"
STEPS = text("""
    steps:
      - label: Wheel for CUDA 12.9
        agents: {queue: gpu-l4}
        commands:
          - docker build --build-arg CUDA_VERSION=12.9.1 --build-arg sm_list='8.0 8.9' .
      - wait
      - group: Images
        steps:
          - key: image
            env: {CUDA_VERSION: "13.0", CUDNN_VERSION: 9.12.0}
            command: make image
          - label: Lint
            command: make lint
""")


def test_conda_variants_are_zipped_and_take_their_os_from_selectors(relcon, tmp_path):
    write(tmp_path, {CONFIG: VARIANTS})
    assert columns(relcon, "line", "cuda", "cudnn", "nccl", "os") == [
        (3, "12.6", "9.5", "2.27", "win"),
        (4, "12.10", "9.10", "2.27", "linux"),
    ]


def test_a_variant_leaves_each_list_that_it_is_zipped_with(relcon, tmp_path):
    write(tmp_path, {CONFIG: VARIANTS})
    relcon.json("matrix", "remove", "12.6")
    kept = [line for line in VARIANTS.splitlines() if "[win]" not in line]
    assert (tmp_path / CONFIG).read_text().splitlines() == kept


def test_a_copied_variant_keeps_its_selectors(relcon, tmp_path):
    write(tmp_path, {CONFIG: VARIANTS})
    relcon.json("matrix", "add", "--like", "12.6", "--cuda", "12.8")
    assert columns(relcon, "cuda", "cudnn", "os")[1] == ("12.8", "9.5", "win")
    assert (tmp_path / CONFIG).read_text().count("# [win]") == 4


def test_buildkite_steps_that_name_a_toolkit_are_rows(relcon, tmp_path):
    write(tmp_path, {PIPELINE: STEPS})
    assert columns(relcon, "line", "name", "cuda", "cudnn", "gpu") == [
        (2, "Wheel for CUDA 12.9", "12.9.1", None, "L4"),
        (9, "image", "13.0", "9.12.0", None),
    ]


def test_a_step_moves_to_another_toolkit_but_stays_if_others_may_depend_on_it(relcon, tmp_path):
    write(tmp_path, {PIPELINE: STEPS})
    relcon.json("matrix", "set", "12.9", "--cuda", "12.8.1")
    assert (tmp_path / PIPELINE).read_text() == STEPS.replace("12.9", "12.8")
    assert "what else depends on image" in relcon.refuses("matrix", "remove", "13.0")


def test_a_step_with_a_matrix_is_skipped_aloud(relcon, tmp_path):
    step = "steps:\n  - command: make CUDA={{matrix}}\n    matrix: ['12.6', '12.8']\n"
    write(tmp_path, {PIPELINE: step})
    assert "does not expand the matrix" in relcon("matrix", "list").out


def test_of_several_test_runners_a_row_shows_the_oldest_gpu(relcon, tmp_path):
    workflow = """
        jobs:
          build:
            uses: org/ci/.github/workflows/build.yml@main
            with:
              cuda: "12.8"
              test-matrix: |
                [{runner: "linux.g6.4xlarge.nvidia.gpu"}, {runner: "linux.g3.4xlarge.nvidia.gpu"}]
    """
    write(tmp_path, {".github/workflows/pull.yml": text(workflow)})
    assert columns(relcon, "gpu") == [("M60",)]


@pytest.mark.parametrize(
    ("job", "old", "new"),
    [
        ("steps: [{run: module load gcc/13 cuda/12.9.1}]", "cuda/12.9.1", "cuda/13.0.2"),
        ("steps: [{run: ml CUDA/12.9.1}]", "CUDA/12.9.1", "CUDA/13.0.2"),
        ("steps: [{run: spack load cuda@12.9}]", "cuda@12.9", "cuda@13.0"),
        ("strategy: {matrix: {config: [cuda-12090, cpu]}}", "cuda-12090", "cuda-13000"),
        ("env: {CUDA_VERSION: 12090}", "12090", "13000"),
    ],
)
def test_a_module_or_an_encoded_version_gives_the_toolkit(relcon, tmp_path, job, old, new):
    path, text = ".github/workflows/ci.yml", f"jobs:\n  a:\n    {job}\n"
    write(tmp_path, {path: text})
    relcon.json("matrix", "set", "12.9", "--cuda", "13.0.2")
    assert (tmp_path / path).read_text() == text.replace(old, new)


@pytest.mark.parametrize("line", ["ml unload cuda/11.8", "module load gcc # not cuda/11.8"])
def test_a_module_that_is_not_loaded_gives_no_toolkit(relcon, tmp_path, line):
    write(tmp_path, {".gitlab-ci.yml": f"build:\n  script:\n    - '{line}'\n"})
    assert relcon.json("matrix", "list")["rows"] == []
