"""A project's files: as they are on disk, in a commit, or after a pending change."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import translate
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath

from relcon import activity
from relcon.buildfiles.source import HEAD_BYTES, MAX_FILE_BYTES, Source, is_binary
from relcon.changes import Change, FileEdit, rebase_change
from relcon.git.environment import is_checkout
from relcon.git.search import FileList, differences, list_files, local_blobs, matching_files
from relcon.project import Project

PathTest = Callable[[str], object]

_SPARSE = "it is outside the sparse checkout; add its folder with `git sparse-checkout add`"
_SAMPLE_BYTES = 4 * MAX_FILE_BYTES
"""How much of an unreadable file is searched to tell whether it is a build file."""
_NO_FILE = (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENXIO)
_NOT_SOURCES = re.compile(r"\.(git|venv|tox|relcon|.*_cache)|venv|node_modules|site-packages")


@dataclass(frozen=True, eq=False)
class Worktree:
    """A snapshot, compared by identity so that results can be cached. Make a new one to reread.

    In a git checkout it holds the tracked files, whatever the ignore rules and attributes say, and
    the untracked files that are not ignored.
    """

    root: Path
    exclude: tuple[str, ...] = ()
    """Files, folders and globs that searches leave out."""
    pending: Change = field(default_factory=Change)
    origin: "Worktree | None" = None
    """The tree that `pending` applies to."""
    overlay: Mapping[str, bytes | None] = field(default_factory=dict)
    """The files that are otherwise on disk. None stands for no file."""
    disk: "Worktree | None" = None
    """The snapshot that this one was made from, whose searches it shares."""

    @classmethod
    def of(cls, project: Project) -> "Worktree":
        return cls(project.root, project.config.exclude)

    @property
    def saved(self) -> "Worktree":
        """The tree without the pending change."""
        return self.origin or self

    def after(self, change: Change) -> "Worktree":
        if (pending := self.pending.then(change)).is_blank:
            return self.saved
        overlay = {**self.overlay, **{edit.path: edit.after for edit in change.edits}}
        return replace(self, pending=pending, origin=self.saved, overlay=overlay, disk=self._disk)

    def at(self, commit: str) -> "Worktree":
        """Return the files of a commit, or of a git tree. Nothing is checked out."""
        overlay = dict.fromkeys(self._disk.files.untracked) | differences(self.root, commit)
        return Worktree(self.root, overlay=overlay, disk=self._disk)

    def since(self, earlier: "Worktree") -> "Worktree":
        """Return the same files, with all that differs from `earlier` as the pending change."""
        paths = sorted({*earlier.overlay, *self.overlay})
        edits = (FileEdit(path, earlier._sample(path), self._sample(path)) for path in paths)
        pending = Change(edits=tuple(edit for edit in edits if edit.before != edit.after))
        return replace(self, pending=pending, origin=earlier, disk=self._disk)

    def rebase(self, change: Change) -> Change:
        """Return `change` as it applies to these files. Raises `EditConflict` if it does not."""
        return rebase_change(change, self.content)

    def content(self, path: str) -> bytes | None:
        """Return the file's bytes, or None if it does not exist."""
        if path in self.overlay:
            return self.overlay[path]
        return file.read_bytes() if (file := self.root / path).is_file() else None

    def read(self, path: str) -> Source | None:
        return None if (content := self.content(path)) is None else Source(path, content)

    def search(
        self,
        words: Sequence[str],
        paths: Sequence[str] | PathTest = (),
        seldom: tuple[str, ...] = (),
    ) -> list[Source]:
        """Return the text files that contain any of the words, in any letter case, sorted by path.

        `paths` narrows the search: a test, or globs for the whole path, where `*` crosses folders.
        `seldom` are endings that the test nearly always turns down, so git need not read them.
        `unreadable` returns the files that could not be searched.
        """
        globs = () if callable(paths) else tuple(paths)
        wanted = paths if callable(paths) else _matcher(globs)
        on_disk = _search(self._disk, tuple(words), globs, wanted, seldom)
        return self._overlaid(on_disk, wanted, lambda content: _contains(content, words))

    def unreadable(self, wanted: PathTest) -> list[Source]:
        """Return the files that `search` passes over, of those whose path is `wanted`.

        Each has a `problem`, and as much of its content as could be had.
        """
        return self._overlaid(_unreadable(self._disk, wanted), wanted, is_binary)

    def is_excluded(self, path: str) -> bool:
        return bool(self.exclude and _matcher(_with_contents(self.exclude))(path))

    def _overlaid(
        self, on_disk: list[Source], wanted: PathTest, fits: Callable[[bytes], bool]
    ) -> list[Source]:
        """Turn what was found on disk into what this tree holds."""
        found = [source for source in on_disk if source.path not in self.overlay]
        for path, content in self.overlay.items():
            if content and wanted(path) and fits(content):
                found.append(Source(path, content))
        kept = (source for source in found if not self.is_excluded(source.path))
        return sorted(kept, key=lambda source: source.path)

    def _sample(self, path: str) -> bytes | None:
        """Return a file's content, or only the start of a binary one, which may be huge."""
        if path in self.overlay:
            return self.overlay[path]
        try:
            head, size = _read(self, path, HEAD_BYTES)
            return head if is_binary(head) else _read(self, path, min(size, _SAMPLE_BYTES))[0]
        except OSError:
            return None

    @property
    def _disk(self) -> "Worktree":
        return self.disk or self

    @cached_property
    def files(self) -> FileList:
        """The files on disk."""
        if is_checkout(self.root):
            return list_files(self.root)
        return FileList(untracked=list(_walk(self.root)))


@lru_cache(maxsize=32)
def _search(
    tree: Worktree,
    words: tuple[str, ...],
    globs: tuple[str, ...],
    wanted: PathTest,
    seldom: tuple[str, ...],
) -> list[Source]:
    globs += tuple(f":!*{ending}" for ending in seldom)
    tracked = matching_files(tree.root, words, globs) if tree.files.searchable else []
    tracked += (path for path in tree.files.searchable if path.endswith(seldom))
    found = []
    for path in filter(wanted, {*tracked, *tree.files.others}):
        activity.stop_if_cancelled()
        with suppress(OSError):  # `unreadable` reports it.
            head, size = _read(tree, path, HEAD_BYTES)
            if size <= MAX_FILE_BYTES and not is_binary(head):
                content = head if len(head) == size else _read(tree, path, size)[0]
                found += [Source(path, content)] if _contains(content, words) else []
    return found


@lru_cache(maxsize=8)
def _unreadable(tree: Worktree, wanted: PathTest) -> list[Source]:
    found, absent = [], {}
    for path in filter(wanted, dict.fromkeys([*tree.files.searchable, *tree.files.others])):
        try:
            head, size = _read(tree, path, HEAD_BYTES)
            if size > MAX_FILE_BYTES or is_binary(head):
                found.append(Source(path, _read(tree, path, _SAMPLE_BYTES)[0]))
        except OSError as error:
            if error.errno not in _NO_FILE:
                found.append(Source(path, b"", inaccessible=error.strerror or str(error)))
            elif path in tree.files.sparse:
                absent[path] = tree.files.sparse[path]
    blobs = local_blobs(tree.root, absent.values())
    return found + [
        Source(path, blobs.get(blob, b"")[:_SAMPLE_BYTES], inaccessible=_SPARSE)
        for path, blob in absent.items()
        if blobs.get(blob) != b""
    ]


def _read(tree: Worktree, path: str, most: int) -> tuple[bytes, int]:
    """Return a file's first bytes and its size. pathlib would take three times as long."""
    # A link's target is read under its own path, and a pipe must not block.
    file = os.open(f"{tree.root}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        size = os.fstat(file).st_size
        return os.read(file, min(size, most)), size
    finally:
        os.close(file)


@lru_cache
def _matcher(globs: tuple[str, ...]) -> PathTest:
    return re.compile("|".join(map(translate, globs))).match


@lru_cache
def _with_contents(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """Return globs for the paths that the patterns name, and for all that lies below those."""
    paths = [
        PurePosixPath(pattern.replace("\\", "/").strip("/ ")).as_posix() for pattern in patterns
    ]
    paths += [path.replace("**/", "") for path in paths]
    return (*paths, *(f"{path}/*" for path in paths))


def _contains(content: bytes, words: Sequence[str]) -> bool:
    if is_binary(content):
        return False
    lowered = content.lower()
    return any(word.lower().encode() in lowered for word in words)


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not _NOT_SOURCES.fullmatch(name)]
        yield from (Path(folder, name).relative_to(root).as_posix() for name in names)
