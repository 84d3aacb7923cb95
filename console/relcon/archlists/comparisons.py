"""One test of a condition: whether it asks about the toolkit, CPU or OS, and the answer."""

import operator
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from packaging.version import Version

_RELATIONS = {
    "==": "== = -eq -like eq equ equal strequal version_equal is",
    "!=": "!= -ne -notlike ne neq is_not",
    "<": "< -lt lt lss less version_less",
    "<=": "<= -le le leq less_equal version_less_equal",
    ">": "> -gt gt gtr greater version_greater",
    ">=": ">= -ge ge geq greater_equal version_greater_equal",
    "~": "=~ -match matches",
    "in": "in",
    "not in": "not_in",
}
_RELATION = {word: relation for relation, words in _RELATIONS.items() for word in words.split()}
_WORDS = "|".join(word for word in _RELATION if word[-1].isalpha())
OPERATOR = rf"[=!<>]=|=~|[=<>]|(?<!\S)(?:is\snot|not\sin|{_WORDS})(?!\S)"

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRROR = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_LITERAL = re.compile(r"""(?:[\w.]+\()?[(\["']*(?:\d|cu\d|[a-z][\w-]*["']$)[^$%]*""")
_CALL = re.compile(
    r"(?P<subject>.+)\.(?P<function>startswith)\((?P<literal>.+)\)"
    r"|(?P<function2>startswith|contains|eq|ne|ge|gt|le|lt)\((?P<subject2>[^,]+),(?P<literal2>.+)\)"
    r"|\w*ver\w*?_?(?P<function3>ge|gt|le|lt)e?\s+(?P<subject3>\S+)\s+(?P<literal3>\S+)",
    re.IGNORECASE,
)

_TOOLKIT = r"cuda|nvcc|ctk|toolkit|bare_metal|(?<![a-z])cu(?![a-z])|cuver"
_OTHER_VERSION = (
    r"cudnn|nccl|driver|arch(?!i[v])|capab|compute|(?<![a-z])(sm|cc|os|py|trt)(?![a-z])|gcc|gnu"
    r"|clang|msvc|cxx|c_compiler|python|cmake_version|rocm|hip|osx|mac|ubuntu|debian|tensorrt"
    r"|torch(?!\.version\.cuda|_cuda)|version_id|count"
)
_CPUS = {
    "aarch64": r"aarch64|arm64|sbsa|(?<![a-z])arm(?![a-z])",
    "x86_64": r"x86[_-]64|amd64|(?<![a-z])x64|(?<![a-z])x86|linux-?64|win-?64",
    "ppc64le": r"ppc64|s390x",
}
_SYSTEMS = {
    "windows": r"windows|(?<![a-z])(win(32|64)?|msvc|nt|msys|mingw\d*|cygwin)(?![a-z])",
    "linux": r"linux|(?<![a-z])(unix|posix|ubuntu)",
    "macos": r"darwin|macos|(?<![a-z])(apple|osx)(?![a-z])",
}
_FALSE = ("", "0", "off", "no", "false", "n", "none")


def sides(parts: list[str]) -> tuple[str, str, str]:
    """Subject, relation and literal of a test that is split at its operator.

    The relation is empty for a test of truth. CMake's version order has a `v` before it.
    """
    if len(parts) == 3:
        left, word, right = parts
        relation = _RELATION[re.sub(r"\s", "_", word.lower())]
        if _LITERAL.fullmatch(left) and not _LITERAL.fullmatch(right):
            if relation.endswith("in"):
                return right, relation, f"*{_bare(left)}*"
            left, relation, right = right, _MIRROR.get(relation, relation), left
        by_version = word.lower().startswith("version") and relation in _ORDER
        return left, f"v{relation}" if by_version else relation, right
    if call := _CALL.fullmatch(parts[0]):
        found = {key.rstrip("23"): text for key, text in call.groupdict().items() if text}
        function, literal = found["function"].lower(), _bare(found["literal"])
        pattern = {"startswith": f"{literal}*", "contains": f"*{literal}*"}.get(function, literal)
        return found["subject"], _RELATION.get(function, "=="), pattern
    return " ".join(parts), "", ""


def of_variable(value: str, subject: str, relation: str, literal: str) -> bool | None:
    """A test of a variable whose value is known. An empty one is not set."""
    if not relation:
        if subject.startswith("-z"):
            return not value
        is_set = subject.lower().startswith(("-n", "-v", "defined"))
        return bool(value) if is_set else value.lower() not in _FALSE
    if relation.endswith("in") and "env" in subject.lower():
        return bool(value) == (relation == "in")
    if (order := _ORDER.get(relation.lstrip("v"))) is not None:
        numbers = _numbers(value), _numbers(literal)
        return bool(order(*numbers)) if all(numbers) else None
    return _matches([value, "None"] if not value else [value], relation, literal)


@lru_cache(maxsize=8192)
def of_build(
    cuda: Version | None, cpu: str | None, os: str | None, subject: str, relation: str, literal: str
) -> bool | None:
    """None if the test is about something else, or about what is not known."""
    if not relation and _bare(subject).lower() in ("true", "on", "1", "false", "off", "0"):
        return _bare(subject).lower() not in _FALSE
    if relation and _is_about_toolkit(subject.lower(), _bare(literal).lower()):
        return _of_toolkit(cuda, subject.lower(), relation, literal) if cuda else None
    # `IS_ARM == 1` asks what `IS_ARM` asks.
    switch = _bare(literal).lower() in ("1", "true", "on", "yes", *_FALSE[1:])
    words = (literal if relation and not switch else subject).lower()
    inverted = (relation in ("!=", "not in")) != (switch and _bare(literal).lower() in _FALSE)
    if relation.lstrip("v") in _ORDER or re.match(r"-[a-z] |exists? ", words):
        return None
    verdicts = [
        actual in named if actual else None
        for actual, table in ((cpu, _CPUS), (os, _SYSTEMS))
        if (named := [name for name, pattern in table.items() if re.search(pattern, words)])
    ]
    if False in verdicts:
        return inverted
    return None if not verdicts or None in verdicts else not inverted


def _is_about_toolkit(subject: str, literal: str) -> bool:
    if re.search(_OTHER_VERSION, subject):
        return False
    if re.search(_TOOLKIT, subject):
        versioned = re.search(r"ver|major|minor", subject) and re.search(r"\d", literal)
        return bool(versioned or re.search(r"(?<!\d)1[\d\[]|^(cpu|rocm|xpu)", literal))
    if re.search(r"(?<![\d.])1[0-4](\\?\.[\d\[*(]|, ?\d)|cu(da)?-?1\d", literal):
        return True
    partial = re.search(r"ver|major|\bv\b|[:~]0[:,]2|\[0\]|%%\.\*", subject)
    return bool(partial and re.fullmatch(r"1[0-4](\d|\d\d0|\*)?", literal))


def _of_toolkit(cuda: Version, subject: str, relation: str, literal: str) -> bool | None:
    major, minor = cuda.major, cuda.minor
    if re.search(r"minor|\[1\]", subject) and "major" not in subject:
        return of_variable(str(minor), subject, relation, literal)
    if (order := _ORDER.get(relation.lstrip("v"))) is None:
        forms = [f"{major}{dot}{minor}" for dot in (".", "", "-", "_")]
        forms += [f"{major}.{minor}.0", str(major), str(major * 1000 + minor * 10)]
        spellings = [prefix + form for prefix in ("", "cu", "cuda", "cuda-") for form in forms]
        return _matches(spellings, relation, re.sub(r"(\d\.\d+)\.\d+", r"\1", literal))
    bound = _numbers(literal)
    if len(bound) == 1 and bound[0] > 99:  # 128, 1208 or 12080
        bound = divmod(bound[0] // (10 if bound[0] > 9999 else 1), 100 if bound[0] > 999 else 10)
    if relation.startswith("v") and "major" not in subject and 0 < len(bound) < 3:
        # To CMake, the compiler's 12.8.93 is greater than 12.8.
        patch = bool(re.search(r"compiler|toolkit", subject))
        return bool(order((major, minor, patch), (*bound, 0, 0)[:3]))
    return bool(order((major, minor)[: len(bound)], bound[:2])) if bound else None


def _matches(spellings: Iterable[str], relation: str, literal: str) -> bool | None:
    if "$" in literal.rstrip("$\"'") or "%" in literal:
        return None
    if relation == "~":
        try:
            pattern = re.compile(literal.strip("\"'").replace("\\\\", "\\"))
        except re.error:
            return None
        return any(pattern.search(spelling[:20]) for spelling in spellings)
    if relation.endswith("in") or re.search(r"""["'],""", literal):
        patterns = re.findall(r"[\w.*-]+", literal)
    else:
        patterns = [re.sub(r", ?", ".", _bare(literal))]
    found = any(
        fnmatchcase(spelling.lower(), pattern.lower())
        for spelling in spellings
        for pattern in patterns
    )
    return found != (relation in ("!=", "not in"))


def _bare(literal: str) -> str:
    """Without quotes, and without a call such as `Version(...)` around it."""
    inner = re.fullmatch(r"[\w.]*\((.*)\)", literal.strip())
    return re.sub(r"[\"']", "", inner[1] if inner else literal).strip()


def _numbers(text: str) -> tuple[int, ...]:
    found = re.fullmatch(r"\[?(?:cu)?(\d{1,9}(?:[.,] ?\d{1,9})*),?\]?", _bare(text))
    return tuple(map(int, re.findall(r"\d+", found[1]))) if found else ()
