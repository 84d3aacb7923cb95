"""The model that every pane shows: the release, the selected target and the unsaved edits."""

import asyncio
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

from relcon import activity
from relcon.changes import Change
from relcon.checks.runner import Checked, CheckRequest, check
from relcon.edits.session import EditSession
from relcon.project import Project
from relcon.pulls.publishing import Published
from relcon.release import journal
from relcon.release.model import Release, TargetState
from relcon.release.opened import is_log, sources_for
from relcon.release.targets import artifact_paths, by_target
from relcon_screens.base_app import BaseApp, flow
from relcon_screens.keys import Keymap

T = TypeVar("T")

Changed = Literal["selection", "files", "everything"]
"""What changed: the target or the unsaved edits; also the files; or also commits and branches."""


class Session:
    def __init__(self, app: BaseApp, folder: Path, opened: Path | None) -> None:
        """Open the project in `folder`, and an artifact or log named on the command line."""
        self.app = app
        self.log = opened if opened and is_log(opened) else None
        self.artifact = None if self.log else opened
        self.on_change: Callable[[Changed], object] = lambda changed: None
        self.target_name: str | None = None
        self.onto = ""
        """The release branch that Picks and Release are about."""
        self.overrides: dict[str, object] = {}
        """Settings that replace the target's own, to look at one list or toolkit."""
        self.published: Published | None = None
        """The last pull request that was opened for the edits."""
        self.editing = asyncio.Lock()
        """Held while an edit is planned, so that edits apply in the order of their keys."""
        self._reading = threading.Lock()
        self._has_written = False
        self._checked: tuple[Release, Checked] | None = None
        self.edits = EditSession(self._snapshot(_open_project(folder)))

    @property
    def release(self) -> Release:
        """The project with the unsaved edits."""
        return self.edits.release

    @property
    def project(self) -> Project:
        return self.release.project

    @property
    def target(self) -> TargetState:
        """The selected target, with an opened artifact in place of its own artifacts."""
        named = [self.artifact] if self.artifact else []
        return self.release.target(self.target_name, named, **self.overrides)

    @property
    def request(self) -> CheckRequest:
        """What to check: the opened artifact, or else the worktree with every target."""
        return CheckRequest(artifacts=[self.artifact] if self.artifact else [], unbuilt_ok=True)

    @property
    def has_edits(self) -> bool:
        """Whether there is an edit to undo or propose, written or not."""
        return bool(self.edits.staged or self._has_written)

    def artifacts(self) -> list[Path]:
        """Return the selected target's artifacts, or raise `NotBuilt` if they are missing."""
        if self.artifact:
            return [self.artifact]
        return artifact_paths(self.project, self.target.config)

    async def read(self, label: str, function: Callable[[Release], T]) -> T:
        """Call `function` with the present release, as a job.

        These jobs take turns, so that what the release caches is worked out only once.
        """
        release = self.release

        def job() -> T:
            with self._reading:
                activity.stop_if_cancelled()
                return function(release)

        return await self.app.jobs.run(label, job)

    def check(self, release: Release) -> Checked:
        """Run the rules, once for each release. Call it through `read`."""
        if not self._checked or self._checked[0] is not release:
            self._checked = release, check(release, self.request)
            self._has_written = bool(journal.read(release.project).total)
        return self._checked[1]

    def select(self, name: str | None) -> None:
        if name != self.target_name:
            self.target_name = name
            self.narrow({})

    def narrow(self, overrides: dict[str, object]) -> None:
        self.overrides = overrides
        self.on_change("selection")

    async def stage(self, plan: Callable[[Release], Change]) -> None:
        """Plan a change on top of the unsaved edits, and add it to them."""
        async with self.editing:
            self.edits.stage(await self.read("Edit", plan))
        self.on_change("selection")

    def unstage(self) -> None:
        """Discard the last unsaved edit, or else the last one that was set aside."""
        if self.edits.staged:
            self.edits.unstage()
        else:
            self.app.tell(f"Discarded: {self.edits.set_aside.pop().summary}")
        self.on_change("selection")

    def reload(self, project: Project | None = None, changed: Changed = "everything") -> None:
        """Read the files again, and move the unsaved edits onto them."""
        for conflict in self.edits.reload(self._snapshot(project or self.project)):
            self.app.tell(f"{conflict}. It is set aside until they change back.", "warning")
        self.on_change(changed)

    @flow
    async def reopen(self, changed: Changed = "everything") -> None:
        """Read the configuration again, and then the files."""
        project = await self.app.jobs.run("Refresh", _open_project, self.project.root)
        self.app.use_keys(Keymap(project.config.keys))
        self.reload(project, changed)

    def _snapshot(self, project: Project) -> Release:
        """Return a fresh release. If the selected target is gone, select the likeliest one."""
        if self.target_name not in project.config.targets:
            owners = by_target(project, [self.artifact]) if self.artifact else ()
            self.target_name = next(filter(None, [*owners, *project.config.targets]), None)
        return Release(project, sources_for(project, self.artifact or self.log))


def _open_project(folder: Path) -> Project:
    project = Project.open(folder)
    Keymap(project.config.keys)  # Refuses an unknown key id.
    return project
