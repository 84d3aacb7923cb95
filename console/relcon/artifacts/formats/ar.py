"""Static libraries, in the GNU, BSD and Windows flavours of ar."""

import struct
from collections.abc import Iterator

from relcon.artifacts.blob import Blob, Damaged, naming
from relcon.artifacts.formats import elf, pe
from relcon.artifacts.formats.layout import UNSECTIONED, FileLayout, Region, tile

MAGIC = b"!<arch>\n"

_HEADER = struct.Struct("16s32x10s2s")
_INDEXES = ("/", "//", "/SYM64/", "/<ECSYMBOLS>/", "__.SYMDEF", "__.SYMDEF SORTED")


def members(blob: Blob) -> Iterator[Region]:
    """Yield where each member's content lies, except for the indexes."""
    offset, long_names, last_indexed = len(MAGIC), b"", 0
    while offset < blob.size:
        field, digits, mark = blob.unpack(_HEADER, offset, "a member's header")
        if mark != b"`\n" or not digits.strip().isdigit():
            raise Damaged(f"corrupt: the archive member at byte {offset:,} has an invalid header")
        name = field.rstrip().decode("ascii", errors="replace")
        start = offset + _HEADER.size
        content = blob.part(start, int(digits), "a member")
        if name == "//":
            long_names = content.peek(0, content.size).replace(b"\0", b"\n")
        elif name == "/" and offset == len(MAGIC):
            last_indexed = _last_indexed(content)
        name, skipped = _full_name(name, content, long_names)
        if name not in _INDEXES:
            yield Region(start + skipped, start + content.size, name.removesuffix("/"))
        offset = start + content.size + content.size % 2
    # Only the index reveals that a library was truncated between two members.
    if last_indexed:
        blob.require(last_indexed, _HEADER.size, "the last member's header")


def layout(blob: Blob) -> FileLayout:
    regions, cpus = [], set()
    for offset, end, name in members(blob):
        content = blob.part(offset, end - offset, name)
        head = content.peek(0, 64)
        if not (head.startswith(elf.MAGIC) or pe.is_object(head)):
            regions.append(Region(offset, end, UNSECTIONED))
            continue
        with naming(name):
            inner = (elf if head.startswith(elf.MAGIC) else pe).layout(content)
        regions += [
            Region(offset + part.start, offset + part.end, part.name) for part in inner.regions
        ]
        cpus.add(inner.cpu)
    cpus.discard(None)
    return FileLayout("static", cpus.pop() if len(cpus) == 1 else None, tile(regions, blob.size))


def _full_name(name: str, content: Blob, long_names: bytes) -> tuple[str, int]:
    """Return the member's name, and how many bytes of its content the name takes."""
    if name.startswith("#1/") and name[3:].isdigit():
        spelled = content.read(0, int(name[3:]), "a member's name")
        return spelled.rstrip(b"\0").decode(errors="replace"), len(spelled)
    if name.startswith("/") and name[1:].isdigit():
        at = int(name[1:])
        return long_names[at : long_names.find(b"\n", at)].decode(errors="replace"), 0
    return name, 0


def _last_indexed(index: Blob) -> int:
    count = int.from_bytes(index.peek(0, 4))
    return int.from_bytes(index.read(4 * count, 4, "the symbol index")) if count else 0
