"""Rows from a GitHub Actions workflow: matrices, plain jobs and calls of reusable workflows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from relcon.buildfiles import yaml
from relcon.buildfiles.sequences import items_of
from relcon.buildfiles.source import Source, Unparsable, is_workflow
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.gpu.words import names_other_backend
from relcon.matrix.actions.computed import inputs_of
from relcon.matrix.actions.publishing import ships
from relcon.matrix.actions.workflow import Workflow
from relcon.matrix.calls import files_reached
from relcon.matrix.columns import Columns, cuda_cell, leaves_cuda_out, read_columns, words_of
from relcon.matrix.grid import Combination, Grid
from relcon.matrix.literals import json_at
from relcon.matrix.row import (
    MAX_ROWS,
    Feed,
    Job,
    PipelineJob,
    Row,
    RowKind,
    RowLayout,
    Unread,
    Upload,
)
from relcon.matrix.values import Values, context, flattened, rendered, text_at

FILES = ("*.yml", "*.yaml")
WORDS = ("jobs", "template")

_JOBS = re.compile(r"""^\s*["']?jobs["']?\s*:""", re.MULTILINE)
_ABOUT_CUDA = re.compile(r"(?i)cuda|toolkit")
_FEEDER = re.compile(r"(?i)(?:^\$\{\{\s*|fromjson\()needs\.([\w-]+)\.outputs")


def read(
    facts: Facts, tree: Worktree, source: Source
) -> Iterator[Row | Unread | Feed | PipelineJob]:
    for root in yaml.documents(source) if _JOBS.search(source.text) else ():
        if isinstance(root.get("jobs"), yaml.Mapping):
            workflow = Workflow(tree, source, root)
            yield from _rows([_JobReader(facts, workflow, name) for name in workflow.jobs])


def _rows(jobs: list["_JobReader"]) -> Iterator[Row | Unread | Feed | PipelineJob]:
    """Yield the rows that name a toolkit or a GPU. A test has the toolkit of its build."""
    _check_size(jobs)
    drafts = {job.name: list(job.rows()) for job in jobs}
    for job in jobs:
        needs = job.workflow.needs(job.name)
        builds = [row for need in needs for row in drafts.get(need, []) if row.cuda]
        built = builds[0].columns.cuda if len({build.cuda for build in builds}) == 1 else None
        for row in drafts[job.name]:
            if row.cuda:
                yield row
            elif row.asks_for_gpu:
                yield replace(row, columns=replace(row.columns, cuda=built))
        yield PipelineJob(job.texts[0], partial(ships, job.workflow, job.name))
        yield from job.computed()
        if not (job.grid.computed or any(row.cuda for row in drafts[job.name])):
            yield from job.scripts()


def _check_size(jobs: list["_JobReader"]) -> None:
    rows = nodes = 0
    for job in jobs:
        if (rows := rows + job.grid.size) > MAX_ROWS:
            problem = f"its matrices expand to more than {MAX_ROWS:,} rows"
            raise Unparsable(job.source, job.node.start, problem)
        if (nodes := nodes + job.expanded_nodes()) > yaml.MAX_NODES:
            problem = f"its rows expand to more than {yaml.MAX_NODES:,} nodes"
            raise Unparsable(job.source, job.node.start, problem)


@dataclass(frozen=True, eq=False)
class _JobReader:
    facts: Facts
    workflow: Workflow
    name: str

    @property
    def source(self) -> Source:
        return self.workflow.source

    @property
    def node(self) -> yaml.Node:
        return self.workflow.jobs[self.name]

    @cached_property
    def grid(self) -> Grid:
        own = Grid(self.source, self.node.get("strategy", "matrix"))
        return own if own.node else self._passed or own

    def expanded_nodes(self) -> int:
        shared = [self.workflow.root.get("env"), self._callee.root if self._callee else None]
        shared += [node for key, node in self.node.fields.items() if key != "strategy"]
        each = ((*shared, *one.fields.values()) for one in self.grid.combinations)
        return sum(node.size for nodes in each for node in nodes if node)

    def rows(self) -> Iterator[Row]:
        """Yield a row for each combination, except those that do without the job's toolkit."""
        matrices = {one: one.values() for one in self.grid.combinations}
        for combination, matrix in matrices.items():
            row = self._row(combination, matrix)
            cuda = row.columns.cuda
            of_job = cuda and not combination.spells(cuda.start)
            on_mac = "macos" in (row.runner or "").lower()
            if not (of_job and (on_mac or leaves_cuda_out(matrix, matrices.values()))):
                yield row

    def scripts(self) -> Iterator[Feed]:
        """Yield the files that the job runs, any of which may install a toolkit."""
        if not self.node.get("uses"):
            for file in files_reached(self.workflow.tree, self.texts):
                if "cuda" in file.text.lower():
                    yield Feed(Text.at(file), self.texts, self._ships, installs=True)

    def computed(self) -> Iterator[Feed | Unread]:
        """Yield what goes into a computed matrix, and what to report if that shows no rows."""
        if self._passed and self._passed is not self.grid:
            problem = f"relcon does not expand the list that the matrix of {self.name} passes on"
            yield Unread.at(self.source, self.node.start, problem)
        parts = {"": self.grid.node, **self.grid.fields, **self._computed_inputs}
        parts = {key: node for key, node in parts.items() if isinstance(node, yaml.Scalar)}
        written = " ".join(getattr(node, "value", "") for node in parts.values())
        if not parts or (
            "needs." not in written and "inputs." in written and self.workflow.callers
        ):
            return  # Its callers report what they pass.
        inputs = [
            (key, text) for key, node in parts.items() for text in inputs_of(self.workflow, node)
        ]
        # Where not even the keys are written down, any may be the toolkit's.
        is_opaque = "" in parts or self._computed_inputs
        unread = None
        if _ABOUT_CUDA.search(self.source.text if is_opaque else self.texts[0].text):
            problem = f"the matrix of {self.name} is computed when the workflow runs"
            feeders = [self.workflow.jobs.get(name) for name in _FEEDER.findall(written)]
            unread = replace(
                Unread.at(self.source, self.node.start, problem),
                from_elsewhere=any("@" in text_at(job, "uses") for job in feeders or [self.node]),
                inputs=tuple(text for _, text in inputs),
            )
            yield unread
        scripts = " ".join(text.text for _, text in inputs if is_workflow(text.path))
        for key, text in inputs:
            axis = key if key in self.grid.fields and key != "include" else ""
            if key != "exclude":
                yield Feed(text, self.texts, self._ships, False, axis, scripts, unread)

    @cached_property
    def texts(self) -> tuple[Text, ...]:
        return (Text.at(self.source, self._job.entry.start, self._job.entry.end),)

    @property
    def _ships(self) -> bool | None:
        return ships(self.workflow, self.name)

    @cached_property
    def _job(self) -> Job:
        computed = self.grid.computed or bool(self._computed_inputs)
        return replace(self.workflow.layouts[self.name], computed=computed)

    @cached_property
    def _callee(self) -> Workflow | None:
        return self.workflow.callee(self.node)

    @cached_property
    def _passed(self) -> Grid | None:
        """A matrix with a toolkit, or one axis, that a call passes as JSON in a string."""
        given = self.node.get("with")
        for key, value in given.pairs if isinstance(given, yaml.Mapping) else ():
            text = flattened(self.source, value).get("")
            node = json_at(text) if text and text.literal and text.text[:1] in ("[", "{") else None
            if isinstance(node, yaml.Sequence):
                node = yaml.Mapping(start=key.start, end=node.end, pairs=((key, node),), flow=True)
            axes = node.fields.values() if node else ()
            is_grid = all(isinstance(axis, yaml.Sequence) for axis in axes)
            if is_grid and cuda_cell(flattened(self.source, node)):
                return Grid(self.source, node, passed_as=key.value)
        return None

    @cached_property
    def _computed_inputs(self) -> dict[str, yaml.Node]:
        """A matrix that it passes on from another job, or a filter for its callee's own."""
        given = self.node.get("with")
        return {
            key: node
            for key, node in (given.fields.items() if given else ())
            if "matrix" in words_of(key)
            if "filter" in words_of(key) or _FEEDER.match(text_at(given, key))
        }

    def _row(self, combination: Combination, matrix: Values) -> Row:
        # Only its callers know the inputs of a workflow that cannot start by itself.
        steps = self.workflow.steps(self.node, matrix, self.workflow.defaults("workflow_dispatch"))
        own = {
            key: cell
            for key, cell in self.workflow.values(steps).items()
            if key != self.grid.passed_as
            if not (self._callee and self._callee.only_compares(key))
        }
        own |= steps.matrix if self.grid.passed_as else {}
        own |= {"job": self._job.id} if self._job.id else {}
        columns = self._columns(own)
        uploads = tuple(Upload(name, text_at(self.node, "if")) for name in steps.uploads())
        given = {key.rpartition(".")[2]: cell for key, cell in own.items() if ".arg." in key}
        variables = given | dict(steps.variables)
        if self.node.get("uses"):
            passed = flattened(self.source, self.node.get("with"))
            defaults = self._callee.defaults("workflow_call") if self._callee else {}
            variables |= context("inputs", defaults | rendered(passed, steps.variables))
        shipped = self._ships if columns.cuda or columns.gpu else None
        row = partial(
            Row, self.source, uploads=uploads, variables=variables, jobs=self.texts, ships=shipped
        )
        if not combination.fields:
            kind: RowKind = "call" if self.node.get("uses") else "job"
            start, layout = self._job.entry.start, self._as_job(columns)
            return row(start, self.name, kind, own, columns, layout)
        layout = self._in_grid(combination, columns)
        varying = (cell for cell in (columns.cuda, columns.runner) if cell in matrix.values())
        start = next(one.start for one in (*layout.entries, *varying, self._job.entry) if one)
        title = f"{self.name} ({combination.title})".removesuffix(" ()")
        return row(start, title, "matrix", own, columns, layout)

    def _columns(self, own: Values) -> Columns:
        columns, callee = read_columns(self.facts, own, {}), self._callee
        cuda = columns.cuda
        if callee and not cuda and not names_other_backend(self._job.entry.text()):
            defaults = callee.defaults("workflow_call")
            used = (key for key in defaults if key not in own and not callee.only_compares(key))
            cuda = cuda_cell({key: defaults[key] for key in used})
        if cuda or columns.gpu:
            inherited = callee.called_with(own) if callee else self.workflow.image(own)
            columns = read_columns(self.facts, own, inherited) if inherited else columns
        return replace(columns, cuda=cuda)

    def _as_job(self, columns: Columns) -> RowLayout:
        slots = items_of(self.source, self.node.get("with"))
        return RowLayout(
            entries=(self._job.entry,) if self._job.decides(columns.cuda) else (),
            job=self._job,
            slot=slots[-1] if slots else None,
            keys=self.workflow.input_names(self.node),
        )

    def _in_grid(self, combination: Combination, columns: Columns) -> RowLayout:
        takes_keys = not combination.chosen and not self.grid.passed_as
        slots = items_of(self.source, combination.included[0]) if takes_keys else []
        used = re.findall(r"matrix\.([\w-]+)(?![\w.-])", self._job.entry.text())
        return RowLayout(
            entries=self.grid.entries(combination, columns.cuda),
            job=self._job,
            combination=combination,
            slot=slots[-1] if slots else None,
            keys=tuple(dict.fromkeys([*used, *self.grid.keys])),
        )
