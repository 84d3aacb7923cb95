"""The root cause of a failure, as commands and panes show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from relcon.findings import Finding

Remedy = Literal["linker-script"]

UNKNOWN = "unknown"
"""The id of a failure that no signature explains."""
INFRASTRUCTURE = "infrastructure"


@dataclass(frozen=True)
class Cause:
    """One root cause, with all its repeats."""

    id: str
    line: int
    """Where the log first shows it, counted from 1."""
    summary: str
    fix: str
    details: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """The culprits by kind, such as `library` or `symbol`."""
    evidence: tuple[str, ...] = ()
    """The first few lines that show it, without prefixes or escape codes."""
    count: int = 1
    log: str = ""
    """Which log, where several were read."""
    source_line: int | None = None
    """The line of `details["source"]` that the error names."""
    places: tuple[str, ...] = ()
    """Where to change the worktree, each as `path:line`."""
    remedy: Remedy | None = None
    """The edit with which relcon can fix it."""

    @property
    def is_infrastructure(self) -> bool:
        """Whether a runner or a download failed, and not the project, so that a rerun may pass."""
        return self.id == INFRASTRUCTURE

    @property
    def culprits(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self.details.values() for name in names))

    def as_finding(self) -> Finding:
        """Return it as a finding, placed in the worktree if a place there is known."""
        path, _, line = self.places[0].rpartition(":") if self.places else ("", "", "")
        repeats = f", {self.count:,} times" if self.count > 1 else ""
        evidence = (f"{self.log or 'log'}, line {self.line}{repeats}:", *self.evidence)
        others = (f"also see {place}" for place in self.places[1:])
        return Finding(
            "error",
            self.summary,
            path or None,
            int(line) if line else None,
            self.fix,
            (*evidence, *others),
            rule=self.id,
        )
