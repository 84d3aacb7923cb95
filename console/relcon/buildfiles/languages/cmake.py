"""CMake scripts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from relcon.buildfiles import indirection, infix
from relcon.buildfiles.cmakedefaults import chosen_by_cmake
from relcon.buildfiles.nesting import Nesting
from relcon.buildfiles.source import Unparsable
from relcon.buildfiles.syntax import (
    MATCH,
    Assign,
    Block,
    Call,
    Choice,
    Compare,
    Constant,
    Default,
    Each,
    Expression,
    For,
    Function,
    If,
    Include,
    Jump,
    Keyword,
    Name,
    Operation,
    Run,
    Statement,
    StatementLayout,
    While,
    concat,
    constant,
    idle,
    literal,
)
from relcon.buildfiles.templates import closing, replacement, substring
from relcon.buildfiles.values import Text

FILES = r"CMakeLists\.txt|\.cmake"

_TOKEN = re.compile(
    r"""(?P<comment>\#\[(?P<level>=*)\[.*?\](?P=level)\]|\#[^\r\n]*)
    | (?P<open>\() | (?P<close>\))
    | \[(?P<depth>=*)\[.*?\](?P=depth)\]
    | (?>(?:"(?>(?:\\.|[^"\\])*)"|\\.|[^\s()\#"\\])+)
    | (?P<unclosed>")""",
    re.VERBOSE | re.DOTALL,
)
_REFERENCE = re.compile(r"\$(?:ENV|CACHE)?\{|@\w+@|\\\r?\n|\\[^\w;]")
_NUMBERS = "equal _ less less_equal greater greater_equal"
_TESTS: infix.Comparisons = {
    **infix.comparisons("number", _NUMBERS),
    **infix.comparisons("text", re.sub(r"(?<!\w)(?=[a-z])", "str", _NUMBERS)),
    **infix.comparisons("version", re.sub(r"(?<!\w)(?=[a-z])", "version_", _NUMBERS)),
    "matches": ("matches", "text", False),
    "in_list": ("in", "text", False),
}
_ASKS_THE_MACHINE = ("exists", "target", "command", "policy", "is_directory")
_CONSTANT = re.compile(r"(?i)on|off|yes|no|true|false|[yn]|ignore|notfound")
_SETS_NOTHING = re.compile(
    r"(add|target|set|include|link|enable|cuda_add|pybind11)_\w+|mark_as_advanced|project|install"
    r"|find_package|cmake_(minimum_required|policy|print_\w+)"
)
_PROBES = re.compile(r"check_\w*(compiler|linker|cuda|nvcc)_flag|try_(compile|run)")
_SETTERS = ("set", "list", "string")
_FOR_THE_CALLER = " PARENT_SCOPE"
_BY_NAME = re.compile(r"\$\{(\w+)\}")
_RESULT_FOLLOWS = re.compile(r"\w*(OUT|OUTPUT|RESULT|VAR|VARIABLE|EXPR)")


@dataclass
class _Command:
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
            _string(each) if each.text[0] in '"[' else _items(_string(each))
            for each in self.arguments[first:last]
        ]
        return Operation(self.span(first, last), "chain", parts)

    def one(self, index: int) -> Expression:
        """Return what a command gets where it takes one argument. A bare `a;b` gives it `a`."""
        at = self.span(index, index + 1)
        if at.text[:1] in '"[':
            return self.string(index, index + 1)
        rest = [constant(at, ";.*"), constant(at, "")]
        return Operation(at, "substitute", [self.string(index, index + 1), *rest])

    def string(self, first: int, last: int | None = None) -> Expression:
        return Operation(
            self.span(first, last), "concat", [*map(_string, self.arguments[first:last])]
        )

    def variable(self, index: int) -> Name:
        return Name(self.arguments[index].slice(0, 0), _name(self.words[index]))


def parse(text: Text) -> Sequence[Statement]:
    nesting, commands = Nesting(), list(_commands(text))
    outputs = _output_parameters(commands)
    for command in commands:
        at, words = command.at, command.words
        match command.name:
            case "if":
                nesting.open(If(at, _condition(command), []))
            case "elseif" | "else":
                nesting.otherwise(_condition(command) if command.name == "elseif" else None)
            case "while":
                nesting.open(While(at, _condition(command), []))
            case "foreach" if words:
                nesting.open(_loop(command))
            case "function" | "macro" if words:
                nesting.open(Function(at, words[0].lower(), [], words[1:], rest="ARGN"))
            case "block":
                is_own = "PROPAGATE" not in words and words[1:] != ["POLICIES"]
                nesting.open(Block(at, []) if is_own else If(at, constant(at, True), []))
            case "endif" | "endwhile" | "endforeach" | "endfunction" | "endmacro" | "endblock":
                nesting.close(at)
            case _:
                routine = next((r for r in nesting.around[::-1] if isinstance(r, Function)), None)
                for statement in _own_call(command, outputs) or _statements(command):
                    if routine and isinstance(statement, Assign):
                        _scope(statement, routine)
                    nesting.add([statement])
    indirection.link(nesting.statements)
    return nesting.statements


def _scope(statement: Assign, routine: Function) -> None:
    """Let an assignment in a function or a macro reach the variable that it does in CMake.

    One whose name is a parameter, as in `set(${out} ...)`, is kept as a local named `${out}`. What
    the caller is to get is a second local, which `_own_call` takes as the result.
    """
    is_macro = routine.at.text.lower().startswith("macro")
    given = _BY_NAME.fullmatch(statement.name)
    if given and given[1] in routine.parameters:
        routine.optional = [*routine.optional, given[0], given[0] + _FOR_THE_CALLER]
        statement.name += _FOR_THE_CALLER if statement.reach == "caller" else ""
        statement.reach = "local"
    elif is_macro:
        statement.reach = "caller"


def _output_parameters(commands: Sequence[_Command]) -> dict[str, dict[int, str]]:
    """Return the functions that are told which variables to set, with where, and the results."""
    outputs: dict[str, dict[int, str]] = {}
    signature, suffix = list[str](), ""
    for command in commands:
        if command.name in ("function", "macro", "endfunction", "endmacro"):
            signature = [] if command.name.startswith("end") else command.words
            suffix = _FOR_THE_CALLER if command.name == "function" else ""
        if signature and not {"CACHE", "PROPAGATE"}.isdisjoint(command.words):
            outputs.pop(signature[0].lower(), None)  # It has other ways out than `PARENT_SCOPE`.
            signature = []
        for statement in _statements(command) if signature and command.name in _SETTERS else ():
            given = _BY_NAME.fullmatch(getattr(statement, "name", ""))
            if given and given[1] in signature[1:]:
                position = signature.index(given[1], 1) - 1
                outputs.setdefault(signature[0].lower(), {})[position] = given[0] + suffix
    return outputs


def _own_call(command: _Command, outputs: Mapping[str, Mapping[int, str]]) -> list[Statement]:
    """Read a call of such a function, if it sets one variable and is given no other's value."""
    results = outputs.get(command.name, {})
    if len(results) != 1 or max(results) >= len(command.words) or "$" in command.at.text:
        return []
    ((position, result),) = results.items()
    at, variable = command.at, command.variable(position)
    names = (result, result.removesuffix(_FOR_THE_CALLER))
    given = [*map(_string, command.arguments), *(Keyword(variable.at, n, variable) for n in names)]
    # The arguments may hold lists too. No function has that name, so the body runs only once.
    arguments = Run(at, Call(at, "", _arguments(command)))
    return [arguments, Assign(at, variable.name, Call(at, command.name, given, result))]


def _statements(command: _Command) -> Iterator[Statement]:
    at = command.at
    match [command.name, *command.words]:
        case ["set" | "unset", _, *_]:
            yield _set(command)
        case ["list", "POP_FRONT" | "POP_BACK" as verb, _, *results]:
            yield from _popped(command, results, from_front=verb == "POP_FRONT")
        case ["list", _, _, *_] if statement := _list(command):
            yield statement
        case ["string", _, _, *_] if statements := _string_command(command):
            yield from statements
        case ["math", "EXPR", name, _]:
            inner = command.arguments[2]
            # It stops at `90a`, `90-real` and `80;90`.
            is_no_number = Compare(at, "matches", command.string(2), constant(at, "[;a-z]"))
            yield If(at.slice(0, 0), is_no_number, [Jump(at, "fail")])
            yield Assign(inner, name, infix.parse(inner.without('"'), {}))
        case ["separate_arguments", name]:
            blanks = Operation(at, "words", [command.variable(0), constant(at, " ")])
            yield Assign(at, name, _joined(blanks))
        case ["include", _, *_]:
            yield Include(command.arguments[0])
        case ["message", "FATAL_ERROR" | "SEND_ERROR", *_]:
            yield Jump(at, "fail")
        case ["break" | "continue" | "return" as kind, *_]:
            yield Jump(at, kind)
        case ["message" | "option", *_]:
            yield idle(at)
        case ["project" | "enable_language", *_]:
            yield from (*_call(command), *chosen_by_cmake(at))
        case _:
            yield from _call(command)


def _set(command: _Command) -> Assign:
    words, name = command.words, command.variable(0)
    end = next((i for i, w in enumerate(words) if i and w in ("CACHE", "PARENT_SCOPE")), None)
    takes_one = words[0].startswith("ENV{")
    at, value = (
        command.span(1, end),
        command.one(1) if takes_one else _joined(command.items(1, end)),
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


def _list(command: _Command) -> Assign | None:
    at, variable, words = command.at, command.variable(1), command.words
    items, none, item = _items(variable), constant(at, None), Name(at.slice(0, 0), "$item")
    value: Expression
    match words:
        case ["APPEND" | "PREPEND" | "REMOVE_ITEM" as verb, *_]:
            parts = [items, _items(_joined(command.items(2)))][:: -1 if verb == "PREPEND" else 1]
            value = Operation(at, "without" if verb == "REMOVE_ITEM" else "chain", parts)
            return _growing(command, _joined(value), 2)
        case ["INSERT", _, index, *_]:
            around = [
                substring(at, items, "", index),
                command.items(3),
                substring(at, items, index, ""),
            ]
            return _growing(command, _joined(Operation(at, "chain", around)), 3)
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
            value = _joined(Each(at, item.name, items, Operation(at, "concat", parts)))
            return Assign(command.span(3, 4), rest[-1] if rest else variable.name, value)
        case ["TRANSFORM", _, "REPLACE", _, _, *rest] if rest in ([], ["AT", "-1"]):
            arguments = [item, command.string(3, 4), command.string(4, 5)]
            start = "-1" if rest else "0"
            chosen = substring(at, items, start, "")
            value = Each(at, item.name, chosen, Operation(at, "substitute", arguments))
            value = Operation(at, "chain", [substring(at, items, "", start), value])
        case _:
            return _query(command)
    return Assign(at, variable.name, _joined(value))


def _popped(command: _Command, results: Sequence[str], *, from_front: bool) -> Iterator[Assign]:
    at, variable = command.at, command.variable(1)
    items = _items(variable)
    index, rest = ("0", ("1", "")) if from_front else ("-1", ("", "-1"))
    for result in results or [""]:
        if result:
            yield Assign(at, result, Operation(at, "index", [items, constant(at, index)]))
        yield Assign(at, variable.name, _joined(substring(at, items, *rest)))


def _query(command: _Command) -> Assign | None:
    """Read a `list` command that puts its result into another variable, or that is not modelled."""
    at, variable, words = command.at, command.variable(1), command.words
    items = _items(variable)
    match words:
        case ["LENGTH", _, result]:
            return Assign(at, result, Operation(at, "length", [items]))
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


def _string_command(command: _Command) -> list[Statement]:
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
            return [Assign(at, MATCH, groups), Assign(at, result, _group(at, "0"))]
        case ["TOLOWER" | "TOUPPER" as verb, _, result]:
            return [Assign(at, result, Operation(at, verb[2:].lower(), [string(1, 2)]))]
        case ["STRIP", _, result]:
            blanks = [constant(at, r"^\s+|\s+$"), constant(at, "")]
            return [Assign(at, result, Operation(at, "substitute", [string(1, 2), *blanks]))]
        case ["JOIN", _, result, *_]:
            return [Assign(at, result, Operation(at, "join", [command.items(3), string(1, 2)]))]
        case ["CONCAT", result, *_]:
            return [Assign(command.span(2), result, _pasted(command, 2))]
        case ["REGEX", "MATCHALL", _, result, *_]:
            found = Operation(at, "find_all", [_pasted(command, 4), string(2, 3)])
            return [Assign(at, result, _joined(found))]
    return []


def _growing(command: _Command, value: Expression, first: int, *, is_list: bool = True) -> Assign:
    at, name = command.span(first), command.variable(1).name
    opening = Text.at(at.source, command.at.start, command.arguments[1].start).reading("set(")
    is_list = is_list and ('"' not in at.text or len(command.arguments) > first + 1)
    replaces = opening if command.words[0] == "APPEND" else None
    return Assign(at, name, value, StatementLayout(" " * is_list, replaces, command.at.reading("")))


def _arguments(command: _Command) -> list[Expression]:
    """Return the arguments, and as a keyword's value what follows a word in capitals."""
    words = command.words
    arguments: list[Expression] = []
    for index, argument in enumerate(command.arguments):
        arguments.append(_string(argument))
        if index and words[index - 1].isupper() and words[index - 1].isidentifier():
            takes_one = command.name == "set_target_properties"
            others = (n for n in range(index + 1, len(words)) if not words[n][:1].isdigit())
            end = index + 1 if takes_one else next(others, None)
            value = command.one(index) if takes_one else _joined(command.items(index, end))
            arguments.append(Keyword(command.span(index, end), words[index - 1], value))
    return arguments


def _call(command: _Command) -> Iterator[Statement]:
    """Read a command that relcon does not model. It may set the variables that it names."""
    at, words = command.at, command.words
    is_probe = _PROBES.fullmatch(command.name)
    yield idle(at) if is_probe else Run(at, Call(at, command.name, _arguments(command)))
    for index, word in enumerate(words) if not _SETS_NOTHING.fullmatch(command.name) else ():
        is_result = index in (0, len(words) - 1) or _RESULT_FOLLOWS.fullmatch(words[index - 1])
        if is_result and command.arguments[index].text.isidentifier():
            yield Assign(at, word, Operation(at, "", [command.variable(index)]))


def _loop(command: _Command) -> For:
    items: Expression
    match command.words[1:]:
        case ["IN", "LISTS", *names] if "ITEMS" not in names:
            lists = [_items(command.variable(n)) for n in range(3, len(names) + 3)]
            items = Operation(command.span(3), "chain", lists)
        case ["IN", "ITEMS", *_]:
            items = command.items(3)
        case ["IN" | "RANGE", *_]:
            items = Operation(command.span(1), "")
        case _:
            items = command.items(1)
    return For(items.at, command.words[0], items, [], StatementLayout(" "))


def _condition(command: _Command) -> Expression:
    at = command.span(0)
    tokens: list[tuple[infix.Lexeme, int, int]] = []
    for argument, after in zip(command.arguments, [*command.words[1:], ""], strict=False):
        word, before = argument.text, tokens[-1][0] if tokens else ""
        token: infix.Lexeme = word.lower()
        operators = (*_TESTS, *_ASKS_THE_MACHINE, "defined", "and", "or", "not", "(", ")")
        if token not in operators or word.islower():
            # A word is a variable's name. On the right it must look like one, as `native` does not.
            # Only a word that is not compared may be put together, as `HAVE_${arch}` is.
            is_compared = before in _TESTS or after.lower() in _TESTS
            name = r"[A-Za-z_]\w*" if is_compared else r"[A-Za-z_][\w${}]*"
            is_name = re.fullmatch(name, word) and not _CONSTANT.fullmatch(word)
            is_text = before == "matches" or (
                before in _TESTS and before != "in_list" and "_" not in word
            )
            token = _variable(argument, word) if is_name and not is_text else _string(argument)
            token = _items(token) if before == "in_list" else token
        tokens.append((token, argument.start - at.start, argument.end - at.start))
    prefixes = {word: lambda at, path: Compare(at, "exists", path) for word in _ASKS_THE_MACHINE}
    prefixes["defined"] = lambda at, name: Compare(at, "defined", name)
    prefixes[""] = lambda at, value: Compare(at, "on", value)
    return infix.Parser(at, tokens, _TESTS, prefixes, in_order=True).parse()


def _string(argument: Text) -> Expression:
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
            parts.append(_variable(at, re.sub(r"^\$\w*\{|\}\Z|@", "", at.text)))
        elif "\n" not in match[0]:
            parts.append(literal(at.slice(1)))
    rest = [literal(text.slice(position))] if position < len(text.text) or not parts else []
    return concat(argument, parts + rest)


def _variable(at: Text, name: str) -> Expression:
    if group := re.fullmatch(r"CMAKE_MATCH_(\d)", name):
        return _group(at, group[1])
    if "$" in name and not _BY_NAME.fullmatch(name):
        start = at.text.find(name)
        return indirection.computed_name(at, at.slice(start, start + len(name)), _string)
    return Name(at, _name(name))


def _group(at: Text, number: str) -> Expression:
    return Operation(at, "index", [Name(at, MATCH), constant(at, number)])


def _name(word: str) -> str:
    return re.sub(r"^(?:ENV|CACHE)\{(.*)\}", r"\1", word)


def _items(value: Expression) -> Expression:
    return Operation(value.at, "words", [value, constant(value.at, ";")])


def _joined(items: Expression, separator: str = ";") -> Expression:
    return Operation(items.at, "join", [items, constant(items.at, separator)])


def _pasted(command: _Command, first: int) -> Expression:
    """Return the input of a `string` command, which runs its arguments together."""
    return _joined(command.items(first), "")


def _commands(text: Text) -> Iterator[_Command]:
    name, depth = None, 0
    arguments: list[Text] = []
    for token in _TOKEN.finditer(text.text):
        depth += bool(token["open"]) - bool(token["close"])
        if token["unclosed"] or depth < 0:
            raise Unparsable(text.source, token.start(), f"{token[0]} has no partner")
        if token["comment"]:
            continue
        if depth == 0 and token["close"] and name:
            yield _Command(name[0].lower(), text.slice(name.start(), token.end()), arguments[1:])
        elif depth == 0:
            name, arguments = token, []
        else:
            arguments.append(text.group(token))
    if depth and name:
        raise Unparsable(text.source, name.start(), f"{name[0]}( is never closed")
