"""The commits of trunk and of one other branch, read once, and which picks or reverts which."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from relcon import activity
from relcon.backport import messages
from relcon.backport.messages import MessageReader
from relcon.git.objects import Commit, ObjectStore
from relcon.git.patches import Patch, changed_paths, read_patches, undone_by

SHARED_COMMITS_COMPARED = 200
"""How far before the cut to look for a change that a commit undoes without naming it."""

ChangeId = str | int
"""A commit, or the number of a pull request."""
Signal = Literal["ancestor", "trailer", "number", "listed", "patch", "revert"]
Claims = Mapping[str, Sequence[tuple[str, Signal]]]
"""By commit, the commits that it is a pick of although no trailer says so."""


class Event(NamedTuple):
    """A commit brought a change to a branch (`live`), or took it away."""

    by: Commit
    live: bool
    signal: Signal


@dataclass(frozen=True)
class BranchLog:
    """The commits of a branch, in the order in which they landed."""

    position: dict[str, int]
    mainline: dict[str, Commit]
    """First parents only."""


class History:
    def __init__(self, objects: ObjectStore, trunk: str, onto: str, reader: MessageReader) -> None:
        self.reader = reader
        self._objects = objects
        # This takes git as long as the rest takes Python, so it starts first.
        self._paths = activity.start(lambda: changed_paths(objects, objects.unshared(trunk, onto)))
        self._commits = {commit.id: commit for commit in objects.log(trunk, onto)}
        self._brought: dict[str, list[Commit]] = {}
        self._patches: dict[str, Patch] = {}
        self.trunk = self._log(trunk)
        self.onto = self._log(onto)
        for id in self.trunk.position.keys() ^ self.onto.position.keys():
            objects.parent(self[id])  # Raises if a shallow clone ends before the branches part.

    def __getitem__(self, id: str) -> Commit:
        """Return any commit of the repository."""
        if id not in self._commits:
            self._commits[id] = self._objects.commit(id)
        return self._commits[id]

    def find(self, id: str) -> Commit | None:
        return self[id] if id in self._commits or self._objects.existing([id]) else None

    def brought_by(self, commit: Commit) -> list[Commit]:
        """List the commits that a merge added to its first parent, oldest first."""
        if len(commit.parents) > 1 and commit.id not in self._brought:
            side = self._objects.log("--topo-order", *commit.parents[1:], f"^{commit.parents[0]}")
            self._brought[commit.id] = side[::-1]
        return self._brought.get(commit.id, [])

    def patches(self, commits: Sequence[Commit]) -> Mapping[str, Patch]:
        """Return a table that has the patches of these commits."""
        unread = {commit.id: commit for commit in commits if commit.id not in self._patches}
        self._patches |= dict.fromkeys(unread, Patch())
        self._patches |= read_patches(self._objects, unread.values())
        return self._patches

    @cached_property
    def only_onto(self) -> list[Commit]:
        return [self[id] for id in self.onto.position if id not in self.trunk.position]

    @cached_property
    def landings(self) -> Mapping[int, list[Commit]]:
        """By pull request, the commits of trunk that say that they landed it, oldest first."""
        found = defaultdict(list)
        for id in self.trunk.position:
            if number := self.reader.pull(self[id]):
                found[number].append(self[id])
        return dict(found)

    @cached_property
    def trunk_reverts(self) -> dict[ChangeId, Event]:
        """The last event of each change that trunk reverted, whether or not it came back."""
        events = self.events(self.trunk, {})
        return {key: event for key, event in events.items() if event.signal == "revert"}

    def landing_of(self, commit: Commit) -> Commit:
        """Return the merge of the pull request that brought a commit to trunk, or the commit."""
        merge = None if self.reader.pull(commit) else self._merged_by.get(commit.id)
        return merge or commit

    @cached_property
    def _merged_by(self) -> dict[str, Commit]:
        merges = (c for c in self.trunk.mainline.values() if c.parents[1:] and self.reader.pull(c))
        return {inner.id: merge for merge in merges for inner in self.brought_by(merge)}

    def sources(self, commit: Commit) -> list[str]:
        """Return the commits that it was picked from. They may be on neither branch."""
        return [self.expanded(id) for id in messages.picked_from(commit.message)]

    def targets(self, commit: Commit) -> list[Commit]:
        """Return the commits that it reverts: by id, pull request, patch or title."""
        ids = map(self.expanded, messages.reverted_commits(commit))
        if named := [self._commits[id] for id in ids if id in self._commits]:
            return named
        undone = self._undone_by.get(commit.id, [])
        if numbers := self.reader.reverted_pulls(commit):
            return list(dict.fromkeys([*self._numbered(numbers, commit), *undone]))
        title = None if undone else messages.reverted_title(commit)
        return self._earlier(self._by_title[title], commit)[-1:] if title else undone

    def events(self, log: BranchLog, claims: Claims) -> dict[ChangeId, Event]:
        """Return the last event of each change that a branch picked or reverted."""
        events = {}
        for id in log.position:
            commit = self._commits[id]
            text = commit.message
            has_hint = "icked from" in text or "evert" in text or "Back out" in text
            if has_hint or id in claims or id in self._undone_by:
                for key, live, signal in self._effects(commit, claims, frozenset()):
                    if key != id:
                        events[key] = Event(commit, live, signal)
        return events

    @cached_property
    def _undone_by(self) -> dict[str, list[Commit]]:
        """By recent commit, the earlier ones that its patch takes back.

        It must be the exact reverse of one, unless its subject calls it a revert.
        """
        trunk, onto = self.trunk.position, self.onto.position
        shared = [self[id] for id in [id for id in onto if id in trunk][-SHARED_COMMITS_COMPARED:]]
        only_trunk = [self[id] for id in trunk if id not in onto]
        paths = changed_paths(self._objects, (each.id for each in shared)) | self._paths()
        counts = Counter(paths.values())
        suspects = {id for id, changed in paths.items() if counts[changed] > 1}
        patches = self.patches([self[id] for id in suspects])
        found = {}
        for own in (only_trunk, self.only_onto):
            latest: dict[Patch, Commit] = {}
            for commit in (each for each in (*shared, *own) if each.id in suspects):
                patch = patches[commit.id]
                if patch.inverse in latest and patch != patch.inverse:
                    found[commit.id] = [latest[patch.inverse]]
                latest[patch] = commit
            for revert in filter(messages.is_vague_revert, own):
                if revert.id in paths and revert.id not in found:
                    found[revert.id] = self._taken_back(revert, [*shared, *own], paths)
        return found

    def _taken_back(
        self, revert: Commit, recent: Sequence[Commit], paths: Mapping[str, frozenset[bytes]]
    ) -> list[Commit]:
        """Find what a revert undoes, among recent commits and the pull requests in its subject."""
        within = (c for c in recent if c.id in paths and paths[c.id] <= paths[revert.id])
        numbered = self._numbered(messages.numbers_in(revert.subject), revert)
        suspects = [*numbered, *self._earlier(within, revert)]
        patches = self.patches([revert, *suspects])
        newest_first = {each.id: patches[each.id] for each in reversed(suspects)}
        undone = list(undone_by(patches[revert.id], newest_first))
        # One that writes something new changes those lines, and takes back only what it names.
        is_whole = patches[revert.id].only_restores(patches[id] for id in undone)
        return [self[id] for id in undone if is_whole or self[id] in numbered]

    def _numbered(self, numbers: Sequence[int], revert: Commit) -> list[Commit]:
        """Return the commits that a revert means by the numbers of pull requests."""
        landed = [each for number in numbers for each in self.landings.get(number, ())]
        if revert.id in self.trunk.position:
            return self._earlier(landed, revert)
        picks = [each for each in self.only_onto if self.reader.pull(each) in numbers]
        return self._earlier(picks, revert) or landed

    @cached_property
    def _by_title(self) -> Mapping[str, list[Commit]]:
        found = defaultdict(list)
        for id in self.trunk.position | self.onto.position:
            found[messages.without_numbers(messages.title(self[id]))].append(self[id])
        return found

    def _earlier(self, commits: Iterable[Commit], later: Commit) -> list[Commit]:
        """Keep the commits that landed before `later`, on its branch."""
        position = (self.trunk if later.id in self.trunk.position else self.onto).position
        limit = position.get(later.id, len(position))
        return [each for each in commits if position.get(each.id, limit) < limit]

    def _effects(
        self, commit: Commit, claims: Claims, seen: frozenset[str]
    ) -> Iterator[tuple[ChangeId, bool, Signal]]:
        """Yield what the commit brings and takes away, following its sources and targets."""
        if commit.id in seen:
            return
        seen |= {commit.id}
        copied: list[tuple[str, Signal]] = [(id, "trailer") for id in self.sources(commit)]
        for source, signal in [*claims.get(commit.id, ()), *copied]:
            yield source, True, signal
            for part in self._parts(source):
                yield part.id, True, signal
                for key, live, cause in self._effects(part, claims, seen):
                    yield key, live, cause if cause == "revert" else signal
        for target in self.targets(commit):
            for part in self._parts(target.id):
                yield part.id, False, "revert"
                for key, live, _ in self._effects(part, claims, seen):
                    yield key, not live, "revert"
        if not messages.reverted_commits(commit):
            for number in self.reader.reverted_pulls(commit):
                yield number, False, "revert"

    def _parts(self, id: str) -> list[Commit]:
        commit = self._commits.get(id)
        return [*self.brought_by(commit), commit] if commit else []

    def expanded(self, prefix: str) -> str:
        """Return the whole id of an abbreviated one, if it is on either branch."""
        if prefix in self._commits:
            return prefix
        at = bisect_left(self._sorted_ids, prefix)
        matches = [id for id in self._sorted_ids[at : at + 2] if id.startswith(prefix)]
        return matches[0] if len(matches) == 1 else prefix

    @cached_property
    def _sorted_ids(self) -> list[str]:
        return sorted(self._commits)

    def _log(self, tip: str) -> BranchLog:
        mainline = [self._commits[tip]]
        while mainline[-1].parents:
            mainline.append(self._commits[mainline[-1].parents[0]])
        mainline.reverse()
        position: dict[str, int] = {}
        for commit in mainline:
            if len(commit.parents) > 1:
                self._brought[commit.id] = list(self._place(commit.parents[1:], position))
            position[commit.id] = len(position)
        return BranchLog(position, {commit.id: commit for commit in mainline})

    def _place(self, tips: Iterable[str], position: dict[str, int]) -> Iterator[Commit]:
        """Give a position to the tips and their ancestors that have none, parents first."""
        stack = list(tips)
        while stack:
            commit = self._commits[stack[-1]]
            if waiting := [parent for parent in commit.parents if parent not in position]:
                stack.append(waiting[0])
            elif stack.pop() not in position:
                position[commit.id] = len(position)
                yield commit
