"""What the commands that edit files share: their options, the write, and the report."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from relcon.changes import Change
from relcon.cli import options
from relcon.cli.blocks import Findings, Line, ReportPart, Verbatim
from relcon.cli.outputs import EditOutput, FindingOutput, edits_output, findings_output
from relcon.cli.report import Output, Report
from relcon.findings import Skipped
from relcon.project import Project
from relcon.text import counted, listing

if TYPE_CHECKING:  # These load the whole engine, which `arch list` and `matrix list` do not need.
    from relcon.checks.runner import Checked
    from relcon.edits.session import EditSession

edit_options = options.together(options.ignore, options.dry_run, options.regenerate)


class EditsOutput(Output):
    edits: list[EditOutput]
    findings: list[FindingOutput]
    skipped: list[Skipped]
    written: bool
    regenerated: list[str]
    """The commands that were run."""


def open_session() -> "EditSession":
    from relcon.edits.session import EditSession

    return EditSession.open(Project.open())


def review_and_write(
    session: "EditSession",
    overrides: Mapping[str, object] = {},
    unfixed: "Checked | None" = None,
    *,
    ignore: Sequence[str],
    dry_run: bool,
    regenerate: bool,
) -> Report[EditsOutput]:
    """Report what the staged changes introduce, beside what `fix` left, and write them."""
    from relcon.checks.runner import Checked
    from relcon.edits.session import review

    change, unfixed = session.pending, unfixed or Checked()
    introduced = review(session.release, overrides, options.names(ignore))
    findings = tuple(dict.fromkeys([*introduced.findings, *unfixed.findings]))
    ran = session.generators if change and regenerate and not dry_run else []
    if not dry_run:
        session.write(change)
    if ran:
        session.regenerate()
    output = EditsOutput(
        edits=edits_output(change),
        findings=findings_output(findings),
        skipped=list(unfixed.skipped),
        written=bool(change) and not dry_run,
        regenerated=ran,
    )
    blocks: list[ReportPart] = [Verbatim(change.diff, "diff"), Findings(findings, unfixed.skipped)]
    failed = Checked(findings).failed()
    blocks += _outcome(change, output, session.generators, failed=failed)
    return Report(output, blocks, failed)


def _outcome(
    change: Change, output: EditsOutput, generators: Sequence[str], *, failed: bool
) -> Iterator[ReportPart]:
    if not change:
        yield Line("Nothing to change", "note")
        return
    verb = "changed" if output.written else "would change"
    done = f"{change.summary}: {verb} {counted(len(change.edits), 'file')}"
    yield Line(f"{done}, and errors remain", "warning") if failed else Line(done, "good")
    commands = listing(f"`{command}`" for command in generators)
    if output.regenerated:
        yield Line(f"Ran {commands}.", "good")
    elif commands:
        stale = f"Generated files may be out of date: run {commands}, as --regenerate would."
        yield Line(stale, "note")
