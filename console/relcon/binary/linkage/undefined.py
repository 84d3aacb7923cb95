"""Symbols that nothing in a load defines, and the nearest thing that the install has."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from relcon.binary.linkage.analysis import Linkage
from relcon.binary.linkage.install import Binary
from relcon.binary.linkage.model import REGISTRATION, WRAPPER, Symbols
from relcon.binary.symbols import demangle

Reason = Literal["version", "other-abi", "unlinked", "nowhere", "unknown"]
"""`unknown`: a library that the binary needs, and that was not given, may define it."""

_OLD_STRING = "std::basic_string<char,std::char_traits<char>,std::allocator<char>>"


@dataclass(frozen=True)
class Undefined:
    """Symbols of one binary that are undefined for the same reason."""

    user: Binary
    reason: Reason
    symbols: tuple[str, ...]
    other: Binary | None = None
    """What lacks the version, has the twins, or exports the symbols without being linked."""
    version: str = ""
    twins: tuple[str, ...] = ()
    certain: bool = True
    """False if something from outside the install may yet define them."""


def undefined_symbols(linkage: Linkage) -> Iterator[Undefined]:
    for user in linkage.install.judged("library", "program"):
        for group in user.linking.imports:
            if group.version:
                yield from _versioned(linkage, user, group)
            else:
                yield from _unversioned(linkage, user, group)


def unresolved(linkage: Linkage, user: Binary, names: set[str], version: str = "") -> set[str]:
    for other in linkage.beside(user):
        if not names:
            break
        names = names - other.defines(names, version)
    return names


def _versioned(linkage: Linkage, user: Binary, group: Symbols) -> Iterator[Undefined]:
    """A version names its library, so no other absent library can be the source."""
    needs = linkage.loads_with[user][0].needs_of[user]
    need = next((need for need in needs if need.name == group.library), None)
    row = linkage.libraries.find(group.library)
    if not (need and need.found) or (row and row.is_on_every_host and not need.on_path):
        return
    if need.found.linking.span is None:
        return
    versions = need.found.exports.keys() - {""}
    if versions and group.version not in versions:
        names = set(group.names)  # The loader refuses before it looks at any symbol.
    else:
        names = unresolved(linkage, user, set(group.names), group.version)
    twins = {name: twin for name in sorted(names) if (twin := _twin(name, need.found))}
    if twins:
        yield Undefined(user, "other-abi", tuple(twins), need.found, twins=tuple(twins.values()))
    if rest := sorted(names - twins.keys()):
        yield Undefined(user, "version", tuple(rest), need.found, group.version)


def _unversioned(linkage: Linkage, user: Binary, group: Symbols) -> Iterator[Undefined]:
    rows = linkage.libraries.rows.values()
    names = {name for name in group.names if not name.startswith((REGISTRATION, WRAPPER))}
    names = unresolved(linkage, user, names)
    for row in rows:
        if row.kind == "system":  # Python has these loaded, whether or not the binary says so.
            names = {name for name in names if not row.is_known_to_define(name)}
    if not names:
        return
    loads, beside = linkage.loads_with[user], linkage.beside(user)
    needed = loads[0].absent_below(user) | {b.name for b in beside if b.linking.span is None}
    around = {name for load in loads for name in load.absent_below(load.root)}
    others = [
        each for each in linkage.install.binaries if each.linking.machine == user.linking.machine
    ]
    exporters = {name: other for other in reversed(others) for name in other.defines(names)}

    groups = defaultdict[tuple[Reason, Binary | None, bool], dict[str, str]](dict)
    for name in sorted(names):
        is_needed = _may_define(linkage, needed, name)
        certain = not (is_needed or _may_define(linkage, around, name))
        twins = (
            (other, twin) for other in beside if other is not user and (twin := _twin(name, other))
        )
        if found := next(twins, None):
            groups["other-abi", found[0], certain][name] = found[1]
        elif is_needed:
            groups["unknown", None, False][name] = ""
        elif name in exporters:
            groups["unlinked", exporters[name], False][name] = ""
        else:
            certain = certain and not any(row.is_known_to_define(name) for row in rows)
            groups["nowhere", None, certain][name] = ""
    for (reason, other, certain), found_for in groups.items():
        twin_names = tuple(filter(None, found_for.values()))
        yield Undefined(user, reason, tuple(found_for), other, twins=twin_names, certain=certain)


def _may_define(linkage: Linkage, sonames: set[str], symbol: str) -> bool:
    rows = map(linkage.libraries.find, sonames)
    return any(not (row and row.symbols) or row.is_known_to_define(symbol) for row in rows)


def _twin(symbol: str, library: Binary) -> str | None:
    """The same function or variable, as the library exports it under the other C++ ABI."""
    if not (stem := _leading_name(symbol)):
        return None
    for group in library.linking.exports:
        for candidate in re.findall(f"{re.escape(stem)}.*", group.lines):
            differs = ("cxx11" in candidate) != ("cxx11" in symbol)
            if differs and _without_abi(candidate) == _without_abi(symbol):
                return str(candidate)
    return None


def _leading_name(symbol: str) -> str:
    """The mangled name up to its first tag, template argument or parameter."""
    if not (start := re.match(r"_ZN?K?(?=\d)", symbol)):
        return ""
    end = start.end()
    while length := re.match(r"\d+", symbol[end:]):
        end += length.end() + int(length[0])
    return symbol[:end]


def _without_abi(symbol: str) -> str:
    plain = re.sub(r"__cxx11::|\[abi:cxx11\]| ", "", demangle(symbol))
    return plain.replace(_OLD_STRING, "std::string")
