"""The device code that a row or a target builds, as far as its lists tell."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from msgspec import structs

from relcon.archlists.model import ArchList
from relcon.archlists.resolution import Resolution, resolve
from relcon.archlists.scan import scan
from relcon.buildfiles.worktree import Worktree
from relcon.config.model import Target
from relcon.gpu.arch import PTX, Arch
from relcon.gpu.coverage import runs
from relcon.gpu.gpus import Gpu
from relcon.matrix.row import Row
from relcon.project import Project
from relcon.release.lists.choice import environment_of
from relcon.release.lists.effective import target_list
from relcon.release.lists.rows import is_for_other_rows, own_lists
from relcon.text import listing


@dataclass(frozen=True)
class ExpectedCode:
    """The archs that a build is expected to hold, and what is unsure about that."""

    ways: tuple[frozenset[Arch], ...] = ()
    """Each list that the build may turn out to use. A verdict needs them all to agree."""
    places: tuple[str, ...] = ()
    doubt: str = "no arch list was found"
    complete: bool = True

    def serves(self, gpu: Gpu) -> bool | None:
        verdicts = {runs(way, gpu) for way in self.ways}
        if verdicts and verdicts <= {"native", "jit"}:
            return True
        return False if verdicts == {"none"} and self.complete else None

    def serves_natively(self, gpu: Gpu) -> bool:
        return all(runs(way, gpu) == "native" for way in self.ways)

    @property
    def certain(self) -> frozenset[Arch]:
        return frozenset.intersection(*self.ways) if self.ways else frozenset()

    def __str__(self) -> str:
        archs = listing(sorted(frozenset().union(*self.ways)))
        return f"{listing(self.places, most=2)}: {archs}" if self.places else archs


def code_of_row(project: Project, tree: Worktree, row: Row) -> ExpectedCode:
    """Return the code of a row's own lists, else of its targets', else of the project's."""
    if own := own_lists(project, tree, row):
        return _from_lists({each: resolve(each, row.environment, project.facts) for each in own})
    build = {"cuda": row.toolkit, "cpu": row.cpu, "os": row.platform}
    known = {key: value for key, value in build.items() if value}
    targets = [structs.replace(target, **known) for target in targets_of_row(project, row)]
    targets = targets or [Target(row.toolkit, row.cpu, row.platform)]
    return _either([_code_for_row(project, tree, target, row) for target in targets])


def code_of_target(project: Project, tree: Worktree, target: Target) -> ExpectedCode:
    found = target_list(project, tree, target)
    if target.archs is not None and found.archs is not None:
        return ExpectedCode((found.archs,), doubt="it is not guaranteed to run there")
    return _from_lists(found.lists, found.why)


def targets_of_row(project: Project, row: Row) -> list[Target]:
    """Return the configured targets whose toolkit, CPU and OS do not rule the row out."""

    def agree(one: object, other: object) -> bool:
        return one is None or other is None or one == other

    return [
        target
        for target in project.config.targets.values()
        if agree(environment_of(target).cuda, row.toolkit)
        if agree(target.cpu, row.cpu) and agree(target.os, row.platform)
    ]


def _code_for_row(project: Project, tree: Worktree, target: Target, row: Row) -> ExpectedCode:
    """Return a target's code. Unless it names them, the lists of other rows do not count."""
    if target.sites or target.archs is not None:
        return code_of_target(project, tree, target)
    is_foreign = partial(is_for_other_rows, project, tree, row)
    found = target_list(project, tree, target)
    if not any(map(is_foreign, found.lists)):
        return _from_lists(found.lists, found.why)
    sites = tuple(each.place for each in scan(tree).lists if each.is_own and not is_foreign(each))
    return (
        code_of_target(project, tree, structs.replace(target, sites=sites))
        if sites
        else ExpectedCode()
    )


def _from_lists(lists: Mapping[ArchList, Resolution], why: str = "") -> ExpectedCode:
    outcomes = [outcome for found in lists.values() for outcome in found.outcomes]
    ways = [outcome.archs for outcome in outcomes]
    # Bare numbers leave PTX to the project's own code, which mostly adds it for the last.
    ways += [o.archs | {max(o.archs).as_kind(PTX)} for o in outcomes if o.archs and not o.ptx_known]
    doubts = [why, *(found.why for found in lists.values()), "its code may or may not run there"]
    sites = (site for found in lists.values() for site in found.origins.values())
    return ExpectedCode(
        ways=tuple(dict.fromkeys(ways)),
        places=tuple(dict.fromkeys(site.place for site in sites)),
        doubt=next(filter(None, doubts)),
        complete=not any(found.gap or found.cut_short for found in lists.values()),
    )


def _either(codes: list[ExpectedCode]) -> ExpectedCode:
    ambiguous = "several targets may be meant; list the runner in one's `runners`"
    return ExpectedCode(
        ways=tuple(way for code in codes for way in code.ways),
        places=tuple(dict.fromkeys(place for code in codes for place in code.places)),
        doubt=ambiguous if len(codes) > 1 else codes[0].doubt,
        complete=all(code.complete and code.ways for code in codes),
    )
