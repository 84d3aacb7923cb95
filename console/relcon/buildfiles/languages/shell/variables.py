"""The ways in which a shell script sets a variable."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from relcon.buildfiles.languages.shell import filters
from relcon.buildfiles.languages.shell.commands import Commands
from relcon.buildfiles.languages.shell.words import Outer
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Expression,
    Keyword,
    Name,
    Operation,
    Reach,
    Statement,
    StatementLayout,
    constant,
    made_unknown,
)
from relcon.buildfiles.values import Text, join

_SETTING = re.compile(r"""(["']?)(?:export )?([\w${}]+)=(.*)\1""", re.DOTALL)
WRITES_A_NAMEREF = re.compile(r"(?s)(?:local|declare) -n (\w+)=.*?(?<![\w$])\1(\[.*?\])?\+?=")
SETS_A_NAMED = re.compile(r"""(eval|export) "?\$\{?\w+\}?"?\+?=|printf -v "?\$""")
TO_LATER_STEPS = re.compile(r"GITHUB_ENV|BASH_ENV|\.env|\.bashrc")
_TO_A_READER = re.compile(r"&[12]|/dev/|SUMMARY|\.(log|md)\b")


class Variables(Commands):
    """Reads assignments, declarations, `read`, and the settings that are written to a file."""

    def __init__(self, text: Text, outer: Outer = None) -> None:
        super().__init__(text, outer)
        self._function, self._locals = "", set[str]()
        """The function that is being read, and its local variables."""

    def _assignment(self, node: Node) -> Assign:
        target, sign, *rest = node.children
        at = self._span(rest) if rest else self._text.slice(sign.end_byte, sign.end_byte)
        name, _, key = self._at(target).text.removesuffix("]").partition("[")
        is_array, grows = bool(rest) and rest[0].type == "array", sign.type == "+="
        value = self._array(rest[0]) if is_array else self._value(at)
        if key:
            item = Operation(at, "table", [Keyword(at, key.strip("\"'"), value)])
            value = Operation(at, "add", [Name(at.slice(0, 0), name), item])
        elif grows:
            value = Operation(
                at, "chain" if is_array else "concat", [Name(at.slice(0, 0), name), value]
            )
        if name == "IFS":
            self._words.split_at(at.text)
        whole = (
            node.parent
            if node.parent and len(node.parent.children) == 2 and "decl" in node.parent.type
            else node
        )
        replaces = self._at(sign).reading("=") if grows else None
        layout = StatementLayout(" " if is_array else "", replaces, self._at(whole).reading(""))
        return Assign(at, name, value, layout, self._reach(name))

    def _value(self, at: Text) -> Expression:
        """Read the word of an assignment. What is pasted into it may end it early."""
        word = self._words.word(at)
        for part in word.arguments if isinstance(word, Operation) else ():
            if isinstance(part, Operation) and part.name == "pasted":
                part.name = "first_word"
        return word

    def _array(self, node: Node) -> Expression:
        at = self._at(node)
        inside = at.slice(1, len(at.text) - 1).without(r"(?<!\S)#.*")
        words = [inside.slice(*span) for span in self._words.spans(inside)]
        keyed = [(word, re.match(r"\[\W?([^]\"']*)\W?\]=", word.text)) for word in words]
        values = [(word.slice(key.end()), key[1]) for word, key in keyed if key]
        items = [Keyword(value, key, self._words.word(value)) for value, key in values]
        return Operation(at, "table", items) if items else self._words.fields(at, words)

    def _reach(self, name: str) -> Reach:
        return "global" if self._function and name not in self._locals else "local"

    def _declaration(self, node: Node) -> Iterator[Statement]:
        keyword, *children = node.children
        options = self._at(node).text.split()
        is_an_alias = "-n" in options and WRITES_A_NAMEREF.match(self._text.text, node.start_byte)
        for child in children:
            at = self._at(child)
            if keyword.type in ("local", "declare") and "-g" not in options:
                self._locals.add(at.text.partition("=")[0])
            if child.type == "variable_assignment":
                yield (setting := self._assignment(child))
                yield from self._named_in(at, [setting.at] if is_an_alias else [])
            elif keyword.type == "unset" and (item := re.match(r"\W?(\w+)\[", at.text)):
                yield from self._named_in(at, [at.group(item, 1)])
            elif child.type == "variable_name" and keyword.type in ("unset", "local"):
                yield Assign(
                    at.slice(0, 0), at.text, constant(at, None), reach=self._reach(at.text)
                )
            else:
                yield from self._setting(at, "global")

    def _setting(self, at: Text, reach: Reach) -> Iterator[Statement]:
        """Read a `NAME=VALUE` that is a command's argument, perhaps all in quotes."""
        if setting := _SETTING.fullmatch(at.text):
            value, quote = at.group(setting, 3), at.slice(0, len(setting[1]))
            word = self._words.word(join([quote, value, quote]))
            yield Assign(value, setting[2], word, reach=reach)

    def _named_in(self, at: Text, words: Sequence[Text]) -> Iterator[Assign]:
        """Make unknown the variables that these words name."""
        for name in filter(str.isidentifier, (word.text.strip("\"'") for word in words)):
            yield made_unknown(at, name, self._reach(name))

    def _read(self, node: Node, words: list[Text]) -> Iterator[Statement]:
        """Read a command that sets the variables that it names."""
        at = self._at(node)
        value: Expression = Operation(at, "")
        split = re.fullmatch(
            r"""(?:IFS=\W?([;, ])\W? )?read (?:-r ?-?|-)a \w+ <<< ?(.+)""", at.text
        )
        if split:
            pattern = constant(at, f"[{split[1] or ' '}]")
            value = Operation(at, "words", [self._words.word(at.group(split, 2)), pattern])
        fields = re.fullmatch(r"""IFS=\W?([.,;])\W? read (?:-r )?\w+ [\w ]+ <<< ?(.+)""", at.text)
        names = filter(
            None, (re.match(r"[\"']?([A-Za-z_$][\w{}]*)(=|$)", word.text) for word in words)
        )
        for number, name in enumerate(names, 1):
            if fields:
                whole = self._words.word(at.group(fields, 2))
                value = filters.field(at, whole, fields[1], number)
            yield Assign(at, name[1], value, reach=self._reach(name[1]))

    def _written(self, line: Text, destination: str) -> Iterator[Statement]:
        """Read a `NAME=VALUE` that goes into a file. Later steps of a job read some such files."""
        if TO_LATER_STEPS.search(destination):
            yield from self._setting(line, "caller")
        elif not _TO_A_READER.search(destination):
            inner = line.slice(1, len(line.text) - 1) if line.text.startswith("'") else line
            yield from (Block(line, [each]) for each in self._setting(inner, "local"))
