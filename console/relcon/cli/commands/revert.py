import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from relcon.backport.branches import BranchPair, home_project
from relcon.backport.picking import preview
from relcon.backport.references import find_items
from relcon.backport.revert.plan import Revert, RevertSelection
from relcon.cli import picks
from relcon.cli.blocks import Verbatim
from relcon.cli.outcomes import PickOutput, combined, report
from relcon.cli.report import Report, reporting
from relcon.errors import RelconError
from relcon.git.diffs import FileDiff


@click.command("revert")
@click.argument("reference", metavar="REF", required=False)
@picks.shared_options
@click.option("--only", metavar="PATH", multiple=True, help="Only this file, folder or glob.")
@click.option(
    "--matching",
    metavar="TEXT",
    help="Only the changed lines that name TEXT, with the blocks that they head.",
)
@click.option("--hunks", metavar="NUMBERS", multiple=True, help="Only these hunks, such as 1,3-4.")
@click.option("--lines", metavar="NUMBERS", multiple=True, help="Only these changed lines.")
@click.option("--list", "lists", is_flag=True, help="Number the hunks and lines, and stop.")
@reporting
def command(
    reference: str | None,
    only: tuple[str, ...],
    matching: str | None,
    hunks: tuple[str, ...],
    lines: tuple[str, ...],
    lists: bool,
    **options: Any,
) -> Report[PickOutput]:
    """Revert REF, wholly or in part, on a new branch that starts at BRANCH.

    A REF is a commit, `#123` or the URL of a pull request. Your checkout is not touched.
    """
    project, shared = home_project(), picks.PickOptions.parse(**options)
    if shared.action:
        return picks.end_conflict(project, [reference] if reference else [], shared)
    if not reference:
        raise click.UsageError("Missing argument 'REF'. In a shell, quote '#123'.")
    work, listings = [], []
    for pair in shared.pairs(project):
        item, *others = find_items(pair, [reference])
        if others:
            raise RelconError(f"{reference} names several changes", "Revert one at a time.")
        revert = Revert(pair, item)
        paths = tuple(_from_root(pair, path) for path in only)
        plan = revert.plan(RevertSelection(paths, _numbers(hunks), _numbers(lines), matching))
        work.append((pair, plan))
        if lists:
            outcome, _ = preview(pair.repository, plan)
            listings.append(report(outcome, [Verbatim(_numbered(revert.files), "diff")]))
    return replace(combined(listings), failed=False) if lists else picks.run_plans(work, shared)


def _from_root(pair: BranchPair, path: str) -> str:
    """Make a path relative to the repository's root, if it exists from the current folder."""
    here, root = Path(path).absolute(), pair.repository.root
    return str(here.relative_to(root)) if here.exists() and here.is_relative_to(root) else path


def _numbers(values: Sequence[str]) -> frozenset[int]:
    numbers: set[int] = set()
    for word in re.split(r"[,\s]+", " ".join(values).strip(", ")) if values else ():
        span = re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", word)
        if not (chosen := span and range(int(span[1]), int(span[2] or span[1]) + 1)):
            raise RelconError(f"'{word}' is not a number, or a range such as 3-5")
        numbers.update(chosen)
    return frozenset(numbers)


def _numbered(files: Sequence[FileDiff]) -> str:
    rows = []
    for file in files:
        for hunk in file.hunks:
            rows.append(f"@ hunk {hunk.number}: {file.path} {hunk.header}")
            rows += [f"{line.sign}{line.number or '':>4}  {line.text}" for line in hunk.lines]
    return "\n".join(rows)
