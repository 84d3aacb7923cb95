"""Rules on what CMake makes of its arch lists."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from packaging.version import Version

from relcon.archlists.resolution import preempted
from relcon.buildfiles.worktree import Worktree
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding
from relcon.gpu.dialects import cmake_needed

_MINIMUM = re.compile(r"(?im)^[ \t]*cmake_minimum_required\s*\(\s*VERSION\s+\"?(\d+(?:\.\d+)+)")


@rule("cmake-too-old", reads="worktree")
def cmake_too_old(scope: Scope) -> Iterator[Finding]:
    """An entry of a CMake arch list needs a newer CMake than `cmake_minimum_required` asks for.

    `all` needs 3.23, `native` 3.24, the `a` suffix 3.25, and the `f` suffix 3.31.8 or 4.0.2. It is
    a note, since builds may well use a newer CMake, and a warning for an edit that adds the entry.
    """
    for site in scope.release.lists.sites:
        if site.dialect != "cmake" or site.role == "subset" or not site.source.may_drive_builds:
            continue
        needs = [(version, word) for word in site.words if (version := cmake_needed(word))]
        # A file that tests the version is taken to guard its list.
        if needs and not site.removes and "CMAKE_VERSION" not in site.source.text:
            (needed, word), minimum = max(needs), _minimum(scope.tree, site.path)
            if minimum and minimum < needed:
                yield Finding(
                    "warning" if site.path in scope.tree.pending.paths else "note",
                    f"{word} needs CMake {needed}, but the project allows CMake {minimum}",
                    site.path,
                    site.line,
                    "Raise cmake_minimum_required, or make sure that builds use a newer CMake.",
                )


@rule("arch-default-ignored", reads="worktree")
def arch_default_ignored(scope: Scope) -> Iterator[Finding]:
    """A default for `CMAKE_CUDA_ARCHITECTURES` comes after CUDA is enabled, so CMake 3.18 or later
    has already set it. A build that passes no archs gets only nvcc's default one.
    """
    lists = (each for each in scope.release.lists.lists if each.is_own)
    for command in dict.fromkeys(command for each in lists for _, command in preempted(each)):
        yield Finding(
            "warning",
            "CMake sets CMAKE_CUDA_ARCHITECTURES here, so the default further down is never used",
            command.path,
            command.line,
            "Move the default above this line.",
        )


def _minimum(tree: Worktree, path: str) -> Version | None:
    """Return the highest minimum among the CMakeLists.txt files at or above a file's folder."""
    files = (tree.read(str(folder / "CMakeLists.txt")) for folder in PurePosixPath(path).parents)
    versions = (version for file in files if file for version in _MINIMUM.findall(file.text))
    return max(map(Version, versions), default=None)
