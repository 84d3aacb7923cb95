"""The body of a pull request for edits: sizes before and after, and the GPUs affected."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from relcon.archlists.resolution import toolkits_with_branch
from relcon.buildfiles.environment import Environment
from relcon.edits.outlook import Outlook, outlook
from relcon.gpu.arch import spell
from relcon.gpu.coverage import runs
from relcon.project import Project
from relcon.release.history import Build
from relcon.release.journal import Journal
from relcon.release.lists.effective import TargetList
from relcon.release.lists.rows import rows_by_list
from relcon.release.model import Release, TargetState
from relcon.text import listing, markdown, markdown_table
from relcon.units import format_size


class _Size(NamedTuple):
    text: str
    bytes: int | None = None


_FAILED, _UNBUILT = _Size("the build failed"), _Size("not built")


def describe(project: Project, written: Journal, summaries: Sequence[str]) -> str:
    """Return the body in Markdown: the edits, then each target that they change."""
    release = Release.of(project)
    parts = ["\n".join(f"- {markdown(summary)}" for summary in summaries)]
    targets = release.targets or _implied_targets(release, written)
    views = {name: outlook(state) for name, state in targets.items()}
    for name, view in views.items():
        if view.before.archs == view.now.archs:
            continue
        rows = [["Archs", _listed(view.before), _listed(view.now)]]
        if view.artifact:
            builds = targets[name].builds
            before = _size_before(view, written.sizes_before.get(name), builds)
            after = _size_after(view, builds, fresh=not targets[name].stale)
            rows += _sizes(before, after, view.target.limit)
        table = markdown_table(["", "Before", "After"], rows)
        parts += [f"### {markdown(name)}", table, "\n".join(_gpus(view, views))]
    return "\n\n".join(parts)


def _implied_targets(release: Release, written: Journal) -> dict[str, TargetState]:
    """Make a target of each edited list and toolkit, for a project with no configuration."""
    project, targets = release.project, {}
    for arch_list, rows in rows_by_list(project, release.tree).items():
        if written.total.paths.isdisjoint(site.path for site in arch_list.sites):
            continue
        toolkits = {row.environment.cuda for row in rows} or toolkits_with_branch(
            arch_list, Environment(), project.facts
        )
        for cuda in sorted(toolkits, key=str) or [None]:
            name = f"{arch_list.place} with CUDA {cuda}" if cuda else arch_list.place
            targets[name] = release.target(None, cuda=cuda, sites=(arch_list.place,))
    return targets


def _listed(listed: TargetList) -> str:
    return "unknown" if listed.archs is None else listing(sorted(listed.archs))


def _size_before(view: Outlook, size: int | None, builds: Sequence[Build]) -> _Size:
    """Return the size before the edits: `size`, unless another list built that artifact."""
    if _has_failed(view.before, builds):
        return _FAILED
    makers = [build for build in builds if any(one.size == size for one in build.artifacts)]
    lists = {build.archs for build in makers}
    if not size or (lists and lists.isdisjoint([None, spell(view.before.archs or ())])):
        return _UNBUILT
    return _Size(format_size(size), size)


def _size_after(view: Outlook, builds: Sequence[Build], *, fresh: bool) -> _Size:
    if _has_failed(view.now, builds):
        return _FAILED
    if fresh and view.artifact:
        return _Size(format_size(view.artifact.size), view.artifact.size)
    if view.planned and view.planned.size and not view.unbuilt:
        return _Size(format_size(view.planned.size, estimate=True), view.planned.size)
    return _UNBUILT


def _has_failed(listed: TargetList, builds: Sequence[Build]) -> bool:
    """Tell whether the last build of this list failed."""
    statuses = (build.status for build in builds if build.archs == spell(listed.archs or ()))
    return bool(next(statuses, 0))


def _sizes(before: _Size, after: _Size, limit: int | None) -> list[list[str]]:
    rows = [["Size", before.text, after.text]]
    if limit:
        margins = [_margin(size.bytes, limit) if size.bytes else "" for size in (before, after)]
        rows.append([f"Limit of {format_size(limit)}", *margins])
    return rows


def _margin(size: int, limit: int) -> str:
    return f"{'fits' if size <= limit else 'over'} by {format_size(abs(limit - size))}"


def _gpus(view: Outlook, views: Mapping[str, Outlook]) -> Iterator[str]:
    moved = view.impact
    groups = {
        "Lose support": moved.lost,
        "Now run only by JIT": moved.to_jit,
        "Gain support": moved.gained,
    }
    for title, gpus in groups.items():
        if gpus:
            yield f"- **{title}:** {markdown(listing(gpus))}"
    for name, other in views.items():
        cards = [gpu for gpu in moved.lost if runs(other.now.archs or (), gpu) in ("native", "jit")]
        if cards and other is not view:
            yield f"- **Still served by target {markdown(name)}:** {markdown(listing(cards))}"
    if not any(groups.values()):
        known = view.before.archs is not None and view.now.archs is not None
        yield "No GPU loses support or moves to JIT." if known else "The effect on GPUs is unknown."
