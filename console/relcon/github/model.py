"""What the rest of relcon sees of GitHub: pull requests, checks and refused requests."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from relcon.errors import RelconError

CheckState = Literal["failed", "pending", "unknown", "passed", "skipped"]
Review = Literal["approved", "changes requested", "review requested", ""]
WORST_FIRST: tuple[CheckState, ...] = get_args(CheckState)

_STATES: dict[str, CheckState] = {
    **dict.fromkeys(("failure", "error", "cancelled", "timed_out", "startup_failure"), "failed"),
    **dict.fromkeys(("queued", "in_progress", "waiting", "requested", "pending"), "pending"),
    **dict.fromkeys(("action_required", "expected"), "pending"),
    **dict.fromkeys(("neutral", "skipped"), "skipped"),
    "success": "passed",
}


class ApiError(RelconError):
    """A request that failed. `status` is the HTTP status, or 0 if no answer came."""

    def __init__(self, status: int, message: str, advice: str = "") -> None:
        super().__init__(message, advice)
        self.status = status


class BadReply(RelconError):
    """A reply in another shape than the API's, such as a proxy's login page."""

    def __init__(self) -> None:
        super().__init__(
            "the answer is not what GitHub's API sends",
            "Check `api-url` under [github], and any proxy.",
        )


class PullEnd(NamedTuple):
    """The head or the base of a pull request."""

    ref: str
    sha: str


@dataclass(frozen=True)
class PullSummary:
    """What a search by label tells of a pull request."""

    number: int
    title: str
    body: str
    url: str
    author: str | None
    labels: tuple[str, ...]
    created: int
    """In seconds since 1970."""

    def has_label(self, name: str) -> bool:
        return name.casefold() in map(str.casefold, self.labels)


@dataclass(frozen=True)
class PullRequest(PullSummary):
    is_open: bool
    draft: bool
    head: PullEnd
    base: PullEnd
    own_branch: str | None
    """The head branch, if it is in the repository that the user pushes to."""
    landed_as: str | None
    """The merge commit, the squashed commit or the last rebased one. None if a bot landed it."""
    awaits_review: bool


@dataclass(frozen=True)
class Check:
    """A job, a commit status, or a workflow or required check that no job reports on yet."""

    name: str
    result: str
    """GitHub's word for it, such as `timed_out`."""
    url: str | None = None
    job: int | None = None
    """The id of the Actions job that has its log."""
    run: int | None = None
    """The id of the workflow run that the job belongs to."""

    @property
    def state(self) -> CheckState:
        return _STATES.get(self.result.lower(), "unknown")
