"""What all panes share."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from relcon.changes import Change
from relcon.checks.runner import Request
from relcon.config.model import Target
from relcon.errors import unknown_name
from relcon.project import Project
from relcon.release.targets import artifact_paths
from relcon.sources.worktree import Worktree
from relcon_screens.keys import declared_bindings

if TYPE_CHECKING:
    from relcon.diagnose.model import Cause


@dataclass
class Session:
    project: Project
    artifact: Path | None = None
    """Opened from the command line. It stands in for the target's own."""
    log: Path | None = None
    """Opened from the command line."""
    target_name: str | None = None
    causes: tuple["Cause", ...] = ()
    """Of the last build, or the opened log."""
    unsaved: list[Change] = field(default_factory=list)
    tree: Worktree = field(init=False)
    """With the unsaved edits."""

    @classmethod
    def open(cls, folder: Path, opened: Path | None) -> "Session":
        if opened and opened.name.removesuffix(".gz").endswith((".log", ".txt")):
            return cls(open_project(folder), log=opened)
        return cls(open_project(folder), artifact=opened)

    def __post_init__(self) -> None:
        self.reread(self.project)

    @property
    def target(self) -> Target:
        return self.project.target(self.target_name) if self.target_name else Target()

    @property
    def request(self) -> Request:
        """For `check`: the opened artifact, or else the worktree with every target."""
        return Request(artifacts=[self.artifact] if self.artifact else [], unbuilt_ok=True)

    def artifacts(self) -> list[Path]:
        """Of the selected target. Raises `NotBuilt` when they are configured but not there."""
        return [self.artifact] if self.artifact else artifact_paths(self.project, self.target)

    def stage(self, change: Change) -> None:
        self.unsaved.append(change)
        self.tree = self.tree.after(change)

    def reread(self, project: Project) -> None:
        self.project = project
        if self.target_name not in project.config.targets:
            self.target_name = next(iter(project.config.targets), None)
        self.tree = Worktree(project.root)
        for change in self.unsaved:
            self.tree = self.tree.after(change)


def open_project(folder: Path) -> Project:
    """The project, once its `[keys]` are known to name real bindings."""
    project = Project.open(folder)
    for name in project.config.keys:
        if name not in (known := declared_bindings()):
            raise unknown_name("key id", name, known)
    return project
