import pytest
from packaging.version import Version

from relcon.checks.runner import CheckRequest, check
from relcon.project import Project
from relcon.release.model import Release
from support.repos import write

SCRIPT = """
    CUDAARCHS="70;80"
    case $1 in
      cu126) CUDAARCHS="$CUDAARCHS;90" ;;
      cu130) CUDAARCHS="80;120" ;;
      cpu) ;;
      *) echo "what is $1?" >&2; exit 2 ;;
    esac
"""
WORKFLOW = """
    jobs:
      wheel:
        runs-on: ubuntu-24.04
        strategy:
          matrix:
            cuda: [{}]
        steps:
          - run: {}
"""


def said(root, files, cuda=None):
    overrides = {"cuda": Version(cuda)} if cuda else {}
    request = CheckRequest(select=["arch-unsupported"], overrides=overrides)
    result = check(Release.of(Project.open(write(root, files))), request)
    found = [f"{each.severity} {each.place} {each.message}" for each in result.findings]
    return found + [f"skip {each.why}" for each in result.skipped if "branch" in each.why]


def stopped(place, cuda, severity="error"):
    return [f"{severity} {place} There is no branch for CUDA {cuda}, so the build stops here"]


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.sh", SCRIPT, 6),
        ("a.sh", "if [[ $CUDA == 12.* ]]; then CUDAARCHS=70\nelse die 'too new'; fi", 2),
        (
            "a.cmake",
            "if(CUDA_VERSION VERSION_LESS 13)\nset(CUDAARCHS 70)\n"
            "else()\nmessage(FATAL_ERROR no)\nendif()",
            4,
        ),
        ("setup.py", 'if cuda == "12.6":\n  cuda_archs = "70;80"\nelse:\n  raise OSError', 4),
        ("a.ps1", 'if ($cuda -eq "12.6") {\n$env:CUDAARCHS = "70"\n} else {\nthrow "no"\n}', 4),
        ("a.bat", 'if "%CUDA%"=="12.6" (\nset CUDAARCHS=70\n) else (\nexit /b 1\n)', 4),
        ("Makefile", "ifeq ($(CUDA),12.6)\nCUDAARCHS = 70\nelse\n$(error no)\nendif", 4),
    ],
)
def test_a_toolkit_that_falls_to_a_failure_has_no_list(tmp_path, name, text, line):
    assert said(tmp_path, {name: text}, "13.1") == stopped(f"{name}:{line}", "13.1")
    assert said(tmp_path, {}, "12.6") == said(tmp_path, {}) == []


@pytest.mark.parametrize(
    "branch",
    [
        "echo nothing to do; exit 0",
        "prepare || exit 1",
        "prepare || { echo failed; exit 1; }",
        "if [ ! -d build ]; then exit 1; fi",
    ],
)
def test_other_exits_are_no_missing_branch(tmp_path, branch):
    script = f"CUDAARCHS=80\ncase $CUDA in\n12.6) CUDAARCHS=70 ;;\n*) {branch} ;;\nesac"
    assert said(tmp_path, {"a.sh": script}, "13.1") == []


UNSURE = ["skip the list at ci/a.sh:1 has no branch for CUDA 11.8, whose rows may not use it"]


@pytest.mark.parametrize(
    ("toolkits", "command", "path", "expected"),
    [
        ("'13.1'", "bash ci/a.sh", "ci/a.sh", stopped("ci/a.sh:6", "13.1")),
        ("'12.6', '12.9', '13.0'", "make", "ci/a.sh", stopped("ci/a.sh:6", "12.9")),
        ("'11.8', '12.6'", "make", "ci/a.sh", UNSURE),
        ("'13.1'", "make", "ci/a.sh", []),
        ("'12.6', '13.1'", "make", "ci/windows/a.sh", []),
    ],
)
def test_only_a_row_that_needs_the_branch_fails(tmp_path, toolkits, command, path, expected):
    files = {".github/workflows/w.yml": WORKFLOW.format(toolkits, command), path: SCRIPT}
    assert said(tmp_path, files) == expected


def test_a_toolkit_may_have_a_script_of_its_own(tmp_path):
    files = {"a.sh": SCRIPT, "cuda131.sh": "CUDAARCHS=90"}
    assert said(tmp_path, files, "13.1") == stopped("a.sh:6", "13.1", "warning")
    config = '[targets.wheel]\ncuda = "13.1"\nsites = ["a.sh"]'
    assert said(tmp_path, {"relcon.toml": config}) == stopped("a.sh:6", "13.1")


def test_an_edit_copies_the_branch_before_or_needs_one_written(relcon, tmp_path):
    write(tmp_path, {"a.sh": SCRIPT})
    relcon.json("arch", "add", "90", "--cuda", "13.1")
    branches = '  cu131) CUDAARCHS="80;90-real;120" ;;\n  cu130) CUDAARCHS="80;120" ;;\n'
    assert branches in (tmp_path / "a.sh").read_text()
    refusal = relcon.refuses("arch", "add", "90", "--cuda", "11.8")
    assert "no branch for CUDA 11.8, so a.sh:7 stops the build" in refusal


def test_an_arch_that_code_picks_by_toolkit_is_held_to_that_toolkit_alone(relcon, tmp_path):
    script = """\
if(CUDA_VERSION VERSION_LESS 12.0)
  set(OLDEST 35)
else()
  set(OLDEST 75)
endif()
set(CUDAARCHS 80)
if(CUDA_VERSION VERSION_GREATER_EQUAL 11.0)
  list(APPEND CUDAARCHS ${OLDEST})
endif()
"""
    (tmp_path / "CMakeLists.txt").write_text(script.replace("OLDEST", "MIN_ARCH"))
    found = relcon.json("check", "--select", "arch-deprecated")["findings"]
    assert [each["message"] for each in found] == ["CUDA 11.0 to 11.8 deprecates sm_35"]
