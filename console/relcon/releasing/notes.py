"""Release notes: the changes, and what they mean for GPUs, toolkits, drivers and size."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from relcon.artifacts import baseline
from relcon.backport.branches import BranchPair
from relcon.backport.model import QueueItem
from relcon.config.model import Target
from relcon.config.records import Driver
from relcon.errors import RelconError
from relcon.gpu.drivers import Drivers
from relcon.gpu.gpus import Gpu
from relcon.project import Project
from relcon.release.drivers import oldest_driver, raised_drivers, toolkit_of
from relcon.release.model import Release
from relcon.release.targets import possible_gpus
from relcon.release.variants import VariantDiff
from relcon.releasing.changes import changes_since
from relcon.releasing.gate import is_built_from, releases_at
from relcon.releasing.tags import last_release, next_release
from relcon.shrink.comparison import Comparison, with_baselines
from relcon.text import in_words, listing, markdown, printable
from relcon.units import format_size


@dataclass(frozen=True)
class Compatibility:
    """What users must know before they upgrade."""

    gpus_lost: Sequence[Gpu] = ()
    gpus_gained: Sequence[Gpu] = ()
    old_toolkits: frozenset[Version] = frozenset()
    new_toolkits: frozenset[Version] = frozenset()
    old_driver: Driver | None = None
    new_driver: Driver | None = None
    """The oldest driver that runs some build on some GPU."""
    remarks: Sequence[str] = ()
    """Sentences about only some of the builds or GPUs."""
    sizes: tuple[int, int] | None = None

    @property
    def toolkits_added(self) -> list[Version]:
        return sorted(self.new_toolkits - self.old_toolkits) if self.old_toolkits else []

    @property
    def toolkits_removed(self) -> list[Version]:
        return sorted(self.old_toolkits - self.new_toolkits) if self.new_toolkits else []

    def sentences(self) -> Iterator[str]:
        if self.gpus_lost:
            yield f"No longer supported: {listing(self.gpus_lost)}."
        if self.gpus_gained:
            yield f"Now supported: {listing(self.gpus_gained)}."
        if self.toolkits_removed:
            yield f"No longer built for CUDA {in_words(self.toolkits_removed)}."
        if self.toolkits_added:
            yield f"Now built for CUDA {in_words(self.toolkits_added)}."
        yield from self.remarks
        if new := self.new_driver:
            was = "as before" if self.old_driver == new else f"it was {self.old_driver}"
            yield f"Needs NVIDIA driver {new} or later{f' ({was})' if self.old_driver else ''}."
        if self.sizes:
            before, after = self.sizes
            change = format_size(after - before, signed=True)
            yield f"The size went from {format_size(before)} to {format_size(after)} ({change})."


@dataclass(frozen=True)
class Notes:
    name: str
    """The tag that the release has, or will probably get."""
    since: str
    changes: Sequence[QueueItem]
    compatibility: Compatibility

    @property
    def markdown(self) -> str:
        rows = [f"- {_markdown_title(item.title)} ({item.name})" for item in self.changes]
        facts = [f"- {markdown(sentence)}" for sentence in self.compatibility.sentences()]
        lines = [f"## {markdown(self.name)}", "", f"### Changes since {markdown(self.since)}", ""]
        lines += rows or ["None."]
        return "\n".join(lines + (["", "### Compatibility", "", *facts] if facts else [])) + "\n"


def release_notes(
    project: Project,
    onto: str,
    since: str | None = None,
    old: Path | None = None,
    new: Path | None = None,
    *,
    fetch: bool = False,
) -> Notes:
    """Describe a branch's tip against a tag, by default its last release.

    Artifacts of the two are better evidence than their build files, and give the size.
    """
    pair = BranchPair(project, onto, fetch=fetch)
    pair.catch_up()
    tip = pair.onto.commit
    tag = last_release(pair.repository, tip)
    if not (since := since or (tag.name if tag else None)):
        raise RelconError(f"{pair.onto.name} has no version tag", "Name the start with --from.")
    start = pair.repository.resolve(since)
    before, after = releases_at(project, start, tip)
    if old and new:
        compatibility = _of_artifacts(project, Comparison(baseline.load(old), baseline.load(new)))
    else:
        compatibility = replace(_of_sources(before, after), sizes=_built_sizes(after, tip))
    name = tag.name if tag and tag.commit == tip else next_release(pair.onto.name, tag)
    return Notes(name, since, changes_since(pair, start), compatibility)


def _markdown_title(title: str) -> str:
    """Escape a title for Markdown, but keep its code spans, in which nothing is markup."""
    words = re.split(r"((?<!`)`[^`]+`(?!`))", " ".join(printable(title).split()))
    for at in range(0, len(words), 2):
        words[at] = " ".join(map(markdown, words[at].split(" ")))
    return "".join(words)


def _of_sources(old: Release, new: Release) -> Compatibility:
    """Compare what the build files of two releases say."""
    diff = VariantDiff.of(old, new.since(old))
    remarks = [
        f"The build for {name} no longer supports {listing(cards)}."
        for name in diff.old
        if (cards := [gpu for gpu in diff.lost_by(name) if gpu not in diff.lost])
    ]
    remarks += [f"Which GPUs the build for {name} supports is unknown." for name in diff.unknown]
    was, now = (
        frozenset(state.config.cuda for state in side.values() if state.config.cuda)
        for side in (diff.old, diff.new)
    )
    drivers = Drivers(new.project.facts)
    floors = [drivers.for_toolkit(min(side)).driver if side else None for side in (was, now)]
    return Compatibility(diff.lost, diff.gained, was, now, floors[0], floors[1], remarks)


def _built_sizes(release: Release, tip: str) -> tuple[int, int] | None:
    """Return the size of the largest artifact that is built from `tip`, and of its baseline."""
    pairs = [
        pair
        for state in release.targets.values()
        if state.config.baseline and is_built_from(state, tip)
        for pair in with_baselines(release.project, state.config.baseline, state.artifacts)
    ]
    sizes = [(pair.old.size, pair.new.size) for pair in pairs if pair.packed_alike]
    return max(sizes, key=lambda both: both[1], default=None)


def _of_artifacts(project: Project, both: Comparison) -> Compatibility:
    facts, sides = project.facts, (both.old, both.new)
    impact = both.impact(project, Target())
    was, now = (frozenset(filter(None, [toolkit_of(facts, side)])) for side in sides)
    floors = [need.driver if (need := oldest_driver(facts, side)) else None for side in sides]
    raised: dict[Driver, list[Gpu]] = {}
    gpus = possible_gpus(project, Target(), *sides)
    for gpu, (_, need) in raised_drivers(facts, both.old, both.new, gpus).items():
        if need.driver != floors[1]:
            raised.setdefault(need.driver, []).append(gpu)
    remarks = [f"Driver {driver} is now needed on {listing(on)}." for driver, on in raised.items()]
    if impact.to_jit:
        remarks.append(f"The code is now compiled at first start on {listing(impact.to_jit)}.")
    if impact.unknown:
        remarks.append(f"It is unknown whether it still runs on {listing(impact.unknown)}.")
    sizes = (both.old.size, both.new.size) if both.packed_alike else None
    return Compatibility(impact.lost, impact.gained, was, now, floors[0], floors[1], remarks, sizes)
