"""Git's version and settings, for a folder that need not be a repository."""

import functools
import os
import re
import shutil
import tempfile
from pathlib import Path

from relcon.git.command import git_text, run_git

# These read, or write only loose objects and a scratch index. Any other command is worth showing.
_PLUMBING = re.compile(
    r"git (blame|branch --show-current|cat-file|check-\S+|commit-tree|config|credential|diff\S*"
    r"|for-each-ref|grep|hash-object|log|ls-files|ls-tree|merge-base|merge-file|merge-tree|mktree"
    r"|patch-id|read-tree|remote get-url|rev-list|rev-parse|show|status|symbolic-ref|update-index"
    r"|var|version|worktree list|write-tree)( |$)"
)


def git_version() -> tuple[int, ...]:
    return _version_on(os.environ.get("PATH"))


def is_checkout(folder: Path) -> bool:
    """Tell whether the folder is in a repository, and git is installed."""
    in_git = any((each / ".git").exists() for each in (folder, *folder.parents))
    return in_git and bool(shutil.which("git"))


def setting(folder: Path, key: str) -> str:
    """Return the value of a git setting, or an empty string if it is not set."""
    return git_text(folder, "config", "--get", key, ok=(0, 1))


def remote_url(folder: Path, remote: str) -> str:
    """Return a remote's URL, with `url.*.insteadOf` applied."""
    return git_text(folder, "remote", "get-url", "--", remote)


def has_login(folder: Path, site: str) -> bool:
    """Tell whether a credential helper has a login for the site. The user is not asked."""
    question, env = f"url={site}\n".encode(), {"GIT_ASKPASS": ""}
    return bool(run_git(folder, "credential", "fill", stdin=question, ok=(0, 128), env=env))


def is_plumbing(command: str) -> bool:
    return bool(_PLUMBING.match(command))


@functools.cache
def _version_on(path: str | None) -> tuple[int, ...]:
    printed = run_git(Path(tempfile.gettempdir()), "version")
    return tuple(map(int, re.findall(rb"\d+", printed)[:3]))
