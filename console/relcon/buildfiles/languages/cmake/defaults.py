"""The archs that CMake chooses by itself when CUDA is enabled (policy CMP0104).

From then on `CMAKE_CUDA_ARCHITECTURES` is set, so a default that a project gives later is ignored.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from packaging.version import Version

from relcon.buildfiles.source import Source
from relcon.buildfiles.syntax import Assign, Default, Statement, literal
from relcon.buildfiles.values import Text

VARIABLE = "CMAKE_CUDA_ARCHITECTURES"
CHOSEN = "the compiler's own"
"""Stands for the value that CMake gives it. That is set and true, but is no list."""

_POLICY = re.compile(
    r"(?im)^[ \t]*cmake_(?:minimum_required|policy)\s*\(\s*"
    r"(?:VERSION\s+\"?(?:[\d.]+?\.\.\.)?(\d+(?:\.\d+)+)|SET\s+CMP0104\s+(\w+))"
)
_ENABLES_CUDA = re.compile(r"(?m)^[ \t]*((?i:project|enable_language)\s*\([^)]*(?<=[\s(])CUDA\b)")
_DEFAULT = re.compile(
    rf"(?i:if)\s*\(\s*NOT\s+(DEFINED\s+)?{VARIABLE}\s*\)"
    rf"|(?i:set)\s*\(\s*{VARIABLE}\s(?![^)]*(FORCE|INTERNAL))[^)]*\sCACHE\s"
)


@lru_cache(maxsize=1024)
def preempting(source: Source) -> Text | None:
    """Return the command that enables CUDA, if all that a file does about archs comes too late."""
    code = re.sub(r'#.*|"[^"\n]* [^"\n]*"', lambda prose: " " * len(prose[0]), source.text)
    enabling, default = _ENABLES_CUDA.search(code), _DEFAULT.search(code)
    if not (enabling and default) or default.start() < enabling.start():
        return None
    if VARIABLE in code[: default.start()]:  # The file may have dealt with CMake's value.
        return None
    policies = _POLICY.findall(code, 0, enabling.start())
    is_new = [Version(v) >= Version("3.18") if v else setting == "NEW" for v, setting in policies]
    return Text.at(source, *enabling.span(1)) if is_new[-1:] == [True] else None


def chosen_by_cmake(command: Text) -> Iterator[Statement]:
    """Yield what a command does to the variable."""
    if (at := preempting(command.source)) and at.start == command.start:
        yield Assign(at, VARIABLE, Default(at, VARIABLE, literal(at.reading(CHOSEN))))
