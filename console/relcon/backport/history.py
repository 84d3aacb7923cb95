"""The commits of trunk and of one other branch, and which of them pick or revert which."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from relcon import activity
from relcon.backport import messages
from relcon.backport.messages import MessageReader
from relcon.git.objects import Commit, ObjectStore
from relcon.git.patches import Patch, changed_paths, read_patches, undone_by

SHARED_COMMITS_COMPARED = 200
"""How far before the cut to look for a change that a commit reverts without naming it."""

ChangeId = str | int
"""A commit, or the number of a pull request."""
Evidence = Literal["ancestor", "trailer", "number", "listed", "author", "patch", "revert"]
Matches = Mapping[str, Sequence[tuple[str, Evidence]]]
"""By commit, the commits that it is a pick of although no trailer says so."""


class Event(NamedTuple):
    """A commit applied a change to a branch, or reverted it."""

    by: Commit
    is_applied: bool
    evidence: Evidence


class BranchLog(NamedTuple):
    """The commits of a branch, in the order in which they landed."""

    position: dict[str, int]
    mainline: dict[str, Commit]
    """First parents only."""
    merge_of: dict[str, Commit]
    """For each of the other commits, the merge that brought it in."""


class History:
    """Reads the log of both branches once. Patches are read when they are needed."""

    def __init__(self, objects: ObjectStore, trunk: str, onto: str, reader: MessageReader) -> None:
        self.reader = reader
        self._objects = objects
        # This takes git as long as the rest takes Python, so it starts first.
        self._unshared_paths = activity.start(
            lambda: changed_paths(objects, objects.ids(f"{trunk}...{onto}"))
        )
        self._commits = {commit.id: commit for commit in objects.log(trunk, onto)}
        self._merged: dict[str, list[Commit]] = {}
        self._patches: dict[str, Patch] = {}
        self.trunk, self.onto = self._log(trunk), self._log(onto)
        self.only_trunk = [self[id] for id in self.trunk.position if id not in self.onto.position]
        self.only_onto = [self[id] for id in self.onto.position if id not in self.trunk.position]
        for commit in self.only_trunk + self.only_onto:
            objects.parent(commit)  # Raises if a shallow clone ends before the branches part.

    def __getitem__(self, id: str) -> Commit:
        """Return any commit of the repository."""
        if id not in self._commits:
            self._commits[id] = self._objects.commit(id)
        return self._commits[id]

    def __contains__(self, id: object) -> bool:
        """Tell whether either branch has the commit."""
        return id in self.trunk.position or id in self.onto.position

    def merged_commits(self, commit: Commit) -> list[Commit]:
        """List the commits that a merge added to its first parent, oldest first."""
        if len(commit.parents) > 1 and commit.id not in self._merged:
            side = self._objects.log("--topo-order", *commit.parents[1:], f"^{commit.parents[0]}")
            self._merged[commit.id] = side[::-1]
        return self._merged.get(commit.id, [])

    def patches(self, ids: Iterable[str]) -> dict[str, Patch]:
        """Return the patches of these commits, in their order."""
        wanted = dict.fromkeys(ids, Patch())
        unread = {id: empty for id, empty in wanted.items() if id not in self._patches}
        self._patches |= unread | read_patches(self._objects, unread)
        return {id: self._patches[id] for id in wanted}

    @cached_property
    def paths(self) -> Mapping[str, frozenset[bytes]]:
        """The paths that each commit since the cut changed, and those shortly before it."""
        shared = changed_paths(self._objects, (commit.id for commit in self._before_the_cut))
        return shared | self._unshared_paths()

    @cached_property
    def landings(self) -> Mapping[int, list[Commit]]:
        """By pull request, the commits of trunk that say that they landed it, oldest first."""
        found = defaultdict(list)
        for id in self.trunk.position:
            if number := self.reader.pull(commit := self._commits[id]):
                found[number].append(commit)
        return dict(found)

    @cached_property
    def trunk_reverts(self) -> dict[ChangeId, Event]:
        """The last event of each change that trunk reverted, whether or not it came back."""
        events = self.events(self.trunk, {})
        return {change: event for change, event in events.items() if event.evidence == "revert"}

    @cached_property
    def reverts_by_patch(self) -> dict[str, list[Commit]]:
        """By recent commit, the earlier ones that its patch reverts.

        It must be the exact reverse of one, unless its subject calls it a revert.
        """
        counts = Counter(self.paths.values())
        suspects = [id for id, paths in self.paths.items() if counts[paths] > 1]
        # The branch's own patches are needed later, and one batch is quicker than two.
        patches = self.patches(suspects + [commit.id for commit in self.only_onto])
        found = {}
        for own in (self.only_trunk, self.only_onto):
            recent, latest = self._before_the_cut + own, dict[Patch, Commit]()
            for commit in (each for each in recent if each.id in patches):
                patch = patches[commit.id]
                if patch.inverse in latest and patch != patch.inverse:
                    found[commit.id] = [latest[patch.inverse]]
                latest[patch] = commit
            for revert in filter(messages.is_vague_revert, own):
                if revert.id in self.paths and revert.id not in found:
                    found[revert.id] = self._vaguely_reverted(revert, recent)
        return found

    def landing_of(self, commit: Commit, log: BranchLog | None = None) -> Commit:
        """Return the merge of the pull request that has a commit, or the commit."""
        merge = (log or self.trunk).merge_of.get(commit.id, commit)
        return merge if self.reader.pull(merge) and not self.reader.pull(commit) else commit

    def picked_from(self, message: str) -> list[str]:
        """Return the commits that a message's `-x` trailers name. They may be on neither branch."""
        return [self._full_id(id) for id in messages.picked_from(message)]

    def reverted_by(self, commit: Commit) -> list[Commit]:
        """Return the commits that `commit` reverts, found by id, pull request, patch or title."""
        ids = map(self._full_id, messages.reverted_ids(commit))
        if named := [self._commits[id] for id in ids if id in self._commits]:
            return named
        by_patch = self.reverts_by_patch.get(commit.id, [])
        if numbers := self.reader.reverted_pulls(commit):
            return list(dict.fromkeys([*self._numbered(numbers, commit), *by_patch]))
        title = None if by_patch else messages.reverted_title(commit)
        return self._earlier(self._by_title[title], commit)[-1:] if title else by_patch

    def events(self, log: BranchLog, matches: Matches) -> dict[ChangeId, Event]:
        """Return the last event of each change that a branch picked or reverted."""
        events = {}
        ids = log.position.keys() & {*self._possible_picks_and_reverts, *matches}
        for id in sorted(ids, key=log.position.__getitem__):
            for change, is_applied, evidence in self._effects(self[id], matches, frozenset()):
                if change != id:
                    events[change] = Event(self[id], is_applied, evidence)
        return events

    def _effects(
        self, commit: Commit, matches: Matches, seen: frozenset[str]
    ) -> Iterator[tuple[ChangeId, bool, Evidence]]:
        """Yield the changes that a commit applies and reverts.

        A pick has the effects of its source too, and a revert the opposite of its subject's.
        """
        if commit.id in seen:
            return
        seen |= {commit.id}
        sources = list(matches.get(commit.id, ()))
        sources += [(id, "trailer") for id in self.picked_from(commit.message)]
        for source, evidence in sources:
            yield source, True, evidence
            for part in self._with_merged(source):
                yield part.id, True, evidence
                for change, is_applied, cause in self._effects(part, matches, seen):
                    yield change, is_applied, cause if cause == "revert" else evidence
        for reverted in self.reverted_by(commit):
            for part in self._with_merged(reverted.id):
                yield part.id, False, "revert"
                for change, is_applied, _ in self._effects(part, matches, seen):
                    yield change, not is_applied, "revert"
        if not messages.reverted_ids(commit):
            for number in self.reader.reverted_pulls(commit):
                yield number, False, "revert"

    def _with_merged(self, id: str) -> list[Commit]:
        commit = self._commits.get(id)
        return [*self.merged_commits(commit), commit] if commit else []

    @cached_property
    def _possible_picks_and_reverts(self) -> set[str]:
        """A quick filter, which spares most commits the patterns of `messages`."""
        return self.reverts_by_patch.keys() | {
            id
            for id, commit in self._commits.items()
            if "icked from" in (text := commit.message) or "evert" in text or "Back out" in text
        }

    @cached_property
    def _before_the_cut(self) -> list[Commit]:
        shared = [id for id in self.onto.position if id in self.trunk.position]
        return [self[id] for id in shared[-SHARED_COMMITS_COMPARED:]]

    def _vaguely_reverted(self, revert: Commit, recent: Sequence[Commit]) -> list[Commit]:
        """Find what a revert undoes, among recent commits and the pull requests in its subject."""
        paths = self.paths
        in_its_files = (c for c in recent if c.id in paths and paths[c.id] <= paths[revert.id])
        numbered = self._numbered(messages.numbers_in(revert.subject), revert)
        suspects = [*numbered, *self._earlier(in_its_files, revert)]
        patches = self.patches(each.id for each in [revert, *reversed(suspects)])
        own = patches.pop(revert.id)
        undone = list(undone_by(own, patches))
        # A commit that also writes new lines is an edit, and reverts only what it names.
        is_pure = own.only_restores(patches[id] for id in undone)
        return [self[id] for id in undone if is_pure or self[id] in numbered]

    def _numbered(self, numbers: Sequence[int], revert: Commit) -> list[Commit]:
        """Return the commits that a revert means by these numbers of pull requests."""
        landed = [each for number in numbers for each in self.landings.get(number, ())]
        if revert.id in self.trunk.position:
            return self._earlier(landed, revert)
        picks = [each for each in self.only_onto if self.reader.pull(each) in numbers]
        return self._earlier(picks, revert) or landed

    def _earlier(self, commits: Iterable[Commit], later: Commit) -> list[Commit]:
        """Keep the commits that landed before `later`, on its branch."""
        position = (self.trunk if later.id in self.trunk.position else self.onto).position
        limit = position.get(later.id, len(position))
        return [each for each in commits if position.get(each.id, limit) < limit]

    @cached_property
    def _by_title(self) -> Mapping[str, list[Commit]]:
        found = defaultdict(list)
        for id in self.trunk.position | self.onto.position:
            found[messages.without_numbers(messages.title(self[id]))].append(self[id])
        return found

    def _full_id(self, prefix: str) -> str:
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
        while parents := mainline[-1].parents:
            mainline.append(self._commits[parents[0]])
        mainline.reverse()
        position, merge_of = dict[str, int](), dict[str, Commit]()
        for commit in mainline:
            if len(commit.parents) > 1:
                self._merged[commit.id] = list(self._place(commit.parents[1:], position))
                merge_of |= {inner.id: commit for inner in self._merged[commit.id]}
            position[commit.id] = len(position)
        return BranchLog(position, {commit.id: commit for commit in mainline}, merge_of)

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
