"""Whether a wheel's tags match its metadata and its binaries."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_version

from relcon.artifacts.wheel import Wheel, expand_tag, normal_name, wheels_in
from relcon.checks.rule import Scope, rule
from relcon.findings import Finding, Severity
from relcon.linkage.availability import is_optional
from relcon.linkage.install import InstalledBinary
from relcon.linkage.manylinux import oldest_policy, too_new
from relcon.text import capped, listing

_TAG = re.compile(r"[\w.]+-[\w.]+-[\w.]+")
_CPU = re.compile(r"(x86_64|amd64|aarch64|arm64|ppc64le|s390x)$")
_CPU_SYNONYMS = {"amd64": "x86_64", "arm64": "aarch64"}
_PYTHON_IN_NAME = re.compile(r"\.(?:cpython-|cp)3(\d\d?t?)m?-")
_PYTHON_LIBRARY = re.compile(r"(?i)(?:libpython3\.|python3)(\d\d?t?)m?\.(?:so|dll)")
_RETAG = "`python -m wheel tags` changes the name and WHEEL together"


@rule("wheel-tag", reads="artifacts")
def wheel_tag(scope: Scope) -> Iterator[Finding]:
    """A wheel's file name does not match what is in it: an error.

    A binary needs a newer GLIBC, GLIBCXX or CXXABI than the manylinux tag allows, or is for another
    CPU or another Python; or WHEEL or METADATA is malformed, or disagrees with the name. It is a
    warning where only a tool or an optional back end is affected, or pip accepts the difference.
    """
    for wheel in wheels_in(scope.artifacts):
        path = scope.project.relative(wheel.path)
        if problem := _why_uninstallable(wheel):
            fix = "Build the wheel again, and do not rename it or edit its .dist-info by hand."
            yield Finding("error", f"pip will refuse the wheel: {problem}", path, fix=fix)
            continue
        binaries = scope.linkage.install.of(wheel)
        yield from _tag_mismatches(wheel, path)
        yield from _wrong_platform(wheel, path, binaries)
        yield from _too_new_symbols(scope, wheel, binaries)
        yield from _wrong_pythons(wheel, binaries)


def _why_uninstallable(wheel: Wheel) -> str:
    names, versions = wheel.header("name"), wheel.header("version")
    if not wheel.tag:
        return "its name is not NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
    if not any(re.fullmatch(r"1\.\d+", one) for one in wheel.header("wheel-version")):
        return "it has no WHEEL file with Wheel-Version 1"
    if not (names and versions):
        return "it has no METADATA file with a Name and a Version"
    if len(names) > 1:
        return f"it has the METADATA of {listing(names)}"
    if not re.fullmatch(r"[\w.-]+", names[0]) or normal_name(names[0]) != wheel.name:
        return f"METADATA has the name {names[0]}, and the file name has {wheel.name}"
    if canonicalize_version(versions[0]) != canonicalize_version(wheel.version):
        return f"METADATA has the version {versions[0]}, and the file name has {wheel.version}"
    return ""


def _tag_mismatches(wheel: Wheel, path: str) -> Iterator[Finding]:
    """Compare the tags in the WHEEL file with those in the file name."""
    stated = wheel.header("tag")
    evidence = (f"The file name has {wheel.tag}.",)
    fix = f"Write the name's tags in WHEEL, one a line. {_RETAG}."
    if malformed := [tag for tag in stated if not _TAG.fullmatch(tag)]:
        message = f"WHEEL has the malformed tag {listing(malformed)}, on which `pip check` crashes"
        yield Finding("error", message, path, None, fix, evidence, cause="malformed")
    elif (inner := set().union(*map(expand_tag, stated))) != wheel.tags:
        # `pip check` asks only that some tag of WHEEL suit the machine.
        pythons = {python for python, _, _ in inner} & {"py3", *(tag[0] for tag in wheel.tags)}
        platforms = {platform for _, _, platform in inner}
        fits = pythons and ("any" in platforms or _cpus_of(inner) & _cpus_of(wheel.tags))
        severity: Severity = "warning" if fits else "error"
        result = "" if fits else ", so `pip check` fails"
        message = f"WHEEL has {listing(stated) or 'no tag'}, unlike the file name{result}"
        yield Finding(severity, message, path, None, fix, evidence, cause="differs")


def _cpus_of(tags: set[tuple[str, str, str]]) -> set[str]:
    found = (_CPU.search(platform) for _, _, platform in tags)
    return {_CPU_SYNONYMS.get(match[0], match[0]) for match in found if match}


def _wrong_platform(
    wheel: Wheel, path: str, binaries: Sequence[InstalledBinary]
) -> Iterator[Finding]:
    """Report code for another CPU or system, unless it is a spare beside the right code."""
    cpus, windows = _cpus_of(wheel.tags), "-win" in wheel.tag
    main = [one.file for one in binaries if one.is_importable or one.file.loadable]
    files = main or [one.file for one in binaries if one.linking.kind == "library"]
    platforms = {f"{f.cpu} {'Windows' if f.kind == 'dll' else 'Linux'}" for f in files}
    if not files or not re.search("linux|-win|-any", wheel.tag):
        return
    wanted = {f"{cpu} {'Windows' if windows else 'Linux'}" for cpu in cpus}
    is_pure = wheel.tag.endswith("-any")
    if (cpus and not wanted & platforms) or (is_pure and main and len(platforms) == 1):
        yield Finding(
            "warning" if is_pure else "error",
            f"the tag says {wheel.tag.rpartition('-')[2]}, but the code is for "
            f"{listing(sorted(platforms))}",
            path,
            fix=f"Build for the tag's platform, or retag the wheel. {_RETAG}.",
            evidence=capped([f"{file.path}: {file.cpu}" for file in files], 5),
            cause="cpu",
        )


def _too_new_symbols(
    scope: Scope, wheel: Wheel, binaries: Sequence[InstalledBinary]
) -> Iterator[Finding]:
    """Report each binary that needs newer system libraries than the manylinux tag allows."""
    facts, linkage = scope.project.facts, scope.linkage
    if not wheel.glibc:
        return
    for binary in binaries:
        shipped = {need.name for need in linkage.needs_of(binary) if need.found}
        versions = [v for library, v in binary.linking.versions if library not in shipped]
        if not (excess := too_new(facts, wheel.glibc, binary.file.cpu, versions)):
            continue
        promised = f"manylinux_2_{wheel.glibc.minor}"
        fitting = oldest_policy(facts, binary.file.cpu, versions)
        groups = (group for group in binary.linking.imports if group.version in excess)
        yield Finding(
            "warning" if is_optional(linkage, binary) else "error",
            f"{binary.name} needs {listing(excess)}, which {promised} does not promise",
            binary.path,
            fix=f"Build in the {promised} image"
            + (f", or tag the wheel {fitting}: {_RETAG}." if fitting else "."),
            evidence=tuple(f"{g.version}: {listing(g.names, most=4)}" for g in groups if g.names),
            cause=promised,
        )


def _wrong_pythons(wheel: Wheel, binaries: Sequence[InstalledBinary]) -> Iterator[Finding]:
    """Report each module that has no build for some Python in which pip would install it."""
    builds = defaultdict[str, dict[str, InstalledBinary]](dict)
    for binary in (one for one in binaries if one.linking.kind == "library"):
        found = [_PYTHON_LIBRARY.match(name) for name in binary.linking.needed]
        found.append(_PYTHON_IN_NAME.search(binary.name) if binary.is_importable else None)
        minor = next((match[1] for match in reversed(found) if match), "any")
        builds[binary.name.partition(".")[0]][minor] = binary
    for by_minor in (one for one in builds.values() if "any" not in one):
        if lacking := sorted(_promised_pythons(wheel, list(by_minor)) - by_minor.keys()):
            binary = next(iter(by_minor.values()))
            yield Finding(
                "error" if binary.is_extension else "warning",
                f"{binary.name} loads only in Python 3.{listing(by_minor)}, "
                f"but pip installs {wheel.tag.rpartition('-')[0]} in 3.{lacking[0]}",
                binary.path,
                fix="Build it with Py_LIMITED_API, or build a wheel for each Python.",
                cause="python",
            )


def _promised_pythons(wheel: Wheel, built: Sequence[str]) -> set[str]:
    """Return the minor versions that the tags name. For abi3 or py3: the one after `built`."""
    named = (re.match(r"cp3(\d+t?)", p if abi == "none" else abi) for p, abi, _ in wheel.tags)
    if exact := {match[1] for match in named if match}:
        return exact
    following = int(built[0].rstrip("t")) + 1
    try:
        allowed = SpecifierSet(",".join(wheel.header("requires-python")))
    except InvalidSpecifier:
        allowed = SpecifierSet()
    return {str(following)} if len(built) == 1 and f"3.{following}.0" in allowed else set()
