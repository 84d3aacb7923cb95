"""Which packages are installed together, and which of them hold the project's own device code.

Wheels of one distribution are alternatives: a user installs one of them, so none can make up for
another. Nor can a vendor's bundled library make up for the project's own code.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from relcon.artifacts.model import NESTED, File, Inspection, pooled
from relcon.artifacts.ownership import own_files, variants, vendor_of
from relcon.gpu.coverage import WORST_FIRST, Verdict, judge
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu

_PACKAGE = re.compile(
    r"(?i)([^-/]+)-[^/]*\.whl|([^/]+)-[^-/]+-[^-/]+\.(?:conda|tar\.bz2)|([^_/]+)_[^/]*\.deb"
)
"""The file name of a wheel, a conda package or a Debian one. Its group is the distribution."""


def is_package(path: str) -> bool:
    return bool(_PACKAGE.fullmatch(path.rpartition("/")[2]))


def distribution(path: Path) -> str:
    """Return the name that a package shares with its alternatives. Other artifacts have none."""
    found = _PACKAGE.fullmatch(path.name)
    return canonicalize_name(found[found.lastindex or 0]) if found else str(path)


def installs(paths: Sequence[Path], beside: Sequence[Path] = ()) -> list[tuple[Path, ...]]:
    """Return the ways to install `paths`, each with one package of every distribution.

    Each path is in at least one, together with the packages whose tags are nearest to its own.
    """
    alternatives: dict[str, list[Path]] = {}
    for path in (*paths, *beside):
        alternatives.setdefault(distribution(path), []).append(path)

    def install_with(path: Path) -> tuple[Path, ...]:
        tags = set(path.stem.split("-"))
        return tuple(
            max(choices, key=lambda other: len(tags.intersection(other.stem.split("-"))))
            for choices in (alternatives | {distribution(path): [path]}).values()
        )

    return list(dict.fromkeys(map(install_with, paths)))


def unbundled(artifacts: Iterable[Inspection]) -> list[Inspection]:
    """Return the artifacts, with each folder or archive of packages replaced by those."""
    packages = []
    for artifact in artifacts:
        wheels: dict[str, list[File]] = {}
        for file in artifact.files:
            holder = file.path.rpartition(NESTED)[0]
            wheels.setdefault(holder if is_package(holder) else "", []).append(file)
        loose = wheels.pop("", [])
        if not wheels or any(file.sections for file in loose):
            packages.append(artifact)
        else:
            packages += [
                replace(artifact, path=artifact.path / name, files=tuple(files))
                for name, files in wheels.items()
            ]
    return packages


def has_own_code(facts: Facts, package: Inspection) -> bool:
    """Tell whether a package holds device code beyond the vendor libraries that it bundles."""
    if package.format == "file":
        return package.has_device_code
    return _has_code(facts, package, maker=package.path.name.lower())


def lacking_code(facts: Facts, packages: Sequence[Inspection]) -> list[Inspection]:
    """Return the packages that leave their users without the project's device code.

    A package may leave its kernels to another distribution, unless its alternatives have their own.
    """
    holders = {distribution(one.path) for one in packages if has_own_code(facts, one)}
    supplied = any(_has_code(facts, one) for one in packages)
    return [
        one
        for one in packages
        if not has_own_code(facts, one) and (distribution(one.path) in holders or not supplied)
    ]


def verdict_on(facts: Facts, package: Inspection, gpu: Gpu) -> Verdict:
    """Judge how the GPU runs the package. Bundled code can only worsen the verdict."""
    if not has_own_code(facts, package):
        # Containers that pruning has emptied are known to fail.
        return judge({archs: n for archs, n in package.containers.items() if not archs}, gpu)

    def verdict(variant: Inspection) -> Verdict:
        own = judge(pooled(own_files(facts, variant)), gpu)
        return own if own.runs == "none" else judge(variant.containers, gpu)

    verdicts = [verdict(one) for one in variants(package) if one.containers] or [verdict(package)]
    return max(verdicts, key=lambda one: WORST_FIRST.index(one.runs))


def _has_code(facts: Facts, package: Inspection, maker: str = "") -> bool:
    """Tell whether a package has device code outside vendors' libraries, other than `maker`'s."""
    binaries = (file for file in package.files if file.sections)
    own = (file for file in binaries if (vendor_of(facts, file) or "") in maker)
    return replace(package, files=tuple(own)).has_device_code
