"""The build files that a script's tools start from, as `cd src && make` does from src/Makefile."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from posixpath import join, normpath


@dataclass(frozen=True)
class _Tool:
    command: str
    files: str
    """Those that it reads without being told."""
    folder: str
    """An argument that may say where they are."""


_TOOLS = (
    _Tool(r"\bcmake\b", r"CMakeLists\.txt", r"(?:^| -S| -\w\S+|^ -B \S+) +(?!-)(\S+)"),
    _Tool(r"\bmake\b", r"(GNU)?[Mm]akefile", r" -C +(\S+)"),
    _Tool(r"\bmeson\b", r"meson\.build", r"^ setup \S+ +(?!-)(\S+)"),
    _Tool(
        r"pip3? (?:wheel|install(?=[^\n]*?(?<!\S)\.(?!\w)))|(?:-m|uv) build|cibuildwheel|setup\.py",
        r"setup\.py|pyproject\.toml|CMakeLists\.txt|meson\.build",
        r" (\S*/\S*)",
    ),
)
_STEP = re.compile(r"\n\s*- (?=[\w-]+:)")
_STARTS_IN = re.compile(r"""(?i)(?:working-?directory|package-dir): *["']?([^\s"']+)""")
_ARGUMENTS = r"(?>(?:\\\r?\n|\$\([^()\n]*\)|[^\n;&|)])*)"
_MOVE = (
    r"""(?P<subshell>\()?\b(?:cd|pushd|WORKDIR) +["']?(?P<to>[^\s;&"')]+)|(?P<back>\bpopd\b|\))"""
)
_INSTALLS = re.compile(rf"\binstall {_ARGUMENTS}\Z")
_CHECKOUT = re.compile(r"^.*\$[^/]*/|^/[^/]+/")
"""The start of a path that may stand for the root: a variable, or a container's folder."""


def is_opened(code: str, path: str) -> bool:
    """Tell whether a tool starts from this file. Any tool that runs may read the root's."""
    folder, _, name = path.rpartition("/")
    given = (_folders(code, tool) for tool in _TOOLS if re.fullmatch(tool.files, name))
    return any(folder in folders if folder else folders for folders in given)


@lru_cache(maxsize=1024)
def _folders(code: str, tool: _Tool) -> set[str]:
    """Return the folders in which a tool runs, and those that it may be given."""
    found = set()
    for step in _STEP.split(code):
        for here, run in _runs(step, tool):
            arguments = " " + " ".join(re.sub(r"""["'\\]""", "", run["arguments"]).split())
            given = (join(here, each) for each in (".", *re.findall(tool.folder, arguments)))
            is_installed = _INSTALLS.search(step, max(run.start() - 200, 0), run.start())
            found |= {"."} if is_installed else {_CHECKOUT.sub("", normpath(g)) for g in given}
    return found


def _runs(step: str, tool: _Tool) -> Iterator[tuple[str, re.Match[str]]]:
    """Yield each run of a tool, after the folder that the script has changed to."""
    folders, in_subshell = ["".join(_STARTS_IN.findall(step)[:1])], False
    for found in re.finditer(rf"{_MOVE}|(?:{tool.command})(?=(?P<arguments>{_ARGUMENTS}))", step):
        if found["to"] not in (None, "-"):
            folders.append(normpath(join(folders[-1], found["to"]))[-200:])
            in_subshell |= bool(found["subshell"])
        elif found["arguments"] is not None:
            yield folders[-1], found
        elif found["back"] != ")" or in_subshell:
            folders, in_subshell = folders[:-1] or folders, False
