"""Telling arch lists from their look-alikes, by their values and by where those flow."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from relcon.archlists import names
from relcon.archlists.filters import Filter
from relcon.archlists.model import ListEntry, Role, Site
from relcon.archlists.names import Hint
from relcon.archlists.settings import Selection, is_template
from relcon.archlists.terms import BREAK, HOLE, Term
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.syntax import Assign, For, Name
from relcon.buildfiles.values import Text
from relcon.gpu import dialects
from relcon.gpu.dialects import FLAG, WORD, Dialect
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases
from relcon.gpu.words import MAJOR

NO_CUDA_ARCH = re.compile(r"gfx\d|^\W*(?:off|false|none|[01])\W*$", re.IGNORECASE)

_PUNCTUATION = re.compile(r"""(?:\0(?:\+PTX|[af]?-(?:real|virtual))|[\s;,"'\\\[\]()+\0])*""")
_GETS_A_SUFFIX = re.compile(r"\0[af]?-(real|virtual)")
_BUILD_PATH = re.compile(r"setup|build|compile|conan|(^|/)(\.?ci|\.github|tools|scripts)/")
_BUILDS = re.compile(r"nvcc|gencode|CUDA_ARCH(?!__)|CUDAARCHS")
_GENCODE = re.compile(r"(?<!\w)arch=[a-z_]*\d[\w.]*,code=[a-z_]*\d[\w.]*+(?!\0)")
_ARCH_LIKE = re.compile(r"(sm|compute)?[_-]?\d.*", re.IGNORECASE)
_BEFORE_THE_TABLES = (20, 21, 30, 32)
_YET_TO_COME = range(130, 200)


class MistypedArch(Unparsable):
    """An arch list has an entry that is not an arch."""


@dataclass(frozen=True, eq=False)
class Interpretation:
    """A term of an assignment, with what it could mean."""

    where: Place
    term: Term
    name: str
    flow: Flow

    @cached_property
    def filter(self) -> Filter:
        return Filter.of(self.flow, self.where, self.term)

    @property
    def source(self) -> Source:
        return self.where.statement.at.source

    @cached_property
    def flags(self) -> list[re.Match[str]]:
        text = self.term.text.text
        return [flag for flag in FLAG.finditer(text) if text[flag.end() :][:1] != HOLE]

    @cached_property
    def is_template(self) -> bool:
        return is_template(self.term)

    @cached_property
    def entries(self) -> tuple[ListEntry, ...]:
        text = self.term.text
        has_words = not self.flags and not self.is_template and len(text.text) < 2000
        matches = WORD.finditer(text.text) if has_words else self.flags
        return tuple(_entry(text.group(match)) for match in matches)

    @cached_property
    def is_pure(self) -> bool:
        """Whether it holds nothing but entries and references."""
        rest = (FLAG if self.flags else WORD).sub(" ", self.term.text.text)
        return bool(_PUNCTUATION.fullmatch(rest))

    @cached_property
    def is_computed(self) -> bool:
        """Whether an operation that is not modelled, or an outside function, goes into it."""
        return self.term.computed or not all(map(self.flow.results, self.term.calls))

    @property
    def words(self) -> list[str]:
        return [entry.word for entry in self.entries]

    @property
    def referred(self) -> list[str]:
        """The names that go into it. `matrix.archs` is taken for the matrix's key."""
        return [reference.name.rpartition(".")[2] for reference in self.term.references]

    @property
    def grows(self) -> bool:
        """Whether it adds to, or takes from, another list."""
        others = [each.name for each in self.term.references if isinstance(each, Name)]
        if self.flags:
            others = [n for n in others if n == self.name or names.hint(n) >= Hint.WEAK]
        return self.term.removes or not self.term.is_whole or bool(others and self.name)


class Recognition:
    """What each assignment of one program means for arch lists."""

    def __init__(self, flow: Flow) -> None:
        self.readings = [
            Interpretation(place, term, place.statement.name, flow)
            for place in flow.places
            if isinstance(place.statement, Assign | For)
            for term in Term(place.statement.value)
        ]
        self._by_term = {reading.term: reading for reading in self.readings}
        self._hints = {reading.name: names.hint(reading.name) for reading in self.readings}
        self._consumers = {name: names.consumer(name) for name in self._hints}
        self._built = {
            n for n, tool in self._consumers.items() if tool and not names.is_allow_list(n)
        }
        self._follow_flows()
        # What `NAME=` is given inside a longer value is spelled for that name alone.
        owners = {e.term.node: e for e in sorted(self.readings, key=lambda e: self._hints[e.name])}
        own = (each for each in self.readings if each.flags or owners[each.term.node] is each)
        self._spelled = dict.fromkeys(filter(self._spells_archs, own))
        self._words = defaultdict[str, dict[str, None]](dict)  # In order, and each once.
        for reading in self._spelled:
            self._words[reading.name] |= dict.fromkeys(reading.words)
        self._pieces = {
            name for each in self.readings if self._joins(each) for name in each.referred
        }

    def is_spelled(self, reading: Interpretation) -> bool:
        return reading in self._spelled

    def fills_a_flag(self, reading: Interpretation) -> bool:
        """Tell whether what goes into the term is put into a flag."""
        parent = reading.term.parent
        return reading.is_template or bool(parent and self.fills_a_flag(self._by_term[parent]))

    def dialect(self, name: str) -> Dialect:
        """Return a variable's dialect. What one statement's words show goes for all of them."""
        return dialects.dialect_of(self._words[name] if name else (), self._consumers.get(name))

    def site(self, reading: Interpretation) -> Site:
        entries = reading.entries if reading in self._spelled else ()
        dialect = dialects.dialect_of([e.word for e in entries], self.dialect(reading.name))
        has_flags = reading.is_template or "gencode" in map(self.dialect, reading.referred)
        dialect = "gencode" if has_flags and not entries else dialect
        return Site(reading.where, reading.term, entries, dialect, self._role(reading, dialect))

    def typos(self) -> Iterator[MistypedArch]:
        """Yield the mistyped entries, whose lists would otherwise be passed over."""
        for reading in self.readings:
            is_given = not (reading.term.removes or isinstance(reading.where.statement, Selection))
            if is_given and (typo := _mistyped(reading, self._hints[reading.name])):
                at = reading.term.text.group(typo)
                yield MistypedArch(at.source, at.start, f"'{typo[0]}' is not an arch")

    def _follow_flows(self) -> None:
        """Give each name the hint and the consumer of the variables that its value goes into.

        A name is `_built` if all its entries get to a build tool, whatever the name may suggest.
        """
        hints, consumers = self._hints, self._consumers
        flows = [
            (name, reading)
            for reading in self.readings
            if not reading.is_computed and not reading.term.removes
            if reading.is_pure or reading.is_template
            for name in (*reading.referred, *(c.result or c.function for c in reading.term.calls))
            if name and hints.get(name, Hint.FOREIGN) != Hint.FOREIGN
        ]
        # An entry that gets a suffix, fills a flag or is tested has to stay a bare number.
        bare = {
            name
            for name, into in flows
            if _GETS_A_SUFFIX.search(into.term.text.text)
            or (into.is_template and name in into.filter.items)
            or (name in into.filter.items and into.filter.needs_bare_numbers)
        }
        bare |= {
            name
            for reading in self.readings
            if reading.term.is_looped and reading.term.parent
            if _GETS_A_SUFFIX.search(reading.term.parent.text.text)
            for name in reading.referred
        }
        for _ in range(4):  # No real list passes through more variables than that.
            for name, into in flows:
                fills_a_flag = self.fills_a_flag(into)
                hints[name] = max(hints[name], Hint.STRONG if fills_a_flag else hints[into.name])
                if not fills_a_flag:
                    consumers[name] = consumers[name] or consumers[into.name]
                if (fills_a_flag or into.name in self._built) and not into.filter.tests_items:
                    self._built.add(name)
                is_copy = not into.entries and names.hint(name) != Hint.CERTAIN
                if into.name in bare and (is_copy or isinstance(into.where.statement, For)):
                    bare.add(name)
        consumers |= dict.fromkeys(bare)

    def _spells_archs(self, reading: Interpretation) -> bool:
        """Tell whether the value is, or computes, archs for nvcc."""
        hint = self._hints[reading.name]
        if reading.flags or reading.is_template:
            return hint != Hint.FOREIGN or "host" in reading.name.lower()
        if not reading.entries or not reading.is_pure:  # As in `CUDAARCHS=$(detect)`.
            is_result = isinstance(reading.where.statement, Assign) and reading.term.is_whole
            return reading.is_computed and is_result and names.hint(reading.name) == Hint.CERTAIN
        if self.fills_a_flag(reading):
            return _words_are_archs(reading, Hint.STRONG)
        if hint == Hint.CERTAIN:
            return True
        return hint != Hint.FOREIGN and bool(reading.name) and _words_are_archs(reading, hint)

    def _role(self, reading: Interpretation, dialect: Dialect) -> Role | None:
        if reading not in self._spelled:
            return None
        is_selection = isinstance(reading.where.statement, Selection)
        is_allow_list = names.is_allow_list(reading.name) and reading.name not in self._built
        numbers = {a.number for word in reading.words for a in dialects.meaning(word, dialect)}
        is_on_offer = names.is_for_one_arch(reading.name, numbers) and _is_not_chosen(reading)
        if is_selection or is_allow_list or is_on_offer or _only_prunes(reading):
            return "subset"
        if not numbers or (reading.is_computed and not reading.flags):
            return "unresolved"
        is_a_piece = reading.name in self._pieces and names.hint(reading.name) != Hint.CERTAIN
        return "fragment" if reading.grows or is_a_piece else "list"

    def _joins(self, reading: Interpretation) -> bool:
        """Tell whether the value is put together from variables, none of which is the whole."""
        is_joined = len(set(reading.referred)) > 1 and not reading.term.calls
        return is_joined and reading.is_pure and not reading.entries


def _entry(word: Text) -> ListEntry:
    written = [piece for piece in word.pieces if piece.path]
    source, start, end = written[0].source, written[0].start, written[-1].end
    for quote in "\"'":  # A quote that opens inside a flag closes with it.
        if source.text.count(quote, start, end) % 2:
            closes = source.text.startswith(quote, end)
            start, end = (start, end + 1) if closes else (start - 1, end)
    return ListEntry(word.text.replace(BREAK, " "), Text.at(source, start, end))


def _mistyped(reading: Interpretation, hint: Hint) -> re.Match[str] | None:
    text = reading.term.text.text
    if hint == Hint.FOREIGN or reading.is_pure or NO_CUDA_ARCH.search(text):
        return None
    if flag := _GENCODE.search(_masked(FLAG, text)):
        return flag
    if reading.flags or reading.is_template or hint < Hint.STRONG:
        return None
    words = re.finditer(r"""[^\s;,"'\\\[\]()]+""", _masked(WORD, text))
    odd = [word for word in words if HOLE not in word[0] and word[0] not in "+-"]
    if not odd or not all(re.fullmatch(r"[\w.+-]+", word[0]) for word in odd):
        return None  # An expression, not a list.
    arch_like = all(_ARCH_LIKE.fullmatch(word[0]) for word in odd)
    if hint == Hint.CERTAIN:
        return odd[0] if arch_like or len(odd) <= len(reading.entries) else None
    is_list = len(odd) < len(reading.entries) and _words_are_archs(reading, hint)
    return odd[0] if arch_like and is_list else None


def _masked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda match: " " * len(match[0]), text)


def _words_are_archs(reading: Interpretation, hint: Hint) -> bool:
    """Tell whether the words are archs. The vaguer they are, the more the name must say."""
    words, name, of_a_gpu = reading.words, reading.name.lower(), hint == Hint.STRONG
    numbers = [arch.number for word in words for arch in dialects.meaning(word, "numbers")]
    if not numbers:  # Keywords, such as `all`.
        return of_a_gpu and "cuda" in name
    if not all(number in _real_numbers() or number in _YET_TO_COME for number in numbers):
        return False
    if any(not re.search(r"\d", word) for word in words):  # A generation's name, as in prose.
        return of_a_gpu and "list" in name
    if any(re.search(r"\d(-real|-virtual|\+PTX)", word) for word in words):
        return True
    if all(re.fullmatch(rf"{MAJOR}\.\d", word) for word in words):  # They may be toolkits.
        return of_a_gpu and not re.search("arches|ver", name)
    if reading.source.path.endswith(".py") and _is_for_run_time(reading):
        return False
    return of_a_gpu or _numbers_look_like_archs(reading, hint)


def _numbers_look_like_archs(reading: Interpretation, hint: Hint) -> bool:
    """Tell whether the words are archs, when the variable's name says little or nothing."""
    words = reading.words
    telling = len(words) > 1 or bool(re.search("[._]", words[0]))
    if telling and isinstance(reading.where.statement, Selection):
        return True
    if not re.search("cuda|nvcc", reading.source.text, re.IGNORECASE):
        return False
    if hint == Hint.WEAK:
        return telling or reading.grows
    return _is_one_string(reading) and len(words) > 2 and all("." in word for word in words)


def _is_for_run_time(reading: Interpretation) -> bool:
    """Tell whether Python names these archs to choose a kernel or skip a test, not to build."""
    if re.search(r"cuda_?arch", reading.name, re.IGNORECASE):
        return False
    if len(reading.entries) == 1 and not reading.grows:
        return True
    source = reading.source
    builds = _BUILD_PATH.search(source.path) or _BUILDS.search(source.text)
    return not (builds or _is_one_string(reading))


def _is_one_string(reading: Interpretation) -> bool:
    return BREAK not in reading.term.text.text.lstrip(HOLE + BREAK)


def _is_not_chosen(reading: Interpretation) -> bool:
    """Tell whether the file never names it again, but reads others that differ by a number."""
    alike = re.compile(re.sub(r"\d+", r"\\d+", re.escape(reading.name)))
    is_unused = reading.source.text.count(reading.name) == 1
    read = reading.flow.names_read
    return is_unused and reading.name not in read and any(map(alike.fullmatch, read))


def _only_prunes(reading: Interpretation) -> bool:
    """Tell whether nvprune is the only taker. It picks from code that is already compiled."""
    if not reading.flags or "nvprune" not in reading.source.text.lower():
        return False
    if not reading.name or "nvcc" in reading.name.lower():  # A build may read it from outside.
        return False
    text = re.sub(r"\\\r?\n", " ", reading.source.text)
    commands = re.findall(rf"(?m)^.*[$%][{{(]?{re.escape(reading.name)}\b", text)
    return bool(commands) and all("nvprune" in command.lower() for command in commands)


@cache
def _real_numbers() -> set[int]:
    archs = (arch for release in known_releases(Facts()).values() for arch in release.archs)
    return {*_BEFORE_THE_TABLES, *(int(arch.rstrip("af")) for arch in archs)}
