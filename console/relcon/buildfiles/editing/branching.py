"""Writing branches: putting a statement under a test, and copying an arm.

What comes of a proposal is for the caller to evaluate.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from packaging.version import Version

from relcon.buildfiles.editing.conditionals import SHELL, Conditional, conditional_of
from relcon.buildfiles.editing.respelling import MODELS, opposites, respellings, tests_at
from relcon.buildfiles.editing.sequences import with_quotes
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.source import Source
from relcon.buildfiles.syntax import Assign
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import before
from relcon.changes import Splice

_LABELS = re.compile(r"([ \t]*)([^\s()#]+(?: *\| *[^\s()#]+)*)\)")


def splits(
    flow: Flow, place: Place, groups: Sequence[Sequence[Version]], *, only_guard: bool
) -> Iterator[list[Splice]]:
    """Yield ways to part the builds that reach a statement, by a toolkit, a CPU or an OS.

    `groups` are the toolkits that a new test may name: a pattern of a `case` names all of a group,
    and any other test the first. With `only_guard`, one side is to go without the statement.
    """
    source = place.statement.at.source
    if not (syntax := conditional_of(source)):
        return
    lines = _Lines(place)
    tests = list(dict.fromkeys(tests_at(flow, place, [group[0] for group in groups], syntax)))
    for test in tests if lines.is_alone else ():
        if only_guard:
            yield from ([lines.under(syntax, one)] for one in (test, *opposites(test, syntax)))
        else:
            yield [lines.under(syntax, test, twice=True)]
            yield from lines.new_arm(syntax, test)
    if syntax is SHELL:
        yield from lines.new_case(groups)
        yield from ([each] for test in tests for each in lines.in_line(test))
    for test in tests if syntax.assignment else ():
        yield from _hoisted(flow, place, syntax, test)


def _hoisted(flow: Flow, place: Place, syntax: Conditional, test: str) -> Iterator[list[Splice]]:
    """Move a value out of a command, into a variable that a branch sets before it."""
    value, name = place.statement.at, "cuda_archs"
    text = value.source.text
    later = (each.statement.at for each in flow.places if each.order > place.order)
    command = next((at for at in later if value.within(at.source, at.start, at.end)), None)
    if not command or re.search(rf"\b{name}\b", text) or not _is_movable(value, command, syntax):
        return
    start = command.source.line_start(command.start)
    if text[:start].rstrip().endswith(("\\", "&", "|")):
        return
    setting = _indent_of(text[start:]) + syntax.assignment.format(name, value.as_written)
    branch = _branch(value.source, syntax, test, setting, twice=True) + value.source.newline
    bare = Splice(value.start, value.end, f"${{{name}}}")
    quoted = Splice(*with_quotes(value), f'"{bare.text}"')
    # Without quotes, CMake would make an argument of each entry.
    for reference in [bare, quoted] if syntax is SHELL else [quoted]:
        yield [Splice(start, start, branch), reference]


def _is_movable(value: Text, command: Text, syntax: Conditional) -> bool:
    """Tell whether a value would mean the same in a variable. In CMake, only a property's does."""
    if syntax is SHELL:
        return not re.search("[\"']", value.as_written)
    is_of_a_property = re.match(r"(?i)set_\w*propert", command.text)
    return bool(is_of_a_property) and before(value).rstrip().endswith("CUDA_ARCHITECTURES")


class _Lines:
    """The lines of one statement, and of the arm around it."""

    def __init__(self, place: Place) -> None:
        statement = place.statement
        erased = statement.layout.erased if isinstance(statement, Assign) else None
        span, self._erased = erased or statement.at, erased
        text = self._text = span.source.text
        self._source = span.source
        self._start = span.source.line_start(span.start)
        rest = re.compile(r"[^\r\n]*").match(text, span.end)
        assert rest
        self._end, self._indent = rest.end(), _indent_of(text[self._start : span.end])
        lead = text[self._start : span.start]
        self.is_alone = bool(erased and not lead.strip() and re.fullmatch(r"\s*(#.*)?", rest[0]))

    def under(self, syntax: Conditional, test: str, *, twice: bool = False) -> Splice:
        own = self._text[self._start : self._end]
        return Splice(self._start, self._end, _branch(self._source, syntax, test, own, twice=twice))

    def in_line(self, test: str) -> Iterator[Splice]:
        """Put a shell statement that shares its line under a test, and a copy under its `else`."""
        if (span := self._erased) and not self.is_alone:
            own = span.as_written
            yield Splice(span.start, span.end, f"if {test}; then {own}; else {own}; fi")

    def new_arm(self, syntax: Conditional, test: str) -> Iterator[list[Splice]]:
        """Copy the arm that holds the statement, under another test, to just before it."""
        earlier = re.finditer(r"(?m)^([ \t]*)([^\s#][^\r\n]*)", self._text[: self._start])
        outer = [line for line in earlier if len(line[1]) < len(self._indent)]
        if not outer or not syntax.chained or not re.match(r"(?i)if|elif|\W*else", outer[-1][2]):
            return
        header = outer[-1]
        body = re.compile(rf"(?:(?:[ \t]*\r?\n)+{header[1]}[ \t]+\S[^\r\n]*)*")
        found = body.match(self._text, header.end())
        lead = self._source.newline + header[1]
        arm = f"{syntax.opening.format(test)}{found[0] if found else ''}{lead}"
        is_first = header[2].lower().startswith("if")
        if is_first and f"end{header[2]}".lower() in self._text.lower():
            return  # CMake warns where `endif` repeats another test than the first.
        text = arm + syntax.chained if is_first else syntax.chained + arm
        yield [Splice(header.start(2), header.start(2), text)]

    def new_case(self, groups: Sequence[Sequence[Version]]) -> Iterator[list[Splice]]:
        """Copy the `case` arm that holds the statement: for one of its patterns, or a new one."""
        text = self._text
        opening = [*re.finditer(r"(?m)^[ \t]*case\b.*\bin\b", text[: self._start])][-1:]
        starts = re.finditer(r"(?m)^", text[: self._start + 1])
        labels = [
            found
            for line in starts
            if opening and line.start() > opening[0].start()
            if (found := _LABELS.match(text, line.start()))
        ]
        if not labels or (end := text.find(";;", labels[-1].end())) < self._start:
            return
        header = labels[-1]
        body = text[header.end(2) : end + 2] + self._source.newline + header[1]
        own = re.split(r" *\| *", header[2])
        joint = " | " if " | " in header[2] else "|"
        for cut in range(1, len(own)):
            parted = joint.join(own[:cut]) + body + joint.join(own[cut:])
            yield [Splice(*header.span(2), parted)]
        models = (label for each in reversed(labels) for label in re.split(r" *\| *", each[2]))
        new = (
            joint.join(dict.fromkeys(patterns))
            for model in islice(models, MODELS)
            for group in groups
            for patterns in zip(*(respellings(model, [each]) for each in group), strict=True)
        )
        for label in dict.fromkeys([*new, "aarch64"]):
            if label not in own:
                yield [Splice(header.start(2), header.start(2), label + body)]


def _branch(file: Source, syntax: Conditional, test: str, own: str, *, twice: bool) -> str:
    """Return some lines under a test, laid out as the file is; with `twice`, under `else` too."""
    indent = _indent_of(own)
    # A line that goes on inside a string would change with its indentation.
    is_safe = "\n" not in own or not re.search(r"\\\r?\n|\"\"\"|'''", own)
    arm = re.sub(r"(?m)^(?=.)", _step(file.text, syntax), own, count=0 if is_safe else 1)
    lines = [indent + syntax.opening.format(test), arm]
    lines += [indent + syntax.otherwise, arm] if twice else []
    lines += [indent + syntax.closing] if syntax.closing else []
    return file.newline.join(lines)


def _step(file: str, syntax: Conditional) -> str:
    """Return one level of a file's indentation. In a makefile, a tab would start a recipe."""
    steps = re.findall(r"(?m)^(?i:if|def|case|for)\b.*\n([ \t]+)\S", file)
    usable = (step for step in steps if syntax.closing != "endif" or "\t" not in step)
    return next(usable, "  " if syntax.closing else "    ")


def _indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
