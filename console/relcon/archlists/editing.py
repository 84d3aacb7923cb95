"""Deciding which statements of a list to change, and confirming what came of it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from relcon.archlists.conditions import Context
from relcon.archlists.model import ArchList, Site
from relcon.archlists.resolution import Held, Item, Outcome, resolve
from relcon.archlists.scan import Scan
from relcon.archlists.splicing import Revision, joint_of, splices
from relcon.changes import Change, Splice
from relcon.cuda import dialects
from relcon.cuda.arch import PTX, SASS, Arch
from relcon.cuda.facts import Facts
from relcon.cuda.toolkits import find_release
from relcon.errors import RelconError
from relcon.text import listing


@dataclass(frozen=True)
class Request:
    add: frozenset[Arch]
    remove: frozenset[Arch]
    builds: Sequence[Context]
    """Those that are to change."""
    others: Sequence[Context] = ()
    """Those that must stay as they are."""
    only: Collection[tuple[str, int]] = ()
    """The paths and lines of the only statements that may change, if that is limited."""
    everywhere: bool = False
    """Remove from every branch, and add only for the toolkits that can build the arch."""


class Shared(RelconError):
    """The edit would change builds that it was not meant for."""

    def __init__(self, site: Site, builds: Collection[Context]) -> None:
        self.site = site
        toolkits = all(replace(build, cuda=None) == Context() for build in builds)
        named = [str(build.cuda if toolkits else build) for build in builds]
        self.builds = ("CUDA " if toolkits else "") + listing(dict.fromkeys(named))
        super().__init__(
            f"the list at {site.place} is shared, so {self.builds} would change too",
            "Give this build a branch of its own, or add `--whole-branch` to change them all.",
        )


def edit(scan: Scan, arch_list: ArchList, request: Request, facts: Facts) -> Change:
    """Empty if the list is already as asked. Raises `RelconError` if it cannot be made so."""
    editor = _Editor(arch_list, request, facts)
    by_source = defaultdict[str, list[Splice]](list)
    for site, revision in editor.revisions().items():
        by_source[site.path] += splices(site, revision)
    change = Change(edits=tuple(scan.sources[p].edited(found) for p, found in by_source.items()))
    if change and not editor.confirms(scan.after(change).counterpart(arch_list, scan)):
        raise RelconError(
            f"relcon cannot make this edit to the list at {arch_list.place}",
            "Read again, it did not say what was asked, so nothing was written. Edit it by hand.",
        )
    return change


class _Editor:
    def __init__(self, arch_list: ArchList, request: Request, facts: Facts) -> None:
        self._list, self._request, self._facts = arch_list, request, facts
        self._before = {b: resolve(arch_list, b, facts) for b in (*request.builds, *request.others)}
        self._revisions = defaultdict[Site, Revision](Revision)
        self._placed: set[Arch] = set()
        # Torch and Bazel have no PTX without its SASS.
        ties_ptx = any(site.dialect in ("torch", "bazel") for site in arch_list.sites)
        tied = {arch.as_kind(PTX) for arch in request.remove if ties_ptx}
        self._remove = request.remove | tied

    def revisions(self) -> dict[Site, Revision]:
        named = [site for site in self._list.sites if (site.path, site.line) in self._request.only]
        ways = [(Context(), _alone(site)) for site in named if not site.removes]
        if not named:
            ways = [(b, way) for b in self._request.builds for way in self._before[b].outcomes]
        for build, outcome in sorted(ways, key=lambda way: len(way[1].held.through)):
            self._revise(build, outcome)
        if self._request.everywhere and not named:  # Also where no known toolkit goes.
            sites = (site for site in self._list.sites if not site.removes)
            for item in (item for site in sites for item in _alone(site).held.items):
                if item.archs & self._remove:
                    replaced = self._revisions[item.site].replaced
                    replaced.setdefault(item.entry, self._words(item, set()))
        return dict(self._revisions)

    def confirms(self, after: ArchList | None) -> bool:
        """Whether the edited list, read afresh, says what was asked and nothing else."""
        if after is None:
            return False
        for build, before in self._before.items():
            now = resolve(after, build, self._facts)
            if build in self._request.others:
                as_asked = {o.archs for o in now.outcomes} == {o.archs for o in before.outcomes}
            else:
                moving = {a for o in (*before.outcomes, *now.outcomes) for a in o.trailing_ptx}
                as_asked = (
                    now.possible - before.possible <= self._placed | moving
                    and before.possible - now.possible <= self._remove | moving
                    and (bool(self._request.only) or not now.possible & self._remove - self._placed)
                )
            if not as_asked or (now.gap and not before.gap):
                return False
        written = frozenset().union(*(site.archs for site in after.sites))
        return self._placed <= written

    def _revise(self, build: Context, outcome: Outcome) -> None:
        items = [item for item in outcome.held.items if item.entry.start >= 0]
        missing = self._missing(build, outcome)
        is_whole = not self._request.only or outcome.held.through[0].role != "fragment"
        all_go = items and all(item.archs and item.archs <= self._remove for item in items)
        if is_whole and all_go and not missing:
            raise RelconError(
                f"that would leave the list at {items[0].site.place} empty",
                "Add another arch first, or name the lists to change with `--site`.",
            )
        joining = {item: self._joining(item, missing) for item in items}
        for item in items:
            if item.archs & self._remove or joining[item]:
                missing -= joining[item]
                self._placed |= joining[item]
                self._respell(item, outcome, joining)
        for name in sorted({arch.as_kind(SASS) for arch in missing}):
            self._add({arch for arch in missing if arch.name == name.name}, outcome)

    def _missing(self, build: Context, outcome: Outcome) -> set[Arch]:
        wanted = {arch for arch in self._request.add if not self._rejects(build, arch)}
        left = [arch for arch in outcome.archs - self._remove if not arch.suffix]
        lost_by_tie = outcome.archs & self._remove - self._request.remove - outcome.trailing_ptx
        if left and any(arch.number > max(left).number for arch in lost_by_tie):
            wanted.add(max(left).as_kind(PTX))  # The forward PTX moves to the newest that stays.
        return wanted - outcome.archs

    def _rejects(self, build: Context, arch: Arch) -> bool:
        release = find_release(self._facts, build.cuda) if build.cuda else None
        return self._request.everywhere and bool(release and not release.accepts(arch))

    def _joining(self, item: Item, missing: set[Arch]) -> set[Arch]:
        """The archs that this entry can take in, as `80-real` takes in compute_80."""
        if item.site.dialect not in ("cmake", "torch", "bazel") or not item.archs:
            return set()
        sayable = dialects.sayable(missing, item.site.dialect)
        return {arch for arch in sayable - item.archs if arch.name == max(item.archs).name}

    def _respell(self, item: Item, outcome: Outcome, joining: dict[Item, set[Arch]]) -> None:
        """In place; or, for an entry that others use too, in a copy for this build's branch."""
        sharing = [
            other
            for other in self._request.others
            if any(_same(item, i) for way in self._before[other].outcomes for i in way.held.items)
        ]
        if not sharing:
            self._revisions[item.site].replaced[item.entry] = self._words(item, joining[item])
            return
        heirs = [
            (site, part, held)
            for (site, part), held in outcome.inherited.items()
            if item in held.items and not held.gap and site in outcome.held.through
            if part is not None or site.assignment.syntax.as_set
        ]
        for site, part, held in heirs:
            if not self._users(site):
                words = [w for i in held.items for w in self._words(i, joining.get(i, set()))]
                self._revisions[site].replaced[part] = words
                self._revisions[site].joint = joint_of(item.site)
                return
        shares = [(item.site, sharing), *((site, self._users(site)) for site, _, _ in heirs)]
        raise Shared(*min(shares, key=lambda share: len(share[1])))

    def _words(self, item: Item, joining: set[Arch]) -> list[str]:
        archs = (item.archs - self._remove) | joining
        if archs == item.archs:
            return [item.entry.word]
        return dialects.words_for(archs, item.site.dialect, item.entry.word)

    def _add(self, archs: set[Arch], outcome: Outcome) -> None:
        sites = list(self._able_to_hold(archs, outcome))
        if not sites:
            return
        if not (own := [site for site in sites if not self._users(site)]):
            least = min(sites, key=lambda site: (len(self._users(site)), not site.archs))
            raise Shared(least, self._users(least))
        like = next((word for site in sites for word in site.words), "")
        words = {
            site: dialects.words_for(archs, site.dialect, [*site.words, like][0]) for site in own
        }
        revised = (site for site in own if site in self._revisions)
        if not any(set(words[site]) <= set(self._revisions[site].added) for site in revised):
            chosen = min(own, key=lambda site: self._awkwardness(site, max(archs)))
            fullest = max(
                self._list.sites, key=lambda s: (s.dialect == chosen.dialect, len(s.entries))
            )
            self._revisions[chosen].added += words[chosen]
            is_one_string = not fullest.assignment.syntax.separator
            self._revisions[chosen].joint = joint_of(fullest) if is_one_string else ""
            self._placed |= dialects.sayable(archs, chosen.dialect)

    def _awkwardness(self, site: Site, arch: Arch) -> tuple[int, int, int]:
        """Least where every toolkit can build the arch, and then beside the next older one."""
        builds = [build for build in self._request.builds if site in self._before[build].sites]
        gaps = [arch.number - other.number for other in site.archs]
        nearest = min((gap if gap >= 0 else 100 - gap for gap in gaps), default=999)
        return sum(self._rejects(build, arch) for build in builds), nearest, -len(builds)

    def _able_to_hold(self, archs: set[Arch], outcome: Outcome) -> Iterator[Site]:
        for site in outcome.held.through:
            holds_archs = site.archs or (not site.role and site.assignment.value.references)
            new = dialects.sayable(archs, site.dialect) - site.archs
            if holds_archs and new and not site.removes and (site.archs or not outcome.held.gap):
                yield site

    def _users(self, site: Site) -> list[Context]:
        """The builds that must stay as they are, and go through this statement."""
        return [other for other in self._request.others if site in self._before[other].sites]


def _alone(site: Site) -> Outcome:
    """A statement's own entries, as if they were the whole list."""
    items = (Item(site, e, dialects.meaning(e.word, site.dialect)) for e in site.entries)
    return Outcome(Held(tuple(items), (site,)), {}, {})


def _same(one: Item, other: Item) -> bool:
    return one.site is other.site and one.entry == other.entry
