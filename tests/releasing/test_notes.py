import pytest

from relcon.git.repository import Repository
from relcon.releasing.tags import last_release, next_release
from support.fatbins import library
from support.releases import RELEASE, Releases
from support.repos import write


@pytest.fixture
def repo(tmp_path):
    repo = Releases(tmp_path)
    repo.git("tag", "v1.0.0")
    repo.fixes = {n: repo.land(f"Fix {n} (#{n})", {f"{n}.txt": f"{n}\n"}) for n in range(1, 5)}
    return repo


@pytest.fixture
def changes(relcon):
    def listed(*words):
        notes = relcon.json("notes", "--onto", RELEASE, *words)
        return [(change["pr"], change["title"]) for change in notes["changes"]]

    return listed


@pytest.mark.parametrize("style", ["rebase", "merge", "squash", "squash without trailers"])
def test_a_batch_stands_for_its_members(repo, relcon, changes, style):
    repo.merge(5, "Two commits", ("One", {"5": "1\n"}), ("Two", {"5": "2\n"}))
    branch = relcon.json("pick", "#1", "#2", "#5", "--onto", RELEASE)["branch"]
    title = f"[{RELEASE}] Cherry-pick #1, #2 and #5"
    with repo.on():
        if style == "rebase":
            repo.git("merge", branch)
        elif style == "merge":
            repo.git("merge", "--no-ff", branch, f"-mMerge pull request #9 from a/b\n\n{title}")
        else:
            texts = repo.git("log", "--reverse", "--format=* %B", f"..{branch}")
            repo.git("merge", "--squash", branch)
            repo.land(f"{title} (#9)\n\n{texts if style == 'squash' else ''}", {})
        repo.land(f"[{RELEASE}] Bump the version (#10)", {"VERSION": "1.0.1\n"})
    assert changes() == [(1, "Fix 1"), (2, "Fix 2"), (5, "Two commits"), (10, "Bump the version")]


def test_reverts_are_netted_out(repo, changes):
    undo_on_trunk = repo.revert(repo.fixes[2])
    with repo.on():
        repo.git("cherry-pick", "-x", repo.fixes[1])
        repo.git("tag", "v1.0.1")
        repo.git("cherry-pick", "-x", repo.fixes[2], repo.fixes[3])
        repo.revert("HEAD")
        repo.git("cherry-pick", "-x", repo.fixes[4])
        repo.revert(repo.revert("HEAD"))
        repo.git("cherry-pick", "-x", undo_on_trunk)
        repo.revert("v1.0.1")
    assert changes() == [(4, "Fix 4"), (None, 'Revert "Fix 1 (#1)"')]
    assert changes("--from", "v1.0.0") == [(4, "Fix 4")]


def test_a_released_change_that_is_reverted_and_picked_again_is_not_news(repo, changes):
    with repo.on():
        repo.git("cherry-pick", "-x", repo.fixes[1])
        repo.git("tag", "v1.0.1")
        repo.revert("HEAD")
        repo.git("cherry-pick", "-x", repo.fixes[2], repo.fixes[1])
    assert changes() == [(2, "Fix 2")]
    assert changes("--from", "v1.0.0") == [(1, "Fix 1"), (2, "Fix 2")]


def test_a_pick_that_is_squashed_with_a_revert_is_news(repo, changes):
    with repo.on():
        own = repo.land("Work around it (#8)", {"hack.txt": "hack\n"})
        body = f"This reverts commit {own}.\n\n(cherry picked from commit {repo.fixes[1]})"
        repo.land(f"Use the real fix (#9)\n\n{body}", {"hack.txt": None, "1.txt": "1\n"})
    assert changes() == [(1, "Fix 1")]


def test_a_revert_that_also_takes_a_released_change_is_news(repo, changes):
    with repo.on():
        repo.git("cherry-pick", "-x", repo.fixes[1])
        repo.git("tag", "v1.0.1")
        repo.git("cherry-pick", "-x", repo.fixes[2], repo.fixes[3])
        repo.land("Revert two fixes (#9)", {"1.txt": None, "2.txt": None})
    assert changes() == [(3, "Fix 3"), (9, "Revert two fixes")]
    assert changes("--from", "v1.0.0") == [(3, "Fix 3")]


def test_a_reverted_batch_takes_its_members_and_a_mere_mention_is_none(repo, changes):
    with repo.on():
        repo.land("Cherry-pick #1 and #2 (#9)", {"1.txt": "1\n", "2.txt": "2\n"})
        repo.revert("HEAD")
        repo.land("Backports (#10)\n\n- #3\n\nNot yet:\n- #4", {"3.txt": "3\n"})
    assert changes() == [(3, "Fix 3")]


def test_what_an_earlier_release_picked_is_not_news(repo, changes):
    with repo.on():
        repo.git("cherry-pick", "-x", repo.fixes[2])
        repo.git("tag", "v1.0.1")
    repo.git("branch", "--force", RELEASE, "main")
    assert [pr for pr, _ in changes("--from", "v1.0.1")] == [1, 3, 4]


def build(toolkits, archs):
    workflow = (
        f"on: release\njobs:\n  wheel:\n    strategy:\n      matrix:\n        cuda: {toolkits}\n"
    )
    workflow += "    steps:\n      - run: ./build.sh\n"
    return {".github/workflows/w.yml": workflow, "build.sh": f'export CUDAARCHS="{archs}"\n'}


def test_the_build_files_tell_gpus_toolkits_and_the_driver(tmp_path, relcon):
    repo = Releases(tmp_path, build(["11.8", "12.6"], "70-real;80-real"))
    repo.git("tag", "v1.0.0")
    with repo.on():
        repo.land(
            "Ping @team <b>now</b> on `<a_>` (#7)", build(["12.6", "12.8"], "80-real;90-real")
        )
    notes = relcon.json("notes", "--onto", RELEASE)

    assert ("V100" in notes["gpus_lost"], "H100" in notes["gpus_gained"]) == (True, True)
    assert (notes["toolkits_removed"], notes["toolkits_added"]) == (["11.8"], ["12.8"])
    assert (notes["old_min_driver"][:3], notes["min_driver"][:3]) == ("450", "525")
    assert relcon("notes", "--onto", RELEASE).out == notes["markdown"]
    assert notes["markdown"].startswith(
        "## v1.0.1\n\n### Changes since v1.0.0\n\n"
        "- Ping @&#8203;team \\<b\\>now\\</b\\> on `<a_>` (#7)\n"
    )


def test_artifacts_win_over_build_files_and_give_the_size(repo, relcon):
    old, new = library("sm_70,sm_80"), library("sm_80")
    write(repo.root, {"old.so": old, "new.so": new})
    notes = relcon.json("notes", "--onto", RELEASE, "--old", "old.so", "--new", "new.so")
    assert ("V100" in notes["gpus_lost"], notes["size_change"]) == (True, len(new) - len(old))
    assert "both" in relcon.refuses("notes", "--onto", RELEASE, "--old", "old.so")


@pytest.mark.parametrize(
    ("tags", "branch", "last", "following"),
    [
        (["v1.0.9", "v1.0.10", "ciflow/trunk/12"], "release/1.0", "v1.0.10", "v1.0.11"),
        (["v1.0.0", "v1.0.1-rc1"], "release/1.0", "v1.0.0", "v1.0.1"),
        (["v0.4.0", "v1.0.0-rc2"], "release/1.0", "v1.0.0-rc2", "v1.0.0"),
        (["0.9.3"], "release/1.0", "0.9.3", "1.0.0"),
        (["lib-v1.17.0"], "rel-1.17.3", "lib-v1.17.0", "lib-v1.17.3"),
    ],
)
def test_the_last_release_and_the_next(repo, tags, branch, last, following):
    repo.git("tag", "--delete", "v1.0.0")
    for tag, commit in zip(tags, repo.fixes.values(), strict=False):
        repo.git("tag", tag, commit)
    found = last_release(Repository.open(repo.root), repo.fixes[4])
    assert (found.name, next_release(branch, found)) == (last, following)
