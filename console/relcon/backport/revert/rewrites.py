"""Recognizes a line that was edited, as opposed to one that another replaced."""

import re
from collections.abc import Callable
from difflib import SequenceMatcher

from relcon.backport.revert.outline import indent
from relcon.gpu.words import OTHER_BACKEND

Names = Callable[[str], object]
"""Tells whether a text names what is to be reverted."""

_WORD = rf"(?:[\w.+-]*\d[\w.+-]*|\b(?:{OTHER_BACKEND})\b)"
_VALUE = rf"\"{_WORD}\"|'{_WORD}'|{_WORD}"
_ROW = r"\([^(),]*,[^()]*\)|\{[^{}:]*:[^{}]*\}|\[[^\[\],]*(?:,[^\[\]]*|\S)\]"
_PAIR = rf"(?:{_VALUE}): (?:{_ROW}|\"[^\"]*\"|'[^']*'|[\w.]+)"
# An item, and a list of such items. The larger items come first, since they hold the smaller.
_LISTS = [
    (re.compile(item), re.compile(rf"{start}(?:{item})(?:(?P<gap>{gap})(?:{item}))*{end}"))
    for start, item, gap, end in (
        (r"(?<=\{)", _PAIR, ", *", r"(?=,?\})"),
        (r"(?<=[\[(])", _ROW, ", *", r"(?=,?[\])])"),
        ("", _VALUE, " *[,;|] *| +", ""),
    )
]
_TAIL = re.compile(r"(?: +#.*|,| \\)?\r?\n?$")
_OPENS_A_LIST = re.compile(r"""(?<![\w\])"'$])[\[{]$|\w=\($""")
_ARGUMENTS_FOLLOW = re.compile(r"\s*(?:[\w.]*[(\[]|(?:RUN )?[a-z_./-]* ?)")
_KEY = re.compile(
    r"""\s*(?:(?:export|local|const|ARG|ENV) )?["']?[\w./-]+["']? *(?:[+?]?=(?!=)|:)"""
    r"|\s*(?:set\(|#define )\w+ |FROM (?!.* (?i:as) \S*\d)"
)


def key(line: str) -> str | None:
    """Return the name that the line assigns to, with its indentation."""
    found = _KEY.match(line)
    return found[0] if found and found[0] != ".PHONY:" else None


def is_cut_from(shorter: str, longer: str) -> bool:
    """Tell whether `shorter` is `longer` with at most half of its words taken out."""
    kept, words = (re.findall(r"[\w.]+|\S", line) for line in (shorter, longer))
    matcher = SequenceMatcher(None, words, kept, autojunk=False)
    only_cuts = {operation for operation, *_ in matcher.get_opcodes()} == {"equal", "delete"}
    return only_cuts and indent(shorter) == indent(longer) and 2 * len(kept) >= len(words)


def merged_list(old: str, new: str, names: Names) -> str | None:
    """Return the new line with the named values as they were, if the lines differ in one list.

    `["12.8", "12.9"]` that became `["12.8", "13.0"]` gives `["12.8", "12.9", "13.0"]` for 12.9.
    """
    old, tail = _split_tail(old)[0], _split_tail(new)[1]
    new = new.removesuffix(tail)
    for item, pattern in _LISTS:
        for before in pattern.finditer(old):
            prefix, suffix = old[: before.start()], old[before.end() :]
            if not (new.startswith(prefix) and new.endswith(suffix)):
                continue
            after = pattern.match(new, len(prefix))
            if not after or after.end() != len(new) - len(suffix):
                continue
            was, now = item.findall(before[0]), item.findall(after[0])
            gap = before["gap"] or after["gap"] or (", " if _OPENS_A_LIST.search(prefix) else "")
            is_row = len(was) == len(now) and "|" not in gap and _ARGUMENTS_FOLLOW.fullmatch(prefix)
            if gap and not is_row and any(map(names, was + now)):
                return prefix + gap.join(_merged(was, now, names)) + suffix + tail
    return None


def _split_tail(line: str) -> tuple[str, str]:
    """Split a line into its statement and the comment, separator and line end after it."""
    statement = _TAIL.sub("", line, count=1)
    return statement, line[len(statement) :]


def _merged(was: list[str], now: list[str], names: Names) -> list[str]:
    items = []
    for operation, a, b, c, d in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        if operation == "equal":
            items += now[c:d]
        else:
            items += [*filter(names, was[a:b]), *(item for item in now[c:d] if not names(item))]
    return items
