"""What a binary exports to the linker and the loader, and what it needs from them."""

import re
from dataclasses import dataclass
from typing import Literal

from relcon.gpu.words import MAJOR

REACH = 1 << 31
"""How far a signed 32-bit relocation reaches."""

LARGE_SECTION = 0x10000000
"""SHF_X86_64_LARGE: code reaches such a section with 64-bit addresses."""

REGISTRATION = "__cudaRegisterLinkedBinary_"
"""Starts the symbol that an `-rdc` object needs and that its device link defines."""
WRAPPER = "__fatbinwrap_"
"""Starts the symbol that an `-rdc` object defines and that its device link needs."""

_TOOLKIT_LIBRARY = re.compile(
    rf"(?i)(?:lib)?(?:cudart|cublas|cublasLt|nvrtc)(?:64_|(?:-\w+)?\.so\.)({MAJOR})"
)


@dataclass(frozen=True)
class Symbols:
    """The symbols that share one symbol version."""

    lines: str
    """One name per line. A large library has tens of thousands, and one string loads fastest."""
    version: str = ""
    library: str = ""
    """For imports, the DLL that must define them, or the soname that defines their version."""

    @property
    def names(self) -> list[str]:
        return self.lines.split("\n") if self.lines else []


@dataclass(frozen=True)
class AddressRange:
    """The addresses that 32-bit relocations must cross, from the lowest code to the last data."""

    size: int
    device_sections: tuple[str, ...] = ()
    """The sections of device code that lie inside it."""
    device_size: int = 0

    def __post_init__(self) -> None:
        if max(self.size, self.device_size) >> 63:
            raise ValueError("its sections are larger than any address space")

    def __add__(self, other: "AddressRange") -> "AddressRange":
        sections = tuple(dict.fromkeys(self.device_sections + other.device_sections))
        return AddressRange(self.size + other.size, sections, self.device_size + other.device_size)


@dataclass(frozen=True)
class FixedAddress:
    """A relocation that a shared library cannot hold."""

    relocation: str
    symbol: str
    certain: bool
    """False where the link can still succeed, by binding the symbol locally."""


@dataclass(frozen=True)
class ObjectFile:
    """An object file with something to report. Outside an archive, its name is empty."""

    name: str
    fixed_address: FixedAddress | None = None
    registration_imports: tuple[str, ...] = ()
    registration_exports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Linking:
    kind: Literal["library", "program", "object", "archive"]
    machine: str = ""
    is_windows: bool = False

    soname: str | None = None
    needed: tuple[str, ...] = ()
    delayed: tuple[str, ...] = ()
    """Those of `needed` that Windows loads only at the first call."""
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    versions: tuple[tuple[str, str], ...] = ()
    """Each needed library with a symbol version that the loader demands of it."""
    stack: str = ""
    """Why its stack is executable. Empty if it is not."""
    imports: tuple[Symbols, ...] = ()
    """Weak symbols are left out, since they may stay undefined."""
    exports: tuple[Symbols, ...] = ()
    """A group for each version that the file defines, even an empty one."""
    span: AddressRange | None = None
    """For objects, the sum of their sections. None for an ELF file with no section table."""

    members: tuple[ObjectFile, ...] = ()

    def fold(self, name: str) -> str:
        """Return a name or path as this file's loader compares it: Windows ignores case."""
        return name.lower() if self.is_windows else name

    @property
    def cuda_major(self) -> int | None:
        """The newest among the needed libraries whose version is the toolkit's."""
        found = (_TOOLKIT_LIBRARY.match(name) for name in self.needed)
        return max((int(match[1]) for match in found if match), default=None)


def source_file_of(symbol: str) -> str:
    """Return the source file that a device link's symbol names. nvcc spells punctuation as `_`."""
    tail = symbol.removeprefix(REGISTRATION).removeprefix(WRAPPER)
    if not (head := re.match(r"(?:[0-9a-f]{8}_)?(\d{1,9})_", tail)):
        return symbol
    name = tail[head.end() :]
    older = r"(?:tmpxft_[0-9a-f]+_[0-9a-f]+_\d+_)?(.+?)(?:_compute_\d+[af]?)?_cpp1_ii"
    if stem := re.match(older, name):
        return f"{stem[1]}.cu"
    return ".".join(name[: int(head[1])].rsplit("_", 1))
