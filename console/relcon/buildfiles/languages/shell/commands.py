"""A shell's commands as expressions: what each prints, and whether it succeeds."""

import re
from collections.abc import Sequence
from typing import Literal

from tree_sitter import Node

from relcon.buildfiles import infix
from relcon.buildfiles.languages.shell import filters
from relcon.buildfiles.languages.shell.tree import ShellTree
from relcon.buildfiles.languages.shell.words import Outer, Words, as_number
from relcon.buildfiles.syntax import (
    Call,
    Choice,
    Compare,
    Constant,
    Each,
    Expression,
    Logic,
    Operation,
    constant,
    negation,
)
from relcon.buildfiles.values import Text

ASKS = re.compile(
    r"(! *)?(\[|\(\(|test\s|(is|has|have|check|version)_\w+|command -v|which\s)|.*\bgrep\s"
    r"|(true|false)$"
)
_IS_SORTED = re.compile(r"sort (-V -?[cC]|-[cC] -?V|-V[cC]|-[cC]V)")
_VERSION_TEST = re.compile(r"\w*ver\w*?_?([gl][te])e?")
_VERSION_ORDER = infix.comparisons("version", "eq ne lt le gt ge")
_DPKG = re.compile(r"""dpkg --compare-versions \S+ ["']?(eq|ne|[lg][te])["']? """)


def output(at: Text, command: Text, outer: Outer = None) -> Expression:
    """Read `$(command)`: what it prints, as far as `echo`, tests and simple filters show it."""
    script = Commands(command, outer)
    return script.output(at, script.root.named_children if script.fault is None else [])


class Commands(ShellTree):
    """Reads commands that are used for their output or for their exit status."""

    def __init__(self, text: Text, outer: Outer = None) -> None:
        super().__init__(text, outer)
        self._words = Words(lambda at, command: output(at, command, outer), outer)

    def output(self, at: Text, nodes: Sequence[Node]) -> Expression:
        match [(node.type, node) for node in nodes if node.type != "comment"]:
            case [("variable_assignment", ifs), (_, last)] if self._at(ifs).text.startswith("IFS="):
                self._words.split_at(self._at(ifs).text.removeprefix("IFS="))
                return self.output(at, [last])
            case [(_, test), (_, last)] if re.fullmatch(r"echo \$+\?", self._at(last).text):
                return as_number(at, self._test(test), status=True)
            case [("command", command)]:
                return self._printed(at, command)
            case [("pipeline", pipeline)]:
                first, *stages = pipeline.named_children
                value = self.output(self._at(first), [first])
                for each in stages:
                    value = self._filtered(at, value, self._arguments(each), first)
                return value
            case [("list", chain)]:
                left, operator, right = (c for c in chain.children if c.type != "comment")
                chosen, value = self.output(at, [left]), self.output(at, [right])
                if operator.type == "&&" and ASKS.match(self._at(left).text):
                    return Choice(at, self._test(left), value, constant(at, ""))
                if operator.type == "||" and isinstance(chosen, Choice):
                    return Choice(at, chosen.test, chosen.then, value)
            case [("for_statement", loop)] if words := loop.children_by_field_name("value"):
                name, body = self._at(loop.named_children[0]).text, loop.named_children[-1]
                items = self._words.fields(self._span(words), list(map(self._at, words)))
                line = self.output(self._at(body), body.named_children)
                if not isinstance(line, Call) and getattr(line, "name", None) != "":
                    return Operation(at, "join", [Each(at, name, items, line), constant(at, "\n")])
            case [("if_statement", ladder)] if len(ladder.named_children) in (2, 3):
                test, then, *rest = ladder.named_children
                otherwise = self.output(at, rest[0].named_children) if rest else constant(at, "")
                return Choice(at, self._test(test), self.output(at, [then]), otherwise)
        return Operation(at, "")

    def _printed(self, at: Text, command: Node) -> Expression:
        program, *words = self._arguments(command) or [at]
        match program.text:
            case "echo" | "true" | ":":
                values = [self._words.word(word) for word in words if word.text != "-n"]
                joined = Operation(at, "join", [Operation(at, "list", values), constant(at, " ")])
                return values[0] if len(values) == 1 else joined
            case "printf" if words[1:] and words[0].text.strip("\"'") == r"%s\n":
                lines = self._words.fields(at, words[1:])
                return Operation(at, "join", [lines, constant(at, "\n")])
            case "expr" if words:
                return self._words.arithmetic(self._span(command.named_children[1:]), "number")
        return Call(at, program.text, list(map(self._words.word, words)))

    def _filtered(self, at: Text, value: Expression, words: list[Text], first: Node) -> Expression:
        """Read one stage of a pipeline."""
        if words and words[0].text == "bc" and (asked := self._arguments(first)[1:]):
            return self._words.arithmetic(asked[0], "number")
        return filters.filtered(at, value, [word.text.strip("\"'") for word in words])

    def _test(self, node: Node) -> Expression:
        at = self._at(node)
        children = [child for child in node.children if child.type != "comment"]
        if node.type == "list":
            operator: Literal["and", "or"] = "and" if children[1].type == "&&" else "or"
            return Logic(at, operator, [self._test(children[0]), self._test(children[2])])
        if node.type == "negated_command":
            return Logic(at, "not", [self._test(children[-1])])
        if node.type == "pipeline":
            return self._piped_test(at, node.named_children)
        if node.type in ("redirected_statement", "subshell", "compound_statement"):
            return self._test(node.named_children[0]) if node.named_children else Operation(at, "")
        if brackets := re.fullmatch(r"(\[\[?|\(\(|test\s)(.*?)(\s\]\]?|\)\))?", at.text, re.DOTALL):
            inside = at.group(brackets, 2).strip()
            if brackets[1] == "((":
                return self._words.arithmetic(inside)
            return self._words.test(inside, patterns=brackets[1] == "[[")
        program, *words = self._arguments(node) or [at]
        arguments = list(map(self._words.word, words))
        if (order := _VERSION_TEST.fullmatch(program.text)) and len(words) == 2:
            relation = _VERSION_ORDER[order[1][0] + program.text[-1]][0]
            return Compare(at, relation, arguments[0], arguments[1], "version")
        if (dpkg := _DPKG.match(at.text)) and len(words) == 4:
            relation, _, negated = _VERSION_ORDER[dpkg[1]]
            return Compare(at, relation, arguments[1], arguments[3], "version", negated)
        if program.text.strip('"').startswith("$") and not words:  # It holds `true` or `false`.
            return Compare(at, "==", self._words.word(program), constant(at, "false"), negated=True)
        if program.text in ("true", "false", ":"):
            return Constant(at, program.text != "false")
        return Call(at, program.text, arguments, result=f"{program.text}?")

    def _piped_test(self, at: Text, stages: list[Node]) -> Expression:
        """Read a pipeline as a test. The grammar gives its `!` to the first command."""
        first, negated = stages[0], stages[0].type == "negated_command"
        first = first.named_children[0] if negated else first
        at = self._span([first, stages[-1]])
        test: Expression = Call(at, at.text, result="?")
        if len(stages) == 2 and (pattern := filters.sought(self._at(stages[1]).text)):
            printed = self.output(self._at(first), [first])
            test = Compare(at, "matches", printed, constant(at, pattern))
        elif len(stages) == 2 and _IS_SORTED.fullmatch(self._at(stages[1]).text):
            lines = self.output(self._at(first), [first])
            test = Compare(at, "==", lines, filters.filtered(at, lines, ["sort", "-V"]))
        return negation(test) if negated else test
