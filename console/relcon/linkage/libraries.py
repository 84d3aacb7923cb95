"""Facts about the libraries that may come from outside an install."""

import re
from collections.abc import Iterable
from functools import cache
from typing import Literal

from packaging.version import Version

from relcon.config.records import Record
from relcon.gpu.facts import Facts
from relcon.text import matches_glob

_DLL_SUFFIXES = (".dll", ".drv", ".cpl")
# auditwheel and delvewheel rename what they bundle: libcudart-1a2b3c4d.so.12.8.90.
_BUNDLERS_HASH = re.compile(r"(-[0-9a-f]{8})+(?=\.so)|\.[0-9a-f]{8}(?=\.so)|-[0-9a-f]{32}(?=\.dll)")
_VERSION = re.compile(r"(?<=\.so\.)\d+|(?<=_)\d\d")


def unhashed(name: str) -> str:
    """Return a bundled library's name as it was before auditwheel or delvewheel renamed it."""
    return _BUNDLERS_HASH.sub("", name)


class Library(Record):
    """A row of the `libraries` fact table."""

    kind: Literal["system", "driver", "shared", "framework", "optional", "required"]
    sonames: tuple[str, ...] = ()
    dlls: tuple[str, ...] = ()
    symbols: str | None = None
    cuda: dict[str, tuple[int, ...]] = {}
    advice: str = ""
    opens: dict[str, str] = {}
    """From a glob for one of the row's libraries to a glob for one that it opens with `dlopen`."""
    in_libc_from: Version | None = None

    def __post_init__(self) -> None:
        try:
            re.compile(self.symbols or "")
        except re.error as error:
            raise ValueError(f"symbols is not a regular expression: {error}") from error

    def defines(self, symbols: Iterable[str]) -> set[str]:
        """Return those of the symbols that it is known to define."""
        return set(filter(re.compile(self.symbols).fullmatch, symbols)) if self.symbols else set()


class Libraries:
    """The `libraries` fact table, searched by soname."""

    def __init__(self, facts: Facts) -> None:
        self.rows = facts.table("libraries", Library)
        self.find = cache(self._find)

    def _find(self, soname: str) -> Library | None:
        """Return the row that names the soname most closely, so that a full name beats a glob."""
        is_dll = soname.lower().endswith(_DLL_SUFFIXES)
        if is_dll and _BUNDLERS_HASH.search(soname):  # Only the bundle can have a renamed DLL.
            return None
        name = soname.lower().removesuffix(".dll") if is_dll else soname
        fits = [
            (len(pattern.replace("*", "")), order, row)
            for order, row in enumerate(self.rows.values())
            for pattern in (row.dlls if is_dll else row.sonames)
            if matches_glob(name, pattern)
        ]
        return max(fits)[-1] if fits else None

    def row_name(self, soname: str) -> str:
        """Return the name of the soname's row, such as `rdma`, or an empty string."""
        return next((key for key, row in self.rows.items() if row is self.find(soname)), "")

    def may_define(self, sonames: Iterable[str], symbols: set[str]) -> set[str]:
        """Return the symbols that these libraries may define: all, if one's symbols are unknown."""
        possible: set[str] = set()
        for row in map(self.find, sonames):
            possible |= row.defines(symbols) if row and row.symbols else symbols
        return possible

    def cuda_majors(self, soname: str) -> frozenset[int]:
        """Return the toolkit majors that ship the library, if its name tells."""
        soname = unhashed(soname)
        row, version = self.find(soname), _VERSION.search(soname)
        return frozenset(row.cuda.get(version[0], ()) if row and version else ())
