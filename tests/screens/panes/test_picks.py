import threading
from contextlib import nullcontext

import pytest

from relcon.backport import picking
from relcon.changes import Change, FileEdit
from relcon.git.edits import commit_change
from relcon.git.repository import Repository
from support.console import console
from support.releases import Releases, numbered
from support.repos import commit, git, write

RELEASE = "release/1.0"
MATRIX = "builds:\n  - cuda: '12.8'\n  - cuda: '{}'\n    runner: {}\n"


@pytest.fixture
def work(tmp_path):
    """A clone whose release branch was cut after an upgrade, and has since pinned its archs."""
    root = tmp_path / "kernels"
    commit(root, "Start", {"archs": "80\n", "matrix.yml": MATRIX.format("12.9", "t4")})
    upgrade = {"matrix.yml": MATRIX.format("13.0", "l4"), "notes": "13.0 is here\n"}
    commit(root, "Add 13.0, remove 12.9 (#1)", upgrade)
    git(root, "switch", "--create", RELEASE)
    commit(root, "Pin the archs", {"archs": "80;86\n"})
    git(root, "switch", "main")
    for number, title in enumerate(["Fix [/b] gemm", "Add a feature", "Fix conv", "Fix norm"], 2):
        commit(root, f"{title} (#{number})", {f"{number}.cu": f"// {title}\n"})
    commit(root, "Add sm_90 (#6)", {"archs": "80;90\n"})
    git(root, "clone", "--bare", ".", tmp_path / "origin.git")
    git(root, "remote", "add", "origin", tmp_path / "origin.git")
    git(root, "fetch")
    return root


@pytest.fixture
def hosted(work, github):
    github.origin = work.parent / "origin.git"
    write(work, {"relcon.toml": '[backport]\nlabels = ["release:{version}", "approved"]'})
    for number in (2, 3, 4, 5):
        landed, title = git(work, "log", "-1", f"--grep=#{number}", "--format=%H %s").split(" ", 1)
        labels = ["release:1.0", "approved"][: 1 + (number != 3)]
        github.add_pull(number, title[:-5], labels=labels, merged_as=landed)
    return work


def pushed(work, revision):
    return git(work.parent / "origin.git", "log", "--format=%s", f"{RELEASE}..{revision}").split(
        "\n"
    )


async def test_three_approved_pull_requests_become_an_open_one_in_ten_keys_or_fewer(hosted, github):
    keys = ["5", "space", "space", "space", "C", "y", "P", "y"]
    async with console(hosted, size=(80, 24)) as user:
        await user.press(*keys)
        (pull,) = github.opened
        user.sees("Fix [/b] gemm", "#6 [release/1.0] Cherry-pick #2, #4 and #5", github.pull_url(6))
        assert "Add a feature" not in user.screen
        await user.press("P")
        user.sees(f"Nothing is new since {github.pull_url(6)}")
    assert len(keys) <= 10
    assert (pull.base, pull.draft) == (RELEASE, False)
    assert pushed(hosted, pull.head) == ["Fix norm (#5)", "Fix conv (#4)", "Fix [/b] gemm (#2)"]


async def test_one_each_as_a_draft_on_another_base_after_a_failure(hosted, github):
    git(hosted, "push", "origin", f"{RELEASE}:refs/heads/stacked")
    github.fail("POST .*/pulls", 502)
    async with console(hosted) as user:
        await user.press("5", "space", "space", "E", "y", "P", "d", "B", "end", "enter", "e")
        await user.type("Conv")
        user.sees("Draft pull request: Conv", "into stacked", "+// Fix conv")
        await user.press("y")
        user.sees("Not published", "answered 502")
        await user.press("y", "P", "y")
    assert [(pull.title, pull.base, pull.draft) for pull in github.opened] == [
        ("Conv", "stacked", True),
        ("[release/1.0] Fix [/b] gemm (#2)", RELEASE, False),
    ]


async def test_from_git_alone_the_queue_is_trunk_with_a_preview(work):
    async with console(work) as user:
        await user.press("5")
        user.sees("Add a feature", "✓ clean", "✗ conflict", "+// Fix [/b] gemm")
        await user.press("G")
        user.sees("conflicts in archs", "+80;90")
        await user.press("g", "C", "y", "P")
        user.sees("so this only pushes")
        await user.press("y")
        user.sees("↑ pushed", "That remote is not on GitHub")
    assert pushed(work, "pick/2-to-release/1.0") == ["Fix [/b] gemm (#2)"]


async def test_a_conflict_names_what_it_needs_first(work):
    commit(work, "Rework conv (#7)", {"4.cu": "// Reworked\n"})
    async with console(work) as user:
        await user.press("5", "a")
        await user.type("#7")
        user.sees("conflicts in 4.cu", "A simulation confirms", "#4")


async def test_a_commit_that_relcon_just_made_is_offered_first(work):
    change, base = (
        Change("", (FileEdit("old-archs", None, b"60\n"),)),
        git(work, "rev-parse", "main"),
    )
    commit_change(Repository.open(work), "drop-sm-50", base, change, "Drop sm_50", update=False)
    async with console(work) as user:
        await user.press("5")
        user.sees("from drop-sm-50; applies cleanly")
        await user.press("C", "y", "r")
        assert user.screen.count("↑ to push   Drop sm_50") == 1
    assert git(work, "log", "-1", "--format=%s", "--branches=pick") == "Drop sm_50"


async def test_any_reference_can_be_named(work):
    git(work, "switch", "--create", "topic")
    commit(work, "An unmerged fix", {"topic": "x"})
    async with console(work) as user:
        await user.press("5", "a")
        await user.type("--all")
        user.sees("names no commit here")
        assert user.app.focused.value == "--all"
        await user.type("topic, #4")
        await user.press("C")
        user.sees("#4  Fix conv", "An unmerged fix")


async def test_a_conflict_outlasts_the_console_and_is_resolved_in_the_editor(work, monkeypatch):
    async with console(work) as user:
        await user.press("5", "G", "C")
        user.sees("It will stop at a conflict in archs")
        await user.press("y")
        user.sees("✗ archs:1", "o Ours", "ours   80;86", "theirs 80;90", "No unpicked commit")
    monkeypatch.setenv("VISUAL", """sh -c 'echo "80;86;90" > "$2"' editor""")
    async with console(work) as user:
        monkeypatch.setattr(user.app, "suspend", nullcontext)  # There is no terminal to hand over.
        await user.press("5", "c")
        user.sees("To be resolved: archs", "o Ours")
        await user.press("e", "m")
        user.sees("Every conflict is resolved", "+80;86;90")
        await user.press("c")
        user.sees("↑ to push")
        assert "Conflict in" not in user.screen
    assert git(work, "show", "pick/6-to-release/1.0:archs") == "80;86;90"


async def test_a_conflict_can_be_skipped_or_aborted(work):
    async with console(work) as user:
        await user.press("5", "G", "C", "y", "A", "y")
        user.sees("No branch was made: it is aborted")
        await user.press("space", "g", "space", "C", "y", "s", "y", "P", "y")
    assert pushed(work, "pick/2-6-to-release/1.0") == ["Fix [/b] gemm (#2)"]
    assert len(git(work, "worktree", "list").splitlines()) == 1


async def test_the_lines_that_name_a_version_are_reverted_and_that_revert_is_picked(work):
    async with console(work) as user:
        await user.press("5", "v", "G", "k", "t", "enter", "m")
        await user.type("12.9")
        user.sees("Revert #1 on main", "Not reverted:", "+  - cuda: '12.9'")
        await user.press("y", "C", "y")
    matrix = git(work, "show", git(work, "branch", "--list", "pick/*").strip() + ":matrix.yml")
    assert "12.9" in matrix
    assert "13.0" in matrix


async def test_chosen_lines_and_hunks_are_reverted(work):
    async with console(work, size=(80, 24)) as user:
        await user.press("5", "v", "G", "k", "t", "j", "enter")
        user.sees("Revert #1 on release/1.0", "all of it is reverted")
        await user.press("n", "j", "j", "j", "j", "space", "j", "space", "n", "space")
        user.sees("3 changes will be reverted", "[-]  matrix.yml", "[x]  notes")
        await user.press("enter", "y")
    branch = git(work, "branch", "--list", "revert/*").strip()
    assert git(work, "show", f"{branch}:matrix.yml") == MATRIX.format("13.0", "t4").strip()
    assert git(work, "ls-tree", "--name-only", branch).split() == ["archs", "matrix.yml"]


async def test_checks_are_shown_and_one_key_explains_a_failure(hosted, github, monkeypatch):
    monkeypatch.setattr("relcon_screens.panes.picks.pane._CI_SECONDS", 0.5)
    for number, conclusion in ((7, "failure"), (8, None)):
        github.add_pull(number, f"Pick {number}", base=RELEASE, head=f"pick-{number}")
        github.add_check(number, "lint", "success")
        log = b"ld: final link failed: No space left on device\n"
        github.add_check(number, "wheel", conclusion, log=log)
    async with console(hosted) as user:
        await user.press("5", "tab")
        user.sees("▲ CI pending  #8", "✗ CI failed   #7", "wheel: in_progress")
        await user.press("l")
        user.sees("Why #7 failed", "No space left on device", "wheel, line 1")
        await user.press("escape")
        github.pulls[8].checks.clear()
        github.add_check(8, "wheel", "success")
        await user.awaits("✓ CI passed  #8")


async def test_an_open_pull_request_is_updated_on_its_base_after_a_confirmation(hosted, github):
    async with console(hosted) as user:
        await user.press("5", "C", "y", "P", "y")
        git(hosted, "switch", RELEASE)
        moved = commit(hosted, "Bump the version", {"version": "1.0.1"})
        git(hosted, "push", "origin", RELEASE)
        await user.press("U", "y", "P", "y")
        user.sees("These commits of yours would be replaced", "Fix [/b] gemm")
        await user.press("y")
        user.sees("Updated pull request")
    (pull,) = github.opened
    assert git(github.origin, "rev-parse", f"{pull.head}^") == moved


async def test_the_wait_for_a_rate_limit_can_be_cancelled(hosted, github):
    github.fail("GET .*/issues", 429, headers={"Retry-After": 3600})
    async with console(hosted) as user:
        await user.pilot.press("5")
        await user.awaits("Waiting for GitHub's rate limit")
        await user.press("x")
        user.sees("Stopped. Press r")
        await user.press("r")
        user.sees("Fix conv")


async def test_outside_a_repository_it_says_so(tmp_path):
    async with console(tmp_path) as user:
        await user.press("5", "C", "t", "P", "c", "l", "U", "o")
        user.sees("is not in a git", "Press r to try again")


async def test_hunks_take_sides_with_undo_and_the_result_is_shown(tmp_path):
    repo = Releases(tmp_path)
    repo.land("Fix (#1)", {"a.txt": numbered(l3="T1", l15="T2", l27="T3")})
    with repo.on():
        repo.land("Diverge", {"a.txt": numbered(l3="R1", l15="R2", l27="R3")})
    async with console(tmp_path, size=(80, 24)) as user:
        await user.press("5", "C", "y", "t", "u")
        user.sees("1 of 3", "ours   R1", "theirs T1")
        await user.press("P")
        user.sees("First resolve the conflict")
        user.burst("o", "t", "b")
        await user.awaits("Every conflict is resolved")
        await user.press("c")
    assert repo.read("pick/1-to-release/1.0", "a.txt") == numbered(l3="R1", l15="T2", l27="R3\nT3")


async def test_one_key_adds_the_prerequisite(work):
    commit(work, "Rework conv (#7)", {"4.cu": "// Reworked\n"})
    async with console(work) as user:
        await user.press("5", "G", "C", "y")
        user.sees("p Prerequisite")
        await user.press("p", "y")
    assert git(work, "log", "--format=%s", f"{RELEASE}..pick/7-to-release/1.0").split("\n") == [
        "Rework conv (#7)",
        "Fix conv (#4)",
    ]


async def test_ranges_are_marked_and_a_branch_is_deleted_and_restored(work):
    async with console(work) as user:
        await user.press("5", "asterisk")
        assert user.screen.count("[x]") == 5
        await user.press("asterisk", "space", "j", "V", "C", "y")
    async with console(work, size=(160, 45)) as user:
        await user.press("5", "tab", "d")
        assert not git(work, "branch", "--list", "pick/*")
        await user.press("u")
        user.sees("↑ to push  pick/2-3-4-to-release/1.0")


async def test_a_push_waits_for_the_running_pick(work, monkeypatch):
    may_end, run = threading.Event(), picking.run
    async with console(work) as user:
        await user.press("5", "C", "y", "j", "C")
        monkeypatch.setattr(picking, "run", lambda *both: may_end.wait() and run(*both))
        user.burst("y")
        await user.awaits("Add a feature  ")
        user.burst("P")
        await user.pilot.pause()
        may_end.set()
        await user.awaits("From pick/3-to-release/1.0 into")


async def test_a_merged_pull_request_leaves_by_itself(hosted, github, monkeypatch):
    monkeypatch.setattr("relcon_screens.panes.picks.pane._CI_SECONDS", 0.5)
    async with console(hosted) as user:
        await user.press("5", "C", "y", "P", "y", "tab", "w")
        await user.type("Round one")
        await user.press("ctrl+s")
        user.sees("in #6, no CI", "#6 Round one")
        (pull,) = github.opened
        git(github.origin, "branch", "--force", RELEASE, pull.head)
        pull.merged_as = git(github.origin, "rev-parse", RELEASE)
        await user.awaits("= present")
        await user.settle()
        assert "Round one" not in user.screen
        await user.press("h")
        assert "= present" not in user.screen


async def test_warnings_are_counted_and_an_open_pull_request_has_a_row(hosted, github):
    github.add_pull(9, "Still in review", labels=["release:1.0", "approved"])
    for change in git(hosted, "rev-list", "--reverse", "main~2", f"^{RELEASE}").split():
        git(hosted, "switch", RELEASE)
        git(hosted, "cherry-pick", "-x", change)
        git(hosted, "switch", "main")
        git(hosted, "revert", "--no-edit", change)
    async with console(hosted) as user:
        await user.press("5")
        user.sees("▲ open on main  Still in review", "+1 more")
        await user.press("W")
        assert user.screen.count("main reverted") == 3
