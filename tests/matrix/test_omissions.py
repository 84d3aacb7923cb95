"""An edit of rows is complete, or says what it leaves out."""

import pytest

from support.repos import commit, write
from support.workflows import columns

WORKFLOW = ".github/workflows/ci.yml"
INSTALLER = "https://example.invalid/12.4.0/cuda_12.4.0_551.61_windows.exe"


def matrix(text, step="make"):
    job = f"    strategy:\n      matrix: {text}\n    steps:\n      - run: {step}\n"
    return {WORKFLOW: f"jobs:\n  a:\n{job}"}


def found(relcon, *arguments, status):
    findings = relcon.json("matrix", *arguments, status=status)["findings"]
    return [(one["rule"], one["severity"], one["path"], one["line"]) for one in findings]


@pytest.mark.parametrize(
    "value",
    [
        INSTALLER,
        "cuda_nvcc-windows-x86_64-12.4.131-archive.zip",
        "torch==2.5.1+cu124",
        "torch==2.6.0.dev20241001+cu124",
        "libnccl-devel-2.21.5-1+cuda12.4",
        "https://example.invalid/attn-2.8.3+cu124torch2.5-cp312-cp312-linux_x86_64.whl",
        "https://example.invalid/attn-3.0.0%2B20260511.cu124-cp39-abi3-linux_x86_64.whl",
        "libcurand-12-4-10.3.5-1",
    ],
)
def test_a_value_that_cannot_be_known_is_left_and_named(relcon, tmp_path, value):
    write(tmp_path, matrix(f"{{include: [{{cuda: '12.4', get: '{value}'}}]}}"))
    findings = found(relcon, "set", "12.4", "--cuda", "12.8", status=1)
    assert ("edit-incomplete", "error", WORKFLOW, 4) in findings
    assert f"cuda: '12.8', get: '{value}'" in (tmp_path / WORKFLOW).read_text()


@pytest.mark.parametrize(("new", "status"), [("12.8", 0), ("13.0", 1)])
def test_a_release_for_one_major_is_named_when_the_major_changes(relcon, tmp_path, new, status):
    wheel = "attn-2.8.3+cu12torch2.5-cp312-cp312-linux_x86_64.whl"
    write(tmp_path, matrix(f"{{include: [{{cuda: '12.4', get: '{wheel}'}}]}}"))
    findings = found(relcon, "set", "12.4", "--cuda", new, status=status)
    assert findings == [("edit-incomplete", "error", WORKFLOW, 4)] * status
    assert wheel in (tmp_path / WORKFLOW).read_text()


def test_a_row_that_only_an_installer_gives_is_left_and_named(relcon, tmp_path):
    write(tmp_path, matrix("{a: [1]}", f"curl {INSTALLER}"))
    assert found(relcon, "set", "12.4", "--cuda", "12.8", status=1)[0] == (
        ("edit-incomplete", "error", WORKFLOW, 6)
    )


def test_a_row_that_cannot_be_copied_is_named_beside_those_that_are(relcon, tmp_path):
    step = "steps:\n  - {key: a, command: CUDA=12.8 make}"
    write(tmp_path, matrix("{cuda: ['12.8']}") | {".buildkite/a.yml": step})
    findings = found(relcon, "add", "--like", "12.8", "--cuda", "12.9", status=1)
    assert ("edit-incomplete", "error", ".buildkite/a.yml", 2) in findings
    assert ("12.9",) in columns(relcon, "cuda")


@pytest.mark.parametrize(
    ("script", "severity"),
    [
        ("case $CUDA in\n  12.6) a ;;\n  12.8) b ;;\nesac", "error"),
        ("case $CUDA in\n  12.6) a ;;\n  12.8) b ;;\n  13.*) c ;;\nesac", "note"),
        ("a\nb\n[ $CUDA = 12.8 ] && workaround", "note"),
    ],
)
def test_a_script_that_chooses_by_toolkit_needs_the_new_one(relcon, tmp_path, script, severity):
    files = {"ci/get.sh": script, "README.md": "For CUDA 12.8"}
    write(tmp_path, matrix("{cuda: ['12.8']}", "bash ci/get.sh") | files)
    findings = found(relcon, "add", "--like", "12.8", "--cuda", "13.0", status=severity == "error")
    assert set(findings) == {
        ("edit-incomplete", severity, "ci/get.sh", 3),
        ("edit-incomplete", "note", "README.md", 1),
    }


@pytest.mark.parametrize(
    ("program", "script", "left"),
    [("bash ", "get cuda-12.4", []), ("bash ", INSTALLER, ["cu128"]), ("./", "a", ["cu124"])],
)
def test_a_file_for_each_toolkit_gets_a_sibling(relcon, tmp_path, program, script, left):
    files = matrix("{cuda: [cu124]}", program + "ci/${{ matrix.cuda }}.sh")
    write(tmp_path, files | {"ci/cu124.sh": script})
    findings = found(relcon, "add", "--like", "12.4", "--cuda", "12.8", status=len(left))
    assert findings == [("edit-incomplete", "error", f"ci/{name}.sh", 1) for name in left]
    assert left or (tmp_path / "ci/cu128.sh").read_text() == "get cuda-12.8"


def test_the_fallback_of_an_input_is_no_build_to_copy(relcon, tmp_path):
    manual = "  b: {env: {CUDA: \"${{ inputs.cuda || '12.8' }}\"}}\n"
    write(tmp_path, {WORKFLOW: matrix("{cuda: ['12.8']}")[WORKFLOW] + manual})
    relcon.json("matrix", "add", "--like", "12.8", "--cuda", "12.9")
    assert columns(relcon, "name") == [("a (12.8)",), ("a (12.9)",), ("b",)]


def test_a_copy_that_serves_fewer_gpus_than_its_model_is_a_warning(relcon, tmp_path):
    script = """
        if [[ "$CUDA_VERSION" == "13.0" ]]; then
          export TORCH_CUDA_ARCH_LIST="8.0;9.0;10.0"
        else
          export TORCH_CUDA_ARCH_LIST="8.0;9.0"
        fi
    """
    step = "CUDA_VERSION=${{ matrix.cuda }} bash ci/build.sh"
    write(tmp_path, matrix("{cuda: ['12.6', '13.0']}", step) | {"ci/build.sh": script})
    findings = relcon.json("matrix", "add", "--like", "13.0", "--cuda", "13.2")["findings"]
    (lost,) = (one["message"] for one in findings if one["rule"] == "gpu-lost")
    assert lost.startswith("Unlike 13.0, CUDA 13.2")
    assert "B200" in lost


def test_a_default_in_a_callee_moves_when_all_its_callers_do(relcon, tmp_path):
    callee = "on: {workflow_call: {inputs: {cuda: {default: 12.8}}}}\njobs: {}"
    call = "{uses: ./.github/workflows/b.yml}"
    write(
        tmp_path, {WORKFLOW: f"jobs:\n  a: {call}\n  b: {call}", ".github/workflows/b.yml": callee}
    )
    assert "b.yml:1" in relcon.refuses("matrix", "set", "a", "--cuda", "13.0")
    relcon.json("matrix", "set", "12.8", "--cuda", "13.0")
    assert 'default: "13.0"' in (tmp_path / ".github/workflows/b.yml").read_text()


def test_a_change_by_hand_is_told_what_it_lacks(relcon, tmp_path):
    table = 'CUDA = ["12.8"]\nNEEDS = {"12.8": "nvidia-curand-cu12==10.3.9.55"}'
    files = {"ci/get.sh": "case $CUDA in 12.6) a ;; 12.8) b ;; esac", "matrix.py": table}
    commit(tmp_path, "Start", matrix("{cuda: ['12.8']}", "ci/get.sh") | files)
    write(tmp_path, matrix("{cuda: ['12.9']}", "ci/get.sh"))
    write(tmp_path, {"matrix.py": table.replace("12.8", "12.9")})
    rules = {one["rule"] for one in relcon.json("check", "--base", "HEAD")["findings"]}
    assert rules >= {"branch-missing", "copied-pin"}


def test_a_choice_of_toolkits_follows_the_rows(relcon, tmp_path):
    choice = "on: {workflow_dispatch: {inputs: {cuda: {default: '12.6', options: [%s]}}}}"
    other = ".github/workflows/release.yml"
    write(tmp_path, matrix("{cuda: ['12.6', '12.8']}") | {other: choice % "'12.6', 12.8"})
    relcon.json("matrix", "add", "--like", "12.8", "--cuda", "13.0")
    relcon.json("matrix", "remove", "12.8")
    assert (tmp_path / other).read_text() == choice % "'12.6', \"13.0\""


def test_when_all_its_rows_move_a_toolkit_moves_in_what_they_run(relcon, tmp_path):
    script = "pip install -i whl/cu128\n[ $CUDA = 12.8 ] && workaround\n"
    files = matrix("{cuda: ['12.8']}", "bash ci/get.sh ours:cu128") | {"ci/get.sh": script}
    write(tmp_path, files)
    relcon.json("matrix", "set", "12.8", "--cuda", "12.9")
    assert (tmp_path / "ci/get.sh").read_text() == script.replace("cu128", "cu129")
    assert "ours:cu129" in (tmp_path / WORKFLOW).read_text()


def test_data_that_an_unread_matrix_may_take_is_named(relcon, tmp_path):
    unread = "  cuda: {strategy: {matrix: '${{ fromJSON(vars.ALL) }}'}}"
    files = {WORKFLOW: matrix("{cuda: ['12.8']}")[WORKFLOW] + unread}
    write(tmp_path, files | {".github/all.json": '{"cuda": ["12.8"]}'})
    findings = found(relcon, "add", "--like", "12.8", "--cuda", "12.9", status=1)
    assert findings == [("edit-incomplete", "error", ".github/all.json", 1)]


@pytest.mark.parametrize("edit", [("set",), ("add", "--like")])
@pytest.mark.parametrize("path", ["pack_cuda12.sh", "needs/cu12.txt"])
def test_a_file_that_is_not_there_under_its_new_name_is_named(relcon, tmp_path, edit, path):
    write(tmp_path, matrix(f"{{include: [{{cuda: '12.4', file: ./{path}}}]}}") | {path: "zip\n"})
    arguments = (*edit, "12.4", "--cuda", "13.0", "--dry-run")
    assert found(relcon, *arguments, status=1) == [("edit-incomplete", "error", WORKFLOW, 4)]
    write(tmp_path, {path.replace("12", "13"): "zip\n"})
    assert found(relcon, *arguments, status=0) == []


def test_a_renamed_output_need_not_be_there(relcon, tmp_path):
    files = matrix("{cuda: ['12.4']}", "pip freeze > cu124.txt  # See cuda-12.4.md")
    write(tmp_path, files | {"cu124.txt": "a\n", "cuda-12.4.md": "a\n"})
    assert "error" not in {
        each[1] for each in found(relcon, "set", "12.4", "--cuda", "12.8", status=0)
    }


def test_the_long_patch_level_of_an_old_toolkit_is_no_components(relcon, tmp_path):
    write(tmp_path, matrix("{cuda: ['10.2.89']}"))
    assert found(relcon, "set", "10.2", "--cuda", "11.8.0", status=0) == []
    assert "['11.8.0']" in (tmp_path / WORKFLOW).read_text()


@pytest.mark.parametrize(("release", "status"), [("12.6.1", 0), ("12.6.2", 1)])
def test_a_patch_release_that_an_install_script_lacks_is_named(relcon, tmp_path, release, status):
    table = '$CUDA_URLS = @{\n  "12.5.1" = "a"\n  "12.6.0" = "b"\n  "12.6.1" = "c"\n}'
    write(tmp_path, matrix("{cuda: ['12.6.0']}", "./get.ps1") | {"get.ps1": table})
    findings = found(relcon, "set", "12.6", "--cuda", release, status=status)
    assert findings == [("edit-incomplete", "error", "get.ps1", 3)][:status]


@pytest.mark.parametrize(
    "edit",
    [
        ("remove", "12.8"),
        ("set", "12.8", "--cuda", "12.9"),
        ("add", "--like", "12.8", "--cuda", "12.9"),
    ],
)
def test_a_pipeline_with_no_reader_is_named(relcon, tmp_path, edit):
    circle = {".circleci/config.yml": "jobs:\n  a:\n    docker: [{image: 'nvidia/cuda:12.8.1'}]"}
    write(tmp_path, matrix("{cuda: ['12.6', '12.8']}") | circle)
    (why,) = relcon.json("matrix", "list")["skipped"]
    assert why.startswith(".circleci/config.yml:3: ")
    assert ("edit-incomplete", "error", ".circleci/config.yml", 3) in found(relcon, *edit, status=1)


def test_the_summary_counts_only_the_rows_that_changed(relcon, tmp_path):
    needed = "jobs:\n  b: {env: {CUDA_VERSION: '12.8'}}\n  c: {needs: b}\n"
    files = matrix("{cuda: ['12.6', '12.8'], python: ['3.11', '3.12']}")
    write(tmp_path, files | {".github/workflows/other.yml": needed})
    done = relcon("matrix", "remove", "12.8", "--dry-run")
    assert (done.status, "Remove 2 rows of CUDA 12.8" in done.out) == (1, True)


@pytest.mark.parametrize("label", ["py3.11+cu124", "ubuntu22.04+cuda12.4"])
def test_a_label_with_a_plus_is_no_release(relcon, tmp_path, label):
    write(tmp_path, matrix(f"{{include: [{{cuda: '12.4', name: {label}}}]}}"))
    assert found(relcon, "set", "12.4", "--cuda", "12.8", status=0) == []
    assert f"name: {label[:-1]}8" in (tmp_path / WORKFLOW).read_text()
