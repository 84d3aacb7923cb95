"""The commas and backslashes between a list's lines, once entries have come back or gone."""

import re
from itertools import pairwise

from relcon.backport.outline import Outline, indent

_ENDS_A_VALUE = re.compile(r"""(?:["'\])}\d]|\b(?:true|false|null))$""")


def bare(line: str) -> str:
    """Without its separator and its line end."""
    return line.rstrip().removesuffix(",").removesuffix("\\").rstrip()


def mended(result: Outline, *sources: Outline) -> list[str]:
    """Only a line that meets a neighbour which it had in none of the sources is changed."""
    known = {pair for source in sources for pair in pairwise(source.lines)}
    lines = list(result.lines)
    for at, (line, below) in enumerate(pairwise(result.lines)):
        if (line, below) in known or not line.strip() or indent(below) > indent(line):
            continue
        is_last = not below.strip() or indent(below) < indent(line)
        if (ending := _ending(result, at, is_last=is_last)) is not None:
            lines[at] = bare(line) + ending + line[len(line.rstrip("\r\n")) :]
    return lines


def _ending(result: Outline, at: int, *, is_last: bool) -> str | None:
    """What the line must end in. None if it is right as it is."""
    parent, line = result.parent(at), result.lines[at].strip()
    if parent is None or "#" in line or line.startswith("//"):
        return None
    opener = result.lines[parent].rstrip()
    if opener.endswith("\\") and line.endswith("\\") == is_last:
        return "" if is_last else " \\"
    if not opener.endswith(("[", "{")):
        return None
    if is_last:
        return "" if result.path.endswith(".json") else None
    is_value_next = result.lines[at + 1].lstrip().startswith(('"', "'", "{", "[", *"0123456789"))
    is_data = opener.endswith(("[", "= {", ": {")) or result.path.endswith(".json")
    return "," if is_data and is_value_next and _ENDS_A_VALUE.search(line) else None
