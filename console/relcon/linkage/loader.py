"""Simulate the dynamic loader's search in an install. The host's libraries are never used."""

import posixpath
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from relcon import activity
from relcon.errors import RelconError
from relcon.linkage.install import PREFIX, Install, InstalledBinary

_VERSIONED_SITE = re.compile(r"lib(64)?/python3\.\d+t?/(site|dist)-packages")
_PYTHONS_DLL_FOLDERS = (PREFIX, f"{PREFIX}/Library/bin")
"""Windows searches the folder of python.exe, and conda adds the other."""


@dataclass(frozen=True)
class Dependency:
    """One DT_NEEDED entry or imported DLL, and what the loader finds for it."""

    name: str
    chain: tuple[InstalledBinary, ...]
    """The binaries from the one that was opened to the one with this entry."""
    folders: tuple[str, ...]
    """Where the loader looks, before the host's own folders."""
    found: InstalledBinary | None
    on_path: bool
    """False if the install has it only where the loader does not look, or not at all."""

    @property
    def user(self) -> InstalledBinary:
        return self.chain[-1]

    @property
    def is_delayed(self) -> bool:
        return self.name in self.user.linking.delayed

    @property
    def trail(self) -> str:
        return " → ".join([*(binary.name for binary in self.chain), self.name])


@dataclass(frozen=True, eq=False)
class Load:
    """The libraries that opening one binary brings into a process."""

    root: InstalledBinary
    is_entry: bool
    """Whether the root is an entry point. If not, it may be a plugin that users never load."""
    needs_of: Mapping[InstalledBinary, Sequence[Dependency]]
    """Each binary that is loaded, in order, with its own dependencies."""
    folders_of: Mapping[InstalledBinary, tuple[str, ...]]
    """Where each binary's needs are looked for, and what it opens with `dlopen`."""

    @property
    def needs(self) -> Iterator[Dependency]:
        return (need for needs in self.needs_of.values() for need in needs)

    def absent_below(self, top: InstalledBinary) -> set[str]:
        """Return the libraries that `top` needs, directly or not, and that the install lacks."""
        seen, waiting, absent = {top}, [top], set()
        while waiting:
            for need in self.needs_of[waiting.pop()]:
                if not need.found:
                    absent.add(need.name)
                elif need.found not in seen:
                    seen.add(need.found)
                    waiting.append(need.found)
        return absent

    def relies_on(self, binary: InstalledBinary) -> bool:
        """Tell whether a fault in `binary` breaks an entry point or another binary."""
        return self.is_entry or binary is not self.root


def load_all(install: Install, entry_points: Sequence[str], *, is_one_artifact: bool) -> list[Load]:
    """Load each entry point, then each judged binary that no earlier load has reached."""
    binaries = install.judged("library", "program")
    for pattern in entry_points:
        if binaries and not any(binary.matches(pattern) for binary in binaries):
            raise RelconError(
                f"the entry point '{pattern}' matches no library or program",
                "Give a file name, a path in the artifact, or a glob.",
            )

    def is_entry(binary: InstalledBinary) -> bool:
        if any(map(binary.matches, entry_points)):
            return True
        if binary.is_loose and is_one_artifact:
            return False  # What it lacks may only have been left off the command line.
        # The programs in wheels are mostly tests and tools that the package never runs.
        return binary.is_extension or (binary.linking.kind == "program" and not binary.in_wheel)

    needed = {install.named(name, user) for user in binaries for name in user.linking.needed}
    loads: list[Load] = []
    reached: set[InstalledBinary] = set()
    for binary in sorted(binaries, key=lambda each: (not is_entry(each), each in needed)):
        activity.stop_if_cancelled()
        if is_entry(binary) or binary not in reached:
            loads.append(_load(install, binary, is_entry(binary)))
            reached.update(loads[-1].needs_of)
    return loads


def _load(install: Install, root: InstalledBinary, is_entry: bool) -> Load:
    """Load the dependencies breadth first, as glibc does, reusing each name that is loaded."""
    needs_of: dict[InstalledBinary, list[Dependency]] = {root: []}
    folders_of: dict[InstalledBinary, tuple[str, ...]] = {}
    loaded, fold = {root.linking.soname: root}, root.linking.fold
    given = _PYTHONS_DLL_FOLDERS if root.linking.is_windows and not root.is_loose else ()
    queue: deque[tuple[tuple[InstalledBinary, ...], str, tuple[str, ...]]] = deque()
    queue.append(((root,), root.place, given))
    while queue:
        chain, opened_as, inherited = queue.popleft()
        user, origin = chain[-1], posixpath.dirname(opened_as)
        # RPATH also serves what a binary loads. RUNPATH does not, and turns RPATH off.
        runpath = _expanded(user.linking.runpath, origin, user)
        rpath = inherited if runpath else _expanded(user.linking.rpath, origin, user) + inherited
        if user.linking.is_windows:  # It searches the folder of a DLL that it has found.
            rpath = tuple(dict.fromkeys((origin, *inherited)))
        folders = folders_of[user] = runpath or rpath
        needs = needs_of[user]
        for name in user.linking.needed:
            if fold(name) in loaded:
                needs.append(Dependency(name, chain, folders, loaded[fold(name)], on_path=True))
                continue
            searched = [f"{folder}/{name}" for folder in folders]
            paths = _expanded([name], origin, user) if "/" in name else searched
            path = next((path for path in paths if install.at(path, user)), None)
            found = install.at(path, user) if path else install.named(name, user)
            needs.append(Dependency(name, chain, folders, found, on_path=bool(path)))
            if found and found not in needs_of:
                needs_of[found] = []
                queue.append(((*chain, found), path or found.place, rpath))
            if found:
                loaded |= {fold(name): found, found.linking.soname: found}
    return Load(root, is_entry, needs_of, folders_of)


def _expanded(entries: Sequence[str], origin: str, user: InstalledBinary) -> tuple[str, ...]:
    """Expand `$ORIGIN` and `$LIB` in the entries of a search path."""
    if user.in_wheel:  # The install has one site-packages, for no Python in particular.
        entries = [_VERSIONED_SITE.sub("lib/python3/site-packages", entry) for entry in entries]
    paths = (re.sub(r"\$(ORIGIN\b|\{ORIGIN\})", lambda _: origin, entry) for entry in entries)
    variants = (
        re.sub(r"\$(LIB\b|\{LIB\})", lib, path) for path in paths for lib in ("lib64", "lib")
    )
    return tuple(dict.fromkeys(variants))
