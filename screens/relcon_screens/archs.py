"""A target's arch list, with the consequences of each edit shown before it is written."""

from collections.abc import Callable
from functools import partial

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical

from relcon.archlists.scan import scan
from relcon.changes import Change
from relcon.checks.runner import check_change
from relcon.config.model import Target
from relcon.cuda.arch import parse_codes
from relcon.findings import Finding
from relcon.matrix.scan import rows
from relcon.project import Project
from relcon.release.lists import plan_edit
from relcon.release.outlook import Outlook, fitting_edit, outlook, toggle, unsaved_losses
from relcon.release.proposal import propose
from relcon.release.standing import standings
from relcon.release.targets import built_paths
from relcon.sources.worktree import Worktree
from relcon_screens.content import marked, plain
from relcon_screens.dialogs import Prompt
from relcon_screens.pane import Pane
from relcon_screens.widgets.findings import FindingRows
from relcon_screens.widgets.lists import Budget, OptionRows, SiteRows, TargetRows
from relcon_screens.widgets.matrix import MatrixRows
from relcon_screens.widgets.rows import Rows


class ArchsPane(Pane):
    HELP = (
        "The selected target's arch list, where it is written, and the build matrix. An edit at "
        "once moves the size bar and names the cards lost; nothing is written until you review it. "
        "Enter on a site or a matrix row narrows the view to that list or that toolkit."
    )
    PARTS = (SiteRows, MatrixRows)
    BINDINGS = [
        Binding("space", "flip", "Toggle", tooltip="Drop or restore the arch", id="archs.toggle"),
        Binding("p", "flip(True)", "PTX", tooltip="Drop or add its PTX alone", id="archs.ptx"),
        Binding("a", "add", "Add", tooltip="Add archs to the list", id="archs.add"),
        Binding("F", "fit", "Fit", tooltip="Apply the gentlest plan that fits", id="archs.fit"),
        Binding("i", "init", "Init", False, tooltip="Propose a relcon.toml", id="archs.init"),
        Binding("escape", "widen", "Widen", False, tooltip="Stop narrowing", id="archs.widen"),
    ]

    def compose(self) -> ComposeResult:
        self.outlook: Outlook | None = None
        self.targets, self.options = TargetRows(), OptionRows()
        self.sites, self.matrix = SiteRows(self), MatrixRows(self)
        self.budget, self.findings = Budget(), FindingRows(id="consequences")
        with Horizontal(id="list"):
            yield self.targets
            yield Vertical(self.options, self.budget)
        yield Horizontal(self.sites, self.matrix, id="places")
        yield self.findings

    def load(self) -> None:
        session = self.session
        project, tree, target = session.project, session.tree, session.target
        paths = [session.artifact] if session.artifact else built_paths(project, target)

        def look() -> Outlook:
            found = outlook(project, tree, target, paths)
            _ = found.options, found.planned  # Worked out here, off the UI thread.
            return found

        def judge() -> tuple[Finding, ...]:
            if not tree.pending:
                return session.check().findings
            return (*check_change(project, tree.pending), *unsaved_losses(project, tree, target))

        fill_targets = partial(self.targets.fill, selected=session.target_name)
        self.work("Read the targets", partial(standings, project, tree), fill_targets)
        self.findings.border_title = plain("Findings" + " with these edits" * bool(tree.pending))
        self.work("Read the list", look, self._show, self.options.show_failure)
        self.work(
            "Read the matrix",
            partial(rows, project, tree),
            self.matrix.fill,
            self.matrix.show_failure,
        )
        self.work(
            "Find the lists", lambda: scan(tree).sites, self.sites.fill, self.sites.show_failure
        )
        show = partial(self.findings.show, empty=marked("good", "Nothing found."), cursor=0)
        self.work("Judge the edits", judge, show, self.findings.show_failure)

    def _show(self, found: Outlook) -> None:
        self.outlook = found
        self.options.fill(found, self.session.target_name)
        self.budget.fill(found)
        self.sites.mark(found.now.sites)

    def action_flip(self, ptx: bool = False) -> None:
        if option := self.options.current:
            self._edit(partial(toggle, option=option, ptx=ptx))

    def action_add(self) -> None:
        def add(codes: str) -> None:
            self._edit(lambda *where: plan_edit(*where, add=parse_codes(codes)).change)

        self.ask(Prompt("Add archs", placeholder="sm_100, compute_120, 12.0+PTX"), add)

    def action_fit(self) -> None:
        if artifact := self.outlook and self.outlook.artifact:
            self._edit(partial(fitting_edit, artifact=artifact))
        else:
            self.tell("There is no artifact to fit. Press b to build one.")

    def action_init(self) -> None:
        self.work(
            "Propose targets",
            lambda: propose(self.session.project).change,
            self.desk.editing.review,
        )

    def action_widen(self) -> None:
        self.narrow()

    def narrow(self, **fields: object) -> None:
        """Look at the target with these fields in place of its own."""
        self.session.narrowed = fields
        self.desk.reload()
        self.options.focus()

    @on(Rows.Selected, "TargetRows")
    def _select_target(self) -> None:
        if self.targets.current:
            self.desk.select_target(self.targets.current.name)

    def _edit(self, plan: Callable[[Project, Worktree, Target], Change]) -> None:
        session = self.session
        self.desk.editing.plan(lambda tree: plan(session.project, tree, session.target))
