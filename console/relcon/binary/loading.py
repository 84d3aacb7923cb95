"""Which sets of archs the driver chooses from when a binary runs."""

from collections import Counter

from relcon.binary.anatomy import LOADED, PRELINK, WRAPPERS, Anatomy
from relcon.binary.archives.spool import SHORT_JUMP
from relcon.binary.blob import Blob
from relcon.binary.fatbin import Container
from relcon.binary.formats.layout import UNSECTIONED
from relcon.binary.payloads import is_hollow
from relcon.cuda.arch import PTX, Arch

_LINKED_WRAPPER = b"\xb1\x43\x62\x46\x02\0\0\0"
"""The magic and version of the record that registers a device-linked container."""


def loadable(anatomy: Anatomy, blob: Blob) -> tuple[tuple[frozenset[Arch], int], ...]:
    """Each set, and how many containers hold it.

    The runtime registers each container of `.nv_fatbin`, so each must serve a GPU. Containers in
    other sections are a library's own stock of kernels, often one arch apiece, from which it
    picks at run time: together they are one set.
    """
    loaded: list[frozenset[Arch]] = []
    prelink: list[frozenset[Arch]] = []
    stock: list[frozenset[Arch]] = []
    for name, part in anatomy.parts.items():
        role = loaded if name in (*LOADED, UNSECTIONED) else prelink if name in PRELINK else stock
        role += [c.archs for c in part.containers if role is stock or _is_judged(c, blob)]
    if prelink and loaded:
        loaded = _with_prelink_ptx(loaded, frozenset().union(*prelink), _links(anatomy, blob))
    if not (loaded and anatomy.layout.linked):
        loaded += prelink
    if pooled := frozenset[Arch]().union(*stock):
        loaded.append(pooled)
    return tuple(Counter(loaded).items())


def _is_judged(container: Container, blob: Blob) -> bool:
    """Not if it holds only unknown kinds, or no device code that a GPU could miss."""
    if not container.archs:
        return not container.entries
    return not all(
        entry.size <= SHORT_JUMP and is_hollow(blob, entry) for entry in container.entries
    )


def _with_prelink_ptx(
    loaded: list[frozenset[Arch]], prelink: frozenset[Arch], links: int
) -> list[frozenset[Arch]]:
    """A device link keeps only SASS, and the driver JITs from the PTX of its inputs.

    The linked containers are taken to be those nearest to the inputs' SASS.
    """
    ptx = frozenset(arch for arch in prelink if arch.kind == PTX)
    nearest = sorted(loaded, key=lambda archs: len(archs ^ (prelink - ptx)))
    return [archs | ptx for archs in nearest[:links]] + nearest[links:]


def _links(anatomy: Anatomy, blob: Blob) -> int:
    regions = [r for name in WRAPPERS if name in anatomy.parts for r in anatomy.parts[name].regions]
    found = sum(blob.peek(start, end - start).count(_LINKED_WRAPPER) for start, end, _ in regions)
    return found if regions else int(anatomy.layout.linked)
