"""List and search the files of a checkout, including those that a sparse checkout leaves out."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from relcon.errors import RelconError
from relcon.git.command import names, run_git

_REGULAR_FILE = "100"


@dataclass(frozen=True)
class FileList:
    searchable: list[str] = field(default_factory=list)
    """The tracked files that `git grep` reads from disk."""
    untracked: list[str] = field(default_factory=list)
    marked: list[str] = field(default_factory=list)
    """Tracked, but marked skip-worktree or assume-unchanged."""
    sparse: dict[str, str] = field(default_factory=dict)
    """The blob of each file that git need not keep on disk."""

    @property
    def others(self) -> list[str]:
        """The files that `git grep` does not read from disk."""
        return self.untracked + self.marked


def list_files(root: Path) -> FileList:
    """List the tracked files under `root`, and the untracked ones that git does not ignore."""
    files = FileList()
    listed = run_git(root, "ls-files", "-zv", "--stage", "--others", "--exclude-standard")
    for entry in names(listed):
        tag, (details, _, path) = entry[0], entry.partition("\t")
        if tag == "?":
            files.untracked.append(entry[2:])
        elif details.startswith(_REGULAR_FILE, 2):
            (files.searchable if tag == "H" else files.marked).append(path)
            if tag in "Ss":
                files.sparse[path] = details.split()[2]
    return files


def matching_files(root: Path, words: Sequence[str], globs: Sequence[str]) -> list[str]:
    """Return the tracked files that contain any word in any letter case, binary ones included."""
    patterns = [part for word in words for part in ("-e", word)]
    return names(run_git(root, "grep", "-lzaiF", *patterns, "--", *globs, ok=(0, 1)))


def local_blobs(root: Path, blobs: Collection[str]) -> dict[str, bytes]:
    """Return the content of the blobs that are in the repository, and download none."""
    if not blobs:
        return {}
    # cat-file stops at the first blob that a partial clone lacks, so ask only for the others.
    listing = ("--objects", "--indexed-objects", "--no-object-names", "--missing=allow-any")
    stored = run_git(root, "rev-list", *listing)
    return _read_blobs(root, set(blobs).intersection(stored.decode().split()))


def differences(root: Path, commit: str) -> dict[str, bytes | None]:
    """Return the content in `commit` of each tracked file under `root` that may differ on disk.

    The content is None for a file that the commit lacks.
    """
    changed = names(run_git(root, "diff-index", "-z", "--relative", commit, "--"))
    blobs = {
        path: details.split()[2] if details.startswith(_REGULAR_FILE, 1) else ""
        for details, path in zip(changed[::2], changed[1::2], strict=True)
    }
    contents = _read_blobs(root, list(filter(None, blobs.values())))
    return {path: contents.get(blob) for path, blob in blobs.items()}


def _read_blobs(root: Path, blobs: Collection[str]) -> dict[str, bytes]:
    listing = "\n".join(blobs).encode()
    stream = io.BytesIO(run_git(root, "cat-file", "--batch", "--buffer", stdin=listing))
    contents = {}
    for blob in blobs:
        if (size := stream.readline().split()[-1]) == b"missing":
            raise RelconError(f"this clone lacks the file with id {blob}", "Run `git fetch`.")
        contents[blob] = stream.read(int(size) + 1)[:-1]
    return contents
