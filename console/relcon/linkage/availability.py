"""Tell where each needed library will come from, and whether its absence is a fault."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from typing import NamedTuple

from relcon.findings import Severity
from relcon.linkage.analysis import Linkage
from relcon.linkage.install import SITE_PACKAGES, InstalledBinary
from relcon.linkage.libraries import Library, unhashed
from relcon.linkage.loader import Dependency, Load

_PINNED = re.compile(r"[^;]*==(?!.*\bextra\b).*")
_CONDA_INDEX = "info/index.json"
_WORST_FIRST = ("error", "warning", "note", None)
_ROOT_ORDER = ("error", "warning", None, "note")  # A note below does not mark the root.


class LibraryAvailability(Enum):
    FOUND = "found"
    SUPPLIED = "supplied by another artifact"
    PRELOADED = "loaded first by the package"
    SYSTEM = "part of the system"
    DRIVER = "part of the driver"
    OUTSIDE = "installed separately"
    REQUIRED = "may come with a required package"
    NOT_GIVEN = "beside it, but not given"
    OPTIONAL = "left to users who want the feature"
    OFF_PATH = "shipped, but not on the search path"
    MISSING = "missing"


class NeedStatus(NamedTuple):
    need: Dependency
    availability: LibraryAvailability
    severity: Severity | None = None
    """None if there is nothing to report."""


def worst_statuses(linkage: Linkage) -> list[NeedStatus]:
    """Return the worst status that each needed library has in any load."""
    statuses = [_status(linkage, load, need) for load in linkage.loads for need in load.needs]
    worst: dict[tuple[InstalledBinary, str], NeedStatus] = {}
    for status in sorted(statuses, key=lambda each: _WORST_FIRST.index(each.severity)):
        worst.setdefault((status.need.user, status.need.name), status)
    return list(worst.values())


def is_optional(linkage: Linkage, binary: InstalledBinary) -> bool:
    """Tell whether only a tool, or a back end that needs more installed, loads the binary."""

    def is_extra(load: Load) -> bool:
        rows = map(linkage.libraries.find, load.absent_below(load.root))
        is_tool = load.root.linking.kind == "program"
        return not load.is_entry and (is_tool or any(r and r.kind == "optional" for r in rows))

    return all(map(is_extra, linkage.loads_with[binary]))


def unreachable_plugins(
    linkage: Linkage,
) -> Iterator[tuple[InstalledBinary, str, InstalledBinary | None]]:
    """Yield each library that will not find the one that it opens by name, and where that lies."""
    install = linkage.install
    for binary in install.judged("library"):
        name = binary.linking.fold(unhashed(binary.name))
        row = linkage.libraries.find(name)
        for opener, wanted in row.opens.items() if row and not binary.is_loose else ():
            names = [one for one in install.by_name if fnmatchcase(one, wanted)]
            folders = linkage.loads_with[binary][0].folders_of[binary]
            places = (f"{folder}/{one}" for folder in folders for one in names)
            if fnmatchcase(name, opener) and not any(install.at(p, binary) for p in places):
                found = install.called(names[0], binary) if names else None
                if not (
                    found and (found in linkage.found_by_loader or install.is_opened_by_name(found))
                ):
                    yield binary, found.name if found else wanted, found


def _status(linkage: Linkage, load: Load, need: Dependency) -> NeedStatus:
    row = linkage.libraries.find(need.name)
    if need.on_path:
        return NeedStatus(need, LibraryAvailability.FOUND)
    if row and row.is_on_every_host:
        return NeedStatus(
            need, LibraryAvailability.SYSTEM if row.kind == "system" else LibraryAvailability.DRIVER
        )
    if need.found:
        return _off_path_status(linkage, load, need, row)
    beside = f"{posixpath.dirname(need.user.place)}/{need.name}"
    if need.user.is_loose and "/" not in need.name and os.path.lexists(beside):
        return NeedStatus(need, LibraryAvailability.NOT_GIVEN)
    if row and _is_installed_separately(linkage, row):
        return NeedStatus(need, LibraryAvailability.OUTSIDE, "note")
    may_be_required = not (row and row.kind in ("required", "framework"))
    if may_be_required and _is_likely_required(linkage, need):
        return NeedStatus(need, LibraryAvailability.REQUIRED, "note")
    if may_be_required and (_foreign_packages(linkage, need) or _has_partner(linkage, load, need)):
        return NeedStatus(need, LibraryAvailability.REQUIRED, "warning")
    if need.is_delayed or (row and row.kind == "optional"):
        return NeedStatus(need, LibraryAvailability.OPTIONAL, "warning")
    return NeedStatus(
        need, LibraryAvailability.MISSING, "error" if load.relies_on(need.user) else "warning"
    )


def _off_path_status(
    linkage: Linkage, load: Load, need: Dependency, row: Library | None
) -> NeedStatus:
    """Judge a library that the loader gets only if it is loaded already, or told where it is."""
    if need.found and need.found.package != need.user.package:
        return NeedStatus(need, LibraryAvailability.SUPPLIED)
    adds_folders = need.user.linking.is_windows and any(f.opens for f in need.user.artifact.files)
    if adds_folders or (need.found and linkage.install.is_opened_by_name(need.found)):
        return NeedStatus(need, LibraryAvailability.PRELOADED)
    may_be_loaded = need.found in linkage.found_by_loader
    if may_be_loaded and not load.is_entry:
        return NeedStatus(need, LibraryAvailability.PRELOADED)
    # If the binary itself is off the path, the project relies on LD_LIBRARY_PATH.
    above = [each for each in load.needs if (*each.chain, each.found) == need.chain]
    is_self_contained = all(each.on_path for each in above)
    may_be_outside = row is not None and row.kind != "required"
    # Windows searches PATH too, except for the modules that Python imports.
    may_be_outside |= need.user.linking.is_windows and (
        need.is_delayed or not load.root.is_extension
    )
    breaks = load.relies_on(need.user) and is_self_contained and not may_be_loaded
    return NeedStatus(
        need, LibraryAvailability.OFF_PATH, "error" if breaks and not may_be_outside else "warning"
    )


def _is_installed_separately(linkage: Linkage, row: Library) -> bool:
    """Tell whether users install the library. A framework must be whole or wholly absent."""
    if row.kind != "framework":
        return row.kind == "shared"
    bundled = (each for each in linkage.install.binaries if not each.is_loose)
    return not any(linkage.libraries.find(each.name) is row for each in bundled)


def _is_likely_required(linkage: Linkage, need: Dependency) -> bool:
    """Tell whether a required package that was not given is likely to bring the library.

    The signs are a search path that leads into that package, and a name in common.
    """
    artifact = need.user.artifact
    if artifact.format == "deb" or any(file.path == _CONDA_INDEX for file in artifact.files):
        return True  # Debian and conda packages bundle nothing, and share one lib folder.
    if not (absent := linkage.install.absent_requirements(artifact)):
        return False
    namespaces = {_first_word(name) for name in absent}
    # The libraries of a framework are known, so a path into it is no sign of any other.
    searched = _searched_packages(need) - linkage.libraries.rows.keys()
    if any(_first_word(package) in namespaces for package in searched):
        return True
    words = {word.removeprefix("lib") for name in absent for word in name.split("-")}
    names = [need.name, *(searched & _foreign_packages(linkage, need))]
    return any(_is_named_after(name, word) for name in names for word in words)


def _has_partner(linkage: Linkage, load: Load, need: Dependency) -> bool:
    """Tell whether another package may bring a library, though no search path shows it.

    The signs are a plugin named after its host, and a requirement with an exact version. On Linux
    that must be the same project's, since it has to load the library first. The libraries of NVIDIA
    and the frameworks are known, so their packages bring no others.
    """
    artifact = need.user.artifact
    host, _, add_on = artifact.path.name.partition("-")[0].lower().partition("_")
    is_plugin = add_on and need.user.in_wheel and not load.is_entry
    if is_plugin and need.name.lower().startswith((host, f"lib{host}")):
        return True
    pinned = {_first_word(line) for line in artifact.requires if _PINNED.fullmatch(line)}
    absent = set(map(_first_word, linkage.install.absent_requirements(artifact)))
    partners = pinned & absent - {"nvidia", "cuda", *linkage.libraries.rows}
    return bool(partners) if need.user.linking.is_windows else host in partners


def _foreign_packages(linkage: Linkage, need: Dependency) -> set[str]:
    """Return the searched packages that the install lacks, and that a requirement may bring."""
    if not linkage.install.absent_requirements(need.user.artifact):
        return set()
    here = {_package(folder) for folder in linkage.install.folders}
    # auditwheel names a wheel's own folder of libraries after the wheel.
    own = need.user.artifact.path.name.partition("-")[0].lower()
    return {name for name in _searched_packages(need) - here if name.lower() != f"{own}.libs"}


def _searched_packages(need: Dependency) -> set[str]:
    """Return the packages on the search path, but for NVIDIA's, whose libraries are known."""
    return set(filter(None, map(_package, need.folders))) - {"nvidia"}


def _is_named_after(name: str, word: str) -> bool:
    stem = name.lower().removeprefix("lib")
    first_word = _first_word(stem)
    return (len(word) >= 3 and stem.startswith(word)) or (
        len(first_word) >= 4 and word.endswith(first_word)
    )


def _first_word(name: str) -> str:
    return re.split(r"[^a-z0-9]", name.lower())[0]


def _package(folder: str) -> str | None:
    """Return the top-level folder of site-packages that contains this one."""
    _, is_inside, rest = posixpath.normpath(folder).partition(f"{SITE_PACKAGES}/")
    return rest.split("/")[0] if is_inside else None


@dataclass(frozen=True)
class TreeLine:
    guides: str
    """The box-drawing characters before its name."""
    name: str
    remark: str
    severity: Severity | None
    """A root has the worst severity below it."""
    binary: InstalledBinary | None
    need: Dependency | None = None
    """None for a root."""


def dependency_tree(linkage: Linkage) -> list[TreeLine]:
    """Return the lines of each load's tree, broken loads first, without the system's libraries."""
    trees = [list(_tree(linkage, load)) for load in linkage.loads]
    trees.sort(key=lambda tree: _ROOT_ORDER.index(tree[0].severity))
    return [line for tree in trees for line in tree]


def _tree(linkage: Linkage, load: Load) -> Iterator[TreeLine]:
    def below(chain: tuple[InstalledBinary, ...], guides: str) -> Iterator[TreeLine]:
        needs = [need for need in load.needs_of[chain[-1]] if need.chain == chain]
        every = (_status(linkage, load, need) for need in needs)
        statuses = [each for each in every if each.availability is not LibraryAvailability.SYSTEM]
        for status in statuses:
            need, is_last = status.need, status is statuses[-1]
            remark = "" if need.on_path else status.availability.value
            joint, gap = ("└ ", "  ") if is_last else ("├ ", "│ ")
            yield TreeLine(guides + joint, need.name, remark, status.severity, need.found, need)
            if need.found:
                yield from below((*chain, need.found), guides + gap)

    root, lines = load.root, list(below((load.root,), ""))
    severities = {line.severity for line in lines} | {None}
    worst = min(severities, key=_ROOT_ORDER.index)
    yield TreeLine("", root.name, _role(load), worst, root)
    yield from lines


def _role(load: Load) -> str:
    if load.root.is_extension:
        return "Python extension"
    if load.root.linking.kind == "program":
        return "program"
    return "entry point" if load.is_entry else ""
