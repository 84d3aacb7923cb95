"""Values that hide in another statement: `-DNAME=VALUE`, `--name VALUE`, keywords, and flags.

Each becomes an assignment in a block of its own, just before that statement. From there on, it is
found, evaluated and edited as any variable is.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import attrgetter

from relcon.archlists.names import Hint, consumer, hint
from relcon.archlists.terms import BREAK, HOLE, Term, is_setting
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    Expression,
    Keyword,
    Operation,
    Run,
    Statement,
    StatementLayout,
    constant,
    pinned,
    rewritten,
    walk,
)
from relcon.buildfiles.templates import written_in
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import toolkit_in
from relcon.gpu.dialects import FLAG, WORD

TEMPLATE = re.compile(
    r"""(?:arch[=\s"',]+(?:sm|compute)|code=\W{0,3}(?:sm|compute))_["']?[\0…{%]"""
    r"""|(?P<whole>(?<![\w-])(?:-arch|--gpu-architecture|--?gencode\W+arch)[=\s"',;]+[\0…])"""
)
"""A flag whose arch is filled in: its number, or the whole of it."""

_WORTH_A_LOOK = re.compile(r"(?i)arch|sms?(?![a-z])|ccs?(?![a-z])|code|capab|compute|ptx|sass")
_OF_NVCC = re.compile(r"(?i)nvcc|gencode|\.cu\b|cuda\w*(flags|opt|args|rch|cc|cxx)|gpu_?arch")
_NVCC_OPTIONS = ("arch", "gencode", "gpu-architecture")
_SETTING = re.compile(
    rf"""(?<![\w.$-])(?:-D[ ]?|--|-C|/p:)?(?P<name>[A-Za-z_][\w.-]*)(?::[A-Z]+)?=(?!=)
    | (?<![\w-])--(?P<option>[a-z][\w-]*)[ {BREAK}]+(?!-)""",
    re.VERBOSE,
)
# Where the whole setting is in quotes, blanks may part the entries.
_VALUE = re.compile(
    r""""([^"]*)"|'([^']*)'|((?:\\;|[^\s"'\\)])*(?: +\d\d?\.\d[\w+]*(?![^\s"']))*)"""
)
_START = attrgetter("start")
_CUT_SHORT = {"unquoted": "first_field", "pasted": "first_word"}
_DEFINES_MACROS = re.compile(r"(?i)(add|add_compile|target_compile)_definitions\b")
_FOR_SOME_FILES = re.compile(
    r"(?i)set_source_files_properties|set_property\s*\(\s*SOURCE|\S*nvprune"
)


@dataclass(eq=False, slots=True)
class Selection(Assign):
    """A list that a command is given to pick kernels by, and not to build everything with."""


def with_settings(body: Sequence[Statement]) -> list[Statement]:
    """Return the statements, each after those of the values that hide in it."""
    return rewritten(body, lambda statement: [*_blocks(statement), statement])


def has_flags(term: Term) -> bool:
    """Tell whether a value has a flag that names an arch, be it filled in or mistyped."""
    texts = (each.text.text for each in term)
    is_spelled = any(FLAG.search(text) or "arch=compute_" in text for text in texts)
    return is_spelled or any(map(is_template, term))


def is_template(term: Term) -> bool:
    """Tell whether a value fills an arch into a flag. Other tools than nvcc have `-arch=` too."""
    if not (found := list(TEMPLATE.finditer(term.text.text))):
        return False
    at = term.node.at
    line = at.source.text[at.source.line_start(at.start) : at.end]
    return not all(flag["whole"] for flag in found) or bool(_OF_NVCC.search(line))


def _blocks(statement: Statement) -> Iterator[Statement]:
    if not isinstance(statement, Assign | Run) or hint(getattr(statement, "name", "")) < Hint.NONE:
        return
    whole = statement.at
    if _WORTH_A_LOOK.search(whole.text) and (settings := list(_hidden_in(statement))):
        nodes = (node for node in walk(statement.value) if isinstance(node, Operation))
        tables = sorted((node.at for node in nodes if node.name == "table"), key=_START)
        is_lazy = isinstance(statement, Assign) and statement.lazy
        for setting in settings:
            block = Block(setting.at, [setting], deferred=is_lazy)
            before = reversed(tables[: bisect_right(tables, setting.at.start, key=_START)])
            record = next((at for at in before if setting.at.end <= at.end), whole)
            yield from pinned(whole, _toolkit_named_in(record) or _toolkit_named_in(whole), [block])


@lru_cache(maxsize=64)
def _toolkit_named_in(at: Text) -> str | None:
    """Return the toolkit that a command line or a record names, and that its lists are for."""
    return None if "\n\n" in at.text else toolkit_in(written_in(at))


def _hidden_in(statement: Assign | Run) -> Iterator[Assign]:
    root, kind = Term(statement.value), Assign
    if isinstance(statement, Run) and _FOR_SOME_FILES.match(statement.at.text):
        kind = Selection
    if isinstance(statement, Run) and has_flags(root):
        yield kind(statement.at, "", statement.value)
    yield from _settings(root)
    for node in walk(statement.value):
        if isinstance(node, Keyword) and is_setting(node) and not is_cmake(node.at):
            yield Assign(node.at, node.name, node.value, _layout(node.value))
            yield from _settings(Term(node.value)) if hint(node.name) >= Hint.NONE else ()
        elif isinstance(node, Call) or (isinstance(node, Operation) and not node.name):
            yield from _arguments(node, kind)


def _arguments(call: Call | Operation, kind: type[Assign]) -> Iterator[Assign]:
    """Yield the lists among a command's arguments."""
    keywords = [each for each in call.arguments if isinstance(each, Keyword)]
    others: list[Expression] = [each for each in call.arguments if not isinstance(each, Keyword)]
    if is_cmake(call.at):
        yield from _cmake_keywords(call, keywords, kind)
    else:
        others += [keyword.value for keyword in keywords if not is_setting(keyword)]
    term = Term(Operation(call.at, "chain", list(map(_as_fields, others))))
    if has_flags(term):
        yield kind(call.at, "", term.node, _layout(term.node))
    yield from () if _DEFINES_MACROS.match(call.at.text) else _settings(term)


def _as_fields(argument: Expression) -> Expression:
    """Return an argument, or the several that a shell makes of an expansion without quotes."""
    match argument:
        case Operation(at, "concat", [Operation(name="unquoted" | "pasted")]):
            return Operation(at, "words", [argument, constant(at, r"\s+")])
    return argument


def _cmake_keywords(
    call: Call | Operation, keywords: Sequence[Keyword], kind: type[Assign]
) -> Iterator[Assign]:
    """Yield a target's properties, and the lists that a project's own function picks by."""
    names = re.findall(r"^\w*|(?<=\$\{)\w+", call.at.text)
    picks = any(hint(name) >= Hint.WEAK for name in names)
    for keyword in keywords:
        if consumer(keyword.name) and hint(names[0]) < Hint.WEAK:
            is_a_list = WORD.match(keyword.at.text.strip('"')) or "$" in keyword.at.text
            yield from [kind(keyword.at, keyword.name, keyword.value)] if is_a_list else []
        elif (picks or hint(keyword.name) >= Hint.WEAK) and "$" not in keyword.at.text:
            yield Selection(keyword.at, keyword.name, keyword.value)


def _settings(root: Term) -> Iterator[Assign]:
    for term in root:
        text = term.text.text
        for setting in _SETTING.finditer(text):
            name, value = setting["name"] or setting["option"], _VALUE.match(text, setting.end())
            assert value
            start, end = value.span(value.lastindex or 0)
            is_flag = FLAG.match(text, setting.start()) or FLAG.match(text, start)
            # nvcc's own options take no list, so one that is given a list is a script's.
            is_nvccs = name in _NVCC_OPTIONS and not WORD.findall(text, start, end)[1:]
            if hint(name) >= Hint.WEAK and not (is_flag or is_nvccs) and end > start:
                found = term.between(start, start + len(text[start:end].rstrip(";,")))
                is_one_word = setting["name"] and value[3] and HOLE in value[3]
                yield Assign(found.at, name, _as_one_word(found) if is_one_word else found)


def _as_one_word(value: Expression) -> Expression:
    """Keep of each unquoted expansion only what the shell leaves with the `NAME=` before it."""
    assert isinstance(value, Operation)
    parts = [
        replace(part, name=_CUT_SHORT.get(part.name, part.name))
        if isinstance(part, Operation)
        else part
        for part in value.arguments
    ]
    return replace(value, arguments=parts)


def _layout(value: Expression) -> StatementLayout:
    """Return the layout of arguments. Python's are items, and a shell's are words."""
    lists = (each for each in walk(value) if isinstance(each, Operation) and each.name == "list")
    return StatementLayout(
        ", " if any(each.at.text.startswith(("[", "(")) for each in lists) else ""
    )


def is_cmake(at: Text) -> bool:
    return bool(re.search(r"(?i)\.cmake|CMakeLists", at.path))
