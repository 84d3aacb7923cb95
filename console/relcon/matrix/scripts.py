"""The row of a script or a composite action that installs a toolkit for the job that runs it."""

from collections.abc import Iterator, Sequence

from relcon.buildfiles import yaml
from relcon.buildfiles.filling import expanded, unquoted
from relcon.buildfiles.languages import flow_of
from relcon.buildfiles.syntax import Assign
from relcon.buildfiles.values import Text
from relcon.gpu.facts import Facts
from relcon.matrix.actions.job_run import JobRun, input_defaults
from relcon.matrix.columns import SCRIPT, read_columns, surest_toolkits
from relcon.matrix.row import Feed, Row, RowLayout
from relcon.matrix.values import Values


def script_rows(facts: Facts, text: Text, feeds: Sequence[Feed]) -> Iterator[Row]:
    """Yield the script's row, if it installs just one toolkit."""
    *folders, name = text.path.split("/")
    values: Values = {}
    if "cuda" not in text.text.lower():
        return
    if name.startswith("action.y"):
        name = "".join(folders[-1:]) or name
        for root in yaml.documents(text.source):
            inputs = input_defaults(text.source, root)
            values = JobRun(text.source, root, root.get("runs") or root, {}, inputs).values()
    elif name.endswith((".sh", ".bash", ".bat", ".cmd", ".ps1")):
        values = {SCRIPT: expanded(text, _constants(text))}
    columns = read_columns(facts, values)
    if columns.cuda and len(surest_toolkits(values)) == 1:
        layout = RowLayout(spans=((0, text.end),))
        row = Row(text.source, columns.cuda.start, name, "script", values, columns, layout)
        yield row.fed_to(feeds)


def _constants(script: Text) -> Values:
    """Return the variables that a script sets once, and under no condition."""
    values: Values = {}
    for first, *others in flow_of(script.source).assignments.values():
        if isinstance(first.statement, Assign) and not (others or first.guards or first.function):
            values[first.statement.name] = expanded(unquoted(first.statement.at), values)
    return values
