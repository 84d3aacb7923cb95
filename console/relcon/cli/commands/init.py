import click
import msgspec

from relcon.cli import options
from relcon.cli.blocks import Line, Verbatim
from relcon.cli.report import Output, Report, reporting
from relcon.config.loading import FILE_NAME
from relcon.edits.session import EditSession
from relcon.project import Project
from relcon.release.starter import propose_config
from relcon.text import counted


class ProposedTarget(msgspec.Struct):
    name: str
    keys: dict[str, str | list[str]]
    guesses: dict[str, str | list[str]]
    """Written as comments."""
    unsure: list[str]
    """Those of `keys` that may well be wrong."""


class InitOutput(Output):
    path: str
    written: bool
    targets: list[ProposedTarget]
    text: str


@click.command("init")
@options.dry_run
@reporting
def command(dry_run: bool) -> Report[InitOutput]:
    """Write a first relcon.toml, from the arch lists, CI matrices and artifacts found here."""
    session = EditSession.open(Project.open())
    proposal = propose_config(session.release)
    if not dry_run:
        session.write(proposal.change)
    targets = [
        ProposedTarget(
            name,
            {key.name: key.value for key in keys if key.active},
            {key.name: key.value for key in keys if not key.active},
            [key.name for key in keys if key.guessed],
        )
        for name, keys in proposal.targets.items()
    ]
    wrote = f"Wrote {FILE_NAME} with {counted(len(targets), 'target')}. Next: `relcon check`."
    return Report(
        InitOutput(FILE_NAME, not dry_run, targets, proposal.text),
        [
            Verbatim(proposal.text, "toml"),
            Line("Nothing was written.") if dry_run else Line(wrote, "good"),
        ],
    )
