"""Cherry-picking in the object store: git's own merge, without a checkout or a ref."""

import hashlib
import os
import shutil
import tempfile
import threading
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from relcon.errors import RelconError
from relcon.git.checkouts import Checkout
from relcon.git.command import names, run_git
from relcon.git.environment import git_version
from relcon.git.objects import DRAFTER, Commit, short
from relcon.git.repository import Repository

OLDEST_GIT = (2, 34)
_MERGE_TREE_SINCE = (2, 38)
_ALTERNATES = "GIT_ALTERNATE_OBJECT_DIRECTORIES"
_HASH_BY_LENGTH = {40: "sha1", 64: "sha256"}


class MergeResult(NamedTuple):
    tree: str | None
    """None after a conflict."""
    conflicts: tuple[str, ...] = ()


def pick_onto(repository: Repository, tree: str, commits: Iterable[Commit]) -> MergeResult:
    """Apply each commit's difference from its first parent, up to the first conflict."""
    version = git_version()
    if version < OLDEST_GIT:
        raise RelconError("picks need git 2.34 or later", "Upgrade git.")
    pick = _with_merge_tree if version >= _MERGE_TREE_SINCE else _with_scratch_index
    for commit in commits:
        repository.objects.parent(commit)  # Raises at the edge of a shallow clone.
        merged = pick(repository, tree, commit)
        if not merged.tree:
            return merged
        tree = merged.tree
    return MergeResult(tree)


def _with_merge_tree(repository: Repository, tree: str, commit: Commit) -> MergeResult:
    merge = ("merge-tree", "--write-tree", "--name-only", "-z", "--allow-unrelated-histories")
    store = tempfile.mkdtemp(prefix="relcon-")
    try:
        # Given the commit's parent, the draft makes that the merge base, as in a cherry-pick.
        ours = _loose_draft(Path(store), tree, commit.parents[:1])
        env = {_ALTERNATES: os.pathsep.join(filter(None, (store, os.environ.get(_ALTERNATES))))}
        printed = run_git(repository.root, *merge, ours, commit.id, ok=(0, 1), env=env)
    finally:
        # Removing a folder can wait for the disk, which the next pick need not do.
        threading.Thread(target=shutil.rmtree, args=[store, True], daemon=False).start()
    if not printed:  # A failure has the exit status of a conflict.
        raise RelconError(f"git cannot merge {short(commit.id)}", "Run `git fsck`.")
    result, *conflicts = names(printed.partition(b"\0\0")[0])
    is_clean = printed == f"{result}\0".encode()
    return MergeResult(result if is_clean else None, tuple(conflicts))


def _loose_draft(store: Path, tree: str, parents: Iterable[str]) -> str:
    """Write a draft commit as a loose object. `git commit-tree` would slow a queue by a third."""
    drafter = f"{DRAFTER.name} <{DRAFTER.email}> {DRAFTER.date}"
    headers = [f"tree {tree}", *(f"parent {parent}" for parent in parents)]
    body = "\n".join([*headers, f"author {drafter}", f"committer {drafter}", "", "draft"]).encode()
    stored = b"commit %d\0%b" % (len(body), body)
    id = hashlib.new(_HASH_BY_LENGTH[len(tree)], stored, usedforsecurity=False).hexdigest()
    (store / id[:2]).mkdir()
    (store / id[:2] / id[2:]).write_bytes(zlib.compress(stored))
    return id


def _with_scratch_index(repository: Repository, tree: str, commit: Commit) -> MergeResult:
    """Cherry-pick in an empty, unregistered worktree, for a git without `merge-tree`."""
    with tempfile.TemporaryDirectory(prefix="relcon-") as folder:
        (private := Path(folder, ".git")).mkdir()
        (private / "commondir").write_bytes(bytes(repository.common_dir))
        (private / "HEAD").write_text(commit.id)
        scratch = Checkout(Path(folder))
        conflicts = scratch.try_pick(tree, commit)
        return MergeResult(None, conflicts) if conflicts else MergeResult(scratch.write_tree())
