"""One pass over a log: each message that a signature knows, and the target that it broke."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from relcon.diagnose import outcome
from relcon.diagnose.lines import Line, joined, triggered_lines
from relcon.diagnose.logs import Chunks
from relcon.diagnose.signatures import Fields, Kind, Sighting, Signatures
from relcon.diagnose.wraps import MOST_LINES, wrapped_message

MOST_HITS = 2000
"""Of one kind. Further repeats are only counted."""
MOST_HITS_PER_REFERRER = 50
MOST_UNWRAPPED = 50
"""Wrapped messages are sought around this many errors, and at the end."""

_NEAR = 30
_NINJA_TARGET = re.compile(r"\bFAILED: (?:\[code=\d+\] )?(?!Build did)(\S+)")
_MAKE_TARGET = re.compile(r"\*\*\* \[(?:[^\]]*:\d+: )?([^\]]+)\] (?:Error|Killed)")
_PHONY = re.compile(r"(?:.*/)?(?:all|build|check|default|install|test|wheel)")
_COMMAND_TARGET = re.compile(
    r"(?: -o |(?i:/out:)|Linking (?:\w+ (?:\w+ library|shared module|executable) |(?=\S+ failed)))"
    r"(\S+)"
)
_MSBUILD_TARGET = re.compile(r"[\\\[]([\w.-]+)\.vcxproj\]")
_IGNORED = re.compile(r"Error \d+ \(ignored\)")
_PROBE = re.compile(r"cmTC_|CMakeTmp|CMakeScratch|conftest\.c")
_CARETS = re.compile(r"(?<![^ |])~*\^[~^ ]*$")


@dataclass
class Hit:
    line: int
    kind: Kind
    fields: Fields
    target: str = ""
    """What the build tool was making."""


class Reading:
    def __init__(self, signatures: Signatures, chunks: Chunks) -> None:
        self.outcome = outcome.Outcome()
        self.repeats = Counter[Kind]()
        """Beyond those in `hits`."""
        self._signatures = signatures
        self._hits: dict[tuple[int, str], Hit] = {}
        self._tally = Counter[object]()
        self._ninja_target = ""
        self._awaiting_make: list[Hit] = []
        self._unwrapped_to = self._unwraps = 0

        for line in triggered_lines(chunks, {*signatures.triggers, *outcome.TRIGGERS}):
            self._take(line)
        self.end = line
        for line in self.end.above(_NEAR):
            if (sighting := signatures.sighting(line.text)) and sighting.kind.role == "last-resort":
                self._count_or_record(line, sighting)
        self._unwrap_around(self.end)

    @property
    def hits(self) -> list[Hit]:
        return sorted(map(_weakened_if_probe, self._hits.values()), key=lambda hit: hit.line)

    def _take(self, line: Line) -> None:
        if named := _NINJA_TARGET.search(line.text):
            self._ninja_target = named[1]
        if sighting := self._signatures.sighting(line.text):
            self._count_or_record(line, sighting)
        if _IGNORED.search(line.text):
            self._forgive(line.number - _NEAR)
        elif self.outcome.note(line) and self._unwraps < MOST_UNWRAPPED:
            self._unwrap_around(line)
        if named := _MAKE_TARGET.search(line.text):
            for hit in self._awaiting_make:
                hit.target = hit.target if _PHONY.fullmatch(named[1]) else named[1]
            self._awaiting_make.clear()
        elif "ninja: build stopped" in line.text:
            self._ninja_target = ""

    def _count_or_record(self, line: Line, sighting: Sighting) -> None:
        if (line.number, line.text) in self._hits:
            return  # Already read, together with the lines that it wraps onto.
        kind = sighting.kind
        referrer = (kind, sighting.fields.get("referrer"))
        if self._tally[kind] >= MOST_HITS or self._tally[referrer] >= MOST_HITS_PER_REFERRER:
            self.repeats[kind] += 1
            return
        above, _, below = line.around(_NEAR)
        if self._record(line, sighting, above, below):
            self._tally.update([kind, referrer])

    def _record(self, line: Line, sighting: Sighting, above: list[Line], below: list[Line]) -> bool:
        if below and _CARETS.search(below[0].text):
            return False  # A compiler is quoting the source.
        before = joined(above)
        sighting = sighting.among(before, joined(below[: _NEAR // 2]))
        named = _MSBUILD_TARGET.findall(line.text) or _COMMAND_TARGET.findall(before) or [""]
        hit = Hit(line.number, sighting.kind, sighting.fields, self._ninja_target or named[-1])
        self._hits[line.number, line.text] = hit
        if not self._ninja_target:
            self._awaiting_make.append(hit)
        return True

    def _unwrap_around(self, centre: Line) -> None:
        if centre.text and centre.number + _NEAR // 2 < self._unwrapped_to:
            return
        above, centre, below = centre.around(_NEAR)
        lines = [*above, centre, *below]
        for index, line in enumerate(lines):
            is_new = line.number > self._unwrapped_to - MOST_LINES
            if is_new and (found := wrapped_message(self._signatures, lines[index:])):
                self._record(line, found[0], lines[:index], lines[index + found[1] :])
        self._unwrapped_to = lines[-1].number
        self._unwraps += 1

    def _forgive(self, since: int) -> None:
        """make was told to go on, whatever this recipe did."""
        lines = {hit.line for hit in self._awaiting_make if hit.line >= since}
        self._hits = {key: hit for key, hit in self._hits.items() if hit.line not in lines}
        self._awaiting_make.clear()
        self.outcome.forgive(since)


def _weakened_if_probe(hit: Hit) -> Hit:
    """A configure probe may fail on purpose, and CI often prints its output after a failure."""
    is_probe = _PROBE.search(f"{hit.fields['_line']} {hit.target}")
    return replace(hit, kind=replace(hit.kind, role="warning")) if is_probe else hit
