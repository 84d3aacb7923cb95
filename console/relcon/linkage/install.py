"""Lay out several artifacts as they would be installed."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path

from relcon.artifacts.linking import Linking
from relcon.artifacts.model import NESTED, File, Inspection
from relcon.artifacts.wheel import Wheel, normal_name

PREFIX = "/<prefix>"
SITE_PACKAGES = f"{PREFIX}/lib/python3/site-packages"

_MOST_SYMLINKS = 40
_WHEEL_DATA = re.compile(r"[^/]+\.data/(\w+)/(.+)")
_WHEEL_SCHEME = {"data": PREFIX, "scripts": f"{PREFIX}/bin"}


@dataclass(frozen=True, eq=False)
class InstalledBinary:
    """A library, program, object or static archive, at its place in the install."""

    artifact: Inspection
    file: File
    linking: Linking
    place: str
    """Its absolute path in the install."""
    judged: bool
    """False if it only supplies libraries to the artifacts being checked."""

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def name(self) -> str:
        return posixpath.basename(self.place)

    @property
    def in_wheel(self) -> bool:
        return _is_in_wheel(self.artifact, self.file)

    @property
    def package(self) -> tuple[Path, str]:
        """The artifact that holds it, and the archive inside that, if any."""
        return self.artifact.path, self.path.rpartition(NESTED)[0]

    @property
    def is_loose(self) -> bool:
        """Whether it was given as a single file, so that its neighbours may have been left out."""
        return self.artifact.format == "file"

    @cached_property
    def is_extension(self) -> bool:
        """Whether it is a Python module, or is named like one."""
        is_tagged = re.search(r"\.((cpython-[^.]+|abi3|pypy[^.]+)\.so|pyd)$", self.name)
        return bool(is_tagged) or self.is_importable

    @cached_property
    def is_importable(self) -> bool:
        """Whether it exports the function with which Python starts a module of its name."""
        entry = f"\nPyInit_{self.name.partition('.')[0]}\n"
        return any(entry in f"\n{group.lines}\n" for group in self.linking.exports)

    @cached_property
    def exports(self) -> dict[str, frozenset[str]]:
        """Its symbols by version."""
        return {group.version: frozenset(group.names) for group in self.linking.exports}

    @cached_property
    def cxx11_exports(self) -> str:
        """The symbols that use the C++11 ABI, one a line."""
        names = (name for names in self.exports.values() for name in names)
        return "\n".join(sorted(name for name in names if "cxx11" in name))

    def defines(self, symbols: set[str], version: str = "") -> set[str]:
        """Return those of the symbols that it defines. An empty version matches any other."""
        versions = [own for own in self.exports if not version or own in (version, "")]
        return set[str]().union(*(symbols & self.exports[own] for own in versions))

    def rpath_to(self, other: "InstalledBinary") -> str:
        """Return the search path entry with which it would find the other binary."""
        way = posixpath.relpath(posixpath.dirname(other.place), posixpath.dirname(self.place))
        return "$ORIGIN" if way == "." else f"$ORIGIN/{way}"

    def matches(self, pattern: str) -> bool:
        return fnmatchcase(self.place, pattern) or fnmatchcase(self.place, f"*/{pattern}")


class Install:
    """Wheels share a site-packages, archives share a prefix, and the rest stays where it is."""

    def __init__(self, artifacts: Sequence[Inspection], suppliers: Sequence[Inspection] = ()):
        self.artifacts = (*artifacts, *suppliers)
        self.binaries: list[InstalledBinary] = []
        self._files: dict[str, list[InstalledBinary]] = defaultdict(list)
        self._symlinks: dict[str, str] = {}
        self._real_path = cache(self._resolved)
        for order, artifact in enumerate(self.artifacts):
            for file in artifact.files:
                # pip writes a wheel's symlinks as small text files.
                if file.link_target and not _is_in_wheel(artifact, file):
                    self._symlinks[_place(artifact, file)] = file.link_target
                elif file.linking:
                    place, judged = _place(artifact, file), order < len(artifacts)
                    binary = InstalledBinary(artifact, file, file.linking, place, judged)
                    self.binaries.append(binary)
                    self._files[file.linking.fold(place)].append(binary)
        self.folders = {posixpath.dirname(binary.place) for binary in self.binaries}

    def judged(self, *kinds: str) -> list[InstalledBinary]:
        """Return the binaries of these kinds in the artifacts being checked."""
        return [each for each in self.binaries if each.judged and each.linking.kind in kinds]

    def of(self, wheel: Wheel) -> list[InstalledBinary]:
        """Return the wheel's libraries and programs."""
        package = wheel.artifact.path, wheel.holder
        return [each for each in self.judged("library", "program") if each.package == package]

    def is_opened_by_python(self, library: InstalledBinary) -> bool:
        """Tell whether Python code in the library's artifact opens it, as with `ctypes.CDLL`."""
        # The code may name it in full, by a glob, or by a format string such as `lib{name}.so`.
        stem = library.name.partition(".so")[0]
        return any(
            stem in names
            or ("lib{" in names and stem.removeprefix("lib") in names)
            or any(name.endswith(".so") and fnmatchcase(f"{stem}.so", name) for name in names)
            or any(re.fullmatch(r"lib.+\{", name) and stem.startswith(name[:-1]) for name in names)
            for names in (file.opens for file in library.artifact.files)
        )

    def absent_requirements(self, wheel: Inspection) -> set[str]:
        """Return the distributions that the wheel requires and that were not given."""
        given = {normal_name(each.path.name.partition("-")[0]) for each in self.artifacts}
        return set(map(normal_name, wheel.requires)) - given

    def at(self, path: str, user: InstalledBinary) -> InstalledBinary | None:
        """Return the library that `user` gets by opening a path."""
        return _best(self._files.get(user.linking.fold(self._real_path(path)), []), user)

    def named(self, soname: str, user: InstalledBinary) -> InstalledBinary | None:
        """Return a library with that file name or soname that `user` can load, wherever it is."""
        return _best(self.by_name.get(user.linking.fold(soname), []), user)

    @cached_property
    def by_name(self) -> dict[str, list[InstalledBinary]]:
        """The libraries under each file name, soname and symlink name that they go by."""
        found = defaultdict(list)
        for binary in (each for each in self.binaries if each.linking.kind == "library"):
            for name in filter(None, (binary.name, binary.linking.soname)):
                found[binary.linking.fold(name)].append(binary)
        for symlink in self._symlinks:
            for binary in self._files.get(self._resolved(symlink), []):
                found[posixpath.basename(symlink)].append(binary)
        return found

    def _resolved(self, path: str) -> str:
        """Follow the symlinks that the archives hold, like `realpath`."""
        if not path.startswith("/"):
            return ""  # It depends on the user's working directory.
        resolved, parts, hops = "/", path.split("/"), 0
        while parts and hops <= _MOST_SYMLINKS:
            step = posixpath.normpath(posixpath.join(resolved, parts.pop(0)))
            if target := self._symlinks.get(step):
                resolved = "/" if target.startswith("/") else resolved
                parts, hops = target.split("/") + parts, hops + 1
            else:
                resolved = step
        return resolved


def display_path(place: str) -> str:
    """Return a path in the install without its made-up prefix."""
    place = posixpath.normpath(place).replace(SITE_PACKAGES, "site-packages", 1)
    return "." if place == PREFIX else place.removeprefix(f"{PREFIX}/")


def _is_in_wheel(artifact: Inspection, file: File) -> bool:
    return (file.path.rpartition(NESTED)[0] or artifact.path.name).lower().endswith(".whl")


def _place(artifact: Inspection, file: File) -> str:
    if artifact.format == "file":
        return posixpath.abspath(artifact.path)
    if _is_in_wheel(artifact, file):
        member = file.path.rpartition(NESTED)[2]
        data = _WHEEL_DATA.fullmatch(member)
        scheme, path = data.groups() if data else ("", member)
        return posixpath.normpath(f"{_WHEEL_SCHEME.get(scheme, SITE_PACKAGES)}/{path}")
    root = artifact.path.resolve() if artifact.format == "folder" else PREFIX
    return posixpath.normpath(f"{root}/{file.path.replace(NESTED, '/')}")


def _best(candidates: Sequence[InstalledBinary], user: InstalledBinary) -> InstalledBinary | None:
    """Return a library for the user's CPU, from the user's own package if there is one."""
    libraries = (each for each in candidates if each.linking.kind == "library")
    usable = (each for each in libraries if each.linking.machine == user.linking.machine)
    return min(usable, key=lambda each: each.package != user.package, default=None)
