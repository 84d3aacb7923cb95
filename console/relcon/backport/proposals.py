"""The pull request for a pick or a revert, filled in from the configured templates."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from relcon.backport.model import PickKind, PickOutcome, QueueItem
from relcon.config.backport import PickTemplates, fill
from relcon.errors import RelconError
from relcon.git.objects import short
from relcon.git.repository import Repository
from relcon.project import Project
from relcon.pulls.publishing import Proposal, open_pull
from relcon.text import in_words, listing, markdown, markdown_block, printable, slug

_NAMED_IN_FULL = 4
_NUMBERS_IN_A_TITLE = 10


def branch_name(project: Project, kind: PickKind, onto: str, items: Sequence[QueueItem]) -> str:
    """Name the branch. The name is stable, so that a second run finds the first one's work."""
    title = slug(items[0].bare_title)
    return fill(_templates(project, kind).branch, onto, id=_id(items), title=title, changes="")


def propose(project: Project, outcome: PickOutcome, *, draft: bool = False) -> Proposal:
    """Fill in the pull request for a pick or a revert, unless it would publish other work."""
    if not outcome.branch:
        raise RelconError(f"there is nothing to open a pull request for: {outcome.status}")
    if outcome.commit:
        require_pushed_base(Repository.of(project), outcome.onto, outcome.commit)
    proposal = _filled(project, outcome)
    proposal = replace(proposal, draft=draft or proposal.draft)
    if not (pull := open_pull(project, outcome.onto, outcome.branch)):
        return proposal
    # Work out what relcon wrote for the earlier items, to tell it from a person's edits.
    named = set(re.findall(r"#\d+|\w+", f"{pull.title} {pull.body}"))
    earlier = tuple(item for item in outcome.items if item.name in named)
    before = _filled(project, replace(outcome, items=earlier, resolved=())) if earlier else None
    return proposal.updating(pull, before or proposal)


def _filled(project: Project, outcome: PickOutcome) -> Proposal:
    settings, onto, items = project.config.backport, outcome.onto, outcome.items
    templates = _templates(project, outcome.kind)
    subject, _, explanation = outcome.message.partition("\n")
    subject = subject or (_title(items) if items else str(outcome.branch))
    title = " ".join(printable(subject).split())
    changes = "\n".join(f"- {item.name} {markdown(item.bare_title)}" for item in items)
    if explanation.strip():
        changes += "\n\n" + markdown_block(explanation.strip())
    plain = {"id": _id(items), "title": title, "changes": listing(item.name for item in items)}
    body = fill(templates.body, onto, id=plain["id"], title=markdown(title), changes=changes)
    by_hand = (f"\n\nA conflict in {markdown(p)} was resolved by hand." for p in outcome.resolved)
    return Proposal(
        branch=str(outcome.branch),
        base=onto,
        title=fill(templates.title, onto, **plain),
        body=body + "".join(by_hand),
        labels=tuple(fill(label, onto, **plain) for label in templates.labels),
        draft=settings.draft,
        tracker=settings.trackers.get(onto),
    )


def require_pushed_base(repository: Repository, onto: str, commit: str) -> None:
    """Raise if pushing `commit` would also push commits that only the local `onto` has."""
    if private := repository.unpushed(repository.fork_point(onto, commit)):
        names = listing((f"{short(each.id)} ({each.subject})" for each in private), 3)
        raise RelconError(
            f"{onto} has unpushed commits, which the pull request would include: {names}",
            f"Push {onto} first, or start a new branch from {repository.remote}/{onto}.",
        )


def _templates(project: Project, kind: PickKind) -> PickTemplates:
    return project.config.backport.pick if kind == "pick" else project.config.backport.revert


def _id(items: Sequence[QueueItem]) -> str:
    names = [item.name.removeprefix("#") for item in items]
    if len(names) <= _NAMED_IN_FULL:
        return "-".join(names)
    digest = hashlib.sha256(" ".join(names).encode()).hexdigest()[:6]
    return f"{names[0]}-and-{len(names) - 1}-more-{digest}"


def _title(items: Sequence[QueueItem]) -> str:
    """Return a title with the original numbers, by which a squashed pick is traced later."""
    if len(items) == 1:
        (item,) = items
        return f"{item.bare_title} ({item.name})" if item.pr else item.title
    if len(items) <= _NUMBERS_IN_A_TITLE and all(item.pr for item in items):
        return f"Cherry-pick {in_words(item.name for item in items)}"
    return f"Cherry-pick {len(items)} changes"
