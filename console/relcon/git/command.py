"""Running git."""

import shutil
from collections.abc import Container
from pathlib import Path

from relcon import activity
from relcon.errors import RelconError


def run_git(folder: Path, *arguments: str, ok: Container[int] = (0,)) -> bytes:
    """What git printed. An exit status outside `ok` is an error."""
    if not shutil.which("git"):
        raise RelconError("git is not installed", "Install it, or put it on PATH.")
    import git  # Slow to import, and fails without git on PATH.

    activity.stop_if_cancelled()
    activity.log_command(["git", *arguments])
    status, output, complaint = git.Git(folder).execute(
        ["git", *arguments],
        with_extended_output=True,
        with_exceptions=False,
        stdout_as_string=False,
        strip_newline_in_stdout=False,
    )
    if status not in ok:
        raise RelconError(f"git {arguments[0]} failed: {complaint.strip()}")
    return bytes(output)
