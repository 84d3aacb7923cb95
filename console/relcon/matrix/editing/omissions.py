"""What an edit of rows leaves for a person to do, since relcon cannot reach it or know it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import basename

from packaging.version import Version

from relcon.buildfiles.source import Source, is_workflow
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import before, respellings, spellings
from relcon.buildfiles.worktree import Worktree
from relcon.changes import FileEdit, Omission
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases
from relcon.matrix.branches import has_branch_for, in_branch
from relcon.matrix.calls import paths_meant
from relcon.matrix.editing.companions import commands_of, missing_files, spellings_in_path
from relcon.matrix.editing.respelling import has_other_version, word_around
from relcon.matrix.leftovers.history import built_toolkits
from relcon.matrix.leftovers.mentions import (
    Mention,
    mentions,
    mentions_in_code,
    mentions_in_unread_pipelines,
)
from relcon.matrix.row import Matrix, Row, Unread
from relcon.matrix.wheels import unsuited_pins

_CHECKSUM = re.compile(r"(?i)(?:sha\d*|md5|checksum|hash)\W{1,4}[\da-f]{32,}")
_BEFORE_AN_ITEM = re.compile(r"""(?:[^#]*[\[(,="']|\s*-?)\s*(?:cu)?|[^#]*\d """)
_NUMBERED_PATH = re.compile(r"(?<![\w./-])(?=[\w./-]*\d)[\w./-]+")
_COMMENT_OR_OUTPUT = re.compile(r"(^|\s)#|(>|\s-o|--output)\W*$")
_CI_DATA = re.compile(r"(^|/)\.?(github|ci)/.*\.(json|ya?ml)$")


def still_listed(unread: Iterable[Unread], toolkit: Version) -> Iterator[Text]:
    """Yield the places where the input of a computed matrix seems to list a toolkit."""
    for text in dict.fromkeys(text for one in unread for text in one.inputs):
        for found in spellings(text, toolkit):
            if _BEFORE_AN_ITEM.fullmatch(before(found)) and not in_branch(text.source, found.start):
                yield found


def in_unread_pipelines(matrix: Matrix, old: Version, new: Version | None) -> Iterator[Omission]:
    """Yield the pipelines with no reader, such as CircleCI's, that name only the old toolkit."""
    for one in mentions_in_unread_pipelines(matrix.skipped, old):
        if not (new and mentions_in_code(one.source, new)):
            message = f"This pipeline names CUDA {old}, and relcon cannot edit it."
            yield Omission(one.path, one.line, message, "Make the same change here by hand.")


def missing_releases(
    tree: Worktree, models: Sequence[Row], rows: Sequence[Row]
) -> Iterator[Omission]:
    """Yield the scripts that list patch releases of the toolkit, but not the rows' new one."""
    olds = {row.cuda for row in models if row.cuda and row.cuda.count(".") == 2}
    news = {row.cuda: row.toolkit for row in rows if row.cuda and row.cuda.count(".") == 2}
    scripts = {text.source for text in commands_of(tree, rows)} - {row.source for row in rows}
    for script in sorted(scripts, key=lambda script: script.path):
        for new, toolkit in news.items():
            if toolkit and new not in script.text and any(old in script.text for old in olds):
                found = (s for one in mentions_in_code(script, toolkit) for s in one.spellings)
                if known := next((one for one in found if one.text.count(".") == 2), None):
                    message = f"This build knows CUDA {known.text}, but not {new}."
                    yield Omission(script.path, known.line, message, f"Add what {new} needs.")


def broken_paths(edited: Worktree, edit: FileEdit) -> Iterator[Omission]:
    """Yield each place where an edit changed a number in a path, and no file has the new path."""
    old, new = (Source(edit.path, content or b"") for content in (edit.before, edit.after))
    known = dict.fromkeys(_NUMBERED_PATH.findall(old.text))
    models = {
        re.sub(r"\d+", "0", word): path
        for word in known
        for path in paths_meant(edited, word, edit.path)
    }
    for word in map(Text.at(new).group, _NUMBERED_PATH.finditer(new.text)):
        model = word.text not in known and models.get(re.sub(r"\d+", "0", word.text))
        is_read = model and not _COMMENT_OR_OUTPUT.search(before(word))
        if is_read and not any(paths_meant(edited, word.text, edit.path)):
            message = f"This now names {basename(word.text)}, which is not in the project."
            yield Omission(word.path, word.line, message, f"Add it, after the model of {model}.")


@dataclass(frozen=True)
class NewToolkit:
    """A toolkit that an edit gave to `rows`, by copying or changing `models`, which had `old`."""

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
        found = [*self._unknown_values(), *self.old_pins()]
        for file in missing_files(self.tree, self.old, self.new, self._commands):
            message = f"CUDA {self.old} has this file, and {self.new} has none."
            fix, is_doubtful = f"Add {file.path}.", not file.command
            found.append(Omission(file.model.path, 1, message, fix, is_doubtful))
        yield from found
        reported = {omission.path for omission in found}
        for omission in self.files_lacking_it():
            if not (omission.is_doubtful and omission.path in reported):
                yield omission

    def _unknown_values(self) -> Iterator[Omission]:
        """Yield the installers' names and the checksums that are still the old toolkit's."""
        fix = f"Look up the right one for CUDA {self.new}."
        own = (text for row in self.rows for text in _own_text(row))
        for text in (*own, *map(Text.at, self.copies)):
            for splice in respellings(text, self.old, self.new):
                old = Text.at(text.source, splice.start, splice.end)
                if has_other_version(old) and not in_branch(old.source, old.start):
                    word = basename(word_around(old))
                    message = f"relcon cannot know what {word} is for CUDA {self.new}."
                    yield Omission(old.path, old.line, message, fix)
            for match in _CHECKSUM.finditer(text.text):
                if "cuda" in text.text[max(match.start() - 300, 0) :][:300].lower():
                    message = f"This checksum may still be that of a file of CUDA {self.old}."
                    yield Omission(text.path, text.group(match).line, message, fix)

    def old_pins(self) -> Iterator[Omission]:
        """Yield the pins of NVIDIA's wheels that the rows kept, and that cannot suit them."""
        if pins := unsuited_pins(self.facts, self.models, self.rows, self.new):
            named = ", ".join(dict.fromkeys(pin.text for pin in pins))
            yield Omission(
                pins[0].path,
                pins[0].line,
                f"The rows of CUDA {self.new} keep pins that were made for {self.old}: {named}.",
                "Give each a version for that toolkit; `pip index versions NAME` lists them.",
            )

    def files_lacking_it(self) -> Iterator[Omission]:
        """Yield the files that name the old toolkit and not the new."""
        by_source: dict[Source, list[Mention]] = {}
        for one in mentions(self.tree, self.old):
            if not (
                one.in_comment or one.source.generated or spellings_in_path(one.path, self.old)
            ):
                by_source.setdefault(one.source, []).append(one)
        is_kept = self.old in built_toolkits(self.matrix.rows)
        for source, found in by_source.items():
            if choice := self._missing_choice(source, found, is_kept):
                message = f"This build chooses by toolkit, and knows {self.old} but not {self.new}."
                fix = f"Add what CUDA {self.new} needs, after the model of {self.old}."
                yield Omission(source.path, choice.line, message, fix)
            elif mentions_in_code(source, self.new):
                continue
            elif self._may_feed_a_matrix(source.path):
                message = f"A matrix that relcon cannot read may take CUDA {self.old} from here."
                yield Omission(source.path, found[0].line, message, "Make the same change by hand.")
            elif is_kept:
                message = f"This names CUDA {self.old}, and not {self.new}."
                yield Omission(source.path, found[0].line, message, "See if it should.", True)

    def _may_feed_a_matrix(self, path: str) -> bool:
        """Tell whether a file is data for CI that gave no rows, while some matrix is unread."""
        is_data = _CI_DATA.search(path) and not is_workflow(path)
        is_unread = any(not one.pipeline for one in self.matrix.skipped)
        return bool(is_unread and is_data) and path not in self._files_with_rows

    def _missing_choice(
        self, source: Source, found: list[Mention], is_kept: bool
    ) -> Mention | None:
        """Return where a file that the rows run supports the old toolkit and not the new."""
        if all(text.path != source.path for text in self._commands):
            return None

        def choices(named: Iterable[Mention]) -> list[Mention]:
            """In a file with rows, only a branch chooses by toolkit."""
            return [m for m in named if source.path not in self._files_with_rows or m.in_branch]

        if not (found := choices(found)) or choices(mentions_in_code(source, self.new)):
            return None
        others = set(known_releases(self.facts)) - {self.old, self.new}
        knows_others = any(choices(mentions_in_code(source, other)) for other in others)
        is_left_behind = not is_kept and not all(mention.in_branch for mention in found)
        is_missing = knows_others or is_left_behind
        return found[0] if is_missing and not has_branch_for(source, self.new, self.old) else None

    @cached_property
    def _files_with_rows(self) -> set[str]:
        return {row.path for row in self.matrix.rows}

    @cached_property
    def _commands(self) -> list[Text]:
        return commands_of(self.tree, self.rows)


def _own_text(row: Row) -> Iterator[Text]:
    spans = [(item.start, item.end) for item in row.layout.entries]
    yield from (Text.at(row.source, *span) for span in (*spans, *row.layout.spans))
    yield from [row.columns.cuda] if row.columns.cuda else []
