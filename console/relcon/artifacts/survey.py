"""One pass over an artifact, with its members in parallel."""

from collections import ChainMap
from dataclasses import replace
from pathlib import Path

from relcon.artifacts.archives.artifact import (
    ReadProgress,
    has_archive_name,
    open_archive,
    open_artifact,
)
from relcon.artifacts.archives.limits import Allowance, require_depth
from relcon.artifacts.archives.member import Archive, Member
from relcon.artifacts.blob import naming
from relcon.artifacts.description import describe
from relcon.artifacts.formats.layout import HEADERS
from relcon.artifacts.model import NESTED, File, Inspection
from relcon.artifacts.parallel import WORTH_A_PROCESS, can_fork, in_processes, in_threads, share_out
from relcon.errors import RelconError
from relcon.units import MIB

_MOST_SHARES = 4  # Each takes memory of its own.
_TO_OPEN_A_MEMBER = 100_000
"""The bytes that can be inflated in the time that it takes."""


class Survey:
    """Reads an artifact within one allowance."""

    def __init__(self, path: Path, *, kernels: bool, stubs: bool = False) -> None:
        self._path, self._kernels, self._stubs = path, kernels, stubs
        self._allowance = Allowance()

    def run(self) -> Inspection:
        path, reading = self._path, ReadProgress(f"Reading {self._path.name}")
        with naming(path), open_artifact(path, self._allowance, reading.watch) as archive:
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
            return [_unless_installer(self._file(member)) for member in archive.members]
        # Reading kernels is mostly Python, and takes much memory.
        if isinstance(archive.members, list) and not self._stubs:
            return self._in_parallel(archive)
        return self._in_order(archive, depth=1)

    def _in_parallel(self, archive: Archive) -> list[File]:
        members = dict(enumerate(archive.members))
        sizes = {index: member.size + _TO_OPEN_A_MEMBER for index, member in members.items()}
        shares = share_out(sizes, min(_MOST_SHARES, sum(sizes.values()) // WORTH_A_PROCESS))

        def read(share: list[int]) -> dict[int, list[File]]:
            return {index: self._files(members[index], archive, depth=1) for index in share}

        # Archives inside this one draw on one allowance, which processes would not share.
        is_flat = not any(has_archive_name(member.name) for member in members.values())
        run = in_processes if is_flat and can_fork() else in_threads
        found = ChainMap(*run(read, shares))
        return [file for index in members for file in found[index]]

    def _in_order(self, archive: Archive, depth: int) -> list[File]:
        return [file for member in archive.members for file in self._files(member, archive, depth)]

    def _files(self, member: Member, parent: Archive, depth: int) -> list[File]:
        """The member itself or, if it is an archive, all that it holds."""
        with naming(member.name):
            if member.link_target is not None or not has_archive_name(member.name):
                return [self._file(member)]
            require_depth(depth + 1)
            with (
                member.open() as blob,
                open_archive(member.name, blob, member.cost, self._allowance) as archive,
            ):
                files = self._in_order(archive, depth + 1)
        if parent.format == "conda":  # Its two tars unpack into one prefix.
            return files
        return [replace(file, path=member.name + NESTED + file.path) for file in files]

    def _file(self, member: Member) -> File:
        with member.open(sparse=True) as content:
            file = describe(member, content, kernels=self._kernels, stubs=self._stubs)
        return replace(file, packed_size=member.cost(0, member.size), checksum=content.checksum)


def _unless_installer(file: File) -> File:
    """Refuse a program that is mostly an archive appended to it, whose content would go unseen."""
    appended = sum(section.size for section in file.sections if section.name == HEADERS)
    is_program = file.linking and file.linking.kind == "program"
    if is_program and not file.archs and appended > max(MIB, file.size // 2):
        raise RelconError(
            "it is an installer, which relcon cannot open", "Name the unpacked files."
        )
    return file
