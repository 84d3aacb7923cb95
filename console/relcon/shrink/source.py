"""The artifact to be made smaller, with its binaries unpacked into one temporary file."""

import os
import threading
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import Self

from relcon import activity
from relcon.artifacts.anatomy import Anatomy, dissect
from relcon.artifacts.archives.artifact import open_artifact
from relcon.artifacts.archives.member import Member
from relcon.artifacts.archives.spool import Spool, no_room
from relcon.artifacts.blob import Blob, Damaged, naming
from relcon.artifacts.device.fatbin import COMPILED, PRELINK, Container
from relcon.artifacts.device.functions import is_hollow
from relcon.artifacts.formats.recognition import HEAD, reader_for
from relcon.artifacts.model import File
from relcon.artifacts.parallel import cores
from relcon.errors import RelconError
from relcon.gpu.impact import Archs
from relcon.shrink.elf_tables import ElfTables, UnknownLayout
from relcon.units import KIB, MIB

WRITABLE = ("zip", "file", "folder")
"""The formats that relcon can write."""

_WORTH_A_HEAD_START = 16 * MIB
_WINDOW, _FEWEST_WINDOWS, _MOST_WINDOWS = 128 * KIB, 8, 48


@dataclass(frozen=True, eq=False)
class UnpackedBinary:
    name: str
    blob: Blob
    anatomy: Anatomy
    checksum: int = 0
    windows: Mapping[range, int | None] = field(default_factory=dict)
    """Sample ranges spread over the file, each with its packed size."""

    @cached_property
    def containers(self) -> dict[Container, str]:
        """The containers in order of offset, each with the name of its section."""
        parts = self.anatomy.parts.items()
        found = [(container, name) for name, part in parts for container in part.containers]
        return dict(sorted(found, key=lambda pair: pair[0].offset))

    @cached_property
    def addresses(self) -> dict[int | None, int]:
        """The position of each container among those of nvcc's sections, by its address."""
        compiled = (container for container, name in self.containers.items() if name in COMPILED)
        return {self.elf.address_of(one.offset): number for number, one in enumerate(compiled)}

    @cached_property
    def elf(self) -> ElfTables:
        return ElfTables(self.blob)

    @cached_property
    def linked_archs(self) -> Archs | None:
        """The archs that every device link in the file was made for; None if that is unknown."""
        with suppress(UnknownLayout):
            wrappers = self.elf.wrappers if self.anatomy.parts.keys() & PRELINK else ()
            offsets = {self.elf.offset_of(one.pointer.target) for one in wrappers if one.is_linked}
            links = [
                container.archs
                for container in self.containers
                if container.offset in offsets
                and not all(is_hollow(self.blob, entry) for entry in container.entries)
            ]
            return frozenset.intersection(*links) if links else None
        return None


class InputArtifact:
    """An open artifact. It starts to unpack its largest binary at once, during the inspection."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._binaries: dict[str, Future[UnpackedBinary]] = {}
        self._stored = self._unpacked = 0
        self._lock, self._stop = threading.Lock(), threading.Event()
        with ExitStack() as stack, naming(path):
            archive = stack.enter_context(open_artifact(path))
            self.format = archive.format
            members = archive.members if self.format in WRITABLE else ()
            self.members = {member.name: member for member in members}
            self._scratch = stack.enter_context(TemporaryFile(buffering=0))
            self._pool = stack.enter_context(ThreadPoolExecutor(cores()))
            stack.callback(self._stop.set)
            self.close = stack.pop_all().close
        largest = max(self.members.values(), key=lambda member: member.size, default=None)
        if largest and largest.size > _WORTH_A_HEAD_START:
            self._start(largest.name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def binaries(self, files: Iterable[File]) -> list[UnpackedBinary]:
        """Return the inspected files, unpacking those that are new."""
        jobs = {file.path: (file, self._start(file.path)) for file in files}
        total = sum(self.members[name].size for name in self._binaries)
        while wait([job for _, job in jobs.values()], timeout=0.1).not_done:
            activity.progress("Unpacking", self._unpacked, total, "B")
        if any(job.result().checksum != file.checksum for file, job in jobs.values()):
            raise self._changed()
        return [job.result() for _, job in jobs.values()]

    def store(self, chunks: Iterable[bytes], size: int) -> Blob:
        """Keep bytes on the disk until the source is closed."""
        descriptor = self._scratch.fileno()
        with self._lock:
            start, self._stored = self._stored, self._stored + size
        position = start
        for chunk in chunks:
            while chunk:
                try:
                    written = os.pwrite(descriptor, chunk, position)
                except OSError as error:
                    raise no_room(error) from error
                chunk, position = chunk[written:], position + written
        return Blob(size, lambda offset, count: os.pread(descriptor, count, start + offset))

    def _start(self, name: str) -> Future[UnpackedBinary]:
        if name not in self.members:
            raise self._changed()
        if name not in self._binaries:
            self._binaries[name] = self._pool.submit(self._unpack, self.members[name])
        return self._binaries[name]

    def _unpack(self, member: Member) -> UnpackedBinary:
        count = min(max(member.size // (4 * MIB), _FEWEST_WINDOWS), _MOST_WINDOWS)
        windows = spread_windows(member.size, count)

        def chunks(spool: Spool) -> Iterator[bytes]:
            done = 0
            for chunk in spool.unread:
                done, self._unpacked = done + len(chunk), self._unpacked + len(chunk)
                member.want(next((w.start for w in windows if w.stop > done), member.size))
                yield chunk

        with activity.watched_by(activity.Watcher(cancelled=self._stop)), naming(member.name):
            if not reader_for(member.name, next(member.chunks(), b"")[:HEAD]):
                raise Damaged("it is not a binary")
            with member.open() as spool:
                blob = self.store(chunks(spool), member.size)
            anatomy = dissect(member.name, blob)
        assert anatomy
        costs = {window: member.cost(window.start, window.stop) for window in windows}
        return UnpackedBinary(member.name, blob, anatomy, spool.checksum, costs)

    def _changed(self) -> RelconError:
        return RelconError(f"{self.path} changed since it was inspected", "Try again.")


def spread_windows(size: int, count: int) -> list[range]:
    """Return `count` sample ranges, spread evenly over a file of that size."""
    starts = (size * (2 * number + 1) // (2 * count) for number in range(count))
    return [range(start, min(start + _WINDOW, size)) for start in starts]
