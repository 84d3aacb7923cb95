import textwrap
from pathlib import Path

import pytest

from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.backport.overview import Overview
from relcon.backport.plans import item_diff, plan_pick
from relcon.backport.revert.plan import Revert
from relcon.errors import RelconError
from relcon.project import Project
from support.releases import PULLS, RELEASE, Releases, numbered
from support.repos import git, write

MATRIX = """\
CUDA_ARCHES = [{arches}]
FULL_VERSIONS = {{
    "12.8": "12.8.1",
{versions}}}

# Shared by every build.
PYTHONS = ["3.11"]
RETRIES = {retries}
"""
JOB = """\
  build-cuda{0}_{1}:
    runs-on: linux
    steps:
      - run: ./build.sh
      - run: ./upload.sh cu{0}{1}
"""


def build_files(*versions, retries=1, name="nightly"):
    arches = ", ".join(f'"{version}"' for version in ("12.8", *versions))
    full = "".join(f'    "{version}": "{version}.0",\n' for version in versions)
    jobs = "".join(JOB.format(*version.split(".")) for version in ("12.8", *versions))
    return {
        "matrix.py": MATRIX.format(arches=arches, versions=full, retries=retries),
        "build.yml": f"name: {name}\non: push\njobs:\n{jobs}",
    }


@pytest.fixture
def repo(tmp_path):
    return Releases(tmp_path)


@pytest.fixture
def revert(relcon):
    return lambda *words, status=0: relcon.json("revert", "--onto", "main", *words, status=status)


def test_only_the_removal_is_reverted_and_that_revert_is_picked(tmp_path, relcon, revert):
    repo = Releases(tmp_path, build_files("12.9") | {"docker/cuda-12.9.env": "CUDNN=9\n"})
    moved = {"docker/cuda-12.9.env": None, "docker/cuda-13.0.env": "CUDNN=9\n"}
    message = f"Add 13.0, remove 12.9\n\nPull Request resolved: {PULLS}/916"
    repo.land(message, build_files("13.0") | moved)
    repo.git("branch", "--force", RELEASE)
    repo.land("Retry more (#920)", build_files("13.0", retries=3, name="wheels"))

    reverted = revert("#916", "--matching", "12.9")

    assert reverted["status"] == "reverted"
    for path, content in build_files("12.9", "13.0", retries=3, name="wheels").items():
        assert repo.read(reverted["branch"], path) == content
    said = repo.git("log", "-1", "--format=%B", reverted["branch"])
    assert said.startswith('Partly revert "Add 13.0, remove 12.9": 12.9\n')
    assert said.endswith(
        textwrap.dedent("""\
            Reverted:
              build.yml (+5 -0)
              docker/cuda-12.9.env (+1 -0)
              matrix.py (+2 -1)

            Not reverted:
              build.yml (+5 -0)
              docker/cuda-13.0.env (+1 -0)
              matrix.py (+2 -1)""")
    )

    repo.git("merge", reverted["branch"])
    listed = relcon.json("queue", "--onto", RELEASE)
    assert ([item["state"] for item in listed["items"]], listed["warnings"]) == (["clean"] * 2, [])
    picked = relcon.json("pick", reverted["commit"], "--onto", RELEASE)["branch"]
    for path, content in build_files("12.9", "13.0").items():
        assert repo.read(picked, path) == content
    assert repo.git("ls-tree", "--name-only", f"{picked}:docker").split() == [
        "cuda-12.9.env",
        "cuda-13.0.env",
    ]
    assert revert("#916", "--matching", "12.9")["status"] == "present"


def test_a_whole_revert_is_gits_own_and_happens_once(repo, revert):
    fix = repo.land("Fix (#1)", {"a.txt": numbered(l1="fix"), "logo.png": b"\0\1"})
    tip = repo.land("Later", {"a.txt": numbered(l1="fix", l20="later")})
    reverted = revert("#1")
    assert repo.git("rev-parse", "main") == tip
    assert revert(fix)["commit"] == reverted["commit"]

    facts = ("log", "-1", "--format=%T %P%n%B")
    assert repo.git(*facts, reverted["branch"]) == repo.git(*facts, repo.revert(fix))
    assert revert(fix)["status"] == "present"


def test_no_route_takes_the_edge_of_a_shallow_clone_for_a_root(repo, relcon):
    repo.land("Out of reach (#2)", {"2": "x\n"})
    edge = repo.land("One line (#3)", {"a.txt": numbered(l1="fix")})
    tip = repo.land("Newest (#4)", {"4": "x\n"})
    clone = repo.root / ".git" / "clone"
    repo.git("clone", "--depth=2", repo.root.as_uri(), clone)
    for reference in ("#3", f"{PULLS}/3", edge, "HEAD^", "#2", "HEAD~2..HEAD^"):
        refusal = relcon.refuses("-C", clone, "revert", reference, "--onto", "main", "--open-pr")
        assert "git fetch --unshallow" in refusal

    pair, item = BranchPair(Project.open(clone), "main"), QueueItem((edge,), 3, "One line")
    assert [each.commits for each in Overview(pair)] == [(tip,)]
    assert not plan_pick(pair, [item]).steps
    for attempt in (lambda: Revert(pair, item), lambda: item_diff(pair.repository, item)):
        with pytest.raises(RelconError, match="this clone is shallow"):
            attempt()
    reverted = relcon.json("-C", clone, "revert", "#4", "--onto", "main")["commit"]
    assert git(clone, "diff", edge, reverted) == ""


def test_a_graft_does_not_make_a_commit_a_root(repo, revert):
    fix = repo.land("One line (#3)", {"a.txt": numbered(l1="fix")})
    repo.git("replace", "--graft", fix)
    reverted = revert("#3")["commit"]
    repo.git("replace", "--delete", fix)
    assert repo.git("diff", f"{fix}^", reverted) == ""


def test_the_sign_off_is_gits_own_and_a_second_run_knows_the_commit(repo, revert):
    fix = repo.land("Fix (#1)", {"1": "x\n"})
    repo.git("config", "format.signOff", "true")
    signed = revert("#1")["commit"]
    assert revert("#1")["commit"] == signed
    message = ("log", "-1", "--format=%B")
    assert repo.git(*message, signed) == repo.git(*message, repo.revert("--signoff", fix))


def test_a_merged_pull_request_is_reverted_in_one_commit(repo, revert):
    merge, *_ = repo.merge(4, "Add two", ("One", {"1": "1\n"}), ("Two", {"2": "2\n"}))
    branch = revert("#4")["branch"]
    assert repo.git("diff", repo.cut, branch) == ""
    assert f"This reverts commit {merge}" in repo.git("log", f"main..{branch}")


def test_on_a_release_it_is_the_adapted_pick_that_is_undone(repo, relcon):
    fix = repo.land("Fix (#1)", {"a.txt": numbered(l1="fix")})
    assert "does not hold #1" in relcon.refuses("revert", "#1", "--onto", RELEASE)
    with repo.on():
        repo.land(f"Fix\n\n(cherry picked from commit {fix})", {"a.txt": numbered(l1="adapted")})
    branch = relcon.json("revert", "#1", "--onto", RELEASE)["branch"]
    assert repo.read(branch, "a.txt") == numbered()


def test_by_file_hunk_and_line(repo, relcon, revert):
    changed = numbered(l1="one", l2="two", l20="twenty")
    repo.land("Many (#1)", {"a.txt": changed, "b.txt": None, "docs/b.txt": numbered()})
    listed = relcon("revert", "#1", "--onto", "main", "--list").out
    assert "@ hunk 2: a.txt @@ -17,7 +17,7 @@" in listed
    assert "-   2  line 2\n+   3  one\n+   4  two\n" in listed

    def after(*choice):
        branch = revert("#1", *choice)["branch"]
        return repo.read(branch, "a.txt"), repo.git("ls-tree", "-r", "--name-only", branch).split()

    assert after("--only", "docs/") == (changed, ["a.txt", "b.txt"])
    assert after("--hunks", "2") == (numbered(l1="one", l2="two"), ["a.txt", "docs/b.txt"])
    assert after("--lines", "2,4")[0] == numbered(l1="one", l20="twenty")
    assert after("--lines", "5")[0] == numbered(l1="one", l2="two", l20="line 20\ntwenty")


@pytest.mark.parametrize(
    ("choice", "complaint"),
    [
        (["--only", "a.text"], "Did you mean 'a.txt'?"),
        (["--matching", "12.9"], "no line that #1 changed names '12.9'"),
        (["--matching", "x", "--hunks", "1"], "takes some text"),
        (["--hunks", "2"], "there is no hunk 2"),
        (["--lines", "2-1"], "'2-1' is not a number"),
    ],
)
def test_a_choice_of_nothing_is_refused(repo, relcon, choice, complaint):
    repo.land("Fix (#1)", {"a.txt": numbered(l1="112.9 or 12.90")})
    assert complaint in relcon.refuses("revert", "#1", "--onto", "main", *choice)


@pytest.mark.parametrize("path", ["pins.py", "pins.cmake"])
def test_matching_lines_are_not_undone_if_that_breaks_the_syntax(repo, relcon, revert, path):
    def pins(version):
        return {
            path: f'add(\n    "nccl-cuda{version}.txz")\n',
            "cuda.txt": f"CUDA={version}\n",
        }

    repo.land("Pin", pins("13.0"))
    repo.land("Move to 13.3 (#1)", pins("13.3"))
    refusal = relcon.refuses("revert", "#1", "--onto", "main", "--matching", "13.3")
    assert f"would break the syntax of {path}" in refusal
    branch = revert("#1", "--matching", "13.3", "--only", "*.txt")["branch"]
    assert repo.read(branch, "cuda.txt") == "CUDA=13.0\n"


def test_a_new_file_of_only_matching_lines_goes_whole(repo, revert):
    repo.land("Add 13.3 (#1)", {"pins.json": '{"cuda": "13.3"}\n', "b.txt": "kept\n"})
    branch = revert("#1", "--matching", "13.3")["branch"]
    assert repo.git("diff", "--name-status", "main", branch) == "D\tpins.json"


def test_later_work_on_the_same_lines_is_an_ordinary_conflict(repo, revert):
    repo.land("Fix (#1)", {"a.txt": numbered(l1="fix"), "b.txt": "kept\n"})
    repo.land("Rework", {"a.txt": numbered(l1="rework")})
    stopped = revert("#1", "--only", "a.txt", status=1)
    assert stopped["conflicts"] == ["a.txt"]
    write(Path(stopped["worktree"]), {"a.txt": numbered(l1="by hand")})
    done = revert("--continue")
    assert (done["status"], repo.read(done["branch"], "a.txt")) == (
        "reverted",
        numbered(l1="by hand"),
    )
