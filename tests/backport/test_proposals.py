from relcon.backport.model import PickOutcome, QueueItem
from relcon.backport.proposals import branch_name, propose
from relcon.config.backport import fill
from relcon.project import Project
from relcon.pulls.publishing import Proposal
from support.repos import write

DROP = QueueItem(("a" * 40,), 19486, "Drop sm_90 {onto} for @team")
LOOSE = QueueItem(("b" * 40,), None, "Pin *cuDNN*")


def picked(project, *items):
    branch = branch_name(project, "pick", "rel-1.17.1", items)
    return propose(project, PickOutcome("pick", "picked", "rel-1.17.1", items, branch))


def test_one_pick_keeps_its_title_and_number(tmp_path):
    assert picked(Project.open(tmp_path), DROP) == Proposal(
        "pick/19486-to-rel-1.17.1",
        "rel-1.17.1",
        "[rel-1.17.1] Drop sm_90 {onto} for @team (#19486)",
        "Cherry-picks onto rel-1.17.1:\n\n- #19486 Drop sm_90 {onto} for @&#8203;team",
    )


def test_a_batch_names_its_members(tmp_path):
    proposal = picked(Project.open(tmp_path), DROP, LOOSE)
    assert proposal.title == "[rel-1.17.1] Cherry-pick 2 changes"
    assert proposal.body.endswith("- bbbbbbbbbb Pin \\*cuDNN\\*")
    fixes = [QueueItem(("a" * 40,), number, "Fix") for number in (1, 2, 3)]
    assert picked(Project.open(tmp_path), *fixes).title == "[rel-1.17.1] Cherry-pick #1, #2 and #3"


def test_long_batches_get_short_branch_names_of_their_own(tmp_path):
    items = [QueueItem(("a" * 40,), number, "Fix") for number in range(1, 60)]
    project = Project.open(tmp_path)
    one, other = (picked(project, *items[:-2], last).branch for last in items[-2:])
    assert one != other
    assert one.startswith("pick/1-and-57-more-")


def test_the_templates_shape_all_of_it(tmp_path):
    settings = """
        [backport]
        labels = ["release:{version}", "triage:approved"]
        draft = true
        trackers = { "rel-1.17.1" = 40 }
        [backport.pick]
        branch = "cp/{version}/{title}"
        title = "Cherry-pick {changes} for {version}"
        body = "{title}"
        labels = ["cherry-pick", "release:{version}"]
    """
    project = Project.open(write(tmp_path, {"relcon.toml": settings}))
    assert fill(project.config.backport.labels[0], "rel-1.17.1") == "release:1.17.1"
    assert str(picked(project, DROP)).splitlines()[:4] == [
        "Draft pull request: Cherry-pick #19486 for 1.17.1",
        "From cp/1.17.1/drop-sm-90-onto-for-team into rel-1.17.1",
        "Labels: cherry-pick, release:1.17.1",
        "With a comment on issue #40",
    ]


def test_a_revert_says_what_its_commit_says(tmp_path):
    message = "Partly revert the upgrade\n\nReverted: a.yml\nKept: b.yml\n"
    outcome = PickOutcome("revert", "reverted", "main", (DROP,), "undo", message=message)
    proposal = propose(Project.open(tmp_path), outcome)
    assert proposal.title == "Partly revert the upgrade"
    assert "```\nReverted: a.yml\nKept: b.yml\n```" in proposal.body


def test_a_mistyped_placeholder_is_refused(relcon, tmp_path):
    write(tmp_path, {"relcon.toml": '[backport.revert]\ntitle = "{titel}"'})
    assert "backport.revert: unknown placeholder 'titel'. Did you mean 'title'?" in relcon.refuses(
        "ci", "1"
    )
