"""A pick in progress, saved at a conflict so that a later run can continue it."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from relcon import files
from relcon.backport.branches import jobs_folder
from relcon.backport.model import PickOutcome
from relcon.backport.plans import PickPlan, PlannedCommit
from relcon.git.checkouts import Checkout
from relcon.git.repository import Repository

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ChosenSide:
    """One side that the user chose in a conflict, with what it takes to undo that."""

    path: str
    before: str | None
    """The file's blob before, or None if the choice was of a whole file."""
    after: str
    """The file's digest afterwards."""


@dataclass(frozen=True)
class PickJob:
    """A plan, and how far it has got.

    It is saved only once its worktree is complete, so a kill leaves this state or the one before.
    """

    plan: PickPlan
    tip: str
    """The last commit made, or the plan's base."""
    position: int = 0
    """The step to make next."""
    made: tuple[PlannedCommit, ...] = ()
    untouched: tuple[str, ...] = ()
    """Digests of the conflicted files as git left them."""
    replaces: str | None = None
    """The branch's tip before the job, if the branch existed."""
    choices: tuple[ChosenSide, ...] = ()

    @property
    def is_done(self) -> bool:
        return self.position == len(self.plan.steps)

    @property
    def step(self) -> PlannedCommit:
        return self.plan.steps[self.position]

    def extended(self, plan: PickPlan) -> "PickJob":
        """Return the job with the steps of `plan` that it lacks, and with that plan's options."""
        known = {step.key for step in self.plan.steps}
        items = {item.commits: item for item in (*self.plan.items, *plan.items)}
        places = {at: list(items).index(item.commits) for at, item in enumerate(plan.items)}
        new = (step for step in plan.steps if step.key not in known)
        added = (s if s.item is None else replace(s, item=places[s.item]) for s in new)
        steps = (*self.plan.steps, *added)
        longer = replace(self.plan, items=tuple(items.values()), steps=steps, wishes=plan.wishes)
        return replace(self, plan=longer)

    def with_step(self, *steps: PlannedCommit) -> "PickJob":
        """Return the job with these steps in place of the current one."""
        old, at = self.plan.steps, self.position
        return replace(self, plan=replace(self.plan, steps=(*old[:at], *steps, *old[at + 1 :])))

    def having_made(self, commit: str) -> "PickJob":
        made = (*self.made, self.step)
        return replace(self, tip=commit, position=self.position + 1, made=made)

    def skipping(self, why: str) -> "PickJob":
        plan = replace(self.plan, notes=(*self.plan.notes, f"{why}: {self.step.subject}"))
        return replace(self, plan=plan, position=self.position + 1)


@dataclass(frozen=True)
class JobStore:
    """The saved jobs. Each branch has its own folder, so no conflict holds up another pick."""

    repository: Repository

    def all(self) -> list[PickJob]:
        stored = sorted(jobs_folder(self.repository).glob("*/job.json"))
        return list(filter(None, (files.load(p, PickJob, version=FORMAT_VERSION) for p in stored)))

    def find(self, branch: str) -> PickJob | None:
        return files.load(self._folder(branch) / "job.json", PickJob, version=FORMAT_VERSION)

    def checkout(self, job: PickJob) -> Checkout:
        return Checkout(self._folder(job.plan.branch) / f"step-{job.position + 1}")

    def save(self, job: PickJob) -> None:
        files.save(self._folder(job.plan.branch) / "job.json", job, version=FORMAT_VERSION)
        self._remove_checkouts(job.plan.branch, but=self.checkout(job))

    def drop(self, branch: str) -> None:
        (self._folder(branch) / "job.json").unlink(missing_ok=True)
        self._remove_checkouts(branch)
        shutil.rmtree(self._folder(branch), ignore_errors=True)

    def drop_if_done(self, branch: str) -> None:
        if (job := self.find(branch)) and job.is_done:
            self.drop(branch)

    def outcome(self, job: PickJob) -> PickOutcome:
        plan = job.plan
        if job.is_done:
            outcome = plan.outcome(plan.success, job.made)
            return replace(outcome, branch=plan.branch, commit=job.tip)
        checkout = self.checkout(job)
        outcome = plan.outcome("conflict", [*job.made, *plan.steps[job.position :]])
        return replace(
            outcome,
            branch=plan.branch,
            conflicts=checkout.unmerged() if checkout.exists else (),
            worktree=checkout.path,
            stopped_at=job.step.subject,
        )

    def _remove_checkouts(self, branch: str, but: Checkout | None = None) -> None:
        for checkout in map(Checkout, self._folder(branch).glob("step-*")):
            if checkout != but:
                checkout.remove(self.repository)

    def _folder(self, branch: str) -> Path:
        readable = re.sub(r"[^\w.-]+", "-", branch, flags=re.ASCII)[:60]
        digest = hashlib.sha256(os.fsencode(branch)).hexdigest()[:6]
        return jobs_folder(self.repository) / f"{readable}-{digest}"
