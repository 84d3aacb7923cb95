"""What a name gives away: whether it may hold archs, and which build tool reads it."""

import re
from collections.abc import Set
from enum import IntEnum
from functools import cache

from relcon.buildfiles.versions import has_word, snake
from relcon.gpu.dialects import GENERATION, Dialect, numbers_of
from relcon.gpu.words import OTHER_BACKEND


class Hint(IntEnum):
    FOREIGN = -1
    """Another vendor's archs, a CPU's, a bound on archs, or prose."""
    NONE = 0
    WEAK = 1
    """Speaks of archs, but perhaps a CPU's: `ARCHS`."""
    STRONG = 2
    """Speaks of a GPU's archs: `CUDA_ARCHS`."""
    CERTAIN = 3
    """Known to be read by a build tool: `CUDAARCHS`."""


_CONSUMERS: dict[Dialect, str] = {
    "cmake": r"(^|cmake_)cuda_architectures$|(^|_)cudaarchs$|cmake_cuda_arch",
    "torch": r"torch_cuda_arch_list",
    "bazel": r"(hermetic|tf)_cuda_compute_capabilities",
    "sass": r"cuda_arch_bin$",
    "ptx": r"cuda_arch_ptx$",
}
_ARCH = r"arch(s|es|itectures?|list)?|sms?|ccs?|gencodes?|capabilit(y|ies)|ptx|sass"
_ARCH += r"|compute_?(caps?|ver|version|list)"
_OF_A_GPU = r"cuda\w*|gpu\w*|nvcc|nvidia|nv|cu\d*|sms?|gencodes?|compute\w*|ptx"
_FOREIGN = rf"{OTHER_BACKEND}|amd|osx|macos|apple|android|host|march"
_PROSE = r"help|desc(ription)?|docs?|msg|message|usage|examples?|comment|err(or)?|warning|hint"
_PROSE += r"|title|label|placeholder|summary|body|expected|epilog|reason|about|prompt|pattern|regex"
_SCALAR = r"min|minimum|max|maximum|count|num|major|minor|limit|threshold|size|index|is|has|len"
_SCALAR += r"|latest|earliest|oldest|newest|lowest|highest|first|last"
_NAMED_ARCH = re.compile(r"(?i)(?:sm|cc|compute|arch|gencode)_?(\d+)")
_ALLOW_LIST = r"support(ed)?|known|allow(ed)?|valid|unsupported|deprecated|excluded?|skip|named"
_ALLOW_LIST += r"|(archs|architectures|sms)_(with|without|needing|all|all_major)"


@cache
def hint(name: str) -> Hint:
    """Return how strongly a variable's name suggests that it holds CUDA archs."""
    if has_word(_PROSE, name) or (has_word(_FOREIGN, name) and not has_word("cuda|nvcc", name)):
        return Hint.FOREIGN
    if consumer(name):
        return Hint.CERTAIN
    if not has_word(rf"(cuda|gpu)?({_ARCH})", name):
        return Hint.NONE
    if has_word(_SCALAR, name):
        return Hint.FOREIGN
    return Hint.STRONG if has_word(_OF_A_GPU, name) else Hint.WEAK


@cache
def consumer(name: str) -> Dialect | None:
    """Return the dialect of the build tool that reads this variable."""
    words = snake(name)
    return next((dialect for dialect, rule in _CONSUMERS.items() if re.search(rule, words)), None)


def is_for_one_arch(name: str, numbers: Set[int]) -> bool:
    """Tell whether a variable is named after the one arch that it holds, as `GENCODE_SM70` is."""
    return len(numbers) == 1 and str(min(numbers)) in _NAMED_ARCH.findall(name)


def numbers_named(text: str) -> set[int]:
    """Return the archs that a switch speaks of, as `WITH_VOLTA` or `BUILD_SM70` does."""
    named = {int(number) for number in _NAMED_ARCH.findall(text)}
    return named.union(*map(numbers_of, GENERATION.findall(text)))


def is_allow_list(name: str) -> bool:
    return has_word(_ALLOW_LIST, name)
