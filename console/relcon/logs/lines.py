"""Finds the few lines of a log that matter, without looking at each of the others."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise, takewhile

from ahocorasick_rs import BytesAhoCorasick

from relcon import activity
from relcon.logs.inputs import Chunks
from relcon.text import printable
from relcon.units import KIB

_MARGIN = 32 * KIB  # How far from a line its neighbours are looked for.
_BEFORE_TRIGGER, _AFTER_TRIGGER = 2 * KIB, 8 * KIB  # A longer line is read in excerpts.
_MOST_REPEATS = 4  # Of one trigger, in a chunk with no line end. Each excerpt takes milliseconds.
_FEWEST_ALIKE = 4  # It takes this many lines with the same start to call that start a prefix.
_DIGITS = re.compile(r"\d+")

# Colours and cursor moves; titles, links and Buildkite's timestamps; character sets and resets.
_ESCAPES = re.compile(
    rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]_P][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|[ -/]*[0-~])?"
)
_PREFIXES = re.compile(
    r"""(?:\s*(?:
        [^\t]{1,200}\t[^\t]{1,200}\t(?=\ufeff?\d{4}-)      # gh run view --log
      | \ufeff
      | (?:\d{4}-\d\d-\d\d[T\ ])?\d\d:\d\d:\d\d[\d.,:+Z-]*(?:\ \d\d[OE]\+?)?  # a time; GitLab
      | \#\d+(?:\ \d+\.\d+)?(?=\ |$) | \d+\.\d+(?=\ |$)     # docker buildx
      | (?!\#\#\[warning|\[end\ of|\[\ *(?:ERROR|RUN|OK|\d+%|\d+/\d+)\ *\])  # but not these:
        (?:\#\#)?\[[^\]]{0,80}\](?:[A-Za-z\ ]?:(?=\s))?     # Jenkins, TeamCity, Travis
      | Step\ \#\d+(?:\ -\ "[^"]{0,80}")?:                  # Cloud Build
      | (?:\d+|[a-z][\w.+-]{0,60})>(?!>)                    # MSBuild, Nix
      | [A-Za-z][\w.-]{0,60}\ *\|(?=\ |$)                   # docker compose
      | travis_(?:time|fold):\S+ | section_(?:start|end):\S+
      | (?:remote|stderr|stdout):\  | cargo:warning=
      | [│┃|](?=\ |$) | [├╰]─+[▶>] | ×                      # pip, uv, rattler-build
    ))*\ ?""",  # noqa: RUF001
    re.VERBOSE,
)

_QUOTED = re.compile(
    r"""
      (?:^|\s)(?:\++|\$|RUN)[ ] | ^Run[ ] | \b(?:echo|e?grep|printf)[ ]        # commands
    | (?:^|\s)(?://|raise|assert)[ ] | ^\s*\#[ ]                               # code
    | \b(?:case|return)[ ](?:\w*|"[^"]*)$
    | \b(?:f?printf?|raises|fail)\([^)]*["'] | identifier[ ]\W\w*$ | (?<!=[ ])\bnote:[ ]
    | \b(?:SKIPPED|XFAIL|PASSED|[Ss]kipp(?:ed|ing))\b | [ ]OK[ ]\]             # tests
    | ::\w+\[[^\]]*$ | \btest_\w*$ | (?:Start[ ]+|Test[ ]+\#)\d+:[ ]
    | ^checking[ ].*\.\.\.[ ] | HEAD[ ]is[ ]now[ ]at                           # probes, commits
    """,
    re.VERBOSE,
)
_PYTEST_ERROR = re.compile(r"E {3}")
_WARNING = re.compile(
    r"(?<!::)(?i:warn(?:ing)?\b ?[:#\] ])|(?:^|\s)[IW]\d{4} |(?:^|: )[IW] \w+/|NCCL INFO"
)
_LINKER = re.compile(r"\bld: ")
_COMPILER_ERROR = re.compile(r"[\d)] ?: (?:fatal )?error\b")


@dataclass(frozen=True)
class LogLine:
    """A line of a log, or an excerpt of a long one, with access to its neighbours."""

    number: int
    text: str
    """Without the prefix that a CI system or tool gives every line, but with its indent."""
    page: bytes = field(default=b"", repr=False)
    """The part of the log around the line, which lies between `start` and `end`."""
    start: int = 0
    end: int = 0

    @property
    def raw(self) -> str:
        return self.page[self.start : self.end].decode(errors="replace")

    @property
    def indent(self) -> int:
        return len(self.text) - len(self.text.lstrip())

    def above(self, count: int) -> list["LogLine"]:
        """Return up to `count` lines before this one, in the order of the log."""
        rows = self.page[max(self.start - _MARGIN, 0) : self.start].rsplit(b"\n", count + 1)
        text = b"\n".join(rows := rows[-count - 1 :])
        return self._lines(text, self.start - len(text), self.number - len(rows) + 1)

    def below(self, count: int) -> list["LogLine"]:
        rows = self.page[self.end : self.end + _MARGIN].split(b"\n", count + 1)
        return self._lines(b"\n".join(rows[: count + 1]), self.end, self.number)

    def _lines(self, text: bytes, offset: int, number: int) -> list["LogLine"]:
        lines = []
        for row in re.finditer(rb"([^\r\n]*)(\n?)", text):
            if (words := _without_prefix(row[1][-_AFTER_TRIGGER:])).strip():
                lines.append(
                    LogLine(number, words, self.page, offset + row.start(), offset + row.end(1))
                )
            number += len(row[2])
        return lines

    def around(self, count: int) -> tuple[list["LogLine"], "LogLine", list["LogLine"]]:
        """Return the lines above, this line and the lines below, less a prefix that all share."""
        above, below = self.above(count), self.below(count)
        rows = [line.text.split() for line in (*above, self, *below) if line.text]
        shapes = (
            {_DIGITS.sub("0", word) for word in column} for column in zip(*rows, strict=False)
        )
        shared = len(list(takewhile(lambda shape: len(shape) == 1, shapes)))
        if not shared or len(rows) < _FEWEST_ALIKE:
            return above, self, below

        def bare(line: LogLine) -> LogLine:
            return replace(line, text=" ".join(line.text.split()[shared:]))

        upper, lower = ([line for line in map(bare, part) if line.text] for part in (above, below))
        return upper, bare(self), lower


def triggered_lines(chunks: Chunks, words: Set[str]) -> Iterator[LogLine]:
    """Yield each line that holds one of `words` in any case, then an empty line for the end."""
    triggers = BytesAhoCorasick([word.encode() for word in words])
    page, number, done = b"", 1, 0
    for body, following in pairwise(chain(_without_escapes(chunks), [b""])):
        activity.progress("Reading the log", done := done + len(body), unit="B")
        before = page[-_MARGIN:]
        page = before + body + following[:_MARGIN]
        counted, end = len(before), len(before) + len(body)
        for start, stop, position in _excerpts(page, len(before), end, triggers):
            number += page.count(b"\n", counted, position)
            counted = position
            yield LogLine(number, _without_prefix(page[start:stop]), page, start, stop)
        number += page.count(b"\n", counted, end)
        page = page[:end]
    yield LogLine(number, "", page, len(page), len(page))


def readable(raw: bytes) -> str:
    """Return what a terminal would end up showing for a line, without colours."""
    text = _plain(raw).rstrip(b"\r\n").rpartition(b"\r")[2]
    return printable(text.decode("utf-8-sig", "replace").replace("\ufeff", ""))


def joined(lines: Iterable[LogLine]) -> str:
    """Join lines into one, with single spaces."""
    return " ".join(word for line in lines for word in line.text.split())


def is_quoted(message: re.Match[str]) -> bool:
    """Tell whether a message is only quoted, as in an echoed command, code or a test name."""
    before = message.string[: message.start()]
    return bool(_QUOTED.search(before)) and not _PYTEST_ERROR.match(before)


def is_warning(message: re.Match[str]) -> bool:
    """Tell whether a message is a warning, and not a compiler's error that cargo labels as one."""
    # Parallel linkers interleave their output, so only the last one's words count.
    before = _LINKER.split(message.string[: message.start()])[-1]
    return bool(_WARNING.search(before)) and not _COMPILER_ERROR.search(message[0])


def _without_prefix(raw: bytes) -> str:
    return _PREFIXES.sub("", raw.decode(errors="replace"), count=1)


def _without_escapes(chunks: Chunks) -> Iterator[bytes]:
    """Remove escape codes, cutting at line ends so that no code spans two chunks."""
    rest = b""
    for chunk in chunks:
        cut = chunk.rfind(b"\n") + 1 or len(chunk)
        yield _plain(rest + chunk[:cut])
        rest = chunk[cut:]
    yield _plain(rest)


def _plain(raw: bytes) -> bytes:
    # Zeros are what is left of UTF-16 that PowerShell appended to other text, and a log that was
    # copied from a web page has no-break spaces.
    text = raw.replace(b"\0", b"")
    text = text.replace(b"\xc2\xa0", b" ") if b"\xa0" in text else text
    return _ESCAPES.sub(b"", text) if b"\x1b" in text else text


def _excerpts(
    page: bytes, start: int, end: int, triggers: BytesAhoCorasick
) -> Iterator[tuple[int, int, int]]:
    """Yield the start and the end of each line with a trigger, and the trigger's position."""
    covered = 0
    for offset in _trigger_offsets(page[start : end + _BEFORE_TRIGGER], triggers):
        if covered <= (position := start + offset) < end:
            first, last = max(position - _BEFORE_TRIGGER, 0), position + _AFTER_TRIGGER
            for ending in (b"\n", b"\r"):
                first = page.rfind(ending, first, position) + 1 or first
                if (found := page.find(ending, position, last)) >= 0:
                    last = found
            covered = min(last, position + _AFTER_TRIGGER // 2)
            yield first, last, position


def _trigger_offsets(text: bytes, triggers: BytesAhoCorasick) -> list[int]:
    """Return where the triggers are, in order. Inside a huge line, only the first of each count."""
    offsets = defaultdict(list)
    for word, offset, _ in triggers.find_matches_as_indexes(text.lower(), overlapping=True):
        offsets[word].append(offset)
    most = None if b"\n" in text or b"\r" in text else _MOST_REPEATS
    return sorted(offset for each in offsets.values() for offset in each[:most])
