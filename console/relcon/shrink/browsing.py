"""Browsing an artifact's sizes one level at a time, alone or against a baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any, Literal

from relcon.artifacts import baseline
from relcon.artifacts.breakdown import By, breakdown
from relcon.artifacts.model import Inspection
from relcon.artifacts.symbols import distinct_labels
from relcon.project import Project
from relcon.shrink.comparison import Comparison, Delta, deltas, with_baselines

SortOrder = Literal["packed", "size", "change", "name"]


@dataclass(frozen=True)
class View:
    """What the user asked to see."""

    artifact: Path
    by: By = "file"
    order: SortOrder = "packed"
    trail: tuple[str, ...] = ()
    """The names of the rows that were opened."""
    baseline: str = ""
    kernels: bool = False


@dataclass(frozen=True)
class Page:
    view: View
    inspection: Inspection
    comparison: Comparison | None
    levels: tuple[Sequence[Delta], ...]
    """The rows at the top, and under each name of the trail."""
    rows: Sequence[Delta]
    """The last level, in order."""
    total: int
    """The sum of the rows' weights."""

    def label(self, row: Delta, width: int) -> str:
        """Return the row's name, shortened to `width` but still distinct from the others."""
        return self._labels(width)[row.name]

    @cached_property
    def _labels(self) -> Callable[[int], dict[str, str]]:
        return lru_cache(1)(partial(distinct_labels, [row.name for row in self.rows]))

    @property
    def is_estimate(self) -> bool:
        """Whether the rows' packed sizes are estimates."""
        of_files = self.view.by == "file" and not self.view.trail
        return self.inspection.is_archive and not (of_files and self.inspection.states_packed_sizes)


def weight(delta: Delta) -> int:
    """Return a row's current packed size, or its size if it has none."""
    if not delta.new:
        return 0
    return delta.new.size if delta.new.packed_size is None else delta.new.packed_size


def turn_to(project: Project, view: View, shown: Page | None = None) -> Page:
    """Return the page for a view, reusing `shown` if it can. The trail is cut at a missing row."""
    known: tuple[Sequence[Delta], ...] = ()
    if shown and _source(shown.view) == _source(view):
        found, comparison = shown.inspection, shown.comparison
        known = shown.levels if shown.view.by == view.by else ()
    else:
        found, comparison = baseline.load(view.artifact, kernels=view.kernels), None
        if view.baseline:
            [comparison] = with_baselines(project, view.baseline, [found], kernels=view.kernels)
    levels = list(known[:1]) or [
        comparison.rows(view.by) if comparison else deltas((), breakdown(found, view.by))
    ]
    for depth, name in enumerate(view.trail, 1):
        if shown and depth < len(known) and shown.view.trail[:depth] == view.trail[:depth]:
            levels.append(known[depth])
        elif parent := next((row for row in levels[-1] if row.name == name and row.opens), None):
            levels.append(parent.children)
        else:
            break
    view = replace(view, trail=view.trail[: len(levels) - 1])
    rows = sorted(levels[-1], key=_ORDERS[view.order])
    return Page(view, found, comparison, tuple(levels), rows, sum(map(weight, rows)))


def _source(view: View) -> tuple[Path, str, bool]:
    return view.artifact, view.baseline, view.kernels


def _by_name(delta: Delta) -> tuple[str, int, str]:
    """Sort by name, with sm_90 before sm_100."""
    kind, _, number = delta.name.rstrip("af").rpartition("_")
    return (kind, int(number), delta.name) if number.isdecimal() else (delta.name.lower(), 0, "")


_ORDERS: dict[SortOrder, Callable[[Delta], Any]] = {
    "packed": lambda delta: -weight(delta),
    "size": lambda delta: -(delta.new.size if delta.new else 0),
    "change": lambda delta: (
        -abs(delta.change if delta.packed_change is None else delta.packed_change)
    ),
    "name": _by_name,
}
