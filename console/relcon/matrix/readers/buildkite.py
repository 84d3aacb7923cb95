"""Rows from a Buildkite pipeline: one for each command step that names a toolkit."""

import re
from collections.abc import Iterator

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import items_of
from relcon.buildfiles.source import Source
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.columns import SCRIPT, read_columns
from relcon.matrix.row import PipelineJob, Row, RowLayout, Unread
from relcon.matrix.values import Values, flattened, items_in, text_at

FILES = ("*buildkite*.yml", "*buildkite*.yaml")
WORDS = ("cu",)

_SETTING = re.compile(r"""(?<![\w-])([A-Za-z]\w+)=\\?["']?([\w.:/*+-]+)""")


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Row | Unread | PipelineJob]:
    for root in yaml.documents(source):
        yield from _rows(facts, source, root)


def _rows(facts: Facts, source: Source, group: yaml.Node) -> Iterator[Row | Unread | PipelineJob]:
    steps = group.get("steps")
    for step, entry in zip(items_in(steps), items_of(source, steps), strict=False):
        yield from _rows(facts, source, step)
        if not (commands := step.get("commands") or step.get("command")):
            continue
        job = Text.at(source, step.start, step.end)
        yield PipelineJob(job, lambda: None)
        values = _values(source, step, commands)
        columns = read_columns(facts, values)
        if columns.cuda:
            name = text_at(step, "label") or text_at(step, "key") or "step"
            # relcon does not follow `depends_on`, so a step with a key is not copied or removed.
            key = step.get("key") or step.get("id")
            around_key = ((entry.start, key.start), (key.end, entry.end)) if key else ()
            layout = RowLayout(() if key else (entry,), spans=around_key)
            yield Row(source, step.start, name, "step", values, columns, layout, (), values, (job,))
        elif step.get("matrix") and "cuda" in entry.text().lower():
            problem = "relcon does not expand the matrix of a Buildkite step"
            yield Unread.at(source, step.start, problem)


def _values(source: Source, step: yaml.Node, commands: yaml.Node) -> Values:
    """Return the step's variables and queue, and each `NAME=VALUE` of its commands."""
    values = flattened(source, step.get("env")) | flattened(source, step.get("image"), "image")
    values |= flattened(source, step.get("agents", "queue"), "runner")
    for number, command in enumerate(flattened(source, commands).values()):
        values[f"{number}.{SCRIPT}"] = command
        for setting in _SETTING.finditer(command.text):
            values.setdefault(setting[1], command.slice(*setting.span(2)))
    return values
