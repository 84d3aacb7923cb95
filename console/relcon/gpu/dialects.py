"""Read and write arch lists as nvcc, CMake, PyTorch and other build tools spell them.

Most words say what they mean: `86-real`, `8.6+PTX`, a `-gencode` flag. A dialect is needed only
to read a plain number or `compute_86`, and to write.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from typing import Literal, cast

from packaging.version import Version

from relcon.errors import RelconError
from relcon.gpu.arch import LTO, PTX, SASS, Arch, CodeKind
from relcon.gpu.toolkits import ToolkitRelease

Dialect = Literal["cmake", "torch", "gencode", "clang", "bazel", "codes", "numbers", "sass", "ptx"]
"""`codes` are words like `sm_86` that mean only themselves. `numbers` are SASS, and leave the PTX
to whatever reads them. `sass` and `ptx` are numbers in a variable for that kind alone."""

OF_FLAGS: tuple[Dialect, ...] = ("gencode", "clang")
"""Their entries stand among a compiler's other flags."""

OF_BUILD_TOOLS: tuple[Dialect, ...] = ("cmake", "torch", "bazel", *OF_FLAGS)
"""A build tool reads them as they stand. The others go through a project's own code."""

PTX_UNKNOWN: tuple[Dialect, ...] = ("numbers", "clang")
"""Whether clang adds PTX depends on its version and its other flags."""

PTX_NEEDS_SASS: tuple[Dialect, ...] = ("torch", "bazel")

KEYWORDS = {
    "all": "the toolkit",
    "all-major": "the toolkit",
    "native": "the machine that builds",
    "auto": "the machine that builds",
    "common": "the build tool",
    "rapids": "the version of rapids-cmake",
}
"""Words that stand for a whole list, with what that list depends on."""

# As torch.utils.cpp_extension expands them, from PyTorch 2.8 on.
_TORCH_NAMES = {
    "kepler": "3.5+PTX",
    "kepler+tesla": "3.7",
    "maxwell": "5.0 5.2+PTX",
    "maxwell+tegra": "5.3",
    "pascal": "6.0 6.1+PTX",
    "volta": "7.0+PTX",
    "volta+tegra": "7.2",
    "turing": "7.5+PTX",
    "ampere": "8.0 8.6+PTX",
    "ampere+tegra": "8.7",
    "ada": "8.9+PTX",
    "hopper": "9.0+PTX",
    "blackwell": "10.0 10.3 12.0 12.1+PTX",
    "blackwell+tegra": "11.0",
}
# The first CMake that accepts each kind of entry. 4.0.0 and 4.0.1 also reject the f suffix.
_CMAKE_SINCE = {r"all(-major)?": "3.23", "native": "3.24", r"\d+a.*": "3.25", r"\d+f.*": "3.31.8"}
_CODE = r"(?:sm|compute|lto)_[1-9]\d\d?[af]?"
_SEVERAL = rf"{_CODE}(?:,[ ]?{_CODE})*"
_BRACKETED = rf"(?:{_SEVERAL}|\\?\[{_SEVERAL}\\?\])"
_TO_VALUE = r"""[=\s"',;\\]+"""
_CODES = rf"""(?:{_BRACKETED}|\\*"{_BRACKETED}\\*"|\\*'{_BRACKETED}\\*')"""
_CODE_FLAG = rf"(?:--?code|--gpu-code){_TO_VALUE}{_SEVERAL}"

FLAG = re.compile(
    rf"""(?<![\w-])(?:
        (?:(?:--?gencode|--generate-code){_TO_VALUE})?
        (?:arch={_CODE}\\?,[ ]?(?:code={_CODES}|\\*"code={_SEVERAL}\\*")
            | code={_CODES}\\?,[ ]?arch={_CODE})(?!\w)
        | (?:--?arch|--gpu-architecture){_TO_VALUE}(?P<arch>{_CODE}|all-major|all|native)(?![\w-])
        (?P<joined>[\s"',]+{_CODE_FLAG})?
        | (?P<code>{_CODE_FLAG})(?!\w)
        | (?P<clang>--(?:cuda-gpu|offload)-arch=){_SEVERAL}(?!,?\w)
    )""",
    re.VERBOSE,
)
"""A flag of nvcc or clang that names archs, wherever it stands."""

WORD = re.compile(
    rf"""\(\s*["']compute_\w+["']\s*,\s*["'](?P<paired>{_CODE})["']\s*\)
    | (?<![\w.+/=-])(?:
        (?P<kind>sm_?|compute_)?(?P<major>[1-9]\d?)(?P<dot>\.?)(?P<minor>\d)(?P<suffix>[af]?)
        (?P<tail>-real|-virtual|\+PTX)?
        | (?P<name>{"|".join(map(re.escape, sorted(_TORCH_NAMES, reverse=True)))})(?P<ptx>\+PTX)?
        | (?P<keyword>{"|".join(sorted(KEYWORDS, reverse=True))})
    )(?![\w.+/=-])""",
    re.VERBOSE | re.IGNORECASE,
)
"""What may be an entry of a list, if its surroundings agree."""

GENERATION = re.compile(
    rf"(?i)(?<![a-z])(fermi|{'|'.join(filter(str.isalpha, _TORCH_NAMES))})(?![a-z])"
)
"""The name of a generation of GPUs."""

_GENCODE_PARTS = re.compile(
    r"(?P<lead>.*)arch=\w+(?P<link>.*code=)(?P<open>\W*)\w+(?P<more>\W+\w+)*(?P<close>\W*)",
    re.DOTALL,
)
_PLAIN: dict[Dialect, tuple[CodeKind, ...]] = {"cmake": (SASS, PTX), "ptx": (PTX,)}
_HOLDS: dict[Dialect, tuple[CodeKind, ...]] = {
    "gencode": (SASS, PTX, LTO),
    "clang": (SASS,),
    "numbers": (SASS,),
    "sass": (SASS,),
    "ptx": (PTX,),
}
_TAILS: dict[str, tuple[CodeKind, ...]] = {
    "-real": (SASS,),
    "-virtual": (PTX,),
    "+ptx": (SASS, PTX),
}


@dataclass(frozen=True)
class Listed:
    archs: frozenset[Arch]
    dialect: Dialect

    @property
    def ptx_known(self) -> bool:
        return self.dialect not in PTX_UNKNOWN


def parse(
    text: str, dialect: Dialect | None = None, release: ToolkitRelease | None = None
) -> Listed | None:
    """Parse a whole list. Return None for other text, or a keyword that `release` does not settle.

    `dialect` is the consumer's. It is used unless the words themselves show another.
    """
    words = [flag[0] for flag in FLAG.finditer(text)]
    if not words and not re.search(r"[^\s;,\"']", WORD.sub("", text)):
        words = [word[0] for word in WORD.finditer(text)]
    dialect = dialect_of(words, dialect)
    found = meanings(words, dialect, release).values()
    return Listed(frozenset().union(*found), dialect) if found and all(found) else None


def meanings(
    words: Sequence[str], dialect: Dialect, release: ToolkitRelease | None = None
) -> dict[str, frozenset[Arch]]:
    """Return what each entry of a whole list embeds, leaving out the `overridden` ones."""
    found = {word: meaning(word, dialect, release) for word in words}
    flags = list(filter(None, map(FLAG.search, words)))
    source = next((flag["arch"] for flag in reversed(flags) if flag["arch"]), "")
    if re.fullmatch(_CODE, source):  # Every -code is compiled from the last -arch.
        for flag in flags:
            if text := flag["code"] or flag["joined"]:
                found[flag.string] = _flag_meaning(_arch(source), *_codes(text))
    dead = overridden(words)
    return {word: archs for word, archs in found.items() if word not in dead}


def numbers_of(generation: str) -> set[int]:
    """Return the numbers of a generation's archs."""
    kinds = (a for name, a in _TORCH_NAMES.items() if name.startswith(generation.lower()))
    return {int(major + minor) for major, minor in re.findall(r"(\d+)\.(\d)", " ".join(kinds))}


def dialect_of(words: Collection[str], consumer: Dialect | None = None) -> Dialect:
    """Return the dialect that the words show, or else the consumer's, or else `numbers`."""
    for word in words:
        if flag := FLAG.search(word):
            return "clang" if flag["clang"] else "gencode"
        if match := WORD.fullmatch(word):
            if match["name"] or (match["tail"] or "").startswith("+"):
                return "torch"
            if match["tail"]:
                return "cmake"
            if match["kind"] or match["paired"]:
                return "bazel" if consumer == "bazel" else "codes"
    # PyTorch rejects `90`, so the project's own code must be converting such words.
    respelled = consumer == "torch" and words and all(word.isdigit() for word in words)
    return consumer if consumer and not respelled else "numbers"


def keyword(word: str) -> str | None:
    """Return `all`, `native` or the like if the word is one, also as the value of `-arch`."""
    found = re.search(rf"\b({'|'.join(KEYWORDS)})$", word.lower())
    return found[1] if found else None


def lacks_option(word: str) -> bool:
    """Tell whether the word is the value of a `-gencode` that is written somewhere else."""
    return word.startswith(("arch=", "code="))


def overridden(words: Iterable[str]) -> set[str]:
    """Return the `-arch` flags that embed nothing: all but the last, and with a `-code`, all."""
    flags = [flag for word in words if "-" in word and (flag := FLAG.search(word))]
    bare = [flag.string for flag in flags if flag["arch"] and not flag["joined"]]
    has_code = any(flag["code"] or flag["joined"] for flag in flags)
    return set(bare) - set([] if has_code else bare[-1:])


@lru_cache(maxsize=4096)
def meaning(word: str, dialect: Dialect, release: ToolkitRelease | None = None) -> frozenset[Arch]:
    """Return what one entry embeds. It is empty for a keyword that `release` does not settle."""
    if name := keyword(word):
        is_nvccs = name.startswith("all") and dialect != "torch"  # PyTorch has its own `All`.
        return _everything(release, name) if release and is_nvccs else frozenset()
    if flag := FLAG.search(word):
        codes = _codes(word)
        if flag["clang"] or flag["code"]:
            return frozenset(codes)
        if re.search(r"[\daf]\W+arch=", word):  # code= comes first.
            codes.insert(0, codes.pop())
        return _flag_meaning(*codes)
    match = WORD.fullmatch(word)
    if not match:
        return frozenset()
    if match["paired"]:
        return frozenset({_arch(match["paired"])})
    if match["name"]:
        entries = _TORCH_NAMES[match["name"].lower()]
        if entries == "11.0" and release and "101" in release.archs:  # Its number before CUDA 13.
            entries = "10.1"
        words = (entries.removesuffix("+PTX") + "+PTX" if match["ptx"] else entries).split()
        return frozenset().union(*(meaning(part, "torch") for part in words))
    kinds = _TAILS.get((match["tail"] or "").lower()) or _PLAIN.get(dialect, (SASS,))
    if match["kind"]:
        virtual: tuple[CodeKind, ...] = (SASS, PTX) if dialect == "bazel" else (PTX,)
        kinds = virtual if match["kind"].lower() == "compute_" else (SASS,)
    number = int(match["major"] + match["minor"])
    return frozenset(Arch(kind, number, match["suffix"].lower()) for kind in kinds)


def sayable(archs: Iterable[Arch], dialect: Dialect) -> frozenset[Arch]:
    """Return what a list in this dialect embeds when it is asked for `archs`.

    Torch and Bazel have no PTX without its SASS, and some dialects hold one kind only.
    """
    kept = {arch for arch in archs if arch.kind in _HOLDS.get(dialect, (SASS, PTX))}
    implied = {arch.as_kind(SASS) for arch in kept} if dialect in PTX_NEEDS_SASS else set()
    return frozenset(kept | implied)


def check_accepted(archs: Iterable[Arch], dialect: Dialect, beside: Iterable[Arch] = ()) -> None:
    """Raise `RelconError` if the dialect's consumer would reject one of these new archs.

    `beside` is what the list already has. A suffix used there shows that the consumer accepts it.
    """
    has_families = any(arch.suffix == "f" for arch in beside)
    for arch in sorted(archs) if dialect == "torch" and not has_families else ():
        if arch.suffix == "f":
            raise RelconError(
                f"PyTorch's extension builder rejects {_dotted(arch)}",
                f"Add sm_{arch.number} or sm_{arch.number}a instead.",
            )


def cmake_needed(word: str) -> Version | None:
    """Return the oldest CMake that accepts an entry, unless all with `CUDA_ARCHITECTURES` do."""
    needs = (since for entry, since in _CMAKE_SINCE.items() if re.fullmatch(entry, word))
    return next(map(Version, needs), None)


def words_for(archs: Collection[Arch], dialect: Dialect, like: str = "") -> list[str]:
    """Return entries that embed `sayable(archs)`, oldest first, styled `like` another entry."""
    flag = FLAG.search(like)
    if flag and (code := flag["code"] or flag["joined"]) and {*archs} < {*_codes(code)} and archs:
        # Without its -code, the -arch would embed PTX.
        return [re.sub(f"{_SEVERAL}$", ",".join(map(str, sorted(archs))), like)]
    words = []
    for _, group in groupby(sorted(sayable(archs, dialect)), lambda arch: arch.name):
        same = list(group)
        words += _flags(same, like) if dialect == "gencode" else _words(same, dialect, like)
    return words


def separator(dialect: Dialect) -> str:
    return {"gencode": " ", "clang": " ", "bazel": ",", "codes": ","}.get(dialect, ";")


def spell(archs: Collection[Arch], dialect: Dialect) -> str:
    """Return a whole list, as the dialect's consumer takes it."""
    return separator(dialect).join(words_for(archs, dialect))


def headline(archs: Collection[Arch]) -> list[Arch]:
    """Return the archs to name in a message, in order. SASS stands for the PTX of its name too."""
    return sorted(arch for arch in archs if arch.kind == SASS or arch.as_kind(SASS) not in archs)


def _words(same: list[Arch], dialect: Dialect, like: str) -> list[str]:
    arch, kinds = same[0], {arch.kind for arch in same}
    dotted = _dotted(arch)
    match dialect:
        case "cmake" if len(same) > 1:
            return [arch.name]
        case "cmake":
            return [arch.name + ("-real" if SASS in kinds else "-virtual")]
        case "clang":
            option = "--cuda-gpu-arch" if "--cuda-gpu-arch" in like else "--offload-arch"
            return [f"{option}={arch}"]
        case "torch":
            return [f"{dotted}+PTX" if PTX in kinds else dotted]
        case "bazel":
            return [str(same[-1])]
        case "codes" if like.startswith("("):
            source = re.sub(r"compute_\w+", f"compute_{arch.name}", like, count=1)
            return [re.sub(r"\w+(?=\W+$)", str(code), source) for code in same]
        case "codes":
            return list(map(str, same))
    return [dotted if "." in like else arch.name]


def _dotted(arch: Arch) -> str:
    return f"{arch.number // 10}.{arch.number % 10}{arch.suffix}"


def _flags(same: list[Arch], like: str) -> list[str]:
    """Return one flag for each code, unless `like` has its codes in brackets or quotes."""
    model = _GENCODE_PARTS.search(like)
    if not model or re.search("[\"']code=", like):
        return [f"-gencode=arch=compute_{code.name},code={code}" for code in same]
    head = f"{model['lead']}arch=compute_{same[0].name}{model['link']}"
    if model["open"] and (len(same) > 1 or not model["more"]):
        return [f"{head}{model['open']}{','.join(map(str, same))}{model['close']}"]
    return [f"{head}{code}{'' if model['open'] else model['close']}" for code in same]


def _flag_meaning(arch: Arch, *codes: Arch) -> frozenset[Arch]:
    if codes:  # Code that is built from a family's source is for that family.
        family = "f" if arch.suffix == "f" else ""
        return frozenset(replace(code, suffix=code.suffix or family) for code in codes)
    if arch.kind == LTO:
        return frozenset({arch})
    return frozenset({arch, arch.as_kind(PTX), Arch(PTX, arch.number)})


def _everything(release: ToolkitRelease, name: str) -> frozenset[Arch]:
    numbers = sorted(int(arch) for arch in release.archs if arch.isdigit())
    if name == "all-major":
        numbers = [min(group) for _, group in groupby(numbers, lambda number: number // 10)]
    # Where nvcc has no such keyword, CMake spells it out, with PTX for the last arch.
    ptx = Arch(PTX, int(release.all_ptx or numbers[-1]))
    return frozenset([*(Arch(SASS, number) for number in numbers), ptx])


def _codes(text: str) -> list[Arch]:
    return [_arch(code) for code in re.findall(_CODE, text)]


def _arch(code: str) -> Arch:
    kind, name = code.lower().split("_")
    return Arch(cast(CodeKind, kind), int(name.rstrip("af")), name.lstrip("0123456789"))
