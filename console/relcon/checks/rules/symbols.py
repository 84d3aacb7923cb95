"""Rules on the symbols that binaries use: whether something defines each of them."""

from collections.abc import Iterator

from relcon.artifacts.linking import WRAPPER, source_file_of
from relcon.artifacts.symbols import demangle
from relcon.artifacts.wheel import wheels_in
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped
from relcon.linkage.symbols import (
    UndefinedSymbols,
    missing_device_links,
    other_abi_twin,
    outside_libc,
    undefined_symbols,
)
from relcon.text import capped, counted, listing

_LINKED_BY_PYTHON = ("libdl.so.2", "libpthread.so.0")
_DEVICE_LINK = "`nvcc -dlink` (in CMake, CUDA_RESOLVE_DEVICE_SYMBOLS ON)"


@rule("undefined-symbol", reads="linkage")
def undefined_symbol(scope: Scope) -> Iterator[Finding | Skipped]:
    """A binary uses a symbol, or a symbol version, that nothing loaded with it defines.

    The finding names the library that exports it, or its twin under the other C++ ABI. It is a
    warning where the program that loads the binary may supply it. Weak symbols, Python's, and those
    that an absent library could define are not reported.
    """
    linkage = scope.linkage
    unknown = []
    for undefined in undefined_symbols(linkage):
        if undefined.reason == "unknown":
            unknown.append(undefined.user.name)
        else:
            yield _undefined(scope, undefined)
    if unknown:
        yield Skipped(f"absent libraries may define the undefined symbols of {listing(unknown, 3)}")
    for binary in linkage.install.judged("library", "program"):
        if binary.linking.span is None:
            yield Skipped(f"{binary.path} has no section headers to find its symbols by")


@rule("undefined-symbol", reads="linkage")
def symbol_outside_libc(scope: Scope) -> Iterator[Finding]:
    """Before 2.34, glibc keeps some functions in librt, libdl and libpthread. It is an error when a
    wheel that is tagged for such a glibc uses one and does not link its library. It is a warning
    where an absent library may link it, and a note where Python itself does.
    """
    linkage = scope.linkage
    for wheel in wheels_in(scope.artifacts):
        if not wheel.glibc:
            continue
        for user in linkage.install.of(wheel):
            load = linkage.loads_with[user][0]
            rows = map(linkage.libraries.find, load.absent_below(load.root))
            is_certain = all(row and row.kind == "system" for row in rows)
            for soname, names in outside_libc(linkage, user, wheel.glibc):
                severity: Severity = "error" if is_certain else "warning"
                if soname in _LINKED_BY_PYTHON and load.root.linking.kind != "program":
                    severity = "note"
                yield Finding(
                    severity,
                    f"{user.name} needs {listing(names, 3)}, which glibc {wheel.glibc} keeps in "
                    f"{soname}, but does not link that",
                    user.path,
                    fix=f"Link {user.name} with -l{soname.removeprefix('lib').partition('.')[0]}.",
                    evidence=(f"It links {listing(user.linking.needed) or 'nothing'}.",),
                    cause=soname,
                )


def _undefined(scope: Scope, undefined: UndefinedSymbols) -> Finding:
    user, other = undefined.user, undefined.other
    version = f"@{undefined.version}" if undefined.version else ""
    names = [demangle(symbol) + version for symbol in undefined.symbols]
    evidence = [f"undefined: {symbol}{version}" for symbol in undefined.symbols]
    is_relied_on = any(load.relies_on(user) for load in scope.linkage.loads_with[user])
    breaks = undefined.certain and (is_relied_on or other is not None)
    them = "it" if len(names) == 1 else "them"
    if other is None:
        problem = "which nothing in the install defines"
        fix = f"Link the object or library that defines {them}. -Wl,--no-undefined catches this."
    elif undefined.reason == "unlinked":
        problem = f"which {other.name} exports, but {user.name} does not link that"
        fix = f"Link {user.name} against {other.name}, or load that first with RTLD_GLOBAL."
    elif undefined.reason == "version":
        problem = f"which this {other.name} lacks"
        if undefined.version:
            versions = listing(filter(None, other.exports)) or "none"
            evidence.append(f"{other.path} has versions: {versions}")
        fix = f"Ship the {other.name} that {user.name} was linked with, or link with this one."
    else:
        twin = other_abi_twin(undefined.symbols[0], other)
        theirs = int("cxx11" in twin)
        problem = f"which {other.name} exports only under the other C++ ABI, as {demangle(twin)}"
        evidence = [f"needs {one}, has {other_abi_twin(one, other)}" for one in undefined.symbols]
        fix = f"Build {user.name} with -D_GLIBCXX_USE_CXX11_ABI={theirs}, as {other.name} was."
    message = f"{user.name} needs {listing(names, 3)}, {problem}"
    severity: Severity = "error" if breaks else "warning"
    supplier = other.name if other else listing(names, 3) if undefined.certain else "the host"
    cause = f"{undefined.reason} {supplier}"
    return Finding(severity, message, scope.path_of(user), None, fix, capped(evidence), cause=cause)


@rule("missing-device-link", reads="linkage")
def missing_device_link(scope: Scope) -> Iterator[Finding]:
    """Code that was compiled with `-rdc` has had no device link, or a stale one.

    A shared library then links but cannot be loaded, which is an error. For objects and static
    archives it is a warning, or a note inside a wheel: whoever links them must do the device link.
    """
    for unlinked in missing_device_links(scope.linkage):
        binary, name, members = unlinked.binary, unlinked.binary.name, unlinked.members
        sources = listing(dict.fromkeys(map(source_file_of, unlinked.symbols)), 4)
        severity: Severity = "error"
        problem = f"cannot be loaded: {sources} was compiled with -rdc and never device-linked"
        fix = f"Link with nvcc, or add the output of {_DEVICE_LINK} to the link."
        evidence = [f"undefined: {symbol}" for symbol in unlinked.symbols]
        if binary.linking.kind in ("object", "archive"):
            severity = "note" if binary.in_wheel else "warning"
            inside = f" in {counted(len(set(members)), 'member')}" if members else ""
            problem = f"needs a device link for {sources}{inside}; g++ alone cannot link it"
            fix = f"Whatever links it must link with nvcc, or add the output of {_DEVICE_LINK}."
            if members:
                evidence = [f"{m}: {line}" for m, line in zip(members, evidence, strict=True)]
        elif unlinked.exporter:
            severity = "warning"
            problem = f"loads only after {unlinked.exporter.name}, which device-links {sources}"
        elif all(symbol.startswith(WRAPPER) for symbol in unlinked.symbols):
            # There was a device link, of an object that then changed or was left out.
            problem = f"cannot be loaded: its device link expects another build of {sources}"
            fix = f"Run {_DEVICE_LINK} again, and link the same objects that went into it."
        path = scope.path_of(binary)
        yield Finding(severity, f"{name} {problem}", path, None, fix, capped(evidence))
