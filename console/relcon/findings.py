"""What a rule says about a project."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from relcon.changes import Change

Severity = Literal["error", "warning", "note"]
"""An error will break. A warning may. A note is worth knowing."""

GLYPHS: dict[Severity, str] = {"error": "✗", "warning": "▲", "note": "·"}


@dataclass(frozen=True)
class Finding:
    """One problem in the user's project: where it is, the evidence, and how to fix it."""

    severity: Severity
    message: str
    path: str | None = None
    """Relative to the root of the repository or the archive."""
    line: int | None = None
    fix: str = ""
    evidence: tuple[str, ...] = ()
    remedy: Callable[[], Change] | None = field(default=None, compare=False)
    """Plans the fix, where relcon can make it."""
    rule: str = ""
    target: str | None = None
    cause: str = field(default="", compare=False)
    """A rule's findings that name the same cause are reported as one."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path or ""

    @property
    def fixable(self) -> bool:
        return self.remedy is not None

    @property
    def details(self) -> str:
        fix = [f"Fix: {self.fix}"] if self.fix else []
        return "\n".join([self.message, *self.evidence, *fix])

    def __str__(self) -> str:
        head = " ".join(filter(None, [self.severity, self.rule, self.place]))
        return f"{head}: {self.details}"


@dataclass(frozen=True)
class Skipped:
    """Something that a rule could not judge. It is reported, so that it never looks like a pass."""

    why: str
    rule: str = ""


class Unjudged(Skipped):
    """A skip of something that the user asked for, which keeps the check from passing."""
