"""What a list's finished value holds besides its entries. An edit must add nothing to that."""

import re
from collections.abc import Iterator, Sequence

from relcon.archlists.model import Site
from relcon.archlists.pasting import is_one_word
from relcon.archlists.settings import BareSetting
from relcon.archlists.terms import BREAK, HOLE
from relcon.buildfiles.values import UNKNOWN, Value, texts_in, to_items, to_text
from relcon.gpu import dialects
from relcon.gpu.dialects import FLAG, WORD, Dialect

_SEPARATORS: dict[Dialect, str] = {"cmake": ";", "torch": "; ", "bazel": ","}
_PAST_ITS_WORD = re.compile(rf"(=|\\ ){HOLE} +{HOLE}")
"""A flag that is part of a longer word, and then another, which is not."""


def residue(
    value: Value, dialect: Dialect, among_flags: bool, through: Sequence[Site]
) -> frozenset[str]:
    """Return the other flags and the separators, and a few words for each oddity."""
    text = to_text(value, BREAK).text
    found = {"a sequence" if isinstance(value, tuple) else "a string"}
    if any(isinstance(site.statement, BareSetting) for site in through) and not is_one_word(text):
        found.add("several words where a command takes one")
    return frozenset(found).union(
        _beside_flags(value, text) if among_flags else _beside_entries(value, text, dialect)
    )


def _beside_flags(value: Value, text: str) -> Iterator[str]:
    yield from FLAG.sub(" ", text).replace(UNKNOWN, " ").split()
    if any(dialects.lacks_option(flag[0]) for flag in FLAG.finditer(text)):
        yield "a value with no option"
    if "\\ " in text:
        yield "an escaped blank"
    items = [FLAG.sub(HOLE, item.text) for item in texts_in(value)]
    if isinstance(value, tuple):
        yield from _of_arguments([item for item in items if HOLE in item])
        items = [re.sub(r"^[\w.:-]+=", "", item) for item in items]
    if any(map(_PAST_ITS_WORD.search, items)):
        yield "a flag that has left its setting"


def _of_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Describe the arguments that hold flags. Each is one flag, or a string such as `FLAGS=...`."""
    strings = [each for each in arguments if each.strip(f" {HOLE}")]
    yield from (f"flags in {each.replace(HOLE, ' ').split()}" for each in strings)
    if strings and len(strings) < len(arguments):
        yield "flags both in a string and beside it"
    if any(each.count(HOLE) > 1 for each in arguments if each not in strings):
        yield "flags in one argument"


def _beside_entries(value: Value, text: str, dialect: Dialect) -> Iterator[str]:
    if any(isinstance(item, tuple) for item in to_items(value)):
        yield "sequences in a sequence"
        return
    gaps = re.split(f"[{UNKNOWN}{HOLE}]", WORD.sub(HOLE, text))
    joints = [gap.strip(" \t\r\n") or " " * bool(gap) for gap in gaps[1:-1]]
    separators = (j for j in joints if len(j) == 1 and j in _SEPARATORS.get(dialect, ";, "))
    usual = BREAK if isinstance(value, tuple) else next(separators, "")
    yield from (f"{end} at an end" for end in (gaps[0].strip(), gaps[-1].strip()) if end)
    yield from (joint for joint in joints if joint != usual)
