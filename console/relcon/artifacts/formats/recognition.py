"""Recognising a binary by its first bytes, and noticing a file that is not what its name says."""

import re
from collections.abc import Callable

from relcon.artifacts.blob import Blob, Damaged
from relcon.artifacts.device import fatbin, hip
from relcon.artifacts.formats import ar, elf, pe
from relcon.artifacts.formats.layout import FileLayout, tile

HEAD = 4096
"""How many bytes are needed to recognise a file."""

_TEST_FOLDER = re.compile(r"(?i)(^|/)(tests?|testing|examples?|samples?)/")
_LIBRARY_NAME = re.compile(
    r"(\.so(\.\d+)*|\.dll|\.pyd|\.cubin|\.fatbin|\.hsaco|(^|/)lib[^/]*\.a)$", re.IGNORECASE
)
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--)", re.IGNORECASE)
# Sound files that have a library's name, but are not a format that relcon reads.
_FOREIGN = re.compile(
    rb"""[\xce\xcf]\xfa\xed\xfe | \xca\xfe\xba[\xbe\xbf]  # Mach-O
    | \x01[\xdf\xf7] | <bigaf>  # AIX
    | \0asm | BC\xc0\xde | !<thin>
    | [^\0]*\b(GROUP|INPUT)\s*\(  # A linker script.
    | [\w./+-]+\.(so(\.\d+)*|a)\s*\Z  # A symlink that a zip tool stored as text.
    """,
    re.VERBOSE,
)


def reader_for(name: str, head: bytes) -> Callable[[Blob], FileLayout] | None:
    """Return the function that reads the file's layout, or None if it cannot hold device code."""
    if head.startswith(elf.MAGIC):
        return elf.layout
    if head.startswith(ar.MAGIC):
        return ar.layout
    if head.startswith(fatbin.MAGIC) or hip.is_bundle(head):
        return lambda blob: FileLayout("fatbin", None, tile((), blob.size))
    if name.lower().endswith(".ptx") and b"\0" not in head[:-1] and not _TEST_FOLDER.search(name):
        return lambda blob: FileLayout("cubin", None, tile((), blob.size))
    promised = _LIBRARY_NAME.search(name)
    if pe.is_image(head) or (promised and head.startswith(pe.MAGIC)):
        return pe.layout
    if name.lower().endswith((".obj", ".o")) and pe.is_object(head):
        return pe.layout
    if promised and not _FOREIGN.match(head):
        raise wrong_content(head, "a library")
    return None


def wrong_content(head: bytes, expected: str) -> Damaged:
    """Return the error for a file that is not what was expected, naming the usual causes."""
    if not head:
        return Damaged(f"it is empty, not {expected}")
    if head.startswith(b"version https://git-lfs"):
        return Damaged(f"it is a Git LFS pointer, not {expected}", "Run `git lfs pull`.")
    if _HTML.match(head):
        return Damaged(f"it is an HTML page, not {expected}", "Its download may have failed.")
    return Damaged(f"it is not {expected} that relcon can read, or its start is corrupt")
