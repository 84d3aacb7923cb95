"""The entry point. It imports a command only to run it, so that `--help` is quick."""

import gc
import io
import os
import signal
import sys
from importlib import import_module

import click

from relcon.errors import Cancelled, RelconError, message_of, unknown_name
from relcon.text import inert, printable

_TOPICS = {
    "Check and shrink what you built": {
        "check": "Check sizes, GPU support, arch lists, matrices and linkage.",
        "inspect": "Show where an artifact's bytes are.",
        "gpus": "Say how each GPU runs an arch list or an artifact.",
        "fit": "Find the least harmful way to fit a size limit.",
        "shrink": "Write a smaller artifact that loses no GPU and no driver.",
        "prune": "Write an artifact without some of its device code.",
        "diff": "Compare two artifacts.",
    },
    "Edit and build": {
        "arch": "List and edit arch lists.",
        "matrix": "List and edit build matrices.",
        "compress": "Add the nvcc flag that compresses device code.",
        "fix": "Make the edits that fix a rule's findings.",
        "undo": "Undo the last edit that relcon wrote.",
        "build": "Build a target, then check what came out.",
        "builds": "List a target's earlier builds.",
        "explain": "Name the causes of a failure in a log.",
        "linker-script": "Write a linker script that lifts the 2 GiB link limit.",
        "pr": "Open a pull request for the edits that relcon wrote.",
    },
    "Make a patch release": {
        "status": "Say whether a release branch is ready, and what blocks it.",
        "queue": "Show which changes a release branch still lacks.",
        "pick": "Cherry-pick commits or pull requests onto a branch.",
        "revert": "Revert a commit or pull request, wholly or in part.",
        "decline": "Record that a change stays out of a release branch.",
        "ci": "Show the checks of a pull request.",
        "notes": "Write the notes of a release.",
    },
    "Get started": {
        "init": "Propose a relcon.toml.",
        "doctor": "Report on toolkits, the host compiler, git and GitHub.",
        "demo": "Make a small CUDA repository and open the console there.",
        "console": "Open the console, on an artifact or a log if one is named.",
        "schema": "Print the JSON Schema of the outputs or the configuration.",
    },
}
COMMANDS = [name for commands in _TOPICS.values() for name in commands]


class LazyGroup(click.Group):
    """Loads a command from its module in `commands/`, and takes a file's name for `console`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            _refuse_empty(args)
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"relcon.cli.commands.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in COMMANDS or ctx.resilient_parsing:
            return super().resolve_command(ctx, args)
        if os.path.exists(args[0]) or "." in args[0]:  # noqa: PTH110 (pathlib is slow to import)
            return super().resolve_command(ctx, ["console", *args])
        raise unknown_name("command", args[0], COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for topic, commands in _TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(name.ljust(width), text) for name, text in commands.items()])


def _refuse_empty(arguments: list[str]) -> None:
    """Refuse an empty value, which is what an unset variable in a script turns into."""
    for previous, word in zip(["", *arguments], arguments, strict=False):
        option, value = word.split("=", 1) if word[:2] == "--" and "=" in word else (previous, word)
        if not value.strip():
            what = f"the value of {option}" if option.startswith("-") else "a path"
            raise RelconError(f"{what} is empty", "Is a variable unset?")


@click.group(
    "relcon",
    cls=LazyGroup,
    invoke_without_command=True,
    epilog="Exit status: 0 if all is well, 1 if the answer is bad, 2 if relcon could not answer.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "-C",
    metavar="DIR",
    help="Work as if started in DIR.",
    type=click.Path(exists=True, file_okay=False),
    callback=lambda context, option, folder: os.chdir(folder or "."),
    expose_value=False,
)
@click.version_option(package_name="relcon")
@click.pass_context
def relcon(context: click.Context) -> None:
    """A release console for CUDA binaries.

    `relcon` alone opens the console, and `relcon FILE` opens it on a wheel, a library or a log.
    If you are new here, try `relcon demo`, or `relcon check` on a wheel.
    """
    if context.invoked_subcommand is None:
        context.exit(context.invoke(import_module("relcon.cli.commands.console").command))


def run(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    try:
        return int(relcon.main(arguments, "relcon", standalone_mode=False) or 0)
    except click.UsageError as error:
        error.show()
    except (RelconError, OSError) as error:
        _complain(message_of(error))
    except (click.Abort, Cancelled):
        return 128 + signal.SIGINT
    return 2


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A legacy encoding lacks the glyphs.
    gc.set_threshold(100_000)  # Histories and symbol tables are many objects, with no cycles.
    # Exit through an exception, so that child processes end and partial files are removed.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, frame: sys.exit(128 + number))
    # If the parent ignores SIGCHLD we inherit that, and would lose every child's exit status.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        status = run()
        gc.freeze()  # Otherwise the exit spends a fifth of a second looking for cycles.
        sys.exit(status)
    except Exception as bug:  # Python's own status would be 1, which scripts take for an answer.
        if os.environ.get("RELCON_DEBUG"):
            raise
        _complain(f"{message_of(bug)}. RELCON_DEBUG=1 shows where.")
        sys.exit(2)


def _complain(message: str) -> None:
    click.echo(f"relcon: {inert(printable(message))}", err=True)
