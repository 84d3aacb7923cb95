"""Proving that an edited list says what was asked, and nothing else."""

from collections.abc import Set

from relcon.archlists.model import ArchList
from relcon.archlists.outcomes import Outcome
from relcon.archlists.resolution import Resolution, resolve
from relcon.archlists.revising import Revision
from relcon.buildfiles.environment import Environment
from relcon.gpu.arch import Arch
from relcon.gpu.facts import Facts


def is_as_asked(revision: Revision, edited: ArchList, facts: Facts) -> bool:
    """Tell whether the edited list, evaluated afresh, says what was asked and nothing else."""
    if revision.request.only and not revision.added <= edited.written:
        return False  # A statement that is edited by itself may lie on no build's path.
    if revision.request.only and _is_cut_off(revision, edited, facts):
        return False
    growth = sum(change.growth for change in revision.changes.values())
    if _entry_count(edited) < _entry_count(revision.arch_list) + growth:
        return False  # What was written is no entry, but has changed the code.
    if _repeats(edited) - _repeats(revision.arch_list):
        return False
    for build, before in revision.before.items():
        now = resolve(edited, build, facts)
        if not is_as_sound(before, now) or not _tests(now) <= _tests(before):
            return False
        if build in revision.request.others:
            if not is_unchanged(before, now):
                return False
        elif not _paths_fit(revision, build, before, now):
            return False
    return True


def is_unchanged(before: Resolution, now: Resolution, may_go: Set[Arch] = frozenset()) -> bool:
    """Tell whether each path gives the archs that it gave, and no other path gives any."""
    alike = [
        (old, new)
        for old in before.outcomes
        for new in now.outcomes
        if old.archs - may_go <= new.archs <= old.archs and old.agrees_with(new)
    ]
    # A path with no list has no outcome. A test that a new path no longer meets may have led there.
    explained = {new for old, new in alike if old.assumed.keys() <= new.assumed.keys()}
    return {old for old, _ in alike} == set(before.outcomes) and explained == set(now.outcomes)


def is_as_sound(before: Resolution, now: Resolution) -> bool:
    """Tell whether an edit left nothing odd in the value, and nothing newly unknown."""
    was, is_now = (
        {part for outcome in each.outcomes for part in outcome.residue()} for each in (before, now)
    )
    return is_now <= was and (bool(before.gap) or not now.gap) and now.cut_short <= before.cut_short


def _is_cut_off(revision: Revision, edited: ArchList, facts: Facts) -> bool:
    """Tell whether the changed values get to some build, but a new arch gets to none."""
    origins = {site for each in revision.before.values() for site in each.origins.values()}
    if origins.isdisjoint(revision.changes):
        return False
    now = [resolve(edited, build, facts) for build in revision.before]
    arriving = {arch.number for each in now for arch in each.possible}
    is_sure = not any(each.why for each in now)
    return is_sure and any(arch.number not in arriving for arch in revision.added)


def _paths_fit(revision: Revision, build: Environment, before: Resolution, now: Resolution) -> bool:
    fitting = [
        (old, new)
        for old in before.outcomes
        for new in now.outcomes
        if old.agrees_with(new) and _fits(revision, old, new, revision.promised[build, old])
    ]
    olds, news = {old for old, _ in fitting}, {new for _, new in fitting}
    # A path with no list has no outcome. `Revision` has refused to empty any that must have one.
    olds |= {
        old
        for old in before.outcomes
        if old.archs and old.archs <= revision.removed and not revision.promised[build, old]
    }
    return olds == set(before.outcomes) and news == set(now.outcomes)


def _fits(revision: Revision, old: Outcome, new: Outcome, promised: Set[Arch]) -> bool:
    # Code may give a new entry a suffix, or make PTX of it. That still counts as the entry.
    stale = {arch for item in old.items for arch in item.spelled}
    spelled = {
        arch
        for item in new.items
        for arch in item.spelled - stale
        if arch.number in {each.number for each in item.archs}
    }
    kept = {
        a for item in old.items if not revision.request.may_change(item.site) for a in item.archs
    }
    moving = old.derived | new.derived
    return (
        promised <= new.archs | spelled
        and new.archs - old.archs <= revision.added | moving
        and old.archs - new.archs <= revision.removed | moving
        and new.archs & revision.removed <= revision.added | kept
    )


def _tests(found: Resolution) -> set[str]:
    return {test.text for outcome in found.outcomes for test in outcome.assumed}


def _entry_count(arch_list: ArchList) -> int:
    return sum(len(site.entries) for site in arch_list.sites)


def _repeats(arch_list: ArchList) -> set[str]:
    return {word for site in arch_list.sites for word in site.words if site.words.count(word) > 1}
