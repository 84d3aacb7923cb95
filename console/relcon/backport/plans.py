"""Plans a pick. The preview, `--dry-run` and the run all use the same plan."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from relcon import activity
from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.declining import decision
from relcon.backport.model import PickKind, PickOutcome, QueueItem, Status
from relcon.backport.origins import by_pull_request, picked_items
from relcon.backport.pending import PendingPick, open_pulls, pending_picks, pick_with
from relcon.backport.presence import Presence
from relcon.backport.proposals import branch_name
from relcon.backport.references import find_items, in_landing_order, is_pull, reverted_on_trunk
from relcon.errors import RelconError
from relcon.git.diffs import patch_text
from relcon.git.objects import Author, Commit
from relcon.git.repository import Repository
from relcon.github.location import pull_number

_ADDED_TRAILER = re.compile(r"\n(?:Signed-off-by|Resolved-by-hand): ")


@dataclass(frozen=True)
class PlannedCommit:
    """One commit to make: the difference of `source` from its first parent, under `message`."""

    source: str
    message: str
    author: Author | None = None
    """None if the user is the author."""
    item: int | None = None
    """Its place in the plan's items."""

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def key(self) -> str:
        """Identifies the step. The commit that an earlier run made for it has the same key."""
        sources = messages.picked_from(self.message)
        return sources[-1] if sources else _ADDED_TRAILER.split(self.message)[0].strip()


@dataclass(frozen=True)
class PublishOptions:
    """What to do with the branch. Saved at a conflict, for the run that finishes the job."""

    open_pr: bool = False
    draft: bool = False
    update: bool = False
    force: bool = False
    """Push even if the checks find new errors."""
    title: str = ""
    body: str = ""
    """With `title`, the pull request's text in place of the template's."""

    def __or__(self, other: "PublishOptions") -> "PublishOptions":
        return replace(self, **{name: value for name, value in vars(other).items() if value})


@dataclass(frozen=True)
class PickPlan:
    """The commits to make for a pick or a revert. Its fields are stored in `job.json`."""

    kind: PickKind
    onto: str
    base: str
    """The commit of `onto` that the work starts from."""
    branch: str
    items: tuple[QueueItem, ...]
    steps: tuple[PlannedCommit, ...]
    notes: tuple[str, ...] = ()
    wishes: PublishOptions = field(default_factory=PublishOptions)
    joins: str | None = None
    """The tip of the existing branch that the steps are added to."""

    def outcome(self, status: Status, carried: Sequence[PlannedCommit] = ()) -> PickOutcome:
        """Describe the result, with the items of the steps in `carried`, or else with all."""
        places = {step.item for step in carried}
        items = tuple(item for place, item in enumerate(self.items) if place in places)
        message = self.steps[0].message if self.kind == "revert" and self.steps else ""
        return PickOutcome(
            self.kind,
            status,
            self.onto,
            items or self.items,
            message=message,
            notes=self.notes,
            resolved=messages.resolved_files(step.message for step in carried),
        )

    @property
    def success(self) -> Status:
        return "picked" if self.kind == "pick" else "reverted"


def items_to_pick(pair: BranchPair, references: Sequence[str]) -> list[QueueItem]:
    """Resolve references, refusing a pull request that was declined, or reverted on trunk."""
    items = find_items(pair, references)
    numbers = {pull_number(pair.project, each) for each in references if is_pull(each)}
    for item in (each for each in items if each.pr in numbers):
        if why := reverted_on_trunk(pair, item):
            ids = " ".join(item.commits)
            raise RelconError(f"{item.name} was {why}", f"To pick it anyway, name {ids}.")
        if declined := decision(pair.project, pair.onto.name, item):
            raise RelconError(
                f"{item.name} was declined for {declined.onto}: {declined.why.rstrip('.')}",
                "`relcon decline --undo` takes that back.",
            )
    return items


def plan_pick(
    pair: BranchPair,
    items: Sequence[QueueItem],
    into: str | None = None,
    *,
    again: bool = False,
    to_publish: bool = False,
) -> PickPlan:
    """Plan one branch that carries what `pair.onto` lacks of the items, in landing order.

    `into` names the branch, which gains the items if it is a pick or has an open pull request.
    What another open pull request carries is left out, unless `again` is set. With
    `to_publish`, it is an error if GitHub does not tell.
    """
    notes, picks = [], []
    try:
        picks = pending_picks(pair, open_pulls(pair)) if pair.hub else []
    except RelconError as error:
        if to_publish:
            raise
        notes.append(f"it is unknown whether an open pull request has these changes: {error}")
    items = in_landing_order(pair, items)
    joined = _named_branch(pair, picks, into) if into else _same_batch(pair, picks, items)
    tip = _newest_tip(pair, joined) if joined else pair.onto.commit
    held = [item for item in items if joined and joined.carries(item)]
    held = by_pull_request([*picked_items(pair, pair.commits_beyond(tip)), *held])
    presence = Presence(pair, items)
    tree = pair.history[tip].tree
    judged, steps = list(held), []
    for done, item in enumerate(items):
        activity.progress("Trying picks", done, len(items), "items")
        if item.name in (each.name for each in held):
            notes.append(f"{item.name} is already in {joined}")
            continue
        trial, other = presence.try_pick(item, tree), None if again else pick_with(picks, item)
        if trial.item.state == "present":
            notes.append(f"{item.name} is already on {pair.onto.name}: {trial.item.why}")
        elif other:
            notes.append(f"{item.name} is already in {other}")
        elif declined := decision(pair.project, pair.onto.name, item):
            notes.append(f"{item.name} is left out, since it was declined: {declined.why}")
        else:
            tree = trial.tree
            steps += pick_steps(pair, item, trial.status.missing, len(judged))
            judged.append(trial.item)
            if trial.status.was_reverted:
                notes.append(f"{item.name} was {trial.status.why}")
        if why := reverted_on_trunk(pair, item):
            notes.append(f"{item.name} was {why}")
    plan = new_plan(pair, "pick", judged or items, steps, notes)
    if joined:
        return replace(plan, branch=str(joined.branch), joins=tip)
    return replace(plan, branch=into or plan.branch)


def pick_steps(
    pair: BranchPair, item: QueueItem, commits: Sequence[Commit], place: int
) -> list[PlannedCommit]:
    """Return the steps that pick these commits of an item. `place` is its index in the plan."""
    history, steps = pair.history, []
    for commit in commits:
        is_traceable = history.reader.pull(history.landing_of(commit)) == item.pr
        message = messages.pick_message(commit, None if is_traceable else item.pr, item.title)
        steps.append(PlannedCommit(commit.id, message, commit.author, place))
    return steps


def _named_branch(pair: BranchPair, picks: Sequence[PendingPick], name: str) -> PendingPick | None:
    """Return what a branch holds, if it has an open pull request or is a pick for `pair.onto`."""
    if pick := next((each for each in picks if each.branch == name), None):
        if not pick.commits:
            raise RelconError(f"{name} could not be fetched", "Run `git fetch`.")
        return pick
    branch = pair.repository.find_branch(name)
    commits = pair.commits_beyond(branch.commit) if branch else []
    is_pick = commits and all(messages.picked_from(commit.message) for commit in commits)
    is_long_lived = pair.repository.is_release(name) or name == pair.trunk.name
    return PendingPick(pair, name, commits) if is_pick and not is_long_lived else None


def _same_batch(
    pair: BranchPair, picks: Sequence[PendingPick], items: Sequence[QueueItem]
) -> PendingPick | None:
    """Return the open pull request that an earlier run made of all or some of these items."""
    own = {branch.name for branch in pair.repository.own_branches()}
    for pick in picks:
        held = picked_items(pair, pick.commits)
        if not (held and {each.name for each in held} <= {item.name for item in items}):
            continue
        if pick.branch in (*own, branch_name(pair.project, "pick", pair.onto.name, held)):
            return pick
    return None


def _newest_tip(pair: BranchPair, pick: PendingPick) -> str:
    """Return the tip of the local branch, or of its pull request if that is ahead."""
    branch = pair.repository.find_branch(str(pick.branch))
    if pick.pull and (not branch or pair.repository.is_ancestor(branch.commit, pick.pull.head.sha)):
        return pick.pull.head.sha
    return pair.repository.branch(str(pick.branch)).commit


def new_plan(
    pair: BranchPair,
    kind: PickKind,
    items: Sequence[QueueItem],
    steps: Sequence[PlannedCommit],
    notes: Sequence[str],
) -> PickPlan:
    onto = pair.onto
    branch = branch_name(pair.project, kind, onto.name, items)
    if onto.unpushed:
        notes = [*notes, f"{onto.name} has commits that {pair.repository.remote} lacks"]
    return PickPlan(kind, onto.name, onto.commit, branch, tuple(items), tuple(steps), tuple(notes))


def item_diff(repository: Repository, item: QueueItem) -> str:
    """Return the patches of the item's commits."""
    objects = repository.objects
    commits = objects.log("--no-walk=unsorted", *item.commits)
    return "".join(patch_text(objects, objects.tree_before(each), each.id) for each in commits)
