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
    """The entries of one arch, added up: in a section, a file or a whole artifact."""

    arch: Arch
    entries: int
    size: int
    """Entry headers and padded payloads."""
    packed_size: int | None
    """An estimate. None for formats in which a part has no size of its own."""
    uncompressed_size: int = 0
    """The part of `size` held by entries that nvcc did not compress."""
    debug_size: int = 0
    """The part of `size` held by entries built with `-G` or `-lineinfo`."""
    origin: Origin = field(default_factory=Origin)


@dataclass(frozen=True)
class ContainerGroup:
    """The containers of one file that hold the same archs."""

    archs: frozenset[Arch]
    count: int
    codes: tuple[Code, ...]
    is_stock: bool = False


# A large library has over 100,000 tallies, so these two are compact, and are saved as they are.
class Tally(msgspec.Struct, frozen=True, gc=False):
    """The size of a kernel in one arch, or of the entries of a kind that relcon does not know."""

    name: str = msgspec.field(name="arch")
    """The arch. For an unknown kind, its number and then the arch's, as in `kind16_100`."""
    entries: Count
    size: Count = msgspec.field(name="bytes")
    packed_size: Count | None = msgspec.field(name="packed_bytes")


class Kernel(msgspec.Struct, frozen=True, gc=False):
    name: str
    """Demangled, with its template arguments and parameters."""
    archs: tuple[Tally, ...]


@dataclass(frozen=True)
class Section:
    """A named part of a file. The sections of a binary add up to it."""

    name: str
    size: int
    packed_size: int | None
    codes: tuple[Code, ...] = ()
    bare_cubins: tuple[Code, ...] = ()
    """All code outside containers, PTX as text included."""
    unknown: tuple[Tally, ...] = ()
    """Entries that are not SASS, PTX or LTO-IR."""
    kernels: tuple[Kernel, ...] = ()
    """The kernels in `codes`, if they were asked for."""
    bare_kernels: tuple[Kernel, ...] = ()


@dataclass(frozen=True)
class File:
    path: str
    """Relative to the root of the archive."""
    kind: FileKind
    size: int
    packed_size: int | None
    cpu: str | None = None
    checksum: int | None = None
    """CRC-32."""
    link_target: str | None = None
    """Relative to the link's own folder."""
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
    """The major version of the CUDA libraries that it links dynamically."""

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
    def binaries(self) -> tuple[File, ...]:
        """The files that can hold code. A wheel may have a thousand others for each."""
        return tuple(file for file in self.files if file.sections)

    @cached_property
    def archs(self) -> dict[Arch, Code]:
        """The code of all containers, in order of arch."""
        return by_arch(code for file in self.binaries for code in file.archs.values())

    @cached_property
    def bare_cubins(self) -> dict[Arch, Code]:
        return by_arch(code for file in self.binaries for code in file.bare_cubins.values())

    @property
    def unknown(self) -> list[Tally]:
        every = (one for file in self.binaries for part in file.sections for one in part.unknown)
        groups = grouped(every, lambda one: one.name)
        return [Tally(name, *totals(group)) for name, group in sorted(groups.items())]

    @property
    def containers(self) -> dict[frozenset[Arch], int]:
        """The sets of archs that GPUs choose from, each with its number of containers.

        A GPU vendor's bare code counts, as one set, only if that vendor has no container.
        """
        total = pooled(self.binaries)
        for is_amd in {True, False} - {any(a.kind == GFX for a in archs) for archs in total}:
            if bare := frozenset(a for a in self.bare_cubins if (a.kind == GFX) == is_amd):
                total[bare] = 1
        return total

    def device_code(self, files: Sequence[File] | None = None) -> DeviceCode:
        """Return the code that GPUs choose from, in `files` or else in the whole artifact."""
        containers = self.containers if files is None else pooled(files)
        files = self.binaries if files is None else files
        stock = Counter[frozenset[Arch]]()
        for group in (group for file in files for group in file.container_groups):
            if group.is_stock:
                stock[group.archs] += group.count
        paths = {file.path for file in files}  # `files` may come from an earlier inspection.
        kernels = [g for file in self.binaries if file.path in paths for g in file.kernel_groups]
        return DeviceCode(containers, stock, kernels if self.knows_stubs else None)

    @property
    def cpu(self) -> str | None:
        """The CPU that the host code is for; None if there is none, or several.

        Files with device code decide, since a wheel may carry launchers for other CPUs.
        """
        deciding = [file for file in self.binaries if file.cpu and file.loadable] or self.files
        cpus = {file.cpu for file in deciding if file.cpu}
        return cpus.pop() if len(cpus) == 1 else None

    @property
    def has_device_code(self) -> bool:
        sections = (section for file in self.binaries for section in file.sections)
        return any(one.codes or one.bare_cubins or one.unknown for one in sections)

    @property
    def is_archive(self) -> bool:
        return self.format not in ("file", "folder")

    @property
    def states_packed_sizes(self) -> bool:
        """Whether each file's packed size is exact, as in a zip. Finer figures are estimates."""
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
    """Count the loadable containers of all the files, by their set of archs."""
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
    """Add up packed sizes. The sum is None if any of them is."""
    total = 0
    for size in sizes:
        if size is None:
            return None
        total += size
    return total


def cost_of(parts: Iterable[File | Section | Code]) -> int:
    """Return the room that the parts take: their packed size where known, or else their size."""
    return sum(part.size if part.packed_size is None else part.packed_size for part in parts)


def by_arch(codes: Iterable[Code]) -> dict[Arch, Code]:
    """Add up the code of each arch, in order of arch."""
    groups = grouped(codes, lambda code: code.arch)
    return {arch: _merged(groups[arch]) for arch in sorted(groups)}


def _merged(codes: list[Code]) -> Code:
    if len(codes) == 1:
        return codes[0]
    return Code(
        codes[0].arch,
        *totals(codes),
        sum(code.uncompressed_size for code in codes),
        sum(code.debug_size for code in codes),
        Origin.newest(code.origin for code in codes),
    )


def totals(parts: Sequence[Code | Tally]) -> tuple[int, int, int | None]:
    """Add up the parts' entries, sizes and packed sizes."""
    packed = packed_sum(part.packed_size for part in parts)
    return sum(part.entries for part in parts), sum(part.size for part in parts), packed
