"""Files with no parser of their own, read as lines of `NAME = VALUE` and commands."""

import re
from collections.abc import Iterator

from relcon.archlists.assignment import Assignment, Place, Value, masked
from relcon.sources.worktree import Source

_CONTINUATION = re.compile(r"[\\`^][ \t]*\r?\n")
_IGNORED = re.compile(r"\s*(#|//|;|::|(rem|echo|write-\w+|throw|print\w*)\b)", re.IGNORECASE)
_SETTING = re.compile(
    r"""\s*(?:export\s+|set\s+|def\s+|\$env:|\$)?(?P<name>[\w.-]+)\s*:?=\s*
    (?P<value>"[^"]*"|'[^']*'|[^\#]*?)\s*,?\s*(?:\#.*)?""",
    re.VERBOSE | re.IGNORECASE,
)
_BLOCK = re.compile(r"""\s*(?:variable\s+"(?P<variable>\w+)"|target\s|stage\b|\[[\w:.-]+\]\s*$)""")


def read(source: Source) -> Iterator[Assignment]:
    return read_lines(0, source.text, Place())


def read_lines(start: int, text: str, place: Place) -> Iterator[Assignment]:
    """Conditions are not followed, so each line stands for itself."""
    declared = ""
    for line in re.finditer(r"[^\r\n]+", masked(_CONTINUATION, text)):
        offset = start + line.start()
        if block := _BLOCK.match(line[0]):
            declared = block["variable"] or ""
        elif _IGNORED.match(line[0]):
            continue
        elif setting := _SETTING.fullmatch(line[0]):
            name = declared if setting["name"] == "default" else setting["name"]
            value = Value.of(offset + setting.start("value"), setting["value"])
            yield Assignment(name, value, place.within(offset))
        else:
            yield Assignment("", Value.of(offset, line[0]), place)
