"""Making a text name another toolkit, wherever that is safe."""

import re
from collections.abc import Iterable
from itertools import chain

from packaging.version import Version

from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import after, before, respellings
from relcon.changes import Splice
from relcon.gpu.facts import Facts
from relcon.matrix.branches import in_branch
from relcon.matrix.values import quoted_if_needed
from relcon.matrix.wheels import renamed_wheels, retagged

_MAX_LABEL_WORDS = 6
"""A longer comment gives a reason, which may not hold for another toolkit."""
_TWO_VERSIONS = re.compile(
    r"\d[-_]\d{3}\.\d\d"  # An installer, with its driver's version.
    r"|(?<![\d.=])\d\d\.\d\.\d{2,}[\d.]*-\w"  # A component's archive or package.
    r"|-\d\d-\d-\d+\.|-(\d\d)-(\d)=(?!\1\.\2)\d"  # A package with its own version.
    r"|(?<![a-z\d.])v?\d+\.\d[\w.-]*(?:\+|%2B)[\w.]*cu"  # A release that was made for one toolkit.
)


def respell_toolkit(facts: Facts, text: Text, old: Version, new: Version) -> list[Splice]:
    """Return the splices that turn each spelling of the old toolkit in a text into the new one."""
    found = chain(
        renamed_wheels(facts, text, old, new),
        retagged(facts, text, old, new),
        respellings(text, old, new),
    )
    safe = (one for one in found if not _must_stay(Text.at(text.source, one.start, one.end)))
    return [quoted_if_needed(text.source, splice) for splice in disjoint(safe)]


def disjoint(splices: Iterable[Splice]) -> list[Splice]:
    """Return the splices, without each one that repeats or overlaps an earlier one."""
    kept: list[Splice] = []
    for new in dict.fromkeys(splices):
        if not any(old.start < new.end and new.start < old.end for old in kept):
            kept.append(new)
    return kept


def has_other_version(toolkit: Text) -> bool:
    """Tell whether a toolkit shares a word with a version that relcon cannot know for another."""
    return bool(_TWO_VERSIONS.search(word_around(toolkit)))


def word_around(text: Text) -> str:
    ends = r"""[\s"',]"""
    return re.split(ends, before(text))[-1] + text.text + re.split(ends, after(text))[0]


def _must_stay(text: Text) -> bool:
    """Tell whether it is in a variable's name, a long comment, a branch or an installer's name."""
    lead, tail = re.split(r"\W", before(text))[-1], re.split(r"\W", text.text + after(text))[0]
    reference = rf"(?:\$[{{(]?|\$env:|\b(?:env|vars|secrets|inputs)\.){lead}{tail}\b"
    comment = re.search(r"(?:^|\s)# (.*)", before(text))
    return bool(
        (lead and re.search(reference, text.source.text))
        or (comment and len(f"{comment[1]}{text.text}{after(text)}".split()) > _MAX_LABEL_WORDS)
        or in_branch(text.source, text.start)
        or has_other_version(text)
    )
