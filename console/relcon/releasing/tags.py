"""The tag of a branch's last release, and the name of its next one."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from packaging.version import InvalidVersion, Version

from relcon.git.repository import Repository

_TAG = re.compile(r"(.*?)(\d+\.\d+.*)")


class Tag(NamedTuple):
    name: str
    commit: str
    prefix: str
    version: Version


def version_tags(tags: Mapping[str, str]) -> list[Tag]:
    """Keep the tags that name a version, given each tag's commit."""
    found = []
    for name, commit in tags.items():
        if parts := _TAG.fullmatch(name):
            with suppress(InvalidVersion):
                found.append(Tag(name, commit, parts[1], Version(parts[2])))
    return found


def last_release(repository: Repository, tip: str) -> Tag | None:
    """Return the newest version tag that `tip` has.

    A release candidate counts only until its series has a release.
    """
    if not (tags := version_tags(repository.refs("refs/tags/", merged=tip))):
        return None
    newest = repository.objects.newest({tag.commit for tag in tags})
    latest = max((tag for tag in tags if tag.commit == newest), key=lambda tag: tag.version)
    series = (latest.prefix, latest.version.release[:2])
    in_series = [tag for tag in tags if (tag.prefix, tag.version.release[:2]) == series]
    releases = [tag for tag in in_series if not tag.version.is_prerelease]
    return max(releases, key=lambda tag: tag.version, default=latest)


def next_release(branch: str, last: Tag | None) -> str:
    """Name the next tag, after the last one and any version in the branch's name."""
    named = re.search(r"\d+(\.\d+)+", branch)
    candidates = [(*Version(named[0]).release, 0)[:3]] if named else []
    if last:
        major, minor, patch, *_ = (*last.version.release, 0)
        candidates.append((major, minor, patch + (not last.version.is_prerelease)))
    version = ".".join(map(str, max(candidates))) if candidates else "VERSION"
    return (last.prefix if last else "v") + version
