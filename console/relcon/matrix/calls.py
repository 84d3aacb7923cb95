"""The files of the project that a job or a script names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from posixpath import basename, dirname

from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree

_PATH = re.compile(
    r"(?<![\w./-])[\w./-]*(?:\.(?:sh|bash|bat|cmd|ps1|py|js|json|ya?ml|toml|cmake|docker)"
    r"|(?i:(?:docker|container)file)[\w.-]*)(?![\w/-])"
)
_LOCAL_ACTION = re.compile(r"""uses: *["']?\./([\w./-]+)""")
_MODULE = re.compile(r"python[\d.]* -m ([\w.]+)")
_COMMENT = re.compile(r"(?m)(?<!\S)#.*")


def files_reached(
    tree: Worktree, texts: Iterable[Text], depth: int = 3, only: Callable[[str], bool] = bool
) -> list[Source]:
    """Return the files that the texts name, then those that these files name, and so on.

    A file for whose path `only` is false is left out, with what it names.
    """
    found: dict[Source, None] = {}
    for _ in range(depth):
        named = (one for text in texts for one in _named(tree, text))
        new = [one for one in named if one not in found and only(one.path)]
        found |= dict.fromkeys(new)
        texts = [Text.at(source) for source in new]
    return list(found)


@lru_cache(maxsize=4096)
def uncommented(text: Text) -> str:
    """Return a job or a script without its comments."""
    return _COMMENT.sub("", text.text)


@lru_cache(maxsize=4096)
def _named(tree: Worktree, text: Text) -> list[Source]:
    code = uncommented(text)
    words = _PATH.findall(code)
    for action in _LOCAL_ACTION.findall(code):
        words += [f"{action.rstrip('/')}/action.{suffix}" for suffix in ("yml", "yaml")]
    words += [module.replace(".", "/") + ".py" for module in _MODULE.findall(code)]
    paths = (path for word in dict.fromkeys(words) for path in paths_meant(tree, word, text.path))
    sources = (_read(tree, p) for p in paths if p != text.path and not tree.is_excluded(p))
    return [source for source in sources if source and not source.problem and not source.vendored]


def paths_meant(tree: Worktree, word: str, named_in: str) -> Iterator[str]:
    """Yield the file that a path stands for, if just one fits. It may be relative to any folder."""
    tail = "/" + re.sub(r"^(\.*/)+", "", word)
    alike = _by_name(tree).get(basename(word), [])
    found = [one for one in alike if f"/{one}".endswith(tail) or tail.endswith(f"/{one}")]
    nearby = [one for one in found if f"/{one}" in (f"/{dirname(named_in)}{tail}", tail)]
    yield from nearby[:1] or (found if len(found) == 1 else [])


@lru_cache(maxsize=1024)
def _read(tree: Worktree, path: str) -> Source | None:
    try:
        return tree.read(path)
    except OSError:  # The scan reports a build file that cannot be read.
        return None


@lru_cache(maxsize=4)
def _by_name(tree: Worktree) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    files = tree.files
    for path in sorted({*files.searchable, *files.others, *tree.overlay}):
        found[path.rpartition("/")[2]].append(path)
    return found
