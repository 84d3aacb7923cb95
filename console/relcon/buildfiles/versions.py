"""How build files spell a CUDA toolkit's version."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from packaging.version import Version

from relcon.buildfiles.source import Source, is_workflow
from relcon.buildfiles.values import Text
from relcon.changes import Splice
from relcon.gpu.words import MAJOR, OTHER_BACKEND

_TOOLKIT = re.compile(
    r"(?<![a-z])(?:cuda|cu)(?:[_ -]?(?:compiler_|toolkit[_-]?)?ver(?:sion)?)?[\s_:=/\"'-]{0,4}v?"
    rf"({MAJOR})(?:[._-]?((?<=\.)\d\d|\d))?(?!\d)",
    re.IGNORECASE,
)
_BOUND = r"pre|post|before|after|since|until|below|above|older|newer|earlier|later|plus|up|least"
_BOUND += r"|min|max|minimum|maximum|required|oldest|newest|latest|[gl][te]|non?|not"
_VERSION_NAME = re.compile(
    r"(\w+_)?(cuda|cu|ctk|toolkit|cudatoolkit|nvcc)(_?(compiler|toolkit|short|full))?"
    r"(_?ver(sion)?)?|gpu_arch_version"
)
_SWITCH = r"use|with(out)?|(en|dis)able|skip|force|has|have|build|is|new|old|recent|modern|legacy"
_NEVER_AN_ARCH = re.compile(rf"cu(da)?-?{MAJOR}[\d.]+|(11\.[1-9]|12\.[2-9]|1[3-9]\.\d)(\.\d+)?")

RELEASE = rf"(?:9|{MAJOR})\.\d\d?(?:\.\d+)?"
"""A toolkit with its minor version, and perhaps its patch level."""

_AS_VALUE = re.compile(
    rf"(?i)(?:v|cu|cuda)?[-_]?({RELEASE}|{MAJOR}0\d0|{MAJOR}[-_]?\d|{MAJOR}(?:\.x)?)"
    r"(?:[-_][a-z].*|\.\*)?"
)
_IN_TAG = re.compile(
    rf"(?i)(?<![a-z+])(?:cuda[-_:]?|cu)({RELEASE}|{MAJOR}0\d0|{MAJOR}_?\d)(?!\d)"
    rf"|(?<![\w.])({RELEASE})(?=-(?:cudnn\d*-)?(?:base|devel|runtime)-)"
)
_INSTALLED = re.compile(
    rf"(?<![\w/.-])cuda(?:-(?:toolkit|nvcc|compiler|minimal-build))?-({MAJOR}-\d)(?![\w.]|-\D)"
    rf"|(?<![\w-])cuda-?(?:toolkit|nvcc|compiler|version)==?({RELEASE})"
    rf"|/cuda_({RELEASE})_[\w.]+\.(?:run|exe)\b"
    r"|\b(?:(?:module|spack) +(?:load|add)|ml(?! +(?:un|spider|av|show|rm|del)))"
    rf"(?: +[\w./@+-]+){{0,20}}? +(?i:cuda(?:toolkit)?)[/@]({RELEASE})"
)
_ALSO_AN_ARCH = {"10.0", "10.1", "10.3", "11.0", "12.0", "12.1"}
_MAJOR_ALONE = re.compile(
    r"""(?i)(?:(?<![a-z])cu|cuda(?:[-_]version)?(?:[-_]major)?(?:[-_]|: *["']?)?)"""
    r"(\d\d)(?![._-]?\d)"
)
_ONE_PART = re.compile(
    r"""(?i)cuda[-_]?(?:version[-_]?)?(major|minor)(?:[-_]?version)?"""
    r"""["']? *[:=] *["']?(\d+)(?![.\d])"""
)

# What stands before or after a number, and shows whose version it is.
_CUDA_BEFORE = re.compile(
    r"(?i)(?:(?<![a-z])cu|cuda|toolkit|(?<![a-z])ctk|nvcc)"
    r"""(?:[\s_-]*(?:toolkit|versions?|ver|major|minor|full))*[\s"'`*_:=/\\(-]*v?$"""
)
_IMAGE_AFTER = re.compile(r"-(cudnn\d*-)?(base|devel|runtime)-")
_OTHER_BEFORE = re.compile(
    rf"(?i)(?<![a-z])(?:{OTHER_BACKEND}|gcc|g\+\+|clang|llvm|python|py|mac ?os|osx|xcode|debian"
    r"|ubuntu|node|nodejs|postgres(?:ql)?|driver|tensorrt|trt|cudnn|nccl|torch|pillow|rich|section"
    r"|figure|table|sm|cc|compute|capability|capabilities|arch|archs|architectures?"
    r"""|deployment_target|so(?=\.))(?:[\s_-]*(?:versions?|list))?(?:[\s"'`*_:=@~<>(\[-]*v?|\.)$"""
    r"|(?<![\w-])(?![\w-]*(?:cu|nv|toolkit))[a-z][\w-]*(?:[=~]=|@\^?v?)$"  # A package's pin.
    r"|(?<![\d.])(?:7\.5|8\.[069]|9\.0a?)(?:\+PTX)?[;, ]+[\d.;, af]*$"  # An arch list.
)
_OTHER_AFTER = re.compile(
    r"\s?(?:%|[KMGT]i?B\b|[mµun]?s\b|x\b|T?FLOP|sec|min|tok)|[af]?\+PTX|[af]\b"
)


def toolkit_in(text: str) -> str | None:
    """Return the one toolkit that a name, a tag or a command line speaks of: `12.8`, or `12.*`."""
    found = {match.groups() for match in _TOOLKIT.finditer(text)}
    exact = {f"{major}.{minor}" for major, minor in found if minor}
    versions = exact or {f"{major}.*" for major, _ in found}
    return versions.pop() if len(versions) == 1 else None


def toolkit_named_by(source: Source) -> str | None:
    """Return the toolkit that a file is named for. A workflow may have moved on to another."""
    named = toolkit_in(source.path.rpartition("/")[2])
    if not (named and is_workflow(source.path)):
        return named
    found = _TOOLKIT.findall(re.sub(r"#.*|\bname:.*", "", source.text))
    fits = (fnmatchcase(f"{major}.{minor}", named) for major, minor in found if minor)
    return named if all(fits) else None


def toolkit_of_version(value: str) -> str | None:
    """Return the toolkit that a value such as `12.8.1` or `cu128` names."""
    return toolkit_in(value if value[:1].isalpha() else f"cuda {value}")


def toolkit_of_function(name: str, body: str = "") -> str | None:
    """Return the toolkit that a function is for. `flags_before_cu13` names a bound, and so none.

    A bare number, as in `install_126`, counts if the body speaks of that toolkit.
    """
    if has_word(_BOUND, name):
        return None
    spoken_of = sorted({f"{major}.{minor}" for major, minor in _TOOLKIT.findall(body) if minor})
    numbered = (toolkit for toolkit in spoken_of if has_word(toolkit.replace(".", "_?"), name))
    return toolkit_in(name) or next(numbered, None)


def holds_toolkit(name: str) -> bool:
    """Tell whether a variable, by its name, holds the version of the toolkit that builds."""
    is_version = "ver" in name.lower() or not has_word(_SWITCH, name)
    return is_version and bool(_VERSION_NAME.fullmatch(snake(name))) and not has_word(_BOUND, name)


@lru_cache(maxsize=8192)
def part_of_toolkit(names: tuple[str, ...]) -> str | None:
    """Return `major`, `minor` or `version` if a variable holds that of the toolkit.

    `names` are its own, then those of what it is made from.
    """
    name = names[0].rpartition(".")[2]
    part = next((each for each in ("major", "minor") if has_word(each, name)), None)
    if not part:
        return "version" if holds_toolkit(name) else None
    stems = (re.sub(rf"(?i)[_.]?{part}", "", each) for each in names)
    return part if any(map(holds_toolkit, stems)) else None


def is_toolkit(value: str) -> bool:
    """Tell whether a value can only be a toolkit's version. `12.0` may also be an arch."""
    return bool(_NEVER_AN_ARCH.fullmatch(value))


def may_be_arch(version: str) -> bool:
    return dotted(version) in _ALSO_AN_ARCH


def dotted(spelling: str) -> str:
    """Return `12.8` for `128`, `12-8` and `12080`."""
    return re.sub(r"^(\d\d)(?:[-_]?(\d)|0(\d)0)$", r"\1.\2\3", spelling).lower().removesuffix(".x")


def version_of(value: Text) -> Text | None:
    """Return the version in a value that is little else, such as `cu128` or `12.8.1-devel`."""
    match = _AS_VALUE.fullmatch(value.text)
    return match and value.group(match, 1)


def versions_in_tags(text: Text) -> list[Text]:
    """Return the toolkits that a text names as images and wheels do: `cuda:12.8.1`, `cu128`."""
    return [text.group(match, match.lastindex or 0) for match in _IN_TAG.finditer(text.text)]


def versions_installed(script: Text) -> Iterator[Text]:
    """Yield the version of each compiler package or installer that a script names."""
    for match in _INSTALLED.finditer(script.text):
        if not re.search(r"(^|\s)(#|echo |remove |purge )[^&;]*$", before(script.group(match))):
            yield script.group(match, match.lastindex or 0)


def spellings(text: Text, version: Version) -> Iterator[Text]:
    """Yield each `12.9`, `12.9.1`, `12-9`, `12_9`, `129` and `12090` that may be the toolkit."""
    major, minor = version.major, version.minor
    pattern = re.compile(
        rf"(?<!\d)(?<!\d\.)(?:{major}\.{minor}(?:\.(?:\d+(?:\.\d+)?|[x*](?!\w)))?"
        rf"|(?<!\d{{4}}-){major}([-_]){minor}(?:\1\d(?![\w.]*\.\d|\d))?"
        rf"|{major}{minor:02}0|{major}{minor})(?!\.?\d)"
    )
    for found in map(text.group, pattern.finditer(text.text)):
        is_other = _OTHER_BEFORE.search(before(found)[-60:]) or _OTHER_AFTER.match(after(found))
        if is_tagged(found) or (not is_other and ("." in found.text or _stands_alone(found))):
            yield found


def is_tagged(spelling: Text) -> bool:
    """Tell whether a word for CUDA stands right before a number, or it opens an image's tag."""
    return bool(_CUDA_BEFORE.search(before(spelling)[-60:]) or _IMAGE_AFTER.match(after(spelling)))


def respelled(spelling: Text, version: Version) -> Splice:
    """Write another version in the same way."""
    old, parts = spelling.text, [version.major, version.minor, version.micro]
    if old.isdigit():
        new = {2: "{0}", 5: "{0}{1:02}0"}.get(len(old), "{0}{1}").format(*parts)
    else:
        mark, *_ = marks = re.findall(r"[._-]", old)
        written = [*map(str, parts)][: len(marks) + 1]
        # A component such as cuBLAS has patch levels of its own, which cannot be guessed.
        # Before CUDA 11, the toolkit's own was as long: 10.2.89.
        if wildcard := re.search(r"[x*]$|^(?!9|10)\d+\.\d+\.\d(\d|\.)", old):
            written[-1] = "*" if wildcard[1] else wildcard[0]
        new = mark.join(written)
    return Splice(spelling.start, spelling.end, new)


def respellings(text: Text, old: Version, new: Version) -> Iterator[Splice]:
    """Make a text speak of another version, also where it names only the major, as `-cu12` does."""
    yield from (respelled(spelling, new) for spelling in spellings(text, old))
    for major in (text.group(match, 1) for match in _MAJOR_ALONE.finditer(text.text)):
        if int(major.text) == old.major != new.major:
            yield respelled(major, new)
    for match in _ONE_PART.finditer(text.text):
        part, number = match[1].lower(), text.group(match, 2)
        if int(number.text) == getattr(old, part):
            yield Splice(number.start, number.end, str(getattr(new, part)))


def before(text: Text) -> str:
    """Return what precedes a text on its line, up to 200 characters."""
    return text.source.text[max(text.start - 200, 0) : text.start].rpartition("\n")[2]


def after(text: Text) -> str:
    """Return what follows a text on its line, up to 200 characters."""
    return text.source.text[text.end : text.end + 200].partition("\n")[0]


def _stands_alone(number: Text) -> bool:
    """Tell whether a `129` or `12-9` is a quoted value on a line about CUDA, or ends a package."""
    lead = before(number)
    is_quoted = lead[-1:] in ("'", '"') and after(number)[:1] == lead[-1]
    package = "-" in number.text and re.search(r"(cuda-|libcu|libnv|libnpp)[a-z-]*-$", lead)
    return bool(package or (is_quoted and re.search(r"(?i)cuda|(?<![a-z])cu_", lead)))


def snake(name: str) -> str:
    """Return a name in lower case, with `_` between its words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W+", "_", name).lower().strip("_")


def has_word(pattern: str, name: str) -> bool:
    return bool(re.search(rf"(?:^|_)(?:{pattern})(?:_|$)", snake(name)))
