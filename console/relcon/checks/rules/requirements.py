"""Rules on a wheel's requirements: whether they are valid, complete and the same in each wheel."""

import re
from collections import defaultdict
from collections.abc import Iterator

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_version

from relcon.artifacts.wheel import Wheel, normal_name, wheels_in
from relcon.checks.rule import Scope, rule
from relcon.config.records import Record
from relcon.findings import Finding
from relcon.gpu.words import MAJOR_SUFFIX
from relcon.linkage.install import display_path
from relcon.matrix.wheels import WheelFacts
from relcon.text import capped, listing, matches_glob

_NVIDIA = re.compile(rf"nvidia-(.+?)(?:{MAJOR_SUFFIX})?")
_CUDA_EXTRA = re.compile(r"cuda|ctk|cu\d|^all$")


class LibraryWheel(Record):
    """A row of the `library-wheels` fact table."""

    sonames: tuple[str, ...]
    brings: tuple[str, ...] = ()
    extra: str = ""

    def holds(self, soname: str) -> bool:
        return any(matches_glob(soname, pattern) for pattern in self.sonames)


@rule("bad-requirement", reads="artifacts")
def bad_requirement(scope: Scope) -> Iterator[Finding]:
    """A wheel has a requirement that pip cannot read or install, such as `nvidia-cublas-cu13`.

    That is an error. It is a warning when a binary looks for a library in one of NVIDIA's wheels,
    and neither a requirement, an extra nor a framework such as torch brings that wheel.
    """
    for wheel in wheels_in(scope.artifacts):
        path = scope.project.relative(wheel.path)
        requirements, invalid = _parsed(wheel)
        for text in invalid:
            fix = "Correct it in the project's metadata: pip 24.1 and later refuse the wheel."
            yield Finding("error", f"pip cannot read '{text}'", path, fix=fix, cause=text)
        if retired := dict(_retired(scope, requirements)):
            yield Finding(
                "error",
                f"{listing(retired)} is required, but is a placeholder that cannot be installed",
                path,
                fix=f"Require {listing(retired.values())}: the toolkit's wheels have no suffix.",
                cause="retired",
            )
        yield from _missing_requirements(scope, wheel, requirements)


def _parsed(wheel: Wheel) -> tuple[list[Requirement], list[str]]:
    """Return the requirements, and the lines of metadata that are not valid."""
    requirements, invalid = [], []
    for line in wheel.header("requires-dist"):
        try:
            requirements.append(Requirement(line))
        except (InvalidRequirement, RecursionError):
            invalid.append(f"Requires-Dist: {line}")
    for line in wheel.header("requires-python"):
        try:
            SpecifierSet(line)
        except InvalidSpecifier:
            invalid.append(f"Requires-Python: {line}")
    return requirements, invalid


def _retired(scope: Scope, requirements: list[Requirement]) -> Iterator[tuple[str, str]]:
    """Yield each retired name with its successor."""
    table = scope.project.facts.table("wheels", WheelFacts)
    for match in filter(None, (_NVIDIA.fullmatch(normal_name(r.name)) for r in requirements)):
        row, major = table.get(match[1]), int(match[2] or 0)
        if row and row.bare_from and major >= row.bare_from:
            yield match[0], f"nvidia-{match[1]}=={major}.*"


def _missing_requirements(
    scope: Scope, wheel: Wheel, requirements: list[Requirement]
) -> Iterator[Finding]:
    """Report each of NVIDIA's wheels that a run path leads into, and that nothing installs."""
    table = scope.project.facts.table("library-wheels", LibraryWheel)
    installed = _installed_with(scope, wheel, requirements)
    others = {key: row for key, row in table.items() if key not in installed}
    for binary in scope.linkage.install.of(wheel) if others else ():
        for need in scope.linkage.needs_of(binary):
            keys = (key for key, row in others.items() if row.holds(need.name))
            if need.found or not (key := next(keys, "")):
                continue
            home = re.compile(rf"site-packages/nvidia/({key.replace('-', '_')}|cu\d\d)/")
            if folders := [f for f in map(display_path, need.folders) if home.match(f)]:
                name = _wheel_name(scope, key, binary.file.cuda_major, need.name)
                yield Finding(
                    "warning",
                    f"nothing requires {name}, in which {binary.name} looks for {need.name}",
                    binary.path,
                    fix=f"Require {name}, or offer it in an extra.",
                    evidence=(f"Its run path leads to {listing(folders)}.",),
                    cause=name,
                )


def _installed_with(scope: Scope, wheel: Wheel, requirements: list[Requirement]) -> set[str]:
    """Return the rows of `library-wheels` that installing the wheel may bring."""
    table = scope.project.facts.table("library-wheels", LibraryWheel)
    keys = {own[1]} if (own := _NVIDIA.fullmatch(wheel.name)) else set()
    for requirement in requirements:
        name, extras = normal_name(requirement.name), requirement.extras
        row = scope.linkage.libraries.rows.get(name)
        if name == "cuda-toolkit" and "all" not in extras:
            keys |= {key for key, one in table.items() if (one.extra or key) in extras}
        elif (row and row.kind == "framework") or any(map(_CUDA_EXTRA.search, extras)):
            return set(table)
        elif match := _NVIDIA.fullmatch(name):
            keys.add(match[1])
    return keys | {other for key in keys & table.keys() for other in table[key].brings}


def _wheel_name(scope: Scope, key: str, major: int | None, soname: str) -> str:
    major = major or max(scope.linkage.libraries.cuda_majors(soname), default=12)
    row = scope.project.facts.table("wheels", WheelFacts).get(key)
    is_bare = row and row.bare_from and major >= row.bare_from
    return f"nvidia-{key}" if is_bare else f"nvidia-{key}-cu{major}"


@rule("metadata-skew", reads="artifacts")
def metadata_skew(scope: Scope) -> Iterator[Finding]:
    """Wheels of one version disagree on `Requires-Dist` or `Requires-Python`: a warning.

    uv, Poetry and PDM read one wheel's metadata and lock it for every platform.
    """
    releases = defaultdict[tuple[str, str], list[Wheel]](list)
    for wheel in wheels_in(scope.whole_release):
        releases[wheel.name, canonicalize_version(wheel.version)].append(wheel)
    for (name, _), wheels in releases.items():
        stated = {wheel.path.name: _requirement_lines(wheel) for wheel in wheels}
        if name and (odd := set().union(*stated.values()) - set.intersection(*stated.values())):
            subjects = listing(sorted({normal_name(line) for line in odd}), most=4)
            evidence = [
                f"{line}: only in {listing((w for w in stated if line in stated[w]), 2)}"
                for line in sorted(odd)
            ]
            yield Finding(
                "warning",
                f"the wheels of {name} {wheels[0].version} disagree on requiring {subjects}",
                scope.project.relative(wheels[0].path),
                fix="Give all the same list, with markers such as `sys_platform == 'linux'`.",
                evidence=capped(evidence),
                cause=name,
            )


def _requirement_lines(wheel: Wheel) -> set[str]:
    """Return the requirements, `Requires-Python` among them, in a normal spelling."""
    requirements, invalid = _parsed(wheel)
    for requirement in requirements:
        requirement.name = normal_name(requirement.name)
    pythons = [] if invalid else wheel.header("requires-python")
    return {*map(str, requirements), *(f"python{SpecifierSet(one)}" for one in pythons)}
