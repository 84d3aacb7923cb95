"""A shell script as tree-sitter parses it, with positions."""

import re
from collections.abc import Sequence
from functools import reduce

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from relcon.buildfiles import templates
from relcon.buildfiles.languages.shell.words import Outer
from relcon.buildfiles.values import Text

_BASH = Language(tree_sitter_bash.language())
_BALANCED = reduce(lambda inner, _: rf"(?:[^()\n]|\({inner}\))*", range(5), r"[^()\n]*")
# The grammar fails on much that is valid inside these, so it gets them as plain words.
_OPAQUE = re.compile(
    rf"""{templates.PASTED} | \$\{{(?:[^{{}}\n]|\{{[^{{}}\n]*\}})*\}}
    | \$\(\({_BALANCED}\)\)
    | (?<![^\s;&|(!{{])(?:(?P<square>\[\[?)|\(\()
      (?>"[^"\n]*"|'[^'\n]*'|\\\r?\n|(?<=[&|])\s+|[^"'\n])*?
      (?(square)\s\]\]?|\)\))(?=\s*(?:$|[;&|)}}\#]|then\b|\\\r?$|[12]?>))""",
    re.VERBOSE | re.MULTILINE,
)
_HEREDOC = re.compile(
    r"""^(?P<head>(?>(?:"[^"\n]*"|'[^'\n]*'|[^"'#<\n])*)
    <<-?[ ]*["'\\]?(?P<word>[A-Za-z_]\w*+).*)
    (?<!\\) (?P<body>\n(?s:.*?)) (?:(?=(?P<end>^\t*(?P=word)[ ]?$))|\Z)""",
    re.VERBOSE | re.MULTILINE,
)


class ShellTree:
    def __init__(self, text: Text, outer: Outer = None) -> None:
        self._text = text
        self.root = _parsed(code := _for_the_grammar(text.text, bool(outer)))
        if self.root.has_error and "<<" in code:  # It also fails on some heredocs.
            self.root = _parsed(_HEREDOC.sub(_without_body, code))

    @property
    def fault(self) -> int | None:
        """Where in the file the syntax first goes wrong."""
        if not (node := self.root).has_error:
            return None
        while not node.is_error and (faulty := [c for c in node.children if c.has_error]):
            node = faulty[0]
        # An error also swallows the sound statements before it.
        node = next(
            (child for child in node.children if child.has_error or not child.is_named), node
        )
        return self._at(node).start

    def _arguments(self, node: Node) -> list[Text]:
        """Return a command's words, its program first."""
        name = node.child_by_field_name("name") if node.type == "command" else None
        return list(map(self._at, [name, *node.children_by_field_name("argument")])) if name else []

    def _at(self, node: Node) -> Text:
        return self._text.slice(node.start_byte, node.end_byte)

    def _span(self, nodes: Sequence[Node]) -> Text:
        return self._text.slice(nodes[0].start_byte, nodes[-1].end_byte)


def _parsed(code: str) -> Node:
    """Parse a script with one byte for each character, so that the offsets hold for both."""
    return Parser(_BASH).parse(code.encode("ascii", "replace") + b"\n").root_node


def _for_the_grammar(text: str, is_recipe: bool) -> str:
    """Return the script at the same length, with what the grammar trips on hidden."""
    if is_recipe:
        text = text.replace("$$", "_\0")
        while found := re.search(r"\$[({]", text):
            end = templates.closing(text, found.end() - 1)
            text = text[: found.start()] + "_" * (end - found.start()) + text[end:]
        text = text.replace("\0", "$")
    text = re.sub(rf"\bfor ?\(\({_BALANCED}\)\)", lambda m: "while ".ljust(len(m[0]), "_"), text)
    text = re.sub(r"(\bfor \w+)\s(?=do\b)", r"\1;", text).replace("<>", "< ")
    text = _OPAQUE.sub(lambda match: "_" * len(match[0]), text)
    text = re.sub(r"\{%.*?%\}", lambda match: " " * len(match[0]), text)
    text = text.replace("\\\r\n", " \\\n").replace("\r", " ")
    return re.sub(r"(?m)^(\t*[A-Za-z_]+) \n", r"\1\n\n", text)  # A heredoc's last line.


def _without_body(heredoc: re.Match[str]) -> str:
    if not heredoc["end"] or "<<" in heredoc["body"]:  # Its mark may stand in a string.
        return heredoc[0]
    return heredoc["head"] + re.sub(r"\S", ".", heredoc["body"])
