"""Looking at a conflict, choosing sides in it, and then continuing, skipping or aborting."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relcon.backport import messages
from relcon.backport.branches import BranchPair
from relcon.backport.hunks import ConflictHunk, Side, hunks_of
from relcon.backport.jobs import ChosenSide, JobStore, PickJob
from relcon.backport.model import PickOutcome
from relcon.backport.picking import advance, commit_step
from relcon.backport.plans import PublishOptions, pick_steps
from relcon.backport.prerequisites import Prerequisites, prerequisites
from relcon.backport.references import find_items
from relcon.errors import RelconError, unknown_name
from relcon.git.repository import Repository
from relcon.project import Project
from relcon.text import listing


class Conflict:
    """A pick or a revert that waits for the user."""

    def __init__(self, repository: Repository, job: PickJob) -> None:
        self.repository, self.job, self._store = repository, job, JobStore(repository)
        self.checkout = self._store.checkout(job)

    @classmethod
    def all(cls, repository: Repository) -> list["Conflict"]:
        """List the saved picks, including resolved ones whose pull request is not open yet."""
        return [cls(repository, job) for job in JobStore(repository).all()]

    @classmethod
    def of(cls, repository: Repository, branch: str) -> "Conflict":
        if job := JobStore(repository).find(branch):
            return cls(repository, job)
        raise unknown_name("pick", branch, [job.plan.branch for job in JobStore(repository).all()])

    @property
    def outcome(self) -> PickOutcome:
        return self._store.outcome(self.job)

    def hunks(self) -> list[ConflictHunk]:
        """Return the hunks that are still to be resolved."""
        files = sorted(self._unresolved().items())
        return [hunk for path, at in files for hunk in hunks_of(path, self.checkout.read(path), at)]

    def resolve(self, hunk: ConflictHunk, side: Side) -> None:
        """Put one side of a hunk, or both, in its place."""
        if hunk not in self.hunks():
            raise RelconError(f"{hunk.path} has changed since it was shown", "Look at it again.")
        if side not in hunk.choices:
            raise RelconError(f"this conflict in {hunk.path} must be resolved in an editor")
        checkout, before = self.checkout, None
        if hunk.line:
            before = self.repository.objects.write(content := checkout.read(hunk.path))
            checkout.write(hunk.path, hunk.resolved(content, side))
        else:
            checkout.take(hunk.path, theirs=side == "theirs")
        choice = ChosenSide(hunk.path, before, checkout.digest(hunk.path))
        self._save_choices(*self.job.choices, choice)

    def undo(self) -> str:
        """Take back the last choice, and return its file."""
        if not self.job.choices:
            raise RelconError("there is no choice to undo")
        *earlier, last = self.job.choices
        if self.checkout.digest(last.path) != last.after:
            raise RelconError(f"{last.path} was edited since, and undoing would lose that")
        if last.before:
            self.checkout.write(last.path, self.repository.objects.read(last.before))
        else:
            self.checkout.reopen(last.path)
        self._save_choices(*earlier)
        return last.path

    def diff(self) -> str:
        """Return what the commit would change, as its files are now."""
        return self.checkout.diff() if self.checkout.exists else ""

    def unresolved(self) -> list[str]:
        """List the files that have markers, or that were neither edited nor staged."""
        return list(self._unresolved())

    def prerequisites(self, project: Project) -> Prerequisites | None:
        """Find the commits that the conflicting pick may need first. None for a revert."""
        job = self.job
        if job.plan.kind != "pick":
            return None
        return prerequisites(BranchPair(project, job.plan.onto), [job.step.source], start=job.tip)

    def add_prerequisites(self, project: Project) -> PickOutcome:
        """Pick the suggested commits first, and then this one again. Edits to it are lost."""
        if not ((needs := self.prerequisites(project)) and needs.items):
            raise RelconError("relcon knows of no commit that this one needs first")
        pair, job = BranchPair(project, self.job.plan.onto), self.job
        first = []
        for place, item in enumerate(needs.items, len(job.plan.items)):
            first += pick_steps(pair, item, [pair.history[id] for id in item.commits], place)
        job = replace(job, plan=replace(job.plan, items=job.plan.items + needs.items))
        return advance(self.repository, job.with_step(*first, job.step))

    def add_options(self, options: PublishOptions) -> None:
        plan = self.job.plan
        self.job = replace(self.job, plan=replace(plan, wishes=plan.wishes | options))

    def resume(self) -> PickOutcome:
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
        message = messages.with_resolved(self.job.step.message, checkout.edited())
        job = self.job.with_step(replace(self.job.step, message=message))
        checkout.stage_edits()
        return advance(self.repository, commit_step(self.repository, job, checkout.write_tree()))

    def skip(self) -> PickOutcome:
        """Leave out the commit that conflicts, and go on."""
        job = self.job if self.job.is_done else self.job.skipping("skipped")
        outcome = advance(self.repository, job)
        return replace(outcome, status="skipped") if outcome.status == "present" else outcome

    def abort(self) -> PickOutcome:
        self._store.drop(self.job.plan.branch)
        return self.job.plan.outcome("aborted")

    def _save_choices(self, *choices: ChosenSide) -> None:
        self.job = replace(self.job, choices=choices)
        self._store.save(self.job)

    def _unresolved(self) -> dict[str, list[int]]:
        """Return the line numbers of the markers in each unresolved file. Some have none."""
        if not (checkout := self.checkout).exists:
            return {}
        untouched = (p for p in checkout.unmerged() if checkout.digest(p) in self.job.untouched)
        return {path: [] for path in untouched} | checkout.markers()


def waiting(
    project: Project, bases: Sequence[str], references: Sequence[str], inside: Path
) -> Conflict:
    """Find the one waiting conflict. Any `bases` and `references` narrow the search.

    If several match, choose the one whose worktree contains the folder `inside`.
    """
    repository = Repository.of(project)
    names = {repository.branch(onto).name for onto in bases}
    found = [each for each in Conflict.all(repository) if not names or each.job.plan.onto in names]
    if references and found:
        pair = BranchPair(project, found[0].job.plan.onto)
        named = {item.commits for item in find_items(pair, references)}
        found = [each for each in found if named <= {item.commits for item in each.job.plan.items}]
    if not found:
        raise RelconError(
            "no such pick or revert is waiting at a conflict",
            "If it has finished, run the same command again to see its branch.",
        )
    here = [each for each in found if inside.resolve().is_relative_to(each.checkout.path)]
    first, *others = here or found
    if others:
        branches = listing(each.job.plan.branch for each in found)
        raise RelconError(f"several are waiting: {branches}", "Name one with --branch.")
    return first
