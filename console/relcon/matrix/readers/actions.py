"""Rows from a GitHub Actions workflow: matrices, plain jobs and calls of reusable workflows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from relcon.buildfiles import yaml
from relcon.buildfiles.source import Source, Unparsable, is_workflow
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.gpu.words import names_other_backend
from relcon.matrix.actions.computed import inputs_of
from relcon.matrix.actions.job_run import JobRun
from relcon.matrix.actions.publishing import ships
from relcon.matrix.actions.workflow import Workflow
from relcon.matrix.calls import files_reached
from relcon.matrix.columns import Columns, cuda_cell, leaves_cuda_out, read_columns, words_of
from relcon.matrix.grid import Combination, Grid
from relcon.matrix.literals import json_at
from relcon.matrix.row import MAX_ROWS, Feed, PipelineJob, Row, RowLayout, Unread, Upload
from relcon.matrix.values import Values, context, flattened, last_item, pairs_in, rendered, text_at

FILES = ("*.yml", "*.yaml")
WORDS = ("jobs", "template")

_JOBS = re.compile(r"""^\s*["']?jobs["']?\s*:""", re.MULTILINE)
_ABOUT_CUDA = re.compile(r"(?i)cuda|toolkit")
_FEEDER = re.compile(r"(?i)(?:^\$\{\{\s*|fromjson\()needs\.([\w-]+)\.outputs")


def read(
    facts: Facts, tree: Worktree, source: Source
) -> Iterator[Row | Unread | Feed | PipelineJob]:
    for root in yaml.documents(source) if _JOBS.search(source.text) else ():
        workflow = Workflow(tree, source, root)
        jobs = [_JobReader(facts, workflow, name) for name in workflow.jobs]
        _check_size(jobs)
        rows = {job.name: list(job.rows()) for job in jobs}
        for job in jobs:
            # A job that only names a GPU tests the toolkit of the builds that it needs.
            builds = [r for need in workflow.needs(job.name) for r in rows.get(need, []) if r.cuda]
            built = builds[0].columns.cuda if len({build.cuda for build in builds}) == 1 else None
            for row in rows[job.name]:
                if row.cuda:
                    yield row
                elif row.asks_for_gpu:
                    yield replace(row, columns=replace(row.columns, cuda=built))
            yield PipelineJob(job.text, partial(ships, workflow, job.name))
            yield from job.computed()
            if not (job.grid.computed or any(row.cuda for row in rows[job.name])):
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


class _JobReader:
    def __init__(self, facts: Facts, workflow: Workflow, name: str) -> None:
        self.facts, self.workflow, self.name = facts, workflow, name
        self.source, self.node = workflow.source, workflow.jobs[name]
        self._callee = workflow.callee(self.node)
        self._passed = self._passed_grid()
        own = Grid(self.source, self.node.get("strategy", "matrix"))
        self.grid = own if own.node else self._passed or own
        # A matrix that it forwards from another job, or a filter for the called workflow's.
        self._computed_inputs = {
            key.value: node
            for key, node in pairs_in(self.node.get("with"))
            if "matrix" in words_of(key.value)
            if "filter" in words_of(key.value) or _FEEDER.match(getattr(node, "value", ""))
        }
        computed = self.grid.computed or bool(self._computed_inputs)
        self._job = replace(workflow.layouts[name], computed=computed)
        self.text = Text.at(self.source, self._job.entry.start, self._job.entry.end)

    def expanded_nodes(self) -> int:
        shared = [self.workflow.root.get("env"), self._callee.root if self._callee else None]
        shared += [node for key, node in self.node.fields.items() if key != "strategy"]
        each = ((*shared, *one.fields.values()) for one in self.grid.combinations)
        return sum(node.size for nodes in each for node in nodes if node)

    def rows(self) -> Iterator[Row]:
        """Yield a row for each combination, except those that switch the job's toolkit off."""
        matrices = {one: one.values() for one in self.grid.combinations}
        for combination, matrix in matrices.items():
            row = self._row(combination, matrix)
            cuda = row.columns.cuda
            is_set_by_job = cuda and not combination.holds(cuda.start)
            on_mac = "macos" in (row.runner or "").lower()
            if not (is_set_by_job and (on_mac or leaves_cuda_out(matrix, matrices.values()))):
                yield row

    def scripts(self) -> Iterator[Feed]:
        """Yield the files that the job runs, any of which may install a toolkit."""
        if not self.node.get("uses"):
            for file in files_reached(self.workflow.tree, [self.text]):
                if "cuda" in file.text.lower():
                    yield Feed(Text.at(file), (self.text,), self._ships, installs=True)

    def computed(self) -> Iterator[Feed | Unread]:
        """Yield what goes into a computed matrix, and what to report if that shows no rows."""
        if self._passed and self._passed is not self.grid:
            problem = f"relcon does not expand the list that the matrix of {self.name} passes on"
            yield Unread.at(self.source, self.node.start, problem)
        parts = {"": self.grid.node, **self.grid.fields, **self._computed_inputs}
        parts = {key: node for key, node in parts.items() if isinstance(node, yaml.Scalar)}
        written = " ".join(getattr(node, "value", "") for node in parts.values())
        takes_inputs = "needs." not in written and "inputs." in written
        if not parts or (takes_inputs and self.workflow.callers):
            return  # Its callers report what they pass.
        inputs = [
            (key, text) for key, node in parts.items() for text in inputs_of(self.workflow, node)
        ]
        # If the keys are computed too, any of them may be the toolkit.
        is_opaque = "" in parts or self._computed_inputs
        unread = None
        if _ABOUT_CUDA.search(self.source.text if is_opaque else self.text.text):
            problem = f"the matrix of {self.name} is computed when the workflow runs"
            feeders = [self.workflow.jobs.get(name) for name in _FEEDER.findall(written)]
            is_foreign = any("@" in text_at(job, "uses") for job in feeders or [self.node])
            texts = tuple(text for _, text in inputs)
            unread = Unread.at(
                self.source, self.node.start, problem, from_elsewhere=is_foreign, inputs=texts
            )
            yield unread
        scripts = " ".join(text.text for _, text in inputs if is_workflow(text.path))
        for key, text in inputs:
            axis = key if key in self.grid.fields and key != "include" else ""
            if key != "exclude":
                yield Feed(text, (self.text,), self._ships, False, axis, scripts, unread)

    @property
    def _ships(self) -> bool | None:
        return ships(self.workflow, self.name)

    def _passed_grid(self) -> Grid | None:
        """Return a matrix with a toolkit, or one axis, that a call passes as JSON in a string."""
        for key, value in pairs_in(self.node.get("with")):
            text = flattened(self.source, value).get("")
            node = json_at(text) if text and text.literal and text.text[:1] in ("[", "{") else None
            if isinstance(node, yaml.Sequence):
                node = yaml.Mapping(start=key.start, end=node.end, pairs=((key, node),), flow=True)
            axes = node.fields.values() if node else ()
            is_grid = all(isinstance(axis, yaml.Sequence) for axis in axes)
            if is_grid and cuda_cell(flattened(self.source, node)):
                return Grid(self.source, node, passed_as=key.value)
        return None

    def _row(self, combination: Combination, matrix: Values) -> Row:
        # The inputs of `workflow_call` are left unknown here, since each caller gives its own.
        inputs = self.workflow.defaults("workflow_dispatch")
        run = JobRun(self.source, self.workflow.root, self.node, matrix, inputs)
        own = {
            key: cell
            for key, cell in run.values().items()
            if key != self.grid.passed_as
            if not (self._callee and self._callee.only_compares(key))
        }
        own |= run.matrix if self.grid.passed_as else {}
        own |= {"job": self._job.id} if self._job.id else {}
        columns = self._columns(own)
        uploads = tuple(Upload(name, text_at(self.node, "if")) for name in run.uploads())
        given = {key.rpartition(".")[2]: cell for key, cell in own.items() if ".arg." in key}
        variables = given | run.variables
        if self.node.get("uses"):
            passed = flattened(self.source, self.node.get("with"))
            defaults = self._callee.defaults("workflow_call") if self._callee else {}
            variables |= context("inputs", defaults | rendered(passed, run.variables))
        shipped = self._ships if columns.cuda or columns.gpu else None
        layout = self._layout(combination, columns.cuda)
        varying = (cell for cell in (columns.cuda, columns.runner) if cell in matrix.values())
        start = next(one.start for one in (*layout.entries, *varying, self._job.entry) if one)
        name = f"{self.name} ({combination.title})".removesuffix(" ()")
        row = Row(self.source, start, name, "job", own, columns, layout, uploads, variables)
        return replace(row, jobs=(self.text,), ships=shipped)

    def _columns(self, own: Values) -> Columns:
        """Read the columns, completed from the workflow that it calls or the image it builds."""
        columns, callee = read_columns(self.facts, own), self._callee
        cuda = columns.cuda
        if callee and not cuda and not names_other_backend(self.text.text):
            defaults = callee.defaults("workflow_call")
            used = (key for key in defaults if key not in own and not callee.only_compares(key))
            cuda = cuda_cell({key: defaults[key] for key in used})
        if cuda or columns.gpu:
            inherited = callee.called_with(own) if callee else self.workflow.image(own)
            columns = read_columns(self.facts, own, inherited) if inherited else columns
        return replace(columns, cuda=cuda)

    def _layout(self, combination: Combination, cuda: Text | None) -> RowLayout:
        job = self._job
        if not combination.fields:
            entries = (job.entry,) if job.sets_toolkit(cuda) else ()
            slot = last_item(self.source, self.node.get("with"))
            return RowLayout(entries, job, None, slot, self.workflow.input_names(self.node))
        takes_keys = not combination.chosen and not self.grid.passed_as
        slot = last_item(self.source, combination.included[0]) if takes_keys else None
        used = re.findall(r"matrix\.([\w-]+)(?![\w.-])", self.text.text)
        keys = tuple(dict.fromkeys([*used, *self.grid.keys]))
        return RowLayout(combination.entries(cuda), job, combination, slot, keys)
