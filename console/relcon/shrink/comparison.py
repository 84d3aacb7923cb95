"""What changed between two releases: in bytes, and for the GPUs."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from relcon.artifacts import baseline
from relcon.artifacts.breakdown import By, SizeRow, breakdown
from relcon.artifacts.impact import code_in
from relcon.artifacts.inspection import with_stubs_found
from relcon.artifacts.model import File, Inspection, grouped
from relcon.artifacts.ownership import own_files
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.gpu.impact import CodeChange, GpuImpact, needs_kernels
from relcon.project import Project
from relcon.release.targets import possible_gpus

# auditwheel adds 8 hex digits to the name of a library that it grafts, and delvewheel 32.
_HASH = re.compile(r"(-[0-9a-f]{8,32})+(?=\.)")
_SONAME_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$")
_RELEASE = re.compile(r"(?<=-)v?\d[\w.+!]*?(?=\.dist-info/|\.data/|/)")


@dataclass(frozen=True, slots=True)
class Delta:
    """A row of a breakdown before and after; None on the side that lacks it."""

    name: str
    old: SizeRow | None
    new: SizeRow | None

    @property
    def change(self) -> int:
        return (self.new.size if self.new else 0) - (self.old.size if self.old else 0)

    @property
    def packed_change(self) -> int | None:
        old, new = (row.packed_size if row else 0 for row in (self.old, self.new))
        return None if old is None or new is None else new - old

    @property
    def opens(self) -> bool:
        return any(row and row.expand for row in (self.old, self.new))

    @property
    def children(self) -> list["Delta"]:
        old, new = (row.children if row else () for row in (self.old, self.new))
        return deltas(old, new)


def deltas(old: Iterable[SizeRow], new: Iterable[SizeRow]) -> list[Delta]:
    """Pair rows by name: the new rows in their order, and then those that are gone."""
    before = {row.name: row for row in old}
    kept = [Delta(row.name, before.pop(row.name, None), row) for row in new]
    return kept + [Delta(name, row, None) for name, row in before.items()]


@dataclass(frozen=True)
class Comparison:
    old: Inspection
    new: Inspection

    @property
    def size_change(self) -> int:
        return self.new.size - self.old.size

    @property
    def growth(self) -> float:
        return self.size_change / (self.old.size or 1)

    @property
    def packed_alike(self) -> bool:
        """False for an archive against a folder or a lone binary, whose sizes do not compare."""
        return self.old.is_archive == self.new.is_archive

    @cached_property
    def successors(self) -> dict[str, str]:
        """The new path of each old file that is still there."""
        old, new = ([file.path for file in side.files] for side in (self.old, self.new))
        if "file" in (self.old.format, self.new.format) and len(old) == len(new) == 1:
            return {old[0]: new[0]}
        return match_paths(old, new)

    def rows(self, by: By) -> list[Delta]:
        """Return every row, changed or not. A renamed file has its new path."""
        sides = [self._aligned, self.new]
        if lacking := [side.path for side in (self.old, self.new) if not side.has_kernels]:
            if by == "kernel":
                raise RelconError(
                    f"{lacking[0]} was saved without kernels",
                    "Save it with `relcon inspect ARTIFACT --by kernel --format json`.",
                )
            sides = [replace(side, has_kernels=False) for side in sides]
        return deltas(*(breakdown(side, by) for side in sides))

    def changes(self, by: By) -> list[Delta]:
        """Return the rows that differ, the largest difference first."""
        # Only a file's packed size is exact. Finer ones vary with the neighbouring bytes.
        rows = [
            row
            for row in self.rows(by)
            if row.change or not (row.old and row.new) or (by == "file" and row.packed_change)
        ]
        return sorted(rows, key=lambda row: -max(abs(row.change), abs(row.packed_change or 0)))

    def impact(self, project: Project, target: Target) -> GpuImpact:
        """Return what the new release does to the GPUs, reading kernels if one changes code."""
        gpus = possible_gpus(project, target, self.old, self.new)
        both = self
        if needs_kernels(self._code_changes(project), gpus):
            both = Comparison(with_stubs_found(self.old), with_stubs_found(self.new))
        return GpuImpact.of(both._code_changes(project), gpus)

    def _code_changes(self, project: Project) -> list[CodeChange]:
        """Pair the whole code, and the project's own, so that no bundled library hides a loss."""
        sides = self._aligned, self.new
        # A library that is no longer bundled takes its stock along, and that is no loss.
        old, new = ({file.path for file in side.files if file.container_groups} for side in sides)
        whole = [code_in(replace(s, files=_with_stock(s.files, old & new))) for s in sides]
        own = [code_in(side, _with_stock(own_files(project.facts, side), ())) for side in sides]
        return [(whole[0], whole[1]), (own[0], own[1])]

    @cached_property
    def _aligned(self) -> Inspection:
        """The old artifact, with its files renamed to their new paths."""
        files = (replace(f, path=self.successors.get(f.path, f.path)) for f in self.old.files)
        return replace(self.old, path=self.new.path, files=tuple(files))


def _with_stock(files: Iterable[File], paths: Collection[str]) -> tuple[File, ...]:
    """Return the files, of which only those at `paths` keep their stock containers."""
    return tuple(
        replace(file, container_groups=()) if file.sections and file.path not in paths else file
        for file in files
    )


def with_baselines(
    project: Project, pattern: str, artifacts: Sequence[Inspection], *, kernels: bool = False
) -> list[Comparison]:
    """Pair each baseline that a path or glob names with the artifact that is most like it."""
    if not (paths := project.matching(pattern)):
        raise RelconError(f"the baseline {pattern} matches nothing")
    olds = [baseline.load(path, kernels=kernels) for path in paths]
    if empty := [old.path for old in olds if not old.files]:
        raise RelconError(f"the baseline {empty[0]} is empty")
    pairs = [Comparison(old, new) for old in olds for new in artifacts]
    chosen: list[Comparison] = []
    for pair in sorted(pairs, key=_likeness, reverse=True):
        if not any(pair.old is other.old or pair.new is other.new for other in chosen):
            chosen.append(pair)
    return chosen


def _likeness(pair: Comparison) -> tuple[bool, int, int]:
    same_name = _without_numbers(pair.old.path.name) == _without_numbers(pair.new.path.name)
    unrenamed = sum(old == new for old, new in pair.successors.items())
    return same_name, unrenamed + len(pair.successors), -abs(pair.size_change)


def match_paths(old: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """Pair old paths with new ones: first the same, then ignoring versions, then any number."""
    left, right = (sorted(set(paths), key=lambda path: (len(path), path)) for paths in (old, new))
    pairs: dict[str, str] = {}
    for key in (str, _without_release, _without_numbers):
        taken = set(pairs.values())
        olds = grouped((path for path in left if path not in pairs), key)
        news = grouped((path for path in right if path not in taken), key)
        for name, paths in olds.items():
            if len(paths) == len(news.get(name, ())):
                pairs.update(zip(paths, news[name], strict=True))
    return pairs


def _without_numbers(path: str) -> str:
    return re.sub(r"\d+(\.\d+)*", "#", _without_release(path))


def _without_release(path: str) -> str:
    return _RELEASE.sub("#", _SONAME_VERSION.sub("", _HASH.sub("", path)))
