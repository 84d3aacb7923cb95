"""CMake's commands, and the strings and lists in their arguments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from relcon.buildfiles import indirection
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.syntax import (
    MATCH,
    Constant,
    Expression,
    Name,
    Operation,
    concat,
    constant,
    literal,
)
from relcon.buildfiles.templates import closing, deletion
from relcon.buildfiles.values import Text

_TOKEN = re.compile(
    r"""(?P<comment>\#\[(?P<level>=*)\[.*?\](?P=level)\]|\#[^\r\n]*)
    | (?P<open>\() | (?P<close>\))
    | \[(?P<depth>=*)\[.*?\](?P=depth)\]
    | (?>(?:"(?>(?:\\.|[^"\\])*)"|\\.|[^\s()\#"\\])+)
    | (?P<unclosed>")""",
    re.VERBOSE | re.DOTALL,
)
_REFERENCE = re.compile(r"\$(?:ENV|CACHE)?\{|@\w+@|\\\r?\n|\\[^\w;]")
BY_NAME = re.compile(r"\$\{(\w+)\}")


@dataclass
class Command:
    """One command, with its arguments as they are written."""

    name: str
    at: Text
    arguments: list[Text]

    @cached_property
    def words(self) -> list[str]:
        return [argument.text.strip('"') for argument in self.arguments]

    def span(self, first: int, last: int | None = None) -> Text:
        chosen = self.arguments[first:last]
        end = self.arguments[:first][-1].end if first and not chosen else 0
        return Text.at(
            self.at.source, *((chosen[0].start, chosen[-1].end) if chosen else (end, end))
        )

    def items(self, first: int, last: int | None = None) -> Expression:
        """Return some arguments as a list. One without quotes may hold any number of items."""
        parts = [
            string_of(each) if each.text[0] in '"[' else as_list(string_of(each))
            for each in self.arguments[first:last]
        ]
        return Operation(self.span(first, last), "chain", parts)

    def one(self, index: int) -> Expression:
        """Return what a command gets where it takes one argument. A bare `a;b` gives it `a`."""
        at = self.span(index, index + 1)
        if at.text[:1] in '"[':
            return self.string(index, index + 1)
        return deletion(at, self.string(index, index + 1), ";.*")

    def string(self, first: int, last: int | None = None) -> Expression:
        return Operation(
            self.span(first, last), "concat", [*map(string_of, self.arguments[first:last])]
        )

    def variable(self, index: int) -> Name:
        return Name(self.arguments[index].slice(0, 0), _name(self.words[index]))


def commands_in(text: Text) -> Iterator[Command]:
    """Split a script into commands. Raises `Unparsable` at an unmatched bracket or quote."""
    name, depth = None, 0
    arguments: list[Text] = []
    for token in _TOKEN.finditer(text.text):
        depth += bool(token["open"]) - bool(token["close"])
        if token["unclosed"] or depth < 0:
            raise Unparsable(text.source, token.start(), f"{token[0]} has no partner")
        if token["comment"]:
            continue
        if depth == 0 and token["close"] and name:
            yield Command(name[0].lower(), text.slice(name.start(), token.end()), arguments[1:])
        elif depth == 0:
            name, arguments = token, []
        else:
            arguments.append(text.group(token))
    if depth and name:
        raise Unparsable(text.source, name.start(), f"{name[0]}( is never closed")


def string_of(argument: Text) -> Expression:
    """Read an argument as one string, with its references and without its quotes."""
    if bracket := re.fullmatch(r"\[(=*)\[(.*)\]\1\]", argument.text, re.DOTALL):
        return Constant(argument, argument.group(bracket, 2))
    is_quoted = argument.text.startswith('"') and argument.text.endswith('"')
    text = argument.slice(1, len(argument.text) - 1) if is_quoted else argument
    parts: list[Expression] = []
    position = 0
    while match := _REFERENCE.search(text.text, position):
        parts += [literal(text.slice(position, match.start()))] if match.start() > position else []
        position = closing(text.text, match.end() - 1) if match[0][0] == "$" else match.end()
        at = text.slice(match.start(), position)
        if match[0][0] != "\\":
            parts.append(variable_named(at, re.sub(r"^\$\w*\{|\}\Z|@", "", at.text)))
        elif "\n" not in match[0]:
            parts.append(literal(at.slice(1)))
    rest = [literal(text.slice(position))] if position < len(text.text) or not parts else []
    return concat(argument, parts + rest)


def variable_named(at: Text, name: str) -> Expression:
    """Read a reference to a variable, whose name may itself hold references."""
    if group := re.fullmatch(r"CMAKE_MATCH_(\d)", name):
        return matched_group(at, group[1])
    if "$" in name and not BY_NAME.fullmatch(name):
        start = at.text.find(name)
        return indirection.computed_name(at, at.slice(start, start + len(name)), string_of)
    name = _name(name)
    return Name(at, f"ENV.{name}" if "ENV{" in at.text and _has_namesake(name, at) else name)


def _has_namesake(name: str, at: Text) -> bool:
    """Tell whether a variable of the environment, read here, shares its name with one of CMake's.

    Otherwise the two count as one: a caller may set either.
    """
    set_by = _first_set_by(at.source)
    return set_by.get(name, at.end) <= at.start and f"ENV{{{name}}}" not in set_by


@lru_cache(maxsize=8)
def _first_set_by(source: Source) -> dict[str, int]:
    """Return where the first command that sets each variable ends."""
    found = re.finditer(r"(?i:set|option)\s*\(\s*([\w{}]+)[^)]*\)", source.text)
    return {each[1]: each.end() for each in reversed(list(found))}


def matched_group(at: Text, number: str) -> Expression:
    return Operation(at, "index", [Name(at, MATCH), constant(at, number)])


def _name(word: str) -> str:
    return re.sub(r"^(?:ENV|CACHE)\{(.*)\}", r"\1", word)


def as_list(value: Expression) -> Expression:
    return Operation(value.at, "words", [value, constant(value.at, ";")])


def as_string(items: Expression, separator: str = ";") -> Expression:
    return Operation(items.at, "join", [items, constant(items.at, separator)])
