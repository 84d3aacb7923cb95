"""Opening any artifact as an archive: a zip, a tar, a Debian package, a folder or a binary."""

import mmap
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from relcon import activity
from relcon.artifacts.archives import zip
from relcon.artifacts.archives.limits import ReadLimits
from relcon.artifacts.archives.member import Archive, Cost, Member, uncompressed_cost
from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.formats import ar
from relcon.artifacts.formats.recognition import HEAD, reader_for, wrong_content
from relcon.errors import RelconError

_ARCHIVE_NAME = re.compile(
    r"\.(whl|egg|zip|conda|nupkg|deb|t[gx]z|tbz2|tzst|tar(\.(gz|xz|zst|bz2))?)$", re.IGNORECASE
)
_UNREADABLE_NAME = re.compile(r"\.(rpm|msi|7z|rar|snap|appimage|tar\.(lz4?|lzma))$", re.IGNORECASE)
_DEB = ar.MAGIC + b"debian-binary"

Watch = Callable[[Blob], Blob]
"""Wraps each file that is read from the disk, in order to report progress."""


class ReadProgress:
    """Reports the progress of one pass over an artifact."""

    def __init__(self, label: str, total: int = 0) -> None:
        self.label, self.total = label, total
        self._done = memoryview(mmap.mmap(-1, 8)).cast("q")  # Forked processes add to it too.

    def watch(self, blob: Blob) -> Blob:
        def read(offset: int, count: int) -> bytes:
            self._done[0] += count
            activity.progress(self.label, min(self._done[0], self.total), self.total, "B")
            return blob.peek(offset, count)

        return Blob(blob.size, read)


@contextmanager
def open_artifact(
    path: Path, limits: ReadLimits | None = None, watch: Watch = lambda blob: blob
) -> Iterator[Archive]:
    """Open the artifact. Archives inside it are plain members, and are not opened."""
    limits = limits or ReadLimits()
    if path.is_dir():
        yield Archive("folder", list(_folder(path, "", limits, watch)))
        return
    if path.exists() and not path.is_file():
        raise RelconError("it is not a file or a folder", "Save it to a file first.")
    with Blob.open(path) as blob:
        head = blob.peek(0, HEAD)
        is_archive = has_archive_name(path.name) or head.startswith(_DEB)
        if not is_archive and reader_for(path.name, head):
            yield Archive("file", [Member(_text(path.name), blob.size, watch(blob).chunks)])
        else:
            with open_archive(path.name, watch(blob), uncompressed_cost, limits) as archive:
                yield archive


def has_archive_name(name: str) -> bool:
    """Say whether a member is opened as an archive. Other zips, such as .jar and .pt, are data."""
    return bool(_ARCHIVE_NAME.search(name) or _UNREADABLE_NAME.search(name))


@contextmanager
def open_archive(name: str, blob: Blob, cost: Cost, limits: ReadLimits) -> Iterator[Archive]:
    if suffix := _UNREADABLE_NAME.search(name):
        raise RelconError(
            f"relcon cannot open {suffix[0]} files", "Unpack it, and name the folder."
        )
    head = blob.peek(0, HEAD)
    if head.startswith(zip.MAGICS):
        yield zip.read(blob, cost, limits)
        return
    from relcon.artifacts.archives import tar  # Wheels do not need this import.

    if head.startswith(_DEB):
        # The files to install are in one member, and the others describe them.
        data = next((m for m in ar.members(blob) if m.name.startswith("data.tar")), None)
        if not data or not tar.is_tar(blob.peek(data.start, HEAD)):
            raise Damaged("truncated or corrupt: it has no data.tar that relcon can read")
        start, content = data.start, blob.part(data.start, data.end - data.start, data.name)
        with tar.read(content, lambda a, b: cost(start + a, start + b), limits) as archive:
            yield replace(archive, format="deb")
    elif tar.is_tar(head):
        with tar.read(blob, cost, limits) as archive:
            yield archive
    else:
        raise wrong_content(
            head, "an archive" if has_archive_name(name) else "an archive or a binary"
        )


def _folder(root: Path, prefix: str, limits: ReadLimits, watch: Watch) -> Iterator[Member]:
    """Yield a folder's files. It follows no link, and skips devices, pipes and `.git`."""
    for entry in sorted(os.scandir(root), key=lambda entry: entry.name):
        path, name = Path(entry), prefix + _text(entry.name)
        limits.spend(members=1)
        if entry.is_symlink():
            yield Member(name, 0, lambda: iter(()), link_target=_text(str(path.readlink())))
        elif entry.is_file():
            limits.spend(size=entry.stat().st_size)
            yield Member(name, entry.stat().st_size, partial(_chunks, path, watch))
        elif entry.is_dir() and entry.name != ".git":
            yield from _folder(path, f"{name}/", limits, watch)


def _chunks(path: Path, watch: Watch) -> Iterator[bytes]:
    with Blob.open(path) as blob:
        yield from watch(blob).chunks()


def _text(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")
