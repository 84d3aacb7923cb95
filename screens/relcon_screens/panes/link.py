"""How the target links: headroom, the dependency tree, and each fault with its fix."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.content import Content

from relcon.builds.causes import latest_causes
from relcon.builds.link_report import LinkReport, link_report
from relcon.edits.fixing import finding_of
from relcon.findings import Finding
from relcon.linkage.availability import TreeLine
from relcon.linkage.headroom import Headroom
from relcon.linkage.install import display_path
from relcon.release.model import Release
from relcon.text import counted
from relcon.units import format_size
from relcon_screens.base_app import flow, on_failure, require
from relcon_screens.content import Paragraph, bar, lines, marked, plain, section
from relcon_screens.panes.base import FindingRows, Pane
from relcon_screens.widgets.rows import Column, Rows

_BAR = 16
_READING = "Read the linkage"


class HeadroomRows(Rows[Headroom]):
    BORDER_TITLE = "Headroom to 2 GiB"
    columns = (Column(width=_BAR + 1), *[Column(width=23, fit=True)] * 2, Column())

    def cells(self, item: Headroom) -> list[str | Content]:
        tone = "warning" if item.is_tight else "good"
        distance = format_size(abs(item.left), estimate=item.is_estimate)
        left = marked(tone, f"{distance} {'over' if item.left < 0 else 'left'}")
        return [bar(item.used, _BAR, tone) + "┃", left, _room(item.archs_that_fit), item.name]

    def details(self, item: Headroom) -> list[Paragraph]:
        return [f"{item.name} {item}.", *section("Evidence", item.evidence)]


def _room(archs: int | None) -> str:
    if not archs:
        return "" if archs is None else "room for no more archs"
    return f"room for ~{counted(archs, 'more arch')}" if archs < 100 else "room for any arch"


class DependencyRows(Rows[TreeLine]):
    BORDER_TITLE = "Dependencies"

    def cells(self, item: TreeLine) -> list[Content]:
        name = marked(item.severity, item.name) if item.severity else plain(item.name)
        name = name if item.need else name.stylize("bold")
        return [plain(item.guides, "muted") + name + plain(f"  {item.remark}", "muted")]

    def details(self, item: TreeLine) -> Iterator[Paragraph]:
        yield from (plain(item.name, "bold"), item.remark or "found")
        if item.binary:
            yield f"It is {item.binary.path} in {item.binary.artifact.path.name}."
        if need := item.need:
            folders = [display_path(folder) for folder in need.folders]
            yield from section("Chain", [need.trail])
            yield from section("Search path", folders or ["No RPATH or RUNPATH applies."])


class LinkPane(Pane):
    HELP = (
        "How the selected target's artifacts link and load, worked out without loading them. "
        "Headroom is the distance to the 2 GiB that relocations reach. Dependencies follows each "
        "needed library or DLL as the loader would, leaving out the system's own. Faults holds "
        "the causes of the last build or the opened log, then the findings on the binaries."
    )
    DETAIL_ROWS = 6

    def compose(self) -> ComposeResult:
        self.headroom, self.dependencies = HeadroomRows(), DependencyRows()
        self.faults = FindingRows(self.session, classes="main")
        self.faults.border_title = "Faults"
        self._causes: list[Finding] = []
        yield from (self.headroom, self.dependencies, self.faults, self.detail)

    def clear(self) -> None:
        self._causes = []
        self._show(LinkReport(), "Reading the binaries…", "Checking…")

    @flow
    async def load(self) -> None:
        session = self.session
        project, name, no_artifact = session.project, session.target_name, self.no_artifact

        def read(release: Release) -> LinkReport:
            return link_report(release.target(name, require(session.artifacts(), no_artifact)))

        with on_failure(self._show_failure):
            causes = await self.jobs.run(_READING, latest_causes, project, name, session.log)
            self._causes = [finding_of(project, cause) for cause in causes]
            report = await session.read(_READING, read)
            skips = dict.fromkeys(skipped.why for skipped in report.checked.skipped)
            verdict = [marked("muted", why) for why in skips]
            if report.headrooms and not report.checked.unjudged:
                verdict.insert(0, marked("good", "No linkage fault found."))
            self._show(report, "There is no library or program here.", lines(verdict))

    def _show_failure(self, why: str) -> None:
        nothing = "Nothing was checked, and no build has failed."
        self._show(LinkReport(), marked("muted", why), nothing)

    def _show(self, report: LinkReport, no_tree: str | Content, no_faults: str | Content) -> None:
        """Fill the lists. The texts stand in for an empty tree and for an empty list of faults."""
        self.headroom.show(report.headrooms)
        self.dependencies.show(report.branches, no_tree)
        skipped = len(report.checked.skipped)
        self.faults.border_title = plain(f"Faults · {skipped} skipped" if skipped else "Faults")
        self.faults.show([*self._causes, *report.checked.findings], no_faults or "Not checked.")
