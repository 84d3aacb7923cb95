"""Find undefined symbols and missing device links, with the nearest match in the install."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from packaging.version import Version

from relcon.artifacts.linking import REGISTRATION, WRAPPER, Symbols
from relcon.artifacts.symbols import demangle
from relcon.linkage.analysis import Linkage
from relcon.linkage.install import InstalledBinary

Reason = Literal["version", "other-abi", "unlinked", "nowhere", "unknown"]
"""Why a symbol is undefined.

`version`: the library that should define it does not. `other-abi`: a library has it under the other
C++ ABI. `unlinked`: a library has it, but is not linked. `nowhere`: nothing in the install has it.
`unknown`: a needed library that was not given may define it.
"""

_OLD_STRING = "std::basic_string<char,std::char_traits<char>,std::allocator<char>>"


@dataclass(frozen=True)
class UndefinedSymbols:
    """Symbols of one binary that are undefined for the same reason."""

    user: InstalledBinary
    reason: Reason
    symbols: list[str]
    other: InstalledBinary | None = None
    """The library that the reason speaks of."""
    version: str = ""
    certain: bool = True
    """False if something from outside the install may yet define them."""


def undefined_symbols(linkage: Linkage) -> Iterator[UndefinedSymbols]:
    for user in linkage.install.judged("library", "program"):
        for group in user.linking.imports:
            judge = _versioned if group.version or group.library else _unversioned
            yield from judge(linkage, user, group)


def _unresolved(
    linkage: Linkage, user: InstalledBinary, names: set[str], version: str = ""
) -> set[str]:
    """Return the symbols that nothing loaded with `user` defines."""
    for other in linkage.loaded_with(user):
        if not names:
            break
        names = names - other.defines(names, version)
    return names


def _versioned(
    linkage: Linkage, user: InstalledBinary, group: Symbols
) -> Iterator[UndefinedSymbols]:
    """Judge symbols that name their library, by a version or as imports from a DLL."""
    need = next((need for need in linkage.needs_of(user) if need.name == group.library), None)
    row = linkage.libraries.find(group.library)
    if not (need and need.found) or (row and row.kind in ("system", "driver") and not need.on_path):
        return
    if need.found.linking.span is None:  # Its symbols could not be read.
        return
    versions = need.found.exports.keys() - {""}
    if user.linking.is_windows:
        names = set(group.names) - need.found.defines(set(group.names))
    elif versions and group.version not in versions:
        names = set(group.names)  # The loader refuses before it looks at any symbol.
    else:
        names = _unresolved(linkage, user, set(group.names), group.version)
    if twinned := {name for name in names if other_abi_twin(name, need.found)}:
        yield UndefinedSymbols(user, "other-abi", sorted(twinned), need.found)
    if rest := names - twinned:
        yield UndefinedSymbols(user, "version", sorted(rest), need.found, group.version)


def _unversioned(
    linkage: Linkage, user: InstalledBinary, group: Symbols
) -> Iterator[UndefinedSymbols]:
    """Judge symbols that any library in the process may define."""
    libraries, install = linkage.libraries, linkage.install
    names = {name for name in group.names if not name.startswith((REGISTRATION, WRAPPER))}
    names = _unresolved(linkage, user, names)
    for row in libraries.rows.values():
        if row.kind == "system":  # Python has these loaded, whether the binary links them or not.
            names -= row.defines(names)
    if not names:
        return
    loads = linkage.loads_with[user]
    others = [other for other in linkage.loaded_with(user) if other is not user]
    unread = {other.name for other in [user, *others] if other.linking.span is None}
    expected = libraries.may_define(loads[0].absent_below(user) | unread, names)
    absent_from_process = {name for load in loads for name in load.absent_below(load.root)}
    uncertain = expected | libraries.may_define(absent_from_process, names)
    known = {name for row in libraries.rows.values() for name in row.defines(names)}
    exporters = {
        name: other
        for other in reversed(install.binaries)
        if other.linking.machine == user.linking.machine
        for name in other.defines(names)
    }

    groups = defaultdict[tuple[Reason, InstalledBinary | None, bool], list[str]](list)
    for name in sorted(names):
        if holder := next((other for other in others if other_abi_twin(name, other)), None):
            groups["other-abi", holder, name not in uncertain].append(name)
        elif name in expected:
            groups["unknown", None, False].append(name)
        elif name not in exporters:
            groups["nowhere", None, name not in uncertain and name not in known].append(name)
        elif not install.is_opened_by_python(exporters[name]):
            groups["unlinked", exporters[name], False].append(name)
    for (reason, other, certain), symbols in groups.items():
        yield UndefinedSymbols(user, reason, symbols, other, certain=certain)


def outside_libc(
    linkage: Linkage, user: InstalledBinary, glibc: Version
) -> Iterator[tuple[str, list[str]]]:
    """Yield each library that this glibc keeps apart from libc, and that is used but not linked.

    Each comes with the symbols that the binary needs from it.
    """
    names = {n for group in user.linking.imports if not group.version for n in group.names}
    loaded = {need.name for load in linkage.loads_with[user] for need in load.needs}
    for row in linkage.libraries.rows.values():
        is_apart = row.in_libc_from and glibc < row.in_libc_from
        is_unlinked = is_apart and loaded.isdisjoint(row.sonames)
        if is_unlinked and (wanted := _unresolved(linkage, user, row.defines(names))):
            yield row.sonames[0], sorted(wanted)


def other_abi_twin(symbol: str, library: InstalledBinary) -> str:
    """Return the library's export of the same symbol under the other C++ ABI, if it has one."""
    if not (stem := _leading_name(symbol)):
        return ""
    is_cxx11 = "cxx11" in symbol
    tables = [g.lines for g in library.linking.exports] if is_cxx11 else [library.cxx11_exports]
    for table in (table for table in tables if stem in table):
        for other in re.findall(f"{re.escape(stem)}.*", table):
            if ("cxx11" in other) != is_cxx11 and _without_abi(other) == _without_abi(symbol):
                return str(other)
    return ""


@lru_cache(1)  # Each symbol is sought in many libraries in turn.
def _leading_name(symbol: str) -> str:
    """Return the mangled name up to its first tag, template argument or parameter."""
    if not (start := re.match(r"_ZN?K?(?=\d)", symbol)):
        return ""
    end = start.end()
    while length := re.match(r"[0-9]{1,9}", symbol[end:]):
        end += length.end() + int(length[0])
    return symbol[:end]


def _without_abi(symbol: str) -> str:
    plain = re.sub(r"__cxx11::|\[abi:cxx11\]| ", "", demangle(symbol))
    return plain.replace(_OLD_STRING, "std::string")


@dataclass(frozen=True)
class MissingDeviceLink:
    """The symbols of a device link that a binary needs and that nothing defines."""

    binary: InstalledBinary
    symbols: tuple[str, ...]
    members: tuple[str, ...] = ()
    """For an archive, the member that needs each symbol."""
    exporter: InstalledBinary | None = None
    """A library that holds the device link, but that nothing loads with this one."""


def missing_device_links(linkage: Linkage) -> Iterator[MissingDeviceLink]:
    install = linkage.install
    for binary in install.judged("library", "program"):
        names = (name for group in binary.linking.imports for name in group.names)
        wanted = {name for name in names if name.startswith((REGISTRATION, WRAPPER))}
        if missing := _unresolved(linkage, binary, wanted):
            exporters = (each for each in install.binaries if each.defines(missing) == missing)
            yield MissingDeviceLink(binary, tuple(sorted(missing)), exporter=next(exporters, None))

    members = [member for each in install.binaries for member in each.linking.members]
    defined = {symbol for member in members for symbol in member.registration_exports}
    for binary in install.judged("object", "archive"):
        users = {
            symbol: member.name
            for member in binary.linking.members
            for symbol in member.registration_imports
            if symbol not in defined
        }
        if users:
            yield MissingDeviceLink(binary, tuple(users), tuple(filter(None, users.values())))
