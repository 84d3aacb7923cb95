"""Where a value is pasted into a command, so that a blank or a `;` in it would cut it off."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property, lru_cache
from itertools import chain, repeat

from relcon.archlists.model import Site, names_in
from relcon.archlists.settings import is_cmake
from relcon.archlists.terms import BREAK, Term
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.languages.shell import HOLDS_A_SCRIPT, SHELL_WITH_SCRIPT
from relcon.buildfiles.syntax import (
    Assign,
    Call,
    Expression,
    Function,
    Keyword,
    Name,
    Operation,
    Statement,
    operands,
    walk,
)
from relcon.buildfiles.values import Text

_CLOSED_QUOTES = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'""", re.DOTALL)
_EVALUATES = re.compile(r"(?i)\b(eval|invoke-expression|iex)$")
_QUOTING = re.compile(r"quote|shlex\.join|list2cmdline")
_NVCC = re.compile(r"(?i)(?<![\w-])nvcc\W*$")
_ONE_ARGUMENT = re.compile(r'"\$+[({]?(\w+)[)}]?"')
_IN_CMAKE = re.compile(
    r"""(?P<quote>")?(?P<cache>-D)?[\w.-]+(?P<type>:[A-Z]+)?=["']?$| --[\w-]+ $"""
)


def may_be_cut(site: Site, flow: Flow) -> bool:
    """Tell whether a value has to stay one word."""
    if is_cmake(site.at) and _is_split_by_cmake(site.at):
        return True
    pasting = _pasting(flow)
    if site.entries and site.name in pasting.glued:
        return True
    if site.entries and site.among_flags and site.name in pasting.expanded | pasting.quoted:
        return True
    return not site.among_flags and any(
        _is_bare(Term(script).text, site.at) or place.variable[1] in pasting.passed
        for script, place in pasting.with_settings
        if script is not site.statement.value and _holds(script, site.at)
    )


def is_one_word(text: str) -> bool:
    return not re.search(r"[\s;]", _CLOSED_QUOTES.sub("", text))


def is_unquoted(before: str) -> bool:
    """Tell whether no quote is open at the end of a text."""
    return not {'"', "'"} & set(_CLOSED_QUOTES.sub("", before))


class _Pasting:
    """Finds the variables of a program that end up in a shell's command line."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow

    @cached_property
    def scripts(self) -> dict[Expression, Place]:
        """The strings that a shell reads, and the values that go into them without quotes."""
        places = self._flow.places
        found = [(p, script) for p in places for node in p.nodes for script in _scripts_of(node)]
        found += ((p, p.nodes[0]) for p in places if _is_for_cibuildwheel(p.statement))
        seen: set[tuple[Place, Expression]] = set()
        for place, script in found:  # The list grows as it is read.
            names = names_in(hole for _, hole in _bare_holes(script))
            fed = ((each, each.nodes[0]) for n in names for each in self._feeding(place, n))
            new = {*fed, *self._arguments_for(place, names)}
            found += new - seen
            seen |= new
        return {script: place for place, script in found}

    def _arguments_for(self, reader: Place, names: Set[str]) -> Iterator[tuple[Place, Expression]]:
        """Yield what callers give for these names, if they are parameters at a place."""
        function = reader.function.statement if reader.function else None
        if not isinstance(function, Function) or ".split()" in function.at.text:
            return  # One that may cut a command into words by itself would keep any quotes.
        for caller in self._flow.callers[function.name]:
            for call in caller.nodes:
                if isinstance(call, Call) and call.function == function.name:
                    parameters = chain(function.parameters, repeat(function.rest))
                    given = zip(parameters, call.arguments, strict=False)
                    yield from ((caller, each) for name, each in given if name in names)

    @cached_property
    def with_settings(self) -> list[tuple[Expression, Place]]:
        """The scripts that may spell a list. Most are one variable, and there may be thousands."""
        return [pair for pair in self.scripts.items() if re.search(r"=|--", pair[0].at.text)]

    @cached_property
    def passed(self) -> set[str]:
        """The variables that some call gets with no shell between, and so with any quotes."""
        read = {node for script in self.scripts for node in walk(script)}
        given = (each for node in self._flow.nodes if isinstance(node, Call) for each in walk(node))
        return {each.name for each in given if isinstance(each, Name) and each not in read}

    def _feeding(self, reader: Place, name: str) -> Iterator[Place]:
        """Yield the assignments whose text a variable may hold at a place, the latest first."""
        if "." in name:
            yield from self._by_name.get(name.rpartition(".")[2], ())
        is_lazy = any(getattr(scope.statement, "deferred", False) for scope in reader.scopes)
        is_lazy |= getattr(reader.statement, "lazy", False)
        for variable in self._flow.visible(reader, name)[-1:]:
            for place in reversed(self._flow.assignments[variable]):
                if place.order < reader.order or is_lazy or place.function is not reader.function:
                    yield place
                    if not place.guards and name not in names_in(place.nodes):
                        return

    @cached_property
    def _by_name(self) -> dict[str, list[Place]]:
        found = defaultdict[str, list[Place]](list)
        for (_, name), places in self._flow.assignments.items():
            found[name] += places
        return found

    @cached_property
    def glued(self) -> set[str]:
        """The variables that are pasted right after a `=`."""
        holes = [*self._after_a_sign("pasted"), *_operations(self._flow.nodes, "first_word")]
        for script, place in self.scripts.items():
            own = [hole for before, hole in _bare_holes(script) if before.endswith("=")]
            holes += (*own, *(given for _, given in self._arguments_for(place, names_in(own))))
        return {name for hole in holes for name in _names(hole)}

    @cached_property
    def expanded(self) -> set[str]:
        """The variables that a shell expands right after a `=`, and cuts at blanks alone."""
        return {name for hole in self._after_a_sign("unquoted") for name in _names(hole)}

    @cached_property
    def quoted(self) -> set[str]:
        """The variables that a shell gives nvcc as one argument."""
        calls = (n for n in self._flow.nodes if isinstance(n, Call) and _NVCC.search(n.function))
        words = (word.at.text for call in calls for word in call.arguments)
        return {found[1] for word in words if (found := _ONE_ARGUMENT.fullmatch(word))}

    def _after_a_sign(self, operation: str) -> Iterator[Expression]:
        for word in _operations(self._flow.nodes, "concat"):
            after = (hole for before, hole in _bare_holes(word) if before.endswith("="))
            yield from (hole for hole in after if any(_operations(walk(hole), operation)))


_pasting = lru_cache(maxsize=256)(_Pasting)


def _scripts_of(node: Expression) -> Iterator[Expression]:
    """Yield what a node hands to a shell: for `bash -c`, `os.system` or `shell=True`, or pasted."""
    words = [each for each in operands(node) if not isinstance(each, Keyword)]
    if isinstance(node, Operation) and node.name == "pasted":
        yield node
    elif isinstance(node, Call) and node.function == "ssh":
        yield from words
    elif isinstance(node, Call) and _runs_a_shell(node):
        yield from words[:1] or _keywords(node, "args")
    for index in range(1, len(words)):
        before = " ".join(each.at.text.strip("\"'") for each in words[max(index - 6, 0) : index])
        if SHELL_WITH_SCRIPT.search(before) or _EVALUATES.search(before):
            yield words[index]


def _runs_a_shell(call: Call) -> bool:
    is_asked = any(getattr(each, "value", None) is True for each in _keywords(call, "shell"))
    return is_asked or call.function in ("os.system", "os.popen")


def _keywords(call: Call, name: str) -> list[Expression]:
    return [k.value for k in call.arguments if isinstance(k, Keyword) and k.name == name]


def _is_for_cibuildwheel(setting: Statement) -> bool:
    """Tell whether it is the string that cibuildwheel reads as a shell's assignments."""
    if not isinstance(setting, Assign):
        return False
    is_in_toml = setting.name == "environment" and "[tool.cibuildwheel" in setting.at.source.text
    return is_in_toml or setting.name.startswith("CIBW_ENVIRONMENT")


def _is_bare(script: Text, value: Text) -> bool:
    """Tell whether a value has no quotes in a script. Those of an inner script are not followed."""
    before = ""
    for piece in script.pieces:
        if piece.path and piece.end > value.start:
            before += piece.text[: max(value.start - piece.start, 0)]
            break
        before += piece.text
    return is_unquoted(before.rpartition(BREAK)[2]) or bool(HOLDS_A_SCRIPT.search(script.text))


def _is_split_by_cmake(value: Text) -> bool:
    """Tell whether it is in an argument, as in `-DNAME=VALUE`, that CMake passes on as a list."""
    before = value.source.text[: value.start]
    if not (setting := _IN_CMAKE.search(before.rpartition("\n")[2])):
        return False
    command = "".join(re.findall(r"(?m)^\s*(\w+)\s*\(", before)[-1:]).lower()
    is_verbatim = re.match(r"[^()]*VERBATIM", value.source.text[value.end :])
    is_kept = setting["quote"] and (setting["type"] or is_verbatim or command == "execute_process")
    return not is_kept and bool(setting["cache"] or command not in ("set", "string"))


def _bare_holes(string: Expression) -> Iterator[tuple[str, Expression]]:
    """Yield the parts of a string that are filled in outside quotes, each after the text so far."""
    before = ""
    for part in Term(string).parts:
        if isinstance(part, Text):
            before += part.text
        elif is_unquoted(before) and not _QUOTING.search(part.at.text):
            yield before, part


def _holds(node: Expression, value: Text) -> bool:
    return value.within(node.at.source, node.at.start + 1, node.at.end)


def _operations(nodes: Iterable[Expression], name: str) -> Iterator[Operation]:
    return (node for node in nodes if isinstance(node, Operation) and node.name == name)


def _names(node: Expression) -> Iterator[str]:
    """Yield the variables that a node reads. `matrix.archs` is taken for the matrix's key."""
    return (each.name.rpartition(".")[2] for each in walk(node) if isinstance(each, Name))
