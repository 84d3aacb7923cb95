"""The parts of GitHub's replies that relcon reads, under GitHub's own names."""

import re
from datetime import datetime

import msgspec


class Reply(msgspec.Struct, frozen=True, kw_only=True):
    pass


class User(Reply, frozen=True):
    login: str


class Label(Reply, frozen=True):
    name: str


class Milestone(Reply, frozen=True):
    title: str
    number: int = 0


class RepositoryName(Reply, frozen=True):
    full_name: str


class Tip(Reply, frozen=True):
    """One end of a pull request."""

    ref: str
    sha: str
    repo: RepositoryName | None = None


class _Numbered(Reply, frozen=True, kw_only=True):
    number: int
    title: str
    html_url: str
    state: str
    body: str | None = None
    labels: tuple[Label, ...] | None = None
    milestone: Milestone | None = None

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    def has_label(self, name: str) -> bool:
        return any(label.name.casefold() == name.casefold() for label in self.labels or ())


class Issue(_Numbered, frozen=True, kw_only=True):
    """A pull request as the list of issues shows it: without branches or commits."""

    pull_request: Reply | None = None
    """None for a plain issue."""


class PullRequest(_Numbered, frozen=True, kw_only=True):
    head: Tip
    base: Tip
    draft: bool = False
    merged_at: datetime | None = None
    """None for one that a bot landed: GitHub shows that as closed."""
    merge_commit_sha: str | None = None

    @property
    def landed_as(self) -> str | None:
        """The merge commit, the squashed commit, or the last of the rebased ones."""
        return self.merge_commit_sha if self.merged_at else None  # Else it is a trial merge.


class CommitDetails(Reply, frozen=True):
    message: str


class PullCommit(Reply, frozen=True):
    """A commit of a pull request's own branch. A rebase keeps its message."""

    commit: CommitDetails


class Event(Reply, frozen=True):
    event: str
    commit_id: str | None = None


class Comment(Reply, frozen=True):
    body: str = ""


class App(Reply, frozen=True):
    slug: str = ""


class CheckRun(Reply, frozen=True):
    id: int
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    app: App | None = None

    @property
    def job(self) -> int | None:
        """The Actions job behind this check. Other services keep their logs to themselves."""
        if self.app and self.app.slug != "github-actions":
            return None
        linked = re.search(r"/jobs?/(\d+)", self.html_url or "")
        return int(linked[1]) if linked else self.id


class Status(Reply, frozen=True):
    context: str
    state: str = ""
    status: str = ""
    """Gitea's name for `state`."""
    target_url: str | None = None
