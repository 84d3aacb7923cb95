"""Scans a log once for the messages that signatures know, and the target that each one broke."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from msgspec import structs

from relcon.logs.inputs import Chunks
from relcon.logs.lines import LogLine, joined, triggered_lines
from relcon.logs.signatures import (
    MOST_WRAPPED_LINES,
    Fields,
    Signature,
    SignatureMatch,
    SignatureRole,
    Signatures,
)
from relcon.logs.status import TRIGGERS, LogStatus

MOST_HITS = 2000  # For each diagnosis. Further repeats are only counted.
MOST_HITS_PER_REFERRER = 50
MOST_CLOSE_READINGS = 50  # Every line is read around this many errors, and at the end.

_NEAR = 30
_CI_STEPS = ("##[group]Run ", "##[section]Starting: ")  # GitHub Actions and Azure Pipelines
_PROBES_OVER = ("-- Build files have been written", "running build_ext")  # CMake and setuptools
_NINJA_TARGET = re.compile(r"FAILED: (?<!\wFAILED: )(?:\[code=\d+\] )?(?!Build did)(\S+)")
# The word before make's exit status is in the user's language.
_MAKE_TARGET = re.compile(r"\*\*\* \[(?:[^\]]*:\d+: )?([^\]]+)\] (?:\w+ \d|Killed)")
_PHONY = re.compile(r"(?:.*/)?(?:all|build|check|default|install|test|wheel)")
_COMMAND_TARGET = re.compile(
    r"(?: -o |(?i:/out:)|Linking (?:\w+ (?:\w+ library|shared module|executable) |(?=\S+ failed)))"
    r"(\S+)"
)
_MSBUILD_TARGET = re.compile(r"[\\\[]([\w.-]+)\.vcxproj\]")
_IGNORED = re.compile(r"Error \d+ \(ignored\)")
# The test programs of CMake, autoconf and setuptools.
_PROBE = re.compile(r"cmTC_|CMakeTmp|CMakeScratch|\bconftest(?:\.c|$)|/tmp\w{8}/a\.out$")
_CARETS = re.compile(r"(?<![^ |])~*\^[~^ ]*$")


@dataclass
class Hit:
    """A line that matched a signature."""

    line: int
    diagnosis: Signature
    fields: Fields
    target: str = ""
    """What the build tool was making."""
    is_demoted: bool = False
    """Whether the job went on after it, so that it counts only if there is no other cause."""

    def demoted(self) -> "Hit":
        return replace(self.with_role("warning"), is_demoted=True)

    def with_role(self, role: SignatureRole) -> "Hit":
        return replace(self, diagnosis=structs.replace(self.diagnosis, role=role))


class LogScan:
    """One pass over a log. It reads the lines with a trigger word, and all lines near an error."""

    def __init__(self, signatures: Signatures, chunks: Chunks) -> None:
        self.status = LogStatus()
        self.repeats = Counter[Signature]()  # The hits that were counted but not kept.
        self._signatures = signatures
        self._hits: dict[tuple[int, str], Hit] = {}
        self._counts = Counter[object]()
        self._ninja_target = ""
        self._hits_without_target: list[Hit] = []
        self._read_closely_to = self._close_readings = self._step_start = 0
        self._triggers = {*signatures.triggers, *TRIGGERS, "##[", *map(str.lower, _PROBES_OVER)}

        for line in triggered_lines(chunks, self._triggers):
            self._read(line)
        self.end = line
        self._read_closely(self.end)

    @property
    def hits(self) -> list[Hit]:
        hits = sorted(self._hits.values(), key=lambda hit: hit.line)
        # A configure test may fail by design.
        return [
            hit.demoted() if _PROBE.search(f"{hit.fields['_line']} {hit.target}") else hit
            for hit in hits
        ]

    def _read(self, line: LogLine) -> None:
        if any(start in line.raw for start in _CI_STEPS):
            self._start_step(line.number, dropping={"last-resort"})
            return
        if line.text.lstrip().startswith(_PROBES_OVER):
            self._start_step(line.number, dropping={"last-resort", "cause"})
        if named := _NINJA_TARGET.search(line.text):
            self._ninja_target = named[1]
        if match := self._signatures.match(line.text):
            self._count_or_record(line, match)
        if _IGNORED.search(line.text):
            self._ignore_recipe(line.number - _NEAR)
        elif self.status.note(line) and self._close_readings < MOST_CLOSE_READINGS:
            self._read_closely(line)
        # ninja names the target before its errors, and make after them.
        if named := _MAKE_TARGET.search(line.text):
            for hit in self._hits_without_target:
                hit.target = hit.target if _PHONY.fullmatch(named[1]) else named[1]
            self._hits_without_target.clear()
        elif "ninja: build stopped" in line.text:
            self._ninja_target = ""

    def _count_or_record(self, line: LogLine, match: SignatureMatch) -> None:
        if (line.number, line.text) in self._hits:
            return  # Already read, together with the lines that it wraps onto.
        diagnosis = match.diagnosis
        referrer = (diagnosis, match.fields.get("referrer"))
        if self._counts[diagnosis] >= MOST_HITS or self._counts[referrer] >= MOST_HITS_PER_REFERRER:
            self.repeats[diagnosis] += 1
            return
        above, _, below = line.around(_NEAR)
        if self._record(line, match, above, below):
            self._counts.update([diagnosis, referrer])

    def _record(
        self, line: LogLine, match: SignatureMatch, above: list[LogLine], below: list[LogLine]
    ) -> bool:
        """Keep a match as a hit, unless the lines around it show that it is none."""
        if below and _CARETS.search(below[0].text):
            return False  # A compiler is quoting the source.
        before = joined(above)
        match = match.with_context(before, joined(below[: _NEAR // 2]))
        if not match.diagnosis.id:
            return False
        named = _MSBUILD_TARGET.findall(line.text) or _COMMAND_TARGET.findall(before) or [""]
        hit = Hit(line.number, match.diagnosis, match.fields, self._ninja_target or named[-1])
        self._hits[line.number, line.text] = hit
        if not self._ninja_target:
            self._hits_without_target.append(hit)
        return True

    def _read_closely(self, centre: LogLine) -> None:
        """Read every line around an error, for wrapped messages and those with no trigger word."""
        if centre.text and centre.number + _NEAR // 2 < self._read_closely_to:
            return
        above, centre, below = centre.around(_NEAR)
        lines = [*above, centre, *below]
        for index, line in enumerate(lines):
            unread = line.number - self._read_closely_to
            if line.number <= self._step_start or unread <= -MOST_WRAPPED_LINES:
                continue
            if unread > 0 and not any(word in line.raw.lower() for word in self._triggers):
                self.status.note(line)
                if match := self._signatures.match(line.text):
                    self._record(line, match, lines[:index], lines[index + 1 :])
            if found := self._signatures.match_wrapped(lines[index:]):
                self._record(line, found[0], lines[:index], lines[index + found[1] :])
        self._read_closely_to = lines[-1].number
        self._close_readings += 1

    def _start_step(self, start: int, dropping: set[SignatureRole]) -> None:
        """Start a step of the job. If the one before passed, drop or demote its hits."""
        if self.status.last["build"] <= self._step_start:
            for key, hit in list(self._hits.items()):
                if self._step_start <= hit.line < start:
                    if hit.diagnosis.role in dropping:
                        del self._hits[key]
                    elif hit.diagnosis.role == "cause":
                        self._hits[key] = hit.demoted()
            self.status.forget(self._step_start)
        self._step_start = start
        self._read_closely_to = min(self._read_closely_to, start)

    def _ignore_recipe(self, since: int) -> None:
        """Drop the errors of a recipe whose failure make was told to ignore."""
        lines = {hit.line for hit in self._hits_without_target if hit.line >= since}
        self._hits = {key: hit for key, hit in self._hits.items() if hit.line not in lines}
        self._hits_without_target.clear()
        self.status.forget(since)
