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


class Availability(Enum):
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
    availability: Availability
    severity: Severity | None = None
    """None if there is nothing to report."""


def worst_statuses(linkage: Linkage) -> list[tuple[Dependency, NeedStatus]]:
    """Return each binary's dependencies, each with the worst status that it has in any load."""
    every = [(need, _status(linkage, load, need)) for load in linkage.loads for need in load.needs]
    worst: dict[tuple[InstalledBinary, str], tuple[Dependency, NeedStatus]] = {}
    for need, status in sorted(every, key=lambda each: _WORST_FIRST.index(each[1].severity)):
        worst.setdefault((need.user, need.name), (need, status))
    return list(worst.values())


def is_optional(linkage: Linkage, binary: InstalledBinary) -> bool:
    """Tell whether the binary is loaded only by tools, or by back ends that users opt in to."""

    def is_optional_load(load: Load) -> bool:
        rows = map(linkage.libraries.find, load.absent_below(load.root))
        is_tool = load.root.linking.kind == "program"
        return not load.is_entry and (is_tool or any(r and r.kind == "optional" for r in rows))

    return all(map(is_optional_load, linkage.loads_with[binary]))


def failing_dlopens(
    linkage: Linkage,
) -> Iterator[tuple[InstalledBinary, str, InstalledBinary | None]]:
    """Yield each known `dlopen` that will fail: the caller, the name, and the copy that it misses.

    The `opens` column of the fact table says which library opens which.
    """
    install = linkage.install
    for binary in install.judged("library"):
        name = binary.linking.fold(unhashed(binary.name))
        if binary.is_loose or not (row := linkage.libraries.find(name)):
            continue
        folders = linkage.loads_with[binary][0].folders_of[binary]
        for wanted in (glob for caller, glob in row.opens.items() if fnmatchcase(name, caller)):
            names = [one for one in install.by_name if fnmatchcase(one, wanted)]
            if any(install.at(f"{folder}/{one}", binary) for folder in folders for one in names):
                continue
            if not (found := install.named(names[0], binary) if names else None):
                yield binary, wanted, None
            elif found not in linkage.found_by_loader and not install.is_opened_by_python(found):
                yield binary, found.name, found


def _status(linkage: Linkage, load: Load, need: Dependency) -> NeedStatus:
    """Say where a needed library comes from, and how bad that is. docs/linkage.md has the table."""
    row = linkage.libraries.find(need.name)
    kind = row.kind if row else None
    if need.on_path:
        return NeedStatus(Availability.FOUND)
    if kind in ("system", "driver"):
        return NeedStatus(Availability.SYSTEM if kind == "system" else Availability.DRIVER)
    if need.found:
        return _off_path_status(linkage, load, need, need.found)
    beside = f"{posixpath.dirname(need.user.place)}/{need.name}"
    if need.user.is_loose and "/" not in need.name and os.path.lexists(beside):
        return NeedStatus(Availability.NOT_GIVEN)
    if row and _is_installed_separately(linkage, row):
        return NeedStatus(Availability.OUTSIDE, "note")
    if kind not in ("required", "framework"):
        if _is_likely_required(linkage, need):
            return NeedStatus(Availability.REQUIRED, "note")
        if _other_packages(linkage, need) or _has_companion(linkage, load, need):
            return NeedStatus(Availability.REQUIRED, "warning")
    if need.is_delayed or kind == "optional":
        return NeedStatus(Availability.OPTIONAL, "warning")
    return NeedStatus(Availability.MISSING, "error" if load.relies_on(need.user) else "warning")


def _off_path_status(
    linkage: Linkage, load: Load, need: Dependency, library: InstalledBinary
) -> NeedStatus:
    """Judge a library that the install has, but not where the loader looks."""
    user, row = need.user, linkage.libraries.find(need.name)
    if library.package != user.package:
        return NeedStatus(Availability.SUPPLIED)
    adds_folders = user.linking.is_windows and any(file.opens for file in user.artifact.files)
    if adds_folders or linkage.install.is_opened_by_python(library):
        return NeedStatus(Availability.PRELOADED)
    if library in linkage.found_by_loader:  # Something may load it first, and will for a plugin.
        unsure = NeedStatus(Availability.OFF_PATH, "warning")
        return unsure if load.is_entry else NeedStatus(Availability.PRELOADED)
    above = (each for each in load.needs if (*each.chain, each.found) == need.chain)
    may_load_anyway = (
        (row and row.kind != "required")  # The user's machine may have a copy.
        or not all(each.on_path for each in above)  # The project relies on LD_LIBRARY_PATH.
        # Windows searches PATH too, except for the modules that Python imports.
        or (user.linking.is_windows and (need.is_delayed or not load.root.is_extension))
    )
    breaks = load.relies_on(user) and not may_load_anyway
    return NeedStatus(Availability.OFF_PATH, "error" if breaks else "warning")


def _is_installed_separately(linkage: Linkage, row: Library) -> bool:
    """Tell whether users install the library. A framework counts only if none of it is bundled."""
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
    names = [need.name, *(searched & _other_packages(linkage, need))]
    return any(_is_named_after(name, word) for name in names for word in words)


def _has_companion(linkage: Linkage, load: Load, need: Dependency) -> bool:
    """Tell whether another package may bring a library, though no search path shows it.

    One sign is a plugin wheel named after its host, as `quartz-hip` is after `libquartz.so`. The
    other is a requirement with an exact version. On Linux that must be of the same project, since
    it has to load the library first. The libraries of NVIDIA and of the frameworks are all known,
    so their packages do not count.
    """
    artifact = need.user.artifact
    host, _, add_on = artifact.path.name.partition("-")[0].lower().partition("_")
    is_plugin = add_on and need.user.in_wheel and not load.is_entry
    if is_plugin and need.name.lower().startswith((host, f"lib{host}")):
        return True
    pinned = {_first_word(line) for line in artifact.requires if _PINNED.fullmatch(line)}
    absent = set(map(_first_word, linkage.install.absent_requirements(artifact)))
    companions = pinned & absent - {"nvidia", "cuda", *linkage.libraries.rows}
    return bool(companions) if need.user.linking.is_windows else host in companions


def _other_packages(linkage: Linkage, need: Dependency) -> set[str]:
    """Return the packages on the search path that were not given, but may be required."""
    if not linkage.install.absent_requirements(need.user.artifact):
        return set()
    here = {_package(folder) for folder in linkage.install.folders}
    # auditwheel names a wheel's own folder of libraries after the wheel.
    own = need.user.artifact.path.name.partition("-")[0].lower()
    return {name for name in _searched_packages(need) - here if name.lower() != f"{own}.libs"}


def _searched_packages(need: Dependency) -> set[str]:
    """Return the packages on the search path, except NVIDIA's, whose libraries are known."""
    return set(filter(None, map(_package, need.folders))) - {"nvidia"}


def _is_named_after(name: str, word: str) -> bool:
    """Tell whether the name of a library or a package resembles a word of a requirement."""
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
    """A line of the dependency tree that the Link pane shows."""

    guides: str
    """The box-drawing characters before its name."""
    name: str
    remark: str
    severity: Severity | None
    """A root has the worst error or warning below it."""
    binary: InstalledBinary | None
    need: Dependency | None = None
    """None for a root."""


def dependency_tree(linkage: Linkage) -> list[TreeLine]:
    """Return the lines of each load's tree, broken loads first, without the system's libraries."""
    trees = [_tree(linkage, load) for load in linkage.loads]
    trees.sort(key=lambda tree: _WORST_FIRST.index(tree[0].severity))
    return [line for tree in trees for line in tree]


def _tree(linkage: Linkage, load: Load) -> list[TreeLine]:
    def below(chain: tuple[InstalledBinary, ...], guides: str) -> Iterator[TreeLine]:
        needs = [need for need in load.needs_of[chain[-1]] if need.chain == chain]
        every = ((need, _status(linkage, load, need)) for need in needs)
        shown = [(need, one) for need, one in every if one.availability is not Availability.SYSTEM]
        for index, (need, (availability, severity)) in enumerate(shown, 1):
            remark = "" if need.on_path else availability.value
            joint, gap = ("└ ", "  ") if index == len(shown) else ("├ ", "│ ")
            yield TreeLine(guides + joint, need.name, remark, severity, need.found, need)
            if need.found:
                yield from below((*chain, need.found), guides + gap)

    lines = list(below((load.root,), ""))
    faults = (line.severity for line in lines if line.severity != "note")
    worst = min(faults, key=_WORST_FIRST.index, default=None)
    return [TreeLine("", load.root.name, _role(load), worst, load.root), *lines]


def _role(load: Load) -> str:
    if load.root.is_extension:
        return "Python extension"
    if load.root.linking.kind == "program":
        return "program"
    return "entry point" if load.is_entry else ""
