"""A workflow's jobs, how they depend on each other, and the workflows and images that they use."""

import posixpath
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache

from relcon.buildfiles import yaml
from relcon.buildfiles.editing.sequences import Item, items_of
from relcon.buildfiles.source import Source, Unparsable
from relcon.buildfiles.values import Text
from relcon.buildfiles.worktree import Worktree
from relcon.matrix.actions.job_run import JobRun, input_defaults
from relcon.matrix.columns import cuda_cell, toolkit_of
from relcon.matrix.docker_builds import dockerfiles_built
from relcon.matrix.readers.docker import stages_by_toolkit
from relcon.matrix.row import Job
from relcon.matrix.values import Values, flattened, pairs_in, text_at

_USE_OF_A_JOB = re.compile(r"\b(?:needs|jobs)\.([\w-]+)\.(?:outputs|result)")


@dataclass(frozen=True, eq=False)
class Workflow:
    tree: Worktree
    source: Source
    root: yaml.Node

    @cached_property
    def jobs(self) -> dict[str, yaml.Node]:
        return {key.value: job for key, job in pairs_in(self.root.get("jobs"))}

    @cached_property
    def layouts(self) -> dict[str, Job]:
        """How each job is written, and where other jobs name it."""
        references = defaultdict[str, list[tuple[Text, Item | None]]](list)
        for job in self.jobs.values():
            listed = items_of(self.source, job.get("needs"))
            for cell in flattened(self.source, job.get("needs")).values():
                entry = next((one for one in listed if one.holds(cell)), None)
                references[cell.text].append((cell, entry))
        for use in _USE_OF_A_JOB.finditer(self.source.text):
            references[use[1]].append((Text.at(self.source, *use.span(1)), None))
        jobs, layouts = self.root.get("jobs"), {}
        for (key, job), entry in zip(pairs_in(jobs), items_of(self.source, jobs), strict=True):
            name = Text.at(self.source, *key.inside)
            layouts[key.value] = Job(entry, job, name, tuple(references[key.value]))
        return layouts

    @cached_property
    def callers(self) -> list[tuple["Workflow", str]]:
        """The jobs of this repository that call it."""
        if "workflow_call" not in self.source.text:
            return []
        tail = "/" + posixpath.basename(self.source.path)
        calling = self.tree.search(["./.github/workflows/"], [".github/workflows/*"])
        workflows = (_open(self.tree, source.path) for source in calling if tail in source.text)
        return [
            (workflow, name)
            for workflow in filter(None, workflows)
            for name, job in workflow.jobs.items()
            if text_at(job, "uses").endswith(tail)
        ]

    def needs(self, name: str) -> list[str]:
        return [need.text for need in flattened(self.source, self.jobs[name].get("needs")).values()]

    def waiting_for(self, name: str) -> list[str]:
        """Return the jobs that need this one, also through others."""
        found = {name: None}
        for job in (pending := [name]):  # The list grows as it is read.
            pending += (new := [one for one in self._needed_by[job] if one not in found])
            found |= dict.fromkeys(new)
        return list(found)[1:]

    @cached_property
    def _needed_by(self) -> dict[str, list[str]]:
        found = defaultdict[str, list[str]](list)
        for name in self.jobs:
            for need in self.needs(name):
                found[need].append(name)
        return found

    def defaults(self, trigger: str) -> Values:
        return input_defaults(self.source, self.root.get("on", trigger))

    def callee(self, job: yaml.Node) -> "Workflow | None":
        """Return the reusable workflow that the job calls, if it is in this repository."""
        uses, root = text_at(job, "uses"), self.source.path.rpartition(".github/")[0]
        return _open(self.tree, root + uses[2:]) if uses.startswith("./.github/") else None

    def called_with(self, given: Values) -> Values:
        """Return the values of this reusable workflow's jobs, given a caller's inputs."""
        inputs = self.defaults("workflow_call") | given
        values = dict(inputs)
        for name, job in self.jobs.items():
            own = JobRun(self.source, self.root, job, {}, inputs).values()
            values |= {f"{name}.{key}": cell for key, cell in (own | self.image(own)).items()}
        return values

    def only_compares(self, key: str) -> bool:
        """Tell whether an input is only compared with the matrix, and so sets nothing."""
        use = rf"inputs\.{re.escape(key)}(?![\w-])"
        compared = rf"matrix\.[\w.-]+\s*[=!]=\s*{use}|{use}\s*[=!]=\s*matrix\."
        uses = len(re.findall(use, self.source.text))
        return uses > 0 and uses == len(re.findall(compared, self.source.text))

    def image(self, values: Values) -> Values:
        """Return the values of the Dockerfile that a job builds, given the job's arguments."""
        arguments = {key.split(".")[-1]: cell for key, cell in values.items() if ".arg." in key}
        written = (
            cell.reading(f"{key.partition('.with.')[2]}: {cell.text}")
            for key, cell in values.items()
        )
        files = dockerfiles_built(self.tree, written) if arguments else []
        if files and (cuda := cuda_cell(values)):
            with suppress(Unparsable):  # The scan reports that file itself.
                stage = stages_by_toolkit(files[0], arguments).get(toolkit_of(cuda), {})
                return {f"image.{key}": cell for key, cell in stage.items()}
        return {}

    def input_names(self, job: yaml.Node) -> tuple[str, ...]:
        """Return the inputs that a job's callee declares, or else those that any call gives it."""
        callee = self.callee(job)
        if declared := callee and callee.root.get("on", "workflow_call", "inputs"):
            return tuple(declared.fields)
        return tuple(self._given[text_at(job, "uses")])

    @cached_property
    def _given(self) -> dict[str, Values]:
        given = defaultdict[str, Values](dict)
        for job in self.jobs.values():
            given[text_at(job, "uses")] |= flattened(self.source, job.get("with"))
        return given


@lru_cache(maxsize=256)
def _open(tree: Worktree, path: str) -> Workflow | None:
    with suppress(Unparsable, IndexError):  # The scan reports that file itself.
        if source := tree.read(path):
            return Workflow(tree, source, yaml.documents(source)[0])
    return None
