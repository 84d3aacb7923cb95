"""Repairs the commas and backslashes between a list's lines, after entries have come or gone."""

import re
from itertools import pairwise

from relcon.backport.revert.outline import Outline, indent

_STARTS_A_VALUE = re.compile(r"""\s*["'{\[\d]""")
_ENDS_A_VALUE = re.compile(r"""(?!//)[^#]*(?:["'\])}\d]|\b(?:true|false|null))""")


def bare(line: str) -> str:
    """Return the line without its separator and its line end."""
    return re.sub(r"(?:,| *\\)?\s*$", "", line, count=1)


def mended(result: Outline, *sources: Outline) -> list[str]:
    """Return the lines with the right separators. Only those with a new neighbour change."""
    known = {pair for source in sources for pair in pairwise(source.lines)}
    continuations = {bare(below) for line, below in known if _is_continued(line)}
    beginnings = {bare(below) for line, below in known if not _is_continued(line)}
    lines = list(result.lines)
    for at, (line, below) in enumerate(pairwise(result.lines)):
        if (line, below) in known or not line.strip():
            continue
        is_needed, ending = bare(below) in continuations, None
        if not (_is_continued(line) or _is_continued(result.line(at - 1))):
            ending = _comma(result, at)
        elif is_needed != (bare(below) in beginnings) and is_needed != _is_continued(line):
            ending = " \\" if is_needed else ""
        if ending is not None:
            lines[at] = bare(line) + ending + line[len(line.rstrip("\r\n")) :]
    return lines


def _is_continued(line: str) -> bool:
    return line.rstrip().endswith("\\")


def _comma(result: Outline, at: int) -> str | None:
    """Return what the line must end in, or None if it is right or is no entry of a list."""
    line, parent = result.lines[at], result.parent(at)
    below = next(filter(str.strip, result.lines[at + 1 :]), "")
    opener = "" if parent is None else result.lines[parent].rstrip()
    is_json = result.path.endswith(".json")
    if not opener.endswith(("[", "{") if is_json else ("[", "= {", ": {")):
        return None
    if indent(below) < indent(line):
        return "" if is_json else None
    is_entry_next = indent(below) == indent(line) and _STARTS_A_VALUE.match(below)
    return "," if is_entry_next and _ENDS_A_VALUE.fullmatch(line.strip()) else None
