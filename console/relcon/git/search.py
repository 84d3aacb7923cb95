"""Finding the files of a checkout by their content."""

from collections.abc import Sequence
from pathlib import Path

from relcon.git.command import names, run_git


def matching_files(root: Path, words: Sequence[str], globs: Sequence[str]) -> list[str]:
    """Text files under `root`, tracked or not ignored, that hold any word in any letter case."""
    patterns = [part for word in words for part in ("-e", word)]
    found = run_git(root, "grep", "-lzIiF", "--untracked", *patterns, "--", *globs, ok=(0, 1))
    return names(found)
