"""What build files do to strings and lists, and how they compare them."""

import operator
import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from relcon.buildfiles.syntax import Order, Relation
from relcon.buildfiles.values import (
    Number,
    Text,
    Unknown,
    Value,
    join,
    to_items,
    to_text,
    unknowns_in,
)

ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_MAX_SUBJECT = 2_000
_NESTED_REPEAT = re.compile(r"[*+}]\)[*+{]")
_CMAKE_OFF = re.compile(r"(?i)|0|off|no|false|n|ignore|notfound|.*-notfound")
_FIRST_WORD = re.compile(r"""(?:"[^"]*"|'[^']*'|\\.|[^\s;&|"'\\])*""")


class NotFollowed(Exception):
    """The operation cannot be done on these values, so its result is unknown."""


class Crash(Exception):
    """The real interpreter would stop with an error."""


def apply(name: str, arguments: list[Value]) -> Value:
    """Return the result of an operation. Raises `NotFollowed` unless it is sure."""
    if name not in OPERATIONS:
        raise NotFollowed
    open_parts = [] if name in JOINING else unknowns_in(tuple(arguments))
    subject_only = len(open_parts) == len(unknowns_in(arguments[0])) if open_parts else True
    if open_parts and not (name in _PIECEWISE and subject_only and _has_known_part(arguments[0])):
        raise NotFollowed
    if name == "sorted" and open_parts and all(piece.formula for piece in open_parts):
        raise NotFollowed  # Scripts compare two versions by sorting them.
    try:
        result = OPERATIONS[name](*arguments)
    except (ValueError, TypeError, LookupError, ArithmeticError, re.error):
        raise NotFollowed from None
    if open_parts and len(unknowns_in(result)) != len(open_parts):
        raise NotFollowed
    return result


def compare(relation: Relation, left: Value, right: Value, order: Order) -> bool:
    """Compare two known values. Raises `NotFollowed` where the languages would complain."""
    subject = to_text(left).text
    match relation:
        case "filled":
            return bool(subject)
        case "defined":
            return left is not None
        case "on":
            return not _CMAKE_OFF.fullmatch(subject)
        case "like":
            if "[:" in (glob := to_text(right).text):
                raise NotFollowed
            return fnmatchcase(subject, glob.replace("[^", "[!"))
        case "matches":
            return search(to_text(left), right) is not None
        case "in" if isinstance(right, Text):
            return subject in right.text
        case "in":
            return any(compare("==", left, item, order) for item in to_items(right))
    try:
        return ORDERINGS[relation](*_comparable(left, right, order))
    except (KeyError, ValueError, TypeError):
        raise NotFollowed from None


def is_true(value: Value) -> bool:
    if isinstance(value, Text):
        return value.text.strip("0.") != "" if isinstance(value, Number) else bool(value.text)
    return bool(value)


def search(subject: Text, pattern: Value) -> tuple[Value, ...] | None:
    """Return the groups of the first match."""
    match = _compiled(subject, pattern).search(subject.text)
    return match and tuple(subject.group(match, n) for n in range(match.re.groups + 1))


def _comparable(left: Value, right: Value, order: Order) -> tuple[Any, Any]:
    if isinstance(left, tuple) and isinstance(right, tuple) and order != "version":
        pairs = [_comparable(one, other, order) for one, other in zip(left, right, strict=False)]
        return ([pair[0] for pair in pairs], len(left)), ([pair[1] for pair in pairs], len(right))
    texts = to_text(left).text, to_text(right).text
    if order == "version":
        one, other = ([int(n) for n in re.findall(r"\d+", text)] for text in texts)
        return one + [0] * (len(other) - len(one)), other + [0] * (len(one) - len(other))
    if order == "integer":
        return int(texts[0]), int(texts[1])
    if order == "loose":
        if all(isinstance(side, Text) and not isinstance(side, Number) for side in (left, right)):
            return texts[0].lower(), texts[1].lower()
        return _loose_number(left), _loose_number(right)
    if order == "number" or (isinstance(left, Number) and isinstance(right, Number)):
        first, second = (re.sub(r"[af]?-(real|virtual)$", "", text) for text in texts)  # As CMake.
        return float(first), float(second)
    return texts


def _loose_number(value: Value) -> float:
    with suppress(ValueError):
        return float(value if isinstance(value, bool) else to_text(value).text.strip() or 0)
    return float("nan")


def _has_known_part(value: Value) -> bool:
    return not isinstance(value, Unknown)


def _compiled(subject: Text, pattern: Value) -> re.Pattern[str]:
    """Compile a project's regular expression, unless it could take for ever."""
    written = to_text(pattern).text.replace("[:digit:]", r"\d").replace("[:space:]", r"\s")
    is_risky = _NESTED_REPEAT.search(written) and len(subject.text) > 16
    if is_risky or len(subject.text) > _MAX_SUBJECT or "[[" in written:
        raise NotFollowed
    try:
        return re.compile(written, re.DOTALL)
    except re.error:
        raise NotFollowed from None


def _chain(*lists: Value) -> Value:
    return tuple(item for each in lists for item in to_items(each))


def _add(left: Value, right: Value) -> Value:
    if isinstance(left, Number) and isinstance(right, Number):
        return _arithmetic(operator.add, left, right)
    if all(isinstance(side, Number) or getattr(side, "formula", None) for side in (left, right)):
        raise NotFollowed  # They may be numbers, which the formula adds once they are known.
    if isinstance(right, dict) and isinstance(left, tuple) and left:
        raise NotFollowed  # An item of a shell's array.
    if isinstance(right, dict):
        return left | right if isinstance(left, dict) else right
    if isinstance(left, tuple) or isinstance(right, tuple):
        return _chain(left, right)
    return join([to_text(left), to_text(right)])


def _join(items: Value, separator: Value) -> Value:
    return to_text(items, to_text(separator).text)


def _split(value: Value, pattern: Value) -> tuple[Text, ...]:
    text = to_text(value)
    cuts = [0, *(edge for m in re.finditer(to_text(pattern).text, text.text) for edge in m.span())]
    return tuple(map(text.slice, cuts[::2], [*cuts[1::2], len(text.text)]))


def _words(value: Value, pattern: Value) -> Value:
    return tuple(word for word in _split(value, pattern) if word.text)


def _substitute(value: Value, pattern: Value, template: Value, count: Value = None) -> Value:
    """Replace the matches of a regular expression, or with `count` the first one."""
    text, pieces, position = to_text(value), [], 0
    parts = _split(template, Text(r"(?=\\\d)|(?<=\\\d)"))
    for match in _compiled(text, pattern).finditer(text.text):
        pieces.append(text.slice(position, match.start()))
        for part in parts:
            is_group = re.fullmatch(r"\\\d", part.text)
            pieces.append(text.group(match, int(part.text[1])) if is_group else part)
        position = match.end()
        if count:
            break
    return join([*pieces, text.slice(position)])


def _find_all(value: Value, pattern: Value) -> Value:
    text = to_text(value)
    return tuple(map(text.group, _compiled(text, pattern).finditer(text.text)))


def _glob(pattern: Value, star: Value) -> Value:
    """Turn a glob into a regular expression, in which `*` is `star`."""
    wildcards = {"*": to_text(star).text, "?": "."}
    tokens = re.findall(r"\[[^\]]+\]|.", to_text(pattern).text, re.DOTALL)
    return Text(
        "".join(
            token.replace("[!", "[^") if token[1:] else wildcards.get(token, re.escape(token))
            for token in tokens
        )
    )


def _index(items: Value, key: Value) -> Value:
    if isinstance(items, dict):
        return items[to_text(key).text]
    index = _integer(key)
    if isinstance(items, Text):
        return _slice(items, key, None if index == -1 else Text(str(index + 1)))
    return to_items(items)[index] if index < len(to_items(items)) else None


def _slice(value: Value, start: Value, end: Value) -> Value:
    bounds = slice(*(None if bound is None else _integer(bound) for bound in (start, end)))
    if isinstance(value, Text):
        first, last, _ = bounds.indices(len(value.text))
        return value.slice(first, max(first, last))
    return to_items(value)[bounds]


def _drop(items: Value, position: Value) -> Value:
    """Take out the item at a position."""
    kept = list(to_items(items))
    del kept[_integer(position)]
    return tuple(kept)


def _position(items: Value, item: Value) -> Value:
    return Number(str(list(map(_key, to_items(items))).index(_key(item))))


def _without(items: Value, unwanted: Value) -> Value:
    """Take out some items. As in Make, a `%` in one stands for any text."""
    patterns = (re.escape(_key(each)).replace("%", ".*", 1) for each in to_items(unwanted))
    gone = re.compile("|".join(patterns) or "(?!)")
    return tuple(item for item in to_items(items) if not gone.fullmatch(_key(item)))


def _remove(items: Value, item: Value) -> Value:
    """Take out the first such item, as Python does."""
    keys, listed = list(map(_key, to_items(items))), to_items(items)
    if _key(item) not in keys:
        if unknowns_in(items):
            raise NotFollowed
        raise Crash
    return listed[: keys.index(_key(item))] + listed[keys.index(_key(item)) + 1 :]


def _unique(items: Value) -> Value:
    firsts: dict[object, Value] = {}
    for item in to_items(items):
        firsts.setdefault(_key(item) if to_text(item).known else object(), item)
    return tuple(firsts.values())


def _sorted(items: Value, natural: Value = None) -> Value:
    def rank(item: Value) -> list[str]:
        numeric = natural or isinstance(item, Number)
        return [part.zfill(20) for part in re.split(r"(\d+)", _key(item))] if numeric else []

    return tuple(sorted(to_items(items), key=lambda item: (rank(item), _key(item))))


def _first_word(value: Value) -> Value:
    """Return what a shell takes as one word, when this text is pasted into a command."""
    text = to_text(value)
    word = _FIRST_WORD.match(text.text)
    return text.slice(0, word.end() if word else 0).without(r"""["'\\]""")


def _first_field(value: Value) -> Value:
    """Return what stays with the word before it, when a shell expands this without quotes."""
    return _split(value, Text(r"\s"))[0]


def _recased(change: Callable[[str], str], value: Value) -> Value:
    pieces = to_text(value).pieces
    return join(p if change(p.text) == p.text else p.reading(change(p.text)) for p in pieces)


def _number(value: Value) -> Value:
    text = to_text(value).strip()
    float(text.text)
    return Number(text.text, text.source, text.start, text.end, text.parts)


def _whole(value: Value) -> Value:
    """Return an integer. As in Python, a number is cut, and a string must be one."""
    text = to_text(value)
    whole = text.slice(0, len(text.text.partition(".")[0])) if isinstance(text, Number) else text
    int(whole.text)
    return _number(whole)


def _version(value: Value) -> Value:
    return tuple(map(_number, _split(value, Text(r"\."))))


def _arithmetic(function: Callable[[int, int], int], left: Value, right: Value) -> Value:
    return Number(str(function(_integer(left), _integer(right))))


def _integer(value: Value) -> int:
    return int(to_text(value).text)


def _key(value: Value) -> str:
    return to_text(value).text


OPERATIONS: dict[str, Callable[..., Value]] = {
    "concat": lambda *parts: join(map(to_text, parts)),
    "list": lambda *items: items,
    "chain": _chain,
    "add": _add,
    "unquoted": lambda value: value,
    "pasted": lambda value: value,
    "join": _join,
    "split": _split,
    "words": _words,
    "first_word": _first_word,
    "first_field": _first_field,
    "substitute": _substitute,
    "without": _without,
    "remove": _remove,
    "unique": _unique,
    "sorted": _sorted,
    "reversed": lambda items: to_items(items)[::-1],
    "lower": partial(_recased, str.lower),
    "upper": partial(_recased, str.upper),
    "index": _index,
    "item": lambda items, position: to_items(items)[_integer(position)],
    "slice": _slice,
    "drop": _drop,
    "position": _position,
    "search": lambda value, pattern: search(to_text(value), pattern) or (),
    "find_all": _find_all,
    "number": _number,
    "integer": _whole,
    "integers": lambda items: tuple(map(_whole, to_items(items))),
    "version": _version,
    "length": lambda value: Number(str(len(value.text if isinstance(value, Text) else value))),
    "escape": lambda value: Text(re.escape(_key(value))),
    "glob": _glob,
    "+": partial(_arithmetic, operator.add),
    "-": partial(_arithmetic, operator.sub),
    "*": partial(_arithmetic, operator.mul),
    "/": partial(_arithmetic, operator.floordiv),
    "%": partial(_arithmetic, operator.mod),
}
JOINING = frozenset({"concat", "list", "chain", "add", "unquoted", "pasted"})
"""These keep all that they are given, known or not."""
_PIECEWISE = frozenset(
    {"join", "split", "words", "first_word", "substitute", "without", "remove", "unique"}
    | {"first_field", "sorted", "reversed", "lower", "upper"}
)
"""These work on the known parts of their first argument, and leave the others in place."""
PASSING = _PIECEWISE | {
    "index",
    "slice",
    "drop",
    "search",
    "find_all",
    "number",
    "integer",
    "integers",
}
"""These give all or part of their first argument."""
