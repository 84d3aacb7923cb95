"""The `[github]` and `[backport]` tables."""

from relcon.config.records import Record


class GitHubSettings(Record):
    remote: str = "origin"
    repository: str | None = None
    api_url: str | None = None


class BackportSettings(Record):
    trunk: str | None = None
    branches: tuple[str, ...] = ("release/*", "release-*", "rel-*")
    labels: tuple[str, ...] = ()
