"""Dockerfiles."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from relcon.buildfiles.filling import expanded, unquoted
from relcon.buildfiles.languages import shell
from relcon.buildfiles.languages.shell.commands import output
from relcon.buildfiles.languages.shell.words import Words
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.syntax import (
    Assign,
    Block,
    Default,
    ForToolkit,
    Operation,
    Run,
    Statement,
    literal,
)
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import holds_toolkit, toolkit_in

FILES = (
    r"^(?!.*\.(md|rst|txt|py|sh|ya?ml|json|dockerignore)$)"
    r"(?i:(.*[/._-])?(docker|container)file([._-][^/]*)?|.*\.docker)$"
)
IMAGE = "image"

_KEYWORD = re.compile(r"^[ \t]*([A-Za-z]+)[ \t]+", re.MULTILINE)
_ESCAPE = re.compile(r"\A(?:#.*\n)*?#\s*escape\s*=\s*`", re.IGNORECASE)
_HEREDOC = re.compile(r"""(?<=\s)\d?<<-?(["']?)([A-Za-z_]\w*)\1""")
_STRING = r'"(?:\\.|[^"\\])*"'
_ARRAY = re.compile(rf"\s*\[\s*{_STRING}(\s*,\s*{_STRING})*\s*\]")
_WORD = re.compile(r"""(?:"(?:\\.|[^"\\])*"|'[^']*'|\$\{[^}]*\}|\\.|\S)+""")


@dataclass(frozen=True)
class Instruction:
    keyword: str
    """In capitals."""
    start: int
    arguments: Text
    """As one line, without its continuations and the comments between them."""
    heredocs: tuple[Text, ...] = ()

    @cached_property
    def words(self) -> list[Text]:
        """Without the instruction's own options."""
        words = map(self.arguments.group, _WORD.finditer(self.arguments.text))
        return [word for word in words if not word.text.startswith("--")]

    @cached_property
    def assignments(self) -> dict[str, Text | None]:
        """What an `ARG` or `ENV` sets; None for an `ARG` with no default."""
        words = self.words if self.keyword in ("ARG", "ENV") else []
        if self.keyword == "ENV" and len(words) > 1 and "=" not in words[0].text:
            return {words[0].text: self.arguments.slice(len(words[0].text)).strip()}
        assignments: dict[str, Text | None] = {}
        for word in words:
            name, equals, _ = word.text.partition("=")
            if name.startswith("#"):
                break
            assignments[name] = word.slice(len(name) + 1) if equals else None
        return assignments


@dataclass(eq=False)
class Stage:
    """The instructions from one `FROM` to the next. The first stage is what comes before any."""

    image: Text | None
    base: "Stage | None"
    """The earlier stage that it starts from."""
    instructions: list[Instruction] = field(default_factory=list)


def is_dockerfile(path: str) -> bool:
    return bool(re.search(FILES, path))


def parse(text: Text) -> Sequence[Statement]:
    """Read a Dockerfile. Each stage is a block, inside that of the stage it starts from."""
    outside, *others = values = values_by_stage(text)
    bodies = {stage: list(_statements(stage)) for stage in values}
    for stage in others:
        image = stage.image or text
        inner: Statement = Block(image, bodies[stage])
        if not stage.base and (toolkit := toolkit_in(values[stage][IMAGE].text)):
            inner = ForToolkit(image, toolkit, [inner], usual=not toolkit_in(image.text))
        bodies[stage.base or outside].append(inner)
    defaults = {name: one for each in reversed(values.values()) for name, one in each.items()}
    settings = (f"{name}={one.text}" for name, one in defaults.items() if "cuda" in name.lower())
    usual = toolkit_in(" ".join(settings))
    return [ForToolkit(text, usual, bodies[outside], usual=True)] if usual else bodies[outside]


@lru_cache(maxsize=64)
def stages(text: Text) -> list[Stage]:
    """Split a Dockerfile into its stages."""
    found, named = [Stage(None, None)], dict[str, Stage]()
    for instruction in _instructions(text):
        if instruction.keyword == "FROM" and (words := instruction.words):
            image = unquoted(words[0])
            found.append(Stage(image, named.get(image.text.lower())))
            named |= {alias.text.lower(): found[-1] for alias in words[2:3]}
        found[-1].instructions.append(instruction)
    return found


def values_by_stage(text: Text, arguments: Mapping[str, Text] = {}) -> dict[Stage, dict[str, Text]]:
    """Return what each stage sets and runs in a build with these arguments, with what it inherits.

    Beside its variables it has `IMAGE`, and each `RUN` under a key such as `120.run`.
    """
    outer: dict[str, Text] = {}
    found: dict[Stage, dict[str, Text]] = {}
    for stage in stages(text):
        own = {IMAGE: expanded(stage.image, outer)} if stage.image else outer
        values = found[stage] = dict(found[stage.base]) if stage.base else own
        for instruction in stage.instructions:
            if instruction.keyword == "RUN":
                for script in (instruction.arguments, *instruction.heredocs):
                    values[f"{script.start}.run"] = expanded(script, values)
            for name, written in instruction.assignments.items():
                given = arguments.get(name) if instruction.keyword == "ARG" else None
                default = written and expanded(unquoted(written), values)
                if value := given or default or outer.get(name):
                    values[name] = value
    return found


def arguments_of(source: Source) -> frozenset[str]:
    """Return the names that a Dockerfile's `ARG`s declare."""
    instructions = (each for stage in stages(Text.at(source)) for each in stage.instructions)
    return frozenset(n for each in instructions if each.keyword == "ARG" for n in each.assignments)


@lru_cache(maxsize=1024)
def chooses_toolkit(source: Source, arguments: frozenset[str]) -> bool:
    """Tell whether these build arguments may change a stage's image, or its toolkit."""
    text = Text.at(source)
    usual, other = (
        [values.get(IMAGE) for values in values_by_stage(text, given).values()]
        for given in ({}, dict.fromkeys(arguments, Text("other")))
    )
    return usual != other or any(map(holds_toolkit, arguments & arguments_of(source)))


def _statements(stage: Stage) -> Iterator[Statement]:
    for instruction in stage.instructions:
        if instruction.keyword == "RUN":
            command = instruction.arguments.without(r"^(\s*--\S+)+|<<-?\S+")
            yield from (_command(command), *map(shell.embedded, instruction.heredocs))
        for name, at in instruction.assignments.items():
            if at:
                value = Words(output).word(at)
                is_argument = instruction.keyword == "ARG"
                yield Assign(
                    at, name, Default(at, name, value, "not given") if is_argument else value
                )


def _command(command: Text) -> Statement:
    """Read what `RUN` is given: a script, or a JSON array of words that no shell reads."""
    if not re.match(r'\s*\["', command.text):
        return shell.embedded(command)
    strings = re.finditer(_STRING, command.text) if _ARRAY.fullmatch(command.text) else ()
    words = [command.slice(each.start() + 1, each.end() - 1).unescaped('"\\') for each in strings]
    if shell.takes_a_script(words):
        return shell.embedded(words[-1])
    return Run(command, Operation(command, "list", list(map(literal, words))))


def _instructions(text: Text) -> Iterator[Instruction]:
    position = 0
    escape = "`" if _ESCAPE.match(text.text) else r"\\"
    continuation = re.compile(rf"{escape}[ \t]*\r?\n(?:[ \t]*(?:#.*)?\r?\n)*")
    logical_line = re.compile(rf"(?>(?:{continuation.pattern}|.)*)")
    while keyword := _KEYWORD.search(text.text, position):
        line = logical_line.match(text.text, keyword.end())
        assert line
        arguments = text.group(line).without(continuation).strip()
        name, position, heredocs = keyword[1].upper(), line.end(), []
        for opener in (
            _HEREDOC.finditer(f" {arguments.text}") if name in ("RUN", "COPY", "ADD") else ()
        ):
            closer = re.compile(rf"^\t*{opener[2]}\r?$", re.MULTILINE).search(text.text, position)
            if not closer:
                raise Unparsable(text.source, keyword.start(1), f"<<{opener[2]} never ends")
            heredocs.append(text.slice(position + 1, closer.start()))
            position = closer.end()
        yield Instruction(name, keyword.start(1), arguments, tuple(heredocs))
