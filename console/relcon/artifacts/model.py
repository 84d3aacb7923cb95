"""What an inspection finds.

Two words recur. The *packed size* of some bytes is what they take in the archive. A library's
*stock* is its containers outside nvcc's sections, among which it picks by rules of its own.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from relcon.artifacts.linking import Linking
from relcon.gpu.arch import GFX, Arch
from relcon.gpu.drivers import Origin
from relcon.gpu.impact import DeviceCode, KernelGroup

T = TypeVar("T")
K = TypeVar("K")

FileKind = Literal[
    "library", "program", "object", "static", "dll", "fatbin", "cubin", "link", "data"
]
"""`library`, `program` and `object` are ELF; `dll` is any PE or COFF file; `static` is ar;
`cubin` is any file of bare device code."""

Count = Annotated[int, msgspec.Meta(ge=0)]

NESTED = "!"
"""Stands between the path of an archive inside the artifact and the path of its member."""


@dataclass(frozen=True, slots=True)
class Code:
    """All the entries of one arch in one section, or a sum of those."""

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
    origin: Origin = field(default_factory=Origin)


@dataclass(frozen=True)
class UnknownCode:
    """Entries of a kind that is not SASS, PTX or LTO-IR."""

    name: str
    """Such as `kind16_100`: the kind's number, then the arch's."""
    entries: int
    size: int
    packed_size: int | None


@dataclass(frozen=True)
class ContainerGroup:
    """The containers of one file that hold the same archs."""

    archs: frozenset[Arch]
    count: int
    codes: tuple[Code, ...]
    is_stock: bool = False
    """They lie outside nvcc's sections, and the library picks among them by rules of its own."""


# A large library has over 100,000 shares, so these two are compact and are saved as they are.
class Share(msgspec.Struct, frozen=True, gc=False):
    """A kernel's part of the entries of one arch."""

    arch: str
    entries: Count
    size: Count = msgspec.field(name="bytes")
    packed_size: Count | None = msgspec.field(name="packed_bytes")


class Kernel(msgspec.Struct, frozen=True, gc=False):
    name: str
    """Demangled, with its template arguments and parameters."""
    shares: tuple[Share, ...] = msgspec.field(name="archs")


@dataclass(frozen=True)
class Section:
    """A named part of a file. The sections of a binary add up to it."""

    name: str
    size: int
    packed_size: int | None
    codes: tuple[Code, ...] = ()
    bare_cubins: tuple[Code, ...] = ()
    """All code outside containers, PTX as text included."""
    unknown: tuple[UnknownCode, ...] = ()
    kernels: tuple[Kernel, ...] = ()
    """Of `codes`; empty unless they were asked for."""
    bare_kernels: tuple[Kernel, ...] = ()
    """Of `bare_cubins`."""


@dataclass(frozen=True)
class File:
    path: str
    """From the root of the archive."""
    kind: FileKind
    size: int
    packed_size: int | None
    cpu: str | None = None
    checksum: int | None = None
    """CRC-32."""
    link_target: str | None = None
    """As a symlink spells it: from the link's own folder."""
    sections: tuple[Section, ...] = ()
    """Empty unless the file is a binary."""
    loadable: tuple[tuple[frozenset[Arch], int], ...] = ()
    """Each set of archs that the driver chooses from, and how many containers hold it."""
    linking: Linking | None = None
    """For ELF files, static libraries, DLLs and programs. A saved inspection has none."""
    headers: tuple[tuple[str, str], ...] = ()
    """For a wheel's METADATA and WHEEL. A saved inspection has none."""
    opens: tuple[str, ...] = ()
    """For Python code that opens libraries itself, the names in its strings."""
    container_groups: tuple[ContainerGroup, ...] = ()
    """The containers as they are stored, those that the driver never loads included."""
    kernel_groups: tuple[KernelGroup, ...] = ()
    """Empty unless the inspection `knows_stubs`."""
    cuda_major: int | None = None
    """That of the CUDA libraries which it links dynamically."""

    @property
    def containers(self) -> dict[frozenset[Arch], int]:
        return dict(self.loadable)

    @cached_property
    def archs(self) -> dict[Arch, Code]:
        return by_arch(code for section in self.sections for code in section.codes)

    @cached_property
    def bare_cubins(self) -> dict[Arch, Code]:
        return by_arch(code for section in self.sections for code in section.bare_cubins)


@dataclass(frozen=True)
class Inspection:
    path: Path
    format: str
    """`zip`, `conda`, `tar`, `tar.gz` and the like, `folder`, or `file` for a lone binary."""
    size: int
    files: tuple[File, ...]
    requires: tuple[str, ...] = ()
    """A wheel's `Requires-Dist`, as written."""
    has_kernels: bool = False
    knows_stubs: bool = False
    """Whether the code was searched for stubs and missing kernels."""
    is_saved: bool = field(default=False, compare=False)
    """It came from JSON, so nothing more can be read."""

    @cached_property
    def archs(self) -> dict[Arch, Code]:
        """The entries of every container, in order of arch."""
        return by_arch(code for file in self.files for code in file.archs.values())

    @cached_property
    def bare_cubins(self) -> dict[Arch, Code]:
        return by_arch(code for file in self.files for code in file.bare_cubins.values())

    @property
    def unknown(self) -> list[UnknownCode]:
        codes = (c for file in self.files for section in file.sections for c in section.unknown)
        groups: dict[str, list[UnknownCode]] = {}
        for code in codes:
            groups.setdefault(code.name, []).append(code)
        return [UnknownCode(name, *_sums(group)) for name, group in sorted(groups.items())]

    @property
    def containers(self) -> dict[frozenset[Arch], int]:
        """A vendor's bare code counts only where it has no other, as one set to choose from."""
        total = pooled(self.files)
        for is_amd in {True, False} - {any(a.kind == GFX for a in archs) for archs in total}:
            if bare := frozenset(a for a in self.bare_cubins if (a.kind == GFX) == is_amd):
                total[bare] = 1
        return total

    def device_code(self, files: Sequence[File] | None = None) -> DeviceCode:
        """Return the code that GPUs choose from, in `files` or else in the whole artifact."""
        containers = self.containers if files is None else pooled(files)
        files = self.files if files is None else files
        stock = Counter[frozenset[Arch]]()
        for group in (group for file in files for group in file.container_groups):
            if group.is_stock:
                stock[group.archs] += group.count
        paths = {file.path for file in files}  # `files` may come from an earlier inspection.
        kernels = [g for file in self.files if file.path in paths for g in file.kernel_groups]
        return DeviceCode(containers, stock, kernels if self.knows_stubs else None)

    @property
    def cpu(self) -> str | None:
        """The CPU that the host code is for; None if there is none, or several.

        Files with device code decide, since a wheel may carry launchers for other CPUs.
        """
        deciding = [file for file in self.files if file.cpu and file.loadable] or self.files
        cpus = {file.cpu for file in deciding if file.cpu}
        return cpus.pop() if len(cpus) == 1 else None

    @property
    def has_device_code(self) -> bool:
        sections = (section for file in self.files for section in file.sections)
        return any(one.codes or one.bare_cubins or one.unknown for one in sections)

    @property
    def is_archive(self) -> bool:
        return self.format not in ("file", "folder")

    @property
    def states_packed_sizes(self) -> bool:
        """A zip does, for each file. Any finer figure is an estimate."""
        return self.format == "zip"

    @property
    def expanded_size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def overhead(self) -> int | None:
        """The archive's headers and padding: what the files' packed sizes leave of `size`."""
        packed = packed_sum(file.packed_size for file in self.files)
        return None if packed is None else self.size - packed


def pooled(files: Iterable[File]) -> Counter[frozenset[Arch]]:
    """The containers of all the files."""
    total = Counter[frozenset[Arch]]()
    for archs, count in (pair for file in files for pair in file.loadable):
        total[archs] += count
    return total


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    """Return the items by their key, in order of first appearance."""
    groups: dict[K, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def packed_sum(sizes: Iterable[int | None]) -> int | None:
    """Unknown as soon as one part is."""
    total = 0
    for size in sizes:
        if size is None:
            return None
        total += size
    return total


def cost_of(parts: Iterable[File | Section | Code]) -> int:
    """What they take in the artifact: packed where there is a figure, and otherwise raw."""
    return sum(part.size if part.packed_size is None else part.packed_size for part in parts)


def by_arch(codes: Iterable[Code]) -> dict[Arch, Code]:
    """The codes added up, in order of arch."""
    groups: dict[Arch, list[Code]] = {}
    for code in codes:
        groups.setdefault(code.arch, []).append(code)
    return {arch: _total(arch, groups[arch]) for arch in sorted(groups)}


def _total(arch: Arch, codes: list[Code]) -> Code:
    if len(codes) == 1:
        return codes[0]
    return Code(
        arch,
        *_sums(codes),
        sum(code.uncompressed_size for code in codes),
        sum(code.debug_size for code in codes),
        Origin.newest(code.origin for code in codes),
    )


def _sums(codes: Sequence[Code | UnknownCode]) -> tuple[int, int, int | None]:
    packed = packed_sum(code.packed_size for code in codes)
    return sum(code.entries for code in codes), sum(code.size for code in codes), packed
