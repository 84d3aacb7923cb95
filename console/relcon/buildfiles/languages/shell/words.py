"""A shell's words, tests and arithmetic."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

from relcon.buildfiles import infix, templates
from relcon.buildfiles.syntax import (
    Choice,
    Compare,
    Constant,
    Expression,
    Logic,
    Name,
    Operation,
    Relation,
    concat,
    constant,
    literal,
)
from relcon.buildfiles.templates import PASTED, closing
from relcon.buildfiles.values import Number, Text, join

_SPECIAL = re.compile(
    rf"""{PASTED}|\\\r?\n|\\.|["']|\$?\$[({{]|\$?\$(?:[A-Za-z_]\w*|[\d@*?#])|`[^`]*`""", re.DOTALL
)
_OPERATOR = re.compile(r"&&|\|\||[=!<>]=|\w[\w.]*|\S")
_TESTS: infix.Comparisons = {
    **infix.comparisons("text", "== != < _ > _"),
    **infix.comparisons("text", r"= _ \< \<= \> \>="),
    **infix.comparisons("integer", infix.LETTERS),
    **infix.MATCHING,
}
_ARITHMETIC = infix.comparisons("number", infix.SIGNS)


def _unary(relation: Relation, negated: bool, at: Text, operand: Expression) -> Expression:
    return Compare(at, relation, operand, negated=negated)


_PREFIXES: dict[str, Callable[[Text, Expression], Expression]] = {
    **{f"-{letter}": partial(_unary, "exists", False) for letter in "defhLrswx"},
    "-n": partial(_unary, "filled", False),
    "-z": partial(_unary, "filled", True),
    "-v": lambda at, name: Compare(at, "defined", Name(name.at, name.at.text)),
}
_IN_A_TEST = {*_TESTS, *_PREFIXES, "!", "-a", "-o", "&&", "||", "(", ")"}

Outer: TypeAlias = Callable[[Text], Expression] | None
"""Reads what Make or another shell pastes into a script. The script's own references are `$$`."""


@dataclass
class Words:
    """Reads words as a shell does, with their quotes and expansions."""

    command: Callable[[Text, Text], Expression]
    """Reads a `$(...)`, given the whole and what is inside."""
    outer: Outer = None
    ifs: str = " \t\n"

    def split_at(self, ifs: str) -> None:
        """Take a new `IFS`, as it is written."""
        self.ifs = own if len(own := ifs.strip("\"'")) == 1 else " \t\n"

    def word(self, text: Text) -> Expression:
        """Read one word. Its unquoted expansions are marked `unquoted` or `pasted`."""
        parts: list[Expression] = []
        for part in self._parts(text):
            if isinstance(part, Text) and parts and isinstance(last := parts[-1], Constant):
                part = join([last.at, part])
                parts.pop()
            parts.append(literal(part) if isinstance(part, Text) else part)
        return concat(
            text, parts or [literal(text.slice(len(text.text) // 2, len(text.text) // 2))]
        )

    def fields(self, at: Text, words: Sequence[Text]) -> Expression:
        """Read the words of an array or a loop, which unquoted expansions split further."""
        separators, items = constant(at, f"[{re.escape(self.ifs)}]+"), []
        for text in words:
            word = self.word(text)
            parts = word.arguments if isinstance(word, Operation) else ()
            if any(getattr(part, "name", "") in ("unquoted", "pasted") for part in parts):
                word = Operation(text, "words", [word, separators])
            elif len(parts) == 1 and "@" in text.text:
                word = parts[0]
            items.append(word)
        return Operation(at, "chain", items)

    def script(self, words: Sequence[Text]) -> tuple[Text, Outer]:
        """Return the script that another shell is given as these words."""
        parts = [p for word in words for p in (Text(" "), *self._parts(word, is_script=True))][1:]
        pasted = {part.at.end: _unsplit(part) for part in parts if not isinstance(part, Text)}
        texts = (
            part.without(r"\$", "$$" if pasted else "$")
            if isinstance(part, Text)
            else part.at.without(r"^\$(?=\$)")
            for part in parts
        )
        return join(texts), (lambda at: pasted.get(at.end) or self.word(at)) if pasted else None

    def test(self, text: Text, *, patterns: bool) -> Expression:
        """Read what is inside `[ ]`; with `patterns`, inside `[[ ]]`."""
        tokens: list[tuple[infix.Lexeme, int, int]] = []
        table = dict(_TESTS)
        for start, end in self.spans(text, "()" if patterns else ""):
            word, before = text.slice(start, end), tokens[-1][0] if tokens else ""
            operator = word.text.replace("\\(", "(").replace("\\)", ")")
            if operator in _IN_A_TEST and before not in table:
                tokens.append((operator, start, end))
            elif before == "=~" and not re.search(r"\$\W?\w", word.text):
                tokens.append((literal(word.without(r"""["']""")), start, end))
            else:
                if patterns and before in ("=", "==", "!=") and is_glob(word.text):
                    table[f"{before}*"] = ("like", "text", before == "!=")
                    tokens[-1] = (f"{before}*", *tokens[-1][1:])
                tokens.append((self.word(word), start, end))
        return infix.Parser(text, tokens, table, _PREFIXES).parse()

    def arithmetic(self, text: Text, kind: str = "integer") -> Expression:
        """Read what is inside `(( ))`; for a calculator, the variables are of another `kind`."""
        tokens: list[tuple[infix.Lexeme, int, int]] = []
        position = 0
        while match := _OPERATOR.search(text.text, position):
            start, position = match.span()
            if match[0] == "$" and (special := _SPECIAL.match(text.text, start)):
                position = self._end(text.text, special)
            at = text.slice(start, position)
            token: infix.Lexeme = at.text
            if at.text[0].isdigit():
                token = Constant(at, Number(at.text, at.source, at.start, at.end))
            elif at.text[0] == "$" or at.text.isidentifier():
                value = self.word(at) if at.text[0] == "$" else Name(at, at.text)
                token = Operation(at, kind, [value])
            tokens += [] if token in ("\\", '"') else [(token, start, position)]
        result = infix.Parser(text, tokens, _ARITHMETIC, {}).parse()
        return as_number(text, result) if isinstance(result, Compare | Logic) else result

    def spans(self, text: Text, brackets: str = "") -> Iterator[tuple[int, int]]:
        """Yield where each word is. `brackets` are words of their own, except in a pattern."""
        characters, position, last = text.text, 0, ""
        while start := re.compile(r"(?!\\\r?\n)\S").search(characters, position):
            position, quote = start.start(), ""
            stops = "" if last == "=~" else brackets
            while position < len(characters):
                character = characters[position]
                if not quote and (character.isspace() or character in stops):
                    break
                special = _SPECIAL.match(characters, position) if quote != "'" else None
                if character in "\"'" and quote in ("", character):
                    quote = "" if quote else character
                position = self._end(characters, special) if special else position + 1
            position = max(position, start.end())
            last = characters[start.start() : position]
            yield start.start(), position

    def _end(self, characters: str, special: re.Match[str]) -> int:
        opens = special[0] in ("$(", "${", "$$(", "$${")
        return closing(characters, special.end() - 1) if opens else special.end()

    def _parts(self, text: Text, *, is_script: bool = False) -> Iterator[Text | Expression]:
        position, quote = 0, ""
        while match := _SPECIAL.search(text.text, position):
            if match.start() > position:
                yield text.slice(position, match.start())
            token, position = match[0], match.end()
            is_pasted = "{{" in token[:3] or bool(self.outer and token[0] == "$" != token[1])
            if token in ("'", '"') and quote in ("", token):
                quote = "" if quote else token
            elif (quote == "'" and not is_pasted) or token == "'":
                position = match.start() + 1 + bool(self.outer and token.startswith("$$"))
                yield text.slice(position - 1, position)
            elif token[0] == "\\":
                is_kept = quote and token[1] not in '$`"\\\r\n'
                yield text.slice(match.start() + (not is_kept), position).without(r"\r?\n")
            else:
                position = self._end(text.text, match)
                at = text.slice(match.start(), position)
                value = self._expansion(at, is_pasted)
                if is_pasted and is_script:  # The first shell uses up the quotes that it sees.
                    value = templates.deletion(at, value, quote or "[\"']")
                yield (
                    value
                    if quote
                    else Operation(at, "pasted" if is_pasted else "unquoted", [value])
                )
        if position < len(text.text):
            yield text.slice(position)

    def _expansion(self, at: Text, is_pasted: bool) -> Expression:
        if is_pasted:
            return templates.pasted(at) if "{{" in at.text[:3] or not self.outer else self.outer(at)
        body = at.slice(len(at.text) - len(at.text.lstrip("$")))
        inside = body.slice(1, len(body.text) - 1)
        if body.text.startswith("(("):
            return self.arithmetic(inside)
        if body.text[0] in "(`":
            return self.command(at, inside)
        if body.text[0] != "{":
            return templates.variable(at, body.text)
        value = templates.parameter(at, inside, self.word)
        joined = Operation(at, "join", [value, constant(at, self.ifs[:1])])
        return joined if inside.text.endswith("[*]") else value


def _unsplit(part: Expression) -> Expression:
    return part.arguments[0] if isinstance(part, Operation) and part.name == "unquoted" else part


def as_number(at: Text, test: Expression, *, status: bool = False) -> Expression:
    """Return a test as 1 or 0; as an exit `status`, the other way round."""
    return Choice(at, test, *(Constant(at, Number(n)) for n in ("01" if status else "10")))


def is_glob(word: str) -> bool:
    unquoted = re.sub(r""""[^"]*"|'[^']*'|\$\{[^}]*\}""", "", word)
    return bool(re.search(r"[*?\[]", unquoted))
