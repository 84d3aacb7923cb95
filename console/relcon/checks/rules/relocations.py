"""Rules on relocations: whether a shared library can hold them, and whether they reach."""

import re
from collections.abc import Iterator

from relcon.artifacts.linking import FixedAddress
from relcon.artifacts.symbols import demangle
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped
from relcon.linkage.headroom import Headroom, headrooms
from relcon.linkage.install import InstalledBinary
from relcon.linkage.script import DEFAULT_PATH, plan_script
from relcon.text import capped, listing

_WINDOWS_WHEEL = re.compile(r"-win\w+\.whl$")  # Its ELF archives are a bundled compiler's own.


@rule("not-pic", reads="linkage")
def not_pic(scope: Scope) -> Iterator[Finding | Skipped]:
    """A static archive has members that were not compiled with `-fPIC`.

    A shared library that pulls one in fails to link, which is an error. It is a warning where
    binding symbols locally would let the link succeed, and for archives inside wheels, which
    installing never links.
    """
    for archive in scope.linkage.install.judged("archive"):
        faults = [(m.name, m.fixed_address) for m in archive.linking.members if m.fixed_address]
        if faults and not _WINDOWS_WHEEL.search(archive.artifact.path.name):
            yield _not_pic(scope, archive, faults)
        elif archive.file.cpu == "ppc64le":
            yield Skipped(f"{archive.path} is for ppc64le, whose relocations relcon does not know")


def _not_pic(
    scope: Scope, archive: InstalledBinary, faults: list[tuple[str, FixedAddress]]
) -> Finding:
    faults.sort(key=lambda fault: not fault[1].certain)
    (member, worst), *others = faults
    evidence = [
        f"{archive.name}({name}): {fault.relocation} against {demangle(fault.symbol)}"
        for name, fault in faults
    ]
    message = (
        f"{archive.name}({member}) is not position-independent: it has {worst.relocation} against "
        f"{demangle(worst.symbol)}, so a shared library that uses it "
        f"{'will' if worst.certain else 'is likely to'} fail to link"
    )
    if others:
        message += f"; likewise {listing((name for name, _ in others), 3)}"
    fix = (
        "Compile with -fPIC (nvcc: -Xcompiler -fPIC; CMake: POSITION_INDEPENDENT_CODE ON). "
        "For a vendor's archive, link its shared library instead."
    )
    if not worst.certain:
        fix += " For the archive's own symbols, -Wl,--exclude-libs,ALL works too."
    severity: Severity = "error" if worst.certain and not archive.in_wheel else "warning"
    return Finding(severity, message, scope.path_of(archive), None, fix, capped(evidence))


@rule("relocation-headroom", reads="linkage")
def relocation_headroom(scope: Scope) -> Iterator[Finding]:
    """A binary's code and data are nearing the 2 GiB that 32-bit relocations can cross.

    Device code counts if it lies between them. It is a warning when 90% is used or no further arch
    would fit, and a note from 25%. Objects and archives are judged by the sum of their sections.
    """
    measured = headrooms(scope.linkage.install)
    return (_headroom(scope, headroom) for headroom in measured if headroom.is_notable)


def _headroom(scope: Scope, headroom: Headroom) -> Finding:
    binary, span = headroom.binaries[0], headroom.span
    can_move = span.device_size and not binary.linking.is_windows
    if binary.linking.is_windows:
        fix = "A DLL ends at 2 GiB (LNK1248). Split it, drop archs, or use --compress-mode=size."
    elif can_move:
        fix = (
            "Move device code out of the span: `relcon linker-script`, then link with "
            f"-Wl,-T,{DEFAULT_PATH} (GNU ld or lld). Or shrink it: drop archs, or compress with "
            "--compress-mode=size (nvcc 12.8 on) or -Xfatbin -compress-all."
        )
    else:
        fix = "Split the library, or move large data out of the span with -mcmodel=medium."

    return Finding(
        "warning" if headroom.is_tight else "note",
        f"{headroom.name} {headroom}",
        scope.path_of(binary),
        fix=fix,
        evidence=headroom.evidence,
        remedy=(lambda: plan_script(scope.tree, library=binary.name).change) if can_move else None,
    )
