"""The picks that are on their way to a branch: in an open pull request, or at least pushed."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from relcon import activity
from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.config.backport import fill
from relcon.git.objects import Commit
from relcon.github.model import PullRequest


class PendingPick:
    """A branch or a pull request for `pair.onto`, and the changes of trunk that it carries."""

    def __init__(
        self,
        pair: BranchPair,
        branch: str | None,
        commits: Sequence[Commit],
        pull: PullRequest | None = None,
    ) -> None:
        """`branch` is None in somebody else's fork, and `commits` empty if the fetch failed."""
        self.branch, self.commits, self.pull = branch, commits, pull
        history, texts = pair.history, [commit.message for commit in commits]
        if pull and pair.hub and not commits:
            texts = pair.hub.commit_messages(pull.number)
        sources = {text: history.picked_from(text) for text in texts}
        self._ids = {commit.id for commit in commits}.union(*sources.values())
        # Reverting a change on the branch does as much as picking trunk's revert of it.
        for reverted in (each for commit in commits for each in history.reverted_by(commit)):
            for id in (reverted.id, *history.picked_from(reverted.message)):
                if event := history.trunk_reverts.get(id):
                    self._ids.add(event.by.id)
        # Numbers are weaker evidence, so they count only where a commit has no trailer.
        untraced = [t for t in texts if history.trunk.position.keys().isdisjoint(sources[t])]
        if pull and (untraced or not texts):
            untraced.append(_as_message(pull))
        self._numbers = {
            number
            for text in untraced
            for number in history.reader.named(text) + messages.listed_pulls(text)
        }

    def __str__(self) -> str:
        return f"#{self.pull.number}, {self.pull.url}" if self.pull else str(self.branch)

    def carries(self, item: QueueItem) -> bool:
        return item.pr in self._numbers or not self._ids.isdisjoint({*item.commits, item.merge})


def open_pulls(pair: BranchPair) -> list[PullRequest]:
    """Ask GitHub for the open pull requests into the branch, and fetch what has been merged."""
    if not pair.hub or pair.onto == pair.trunk:
        return []
    activity.progress("Looking for open pull requests")
    # In this order, a pull request that is merged meanwhile is seen in one place or the other.
    pulls = list(pair.hub.open_pulls(pair.onto.name))
    pair.catch_up()
    return pulls


def pending_picks(pair: BranchPair, pulls: Sequence[PullRequest]) -> list[PendingPick]:
    """Work out what each pull request carries. Without GitHub, use the pushed pick branches."""
    if pair.hub:
        commits = pair.pull_commits(pulls, pair.onto)
        return [PendingPick(pair, pull.own_branch, commits[pull.number], pull) for pull in pulls]
    onto = pair.onto.name
    pattern = fill(pair.project.config.backport.pick.branch, onto, id="*", title="*", changes="")
    own = {each.name for each in pair.repository.own_branches() if each.note == f"pick {onto}"}
    return [
        PendingPick(pair, name, pair.commits_beyond(tip))
        for name, tip in pair.pushed_branches().items()
        if name in own or fnmatchcase(name, pattern)
    ]


def pick_with(picks: Iterable[PendingPick], item: QueueItem) -> PendingPick | None:
    """Return the first of the picks that carries the item."""
    return next((pick for pick in picks if pick.carries(item)), None)


def _as_message(pull: PullRequest) -> str:
    """Join a title and a description into one message, which is a batch's if either says so."""
    is_said_below = messages.is_batch(pull.body.strip()) and not messages.is_batch(pull.title)
    return f"{'Picks: ' if is_said_below else ''}{pull.title}\n{pull.body}"
