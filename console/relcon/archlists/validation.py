"""The tests by which a build file itself turns a list down, as one against an allow-list does."""

from dataclasses import dataclass
from itertools import product

from relcon.archlists.model import ArchList, ListEntry
from relcon.archlists.programs import program_of
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.values import Text, Value, texts_in


@dataclass(frozen=True)
class BuildStop:
    at: Text
    """The statement that stops the build."""
    entries: tuple[ListEntry, ...]
    """Those that the test before it was looking at."""


def build_stop(arch_list: ArchList, build: Environment) -> BuildStop | None:
    """Return where the file stops a build over the list's entries, if no path gets past that."""
    program = program_of(arch_list)
    for trace, (check, tested) in product(program.stopped_paths(build), program.checks.items()):
        if trace.failure is check.statement and (
            entries := _entries_in(tuple(map(trace.reads.get, tested)), arch_list)
        ):
            return BuildStop(check.statement.at, entries)
    return None


def _overlap(one: Text, other: Text) -> bool:
    return one.path == other.path and one.start < other.end and other.start < one.end


def _entries_in(value: Value, arch_list: ArchList) -> tuple[ListEntry, ...]:
    pieces = [piece for text in texts_in(value) for piece in text.pieces if piece.text]
    entries = (entry for site in arch_list.sites if site.role != "subset" for entry in site.entries)
    return tuple(entry for entry in entries if any(_overlap(piece, entry.at) for piece in pieces))
