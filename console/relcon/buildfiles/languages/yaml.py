"""YAML: workflows, pipelines, compose files and conda recipes; and JSON that a build may read."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence

from relcon.buildfiles import infix, yaml
from relcon.buildfiles.languages import batch, powershell, python, shell
from relcon.buildfiles.languages.python.expressions import read_expression
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Expression,
    If,
    Operation,
    Statement,
    StatementLayout,
    negation,
    pinned,
)
from relcon.buildfiles.templates import template
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import holds_toolkit, toolkit_in, toolkit_of_version
from relcon.buildfiles.yaml import SELECTOR, Mapping, Node, Scalar

FILES = (
    r"\.ya?ml"
    # Most JSON is data, so only what its folder or its name ties to a build.
    r"|(^|/)(\.?ci|\.github|\.buildkite|\.circleci|docker|packaging)/.*\.json"
    r"|(matri[xc]|build|release|wheel|variant|version|cuda|(?<![a-z])arch)[^/]*\.json"
)

_SCRIPT = re.compile(
    r"run|bash|sh|cmd|commands?|pwsh|powershell|\w*script|CIBW_BEFORE_\w+", re.IGNORECASE
)
_VARIABLES = ("env", "environment", "variables")
_NOT_SETTINGS = ("name", "displayName", "if", "condition", "options", "values", "key", "id")
_JINJA = re.compile(r"\{%-?\s*(if|elif|else|endif|set\s+(\w+)\s*=)\s*(.*?)\s*-?%\}")


def parse(text: Text) -> Sequence[Statement]:
    if text.path.lower().endswith(".json"):  # YAML would take an edit that JSON's readers reject.
        text.source.check_json()
    reader = _Reader(text)
    statements = list(reader.jinja_variables())
    for document in yaml.documents(text.source):
        statements += reader.statements(document, ())
    return statements


def string(text: Text, node: Scalar) -> Text:
    """Return what a scalar says: without its quotes, escapes, indentation and folding."""
    inside = text.slice(*node.inside)
    if node.is_alias:
        return inside.reading(node.value)
    if node.style in ("|", ">"):
        header = re.match(r".*\n(?:[ \t]*\r?\n)*([ \t]*)|.*", inside.text)
        assert header
        inside = (
            inside.slice(header.end()).without(rf"(?<=\n){header[1] or ''}")
            if header[1]
            else inside.slice(header.end())
        )
        return inside if node.style == "|" else inside.without(r"\r?\n(?![ \r\n])", " ")
    inside = inside.unescaped('"\\', r"\r?\n\s*") if node.style == '"' else inside
    inside = inside.without("''", "'") if node.style == "'" else inside
    return inside.without(r"[ \t]*\r?\n\s*", " ")


def condition(text: Text, node: Scalar) -> Expression:
    """Read the value of an `if`, which may or may not be inside `${{ }}`."""
    written = string(text, node).strip()
    inner = re.fullmatch(r"\$\{\{((?:(?!\}\}).)*)\}\}", written.text, re.DOTALL)
    return infix.parse(written.group(inner, 1) if inner else written)


class _Reader:
    """Reads keys as assignments, mappings as blocks, and the scripts inside as scripts."""

    def __init__(self, text: Text) -> None:
        self._text = text
        self._is_variants = bool(re.search(r"conda_build_config|\.ci_support|variants", text.path))
        self._jinja_starts = [0]
        self._jinja_tests: list[list[Expression]] = [[]]

    def jinja_variables(self) -> Iterator[Statement]:
        """Yield each `{% set %}`. On the way, note which `{% if %}`s hold from where."""
        ladders: list[list[Expression | None]] = []
        for tag in _JINJA.finditer(self._text.text):
            at = self._text.group(tag, 3)
            if tag[2]:
                yield from self._guarded(tag.end(), [Assign(at, tag[2], read_expression(at))])
                continue
            ladders += [[]] if tag[1] == "if" else []
            if tag[1] == "endif":
                del ladders[-1:]
            elif ladders:
                ladders[-1].append(read_expression(at) if at.text else None)
            passed = [negation(test) for ladder in ladders for test in ladder[:-1] if test]
            self._jinja_starts.append(tag.end())
            self._jinja_tests.append([*passed, *filter(None, (ladder[-1] for ladder in ladders))])

    def statements(self, node: Node, keys: tuple[str, ...]) -> Sequence[Statement]:
        if isinstance(node, Mapping) and not node.is_alias:
            return self._mapping(node, keys)
        if isinstance(node, yaml.Sequence) and not node.is_alias:
            return list(self._sequence(node, keys))
        if not (isinstance(node, Scalar) and keys):
            return []
        text = string(self._text, node)
        if _SCRIPT.fullmatch(keys[-1]):
            script = shell.embedded(text)
            return self._guarded(node.end, script.body if keys[-1] == "run" else [script])
        at = text if node.style in ("|", ">") or node.is_alias else self._text.slice(*node.inside)
        return self._guarded(node.end, [Assign(at, keys[-1], template(text))])

    def _mapping(self, node: Mapping, keys: tuple[str, ...]) -> Sequence[Statement]:
        at, holds = self._text.slice(node.start, node.start), self._condition_of(node)
        body: list[Statement] = []
        for key, value in sorted(node.pairs, key=lambda pair: pair[0].value not in _VARIABLES):
            name, guard = key.value, None
            if name in ("default", "value"):  # A declared input or variable.
                declared = node.get("name")
                name = declared.value if isinstance(declared, Scalar) else "".join(keys[-1:])
            elif inserted := re.fullmatch(r"\$\{\{\s*(?:else)?if (.*?)\s*\}\}", name):
                guard = infix.parse(self._text.slice(*key.inside).group(inserted, 1))
            elif holds and name in ("then", "else"):
                guard = holds if name == "then" else negation(holds)
            if isinstance(value, Scalar) and (parse_script := _reader_of(node, name)):
                body += parse_script(string(self._text, value))
            elif name not in _NOT_SETTINGS or isinstance(value, Mapping):
                inner = self._zipped(node, value, (*keys, name))
                body += [If(at, guard, inner)] if guard else inner
        if keys and keys[-1] in _VARIABLES:  # What `env` sets is seen by everything beside it.
            return pinned(at, _toolkit_of(node), body)
        block = pinned(at, _toolkit_of(node), [Block(at, body)])
        return [If(at, holds, block)] if holds and _is_step(node, keys) else block

    def _condition_of(self, node: Mapping) -> Expression | None:
        if not isinstance(test := node.get("if"), Scalar):
            return None
        if node.get("then"):  # A selector of rattler-build's, which reads as Python.
            return read_expression(string(self._text, test))
        return condition(self._text, test)

    def _zipped(self, parent: Mapping, node: Node, keys: tuple[str, ...]) -> Sequence[Statement]:
        """Read a value. In conda's variants, its items go with those of the toolkit's key."""
        toolkits = parent.get("cuda_compiler_version")
        items = node.items if isinstance(node, yaml.Sequence) and not node.is_alias else ()
        if not isinstance(toolkits, yaml.Sequence) or len(items) != len(toolkits.items):
            return self.statements(node, keys)
        at, pairs = (
            self._text.slice(node.start, node.start),
            zip(items, toolkits.items, strict=True),
        )
        return [
            Block(at, pinned(at, _version(v), self.statements(item, keys))) for item, v in pairs
        ]

    def _sequence(self, node: yaml.Sequence, keys: tuple[str, ...]) -> Iterator[Statement]:
        words = [
            i for i in node.items if isinstance(i, Scalar) and re.fullmatch(r"[\w.+-]+", i.value)
        ]
        if (
            keys
            and words
            and len(words) == len(node.items)
            and "matrix" not in keys
            and not self._is_variants
        ):
            at = self._text.slice(node.start if node.flow else words[0].start, node.end)
            lead = self._text.text[self._text.source.line_start(at.start) : at.start]
            newline = at.source.newline
            items = [template(string(self._text, word)) for word in words]
            yield Assign(
                at,
                keys[-1],
                Operation(at, "list", items),
                StatementLayout(", " if node.flow else newline + lead),
            )
            return
        is_script = bool(keys and _SCRIPT.fullmatch(keys[-1]))
        for item in node.items:
            inner = self.statements(item, keys)
            if isinstance(item, Scalar) and is_script:  # Its lines run in one shell.
                yield from (
                    each
                    for block in inner
                    for each in (block.body if isinstance(block, Block) else [block])
                )
            else:
                yield from (
                    [Block(self._text.slice(item.start, item.start), inner)]
                    if isinstance(item, Scalar)
                    else inner
                )

    def _guarded(self, offset: int, body: Sequence[Statement]) -> Sequence[Statement]:
        """Put statements under the Jinja conditions around them, and their line's selector."""
        tests = self._jinja_tests[bisect_right(self._jinja_starts, offset) - 1]
        if selector := SELECTOR.match(self._text.text, offset):
            tests = [*tests, read_expression(self._text.group(selector, 1))]
        for test in reversed(tests):
            body = [If(test.at.slice(0, 0), test, body)]
        return body


def _reader_of(step: Mapping, key: str) -> Callable[[Text], Sequence[Statement]] | None:
    """Return the reader for a step's script, if its key or its `shell` names another than bash."""
    runner = step.get("shell") if key == "run" else None
    program = runner.value.partition(" ")[0] if isinstance(runner, Scalar) else key
    if program in ("pwsh", "powershell"):
        return powershell.parse
    if not runner:
        return None
    return python.embedded if program.startswith("python") else {"cmd": batch.parse}.get(program)


def _is_step(node: Mapping, keys: tuple[str, ...]) -> bool:
    return bool(node.get("run") or (node.get("uses") and keys[-1:] == ("steps",)))


def _toolkit_of(node: Mapping) -> str | None:
    """Return the toolkit that a key of this mapping, or of its variables, names."""
    tables = [node, *filter(None, map(node.get, _VARIABLES))]
    for key, value in (field for table in tables for field in table.fields.items()):
        if holds_toolkit(key) and (version := _version(value)):
            return version
    image = node.get("container", "image") or node.get("container") or node.get("image")
    return toolkit_in(image.value) if isinstance(image, Scalar) else None


def _version(node: Node) -> str | None:
    return toolkit_of_version(node.value) if isinstance(node, Scalar) else None
