"""An artifact's bytes one level at a time, alone or against a baseline."""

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
    """The weight of the rows."""

    def label(self, row: Delta, width: int) -> str:
        """Return the row's name within `width`, still unlike that of any other row."""
        return self._labels(width)[row.name]

    @cached_property
    def _labels(self) -> Callable[[int], dict[str, str]]:
        return lru_cache(1)(partial(distinct_labels, [row.name for row in self.rows]))

    @property
    def is_estimate(self) -> bool:
        """Of the rows' packed sizes."""
        of_files = self.view.by == "file" and not self.view.trail
        return self.inspection.is_archive and not (of_files and self.inspection.states_packed_sizes)


def weight(delta: Delta) -> int:
    """What a row costs today: packed where there is a figure."""
    if not delta.new:
        return 0
    return delta.new.size if delta.new.packed_size is None else delta.new.packed_size


def turn_to(project: Project, view: View, shown: Page | None = None) -> Page:
    """The page for a view, reusing what it can of `shown`. A trail ends where its row is gone."""
    if shown and _source(shown.view) == _source(view):
        inspection, comparison = shown.inspection, shown.comparison
        known = shown.levels if shown.view.by == view.by else ()
    else:
        inspection, comparison = _read(project, view)
        known = ()
    levels = [known[0] if known else _top(inspection, comparison, view.by)]
    for depth, name in enumerate(view.trail, 1):
        if shown and depth < len(known) and shown.view.trail[:depth] == view.trail[:depth]:
            levels.append(known[depth])
        elif parent := next((row for row in levels[-1] if row.name == name and row.opens), None):
            levels.append(parent.children)
        else:
            break
    view = replace(view, trail=view.trail[: len(levels) - 1])
    rows = sorted(levels[-1], key=_ORDERS[view.order])
    return Page(view, inspection, comparison, tuple(levels), rows, sum(map(weight, rows)))


def _source(view: View) -> tuple[Path, str, bool]:
    return view.artifact, view.baseline, view.kernels


def _read(project: Project, view: View) -> tuple[Inspection, Comparison | None]:
    found = baseline.load(view.artifact, kernels=view.kernels)
    if not view.baseline:
        return found, None
    return found, with_baselines(project, view.baseline, [found], kernels=view.kernels)[0]


def _top(inspection: Inspection, comparison: Comparison | None, by: By) -> list[Delta]:
    return comparison.rows(by) if comparison else deltas((), breakdown(inspection, by))


def _by_name(delta: Delta) -> tuple[str, int, str]:
    """So that sm_90 comes before sm_100."""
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
