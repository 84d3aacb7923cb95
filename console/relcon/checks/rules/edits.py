"""What an edit does to arch lists: rules that compare a release with the one before the edit."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeVar

from relcon.archlists.model import ArchList, Site
from relcon.archlists.outcomes import Outcome
from relcon.archlists.resolution import asks_toolkit, resolve, toolkits_with_branch
from relcon.artifacts.impact import explain_kernels
from relcon.buildfiles.environment import Environment, builds_in_words
from relcon.checks.rule import Scope, rule
from relcon.errors import RelconError
from relcon.findings import Finding, Severity
from relcon.gpu.arch import PTX, Arch
from relcon.gpu.coverage import runs
from relcon.gpu.dialects import headline
from relcon.gpu.gpus import Gpu
from relcon.gpu.toolkits import find_release, known_releases
from relcon.release.lists.choice import chosen_lists, environment_of
from relcon.release.lists.uses import uses_of
from relcon.release.model import Release, TargetState
from relcon.release.variants import VariantDiff
from relcon.text import listing

T = TypeVar("T")

_ANNOUNCE = "Say so in the release notes, or keep an arch that serves them."


class _Effect:
    """What an edit does on one path through a list."""

    def __init__(self, target: TargetState, old: Outcome, new: Outcome) -> None:
        self.old, self.new, self.impact = old, new, target.impact(old.archs, new.archs)

    @property
    def key(self) -> object:
        """Equal for two effects that mean the same for the cards."""
        was, now = _forward_ptx(self.old), _forward_ptx(self.new)
        return tuple(self.impact.lost), tuple(self.impact.to_jit), was != now and (was, now)


@dataclass(frozen=True)
class _ListDiff:
    """One list before and after the edit, as one target builds it."""

    target: TargetState
    before: ArchList
    after: ArchList
    effects: Sequence[_Effect]
    """One for each path on which the list turns out differently."""
    builds: str
    """The builds that are affected, in words; empty if all are."""

    @property
    def where(self) -> str:
        return f" with {self.builds}" if self.builds else ""

    @property
    def site(self) -> Site:
        """The statement that was edited, or else the one that was taken out."""
        old, new = self.effects[-1].old, self.effects[-1].new
        unchanged = {site.text for site in old.sites} & {site.text for site in new.sites}
        sites = (*(new.sites or self.after.sites), *old.sites)
        return min(sites, key=lambda site: site.text in unchanged)

    def finding(self, severity: Severity, message: str, fix: str, *evidence: str) -> Finding:
        path, line = self.site.path, self.site.line
        return Finding(severity, message, path, line, fix, evidence, target=self.target.name)


@rule("gpu-lost", reads="edit")
def gpu_lost_by_edit(scope: Scope) -> Iterator[Finding]:
    """An edit to an arch list leaves cards without code: a warning, which names the targets or
    toolkits that still serve them. So does the removal of the last row or target that served them.
    A note for the cards that now need JIT.
    """
    found, named = {}, set[int]()
    for diff in _list_diffs(scope):
        gpus, where = diff.target.gpus, diff.where
        shifts = [effect.impact for effect in diff.effects]
        if lost := [gpu for gpu in gpus if any(gpu in each.lost for each in shifts)]:
            doubt = "" if diff.effects[0].new.ptx_known else ", unless the build adds PTX for them"
            message = f"These cards lose support{where}{doubt}: {listing(lost)}"
            named.update(gpu.number for gpu in lost)
            stubs = dict.fromkeys(line for each in shifts for line in explain_kernels(each, lost))
            evidence = (*stubs, *_still_served(scope, diff, lost))
            found[message, diff.target.name] = diff.finding(
                "warning", message, _ANNOUNCE, *evidence
            )
        if slowed := [gpu for gpu in gpus if any(gpu in each.to_jit for each in shifts)]:
            message = f"These cards now run only by JIT{where}: {listing(slowed)}"
            fix = "They compile at first start, and need a driver as new as the toolkit."
            found[message, diff.target.name] = diff.finding("note", message, fix)
    yield from found.values()
    yield from _lost_by_variants(scope.release, named)


def _lost_by_variants(release: Release, named: Set[int]) -> Iterator[Finding]:
    """Report the losses that no single list shows, as when a row, a target or a whole file goes."""
    diff = VariantDiff.of(release.saved, release)
    losers: dict[str, list[str]] = {}
    for name in diff.old:
        if cards := listing(gpu for gpu in diff.lost_by(name) if gpu.number not in named):
            losers.setdefault(cards, []).append(name)
    for cards, names in losers.items():
        message = f"These cards lose the support of {listing(names, most=4)}: {cards}"
        yield Finding("warning", message, fix=_ANNOUNCE)
    if names := diff.unknown:
        message = f"It is no longer known which cards are served by {listing(names, most=4)}"
        yield Finding("warning", message, evidence=(diff.new[names[0]].archs.why,))


@rule("no-forward-ptx", reads="edit")
def forward_ptx_lost_by_edit(scope: Scope) -> Iterator[Finding]:
    """An edit removes a list's last plain PTX: a warning. A note if only older PTX is left."""
    found = {}
    for diff in _list_diffs(scope):
        for effect in diff.effects:
            was, now = _forward_ptx(effect.old), _forward_ptx(effect.new)
            if was and not now:
                plain = [arch.as_kind(PTX) for arch in effect.new.archs if not arch.suffix]
                message = f"Without {was}, no PTX is left for future GPUs{diff.where}"
                fix = f"Run `relcon arch add {max(plain, default=was)}` for the same lists."
                found[message, diff.target.name] = diff.finding("warning", message, fix)
            elif was and now and now < was:
                message = f"Future GPUs now start from {now}{diff.where}, not {was}"
                fix = "They still run, without the features of the newer arch."
                found[message, diff.target.name] = diff.finding("note", message, fix)
    yield from found.values()


@rule("arch-unsupported", reads="edit")
def unsupported_arch_added(scope: Scope) -> Iterator[Finding]:
    """An edit adds an arch that the toolkit of some matrix row rejects, to a list whose toolkit
    the files do not show: a warning.
    """
    facts, saved = scope.project.facts, scope.release.saved
    for diff in _list_diffs(scope):
        if uses_of(scope.project, saved.tree, diff.target.config, diff.before, with_rows=True):
            continue
        toolkits = {row.toolkit for row in saved.rows if row.toolkit}
        releases = {cuda: known for cuda in toolkits if (known := find_release(facts, cuda))}
        added = {arch for each in diff.effects for arch in each.new.archs - each.old.archs}
        for arch in headline(added):
            if unable := [
                Environment(cuda) for cuda, its in releases.items() if not its.accepts(arch)
            ]:
                rows = builds_in_words(unable, facts)
                yield diff.finding(
                    "warning",
                    f"The project has rows for {rows}, which cannot build {arch}",
                    "Make sure that none of them builds with this list; the files do not show it.",
                )


@rule("edit-incomplete", reads="edit")
def edit_incomplete(scope: Scope) -> Iterator[Finding]:
    """An edit leaves a place that feeds a build as it is, because relcon cannot change it or
    cannot know its new value, such as the driver's version in an installer's name. The rest of the
    edit is written. A place that only resembles what was asked for is a note.
    """
    for each in scope.tree.pending.omissions:
        severity: Severity = "note" if each.is_doubtful else "error"
        yield Finding(severity, each.message, each.path, each.line, each.fix)


@lru_cache(maxsize=1)
def _list_diffs(scope: Scope) -> list[_ListDiff]:
    """Return how each edited list changes for its targets, or without any, for the flags given."""
    release, saved, edited = scope.release, scope.release.saved, scope.tree.pending.paths
    diffs: list[_ListDiff] = []
    for before in saved.lists.lists if edited else ():
        if before.is_subset or edited.isdisjoint(site.path for site in before.sites):
            continue
        if after := release.lists.counterpart(before, saved.lists):
            targets = [each for each in release.targets.values() if _builds(each, after)]
            own = [diff for target in targets for diff in _diff(target, before, after)]
            diffs += own or _diff(scope.state, before, after)
    return diffs


def _builds(target: TargetState, arch_list: ArchList) -> bool:
    with suppress(RelconError):  # Wrong `sites` are another rule's finding.
        return arch_list in chosen_lists(target.release.lists, target.config.sites)
    return False


def _diff(target: TargetState, before: ArchList, after: ArchList) -> Iterator[_ListDiff]:
    facts, build = target.release.project.facts, environment_of(target.config)
    builds = [build]
    if not build.cuda and asks_toolkit(after):
        builds = [replace(build, cuda=cuda) for cuda in known_releases(facts)]
    changed: dict[Environment, list[_Effect]] = {}
    for each in builds:
        olds, news = (resolve(arch_list, each, facts).outcomes for arch_list in (before, after))
        for old in olds:
            # A path that builds twice has two outcomes, and each is compared with its like.
            agreeing = [new for new in news if old.agrees_with(new)]
            for assumed in {frozenset(new.assumed.items()) for new in agreeing}:
                alike = (new for new in agreeing if frozenset(new.assumed.items()) == assumed)
                new = min(alike, key=lambda new: len(new.archs ^ old.archs))
                if old.archs != new.archs:
                    changed.setdefault(each, []).append(_Effect(target, old, new))
    if not changed and before.written != after.written and resolve(after, build, facts).gap:
        # The entries go into code that relcon cannot follow, so all that are written count.
        changed[build] = [_Effect(target, _as_written(before), _as_written(after))]
    # Each toolkit may have a list of its own, and so other cards to lose.
    groups: dict[object, list[Environment]] = {}
    for each, effects in changed.items():
        groups.setdefault(frozenset(effect.key for effect in effects), []).append(each)
    for group in groups.values():
        words = builds_in_words(group, facts) if len(group) < len(builds) else str(build)
        yield _ListDiff(target, before, after, [e for each in group for e in changed[each]], words)


def _as_written(arch_list: ArchList) -> Outcome:
    sites = (site for site in arch_list.sites if site.role != "subset" and not site.removes)
    return Outcome.of(*(site for site in sites if site.entries))


def _still_served(scope: Scope, diff: _ListDiff, lost: list[Gpu]) -> Iterator[str]:
    """Name the targets that still serve the cards; with one or none, the list's other toolkits."""

    def by_cards(lists: Mapping[T, frozenset[Arch] | None]) -> dict[str, list[T]]:
        served: dict[str, list[T]] = {}
        for owner, archs in lists.items():
            if cards := [gpu for gpu in lost if runs(archs or (), gpu) in ("native", "jit")]:
                named = "all of them" if cards == lost else listing(cards)
                served.setdefault(named, []).append(owner)
        return served

    facts, targets = scope.project.facts, scope.release.targets
    if len(targets) > 1:
        for cards, names in by_cards({n: each.archs.archs for n, each in targets.items()}).items():
            yield f"Still served by {listing(f'target {name}' for name in names)}: {cards}"
    else:
        branches = toolkits_with_branch(diff.after, Environment(), facts)
        for cards, builds in by_cards(
            {Environment(c): b.archs for c, b in branches.items()}
        ).items():
            yield f"Still served by {builds_in_words(builds, facts)}: {cards}"


def _forward_ptx(outcome: Outcome) -> Arch | None:
    return max((a for a in outcome.archs if a.kind == PTX and not a.suffix), default=None)
