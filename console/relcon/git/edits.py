"""Comparing the checkout with HEAD, and committing a change without touching the checkout."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from relcon.changes import Change, EditConflict, FileEdit, content, rebase_change
from relcon.errors import RelconError
from relcon.git.command import git_text, names, run_git
from relcon.git.objects import FILE_MODE, LITERAL_PATHS, TreeEntry
from relcon.git.repository import Repository

_PROGRAM_MODE = "100755"


def change_on(repository: Repository, commit: str, change: Change) -> Change:
    """Return `change`, whose paths start at the repository's root, as it applies to `commit`."""
    return rebase_change(change, lambda path: committed(repository.root, path, commit))


def commit_change(
    repository: Repository,
    branch: str,
    base: str,
    change: Change,
    message: str,
    *,
    update: bool,
    extend: bool = False,
) -> None:
    """Make `branch` one commit on top of `base` that holds `change` and nothing else.

    A branch that an earlier run made on an older state of `base` is kept, unless `update` is set.
    A branch that holds any other work is never moved. With `extend`, `base` is its pushed tip.
    """
    repository.check_branch_name(branch)
    earlier = repository.find(f"refs/heads/{branch}")
    if earlier and not (extend and repository.is_ancestor(earlier, base)):
        start = _start_of(repository, earlier, change)
        starts_on_base = start and repository.is_ancestor(start, base)
        if start == base or (starts_on_base and not update):
            return
        if not (starts_on_base or (start and repository.is_ancestor(start, "HEAD"))):
            raise RelconError(f"branch {branch} holds other work", "Name another with --branch.")
    commit = repository.objects.record(_tree_with(repository, base, change), base, message)
    repository.set_branch(branch, commit, expected=earlier)


def _start_of(repository: Repository, commit: str, change: Change) -> str | None:
    """Return the commit's parent, if all that the commit does is `change`."""
    tip = repository.objects.commit(commit)
    with suppress(EditConflict):
        if len(tip.parents) == 1 and tip.tree == _tree_with(repository, tip.parents[0], change):
            return tip.parents[0]
    return None


def _tree_with(repository: Repository, base: str, change: Change) -> str:
    objects, root = repository.objects, repository.root
    listed = run_git(root, "ls-tree", "-z", base, "--", *change.paths, env=LITERAL_PATHS)
    fields = (line.split(None, 3) for line in names(listed))
    stored = {path: TreeEntry(mode, id) for mode, _, id, path in fields}
    entries: dict[str, TreeEntry | None] = {}
    for edit in change_on(repository, base, change).edits:
        path, old = edit.path, stored.get(edit.path)
        if edit.after is None:
            entries[path] = None
            continue
        # As in `git add`, a file that was committed with CRLF is not converted.
        is_raw = old and b"\r\n" in (edit.before or b"") and objects.read(old.id) == edit.before
        new_mode = _PROGRAM_MODE if os.access(root / path, os.X_OK) else FILE_MODE
        blob = objects.write(edit.after, filtered_as=None if is_raw else path)
        entries[path] = TreeEntry(old.mode if old else new_mode, blob)
    return objects.tree_with(base, entries)


def committed(folder: Path, path: str, commit: str = "HEAD") -> bytes | None:
    """Return a file as a checkout of `commit` would have it; None if it is not in there."""
    with suppress(RelconError):
        return run_git(folder, "cat-file", "--filters", f"{commit}:./{path}")
    return None


def head_commit(folder: Path) -> str | None:
    """Return the commit that is checked out; None outside a repository, or before its first."""
    with suppress(RelconError):
        return git_text(folder, "rev-parse", "--verify", "HEAD")
    return None


def unsaved_files(folder: Path) -> dict[str, bytes | None]:
    """Return the content of each of the `unsaved_paths`."""
    return {path: content(folder / path) for path in unsaved_paths(folder)}


def edits_since(folder: Path, unsaved: Mapping[str, bytes | None]) -> tuple[FileEdit, ...]:
    """Return what has changed below `folder` since `unsaved_files` gave `unsaved`."""
    edits = []
    for path in sorted(unsaved_paths(folder) | unsaved.keys()):
        before = unsaved[path] if path in unsaved else committed(folder, path)
        edits.append(FileEdit(path, before, content(folder / path)))
    return tuple(edit for edit in edits if edit.before != edit.after)


def unsaved_paths(folder: Path) -> set[str]:
    """Return the files below `folder` that are new or may differ from HEAD."""
    try:
        changed = run_git(folder, "diff-index", "-z", "--name-only", "--relative", "HEAD", "--")
        added = run_git(folder, "ls-files", "-z", "--others", "--exclude-standard")
    except RelconError:
        return set()
    return {path for path in names(changed + added) if not (folder / path).is_dir()}
