"""Talking to GitHub Actions: annotations, and the job summary."""

import os
from pathlib import Path

from relcon.findings import Finding
from relcon.project import Project
from relcon.text import printable
from relcon.units import MIB

_CUT_SHORT = b"\n\nThe rest is in the step's log.\n"


def annotation(finding: Finding) -> str:
    """Return the workflow command that shows a finding at its line."""
    title = f"relcon {finding.rule}".strip()
    fields = {"file": _from_checkout(finding.path), "line": finding.line, "title": title}
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in fields.items()
        if value
    )
    level = "notice" if finding.severity == "note" else finding.severity
    return f"::{level} {properties}::{_escaped(finding.details)}"


def summarize(markdown: str) -> None:
    """Add to the step's summary, up to the 1 MiB past which GitHub shows none of it."""
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(summary).open("ab") as file:
            text, room = f"{markdown}\n".encode(), MIB - file.tell() - len(_CUT_SHORT)
            if len(text) <= room:
                file.write(text)
            elif room >= 0:
                file.write(text[:room].rpartition(b"\n")[0] + _CUT_SHORT)


def _from_checkout(path: str | None) -> str | None:
    """Make a path relative to the repository's root, which in a monorepo is not the project's."""
    if not path:
        return None
    project = Project.open()
    if not os.path.lexists(file := project.root / path):
        return path
    return os.path.relpath(file, project.checkout)


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
