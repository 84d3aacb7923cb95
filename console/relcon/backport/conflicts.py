"""Looking at a conflict, and then continuing, skipping or aborting. Nothing here resolves one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relcon.backport.jobs import Job, Jobs, digest_of
from relcon.backport.model import Outcome
from relcon.backport.picking import advance, committed
from relcon.backport.plans import Wishes
from relcon.errors import RelconError, unknown_name
from relcon.git.checkouts import Checkout
from relcon.git.repository import Repository
from relcon.text import listing

_MARKER = re.compile(rb"(?m)^(?:<{7,} HEAD|>{7,} [0-9a-f]{4,})")
_HUNK = re.compile(r"(?ms)^<{7,} HEAD.*?^>{7,} [^\n]*\n?")


@dataclass(frozen=True)
class ConflictHunk:
    path: str
    line: int | None
    """None where the file has no markers: one side deleted it, or it is not text."""
    text: str


@dataclass(frozen=True)
class Conflict:
    """A pick or a revert that waits for the user."""

    repository: Repository
    job: Job

    @classmethod
    def all(cls, repository: Repository) -> list["Conflict"]:
        """With those that are resolved, but whose pull request was not yet opened."""
        return [cls(repository, job) for job in Jobs(repository).all()]

    @classmethod
    def of(cls, repository: Repository, branch: str) -> "Conflict":
        if job := Jobs(repository).find(branch):
            return cls(repository, job)
        raise unknown_name("pick", branch, [job.plan.branch for job in Jobs(repository).all()])

    @property
    def outcome(self) -> Outcome:
        return Jobs(self.repository).outcome(self.job)

    @property
    def wishes(self) -> Wishes:
        return self.job.plan.wishes

    @property
    def checkout(self) -> Checkout:
        return Jobs(self.repository).checkout(self.job)

    def hunks(self) -> list[ConflictHunk]:
        """What is still to be resolved."""
        hunks = []
        for path in self.unresolved():
            text = _content(self.checkout.path / path).decode(errors="replace")
            hunks += [
                ConflictHunk(path, text.count("\n", 0, found.start()) + 1, found[0])
                for found in _HUNK.finditer(text)
            ] or [ConflictHunk(path, None, self._without_markers(path))]
        return hunks

    def unresolved(self) -> list[str]:
        """Files that hold markers, or that were neither edited nor staged."""
        if not (checkout := self.checkout).exists:
            return []
        unmerged = checkout.unmerged()
        return [
            path
            for path in checkout.ever_unmerged()
            if _MARKER.search(_content(checkout.path / path))
            or (path in unmerged and digest_of(checkout, path) in self.job.untouched)
        ]

    def resume(self) -> Outcome:
        """Commit the resolution and go on. While files are unresolved, it stays a conflict."""
        checkout = self.checkout
        if self.job.is_done or not checkout.exists:
            return advance(self.repository, self.job)
        if unresolved := self.unresolved():
            return replace(self.outcome, conflicts=tuple(unresolved))
        if untracked := checkout.untracked():
            raise RelconError(
                f"{checkout.path} holds new files: {listing(untracked, 5)}",
                "Add them with `git add`, or delete them; the worktree is removed afterwards.",
            )
        checkout.stage_edits()
        return advance(self.repository, committed(self.repository, self.job, checkout.write_tree()))

    def skip(self) -> Outcome:
        """Leave out the commit that conflicts, and go on."""
        job = self.job if self.job.is_done else self.job.without_step("skipped")
        outcome = advance(self.repository, job)
        return replace(outcome, status="skipped") if outcome.status == "present" else outcome

    def abort(self) -> Outcome:
        Jobs(self.repository).drop(self.job.plan.branch)
        return self.job.plan.outcome("aborted")

    def _without_markers(self, path: str) -> str:
        if _MARKER.search(_content(self.checkout.path / path)):
            return "One conflict marker is left."
        return (
            "It is deleted or renamed on one side, or is not text. "
            "Edit or delete it, or keep it as it is with `git add`."
        )


def choose(conflicts: Sequence[Conflict], inside: Path) -> Conflict:
    """The only one, or the one whose worktree holds the folder `inside`."""
    if not conflicts:
        raise RelconError(
            "no such pick or revert is waiting",
            "If one has finished, run it again to see its branch.",
        )
    here = [each for each in conflicts if inside.resolve().is_relative_to(each.checkout.path)]
    first, *others = here or conflicts
    if others:
        names = listing(each.job.plan.branch for each in conflicts)
        raise RelconError(f"several are waiting: {names}", "Name one with --branch.")
    return first


def _content(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""
