"""Cheap signs that a file may hold a list. Parsing is slow, so only such files are parsed."""

import re

from relcon.archlists.names import Hint, hint
from relcon.buildfiles.source import Source

WORDS = (
    *("arch", "sm_", "sms", "cuda_cc", "compute_", "capabilit"),
    *("gencode", "+ptx", "-real", "-virtual"),
)
"""A file that holds none of these holds no list."""

_NUMBER = r"(?:sm_?|compute_)?(?:[235-9]|1[0-3])\.?\d[af]?(?![\w.])"
_NAMES = (r"arch(?<![a-z]earch)(?:s|es|itectures?|list)?", "sms?", "ccs?", "capabilit(?:y|ies)")
_IS_GIVEN = r"""(?![a-z])[\w-]{0,30}["'\]]*\s*(?:[:?+]?=(?!=)|:[-=]?|,|\s|\.\w+\(|in\s)"""
_GIVEN = re.compile(
    rf"""(?<![\w-])([\w-]{{2,60}}+)(?=(["'\]]*[ ]*[:?+]?=)?(?:\W{{1,40}}?({_NUMBER}))?)"""
)

# Each pattern starts with plain letters, which `re` finds many times faster than a choice.
_ANYWHERE = (
    "gencode",
    "generate-code",
    "cudaarchs",
    r"\+ptx",
    r"-real(?<=[\daf]-real)",
    r"-virtual(?<=[\daf]-virtual)",
    r"""arch(?:(?<=-arch)["', ]*|=)=?(?:sm|compute)_""",
    r"""-arch(?<![\w-]-arch)(?:[ =]["']?[$%{]|["'],)""",
    r"cuda[_-]arch(?:itectures|[_-]list|s)(?![a-z])",
)
# Python that runs kernels is full of `arch = 90`, so there it takes two numbers.
_IN_PYTHON = [
    *map(re.compile, _ANYWHERE),
    *(
        re.compile(rf"""{name}{_IS_GIVEN}\s*(?:default=)?[\s"'\[(]+{_NUMBER}[\s"',;]+{_NUMBER}""")
        for name in _NAMES
    ),
]
_ELSEWHERE = [
    *map(
        re.compile,
        (*_ANYWHERE, r"cuda[\w-]*[_-]arch", r'arch\w*\(\w+\s+"\d', "compute_?(?:cap|ver)"),
    ),
    *(re.compile(rf"{key}\W+{_NUMBER}") for key in ("default", "value")),
    *(
        re.compile(rf"""{name}{_IS_GIVEN}[\s"'\[(;,-]*(?:\$\{{?\w+(?::-|\}})?[;, ]?)?{_NUMBER}""")
        for name in _NAMES
    ),
]


def is_promising(source: Source) -> bool:
    if source.is_python_test:
        return False
    text = source.text.lower()
    signs = _IN_PYTHON if source.path.endswith(".py") else _ELSEWHERE
    return any(sign.search(text) for sign in signs)


def names_archs(text: str) -> bool:
    """Tell, without parsing, whether the text gives archs to a CUDA build.

    This is stricter than `is_promising`, since it decides whether a broken file fails the check.
    """
    code = re.sub(r"(?im)^[ \t]*(#|//|::|rem\b).*", "", text)
    if re.search(r"-arch[= ]+(sm|compute)_|arch=compute_|-arch=(all|native)", code):
        return True
    return any(
        hint(name) >= (Hint.STRONG if number else Hint.CERTAIN)
        for name, sign, number in _GIVEN.findall(code)
        if sign or number
    )
