"""The team's decisions to leave a change out of a release, which the configuration records."""

from collections.abc import Sequence

from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem, Unlanded
from relcon.changes import Change, FileEdit, content
from relcon.config.backport import Declined
from relcon.config.editing import with_declined
from relcon.config.loading import FILE_NAME, find_config
from relcon.errors import RelconError
from relcon.project import Project
from relcon.text import in_words, printable

Candidate = QueueItem | Unlanded
"""A change that a release may want."""


def decision(project: Project, onto: str, item: Candidate) -> Declined | None:
    """Return the decision to leave the item out of `onto`, if there is one."""
    commits = [*item.commits, item.merge or ""] if isinstance(item, QueueItem) else []
    for each in project.config.backport.declined:
        is_named = each.change == item.name or any(id.startswith(each.change) for id in commits)
        if is_named and each.onto == onto:
            return each
    return None


def plan_decline(project: Project, onto: str, items: Sequence[Candidate], why: str) -> Change:
    """Plan the edit that records the decision. It replaces an earlier one."""
    if not (why := " ".join(printable(why).split())):
        raise RelconError("a change is declined only with a reason")
    added = [Declined(item.name, onto, why) for item in items]
    return _edit(project, "Decline", onto, items, added)


def plan_accept(project: Project, onto: str, items: Sequence[Candidate]) -> Change:
    """Plan the edit that takes the decision back."""
    if unknown := [item.name for item in items if not decision(project, onto, item)]:
        raise RelconError(f"nobody declined {in_words(unknown)} for {onto}")
    return _edit(project, "No longer decline", onto, items, [])


def declining_commits(pair: BranchPair) -> set[str]:
    """Return the commits of trunk that only record decisions, which no release needs."""
    if not (pair.project.config.backport.declined and (file := find_config(pair.project.root))):
        return set()
    ids = pair.objects.touching(pair.trunk.commit, pair.onto.commit, [str(file)])
    return {
        id
        for id, patch in pair.history.patches(ids).items()
        if len(patch.files) == 1
        and any(b"backport.declined" in line for line in patch.after + patch.before)
    }


def _edit(
    project: Project, verb: str, onto: str, items: Sequence[Candidate], added: Sequence[Declined]
) -> Change:
    file = find_config(project.root) or project.root / FILE_NAME
    before = content(file)
    earlier = [each for item in items if (each := decision(project, onto, item))]
    after = before if earlier == added else with_declined(before or b"", earlier, added)
    edits = (FileEdit(file.name, before, after),) if after != before else ()
    return Change(f"{verb} {in_words(item.name for item in items)} for {onto}", edits)
