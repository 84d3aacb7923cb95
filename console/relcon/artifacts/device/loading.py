"""Which sets of archs the driver chooses from when a binary runs."""

from collections import Counter

from relcon.artifacts.anatomy import Anatomy
from relcon.artifacts.archives.spool import SHORT_JUMP
from relcon.artifacts.blob import Blob
from relcon.artifacts.device.fatbin import (
    LINKED_WRAPPER,
    LOADED,
    PRELINK,
    WRAPPER_MAGIC,
    WRAPPERS,
    is_stock,
)
from relcon.artifacts.device.functions import is_hollow
from relcon.artifacts.formats.layout import UNSECTIONED
from relcon.gpu.arch import LTO, PTX, SASS, Arch
from relcon.gpu.coverage import runs
from relcon.gpu.gpus import Gpu

Sets = list[frozenset[Arch]]


def loadable(anatomy: Anatomy, blob: Blob) -> tuple[tuple[frozenset[Arch], int], ...]:
    """Return each set of archs that the driver chooses from, with its number of containers.

    The runtime registers each container of `.nv_fatbin`, so each must serve the GPU. Containers in
    other sections are the library's stock. They often hold one arch each, and the library picks
    among them at run time, so together they count as one set.
    """
    parts = anatomy.parts.items()
    stock = [one for name, part in parts if is_stock(name) for one in part.containers]
    loaded, hollow = _split_hollow(anatomy, (*LOADED, UNSECTIONED), blob)
    prelink, links = _split_hollow(anatomy, PRELINK, blob)[0], _count_links(anatomy, blob)
    if prelink:
        loaded = _with_inputs(loaded, prelink, links)
    else:
        # With -O, the compiler drops the unused wrapper of a link that has no inputs.
        wrappers = _count_wrappers(anatomy, blob, WRAPPER_MAGIC)
        lacks_one = 0 < wrappers == len(loaded) + len(hollow) - 1
        loaded = _without_emptied_links(loaded, hollow, links or int(lacks_one))
    if not (loaded and anatomy.layout.linked):
        loaded += prelink
    if pooled := frozenset[Arch]().union(*(container.archs for container in stock)):
        loaded.append(pooled)
    loaded += [b.archs for part in anatomy.parts.values() for b in part.bundles if b.entries]
    return tuple(Counter(loaded).items())


def _split_hollow(anatomy: Anatomy, sections: tuple[str, ...], blob: Blob) -> tuple[Sets, Sets]:
    """Return the archs of the sections' containers: those with code, and the hollow ones.

    A hollow container comes from a source with no kernel and no device variable.
    """
    judged: Sets = []
    hollow: Sets = []
    parts = (part for name, part in anatomy.parts.items() if name in sections)
    for container in (container for part in parts for container in part.containers):
        entries = container.entries
        small = entries and all((entry.concat or entry).size <= SHORT_JUMP for entry in entries)
        holds_nothing = small and all(is_hollow(blob, entry) for entry in entries)
        (hollow if holds_nothing else judged).append(container.archs)
    return judged, hollow


def _without_emptied_links(loaded: Sets, hollow: Sets, links: int) -> Sets:
    """Leave out the hollow containers that device links made and that pruning then emptied."""
    intact = sum(all(arch.kind != PTX for arch in archs) for archs in hollow)
    emptied = Counter({frozenset[Arch](): max(0, links - intact)})
    return list((Counter(loaded) - emptied).elements())


def _with_inputs(loaded: Sets, inputs: Sets, links: int) -> Sets:
    """Combine device-linked containers with their inputs, from whose PTX the driver JITs.

    The linked containers are taken to be those whose SASS is closest to the inputs'. An input that
    lacks an arch counts separately: nvlink only warns of it, and its kernels then fail there.
    """
    every = frozenset[Arch]().union(*inputs)
    ptx = _ptx(every)
    sass = every - ptx or frozenset[Arch]().union(*(a for a in loaded if not _ptx(a)))
    nearest = sorted(loaded, key=lambda archs: len(archs ^ sass))
    linked = [archs | ptx for archs in nearest[:links]]
    whole = frozenset[Arch]().union(*linked)
    # Where no input has all the linked SASS, it was cut from those that had it.
    if not any(whole - ptx <= archs for archs in inputs):
        inputs = [archs for archs in inputs if not archs.isdisjoint(whole - ptx)]
    usable = (_code_for_input(archs, whole) for archs in inputs if archs and linked)
    return [*linked, *(archs for archs in usable if archs != whole), *nearest[links:]]


def _code_for_input(source: frozenset[Arch], linked: frozenset[Arch]) -> frozenset[Arch]:
    """Return the archs of the linked code that hold one input's kernels."""
    if any(arch.kind == LTO for arch in source):
        return linked
    sass = (arch for arch in linked if arch.kind == SASS)
    return _ptx(source).union(arch for arch in sass if runs(source, Gpu(arch.number, "")) != "none")


def _ptx(archs: frozenset[Arch]) -> frozenset[Arch]:
    return frozenset(arch for arch in archs if arch.kind == PTX)


def _count_links(anatomy: Anatomy, blob: Blob) -> int:
    """Count the device links in the file. If it has inputs but no wrappers, assume one."""
    if not any(anatomy.parts[name].regions for name in WRAPPERS if name in anatomy.parts):
        return int(anatomy.layout.linked and any(name in anatomy.parts for name in PRELINK))
    return _count_wrappers(anatomy, blob, LINKED_WRAPPER)


def _count_wrappers(anatomy: Anatomy, blob: Blob, mark: bytes) -> int:
    regions = (r for name in WRAPPERS if name in anatomy.parts for r in anatomy.parts[name].regions)
    return sum(blob.peek(start, end - start).count(mark) for start, end, _ in regions)
