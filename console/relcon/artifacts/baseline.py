"""Converting an inspection to the JSON that `inspect` prints, and back."""

import codecs
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from relcon.artifacts.blob import naming
from relcon.artifacts.inspection import inspect
from relcon.artifacts.model import (
    Code,
    ContainerGroup,
    Count,
    File,
    FileKind,
    Inspection,
    Kernel,
    Section,
    Tally,
)
from relcon.errors import RelconError
from relcon.gpu.arch import Arch, amd_arch
from relcon.gpu.coverage import UNKNOWN_CODE
from relcon.gpu.drivers import Origin, Storage
from relcon.gpu.impact import KernelGroup

VERSION = 1

_Dotted = Annotated[str, msgspec.Meta(pattern=r"^[0-9]{1,5}\.[0-9]{1,5}$")]

_PREAMBLE = codecs.BOM_UTF8 + codecs.BOM_UTF16 + b"\0 \t\r\n"


class CodeRecord(msgspec.Struct, omit_defaults=True):
    arch: str
    entries: Count
    bytes: Count
    packed_bytes: Count | None
    uncompressed_bytes: Count = 0
    debug_bytes: Count = 0
    cuda: _Dotted | None = None
    ptx_version: _Dotted | None = None
    storage: list[Storage] = []


class BareRecord(CodeRecord, kw_only=True):
    count: Count


class SectionRecord(msgspec.Struct, omit_defaults=True):
    name: str
    bytes: Count
    packed_bytes: Count | None
    archs: list[CodeRecord] = []
    bare_cubins: list[BareRecord] = []
    unknown_entries: tuple[Tally, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    bare_kernels: tuple[Kernel, ...] = ()


class ContainerRecord(msgspec.Struct):
    archs: list[str]
    count: Count


class ContainerGroupRecord(ContainerRecord):
    codes: list[CodeRecord]
    is_stock: bool


class KernelGroupRecord(msgspec.Struct):
    archs: list[str]
    lacking: list[str]
    names: tuple[str, ...]


class FileRecord(msgspec.Struct, omit_defaults=True):
    path: str
    kind: FileKind
    bytes: Count
    packed_bytes: Count | None
    cpu: str | None
    crc32: int | None
    link_target: str | None
    archs: list[CodeRecord]
    bare_cubins: list[BareRecord]
    containers: list[ContainerRecord]
    sections: list[SectionRecord]
    container_groups: list[ContainerGroupRecord] = []
    kernel_groups: list[KernelGroupRecord] = []
    cuda_major: Count | None = None


class _Saved(msgspec.Struct):
    """The fields of the JSON that are read back. The others follow from them."""

    format: str
    size: Count
    files: list[FileRecord]
    requires: tuple[str, ...]
    has_kernels: bool


def load(path: Path, *, kernels: bool = False) -> Inspection:
    """Inspect an artifact, or load saved JSON. That has kernels only if it was saved with them."""
    if not _is_json(path):
        return inspect(path, kernels=kernels)
    with naming(path):
        saved = _parse(path.read_bytes())
        files = tuple(map(_file, saved.files))
    stubs = any(file.kernel_groups for file in files)
    fields = saved.format, saved.size, files, saved.requires, saved.has_kernels, stubs
    return Inspection(path, *fields, is_saved=True)


def code_records(codes: Iterable[Code]) -> list[CodeRecord]:
    return [
        CodeRecord(
            *(str(c.arch), c.entries, c.size, c.packed_size, c.uncompressed_size, c.debug_size),
            cuda=".".join(map(str, c.origin.cuda)) or None,
            ptx_version=".".join(map(str, c.origin.ptx)) or None,
            storage=sorted(c.origin.storage),
        )
        for c in codes
    ]


def bare_records(codes: Iterable[Code]) -> list[BareRecord]:
    records = code_records(codes)
    return [BareRecord(**msgspec.structs.asdict(r), count=r.entries) for r in records]


def file_record(file: File) -> FileRecord:
    return FileRecord(
        path=file.path,
        kind=file.kind,
        bytes=file.size,
        packed_bytes=file.packed_size,
        cpu=file.cpu,
        crc32=file.checksum,
        link_target=file.link_target,
        archs=code_records(file.archs.values()),
        bare_cubins=bare_records(file.bare_cubins.values()),
        containers=[ContainerRecord(_names(s), count) for s, count in file.loadable],
        sections=[_section_record(section) for section in file.sections],
        container_groups=[
            ContainerGroupRecord(_names(g.archs), g.count, code_records(g.codes), g.is_stock)
            for g in file.container_groups
        ],
        kernel_groups=[
            KernelGroupRecord(_names(g.archs), _names(g.lacking), g.names)
            for g in file.kernel_groups
        ],
        cuda_major=file.cuda_major,
    )


def _names(archs: Iterable[Arch]) -> list[str]:
    return [str(arch) for arch in sorted(archs)]


def _archs(names: Iterable[str]) -> frozenset[Arch]:
    return frozenset(map(_arch, names))


def _arch(name: str) -> Arch:
    return UNKNOWN_CODE if name == str(UNKNOWN_CODE) else amd_arch(name) or Arch.parse(name)


def _section_record(section: Section) -> SectionRecord:
    return SectionRecord(
        section.name,
        section.size,
        section.packed_size,
        code_records(section.codes),
        bare_records(section.bare_cubins),
        section.unknown,
        section.kernels,
        section.bare_kernels,
    )


def _is_json(path: Path) -> bool:
    """Recognise JSON by its name or its first bytes. A pipe is JSON, since no artifact can be."""
    if not path.is_file():
        return path.is_fifo()
    with path.open("rb") as file:
        return path.suffix.lower() == ".json" or file.read(64).lstrip(_PREAMBLE).startswith(b"{")


def _parse(data: bytes) -> _Saved:
    advice = "Save one with `relcon inspect ARTIFACT --format json`."
    try:
        # Unlike msgspec, `json` takes the UTF-16 and the BOM that PowerShell's `>` writes.
        document = json.loads(data)
        if isinstance(document, dict) and (version := document.get("schema", VERSION)) != VERSION:
            raise RelconError(f"it has format version {version!r}", "Upgrade relcon.")
        return msgspec.convert(document, _Saved)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise RelconError(f"it is not a saved inspection: {error}", advice) from error


def _file(record: FileRecord) -> File:
    return File(
        record.path,
        record.kind,
        record.bytes,
        record.packed_bytes,
        record.cpu,
        record.crc32,
        record.link_target,
        tuple(map(_section, record.sections)),
        tuple((_archs(held.archs), held.count) for held in record.containers),
        container_groups=tuple(
            ContainerGroup(_archs(g.archs), g.count, _codes(g.codes), g.is_stock)
            for g in record.container_groups
        ),
        kernel_groups=tuple(
            KernelGroup(_archs(g.archs), _archs(g.lacking), g.names) for g in record.kernel_groups
        ),
        cuda_major=record.cuda_major,
    )


def _section(record: SectionRecord) -> Section:
    return Section(
        record.name,
        record.bytes,
        record.packed_bytes,
        _codes(record.archs),
        _codes(record.bare_cubins),
        record.unknown_entries,
        record.kernels,
        record.bare_kernels,
    )


def _numbers(version: str | None) -> tuple[int, ...]:
    return tuple(map(int, version.split("."))) if version else ()


def _codes(records: Iterable[CodeRecord]) -> tuple[Code, ...]:
    return tuple(
        Code(
            _arch(record.arch),
            record.entries,
            record.bytes,
            record.packed_bytes,
            record.uncompressed_bytes,
            record.debug_bytes,
            Origin(_numbers(record.cuda), _numbers(record.ptx_version), frozenset(record.storage)),
        )
        for record in records
    )
