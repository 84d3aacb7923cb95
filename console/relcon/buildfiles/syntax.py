"""The syntax tree that every language is read into. Each node's `at` is its text in the file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from relcon.buildfiles.values import Text, Value

Relation = Literal[
    "==", "<", "<=", ">", ">=", "like", "matches", "in", "on", "filled", "defined", "exists"
]
"""`like` takes a glob and `matches` a regular expression. The last four take no right side: `on`
is CMake's truth, `filled` means not empty, and `exists` asks about the machine that builds."""

Order = Literal["text", "integer", "number", "version", "loose"]
"""How two strings compare. `loose` is the way of GitHub Actions."""

Reach = Literal["local", "caller", "global"]
"""Where a variable is set: `caller` is the next scope, and `global` the nearest outside a call."""

MATCH = "$match"
"""The variable that holds the groups of the latest `matches`."""


@dataclass(eq=False, slots=True)
class Constant:
    at: Text
    value: Value


@dataclass(eq=False, slots=True)
class Name:
    at: Text
    name: str


@dataclass(eq=False, slots=True)
class Operation:
    """One of `operations.OPERATIONS`. With any other name, its value is unknown."""

    at: Text
    name: str
    arguments: Sequence["Expression"] = ()


@dataclass(eq=False, slots=True)
class Call:
    """A call of a function. Its value is unknown unless the files define that function."""

    at: Text
    function: str
    arguments: Sequence["Expression"] = ()
    result: str = ""
    """The local variable that holds the result, if it is not named after the function."""


@dataclass(eq=False, slots=True)
class Keyword:
    """A value that is passed by name: a keyword argument, or an item of a table."""

    at: Text
    name: str
    value: "Expression"


@dataclass(eq=False, slots=True)
class Default:
    """A variable that the caller may set, and what is used otherwise."""

    at: Text
    name: str
    value: "Expression"
    applies: Literal["unset", "empty", "not given"] = "unset"
    """`empty` is a shell's `:-`. With `not given` only the caller counts, as for Docker's ARG."""


@dataclass(eq=False, slots=True)
class Choice:
    at: Text
    test: "Expression"
    then: "Expression"
    otherwise: "Expression"


@dataclass(eq=False, slots=True)
class Each:
    """The list of what `body` gives for each item. It leaves out what is None."""

    at: Text
    name: str
    items: "Expression"
    body: "Expression"


@dataclass(eq=False, slots=True)
class Compare:
    at: Text
    relation: Relation
    left: "Expression"
    right: "Expression | None" = None
    order: Order = "text"
    negated: bool = False


@dataclass(eq=False, slots=True)
class Logic:
    """As in Python, `and` and `or` give the operand that decides them."""

    at: Text
    operator: Literal["and", "or", "not"]
    operands: Sequence["Expression"]


Expression: TypeAlias = (
    Constant | Name | Operation | Call | Keyword | Default | Choice | Each | Compare | Logic
)


@dataclass(frozen=True)
class StatementLayout:
    """How a statement is written, as far as an edit needs to know."""

    separator: str = ""
    """Between items, where the value is a sequence and not one string."""
    replaces: Text | None = None
    """For an append: the text that, written over its span, makes it a plain assignment."""
    erased: Text | None = None
    """The text that, written over its span, takes the statement out."""


PLAIN = StatementLayout()


@dataclass(eq=False, slots=True)
class Assign:
    """Here `at` is the value alone, with its quotes."""

    at: Text
    name: str
    value: Expression
    layout: StatementLayout = PLAIN
    reach: Reach = "local"
    lazy: bool = False
    """The value is evaluated where it is used, as Make does."""


@dataclass(eq=False, slots=True)
class Run:
    """A command or a call. Here `at` is the whole of it, and `value` has its arguments."""

    at: Text
    value: Expression
    layout: StatementLayout = PLAIN


@dataclass(eq=False, slots=True)
class Jump:
    """`exit` ends a script in success, and `fail` ends the build."""

    at: Text
    kind: Literal["break", "continue", "return", "exit", "fail"]
    may_be_caught: bool = False


@dataclass(eq=False, slots=True)
class CompileStep:
    """A command that may compile, and so uses the variables as they are now."""

    at: Text


@dataclass(eq=False, slots=True)
class Include:
    at: Text
    """The path."""


@dataclass(eq=False, slots=True)
class If:
    at: Text
    test: Expression
    body: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()
    harmless: bool = False
    """Neither arm changes a value, so an undecided test need not be followed both ways."""


@dataclass(eq=False, slots=True)
class For:
    """Here `at` is the items alone."""

    at: Text
    name: str
    value: Expression
    body: Sequence["Statement"]
    layout: StatementLayout = PLAIN


@dataclass(eq=False, slots=True)
class While:
    at: Text
    test: Expression
    body: Sequence["Statement"]


@dataclass(eq=False, slots=True)
class Block:
    """A scope for variables: a file, a job, a step, a Docker stage or a subshell."""

    at: Text
    body: Sequence["Statement"]
    deferred: bool = False
    """It runs when the block around it ends, as a Make recipe does."""
    scope: object = field(default_factory=object)
    """What identifies it, also in a copy."""


@dataclass(eq=False, slots=True)
class Function:
    at: Text
    name: str
    body: Sequence["Statement"]
    parameters: Sequence[str] = ()
    rest: str = ""
    """The variable that gets the remaining arguments."""
    optional: Sequence[str] = ()
    """The locals that a call may set by keyword, and that are unset otherwise."""
    scope: object = field(default_factory=object)


@dataclass(eq=False, slots=True)
class ForToolkit:
    """Statements that are for one toolkit, since its version is written beside them."""

    at: Text
    toolkit: str
    """Such as `12.8`, or `12.*`. It wins over a pin further out, unless it is vaguer."""
    body: Sequence["Statement"]
    usual: bool = False
    """The toolkit is only a default, which the caller may replace."""


@dataclass(eq=False, slots=True)
class Included:
    """A file that another reads in. It has that one's variables, but its `return` ends only it."""

    at: Text
    body: Sequence["Statement"]


Compound: TypeAlias = If | For | While | Block | Function | ForToolkit | Included
Statement: TypeAlias = Assign | Run | CompileStep | Jump | Include | Compound


def literal(text: Text) -> Constant:
    return Constant(text, text)


def constant(at: Text, value: str | bool | None) -> Constant:
    """Return a value that the language implies at this place, and the file does not spell."""
    return Constant(at.slice(0, 0), Text(value) if isinstance(value, str) else value)


def concat(at: Text, parts: Sequence[Expression]) -> Expression:
    if len(parts) == 1 and isinstance(parts[0], Constant):
        return Constant(at, parts[0].value)
    return Operation(at, "concat", parts)


def negation(test: Expression) -> Logic:
    return Logic(test.at.reading(f"not ({test.at.text})"), "not", [test])


def idle(at: Text) -> Run:
    """Return a statement that does nothing that matters here, as printing does."""
    return Run(at.slice(0, 0), constant(at, None))


def made_unknown(at: Text, name: str, reach: Reach = "local") -> Assign:
    """Return a statement that changes a variable in a way that is not followed."""
    return Assign(at, name, Operation(at, "", [Name(at.slice(0, 0), name)]), reach=reach)


def may_run(at: Text, routine: str) -> Expression:
    """Return the test for a function or a Make target that only a caller may run."""
    return Operation(at.reading(f"{routine} runs"), "")


def pinned(at: Text, toolkit: str | None, body: Sequence[Statement]) -> Sequence[Statement]:
    return [ForToolkit(at, toolkit, body)] if toolkit and body else body


def nearest_pin(outer: str | None, pin: ForToolkit) -> str | None:
    return outer if pin.usual or (outer and pin.toolkit.endswith("*")) else pin.toolkit


def operands(node: Expression) -> Sequence[Expression]:
    match node:
        case Operation(arguments=inner) | Call(arguments=inner) | Logic(operands=inner):
            return inner
        case Keyword(value=value) | Default(value=value):
            return [value]
        case Choice():
            return [node.test, node.then, node.otherwise]
        case Each():
            return [node.items, node.body]
        case Compare():
            return [node.left, node.right] if node.right else [node.left]
    return ()


def expression_of(statement: Statement) -> Expression | None:
    if isinstance(statement, If | While):
        return statement.test
    return statement.value if isinstance(statement, Assign | Run | For) else None


def rewritten(
    body: Sequence[Statement], change: Callable[[Statement], Iterable[Statement]]
) -> list[Statement]:
    """Return a copy in which each statement, at any depth, is replaced by what `change` gives."""
    result: list[Statement] = []
    for statement in body:
        if isinstance(statement, If):
            statement = replace(statement, otherwise=rewritten(statement.otherwise, change))
        if isinstance(statement, Compound):
            statement = replace(statement, body=rewritten(statement.body, change))
        result += change(statement)
    return result


def nested(body: Sequence[Statement]) -> Iterator[Statement]:
    """Yield the statements, and all that are inside them."""
    for statement in body:
        yield statement
        yield from nested(statement.body if isinstance(statement, Compound) else ())
        yield from nested(statement.otherwise if isinstance(statement, If) else ())


def walk(node: Expression) -> Iterator[Expression]:
    """Yield an expression and all that are inside it."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += operands(node)
