"""Demangling and shortening C++ names."""

import ctypes
import functools
import re
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import pairwise, starmap

from relcon.text import shortened

_ANONYMOUS = "(anonymous namespace)"
_INNERMOST = re.compile(r"<[^<>]*>|\([^()]*\)")
_TEMPLATE = re.compile(r"([\w:]+)<")
_NARROWEST = 16


def demangle(name: str) -> str:
    """Return the name as the source spells it. Anything but an Itanium symbol stays unchanged."""
    if not name.startswith("_Z"):
        return name
    symbol, at, version = name.partition("@")
    return (_demangler()(symbol) or symbol) + at + version


def template_name(demangled: str) -> str:
    """Return what all instances share: `ns::gemm` for `void ns::gemm<float, 8>(float*)`."""
    name, changes = demangled.replace(_ANONYMOUS, "{anonymous}"), 1
    while changes:
        name, changes = _INNERMOST.subn("", name)
    words = name.removesuffix(" const").split()
    return words[-1].replace("{anonymous}", _ANONYMOUS) if words else demangled


def family_name(demangled: str) -> str:
    """Return the template's name, with those of the templates that it wraps: `launch<ns::Gemm>`.

    CUTLASS starts every kernel through one such wrapper.
    """
    names = [template_name(demangled)]
    rest = demangled.partition(f"{names[0]}<")[2]
    while (inner := _TEMPLATE.match(rest)) and _is_only_argument(rest):
        names.append(inner[1])
        rest = rest[inner.end() :]
    return "<".join(names) + ">" * (len(names) - 1)


def distinct_labels(names: Iterable[str], width: int) -> dict[str, str]:
    """Shorten each name to `width`. Where two would look alike, show the part that differs."""
    ordered, width = sorted(set(names)), max(width, _NARROWEST)
    shared = [0, *starmap(_shared_length, pairwise(ordered)), 0]
    labels = {}
    for name, differs_at in zip(ordered, map(max, pairwise(shared)), strict=False):
        start = min(differs_at - width // 4, len(name) - width // 2)
        is_hidden = len(name) > width and differs_at >= width - 1
        label = f"{name[: width // 3]}…{name[start:]}" if is_hidden else name
        labels[name] = shortened(label, width)
    uses = Counter(labels.values())
    return {
        name: label if uses[label] == 1 else f"{shortened(label, width - 8)} #{_digest(name)}"
        for name, label in labels.items()
    }


def _is_only_argument(arguments: str) -> bool:
    """Say whether the list of template arguments that begins here has just one."""
    depth = 0
    for mark in re.finditer("[<>,]", arguments):
        depth += {"<": 1, ">": -1, ",": 0}[mark[0]]
        if depth < 0 or (depth, mark[0]) == (0, ","):
            break
    return depth < 0


def _shared_length(one: str, other: str) -> int:
    return bisect_left(range(len(one)), True, key=lambda at: one[: at + 1] != other[: at + 1])


def _digest(name: str) -> str:
    return f"{zlib.crc32(name.encode(errors='replace')) >> 8:06x}"


@functools.cache
def _demangler() -> Callable[[str], str | None]:
    try:
        runtime = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return lambda symbol: None
    cxa_demangle, free = runtime["__cxa_demangle"], runtime["free"]
    cxa_demangle.restype = ctypes.c_void_p
    free.argtypes = [ctypes.c_void_p]

    def call(symbol: str) -> str | None:
        if not (address := cxa_demangle(symbol.encode(errors="replace"), None, None, None)):
            return None
        try:
            return ctypes.string_at(address).decode(errors="replace")
        finally:
            free(address)

    return call
