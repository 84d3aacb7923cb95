"""Reading all members of an artifact in one pass, in parallel where its format allows."""

from collections import ChainMap
from dataclasses import replace
from pathlib import Path

from relcon.artifacts.archives.artifact import (
    ReadProgress,
    has_archive_name,
    open_archive,
    open_artifact,
)
from relcon.artifacts.archives.limits import ReadLimits, require_depth
from relcon.artifacts.archives.member import Archive, Member
from relcon.artifacts.blob import naming
from relcon.artifacts.description import describe
from relcon.artifacts.formats.layout import HEADERS
from relcon.artifacts.model import NESTED, File, Inspection
from relcon.artifacts.parallel import WORTH_A_PROCESS, can_fork, in_processes, in_threads, share_out
from relcon.errors import RelconError
from relcon.units import MIB

_MOST_SHARES = 4  # Each takes memory of its own.
_MEMBER_OVERHEAD = 100_000
"""Opening a member takes about as long as inflating this many bytes."""


class Survey:
    """Reads an artifact and the archives inside it, under one set of limits."""

    def __init__(self, path: Path, *, kernels: bool, stubs: bool = False) -> None:
        self._path, self._kernels, self._stubs = path, kernels, stubs
        self._limits = ReadLimits()

    def run(self) -> Inspection:
        path, reading = self._path, ReadProgress(f"Reading {self._path.name}")
        with naming(path), open_artifact(path, self._limits, reading.watch) as archive:
            is_folder = archive.format == "folder"
            size = sum(m.size for m in archive.members) if is_folder else path.stat().st_size
            reading.total = size
            files = self._read(archive)
        requires = tuple(v for file in files for key, v in file.headers if key == "requires-dist")
        return Inspection(
            path, archive.format, size, tuple(files), requires, self._kernels, self._stubs
        )

    def _read(self, archive: Archive) -> list[File]:
        if archive.format == "file":
            return [_refuse_installer(self._file(member)) for member in archive.members]
        # Reading kernels takes too much memory to do for several members at once.
        if isinstance(archive.members, list) and not self._stubs:
            return self._in_parallel(archive)
        return self._in_order(archive, depth=1)

    def _in_parallel(self, archive: Archive) -> list[File]:
        members = dict(enumerate(archive.members))
        sizes = {index: member.size + _MEMBER_OVERHEAD for index, member in members.items()}
        shares = share_out(sizes, min(_MOST_SHARES, sum(sizes.values()) // WORTH_A_PROCESS))

        def read(share: list[int]) -> dict[int, list[File]]:
            return {index: self._files(members[index], archive, depth=1) for index in share}

        # Nested archives count against the same limits, which processes could not share.
        is_flat = not any(has_archive_name(member.name) for member in members.values())
        run = in_processes if is_flat and can_fork() else in_threads
        found = ChainMap(*run(read, shares))
        return [file for index in members for file in found[index]]

    def _in_order(self, archive: Archive, depth: int) -> list[File]:
        return [file for member in archive.members for file in self._files(member, archive, depth)]

    def _files(self, member: Member, parent: Archive, depth: int) -> list[File]:
        """Describe the member or, if it is an archive, each file in it."""
        with naming(member.name):
            if member.link_target is not None or not has_archive_name(member.name):
                return [self._file(member)]
            require_depth(depth + 1)
            with (
                member.open() as blob,
                open_archive(member.name, blob, member.cost, self._limits) as archive,
            ):
                files = self._in_order(archive, depth + 1)
        if parent.format == "conda":  # Its two tars unpack into one prefix.
            return files
        return [replace(file, path=member.name + NESTED + file.path) for file in files]

    def _file(self, member: Member) -> File:
        with member.open(sparse=True) as content:
            file = describe(member, content, kernels=self._kernels, stubs=self._stubs)
        return replace(file, packed_size=member.cost(0, member.size), checksum=content.checksum)


def _refuse_installer(file: File) -> File:
    """Return the file, unless it is a program with a large appended archive that relcon misses."""
    appended = sum(section.size for section in file.sections if section.name == HEADERS)
    is_program = file.linking and file.linking.kind == "program"
    if is_program and not file.archs and appended > max(MIB, file.size // 2):
        raise RelconError(
            "it is an installer, which relcon cannot open", "Name the unpacked files."
        )
    return file
