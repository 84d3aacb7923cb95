"""What changes along with some rows: defaults, options of inputs, other mentions, and files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from packaging.version import Version

from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.versions import respelled, spellings
from relcon.buildfiles.worktree import Worktree
from relcon.changes import FileEdit, Splice, spliced
from relcon.gpu.facts import Facts
from relcon.gpu.toolkits import known_releases
from relcon.matrix.branches import in_branch
from relcon.matrix.calls import files_reached
from relcon.matrix.choices import new_options, updated_options
from relcon.matrix.editing.respelling import respell_toolkit
from relcon.matrix.leftovers.mentions import mentions_in_code
from relcon.matrix.row import Row
from relcon.matrix.values import quoted_if_needed

Splices = Iterator[tuple[Source, list[Splice]]]

_READS_A_FILE = re.compile(r"\b(bash|sh|source|call|pwsh|python3?|file|f)\b")


@dataclass(frozen=True)
class MissingFile:
    """A file such as `cuda130.bat`, which the old toolkit has and the new one lacks."""

    path: str
    model: Source
    """The old toolkit's file."""
    command: str
    """The command that picks the file by a variable, up to that variable. Empty if none does."""


@dataclass(frozen=True)
class Companions:
    facts: Facts
    tree: Worktree
    all_rows: Sequence[Row]
    rows: Sequence[Row]
    new: Version | None
    """The toolkit that the rows get. None if they get none."""

    def defaults(self, refused: Collection[Row]) -> Splices:
        """Change a default in another file, if every row that takes it was refused for that."""
        takers = defaultdict[Text | None, list[Row]](list)
        for row in self.all_rows:
            takers[row.columns.cuda].append(row)
        for cuda, rows in takers.items():
            if not (self.new and cuda and all(r in refused and r.path != cuda.path for r in rows)):
                continue
            if cuda.literal and not in_branch(cuda.source, cuda.start):
                splice = quoted_if_needed(cuda.source, respelled(cuda, self.new))
                yield cuda.source, [splice, *new_options(cuda.source, [splice])]

    def options(self) -> Splices:
        """When all rows of a toolkit are copied or removed, do the same to the inputs' options."""
        if old := self._whole_toolkit:
            for source in self.tree.search(["options:", "values:"], ["*.yml", "*.yaml"]):
                if source.may_drive_builds and source.has_build_path:
                    yield source, list(updated_options(source, old, self.new))

    def mentions(self) -> Splices:
        """When all rows of a toolkit move, respell it in their files and in those that they run."""
        if not ((old := self._whole_toolkit) and (new := self.new)):
            return
        others = set(known_releases(self.facts)) - {old}
        kept = self.models | {row.source for row in self._other_rows if row.toolkit == old}
        for source in dict.fromkeys(text.source for text in self._commands):
            if source in kept or source.generated or not (found := mentions_in_code(source, old)):
                continue
            # A script that names several toolkits supports each of them, so it stays as it is.
            has_rows = any(row.source == source for row in self.rows)
            if has_rows or not any(mentions_in_code(source, other) for other in others):
                for mention in found:
                    if not (mention.is_option or mention.also_names(new)):
                        yield source, respell_toolkit(self.facts, mention.whole_line, old, new)

    def files(self) -> Iterator[FileEdit]:
        """Copy each file that the rows pick by their toolkit, if the new toolkit has none."""
        if (old := self._newest) and (new := self.new):
            for file in self._to_copy:
                splices = respell_toolkit(self.facts, Text.at(file.model), old, new)
                yield FileEdit(file.path, None, file.model.edited(splices).after)

    @cached_property
    def models(self) -> set[Source]:
        """The files that are copied for the new toolkit, and so stay as they are."""
        return {file.model for file in self._to_copy}

    @cached_property
    def _to_copy(self) -> list[MissingFile]:
        """The missing files that a program reads. A copy is not executable, so others are left."""
        if not (self._newest and self.new):
            return []
        found = missing_files(self.tree, self._newest, self.new, self._commands)
        return [file for file in found if _READS_A_FILE.search(file.command)]

    @cached_property
    def _commands(self) -> list[Text]:
        return commands_of(self.tree, self.rows)

    @cached_property
    def _other_rows(self) -> set[Row]:
        return set(self.all_rows) - set(self.rows)

    @cached_property
    def _newest(self) -> Version | None:
        return max((row.toolkit for row in self.rows if row.toolkit), default=None)

    @cached_property
    def other_toolkits(self) -> set[Version | None]:
        """The toolkits that the rows outside the edit build."""
        return {row.toolkit for row in self._other_rows if row.is_build and not row.generated}

    @property
    def _whole_toolkit(self) -> Version | None:
        """The rows' toolkit, if they have just one and no other row builds it."""
        is_one = all(row.toolkit in (None, self._newest) for row in self.rows)
        return self._newest if is_one and self._newest not in self.other_toolkits else None


def commands_of(tree: Worktree, rows: Sequence[Row]) -> list[Text]:
    """Return the rows' jobs, their own files, and the files that the jobs run."""
    jobs = list(dict.fromkeys(job for row in rows for job in row.jobs))
    files = dict.fromkeys([*(row.source for row in rows), *files_reached(tree, jobs)])
    return [*jobs, *map(Text.at, files)]


def spellings_in_path(path: str, toolkit: Version) -> list[Text]:
    return list(spellings(Text.at(Source(path, path.encode())), toolkit))


def missing_files(
    tree: Worktree, old: Version, new: Version, commands: Sequence[Text]
) -> Iterator[MissingFile]:
    """Yield each build file that is named for the old toolkit and has no twin for the new one."""
    paths = {*tree.files.searchable, *tree.files.others, *tree.overlay}
    for path in sorted(path for path in paths if str(old.major) in path):
        found = spellings_in_path(path, old)
        renamed = spliced(path, (respelled(spelling, new) for spelling in found))
        model = tree.read(path) if renamed not in paths and not tree.is_excluded(path) else None
        if model and model.may_drive_builds and not model.problem:
            # As in `scripts/cuda${VERSION}.sh`, where the variable may hold the `cuda` too.
            *_, folder, lead = f"/{path[: found[0].start]}".split("/")
            stem = re.escape(re.sub(r"cu(da)?[-_]?$", "", lead)) or rf"{re.escape(folder)}[/\\]"
            picks = re.compile(rf"^.*{stem}(cu(da)?[-_]?)?[$%]", re.MULTILINE)
            picking = (match[0] for text in commands if (match := picks.search(text.text)))
            yield MissingFile(renamed, model, next(picking, ""))
