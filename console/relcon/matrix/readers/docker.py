"""Rows from a Dockerfile's arguments and image tags."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from relcon.buildfiles.editing.sequences import Span
from relcon.buildfiles.languages.docker import is_dockerfile, values_by_stage
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.columns import cuda_cell, read_columns, toolkit_of
from relcon.matrix.row import Row, RowLayout
from relcon.matrix.values import Values

FILES = ("*ockerfile*", "*ontainerfile*", "*.docker")
WORDS = ("cu",)


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Row]:
    """Yield a row for each toolkit that the stages use in a build with no arguments."""
    if not is_dockerfile(source.path):
        return
    for toolkit, values in stages_by_toolkit(source, {}).items():
        columns = replace(read_columns(facts, values), runner=None)
        assert columns.cuda
        name, layout = source.path.split("/")[-1], RowLayout(spans=tuple(_spans(source, toolkit)))
        jobs = (Text.at(source),)
        yield Row(source, columns.cuda.start, name, "docker", values, columns, layout, jobs=jobs)


def stages_by_toolkit(source: Source, arguments: Values) -> dict[str, Values]:
    """Return the values of the stages that use each toolkit, given these build arguments."""
    merged: dict[str, Values] = {}
    _, *stages = values_by_stage(Text.at(source), arguments).values()
    for values in stages:
        if cuda := cuda_cell(values):
            merged[toolkit_of(cuda)] = values | merged.get(toolkit_of(cuda), {})
    return merged


def _spans(source: Source, toolkit: str) -> Iterator[Span]:
    """Yield the whole file but for the stages of other toolkits."""
    _, *stages = found = values_by_stage(Text.at(source))
    starts = [stage.instructions[0].start for stage in stages]
    bounds = pairwise([0, *starts, len(source.text)])
    for span, values in zip(bounds, [{}, *map(found.__getitem__, stages)], strict=True):
        if not (cuda := cuda_cell(values)) or toolkit_of(cuda) == toolkit:
            yield span
