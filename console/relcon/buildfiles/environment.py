"""What is known of one build, and the questions that it can answer.

Files get their toolkit, CPU and OS from outside, under any name and in any spelling. So where a
test has an unknown side, its names and its other side must show what it asks about.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache
from itertools import groupby, product

from packaging.version import Version

from relcon.buildfiles.formulas import FormulaTest
from relcon.buildfiles.operations import ORDERINGS, NotFollowed, compare
from relcon.buildfiles.syntax import Order, Relation
from relcon.buildfiles.values import Text, Value
from relcon.buildfiles.versions import has_word, holds_toolkit, part_of_toolkit, snake
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases
from relcon.gpu.words import (
    LIKELY_MAJOR,
    MAJOR,
    OTHER_BACKEND,
    OTHER_VENDOR,
    cpus_in,
    names_other_backend,
)
from relcon.text import listing

_TOOLKIT = r"cuda|nvcc|ctk|toolkit|bare_metal|(?<![a-z])cu(?![a-z])|cuver|gpu_arch_version"
_OTHER_VERSION = (
    r"cudnn|nccl|driver|(?!(?<=gpu_)arch_version)arch(?!i[v])|capab|compute|gcc|gnu"
    r"|(?<![a-z])(sm|cc|os(?!\.)|py|trt)(?![a-z])"
    r"|clang|msvc|cxx|c_compiler|python|cmake_version|osx|mac|ubuntu|debian|tensorrt"
    r"|torch(?!\.version\.cuda|_cuda)|version_id|version_info|count"
    rf"|(?<![a-z])({OTHER_VENDOR})"
)
_SPELLS_A_TOOLKIT = re.compile(rf"(?<![\d.]){LIKELY_MAJOR}\\?\.[\d\[*(]|cu(da)?-?{MAJOR}")
_PRINTS_THE_TOOLKIT = re.compile(r"python.* -c .*version\.cuda")
_UNDOTTED = re.compile(rf"{LIKELY_MAJOR}(\d|\d\d0|\*)?")
_PART_OF_VERSION = re.compile(r"ver|major|\bv\b|[:~]0[:,]2|\[0\]|%%\.\*")
_NAMES_A_RELEASE = re.compile(rf"(?<![\w./-]){LIKELY_MAJOR}\.\d")
_IS_WORKED_OUT = re.compile(r"[|(]| \w")
_HAS_A_PATCH = re.compile(r"\W*(CMAKE_CUDA_COMPILER|CUDAToolkit)_VERSION\W*")
_MAY_HAVE_A_PATCH = re.compile(r"^(?!\W*cuda_compiler_version).*(compiler|toolkit)")
"""A name for a version that the compiler reported, such as 12.8.93. conda's is only 12.8."""
_IS_THE_MAJOR = re.compile(r"\W*(CUDA|CUDAToolkit)_VERSION_MAJOR\W*")
_MAJOR_PART = re.compile(r"major|\[0\]|%%\.\*|-f ?1")
_MINOR_PART = re.compile(r"minor|\[1\]|#\*\.|-f ?2")
_IS_NO_SWITCH = re.compile(r"ver|major|minor|^((desired|target|matrix|input)_)?(cuda|cu|ctk)(_|$)")
_SWITCH = re.compile(rf"(?i)cuda|gpu|nvcc|{OTHER_BACKEND}| runs$|__main__")
_USES_CUDA = re.compile(
    r"(?!.*(profil|(?<!la)test))(\w+_)?(cuda|cublas|gpu|nvcc|cudatoolkit)(_(toolkit|support|build))?"
    r"(_(found|enabled?|home|compiler|(is_)?available))?"
)
_SYSTEMS = {
    "windows": r"windows|(?<![a-z])(win(32|64)?|msvc|nt|msys|mingw\d*|cygwin)(?![a-z])",
    "linux": r"linux|(?<![a-z])(unix|posix|ubuntu)",
    "macos": r"darwin|macos|(?<![a-z])(apple|osx)(?![a-z])",
}
MACHINE = "$machine"
"""The name for what `uname -m` prints."""
_MACHINE = re.compile(r"\$machine|CMAKE_(HOST_)?SYSTEM_PROCESSOR")
_YES, _NO = ("1", "true", "on", "yes"), ("0", "false", "off", "no", "n")


@dataclass(frozen=True)
class Question:
    """A test with an unknown left side."""

    about: tuple[str, ...]
    """The names and expressions that the left side comes from, the nearest first."""
    relation: Relation = "on"
    literal: str = ""
    order: Order = "text"
    open: bool = False
    """The right side is unknown too, and `literal` is its spelling."""
    comparison: FormulaTest | None = None
    """The whole test, if it is worked out from the toolkit alone."""

    @cached_property
    def subject(self) -> str:
        """The nearest of the names that says which program it is about; else all of them."""
        names = [name.lower() for name in self.about]
        telling = (name for name in names if re.search(f"{_TOOLKIT}|{_OTHER_VERSION}", name))
        return next(telling, " ".join(names))

    @cached_property
    def asks_toolkit(self) -> bool:
        """Whether it is about the toolkit. The less the names say, the more the literal must."""
        literal, names = self.literal.lower(), " ".join(self.about).lower()
        if self.comparison or (not self.open and re.fullmatch(rf"cu{MAJOR}\d", literal)):
            return True
        if self.open or not literal or re.search(_OTHER_VERSION, self.subject):
            return False
        if re.search(_TOOLKIT, self.subject):
            versioned = re.search(r"ver|major|minor", names) and re.search(r"\d", literal)
            numbered = re.search(r"(?<!\d)1[\d\[]", literal)
            return bool(versioned or numbered or re.match(OTHER_BACKEND, literal))
        undotted = _UNDOTTED.fullmatch(literal) and _PART_OF_VERSION.search(names)
        return bool(undotted or _SPELLS_A_TOOLKIT.search(literal))

    @property
    def may_ask_toolkit(self) -> bool:
        """Whether it may be about the toolkit's version, in a way that is not understood."""
        words = f"{self.about[0]} {self.subject} {self.literal}".lower()
        if _PRINTS_THE_TOOLKIT.search(words):
            return True
        if re.search(_OTHER_VERSION, self.subject) or self.relation == "exists":
            return False
        if not re.search(_TOOLKIT, words):
            return bool(_SPELLS_A_TOOLKIT.search(words))
        is_compared = self.literal and re.search(r"ver(s|_|\b)|major|minor", self.subject)
        return bool(is_compared or re.search(rf"(?<![\d.fp]){MAJOR}", words))

    @property
    def asks_platform(self) -> bool:
        return _of_platform(self, "x86_64", "linux") is not None

    @property
    def in_cuda_release(self) -> bool | None:
        """The answer in every release build with CUDA, if it only asks for the kind of build."""
        literal, name = self.literal.lower(), snake(self.about[0])
        if self.open or self.relation not in ("on", "filled", "defined", "exists", "==", "like"):
            return None
        if literal in ("cuda", "gpu", "release", "debug"):
            return literal != "debug"
        is_other = names_other_backend(name) or has_word("debug|dbg", name)
        if literal not in (*_YES, *_NO, "") or not (is_other or _USES_CUDA.fullmatch(name)):
            return None
        is_on = is_other == has_word("skip|no|disable|without", name)
        return is_on != (literal in _NO)

    @property
    def is_switch(self) -> bool:
        """Whether it only asks if the build uses CUDA, or on which platform.

        Any other test may stand for the toolkit in disguise, as `if can_build_blackwell:` does.
        """
        words = f"{self.about[0]} {self.literal}".strip()
        names_a_version = re.search(r"(?i)\d\d|ver|sup", words)
        return self.asks_platform or bool(_SWITCH.search(words) and not names_a_version)


@dataclass(frozen=True)
class Environment:
    """What is known of one build. What is None, or missing, is unknown."""

    cuda: Version | None = None
    cpu: str | None = None
    os: str | None = None
    overrides: Mapping[str, str] = field(default_factory=dict, hash=False)
    """A target's `variables`. They hold whatever the files set, except for a list's own."""
    variables: Mapping[str, Value] = field(default_factory=dict, hash=False)
    """What the caller sets, as a matrix row does."""
    takes_defaults: bool = False
    """The caller sets no other variable, so each of them has its default."""

    def __str__(self) -> str:
        known = [self.cuda and f"CUDA {self.cuda}", self.os, self.cpu]
        return " on ".join(str(part) for part in known if part)

    @property
    def qualifier(self) -> str:
        """Such as ` for CUDA 12.8`, to end a phrase with; empty if nothing is known."""
        return f" for {self}" if str(self) else ""

    def value(self, name: str) -> Value:
        if _MACHINE.fullmatch(name) and self.cpu and (self.os == "linux" or self.cpu == "aarch64"):
            return Text(self.cpu)
        override = self.overrides.get(name.rpartition(".")[2])
        return self.variables.get(name) if override is None else Text(override)

    def answer(self, question: Question) -> bool | None:
        """Return the answer, or None if the question is about something that is not known."""
        return _answer(question, self.cuda, self.cpu, self.os)

    def rules_out(self, path: str) -> bool:
        """Tell whether a path names another platform, as `ci/windows/env.sh` does on Linux."""
        named = "windows" if path.lower().endswith((".bat", ".cmd")) else path
        return _of_platform(Question((named,)), self.cpu, self.os) is False


def builds_in_words(builds: Iterable[Environment], facts: Facts) -> str:
    """Name some builds, as in `CUDA 11.8, 12.4 to 12.9 on linux`."""
    by_platform = defaultdict[str, set[Version | None]](set)
    for build in builds:
        by_platform[str(replace(build, cuda=None))].add(build.cuda)
    phrases = []
    for platform, own in by_platform.items():
        if not (toolkits := own - by_platform.get("", set()) if platform else own):
            continue  # They are named for any platform.
        ranges = listing(_ranges(set(filter(None, toolkits)), facts))
        phrases.append(" on ".join(filter(None, [ranges and f"CUDA {ranges}", platform])))
    return " and ".join(filter(None, phrases)) or "another target"


def _ranges(toolkits: set[Version], facts: Facts) -> Iterator[str]:
    """Name the toolkits; three or more releases in a row by their ends."""
    releases = sorted({*known_releases(facts), *toolkits})
    for is_named, group in groupby(releases, toolkits.__contains__):
        run = list(group) if is_named else []
        yield from [f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run)


@lru_cache(maxsize=16384)
def _answer(
    question: Question, cuda: Version | None, cpu: str | None, os: str | None
) -> bool | None:
    if question.asks_toolkit:
        try:
            return _of_toolkit(question, cuda) if cuda else None
        except NotFollowed:
            return None
    if cuda and question.literal.lower() in ("", "none") and _is_toolkit_variable(question):
        return question.relation not in ("==", "like")  # It is set, and to a version.
    if (
        cuda
        and question.relation in ("==", "like")
        and re.fullmatch(OTHER_BACKEND, question.literal)
    ):
        return False
    return _of_platform(question, cpu, os)


def _is_toolkit_variable(question: Question) -> bool:
    """Tell whether it surely asks about the version. `STATIC_CUDA` may as well be a switch."""
    names = (n for n in question.about[:2] if n.isidentifier() and _IS_NO_SWITCH.search(snake(n)))
    is_toolkit = (holds_toolkit(name) or part_of_toolkit((name,)) for name in names)
    return question.relation != "exists" and any(is_toolkit)


def _of_platform(question: Question, cpu: str | None, os: str | None) -> bool | None:
    if question.open or question.relation not in ("==", "like", "matches", "on"):
        return None
    os = os or ("linux" if cpu == "aarch64" else None)  # No other system has a toolkit for Arm.
    # `IS_ARM == 1` asks what `IS_ARM` asks, and `IS_ARM == 0` the opposite.
    literal = question.literal.lower()
    is_flag = question.relation == "on" or literal in (*_YES, *_NO)
    if is_flag and has_word("skip|no|not|disable|without", question.about[0]):
        return None
    words = question.about[0].lower() if is_flag else literal
    systems = [name for name, pattern in _SYSTEMS.items() if re.search(pattern, words)]
    asked = ((cpu, cpus_in(words)), (os, systems))
    verdicts = [actual in named if actual else None for actual, named in asked if named]
    if False in verdicts:
        return literal in _NO
    return None if not verdicts or None in verdicts else literal not in _NO


def _of_toolkit(question: Question, cuda: Version) -> bool | None:
    relation, literal = question.relation, question.literal
    is_exact = relation == "==" and question.order != "number" and literal.count(".") < 2
    if is_exact and _HAS_A_PATCH.fullmatch(question.about[0]):
        return False
    if question.comparison:
        return question.comparison.holds(cuda)
    if _IS_THE_MAJOR.fullmatch(question.about[0]):
        return compare(relation, Text(str(cuda.major)), Text(literal), question.order)
    if any(_NAMES_A_RELEASE.search(name) for name in question.about[:1]):
        return None  # What is made of two versions need not be the toolkit's.
    names = (name.lower() for name in question.about)
    part = next((n for n in names if _MAJOR_PART.search(n) or _MINOR_PART.search(n)), "")
    # A match's first group is `[1]` too, and is compared with a major.
    is_major = _MAJOR_PART.search(part) or ("[1]" in part and re.fullmatch("1[1-9]", literal))
    if part and not is_major and "." not in literal:
        return compare(relation, Text(str(cuda.minor)), Text(literal), question.order)
    if relation not in ORDERINGS or (relation == "==" and question.order != "version"):
        literal = re.sub(r"(\d\.\d+)\.\d+", r"\1", literal)
        return (
            _fits(relation, literal, cuda.major, cuda.minor)
            if _is_spelling(relation, literal)
            else None
        )
    digits = re.fullmatch(r"(?:cu)?(\d{1,9}(?:\.\d{1,9})*)", literal)
    if not digits:
        return None
    bound, own = _unpacked(tuple(map(int, digits[1].split(".")))), (cuda.major, cuda.minor)
    if len(bound) == 1 and bound[0] < 9 and not part and _IS_WORKED_OUT.search(question.subject):
        return None  # It may be a minor version.
    is_whole = len(bound) < 3 or bound[2] == 0 or bound[2] in (99, 999)
    if question.order == "version" and not part and is_whole and relation != "==":
        # To CMake, the compiler's 12.8.93 is greater than 12.8.
        patch = 1 if _MAY_HAVE_A_PATCH.search(question.subject) else 0
        return ORDERINGS[relation]((*own, patch), (*bound, 0, 0)[:3])
    return ORDERINGS[relation](own[: len(bound)], bound[:2])


def _unpacked(numbers: tuple[int, ...]) -> tuple[int, ...]:
    """Return (12, 8) for each of 128, 1208 and 12080."""
    match numbers:
        case [packed] if packed > 9999:
            return divmod(packed // 10, 100)
        case [packed] if packed > 99:
            return divmod(packed, 100 if packed > 999 else 10)
    return numbers


@lru_cache(maxsize=1024)
def _is_spelling(relation: Relation, literal: str) -> bool:
    """Tell whether a literal fits some toolkit. If none, it is spelled in a way unknown here."""
    majors = sorted(range(7, 20), key=lambda major: str(major) not in literal)
    fits = (_fits(relation, literal, *version) for version in product(majors, range(13)))
    return bool(re.match(OTHER_BACKEND, literal.lower())) or any(fits)


def _fits(relation: Relation, literal: str, major: int, minor: int) -> bool:
    """Tell whether a literal fits any spelling of a version, also as cut from nvcc's output."""
    forms = [f"{major}{dot}{minor}" for dot in (".", "", "-", "_")]
    forms += [f"{major}.{minor}.0", str(major), str(major * 1000 + minor * 10)]
    spellings = map("".join, product(("", "cu", "cuda", "cuda-", "V", "release "), forms))
    if relation == "matches":
        return any(compare(relation, Text(each), Text(literal), "text") for each in spellings)
    return any(fnmatchcase(each.lower(), literal.lower()) for each in spellings)
