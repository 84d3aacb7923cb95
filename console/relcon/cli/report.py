"""What a command returns, and how it reaches stdout in each `--format`."""

import functools
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

import click
import msgspec

from relcon.cli import actions
from relcon.cli.blocks import Findings, Line, ReportPart, as_markdown
from relcon.cli.progress import progress_on_stderr
from relcon.errors import RelconError, message_of
from relcon.findings import Finding
from relcon.text import inert


class Output(msgspec.Struct, kw_only=True):
    """A command's JSON. Programs rely on its fields: add new ones, and change none."""

    schema: int = 1


T = TypeVar("T", bound=Output)


@dataclass(frozen=True)
class Report(Generic[T]):
    """A command's result: `output` for programs, and `blocks` for people."""

    output: T
    blocks: Sequence[ReportPart]
    failed: bool = False
    """The answer is bad: exit 1."""
    incomplete: str = ""
    """What was asked for and could not be done: exit 2, unless the answer is bad anyway."""


def reporting(function: Callable[..., Report[T]]) -> Callable[..., int]:
    """Give a command `--format`, progress on stderr, and the exit status of its report."""

    @click.option(
        "--format",
        "style",
        type=click.Choice(["text", "json", "markdown", "github"], case_sensitive=False),
        default="text",
        help="`github` adds annotations and a job summary; `markdown` suits a PR comment.",
    )
    @functools.wraps(function)
    def command(style: str, **options: object) -> int:
        try:
            with progress_on_stderr():
                report = function(**options)
            _print(report, style)
            if report.incomplete and not report.failed:
                raise RelconError(report.incomplete)
        except BrokenPipeError:
            # Otherwise Python flushes again at exit, and complains.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 128 + signal.SIGPIPE
        except (RelconError, OSError) as error:
            if style == "github":
                click.echo(actions.annotation(Finding("error", message_of(error))))
                actions.summarize(Line(message_of(error), "error").markdown())
            raise
        return int(report.failed)

    return command


def _print(report: Report[Any], style: str) -> None:
    if style == "json":
        _print_json(report.output)
        return
    echo = functools.partial(click.echo, color=False if os.environ.get("NO_COLOR") else None)
    blocks = report.blocks
    text = "\n\n".join(filter(None, (block.text() for block in blocks)))
    if style == "github":
        findings = (one for each in blocks if isinstance(each, Findings) for one in each.findings)
        log = (f"| {line}" for line in inert(text).splitlines())
        echo("\n".join([*map(actions.annotation, findings), *log]))
        actions.summarize(as_markdown(blocks))
    elif style == "markdown":
        echo(as_markdown(blocks))
    else:
        echo(inert(text) if os.environ.get("GITHUB_ACTIONS") else text)


def _print_json(output: Output) -> None:
    # File names and logs can hold undecodable bytes, which only ASCII escapes carry.
    tokens = json.JSONEncoder(indent=2).iterencode(msgspec.to_builtins(output))
    # In batches, since every kernel of a large library makes 50 MB.
    while batch := "".join(islice(tokens, 10_000)):
        sys.stdout.write(batch)
    click.echo()
