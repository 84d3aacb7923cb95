"""NVIDIA's wheels and images, whose names and versions go with a toolkit."""

import re
from collections.abc import Iterable, Iterator

from msgspec import field
from packaging.version import Version

from relcon.buildfiles.values import Text
from relcon.changes import Splice
from relcon.config.records import Record
from relcon.gpu.facts import Facts
from relcon.gpu.words import MAJOR_SUFFIX
from relcon.matrix.row import Row

_WHEEL = re.compile(
    r"(?<![\w-])nvidia(?P<dash>[-_])(?P<name>[a-z]+(?:[-_][a-z]+)?)"
    rf"(?P<suffix>(?:{MAJOR_SUFFIX})?)(?![\w-])"
    r"(?:\s?[=~]=\s?(?P<version>\d+(?:\.\d+)*)(?:\.\*)?)?"
)


class WheelFacts(Record):
    bare_from: int | None = None
    """The CUDA major from which its name has no `-cu12`. Only parts of the toolkit have one."""
    oldest: dict[str, Version] = field(default_factory=dict)
    """Its first release for each CUDA major."""

    def may_serve(self, pinned: Version, toolkit: Version) -> bool:
        """Tell whether a pin that was made for another toolkit can be right for this one."""
        if self.bare_from:
            return pinned.release == (toolkit.major,)
        oldest = self.oldest.get(str(toolkit.major))
        return oldest is None or pinned.release >= oldest.release[: len(pinned.release)]


class ImageFacts(Record):
    cudnn_tag: str


def unsuited_pins(
    facts: Facts, old: Iterable[Row], new: Iterable[Row], toolkit: Version
) -> list[Text]:
    """Return the pins that the new rows kept from the old, and that cannot suit their toolkit."""
    had = {match.group("name", "version") for _, match in _pins(old)}
    return [
        cell.group(match)
        for cell, match in _pins(new)
        if match.group("name", "version") in had and (known := _facts_of(facts, match))
        if not known.may_serve(Version(match["version"]), toolkit)
    ]


def _pins(rows: Iterable[Row]) -> Iterator[tuple[Text, re.Match[str]]]:
    for cell in (cell for row in rows for cell in row.values.values()):
        yield from ((cell, match) for match in _WHEEL.finditer(cell.text) if match["version"])


def renamed_wheels(facts: Facts, text: Text, old: Version, new: Version) -> Iterator[Splice]:
    """Take `-cu12` off the toolkit's own wheels where the new one has none, or put it back."""
    for match in _WHEEL.finditer(text.source.text, text.start, text.end):
        known = _facts_of(facts, match)
        if not known or not known.bare_from:
            continue
        if old.major < known.bare_from <= new.major and match["suffix"].endswith(str(old.major)):
            yield Splice(*match.span("suffix"))
        elif new.major < known.bare_from <= old.major and not match["suffix"]:
            yield Splice(*match.span("suffix"), f"{match['dash']}cu{new.major}")


def retagged(facts: Facts, text: Text, old: Version, new: Version) -> Iterator[Splice]:
    """Spell cuDNN in the old toolkit's image tags as the new one's do: `-cudnn8-` or `-cudnn-`."""
    images = {Version(first): row for first, row in facts.table("images", ImageFacts).items()}
    if since := max((first for first in images if first <= new), default=None):
        tag = rf"(?<![\w.]){old.major}\.{old.minor}[.\d]*-(cudnn\d*)-(?:runtime|devel)\b"
        for word in (text.group(match, 1) for match in re.finditer(tag, text.text)):
            yield Splice(word.start, word.end, images[since].cudnn_tag)


def _facts_of(facts: Facts, wheel: re.Match[str]) -> WheelFacts | None:
    return facts.table("wheels", WheelFacts).get(wheel["name"].replace("_", "-"))
