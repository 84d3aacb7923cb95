"""Every finding of `relcon check`, with its evidence and its fix."""

from textual.app import ComposeResult
from textual.content import Content

from relcon.checks.runner import Checked
from relcon.findings import Skipped
from relcon_screens.content import Displayable, marked, plain
from relcon_screens.panes.base import FindingRows, Pane
from relcon_screens.widgets.rows import Column, Rows


class SkippedRows(Rows[Skipped]):
    BORDER_TITLE = "Skipped"
    columns = (Column(width=26, fit=True), Column())

    def cells(self, item: Skipped) -> list[str | Content]:
        return [marked("muted", item.rule), item.why]

    def details(self, item: Skipped) -> Displayable:
        return [marked("muted", f"{item.rule} was skipped"), item.why]


class ChecksPane(Pane):
    HELP = (
        "The result of `relcon check` for every target, including the unsaved edits. "
        "A rule that could not decide is listed as skipped, which is not a pass."
    )
    PARTS = (FindingRows,)

    def compose(self) -> ComposeResult:
        self.findings, self.skipped = FindingRows(self.session, classes="main"), SkippedRows()
        yield from (self.findings, self.skipped, self.detail)

    def clear(self) -> None:
        self.findings.show((), "Checking…")

    def load(self) -> None:
        self.findings.border_title = plain("Findings")
        self.fill(self.findings, self.session.check, self._show)

    def _show(self, checked: Checked) -> None:
        result = "failed" if checked.failed() else "incomplete" if checked.unjudged else "passed"
        title = f"Check {result} · {checked.summary}"
        self.findings.border_title = plain(title if checked.judged else "Nothing was checked")
        self.findings.show_checked(checked)
        self.skipped.show(checked.skipped)
