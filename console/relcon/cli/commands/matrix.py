from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import click
import msgspec

from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change
from relcon.cli import options
from relcon.cli.blocks import Findings, Line, Table
from relcon.cli.edits import EditsOutput, edit_options, open_session, review_and_write
from relcon.cli.report import Output, Report, reporting
from relcon.findings import Skipped
from relcon.matrix.editing.plans import plan_add, plan_remove, plan_set
from relcon.matrix.editing.settings import Settings, toolkit_release
from relcon.matrix.row import Row
from relcon.matrix.scan import scan
from relcon.matrix.selection import select, to_edit
from relcon.project import Project


class RowOutput(msgspec.Struct):
    path: str
    line: int
    name: str
    cuda: str | None
    cudnn: str | None
    nccl: str | None
    os: str | None
    runner: str | None
    gpu: str | None
    generated: bool


class MatrixOutput(Output):
    rows: list[RowOutput]
    skipped: list[str]


class MatrixEditOutput(EditsOutput):
    rows: list[RowOutput]
    """Of the edited files, as the edit leaves them."""


@click.group("matrix")
def command() -> None:
    """List and edit build matrices.

    A ROW is a name from `matrix list`, a job, PATH, PATH:LINE or a CUDA version. Commas narrow
    it, also by OS, runner or GPU: `12.8,windows`.
    """


@command.command("list")
@click.argument("selectors", metavar="[ROW]...", nargs=-1)
@reporting
def list_rows(selectors: tuple[str, ...]) -> Report[MatrixOutput]:
    """Show each row's CUDA, cuDNN, NCCL, OS, runner and GPU."""
    project = Project.open()
    matrix = scan(project, Worktree.of(project))
    found = select(matrix.rows, selectors) if selectors else list(matrix.rows)
    nothing = Line(
        "No matrix rows in workflows, pipelines, conda variants, Dockerfiles or scripts."
    )
    return Report(
        MatrixOutput(_rows_output(found), [skipped.why for skipped in matrix.skipped]),
        [
            _table(found) if found else nothing,
            Findings((), [Skipped(skipped.why, "matrix") for skipped in matrix.skipped]),
        ],
    )


_settings_options = options.together(
    click.option("--cuda", metavar="VERSION", type=toolkit_release, help="Such as 13.0 or 13.0.2."),
    click.option("--cudnn", metavar="VERSION", help="Such as 9.10.2."),
    click.option("--nccl", metavar="VERSION", help="Such as 2.27.5."),
    click.option("--runner", metavar="LABEL", help="A label, or a family such as g4dn."),
)


@command.command("add")
@click.option("--like", metavar="ROW", multiple=True, required=True, help="The rows to copy.")
@edit_options
@reporting
@_settings_options
def add(like: tuple[str, ...], **choices: Any) -> Report[MatrixEditOutput]:
    """Copy rows, with another toolkit, cuDNN, NCCL or runner."""
    return _edit(like, partial(plan_add, settings=_take_settings(choices)), **choices)


@command.command("remove")
@click.argument("selectors", metavar="ROW...", nargs=-1)
@click.option("--cuda", metavar="VERSION", help="All rows of this toolkit; the same as a ROW.")
@edit_options
@reporting
def remove(
    selectors: tuple[str, ...], cuda: str | None, **choices: Any
) -> Report[MatrixEditOutput]:
    """Remove rows, and list the places that still name a toolkit that went."""
    if not selectors and not cuda:
        raise click.UsageError("Name the rows to remove.")
    narrowed = tuple(",".join(filter(None, [one, cuda])) for one in selectors or [""])
    return _edit(narrowed, plan_remove, **choices)


@command.command("set")
@click.argument("selectors", metavar="ROW...", nargs=-1, required=True)
@edit_options
@reporting
@_settings_options
def set_values(selectors: tuple[str, ...], **choices: Any) -> Report[MatrixEditOutput]:
    """Give rows another toolkit, cuDNN, NCCL or runner."""
    return _edit(selectors, partial(plan_set, settings=_take_settings(choices)), **choices)


def _take_settings(choices: dict[str, Any]) -> Settings:
    return Settings(**{field.name: choices.pop(field.name) for field in fields(Settings)})


def _edit(
    selectors: Sequence[str],
    plan: Callable[[Project, Worktree, list[Row]], Change],
    **choices: Any,
) -> Report[MatrixEditOutput]:
    session = open_session()
    before = session.release
    change = plan(before.project, before.tree, to_edit(before.rows, selectors))
    unread = frozenset(fault.path for fault in before.matrix.unreadable)
    session.stage(replace(change, unread=unread))
    edited = _rows_output([row for row in session.release.rows if row.path in change.paths])
    done = review_and_write(session, **choices)
    output = MatrixEditOutput(**msgspec.structs.asdict(done.output), rows=edited)
    return Report(output, done.blocks, done.failed)


def _rows_output(found: list[Row]) -> list[RowOutput]:
    return msgspec.convert(found, list[RowOutput], from_attributes=True)


def _table(found: list[Row]) -> Table:
    columns: dict[str, list[str | None]] = {
        "Row": [f"{row.name} [generated]" if row.generated else row.name for row in found],
        "CUDA": [row.cuda for row in found],
        "cuDNN": [row.cudnn for row in found],
        "NCCL": [row.nccl for row in found],
        "OS": [row.os for row in found],
        "Runner": [row.runner for row in found],
        "GPU": [row.gpu for row in found],
        "Place": [row.place for row in found],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    lines = zip(*filled.values(), strict=True)
    return Table(list(filled), [[cell or "-" for cell in line] for line in lines])
