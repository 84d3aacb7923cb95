"""One pass over an artifact, with its large members in parallel."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from pathlib import Path

from relcon import activity
from relcon.binary.archives.artifact import has_archive_name, open_archive, open_artifact
from relcon.binary.archives.limits import Allowance, require_depth
from relcon.binary.archives.member import Archive, Member
from relcon.binary.blob import Blob, naming
from relcon.binary.description import describe
from relcon.binary.model import NESTED, File, Inspection
from relcon.errors import Cancelled
from relcon.units import MIB

_METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
_WORTH_A_THREAD = MIB
_MOST_THREADS = 4


class Survey:
    def __init__(self, path: Path, *, kernels: bool) -> None:
        self._path, self._kernels = path, kernels
        self._allowance = Allowance()
        self._requires: dict[str, list[str]] = {}
        self._done, self._total = 0, 0
        self._abandoned = False

    def run(self) -> Inspection:
        path = self._path
        with naming(path), open_artifact(path, self._allowance, self._watched) as archive:
            is_folder = archive.format == "folder"
            self._total = sum(m.size for m in archive.members) if is_folder else path.stat().st_size
            if archive.format == "file":
                files = [self._file(member) for member in archive.members]
            elif isinstance(archive.members, list):
                files = self._in_parallel(archive)
            else:
                files = self._in_order(archive, depth=1)
        requires = tuple(line for _, lines in sorted(self._requires.items()) for line in lines)
        return Inspection(path, archive.format, self._total, tuple(files), requires, self._kernels)

    def _watched(self, blob: Blob) -> Blob:
        label = f"Reading {self._path.name}"

        def read(offset: int, count: int) -> bytes:
            if self._abandoned:
                raise Cancelled
            self._done += count
            activity.progress(label, min(self._done, self._total), self._total, "B")
            return blob.peek(offset, count)

        return Blob(blob.size, read)

    def _in_parallel(self, archive: Archive) -> list[File]:
        members = list(archive.members)
        large = [index for index, member in enumerate(members) if member.size >= _WORTH_A_THREAD]
        large.sort(key=lambda index: -members[index].size)
        with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as pool:
            try:
                jobs = {
                    index: pool.submit(copy_context().run, self._files, members[index], archive, 1)
                    for index in large
                }
                small = {
                    index: self._files(member, archive, 1)
                    for index, member in enumerate(members)
                    if index not in jobs
                }
                found = small | {index: job.result() for index, job in jobs.items()}
            finally:
                self._abandoned = True
        return [file for index in range(len(members)) for file in found[index]]

    def _in_order(self, archive: Archive, depth: int) -> list[File]:
        return [file for member in archive.members for file in self._files(member, archive, depth)]

    def _files(self, member: Member, parent: Archive, depth: int) -> list[File]:
        """The member itself or, if it is an archive, all that it holds."""
        with naming(member.name):
            if member.link_target is not None or not has_archive_name(member.name):
                return [self._file(member)]
            require_depth(depth + 1)
            with member.open() as content:
                archive = open_archive(content, member.cost, self._allowance)
                files = self._in_order(archive, depth + 1)
        if parent.format == "conda":  # Its two tars unpack into one prefix.
            return files
        return [replace(file, path=member.name + NESTED + file.path) for file in files]

    def _file(self, member: Member) -> File:
        with member.open(sparse=not self._kernels) as content:
            file = describe(member, content, kernels=self._kernels)
            if _METADATA.fullmatch(member.name):
                self._requires[member.name] = _requirements(content)
        return replace(file, packed_size=member.cost(0, member.size), checksum=content.checksum)


def _requirements(metadata: Blob) -> list[str]:
    from email.parser import HeaderParser

    headers = HeaderParser().parsestr(metadata.peek(0, MIB).decode(errors="replace"))
    return [" ".join(value.split()) for value in headers.get_all("Requires-Dist", [])]
