"""Rules on faults that show on users' machines, and not on the build machine."""

import posixpath
import re
from collections.abc import Iterator

from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity
from relcon.linkage.availability import is_optional
from relcon.linkage.install import InstalledBinary
from relcon.linkage.libraries import unhashed

_FROM_ORIGIN = re.compile(r"\$(ORIGIN\b|\{ORIGIN\})")
# What a shell or make leaves of $ORIGIN: nothing, RIGIN, or the name with its quoting.
_LOST_ORIGIN = re.compile(r"""(?:[\\$'"{(]*O?RIGIN[})'"]*|(?=/\.\.?(?:/|$)))(.*?)['"]?""")
_ON_USERS_MACHINES = re.compile(
    r"/(usr/(local/)?)?lib(32|64)?(/|$)|/usr/local/(cuda|nvidia|tensorrt|lib)"
    r"|/opt/(rocm|amdgpu|intel|nvidia|cuda|amazon|hpcx|mellanox)|/run/opengl-driver",
    re.IGNORECASE,
)


@rule("executable-stack", reads="linkage")
def executable_stack(scope: Scope) -> Iterator[Finding]:
    """A library asks for an executable stack, which `dlopen` refuses from glibc 2.41 on.

    It is an error in a wheel, under a Python extension and for an entry point. Elsewhere it is a
    warning, since a program may still link the library. An assembly source is the usual cause.
    """
    linkage = scope.linkage
    for binary in linkage.install.judged("library"):
        roots = [load for load in linkage.loads_with[binary] if load.root.linking.kind == "library"]
        if not (binary.linking.stack and roots):
            continue
        breaks = binary.in_wheel or binary.is_extension or any(load.is_entry for load in roots)
        yield Finding(
            "error" if breaks and not is_optional(linkage, binary) else "warning",
            f"{binary.name} asks for an executable stack, which glibc 2.41 and later refuse",
            scope.path_of(binary),
            fix="Link with -Wl,-z,noexecstack, or run `patchelf --clear-execstack` on it.",
            evidence=(f"`readelf -lW` shows {binary.linking.stack}.",),
            cause="stack",
        )


@rule("bad-runpath", reads="linkage")
def bad_runpath(scope: Scope) -> Iterator[Finding]:
    """A run path has lost its `$ORIGIN`, searches the current folder, or is the build machine's.

    It is an error when a library is not found for the loss of `$ORIGIN`, and otherwise a warning:
    whoever can write to that folder can replace a library. Absolute paths are judged only in
    wheels, and the usual homes of CUDA, ROCm and the system's libraries pass.
    """
    for binary in scope.linkage.install.judged("library", "program"):
        entries = binary.linking.runpath or binary.linking.rpath
        # The loader ignores a run path that is empty as a whole.
        for entry in dict.fromkeys(entries) if entries != ("",) else ():
            if not _FROM_ORIGIN.match(entry) and (finding := _bad_entry(scope, binary, entry)):
                yield finding


def _bad_entry(scope: Scope, binary: InstalledBinary, entry: str) -> Finding | None:
    severity: Severity = "warning"
    fix = "Take it out with `patchelf --set-rpath`."
    if lost := _LOST_ORIGIN.fullmatch(entry):
        cause, problem = "origin", f"the run path {entry}, which has lost its $ORIGIN"
        fix = f"Quote it for the shell, '$ORIGIN{lost[1]}', and in a Makefile write $$ORIGIN."
        if _was_needed(scope, binary, posixpath.dirname(binary.place) + lost[1]):
            severity = "error"
    elif not entry.startswith("/"):
        what = f"the relative run path {entry}" if entry else "an empty entry in its run path"
        cause, problem = "relative", f"{what}, and so searches the user's current folder"
    elif binary.in_wheel and not _ON_USERS_MACHINES.match(entry):
        cause, problem = "absolute", f"the run path {entry}, a folder of the build machine"
        fix += " In CMake, ship the installed library and not the one in the build folder."
    else:
        return None
    whole = ":".join(binary.linking.runpath or binary.linking.rpath)
    message, evidence = f"{binary.name} has {problem}", (f"The whole run path is {whole}",)
    return Finding(severity, message, scope.path_of(binary), None, fix, evidence, cause=cause)


def _was_needed(scope: Scope, binary: InstalledBinary, folder: str) -> bool:
    """Tell whether the lost folder holds a library that the binary needs, or is a CUDA wheel's."""
    linkage = scope.linkage
    for need in linkage.needs_of(binary):
        row = linkage.libraries.find(need.name)
        is_in_cuda_wheel = row and row.kind == "shared" and "/nvidia/" in folder and not need.found
        if not need.on_path and (
            is_in_cuda_wheel or linkage.install.at(f"{folder}/{need.name}", binary)
        ):
            return True
    return False


@rule("bundled-driver", reads="linkage")
def bundled_driver(scope: Scope) -> Iterator[Finding]:
    """A package bundles a library of the driver, which works only with that exact kernel module.

    It is an error when a binary loads that copy, and otherwise a warning. A folder named `stubs` or
    `compat` may hold one, as long as nothing loads it.
    """
    linkage = scope.linkage
    for binary in linkage.install.judged("library"):
        name = unhashed(binary.name)
        row, is_loaded = linkage.libraries.find(name), binary in linkage.found_by_loader
        is_set_aside = not {"stubs", "compat"}.isdisjoint(binary.path.split("/"))
        is_shipped = binary.artifact.is_archive and not is_set_aside
        if row and row.kind == "driver" and (is_loaded or is_shipped):
            soname = re.sub(r"\.so[.\d]*$", ".so.1", name)
            needs = (need for load in linkage.loads_with[binary] for need in load.needs)
            trails = dict.fromkeys(need.trail for need in needs if need.found is binary)
            yield Finding(
                "error" if is_loaded else "warning",
                f"the driver's {binary.name} is bundled, and works only with that exact driver",
                scope.path_of(binary),
                fix=f"Leave it out: give auditwheel or delvewheel `repair --exclude {soname}`.",
                evidence=tuple(trails)[:5],
            )
