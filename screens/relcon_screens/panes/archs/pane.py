"""A target's arch list, with the consequences of each edit shown before it is written."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from textual.app import ComposeResult

from relcon.archlists.model import Site
from relcon.archlists.request import Shared
from relcon.changes import Change
from relcon.checks.rules.cudnn_nccl import Marks, unsupported_pins
from relcon.checks.runner import Checked
from relcon.edits.outlook import Outlook, opened_outlook, outlook
from relcon.edits.session import review
from relcon.edits.toggles import addition, fitting_edit, toggle
from relcon.gpu.arch import PTX, Arch
from relcon.matrix.row import Row
from relcon.release.model import Release, TargetState
from relcon.release.starter import build_of_row, likeliest_build, propose_config
from relcon.shrink.fitting import ListFitter
from relcon.shrink.pruning import plan_pruning
from relcon.shrink.source import InputArtifact
from relcon.shrink.writing import WriteResult
from relcon.units import parse_size
from relcon_screens import editing
from relcon_screens.base_app import flow, require
from relcon_screens.content import plain
from relcon_screens.dialogs.basic import Confirm, prompt_until
from relcon_screens.keys import bind
from relcon_screens.panes.archs.lists import OptionRows, SiteRows, TargetRows, budget
from relcon_screens.panes.archs.matrix import MatrixRows
from relcon_screens.panes.base import FindingRows, Pane
from relcon_screens.widgets.reader import Caption


class ArchsPane(Pane):
    HELP = (
        "The selected target's arch list, where it is written, and the build matrix. An edit moves "
        "the size bar and names the GPUs lost. Nothing is written until you review it. "
        "On a list or a matrix row, {keys[sites.open]} narrows the view to that list or toolkit."
    )
    DETAIL_ROWS = 0
    PARTS = (SiteRows, MatrixRows)
    BINDINGS = [
        bind("archs.toggle", "space", "Drop or restore the arch", "Toggle", action="flip"),
        bind("archs.ptx", "p", "Drop or add its PTX alone", "PTX", action="flip(True)"),
        bind("archs.add", "a", "Add archs to the list", "Add"),
        bind("archs.fit", "F", "Fit the size limit with the least harm to users", "Fit"),
        bind("archs.init", "i", "Propose a relcon.toml", "Configure"),
        bind("archs.widen", "escape", "Stop narrowing", "Widen"),
        bind("archs.write", "w", "Write a copy of the artifact without the dropped archs", "Write"),
    ]

    outlook: Outlook | None = None
    _trial_drop: frozenset[Arch] = frozenset()
    """The archs toggled off in an artifact that has no list to edit."""

    def compose(self) -> ComposeResult:
        session = self.session
        self.targets = TargetRows(lambda target: session.select(target.name))
        self.options, self.budget = OptionRows(session), Caption()
        self.sites = SiteRows(session, self._narrow_to_site)
        self.matrix = MatrixRows(session, self._narrow_to_row)
        self.findings = FindingRows(session)
        yield from (self.targets, self.options, self.budget, self.sites, self.matrix)
        yield from (self.findings, self.detail)

    def hints(self) -> Iterator[str]:
        if self.options.has_focus and (found := self.outlook) and found.options:
            yield from ("archs.toggle", "archs.ptx")
            if found.has_list:
                yield "archs.add"
            if found.artifact:
                yield "archs.fit"
        yield "archs.write"
        if self.session.overrides:
            yield "archs.widen"
        if not self.session.target_name and self.sites.items:
            yield "archs.init"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "write" or bool(self._trial_drop)  # Else the key writes the edits.

    def clear(self) -> None:
        self.findings.show((), "Checking…" if self.findings.display else "")

    def load(self) -> None:
        session, target = self.session, self.session.target

        def targets(release: Release) -> list[TargetState]:
            # Asking for the status here keeps its file reads off the interface's thread.
            return [state for state in release.targets.values() if state.status]

        def archs(now: Release) -> Outlook:
            state = target.within(now)
            return opened_outlook(state, self._trial_drop) if session.artifact else outlook(state)

        def matrix(release: Release) -> tuple[Sequence[Row], Marks]:
            return release.rows, unsupported_pins(release)

        def findings(release: Release) -> Checked:
            return review(release) if release.tree.pending else session.check(release)

        self.fill(self.options, archs, self._show)
        self.fill(self.targets, targets, partial(self.targets.fill, selected=target.name))
        self.fill(self.sites, lambda release: release.lists.sites, self.sites.fill)
        self.fill(self.matrix, matrix, lambda found: self.matrix.fill(*found))
        self.fill(self.findings, findings, self._show_findings)

    def _show(self, found: Outlook) -> None:
        is_unconfigured = not (self.session.target_name or self.session.artifact)
        if not self.outlook and is_unconfigured and found.has_sites and not found.options:
            self._narrow_to_likeliest()  # Else a newcomer's first screen would be empty.
        self.outlook = found
        self.options.fill(found, self.session.target_name, self._why_empty(found))
        self.budget.show(budget(found, self.app.keys))
        self.sites.mark(found.now.sites)

    def _why_empty(self, found: Outlook) -> str:
        keys = self.app.keys
        if not found.now.why:
            return f"The list is empty. Press {keys['archs.add']} to add archs."
        if found.has_sites:
            advice = (
                f"Tab to a matrix row or a list, and press {keys['sites.open']} to see that one."
            )
        else:
            advice = "Start relcon in a CUDA project, or open an artifact or a log: relcon FILE."
        if not self.session.target_name:
            advice += f"\nPress {keys['archs.init']} to propose a relcon.toml."
        return f"No archs to show: {found.now.why}.\n{advice}"

    def _show_findings(self, checked: Checked) -> None:
        title = "Findings with these edits" if self.session.edits.staged else "Findings"
        self.findings.border_title = plain(title)
        if checked.findings or checked.unjudged:
            self.findings.show_checked(checked)
        else:
            self.findings.show(())

    @flow
    async def action_flip(self, ptx: bool = False) -> None:
        option = require(self.options.current, "There is no arch to drop or restore.")
        if self.outlook and self.outlook.has_list:
            await self._edit(toggle, option=option, ptx=ptx)
        else:
            archs = (
                option.before & {option.sass.as_kind(PTX)} if ptx else option.now or option.before
            )
            require(archs, f"The artifact holds no PTX for {option.sass}.")
            self._try_without(self._trial_drop ^ archs)

    @flow
    async def action_add(self) -> None:
        async def add(codes: str) -> None:
            await self._edit(addition, codes=codes)

        require(self.outlook and self.outlook.has_list, "An arch can be added only to a list.")
        await prompt_until(self.app, "Add archs", add, example="sm_100, compute_120, 12.0+PTX")

    @flow
    async def action_fit(self) -> None:
        async def set_limit(text: str) -> None:
            self._narrow(self.session.overrides | {"limit": parse_size(text)})

        session, found = self.session, require(self.outlook, self.no_artifact)
        artifact = require(found.artifact, self.no_artifact)
        if session.target.config.limit is None:
            await prompt_until(self.app, "Fit this limit", set_limit, example="300MiB")
        if found.has_list:
            await self._edit(fitting_edit, artifact=artifact)
        else:
            fitter = ListFitter(session.project, None, session.target.config, artifact)
            self._try_without(frozenset((await self.jobs.run("Fit", fitter.best_plan)).drop))

    @flow
    async def action_init(self) -> None:
        saved = self.session.release.saved
        proposed = await self.jobs.run("Propose targets", propose_config, saved)
        await editing.write(self.session, proposed.change, judge=False)

    @flow
    async def action_write(self) -> None:
        session = self.session
        artifact = require(self.outlook.artifact if self.outlook else None, self.no_artifact)
        plan = partial(plan_pruning, session.project, session.target.config, artifact)
        pruning = await self.jobs.run("Plan the copy", plan, self._trial_drop)

        def write(path: Path) -> WriteResult:
            with InputArtifact(artifact.path) as source:
                return pruning.write(source, path, force=True)  # The user has confirmed it.

        await editing.write_copy(session, artifact.path, pruning.consequences, write)

    def action_widen(self) -> None:
        self._narrow({})

    def _narrow_to_site(self, site: Site) -> None:
        self._narrow(self.session.overrides | {"sites": (site.place,)})

    @flow
    async def _narrow_to_row(self, row: Row) -> None:
        self._narrow(await self.session.read("Narrow", lambda now: build_of_row(now, row)))

    @flow
    async def _narrow_to_likeliest(self) -> None:
        keys = await self.session.read("Narrow", likeliest_build)
        if keys and not self.session.overrides:
            self.session.narrow(keys)

    def _narrow(self, overrides: dict[str, object]) -> None:
        self.session.narrow(overrides)
        self.options.focus()

    def _try_without(self, drop: frozenset[Arch]) -> None:
        self._trial_drop = drop
        self.load()

    async def _edit(self, plan: Callable[..., Change], **options: object) -> None:
        """Stage an edit to the target's list. Ask first if other builds share that list."""
        target = self.session.target

        def edit(now: Release, whole_branch: bool = False) -> Change:
            return plan(target.within(now), whole_branch=whole_branch, **options)

        try:
            await self.session.stage(edit)
        except Shared as shared:
            await self.app.ask(Confirm("Change the whole branch?", _sharing(shared), "Change all"))
            try:
                await self.session.stage(partial(edit, whole_branch=True))
            except Shared as still:
                self.app.tell(f"{_sharing(still)} No test in the file tells them apart.", "error")


def _sharing(shared: Shared) -> str:
    return f"The list at {shared.site.place} is shared, so {shared.builds} would change too."
