"""Arch lists as they are written: entries, in statements, that together make up a list."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeGuard

from relcon.archlists.names import Hint, hint, is_for_one_arch, numbers_named
from relcon.archlists.terms import BREAK, HOLE, Term
from relcon.buildfiles.evaluator import Variable, questions_in
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.source import Source
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    Compare,
    Constant,
    Default,
    Expression,
    For,
    If,
    Logic,
    Name,
    Run,
    walk,
)
from relcon.buildfiles.values import Text
from relcon.gpu import dialects
from relcon.gpu.arch import Arch
from relcon.gpu.dialects import Dialect

Role = Literal["list", "fragment", "subset", "unresolved"]

_ONE_ARCH = re.compile(r"(?s)\A(?:(?!cuobjdump).)*(?<![\w-])--?(ptx|cubin|optix-ir)(?![\w-])")
_NUMBER = re.compile(r"(?<![\d.xX])\d\d?\.?\d(?![\d.])")


@dataclass(frozen=True)
class ListEntry:
    """One word or flag of a list."""

    word: str
    """As the build tool gets it."""
    at: Text
    """As the file spells it, with any quotes and line breaks inside."""


@dataclass(frozen=True, eq=False)
class Site:
    """One value that goes into a list. With no role it spells no arch, and passes others' on."""

    where: Place = field(repr=False)
    term: Term = field(repr=False)
    entries: tuple[ListEntry, ...]
    dialect: Dialect
    role: Role | None

    @property
    def statement(self) -> Assign | For:
        assert isinstance(self.where.statement, Assign | For)
        return self.where.statement

    @property
    def at(self) -> Text:
        """The value in the file."""
        is_inner = self.term.parent and not self.removes
        return self.term.node.at if is_inner else self.statement.at

    @property
    def source(self) -> Source:
        return self.statement.at.source

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def name(self) -> str:
        return self.statement.name

    @property
    def label(self) -> str:
        """Its variable; or, if it is a default, the one by which a caller replaces it."""
        references = self.term.parent.references if self.term.parent else ()
        defaults = (r for r in references if isinstance(r, Default) and r.value is self.term.node)
        return next((each.name.rpartition(".")[2] for each in defaults), self.name)

    @property
    def is_setting(self) -> bool:
        """Whether it only hands a variable to a command, as `-DNAME=$LIST` does."""
        block = self.where.parent.statement if self.where.parent else None
        return not self.role and isinstance(block, Block) and block.at is self.statement.at

    @cached_property
    def line(self) -> int:
        """Where the value starts; among other flags, where the first arch does."""
        return (self.entries[0].at if self.entries and self.among_flags else self.at).line

    @property
    def lines(self) -> range:
        return range(self.at.line, self.source.line_of(self.at.end) + 1)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def text(self) -> str:
        """The value on one line."""
        return _one_line(self.source.text[self.at.start : self.at.end])

    @cached_property
    def guards(self) -> tuple[Expression, ...]:
        """The tests that must hold for it to count."""
        return *self.where.conditions, *self.term.guards

    @property
    def condition(self) -> str | None:
        """The guards in one line, without those that a later `case` pattern makes plain."""
        settled = {guard.left.at.text for guard in self.guards if _is_equality(guard)}
        shown = [guard for guard in self.guards if not _rules_out_another(guard, settled)]
        words = [
            f"({guard.at.text})" if shown[1:] and _is(guard, "or") else guard.at.text
            for guard in shown
        ]
        sets_a_global = isinstance(self.statement, Assign) and self.statement.reach == "global"
        if (function := self.where.function) and sets_a_global and not self.where.pin:
            words.append(f"{function.scope_name} runs")
        return _one_line(" and ".join(filter(None, dict.fromkeys(words)))) or None

    @cached_property
    def asks_toolkit(self) -> bool:
        return any(each.asks_toolkit for guard in self.guards for each in questions_in(guard))

    @property
    def words(self) -> list[str]:
        return [entry.word for entry in self.entries]

    @cached_property
    def archs(self) -> frozenset[Arch]:
        """What the entries written here embed, or take away if it is a removal."""
        return frozenset().union(*dialects.meanings(self.words, self.dialect).values())

    @property
    def removes(self) -> bool:
        return self.term.removes

    @property
    def is_computed(self) -> bool:
        """Whether a function, or an operation that relcon does not model, goes into it."""
        return self.term.computed or bool(self.term.calls)

    @property
    def is_sequence(self) -> bool:
        """Whether each entry is an item, and not a part of one string."""
        return bool(self.statement.layout.separator)

    @property
    def has_brackets(self) -> bool:
        """Whether it is a sequence with commas or dashes, as in Python or YAML."""
        return bool(self.statement.layout.separator.strip())

    @property
    def only_passes_on(self) -> bool:
        """Whether it is one variable, and could take an entry after that."""
        is_plain = isinstance(self.statement, Assign) and not self.term.arms and not self.term.calls
        references = [each for each in self.term.references if self.holds(each.at)]
        return is_plain and bool(references) and not self.role and self._is_bare

    @property
    def only_appends(self) -> bool:
        """Whether its statement adds these entries to its variable, and does nothing else."""
        is_own = {each.name for each in self.term.references} == {self.name}
        is_whole = not self.term.parent and not self.term.arms
        return is_own and is_whole and self._is_bare and bool(self.statement.layout.erased)

    @property
    def _is_bare(self) -> bool:
        rest = (dialects.FLAG if self.among_flags else dialects.WORD).sub("", self.term.text.text)
        return not self.term.computed and not rest.strip(f" ;,{HOLE}{BREAK}")

    @property
    def is_on_demand(self) -> bool:
        """Whether it is added only for those who ask for its GPU, as by `if "90" in archs`."""
        tests = (n for guard in self.guards for n in walk(guard) if isinstance(n, Compare | Call))
        asked = (t for t in tests if not any(each.asks_toolkit for each in questions_in(t)))
        numbers = _NUMBER.findall(" ".join(test.at.text for test in asked))
        majors = {int(number.replace(".", "")) // 10 for number in numbers}
        if self.role == "fragment" and any(arch.number // 10 in majors for arch in self.archs):
            return True
        nearest = (n for guard in self.guards[-1:] if not _is(guard, "not") for n in walk(guard))
        words = (node.at.text for node in nearest if isinstance(node, Constant))
        return bool(self.archs) and any(map(dialects.GENERATION.search, words))

    @property
    def switched_archs(self) -> set[int]:
        """The archs that its switch is named for, as Hopper's are by `if(WITH_HOPPER)`."""
        switch = self.where.parent.statement if self.where.parent else None
        if self.role != "fragment" or not isinstance(switch, If) or switch.otherwise:
            return set()
        named = numbers_named(switch.test.at.text)
        return named if all(arch.number in named for arch in self.archs) else set()

    @property
    def is_for_one_arch(self) -> bool:
        return is_for_one_arch(self.name, {arch.number for arch in self.archs})

    def holds(self, text: Text) -> bool:
        """Tell whether a text is written inside the value."""
        return text.end > text.start and text.within(self.source, self.at.start, self.at.end)

    @property
    def among_flags(self) -> bool:
        return self.dialect in dialects.OF_FLAGS

    @property
    def ptx_known(self) -> bool:
        return self.dialect not in dialects.PTX_UNKNOWN and self.role != "unresolved"

    @property
    def vendored(self) -> bool:
        return self.source.vendored

    @property
    def generated(self) -> bool:
        return self.source.generated

    @property
    def marks(self) -> list[str]:
        """Its role, and whose work it is if not the project's own."""
        words = (self.role, self.vendored and "vendored", self.generated and "generated")
        return [word for word in words if word]


@dataclass(frozen=True, eq=False)
class ArchList:
    """What a build is given as its archs, and the values that lead there, in order."""

    path: str
    flow: Flow = field(repr=False)
    sinks: tuple[Variable, ...] = field(repr=False)
    """The variables that hold the finished list: several, if several commands are given it."""
    statements: tuple[Site, ...]
    dialect: Dialect
    holders: frozenset[Variable] = field(repr=False)
    """All the variables of its program that hold a list, this one or another."""
    flags: frozenset[Variable] = field(repr=False)
    """Those of the holders whose entries stand among a compiler's other flags."""
    filtered_at: Text | None = None
    """A test that may hold entries back from the build, and that relcon cannot follow."""

    @cached_property
    def name(self) -> str:
        """That of the last variable which is named for archs; or else of the first."""
        named = [site.label for site in self.statements if site.label and not site.is_setting]
        surest = [name for name in named if hint(name) == max(map(hint, named)) > Hint.NONE]
        return surest[-1] if surest else self.sites[0].label

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        return tuple(site for site in self.statements if site.role)

    @property
    def place(self) -> str:
        return self.sites[0].place

    @property
    def written(self) -> frozenset[Arch]:
        """Every arch that some statement spells, whatever its conditions."""
        return frozenset().union(*(site.archs for site in self.sites))

    @property
    def is_subset(self) -> bool:
        return all(site.role == "subset" for site in self.sites)

    @property
    def is_own(self) -> bool:
        """Whether the project builds by this list and keeps it by hand."""
        return not self.is_subset and not all(s.vendored or s.generated for s in self.sites)

    @property
    def is_a_default(self) -> bool:
        """Whether a value that the caller gives may take its place."""
        tested = names_in(guard for site in self.statements for guard in site.guards)
        return any(site.name in tested or site.term.parent for site in self.sites)

    @property
    def is_literal(self) -> bool:
        return any(site.entries for site in self.sites)

    @property
    def is_computed_for_a_tool(self) -> bool:
        """Whether code computes all of it, for a variable that a build tool reads."""
        return not self.is_literal and hint(self.name) == Hint.CERTAIN

    @property
    def takes_one_arch(self) -> bool:
        """Whether nvcc makes bare PTX or a cubin with it, which holds a single arch."""
        if all(len({arch.number for arch in site.archs}) > 1 for site in self.sites):
            return False
        names = {site.name for site in self.statements}
        commands = (place for place in self.flow.places if isinstance(place.statement, Run))
        takers = [each.statement.at.text for each in commands if names & names_in(each.nodes[:1])]
        takers += (site.text for site in self.sites if not site.name)
        return any(map(_ONE_ARCH.search, takers))

    @cached_property
    def has_names(self) -> bool:
        """Whether an entry's meaning may depend on the toolkit, as that of `all-major` does."""
        return any(not re.search(r"\d", word) for site in self.sites for word in site.words)

    def up_to(self, variable: Variable) -> "ArchList":
        """Return the list as far as one of its variables."""
        return replace(self, sinks=(variable,), filtered_at=None)


def names_in(nodes: Iterable[Expression]) -> set[str]:
    """Return the variables that the expressions read."""
    return {each.name for node in nodes for each in walk(node) if isinstance(each, Name | Default)}


def _is(node: Expression, operator: str) -> TypeGuard[Logic]:
    return isinstance(node, Logic) and node.operator == operator


def _is_equality(node: Expression) -> TypeGuard[Compare]:
    return isinstance(node, Compare) and node.relation == "==" and not node.negated


def _rules_out_another(guard: Expression, subjects: set[str]) -> bool:
    if not _is(guard, "not"):
        return False
    tests = inner.operands if _is(inner := guard.operands[0], "or") else [inner]
    return all(_is_equality(test) and test.left.at.text in subjects for test in tests)


def _one_line(text: str) -> str:
    return re.sub(r"\s+(\\\s+|(#.*\n\s*)+)?", " ", text).strip()
