"""Describing one member of an artifact: its bytes by section and arch, and how it links."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from relcon.artifacts.anatomy import Part, dissect
from relcon.artifacts.archives.member import Member
from relcon.artifacts.blob import CHUNK, Blob
from relcon.artifacts.device.fatbin import LZ4, ZSTD, Entry, is_stock
from relcon.artifacts.device.functions import payload
from relcon.artifacts.device.kernels import KernelReader
from relcon.artifacts.device.loading import loadable
from relcon.artifacts.formats import elf, elf_linking, pe_linking
from relcon.artifacts.model import Code, ContainerGroup, File, Section, Tally, grouped, packed_sum
from relcon.artifacts.wheel import read_headers
from relcon.errors import RelconError
from relcon.gpu.arch import PTX, SASS
from relcon.gpu.drivers import Origin, Storage
from relcon.units import MIB

_LOADING_CALLS = (b"DLL(", b"LoadLibrary", b"load_lib", b"dlopen", b"dll_dir", b"DllDirectory")
_NAME_IN_STRING = re.compile(rb"""(?<=["'/])[\w*+-]+(?:\.so|\{|(?=["']))""")

_LARGEST_SAMPLE = 32 * MIB
_ABI_VERSION, _E_VERSION = 8, 20
_TOOLKIT_NOTE = re.compile(rb"Cuda compilation tools, release (\d\d?)\.(\d\d?),")
_CODECS: dict[int, Storage] = {LZ4: "lz4", ZSTD: "zstd"}


def describe(member: Member, content: Blob, *, kernels: bool, stubs: bool = False) -> File:
    """Describe a member. The caller adds its packed size and checksum once it is read in full."""
    name, size = member.name, member.size
    if member.link_target is not None:
        return File(name, "link", size, None, link_target=member.link_target)
    code = _CodeReader(member, content, kernels=kernels, stubs=stubs)
    if not (anatomy := dissect(name, content, code.visit)):
        headers, opens = read_headers(name, content), _names_loaded(name, content)
        return File(name, "data", size, None, headers=headers, opens=opens)
    content.peek(size - 1, 1)  # Packed sizes are known only as far as the member has been read.
    sections = tuple(code.section(*named) for named in anatomy.parts.items())
    linking = (pe_linking if anatomy.layout.kind == "dll" else elf_linking).read_linking(content)
    return File(
        name,
        anatomy.layout.kind,
        size,
        packed_size=None,
        cpu=anatomy.layout.cpu,
        sections=sections,
        loadable=loadable(anatomy, content),
        linking=linking,
        container_groups=tuple(code.container_groups(anatomy.parts)),
        kernel_groups=code.kernels.groups(anatomy.containers) if stubs else (),
        cuda_major=linking.cuda_major if linking else None,
    )


def _names_loaded(name: str, content: Blob) -> tuple[str, ...]:
    """If this is Python code that loads libraries, return its calls and the names it quotes."""
    source = content.peek(0, CHUNK) if name.endswith((".py", ".pth")) else b""
    calls = [call for call in _LOADING_CALLS if call in source]
    found = {*calls, *_NAME_IN_STRING.findall(source)} if calls else ()
    return tuple(sorted(word.decode() for word in found))


class _CodeReader:
    """Adds up the device code of one binary."""

    def __init__(self, member: Member, content: Blob, *, kernels: bool, stubs: bool) -> None:
        self.kernels = KernelReader(content, sizes=kernels)
        self._wants_kernels, self._wants_stubs = kernels, stubs
        self._cost = cache(member.cost)  # Each entry counts in its section and in its group.
        # Reading through a part keeps the bytes in the spool, where the kernel reader needs them.
        self._blob = content.part(0, content.size, "it")
        self._origins: dict[tuple[object, ...], Origin] = {}

    def visit(self, entry: Entry) -> None:
        """Read what is needed from the entry's payload, before the stream moves past it."""
        self._origin(entry)
        if self._wants_stubs:
            self.kernels.read(entry)

    def section(self, name: str, part: Part) -> Section:
        entries, bare = part.entries, part.bare_cubins
        unknown = grouped((entry for entry in entries if not entry.arch), lambda entry: entry.name)
        return Section(
            name,
            sum(end - start for start, end, _ in part.regions),
            packed_sum(self._cost(start, end) for start, end, _ in part.regions),
            self._codes(entries),
            self._codes(bare),
            tuple(Tally(kind, *self._totals(group)) for kind, group in unknown.items()),
            self.kernels.sizes(entries, self._cost) if self._wants_kernels else (),
            self.kernels.sizes(bare, self._cost) if self._wants_kernels else (),
        )

    def container_groups(self, parts: dict[str, Part]) -> Iterator[ContainerGroup]:
        every = ((one, is_stock(name)) for name, part in parts.items() for one in part.containers)
        for (archs, stock), group in grouped(every, lambda pair: (pair[0].archs, pair[1])).items():
            entries = (entry for container, _ in group for entry in container.entries)
            yield ContainerGroup(archs, len(group), self._codes(entries), stock)

    def _codes(self, entries: Iterable[Entry]) -> tuple[Code, ...]:
        """Add up the entries of each known arch."""
        codes = (
            Code(
                arch,
                *self._totals(group),
                uncompressed_size=sum(entry.size for entry in group if not entry.compressed_size),
                debug_size=sum(entry.size for entry in group if entry.debug),
                origin=Origin.newest(map(self._origin, group)),
            )
            for group in grouped(entries, lambda entry: entry.name).values()
            if (arch := group[0].arch)
        )
        return tuple(sorted(codes, key=lambda code: code.arch))

    def _totals(self, entries: list[Entry]) -> tuple[int, int, int | None]:
        packed = packed_sum(self._cost(entry.offset, entry.end) for entry in entries)
        return len(entries), sum(entry.size for entry in entries), packed

    def _origin(self, entry: Entry) -> Origin:
        """Return which toolkit wrote the entry, and how it is stored.

        That takes decompressing, so one cubin stands for all entries with the same kind of header.
        """
        stored = entry.concat or entry
        is_small = max(stored.size, stored.expanded_size) <= _LARGEST_SAMPLE
        key = entry.name, stored.flags, entry.version, bool(entry.concat), is_small
        if key not in self._origins:
            kind = entry.arch and entry.arch.kind
            storage = [codec for flag, codec in _CODECS.items() if stored.flags & flag]
            self._origins[key] = Origin(
                cuda=self._toolkit(entry) if kind == SASS and is_small else (),
                ptx=entry.version if kind == PTX and any(entry.version) else (),
                storage=frozenset([*storage, "concat"] if entry.concat else storage),
            )
        return self._origins[key]

    def _toolkit(self, entry: Entry) -> tuple[int, ...]:
        with suppress(RelconError):
            cubin = payload(self._blob, entry)
            if cubin.startswith(elf.MAGIC) and len(cubin) > _E_VERSION:
                if cubin[_ABI_VERSION] == 7 and cubin[_E_VERSION] > 1:
                    return divmod(cubin[_E_VERSION], 10)
                if note := _TOOLKIT_NOTE.search(cubin):
                    return int(note[1]), int(note[2])
        return ()
