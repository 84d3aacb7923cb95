import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import items_of, removal
from relcon.buildfiles.source import Source
from relcon.changes import spliced
from support.repos import commit, write
from support.tools import need
from support.workflows import AZURE, IMAGES, PRODUCT, TABLES, columns

WORKFLOW = ".github/workflows/ci.yml"
PASSED = """
    jobs:
      axis:
        uses: org/shared/.github/workflows/build.yml@v1
        with:
          cuda: '["12.8", "12.9"]'
      whole:
        uses: org/shared/.github/workflows/test.yml@v1
        with:
          matrix: >-
            {
              "python": ["3.12", "3.13"],
              "cuda": ["12.6"]
            }
"""


@pytest.fixture
def edit(relcon):
    """Run an edit, and return the lines that it took out and put in."""

    def run(*arguments):
        result = relcon("matrix", *arguments, "--format", "json")
        assert result.status in (0, 1), result.err
        diff = "".join(edit["diff"] for edit in json.loads(result.out)["edits"]).splitlines()
        changed = [line for line in diff if line[0] in "+-" and line[:3] not in ("+++", "---")]
        return [line[0] + line[1:].strip() for line in changed]

    return run


def snapshot(root):
    files = (path for path in root.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not {".git", ".relcon"} & {*path.parts}}


@pytest.mark.parametrize(
    "save",
    [bytes, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip()],
    ids=["clean", "windows"],
)
@pytest.mark.parametrize(
    ("files", "like"),
    [
        ({WORKFLOW: PRODUCT}, "12.8"),
        ({WORKFLOW: PRODUCT}, "12.9"),
        ({WORKFLOW: PRODUCT}, "12.6,windows"),
        ({WORKFLOW: PASSED}, "12.9"),
        ({WORKFLOW: PASSED}, "12.6"),
        (IMAGES, "cu122"),
        (AZURE, "11.8"),
        (AZURE, "Nightly"),
        ({"matrix.py": TABLES}, "12.6"),
        ({"matrix.py": TABLES}, "12.9"),
        ({"matrix.py": 'CUDA_VERSIONS = ("12.6",)'}, "12.6"),
    ],
)
def test_adding_a_row_and_removing_it_restores_the_bytes(relcon, edit, tmp_path, files, like, save):
    write(tmp_path, files)
    write(tmp_path, {path: save((tmp_path / path).read_bytes()) for path in files})
    before = snapshot(tmp_path)
    copies = len(relcon.json("matrix", "list", like)["rows"])
    edit("add", "--like", like, "--cuda", "13.0")
    assert len(relcon.json("matrix", "list", "13.0")["rows"]) == copies
    for content in snapshot(tmp_path).values():
        assert content.count(b"\r\n") in (0, content.count(b"\n"))
    edit("remove", "13.0")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    "text",
    [
        "k: [a, b, c, d]\n",
        "k: [a,b,c,d]",
        "k:\n- a\n- b # why\n\n- c\n- d\nz: 1",
        "k: [\n a,\n b, # why\n c,\n d\n]",
    ],
)
@given(doomed=st.sets(st.integers(0, 3), max_size=3))
def test_any_entries_can_be_taken_from_a_list(text, doomed):
    source = Source("a.yml", text.encode())
    entries = items_of(source, yaml.documents(source)[0].get("k"))
    left = Source("a.yml", spliced(text, removal(entries[n] for n in doomed)).encode())
    items = yaml.documents(left)[0].get("k").items
    assert [item.value for item in items] == [x for n, x in enumerate("abcd") if n not in doomed]


def test_a_copied_job_is_respelled_throughout_and_awaited_like_its_model(edit, tmp_path):
    write(tmp_path, IMAGES)
    assert set(edit("add", "--like", "cu121", "--cuda", "12.4.1", "--nccl", "2.21.5")) == {
        "+cu124:",
        "+uses: ./.github/workflows/image.yml",
        "+with:",
        "+base-tag: 12.4.1-cudnn-devel-ubuntu22.04",
        '+cuda-version: "12.4.1"',
        '+cuda-short: "12.4"',
        "+nccl-version: 2.21.5-1",
        '+gcc-version: "12.1"',
        "+",
        "-needs: [cu121, cu122]",
        "+needs: [cu121, cu124, cu122]",
    }


def test_a_version_is_copied_with_the_entries_that_speak_of_it(edit, tmp_path):
    write(tmp_path, {WORKFLOW: PRODUCT})
    assert edit("add", "--like", "12.8", "--cuda", "13.0.2")[1:] == [
        '+cuda: ["12.6.3", "12.8.1", "13.0.2", "12.9.1"]',
        '+- cuda: "13.0.2"',
        "+index: https://example.invalid/whl/cu130",
        "+- os: ubuntu-22.04-arm",
        '+cuda: "13.0.2"',
    ]


def test_a_copy_in_python_tables_joins_each_of_them(edit, tmp_path):
    write(tmp_path, {"matrix.py": TABLES})
    edit("add", "--like", "12.9", "--cuda", "13.0", "--cudnn", "9.12.0.46")
    tables = {}
    exec((tmp_path / "matrix.py").read_text(), tables)
    assert tables["CUDA_ARCHES"] == ["12.6", "12.9", "13.0"]
    assert tables["CUDA_FULL_VERSION"]["13.0"] == "13.0.0"
    assert [pin.split(";")[0] for pin in tables["REQUIREMENTS"]["13.0"].split(" | ")] == [
        "nvidia-cuda-runtime==13.0.*",
        "nvidia-cudnn-cu13==9.12.0.46",
        "nvidia-nccl-cu13==2.27.5",
    ]


@pytest.mark.parametrize(("gone", "left"), [("12.6", '("12.9",)'), ("12.9", '("12.6",)')])
def test_a_tuple_that_is_left_with_one_version_stays_a_tuple(edit, tmp_path, gone, left):
    write(tmp_path, {"matrix.py": 'CUDA = ("12.6", "12.9")'})
    assert edit("remove", gone)[1] == f"+CUDA = {left}"


def test_a_copy_whose_name_spells_no_version_gets_a_suffix(relcon, edit, tmp_path):
    write(tmp_path, AZURE)
    edit("add", "--like", "Nightly", "--cuda", "13.0")
    assert ("Nightly_cu130", "13.0") in columns(relcon, "name", "cuda")


def test_removing_a_version_takes_what_only_spoke_of_it(edit, tmp_path):
    write(tmp_path, {WORKFLOW: PRODUCT})
    assert edit("remove", "--cuda", "12.9") == [
        '-cuda: ["12.6.3", "12.8.1", "12.9.1"]',
        "-exclude:",
        '-- cuda: "12.9.1"',
        "-os: windows-2022",
        '+cuda: ["12.6.3", "12.8.1"]',
    ]


def test_one_row_of_a_product_is_removed_by_an_exclusion(edit, tmp_path):
    write(tmp_path, {WORKFLOW: PRODUCT})
    assert edit("remove", "12.6,windows") == ["+- os: windows-2022", '+cuda: "12.6.3"']


def test_a_removed_job_leaves_the_needs_of_others(edit, tmp_path):
    write(tmp_path, IMAGES)
    assert edit("remove", "cu122")[-2:] == ["-needs: [cu121, cu122]", "+needs: [cu121]"]


def test_a_renamed_job_is_renamed_in_the_needs_of_others(edit, tmp_path):
    write(tmp_path, IMAGES)
    changed = edit("set", "cu122", "--cuda", "12.3")
    assert "+base-tag: 12.3.0-devel-ubuntu22.04  # no cuDNN image yet" in changed
    assert changed[-1] == "+needs: [cu121, cu123]"


def test_a_pin_keeps_its_form(edit, tmp_path):
    write(tmp_path, IMAGES | {"matrix.py": TABLES})
    assert edit("set", "cu122", "--cudnn", "8.9.5")[1] == '+cudnn-version: "8.9.5.*-1+cuda12.*"'
    assert "cudnn-cu12==9.10.2.*;" in edit("set", "12.6", "--cudnn", "9.10.2")[1]


@pytest.mark.parametrize(
    ("files", "row", "line"),
    [
        (IMAGES, "cu121", '+cudnn-version: "8.9.5.*-1+cuda12.*"'),
        (IMAGES, "Dockerfile", '+ARG CUDNN="8.9.5.*-1+cuda12.*"'),
        (AZURE, "11.8", '+cudnn_version: "8.9.5"'),
        (
            {"a.py": 'ROWS = [{"cuda": "12.1"}, {"cuda": "12.2", "cudnn": "8.9.7"}]'},
            "12.1",
            '"8.9.5"}',
        ),
    ],
)
def test_a_row_without_cudnn_is_given_the_key_that_its_callee_or_siblings_use(
    edit, tmp_path, files, row, line
):
    write(tmp_path, files)
    assert line in edit("set", row, "--cudnn", "8.9.5")[-1]


def test_a_row_that_shares_a_value_is_given_its_own_entry(relcon, edit, tmp_path):
    workflow = """
        on: push
        jobs:
          test:
            strategy:
              matrix:
                cuda: ["12.6", "12.8"]
                runner: [linux.g3.4xlarge, linux.g5.4xlarge]
                include:
                  - cudnn: 9.5.1
            runs-on: ${{ matrix.runner }}
            steps:
              - run: ./test.sh ${{ matrix.cuda }} ${{ matrix.cudnn }}
    """
    commit(tmp_path, "Start", {WORKFLOW: workflow})
    edit("set", "12.8,g3", "--runner", "g4dn")
    edit("set", "12.8,A10G", "--cudnn", "9.10.2")
    assert sorted(columns(relcon, "cuda", "runner", "cudnn")) == [
        ("12.6", "linux.g3.4xlarge", "9.5.1"),
        ("12.6", "linux.g5.4xlarge", "9.5.1"),
        ("12.8", "linux.g4dn.4xlarge", "9.5.1"),
        ("12.8", "linux.g5.4xlarge", "9.10.2"),
    ]
    subprocess.run([need("actionlint"), "-ignore", "label .* is unknown"], check=True)


@pytest.mark.parametrize(
    "rest", ["", "\n          - {os: b, cuda: '12.4'}"], ids=["only", "one of two"]
)
def test_an_include_follows_the_one_row_that_it_extends(relcon, edit, tmp_path, rest):
    workflow = f"""
jobs:
  test:
    strategy:
      matrix:
        os: [a, b]
        cuda: ["12.6", "12.8"]

        include:
          - {{os: a, cuda: "12.8", cudnn: 9.10.2}}{rest}
"""
    write(tmp_path, {WORKFLOW: workflow})
    edit("set", "12.8,a", "--cuda", "12.9")
    assert [row for row in columns(relcon, "name", "cudnn") if "(a" in row[0]] == [
        ("test (a, 12.6)", None),
        ("test (a, 12.9, 9.10.2)", "9.10.2"),
    ]


def test_a_job_that_holds_the_version_outside_its_matrix_is_copied_whole(relcon, edit, tmp_path):
    workflow = """
        jobs:
          test:
            strategy: {matrix: {include: [{torch: old}, {torch: new}]}}
            env: {CUDA: "12.6"}
    """
    write(tmp_path, {WORKFLOW: workflow})
    assert "would share the value at" in relcon.refuses(
        "matrix", "add", "--like", "old", "--cuda", "13.0"
    )
    edit("add", "--like", "12.6", "--cuda", "13.0")
    assert columns(relcon, "name", "cuda")[2:] == [
        ("test_cu130 (old)", "13.0"),
        ("test_cu130 (new)", "13.0"),
    ]


def test_a_runner_that_the_whole_job_shares_moves_into_the_matrix(relcon, edit, tmp_path):
    workflow = """
        on: push
        jobs:
          test:
            strategy:
              matrix:
                cuda: ["12.6", "12.8"]
            runs-on: linux.g3.4xlarge
            steps:
              - run: ./test.sh
    """
    commit(tmp_path, "Start", {WORKFLOW: workflow})
    assert "+runs-on: ${{ matrix.runner || 'linux.g3.4xlarge' }}" in edit(
        "set", "12.8", "--runner", "g4dn"
    )
    assert columns(relcon, "cuda", "gpu") == [("12.6", "M60"), ("12.8", "T4")]
    subprocess.run([need("actionlint"), "-ignore", "label .* is unknown"], check=True)


def test_a_call_that_takes_the_default_pool_is_given_its_own(edit, tmp_path):
    write(tmp_path, AZURE)
    assert edit("set", "Nightly", "--runner", "Linux-GPU-A10") == ['+pool: "Linux-GPU-A10"']


@pytest.mark.parametrize(
    ("toolkit", "options"), [("12.6.3", "12.6.3, 13.0.2"), ("13.1", "12.6.3, 13.0.2, 13.1.0")]
)
def test_a_new_default_is_among_the_options(edit, tmp_path, toolkit, options):
    workflow = """
        on:
          workflow_dispatch:
            inputs:
              cuda:
                options: [12.6.3, 13.0.2]
                default: 13.0.2
        jobs: {build: {env: {CUDA: "${{ inputs.cuda }}"}}}
    """
    write(tmp_path, {WORKFLOW: workflow})
    edit("set", "build", "--cuda", toolkit)
    assert f"options: [{options}]" in (tmp_path / WORKFLOW).read_text()


@pytest.mark.parametrize(
    ("name", "condition", "clashes"),
    [
        ("${{ matrix.artifact }}-${{ github.sha }}", "always()", True),
        ("lib-${{ matrix.cuda }}", "always()", False),
        ("lib-${{ strategy.job-index }}", "always()", False),
        ("lib", "matrix.cuda == '13.0'", False),
        ("lib", "steps.newest.outputs.yes", False),
    ],
)
def test_a_copy_that_uploads_under_its_models_name_is_told(
    relcon, tmp_path, name, condition, clashes
):
    workflow = f"""
        jobs:
          build:
            strategy: {{matrix: {{include: [{{cuda: "13.0", artifact: lib-cuda13}}]}}}}
            steps:
              - uses: actions/upload-artifact@v4
                if: {condition}
                with: {{name: "{name}"}}
    """
    write(tmp_path, {WORKFLOW: workflow})
    findings = relcon.json("matrix", "add", "--like", "13.0", "--cuda", "13.1")["findings"]
    assert [finding["rule"] for finding in findings] == ["upload-name-clash"] * clashes


MORE_THAN_A_ROW = """
    jobs:
      both: {steps: [{run: dnf install cuda-nvcc-12-5}, {run: dnf install cuda-nvcc-11-8}]}
      all:
        uses: org/shared/.github/workflows/test.yml@v1
        with: {matrix: "${{ needs.plan.outputs.matrix }}", cuda: "12.3"}
      json: {uses: a/b/c.yml@v1, with: {matrix: '{"cuda": ["11.7", "11.6"], "py": ["a", "b"]}'}}
"""
SHARED_RUNNER = """
    jobs:
      test:
        strategy: {matrix: {cuda: ["12.6", "12.8"]}}
        runs-on: [self-hosted, linux.g3.4xlarge]
      wheel: {env: {CUDA: "12.4"}}
      upload: {needs: wheel}
"""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("set 12.8 --runner g4dn", "would also change test (12.6)"),
        ("set 12.8 --cudnn 9.5", "has no key that takes a version of cuDNN"),
        ("set cu121 --runner other", "takes its runner from .github/workflows/image.yml:12"),
        ("set cu121", "nothing to set"),
        ("set cu121 --cudnn latest", "'latest' is not a version of cuDNN"),
        ("set cu121 --runner a:{b", "not a runner's label"),
        ("add --like 12.6 --cuda 12.8", "already a row test (12.8)"),
        ("add --like cu121 --cuda 12.2", "already a row cu122"),
        ("add --like Dockerfile --cuda 13.0", "takes the default at Dockerfile:1"),
        ("remove 12.5", "both runs each of CUDA 11.8"),
        ("remove 12.3", "all runs a matrix that is computed"),
        ("remove 11.7,a", "cannot single out a row of the JSON in `matrix`"),
        ("remove wheel", "ci.yml:6 depends on wheel"),
        ("remove cu121 cu122", "images.yml:22 depends on cu12"),
    ],
)
def test_an_edit_that_is_not_sound_is_refused_and_writes_nothing(
    relcon, tmp_path, arguments, message
):
    write(tmp_path, IMAGES | {WORKFLOW: SHARED_RUNNER, "more.yml": MORE_THAN_A_ROW})
    before = snapshot(tmp_path)
    assert message in relcon.refuses("matrix", *arguments.split())
    assert snapshot(tmp_path) == before


def test_generated_files_are_regenerated_only_when_asked(relcon, tmp_path):
    config = '[targets.wheel]\nregenerate = "cp matrix.py copy.txt"'
    generated = "# @generated\njobs: {a: {env: {CUDA: 12.9}}, b: {}}"
    write(tmp_path, {"matrix.py": TABLES, "relcon.toml": config, WORKFLOW: generated})
    before = snapshot(tmp_path)
    assert "would change" in relcon("matrix", "remove", "12.9", "--regenerate", "--dry-run").out
    assert snapshot(tmp_path) == before

    assert "run `cp matrix.py copy.txt`" in relcon("matrix", "remove", "12.9").out
    assert (tmp_path / WORKFLOW).read_text() == generated
    assert not (tmp_path / "copy.txt").exists()

    relcon("matrix", "set", "12.6", "--cuda", "12.5", "--regenerate")
    assert '["12.5"]' in (tmp_path / "copy.txt").read_text()


def test_a_regenerate_command_that_fails_shows_its_output(relcon, tmp_path):
    config = '[targets.wheel]\nregenerate = "echo no jinja; exit 3"'
    write(tmp_path, {"matrix.py": TABLES, "relcon.toml": config})
    message = relcon.refuses("matrix", "remove", "12.9", "--regenerate")
    assert "failed with status 3. The edit is written.\nno jinja" in message


@pytest.mark.parametrize(
    "files",
    [
        {"Dockerfile": "FROM nvidia/cuda:12.9.0-devel-ubi8@sha256:0a1b"},
        {"Dockerfile": "ARG CUDA=12.9.0\nARG D=sha256:0a1b\nFROM nvidia/cuda:$CUDA-devel-ubi8@$D"},
        {WORKFLOW: "jobs:\n  a:\n    container: nvidia/cuda:12.9.0-devel-ubi8@sha256:0a1b"},
    ],
)
def test_a_tag_does_not_move_beside_its_digest(relcon, tmp_path, files):
    write(tmp_path, files)
    assert "old image's digest" in relcon.refuses("matrix", "set", "12.9", "--cuda", "13.0")


def test_the_digest_of_another_image_is_no_obstacle(edit, tmp_path):
    write(tmp_path, {"Dockerfile": "FROM go:1@sha256:0a1b\nFROM nvidia/cuda:12.9.0-devel-ubi8\n"})
    assert edit("set", "12.9", "--cuda", "13.0")[1] == "+FROM nvidia/cuda:13.0.0-devel-ubi8"


def test_the_toolkits_own_wheels_have_no_suffix_from_cuda_13(edit, tmp_path):
    script = "RUN pip install nvidia-cuda-nvrtc{0} nvidia-cusparse{0} nvidia-cusparselt-cu{1}"
    write(tmp_path, {"Dockerfile": "FROM cuda:12.8.1-devel-ubi8\n" + script.format("-cu12", 12)})
    assert edit("set", "12.8", "--cuda", "13.0")[-1] == "+" + script.format("", 13)
    assert edit("set", "13.0", "--cuda", "12.9")[-1] == "+" + script.format("-cu12", 12)


@pytest.mark.parametrize(
    ("toolkit", "named"),
    [
        ("12.9", ["nvidia-curand-cu12==10.3.9.55"]),
        ("13.0", ["nvidia-curand==10.3.9.55", "nvidia-cusparselt-cu13==0.6.3"]),
    ],
)
def test_pins_that_belong_to_the_old_toolkit_are_named(relcon, tmp_path, toolkit, named):
    pins = "nvtx-cu12==12.8.55", "curand-cu12==10.3.9.55", "cusparselt-cu12==0.6.3"
    listed = " ".join(f"nvidia-{pin}" for pin in (*pins, "nvshmem-cu12==3.4.5"))
    write(tmp_path, {"matrix.py": f'CUDA = ["12.8"]\nNEEDS = {{"12.8": "{listed}"}}'})
    (finding,) = relcon.json("matrix", "add", "--like", "12.8", "--cuda", toolkit, status=1)[
        "findings"
    ]
    assert finding["rule"] == "edit-incomplete"
    assert finding["message"].endswith(f": {', '.join(named)}.")


ALIASED = """
    jobs:
      a:
        container: &box
          image: nvidia/cuda:12.9.0-devel-ubi8
      b: {container: *box}
      c: {container: "nvidia/cuda:12.6.3-devel-ubi8"}
"""


def test_jobs_that_share_an_anchor_are_copied_and_removed_together(relcon, edit, tmp_path):
    write(tmp_path, {WORKFLOW: ALIASED})
    assert "*box has no anchor" in relcon.refuses("matrix", "remove", "a")
    edit("add", "--like", "12.9", "--cuda", "13.0")
    edit("remove", "a", "b")
    assert columns(relcon, "name", "cuda") == [
        ("a_cu130", "13.0.0"),
        ("b_cu130", "13.0.0"),
        ("c", "12.6.3"),
    ]


def test_of_several_runners_those_with_the_oldest_gpu_move(edit, tmp_path):
    workflow = """
        jobs:
          build:
            uses: org/shared/.github/workflows/build.yml@v1
            with:
              cuda: "13.0"
              test-matrix: |
                { include: [
                  { runner: "fleet-t4-1" },
                  { runner: "fleet-l4-1" },
                  { runner: "fleet-t4-8" },
                ]}
    """
    write(tmp_path, {WORKFLOW: workflow})
    added = [line for line in edit("set", "build", "--runner", "h100") if line[0] == "+"]
    assert added == ['+{ runner: "fleet-h100-1" },', '+{ runner: "fleet-h100-8" },']


@pytest.mark.parametrize("toolkit", ["13.0", "13.0.0"])
def test_a_version_that_actions_would_read_as_a_number_is_quoted(edit, tmp_path, toolkit):
    job = "{strategy: {matrix: {cuda: [12.8]}}, container: 'cuda:${{ matrix.cuda }}.0-devel-ubi8'}"
    write(tmp_path, {WORKFLOW: f"jobs:\n  a: {job}"})
    assert '[12.8, "13.0"]' in edit("add", "--like", "12.8", "--cuda", toolkit)[-1]


def test_rows_are_excluded_by_the_few_keys_that_they_share(edit, tmp_path):
    grid = "{os: [linux, windows], python: [a, b, c], cuda: ['12.6', '12.8']}"
    write(tmp_path, {WORKFLOW: f"jobs:\n  a: {{strategy: {{matrix: {grid}}}}}"})
    assert "exclude: [{os: windows, cuda: '12.6'}]" in edit("remove", "12.6,windows")[-1]


def test_a_label_follows_the_toolkit_and_a_reason_stays(relcon, tmp_path):
    reason = "# The image's own gcc is one that CUDA 12.4 rejects.\n"
    write(tmp_path, {"Dockerfile": f"# For CUDA 12.4\nFROM nvidia/cuda:12.4.0-devel\n{reason}"})
    assert relcon("matrix", "set", "12.4", "--cuda", "12.8").status == 0
    expected = f"# For CUDA 12.8\nFROM nvidia/cuda:12.8.0-devel\n{reason}"
    assert (tmp_path / "Dockerfile").read_text() == expected


BY_NAME = """
    jobs:
      a:
        strategy:
          matrix:
            build: [old, new]
            include:
              - {build: old, image: "nvidia/cuda:11.8.0-devel-ubi8"}
              - {build: new, image: "nvidia/cuda:12.8.1-devel-ubi8"}
      b:
        env: {CUDA_VERSION: "11.8"}
"""


def test_an_item_that_only_removed_rows_use_leaves_its_axis(edit, tmp_path):
    write(tmp_path, {WORKFLOW: BY_NAME})
    assert edit("remove", "a,11.8") == [
        "-build: [old, new]",
        "+build: [new]",
        '-- {build: old, image: "nvidia/cuda:11.8.0-devel-ubi8"}',
    ]


def test_a_toolkit_that_only_an_include_entry_gives_is_still_built(relcon, tmp_path):
    write(tmp_path, {WORKFLOW: BY_NAME})
    assert relcon.json("matrix", "set", "b", "--cuda", "12.8")["findings"] == []


def test_an_alias_is_set_at_its_anchor(relcon, edit, tmp_path):
    rows = "new: &new '12.8'\nrows:\n  - {cuda: *new, gcc: a}\n  - {cuda: *new, gcc: b}\n"
    write(tmp_path, {"ci/matrix.yaml": rows})
    refusal = relcon.refuses("matrix", "set", "ci/matrix.yaml:3", "--cuda", "12.9")
    assert "through a shared value" in refusal
    assert edit("set", "12.8", "--cuda", "12.9") == ["-new: &new '12.8'", "+new: &new '12.9'"]
