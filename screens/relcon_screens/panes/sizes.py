"""Where an artifact's bytes are, from its files down to its kernels, and how to shrink it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from relcon.artifacts.breakdown import By
from relcon.artifacts.model import Inspection
from relcon.errors import RelconError
from relcon.release.model import Release
from relcon.shrink.browsing import Page, SortOrder, View, turn_to, weight
from relcon.shrink.comparison import Delta
from relcon.shrink.flag import FLAG, plan_flag
from relcon.shrink.steps import ShrinkOptions
from relcon.shrink.waterfall import Waterfall
from relcon.text import counted, tail
from relcon.units import format_size
from relcon_screens import editing
from relcon_screens.base_app import flow, on_failure
from relcon_screens.content import against_limit, bar, gauge, lines, plain
from relcon_screens.dialogs.basic import Choose, Prompt
from relcon_screens.keys import bind
from relcon_screens.panes.base import Pane
from relcon_screens.widgets.rows import Column, Rows
from relcon_screens.widgets.waterfall import WaterfallRows

T = TypeVar("T")

_GROUPS: tuple[By, ...] = ("file", "arch", "section", "kernel")
_BAR = 12
_STEPS = "Working out the steps"


class SizesPane(Pane):
    HELP = (
        "Where the bytes of the built artifact are. Press {keys[rows.open]} to open a file into "
        "its sections, archs and kernels, and {keys[sizes.back]} to go back. Packed is the cost in "
        "the archive, which is what a limit counts, and `~` marks an estimate. Kernels are read "
        "when you first ask for them. Shrink lists the steps that make it smaller with no "
        "rebuild: {keys[sizes.step]} takes or leaves one, and {keys[sizes.write]} writes a copy."
    )
    DETAIL_ROWS = 4
    BINDINGS = [
        bind("sizes.back", "escape,backspace", "Close the opened row"),
        bind("sizes.step", "space", "Go to the steps, or take or leave one", "Steps"),
        bind("sizes.write", "W", "Write a copy that is shrunk by the steps", "Shrink"),
        bind("sizes.flag", "e", "Add the nvcc flag that gives a rebuild the same zstd"),
        bind("sizes.group", "v", "Group by file, arch, section or kernel", "Group"),
        bind("sizes.sort", "s", "Sort by packed size, size, change or name", "Sort"),
        bind("sizes.baseline", "d", "Compare with an earlier artifact or its saved JSON", "Diff"),
        bind("sizes.artifact", "a", "Show another of the target's artifacts"),
    ]

    page: Page | None = None
    _artifacts: Sequence[Path] = ()
    _waterfall: Waterfall | None = None
    _forecast_for: object = None
    _why_no_steps = "There is no artifact to shrink."
    _choice = ShrinkOptions()

    def panels(self) -> ComposeResult:
        self.summary = Static(id="summary")
        self.rows = Rows[Delta](
            "Sizes",
            [],
            self._cells,
            words=lambda row: row.name,
            details=self._details,
            on_open=self._open,
            id="bytes",
            classes="main",
        )
        self.steps = WaterfallRows()
        yield from (self.summary, self.rows, self.steps)

    def hints(self) -> Iterator[str]:
        if self.page:
            yield from ("sizes.step", "sizes.write", "sizes.group", "sizes.sort", "sizes.baseline")

    @flow
    async def load(self) -> None:
        before = self.page and self.page.view

        def read(release: Release) -> tuple[list[Path], Page]:
            if not (paths := self.session.artifacts()):
                raise RelconError(
                    "no artifact to show", "Set `artifacts` in a target, or run `relcon ARTIFACT`."
                )
            view = before if before and before.artifact in paths else View(paths[0])
            return paths, turn_to(release.project, view)

        with on_failure(self._show_failure):
            self._artifacts, page = await self.session.read("Sizes", read)
            self._show(page)

    @flow
    async def action_step(self) -> None:
        if not (waterfall := self._ready()):
            return
        stage = self.steps.current
        if not self.steps.has_focus:
            self.screen.set_focus(self.steps)  # At once, so that the next key finds it there.
        elif stage and stage.name != "today" and stage.name != "result":
            self._choice = waterfall.toggle(self._choice, stage.name)
            descent = await self.jobs.run(_STEPS, waterfall.descent, self._choice)
            self.steps.fill(descent, waterfall.limit)

    @flow
    async def action_write(self) -> None:
        if waterfall := self._ready():
            descent = await self.jobs.run("Plan the copy", waterfall.descent, self._choice)
            await editing.write_shrunk(self.session, waterfall, descent.plan)

    @flow
    async def action_flag(self) -> None:
        target = self.session.target
        change = await self.session.read("Plan the edit", lambda now: plan_flag(target.within(now)))
        if change:
            await editing.write(self.session, change)
        else:
            self.app.tell(f"The build has {FLAG} already.")

    def _ready(self) -> Waterfall | None:
        """Return the waterfall, or say why there is none."""
        if not self._waterfall:
            self.app.tell(self._why_no_steps)
        return self._waterfall

    @flow
    async def _forecast(self, found: Inspection) -> None:
        """Work out the steps, unless those in view are for this artifact and target."""
        target = self.session.target.config
        subject = found.path, [(file.path, file.checksum) for file in found.files], target
        if subject == self._forecast_for:
            return
        self._forget_steps("The steps are still being worked out.")
        self._forecast_for = subject
        with on_failure(partial(setattr, self, "_why_no_steps")):
            waterfall = await self.jobs.run(_STEPS, Waterfall, self.session.project, target, found)
            if not waterfall.has_steps:
                raise RelconError("no step would make it smaller")
            self._waterfall, self._choice = waterfall, waterfall.usual.plan.choice
            self.steps.fill(waterfall.usual, waterfall.limit)

    def _forget_steps(self, why: str) -> None:
        self.jobs.cancel(_STEPS)
        self._waterfall, self._forecast_for, self._why_no_steps = None, None, why
        self.steps.show(())

    def action_back(self) -> None:
        if self.page and (trail := self.page.view.trail):
            self._change_view(trail=trail[:-1], onto=trail[-1])

    def action_group(self) -> None:
        if self.page:
            by = _next_in(self.page.view.by, _GROUPS)
            self._change_view(by=by, trail=(), kernels=self.page.view.kernels or by == "kernel")

    def action_sort(self) -> None:
        if self.page:
            orders = [o for o in get_args(SortOrder) if o != "change" or self.page.comparison]
            self._change_view(order=_next_in(self.page.view.order, orders))

    @flow
    async def action_baseline(self) -> None:
        path = ""
        if self.page and not self.page.comparison:
            example = "an earlier wheel, or the JSON of `relcon inspect`"
            configured = self.session.target.config.baseline or ""
            path = await self.app.ask(Prompt("Compare with", configured, example))
        self._change_view(baseline=path, order="change" if path else "packed")

    @flow
    async def action_artifact(self) -> None:
        if self.page:
            paths = {self.session.project.relative(path): path for path in self._artifacts}
            name = await self.app.ask(Choose("Artifact", list(paths)))
            self._change_view(artifact=paths[name], trail=())

    def _open(self, row: Delta) -> None:
        assert self.page
        view = self.page.view
        if self._opens(row):
            self._change_view(trail=(*view.trail, row.name), kernels=view.kernels or not row.opens)
        elif self.page.comparison and not self.page.comparison.old.has_kernels and _has_code(row):
            key = self.app.keys["sizes.baseline"]
            self.app.tell(f"The baseline was saved without kernels. Press {key} to stop comparing.")

    def _details(self, row: Delta) -> list[str | Content]:
        hint = [f"{self.app.keys['rows.open']} opens it"] if self._opens(row) else []
        return [plain(row.name, "bold"), plain(" · ".join(_facts(row) + hint), "muted")]

    def _opens(self, row: Delta) -> bool:
        """Return whether a row has parts. Device code has kernels, even before they are read."""
        assert self.page
        return row.opens or (_has_code(row) and not self.page.view.kernels)

    @flow
    async def _change_view(self, /, onto: str | None = None, **changes: Any) -> None:
        """Change the view, with the cursor on the row `onto`. A failure leaves the old view."""
        if not (shown := self.page):
            return
        view = replace(shown.view, **changes)
        page = await self.jobs.run("Sizes", turn_to, self.session.project, view, shown)
        if (page.view.trail, page.view.by) != (shown.view.trail, shown.view.by):
            self.rows.filter("")
        self._show(page, next((i for i, row in enumerate(page.rows) if row.name == onto), 0))

    def _show(self, page: Page, cursor: int | None = None) -> None:
        self.page, view = page, page.view
        figures = ["size", "packed", "change"] if page.comparison else ["size", "packed"]
        self.rows.columns = [
            *(Column(_title(name, view), 11, right=True) for name in figures),
            Column("share", _BAR + 5),
            Column(_title("name", view)),
        ]
        trail = [tail(name.rpartition("/")[2], 32) for name in view.trail]
        self.rows.border_title = plain(" ▸ ".join([f"By {view.by}", *trail]))
        empty = f"Nothing here. Press {self.app.keys['sizes.group']} to group in another way."
        self.rows.show(page.rows, empty, cursor)
        self.summary.update(self._summary(page))
        self._forecast(page.inspection)

    def _show_failure(self, message: str) -> None:
        self.page = None
        self._forget_steps(message)
        self.summary.update("")
        self.rows.show_failure(message)

    def _summary(self, page: Page) -> Content:
        size, limit = page.inspection.size, self.session.target.config.limit
        parts = [plain(format_size(size), "bold")]
        if not limit and page.inspection.is_archive:
            parts.append(plain(f"{format_size(page.inspection.expanded_size)} unpacked", "muted"))
        if limit:
            parts += [gauge(size, limit, max(size, limit) * 1.05, 20), against_limit(size, limit)]
        title = plain(page.view.artifact.name)
        if not (both := page.comparison):
            return lines([title, Content("  ").join(parts)])
        change = f"{format_size(both.size_change, signed=True)} ({both.growth:+.1%})"
        return lines([title, Content("  ").join(parts), f"{change} since {both.old.path.name}"])

    def _cells(self, row: Delta) -> list[str | Content]:
        assert self.page
        page = self.page
        estimate = page.is_estimate
        share = weight(row) / (page.total or 1)
        figures = _sizes(row, estimate=estimate)
        if page.comparison:
            figures.append(_change(row, estimate=estimate))
        room = self.rows.size.width - 13 * len(figures) - _BAR - 12
        name = tail(row.name, room) if "/" in row.name else page.label(row, room)
        return [*figures, plain(f"{share:4.0%} ") + bar(share, _BAR), name]


def _title(column: str, view: View) -> str:
    return f"{column} ▾" if view.order == column else column


def _sizes(row: Delta, *, estimate: bool) -> list[str]:
    if not row.new:
        return ["gone", ""]
    packed = row.new.packed_size
    shown = "?" if packed is None else format_size(packed, estimate=estimate)
    return [format_size(row.new.size), shown]


def _change(row: Delta, *, estimate: bool) -> str:
    """Format the change in packed size, which is what a limit counts, where that is known."""
    if row.packed_change is None:
        return format_size(row.change, signed=True) if row.change else ""
    if not row.change and (estimate or not row.packed_change):
        return ""
    return format_size(row.packed_change, signed=True, estimate=estimate)


def _has_code(row: Delta) -> bool:
    return bool(row.new and row.new.entries)


def _facts(row: Delta) -> list[str]:
    facts = [f"{row.new.size:,} bytes"] if row.new else ["gone"]
    if row.new and row.new.entries:
        facts.append(counted(row.new.entries, "entry", "entries"))
    if row.new and row.new.repeated:
        facts.append(f"{format_size(row.new.repeated)} repeated in other sources")
    if row.old:
        facts.append(f"{row.old.size:,} bytes in the baseline")
    return facts


def _next_in(current: T, cycle: Sequence[T]) -> T:
    return cycle[(cycle.index(current) + 1) % len(cycle)]
