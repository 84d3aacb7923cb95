"""Where build files name a library, and under which conditions."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from posixpath import dirname

from packaging.version import Version

from relcon.buildfiles.environment import Environment
from relcon.buildfiles.flow import Flow, Place
from relcon.buildfiles.languages import statements_of
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.syntax import Block, Constant, If, pinned
from relcon.buildfiles.values import Text, texts_in
from relcon.buildfiles.versions import toolkit_in, toolkit_named_by
from relcon.buildfiles.worktree import Worktree
from relcon.changes import Change, Splice

_NOT_A_BUILD = re.compile(r"(^|/)(tests?|docs?)/|(^|/)relcon\.toml$")
_LINKS = re.compile(r"(-l:?|CUDA::|/lib)$|link_libraries\s*\([^()]*$", re.IGNORECASE)


@dataclass(frozen=True)
class LibraryUse:
    name: Text
    place: Place

    @property
    def text(self) -> str:
        """The line that names the library."""
        return self.name.source.text.split("\n")[self.name.line - 1].strip()[:160]

    @property
    def links(self) -> bool:
        """Whether a missing library stops the build here. A search for one does not."""
        start = self.name.start
        if self.name.path.endswith(".py") and ".so." in self.name.text:
            return False  # Python loads a library by its soname, and often only if it is there.
        return bool(_LINKS.search(self.name.source.text, max(start - 500, 0), start))

    def applies_to(self, toolkit: Version) -> bool | None:
        """Tell whether a build with this toolkit uses it. None if that depends on more."""
        if any(self.name.text in guard.at.text for guard in self.place.guards):
            return False  # It is used only if it is there.
        return self.place.runs(Environment(toolkit))

    def renamed(self, name: str) -> Change:
        edit = self.name.source.edited([Splice(self.name.start, self.name.end, name)])
        return Change(f"Use {name} in place of {self.name.text}", (edit,))


def uses(tree: Worktree, names: list[str]) -> Iterator[LibraryUse]:
    """Yield the uses in statements. Comments, messages and headers of that name do not count."""
    pattern = re.compile(
        rf"(?:(?<=\blib)|(?<=-l)|(?<!\w))({'|'.join(map(re.escape, names))})(?!\w|\.h|\.dll)"
    )
    for source in tree.search(names):
        if not source.vendored and not _NOT_A_BUILD.search(source.path):
            found = {
                (name := text.group(match)).start: LibraryUse(name, place)
                for place, text in _strings(source)
                for match in pattern.finditer(text.text)
            }
            yield from (found[start] for start in sorted(found))


def _strings(source: Source) -> Iterator[tuple[Place, Text]]:
    whole = Text.at(source)
    with suppress(Unparsable):
        toolkit = toolkit_named_by(source) or toolkit_in(dirname(source.path))
        program = Block(whole, pinned(whole, toolkit, statements_of(source)))
        for place in (one for one in Flow(program).places if not isinstance(one.statement, If)):
            for node in (node for node in place.nodes if isinstance(node, Constant)):
                yield from ((place, text) for text in texts_in(node.value))
