"""Matrices that a job computes, and toolkits that a script installs."""

import textwrap

import pytest

from relcon.project import Project
from relcon.release.model import Release
from support.repos import commit, write
from support.workflows import columns

WORKFLOW = ".github/workflows/ci.yml"


def computed(script, matrix="${{ fromJSON(needs.plan.outputs.rows) }}"):
    head = f"""
        on: release
        jobs:
          wheel:
            needs: plan
            strategy:
              matrix: {matrix}
            steps:
              - run: make cuda
              - uses: actions/upload-artifact@v4
          plan:
            outputs:
              rows: ${{{{ steps.p.outputs.rows }}}}
            steps:
              - id: p
                run: |
    """
    body = textwrap.indent(textwrap.dedent(script).strip(), " " * 10)
    return {WORKFLOW: f"{textwrap.dedent(head).strip()}\n{body}\n"}


GENERATOR = """
    def cuda_versions(nightly):
        if nightly:
            return ["12.9"]
        return ["12.6"]
"""
SOURCES = {
    "json file": (
        computed("echo rows=$(jq -c .wheels ci/all.json)")
        | {"ci/all.json": '{"wheels": [\n  {"cuda": "12.6"},\n  {"cuda": "12.9"}\n]}'}
    ),
    "yaml file": computed("yq ci/all.yml") | {"ci/all.yml": "cuda:\n  - '12.6'\n  - '12.9'\n"},
    "lists in records": (
        computed("jq . .github/workflows/a/all.json")
        | {".github/workflows/a/all.json": '[{"torch": "2", "cuda": ["cpu", "cu126", "cu129"]}]'}
    ),
    "named for a matrix": {"ci/matrix.yaml": "- {cuda: '12.6'}\n- {cuda: '12.9'}"},
    "yaml in a string": computed("M=\"\n- { ARCH: 'a', CUDA: '12.6' }\n- { CUDA: '12.9' }\n\""),
    "inline json": computed("""echo 'rows={"os": ["a"], "cuda": ["12.6", "12.9"]}'"""),
    "escaped json": computed(r'echo "rows={\"cuda\": [\"12.6\", \"12.9\"]}"'),
    "shell array": computed("CUDA_VERSIONS=(12.6 12.9)\nemit ${CUDA_VERSIONS[@]}"),
    "inline python": computed("import json\nCU_VERSIONS = ['126', '129']\nemit(CU_VERSIONS)"),
    "heredoc": computed("python - <<EOF\nfor cuda in ('12.6', '12.9'):\n    emit(cuda)\nEOF"),
    "powershell": computed(
        "$m = @{\n  'os' = @('a')\n  # Why\n  'cuda' = @('12.6', '12.9')\n"
        "  'exclude' = @(@{ 'os' = 'b'; 'cuda' = '12.6' })\n}"
    ),
    "returned": computed("python tools/plan.py") | {"tools/plan.py": GENERATOR},
    "appended": (
        computed("python -m tools.plan")
        | {"tools/plan.py": "cuda = ['12.6']\nif new:\n    cuda.append('12.9')\n"}
    ),
    "expression": computed("true", """{cuda: "${{ fromJSON(a && '[12.6]' || '[12.9]') }}"}"""),
    "composite action": {
        WORKFLOW: computed("true")[WORKFLOW].replace("run: |", "uses: ./ci/plan\n        name: |"),
        "ci/plan/action.yml": "runs:\n  steps:\n    - run: |\n        CUDA_VERSIONS=(12.6 12.9)\n",
    },
    "configured": (
        computed("./plan")
        | {"relcon.toml": 'matrices = ["b/*.json"]', "b/a.json": '{"cuda": ["12.6", "12.9"]}'}
    ),
}


def toolkits(relcon):
    listed = relcon.json("matrix", "list")
    assert listed["skipped"] == []
    return sorted(row["cuda"] for row in listed["rows"])


def test_a_list_in_a_json_row_is_judged_and_edited(relcon, tmp_path):
    rows = '{"wheels": [{"cuda": "13.0", "cuda_arch_list": "7.0 8.0"}]}'
    write(tmp_path, computed("jq -c .wheels ci/cuda.json") | {"ci/cuda.json": rows})
    [finding] = relcon.json("check", status=1)["findings"]
    assert (finding["rule"], finding["path"]) == ("arch-unsupported", "ci/cuda.json")
    relcon.json("arch", "remove", "70")
    assert (tmp_path / "ci/cuda.json").read_text() == rows.replace("7.0 ", "")


@pytest.mark.parametrize("files", SOURCES.values(), ids=SOURCES)
def test_a_computed_matrix_is_read_and_edited_at_its_source(relcon, tmp_path, files):
    write(tmp_path, files)
    assert toolkits(relcon) == ["12.6", "12.9"]
    relcon.json("matrix", "add", "--like", "12.9", "--cuda", "13.1")
    relcon.json("matrix", "remove", "12.9")
    assert toolkits(relcon) == ["12.6", "13.1"]


def test_a_fed_row_has_the_job_that_it_goes_to(tmp_path):
    row, _ = Release.of(Project.open(write(tmp_path, SOURCES["json file"]))).rows
    assert (row.path, row.jobs[0].path, row.jobs[0].line) == ("ci/all.json", WORKFLOW, 3)
    assert row.environment.value("matrix.cuda").text == "12.6"
    assert row.ships is True


def test_a_matrix_is_followed_through_reusable_workflows(relcon, tmp_path):
    plan = computed("python tools/plan.py", "{a: [1]}")[WORKFLOW].replace(
        "on: release",
        "on: {workflow_call: {outputs: {all: {value: '${{ jobs.plan.outputs.rows }}'}}}}",
    )
    files = {
        WORKFLOW: """
            jobs:
              plan: {uses: ./.github/workflows/plan.yml}
              cuda:
                uses: ./.github/workflows/build.yml
                with: {matrix: "${{ needs.plan.outputs.all }}"}
        """,
        ".github/workflows/plan.yml": plan,
        ".github/workflows/build.yml": """
            on: workflow_call
            jobs:
              cuda: {strategy: {matrix: "${{ fromJSON(inputs.matrix) }}"}}
        """,
    }
    write(tmp_path, files | {"tools/plan.py": GENERATOR})
    assert toolkits(relcon) == ["12.6", "12.9"]


def test_a_configured_source_that_is_not_there_is_refused(relcon, tmp_path):
    write(tmp_path, {"relcon.toml": 'matrices = ["a.json"]'})
    assert "no file matches 'a.json'" in relcon.refuses("matrix", "list")


def test_one_channel_gets_a_toolkit_and_the_next_shares_its_pins(relcon, tmp_path):
    script = 'CUDA = {"nightly": ["13.0"], "test": ["13.0"]}\nFULL = {"13.0": "13.0.2"}\n'
    write(tmp_path, {"gen.py": script})
    relcon.json("matrix", "add", "--like", "nightly,13.0", "--cuda", "13.2.1")
    grown = script.replace('"13.0"], "t', '"13.0", "13.2"], "t').replace(
        '2"}', '2", "13.2": "13.2.1"}'
    )
    assert (tmp_path / "gen.py").read_text() == grown
    relcon.json("matrix", "set", "test", "--cuda", "13.2")
    assert (tmp_path / "gen.py").read_text() == grown.replace('["13.0"]}', '["13.2"]}')


def test_the_list_that_builds_gets_a_toolkit_with_the_one_that_uploads(relcon, tmp_path):
    upload = "  upload: {strategy: {matrix: {suffix: [cu126, cu129]}}}\n"
    write(tmp_path, {WORKFLOW: SOURCES["inline python"][WORKFLOW] + upload})
    relcon.json("matrix", "add", "--like", "12.9", "--cuda", "13.0")
    assert toolkits(relcon).count("13.0") == 2


HOOK = "V=12-4\ndnf install -y cuda-nvcc-$V\nln -s cuda-12.4 /usr/local/cuda\n"
INSTALLERS = {
    "hook": {
        WORKFLOW: "jobs:\n  a: {steps: [{env: {CIBW_BEFORE_ALL_LINUX: ci/prepare.sh}}]}",
        "ci/prepare.sh": HOOK,
    },
    "toml": {"gpu.toml": '[tool.cibuildwheel.linux]\nbefore-all = "dnf install cuda-nvcc-12-4"'},
    "toml hook": {
        "pyproject.toml": '[tool.cibuildwheel]\nbefore-all = "bash {project}/ci/prepare.sh"',
        "ci/prepare.sh": HOOK,
    },
    "action": {
        WORKFLOW: "jobs:\n  a: {steps: [{uses: ./.github/actions/setup}]}",
        ".github/actions/setup/action.yml": "runs: {steps: [{run: apt install cuda-12-4}]}",
    },
}


@pytest.mark.parametrize("files", INSTALLERS.values(), ids=INSTALLERS)
def test_a_toolkit_that_a_script_installs_is_a_row_and_is_not_stale(relcon, tmp_path, files):
    commit(tmp_path, "Start", files | {"Dockerfile": "FROM nvidia/cuda:12.4.1-devel-ubi8"})
    found = relcon.json("matrix", "set", "Dockerfile", "--cuda", "12.8.1")["findings"]
    assert "stale-version" not in [finding["rule"] for finding in found]
    relcon.json("matrix", "set", "12.4", "--cuda", "12.8")
    assert not any("12.4" in (tmp_path / path).read_text() for path in files)


def test_the_workflows_above_a_project_count_if_they_name_it(relcon, tmp_path):
    job = "jobs:\n  a: {env: {CUDA: '%s'}, steps: [{run: make -C %s}]}"
    files = {WORKFLOW: job % ("12.8", "kernels"), ".github/workflows/b.yml": job % ("12.6", "web")}
    commit(tmp_path, "Start", files | {"kernels/relcon.toml": ""})
    (row,) = relcon.json("-C", "kernels", "matrix", "list")["rows"]
    assert (row["path"], row["cuda"]) == (f"../{WORKFLOW}", "12.8")


def test_generated_rows_say_what_to_edit_in_their_place(relcon, tmp_path):
    write(tmp_path, {".ci_support/linux_64.yaml": "cuda_compiler_version:\n- '13.0'\n"})
    assert columns(relcon, "cuda", "generated") == [("13.0", True)]
    assert "migration" in relcon.refuses("matrix", "add", "--like", "13.0", "--cuda", "13.1")


UPLOAD, PUBLISH = "{uses: actions/upload-artifact@v4}", "{run: twine upload dist/*}"


@pytest.mark.parametrize(
    ("trigger", "name", "step", "later", "ships"),
    [
        ("push", "build", PUBLISH, "{run: a}", True),
        ("push", "build", "{run: ./publish.sh}", "{run: a}", True),
        ("push", "build", UPLOAD, PUBLISH, True),
        ("{push: {tags: [v*]}}", "build", UPLOAD, "{run: a}", True),
        ("release", "test", UPLOAD, PUBLISH, False),
        ("push", "build", "{run: make}", PUBLISH, False),
        ("pull_request", "build", UPLOAD, "{run: a}", False),
        ("push", "build", UPLOAD, "{run: a}", None),
        ("workflow_call", "build", UPLOAD, "{run: a}", True),
    ],
)
def test_a_row_ships_if_what_it_builds_is_published(tmp_path, trigger, name, step, later, ships):
    files = {
        WORKFLOW: f"""
            on: {trigger}
            jobs:
              {name}: {{env: {{CUDA: '12.8'}}, steps: [{step}]}}
              later: {{needs: {name}, steps: [{later}]}}
        """,
        ".github/workflows/z.yml": "on: release\njobs: {all: {uses: ./.github/workflows/ci.yml}}",
        "publish.sh": "docker push ours",
    }
    (row,) = Release.of(Project.open(write(tmp_path, files))).rows
    assert row.ships is ships


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("docker run -v $PWD:/src \\\n  nvidia/cuda:12.8.1-devel-ubi8 make", ["12.8.1"]),
        ("podman run --rm 'pytorch/manylinux-builder:cuda12.4' ./build.sh cu118", ["12.4"]),
        ("docker run --gpus all nvidia/cuda:12.8.1-base-ubi8 nvidia-smi; make", []),
        ("docker run pytorch/manylinux-builder:cuda12.4 rm -rf dist", []),
        ("docker run nvidia/cuda:12.8.1-devel-ubi8 nvidia-smi\ndocker build .", []),
        ("# docker run nvidia/cuda:12.8.1-devel-ubi8 make", []),
    ],
)
def test_a_build_container_gives_a_job_its_toolkit(relcon, tmp_path, command, expected):
    script = textwrap.indent(command, " " * 10)
    write(tmp_path, {WORKFLOW: f"jobs:\n  a:\n    steps:\n      - run: |\n{script}\n"})
    assert toolkits(relcon) == expected


def test_lists_that_each_hold_toolkits_do_not_multiply(relcon, tmp_path):
    lists = "nvcc: [{cuda: '12.6'}, {cuda: '12.9'}]\nwindows: [{cuda: '13.0'}, {cuda: '13.1'}]"
    write(tmp_path, {"ci/matrix.yaml": lists})
    assert toolkits(relcon) == ["12.6", "12.9", "13.0", "13.1"]
