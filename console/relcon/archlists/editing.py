"""Editing lists. Only what evaluates to the list that was asked for is kept."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from relcon.archlists.model import ArchList, Site
from relcon.archlists.pasting import may_be_cut
from relcon.archlists.proof import is_as_asked, is_as_sound, is_unchanged
from relcon.archlists.request import EditRequest, Refusal, Shared, cut_off, no_branch, unproved
from relcon.archlists.resolution import Resolution, resolve
from relcon.archlists.revising import Revision
from relcon.archlists.scan import Scan
from relcon.archlists.splicing import STYLES, Style, splices
from relcon.archlists.splitting import Split, copies, splits
from relcon.buildfiles.environment import Environment
from relcon.changes import Change, Splice
from relcon.errors import RelconError
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases

MAX_WAYS_TO_SPLIT = 10
"""Each proposal is evaluated along every way that the list can turn out, for every toolkit."""
MAX_UNASKED_SPLITS = 3
"""In one list, where no toolkit was named. More would be an arm for each minor release."""


@dataclass(frozen=True)
class _Draft:
    """The files as edited so far."""

    first: Scan
    scan: Scan
    change: Change

    def after(self, found: Iterable[tuple[str, Splice]]) -> "_Draft":
        by_path = defaultdict[str, list[Splice]](list)
        for path, splice in found:
            by_path[path].append(splice)
        edits = (self.scan.sources[path].edited(each) for path, each in by_path.items())
        step = Change(edits=tuple(edits))
        return _Draft(self.first, self.scan.after(step), self.change.then(step))

    def version_of(self, original: ArchList) -> ArchList | None:
        """Return what a list has become; None if it is gone, or a file no longer parses."""
        is_broken = len(self.scan.faults) > len(self.first.faults)
        return None if is_broken else self.scan.counterpart(original, self.first)


class ListEditor:
    """Edits the lists of a scan. Those that cannot be edited stay as they are, in `refusals`."""

    def __init__(self, scan: Scan, requests: Mapping[ArchList, EditRequest], facts: Facts) -> None:
        self._asked, self._requests, self._facts = requests, dict(requests), facts
        self._draft = _Draft(scan, scan, Change())
        self.refusals: dict[ArchList, Refusal] = {}
        self.changed: set[ArchList] = set()

    def edit(self) -> Change:
        """Return the edits to all lists. Raises `RelconError` if one would be left empty."""
        done = self._edit_together(dict(self._independent()))
        for original in [each for each in self._requests if each not in done]:
            self._try_alone(original)
        # Lists may share statements, so that an edit to one reaches another's builds.
        for original, request in self._requests.items():
            edited = self._draft.version_of(original)
            pairs = self._compared(original, edited or original, request.others)
            if not edited or not all(is_unchanged(*pair) for pair in pairs):
                raise unproved(original.sites[0])
            if [s.text for s in edited.statements] != [s.text for s in original.statements]:
                self.changed.add(original)
        return self._draft.change

    def _independent(self) -> Iterator[tuple[ArchList, Revision]]:
        """Yield the lists that need no split, and have no statement in common."""
        taken: set[tuple[str, int]] = set()
        for original, request in self._requests.items():
            places = set(map(_key, original.statements))
            with suppress(Refusal):
                revision = Revision(original, request, self._facts)
                if not (revision.conflicts or revision.unset) and taken.isdisjoint(places):
                    taken |= places
                    yield original, revision

    def _edit_together(self, batch: Mapping[ArchList, Revision]) -> set[ArchList]:
        """Edit as many as the usual style suits. One parse of a file then serves all its lists."""
        try:
            draft = self._draft.after(
                one for r in batch.values() for one in _splices_of(r, STYLES[0])
            )
        except RelconError:
            return set()
        proved = {each: r for each, r in batch.items() if self._proves(draft, each, r)}
        if len(proved) < len(batch):
            return self._edit_together(proved)
        self._draft = draft
        return set(batch)

    def _try_alone(self, original: ArchList) -> None:
        """Edit a list. If a branch cannot be split as a new arch needs, edit what else can be."""
        try:
            self._draft = self._edit_alone(original)
        except Refusal as refusal:
            self.refusals.setdefault(original, refusal)
            request = self._requests[original]
            is_adding = isinstance(refusal, Shared) and request.guarded and not request.remove
            if is_adding and (less := self._narrowed(original, refusal.site)):
                self._requests[original] = less
                self._try_alone(original)

    def _narrowed(self, original: ArchList, shared: Site) -> EditRequest | None:
        """Leave out the major in which toolkits differ on a new arch; failing that, the value."""
        request, known = self._requests[original], known_releases(self._facts)
        unable = {c.major for c, it in known.items() if not all(map(it.accepts, request.guarded))}
        sites = _alike(shared, original)
        users = (b for b in request.builds if resolve(original, b, self._facts).sites & {*sites})
        stay = [build for build in users if build.cuda and build.cuda.major in unable]
        if stay and (builds := [build for build in request.builds if build not in stay]):
            return replace(request, builds=builds, others=[*request.others, *stay])
        spared = {*request.spared, *(site.place for site in sites)}
        return replace(self._asked[original], spared=spared) if spared != request.spared else None

    def _edit_alone(self, original: ArchList) -> _Draft:
        draft, revision = self._draft, self._revision(self._draft, original)
        if revision.unset:
            draft, revision = self._copy_branch(draft, original, revision)
        splits_made = 0
        while revision.conflicts:
            if revision.request.guarded and splits_made == MAX_UNASKED_SPLITS:
                site, sharers = next(iter(revision.conflicts.items()))
                raise Shared(_as_written(site, original), sharers, self._facts)
            draft, revision = self._split(draft, original, revision)
            splits_made += 1
        is_pasted = any(may_be_cut(site, original.flow) for site in original.statements)
        # A comma would get past the command, but nothing shows that the list's reader takes one.
        for style in (each for each in STYLES if not (is_pasted and each.separator == ",")):
            with suppress(RelconError):
                edited = draft.after(_splices_of(revision, style))
                if self._proves(edited, original, revision):
                    return edited
        refusal = cut_off if is_pasted and revision.request.add else unproved
        raise refusal(next(iter(revision.changes), original.sites[0]))

    def _proves(self, draft: _Draft, original: ArchList, revision: Revision) -> bool:
        """Tell whether the list is as asked, and those with the same statements still sound."""
        edited = draft.version_of(original)
        if not edited or not is_as_asked(revision, edited, self._facts):
            return False
        relatives = {each for site in original.sites for each in self._lists_at[_key(site)]}
        for relative in relatives - {original}:
            if old := self._draft.version_of(relative):
                if not (new := draft.version_of(relative)):
                    return False
                pairs = self._compared(old, new, revision.request.builds)
                if not all(before.gap or is_as_sound(before, now) for before, now in pairs):
                    return False
        return True

    @cached_property
    def _lists_at(self) -> Mapping[tuple[str, int], list[ArchList]]:
        """The lists that each value goes into."""
        found = defaultdict[tuple[str, int], list[ArchList]](list)
        for arch_list in self._draft.first.lists:
            for site in arch_list.sites:
                found[_key(site)].append(arch_list)
        return found

    def _revision(self, draft: _Draft, original: ArchList) -> Revision:
        if not (current := draft.version_of(original)):
            raise unproved(original.sites[0])
        return Revision(current, _moved(self._requests[original], original, current), self._facts)

    def _copy_branch(
        self, draft: _Draft, original: ArchList, revision: Revision
    ) -> tuple[_Draft, Revision]:
        """Give the builds that have no branch a copy of their model's."""
        request, old = revision.request, revision.arch_list
        assert request.toolkit
        models = {build: replace(build, cuda=request.model) for build in revision.unset}
        for path, found in sorted(copies(revision, self._facts), key=_size):
            with suppress(RelconError):
                copied = draft.after((path, splice) for splice in found)
                after = self._revision(copied, original)
                pairs = [
                    *self._compared(old, after.arch_list, [*request.others, *models.values()]),
                    *((resolve(old, models[b], self._facts), after.before[b]) for b in models),
                ]
                if all(is_unchanged(*pair) for pair in pairs):
                    return copied, after
        raise no_branch(original.sites[0], request.toolkit)

    def _split(
        self, draft: _Draft, original: ArchList, revision: Revision
    ) -> tuple[_Draft, Revision]:
        """Take one step toward branches that only the builds which are to change go through."""
        site, sharers = min(revision.conflicts.items(), key=lambda pair: len(pair[1]))
        if any(len(found.outcomes) > MAX_WAYS_TO_SPLIT for found in revision.before.values()):
            why = f"It can turn out in more than {MAX_WAYS_TO_SPLIT} ways, too many to split it."
            raise Shared(_as_written(site, original), sharers, self._facts, why)
        best: tuple[tuple[int, int, int], _Draft, Revision] | None = None
        for path, found in sorted(splits(revision, site, self._facts), key=_size):
            with suppress(RelconError):
                split = draft.after((path, splice) for splice in found)
                after = self._revision(split, original)
                if _sharing(after) < _sharing(revision) and after.gains >= revision.gains:
                    rank = _sharing(after), self._strays(after), self._spill(after)
                    if (not best or rank < best[0]) and self._is_harmless(revision, after, site):
                        best = rank, split, after
            if best and not any(best[0]):
                break
        if not best:
            raise Shared(_as_written(site, original), sharers, self._facts)
        return best[1:]

    def _is_harmless(self, old: Revision, new: Revision, site: Site) -> bool:
        """Tell whether a split changes no build's archs, except by a removal that was asked for.

        Nor may it lead a build into a copy of the site's arm, which may set other things too.
        """
        request = old.request
        toolkits = [Environment(cuda) for cuda in known_releases(self._facts)]
        builds = [*request.others, *request.builds, *toolkits]
        pairs = self._compared(old.arch_list, new.arch_list, builds)
        for build, (before, now) in zip(builds, pairs, strict=True):
            may_go = frozenset() if build in request.others else request.remove
            if not (is_as_sound(before, now) and is_unchanged(before, now, may_go)):
                return False
            if _may_run(site, new.arch_list, build) > _may_run(site, old.arch_list, build):
                return False
        return True

    def _strays(self, revision: Revision) -> int:
        """Count the newer toolkits that a split would leave on the old side."""
        request, changing = revision.request, revision.changes.keys()
        found = (resolve(revision.arch_list, each, self._facts) for each in request.followers)
        if changing:
            return sum(not changing <= each.sites for each in found)
        return sum(bool(each.possible & request.remove) for each in found)

    def _spill(self, revision: Revision) -> int:
        """Count the older toolkits that a split would take along to the new side."""
        own, changing = revision.request.toolkit, revision.changes.keys()
        older = (Environment(cuda) for cuda in known_releases(self._facts) if own and cuda < own)
        found = (resolve(revision.arch_list, each, self._facts) for each in older)
        return sum(not changing.isdisjoint(each.sites) for each in found)

    def _compared(
        self, old: ArchList, new: ArchList, builds: Iterable[Environment]
    ) -> Iterator[tuple[Resolution, Resolution]]:
        for build in builds:
            yield resolve(old, build, self._facts), resolve(new, build, self._facts)


def _splices_of(revision: Revision, style: Style) -> Iterator[tuple[str, Splice]]:
    for site, change in revision.changes.items():
        yield from ((site.path, each) for each in splices(revision.arch_list, site, change, style))


def _as_written(site: Site, original: ArchList) -> Site:
    """Return the value of the user's file that a draft's value is, or is a copy of."""
    return next((each for each in reversed(_alike(site, original)) if each.line <= site.line), site)


def _alike(site: Site, arch_list: ArchList) -> list[Site]:
    """Return the values of a list that are spelled as this one, in the same file."""
    return [each for each in arch_list.sites if (each.path, each.text) == (site.path, site.text)]


def _may_run(site: Site, arch_list: ArchList, build: Environment) -> bool:
    """Tell whether a build may run any value of a list that is spelled as this one."""
    return any(s.text == site.text and s.where.runs(build) is not False for s in arch_list.sites)


def _key(site: Site) -> tuple[str, int]:
    return site.path, site.at.start


def _size(split: Split) -> int:
    return sum(len(splice.text) for splice in split[1])


def _sharing(revision: Revision) -> int:
    return sum(map(len, revision.conflicts.values()))


def _moved(request: EditRequest, original: ArchList, current: ArchList) -> EditRequest:
    """Return a request with the places that it names as they are after earlier edits."""

    def now(places: Iterable[str]) -> set[str]:
        then = [site for site in original.sites if site.place in places]
        return {new.place for old in then for new in _heirs(old, original, current)}

    if current is original:
        return request
    only, through, spared = map(now, (request.only, request.through, request.spared))
    written = current.written - original.written
    return replace(request, only=only, through=through, spared=spared, written=written)


def _heirs(site: Site, original: ArchList, current: ArchList) -> list[Site]:
    if len(current.sites) == len(original.sites):
        return [current.sites[original.sites.index(site)]]
    return _alike(site, current)
