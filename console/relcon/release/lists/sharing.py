"""The builds that use a list: those that an edit is meant for, and those that it must spare."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from packaging.version import Version

from relcon.archlists.model import ArchList
from relcon.archlists.resolution import (
    Resolution,
    asks_toolkit,
    may_branch_by_toolkit,
    resolve,
    toolkits_with_branch,
)
from relcon.archlists.scan import scan
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.source import is_workflow
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Cpu, Target
from relcon.errors import RelconError
from relcon.gpu.arch import Arch
from relcon.gpu.toolkits import known_releases, rejects
from relcon.matrix.row import Row
from relcon.matrix.scan import rows
from relcon.project import Project
from relcon.release.lists.choice import chosen_lists, environment_of
from relcon.release.lists.rows import rows_by_list

_FOR_LINUX = re.compile(r"(?i)\.(sh|bash|mk)$|dockerfile|makefile")


@dataclass(frozen=True)
class Sharing:
    """Sorts the builds that use one list into those that an edit changes and the rest."""

    project: Project
    tree: Worktree
    arch_list: ArchList
    build: Environment
    """What the edit is for."""
    add: frozenset[Arch]
    remove: frozenset[Arch]
    whole_branch: bool
    branched: frozenset[Version]
    """The toolkits for which any list of the edit has a branch."""
    along: Collection[Version]
    """Other toolkits that may change with the build's, and so need no branch of their own."""

    @cached_property
    def builds(self) -> list[Environment]:
        """The builds that are to change. Empty if the list is only for other builds."""
        if self._only_rows:
            meant = [row.environment for row in self._only_rows if self._is_meant(row)]
            return [replace(each, overrides=self.build.overrides) for each in meant]
        if self.build.os == "windows" and "windows" not in self._systems:
            return []
        toolkits = [] if self.build.cuda else self._toolkits_with_a_list()
        if not (self.build.cuda or toolkits or self.remove) and self._is_for_no_known_toolkit:
            return []
        return [replace(self.build, cuda=cuda) for cuda in toolkits] or [self.build]

    @cached_property
    def others(self) -> list[Environment]:
        """The builds that must stay as they are."""
        return [each for each in self._not_meant() if each.cuda not in self.along]

    def _not_meant(self) -> list[Environment]:
        if self._only_rows:
            others = [row.environment for row in self._only_rows if not self._is_meant(row)]
            return [each for each in others if not self.whole_branch or self._is_apart(each)]
        toolkits = self._other_toolkits() if self.build.cuda else []
        anywhere = (
            replace(self.build, cpu=None, os=None) if len(self._platforms) > 1 else self.build
        )
        return [
            *(other for build in self.builds for other in self._other_platforms(build)),
            *(replace(anywhere, cuda=cuda) for cuda in toolkits),
        ]

    @property
    def toolkits(self) -> set[Version | None]:
        """The toolkits that the list is known to be built with. None is an unknown one."""
        return {each.cuda for each in self._users}

    @property
    def rejected(self) -> frozenset[Arch]:
        """The new archs that a toolkit in use cannot build.

        In use are those that build with the list, and those that it names. If nothing shows
        what builds with a list that has branches, any toolkit may.
        """
        known = known_releases(self.project.facts)
        any_may = may_branch_by_toolkit(self.arch_list) and self.toolkits.isdisjoint(known)
        in_use = [known[c] for c in known if any_may or c in self.toolkits | self._named]
        rejected = (arch for arch in self.add if not all(each.accepts(arch) for each in in_use))
        return frozenset(() if self.whole_branch else rejected)

    @property
    def is_for_others(self) -> bool:
        """Whether the list is known to be built, and only with other toolkits."""
        own = self.build.cuda
        return bool(self.toolkits and own) and self.toolkits.isdisjoint([None, own])

    @property
    def gets_no_new_arch(self) -> bool:
        """Whether only rows build with the list, and each one's toolkit rejects every new arch."""
        return not self.build.cuda and self._is_out_of_reach and bool(self._only_rows)

    @property
    def followers(self) -> list[Environment]:
        """The builds with the next toolkits, up to one that must stay as it is."""
        if not (own := self.build.cuda) or self._only_rows:
            return []
        newer = {Version(f"{own.major}.{own.minor + 1}"), *known_releases(self.project.facts)}
        spared = [other.cuda for other in self.others if other.cuda and other.cuda > own]
        following = (cuda for cuda in newer if own < cuda and all(cuda < c for c in spared))
        return [replace(self.build, cuda=cuda) for cuda in following]

    @cached_property
    def _rows(self) -> Sequence[Row]:
        return rows_by_list(self.project, self.tree).get(self.arch_list, [])

    @cached_property
    def _only_rows(self) -> Sequence[Row]:
        """The rows of a list in a workflow or a Dockerfile, if the edit must go by those alone."""
        if is_dockerfile(self.arch_list.path):
            return self._rows if self.build == Environment() and self._is_out_of_reach else []
        is_limited = (
            self.build != Environment()
            or self._is_out_of_reach
            or (self.rejected and asks_toolkit(self.arch_list))
        )
        is_complete = not any(row.layout.job and row.layout.job.computed for row in self._rows)
        return self._rows if is_workflow(self.arch_list.path) and is_limited and is_complete else []

    @property
    def _is_out_of_reach(self) -> bool:
        """Whether each row's toolkit rejects every new arch."""
        verdicts = [rejects(self.project.facts, r.toolkit, a) for r in self._rows for a in self.add]
        return bool(verdicts) and all(verdicts)

    @property
    def _is_for_no_known_toolkit(self) -> bool:
        """Whether its conditions keep every one from the list, as `CUDA_VERSION < 8` does."""
        builds = (replace(self.build, cuda=cuda) for cuda in known_releases(self.project.facts))
        return asks_toolkit(self.arch_list) and not any(self._resolve(b).outcomes for b in builds)

    @cached_property
    def _users(self) -> list[Environment]:
        """The builds that are known to use the list."""
        return [*map(environment_of, self._targets()), *(row.environment for row in self._rows)]

    @cached_property
    def _named(self) -> set[Version]:
        """The toolkits that the list's conditions spell."""
        guards = " ".join(site.condition or "" for site in self.arch_list.statements)
        known = known_releases(self.project.facts)
        return {c for c in known if re.search(rf"(?<!\d){c.major}\.?{c.minor}", guards)}

    @cached_property
    def _platforms(self) -> set[tuple[str | None, str | None]]:
        return {(each.cpu, each.os) for each in [self.build, *self._other_platforms(self.build)]}

    @cached_property
    def _systems(self) -> set[str]:
        named = {each.os for each in self._users}
        if (
            self._resolve(Environment(os="linux")).sites
            != self._resolve(Environment(os="windows")).sites
        ):
            return {"linux", "windows"}
        if _FOR_LINUX.search(self.arch_list.path):
            return {"linux", *filter(None, named)}
        return _possible(named or {row.platform for row in self._all_rows}, ("linux", "windows"))

    @property
    def _cpus(self) -> set[str]:
        named = {each.cpu for each in self._users}
        return _possible(named or {row.cpu for row in self._all_rows}, get_args(Cpu))

    @property
    def _all_rows(self) -> Sequence[Row]:
        return rows(self.project, self.tree)

    def _resolve(self, build: Environment) -> Resolution:
        return resolve(self.arch_list, build, self.project.facts)

    def _is_apart(self, other: Environment) -> bool:
        """Tell whether the list's own conditions send another build another way."""
        return all(self._resolve(other).sites != self._resolve(own).sites for own in self.builds)

    def _is_meant(self, row: Row) -> bool:
        wanted = (self.build.cuda, self.build.cpu, self.build.os)
        pairs = zip(wanted, (row.toolkit, row.cpu, row.platform), strict=True)
        return all(None in pair or pair[0] == pair[1] for pair in pairs)

    def _toolkits_with_a_list(self) -> list[Version]:
        """Return all that get the list, if it has a branch for any; else those named beside it."""
        has_branches = toolkits_with_branch(self.arch_list, self.build, self.project.facts)
        known = known_releases(self.project.facts) if has_branches else ()
        pins = {(site.where.pin or "").replace("*", "0") for site in self.arch_list.sites}
        toolkits = sorted(map(Version, pins) if not known and all(pins) else known)
        return [cuda for cuda in toolkits if self._resolve(replace(self.build, cuda=cuda)).outcomes]

    def _other_platforms(self, build: Environment) -> Iterator[Environment]:
        """Yield the other CPUs and systems that use the list, and the targets that differ."""
        others = [replace(build, cpu=cpu) for cpu in get_args(Cpu) if build.cpu not in (None, cpu)]
        others += [
            replace(build, os=os) for os in ("linux", "windows") if build.os not in (None, os)
        ]
        for other in others:
            is_built = (
                other.cpu in self._cpus if other.os == build.os else other.os in self._systems
            )
            is_apart = self._resolve(other).sites != self._resolve(build).sites
            if is_apart or (is_built and not self.whole_branch):
                yield other
        for other in map(environment_of, self._targets()) if build.overrides else ():
            if other.overrides != build.overrides and self._is_apart(other):
                yield other

    def _other_toolkits(self) -> list[Version]:
        """Return those that the project builds or the list names, and all that it tells apart.

        Any other toolkit goes along with the branch that it shares, if it can build the new archs.
        Where nothing shows what is built, that holds only for newer ones. An arch that goes
        because it is too new stays for the toolkits that know it.
        """
        own, known = self.build.cuda, known_releases(self.project.facts)
        assert own
        apart = {cuda for cuda in known if self._is_apart(replace(self.build, cuda=cuda))}
        if self.whole_branch:
            return sorted(apart)
        built = set(filter(None, self.toolkits))
        if not asks_toolkit(self.arch_list):
            return sorted((built or self.branched) - {own})
        unable = {c for c, release in known.items() if not all(map(release.accepts, self.add))}
        older = {cuda for cuda in known if cuda < own and not built}
        too_new = [arch for arch in self.remove if own in known and not known[own].accepts(arch)]
        able = {c for c, release in known.items() if c > own and any(map(release.accepts, too_new))}
        return sorted((built | self._named | apart | unable | older | able) - {own})

    def _targets(self) -> Iterator[Target]:
        for target in self.project.config.targets.values():
            with suppress(RelconError):  # Another target's wrong `sites` are that target's fault.
                if self.arch_list in chosen_lists(scan(self.tree), target.sites):
                    yield target


def _possible(named: Collection[str | None], choices: Collection[str]) -> set[str]:
    """Return the platforms that some builds may have. One that names none may have any."""
    return set(filter(None, named)) if named and all(named) else set(choices)
