import textwrap

import pytest

from support.repos import commit, write
from support.workflows import AZURE, IMAGES, PRODUCT, TABLES, columns

WORKFLOW = ".github/workflows/ci.yml"


def job(body):
    return {WORKFLOW: "on: push\njobs:\n  test:\n" + textwrap.indent(textwrap.dedent(body), "    ")}


def test_a_product_is_cut_by_exclude_and_grown_by_include(relcon, tmp_path):
    commit(tmp_path, "Start", {WORKFLOW: PRODUCT})
    assert columns(relcon, "cuda", "os", "line") == [
        ("12.6.3", "ubuntu-22.04", 7),
        ("12.8.1", "ubuntu-22.04", 7),
        ("12.9.1", "ubuntu-22.04", 7),
        ("12.6.3", "windows-2022", 7),
        ("12.8.1", "windows-2022", 7),
        ("12.8.1", "ubuntu-22.04-arm", 14),
    ]


def test_an_include_adds_keys_but_never_overwrites_an_axis(relcon, tmp_path):
    body = """
        strategy:
          matrix:
            cuda: [12.6, 12.10]
            include:
              - runner: linux.g5.4xlarge.nvidia.gpu
              - {cuda: 12.6, runner: linux.g3.4xlarge.nvidia.gpu, cudnn: 9.5}
        runs-on: ${{ matrix.runner }}
    """
    write(tmp_path, job(body))
    assert columns(relcon, "name", "cuda", "cudnn", "gpu") == [
        ("test (12.6)", "12.6", "9.5", "M60"),
        ("test (12.10)", "12.10", None, "A10G"),
    ]


def test_an_object_axis_ties_a_runner_to_its_values(relcon, tmp_path):
    body = """
        strategy:
          matrix:
            card: [{label: ci-l4, cc: "8.9"}, {label: 4-core-ubuntu-gpu-t4, cc: "7.5"}]
            cuda: [{version: "12.8"}, {version: "13.0"}]
            exclude: [{card: {cc: "7.5"}, cuda: {version: "13.0"}}]
        runs-on: ${{ matrix.card.label }}
    """
    write(tmp_path, job(body))
    assert columns(relcon, "cuda", "gpu") == [("12.8", "L4"), ("13.0", "L4"), ("12.8", "T4")]


@pytest.mark.parametrize(
    ("body", "cuda"),
    [
        ("container: nvcr.io/nvidia/cuda:12.4.1-devel-ubi8", "12.4.1"),
        ("container: {image: 'builder:cuda12.8'}", "12.8"),
        ("env: {DESIRED_CUDA: cu128}", "12.8"),
        ("steps: [{uses: a/cuda-toolkit@v1, with: {cuda: 12.5.1}}]", "12.5.1"),
        ("steps: [{run: docker build --build-arg CUDA_VERSION=12.9.1 .}]", "12.9.1"),
        (
            "uses: a/b/c.yml@v1\nwith: {gpu-arch-type: cuda, gpu-arch-version: 12.6}",
            "12.6",
        ),
        ("uses: a/b/.github/workflows/c.yml@v1\nwith: {environment: jammy-cuda12.8-gcc11}", "12.8"),
        ("env: {CUDA: \"${{ inputs.cuda || '12.6' }}\"}", "12.6"),
        ("env: {CUDA_ARCH_LIST: '12.0', CUDA_VISIBLE_DEVICES: 10}", None),
        ("env: {gpu-arch-type: rocm, gpu-arch-version: '10.1'}", None),
        ("env: {CUDA: \"${{ inputs.new && '13.0' || '12.6' }}\"}", None),
        ("steps: [{run: echo see cuda12.8}]", None),
        ("steps: [{run: dnf install -y cuda-nvcc-13-0}]", "13.0"),
        ("steps: [{run: conda install cuda-version=12.9}]", "12.9"),
        ("steps: [{env: {CIBW_BEFORE_ALL: yum install cuda-toolkit-12-8}}]", "12.8"),
        ("steps: [{run: apt-get purge cuda-toolkit-12-4}]", None),
        ("steps: [{run: 'if [ $V = 12.4 ]; then apt install cuda-12-4; fi'}]", None),
        ("steps: [{uses: ./.github/actions/setup-cuda, with: {version: 13.0.3}}]", "13.0.3"),
        ("steps: [{uses: cuda-people/setup-gcc@v1, with: {version: '13.2'}}]", None),
        ("uses: a/b/c.yml@v1\nwith: {cuda-version-publish: 13.0.2, upload-to-pypi: cu128}", None),
    ],
)
def test_a_toolkit_is_known_by_its_key_and_its_shape(relcon, tmp_path, body, cuda):
    write(tmp_path, job(body))
    assert columns(relcon, "cuda") == [(cuda,)] * bool(cuda)


@pytest.mark.parametrize(
    ("matrix", "names"),
    [
        ("device: [cpu, xpu, cuda]", ["test (cuda)"]),
        ("config: [{id: a, cudaEnabled: false}, {id: b, cudaEnabled: true}]", ["test (b)"]),
        ("use-cuda: ['OFF', 'ON']", ["test (ON)"]),
        ("cuda-static: ['OFF', 'ON']", ["test (OFF)", "test (ON)"]),
        ("runner: [big-cpu, big-gpu]", ["test (big-cpu)", "test (big-gpu)"]),
    ],
)
def test_a_combination_for_another_backend_is_no_row(relcon, tmp_path, matrix, names):
    write(tmp_path, job(f"env: {{CUDA_VERSION: 12.6.3}}\nstrategy: {{matrix: {{{matrix}}}}}"))
    assert columns(relcon, "name") == [(name,) for name in names]


def test_a_step_counts_only_where_the_matrix_lets_it_run(relcon, tmp_path):
    body = """
        strategy: {matrix: {flavour: [plain, old, new]}}
        steps:
          - {if: "matrix.flavour == 'old' && success()", run: apt install cuda-12-4}
          - {if: "${{ matrix.flavour == 'new' }}", run: apt install cuda-13-0}
    """
    write(tmp_path, job(body))
    assert columns(relcon, "name", "cuda") == [("test (old)", "12.4"), ("test (new)", "13.0")]


def test_an_input_that_only_picks_from_the_callees_matrix_makes_no_row(relcon, tmp_path):
    callee = """
        on: {workflow_call: {inputs: {main-cuda: {default: "12.8"}}}}
        jobs:
          test:
            strategy: {matrix: {cuda: ["12.8", "13.0"]}}
            steps: [{if: matrix.cuda == inputs.main-cuda, run: make docs}]
    """
    caller = job("uses: ./.github/workflows/all.yml\nwith: {main-cuda: '13.0'}")
    write(tmp_path, caller | {".github/workflows/all.yml": callee})
    assert columns(relcon, "name") == [("test (12.8)",), ("test (13.0)",)]


def test_a_test_job_takes_the_toolkit_of_the_build_that_it_needs(relcon, tmp_path):
    workflow = """
        jobs:
          build: {runs-on: ubuntu-latest, env: {CUDA_VERSION: "12.8"}}
          test: {needs: build, runs-on: [self-hosted, linux, g4dn.xlarge]}
          lint: {needs: build, runs-on: ubuntu-latest}
    """
    write(tmp_path, {WORKFLOW: workflow})
    assert columns(relcon, "name", "cuda", "gpu") == [
        ("build", "12.8", None),
        ("test", "12.8", "T4"),
    ]


def test_a_runner_is_found_among_the_settings_of_a_runner_service(relcon, tmp_path):
    write(tmp_path, job("runs-on: [tag=cuda-tests, family=g6.xlarge]"))
    assert columns(relcon, "runner", "gpu") == [("g6.xlarge", "L4")]


def test_a_runner_is_found_in_a_matrix_that_is_passed_as_text(relcon, tmp_path):
    body = """
        uses: ./.github/workflows/missing.yml
        with:
          runner: linux.2xlarge
          build-environment: linux-cuda12.8
          test-matrix: |
            { include: [{ runner: "${{ needs.a.outputs.b }}linux.g6.4xlarge.nvidia.gpu" }] }
    """
    write(tmp_path, job(body))
    assert columns(relcon, "runner", "gpu") == [("linux.g6.4xlarge.nvidia.gpu", "L4")]


def test_each_call_of_a_reusable_workflow_is_a_row_and_so_is_the_dockerfile(relcon, tmp_path):
    write(tmp_path, IMAGES)
    assert columns(relcon, "name", "cuda", "cudnn", "nccl", "os", "runner") == [
        ("cu121", "12.1.1", "8", "2.18.3-1", "ubuntu22.04", "builder"),
        ("cu122", "12.2.0", "8.9.3.*-1+cuda12.?", "2.18.3-1", "ubuntu22.04", "builder"),
        ("Dockerfile", "12.1.1", "8", "2.18.3-1", "ubuntu22.04", None),
    ]


def test_a_call_takes_what_its_dockerfile_pins(relcon, tmp_path):
    dockerfile = """
        ARG BASE
        FROM ${BASE} AS base
        ARG CUDA_SHORT
        ENV PIN=9.10.2.21-1
        RUN apt-get install "libcudnn9-cuda-${CUDA_SHORT%%.*}=$PIN"
        FROM base-${TARGETARCH}
    """
    write(tmp_path, IMAGES | {"Dockerfile": dockerfile})
    assert columns(relcon, "name", "cudnn")[0] == ("cu121", "9.10.2.21-1")


def test_a_dockerfile_has_a_row_for_each_toolkit_of_its_stages(relcon, tmp_path):
    dockerfile = """
        ARG OLD=11.8.0
        FROM nvidia/cuda:${OLD}-devel-rockylinux8 AS old
        FROM almalinux:8 AS new
        ARG CUDA13VERSION=13.0
        FROM new
    """
    write(tmp_path, {"gpu.Dockerfile": dockerfile})
    assert columns(relcon, "cuda", "os", "line") == [
        ("11.8.0", "rockylinux8", 1),
        ("13.0", None, 4),
    ]


def test_each_call_of_an_azure_template_is_a_row(relcon, tmp_path):
    write(tmp_path, AZURE)
    assert columns(relcon, "name", "cuda", "cudnn", "runner", "gpu") == [
        ("Wheel_cuda118", "11.8", "9.5.1", "Linux-GPU-T4", "T4"),
        ("Nightly", "12.10", "9.5.1", "Linux-CPU", None),
        ("Next", "12.8", "9.5.1", "Linux-CPU", None),
    ]


def test_python_tables_keyed_by_version_are_joined(relcon, tmp_path):
    write(tmp_path, {"ci/matrix.py": TABLES})
    assert columns(relcon, "name", "cuda", "cudnn", "nccl", "line") == [
        ("CUDA_ARCHES[12.6]", "12.6.3", "9.5.1.17", "2.21.5", 2),
        ("CUDA_ARCHES[12.9]", "12.9.1", "9.10.2.21", "2.27.5", 2),
    ]


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (
            'ROWS = [{"cuda": "12.8", "cudnn": "9.7"}, dict(cuda=12.10)]',
            [("12.8", "9.7"), ("12.10", None)],
        ),
        ('BUILDS = {"12.8": {"cudnn": "9.7"}}', [("12.8", "9.7")]),
        ('CU_VERSIONS: list[str] = ["cpu", "126"]', [("12.6", None)]),
        ('CUDA_BY_CHANNEL = {"nightly": ["13.0"], "release": ["13.0"]}', [("13.0", None)] * 2),
        ('CUDA_ARCHS = ["10.0", "12.0"]', []),
        ('CUDA_TARGETS = ["8.9", "12.0"]', []),
        ('CUDA_GCC_VERSIONS = {"11.8": (6, 12)}', []),
        ('UNSUPPORTED_CUDA = ["11.0"]', []),
        ('def convert():\n    CU_VERSIONS = ["11.0"]', []),
        ('cu_versions = ("11.3", "11.0")', []),
        ('CUDA_CUDNN = [("12.6", "9.5.1")]', [("12.6", "9.5.1")]),
        (
            'TOOLKITS = ["12.6"]\nPINS = {"12.6": "nvidia-cudnn-cu12==9.5.1.17"}',
            [("12.6", "9.5.1.17")],
        ),
        ('WHEELS = [\n    {"python": "3.12", "cuda": "12.8"},\n]', [("12.8", None)]),
        ('MACOS_VERSIONS = ["12.6"]', []),
    ],
)
def test_python_tables_are_told_from_their_look_alikes(relcon, tmp_path, table, expected):
    write(tmp_path, {"tables.py": table})
    assert columns(relcon, "cuda", "cudnn") == expected


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: text.rstrip(),
        lambda text: text.replace(b"    ", b"\t"),
        lambda text: (
            text.replace(b"\n", b" # caf\xe9\n", 1) if b"ARG" not in text else text + b"# \xe9"
        ),
    ],
    ids=["bom", "crlf", "unended", "tabs", "stray bytes"],
)
def test_files_as_they_are_really_saved_give_the_same_rows(relcon, tmp_path, save):
    files = {WORKFLOW: PRODUCT, "ci/matrix.py": TABLES} | IMAGES | AZURE
    write(tmp_path, files)
    clean = relcon.json("matrix", "list")
    write(tmp_path, {path: save((tmp_path / path).read_bytes()) for path in files})
    assert relcon.json("matrix", "list") == clean
    assert len(clean["rows"]) == 14


def test_what_cannot_be_read_is_skipped_with_its_line_and_the_rest_goes_on(relcon, tmp_path):
    axes = "".join(f"        a{n}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n" for n in range(12))
    files = {
        "a.yml": "jobs:\n  a: b\n   c: d\n",
        "b.yml": f"jobs:\n  a:\n    strategy:\n      matrix:\n{axes}",
        "c.yml": "jobs:\n  cuda:\n    strategy:\n      matrix: ${{ fromJSON(inputs.cuda) }}\n",
        "c2.yml": "jobs:\n  a: {uses: a/b/c.yml@v1, with: {matrix_filter: min_by(.CUDA)}}",
        "d.py": 'import os\nCUDA_VERSIONS = ["12.8"\n',
        "e.yml": "jobs: {a: ~, b: [], c: {strategy: {matrix: {include: [x], y: {}}}, steps: 3}}",
        "Dockerfile": "FROM nvidia/cuda:12.8.1-devel-ubi8",
    }
    write(tmp_path, files)
    listed = relcon.json("matrix", "list")
    assert [row["cuda"] for row in listed["rows"]] == ["12.8.1"]
    assert [why.split()[0] for why in listed["skipped"]] == [
        "a.yml:3",
        "b.yml:3",
        "c.yml:3:",
        "c2.yml:2:",
        "d.py:2",
    ]
    assert "more than 2,000 rows" in listed["skipped"][1]


def test_a_large_alias_in_each_of_many_rows_is_refused(relcon, tmp_path):
    numbers = list(range(500))
    body = f"{{strategy: {{matrix: {{n: &many {numbers}}}}}, env: {{all: *many}}}}"
    write(tmp_path, {WORKFLOW: f"jobs:\n  test: {body}"})
    (why,) = relcon.json("matrix", "list")["skipped"]
    assert why.endswith("ci.yml:2 cannot be parsed: its rows expand to more than 200,000 nodes")


def test_generated_rows_are_marked_and_vendored_ones_left_out(relcon, tmp_path):
    image = "FROM nvidia/cuda:12.8.1-devel-ubi8\n"
    write(tmp_path, {"Dockerfile": f"# @generated\n{image}", "third_party/a/Dockerfile": image})
    assert columns(relcon, "path", "generated") == [("Dockerfile", True)]


@pytest.mark.parametrize(
    ("selector", "count"),
    [
        ("build", 6),
        ("build (ubuntu-22.04, 12.6.3)", 1),
        ("12.8", 3),
        ("cu128", 3),
        ("12.8.1,Windows", 1),
        ("ci.yml:15", 1),
        (f"./{WORKFLOW}:7", 5),
        ("ci.yml:12.9", 1),
        ("ci.yml:19", 6),
    ],
)
def test_rows_are_selected_as_a_user_would_guess(relcon, tmp_path, selector, count):
    write(tmp_path, {WORKFLOW: PRODUCT})
    assert len(relcon.json("matrix", "list", selector)["rows"]) == count


def test_a_selector_that_matches_nothing_says_what_there_is(relcon, tmp_path):
    write(tmp_path, IMAGES)
    assert "Rows have: 12.1, 12.2" in relcon.refuses("matrix", "list", "12.4")
    assert "Did you mean 'Dockerfile'" in relcon.refuses("matrix", "list", "dockrfile")


def test_actions_compares_loosely_and_a_bare_version_loses_its_zero(relcon, tmp_path):
    body = """
        strategy:
          matrix:
            cuda: [12.8, 13.0]
            os: [ubuntu-latest, windows-latest]
            exclude: [{cuda: 13, os: windows-latest}, {cuda: 12.8, os: Windows-Latest}]
    """
    write(tmp_path, job(body))
    assert columns(relcon, "os") == [("ubuntu-latest",)] * 2
    (finding,) = relcon.json("check", "--select", "unquoted-version")["findings"]
    assert finding["message"].endswith("the job gets 13.")
    relcon.json("fix", "unquoted-version")
    assert '[12.8, "13.0"]' in (tmp_path / WORKFLOW).read_text()


def test_an_axis_of_lists_is_read_by_position(relcon, tmp_path):
    workflow = """
        jobs:
          wheels:
            runs-on: ${{ matrix.platform[0] }}
            container: nvidia/cuda:${{ matrix.platform[1] }}-devel-ubi8
            strategy:
              matrix:
                platform: [[ubuntu-24.04, 12.8.1], [ubuntu-24.04-arm, 13.0.0]]
    """
    write(tmp_path, {".github/workflows/wheels.yml": workflow})
    rows = relcon.json("matrix", "list")["rows"]
    assert [(row["name"], row["runner"], row["cuda"]) for row in rows] == [
        ("wheels (ubuntu-24.04, 12.8.1)", "ubuntu-24.04", "12.8.1"),
        ("wheels (ubuntu-24.04-arm, 13.0.0)", "ubuntu-24.04-arm", "13.0.0"),
    ]
