"""Deciding which entries of a list change."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.version import Version

from relcon.archlists.model import ArchList, ListEntry, Site, names_in
from relcon.archlists.outcomes import Outcome, ResolvedEntry
from relcon.archlists.request import (
    EditRequest,
    OneValue,
    beside_its_family,
    never_used,
    no_ptx,
    not_followed,
    one_output,
    paired,
    taken_out,
    undecided,
)
from relcon.archlists.resolution import Resolution, preempted, resolve
from relcon.archlists.settings import is_cmake
from relcon.buildfiles import versions
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.syntax import Compare, For
from relcon.errors import RelconError
from relcon.gpu import dialects
from relcon.gpu.arch import PTX, SASS, Arch, family_code
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases, rejects

_ZIP = re.compile(r"zip\(|(\w+\s+)*IN\s+ZIP_LISTS")
_ANY_TOOLKIT = Version("12.8")
"""To see whether a test could be decided, in a build whose toolkit is not known."""


@dataclass
class SiteChange:
    """What is to change in one value."""

    replaced: dict[ListEntry, list[str]] = field(default_factory=dict)
    added: list[str] = field(default_factory=list)

    @property
    def growth(self) -> int:
        return len(self.added) + sum(len(words) - 1 for words in self.replaced.values())

    def archs(self, site: Site) -> set[Arch]:
        """Return what its new words embed."""
        words = [*self.added, *(word for new in self.replaced.values() for word in new)]
        return {arch for word in words for arch in dialects.meaning(word, site.dialect)}


class Revision:
    """The changes that give a list what was asked, on each path of each build.

    An entry that is there is *respelled*: it loses archs, or takes in one of its own name.
    Any other arch gets a new entry, in the value that suits it best. Raises `RelconError`.
    """

    def __init__(self, arch_list: ArchList, request: EditRequest, facts: Facts) -> None:
        self.arch_list, self.request, self._facts = arch_list, request, facts
        builds = (*request.builds, *request.others)
        self.before = {build: resolve(arch_list, build, facts) for build in builds}
        self.changes = defaultdict[Site, SiteChange](SiteChange)
        self.promised = defaultdict[tuple[Environment, Outcome], set[Arch]](set)
        self.removed = request.remove
        if any(site.dialect in dialects.PTX_NEEDS_SASS for site in arch_list.sites):
            self.removed |= {arch.as_kind(PTX) for arch in request.remove}
        self._revise_all()

    @cached_property
    def conflicts(self) -> dict[Site, list[Environment]]:
        """The values that are to change, with the other builds that would change with them."""
        shared = {site: self._affected(site, change) for site, change in self.changes.items()}
        return {site: builds for site, builds in shared.items() if builds}

    @cached_property
    def unset(self) -> list[Environment]:
        """The builds that have no branch, and whose model has one."""
        return [
            build
            for build in (self.request.builds if self.request.model else ())
            if not self.before[build].outcomes
            if resolve(self.arch_list, replace(build, cuda=self.request.model), self._facts).sites
        ]

    @cached_property
    def added(self) -> set[Arch]:
        """The archs that any path is to get."""
        return set[Arch]().union(*self.promised.values())

    @property
    def gains(self) -> set[tuple[Environment, Arch]]:
        """Each build, with each arch that it is to get."""
        return {(build, arch) for (build, _), archs in self.promised.items() for arch in archs}

    def _revise_all(self) -> None:
        request = self.request
        alone = [Outcome.of(site) for site in self.arch_list.sites if request.may_change(site)]
        paths = [(build, way) for build in request.builds for way in self.before[build].outcomes]
        if request.only:
            paths = [(Environment(), outcome) for outcome in alone]
        # Shortest first, so that an arch goes into a base before the branches that extend it.
        for build, outcome in sorted(paths, key=lambda path: len(path[1].sites)):
            self._revise(build, outcome)
        self._check_followed()
        if request.everywhere:  # Also from the branches that no known toolkit takes.
            for item in (item for outcome in alone for item in outcome.items):
                change = self.changes.get(item.site, SiteChange())
                if item.archs & self.removed and item.entry not in change.replaced:
                    self._respell(item, set())
        for site, change in self.changes.items():
            if change.growth > 0 and self.arch_list.takes_one_arch:
                raise one_output(site)
            if change.growth and self._is_one_value(site):
                raise OneValue(site, grows=change.growth > 0)
            if change.growth and site.name in self._paired:
                raise paired(site)
            is_for_some = request.toolkit or (not request.only and self._narrows(site, change))
            if is_for_some and (test := next(self._doubts(site), None)):
                raise undecided(site, test)

    def _check_followed(self) -> None:
        """Refuse to add where a value is never used, or lies past the limit of paths."""
        for site, command in preempted(self.arch_list) if self.request.add else ():
            raise never_used(site, command)
        for build in self.request.builds if self.request.add and not self.request.only else ():
            found = self.before[build]
            for site in self.arch_list.sites if found.cut_short else ():
                is_open = self.request.may_change(site) and site.where.runs(build) is not False
                if is_open and site.role == "list" and site not in found.sites:
                    raise not_followed(site, found.why)

    def _narrows(self, site: Site, change: SiteChange) -> bool:
        """Tell whether a toolkit that builds a value as it is would reject what comes in."""
        new = change.archs(site) & self.request.guarded
        able = (r for r in known_releases(self._facts).values() if all(map(r.accepts, site.archs)))
        return not all(release.accepts(arch) for release in able for arch in new)

    def _doubts(self, site: Site) -> Iterator[str]:
        """Yield the tests that lead to a value, and may be about the toolkit."""
        for build in self.request.builds:
            outcomes = self.before[build].outcomes
            for outcome in (each for each in outcomes if site in each.sites):
                for test, holds in outcome.assumed.items():
                    apart = [each for each in outcomes if each.assumed.get(test, holds) != holds]
                    # Where the other arm has no list, no toolkit's archs are at stake.
                    is_a_choice = bool(apart or self.request.toolkit)
                    decides = is_a_choice and not any(site in each.sites for each in apart)
                    is_unclear = (
                        Environment(build.cuda or _ANY_TOOLKIT).answer(test.question) is None
                    )
                    if decides and is_unclear and test.question.may_ask_toolkit:
                        yield test.text

    def _revise(self, build: Environment, outcome: Outcome) -> None:
        written = _by_entry(outcome)
        items = [item for item in written if self.request.may_change(item.site)]
        missing = self._missing(build, outcome)
        is_whole = not self.request.only or outcome.sites[0].role != "fragment"
        if is_whole and not missing and not outcome.gap and self._empties(build, items):
            raise RelconError(
                f"that would leave the list at {items[0].site.place} empty",
                "Put another arch in its place with `relcon arch replace`, "
                "or name the lists to change with `--site`.",
            )
        if not self.request.everywhere and (site := self._lost_in_code(outcome)):
            raise not_followed(site, outcome.gap)
        promised = self.promised[build, outcome]
        for item in items:
            joining = self._joining(item, missing)
            if (item.archs | item.spelled) & self.removed or joining:
                missing -= joining
                promised |= joining
                self._respell(item, joining)
        for sass in sorted({arch.as_kind(SASS) for arch in missing}):
            promised |= self._add({arch for arch in missing if arch.name == sass.name}, outcome)

    def _empties(self, build: Environment, items: Sequence[ResolvedEntry]) -> bool:
        """Tell whether all these go, with any that an undecided filter lets join them."""
        sites = {item.site for item in items}
        outcomes = () if self.request.only else self.before[build].outcomes
        joining = (i for outcome in outcomes for i in outcome.items if i.site in sites)
        return bool(items) and all(i.archs and i.archs <= self.removed for i in (*items, *joining))

    def _lost_in_code(self, outcome: Outcome) -> Site | None:
        """Return a value with an arch to remove, if it goes into code that is not followed."""
        last = max((site.where.order for site in outcome.sites if site.is_computed), default=-1)
        arrived = {item.site for item in outcome.items}
        for site in outcome.sites if outcome.gap else ():
            is_lost = site not in arrived and site.where.order <= last
            if is_lost and site.archs & self.removed and self.request.may_change(site):
                return site
        return None

    def _missing(self, build: Environment, outcome: Outcome) -> set[Arch]:
        if not self.request.in_place and self._is_too_old(outcome, build):
            return set()
        add = self.request.add if self._takes_new_archs(build, outcome) else ()
        wanted = {arch for arch in add if not self._rejects(build, arch)}
        if self.request.in_place:
            going = {a for item in outcome.items for a in item.spelled & self.request.remove}
            has_ptx = any(arch.kind == PTX for arch in going) and {a.kind for a in wanted} == {SASS}
            wanted = wanted | ({max(wanted).as_kind(PTX)} if has_ptx else set()) if going else set()
        # PTX that goes only because its SASS does moves to the newest arch that stays.
        dragged = (outcome.archs & self.removed) - self.request.remove - outcome.derived
        left = [arch for arch in (outcome.archs - self.removed) | wanted if not arch.suffix]
        if left and any(arch.number > max(left).number or wanted for arch in dragged):
            wanted.add(max(left).as_kind(PTX))
        kept = outcome.archs - self.removed
        kept |= {arch for item in outcome.items for arch in item.spelled & self.request.written}
        return wanted - kept - {arch.plain for arch in family_code(kept)}

    def _is_too_old(self, outcome: Outcome, build: Environment) -> bool:
        """Tell whether a path is another toolkit's: its test is unclear, and its archs tell."""
        is_guessed = any(test.question.asks_toolkit for test in outcome.assumed)
        archs = outcome.archs if is_guessed else ()
        return bool(archs) and all(self._rejects(build, arch) for arch in archs)

    def _takes_new_archs(self, build: Environment, outcome: Outcome) -> bool:
        if not self.request.through:
            return True
        named = {site for site in self.before[build].sites if site.place in self.request.through}
        return not named or not named.isdisjoint(outcome.sites)

    def _joining(self, item: ResolvedEntry, missing: set[Arch]) -> set[Arch]:
        """Return the archs that an entry can take in, as `80-real` takes in compute_80."""
        if not item.archs or not item.entry:
            return set()
        new = set(dialects.sayable(missing, item.site.dialect))
        if dialects.keyword(item.entry.word):  # It must stand alone, so it is spelled out.
            return set() if self.request.everywhere else new - item.archs
        if item.site.dialect in ("cmake", *dialects.PTX_NEEDS_SASS):
            return {arch for arch in new if arch.name == max(item.archs).name}
        return set()

    def _respell(self, item: ResolvedEntry, joining: set[Arch]) -> None:
        assert item.entry
        archs = (item.spelled - self.removed if item.archs - self.removed else set()) | joining
        words = dialects.words_for(archs, item.site.dialect, item.entry.at.text)
        others = {entry.at.text for entry in item.site.entries if entry is not item.entry}
        self.changes[item.site].replaced[item.entry] = [w for w in words if w not in others]

    def _add(self, archs: set[Arch], outcome: Outcome) -> Set[Arch]:
        """Add an entry for the SASS and PTX of one name. Returns what it embeds."""
        if not (sites := self._homes_for(archs, outcome)):
            names = {arch.name for arch in self.request.add if arch.kind == SASS}
            if not outcome.ptx_known and archs <= self.request.add and max(archs).name not in names:
                raise no_ptx(outcome.items[0].site)
            if cut := self._cut(archs, outcome):
                raise taken_out(cut, max(archs))
            if outcome.archs and not any(site.archs for site in outcome.sites):
                raise not_followed(outcome.items[0].site, "code makes its entries")
            return set()
        model = next((entry.at.text for site in sites for entry in site.entries), "")
        words = {
            site: dialects.words_for(archs, site.dialect, _model_in(site, archs) or model)
            for site in sites
        }
        # An earlier path may have put it into a value that this one goes through too.
        done = [s for s in sites if s in self.changes and {*words[s]} <= {*self.changes[s].added}]
        chosen = min(done or sites, key=lambda site: self._awkwardness(site, max(archs)))
        dialects.check_accepted(archs, chosen.dialect, self.arch_list.written)
        for family in family_code(archs):
            if family.plain in outcome.archs - self.removed:
                raise beside_its_family(chosen, family)
        self.changes[chosen].added += [] if done else words[chosen]
        return dialects.sayable(archs, chosen.dialect)

    def _homes_for(self, archs: set[Arch], outcome: Outcome) -> list[Site]:
        """Return the values on a path that could take a new entry."""
        cut = self._cut(archs, outcome)
        written = [site for site in outcome.sites if site.archs]
        are_joined = all(map(_is_one_archs_own, written))
        may_pass_on = not outcome.gap and (not self.request.everywhere or (written and are_joined))
        return [
            site
            for site in outcome.sites
            if site.archs or (site.only_passes_on and may_pass_on)
            if self.request.may_change(site) and dialects.sayable(archs, site.dialect)
            if not cut or site.where.order > cut.where.order or _follows(site, cut)
        ]

    def _cut(self, archs: set[Arch], outcome: Outcome) -> Site | None:
        """Return the last statement on a path that takes out one of the archs."""
        statements = {site.where for site in outcome.sites}
        removals = (site for site in reversed(self.arch_list.sites) if site.removes)
        return next((s for s in removals if s.where in statements and s.archs & archs), None)

    def _awkwardness(self, site: Site, arch: Arch) -> tuple[int, ...]:
        """Rank a value as an arch's home: with room, unshared, buildable, near the next older."""
        builds = [build for build in self.request.builds if site in self.before[build].sites]
        gaps = [arch.number - other.number for other in site.archs]
        is_vacated = site.archs <= self.removed and not self.changes.get(site, SiteChange()).added
        return (
            (-1 if is_vacated else 1) * self._is_one_value(site),
            _is_one_archs_own(site),
            sum(site in self.before[other].sites for other in self.request.others),
            sum(self._rejects(build, arch) for build in builds),
            min((gap if gap >= 0 else 100 - gap for gap in gaps), default=999),
            -len(builds),
        )

    def _affected(self, site: Site, change: SiteChange) -> list[Environment]:
        def uses(found: Resolution) -> bool:
            items = (item for outcome in found.outcomes for item in outcome.items)
            return any(item.entry in change.replaced for item in items)

        new = change.archs(site) & self.request.guarded
        # A toolkit that cannot build the value's newest arch does not take this path as it is.
        users = (
            b for b in self.request.builds if not (site.archs and self._rejects(b, max(site.archs)))
        )
        unable = [build for build in users if any(self._rejects(build, arch) for arch in new)]
        return [
            other
            for other in (*self.request.others, *unable)
            if site in self.before[other].sites and (change.added or uses(self.before[other]))
        ]

    def _is_one_value(self, site: Site) -> bool:
        """Tell whether the value holds one entry, and what reads it may not take more."""
        sites = self.arch_list.sites
        if len(site.entries) != 1:
            return False
        if dialects.lacks_option(site.words[0]):
            # Where several such values stand together, code must be giving each its option.
            return all(sum(map(dialects.lacks_option, each.words)) < 2 for each in sites)
        takes_several = site.among_flags or site.has_brackets or isinstance(site.statement, For)
        if takes_several or any(each.entries[1:] for each in sites):
            return False
        name = re.escape(site.name)
        is_pasted = re.search(rf"(sm|compute)_[\"']?[$%{{( ]+(\w+\.)?{name}\b", site.source.text)
        is_singular = site.dialect in ("numbers", "codes") and not re.search(
            r"(?i)(s|list)$", site.name
        )
        is_an_axis = site.path.endswith((".yml", ".yaml")) and re.search(
            r"(\[|,|- )\s*$", versions.before(site.at)
        )
        return bool(is_pasted or is_singular or is_an_axis) or site.name in self._compared

    @cached_property
    def _compared(self) -> set[str]:
        """The variables that are compared as a number, or that CMake pastes bare into a test."""
        return names_in(
            test.left
            for test in self.arch_list.flow.nodes
            if isinstance(test, Compare)
            if test.relation[0] in "<>" or (is_cmake(test.at) and test.left.at.text[:1] == "$")
        )

    @cached_property
    def _paired(self) -> set[str]:
        """The variables whose items go with those of another, by position."""
        zips = (node.at.text for node in self.arch_list.flow.nodes if _ZIP.match(node.at.text))
        return {name for text in zips for name in re.findall(r"\w+", text)}

    def _rejects(self, build: Environment, arch: Arch) -> bool:
        return self.request.any_toolkit and rejects(self._facts, build.cuda, arch)


def _is_one_archs_own(site: Site) -> bool:
    """Tell whether a value is named after its arch, and has no brackets that invite another."""
    return site.is_for_one_arch and not site.has_brackets


def _follows(site: Site, cut: Site) -> bool:
    """Tell whether a value has entries after a removal in it, as `"${X/70/} 90"` has."""
    entries = cut.entries if site.where is cut.where else ()
    return any(own.at.start > entry.at.start for own in site.entries for entry in entries[-1:])


def _by_entry(outcome: Outcome) -> list[ResolvedEntry]:
    """Return one item for each written entry. Code may have made several flags of one."""
    items: dict[ListEntry, ResolvedEntry] = {}
    for item in outcome.items:
        if item.entry:
            items[item.entry] = replace(item, archs=items.get(item.entry, item).archs | item.archs)
    return list(items.values())


def _model_in(site: Site, archs: Set[Arch]) -> str:
    """Return the entry whose style a new one takes: one of the same kind, if there is any."""
    kinds = {arch.kind for arch in archs}

    def differs(entry: ListEntry) -> bool:
        return {arch.kind for arch in dialects.meaning(entry.word, site.dialect)} != kinds

    return min(site.entries, key=differs).at.text if site.entries else ""
