"""CMake scripts."""

import re
from collections.abc import Iterator, Mapping, Sequence

from relcon.buildfiles import indirection, infix
from relcon.buildfiles.languages.cmake.defaults import chosen_by_cmake
from relcon.buildfiles.languages.cmake.variables import assignments_of
from relcon.buildfiles.languages.cmake.words import (
    BY_NAME,
    Command,
    as_list,
    as_string,
    commands_in,
    string_of,
    variable_named,
)
from relcon.buildfiles.nesting import Nesting
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Call,
    Compare,
    Expression,
    For,
    Function,
    If,
    Include,
    Jump,
    Keyword,
    Operation,
    Run,
    Statement,
    StatementLayout,
    While,
    constant,
    idle,
    made_unknown,
    nested,
)
from relcon.buildfiles.values import Text

FILES = r"CMakeLists\.txt|\.cmake"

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
_FOR_THE_CALLER = " PARENT_SCOPE"
_RESULT_FOLLOWS = re.compile(r"\w*(OUT|OUTPUT|RESULT|VAR|VARIABLE|EXPR)")


def parse(text: Text) -> Sequence[Statement]:
    nesting, commands = Nesting(), list(commands_in(text))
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
                is_own = words[1:] != ["POLICIES"]
                nesting.open(Block(at, []) if is_own else If(at, constant(at, True), []))
            case "endif" | "endwhile" | "endforeach" | "endfunction" | "endmacro" | "endblock":
                nesting.close(at)
            case _:
                routine = next((r for r in nesting.around[::-1] if isinstance(r, Function)), None)
                for statement in _own_call(command, outputs) or _statements(command):
                    if routine and isinstance(statement, Assign):
                        _scope(statement, routine)
                    nesting.add([statement])
    _propagate(nesting.statements if "PROPAGATE" in text.text else [])
    return indirection.link(nesting.statements)


def _propagate(body: Sequence[Statement]) -> None:
    """Let what a `block` or a function names after `PROPAGATE` be set in the scope around it."""
    for scope in (each for each in nested(body) if isinstance(each, Block | Function)):
        inside = list(nested(scope.body))
        heads = [scope, *(each for each in inside if isinstance(each, Jump))]
        names = re.findall(r"\w+", " ".join(h.at.text.partition("PROPAGATE")[2] for h in heads))
        for statement in inside:
            if isinstance(statement, Assign) and statement.name in names:
                statement.reach = "caller"


def _scope(statement: Assign, routine: Function) -> None:
    """Let an assignment in a function or a macro reach the variable that it does in CMake.

    One whose name is a parameter, as in `set(${out} ...)`, is kept as a local named `${out}`. What
    the caller is to get is a second local, which `_own_call` takes as the result.
    """
    is_macro = routine.at.text.lower().startswith("macro")
    given = BY_NAME.fullmatch(statement.name)
    if given and given[1] in routine.parameters:
        routine.optional = [*routine.optional, given[0], given[0] + _FOR_THE_CALLER]
        statement.name += _FOR_THE_CALLER if statement.reach == "caller" else ""
        statement.reach = "local"
    elif is_macro:
        statement.reach = "caller"


def _output_parameters(commands: Sequence[Command]) -> dict[str, dict[int, str]]:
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
        for statement in assignments_of(command) if signature else ():
            given = BY_NAME.fullmatch(getattr(statement, "name", ""))
            if given and given[1] in signature[1:]:
                position = signature.index(given[1], 1) - 1
                outputs.setdefault(signature[0].lower(), {})[position] = given[0] + suffix
    return outputs


def _own_call(command: Command, outputs: Mapping[str, Mapping[int, str]]) -> list[Statement]:
    """Read a call of such a function, if it sets one variable and is given no other's value."""
    results = outputs.get(command.name, {})
    if len(results) != 1 or max(results) >= len(command.words) or "$" in command.at.text:
        return []
    ((position, result),) = results.items()
    at, variable = command.at, command.variable(position)
    names = (result, result.removesuffix(_FOR_THE_CALLER))
    given = [
        *map(string_of, command.arguments),
        *(Keyword(variable.at, n, variable) for n in names),
    ]
    # The arguments may hold lists too. No function has that name, so the body runs only once.
    arguments = Run(at, Call(at, "", _arguments(command)))
    return [arguments, Assign(at, variable.name, Call(at, command.name, given, result))]


def _statements(command: Command) -> Iterator[Statement]:
    at = command.at
    match [command.name, *command.words]:
        case _ if assignments := list(assignments_of(command)):
            yield from assignments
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


def _arguments(command: Command) -> list[Expression]:
    """Return the arguments, and as a keyword's value what follows a word in capitals."""
    words = command.words
    arguments: list[Expression] = []
    for index, argument in enumerate(command.arguments):
        arguments.append(string_of(argument))
        if index and words[index - 1].isupper() and words[index - 1].isidentifier():
            takes_one = command.name == "set_target_properties"
            others = (n for n in range(index + 1, len(words)) if not words[n][:1].isdigit())
            end = index + 1 if takes_one else next(others, None)
            value = command.one(index) if takes_one else as_string(command.items(index, end))
            arguments.append(Keyword(command.span(index, end), words[index - 1], value))
    return arguments


def _call(command: Command) -> Iterator[Statement]:
    """Read a command that relcon does not model. It may set the variables that it names."""
    at, is_probe = command.at, _PROBES.fullmatch(command.name)
    yield idle(at) if is_probe else Run(at, Call(at, command.name, _arguments(command)))
    yield from (made_unknown(at, name) for name in dict.fromkeys(_results(command)))


def _results(command: Command) -> Iterator[str]:
    """Yield the names that a command may set. CMake's own take a result at any position."""
    words, is_builtin = command.words, command.name in ("string", "file", "cmake_language")
    ends = [0] if re.fullmatch(r"get_(\w+_)?property", command.name) else [0, len(words) - 1]
    if words[:1] == ["EVAL"]:
        yield from re.findall(r"(?<![\w{])[A-Za-z_]\w+", command.span(2).text)
    for index, word in enumerate(words) if not _SETS_NOTHING.fullmatch(command.name) else ():
        is_result = index in ends or _RESULT_FOLLOWS.fullmatch(words[index - 1])
        if (is_result or is_builtin) and command.arguments[index].text.isidentifier():
            yield word


def _loop(command: Command) -> For:
    items: Expression
    match command.words[1:]:
        case ["IN", "LISTS", *names] if "ITEMS" not in names:
            lists = [as_list(command.variable(n)) for n in range(3, len(names) + 3)]
            items = Operation(command.span(3), "chain", lists)
        case ["IN", "ITEMS", *_]:
            items = command.items(3)
        case ["IN" | "RANGE", *_]:
            items = Operation(command.span(1), "")
        case _:
            items = command.items(1)
    return For(items.at, command.words[0], items, [], StatementLayout(" "))


def _condition(command: Command) -> Expression:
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
            is_text = before == "matches" or (str(before).startswith("str") and "_" not in word)
            token = (
                variable_named(argument, word) if is_name and not is_text else string_of(argument)
            )
            token = as_list(token) if before == "in_list" else token
        tokens.append((token, argument.start - at.start, argument.end - at.start))
    prefixes = {word: lambda at, path: Compare(at, "exists", path) for word in _ASKS_THE_MACHINE}
    prefixes["defined"] = lambda at, name: Compare(at, "defined", name)
    prefixes[""] = lambda at, value: Compare(at, "on", value)
    return infix.Parser(at, tokens, _TESTS, prefixes, in_order=True).parse()
