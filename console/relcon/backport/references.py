"""Which commits a pull request, or any other reference, stands for.

Trunk's messages are read first. GitHub is asked where they are silent or doubtful.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from relcon import activity
from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem, Unlanded
from relcon.errors import RelconError
from relcon.git.objects import Commit, short, subject_of
from relcon.git.patches import merges_with_edits
from relcon.github.client import GitHubClient
from relcon.github.location import pull_number
from relcon.github.model import PullRequest, PullSummary
from relcon.text import listing

FoundItems = tuple[list[QueueItem], list[Unlanded]]

# Seven digits could be a commit.
_PULL_REFERENCE = re.compile(r"#\d+|\d{1,6}|https?://.*")
_REQUESTS_PER_FETCH = 3
"""A fetch takes about as long as this many requests."""


def is_pull(reference: str) -> bool:
    return bool(_PULL_REFERENCE.fullmatch(reference.strip()))


def find_references(pair: BranchPair, references: Sequence[str]) -> FoundItems:
    """Resolve commits, ranges, `#123` and URLs to items, in landing order."""
    pulls, unlanded = find_pulls(pair, [_number(pair, ref) for ref in references if is_pull(ref)])
    commits = [commit for ref in references if not is_pull(ref) for commit in _commits(pair, ref)]
    return in_landing_order(pair, pulls + items_of(pair, commits)), unlanded


def find_items(pair: BranchPair, references: Sequence[str]) -> list[QueueItem]:
    """Resolve the references that a user gave. A pull request that has not landed is an error."""
    items, unlanded = find_references(pair, references)
    if unlanded:
        raise RelconError("; ".join(each.why for each in unlanded))
    return items


def items_of(pair: BranchPair, commits: Sequence[Commit]) -> list[QueueItem]:
    """Make an item of each commit. A merge with no edits of its own stands for its commits."""
    edited = merges_with_edits(pair.objects, (each.id for each in commits if each.parents[1:]))
    items = []
    for commit in commits:
        pair.objects.parent(commit)  # Raises at the edge of a shallow clone.
        side = pair.history.merged_commits(commit)
        is_plain = side and commit.id not in edited and all(len(c.parents) == 1 for c in side)
        parts = side if is_plain else [commit]
        item = QueueItem(
            commits=tuple(part.id for part in parts),
            pr=pair.history.reader.pull(commit),
            title=messages.title(commit),
            author=parts[0].author.name,
            merge=commit.id if side else None,
            description=commit.body,
            date=commit.date,
        )
        items.append(item)
    return items


def in_landing_order(pair: BranchPair, items: Iterable[QueueItem]) -> list[QueueItem]:
    """Sort the items by their place on trunk. The others come last, in their given order."""
    position = pair.history.trunk.position
    distinct = {item.commits: item for item in items}.values()
    return sorted(distinct, key=lambda item: position.get(item.commits[-1], len(position)))


def find_pulls(
    pair: BranchPair, numbers: Sequence[int], summaries: Iterable[PullSummary] = ()
) -> FoundItems:
    """Resolve pull requests to items. GitHub's title and description win over the commit's."""
    pulls, by_github = {}, {}
    if (doubtful := [n for n in numbers if not _is_certain(pair, n)]) and pair.hub:
        pulls = {pull.number: pull for pull in pair.hub.pulls(doubtful)}
        by_github = _landed_according_to_github(pair, pair.hub, list(pulls.values()))
    landed = {n: by_github[n] if n in by_github else _landed(pair, n) for n in numbers}
    landed = {number: _in_effect(pair, commits) for number, commits in landed.items() if commits}
    flat = [commit for commits in landed.values() for commit in commits]
    parts = dict(zip(flat, items_of(pair, flat), strict=True))
    described, items = {each.number: each for each in (*summaries, *pulls.values())}, []
    for number, commits in landed.items():
        ids = tuple(dict.fromkeys(id for commit in commits for id in parts[commit].commits))
        item = parts[commits[0]]
        item = replace(item, commits=ids, pr=number, merge=None if commits[1:] else item.merge)
        if pull := described.get(number):
            item = replace(item, title=pull.title, description=pull.body, labels=pull.labels)
        items.append(item)
    unlanded = [_unlanded(pair, n, pulls.get(n)) for n in numbers if n not in landed]
    return in_landing_order(pair, items), unlanded


def reverted_on_trunk(pair: BranchPair, item: QueueItem) -> str:
    """Say how trunk reverted the whole item. Empty if it did not."""
    history = pair.history
    events = [history.trunk_reverts.get(id) for id in item.commits]
    if not any(events) and item.pr and item.pr not in history.landings:
        events = [history.trunk_reverts.get(item.pr)]  # Only GitHub ties the number to commits.
    if not all(events) or not (event := events[-1]):
        return ""
    how = "and landed again as" if event.is_applied else "by"
    return f"reverted on {pair.trunk.name} {how} {short(event.by.id)}"


def _number(pair: BranchPair, reference: str) -> int:
    """Return a pull request's number. With no remote to check a URL against, use the trailers."""
    number, reader = pull_number(pair.project, reference), pair.history.reader
    homes = set(filter(None, map(reader.home, pair.history.landings.get(number, ()))))
    is_elsewhere = homes and not any(f"/{home}/" in reference.lower() for home in homes)
    if "://" in reference and is_elsewhere and not reader.repository:
        raise RelconError(f"{reference} does not belong to {listing(sorted(homes))}")
    return number


def _commits(pair: BranchPair, reference: str) -> list[Commit]:
    """Return the commit that a revision names, or the first-parent commits of a range."""
    older, dots, newer = reference.partition("..")
    if not dots:
        return [pair.history[pair.repository.resolve(reference)]]
    span = (pair.repository.resolve(newer), f"^{pair.repository.resolve(older)}")
    if commits := pair.objects.log("--first-parent", "--reverse", *span):
        return commits
    raise RelconError(f"the range {reference} is empty", "Name the older commit first.")


def _landed(pair: BranchPair, number: int) -> list[Commit]:
    """Return the commits whose messages say that they landed a pull request."""
    commits = pair.history.landings.get(number, [])
    if _is_ambiguous(pair, commits):
        named = listing((f"{short(each.id)} ({each.subject})" for each in commits), 4)
        raise RelconError(
            f"several commits name #{number}: {named}",
            "Name the commits that you mean, or set a token so that GitHub can be asked.",
        )
    return commits


def _is_certain(pair: BranchPair, number: int) -> bool:
    """Tell whether messages alone identify a pull request.

    They do not off the mainline, since a merge may bring in the numbers of an upstream project.
    """
    history = pair.history
    commits = history.landings.get(number)
    if not commits or _is_ambiguous(pair, commits):
        return False
    is_ours = history.reader.home(commits[-1]) in (None, history.reader.repository)
    return is_ours and commits[-1].id in history.trunk.mainline


def _is_ambiguous(pair: BranchPair, commits: Sequence[Commit]) -> bool:
    """Tell whether commits that name one number are more than a change and its relands."""
    history = pair.history
    merged = {inner.id for commit in commits for inner in history.merged_commits(commit)}
    commits = [commit for commit in commits if commit.id not in merged]
    if len(commits) <= 1:
        return False
    if any(homes := set(map(history.reader.home, commits))):
        return len(homes) > 1
    title = messages.without_numbers(messages.title(commits[0]))
    distinct = {(commit.subject, commit.author) for commit in _in_effect(pair, commits)}
    return len(distinct) > 1 or any(title not in messages.title(commit) for commit in commits)


def _in_effect(pair: BranchPair, landed: Sequence[Commit]) -> list[Commit]:
    """Follow reverts and relands to the commits that trunk has now, or else last reverted."""
    applied, reverted = [], []
    for commit in landed:
        event = pair.history.trunk_reverts.get(commit.id)
        if event and event.is_applied:
            applied.append(event.by)
        elif event and event.by not in landed:
            reverted.append((event.by, commit))
        else:
            applied.append(commit)
    return list(dict.fromkeys(applied)) or [c for by, c in reverted if by == reverted[-1][0]]


def _landed_according_to_github(
    pair: BranchPair, hub: GitHubClient, pulls: Sequence[PullRequest]
) -> dict[int, list[Commit]]:
    """Return the commits of each pull request that messages do not identify, even after a fetch."""
    if any(not pull.is_open and pull.landed_as not in pair.history for pull in pulls):
        pair.try_fetch()
    pulls = [pull for pull in pulls if not _is_certain(pair, pull.number)]
    landed = {}
    for pull in pulls:
        id = None if pull.is_open else pull.landed_as or hub.closing_commit(pull.number)
        landed[pull.number] = [pair.history[id]] if id and id in pair.history else []
    taken = {commit.id for commits in landed.values() for commit in commits}

    def free_parent(commit: Commit) -> Commit | None:
        """Return the commit's parent, if that could belong to the same pull request."""
        if len(commit.parents) != 1 or commit.parents[0] in taken:
            return None
        return None if (parent := pair.history[commit.parents[0]]).parents[1:] else parent

    # GitHub names only the last commit of a rebase merge. The others are found by their subjects.
    in_doubt = [pull for pull in pulls if any(map(free_parent, landed[pull.number]))]
    own = pair.pull_commits(in_doubt, pair.trunk, fetch=len(in_doubt) > _REQUESTS_PER_FETCH)
    for done, number in enumerate(own):
        activity.progress("Telling rebases from squashes", done, len(own))
        texts = [commit.message for commit in own[number]] or hub.commit_messages(number)
        subjects, commits = Counter(map(subject_of, texts)), landed[number]
        while subjects[commits[0].subject] and (parent := free_parent(commits[0])):
            subjects[commits[0].subject] -= 1
            if not subjects[parent.subject]:
                break
            commits.insert(0, parent)
    return landed


def _unlanded(pair: BranchPair, number: int, pull: PullRequest | None) -> Unlanded:
    trunk, is_shallow = pair.trunk.name, pair.repository.is_shallow
    if pull and pull.is_open:
        why = f"#{number} is still open"
    elif is_shallow:
        why = f"this clone is shallow, and lacks #{number} on {trunk}: run `git fetch --unshallow`"
    elif not pull:
        why = f"no commit on {trunk} names #{number}: run `git fetch`, name its commits, "
        why += "or set a token so that GitHub can be asked"
    elif pull.landed_as:
        why = f"#{number} was merged into {pull.base.ref} as {short(pull.landed_as)}, "
        why += f"which is not on {trunk} in this clone"
    else:
        why = f"#{number} was closed without landing on {trunk}"
    if not pull:
        return Unlanded(number, "", why)
    is_abandoned = not (pull.is_open or pull.landed_as or is_shallow)
    return Unlanded(number, pull.title, why, pull.is_open, is_abandoned, pull.base.ref)
