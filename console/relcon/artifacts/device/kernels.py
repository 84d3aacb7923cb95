"""Device code by kernel: the size of each, and the archs in which it is missing or a stub."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Sequence

from relcon import activity
from relcon.artifacts.archives.member import Cost
from relcon.artifacts.blob import Blob, Damaged, naming
from relcon.artifacts.device.fatbin import Container, Entry
from relcon.artifacts.device.functions import Module, parse, payload
from relcon.artifacts.model import Kernel, Tally, totals
from relcon.artifacts.symbols import demangle
from relcon.gpu.arch import LTO, Arch
from relcon.gpu.impact import KernelGroup


class KernelReader:
    """Reads the entries of one binary, one at a time, and keeps what it finds by their offset."""

    def __init__(self, blob: Blob, *, sizes: bool) -> None:
        self._blob, self._wants_sizes = blob, sizes
        self._kernels: dict[int, tuple[list[str], list[str]]] = {}
        """The names of an entry's working kernels, and of its stubs."""
        self._sizes: dict[int, dict[str, int]] = {}

    def read(self, entry: Entry) -> None:
        activity.stop_if_cancelled()
        try:
            with naming(f"the {entry.name} entry at byte {entry.offset:,}"):
                module = parse(entry, data := payload(self._blob, entry))
                kernels = module.kernels()
        except Damaged:
            if self._wants_sizes:
                raise
            module, data, kernels = Module(), b"", {}  # An unreadable entry has no working kernel.
        # Interning saves memory, since every arch repeats the same long names.
        self._kernels[entry.offset] = (
            [sys.intern(name) for name, works in kernels.items() if works],
            [sys.intern(name) for name, works in kernels.items() if not works],
        )
        if self._wants_sizes:
            stored, sizes = entry.size - entry.header_size, module.sizes().items()
            self._sizes[entry.offset] = {sys.intern(n): s * stored // len(data) for n, s in sizes}

    def groups(self, containers: Iterable[Container]) -> tuple[KernelGroup, ...]:
        """Group the kernels by their container's archs, and by those that lack a working copy."""
        groups = defaultdict[tuple[frozenset[Arch], frozenset[Arch]], set[str]](set)
        for container in containers:
            names, archs, working = set[str](), container.archs, defaultdict[Arch, set[str]](set)
            for entry in container.entries:
                if entry.arch and entry.arch.kind != LTO:
                    real, stubs = self._kernels[entry.offset]
                    working[entry.arch].update(real)
                    names.update(real, stubs)
            if everywhere := names.intersection(*working.values()):
                groups[archs, frozenset()] |= everywhere
            for name in sorted(names - everywhere):
                groups[archs, frozenset(a for a in working if name not in working[a])].add(name)
        return tuple(KernelGroup(*key, tuple(sorted(names))) for key, names in groups.items())

    def sizes(self, entries: Sequence[Entry], cost: Cost) -> tuple[Kernel, ...]:
        """Return each kernel and device function, with the stored bytes that it takes in each arch.

        A compressed entry is divided in proportion to its decompressed bytes. So the kernels, plus
        the bytes that are in no kernel, add up to the device code.
        """
        found = defaultdict[str, dict[str, Tally]](dict)
        for entry in entries:
            if entry.offset not in self._sizes:  # The scan does not visit bare cubins.
                self.read(entry)
            packed, arch = cost(entry.offset, entry.end), entry.name
            for name, size in self._sizes.pop(entry.offset).items():
                new = Tally(arch, 1, size, None if packed is None else packed * size // entry.size)
                old = found[name].get(arch)
                found[name][arch] = Tally(arch, *totals([old, new])) if old else new
        return tuple(Kernel(demangle(name), (*found.pop(name).values(),)) for name in list(found))
