"""Plan the linker script that moves device code out of the span that 32-bit relocations cross."""

import posixpath
import re
from dataclasses import dataclass

from relcon.buildfiles.source import Source
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, FileEdit, Splice
from relcon.errors import RelconError

DEFAULT_PATH = "nv_fatbin.ld"

SCRIPT = """\
/* Puts CUDA device code after all host code and data. Host code reaches it only through 64-bit
   pointers, so there it takes none of the 2 GiB that 32-bit relocations can cross.
   For GNU ld and lld, with -T. gold and mold do not read INSERT. */
SECTIONS
{
  .nv_fatbin : { *(.nv_fatbin) }
  __nv_relfatbin : { *(__nv_relfatbin) }
}
INSERT AFTER .bss;
"""

_CMAKE_FILES = ("CMakeLists.txt", "*/CMakeLists.txt")
_BUILD_FILES = (*_CMAKE_FILES, "*.cmake", "*Presets.json", "*.sh", "*.toml", "*setup.py")
_OTHER_LINKER = re.compile(r"(fuse-ld=|LINKER_TYPE\W+)(gold|mold)", re.IGNORECASE)
_PLAIN_PATH = re.compile(r"[\w./+-]+")


@dataclass(frozen=True)
class ScriptPlan:
    change: Change
    """Empty if all is in place already."""
    path: str
    wired_in: str | None
    """The CMake file that passes the script to the linker; None if that is left to the user."""
    why_not_wired: str = ""


def link_flags(path: str) -> dict[str, str]:
    """Return the flags that pass the script, for each way of linking."""
    return {
        "g++, clang++": f"-Wl,-T,{path}",
        "nvcc": f"-Xlinker -T -Xlinker {path}",
        "CMake": _cmake_call("TARGET", path),
    }


def plan_script(tree: Worktree, path: str = DEFAULT_PATH, library: str | None = None) -> ScriptPlan:
    """Plan to write the script, and to add it to `library`: a CMake target or its output file."""
    existing = tree.read(path)
    if existing and existing.text.split() != SCRIPT.split():
        raise RelconError(f"{path} exists and holds something else", "Choose another name with -o.")
    edits = [] if existing else [FileEdit(path, None, SCRIPT.encode())]
    summary = "Move device code out of the 2 GiB relocation reach"
    try:
        source, splices = _add_to_cmake(tree, path, library)
    except _CannotEdit as why:
        return ScriptPlan(Change(summary, tuple(edits)), path, None, str(why))
    edits += [source.edited(splices)] if splices else []
    return ScriptPlan(Change(summary, tuple(edits)), path, source.path)


class _CannotEdit(Exception):
    """Why the link line is left alone."""


def _add_to_cmake(tree: Worktree, path: str, library: str | None) -> tuple[Source, list[Splice]]:
    """Return the CMake file that makes the library, and the edit that passes it the script."""
    if not library:
        raise _CannotEdit("no library was named")
    if not _PLAIN_PATH.fullmatch(path) or path.startswith(("/", "../")):
        raise _CannotEdit(f"{path} is outside the project, or would need quoting")
    for source in tree.search(["fuse-ld", "linker_type"], _BUILD_FILES):
        if other := _OTHER_LINKER.search(source.text):
            linker = other[2].lower()
            raise _CannotEdit(f"{source.path} may link with {linker}, which cannot read it")
    stem = posixpath.basename(library).partition(".so")[0].partition(".cpython")[0]
    names = "|".join(map(re.escape, {stem, stem.removeprefix("lib")}))
    # The whole call, alone on its lines, with no quoted or nested parenthesis to mistake.
    call = re.compile(
        rf"^([ \t]*)(?i:add_library)\s*\(\s*({names})\s+(?:SHARED|MODULE)\b(?!\s+IMPORTED)"
        r"(?>(?:[^()#]|#[^\n]*\n)*)\)[ \t]*(?:#[^\r\n]*)?(\r?\n|\Z)",
        re.MULTILINE,
    )
    sources = tree.search(["add_library"], _CMAKE_FILES)
    calls = [(source, match) for source in sources for match in call.finditer(source.text)]
    if len(calls) != 1:
        raise _CannotEdit(f"{'several' if calls else 'no'} add_library calls make {library} SHARED")
    [(source, match)] = calls
    indent, target, line_end = match.groups()
    relative = posixpath.relpath(f"/{path}", f"/{posixpath.dirname(source.path)}")
    line = _cmake_call(target, relative)
    if line in source.text:
        return source, []
    text = f"{indent}{line}{line_end}" if line_end else f"\n{indent}{line}\n"
    return source, [Splice(match.end(), match.end(), text)]


def _cmake_call(target: str, path: str) -> str:
    """Return the CMake call that passes the script, on Linux only and not to the device link."""
    script = path if path.startswith("/") else f"${{CMAKE_CURRENT_SOURCE_DIR}}/{path}"
    option = f"$<$<PLATFORM_ID:Linux>:$<HOST_LINK:LINKER:-T,{script}>>"
    return f'target_link_options({target} PRIVATE "{option}")'
