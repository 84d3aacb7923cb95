"""From a label to an open pull request, with a real server making the merges."""

import pytest

from support.repos import commit, git

RELEASE = "release/1.0"
LABEL = "release:1.0"
SETTINGS = """
    [backport]
    labels = ["release:{version}"]
    trackers = { "release/1.0" = 1 }
    [backport.pick]
    labels = ["cherry-pick"]
"""


def start(gitea, files):
    commit(gitea.folder, "Start", {"relcon.toml": SETTINGS, **files})
    gitea.git("push", gitea.url, "main")
    gitea.call("POST", "/issues", {"title": "Release tracker"})
    for name in (LABEL, "cherry-pick"):
        gitea.call("POST", "/labels", {"name": name, "color": "#000000"})


def cut_the_release(gitea):
    gitea.git("push", gitea.url, "main", f"main:{RELEASE}")


def clone(gitea, monkeypatch):
    """With no login of git's own, so that the push depends on the token."""
    git(gitea.folder.parent, "clone", gitea.url, "releng")
    monkeypatch.chdir(gitea.folder.parent / "releng")


def merged_release(gitea, pr_url):
    gitea.merge(int(pr_url.rpartition("/")[2]), "squash")
    gitea.git("fetch", gitea.url, RELEASE)
    gitea.git("switch", "--detach", "FETCH_HEAD")
    return {path.name: path.read_text() for path in gitea.folder.glob("[!.]*")}


@pytest.mark.parametrize(
    ("style", "subjects"),
    [
        ("squash", ["Fix the wheel (#2)"]),
        ("rebase", ["Drop sm_90", "Say so in the notes"]),
        ("merge", ["Drop sm_90", "Say so in the notes"]),
    ],
)
def test_a_labelled_pull_request_is_picked_however_it_was_merged(
    gitea, relcon, monkeypatch, style, subjects
):
    start(gitea, {"archs": "80;90\n"})
    cut_the_release(gitea)
    gitea.git("switch", "--create", "fix")
    commit(gitea.folder, "Drop sm_90", {"archs": "80\n"})
    commit(gitea.folder, "Say so in the notes", {"notes": "No sm_90\n"})
    gitea.git("switch", "main")
    commit(gitea.folder, "A feature for the next release", {"feature": "new\n"})
    gitea.git("push", gitea.url, "main")
    gitea.merge(gitea.open_pull("fix", "Fix the wheel", [LABEL]), style)
    clone(gitea, monkeypatch)

    (item,) = relcon.json("queue", "--onto", RELEASE)["items"]
    assert (item["pr"], item["state"]) == (2, "clean")
    assert (
        git(".", "log", "--no-walk=unsorted", "--format=%s", *item["commits"]).split("\n")
        == subjects
    )

    first, again = (relcon.json("pick", "#2", "--onto", RELEASE, "--open-pr") for _ in range(2))
    (pull,) = gitea.call("GET", "/pulls?state=open")
    assert first["pr_url"] == again["pr_url"] == pull["html_url"]
    assert (pull["title"], pull["base"]["ref"]) == ("[release/1.0] Fix the wheel (#2)", RELEASE)
    assert [label["name"] for label in pull["labels"]] == ["cherry-pick"]
    (comment,) = gitea.call("GET", "/issues/1/comments")
    assert pull["html_url"] in comment["body"]

    for state, status in (("pending", 1), ("success", 0)):
        gitea.call("POST", f"/statuses/{first['commit']}", {"context": "wheel", "state": state})
        (checked,) = relcon.json("ci", "--onto", RELEASE, status=status)["pulls"]
        assert [check["result"] for check in checked["checks"]] == [state]

    files = merged_release(gitea, pull["html_url"])
    assert (files["archs"], files["notes"], files.get("feature")) == ("80\n", "No sm_90\n", None)
    assert relcon.json("queue", "--onto", RELEASE, "--fetch")["items"][0]["state"] == "present"


def matrix(*rows, timeout=240):
    body = "".join(f"  - cuda: '{cuda}'\n    runner: {runner}\n" for cuda, runner in rows)
    return f"builds:\n{body}python: '3.12'\nos: linux\ncpu: x86_64\ntimeout: {timeout}\n"


def test_only_the_removal_in_a_bot_landed_upgrade_is_reverted_and_picked(
    gitea, relcon, monkeypatch
):
    old, removed, added = ("12.8", "t4"), ("12.9", "a10g"), ("13.0", "l4")
    start(gitea, {"matrix.yml": matrix(old, removed), "versions.py": 'CUDA = ["12.8", "12.9"]\n'})
    upgrade = {"matrix.yml": matrix(old, added), "versions.py": 'CUDA = ["12.8", "13.0"]\n'}
    gitea.git("switch", "--create", "upgrade")
    commit(gitea.folder, "Work in progress", upgrade)
    number = gitea.open_pull("upgrade", "Add 13.0, remove 12.9")
    gitea.git("switch", "main")
    url = gitea.call("PATCH", f"/pulls/{number}", {"state": "closed"})["html_url"]
    commit(gitea.folder, f"Add 13.0, remove 12.9\n\nPull Request resolved: {url}\n", upgrade)
    cut_the_release(gitea)
    commit(gitea.folder, "Allow slower builds", {"matrix.yml": matrix(old, added, timeout=300)})
    gitea.git("push", gitea.url, "main")
    clone(gitea, monkeypatch)

    revert = relcon.json("revert", url, "--onto", "main", "--matching", "12.9", "--open-pr")
    on_trunk = git(".", "show", f"{revert['commit']}:matrix.yml")
    assert on_trunk == matrix(old, removed, added, timeout=300).strip()
    assert "Not reverted:" in gitea.call("GET", f"/pulls/{number + 1}")["body"]
    gitea.merge(number + 1, "squash")

    pick = relcon.json("pick", revert["pr_url"], "--onto", RELEASE, "--open-pr")
    files = merged_release(gitea, pick["pr_url"])
    assert files["matrix.yml"] == matrix(old, removed, added)
    assert files["versions.py"] == 'CUDA = ["12.8", "12.9", "13.0"]\n'
