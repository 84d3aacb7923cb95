"""What one binary offers to the linker and the loader, and what it asks of them."""

from dataclasses import dataclass
from typing import Literal

REACH = 1 << 31
"""How far a signed 32-bit relocation reaches."""

DEVICE_SECTIONS = (".nv_fatbin", "__nv_relfatbin")
DEVICE_LINK_PREFIXES = ("__cudaRegisterLinkedBinary_", "__fatbinwrap_")
"""Of the symbols that tie `-rdc` objects to the output of their device link."""


@dataclass(frozen=True)
class Symbols:
    """Symbols of one version."""

    lines: str
    """One name a line: a large library has tens of thousands, and one string loads at once."""
    version: str = ""
    library: str = ""
    """For versioned imports, the soname that had the version at link time."""

    @property
    def names(self) -> list[str]:
        return self.lines.splitlines()


@dataclass(frozen=True)
class Span:
    """The addresses that 32-bit relocations must cross, from the lowest code to the last data."""

    size: int
    device_sections: tuple[str, ...] = ()
    """The sections of device code that lie inside it."""
    device_size: int = 0

    @property
    def headroom(self) -> int:
        return REACH - self.size


@dataclass(frozen=True)
class FixedAddress:
    """A relocation that a shared library cannot hold."""

    relocation: str
    symbol: str
    certain: bool
    """False where the link can still succeed, by binding the symbol locally."""


@dataclass(frozen=True)
class Member:
    """An object that has something to report. A lone object is its own member, with no name."""

    name: str
    fixed_address: FixedAddress | None = None
    device_imports: tuple[str, ...] = ()
    """Device-link symbols that nothing in its archive defines."""
    device_exports: tuple[str, ...] = ()


@dataclass(frozen=True)
class Linking:
    kind: Literal["library", "program", "object", "archive"]
    machine: str = ""

    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    imports: tuple[Symbols, ...] = ()
    """Without the weak ones, which may stay undefined."""
    exports: tuple[Symbols, ...] = ()
    """A group for each version that the file defines, even an empty one."""
    span: Span | None = None
    """None without section headers; the symbols are then unknown too."""

    members: tuple[Member, ...] = ()

    @property
    def is_linked(self) -> bool:
        return self.kind in ("library", "program")
