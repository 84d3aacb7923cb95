"""Cherry-picking in the object store: git's own merge, with no checkout and no ref."""

import functools
import re
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from relcon.errors import RelconError
from relcon.git.checkouts import Checkout
from relcon.git.command import names, run_git
from relcon.git.objects import Commit, short
from relcon.git.repository import Repository

OLDEST_GIT = (2, 34)
_MERGE_TREE_SINCE = (2, 38)


@dataclass(frozen=True)
class Merged:
    tree: str | None
    """None after a conflict."""
    conflicts: tuple[str, ...] = ()


def pick_onto(repository: Repository, tree: str, commits: Iterable[Commit]) -> Merged:
    """Apply each commit's difference from its first parent, up to the first conflict."""
    version = _git_version(shutil.which("git"))
    if version < OLDEST_GIT:
        raise RelconError("picks need git 2.34 or later", "Upgrade git.")
    pick = _with_merge_tree if version >= _MERGE_TREE_SINCE else _with_scratch_index
    for commit in commits:
        merged = pick(repository, tree, commit)
        if not merged.tree:
            return merged
        tree = merged.tree
    return Merged(tree)


def _with_merge_tree(repository: Repository, tree: str, commit: Commit) -> Merged:
    # Given the commit's parent, the draft makes that the merge base, as in a cherry-pick.
    ours = repository.objects.draft(tree, *commit.parents[:1])
    options = ("--write-tree", "--name-only", "-z", "--allow-unrelated-histories")
    printed = run_git(repository.root, "merge-tree", *options, ours, commit.id, ok=(0, 1))
    if not printed:  # A failure has the exit status of a conflict.
        raise RelconError(f"git cannot merge {short(commit.id)}", "Run `git fsck`.")
    result, *conflicts = names(printed.partition(b"\0\0")[0])
    is_clean = printed == f"{result}\0".encode()
    return Merged(result if is_clean else None, tuple(conflicts))


def _with_scratch_index(repository: Repository, tree: str, commit: Commit) -> Merged:
    """A real cherry-pick in a worktree that is empty, and that the repository never hears of."""
    with tempfile.TemporaryDirectory(prefix="relcon-") as folder:
        (private := Path(folder, ".git")).mkdir()
        (private / "commondir").write_bytes(bytes(repository.common_dir))
        (private / "HEAD").write_text(commit.id)
        scratch = Checkout(Path(folder))
        conflicts = scratch.try_pick(tree, commit)
        return Merged(None, conflicts) if conflicts else Merged(scratch.write_tree())


@functools.cache
def _git_version(program: str | None) -> tuple[int, ...]:
    printed = run_git(Path(tempfile.gettempdir()), "version")
    return tuple(map(int, re.findall(rb"\d+", printed)[:2]))
