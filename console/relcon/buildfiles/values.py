"""The values of build files. Each character of a string remembers where it is written."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, TypeAlias

from msgspec import Struct

from relcon.buildfiles.source import Source

UNKNOWN = "…"
"""Stands in a text for what only a run would tell."""

_NO_FILE = Source("", b"")


class Text(Struct, frozen=True, dict=True):  # A dataclass takes several times as long to make.
    """A string, and the span of the file that it comes from."""

    text: str
    source: Source = _NO_FILE
    start: int = 0
    end: int = 0
    parts: tuple["Text", ...] = ()
    """The pieces that it was joined from, if there were several."""

    @staticmethod
    def at(source: Source, start: int = 0, end: int | None = None) -> "Text":
        """Return a span of a file; by default, all of it."""
        text = source.text[start:end]
        return Text(text, source, start, start + len(text))

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def line(self) -> int:
        return self.source.line_of(self.start)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    @property
    def as_written(self) -> str:
        """The stretch of the file that it came from."""
        return self.source.text[self.start : self.end]

    @property
    def known(self) -> bool:
        return UNKNOWN not in self.text

    @property
    def pieces(self) -> tuple["Text", ...]:
        return self.parts or (self,)

    @cached_property
    def literal(self) -> bool:
        """Whether writing over the span changes this text and nothing else."""
        return not self.parts and self.as_written == self.text

    def within(self, source: Source, start: int, end: int) -> bool:
        return self.path == source.path and start <= self.start and self.end <= end

    def reading(self, text: str) -> "Text":
        """Return another string that stands for the same span."""
        return Text(text, self.source, self.start, self.end)

    def slice(self, start: int, end: int | None = None) -> "Text":
        """Return a part of the string, traced to the place that spells it."""
        if end is None or end >= len(self.text):
            if start == 0:
                return self
            end = len(self.text)
        if self.literal:
            return Text(self.text[start:end], self.source, self.start + start, self.start + end)
        if not self.parts:
            return self.reading(self.text[start:end])
        offsets, last = self._offsets, len(self.parts) - 1
        first = min(bisect_right(offsets, start) - 1, last)
        touched = range(first, max(first, min(bisect_right(offsets, end - 1) - 1, last)) + 1)
        return join(
            self.parts[i].slice(max(start - offsets[i], 0), end - offsets[i]) for i in touched
        )

    def group(self, match: re.Match[str], name: int | str = 0) -> "Text":
        """Return what a group matched in this string."""
        return self.slice(*match.span(name)) if match[name] is not None else self.slice(0, 0)

    def strip(self) -> "Text":
        start = len(self.text) - len(self.text.lstrip())
        return self.slice(start, start + len(self.text.strip()))

    def without(self, pattern: str | re.Pattern[str], filler: str = "") -> "Text":
        """Return the string with `filler` in place of each match."""
        return self.without_spans((m.span() for m in re.finditer(pattern, self.text)), filler)

    def unescaped(self, characters: str, continuation: str = r"\r?\n") -> "Text":
        """Return the string with no backslash before these characters, and its lines joined."""
        escape = rf"\\([{re.escape(characters)}])|\\{continuation}"
        found = re.finditer(escape, self.text)
        return self.without_spans((m.start(), m.start(1) if m[1] else m.end()) for m in found)

    def without_spans(self, spans: Iterable[tuple[int, int]], filler: str = "") -> "Text":
        kept, position = [], 0
        for start, end in spans:
            kept += [self.slice(position, start), self.slice(start, end).reading(filler)]
            position = end
        return join([*kept, self.slice(position)]) if kept else self

    @cached_property
    def _offsets(self) -> list[int]:
        return [0, *accumulate(len(part.text) for part in self.parts)]


class Number(Text, frozen=True):
    """A number, which some languages compare and test otherwise than its digits."""


Formula: TypeAlias = tuple[Any, ...]
"""How a value is worked out from the toolkit: an operation's name, then its arguments' formulas."""


class Unknown(Text, frozen=True):
    """A value that only a run would tell. Its span is the expression that gives it."""

    about: tuple[str, ...] = ()
    """The names and expressions that it comes from, the nearest first."""
    variable: str = ""
    """Its name, if it is a variable that the files do not set."""
    formula: Formula | None = None


Value: TypeAlias = "Text | bool | tuple[Value, ...] | dict[str, Value] | None"
"""None is the value of a variable that is not set."""


def unknown(at: Text, *about: str, variable: str = "") -> Unknown:
    return Unknown(UNKNOWN, at.source, at.start, at.end, about=about[:8], variable=variable)


def join(texts: Iterable[Text]) -> Text:
    """Concatenate strings. The span runs from the first piece to the last one of its file."""
    texts = list(texts)
    parts = tuple(piece for text in texts for piece in text.pieces if piece.text)
    if len(parts) < 2:
        return next(iter(parts or texts), Text(""))
    first = next((part for part in parts if part.path), parts[0])
    last = next(part for part in reversed(parts) if part.source is first.source)
    joined = "".join(part.text for part in parts)
    return Text(joined, first.source, first.start, max(first.end, last.end), parts)


def to_text(value: Value, separator: str = " ") -> Text:
    """Return a value as a string: the items of a list are joined, and an unset value is empty."""
    if isinstance(value, Text):
        return value
    if value is None or isinstance(value, bool):
        return Text("" if value is None else str(value).lower())
    items = [to_text(item, separator) for item in to_items(value)]
    return join([text for item in items for text in (Text(separator), item)][1:])


def to_items(value: Value) -> tuple[Value, ...]:
    """Return a value as a list: a table gives its keys, and a string is one item."""
    if isinstance(value, dict):
        return tuple(map(Text, value))
    return value if isinstance(value, tuple) else () if value is None else (value,)


def texts_in(value: Value) -> Iterator[Text]:
    if isinstance(value, Text):
        yield value
    elif isinstance(value, tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def unknowns_in(value: Value) -> list[Unknown]:
    pieces = (piece for text in texts_in(value) if not text.known for piece in text.pieces)
    return [piece for piece in pieces if isinstance(piece, Unknown)]
