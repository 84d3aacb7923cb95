"""Every finding of `relcon check`, with its evidence and its fix."""

from textual import on
from textual.app import ComposeResult

from relcon.checks.runner import Checked
from relcon.findings import Skipped
from relcon_screens.content import finding_in_full, marked, plain
from relcon_screens.pane import Pane
from relcon_screens.widgets.findings import FindingRows
from relcon_screens.widgets.reader import Reader
from relcon_screens.widgets.rows import Column, Rows


class ChecksPane(Pane):
    HELP = (
        "What `relcon check` says of every target, with unsaved edits taken into account. "
        "What a rule could not judge is listed as skipped: it has not passed."
    )

    PARTS = (FindingRows,)

    def compose(self) -> ComposeResult:
        self.findings = FindingRows(id="findings", classes="main")
        self.detail = Reader("Evidence and fix", id="detail")
        self.skipped = Rows[Skipped](
            "Skipped",
            [Column(width=24), Column()],
            lambda skipped: [marked("muted", skipped.rule), skipped.why],
            id="skipped",
        )
        self.skipped.display = False
        yield from (self.findings, self.detail, self.skipped)

    def load(self) -> None:
        self.findings.show((), "Checking…")
        job = self.session.reading(self.session.check)
        self.work("Findings", job, self._show, self.findings.show_failure)

    def _show(self, checked: Checked) -> None:
        verdict = f"{'failed' if checked.failed() else 'passed'} · {checked.summary}"
        self.findings.border_title = plain(f"Check {verdict}")
        self.findings.show(checked.findings, marked("good", "Nothing found."), cursor=0)
        self.skipped.show(checked.skipped)
        self.skipped.display = bool(checked.skipped)

    @on(Rows.Moved, "#findings")
    def _show_detail(self) -> None:
        finding = self.findings.current
        self.detail.show(finding_in_full(finding) if finding else "")
