"""The lines that name a CUDA version as one that the project builds or supports."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from packaging.version import Version

from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import after, before, is_tagged, respelled, spellings
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change
from relcon.gpu.words import MAJOR
from relcon.matrix.branches import in_branch
from relcon.matrix.choices import is_option
from relcon.matrix.row import Unread

_CONTEXT_LINES = 12
_DOC = re.compile(
    r"(?i)\.(mdx?|rst|adoc|html?)$|(^|/)(docs?/|readme|install)[^/]*(?<!\.py)(?<!\.sh)$"
)
_NEVER_UPDATED = re.compile(
    r"(?i)(^|/)(change[-_]?log|changes|history|news|release[-_]?notes?|releases|whats[-_]?new"
    r"|blogs?|_?posts)(\.d)?(/|([-_.][\w.-]*)?\.(mdx?|rst|txt)$|$)"
    r"|(^|/)(tests?|testdata)/|\.(lock|log|svg|ipynb|patch|diff|csv|map)$|-lock\.(json|yaml)$"
)
_HISTORY_HEADING = re.compile(
    r"(?i)change ?log|release notes|history|news|what.s new|^\W*v?\d+\.\d+\.\d+"
)
_PAST = re.compile(
    r"(?i)\b(dropp(ed|ing)|removed|deprecated|no longer|used to|previous(ly)?|formerly|was|were"
    r"|last (release|version))\b|\b20\d\d[-/]\d\d"
)
_FAILURE = re.compile(r"(?i)error\b|\bcannot\b|\bfailed\b|not found")
_BOUND_BEFORE = re.compile(
    r"(?i)(?<![-=])[<>]=?[^<>&|,]{0,24}$|[≥≤]|\b(version_)?(less|greater)\w*\W*$|\s-[gl][et]\W*$"
    r"|\b(since|before|after|until|at least|than|starting (with|from|in)|as of|prior to"
    r"|\w*at_least|min(imum)?|(added|introduced|new|fixed) in)\b[^.,;]{0,24}$"
)
_BOUND_AFTER = re.compile(
    r"(?i)\+(?!\w)|\W{0,3} ?(or|and) (later|newer|higher|greater|more recent|above|beyond|up"
    r"|older|earlier|below|lower|less|before)| (adds|added|introduce[sd])\b"
    r"| onward|[\"')]* ?[<>](=| [\w(])"
)
_COMMENT = re.compile(r"(^|\s)(#\s|//|/?\* )")
_CUDA = re.compile(rf"(?i)cuda|toolkit|nvcc|(?<![a-z])cu(_|{MAJOR}\d)")


@dataclass(frozen=True)
class Mention:
    source: Source
    line: int
    spellings: tuple[Text, ...]

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def text(self) -> str:
        first = self.spellings[0]
        return f"{before(first)[-80:]}{first.text}{after(first)[:80]}".strip()

    @property
    def in_docs(self) -> bool:
        return bool(_DOC.search(self.path))

    @property
    def in_comment(self) -> bool:
        return not self.in_docs and bool(_COMMENT.search(before(self.spellings[0])))

    @property
    def in_branch(self) -> bool:
        """Whether it is in a test of the toolkit, or in the code that depends on one."""
        return not self.in_docs and in_branch(self.source, self.spellings[0].start)

    @property
    def is_option(self) -> bool:
        """Whether it is one of the options of a workflow's input."""
        return is_option(self.source, self.spellings[0].start)

    @property
    def whole_line(self) -> Text:
        first = self.spellings[0]
        return Text.at(self.source, first.start - len(before(first)), first.end + len(after(first)))

    def also_names(self, version: Version) -> bool:
        return any(spellings(self.whole_line, version))

    def moved_to(self, version: Version) -> Change:
        edit = self.source.edited(respelled(spelling, version) for spelling in self.spellings)
        return Change(f"Name CUDA {version} in {self.path}", (edit,))


def mentions(tree: Worktree, version: Version) -> list[Mention]:
    """Return a mention for each line that names it, except in history and bounds (`>= 12.9`)."""
    major, minor = version.major, version.minor
    words = [f"{major}{between}{minor}" for between in (".", "-", "_", "", "0")]
    return [mention for source in tree.search(words) for mention in mentions_in(source, version)]


def mentions_in(source: Source, version: Version) -> Iterator[Mention]:
    if _NEVER_UPDATED.search(source.path) or source.vendored:
        return
    lines: dict[int, list[Text]] = {}
    for spelling in spellings(Text.at(source), version):
        if _is_current(spelling) and (is_tagged(spelling) or _speaks_of_cuda(spelling)):
            lines.setdefault(source.line_of(spelling.start), []).append(spelling)
    yield from (Mention(source, line, tuple(found)) for line, found in lines.items())


def mentions_in_code(source: Source, version: Version) -> list[Mention]:
    return [one for one in mentions_in(source, version) if not one.in_comment]


def mentions_in_unread_pipelines(unread: Iterable[Unread], version: Version) -> list[Mention]:
    """Return the first mention in each file of a CI service that has no reader."""
    files = (one.pipeline for one in unread if one.pipeline)
    return [mention for file in files for mention in mentions_in_code(file, version)[:1]]


def _is_current(spelling: Text) -> bool:
    """Tell whether a version is stated as current, and not as a bound or as history."""
    source = spelling.source
    lead = re.sub(r"</?\w[^<>]*>|^\s*>", " ", before(spelling))  # Markup is no comparison.
    if _BOUND_BEFORE.search(lead) or _BOUND_AFTER.match(after(spelling)):
        return False
    around = lead[-80:] + spelling.text + after(spelling)[:80]
    quotes_failure = _DOC.search(source.path) and _FAILURE.search(around)
    if quotes_failure or _PAST.search(around):
        return False
    return not source.path.endswith((".md", ".mdx")) or not any(
        map(_HISTORY_HEADING.search, _headings(source.text[: spelling.start]))
    )


def _headings(markdown: str) -> list[str]:
    """Return the titles of the sections that the end of the text lies in."""
    open_sections: dict[int, str] = {}
    prose = re.sub(r"(?s)```.*?(```|\Z)", "", markdown)
    for marks, title in re.findall(r"(?m)^(#+) (.*)", prose):
        open_sections = {depth: t for depth, t in open_sections.items() if depth < len(marks)}
        open_sections[len(marks)] = title
    return list(open_sections.values())


def _speaks_of_cuda(spelling: Text) -> bool:
    """Tell whether a bare number is on a line about CUDA, or opens an item below such a line."""
    source, lead = spelling.source, before(spelling)
    # As in "on Fedora 12.9", or the number of a section.
    named = re.search(r"\w\W+[A-Z][A-Za-z]+ v?$|^#+ $", lead)
    if named or _CUDA.search(lead + after(spelling)):
        return not named
    above = source.text[max(spelling.start - 4000, 0) : spelling.start].split("\n")[:-1]
    if lead.lstrip().startswith("|"):
        table = re.findall(r"(?m)(?:^\s*\|.*\n)+\Z", "\n".join(above) + "\n")
        titles = "".join(table).strip().partition("\n")[0].split("|")
        return any(map(_CUDA.search, titles[lead.count("|") :][:1]))
    opens = re.fullmatch(r"[\W\d]*|.*\b(version\w*|versions)\W*", lead, re.IGNORECASE)
    is_item = bool(opens) or is_option(source, spelling.start)
    return is_item and any(map(_CUDA.search, above[-_CONTEXT_LINES:]))
