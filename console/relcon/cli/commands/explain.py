import sys

import click

from relcon.builds.causes import explain_pull, located
from relcon.cli import completion, paths
from relcon.cli.blocks import Findings, Line
from relcon.cli.outputs import CauseOutput, causes_output
from relcon.cli.report import Output, Report, reporting
from relcon.findings import Skipped
from relcon.logs.causes import explain
from relcon.project import Project
from relcon.text import counted


class ExplainOutput(Output):
    causes: list[CauseOutput]
    skipped: list[Skipped]


@click.command("explain")
@click.argument("log", metavar="[LOG|-]", required=False, shell_complete=completion.files)
@click.option("--pr", metavar="N", help="Read the failed jobs of this pull request instead.")
@reporting
def command(log: str | None, pr: str | None) -> Report[ExplainOutput]:
    """Name the root causes in LOG: a text file, a gzip, a zip of logs, or - for stdin."""
    if (log is None) == (pr is None):
        raise click.UsageError("Name a log, - for stdin, or --pr N.")
    project, skipped = Project.open(), list[Skipped]()
    if pr is not None:
        causes, skipped = explain_pull(project, pr)
    else:
        source = sys.stdin.buffer if log == "-" else paths.single(str(log))
        causes = explain(source, project.config, name="stdin")
    causes = located(project, causes)
    output = ExplainOutput(causes_output(causes), skipped)
    findings = Findings([cause.as_finding() for cause in causes], skipped)
    if causes:
        return Report(output, [findings, Line(counted(len(causes), "cause"), "error")])
    if skipped:
        return Report(output, [findings], incomplete="no log of a failed check could be read")
    # No check mark: a script can fail without a word, so this does not prove that the job passed.
    return Report(output, [Line("relcon found no failure in the log.")])
