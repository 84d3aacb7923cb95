import pytest

from relcon.checks.runner import CheckRequest, check
from relcon.project import Project
from relcon.release.model import Release
from support.cli import only
from support.repos import commit, git, write

WORKFLOW = ".github/workflows/wheels.yml"


def building(*versions):
    return {WORKFLOW: f"jobs:\n  wheel:\n    strategy: {{matrix: {{cuda: {list(versions)}}}}}\n"}


def stale(relcon):
    findings = relcon.json("check", *only("stale-version"))["findings"]
    return [(one["severity"], one["path"], one["line"]) for one in findings]


NAMING = {
    "README.md": """
        Wheels are built with CUDA 12.9.
        pip install pkg --index-url https://example.invalid/whl/cu129
        docker pull nvidia/cuda:12.9.1-runtime-ubi8

        | Release | CUDA | Size |
        |---|---|---|
        | nightly | 12.9 | 1 |
        | stable | 12.8 | 12.9 |
    """,
    "ci/install.sh": """
        apt-get install cuda-toolkit-12-9 libcublas-dev-12-9
        case "$CUDA_VERSION" in
          12.9*) flavour=new ;;
        esac
        [ "$CUDA_SHORT" = "129" ] && job=manywheel-cuda12_9
    """,
    "images.txt": "registry/ours:12.9.1-devel-ubi8\n",
    "src/version.h": "#if CUDA_VERSION == 12090\n",
}
NOT_NAMING = {
    "CHANGELOG.md": "Add CUDA 12.9.\n",
    "docs/release-notes/v2.md": "Add CUDA 12.9.\n",
    "docs/guide.md": """
        CUDA builds take 12.9 GB and are 12.9% faster on Debian 12.9 (issue 129, 2024-12-9).
        Family targets need CUDA 12.9 or later. CUDA 12.9+ has them, as has CUDA >= 12.9.
        It takes CUDA 12.9 or greater. CUDA 12.9 adds them.
        Look for an error like `libours_cuda129.so: cannot open`.
        Support for CUDA 12.9 was dropped.
        CUDA notes: Python 3.12.9, rich==12.9.0, version 112.9, CUDA 12.90 and cu1290.
        CUDA's runtime is libcudart.so.12.9.
        ## 12.9 Streams
        ## What's new
        ### Builds
        CUDA 12.9 joins the matrix.
    """,
    "CMakeLists.txt": "if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.9)\nendif()\n",
    "src/kernel.cu": "#if CUDA_VERSION >= 12090\nfloat x = 12.9f;\nint y = 129;\n",
    "gate.py": 'assert cuda_at_least("12.9") or Version("12.9") <= cuda\n',
    "tests/test_parse.py": "assert parse('cu129')\n",
    "third_party/lib/README.md": "Needs CUDA 12.9\n",
}


def test_removing_a_version_lists_each_spelling_and_no_look_alike(relcon, tmp_path):
    commit(tmp_path, "Start", building("12.8", "12.9") | NAMING | NOT_NAMING)
    assert stale(relcon) == []
    findings = relcon.json("matrix", "remove", "12.9", "--dry-run")["findings"]
    assert [f"{one['path']}:{one['line']}" for one in findings] == [
        *(f"README.md:{line}" for line in (1, 2, 3, 7)),
        *(f"ci/install.sh:{line}" for line in (1, 3, 5)),
        "images.txt:1",
        "src/version.h:1",
    ]


def test_a_removal_by_hand_is_seen_before_and_after_it_is_committed(relcon, tmp_path):
    commit(tmp_path, "Start", building("12.8", "12.9") | {"docs/use.md": "Built with CUDA 12.9"})
    write(tmp_path, building("12.8"))
    assert stale(relcon) == [("warning", "docs/use.md", 1)]
    commit(tmp_path, "Drop a toolkit", {})
    commit(tmp_path, "Go on", {"other.txt": "a"})
    assert stale(relcon) == [("warning", "docs/use.md", 1)]
    git(tmp_path, "revert", "--no-edit", "HEAD~")
    assert stale(relcon) == []


def test_a_comment_is_a_note_and_an_old_removal_is_settled(relcon, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-01-01T12:00")
    commit(tmp_path, "Start", building("12.8", "12.9") | {"b.sh": "# For CUDA 12.9\n"})
    commit(tmp_path, "Drop a toolkit", building("12.8"))
    assert stale(relcon) == [("note", "b.sh", 1)]
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2025-06-01T12:00")
    commit(tmp_path, "Go on", {"other.txt": "a"})
    assert stale(relcon) == []


def test_a_matrix_that_becomes_computed_has_removed_nothing(relcon, tmp_path):
    commit(
        tmp_path, "Start", building("12.9") | {"Dockerfile": "FROM nvidia/cuda:12.8.1-devel-ubi8"}
    )
    computed = "jobs:\n  cuda:\n    strategy:\n      matrix: ${{ fromJSON(inputs.cuda) }}\n"
    write(tmp_path, {WORKFLOW: computed, "README.md": "Built with CUDA 12.9"})
    assert stale(relcon) == []


def with_computed(feeder, *versions):
    matrix = "{matrix: '${{ fromJSON(needs.plan.outputs.matrix) }}'}"
    return {
        WORKFLOW: building(*versions)[WORKFLOW] + f"  plan: {feeder}\n  all: {{strategy: {matrix}}}"
    }


@pytest.mark.parametrize(
    ("feeder", "listed", "findings", "skips"),
    [
        ("{steps: [{run: plan.py >> $GITHUB_OUTPUT}]}", "12.9", [("note", "plan.py", 2)], 0),
        ("{steps: [{run: plan.py >> $GITHUB_OUTPUT}]}", "12.8", [("warning", "README.md", 1)], 0),
        ("{uses: org/shared/.github/workflows/plan.yml@v1}", "12.8", [], 1),
    ],
)
def test_a_computed_matrix_may_still_build_it(relcon, tmp_path, feeder, listed, findings, skips):
    files = {
        "README.md": "For CUDA 12.9",
        "plan.py": f"def toolkits():\n    return load('{listed}')",
    }
    commit(tmp_path, "Start", with_computed(feeder, "12.8", "12.9") | files)
    write(tmp_path, with_computed(feeder, "12.8"))
    assert stale(relcon) == findings
    assert len(relcon.json("check", *only("stale-version"))["skipped"]) == skips


def test_a_test_for_it_is_never_told_to_name_another(relcon, tmp_path):
    script = '[ "$CU" = cu129 ] && a\n[[ $CUDA == 12.8* || $CUDA == 12.9* ]] && b\n'
    commit(tmp_path, "Start", building("12.8", "12.9", "13.0") | {"build.sh": script})
    alone, shared = relcon.json("matrix", "remove", "12.9")["findings"]
    assert (alone["severity"], alone["fix"][:17]) == ("warning", "Delete the branch")
    assert (shared["severity"], shared["fix"][:23]) == ("note", "Take it out of the test")


def test_a_repository_with_no_commit_has_no_history(relcon, tmp_path):
    git(write(tmp_path, building("12.8")), "init")
    assert stale(relcon) == []


def test_a_removal_that_relcon_wrote_is_remembered_without_git(relcon, tmp_path):
    write(tmp_path, building("12.8", "12.9") | {"Dockerfile": "FROM nvidia/cuda:12.9.1-devel-ubi8"})
    relcon("matrix", "remove", "12.9")
    assert stale(relcon) == [("warning", "Dockerfile", 1)]


@pytest.mark.parametrize(
    ("readme", "noted"),
    [
        ("Use .../whl/cu118", True),
        ("For CUDA 12.9", True),
        ("It also compiles with CUDA 11.8", False),
    ],
)
def test_with_no_removal_on_record_only_an_offer_is_noted(relcon, tmp_path, readme, noted):
    commit(tmp_path, "Start", building("12.8", "13.0") | {"README.md": readme})
    assert stale(relcon) == [("note", "README.md", 1)] * noted


def test_the_remedy_names_the_successor_in_the_same_spellings(tmp_path):
    readme = "CUDA 12.9.1: whl/cu129\nCUDA 12.9 and 13.0\n"
    commit(tmp_path, "Start", building("12.8", "12.9") | {"README.md": readme})
    write(tmp_path, building("12.8", "13.0"))
    alone, listed = check(
        Release.of(Project.open(tmp_path)), CheckRequest(select=["stale-version"])
    ).findings
    assert alone.remedy().edits[0].after == b"CUDA 13.0.0: whl/cu130\nCUDA 12.9 and 13.0\n"
    assert (listed.remedy, listed.fix) == (None, "Delete it.")


@pytest.mark.parametrize("pipeline", ["Jenkinsfile", ".ci/jenkins/a.yaml", ".circleci/config.yml"])
def test_a_pipeline_with_no_reader_may_still_build_the_toolkit(relcon, tmp_path, pipeline):
    naming = {"README.md": "Built with CUDA 12.9", pipeline: "image: nvidia/cuda:12.9.1-devel\n"}
    commit(tmp_path, "Start", building("12.8", "12.9") | naming)
    commit(tmp_path, "Drop a toolkit", building("12.8"))
    report = relcon.json("check", *only("stale-version"))
    assert report["findings"] == []
    assert f"but {pipeline}:1 may still build it" in str(report["skipped"])


def test_a_row_for_any_minor_may_still_build_the_toolkit(relcon, tmp_path):
    commit(tmp_path, "Start", building("12.8", "12.9") | {"README.md": "Built with CUDA 12.9"})
    commit(tmp_path, "Follow the latest", building("12.8", "12.x"))
    report = relcon.json("check", *only("stale-version"))
    assert report["findings"] == []
    assert "may still build it" in str(report["skipped"])
