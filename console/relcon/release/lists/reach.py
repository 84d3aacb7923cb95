"""Which build files a job's commands get to: by name, through a build tool, or through a file."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from posixpath import join, normpath

from relcon.archlists.model import ArchList, names_in
from relcon.archlists.scan import scan
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.flow import Place
from relcon.buildfiles.languages import flow_of
from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.source import Unparsable, is_aside, is_workflow
from relcon.buildfiles.syntax import Include, Run
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.matrix.calls import files_reached, uncommented

_TOOLS = {
    r"\bcmake\b": (r"CMakeLists\.txt", r"\S+"),
    r"\bmake\b": (r"(GNU)?[Mm]akefile", r"(?<=-C )\S+"),
    r"\bmeson\b": (r"meson\.build", r"\S+"),
    r"pip3? (?:wheel|install(?=[^\n]*?(?<!\S)\.(?!\w)))|(?:-m|uv) build|cibuildwheel|setup\.py": (
        r"setup\.py|pyproject\.toml|CMakeLists\.txt|meson\.build",
        r"\S+",
    ),
}
"""For each build tool: the files that it reads unasked, and which arguments may be their folder."""
_STEP = re.compile(r"\n\s*- (?=[\w-]+:)")
_ARGUMENTS = r"(?:\\\r?\n|[^\n;&|])*"
_INSTALLS = re.compile(rf"\binstall {_ARGUMENTS}\Z")
_CHANGES_FOLDER = re.compile(r"""\b(?:cd|pushd|WORKDIR) +["']?([^\s;&"']+)""")
_STARTS_IN = re.compile(r"""(?i)(?:working-?directory|package-dir): *["']?([^\s"']+)""")
_DEFINES = re.compile(r"""-D ?(\w+)(?::\w+)?=["']?([\w.]+)""")
_CUDA_IS_ON = re.compile(r"((USE|WITH|ENABLE|BUILD)_CUDA|CUDA(Toolkit)?_FOUND|CMAKE_CUDA_COMPILER)")
_SUBDIRECTORY = re.compile(r"""(?i)add_subdirectory\s*\(\s*"?(?:\$\{\w+\}/)?([\w./-]+)""")
_ARCH_FLAG = r"gencode|generate-code|compute_|sm_"
_EDIT_IN_PLACE = re.compile(
    r"""\b(?:sed|perl)\b[^\n;&|]*? -(?:[a-zE]*i|-in-place)"""
    r"""(?:"[^"]*"|'[^']*'|\\\r?\n|[^\n;&|])*"""
)


def builds_with(tree: Worktree, commands: Text, arch_list: ArchList, build: Environment) -> bool:
    """Tell whether these commands, or a script that they run, read a list's file.

    Below the root, a list counts only if nothing else may give its variable a value.
    """
    path = arch_list.path
    if _is_named(tree, commands, path) or ("/" not in path and _is_opened(tree, commands, path)):
        return True
    if is_aside(path) or not _is_reached(tree, commands, path, build):
        return False
    names = {site.name for site in arch_list.sites if site.name}
    others = (site for site in scan(tree).sites if site.role and site.path != path)
    is_set_elsewhere = arch_list.is_a_default and any(site.name in names for site in others)
    return not is_set_elsewhere and not any(f"{name}=" in _code(tree, commands) for name in names)


def rewrites(tree: Worktree, commands: Text, arch_list: ArchList) -> bool:
    """Tell whether the commands edit a list's file first, so that they build with another list."""
    names = [site.name for site in arch_list.sites if site.name and not site.among_flags]
    for edit in _edits_in_place(tree, commands):
        files = (re.sub(r"^(\$\S*?/|\.+/)*", "/", word.strip("\"'")) for word in edit.split())
        is_of_archs = re.search("|".join([_ARCH_FLAG, *map(re.escape, names)]), edit)
        if is_of_archs and f"/{arch_list.path}".endswith(tuple(files)):
            return True
    return False


def _is_reached(tree: Worktree, commands: Text, path: str, build: Environment) -> bool:
    if _is_opened(tree, commands, path):
        return True
    takers = (p for p in _reading_in(tree, path) if _is_sure(p, build, _code(tree, commands)))
    return any(_is_reached(tree, commands, each.statement.at.path, build) for each in takers)


@lru_cache(maxsize=4096)
def _is_named(tree: Worktree, commands: Text, path: str) -> bool:
    is_spelled = re.search(rf"(?<![\w-]){re.escape(path)}(?![\w.-])", _code(tree, commands))
    return bool(is_spelled) or any(script.path == path for script in _scripts(tree, commands))


@lru_cache(maxsize=4096)
def _is_opened(tree: Worktree, commands: Text, path: str) -> bool:
    """Tell whether a build tool starts from this file, at the root or in a folder it is given."""
    code, (folder, _, name) = _code(tree, commands), path.rpartition("/")
    tools = [tool for tool, (files, _) in _TOOLS.items() if re.fullmatch(files, name)]
    given = [each for tool in tools for each in _folders(code, tool)]
    return any(not folder or f"/{each}".endswith(f"/{folder}") for each in given)


@lru_cache(maxsize=1024)
def _folders(code: str, tool: str) -> list[str]:
    """Return the folders in which a tool runs, and those that it may be given."""
    found: list[str] = []
    for step in _STEP.split(code):
        for run in re.finditer(f"(?:{tool})(?=({_ARGUMENTS}))", step):
            moves = _CHANGES_FOLDER.findall(step, 0, run.start())
            here = join("", *_STARTS_IN.findall(step), *moves)
            is_run = not _INSTALLS.search(step[: run.start()][-500:])
            given = re.findall(_TOOLS[tool][1], re.sub("[\"']", "", run[1])) if is_run else []
            found += (normpath(join(here, each)) for each in (".", *given))
    return found


@lru_cache(maxsize=4096)
def _reading_in(tree: Worktree, path: str) -> list[Place]:
    """Return the statements that bring a file in, from the CMake or Make files at or above it."""
    name = "CMakeLists.txt" if path.endswith((".cmake", "CMakeLists.txt")) else "Makefile"
    found: list[Place] = []
    for other in {str(folder / name) for folder in PurePosixPath(path).parents} - {path}:
        with suppress(OSError, Unparsable):
            places = flow_of(source).places if (source := tree.read(other)) else []
            found += (place for place in places if _brings_in(place, path))
    return found


def _brings_in(place: Place, path: str) -> bool:
    at = place.statement.at
    if isinstance(place.statement, Include):
        tail = "/" + re.sub(r'^.*[})]/|^(\.+/)+|"', "", at.text)
        return f"/{path}".endswith((tail, f"{tail}.cmake"))
    added = _SUBDIRECTORY.match(at.text) if isinstance(place.statement, Run) else None
    return bool(added and normpath(f"{at.path}/../{added[1]}/CMakeLists.txt") == path)


def _is_sure(place: Place, build: Environment, code: str) -> bool:
    """Tell whether a statement runs, with CUDA on and the options that the commands give."""
    jumps = flow_of(place.statement.at.source).jumps_out_of(place.scopes[-1])
    returns = [jump for jump in jumps if jump.order < place.order]
    names = names_in(test for each in (place, *returns) for test in each.conditions)
    options = dict.fromkeys(filter(_CUDA_IS_ON.fullmatch, names), "ON")
    build = replace(build, overrides=options | dict(_DEFINES.findall(code)))
    is_skipped = any(jump.runs(build) is not False for jump in returns)
    return place.runs(build) is True and not (place.function or is_skipped)


@lru_cache(maxsize=4096)
def _edits_in_place(tree: Worktree, commands: Text) -> list[str]:
    return _EDIT_IN_PLACE.findall(_code(tree, commands))


@lru_cache(maxsize=256)
def _code(tree: Worktree, commands: Text) -> str:
    """Return the commands, with the scripts that they run."""
    return "\n".join(map(uncommented, [commands, *_scripts(tree, commands)]))


@lru_cache(maxsize=256)
def _scripts(tree: Worktree, commands: Text) -> list[Text]:
    return list(map(Text.at, files_reached(tree, [commands], only=_is_script)))


def _is_script(path: str) -> bool:
    return not (is_workflow(path) or is_dockerfile(path) or path.endswith((".toml", ".json")))
