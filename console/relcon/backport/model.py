"""The rows of the queue, and the result of a pick or a revert."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from relcon.git.objects import short
from relcon.text import listing

State = Literal["clean", "conflict", "present", "reverted", "declined"]
PickKind = Literal["pick", "revert"]
Status = Literal["picked", "reverted", "conflict", "present", "skipped", "aborted"]


@dataclass(frozen=True)
class QueueItem:
    """One change as it landed on trunk, and its state on a release branch."""

    commits: tuple[str, ...]
    """Oldest first."""
    pr: int | None
    title: str
    state: State = "clean"
    why: str = ""
    author: str = ""
    conflicts: tuple[str, ...] = ()
    warning: str = ""
    merge: str | None = None
    """The merge commit that brought `commits` in."""
    open_pr: int | None = None
    """The open pull request that brings it to the branch."""
    pushed_as: str | None = None
    """Without GitHub, the pushed branch that brings it."""
    is_revert: bool = False
    labels: tuple[str, ...] = ()
    description: str = ""
    date: int = 0
    """In seconds since 1970."""
    size: tuple[int, int] | None = None
    """The lines that it adds and removes, if they were counted."""

    @property
    def name(self) -> str:
        return f"#{self.pr}" if self.pr else short(self.merge or self.commits[-1])

    @property
    def bare_title(self) -> str:
        return self.title.removesuffix(f" ({self.name})")

    @property
    def is_missing(self) -> bool:
        return self.state in ("clean", "conflict")

    @property
    def needs_pick(self) -> bool:
        return self.is_missing and not (self.open_pr or self.pushed_as)

    @property
    def standing(self) -> str:
        """The state in a word or two, as a row shows it."""
        if self.is_missing and not self.needs_pick:
            return f"in #{self.open_pr}" if self.open_pr else "pushed"
        return "not needed" if self.is_revert and self.state == "reverted" else self.state


def tally(items: Iterable[QueueItem]) -> str:
    """Count the items by state: `3 clean, 2 in flight`."""
    words = ("in flight" if i.is_missing and not i.needs_pick else i.standing for i in items)
    return listing(f"{count:,} {word}" for word, count in Counter(words).items())


@dataclass(frozen=True)
class Unlanded:
    """A pull request that has no commits on trunk."""

    pr: int
    title: str
    why: str
    is_open: bool = False
    is_abandoned: bool = False
    """It was closed without landing."""
    base: str | None = None

    @property
    def name(self) -> str:
        return f"#{self.pr}"

    @property
    def is_missing(self) -> bool:
        return not self.is_abandoned


@dataclass(frozen=True)
class PickOutcome:
    """The result of a pick or a revert, which is a new branch. `onto` itself never moves."""

    kind: PickKind
    status: Status
    onto: str
    items: tuple[QueueItem, ...]
    """What the branch carries or undoes; with status `present`, what was asked for."""
    branch: str | None = None
    """It is created with its last commit. During a conflict, this is the name it will get."""
    commit: str | None = None
    conflicts: tuple[str, ...] = ()
    worktree: Path | None = None
    """Where a conflict waits to be resolved."""
    stopped_at: str = ""
    """The subject of the commit that conflicts."""
    message: str = ""
    """A revert's commit message, which says what was and was not reverted."""
    notes: tuple[str, ...] = ()
    """What was left out and why, and warnings."""
    resolved: tuple[str, ...] = ()
    """The files whose conflicts were resolved by hand."""
    start: str | None = None
    tree: str | None = None
    """In a preview: the tree before the pick, and the tree at its end or its first conflict."""
    is_pushed: bool = False

    @property
    def ready(self) -> bool:
        """Whether there is a finished branch to publish."""
        return self.commit is not None
