"""What a job of a workflow sets, installs and uploads, for one combination of its matrix."""

import re
from collections.abc import Iterator
from functools import lru_cache

from relcon.buildfiles import yaml
from relcon.buildfiles.environment import Environment
from relcon.buildfiles.evaluator import decide
from relcon.buildfiles.languages.yaml import condition
from relcon.buildfiles.source import Source
from relcon.buildfiles.syntax import Expression
from relcon.buildfiles.values import UNKNOWN, Text, to_text
from relcon.matrix.columns import SCRIPT
from relcon.matrix.values import Values, context, flattened, items_in, rendered, text_at

_BUILD_ARGUMENT = re.compile(
    r"""(?:^\s*|--build-arg[ =]["']?)(\w+)=["']?([^\s"']*)""", re.MULTILINE
)
_RELEVANT_KEY = re.compile(rf"(?i)cu|nccl|image|arch|toolkit|file$|{SCRIPT}$")
_CIBUILDWHEEL_SCRIPT = re.compile(r"CIBW_BEFORE_\w+$")
_INSTALLER = re.compile(r"(?i)(cudnn|nccl|cuda)[^/@]*(@|/?$)")
_UPLOADER = re.compile(r"actions/upload-artifact@(?!v[1-3]\b)")
"""Before v4, several uploads could share a name."""
_VARIES = re.compile(r"\b(matrix|env|steps|strategy|runner)\.")
_SAME_IN_A_RUN = re.compile(r"\$\{\{\s*(?:github\.(?!job\b)|inputs\.|needs\.)[\w.-]+\s*\}\}")


class JobRun:
    """A job, or a composite action, with the values of its matrix and its inputs filled in."""

    def __init__(
        self, source: Source, root: yaml.Node, job: yaml.Node, matrix: Values, inputs: Values
    ) -> None:
        self._source, self._job = source, job
        self._shared_env = flattened(source, root.get("env"))
        self._own_env = flattened(source, job.get("env"))
        variables = context("matrix", matrix) | context("inputs", inputs)
        if matrix:  # A key that only other combinations have is null.
            names = re.findall(r"matrix\.[\w.-]+", source.text[job.start : job.end])
            parents = {name.rpartition(".")[0] for name in variables}
            variables = dict.fromkeys(set(names) - parents) | variables
        variables |= rendered(self._shared_env, variables)
        self.matrix = rendered(matrix, variables)
        variables |= context("matrix", self.matrix)
        self.variables = variables | rendered(self._own_env, variables)
        """All that the job's expressions can name."""

    def values(self) -> Values:
        """Return all that the job sets, the most specific first."""
        written = flattened(self._source, self._job.get("with"))
        for key in ("runs-on", "container"):
            written |= flattened(self._source, self._job.get(key), key)
        values = self.matrix | rendered(written, self.variables)
        values |= {key: to_text(self.variables[key]) for key in self._own_env} | self._of_steps()
        for key in () if self._job.get("uses") else self._shared_env:
            values.setdefault(key, to_text(self.variables[key]))
        return values

    def uploads(self) -> Iterator[Text]:
        """Yield the name of each artifact that it surely uploads, if the name is known."""
        for _, step in self._steps():
            if not _UPLOADER.match(text_at(step, "uses")) or step.get("with", "overwrite"):
                continue
            if _VARIES.search(text_at(step, "if")) and self._runs(step) is not True:
                continue
            for written in flattened(self._source, step.get("with", "name")).values():
                name = rendered({"": written}, self.variables)[""]
                if name.text.count(UNKNOWN) <= len(_SAME_IN_A_RUN.findall(written.text)):
                    yield name

    def _of_steps(self) -> Values:
        """Return the steps' settings, scripts and Docker build arguments."""
        values: Values = {}
        for key, cell in rendered(dict(self._written_in_steps()), self.variables).items():
            for match in _BUILD_ARGUMENT.finditer(cell.text):
                if key.endswith("build-args") or match[0].startswith("--"):
                    values[f"{key}.arg.{match[1]}"] = cell.group(match, 2)
            if _RELEVANT_KEY.search(key.split(".")[-1]):
                values[key] = cell
        return values

    def _written_in_steps(self) -> Iterator[tuple[str, Text]]:
        for number, step in self._steps():
            installer = _INSTALLER.search(text_at(step, "uses"))
            for field in ("with", "env", SCRIPT):
                for key, cell in flattened(self._source, step.get(field), field).items():
                    if installer and key == "with.version":
                        yield f"{number}.with.{installer[1].lower()}-version", cell
                    elif _CIBUILDWHEEL_SCRIPT.search(key):
                        yield f"{number}.{key}.{SCRIPT}", cell
                    else:
                        yield f"{number}.{key}", cell

    def _steps(self) -> Iterator[tuple[int, yaml.Node]]:
        """Yield the steps that may run, with their numbers."""
        steps = enumerate(items_in(self._job.get("steps")))
        return ((number, step) for number, step in steps if self._runs(step) is not False)

    def _runs(self, step: yaml.Node) -> object:
        """Decide a step's `if`. A person may give any input, so only the matrix counts."""
        if not isinstance(test := step.get("if"), yaml.Scalar):
            return True
        matrix = {name: one for name, one in self.variables.items() if name.startswith("matrix.")}
        return decide(_condition(self._source, test), Environment(variables=matrix))


def input_defaults(source: Source, owner: yaml.Node | None) -> Values:
    """Return the defaults of the `inputs` that a trigger or an action declares."""
    declared = flattened(source, owner and owner.get("inputs")).items()
    return {key[: -len(".default")]: value for key, value in declared if key.endswith(".default")}


@lru_cache(maxsize=1024)
def _condition(source: Source, test: yaml.Scalar) -> Expression:
    return condition(Text.at(source), test)
