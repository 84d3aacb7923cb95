"""What package indexes accept."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relcon.config.records import Record, Size
from relcon.errors import unknown_name
from relcon.gpu.facts import Facts
from relcon.text import listing


class Index(Record):
    suffixes: tuple[str, ...]
    limit: Size
    most_expansion: int | None = None
    """How many times its own size an archive may unpack to, once that passes `expansion_above`."""
    expansion_above: Size | None = None
    platforms: str = ".*"
    """A regular expression for the platform tags that the index accepts."""
    public_only: bool = False
    """The index refuses local versions, such as `1.0+cu128`, and requirements by URL."""

    def is_zip_bomb(self, size: int, expanded: int) -> bool:
        if not self.most_expansion:
            return False
        return expanded > max(self.most_expansion * size, self.expansion_above or 0)


@dataclass(frozen=True)
class Rejection:
    index: str
    what: str
    """What it refuses, such as `the platform tag linux_x86_64`."""
    fix: str

    def __str__(self) -> str:
        return f"{self.index} will refuse {self.what}"


def indexes_for(facts: Facts, file_name: str) -> Iterator[tuple[str, Index]]:
    """Yield each index that accepts this type of file, with its name."""
    indexes = facts.table("indexes", Index).items()
    return ((name, index) for name, index in indexes if file_name.endswith(index.suffixes))


def find_index(facts: Facts, name: str) -> str:
    """Return an index's name as the table spells it."""
    names = facts.table("indexes", Index)
    if known := next((one for one in names if one.lower() == name.lower()), None):
        return known
    raise unknown_name("index", name, names)


def refusals(
    facts: Facts, file_name: str, size: int, expanded_size: int, requires: Sequence[str] = ()
) -> Iterator[Rejection]:
    """Yield each reason, other than its size limit, for which an index would refuse the file."""
    fields = file_name.removesuffix(".whl").split("-")
    version, platforms = (fields[1], fields[-1].split(".")) if len(fields) >= 5 else ("", [])
    for name, index in indexes_for(facts, file_name):
        if tags := [tag for tag in platforms if not re.fullmatch(index.platforms, tag)]:
            fix = "Give the wheel a manylinux tag with `auditwheel repair`."
            yield Rejection(name, f"the platform tag {listing(tags)}", fix)
        if index.public_only and "+" in version:
            fix = "Drop the part from + on, and name the toolkit in the project, as NAME-cu12."
            yield Rejection(name, f"the local version {version}", fix)
        if index.public_only and (urls := [r for r in requires if "@" in r.partition(";")[0]]):
            fix = "Require a release from the index instead."
            yield Rejection(name, f"a requirement by URL: {listing(urls, most=2)}", fix)
        if index.is_zip_bomb(size, expanded_size):
            ratio, most = expanded_size // size, index.most_expansion
            what = f"it as a zip bomb: it unpacks to {ratio} times its size, and {most} is the most"
            fix = "Rebuild or shrink it, so that it holds fewer zeros, or store a member unpacked."
            yield Rejection(name, what, fix)
