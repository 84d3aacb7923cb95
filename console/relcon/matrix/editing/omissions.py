"""What an edit of rows leaves for a person to do, since relcon cannot reach it or know it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename

from packaging.version import Version

from relcon.buildfiles.source import Source, is_workflow
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import after, before, spellings
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, Omission
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases
from relcon.matrix.branches import has_branch_for, in_branch
from relcon.matrix.calls import files_lost, files_reached
from relcon.matrix.editing.siblings import missing_siblings
from relcon.matrix.leftovers.history import built_toolkits
from relcon.matrix.leftovers.mentions import Mention, mentions, mentions_in
from relcon.matrix.row import Matrix, Row, Unread
from relcon.matrix.wheels import wheel_pins

_TIED = re.compile(
    r"\d[-_]\d{3}\.\d\d"  # An installer, with its driver's version.
    r"|(?<![\d.=])\d\d\.\d\.\d{2,}[\d.]*-\w"  # A component's archive or package.
    r"|-\d\d-\d-\d+\.|-(\d\d)-(\d)=(?!\1\.\2)\d"  # A package with its own version.
    r"|(?:[a-z\d]==?|^)\d[\d.-]*\+cu"  # A release that was made for one toolkit.
)
_CHECKSUM = re.compile(r"(?i)(?:sha\d*|md5|checksum|hash)\W{1,4}[\da-f]{32,}")
_OPENS_ITEM = re.compile(r"""(?:[^#]*[\[(,="']|\s*-?)\s*(?:cu)?|[^#]*\d """)


def is_tied(version: Text) -> bool:
    """Tell whether a version is in one word with another number, which differs for each toolkit."""
    return bool(_TIED.search(_word_around(version)))


def _word_around(text: Text) -> str:
    ends = r"""[\s"',]"""
    return re.split(ends, before(text))[-1] + text.text + re.split(ends, after(text))[0]


def still_listed(unread: Iterable[Unread], toolkit: Version) -> Iterator[Text]:
    """Yield the places where the input of a computed matrix seems to list a toolkit."""
    for text in dict.fromkeys(text for one in unread for text in one.inputs):
        for spelling in spellings(text, toolkit):
            if _OPENS_ITEM.fullmatch(before(spelling)) and not in_branch(
                text.source, spelling.start
            ):
                yield spelling


def unmade_files(edited: Worktree, change: Change) -> Iterator[Omission]:
    """Yield the places where an edit has renamed a file that is not there under its new name."""
    for edit in change.edits:
        old, new = (Source(edit.path, content or b"") for content in (edit.before, edit.after))
        for word, model in files_lost(edited, old, new):
            message = f"This now names {basename(word.text)}, which is not in the project."
            yield Omission(word.path, word.line, message, f"Add it, after the model of {model}.")


@dataclass(frozen=True)
class NewToolkit:
    """Rows that an edit has given a toolkit, by copying or changing rows of an `old` one."""

    facts: Facts
    tree: Worktree
    matrix: Matrix
    old: Version
    new: Version
    models: Sequence[Row]
    rows: Sequence[Row]
    copies: Sequence[Source] = ()
    """The files that the edit has made for the new toolkit."""

    def omissions(self) -> Iterator[Omission]:
        found = [*self._unknown_values(), *self.old_pins(), *self._missing_files()]
        named = {omission.path for omission in found}
        yield from found
        for omission in self.places_naming_old():
            if not (omission.is_doubtful and omission.path in named):
                yield omission

    def _unknown_values(self) -> Iterator[Omission]:
        fix = f"Look up the right one for CUDA {self.new}."
        own = (text for row in self.rows for text in _own_text(row))
        for text in (*own, *map(Text.at, self.copies)):
            for old in filter(is_tied, spellings(text, self.old)):
                if not in_branch(old.source, old.start):
                    word = basename(_word_around(old))
                    message = f"relcon cannot know what {word} is for CUDA {self.new}."
                    yield Omission(old.path, old.line, message, fix)
            for checksum in map(text.group, _CHECKSUM.finditer(text.text)):
                if (
                    "cuda"
                    in text.slice(max(checksum.start - text.start - 300, 0)).text[:300].lower()
                ):
                    message = f"This checksum may still be that of a file of CUDA {self.old}."
                    yield Omission(checksum.path, checksum.line, message, fix)

    def old_pins(self) -> Iterator[Omission]:
        if pins := copied_pins(self.facts, self.models, self.rows, self.new):
            named = ", ".join(dict.fromkeys(pin.text for pin in pins))
            yield Omission(
                pins[0].path,
                pins[0].line,
                f"The rows of CUDA {self.new} keep pins that were made for {self.old}: {named}.",
                "Give each a version for that toolkit; `pip index versions NAME` lists them.",
            )

    def _missing_files(self) -> Iterator[Omission]:
        for sibling in missing_siblings(self.tree, self.old, self.new, self._read):
            message = f"CUDA {self.old} has this file, and {self.new} has none."
            yield Omission(sibling.model.path, 1, message, f"Add {sibling.path}.", not sibling.use)

    def places_naming_old(self) -> Iterator[Omission]:
        """Find the files that name the old toolkit and not the new."""
        by_source: dict[Source, list[Mention]] = {}
        for mention in mentions(self.tree, self.old):
            is_its_own = any(spellings(Text.at(Source("", mention.path.encode())), self.old))
            if not (mention.in_comment or mention.generated or is_its_own):
                by_source.setdefault(mention.source, []).append(mention)
        is_kept = self.old in built_toolkits(self.matrix.rows)
        for source, found in by_source.items():
            if is_chosen := self._first_choice(source, found, is_kept):
                message = f"This build chooses by toolkit, and knows {self.old} but not {self.new}."
                fix = f"Add what CUDA {self.new} needs, after the model of {self.old}."
                yield Omission(source.path, is_chosen.line, message, fix)
            elif item := self._unread_item(source, found):
                message = f"A matrix that relcon cannot read may take CUDA {self.old} from here."
                yield Omission(source.path, item.line, message, "Make the same change by hand.")
            elif is_kept and not naming(source, self.new):
                message = f"This names CUDA {self.old}, and not {self.new}."
                yield Omission(source.path, found[0].line, message, "See if it should.", True)

    def _unread_item(self, source: Source, found: list[Mention]) -> Mention | None:
        """Return where a data file of the CI lists the old toolkit, if some matrix is unread."""
        is_data = re.search(r"(^|/)\.?(github|ci)/.*\.(json|ya?ml)$", source.path)
        has_rows = any(row.path == source.path for row in self.matrix.rows)
        if not (self.matrix.skipped and is_data) or has_rows or is_workflow(source.path):
            return None
        return None if naming(source, self.new) else found[0]

    def _first_choice(self, source: Source, found: list[Mention], is_kept: bool) -> Mention | None:
        """Return where a file that the rows run provides for the old toolkit and not the new."""
        if all(text.path != source.path for text in self._read):
            return None
        has_rows = any(row.path == source.path for row in self.matrix.rows)
        if has_rows:  # There the other rows name toolkits too.
            found = [mention for mention in found if mention.in_branch]
        others = (one for other in self._others for one in naming(source, other))
        chooses = any(one.in_branch or not has_rows for one in others)
        is_left_behind = not is_kept and not all(mention.in_branch for mention in found)
        provided = any(one.in_branch or not has_rows for one in naming(source, self.new))
        if found and (chooses or is_left_behind) and not provided:
            return None if has_branch_for(source, self.new, unlike=self.old) else found[0]
        return None

    @cached_property
    def _others(self) -> set[Version]:
        return set(known_releases(self.facts)) - {self.old, self.new}

    @cached_property
    def _read(self) -> list[Text]:
        return commands_of(self.tree, self.rows)


def commands_of(tree: Worktree, rows: Sequence[Row]) -> list[Text]:
    """Return the rows' own files, their jobs, and the files that these run."""
    jobs = list(dict.fromkeys(job for row in rows for job in row.jobs))
    files = dict.fromkeys([*(row.source for row in rows), *files_reached(tree, jobs)])
    return [*jobs, *map(Text.at, files)]


def copied_pins(
    facts: Facts, old: Iterable[Row], new: Iterable[Row], toolkit: Version
) -> list[Text]:
    """Return the pins of NVIDIA's wheels that new rows kept, and that cannot suit them."""
    had = {(pin.name, pin.version) for row in old for pin in wheel_pins(facts, row.values)}
    kept = (pin for row in new for pin in wheel_pins(facts, row.values))
    return [
        pin.cell for pin in kept if (pin.name, pin.version) in had and not pin.may_serve(toolkit)
    ]


def _own_text(row: Row) -> Iterator[Text]:
    spans = [(item.start, item.end) for item in row.layout.entries]
    yield from (Text.at(row.source, *span) for span in (*spans, *row.layout.spans))
    yield from [row.columns.cuda] if row.columns.cuda else []


def naming(source: Source, toolkit: Version) -> list[Mention]:
    """Return the lines that name a toolkit, but for comments."""
    return [one for one in mentions_in(source, toolkit) if not one.in_comment]
