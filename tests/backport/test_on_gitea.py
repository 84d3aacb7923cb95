"""From a label to an open pull request, with a real server making the merges."""

import pytest

from support.repos import commit, git

RELEASE = "release/1.0"
LABEL = "release:1.0"
STYLES = ("rebase", "squash", "merge")
SETTINGS = """
    [backport]
    labels = ["release:{version}"]
    trackers = { "release/1.0" = 4 }
    [backport.pick]
    labels = ["cherry-pick"]
"""


def clone(hosted, folder):
    """With no login of git's own, so that a push depends on the token."""
    git(folder.parent, "clone", hosted.url, folder.name)
    return folder


@pytest.fixture(scope="module")
def hosted(gitea_server, tmp_path_factory):
    """Pull requests 1 to 3, of two commits each, merged in three ways after an unwanted commit."""
    hosted = gitea_server.new_repository(tmp_path_factory.mktemp("merges"))
    commit(hosted.folder, "Start", {"relcon.toml": SETTINGS})
    hosted.git("branch", RELEASE)
    for style in STYLES:
        hosted.git("switch", "--create", style, "main")
        commit(hosted.folder, f"Write {style}", {style: "draft\n"})
        commit(hosted.folder, f"Test {style}", {style: "done\n", f"{style}-test": "passes\n"})
    hosted.git("switch", "main")
    commit(hosted.folder, "A feature for the next release", {"feature": "new\n"})
    hosted.push("--all")
    for name in (LABEL, "cherry-pick"):
        hosted.call("POST", "/labels", {"name": name, "color": "#000000"})
    for style in STYLES:
        hosted.merge(hosted.open_pull(style, f"Fix {style}", [LABEL]), style)
    hosted.call("POST", "/issues", {"title": "Release tracker"})
    return hosted


@pytest.mark.parametrize(
    ("number", "style", "subjects"),
    [
        (1, "rebase", ["Test rebase", "Write rebase"]),
        (2, "squash", ["Fix squash (#2)"]),
        (3, "merge", ["Test merge", "Write merge"]),
    ],
)
def test_a_labelled_pull_request_is_picked_however_it_was_merged(
    gitea, hosted, relcon, tmp_path, number, style, subjects
):
    work = clone(hosted, tmp_path)
    item = relcon.json("queue", "--onto", RELEASE)["items"][number - 1]
    assert (item["pr"], item["state"], len(item["commits"])) == (number, "clean", len(subjects))

    picked = relcon.json("pick", f"#{number}", "--onto", RELEASE, "--open-pr")
    pull = hosted.call("GET", f"/pulls/{picked['pr_url'].rpartition('/')[2]}")
    assert pull["title"] == f"[{RELEASE}] Fix {style} (#{number})"
    assert (pull["base"]["ref"], pull["head"]["sha"]) == (RELEASE, picked["commit"])
    span = f"origin/{RELEASE}..{picked['commit']}"
    assert git(work, "log", "--format=%s", span).split("\n") == subjects
    assert git(work, "diff", "--name-only", span).split() == [style, f"{style}-test"]


def test_a_second_clone_finds_the_pull_request_and_follows_its_checks(
    gitea, hosted, relcon, tmp_path
):
    pick = ("pick", "#2", "--onto", RELEASE, "--open-pr")
    clones = [clone(hosted, tmp_path / name) for name in ("first", "second")]
    first, second = (relcon.json("-C", folder, *pick) for folder in clones)
    pulls = hosted.call("GET", "/pulls?state=open")
    (pull,) = [each for each in pulls if each["title"].endswith("(#2)")]
    assert first["pr_url"] == second["pr_url"] == pull["html_url"]
    assert [label["name"] for label in pull["labels"]] == ["cherry-pick"]
    comments = hosted.call("GET", "/issues/4/comments")
    assert sum(pull["html_url"] in comment["body"] for comment in comments) == 1

    for state, status in (("pending", 1), ("success", 0)):
        hosted.call("POST", f"/statuses/{pull['head']['sha']}", {"context": "ci", "state": state})
        (checked,) = relcon.json("-C", clones[0], "ci", pull["html_url"], status=status)["pulls"]
        assert [check["result"] for check in checked["checks"]] == [state]


def matrix(*rows, timeout=240):
    body = "".join(f"  - cuda: '{cuda}'\n    runner: {runner}\n" for cuda, runner in rows)
    return f"builds:\n{body}python: '3.12'\nos: linux\ncpu: x86_64\ntimeout: {timeout}\n"


def test_only_the_removal_in_a_bot_landed_upgrade_is_reverted_and_picked(
    gitea, relcon, tmp_path, tmp_path_factory
):
    hosted = gitea.new_repository(tmp_path_factory.mktemp("upgrade"))
    old, removed, added = ("12.8", "t4"), ("12.9", "a10g"), ("13.0", "l4")
    before = {"matrix.yml": matrix(old, removed), "versions.py": 'CUDA = ["12.8", "12.9"]\n'}
    upgrade = {"matrix.yml": matrix(old, added), "versions.py": 'CUDA = ["12.8", "13.0"]\n'}
    commit(hosted.folder, "Start", before)
    hosted.git("switch", "--create", "upgrade")
    commit(hosted.folder, "Work in progress", upgrade)
    hosted.push("--all")
    hosted.open_pull("upgrade", "Add 13.0, remove 12.9")
    url = hosted.call("PATCH", "/pulls/1", {"state": "closed"})["html_url"]
    hosted.git("switch", "main")
    commit(hosted.folder, f"Add 13.0, remove 12.9\n\nPull Request resolved: {url}\n", upgrade)
    hosted.git("branch", RELEASE)
    commit(hosted.folder, "Allow slower builds", {"matrix.yml": matrix(old, added, timeout=300)})
    hosted.push("--all")
    work = clone(hosted, tmp_path)

    revert = relcon.json("revert", url, "--onto", "main", "--matching", "12.9", "--open-pr")
    on_trunk = git(work, "show", f"{revert['commit']}:matrix.yml")
    assert on_trunk == matrix(old, removed, added, timeout=300).strip()
    assert "Not reverted:" in hosted.call("GET", "/pulls/2")["body"]
    hosted.merge(2, "squash")

    assert relcon.json("pick", "#2", "--onto", RELEASE, "--open-pr")["pr_url"].endswith("/3")
    hosted.merge(3, "squash")
    (item,) = relcon.json("queue", "#2", "--onto", RELEASE, "--fetch")["items"]
    assert item["state"] == "present"
    assert git(work, "show", f"origin/{RELEASE}:matrix.yml") == matrix(old, removed, added).strip()
    assert git(work, "show", f"origin/{RELEASE}:versions.py") == 'CUDA = ["12.8", "12.9", "13.0"]'
