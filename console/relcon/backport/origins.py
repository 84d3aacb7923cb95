"""Which changes of trunk a commit of another branch is a pick of, according to its message."""

from collections.abc import Iterable
from dataclasses import replace

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.git.objects import Commit

BATCHES_READ = 5


def origins(pair: BranchPair, commit: Commit, description: str = "") -> list[QueueItem]:
    """Return an item for each commit of trunk that `commit` names, by trailer or by number.

    `description` is the text of its pull request, for a batch whose message lists no members.
    """
    history, reader, items = pair.history, pair.history.reader, []
    sources, noted = history.picked_from(commit.message), messages.backported_pulls(commit.message)
    for id in filter(history.trunk.position.__contains__, sources):
        landing = history.landing_of(history[id])
        number, title = noted.get(id) or (reader.pull(landing), messages.title(landing))
        items.append(QueueItem((id,), number, title, author=history[id].author.name))
    listed = messages.listed_pulls(description or commit.message)
    for number in dict.fromkeys([*reader.named(commit.message), *listed]):
        if number not in (item.pr for item in items) and number in history.landings:
            landing = history.landings[number][-1]
            title, author = messages.title(landing), landing.author.name
            items.append(QueueItem((landing.id,), number, title, author=author))
    if items:
        return items
    # A pick may also come from a branch that has not landed.
    elsewhere = [history[id] for id in sources if pair.objects.existing([id])]
    return [QueueItem((each.id,), reader.pull(each), each.subject) for each in elsewhere]


def by_pull_request(items: Iterable[QueueItem]) -> list[QueueItem]:
    """Join the items that belong to one pull request."""
    joined: dict[str, QueueItem] = {}
    for item in items:
        first = joined.get(item.name, item)
        commits = tuple(dict.fromkeys(first.commits + item.commits))
        joined[item.name] = replace(first, commits=commits)
    return list(joined.values())


def picked_items(pair: BranchPair, commits: Iterable[Commit]) -> list[QueueItem]:
    """Return the changes that these commits are picks of."""
    return by_pull_request(item for commit in commits for item in origins(pair, commit))


def batch_descriptions(pair: BranchPair) -> dict[str, str]:
    """Ask GitHub to describe the newest batches whose messages list no members, by commit."""
    history = pair.history
    batches = {
        number: commit.id
        for commit in history.only_onto
        if messages.is_batch(commit.message)
        and not history.picked_from(commit.message)
        and (number := history.reader.pull(commit))
        and number not in history.landings
        and set(messages.listed_pulls(commit.message)) <= {number}
    }
    pulls = pair.hub.pulls(list(batches)[-BATCHES_READ:]) if pair.hub else []
    return {batches[pull.number]: f"Picks: {pull.title}\n{pull.body}" for pull in pulls}
