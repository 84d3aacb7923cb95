"""Which of an artifact's device code is the project's own, and which files are alternatives."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import PurePosixPath

from relcon.artifacts.device.fatbin import is_stock
from relcon.artifacts.model import File, Inspection
from relcon.config.records import Record
from relcon.gpu.arch import SASS, Arch
from relcon.gpu.coverage import candidates, serves
from relcon.gpu.facts import Facts
from relcon.gpu.gpus import Gpu, known_gpus
from relcon.text import matches_glob

_TOOLKIT_IN_PATH = re.compile(r"(?<![a-z])(?:cu|cuda|rocm)[-_]?(\d{2,3}|\d\d?[._]\d)(?!\d)")
# This matches folders only. Files that are named for archs may be parts of one whole.
_ARCH_IN_PATH = re.compile(r"(?<![a-z])sm_?(\d{2,3}[af]?)(?=/)")


class VendorLibrary(Record):
    files: tuple[str, ...]


def own_files(
    facts: Facts, inspection: Inspection, listed: Collection[Arch] = ()
) -> tuple[File, ...]:
    """Return the files that a rebuild with another arch list would change, without vendors' code.

    `listed` is the current list. If some files match it, the others were built with another list
    and are left out. If none does, the artifact is older than the list, and all of them count.
    A project with no container is judged by its bare code, taken as one set of archs.
    """
    files = list(_not_bundled(facts, inspection))
    if not (own := [file for file in files if file.archs]):
        bare = frozenset(arch for file in files for arch in file.bare_cubins)
        return tuple(replace(file, loadable=((bare, 1),)) for file in files if file.bare_cubins)
    numbers = {arch.number for arch in listed}

    def is_listed(archs: frozenset[Arch]) -> bool:
        return all(arch.number in numbers for arch in archs)

    def matches_list(file: File) -> bool:
        fitting = sum(count for archs, count in file.loadable if is_listed(archs))
        exact = any({arch.number for arch in archs} == numbers for archs in file.containers)
        return exact or 2 * fitting >= sum(file.containers.values())

    # Containers with other archs came from a prebuilt static library, and a rebuild keeps them.
    matching = [
        replace(f, container_groups=tuple(g for g in f.container_groups if is_listed(g.archs)))
        for f in own
        if listed and matches_list(f)
    ]
    return tuple(matching or own)


def variants(inspection: Inspection, gpu: Gpu | None = None) -> list[Inspection]:
    """Split an artifact that holds builds for several toolkits or archs into one for each.

    A user loads only one of `libx_cuda118.so` and `libx_cuda128.so`, or of `sm70/` and `sm75/`.
    If a per-arch folder is meant for `gpu`, the others are left out.
    """
    found = []
    for each in _alternatives(inspection, _TOOLKIT_IN_PATH).values() or [inspection]:
        folders = arch_folders(each)
        meant = candidates(frozenset(folders), gpu)[:1] if gpu else ()
        found += [folders[arch] for arch in meant or folders] or [each]
    return found


def arch_folders(inspection: Inspection) -> dict[Arch, Inspection]:
    """Return the artifact as each per-arch folder sees it, by the archs that it is meant for."""
    folders = dict[Arch, Inspection]()
    for name, folder in _alternatives(inspection, _ARCH_IN_PATH).items():
        number = int(name.rstrip("af"))
        archs = [arch for arch in folder.archs if arch.number == number]
        if not any(arch.kind == SASS for arch in archs):  # Its GPUs still look here first.
            archs.append(Arch(SASS, number))
        folders |= dict.fromkeys(archs, folder)
    return folders


def _alternatives(inspection: Inspection, pattern: re.Pattern[str]) -> dict[str, Inspection]:
    """Split the binaries where two paths are the same except for what `pattern` matches.

    Other files with the same start of path go with them. Files without a match go with all.
    """
    binaries = inspection.binaries
    matches = {file.path: found for file in binaries for found in pattern.finditer(file.path)}
    twins = Counter(pattern.sub("*", path) for path in matches)
    starts = {path: path[: found.end()] for path, found in matches.items()}
    forks = {starts[path] for path in matches if twins[pattern.sub("*", path)] > 1}
    names = {path: found[1] for path, found in matches.items() if starts[path] in forks}
    return {
        one: replace(inspection, files=tuple(f for f in binaries if names.get(f.path, one) == one))
        for one in sorted(set(names.values()))
    }


def unusable_archs(facts: Facts, inspection: Inspection) -> frozenset[Arch]:
    """Return the SASS for GPUs that are built into Arm systems, if the artifact is for x86-64."""
    if inspection.cpu != "x86_64":
        return frozenset()
    anywhere, here = known_gpus(facts), known_gpus(facts, inspection.cpu)
    return frozenset(
        arch
        for arch in inspection.archs
        if arch.kind == SASS
        and any(serves(arch, gpu) for gpu in anywhere)
        and not any(serves(arch, gpu) for gpu in here)
    )


def stock_archs(file: File) -> frozenset[Arch]:
    """Return the archs of the file's stock, if that holds different containers for each arch."""
    stock = {group.archs for group in file.container_groups if group.is_stock}
    return frozenset[Arch]().union(*stock) if len(stock) > 1 else frozenset()


def vendor_of(facts: Facts, file: File) -> str | None:
    """Return the vendor library, such as `cublas`, that the file's name identifies."""
    return _vendor_at(facts, file.path)


@functools.lru_cache(4096)  # It is called for each GPU, in each wheel of a release.
def _vendor_at(facts: Facts, path: str) -> str | None:
    name, rows = _name(path), facts.table("vendor-libraries", VendorLibrary).items()
    return next((key for key, one in rows if any(matches_glob(name, p) for p in one.files)), None)


def is_bundled(facts: Facts, inspection: Inspection, file: File) -> bool:
    """Say whether the file is another project's library."""
    artifact = inspection.path.name.lower()
    if vendor := vendor_of(facts, file):
        return vendor not in artifact
    # auditwheel and delvewheel copy libraries into NAME.libs/, the project's own among them.
    grafted = ".libs/" in file.path
    return grafted and re.split("[-_.]", _name(file.path))[0] not in re.split("[-_.]", artifact)


def _not_bundled(facts: Facts, inspection: Inspection) -> Iterator[File]:
    for file in inspection.binaries:
        if (file.archs or file.bare_cubins) and not is_bundled(facts, inspection, file):
            yield file if vendor_of(facts, file) else _without_stock(file)


def _name(path: str) -> str:
    return PurePosixPath(path).name.lower().removeprefix("lib")


def _without_stock(file: File) -> File:
    """Return the file without its stock, which came from a vendor's static library."""
    if not (stock := stock_archs(file)):
        return file
    return replace(
        file,
        sections=tuple(replace(s, codes=()) if is_stock(s.name) else s for s in file.sections),
        loadable=tuple((Counter(file.containers) - Counter([stock])).items()),
        container_groups=tuple(group for group in file.container_groups if not group.is_stock),
    )
