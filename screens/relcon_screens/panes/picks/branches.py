"""Picks and reverts in progress: in conflict, ready to push, or open and being checked."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from textual.content import Content
from textual.message import Message

from relcon.backport.branches import BranchPair
from relcon.backport.model import PickOutcome, QueueItem
from relcon.backport.overview import branch_diff, pick_branches
from relcon.git.repository import Repository
from relcon.github.model import CheckState
from relcon.pulls.ci import PullChecks, open_checks
from relcon.pulls.publishing import Published
from relcon.text import age, listing
from relcon_screens.base_app import flow, on_failure
from relcon_screens.content import Markdown, Paragraph, joined, marked, plain
from relcon_screens.diffs import diff
from relcon_screens.panes.base import SessionRows
from relcon_screens.widgets.rows import Column

READ_CI = "Read CI"
_TONES: dict[CheckState, str] = {"passed": "good", "failed": "error", "pending": "warning"}


@dataclass(frozen=True)
class BranchRow:
    """A branch made here, an open pull request, or both."""

    outcome: PickOutcome | None = None
    published: Published | None = None
    pull: PullChecks | None = None

    @property
    def is_conflict(self) -> bool:
        return bool(self.outcome and self.outcome.status == "conflict")

    @property
    def is_unpublished(self) -> bool:
        if not (outcome := self.outcome) or outcome.is_pushed or self.published:
            return False
        return outcome.ready and not (self.pull and self.pull.commit == outcome.commit)

    @property
    def branch(self) -> str | None:
        """None if it is in somebody else's fork."""
        return self.outcome.branch if self.outcome else self.pull.branch if self.pull else None

    @property
    def has_failed(self) -> bool:
        return bool(self.pull and self.pull.failed)

    @property
    def url(self) -> str | None:
        source = self.pull or self.published
        return source.url if source else None

    @property
    def state(self) -> Content:
        if self.is_conflict:
            return marked("error", "conflict")
        if self.is_unpublished:
            return plain("↑ to push", "accent")
        if self.pull:
            return _check_state(self.pull.state, self.pull.ci)
        return plain("↑ pushed", "muted")

    @property
    def standing(self) -> Content:
        """What the queue shows as the state of a change on this branch."""
        if self.is_conflict:
            return marked("warning", "stopped")
        if self.is_unpublished or not self.pull:
            return self.state
        return _check_state(self.pull.state, f"in #{self.pull.number}, {self.pull.ci}")

    @property
    def title(self) -> str:
        if self.pull:
            return f"#{self.pull.number} {self.pull.title}"
        return str(self.outcome and self.outcome.branch)


class BranchRows(SessionRows[BranchRow]):
    BORDER_TITLE = "Branches and pull requests"
    columns = (
        Column(width=12, fit=True),
        Column(),
        Column(width=17, fit=True),
        Column(width=14, fit=True, needs=84),
    )

    class Closed(Message):
        """A pull request has left the list by itself, so it may have landed."""

    _rows: Sequence[BranchRow] = ()
    _outcomes: Sequence[PickOutcome] = ()
    _pulls: Sequence[PullChecks] = ()
    _published: Mapping[tuple[str | None, str | None], Published] = {}
    """What came of each push from here, by its branch and commit."""

    def cells(self, item: BranchRow) -> list[str | Content]:
        if not (pull := item.pull):
            return [item.state, item.title, "", ""]
        review = pull.review or ("draft" if pull.draft else "")
        return [item.state, item.title, review, plain(pull.author or "", "muted")]

    def words(self, item: BranchRow) -> str:
        return item.url or item.title

    def details(self, item: BranchRow) -> Iterator[Paragraph]:
        yield plain(item.title, "bold")
        if pull := item.pull:
            facts = [pull.author, age(pull.created), pull.standing, listing(pull.labels)]
            yield from (plain(joined(facts), "muted"), pull.url)
            if item.has_failed:
                yield plain(f"Press {self.app.keys['picks.log']} for the causes.", "muted")
            yield from (_check_state(c.state, f"{c.name}: {c.result}") for c in pull.checks)
            yield from ("", Markdown(pull.body))
        elif item.published:
            yield item.published.summary
        if outcome := item.outcome:
            yield from (f"  {one.name}  {one.bare_title}" for one in outcome.items if not pull)
            if item.is_conflict:
                yield marked("error", f"It waits at a conflict in {outcome.stopped_at}")
            else:
                yield from ("", *diff(branch_diff(Repository.of(self.session.project), outcome)))

    def hints(self) -> Iterator[str]:
        if row := self.current:
            if row.has_failed:
                yield from ("picks.log", "picks.rerun")
            if row.pull:
                yield from ("picks.open", "picks.reword")
            if row.branch and not row.is_conflict:
                yield from ("picks.update", "picks.delete")

    def nearest(self, suits: Callable[[BranchRow], object]) -> BranchRow | None:
        """Return the row under the cursor if it suits, or else the first that does."""
        return next((row for row in (self.current, *self.items) if row and suits(row)), None)

    def carrying(self, item: QueueItem) -> BranchRow | None:
        """Return the row that brings a change to the branch."""
        for row in self._rows:
            picked = row.outcome.items if row.outcome and row.outcome.kind == "pick" else ()
            is_open = row.pull and row.pull.number == item.open_pr
            if is_open or any(each.name == item.name for each in picked):
                return row
        return None

    def add_published(self, outcome: PickOutcome, published: Published) -> None:
        self._published = {**self._published, (outcome.branch, outcome.commit): published}
        # The checks that were read belong to the commit that this push replaced.
        self._pulls = [pull for pull in self._pulls if pull.branch != outcome.branch]
        self._redraw()

    async def load(self, cursor_on: str | None) -> None:
        """Read the branches from git, where another run may have added or resolved some."""
        project, onto = self.session.project, self.session.onto
        self._outcomes = await self.app.jobs.run(
            "Read branches", lambda: pick_branches(BranchPair(project, onto))
        )
        self._redraw()
        if cursor_on and cursor_on in (names := [row.branch for row in self.items]):
            self.move_to(names.index(cursor_on))

    @flow
    async def load_checks(self, *, polling: bool = False) -> None:
        """Read the pull requests and their checks; when `polling`, only those that may change."""
        session, jobs, known = self.session, self.app.jobs, self._pulls if polling else ()
        ours = [each.number for each in self._published.values() if each.number]
        job = partial(open_checks, session.project, [*dict.fromkeys(ours)], session.onto, known)
        with on_failure(self._show_unknown):
            self._pulls = await (jobs.run_quietly if polling else jobs.run)(READ_CI, job)
            self._redraw()
        if {pull.number for pull in known} - {pull.number for pull in self._pulls}:
            self.post_message(self.Closed())

    def _show_unknown(self, why: str) -> None:
        self._pulls = ()  # An old pass must not stay in view.
        self._redraw()
        self.app.tell(f"Checks are unknown: {why}", "error")

    def _redraw(self) -> None:
        """List the newest branches first, each with its pull request; then the other requests."""
        pulls = {pull.branch: pull for pull in self._pulls}
        rows = [
            BranchRow(one, self._published.get((one.branch, one.commit)), pulls.get(one.branch))
            for one in self._outcomes
        ]
        own = {outcome.branch for outcome in self._outcomes}
        self._rows = rows + [BranchRow(pull=pull) for pull in self._pulls if pull.branch not in own]
        self.show(self._rows)


def _check_state(state: CheckState, text: str) -> Content:
    return marked(_TONES.get(state, "muted"), text)
