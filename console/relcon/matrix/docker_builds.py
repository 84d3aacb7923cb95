"""Which Dockerfiles a job or a script builds."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.source import Source
from relcon.buildfiles.templates import PASTED
from relcon.buildfiles.values import UNKNOWN, Text
from relcon.buildfiles.worktree import Worktree
from relcon.matrix.calls import files_reached, paths_meant, uncommented

_COMMAND = re.compile(
    r"\b(?:docker|podman|buildah|nerdctl)(?: +(?:buildx|image))? +(?:build|bud)\b"
    r"""((?:"[^"\n]*"|'[^'\n]*'|\\\r?\n|\n(?=\s*--?[a-z])|[^\n;&|>])*)"""
)
_FILE_FLAG = re.compile(r"\s(?:-f|--file)[ =]+(\S+)")
_NAME_FLAG = re.compile(r"\s(-t|--tag|--target) +\S+")
_INPUT = re.compile(r"(?im)^[ -]*(file|dockerfile|context): *(\S+)")
_UNKNOWN_FOLDERS = re.compile(rf"^(.*[${UNKNOWN}][^/]*/)?")


def dockerfiles_built(tree: Worktree, commands: Iterable[Text]) -> list[Source]:
    """Return the file of each `docker build`, or else those that an action or a wrapper is given.

    If the commands name none, return the Dockerfile at the root.
    """
    commands = list(commands)
    if asked := [(path, text.path) for text in commands for path in _asked_for(tree, text)]:
        paths = [found for path, named_in in asked for found in _found(tree, path, named_in)]
    else:
        named = (file.path for file in files_reached(tree, commands, depth=1))
        paths = list(filter(is_dockerfile, named)) or list(_found(tree, "Dockerfile", ""))
    return list(filter(None, map(tree.read, dict.fromkeys(paths))))


@lru_cache(maxsize=4096)
def _asked_for(tree: Worktree, text: Text) -> list[str]:
    """Return the Dockerfiles' paths, with `$` for what CI fills in. A bare variable is left out."""

    def in_context(folders: Iterable[str]) -> list[str]:
        paths = (folder.strip("\"'") + "/Dockerfile" for folder in folders)
        return [path for path in paths if any(_found(tree, path, text.path))][:1]

    code, paths = re.sub(PASTED, "$", uncommented(text)), list[str]()
    for arguments in _COMMAND.findall(code):
        words = [word for word in _NAME_FLAG.sub("", arguments).split() if "=" not in word]
        folders = ["."] if "." in words else [*(word for word in words if "$" not in word), "."]
        paths += _FILE_FLAG.findall(arguments) or in_context(folders)
    inputs = [(key.lower(), value) for key, value in _INPUT.findall(code)]
    files = [path for key, path in inputs if key != "context" and "ockerfile" in key + path.lower()]
    paths += files or in_context(folder for key, folder in inputs if key == "context")
    return [path for path in paths if not re.fullmatch(rf"\W*[${UNKNOWN}][\w{{}}]*\W*", path)]


def _found(tree: Worktree, written: str, named_in: str) -> Iterator[str]:
    path = posixpath.normpath(_UNKNOWN_FOLDERS.sub("", written.strip("\"'")))
    for found in paths_meant(tree, path, named_in):
        # Many files are called Dockerfile, so `old/Dockerfile` must not match the root's.
        if "/" in found or "/" not in path.lstrip("./"):
            yield found
