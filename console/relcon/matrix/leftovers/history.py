"""The toolkits that a project builds, and those that it has lately stopped building."""

import re
from collections.abc import Sequence

from packaging.version import Version

from relcon.buildfiles.source import Source
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change
from relcon.git.deletions import deletions
from relcon.gpu.toolkits import known_releases
from relcon.matrix import scan
from relcon.matrix.row import Row
from relcon.project import Project

MAX_COMMITS = 500
MAX_DAYS = 60
"""How far before HEAD to look for a removal. An older leftover is probably meant to stay."""


def built_toolkits(rows: Sequence[Row]) -> set[Version]:
    """Return the toolkits that are built. A default counts only where there is nothing else."""
    listed = [row for row in rows if row.toolkit and row.kind != "docker" and not row.generated]
    entries = [row for row in listed if row.is_build or row.layout.entries or row.ships]
    return {row.toolkit for row in entries or listed or rows if row.toolkit}


def removed_toolkits(
    project: Project, tree: Worktree, written: Sequence[Change]
) -> dict[Version, list[Row]]:
    """Return the toolkits that an edit or a recent commit took out, with their rows."""
    rows = scan.rows(project, tree)
    built = built_toolkits(rows)
    edits = (edit for change in (tree.pending, *written) for edit in change.edits)
    earlier = [Source(edit.path, edit.before) for edit in edits if edit.before]
    unbuilt = (f"{v.major}[-._]?{v.minor}" for v in set(known_releases(project.facts)) - built)
    names_one = re.compile(rf"(?<![\d.])({'|'.join(unbuilt)})(?!\d)")
    paths = sorted({row.path for row in rows if not row.generated})
    recent = deletions(project.root, [*paths, ".github/workflows"], MAX_COMMITS, MAX_DAYS)
    for deletion in recent if rows else ():
        if names_one.search(deletion.lines):
            earlier.append(Source(deletion.path, deletion.before()))
    had = [row for source in earlier for row in scan.rows_of_version(project, tree, source)]
    removed = sorted(built_toolkits([*rows, *had]) - built)
    return {toolkit: [row for row in had if row.toolkit == toolkit] for toolkit in removed}
