"""Which build files a job's commands get to: by name, through a build tool, or through a file."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import PurePosixPath
from posixpath import normpath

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
from relcon.release.lists.tools import is_opened

_DEFINES = re.compile(r"""-D ?(\w*(?i:cuda|gpu)\w*)(?::\w+)?=["']?([\w.]+)""")
_CUDA_IS_ON = re.compile(r"((USE|WITH|ENABLE|BUILD)_CUDA|CUDA(Toolkit)?_FOUND|CMAKE_CUDA_COMPILER)")
_SUBDIRECTORY = re.compile(r"""(?i)add_subdirectory\s*\(\s*"?(?:\$\{\w+\}/)?([\w./-]+)""")
_ARCH_FLAG = r"gencode|generate-code|compute_|sm_"
_EDIT_IN_PLACE = re.compile(
    r"""\b(?:sed|perl)\b[^\n;&|]*? -(?:[a-zE]*i|-in-place)"""
    r"""(?:"[^"]*"|'[^']*'|\\\r?\n|[^\n;&|])*"""
)


def builds_with(tree: Worktree, commands: Text, arch_list: ArchList, build: Environment) -> bool:
    """Tell whether these commands, or a script that they run, read a list's file.

    A default does not count if the commands set its variable. Below the root, a list counts only
    if nothing else may give its variable a value.
    """
    path, code = arch_list.path, _code(tree, commands)
    names = {site.name for site in arch_list.sites if site.name}
    if _is_named(tree, commands, path):
        return True
    if "/" not in path and is_opened(code, path):
        return not (arch_list.is_a_default and any(_gives(tree, commands, n) for n in names))
    if is_aside(path) or not _is_reached(tree, code, path, build):
        return False
    others = (site for site in scan(tree).sites if site.role and site.path != path)
    is_set_elsewhere = arch_list.is_a_default and any(site.name in names for site in others)
    return not is_set_elsewhere and not any(f"{name}=" in code for name in names)


def rewrites(tree: Worktree, commands: Text, arch_list: ArchList) -> bool:
    """Tell whether the commands edit a list's file first, so that they build with another list."""
    names = [site.name for site in arch_list.sites if site.name and not site.among_flags]
    for edit in _edits_in_place(tree, commands):
        files = (re.sub(r"^(\$\S*?/|\.+/)*", "/", word.strip("\"'")) for word in edit.split())
        is_of_archs = re.search("|".join([_ARCH_FLAG, *map(re.escape, names)]), edit)
        if is_of_archs and f"/{arch_list.path}".endswith(tuple(files)):
            return True
    return False


def _gives(tree: Worktree, commands: Text, name: str) -> bool:
    """Tell whether the commands give a variable a value, and do not only pass it on."""
    texts = [commands, *_scripts(tree, commands)]
    if re.search(rf"""(-D|\b){re.escape(name)}(:\w+)?=["']?(\w|\$\{{\{{)""", _code(tree, commands)):
        return True
    values = (
        (at, text) for text in texts for at in _values_by_name(tree).get((text.path, name), ())
    )
    return any(text.start <= at.start <= text.end for at, text in values)


@lru_cache(maxsize=4)
def _values_by_name(tree: Worktree) -> dict[tuple[str, str], list[Text]]:
    """Return what the statements of all lists assign, by file and variable."""
    found: dict[tuple[str, str], list[Text]] = {}
    for site in (site for each in scan(tree).lists for site in each.statements):
        found.setdefault((site.path, site.name), []).append(site.at)
    return found


def _is_reached(tree: Worktree, code: str, path: str, build: Environment) -> bool:
    takers = (p.statement.at.path for p in _reading_in(tree, path) if _is_sure(p, build, code))
    return is_opened(code, path) or any(_is_reached(tree, code, each, build) for each in takers)


@lru_cache(maxsize=4096)
def _is_named(tree: Worktree, commands: Text, path: str) -> bool:
    is_spelled = re.search(rf"(?<![\w-]){re.escape(path)}(?![\w.-])", _code(tree, commands))
    return bool(is_spelled) or any(script.path == path for script in _scripts(tree, commands))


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
    """Tell whether a statement runs, with CUDA on and the commands' options for it."""
    jumps = flow_of(place.statement.at.source).jumps_out_of(place.scopes[-1])
    returns = [jump for jump in jumps if jump.order < place.order]
    names = names_in(test for each in (place, *returns) for test in each.conditions)
    options = dict.fromkeys(filter(_CUDA_IS_ON.fullmatch, names), "ON")
    for name, value in sorted(set(_DEFINES.findall(code)), key=lambda given: given[1] == "OFF"):
        options[name] = value  # One that is off anywhere may be off for this row.
    build = replace(build, overrides=options)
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
