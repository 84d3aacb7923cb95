"""Turns text into screen content. It is never parsed as markup, and control codes are replaced."""

import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from textual.content import Content

from relcon.findings import GLYPHS, Finding
from relcon.text import printable, shortened, tail
from relcon.units import format_size

_STYLES = {
    "good": "$text-success",
    "error": "$text-error",
    "warning": "$text-warning",
    "note": "$foreground 62%",
    "muted": "$foreground 62%",
    "accent": "$text-primary",
}
_GLYPHS = {"good": "✓", "muted": "?"} | {str(tone): glyph for tone, glyph in GLYPHS.items()}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_EIGHTHS = " ▏▎▍▌▋▊▉"


@dataclass(frozen=True)
class CodeLine:
    """A line of a file, after a gutter. If it is too long it wraps, or with `cut`, is cut off."""

    gutter: Content
    text: Content
    cut: bool = False

    def __str__(self) -> str:
        return self.text.plain

    def rows(self, width: int) -> list[Content]:
        room, indent = max(width - len(self.gutter), 8), Content(" " * len(self.gutter))
        if self.cut or self.text.cell_length <= room:
            return [self.gutter + self.text.truncate(room, ellipsis=True)]
        first, *rest = self.text.fold(room)
        return [self.gutter + first, *(indent + row for row in rest)]


@dataclass(frozen=True)
class Markdown:
    """Markdown, shown as plain and bold text only, so that it cannot plant a link or an action."""

    source: str

    def __str__(self) -> str:
        return printable(self.source)

    def rows(self, width: int) -> list[Content]:
        from rich import console, markdown  # Slow to import, and seldom needed.

        document = markdown.Markdown(self.source, hyperlinks=False)
        shown: list[Content] = []
        for row in console.Console(width=max(width, 20)).render_lines(document, pad=False):
            parts = (plain(text, "bold" if style and style.bold else "") for text, style, _ in row)
            line = Content().join(parts).rstrip()
            if line.plain or (shown and shown[-1].plain):  # Rich pads its blocks with blank lines.
                shown.append(line)
        return shown


Paragraph = str | Content | CodeLine | Markdown
Displayable = str | Content | Iterable[Paragraph]
"""What a panel or a dialog shows. Each block starts on a new line."""


def plain(text: object, style: str = "") -> Content:
    """Return `text` in a style: good, error, warning, muted, accent, or Textual's, such as bold.

    Text that is `Content` already keeps its own styles.
    """
    if isinstance(text, Content):
        return text
    content = Content(printable(str(text)).expandtabs(4))
    return content.stylize(_STYLES.get(style, style)) if style else content


def marked(tone: str, text: object = "") -> Content:
    """Return `text` after a glyph, so that colour is not the only signal. `muted` means unknown."""
    return plain(f"{_GLYPHS[tone]} {text}".rstrip(), tone)


def joined(parts: Iterable[object], separator: str = " · ") -> str:
    """Join the parts that are set."""
    return separator.join(str(part) for part in parts if part)


def lines(parts: Iterable[str | Content]) -> Content:
    return Content("\n").join(map(plain, parts))


def blocks(text: Displayable) -> list[Paragraph]:
    return [text] if isinstance(text, str | Content) else list(text)


def wrap(block: Paragraph, width: int) -> list[Content]:
    """Return the rows that a block takes in a panel of this width."""
    if isinstance(block, CodeLine | Markdown):
        return block.rows(width)
    text = plain(block).split(allow_blank=True)
    return [row for line in text for row in line.wrap(max(width, 1)) or [line]]


def section(title: str, body: Iterable[Paragraph]) -> list[Paragraph]:
    """Return a heading and its body after a blank line, or nothing if the body is empty."""
    body = list(filter(None, body))
    return ["", plain(title, "bold"), *body] if body else []


def fields(values: Mapping[str, object]) -> Iterator[Content]:
    """Return a line for each value that is set, after its label."""
    shown = {label: value for label, value in values.items() if value}
    width = max(map(len, shown), default=0)
    return (plain(f"{label:<{width}}  ", "muted") + plain(value) for label, value in shown.items())


def short_path(path: str, width: int) -> str:
    """Cut a path to `width`: first its folders, and only then the end of its file's name."""
    name = path.rpartition("/")[2]
    return tail(path, width) if len(name) < width else shortened(name, width)


def excerpt(text: str, line: int, around: int = 8) -> Iterator[CodeLine]:
    """Yield the lines of a file around `line`, which is shown in bold."""
    start = max(line - 1 - around, 0)
    for number, row in enumerate(text.split("\n")[start : line + around], start + 1):
        style = "bold" if number == line else "muted"
        yield CodeLine(
            plain(f"{number:>4} ", "muted"), plain(row.rstrip(), style), cut=number != line
        )


def spinner() -> Content:
    return plain(_SPINNER[int(time.monotonic() * 5) % len(_SPINNER)], "accent")


def bar(fraction: float, width: int, style: str = "accent") -> Content:
    full, eighths = divmod(round(min(max(fraction, 0), 1) * width * 8), 8)
    return plain(("█" * full + _EIGHTHS[eighths]).ljust(width)[:width], style)


def gauge(amount: float, limit: float, scale: float, width: int) -> Content:
    """Return a bar with a mark at the limit. `scale` is the amount that fills the bar."""
    within = max(round(limit / scale * (width - 1)), 1)
    tone = "error" if amount > limit else "good"
    beyond = bar((amount - limit) / max(scale - limit, 1), width - 1 - within, tone)
    return Content.assemble(bar(amount / max(limit, 1), within, tone), "┃", beyond)


def against_limit(size: int, limit: int) -> Content:
    """Return how far `size` is over or under `limit`."""
    tone, word = ("error", "over") if size > limit else ("good", "under")
    return marked(tone, f"{format_size(abs(size - limit))} {word} {format_size(limit)}")


def finding_lines(findings: Iterable[Finding]) -> list[Paragraph]:
    """Return a line for each finding, with its place, and a blank one after them."""
    shown: list[Paragraph] = [
        marked(one.severity, f"{one.rule}: {one.message}")
        + plain(f" ({one.place})" if one.place else "", "muted")
        for one in findings
    ]
    return [*shown, ""] if shown else []


def finding_details(finding: Finding) -> list[Paragraph]:
    place = joined([finding.place, finding.target and f"({finding.target})"], "  ")
    return [
        Content.assemble(marked(finding.severity, finding.rule), "  ", plain(place, "muted")),
        finding.message,
        *section("Fix", [finding.fix]),
        *section("Evidence", finding.evidence),
    ]
