"""Reloads the session when another program changes the project."""

import time
from contextlib import suppress
from functools import partial

from relcon.release.fingerprint import ProjectFingerprint, fingerprint
from relcon_screens.base_app import flow
from relcon_screens.session import Session
from relcon_screens.widgets.header import Header

POLL_SECONDS = 1.5
_REST = 25
"""Wait this many times as long as a check took, so a large repository is checked less often."""


class ProjectWatcher:
    def __init__(self, session: Session, header: Header) -> None:
        self.app, self._session, self._header = session.app, session, header
        self._shown: ProjectFingerprint | None = None
        self._latest: ProjectFingerprint | None = None
        self._due = 0.0

    def reset(self) -> None:
        """Note that the screen now shows the project as it is."""
        self._shown = None
        self._compare(at_once=True)

    def check_now(self) -> None:
        if self._is_idle:
            self._compare(at_once=True)

    def poll(self) -> None:
        if self._is_idle and time.monotonic() >= self._due:
            self._compare(at_once=False)

    @property
    def _is_idle(self) -> bool:
        # A dialog's preview must stay as it was shown, and a job reloads after its own writes.
        return self._header.screen.is_active and not self.app.jobs.is_running()

    @flow
    async def _compare(self, *, at_once: bool) -> None:
        """Reload if the project has changed.

        Unless `at_once`, two checks in a row must agree, since a build may still be writing.
        """
        session, started = self._session, time.monotonic()
        with suppress(Exception):  # The next check tries again.
            job = partial(fingerprint, session.project, session.artifact)
            now = await self.app.jobs.run_quietly("Watch", job)
            ended = time.monotonic()
            self._due = ended + (ended - started) * _REST
            previous, self._latest = self._latest, now
            if self._shown is None:
                self._shown = now
                self._header.branch = str(now.status or "")
            elif now != self._shown and (at_once or now == previous):
                session.reopen("files" if now.has_same_commits(self._shown) else "everything")
                self._shown = now
            elif now != self._shown and previous == self._shown:
                self._due = ended
