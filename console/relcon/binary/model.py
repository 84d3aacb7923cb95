"""What an inspection finds."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from relcon.cuda.arch import Arch
from relcon.cuda.coverage import Containers


@dataclass(frozen=True)
class Code:
    """All the entries of one arch in one section."""

    arch: Arch
    entries: int
    size: int
    """Entry headers and padded payloads."""
    packed_size: int | None
    """An estimate of what it costs in the archive; None where the format allows no figure."""
    uncompressed_size: int = 0
    """The part of `size` held by entries that nvcc did not compress."""
    debug_size: int = 0
    """The part of `size` held by entries built with `-G` or `-lineinfo`."""


@dataclass(frozen=True)
class Section:
    """A named part of a file. The sections of a file add up to it."""

    name: str
    size: int
    packed_size: int | None
    codes: tuple[Code, ...] = ()
    bare_cubins: tuple[Code, ...] = ()


@dataclass(frozen=True)
class File:
    path: str
    """From the root of the archive."""
    kind: str
    size: int
    packed_size: int | None
    cpu: str | None = None
    checksum: int | None = None
    link_target: str | None = None
    sections: tuple[Section, ...] = ()
    loadable: tuple[tuple[frozenset[Arch], int], ...] = ()
    """Each set of archs that the driver chooses from, and how many containers hold it."""

    @property
    def containers(self) -> Containers:
        return dict(self.loadable)


@dataclass(frozen=True)
class Inspection:
    path: Path
    format: str
    size: int
    files: tuple[File, ...]

    @property
    def containers(self) -> Containers:
        total = Counter[frozenset[Arch]]()
        for file in self.files:
            total.update(file.containers)
        return total

    @property
    def cpu(self) -> str | None:
        """The CPU that the host code is for; None if there is none, or several."""
        cpus = {file.cpu for file in self.files if file.cpu}
        return cpus.pop() if len(cpus) == 1 else None
