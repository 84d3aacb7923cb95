"""Following a computed matrix back to the scripts and files that it comes from."""

import re
from collections.abc import Iterable, Iterator

from relcon.buildfiles import yaml
from relcon.buildfiles.languages.yaml import string
from relcon.buildfiles.source import Source, is_workflow
from relcon.buildfiles.values import Text
from relcon.matrix.actions.workflow import Workflow
from relcon.matrix.calls import files_reached
from relcon.matrix.values import all_nodes, items_in, text_at

_OUTPUT = re.compile(r"\b(?:needs|jobs)\.([\w-]+)\.outputs\.([\w-]+)")
_STEP = re.compile(r"\bsteps\.([\w-]+)\.outputs")
_VARIABLE = re.compile(r"\b(inputs|env)\.([\w-]+)")
_MAX_CALLS = 4


def inputs_of(workflow: Workflow, value: yaml.Node | None, depth: int = 0) -> Iterator[Text]:
    """Yield what goes into an expression: itself, defaults, scripts and the files they name."""
    if not isinstance(value, yaml.Scalar) or depth > _MAX_CALLS:
        return
    yield Text.at(workflow.source, *value.inside)
    for kind, name in _VARIABLE.findall(value.value):
        dispatch = ("on", "workflow_dispatch", "inputs", name, "default")
        default = workflow.root.get(*(dispatch if kind == "inputs" else ("env", name)))
        yield from inputs_of(workflow, default, depth + 1)
    for name, output in _OUTPUT.findall(value.value):
        job = workflow.jobs.get(name)
        if job and (callee := workflow.callee(job)):
            given = callee.root.get("on", "workflow_call", "outputs", output, "value")
            yield from inputs_of(callee, given, depth + 1)
            yield from _files(workflow, [job.get("with")])
        elif job:
            given = job.get("outputs", output)
            yield from inputs_of(workflow, given, depth + 1)
            steps, ids = items_in(job.get("steps")), _STEP.findall(getattr(given, "value", ""))
            for step in [step for step in steps if text_at(step, "id") in ids] or steps:
                yield from _script(workflow.source, step)
                yield from _files(workflow, [step, job.get("env")])


def _script(source: Source, step: yaml.Node) -> Iterator[Text]:
    if isinstance(script := step.get("run"), yaml.Scalar):
        yield string(Text.at(source), script)


def _files(workflow: Workflow, nodes: Iterable[yaml.Node | None]) -> Iterator[Text]:
    """Yield the files that the nodes name, and the scripts of the composite actions among them."""
    texts = [Text.at(workflow.source, node.start, node.end) for node in nodes if node]
    for file in files_reached(workflow.tree, texts, depth=2):
        if re.search(r"(^|/)action\.ya?ml$", file.path):
            yield from (script for _, step in all_nodes(file) for script in _script(file, step))
        if not is_workflow(file.path):
            yield Text.at(file)
