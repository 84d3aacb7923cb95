import pytest

from relcon.git import merging
from support.releases import PULLS, RELEASE, Releases, numbered


@pytest.fixture
def repo(tmp_path):
    return Releases(tmp_path)


@pytest.fixture
def queue(relcon):
    return lambda *arguments: relcon.json("queue", "--onto", RELEASE, *arguments)


def states(queue):
    return [(item["pr"], item["state"]) for item in queue["items"]]


@pytest.mark.parametrize("has_merge_tree", [True, False])
def test_each_pick_is_tried_after_the_last(repo, queue, monkeypatch, has_merge_tree):
    if not has_merge_tree:
        monkeypatch.setattr(merging, "_MERGE_TREE_SINCE", (99, 0))
    repo.land("First (#7)", {"a.txt": numbered(l1="one")})
    repo.land("Builds on it (#3)", {"a.txt": numbered(l1="two")})
    repo.land("Collides (#5)", {"a.txt": numbered(l1="two", l20="trunk")})
    repo.land("Follows a rename (#9)", {"b.txt": numbered(l9="nine")})
    with repo.on():
        repo.land("Diverge", {"a.txt": numbered(l20="release"), "b.txt": None, "c.txt": numbered()})
    before = repo.git("for-each-ref"), (repo.root / ".git/index").read_bytes()

    listed = queue()

    assert states(listed) == [(7, "clean"), (3, "clean"), (5, "conflict"), (9, "clean")]
    assert listed["items"][2]["why"] == "conflicts in a.txt"
    assert states(queue("#3")) == [(3, "conflict")]
    assert (repo.git("for-each-ref"), (repo.root / ".git/index").read_bytes()) == before
    assert (repo.worktrees(), repo.git("status", "--short")) == (1, "")


def test_every_signal_of_presence_is_named(repo, queue):
    landed = [repo.land(f"Change {n} (#{n})", {f"{n}.txt": f"{n}\n"}) for n in range(1, 8)]
    with repo.on():
        repo.land(f"Adapted\n\n(cherry picked from commit {landed[0][:9]})", {"1.txt": "other\n"})
        repo.land("Change 2 (#2) (#20)", {"2.txt": "other\n"})
        repo.land("Typed in again", {"3.txt": "3\n"})
        repo.land(
            f"Cherry-picks, round 1 (#21)\n\n- #4\n- {PULLS}/5\n\nThis leaves #7 for later.",
            {"4.txt": "other\n", "5.txt": "5\n", "6.txt": "6\n"},
        )

    items = queue()["items"]

    assert [item["state"] for item in items] == ["present"] * 6 + ["clean"]
    signals = ["trailer", "names the pull", "patch-id", "batch", "batch", "change nothing"]
    assert all(signal in item["why"] for signal, item in zip(signals, items, strict=False))


def test_a_batch_that_lists_a_change_without_holding_it_is_not_believed(repo, queue):
    repo.land("Fix (#4)", {"4.txt": "4\n"})
    with repo.on():
        repo.land("Backports\n\nNot yet:\n- #4", {"other.txt": "x\n"})
    assert states(queue()) == [(4, "clean")]


@pytest.mark.parametrize(
    ("message", "files", "state"),
    [
        ("Skip the test until the fix lands (#12)", {"skips": "x\n"}, "clean"),
        ("Fix crash (#12)", {"a.txt": numbered(l25="elsewhere")}, "clean"),
        ("Work around it (#12)", {"a.txt": numbered(l3="other")}, "conflict"),
        ("Indented otherwise", {"a.txt": numbered(l3="fix()")}, "conflict"),
        ("Half\n\n(cherry picked from commit FIX)", {"a.txt": numbered(l3="    fix()")}, "clean"),
        ("Renamed (#12)", {"a.txt": numbered(l3="    fix()", l4="adapted")}, "present"),
    ],
)
def test_presence_needs_evidence_in_the_content(repo, queue, message, files, state):
    extra = {"b.txt": numbered(l1="too")} if "Half" in message else {}
    fix = repo.land("Fix crash (#12)", {"a.txt": numbered(l3="    fix()")} | extra)
    with repo.on():
        repo.land(message.replace("FIX", fix), files)
    assert states(queue()) == [(12, state)]


@pytest.mark.parametrize("message", ["Fix (#1)", "Fix\n\n(cherry picked from commit FIX)"])
def test_a_claim_about_other_files_does_not_excuse_a_conflict(repo, queue, message):
    fix = repo.land("Fix (#1)", {"a.txt": numbered(l3="fix")})
    with repo.on():
        repo.land("Diverge", {"a.txt": numbered(l3="release")})
        repo.land(message.replace("FIX", fix), {"skips": "x\n"})
    assert states(queue()) == [(1, "conflict")]


@pytest.mark.parametrize(
    ("later", "state"),
    [
        (numbered(), "reverted"),
        (numbered(l20="other work"), "clean"),
        (numbered(l20="line 20\nfix"), "present"),
    ],
    ids=["undone", "lost among other edits", "moved"],
)
def test_what_became_of_a_pick_is_read_from_the_content(repo, queue, later, state):
    fix = repo.land("Fix (#1)", {"a.txt": numbered(l3="line 3\nfix")})
    with repo.on():
        repo.git("cherry-pick", "-x", fix)
        repo.land("Tidy", {"a.txt": later})
    assert states(queue()) == [(1, state)]


@pytest.mark.parametrize(
    ("message", "state"),
    [
        ("Backport the build\n\n1. **#1** - the fix", "present"),
        ("Fix, for 1.0\n\nBackports #1 onto the release.", "present"),
        (f"Backport the build\n\n{'Left out, as it is not needed: ':.<66} (#7,\n#1)", "conflict"),
    ],
    ids=["in bold", "only in the body", "in a wrapped sentence"],
)
def test_a_member_is_told_from_a_mention(repo, queue, message, state):
    repo.land("Fix (#1)", {"a.txt": numbered(l3="fix")})
    with repo.on():
        repo.land(message, {"a.txt": numbered(l3="adapted")})
    assert states(queue()) == [(1, state)]


def test_one_line_in_another_file_proves_no_pick(repo, queue):
    repo.land("Add a job (#1)", {"cleanup.yml": "timeout: 60\n"})
    repo.land("Give it longer (#2)", {"cleanup.yml": "timeout: 180\n"})
    with repo.on():
        repo.land("Backports\n\nNot these:\n- #2", {"wheels.yml": "timeout: 180\n"})
    assert states(queue("#2")) == [(2, "conflict")]


@pytest.mark.parametrize(("edited", "state"), [("c.txt", "present"), ("b.txt", "conflict")])
@pytest.mark.parametrize("message", ["Fix (#1) (#9)", "Adapted\n\n(cherry picked from commit FIX)"])
def test_an_adapted_line_is_followed_into_a_renamed_file(repo, queue, message, edited, state):
    fix = repo.land("Fix (#1)", {"a.txt": numbered(l3="fix")})
    with repo.on():
        repo.land("Rename", {"a.txt": None, "c.txt": numbered(l3="diverged")})
        repo.land(message.replace("FIX", fix), {edited: numbered(l3="adapted")})
    assert states(queue()) == [(1, state)]


@pytest.mark.parametrize(
    ("date", "edited", "state"),
    [
        ([], "a.txt", "present"),
        (["--date=2001-01-01"], "a.txt", "conflict"),
        ([], "b.txt", "conflict"),
    ],
    ids=["picked", "written at another time", "about another file"],
)
def test_a_pick_without_a_trailer_keeps_its_author_and_date(repo, queue, date, edited, state):
    fix = repo.land("Fix the crash", {"a.txt": numbered(l3="fix")})
    with repo.on():
        repo.land("Diverge", {"a.txt": numbered(l3="diverged")})
        (repo.root / edited).write_text(numbered(l3="adapted"))
        repo.git("commit", "--all", f"--reuse-message={fix}", *date)
    (item,) = queue()["items"]
    assert item["state"] == state
    assert ("same author, date and subject" in item["why"]) == (state == "present")


def test_an_author_and_date_that_two_changes_share_prove_neither(repo, queue):
    first = repo.land("Bump the version", {"a.txt": numbered(l3="2.0")})
    (repo.root / "a.txt").write_text(numbered(l3="2.0", l20="11.0"))
    repo.git("commit", "--all", f"--reuse-message={first}")
    with repo.on():
        repo.land("Diverge", {"a.txt": numbered(l20="10.1")})
        repo.git("cherry-pick", first)
    assert states(queue()) == [(None, "present"), (None, "conflict")]
    assert states(queue(repo.git("rev-parse", "HEAD"))) == [(None, "conflict")]


def test_a_pick_that_sits_elsewhere_is_not_picked_twice(repo, queue):
    fix = repo.land("Fix (#1)", {"a.txt": numbered(l3="line 3\nfix")})
    with repo.on():
        repo.land(
            f"Fix\n\n(cherry picked from commit {fix})", {"a.txt": numbered(l9="line 9\nfix")}
        )
    assert states(queue()) == [(1, "present")]


def test_a_pick_that_differs_and_an_empty_commit_say_so(repo, queue):
    repo.land("Fix (#1)", {"1.txt": "draft\nreviewed\n"})
    repo.git("commit", "--allow-empty", "--message=Landed twice (#2)")
    with repo.on():
        repo.land("Fix (#1) (#9)", {"1.txt": "draft\n"})
    differs, empty = (item["why"] for item in queue()["items"])
    assert differs.endswith("; that commit lacks 1 of its 2 new lines")
    assert empty.startswith("its commit is empty")


def test_a_merge_that_took_nothing_brings_nothing(repo, queue):
    repo.land("Fix (#1)", {"1.txt": "fix\n"})
    with repo.on():
        repo.git("merge", "--no-ff", "--strategy=ours", "main")
    assert states(queue("#1")) == [(1, "clean")]


@pytest.mark.parametrize(
    ("message", "files"),
    [
        ("Go back to the old way (#3)", {}),
        ('[CUB] Revert "Risky (#1)" (#3)', {"note": "x\n"}),
        ("Revert #1 (#3)", {"note": "x\n"}),
    ],
)
def test_a_revert_need_not_name_its_commit(repo, queue, relcon, message, files):
    risky = repo.land("Risky (#1)", {"a.txt": numbered(l1="risky")})
    repo.land("Later (#2)", {"a.txt": numbered(l1="risky", l3="later")})
    repo.land(message, {"a.txt": numbered(l3="later")} | files)
    assert states(queue("#1")) == [(1, "reverted")]
    assert "was reverted on main" in relcon.refuses("pick", "#1", "--onto", RELEASE)
    repo.git("branch", "--force", RELEASE, risky)
    assert "still holds it" in queue("#2")["warnings"][0]


@pytest.mark.parametrize("subject", ["revert: #1 and #2 (#30)", "ci: revert changes (#30)"])
@pytest.mark.parametrize("branch", ["main", RELEASE])
def test_one_revert_may_take_several_changes(repo, queue, subject, branch):
    kept = {"l9": "kept", "l20": "call()"}
    fixes = [
        repo.land("Stays (#4)", {"a.txt": numbered(**kept)}),
        repo.land("First (#1)", {"a.txt": numbered(l1="one\ncall()", **kept)}),
        repo.land("Reworks it (#2)", {"a.txt": numbered(l1="two\ncall()", **kept)}),
        repo.land("Stays too (#3)", {"b.txt": numbered(l1="three")}),
        repo.land("Replaces one (#5)", {"a.txt": numbered(l1="two\ncall()", l20="call()")}),
    ]
    with repo.on(branch):
        if branch == RELEASE:
            repo.git("cherry-pick", "-x", *fixes)
        repo.land(subject, {"a.txt": numbered(**kept)})
    listed = dict(states(queue("#1", "#2", "#3", "#4", "#5")))
    assert [number for number in listed if listed[number] == "reverted"] == [1, 2, 5]


@pytest.mark.parametrize("subject", ["Revert to torch 2.2 (#3)", "fix: revert_on_error (#3)"])
def test_a_commit_that_writes_a_third_value_reverts_nothing(repo, queue, subject):
    for title, version in [("Add (#1)", "2.1"), ("Bump (#2)", "2.3"), (subject, "2.2")]:
        repo.land(title, {"pins.txt": f"torch=={version}\n"})
    assert states(queue("#1", "#2", "#3")) == [(1, "clean"), (2, "clean"), (3, "clean")]


def test_a_revert_takes_from_a_batch_only_what_its_patch_takes(repo, queue):
    for n in (1, 2):
        repo.land(f"Fix (#{n})", {f"{n}.txt": f"fix {n}\n"})
    with repo.on():
        repo.land("Cherry-pick #1 and #2", {"1.txt": "fix 1\n", "2.txt": "fix 2\n"})
        repo.land("fix(moe): revert #1, which #2 replaces", {"1.txt": "something else\n"})
    assert states(queue()) == [(1, "reverted"), (2, "present")]


def test_a_pull_request_that_undoes_its_own_commit_is_not_reverted(repo, queue):
    trial = [("Try", {"x": "x\n"}), ("Drop it", {"x": None}), ("Fix", {"1": "1\n"})]
    _, *commits = repo.merge(4, "Fix", *trial)
    assert [(item["commits"], item["state"]) for item in queue()["items"]] == [(commits, "clean")]
    with repo.on():
        repo.git("cherry-pick", "-x", *commits)
    assert states(queue()) == [(4, "present")]


def test_a_change_from_before_the_cut_is_an_ancestor(repo, queue):
    repo.land("Early (#1)", {"1.txt": "1\n"})
    repo.git("branch", "--force", RELEASE)
    assert "ancestor" in queue("#1")["items"][0]["why"]


def test_a_pick_that_was_reverted_and_restored(repo, queue):
    fix = repo.land("Fix (#1)", {"1.txt": "1\n"})
    with repo.on():
        repo.git("cherry-pick", "-x", fix)
        undo = repo.revert("HEAD")
    (item,) = queue()["items"]
    assert (item["state"], item["why"]) == ("reverted", f"reverted on {RELEASE} by {undo[:10]}")

    with repo.on():
        repo.revert("HEAD")
    assert states(queue()) == [(1, "present")]


def test_reverting_a_squashed_batch_takes_all_its_members(repo, queue):
    fixes = [repo.land(f"Fix (#{n})", {f"{n}.txt": "x\n"}) for n in (1, 2)]
    trailers = "".join(f"\n(cherry picked from commit {fix})" for fix in fixes)
    with repo.on():
        repo.land(f"Round 1\n{trailers}", {"1.txt": "x\n", "2.txt": "x\n"})
        repo.revert("HEAD")
    assert states(queue()) == [(1, "reverted"), (2, "reverted")]


def test_a_revert_may_name_only_the_pull_request_of_the_pick(repo, queue):
    repo.land("Fix (#1)", {"1.txt": "1\n"})
    with repo.on():
        repo.land("Fix (#1) (#20)", {"1.txt": "adapted\n"})
        repo.land('Revert "Fix (#1)" (#21)\n\nReverts acme/kernels#20', {"1.txt": None})
    assert states(queue()) == [(1, "reverted")]


def test_a_change_and_its_revert_on_trunk_cancel_out(repo, queue):
    repo.revert(repo.land("Risky (#1)", {"a.txt": numbered(l1="risky")}))
    listed = queue()
    assert (states(listed), listed["warnings"]) == ([(1, "reverted"), (None, "reverted")], [])


@pytest.mark.parametrize("held_by", ["the cut", "a pick"])
def test_it_warns_of_what_trunk_reverted_and_the_release_holds(repo, queue, relcon, held_by):
    risky = repo.land("Risky (#1)", {"a.txt": numbered(l1="risky")})
    with repo.on():
        repo.git(*(["merge", risky] if held_by == "the cut" else ["cherry-pick", "-x", risky]))
    undo = repo.revert(risky)
    repo.land("Unrelated (#2)", {"2.txt": "2\n"})

    warning = (
        f"main reverted {risky[:10]} (Risky (#1)) in {undo[:10]}, but {RELEASE} still holds it"
    )
    assert queue("#2")["warnings"] == [warning]
    the_revert = queue()["items"][-2]
    assert (the_revert["state"], the_revert["warning"]) == ("clean", warning)
    assert relcon("queue", "--onto", RELEASE, "--strict").status == 1

    with repo.on():
        repo.git("cherry-pick", "-x", undo)
    assert queue("#2")["warnings"] == []


def test_a_bot_lands_reverts_and_relands(repo, queue):
    first = repo.land(f"Speed up\n\nPull Request resolved: {PULLS}/1619", {"s.txt": "wrong\n"})
    repo.land(f"Other\n\nPull Request resolved: {PULLS}/16191", {"o.txt": "o\n"})
    repo.land(f'Revert "Speed up"\n\nReverted {PULLS}/1619 on behalf of oncall', {"s.txt": None})
    (item,) = queue(f"{PULLS}/1619")["items"]
    assert (item["commits"], item["state"]) == ([first], "reverted")

    again = repo.land(f"Speed up\n\nPull Request resolved: {PULLS}/1619", {"s.txt": "right\n"})
    (item,) = queue("#1619")["items"]
    assert (item["commits"], item["state"]) == ([again], "clean")


def test_a_pick_of_the_first_landing_does_not_pass_for_the_reland(repo, queue):
    first = repo.land("Speed up (#1)", {"s.txt": "wrong\n"})
    with repo.on():
        repo.git("cherry-pick", "-x", first)
    repo.revert(first)
    repo.land("Speed up (#1)", {"s.txt": "right\n"})
    listed = queue("#1")
    assert states(listed) == [(1, "conflict")]
    assert "still holds it" in listed["warnings"][0]


def test_a_revert_of_the_revert_stands_for_the_pull_request(repo, queue):
    again = repo.revert(repo.revert(repo.land("Fix (#1)", {"1.txt": "1\n"})))
    assert queue("#1")["items"][0]["commits"] == [again]
    assert [item["state"] for item in queue()["items"]] == ["reverted", "reverted", "clean"]


def test_a_merge_stands_for_its_commits(repo, queue):
    merge, *commits = repo.merge(4, "Add two", ("One", {"1": "1\n"}), ("Two", {"1": "2\n"}))
    (item,) = queue()["items"]
    assert (item["commits"], item["pr"], item["title"]) == (commits, 4, "Add two")

    with repo.on():
        repo.land("Both at once", {"1": "2\n", "more": "x\n"})
    assert states(queue()) == [(4, "present")]

    repo.revert("--mainline=1", merge)
    repo.git("branch", "--force", RELEASE, repo.cut)
    assert states(queue("#4")) == [(4, "reverted")]


def test_a_merge_with_edits_of_its_own_is_kept_whole(repo, queue):
    repo.merge(4, "Add", ("One", {"a.txt": numbered(l1="one")}))
    (repo.root / "a.txt").write_text(numbered(l1="mended while merging"))
    repo.git("commit", "--amend", "--all", "--no-edit")
    assert queue()["items"][0]["commits"] == [repo.git("rev-parse", "HEAD")]


def test_labels_without_a_token_fall_back_to_git_and_say_so(repo, queue, relcon):
    repo.land("Fix (#1)", {"relcon.toml": '[backport]\nlabels = ["release:{version}"]\n'})
    listed = queue()
    assert states(listed) == [(1, "clean")]
    assert "labels and milestones cannot be read" in listed["warnings"][0]
    assert "GitHub" in relcon.refuses("queue", "--onto", RELEASE, "--label", "x")


def test_unknown_branches_and_trunk_itself_are_refused(repo, relcon):
    assert f"Did you mean '{RELEASE}'?" in relcon.refuses("queue", "--onto", "release/1.O")
    assert "no trunk to compare main with" in relcon.refuses("queue", "--onto", "main")
