"""How each language writes an `if`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from relcon.buildfiles.flow import Place
from relcon.buildfiles.languages import language_of
from relcon.buildfiles.source import Source
from relcon.buildfiles.syntax import If


@dataclass(frozen=True)
class Conditional:
    opening: str
    chained: str
    """What turns the opening into that of a later arm. Empty if the language has none."""
    otherwise: str
    closing: str
    negation: str = ""
    idle: str = ""
    """A statement that does nothing, where an arm may not be empty."""
    platforms: Sequence[str] = ()
    """Tests for the CPU and the OS that work in any file."""
    conda: Sequence[str] = ()
    """Tests that work in a script of conda-build, which may be cross-compiling."""
    assignment: str = ""
    """How a variable is set, where a value can move out of its command into one."""


SHELL = Conditional(
    "if {}; then",
    "el",
    "else",
    "fi",
    "! {}",
    ":",
    ['[ "$(uname -m)" = aarch64 ]', '[ "$(uname -s)" = Linux ]'],
    [
        '[[ "${cuda_compiler_version}" == 12.* ]]',
        '[[ "${target_platform}" == "linux-aarch64" ]]',
    ],
    '{}="{}"',
)
_BY_LANGUAGE = {
    "shell": SHELL,
    "yaml": SHELL,
    "cmake": Conditional(
        "if({})",
        "else",
        "else()",
        "endif()",
        "NOT {}",
        platforms=["CMAKE_HOST_WIN32", 'CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64"'],
        assignment="set({} {})",
    ),
    "python": Conditional(
        "if {}:",
        "el",
        "else:",
        "",
        "not ({})",
        "pass",
        [
            'platform.machine() == "aarch64"',
            'platform.system() == "Windows"',
            'sys.platform == "win32"',
            'os.name == "nt"',
        ],
    ),
    "make": Conditional(
        "{}",
        "else ",
        "else",
        "endif",
        platforms=["ifeq ($(shell uname -m),aarch64)", "ifeq ($(OS),Windows_NT)"],
    ),
    "batch": Conditional(
        "if {} (",
        ") else ",
        ") else (",
        ")",
        "not {}",
        "rem",
        conda=['"%cuda_compiler_version:~0,2%" == "12"', '"%cuda_compiler_version%" == "12.0"'],
    ),
}


def is_later_arm(place: Place) -> bool:
    outer = place.parent.statement if place.parent else None
    is_sole = place.in_else and isinstance(outer, If) and len(outer.otherwise) == 1
    return is_sole and not re.match(r"(?i)if", place.statement.at.text)


def conditional_of(source: Source) -> Conditional | None:
    language = language_of(source)
    return _BY_LANGUAGE.get(language.__name__.rpartition(".")[2]) if language else None
