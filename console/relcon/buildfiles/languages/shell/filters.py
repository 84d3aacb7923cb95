"""The programs that scripts pipe a value through: `tr`, `sed`, `sort`, `cut` and the like."""

import re
from collections.abc import Sequence

from relcon.buildfiles.syntax import Expression, Operation, constant
from relcon.buildfiles.values import Text

_SED = re.compile(
    r"s(?P<mark>[/|#])(?P<old>[\w .;,*^$\[\]\\-]+?)(?P=mark)"
    r"(?P<new>[\w .;,+-]*)(?P=mark)(?P<all>g?)"
)
_GREP = re.compile(
    r"""grep(?P<options>(?: -[qE]+)*) (["']?)(?P<pattern>(?:[\w .^()|\[\]-]|\\\.)+)\2"""
)
_END = re.compile(r"(head|tail) -n? ?1")
_FIELD = re.compile(r"(?:cut -d ?|awk -F ?)(\S) (?:-f ?(\d)|\{ ?print \$(\d) ?\})")


def filtered(at: Text, value: Expression, words: Sequence[str]) -> Expression:
    """Return what a command prints when it is given a value. Any but a simple one is unknown."""
    lines = Operation(at, "split", [value, constant(at, "\n")])
    command = re.sub("[\"']", "", " ".join(words))
    match words:
        case ["tr", "-d", old] if "-" not in old and "\\" not in old:
            return _substitution(at, value, f"[{re.escape(old)}]", "")
        case ["tr", old, new] if len(old) == len(new) == 1:
            return _substitution(at, value, re.escape(old), new)
        case ["sed", script] | ["sed", "-e", script] if rule := _SED.fullmatch(script):
            return _substitution(at, value, rule["old"], rule["new"], once=not rule["all"])
        case ["sort", "-V" | "--version-sort"]:
            in_order = Operation(at, "sorted", [lines, constant(at, True)])
            return Operation(at, "join", [in_order, constant(at, "\n")])
    if end := _END.fullmatch(command):
        return Operation(at, "index", [lines, constant(at, "0" if end[1] == "head" else "-1")])
    if cut := _FIELD.fullmatch(command):
        return field(at, value, cut[1], int(cut[2] or cut[3]))
    return Operation(at, "", [value])


def field(at: Text, value: Expression, separator: str, number: int) -> Expression:
    """Return one field of a value. They are counted from 1."""
    fields = Operation(at, "split", [value, constant(at, re.escape(separator))])
    return Operation(at, "item", [fields, constant(at, str(number - 1))])


def sought(command: str) -> str | None:
    """Return the pattern of a `grep`, if it means the same to Python."""
    found = _GREP.fullmatch(command)
    is_alike = found and ("E" in found["options"] or not re.search(r"[()|]", found["pattern"]))
    return found["pattern"] if found and is_alike else None


def _substitution(
    at: Text, value: Expression, old: str, new: str, *, once: bool = False
) -> Expression:
    return Operation(at, "substitute", [value, *(constant(at, each) for each in (old, new, once))])
