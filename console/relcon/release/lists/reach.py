"""Which build files a job's commands get to: by name, through a build tool, or through a file."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePosixPath
from posixpath import normpath

from relcon.archlists.model import ArchList
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.evaluator import decide
from relcon.buildfiles.expressions import Undecided
from relcon.buildfiles.flow import Place
from relcon.buildfiles.languages import flow_of
from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.source import Unparsable, is_aside, is_workflow
from relcon.buildfiles.syntax import Include
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.matrix.calls import files_reached, uncommented

_TOOLS = {
    r"\bcmake\b": r"CMakeLists\.txt",
    r"\bmake\b": r"(GNU)?[Mm]akefile",
    r"\bmeson\b": r"meson\.build",
    r"pip3? wheel|pip3? install [^\n]*?(?<!\S)\.(?!\w)|-m build|uv build|cibuildwheel|setup\.py": (
        r"setup\.py|pyproject\.toml|CMakeLists\.txt|meson\.build"
    ),
}
"""The files that a command reads without naming them, in the folder that it is given."""
_TAKES_A_FOLDER = re.compile(
    r"(?i)(?:\b(?:cd|pushd|workdir|working-?directory:|package-dir:|cmake|make|meson|cibuildwheel)"
    r"|pip3? (?:wheel|install)|(?:-m|uv) build)[ \t]((?:\\\r?\n|[^\n;&|])*)"
)
_SUBDIRECTORY = re.compile(r"""(?i)add_subdirectory\s*\(\s*"?(?:\$\{\w+\}/)?([\w./-]+)""")
_ARCH_FLAG = r"gencode|generate-code|compute_|sm_"
_EDIT_IN_PLACE = re.compile(
    r"""\b(?:sed|perl)\b[^\n;&|]*? -(?:[a-zE]*i|-in-place)"""
    r"""(?:"[^"]*"|'[^']*'|\\\r?\n|[^\n;&|])*"""
)


def builds_with(tree: Worktree, commands: Text, arch_list: ArchList, build: Environment) -> bool:
    """Tell whether these commands, or a script that they run, read a list's file.

    Below the root, a list does not count if the commands give its variable a value of their own.
    """
    path = arch_list.path
    if _is_named(tree, commands, path) or ("/" not in path and _is_opened(tree, commands, path)):
        return True
    if is_aside(path) or not _is_reached(tree, commands, path, build):
        return False
    return not any(
        f"{site.name}=" in _code(tree, commands) for site in arch_list.sites if site.name
    )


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
    takers = (p.statement.at.path for p in _reading_in(tree, path) if _runs_with_cuda(p, build))
    return _is_opened(tree, commands, path) or any(
        _is_reached(tree, commands, taker, build) for taker in takers
    )


@lru_cache(maxsize=4096)
def _is_named(tree: Worktree, commands: Text, path: str) -> bool:
    is_spelled = re.search(rf"(?<![\w-]){re.escape(path)}(?![\w.-])", _code(tree, commands))
    return bool(is_spelled) or any(script.path == path for script in _scripts(tree, commands))


@lru_cache(maxsize=4096)
def _is_opened(tree: Worktree, commands: Text, path: str) -> bool:
    """Tell whether a build tool starts from this file, at the root or in a folder it is given."""
    code, (folder, _, name) = _code(tree, commands), path.rpartition("/")
    if not any(re.fullmatch(files, name) and re.search(t, code) for t, files in _TOOLS.items()):
        return False
    given = re.compile(rf"""(?<![^\s"'/=]){re.escape(folder)}/?(?![^\s"'])""")
    return not folder or any(map(given.search, _TAKES_A_FOLDER.findall(code)))


@lru_cache(maxsize=4096)
def _reading_in(tree: Worktree, path: str) -> list[Place]:
    """Return the statements that bring a file in, from the CMake and Make files at or above it."""
    folders = PurePosixPath(path).parents
    above = (str(folder / name) for folder in folders for name in ("CMakeLists.txt", "Makefile"))
    found: list[Place] = []
    for other in (each for each in above if each != path):
        with suppress(OSError, Unparsable):
            places = flow_of(source).places if (source := tree.read(other)) else []
            found += (place for place in places if _brings_in(place, path))
    return found


def _brings_in(place: Place, path: str) -> bool:
    at, file = place.statement.at, PurePosixPath(path)
    if isinstance(place.statement, Include):
        return PurePosixPath(at.text.strip('"')).name in (file.name, file.stem)
    added = _SUBDIRECTORY.match(at.text)
    return bool(added and normpath(f"{at.path}/../{added[1]}/CMakeLists.txt") == path)


def _runs_with_cuda(place: Place, build: Environment) -> bool:
    """Tell whether a statement runs in a build, given only that CUDA is switched on."""
    verdicts = (decide(guard, build) for guard in place.conditions)
    return all(
        each.question.is_switch if isinstance(each, Undecided) else each for each in verdicts
    )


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
