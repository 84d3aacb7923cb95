"""Lay out a target's artifacts as one install, and simulate every load that can start in it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from relcon.artifacts.inspection import inspect
from relcon.artifacts.model import Inspection
from relcon.config.model import Target
from relcon.errors import RelconError
from relcon.linkage.install import Install, InstalledBinary
from relcon.linkage.libraries import Libraries
from relcon.linkage.loader import Dependency, Load, load_all
from relcon.project import Project
from relcon.text import counted


@dataclass(frozen=True, eq=False)
class Linkage:
    """An install, and what the loader does with it."""

    install: Install
    libraries: Libraries
    loads: Sequence[Load]
    """The loads of entry points come first."""

    @cached_property
    def loads_with(self) -> dict[InstalledBinary, list[Load]]:
        """The loads that reach each binary."""
        loads = defaultdict(list)
        for load in self.loads:
            for binary in load.needs_of:
                loads[binary].append(load)
        return dict(loads)

    def needs_of(self, binary: InstalledBinary) -> Sequence[Dependency]:
        """Return the binary's own dependencies, as the first load that reaches it finds them."""
        return self.loads_with[binary][0].needs_of[binary]

    def loaded_with(self, binary: InstalledBinary) -> list[InstalledBinary]:
        """Return the binaries that can share a process with this one, and so define its symbols."""
        loads = self.loads_with[binary]
        return list(dict.fromkeys(other for load in loads for other in load.needs_of))

    @cached_property
    def found_by_loader(self) -> set[InstalledBinary]:
        """The entry points, and the libraries that some binary finds on its own search path."""
        needs = (need for load in self.loads for need in load.needs)
        entries = {load.root for load in self.loads if load.is_entry}
        return entries | {need.found for need in needs if need.found and need.on_path}


def analyse(project: Project, target: Target, artifacts: Sequence[Inspection]) -> Linkage:
    """Simulate the loader on the artifacts, with the target's `libraries` as suppliers."""
    suppliers: list[Inspection] = []
    for pattern in target.libraries:
        if not (matches := project.matching(pattern)):
            raise RelconError(f"{pattern} matches nothing", "Correct the target's `libraries`.")
        suppliers += map(inspect, matches)
    is_one_artifact = len(artifacts) + len(suppliers) == 1
    followed: set[Path] = set()
    while True:  # Each round adds the files on disk that the last one led to.
        install = Install(artifacts, suppliers)
        loads = load_all(install, target.entry_points, is_one_artifact=is_one_artifact)
        if not (neighbours := _neighbours(loads) - followed):
            return Linkage(install, Libraries(project.facts), loads)
        followed |= neighbours
        suppliers += map(inspect, sorted(neighbours))


def why_unjudged(artifacts: Sequence[Inspection]) -> Iterator[str]:
    """Yield the reasons why some of the artifacts' binaries are left out of the analysis."""
    files = [file for artifact in artifacts for file in artifact.files if not file.linking]
    if windows := sum(file.kind == "dll" for file in files):
        yield f"linkage is not judged for {counted(windows, 'Windows object file')}"
    if others := sum(file.kind in ("library", "program") and bool(file.cpu) for file in files):
        yield (
            f"{counted(others, 'ELF file')} held only debug information, or code for a CPU "
            "that CUDA does not run on"
        )


def _neighbours(loads: Sequence[Load]) -> set[Path]:
    """Return the files on disk that `$ORIGIN` leads to, from binaries given as single files."""
    needs = (need for load in loads for need in load.needs if need.user.is_loose and not need.found)
    paths = (
        _on_disk(Path(posixpath.normpath(f"{folder}/{need.name}")), need.user)
        for need in needs
        for folder in need.folders
        if any(f"{folder}/".startswith(f"{posixpath.dirname(one.place)}/") for one in need.chain)
    )
    return set(filter(_is_binary, paths))


def _on_disk(path: Path, user: InstalledBinary) -> Path:
    """Return the path in the letter case that it has on disk, where the loader ignores case."""
    beside = path.parent.glob("*") if user.linking.is_windows else ()
    return next((each for each in beside if each.name.lower() == path.name.lower()), path)


def _is_binary(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(4).startswith((b"\x7fELF", b"MZ"))
    except OSError:
        return False
