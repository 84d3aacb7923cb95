"""Parsing expressions with infix operators, which most languages write much alike."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from relcon.buildfiles.syntax import (
    Compare,
    Constant,
    Expression,
    Keyword,
    Logic,
    Name,
    Operation,
    Order,
    Relation,
    concat,
    constant,
    literal,
)
from relcon.buildfiles.values import Number, Text

Comparisons = Mapping[str, tuple[Relation, Order, bool]]
"""For each operator in lower case: its relation, its order, and whether it is negated."""

Lexeme = Expression | str
"""An operand, or an operator in lower case."""

StringReader = Callable[[Text], Expression]
"""Reads what stands between quotes."""

_LEVELS = (("||", "or", "-o", "-or"), ("&&", "and", "-a", "-and"))
_ARITHMETIC = (("+", "-"), ("*", "/", "%"))
_TOKEN = re.compile(
    r"""(?P<string>'(?:''|[^'])*'|"(?:\\.|[^"\\])*")
    | (?P<cast>(?<![\w\])])\[(?:system\.)?(?:version|int|double|float|decimal|string)\])
    | (?P<number>\d[\d.]*(?!\w))
    | (?P<name>\$\{[^}]*\}|\$?[\w][\w:]*(?:\.[\w-]+|\[(?:'[^']*'|\d+)\])*)
    | -[a-z]+\b | [=!<>]=|[=!]~|&&|\|\||\S""",
    re.VERBOSE | re.IGNORECASE,
)
_WORDS = {"true": True, "false": False, "null": None}


def comparisons(order: Order, spellings: str) -> Comparisons:
    """Make a table from the operators for ==, !=, <, <=, > and >=. `_` stands for none."""
    relations: list[Relation] = ["==", "==", "<", "<=", ">", ">="]
    words = enumerate(spellings.split())
    return {word: (relations[n], order, n == 1) for n, word in words if word != "_"}


SIGNS = "== != < <= > >="
LETTERS = "-eq -ne -lt -le -gt -ge"
MATCHING: Comparisons = {"=~": ("matches", "text", False), "!~": ("matches", "text", True)}
_FUNCTIONS = comparisons("loose", "eq ne lt le gt ge")
LOOSE: Comparisons = {
    **comparisons("loose", SIGNS),
    **comparisons("loose", LETTERS),
    **MATCHING,
    "-match": ("matches", "text", False),
    "-notmatch": ("matches", "text", True),
    "-like": ("like", "text", False),
    "-notlike": ("like", "text", True),
}
"""The comparisons of GitHub Actions, and of the languages that resemble it."""
_PAIR = r'"([^"]*)"\s*:\s*"([^"]*)"'
_FLAT_TABLE = re.compile(rf"\{{\s*{_PAIR}(\s*,\s*{_PAIR})*\s*\}}")


class _Malformed(Exception):
    pass


@dataclass
class Parser:
    """Parses the tokens of `whole`. What it cannot parse is an expression of unknown value."""

    whole: Text
    tokens: Sequence[tuple[Lexeme, int, int]]
    """Each with its span in `whole`."""
    table: Comparisons
    prefixes: Mapping[str, Callable[[Text, Expression], Expression]]
    """The operators that stand before one operand, such as `-z`."""
    in_order: bool = False
    """`and` binds no tighter than `or`, as in CMake."""
    _next: int = 0

    def parse(self) -> Expression:
        try:
            expression = self._logic(0)
        except _Malformed:
            return Operation(self.whole, "")
        return expression if self._next == len(self.tokens) else Operation(self.whole, "")

    def _take(self, *operators: str) -> str:
        token = self.tokens[self._next][0] if self._next < len(self.tokens) else None
        if isinstance(token, str) and token in operators:
            self._next += 1
            return token
        return ""

    def _since(self, first: int) -> Text:
        return self.whole.slice(self.tokens[first][1], self.tokens[self._next - 1][2])

    def _logic(self, level: int) -> Expression:
        if level == len(_LEVELS):
            return self._negation()
        if self.in_order:
            return self._from_the_left()
        first, operands = self._next, [self._logic(level + 1)]
        while self._take(*_LEVELS[level]):
            operands.append(self._logic(level + 1))
        if len(operands) == 1:
            return operands[0]
        return Logic(self._since(first), "and" if level else "or", operands)

    def _from_the_left(self) -> Expression:
        first, left = self._next, self._negation()
        while operator := self._take("and", "or"):
            so_far = (
                left.operands if isinstance(left, Logic) and left.operator == operator else [left]
            )
            operands = [*so_far, self._negation()]
            left = Logic(self._since(first), "and" if operator == "and" else "or", operands)
        return left

    def _negation(self) -> Expression:
        first = self._next
        if self._take("!", "not", "-not"):
            operand = self._negation()
            return Logic(self._since(first), "not", [operand])
        if prefix := self._take(*self.prefixes):
            operand = self._operand()
            return self.prefixes[prefix](self._since(first), operand)
        left = self._arithmetic(0)
        if not (operator := self._take(*self.table)):
            return self.prefixes[""](self._since(first), left) if "" in self.prefixes else left
        right = self._arithmetic(0)
        relation, order, negated = self.table[operator]
        return Compare(self._since(first), relation, left, right, order, negated)

    def _arithmetic(self, level: int) -> Expression:
        if level == len(_ARITHMETIC):
            return self._operand()
        first, left = self._next, self._arithmetic(level + 1)
        while operator := self._take(*_ARITHMETIC[level]):
            right = self._arithmetic(level + 1)
            left = Operation(self._since(first), operator, [left, right])
        return left

    def _operand(self) -> Expression:
        first = self._next
        if self._take("("):
            inner = self._logic(0)
            if not self._take(")"):
                raise _Malformed
            return inner
        token = self.tokens[first][0] if first < len(self.tokens) else ""
        if isinstance(token, str):
            raise _Malformed
        self._next += 1
        if not (isinstance(token, Name) and self._take("(")):
            return token
        arguments = []
        while not self._take(")"):
            arguments.append(self._logic(0))
            self._take(",")
        value = _function(self._since(first), token.name, arguments)
        if self._take("["):
            key = self._logic(0)
            self._take("]")
            return Operation(self._since(first), "index", [value, key])
        return value


def parse(text: Text, table: Comparisons = LOOSE, string: StringReader = literal) -> Expression:
    """Parse an expression of GitHub Actions, Azure, GitLab, PowerShell, Groovy or arithmetic."""
    text = text.strip()
    matches = [match for match in _TOKEN.finditer(text.text) if not match["cast"]]
    tokens = [(_token(text, match, string), *match.span()) for match in matches]
    return Parser(text, tokens, table, {}).parse()


def _token(text: Text, match: re.Match[str], string: StringReader) -> Lexeme:
    at, word = text.group(match), match[0].lower()
    if match["string"]:
        return concat(at, [string(at.slice(1, len(word) - 1))])
    if match["number"]:
        return Constant(at, Number(at.text, at.source, at.start, at.end))
    is_called = text.text.startswith("(", match.end())
    if not match["name"] or (word in ("and", "or", "not") and not is_called):
        return word
    if word.lstrip("$") in _WORDS:
        return Constant(at, _WORDS[word.lstrip("$")])
    name = re.sub(r"\['([^']*)'\]", r".\1", at.text.strip("${}"))
    name = re.sub(r"\[(\d+)\]", r".\1", name) if name.startswith("matrix.") else name
    name = re.sub(r"(?i)^(env[.:]|variables\.|github\.event\.(?=inputs))", "", name)
    return Name(at, name) if re.fullmatch(r"[\w.-]+", name) else Operation(at, "")


def _function(at: Text, name: str, arguments: list[Expression]) -> Expression:
    star = constant(at, "*")
    match name.lower(), arguments:
        case "and" | "or" | "not" as operator, [_, *_]:
            return Logic(at, operator, arguments)
        case function, [left, right] if function in _FUNCTIONS:
            relation, order, negated = _FUNCTIONS[function]
            return Compare(at, relation, left, right, order, negated)
        case "startswith", [left, right]:
            return Compare(at, "like", _lower(left), concat(at, [_lower(right), star]))
        case "endswith", [left, right]:
            return Compare(at, "like", _lower(left), concat(at, [star, _lower(right)]))
        case "contains", [left, right]:
            return Compare(at, "in", _lower(right), _lower(left), "loose")
        case "fromjson", [Constant(value=Text() as json)] if json.text.startswith("["):
            items = re.finditer(r"(?<=\")[^\",]*(?=\")|(?<![\w.\"])[\d.]+", json.text)
            return Operation(at, "list", [literal(json.group(item)) for item in items])
        case "fromjson", [Constant(value=Text() as json)] if _FLAT_TABLE.fullmatch(json.text):
            pairs = ((each[1], json.group(each, 2)) for each in re.finditer(_PAIR, json.text))
            return Operation(at, "table", [Keyword(v, key, literal(v)) for key, v in pairs])
        case "fromjson", [number]:
            return Operation(at, "number", [number])
        case "format", [Constant(value=Text() as template), *values]:
            return formatted(at, template, r"\{(\d+)\}", values)
        case "always" | "success" | "succeeded", []:
            return Constant(at, True)
    return Operation(at, "", arguments)


def formatted(at: Text, template: Text, field: str, values: Sequence[Expression]) -> Expression:
    """Fill a template's fields. Group 1 of `field` is a value's index; if empty, the next one."""
    parts: list[Expression] = []
    position = 0
    for count, match in enumerate(re.finditer(field, template.text)):
        index = int(match[1]) if (match[1] or "").isdigit() else count
        is_given = index < len(values) and not (match[1] or "0").isidentifier()
        value = values[index] if is_given else Operation(template.group(match), "", values)
        parts += [literal(template.slice(position, match.start())), value]
        position = match.end()
    return Operation(at, "concat", [*parts, literal(template.slice(position))])


def _lower(node: Expression) -> Expression:
    if isinstance(node, Operation) and node.name == "list":
        return replace(node, arguments=list(map(_lower, node.arguments)))
    return Operation(node.at, "lower", [node])
