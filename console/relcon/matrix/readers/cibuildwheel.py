"""Rows from cibuildwheel's settings: the toolkit that a hook installs, or that an image has."""

import re
from collections.abc import Iterator

from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.calls import files_reached
from relcon.matrix.columns import SCRIPT, read_columns
from relcon.matrix.row import Feed, Row, RowLayout

FILES = ("*.toml",)
WORDS = ("cibuildwheel",)

_SETTING = re.compile(
    r'^(before-(?:all|build)|\w+-\w+-image) *= *("""(?s:.*?)"""|\[(?s:.*?)\] *\r?$|.*)',
    re.MULTILINE,
)


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Row | Feed]:
    whole = Text.at(source)
    values = {
        f"{match.start()}.{'image' if 'image' in match[1] else SCRIPT}": whole.group(match, 2)
        for match in _SETTING.finditer(source.text)
    }
    if cuda := (columns := read_columns(facts, values)).cuda:
        layout = RowLayout(spans=((0, whole.end),))
        name, jobs = "cibuildwheel", (whole,)
        yield Row(source, cuda.start, name, "script", values, columns, layout, jobs=jobs)
    else:
        for script in files_reached(tree, values.values()):
            yield Feed(Text.at(script), (whole,), installs=True)
