"""Adding archs to a target's lists and taking them out."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from packaging.version import Version

from relcon.archlists.editing import ListEditor
from relcon.archlists.model import ArchList, Site
from relcon.archlists.request import EditRequest, Refusal, Shared, not_followed, only_a_fragment
from relcon.archlists.resolution import (
    Resolution,
    asks_toolkit,
    patches,
    resolve,
    toolkits_with_branch,
)
from relcon.archlists.scan import scan
from relcon.buildfiles.environment import Environment, builds_in_words
from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, Omission
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu import dialects
from relcon.gpu.arch import Arch, family_code
from relcon.gpu.toolkits import rejects
from relcon.project import Project
from relcon.release.lists.choice import (
    chosen_lists,
    environment_of,
    sites_on_lines,
    unreadable_lists,
)
from relcon.release.lists.effective import why_stopped
from relcon.release.lists.sharing import Sharing
from relcon.release.lists.shipping import shipping
from relcon.text import listing

_BY_HAND = "If a release is built this way, see to it by hand."


def plan_edit(
    project: Project,
    tree: Worktree,
    target: Target,
    *,
    add: frozenset[Arch] = frozenset(),
    remove: frozenset[Arch] = frozenset(),
    sites: Sequence[str] = (),
    whole_branch: bool = False,
    in_place: bool = False,
    along: Sequence[Version] = (),
) -> Change:
    """Change the lists for the target's toolkit, CPU and OS, and for no other.

    `sites` take the place of the target's own. A branch that other builds share is split; with
    `whole_branch`, they change too, as do the toolkits `along` in any case. With `in_place`, archs
    are added only where some are removed. Raises `RelconError` if no list can be changed as asked.
    """
    edit = _Edit(project, tree, target, add, remove, sites, whole_branch, in_place, along)
    return edit.plan()


@dataclass(frozen=True)
class _Edit:
    """Turns the user's request into an `EditRequest` for each list, and gathers the results."""

    project: Project
    tree: Worktree
    target: Target
    add: frozenset[Arch]
    remove: frozenset[Arch]
    sites: Sequence[str]
    whole_branch: bool
    in_place: bool
    along: Sequence[Version]

    def plan(self) -> Change:
        unreadable = unreadable_lists(scan(self.tree), self._patterns)
        if not self._lists:
            nothing = RelconError("no arch list was found", "See `relcon arch list`.")
            raise next(iter(unreadable), nothing)
        requests = {each: request for each in self._meant if (request := self._request(each))}
        self._check_buildable()
        editor = ListEditor(scan(self.tree), requests, self.project.facts)
        change = editor.edit()
        for arch_list, refusal in editor.refusals.items():
            is_meant = self._patterns or (asks_toolkit(arch_list) and self._build != Environment())
            if isinstance(refusal, Shared) and is_meant:
                raise refusal
            refusal.is_doubtful |= self._sharing[arch_list].is_for_others
        edited = (each for each in requests if each not in editor.refusals)
        missed = (site for each in edited for site in self._missed(each, editor.changed))
        refusals = [*editor.refusals.values(), *map(only_a_fragment, missed)]
        if not change:
            self._check_as_asked(refusals)
        omissions = (
            *map(_omission, refusals),
            *_near_misses(self.project, self.target, self._meant, self.remove),
            *self._left_alone(),
            *(each for one in requests if one in editor.changed for each in self._computed(one)),
        )
        builds = [self._build, *(replace(self._build, cuda=cuda) for cuda in self.along)]
        named = builds_in_words(builds, self.project.facts)
        summary = _summary(self.add, self.remove) + (f" for {named}" if str(self._build) else "")
        return Change(summary, change.edits, omissions, frozenset(f.path for f in unreadable))

    @property
    def _patterns(self) -> Sequence[str]:
        return self.sites or self.target.sites

    @cached_property
    def _build(self) -> Environment:
        return environment_of(self.target)

    @cached_property
    def _lists(self) -> list[ArchList]:
        return chosen_lists(scan(self.tree), self._patterns)

    @cached_property
    def _meant(self) -> list[ArchList]:
        return [each for each in self._lists if each not in self._passed_over]

    @cached_property
    def _passed_over(self) -> dict[ArchList, str]:
        """The lists that an edit which names none leaves alone, each with the reason."""
        if self._patterns:
            return {}
        shipped = set(shipping(self.project, self.tree, self._lists))
        why = {each: "no release seems to need it" for each in self._lists if each not in shipped}
        special = [e for e in self._lists if e in shipped and self._is_for_other_archs(e)]
        # Where all are such, they are the project's own choice, unless it keeps one for each GPU.
        is_per_gpu = len(special) > 1 and any(map(_is_named_for_its_archs, special))
        if len(special) < len(shipped) or is_per_gpu:
            why |= dict.fromkeys(special, "it has only code that is tied to a GPU")
        return why

    def _is_for_other_archs(self, arch_list: ArchList) -> bool:
        """Tell whether sm_90a or a name such as `SM90_ARCHS` ties a list to archs not edited."""
        if not (written := arch_list.written):
            return False
        numbers = {arch.number for arch in written}
        if all(arch.suffix for arch in written):  # Its kernels may not compile for a plain arch.
            edited = {*self.remove, *(arch for arch in self.add if arch.suffix)}
            return numbers.isdisjoint(arch.number for arch in edited)
        is_edited = not numbers.isdisjoint(arch.number for arch in self.add | self.remove)
        return not is_edited and _is_named_for_its_archs(arch_list)

    @cached_property
    def _branched(self) -> frozenset[Version]:
        found = (toolkits_with_branch(e, self._build, self.project.facts) for e in self._meant)
        return frozenset().union(*found)

    def _resolve(self, arch_list: ArchList) -> Resolution:
        return resolve(arch_list, self._build, self.project.facts)

    @cached_property
    def _sharing(self) -> dict[ArchList, Sharing]:
        branched = self._branched if self._build.cuda else frozenset()
        edit = (self._build, self.add, self.remove, self.whole_branch, branched, self.along)
        return {e: Sharing(self.project, self.tree, e, *edit) for e in self._meant}

    def _request(self, arch_list: ArchList) -> EditRequest | None:
        """Return what to ask of a list; None if the edit does not concern it."""
        has_any = self.remove & (self._resolve(arch_list).possible | arch_list.written)
        if not has_any and (self.in_place or not self.add):
            return None
        sharing = self._sharing[arch_list]
        if not sharing.builds:
            return None
        named = {site.place for site in sites_on_lines(arch_list, self.sites)}
        spared = {site.place for site in self._spared(arch_list)}
        request = EditRequest(
            self.add, self.remove, sharing.builds, spared=spared, in_place=self.in_place
        )
        if not self._build.cuda:
            request = replace(request, any_toolkit=True, guarded=sharing.rejected)
        if self._build == Environment():
            return replace(request, only=named, everywhere=True)
        toolkit = None if self.whole_branch else self._build.cuda
        others, followers = sharing.others, sharing.followers
        request = replace(request, others=others, followers=followers, through=named)
        if not toolkit or not self._needs_branch(arch_list, sharing):
            return replace(request, toolkit=toolkit)
        model = max((cuda for cuda in self._branched if cuda < toolkit), default=None)
        return replace(request, toolkit=toolkit, model=model)

    def _needs_branch(self, arch_list: ArchList, sharing: Sharing) -> bool:
        """Tell whether a list that is not set for the toolkit is to get a branch for it."""
        if self._has_nowhere_to_add:
            return True
        toolkit = self._build.cuda
        has_own_script = toolkit in self._branched and toolkit not in sharing.toolkits
        return bool(self._resolve(arch_list).dead_end) and not has_own_script

    @cached_property
    def _has_nowhere_to_add(self) -> bool:
        if not self.add or self.in_place:
            return False
        return not any(
            resolve(arch_list, build, self.project.facts).outcomes
            for arch_list, sharing in self._sharing.items()
            for build in sharing.builds
        )

    def _spared(self, arch_list: ArchList) -> list[Site]:
        """Return the values that change only when `--site` names them."""
        if sites_on_lines(arch_list, self._patterns):
            return []
        return [
            *patches(arch_list, self._build, self.project.facts),
            *(site for site in arch_list.sites if self._is_asked_for(site) and not self.remove),
            *(site for site in arch_list.sites if site.role == "subset"),
        ]

    def _is_asked_for(self, site: Site) -> bool:
        """Tell whether a value counts only for builds that want other GPUs than the new ones."""
        own = site.switched_archs
        return site.is_on_demand or bool(own and own.isdisjoint(a.number for a in self.add))

    def _missed(self, arch_list: ArchList, changed: Set[ArchList]) -> list[Site]:
        """Return the values that were left alone, though the edit may have been meant for them."""
        spared = [site for site in self._spared(arch_list) if site.role != "subset"]
        outcomes = [
            outcome.archs for outcome in self._resolve(arch_list).outcomes if self._build.cuda
        ]
        has_all = all(self.add <= archs for archs in outcomes or [arch_list.written])
        can_hold = dialects.sayable(self.add, arch_list.dialect)
        if arch_list in changed or has_all or self.in_place or not can_hold:
            return [site for site in spared if site.archs & self.remove]
        wanted = [site for site in spared if self._is_asked_for(site) or not changed]
        return [site for site in spared if site.archs & self.remove] or wanted[:1]

    def _check_buildable(self) -> None:
        """Refuse an arch that would be passed over for every build, as its toolkit rejects it."""
        lists = [each for each in self._meant if each.is_literal]
        toolkits = {build.cuda for each in lists for build in self._sharing[each].builds}
        for arch in sorted(self.add) if toolkits and not self._build.cuda else ():
            if all(rejects(self.project.facts, cuda, arch) for cuda in toolkits):
                message = f"no arch list is set for a toolkit that builds {arch}"
                raise RelconError(message, "Write one first.")

    def _check_as_asked(self, refusals: Sequence[Refusal]) -> None:
        """Raise `RelconError` unless an edit that changed nothing was truly not needed."""
        if refusals:
            raise refusals[0]
        if why := why_stopped(self.project, self._meant, self.target):
            raise RelconError(why, "Write a branch for it first.")
        for arch_list in self._meant:
            if (found := self._resolve(arch_list)).cut_short and not found.outcomes:
                raise not_followed(arch_list.sites[0], found.why)
        if self._meant and self._has_nowhere_to_add:
            build = self._build.qualifier or " for a toolkit that relcon knows"
            raise RelconError(f"no arch list is set{build}", "Write one first.")
        for arch_list in [each for each in self._meant if each.is_literal] or self._meant:
            if is_dockerfile(arch_list.path) and self._sharing[arch_list].is_for_others:
                continue  # Any other file may yet be built with the named toolkit.
            for outcome in self._resolve(arch_list).outcomes:
                if outcome.gap and not outcome.archs:
                    raise RelconError(
                        f"there is no entry to edit: {outcome.gap}",
                        "Write the archs out there, or name another list with `--site`.",
                    )
        for each in filter(self._may_be_meant, self._passed_over):
            message = f"only the list at {each.place} would change, and {self._passed_over[each]}"
            raise RelconError(message, f"To change it, add `--site {each.place}`.")

    def _may_be_meant(self, passed_over: ArchList) -> bool:
        """Tell whether a list keeps an arch that the toolkit rejects, or no other is left."""
        if self.add and not self.in_place and not self._meant:
            return True
        kept = self._resolve(passed_over).possible & self.remove
        return any(rejects(self.project.facts, self._build.cuda, arch) for arch in kept)

    def _computed(self, arch_list: ArchList) -> Iterator[Omission]:
        """Yield the branches in which code computes what the others spell out."""
        found = self._resolve(arch_list)
        spelled = {site for outcome in found.outcomes if outcome.archs for site in outcome.sites}
        variables = {site.where.variable for site in spelled if site.role == "list"}
        for site in (each for each in arch_list.sites if each in found.sites - spelled):
            if site.role == "unresolved" and site.where.variable in variables:
                message = "This branch was left as it is, since only a run tells its archs"
                yield Omission(site.path, site.line, message, _BY_HAND, is_doubtful=True)

    def _left_alone(self) -> Iterator[Omission]:
        for stray in () if self._patterns else scan(self.tree).strays:
            message = f"This line was left as it is: {stray.problem}"
            yield Omission(stray.path, stray.line, message, "Edit it by hand.", is_doubtful=True)
        for site in (each.sites[0] for each in self._meant if each.is_computed_for_a_tool):
            message = "This list was left as it is, since only a run tells its archs"
            yield Omission(site.path, site.line, message, _BY_HAND, is_doubtful=True)
        for site in (e.sites[0] for e in self._meant if self._sharing[e].gets_no_new_arch):
            new, fix = listing(dialects.headline(self.add)), "Move it to a newer toolkit first."
            message = f"This list gets no {new}, which its toolkit rejects"
            yield Omission(site.path, site.line, message, fix, is_doubtful=True)
        for arch_list, why in self._passed_over.items():
            archs, site = self._resolve(arch_list).possible, arch_list.sites[0]
            lacking = self.add - archs - {arch.plain for arch in family_code(archs)}
            if archs & self.remove or (archs and lacking and not self.in_place):
                message = f"This list was left as it is, since {why}"
                fix = f"To change it too, add `--site {site.place}`."
                yield Omission(site.path, site.line, message, fix, is_doubtful=True)


def _is_named_for_its_archs(arch_list: ArchList) -> bool:
    """Tell whether its values have names such as `SM90_ARCHS`, and none is made of several."""
    named = {site.name: site.is_for_one_arch for site in arch_list.sites if site.archs}
    if len({arch.number for arch in arch_list.written}) == 1:
        return any(named.values())
    read = ({each.name for each in site.term.references} for site in arch_list.statements)
    return all(named.values()) and not any(len(names & named.keys()) > 1 for names in read)


def _omission(refusal: Refusal) -> Omission:
    message, site = f"This list was left as it is, since {refusal.why}", refusal.site
    return Omission(site.path, site.line, message, refusal.fix, refusal.is_doubtful)


def _near_misses(
    project: Project, target: Target, lists: Sequence[ArchList], remove: frozenset[Arch]
) -> Iterator[Omission]:
    """Yield the lists that lack an arch to remove, but have its number with another suffix."""
    for arch_list in lists:
        origins = resolve(arch_list, environment_of(target), project.facts).origins
        absent = {arch.name for arch in remove} - {arch.name for arch in origins}
        wanted = [arch for arch in remove if arch.name in absent]
        numbers = {arch.number for arch in wanted}
        if alike := dialects.headline([a for a in origins.keys() - remove if a.number in numbers]):
            site, codes = origins[alike[0]], ",".join(arch.name for arch in alike)
            missed = dialects.headline([a for a in wanted if a.number in {b.number for b in alike}])
            message = f"This list has no {listing(missed)}, but it has {listing(alike)}"
            fix = f"To remove that, name it with its suffix: `relcon arch remove {codes}`."
            yield Omission(site.path, site.line, message, fix, is_doubtful=True)


def _summary(add: frozenset[Arch], remove: frozenset[Arch]) -> str:
    def named(archs: frozenset[Arch]) -> str:
        shown = dialects.headline(archs)
        return " and ".join(filter(None, [listing(shown[:-1]), str(shown[-1])]))

    steps = [f"{verb} {named(archs)}" for verb, archs in (("drop", remove), ("add", add)) if archs]
    return "; ".join(steps).capitalize()
