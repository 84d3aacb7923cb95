"""Where an artifact's bytes are, from its files down to its kernels, and how to shrink it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

from textual.app import ComposeResult
from textual.content import Content

from relcon.artifacts.breakdown import By
from relcon.artifacts.model import Inspection
from relcon.release.model import Release
from relcon.shrink.browsing import Page, SortOrder, View, turn_to, weight
from relcon.shrink.comparison import Delta
from relcon.shrink.flag import FLAG, plan_flag
from relcon.shrink.steps import ShrinkOptions
from relcon.shrink.waterfall import Waterfall
from relcon.text import counted
from relcon.units import format_size
from relcon_screens import editing
from relcon_screens.base_app import flow, on_failure, require
from relcon_screens.content import against_limit, bar, gauge, joined, plain, short_path
from relcon_screens.dialogs.basic import Choose, Prompt
from relcon_screens.keys import bind
from relcon_screens.panes.base import Pane
from relcon_screens.widgets.reader import Caption
from relcon_screens.widgets.rows import Column, Rows
from relcon_screens.widgets.waterfall import WaterfallRows

T = TypeVar("T")

_GROUPS: tuple[By, ...] = ("file", "arch", "section", "kernel")
_FIGURE, _BAR = 11, 8
_STEPS = "Working out the steps"


class SizeRows(Rows[Delta]):
    """One level of the artifact: its files, or the parts of the row that was opened."""

    BORDER_TITLE = "Sizes"
    DEFAULT_CLASSES = "main"
    page: Page

    def fill(self, page: Page, cursor: int | None) -> None:
        def title(column: str) -> str:
            return f"{column} ▾" if page.view.order == column else column

        figures = ["size", "packed", "change"] if page.comparison else ["size", "packed"]
        self.columns = [Column(title(name), _FIGURE, right=True) for name in figures]
        self.columns += [Column("share", _BAR + 5), Column(title("name"))]
        trail = [short_path(name.rpartition("/")[2], 32) for name in page.view.trail]
        self.page, self.border_title = page, plain(" ▸ ".join([f"By {page.view.by}", *trail]))
        empty = f"Nothing here. Press {self.app.keys['sizes.group']} to group in another way."
        self.show(page.rows, empty, cursor)

    def cells(self, item: Delta) -> list[str | Content]:
        page, share = self.page, weight(item) / (self.page.total or 1)
        figures = _sizes(item, estimate=page.is_estimate)
        if page.comparison:
            figures.append(_change(item, estimate=page.is_estimate))
        room = self.size.width - (_FIGURE + 2) * len(figures) - _BAR - 10
        name = short_path(item.name, room) if "/" in item.name else page.label(item, room)
        return [*figures, plain(f"{share:4.0%} ") + bar(share, _BAR), name]

    def words(self, item: Delta) -> str:
        return item.name

    def details(self, item: Delta) -> list[Content]:
        new, old = item.new, item.old
        facts = [
            f"{new.size:,} bytes" if new else "gone",
            new and new.entries and counted(new.entries, "entry", "entries"),
            new and new.repeated and f"{format_size(new.repeated)} repeated in other sources",
            old and f"{old.size:,} bytes in the baseline",
            self.has_parts(item) and f"{self.app.keys['rows.open']} opens it",
        ]
        return [plain(item.name, "bold"), plain(joined(facts), "muted")]

    def has_parts(self, row: Delta) -> bool:
        """Return whether a row can be opened. Device code has kernels before they are read."""
        return row.opens or bool(row.new and row.new.entries and not self.page.view.kernels)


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

    _page: Page | None = None
    _artifacts: Sequence[Path] = ()
    _waterfall: Waterfall | None = None
    _forecast_for: object = None
    _why_no_steps = "There is no artifact to shrink."
    _choice = ShrinkOptions()

    def compose(self) -> ComposeResult:
        self.summary, self.rows, self.steps = Caption(), SizeRows(self._open), WaterfallRows()
        yield from (self.summary, self.rows, self.steps, self.detail)

    def hints(self) -> Iterator[str]:
        if self._page:
            yield from ("sizes.step", "sizes.write", "sizes.group", "sizes.sort", "sizes.baseline")

    @property
    def page(self) -> Page:
        return require(self._page, "There is no artifact in view.")

    @flow
    async def load(self) -> None:
        before, no_artifact = self._page and self._page.view, self.no_artifact

        def read(release: Release) -> tuple[list[Path], Page]:
            paths = require(self.session.artifacts(), no_artifact)
            view = before if before and before.artifact in paths else View(paths[0])
            return paths, turn_to(release.project, view)

        with on_failure(self._show_failure):
            self._artifacts, page = await self.session.read("Sizes", read)
            self._show(page)

    @flow
    async def action_step(self) -> None:
        waterfall = require(self._waterfall, self._why_no_steps)
        if not self.steps.has_focus:
            self.screen.set_focus(self.steps)  # At once, so that the next key finds it there.
        elif (name := self.steps.selected.name) == "today" or name == "result":
            self.app.tell(f"Only a row with a box can be taken or left, and {name} has none.")
        else:
            self._choice = waterfall.toggle(self._choice, name)
            descent = await self.jobs.run(_STEPS, waterfall.descent, self._choice)
            self.steps.fill(descent, waterfall.limit)

    @flow
    async def action_write(self) -> None:
        waterfall = require(self._waterfall, self._why_no_steps)
        plan = (await self.jobs.run("Plan the copy", waterfall.descent, self._choice)).plan
        await editing.write_copy(
            self.session,
            waterfall.inspection.path,
            plan.consequences,
            lambda path: waterfall.write(plan.choice, path).outcome,
        )

    @flow
    async def action_flag(self) -> None:
        target = self.session.target
        change = await self.session.read("Plan the edit", lambda now: plan_flag(target.within(now)))
        await editing.write(self.session, require(change, f"The build has {FLAG} already."))

    def action_back(self) -> None:
        if self._page and (trail := self._page.view.trail):
            self._change_view(trail=trail[:-1], onto=trail[-1])

    def action_group(self) -> None:
        by = _next_in(self.page.view.by, _GROUPS)
        self._change_view(by=by, trail=(), kernels=self.page.view.kernels or by == "kernel")

    def action_sort(self) -> None:
        orders = [one for one in get_args(SortOrder) if one != "change" or self.page.comparison]
        self._change_view(order=_next_in(self.page.view.order, orders))

    @flow
    async def action_baseline(self) -> None:
        path = ""
        if not self.page.comparison:
            example = "an earlier wheel, or the JSON of `relcon inspect`"
            configured = self.session.target.config.baseline or ""
            path = await self.app.ask(Prompt("Compare with", configured, example))
        self._change_view(baseline=path, order="change" if path else "packed")

    @flow
    async def action_artifact(self) -> None:
        require(self.page and self._artifacts[1:], "There is no other artifact.")
        paths = {self.session.project.relative(path): path for path in self._artifacts}
        name = await self.app.ask(Choose("Artifact", list(paths)))
        self._change_view(artifact=paths[name], trail=())

    def _open(self, row: Delta) -> None:
        view, comparison = self.page.view, self.page.comparison
        why = "This row has no parts."
        if comparison and not comparison.old.has_kernels and row.new and row.new.entries:
            key = self.app.keys["sizes.baseline"]
            why = f"The baseline was saved without kernels. Press {key} to stop comparing."
        require(self.rows.has_parts(row), why)
        self._change_view(trail=(*view.trail, row.name), kernels=view.kernels or not row.opens)

    @flow
    async def _change_view(self, /, onto: str | None = None, **changes: Any) -> None:
        """Change the view, with the cursor on the row `onto`. A failure leaves the old view."""
        shown = self.page
        view = replace(shown.view, **changes)
        page = await self.jobs.run("Sizes", turn_to, self.session.project, view, shown)
        if (page.view.trail, page.view.by) != (shown.view.trail, shown.view.by):
            self.rows.filter("")
        self._show(page, next((i for i, row in enumerate(page.rows) if row.name == onto), 0))

    def _show(self, page: Page, cursor: int | None = None) -> None:
        self._page = page
        self.rows.fill(page, cursor)
        self.summary.show(_summary(page, self.session.target.config.limit))
        self._forecast(page.inspection)

    def _show_failure(self, message: str) -> None:
        self._page = None
        self._forget_steps(message)
        self.summary.show(())
        self.rows.show_failure(message)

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
            require(waterfall.has_steps, "No step would make it smaller.")
            self._waterfall, self._choice = waterfall, waterfall.usual.plan.choice
            self.steps.fill(waterfall.usual, waterfall.limit)

    def _forget_steps(self, why: str) -> None:
        self.jobs.cancel(_STEPS)
        self._waterfall, self._forecast_for, self._why_no_steps = None, None, why
        self.steps.show(())


def _summary(page: Page, limit: int | None) -> Iterator[str | Content]:
    size = page.inspection.size
    parts = [plain(format_size(size), "bold")]
    if limit:
        parts += [gauge(size, limit, max(size, limit) * 1.05, 20), against_limit(size, limit)]
    elif page.inspection.is_archive:
        parts.append(plain(f"{format_size(page.inspection.expanded_size)} unpacked", "muted"))
    yield from (page.view.artifact.name, Content("  ").join(parts))
    if both := page.comparison:
        change = format_size(both.size_change, signed=True)
        yield f"{change} ({both.growth:+.1%}) since {both.old.path.name}"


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


def _next_in(current: T, cycle: Sequence[T]) -> T:
    return cycle[(cycle.index(current) + 1) % len(cycle)]
