"""The commands by which CMake works on variables: `set`, `list`, `string` and `math`."""

from collections.abc import Iterator, Sequence

from relcon.buildfiles import infix
from relcon.buildfiles.languages.cmake.words import Command, as_list, as_string, matched_group
from relcon.buildfiles.syntax import (
    MATCH,
    Assign,
    Choice,
    Compare,
    Default,
    Each,
    Expression,
    If,
    Jump,
    Name,
    Operation,
    Statement,
    StatementLayout,
    constant,
)
from relcon.buildfiles.templates import deletion, replacement, substring
from relcon.buildfiles.values import Text

_NO_NUMBER = r"\b\d+([af]\b|-real|-virtual|;)"
"""What `math` stops at: `90a`, `90-real` or `80;90`."""


def assignments_of(command: Command) -> Iterator[Statement]:
    """Read a command that works on variables. Any other, and one not modelled, yields nothing."""
    at = command.at
    match [command.name, *command.words]:
        case ["set" | "unset", _, *_]:
            yield _set(command)
        case ["list", "POP_FRONT" | "POP_BACK" as verb, _, *results]:
            yield from _popped(command, results, from_front=verb == "POP_FRONT")
        case ["list", _, _, *_] if statement := _list(command):
            yield statement
        case ["string", _, _, *_]:
            yield from _string_command(command)
        case ["math", "EXPR", name, _]:
            inner = command.arguments[2]
            is_no_number = Compare(at, "matches", command.string(2), constant(at, _NO_NUMBER))
            yield If(at.slice(0, 0), is_no_number, [Jump(at, "fail")])
            yield Assign(inner, name, infix.parse(inner.without('"'), {}))
        case ["separate_arguments", name]:
            blanks = Operation(at, "words", [command.variable(0), constant(at, " ")])
            yield Assign(at, name, as_string(blanks))
        case ["set_property", "CACHE", name, "PROPERTY", "VALUE", *_]:
            yield Assign(command.span(4), name, as_string(command.items(4)))


def _set(command: Command) -> Assign:
    words, name = command.words, command.variable(0)
    end = next((i for i, w in enumerate(words) if i and w in ("CACHE", "PARENT_SCOPE")), None)
    takes_one = words[0].startswith("ENV{")
    at, value = (
        command.span(1, end),
        command.one(1) if takes_one else as_string(command.items(1, end)),
    )
    if not at.text:
        value = constant(at, None)
    if command.name == "set" and "CACHE" in words[1:] and not {"FORCE", "INTERNAL"} & set(words):
        value = Default(at, name.name, value)
    is_list = '"' not in at.text[:1] or len(command.arguments[1:end]) > 1
    layout = StatementLayout(
        " " if is_list and not takes_one else "", erased=command.at.reading("")
    )
    return Assign(at, name.name, value, layout, "caller" if "PARENT_SCOPE" in words else "local")


def _list(command: Command) -> Assign | None:
    at, variable, words = command.at, command.variable(1), command.words
    items, none, item = as_list(variable), constant(at, None), Name(at.slice(0, 0), "$item")
    value: Expression
    match words:
        case ["APPEND" | "PREPEND" | "REMOVE_ITEM" as verb, *_]:
            parts = [items, as_list(as_string(command.items(2)))][:: -1 if verb == "PREPEND" else 1]
            value = Operation(at, "without" if verb == "REMOVE_ITEM" else "chain", parts)
            return _growing(command, as_string(value), 2)
        case ["INSERT", _, index, *_]:
            around = [
                substring(at, items, "", index),
                command.items(3),
                substring(at, items, index, ""),
            ]
            return _growing(command, as_string(Operation(at, "chain", around)), 3)
        case ["REMOVE_AT", _, _]:
            value = Operation(at, "drop", [items, command.string(2, 3)])
        case ["REMOVE_DUPLICATES" | "REVERSE" as verb, _]:
            value = Operation(at, "reversed" if verb == "REVERSE" else "unique", [items])
        case ["SORT", *_]:
            value = Operation(at, "sorted", [items, constant(at, "NATURAL" in words)])
            value = Operation(at, "reversed", [value]) if "DESCENDING" in words else value
        case ["FILTER", _, mode, "REGEX", _]:
            test = Compare(at, "matches", item, command.string(4), negated=mode == "EXCLUDE")
            value = Each(at, item.name, items, Choice(at, test, item, none))
        case ["TRANSFORM", _, "APPEND" | "PREPEND" as verb, _, *rest] if rest[:-1] in (
            [],
            ["OUTPUT_VARIABLE"],
        ):
            parts = [item, command.string(3, 4)][:: -1 if verb == "PREPEND" else 1]
            value = as_string(Each(at, item.name, items, Operation(at, "concat", parts)))
            return Assign(command.span(3, 4), rest[-1] if rest else variable.name, value)
        case ["TRANSFORM", _, "REPLACE", _, _, *rest] if rest in ([], ["AT", "-1"]):
            arguments = [item, command.string(3, 4), command.string(4, 5)]
            start = "-1" if rest else "0"
            chosen = substring(at, items, start, "")
            value = Each(at, item.name, chosen, Operation(at, "substitute", arguments))
            value = Operation(at, "chain", [substring(at, items, "", start), value])
        case _:
            return _query(command)
    return Assign(at, variable.name, as_string(value))


def _popped(command: Command, results: Sequence[str], *, from_front: bool) -> Iterator[Assign]:
    at, variable = command.at, command.variable(1)
    items = as_list(variable)
    index, rest = ("0", ("1", "")) if from_front else ("-1", ("", "-1"))
    for result in results or [""]:
        if result:
            yield Assign(at, result, Operation(at, "index", [items, constant(at, index)]))
        yield Assign(at, variable.name, as_string(substring(at, items, *rest)))


def _query(command: Command) -> Assign | None:
    """Read a `list` command that puts its result into another variable, or that is not modelled."""
    at, variable, words = command.at, command.variable(1), command.words
    items = as_list(variable)
    match words:
        case ["LENGTH", _, result]:
            return Assign(at, result, Operation(at, "length", [items]))
        case ["GET", _, position, result] if position.removeprefix("-").isdigit():
            return Assign(at, result, Operation(at, "index", [items, constant(at, position)]))
        case ["GET" | "JOIN" as verb, _, _, result]:
            operation = "index" if verb == "GET" else "join"
            return Assign(at, result, Operation(at, operation, [items, command.string(2, 3)]))
        case ["FIND", _, _, result]:
            test = Compare(at, "in", command.string(2, 3), items)
            found = Operation(at, "position", [items, command.string(2, 3)])
            return Assign(at, result, Choice(at, test, found, constant(at, "-1")))
        case _:
            keeps_it = words[0] in ("GET", "SUBLIST") or "OUTPUT_VARIABLE" in words
            return None if keeps_it else Assign(at, variable.name, Operation(at, "", [variable]))


def _string_command(command: Command) -> list[Statement]:
    at, string = command.at, command.string
    match command.words:
        case ["APPEND" | "PREPEND" as verb, *_]:
            parts = [command.variable(1), string(2)][:: -1 if verb == "PREPEND" else 1]
            return [_growing(command, Operation(at, "concat", parts), 2, is_list=False)]
        case ["REPLACE", _, _, result, *_]:
            return [
                Assign(at, result, replacement(at, _pasted(command, 4), string(1, 2), string(2, 3)))
            ]
        case ["REGEX", "REPLACE", _, _, result, *_]:
            arguments = [_pasted(command, 5), string(2, 3), string(3, 4)]
            return [Assign(at, result, Operation(at, "substitute", arguments))]
        case ["REGEX", "MATCH", _, result, *_]:
            groups = Operation(at, "search", [_pasted(command, 4), string(2, 3)])
            return [Assign(at, MATCH, groups), Assign(at, result, matched_group(at, "0"))]
        case ["TOLOWER" | "TOUPPER" as verb, _, result]:
            return [Assign(at, result, Operation(at, verb[2:].lower(), [string(1, 2)]))]
        case ["STRIP", _, result]:
            return [Assign(at, result, deletion(at, string(1, 2), r"^\s+|\s+$"))]
        case ["JOIN", _, result, *_]:
            return [Assign(at, result, Operation(at, "join", [command.items(3), string(1, 2)]))]
        case ["CONCAT", result, *_]:
            return [Assign(command.span(2), result, _pasted(command, 2))]
        case ["REGEX", "MATCHALL", _, result, *_]:
            found = Operation(at, "find_all", [_pasted(command, 4), string(2, 3)])
            return [Assign(at, result, as_string(found))]
    return []


def _growing(command: Command, value: Expression, first: int, *, is_list: bool = True) -> Assign:
    at, name = command.span(first), command.variable(1).name
    opening = Text.at(at.source, command.at.start, command.arguments[1].start).reading("set(")
    is_list = is_list and ('"' not in at.text or len(command.arguments) > first + 1)
    replaces = opening if command.words[0] == "APPEND" else None
    return Assign(at, name, value, StatementLayout(" " * is_list, replaces, command.at.reading("")))


def _pasted(command: Command, first: int) -> Expression:
    """Return the input of a `string` command, which runs its arguments together."""
    return as_string(command.items(first), "")
