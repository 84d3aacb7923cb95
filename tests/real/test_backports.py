"""A real project's backports, each picked again by relcon and by git.

RELCON_BACKPORTS names a local clone whose release branches hold `cherry-pick -x` commits.
"""

import os
import re
import subprocess

import pytest

from support.repos import git

pytestmark = pytest.mark.real

REPLAYED = 30


def backports(root):
    """The commit that each started from, and the one that it picked. Newest first."""
    log = git(root, "log", "--all", "--no-merges", "--grep=cherry picked", "-z", "--format=%P %B")
    known = set(git(root, "rev-list", "--all", "--no-merges").split())
    for entry in log.split("\0"):
        sources = re.findall(r"cherry picked from commit (\w{40})", entry)
        if len(sources) == 1 and sources[0] in known:
            yield entry.split()[0], sources[0]


def picked_by_git(root, start, source):
    git(root, "checkout", "--force", "--detach", start)
    subprocess.run(["git", "cherry-pick", "--no-commit", source], cwd=root, capture_output=True)
    conflicts = git(root, "diff", "--name-only", "--diff-filter=U").splitlines()
    return conflicts or git(root, "write-tree")


def test_each_gives_gits_own_tree_or_conflict(relcon, tmp_path):
    if not (clone := os.environ.get("RELCON_BACKPORTS")):
        pytest.skip("RELCON_BACKPORTS names no clone")
    git(tmp_path, "clone", "--shared", "--no-checkout", clone, ".")
    found = list(backports(tmp_path))
    assert len(found) >= REPLAYED
    for number, (start, source) in enumerate(found[:: len(found) // REPLAYED][:REPLAYED]):
        expected, onto = picked_by_git(tmp_path, start, source), f"replay-{number}"
        git(tmp_path, "branch", onto, start)
        is_conflict = isinstance(expected, list)
        picked = relcon.json("pick", source, "--onto", onto, status=int(is_conflict))
        tree = git(tmp_path, "rev-parse", f"{picked['commit'] or start}^{{tree}}")
        assert (picked["conflicts"] or tree) == expected, source
