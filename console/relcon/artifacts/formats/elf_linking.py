"""Read what an ELF file or a static archive exports and needs."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import islice, repeat
from typing import Any, BinaryIO

from elftools.common.exceptions import ELFError
from elftools.elf.constants import P_FLAGS, SH_FLAGS
from elftools.elf.dynamic import DynamicSegment
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerDefSection, GNUVerNeedSection
from elftools.elf.sections import Section
from elftools.elf.segments import Segment

from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device.fatbin import COMPILED
from relcon.artifacts.formats import ar
from relcon.artifacts.formats.elf_objects import GLOBAL, LOCAL, SYMBOL, UNDEFINED, read_objects
from relcon.artifacts.linking import LARGE_SECTION, AddressRange, Linking, Symbols

_IDENTITY = struct.Struct("<6s10xHH")
_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_OBJECT, _PROGRAM, _LIBRARY = 1, 2, 3
_HOSTS = (21, 62, 183)  # ppc64le, x86-64, aarch64
_SIGNS_OF_DAMAGE = (
    *(ELFError, struct.error, zlib.error),
    *(ArithmeticError, AssertionError, LookupError, ValueError),
)
_VERSION_INDEX, _SMALLEST_VERSION = 0x7FFF, 16
_REACHING = (".rodata", ".eh_frame", ".gcc_except_table")
"""The sections, besides code, that hold 32-bit references or are their lowest targets."""


class _Elf(ELFFile):
    """Leaves the hash tables unparsed: nothing here needs them, and they take most of the time."""

    def _make_gnu_hash_section(self, section_header: Any, name: str) -> Any:
        return Section(section_header, name, self)

    _make_elf_hash_section = _make_gnu_hash_section


def read_linking(blob: Blob) -> Linking | None:
    """Return how the file links, or None if it is not 64-bit code for a CPU that CUDA runs on."""
    try:
        if blob.peek(0, len(ar.MAGIC)) == ar.MAGIC:
            parts = [(name, blob.part(at, end - at, name)) for at, end, name in ar.members(blob)]
            objects = [(name, part) for name, part in parts if _file_type(part) == _OBJECT]
            return read_objects("archive", objects) if objects else None
        if _file_type(blob) == _OBJECT:
            return read_objects("object", [("", blob)])
        if _file_type(blob) in (_PROGRAM, _LIBRARY):
            return _read_linked(blob.as_file(buffered=True))
        return None
    except _SIGNS_OF_DAMAGE as error:
        raise Damaged(f"corrupt: its symbols or dynamic tags cannot be read ({error})") from error


def _file_type(blob: Blob) -> int | None:
    magic, file_type, machine = _IDENTITY.unpack(blob.peek(0, _IDENTITY.size).ljust(_IDENTITY.size))
    return file_type if magic == _ELF64_LITTLE_ENDIAN and machine in _HOSTS else None


def _read_linked(file: BinaryIO) -> Linking | None:
    """Read a library or a program. Return None for a file with only its debug information."""
    elf = _Elf(file)
    segments = list(elf.iter_segments())
    dynamic = next((each for each in segments if isinstance(each, DynamicSegment)), None)
    sections = list(elf.iter_sections())
    if any(each.name == ".text" and each["sh_type"] == "SHT_NOBITS" for each in sections):
        return None
    tags: list[Any] = list(dynamic.iter_tags()) if dynamic else []

    def values(name: str) -> list[str]:
        return [getattr(tag, name) for tag in tags if tag["d_tag"] == f"DT_{name.upper()}"]

    if not all(values("needed")):
        raise Damaged("corrupt: a DT_NEEDED entry names no library")
    # Only a program has DT_DEBUG. An interpreter says less: libc has one too.
    is_program = elf["e_type"] == "ET_EXEC" or any(tag["d_tag"] == "DT_DEBUG" for tag in tags)
    versions = _versions(sections)
    imports, exports = _dynamic_symbols(elf, sections, versions)
    return Linking(
        kind="program" if is_program else "library",
        machine=elf.get_machine_arch(),
        soname=next(iter(values("soname")), None),
        needed=tuple(values("needed")),
        rpath=tuple(folder for path in values("rpath") for folder in path.split(":")),
        runpath=tuple(folder for path in values("runpath") for folder in path.split(":")),
        versions=tuple((library, name) for name, library in versions.values() if library),
        stack=_executable_stack(elf, segments) if dynamic else "",
        imports=imports,
        exports=exports,
        span=_span(sections) if sections else None,
    )


def _executable_stack(elf: ELFFile, segments: Sequence[Segment]) -> str:
    flags = [each["p_flags"] for each in segments if each["p_type"] == "PT_GNU_STACK"]
    if not flags and elf["e_machine"] == "EM_X86_64":
        return "no GNU_STACK segment, which on x86-64 means RWE"
    return "GNU_STACK with the flags RWE" if flags and flags[-1] & P_FLAGS.PF_X else ""


def _dynamic_symbols(
    elf: ELFFile, sections: Sequence[Section], versions: dict[int, tuple[str, str]]
) -> tuple[tuple[Symbols, ...], tuple[Symbols, ...]]:
    by_type = {section["sh_type"]: section for section in sections}
    if (table := by_type.get("SHT_DYNSYM")) is None:
        return (), ()
    entries = SYMBOL.iter_unpack(table.data())
    strings: bytes = elf.get_section(table["sh_link"]).data()
    versym = by_type.get("SHT_GNU_versym")
    indexes = struct.iter_unpack("<H", versym.data()) if versym else repeat((0,))

    imports = defaultdict[tuple[str, str], list[int]](list)
    exports: dict[str, list[int]] = {name: [] for name, library in versions.values() if not library}
    for (at, info, _, section), (index,) in zip(entries, indexes, strict=False):
        version, library = versions.get(index & _VERSION_INDEX, ("", ""))
        if section != UNDEFINED and info >> 4 != LOCAL:
            exports.setdefault(version, []).append(at)
        elif info >> 4 == GLOBAL:
            imports[version, library].append(at)

    def lines(offsets: list[int]) -> str:
        names = [strings[at : strings.index(0, at)] for at in offsets]
        return b"\n".join(names).decode(errors="replace")

    return (
        tuple(Symbols(lines(offsets), *key) for key, offsets in imports.items()),
        tuple(Symbols(lines(offsets), version) for version, offsets in exports.items()),
    )


def _versions(sections: Sequence[Section]) -> dict[int, tuple[str, str]]:
    """Return each version's name by index, with its library unless this file defines it."""
    versions: dict[int, tuple[str, str]] = {}
    for section in sections:
        most = section["sh_size"] // _SMALLEST_VERSION  # A damaged count can run to billions.
        if isinstance(section, GNUVerNeedSection):
            for library, wanted in islice(section.iter_versions(), most):
                for version in islice(wanted, most):
                    versions[version["vna_other"]] = (version.name, library.name or "")
        elif isinstance(section, GNUVerDefSection):
            for own, names in islice(section.iter_versions(), most):
                if own["vd_ndx"] > 1:  # The first only names the file.
                    versions[own["vd_ndx"]] = (next(names).name, "")
    return versions


def _span(sections: Sequence[Section]) -> AddressRange:
    loaded = [each for each in sections if each["sh_flags"] & SH_FLAGS.SHF_ALLOC]
    # patchelf moves the loader's own tables to the end, where no code refers to them.
    host = [
        each
        for each in loaded
        if each["sh_type"] in ("SHT_PROGBITS", "SHT_NOBITS")
        and each.name not in (*COMPILED, ".interp")
        and not each["sh_flags"] & LARGE_SECTION
    ]
    starts = [
        each["sh_addr"]
        for each in host
        if each["sh_flags"] & SH_FLAGS.SHF_EXECINSTR or each.name.startswith(_REACHING)
    ]
    if not starts:
        return AddressRange(0)
    start, end = min(starts), max(each["sh_addr"] + each["sh_size"] for each in host)
    inside = [s for s in loaded if s.name in COMPILED and start <= s["sh_addr"] < end]
    return AddressRange(
        end - start, tuple(s.name for s in inside), sum(s["sh_size"] for s in inside)
    )
