"""The one way to edit a project: stage, review, write, undo and propose.

The commands and the console both go through `EditSession`. A planner, such as `plan_edit`, turns
a request and a release into a `Change`. The session stages and writes it, and `review` judges it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import reduce

from relcon import process
from relcon.changes import Change, EditConflict, content
from relcon.checks.comparison import new_findings
from relcon.checks.runner import Checked, CheckRequest
from relcon.edits import writing
from relcon.edits.proposal import EditProposal, merged_edits, plan_proposal, push_proposal
from relcon.errors import RelconError
from relcon.git.edits import edits_since, head_commit, unsaved_files
from relcon.project import Project
from relcon.pulls.publishing import Published
from relcon.release import journal
from relcon.release.journal import Journal, JournalEntry, JournalFile
from relcon.release.model import Release

_OUTPUT_LINES_SHOWN = 20


class EditSession:
    """Holds the staged changes to a project, and writes, undoes and proposes them."""

    def __init__(self, release: Release) -> None:
        """Start from a release that has no pending change, and of which nothing is read yet."""
        writing.recover(release.project)
        self.release = release
        """The project with the staged changes."""
        self.staged: list[Change] = []
        self.set_aside: list[Change] = []
        """Staged changes whose lines have changed on the disk. They return if the lines do."""

    @classmethod
    def open(cls, project: Project) -> "EditSession":
        return cls(Release.of(project))

    @property
    def project(self) -> Project:
        return self.release.project

    @property
    def pending(self) -> Change:
        """The staged changes as one: what `write` would do."""
        return self.release.tree.pending

    # Stage

    def stage(self, change: Change) -> None:
        """Add a change, in memory. Raises `EditConflict` if its lines have changed since."""
        change = self.release.tree.rebase(change)
        self.release = self.release.after(change)
        if change:
            self.staged = [*self.staged, change]
            if not self.pending:  # It took the others back.
                self._restage(self.release.saved, [])

    def unstage(self) -> None:
        """Drop the change that was staged last."""
        self._restage(self.release.saved, self.staged[:-1])

    @property
    def is_outdated(self) -> bool:
        """Whether a file with a staged change has changed on the disk."""
        root = self.project.root
        return any(content(root / edit.path) != edit.before for edit in self.pending.edits)

    def reload(self, release: Release) -> list[EditConflict]:
        """Move the staged changes onto a new snapshot, and return why some no longer apply."""
        earlier, recent, conflicts = self.set_aside, self.staged, []
        self.release, self.staged, self.set_aside = release, [], []
        for change in (*earlier, *recent):
            try:
                self.stage(change)
            except EditConflict as conflict:
                self.set_aside.append(change)
                conflicts += [conflict] if change in recent else []
        return conflicts

    def _restage(self, release: Release, changes: list[Change]) -> None:
        self.release, self.staged = reduce(Release.after, changes, release), changes

    # Write

    def write(self, change: Change) -> None:
        """Write the previewed change, which includes all that is staged, and record it.

        A change that introduces errors is written too: it may be one step of several.
        """
        if change:
            self._record(change, to_write=change)
        self._restage(Release.of(self.project), [])

    @property
    def generators(self) -> list[str]:
        """The targets' commands that rebuild generated files from the edited ones."""
        targets = self.project.config.targets.values()
        return list(dict.fromkeys(target.regenerate for target in targets if target.regenerate))

    def regenerate(self) -> None:
        """Run the generators, and record what they change. Ask first: it is the project's code."""
        root = self.project.root
        for command in self.generators:
            before = unsaved_files(root)
            try:
                status, output = process.capture(["sh", "-c", command], cwd=root)
            finally:  # What an interrupted generator wrote can be undone too.
                if edits := edits_since(root, before):
                    self._record(Change("Regenerate", edits), to_write=Change())
            if status:
                tail = "\n".join(output.splitlines()[-_OUTPUT_LINES_SHOWN:])
                raise RelconError(
                    f"`{command}` failed with status {status}", f"The edit is written.\n{tail}"
                )

    def _record(self, change: Change, *, to_write: Change) -> None:
        entry = JournalEntry(change.summary, change.edits, head_commit(self.project.root))
        targets = Release.of(self.project).targets
        sizes = {name: target.size for name, target in targets.items() if target.size}
        writing.write(self.project, to_write, lambda current: current.with_entry(entry, sizes))

    # Undo

    def written(self) -> Journal:
        """Return the edits that are written, and neither committed nor proposed."""
        writing.recover(self.project)
        return journal.read(self.project)

    def plan_undo(self) -> Change:
        """Return what takes back the last written change, and keeps the user's own edits."""
        return _undoing(self.written())

    def undo(self, change: Change) -> None:
        """Write what `plan_undo` gave."""

        def record(current: Journal) -> JournalFile:
            if _undoing(current) != change:
                raise RelconError("another edit was written since the preview", "Try again.")
            return current.without_last()

        writing.write(self.project, change, record)
        self.reload(Release.of(self.project))

    # Propose

    def plan_proposal(
        self,
        *,
        base: str | None = None,
        branch: str | None = None,
        title: str | None = None,
        draft: bool = False,
        apart: bool = False,
    ) -> EditProposal:
        """Plan one commit that holds the written edits, and its pull request."""
        return plan_proposal(self.project, self.written(), base, branch, title, draft, apart)

    def propose(self, plan: EditProposal, *, update: bool = False) -> Published:
        """Commit, push and open the pull request. After a failure, this finishes the job."""
        published = push_proposal(self.project, plan, update=update)
        sent = plan.written, plan.proposal.branch, plan.proposal.base
        writing.write(self.project, Change(), lambda current: current.with_proposed(*sent))
        return published

    def next_undo(self) -> tuple[Change, Callable[[Change], None]]:
        """Plan to undo the last written edit, or else the merged ones. Also return the writer."""
        if not self.written().changes and (cleanup := self.plan_cleanup()):
            return cleanup, self.clean_up
        return self.plan_undo(), self.undo

    def plan_cleanup(self) -> Change | None:
        """Return what takes merged edits out of the files, where they would stop `git pull`."""
        tree = Release.of(self.project).tree
        try:
            for change in reversed(merged_edits(self.project, self.written())):
                tree = tree.after(tree.rebase(change.undone()))
        except EditConflict:  # A later edit builds on one of them.
            return None
        return replace(tree.pending, summary="Take the merged edits out of the checkout") or None

    def clean_up(self, change: Change) -> None:
        """Write what `plan_cleanup` gave."""
        writing.write(self.project, change, lambda current: current.record)
        self.reload(Release.of(self.project))


def review(
    release: Release, overrides: Mapping[str, object] = {}, ignore: Sequence[str] = ()
) -> Checked:
    """Return the findings that the release's pending change introduces."""
    if not release.earlier:
        return Checked()
    request = CheckRequest.on_sources(overrides, ignore=ignore)
    return Checked(new_findings(release.earlier, release, request).findings)


def _undoing(written: Journal) -> Change:
    if not written.changes:
        raise RelconError("there is nothing to undo")
    last = written.changes[-1]
    for edit in written.overwritten.intersection(last.edits):
        raise EditConflict(last.undone().summary, edit.path)
    return last.undone()
