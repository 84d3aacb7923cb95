"""What a list's finished value holds besides its entries. An edit must add nothing to that."""

import re
from collections.abc import Iterator, Sequence

from relcon.archlists.model import ArchList, Site
from relcon.archlists.pasting import is_one_word, is_unquoted, may_be_cut
from relcon.archlists.settings import is_cmake
from relcon.archlists.terms import BREAK, HOLE
from relcon.buildfiles.values import UNKNOWN, Text, Value, texts_in, to_items, to_text
from relcon.gpu import dialects
from relcon.gpu.dialects import FLAG, WORD, Dialect

_SEPARATORS: dict[Dialect, str] = {"cmake": ";", "torch": "; ", "bazel": ","}
_CONDITION = re.compile(r"^\$<.*:|>+$")
"""The ends of a generator expression of CMake's, which may span several arguments."""
_WHOLE_SETTING = re.compile(rf"^[\w.:-]+=(?![ {HOLE}]+ [a-z./])")
"""The start of an argument that is all one setting, and not a command with a variable before it."""
_PAST_ITS_WORD = re.compile(rf"(=|\\ ){HOLE} +{HOLE}")
"""A flag that is part of a longer word, and then another, which is not."""


def residue(
    value: Value, arch_list: ArchList, among_flags: bool, through: Sequence[Site]
) -> frozenset[str]:
    """Return the other flags and the separators, and a few words for each oddity."""
    if among_flags and isinstance(value, Text) and _is_a_cmake_list(arch_list, value.text):
        value = tuple(map(Text, value.text.split(";")))
    text = to_text(value, BREAK).text
    found = {"a sequence" if isinstance(value, tuple) else "a string"}
    for site in (each for each in through if may_be_cut(each, arch_list.flow)):
        if not is_one_word(text if site.is_setting else site.term.text.text):
            found.add("several words where a command takes one")
    if among_flags:
        return frozenset(found).union(_beside_flags(value, text))
    return frozenset(found).union(_beside_entries(value, text, arch_list.dialect))


def _is_a_cmake_list(arch_list: ArchList, text: str) -> bool:
    """Tell whether a `;` parts its flags. They are a string where CMake or the file needs one."""
    name, at = arch_list.sinks[0][1], arch_list.sites[0].at
    if not is_cmake(at):
        return False
    names = "|".join(re.escape(site.name) for site in arch_list.statements)
    uses = re.findall(rf"(?m)^(?!\s*message)(.*)\$\{{(?:{names})\}}", at.source.text)
    as_a_string = (not is_unquoted(use) or "COMPILE_FLAGS" in use for use in uses)
    return ";" in text or not (name.startswith("CMAKE_") or any(as_a_string))


def _beside_flags(value: Value, text: str) -> Iterator[str]:
    yield from FLAG.sub(" ", text).replace(UNKNOWN, " ").split()
    if any(dialects.lacks_option(flag[0]) for flag in FLAG.finditer(text)):
        yield "a value with no option"
    if "\\ " in text:
        yield "an escaped blank"
    items = [_CONDITION.sub("", FLAG.sub(HOLE, item.text)) for item in texts_in(value)]
    if isinstance(value, tuple):
        yield from _of_arguments([item for item in items if HOLE in item])
        arguments = (item.text.split() for item in texts_in(value))
        if any(words[1:] and all(map(FLAG.fullmatch, words)) for words in arguments):
            yield "flags in one argument"
        items = [_WHOLE_SETTING.sub("", item) for item in items]
    if any(map(_PAST_ITS_WORD.search, items)):
        yield "a flag that has left its setting"


def _of_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """Describe the arguments that hold flags. Each is one flag, or a string such as `FLAGS=...`."""
    strings = [each for each in arguments if each.strip(f" {HOLE}")]
    yield from (f"flags in {each.replace(HOLE, ' ').split()}" for each in strings)
    if strings and len(strings) < len(arguments):
        yield "flags both in a string and beside it"


def _beside_entries(value: Value, text: str, dialect: Dialect) -> Iterator[str]:
    if any(isinstance(item, tuple) for item in to_items(value)):
        yield "sequences in a sequence"
        return
    gaps = re.split(f"[{UNKNOWN}{HOLE}]", WORD.sub(HOLE, text))
    joints = [re.sub(r"[ \t\r\n]+", " ", gap) for gap in gaps[1:-1]]
    separators = (j for j in joints if len(j) == 1 and j in _SEPARATORS.get(dialect, ";, "))
    usual = BREAK if isinstance(value, tuple) else next(separators, "")
    yield from (f"{end} at an end" for end in (gaps[0].strip(), gaps[-1].strip()) if end)
    yield from (joint for joint in joints if joint != usual)
