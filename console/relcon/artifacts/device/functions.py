"""The functions inside a fatbin entry: how large each is, and which kernels are stubs.

A stub is what remains of a kernel whose body is behind `#if __CUDA_ARCH__`: it returns, traps, or
prints and traps. It is recognised by being short and writing no global memory.
"""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from relcon.artifacts.archives.codecs import failing_as_damaged
from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device import fatbin, hip
from relcon.artifacts.device.fatbin import Entry
from relcon.artifacts.formats import elf
from relcon.errors import RelconError
from relcon.gpu.arch import GFX, LTO, PTX
from relcon.units import GIB, KIB, format_size

LARGEST_PAYLOAD = GIB

_ASSERT = "__assertfail"
_PRINTERS = frozenset({"vprintf", _ASSERT})

_CODE, _PARAMETERS = ".text.", ".nv.constant0."
_CUBIN_CONTENT = re.compile(rb"\0\.(text\.|nv\.global|nv\.constant)")
_CALL_EDGE, _SYMBOL_NAME = struct.Struct("<ii"), struct.Struct("<I20x")
_LONGEST_SASS_STUB = 8 * KIB
_LONGEST_KEPLER_STUB = 128


def _predicated(*opcodes: int) -> frozenset[int]:
    return frozenset(predicate << 12 | opcode for opcode in opcodes for predicate in range(16))


# From nvdisasm's listings. From sm_70 on, an opcode and its predicate are the low 16 bits of 128.
_STORES = _predicated(
    *(0x385, 0x985, 0x386, 0x986),  # ST, STG
    *(0x38A, 0x38B, 0x98A, 0x9A2, 0x3A8, 0x3A9, 0x9A3, 0x9A8),  # ATOM, ATOMG
    *(0x38E, 0x98E, 0x9A6),  # RED
    *(0x99D, 0xB9D, 0xF9D),  # SUST
    *(0x3B5, 0x3B6, 0x3BA, 0x3BB),  # Bulk copies and reductions
)
_CALLS = frozenset({0x7343, 0x7943})
_LANDMARKS = _STORES | _CALLS | _predicated(0x547, 0x947)  # BRA
# On sm_50 to sm_62 it is the high 16 bits of 64: ST, SUST, RED, ATOM, STG and ATOM.CAS.
_MAXWELL_STORES = frozenset().union(
    *(range(0xA000, 0xC000), range(0xEB20, 0xEB40), range(0xEBF8, 0xEC00)),
    *(range(0xED00, 0xEE00), range(0xEED8, 0xEEE0), range(0xEEF0, 0xEF00)),
)

_PTX_CONTENT = re.compile(rb"\.(entry|func|global|const)\b")
_PTX_FUNCTION = re.compile(rb"\n(?:\.(?:visible|weak) )?\.(entry|func)\s+(?:\([^)]*\)\s*)?([\w$]+)")
_PTX_STORE = re.compile(
    rb"\s(?:st\.(?!local|param|shared)(?![\w.]+\s+\[%SP)|atom\.|red\.|sust\.|sured\."
    rb"|multimem\.|wmma\.store|cp\.(?:reduce\.)?async\.bulk)"
)
_PTX_CALL = re.compile(rb"\scall(?:\.uni)?\s+(?:\([^)]*\),\s*)?([%\w$]+)")
_PTX_TRAPS = (b"\ntrap;", b"\n\ttrap;", b"__assertfail,")
_PTX_DEAD_CODE = re.compile(rb"\n\s*(?:trap;|__assertfail,).*?(?=\n\$?\w+:|\Z)", re.DOTALL)
_LONGEST_PTX_STUB = 64 * KIB
_AMD_SYMBOL = struct.Struct("<IB3xQQ")
_SHT_SYMTAB, _SHT_DYNSYM, _STT_FUNC = 2, 11, 2


class Module:
    """A decompressed entry. This base class stands for one that cannot be read."""

    def sizes(self) -> Counter[str]:
        """Return how many bytes each function takes, by mangled name."""
        return Counter()

    def kernels(self) -> dict[str, bool]:
        """Return for each kernel, by mangled name, whether it does any work."""
        return {name: self._works(name, set()) for name in self._kernel_names()}

    def _works(self, name: str, seen: set[str]) -> bool:
        if (callees := self._callees_if_idle(name)) is None:
            return True
        seen.add(name)
        return any(self._works(callee, seen) for callee in callees - _PRINTERS - seen)

    def _kernel_names(self) -> list[str]:
        return []

    def _callees_if_idle(self, name: str) -> set[str] | None:
        """Return what a function calls, or None if it stores or is defined elsewhere."""
        return None


class _Cubin(Module):
    def __init__(self, data: bytes, number: int) -> None:
        self._data, self._number = memoryview(data), number
        headers, names = elf.section_table(Blob.of(data))
        text = names.decode("ascii", errors="replace")
        self._sections = {
            text[at : text.find("\0", at)]: (start, start + size)
            for at, kind, _, start, size, _, _ in headers
            if size and kind not in elf.NO_CONTENT
        }

    def sizes(self) -> Counter[str]:
        """Give each function `.text.NAME`, and every other section whose name ends in `.NAME`."""
        names, sizes, position = set(self._named(_CODE)), Counter[str](), 0
        for name, (start, end) in sorted(self._sections.items(), key=lambda item: item[1]):
            # From sm_100 on, two sections can be views of the same bytes.
            if position < end <= len(self._data) and (owner := name.rpartition(".")[2]) in names:
                sizes[owner] += end - max(start, position)
                position = end
        return sizes

    def _kernel_names(self) -> list[str]:
        """List the functions with parameters or, failing those, all functions of a linked cubin."""
        return self._named(_PARAMETERS) or ([] if self._data[16] == 1 else self._named(_CODE))

    def _callees_if_idle(self, name: str) -> set[str] | None:
        code, callees = self._section(_CODE + name), self._call_graph.get(name, set())
        if not code or len(code) % 8:
            return None
        words = code.cast("H")
        if callees == {_ASSERT} and self._number >= 70:
            first = next((opcode for opcode in words[::8] if opcode in _LANDMARKS), None)
            if first in _CALLS:  # It fails an assertion before it does anything else.
                return callees
        if len(code) > (_LONGEST_SASS_STUB if self._number >= 50 else _LONGEST_KEPLER_STUB):
            return None
        # Stores tend to come last, so the search starts there.
        if self._number < 70:
            return callees if _MAXWELL_STORES.isdisjoint(words[::-4]) else None
        return callees if _STORES.isdisjoint(words[-8::-8]) else None

    @cached_property
    def _call_graph(self) -> Mapping[str, set[str]]:
        symbols, names = self._section(".symtab"), bytes(self._section(".strtab"))

        def name_of(index: int) -> str:
            [at] = _SYMBOL_NAME.unpack_from(symbols, index * _SYMBOL_NAME.size)
            return names[at : names.find(0, at)].decode(errors="replace")

        graph = defaultdict[str, set[str]](set)
        with failing_as_damaged(struct.error):
            for caller, callee in _CALL_EDGE.iter_unpack(self._section(".nv.callgraph")):
                if callee < -1:  # Tables of another meaning follow.
                    break
                if caller > 0:
                    graph[name_of(caller)].add(name_of(callee))
        return graph

    def _named(self, prefix: str) -> list[str]:
        return [name[len(prefix) :] for name in self._sections if name.startswith(prefix)]

    def _section(self, name: str) -> memoryview:
        start, end = self._sections.get(name, (0, 0))
        return self._data[start:end]


class _CodeObject(Module):
    """AMD's machine code. Its functions are measured, but not searched for stubs."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def sizes(self) -> Counter[str]:
        headers, _ = elf.section_table(Blob.of(self._data))
        functions = {}
        for _, kind, _, start, size, link, _ in headers:
            if kind in (_SHT_SYMTAB, _SHT_DYNSYM) and link < len(headers):
                table, strings = self._data[start : start + size], headers[link][3]
                whole = table[: len(table) - len(table) % _AMD_SYMBOL.size]
                for name, info, address, length in _AMD_SYMBOL.iter_unpack(whole):
                    if info & 15 == _STT_FUNC and 0 < length < len(self._data):
                        text = self._data[strings + name : self._data.find(0, strings + name)]
                        functions[address] = text.decode(errors="replace"), length
        return Counter(dict(functions.values()))


class _Ptx(Module):
    def __init__(self, text: bytes) -> None:
        self._text = text
        self._functions = {match[2].decode(): (match, end) for match, end in self._definitions()}

    def sizes(self) -> Counter[str]:
        return Counter({name: end - head.start() for name, (head, end) in self._functions.items()})

    def _definitions(self) -> Iterator[tuple[re.Match[bytes], int]]:
        """Yield the head of each function, and where its body ends."""
        text, heads, position = self._text, [], 0
        # Only heads and calls have a parenthesis, and finding one byte is far quicker than a regex.
        while (position := text.find(b"(", position) + 1) > 0:
            if head := _PTX_FUNCTION.match(text, text.rfind(b"\n", 0, position)):
                heads.append(head)
                position = text.find(b"\n", position) + 1 or len(text)
        limits = [*(head.start() for head in heads[1:]), len(text)]
        for head, limit in zip(heads, limits, strict=False):
            # A declaration has no body, and so no closing brace.
            if (end := text.rfind(b"\n}", head.end(), limit)) > 0:
                yield head, end + 2

    def _kernel_names(self) -> list[str]:
        return [name for name, (head, _) in self._functions.items() if head[1] == b"entry"]

    def _callees_if_idle(self, name: str) -> set[str] | None:
        if name not in self._functions:
            return None
        head, end = self._functions[name]
        text, start = self._text, head.end()
        branch = text.find(b" bra", start, end)
        if self._traps(start, end if branch < 0 else branch):
            return set()
        if end - start > _LONGEST_PTX_STUB:
            return None
        # Shortcut: most functions end with a store that no trap comes before.
        store = text.rfind(b"st.global", start, end)
        if store > 0 and not self._traps(max(text.rfind(b"\n$L_", start, store), start), store):
            return None
        body = text[start:end]
        if self._traps(start, end):
            body = _PTX_DEAD_CODE.sub(b"", body)
        if _PTX_STORE.search(body):
            return None
        return {callee.decode() for callee in _PTX_CALL.findall(body)}

    def _traps(self, start: int, end: int) -> bool:
        return any(self._text.find(trap, start, end) >= 0 for trap in _PTX_TRAPS)


def parse(entry: Entry, data: bytes) -> Module:
    """Read an entry's decompressed payload."""
    if entry.arch and entry.arch.kind == PTX:
        return _Ptx(data)
    if entry.arch and entry.arch.kind == GFX:
        return _CodeObject(data) if data[:4] == elf.MAGIC else Module()
    return _Cubin(data, entry.arch.number) if entry.arch and data[:4] == elf.MAGIC else Module()


def payload(blob: Blob, entry: Entry) -> bytes:
    """Return the entry's decompressed payload, or nothing where NVIDIA's encoding is private."""
    if not entry.arch or entry.arch.kind == LTO:
        return b""
    stored = entry.concat or entry
    expanded_size = (entry if entry.arch.kind == GFX else stored).expanded_size
    if max(stored.size, expanded_size) > LARGEST_PAYLOAD:
        raise RelconError(f"an entry is larger than the limit of {format_size(LARGEST_PAYLOAD)}")
    if entry.arch.kind == GFX:
        return hip.code_object(blob, entry)
    size = stored.compressed_size or stored.size - stored.header_size
    if stored.header_size + size > stored.size:
        raise Damaged("corrupt: its payload is larger than the entry")
    # Each cubin of a `--concat` entry reads the same bytes, so the spool must keep them.
    data = (blob.peek if entry.concat else blob.skim)(stored.offset + stored.header_size, size)
    if not stored.compressed_size:
        return data
    # The codecs are imported here since sizing needs neither.
    if stored.flags & fatbin.ZSTD:
        import zstandard

        with failing_as_damaged(zstandard.ZstdError):
            reader = zstandard.ZstdDecompressor().stream_reader(data)
            reader.seek(entry.concat_offset)
            return reader.read(entry.expanded_size)
    if stored.flags & fatbin.LZ4:
        import lz4.block

        with failing_as_damaged(lz4.block.LZ4BlockError):
            return bytes(lz4.block.decompress(data, entry.expanded_size))
    return b""


def is_hollow(blob: Blob, entry: Entry) -> bool:
    """Say whether the entry came from a source with no kernel and no device variable."""
    with suppress(RelconError):
        data = payload(blob, entry)
        if data.startswith(elf.MAGIC):
            return not _CUBIN_CONTENT.search(data)
        return b"\n.target " in data and not _PTX_CONTENT.search(data)
    return False
