"""The `[github]` and `[backport]` tables."""

import re
from typing import Annotated

from msgspec import Meta

from relcon.config.records import Record
from relcon.errors import unknown_name

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_RELEASE_FIELDS = ("onto", "version")
_CHANGE_FIELDS = (*_RELEASE_FIELDS, "id", "title", "changes")

RemoteName = Annotated[str, Meta(pattern=r"^\w[\w./-]*$")]


def fill(template: str, onto: str, **fields: str) -> str:
    """Fill in a template for the branch `onto`. Braces in the values stay as they are."""
    version = re.search(r"\d+(\.\w+)*", onto)
    fields |= {"onto": onto, "version": version[0] if version else onto.rpartition("/")[2]}
    return _PLACEHOLDER.sub(lambda found: fields[found[1]], template)


def _check_placeholders(known: tuple[str, ...], *templates: str) -> None:
    for name in _PLACEHOLDER.findall(" ".join(templates)):
        if name not in known:
            raise ValueError(str(unknown_name("placeholder", name, known)))


class GitHubSettings(Record):
    remote: RemoteName = "origin"
    """The remote of the repository that takes the pull requests."""
    fork: RemoteName | None = None
    """The remote that branches are pushed to, when that is another one."""
    repository: Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.-]+$")] | None = None
    api_url: Annotated[str, Meta(pattern=r"^https?://[^/@]+(/|$)")] | None = None

    @property
    def push_remote(self) -> str:
        return self.fork or self.remote


class PickTemplates(Record):
    branch: str = "pick/{id}-to-{onto}"
    title: str = "[{onto}] {title}"
    body: str = "Cherry-picks onto {onto}:\n\n{changes}"
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _check_placeholders(_CHANGE_FIELDS, self.branch, self.title, self.body, *self.labels)


class RevertTemplates(PickTemplates):
    branch: str = "revert/{id}-on-{onto}"
    title: str = "{title}"
    body: str = "{changes}"


class Declined(Record):
    """A change that the team has decided to leave out of a release."""

    change: Annotated[str, Meta(pattern=r"^(#\d+|[0-9a-f]{7,64})$")]
    onto: str
    why: Annotated[str, Meta(pattern=r"\S")]


class BackportSettings(Record):
    trunk: str | None = None
    branches: tuple[str, ...] = ("release/*", "release-*", "rel-*")
    labels: tuple[str, ...] = ()
    """A pull request with all of these is in the queue."""
    milestone: str | None = None
    trackers: dict[str, int] = {}
    """For a release branch, the issue that gets a comment about each new pull request."""
    draft: bool = False
    declined: tuple[Declined, ...] = ()
    pick: PickTemplates = PickTemplates()
    revert: RevertTemplates = RevertTemplates()

    def __post_init__(self) -> None:
        _check_placeholders(_RELEASE_FIELDS, self.milestone or "", *self.labels)
