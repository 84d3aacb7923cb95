"""The pieces of a report for people. Each draws itself for a terminal and as Markdown."""

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import click

from relcon.findings import GLYPHS, Finding, Skipped
from relcon.text import listing, markdown, markdown_block, markdown_table, printable

Tone = Literal["plain", "heading", "good", "error", "warning", "note"]

_COLOURS = {"good": "green", "error": "red", "warning": "yellow", "note": "cyan"}
_MARKS: dict[str, str] = {"good": "✓"} | {str(tone): glyph for tone, glyph in GLYPHS.items()}
_FIGURE = re.compile(r"[~+-]*[\d,]+(\.\d+(?=[ %]))?( [KMG]?i?B|%)?|[?-]?")


class ReportPart(Protocol):
    def text(self) -> str: ...
    def markdown(self) -> str: ...


def as_markdown(blocks: Sequence[ReportPart]) -> str:
    return "\n\n".join(filter(None, (block.markdown() for block in blocks)))


@dataclass(frozen=True)
class Line:
    words: str
    tone: Tone = "plain"

    def text(self) -> str:
        bold = self.tone == "heading"
        return click.style(printable(self._marked), fg=_COLOURS.get(self.tone), bold=bold)

    def markdown(self) -> str:
        shown = markdown(self._marked)
        return f"### {shown}" if self.tone == "heading" else shown

    @property
    def _marked(self) -> str:
        return f"{_MARKS[self.tone]} {self.words}" if self.tone in _MARKS else self.words


@dataclass(frozen=True)
class Table:
    """A table with a header. Columns of figures are aligned right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def text(self) -> str:
        cells = [[" ".join(printable(cell).split("\n")) for cell in row] for row in self.rows]
        columns = []
        for column in zip(self.header, *cells, strict=True):
            align = str.rjust if all(map(_FIGURE.fullmatch, column[1:])) else str.ljust
            width = max(map(len, column))
            columns.append([align(cell, width) for cell in column])
        header, *lines = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        return "\n".join([click.style(header, bold=True), *lines])

    def markdown(self) -> str:
        return markdown_table(self.header, self.rows)


@dataclass(frozen=True)
class Verbatim:
    """Lines shown as they are: a diff, or part of a log."""

    content: str
    language: str = ""

    def text(self) -> str:
        colours = {"+": "green", "-": "red", "@": "cyan"} if self.language == "diff" else {}
        lines = printable(self.content).splitlines()
        return "\n".join(click.style(line, fg=colours.get(line[:1])) for line in lines)

    def markdown(self) -> str:
        return markdown_block(self.content, self.language)


@dataclass(frozen=True)
class Findings:
    """Findings and skipped rules. With `--format github`, each finding is also an annotation."""

    findings: Sequence[Finding]
    skipped: Sequence[Skipped] = ()
    flags: Sequence[str] = ()
    """The flags that `relcon fix` needs to arrive at the same findings."""

    def text(self) -> str:
        paragraphs = []
        for finding in self.findings:
            fix = [f"fix: {finding.fix}"] if finding.fix else []
            if finding.fixable:
                command = shlex.join(["relcon", "fix", finding.rule, *self.flags])
                fix.append(f"     `{command}` makes the edit.")
            evidence = [f"  {line}" for line in finding.evidence]
            body = textwrap.indent(printable("\n".join([finding.message, *evidence, *fix])), "  ")
            paragraphs.append(f"{Line(_title(finding), finding.severity).text()}\n{body}")
        paragraphs.append("\n".join(Line(line).text() for line in self._skips()))
        return "\n\n".join(filter(None, paragraphs))

    def markdown(self) -> str:
        paragraphs = []
        for finding in self.findings:
            title = f"**{Line(_title(finding), finding.severity).markdown()}**"
            paragraphs.append(f"{title}: {markdown(finding.message)}")
            if finding.evidence:
                paragraphs.append(markdown_block("\n".join(finding.evidence)))
            if finding.fix:
                paragraphs.append(f"Fix: {markdown(finding.fix)}")
        return "\n\n".join([*paragraphs, *map(markdown, self._skips())])

    def _skips(self) -> list[str]:
        """Describe the skipped rules, with those that share their reasons on one line."""
        rules: dict[str, list[str]] = {}
        for skipped in self.skipped:
            rules.setdefault(skipped.why, []).append(skipped.rule)
        reasons: dict[str, list[str]] = {}
        for why, names in rules.items():
            reasons.setdefault(listing(names), []).append(why)
        return [f"? skipped {names}: " + "\n  and: ".join(whys) for names, whys in reasons.items()]


def _title(finding: Finding) -> str:
    target = finding.target and f"({finding.target})"
    return "  ".join(filter(None, [f"{finding.severity} {finding.rule}", finding.place, target]))
