"""YAML as a tree of text with its positions. Nothing is typed, so `12.10` stays 12.10."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from relcon.buildfiles.source import Source, Unparsable

MAX_NODES = 200_000
"""In one document, with its aliases expanded."""
MAX_DEPTH = 100

SELECTOR = re.compile(r"[^\n#]*#\s*\[(.+)\](?=\s*?$)", re.MULTILINE)
"""The rest of a line, where conda keeps the line's condition in a comment."""

_TAB_WIDTHS = (8, 4, 2)
# What PyYAML would choke on is moved to a private-use block, and back again in the values.
_HIDE = {code: 0xF0000 + code for code in (*range(0xA0), 0x2028, 0x2029, *range(0xDC80, 0xDD00))}
_SHOW = {hidden: code for code, hidden in _HIDE.items()}
_OPAQUE = re.compile(
    r"[!$]?\{\{(?:(?!\{\{).)*?\}\}|\{%(?:(?!\{%).)*?%\}"
    "|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff]"
)
_PROPERTIES = re.compile(r"([&!]\S+\s+)+")
_JINJA_LINE = re.compile(
    r"^[ \t]*(?:(?:\{%(?s:(?!\{%).)*?%\}|\{#(?s:(?!\{#).)*?#\})[ \t]*)+"
    r"|^[ \t]*!?\{\{.{0,1000}\}\}[ \t]*(?=\r?$)",
    re.MULTILINE,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    """`source.text[start:end]` spells the node, with its quotes and without its anchor."""

    start: int
    end: int
    is_alias: bool = False
    """The span is that of `*name`, and what the node holds is written at the anchor."""
    size: int = 1

    def get(self, *keys: str) -> "Node | None":
        """Return the node at a path of keys, with `<<` merges honoured."""
        node: Node | None = self
        for key in keys:
            node = node.fields.get(key) if node else None
        return node

    @property
    def fields(self) -> dict[str, "Node"]:
        """Empty unless this is a mapping."""
        return {}


@dataclass(frozen=True, eq=False, kw_only=True)
class Scalar(Node):
    value: str
    style: str = ""
    """A quote (perhaps escaped), `|`, `>`, or empty for a plain scalar."""

    @property
    def inside(self) -> tuple[int, int]:
        """The span within the quotes."""
        quoted = len(self.style) if self.style[-1:] in ("'", '"') and not self.is_alias else 0
        return self.start + quoted, self.end - quoted


@dataclass(frozen=True, eq=False, kw_only=True)
class Sequence(Node):
    items: tuple[Node, ...]
    flow: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Mapping(Node):
    pairs: tuple[tuple[Scalar, Node], ...]
    flow: bool

    @cached_property
    def fields(self) -> dict[str, Node]:
        fields: dict[str, Node] = {}
        for key, value in self.pairs:
            if key.value != "<<":
                fields[key.value] = value
                continue
            for merged in value.items if isinstance(value, Sequence) else [value]:
                fields = merged.fields | fields
        return fields


@lru_cache(maxsize=512)
def documents(source: Source) -> tuple[Node, ...]:
    """Return the file's documents. Raises `Unparsable`, with the line.

    Jinja expressions are kept as text, and lines of Jinja alone are passed over.
    """
    faults = []
    for text, locate in _readings(source.text):
        try:
            return tuple(_Composer(source, text, locate).documents())
        except _Malformed as fault:
            faults.append(fault)
    raise max(faults, key=lambda fault: fault.line)


def walk(node: Node, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node]]:
    """Yield each node once, parents first, with the keys that lead to it."""
    if node.is_alias:
        return
    yield keys, node
    if isinstance(node, Sequence):
        for item in node.items:
            yield from walk(item, keys)
    elif isinstance(node, Mapping):
        for key, value in node.pairs:
            yield from walk(value, (*keys, key.value))


class _Malformed(Unparsable):
    """Bad syntax, which another reading of the file may get past."""


def _readings(text: str) -> Iterator[tuple[str, Callable[[int], int]]]:
    """Texts for PyYAML to try, each with the way from its offsets back to the file's."""

    def hidden(visible: str) -> str:
        return _OPAQUE.sub(lambda match: match[0].translate(_HIDE), visible)

    yield hidden(text), int
    text = hidden(_JINJA_LINE.sub(lambda match: re.sub(r"[^\r\n]", " ", match[0]), text))
    yield text, int
    if "\t" in text:
        yield from (_with_tab_stops(text, width) for width in _TAB_WIDTHS)


def _with_tab_stops(text: str, width: int) -> tuple[str, Callable[[int], int]]:
    lines, starts, growth, length = [], [0], [0], 0
    for line in text.splitlines(keepends=True):
        body = line.lstrip(" \t")
        indent = line.removesuffix(body).expandtabs(width)
        lines.append(indent + body.replace("\t", " "))
        starts.append(length + len(indent))
        growth.append(growth[-1] + len(lines[-1]) - len(line))
        length += len(lines[-1])
    return "".join(lines), lambda index: index - growth[bisect_right(starts, index) - 1]


class _Composer:
    """Like PyYAML's own, but it bounds depth and aliases, and keeps where an alias stands."""

    def __init__(self, source: Source, text: str, locate: Callable[[int], int]) -> None:
        import yaml  # Slow to import, and most checks of an artifact read no YAML.

        self._source, self._locate = source, locate
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, Node] = {}

    def documents(self) -> Iterator[Node]:
        import yaml

        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    yield self._node(event, 0)
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            problem = getattr(error, "problem", "it holds a character that YAML forbids")
            offset = self._locate(mark.index if mark else 0)
            raise _Malformed(self._source, offset, problem) from None

    def _node(self, event: Any, depth: int) -> Node:
        start, end = self._locate(event.start_mark.index), self._locate(event.end_mark.index)
        if (kind := type(event).__name__) == "AliasEvent":
            if event.anchor not in self._anchors:
                raise _Malformed(self._source, start, f"*{event.anchor} has no anchor")
            return replace(self._anchors[event.anchor], start=start, end=end, is_alias=True)
        if (event.anchor or event.tag) and (
            lead := _PROPERTIES.match(self._source.text, start, end)
        ):
            start = lead.end()
        if kind == "ScalarEvent":
            value = event.value if event.value.isascii() else event.value.translate(_SHOW)
            end = start + len(self._source.text[start:end].rstrip())
            node: Node = Scalar(start=start, end=end, value=value, style=event.style or "")
        else:
            node = self._collection(event, start, depth)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _collection(self, opening: Any, start: int, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise Unparsable(self._source, start, f"it nests more than {MAX_DEPTH} deep")
        children, size = [], 1
        event: Any
        while not type(event := next(self._events)).__name__.endswith("EndEvent"):
            children.append(child := self._node(event, depth + 1))
            if (size := size + child.size) > MAX_NODES:
                problem = f"it expands to more than {MAX_NODES:,} nodes"
                raise Unparsable(self._source, child.start, problem)
        flow = bool(opening.flow_style)
        end = self._locate(event.end_mark.index) if flow else children[-1].end
        if type(opening).__name__ == "SequenceStartEvent":
            return Sequence(start=start, end=end, size=size, flow=flow, items=tuple(children))
        pairs = zip(children[::2], children[1::2], strict=True)
        named = tuple((key, value) for key, value in pairs if isinstance(key, Scalar))
        return Mapping(start=start, end=end, size=size, flow=flow, pairs=named)
