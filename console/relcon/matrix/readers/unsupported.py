"""Pipelines of the CI services that have no reader. One that names a toolkit is reported."""

from collections.abc import Iterator

from relcon.buildfiles.languages.docker import is_dockerfile
from relcon.buildfiles.source import Source
from relcon.buildfiles.worktree import Worktree
from relcon.gpu.facts import Facts
from relcon.matrix.columns import NAMES_A_TOOLKIT
from relcon.matrix.row import Unread

_SERVICES = ("circleci", "teamcity", "travis", "drone", "tekton", "woodpecker")
FILES = ("*[Jj]enkins*", *(f"*.{service}[./]*" for service in _SERVICES))
WORDS = ("cu",)


def read(facts: Facts, tree: Worktree, source: Source) -> Iterator[Unread]:
    is_pipeline = source.may_drive_builds and not is_dockerfile(source.path)
    if is_pipeline and (found := NAMES_A_TOOLKIT.search(source.text)):
        problem = "this names a toolkit, but relcon has no reader for its CI service"
        yield Unread.at(source, found.start(), problem, pipeline=source)
