"""Rules on the libraries that binaries need: whether they are found, and of which CUDA major."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relcon.artifacts.wheel import wheels_in
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity, Skipped
from relcon.gpu.arch import PTX
from relcon.gpu.words import MAJOR, MAJOR_SUFFIX
from relcon.linkage.analysis import Linkage
from relcon.linkage.availability import Availability, failing_dlopens, worst_statuses
from relcon.linkage.install import InstalledBinary, display_path
from relcon.linkage.loader import Dependency
from relcon.linkage.majors import MajorUse, clashes, major_uses
from relcon.release.drivers import toolkit_of_file
from relcon.text import capped, counted, listing

_CUDA_IN_VERSION = re.compile(rf"\+.*?cu(?:da)?({MAJOR})\d*")
_CUDA_IN_NAME = re.compile(rf"{MAJOR_SUFFIX}[\dx]?\b")


@rule("missing-needed-library", reads="linkage")
def missing_needed_library(scope: Scope) -> Iterator[Finding | Skipped]:
    """The loader will not find a library that a binary needs, directly or not, on Linux or Windows.

    It is an error when another library, a Python extension, a program or a configured entry point
    needs that binary, and a warning for a plugin that nothing loads. Libraries of the system, the
    driver, the CUDA toolkit and required wheels may be absent. A library that is known to open
    another by name, as libnvrtc does its builtins, gets a warning if it will not find that.
    """
    faults, outside, not_given = defaultdict(list), dict[str, str](), set()
    for need, (availability, severity) in worst_statuses(scope.linkage):
        if availability is Availability.NOT_GIVEN:
            not_given.add(need.name)
        elif severity == "note":
            outside.setdefault(need.name, f"{availability.value}, for {need.user.name}")
        elif severity:
            cause = "" if need.found else scope.linkage.libraries.row_name(need.name)
            faults[need.user, availability, severity, cause].append(need)
    users = Counter(need.name for needs in faults.values() for need in needs)
    for (_, availability, severity, cause), needs in faults.items():
        # Binaries that lack the same library get the same cause, and so merge into one finding.
        cause = cause or max(sorted(need.name for need in needs), key=users.__getitem__)
        yield replace(_unavailable(scope, needs, availability, severity), cause=cause)
    for user, name, found in failing_dlopens(scope.linkage):
        place = "is not on its search path" if found else "the install lacks"
        yield Finding(
            "warning",
            f"{user.name} opens {name} by name, which {place}",
            scope.path_of(user),
            fix=_rpath_fix(user, name, found) if found else f"Ship {name} beside it, by that name.",
            evidence=(f"{name} is {found.path}",) if found else (),
        )
    if names := sorted(outside):
        yield Finding(
            "note",
            f"{counted(len(names), 'library', 'libraries')} must come from other packages: "
            f"{listing(names, 4)}",
            fix="To follow the chain through them, name their wheels or folders with --libraries.",
            evidence=capped([f"{name}: {outside[name]}" for name in names]),
        )
    if names := sorted(not_given):
        yield Skipped(f"{listing(names, 5)} not given: name the folder to follow the chain")


def _unavailable(
    scope: Scope, needs: Sequence[Dependency], availability: Availability, severity: Severity
) -> Finding:
    chain, user = needs[0].chain, needs[0].user
    names = listing((need.name for need in needs), most=5)
    searched = listing(map(display_path, needs[0].folders))
    evidence = [need.trail for need in needs]
    evidence.append(f"Searched {searched}" if searched else "No RPATH or RUNPATH applies")
    if availability is Availability.OFF_PATH:
        problem = "which the install has, but not where the loader looks"
        evidence += [f"{need.name} is {need.found.path}" for need in needs if need.found]
        fix = " ".join(dict.fromkeys(_rpath_fix(user, n.name, n.found) for n in needs if n.found))
    else:
        problem = "which the install lacks"
        rows = filter(None, (scope.linkage.libraries.find(need.name) for need in needs))
        evidence += [line for need in needs for line in _other_versions(scope.linkage, need.name)]
        advice = dict.fromkeys(row.advice for row in rows)
        fix = " ".join([_bundling_fix(needs, availability), *advice]).strip()
    if len(chain) > 1:
        reach = f"; it is reached through {' → '.join(each.name for each in chain)}"
    elif severity == "warning" and not (user.is_extension or user.is_loose):
        reach = "; nothing else here loads it"
    else:
        reach = ""
    last_judged = next(each for each in reversed(chain) if each.judged)
    message = f"{user.name} needs {names}, {problem}{reach}"
    return Finding(severity, message, scope.path_of(last_judged), None, fix, capped(evidence))


def _bundling_fix(needs: Sequence[Dependency], availability: Availability) -> str:
    need, them = needs[0], "it" if len(needs) == 1 else "them"
    if need.is_delayed:
        return f"{need.name} is loaded at its first use. Bundle it, or tell users who needs it."
    if "/" in need.name:
        return f"Give that library a soname (-Wl,-soname,NAME) and link {need.user.name} again."
    if availability is Availability.OPTIONAL:
        return f"Bundle {them}, or tell users that {need.user.name} needs {them} installed."
    otherwise = f"stop linking {need.user.name}" if need.chain[:-1] else "leave the feature out"
    return (
        f"Bundle {them} with all dependencies, or {otherwise}. "
        f"If another package brings {them}, name it with --libraries."
    )


def _rpath_fix(user: InstalledBinary, name: str, library: InstalledBinary) -> str:
    if user.linking.is_windows:
        folder = posixpath.dirname(library.path) or "."
        return f"Move {name} beside {user.name}, or call os.add_dll_directory on {folder} first."
    if library.name != name:
        return f"Ship {library.name} under the name {name}, on the search path of {user.name}."
    folder = user.rpath_to(library)
    return f"Link {user.name} with -Wl,-rpath,'{folder}' (or patchelf --add-rpath '{folder}')."


def _other_versions(linkage: Linkage, soname: str) -> list[str]:
    stem = soname.partition(".so")[0]
    others = [name for name in linkage.install.by_name if name.partition(".so")[0] == stem]
    return [f"The install has {listing(others)}, but no usable {soname}"] if others else []


@rule("mixed-cuda-majors", reads="linkage")
def mixed_cuda_majors(scope: Scope) -> Iterator[Finding]:
    """Parts of one install need libraries from different major versions of CUDA.

    It is a warning: the install loads only where both are present, and the two share no state.
    Builds of one library for several toolkits, whose names differ only in their numbers, do not
    clash. The rule also warns when no binary needs the major of the target's `cuda`.
    """
    uses = {load: major_uses(scope.linkage, load) for load in scope.linkage.loads}
    for where, first, second in clashes(uses):
        yield Finding(
            "warning",
            f"two CUDA majors meet in one {where}: {first}, but {second}",
            scope.path_of(second.binary),
            fix="Build every part with one toolkit, and take prebuilt libraries made for it.",
        )
    every = [use for own in uses.values() for use in own]
    if (cuda := scope.target.cuda) and every and all(cuda.major not in use.majors for use in every):
        yield Finding(
            "warning",
            f"the target is for CUDA {cuda}, but {every[0]}",
            scope.path_of(every[0].binary),
            fix="Build again from a clean folder; `relcon doctor` shows the toolkits found.",
        )


@rule("mixed-cuda-majors", reads="linkage")
def other_major_than_named(scope: Scope) -> Iterator[Finding]:
    """It is an error when a wheel's version, as in `1.0+cu121`, or its name, as in `name-cu12`,
    gives a major that none of its binaries was built with or links.
    """
    linkage = scope.linkage
    for wheel in wheels_in(scope.artifacts):
        named = _CUDA_IN_VERSION.search(wheel.version) or _CUDA_IN_NAME.search(wheel.name)
        binaries = linkage.install.of(wheel) if named else []
        uses = [use for one in binaries for use in major_uses(linkage, linkage.loads_with[one][0])]
        uses = uses or list(_built_with(scope, binaries))
        if named and uses and all(int(named[1]) not in use.majors for use in uses):
            yield Finding(
                "error",
                f"the wheel is named {named[0]}, but {uses[0]}",
                uses[0].binary.path,
                fix=f"Build with CUDA {named[1]} in a clean folder, or name it for its toolkit.",
                cause="name",
            )


def _built_with(scope: Scope, binaries: Sequence[InstalledBinary]) -> Iterator[MajorUse]:
    """Yield the toolkit that each binary's device code shows."""
    for one in binaries:
        # Bare PTX shows none: compilers other than nvcc write the oldest version that will do.
        is_bare_ptx = not one.file.archs and {a.kind for a in one.file.bare_cubins} == {PTX}
        if not is_bare_ptx and (cuda := toolkit_of_file(scope.project.facts, one.file)):
            yield MajorUse(one, f"{one.name} was built with {cuda}", frozenset([cuda.major]))
