"""Following a computed matrix back to the scripts and files that it comes from."""

import re
from collections.abc import Iterable, Iterator

from relcon.buildfiles import yaml
from relcon.buildfiles.languages.yaml import string
from relcon.buildfiles.source import is_workflow
from relcon.buildfiles.values import Text
from relcon.matrix.actions.workflow import Workflow
from relcon.matrix.calls import files_reached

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
            yield from _of_job(workflow, job, job.get("outputs", output), depth)


def _of_job(
    workflow: Workflow, job: yaml.Node, output: yaml.Node | None, depth: int
) -> Iterator[Text]:
    yield from inputs_of(workflow, output, depth + 1)
    steps = listed.items if isinstance(listed := job.get("steps"), yaml.Sequence) else ()
    ids = _STEP.findall(output.value) if isinstance(output, yaml.Scalar) else []
    for step in [step for step in steps if getattr(step.get("id"), "value", "") in ids] or steps:
        if isinstance(script := step.get("run"), yaml.Scalar):
            yield string(Text.at(workflow.source), script)
        yield from _files(workflow, [step, job.get("env")])


def _files(workflow: Workflow, nodes: Iterable[yaml.Node | None]) -> Iterator[Text]:
    texts = [Text.at(workflow.source, node.start, node.end) for node in nodes if node]
    files = files_reached(workflow.tree, texts, depth=2)
    return (Text.at(file) for file in files if not is_workflow(file.path))
