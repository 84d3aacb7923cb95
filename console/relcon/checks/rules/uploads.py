"""Rows of one workflow that upload under one name."""

from collections.abc import Iterator

from relcon.checks.rule import Scope, rule
from relcon.findings import Finding
from relcon.matrix.row import Row


@rule("upload-name-clash", reads="worktree")
def upload_name_clash(scope: Scope) -> Iterator[Finding]:
    """Two rows of a workflow, with different toolkits, upload under one name: a warning.

    The second `actions/upload-artifact` then fails. It happens when a row is copied and the name
    does not include the toolkit. Names and conditions that depend on the run are not judged.
    """
    first: dict[tuple[str, str, str], Row] = {}
    for row in scope.release.rows:
        for upload in row.uploads if row.cuda else ():
            name = upload.name
            other = first.setdefault((row.path, name.text, upload.condition), row)
            if other.cuda != row.cuda:
                yield Finding(
                    "warning",
                    f"The rows of CUDA {other.cuda} and {row.cuda} both upload {name.text}.",
                    name.path,
                    name.line,
                    fix="Give each its own name, and see what downloads it.",
                )
