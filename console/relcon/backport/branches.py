"""Trunk and the branch that a pick or a revert starts from."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from relcon import activity
from relcon.backport.history import History
from relcon.backport.messages import MessageReader
from relcon.git.errors import GitError
from relcon.git.merging import MergeResult, pick_onto
from relcon.git.objects import Commit
from relcon.git.repository import Branch, Repository
from relcon.github.client import GitHubClient, connect, git_env
from relcon.github.location import Location, locate
from relcon.github.model import PullRequest
from relcon.project import Project


def jobs_folder(repository: Repository) -> Path:
    """Return the folder that holds the picks in progress."""
    return repository.common_dir / "relcon" / "picks"


def home_project(start: Path = Path()) -> Project:
    """Open the user's project, even from inside the temporary worktree of a conflict."""
    repository = Repository.open(start.resolve())
    is_inside = repository.root.is_relative_to(jobs_folder(repository))
    return Project.open(repository.main_checkout() if is_inside else start)


class BranchPair:
    """A snapshot of trunk and `onto`, with their history and GitHub. For one thread at a time."""

    def __init__(
        self, project: Project, onto: str, *, fetch: bool = False, waits: bool = True
    ) -> None:
        """Without `waits`, GitHub's rate limit is an error at once."""
        self.project = project
        self._waits = waits
        self.repository = Repository.of(project)
        self.objects = self.repository.objects
        if fetch:
            self.fetch()
        self._find_tips(onto)

    def _find_tips(self, onto: str) -> None:
        self.onto = self.repository.branch(onto)
        self.trunk = self.repository.trunk() or self.onto
        self._history: History | None = None

    @property
    def history(self) -> History:
        """The commits of both branches, read on first use."""
        if not self._history:
            reader = MessageReader(self.location.repository.lower() if self.location else None)
            activity.progress(f"Reading the history of {self.trunk.name} and {self.onto.name}")
            self._history = History(self.objects, self.trunk.commit, self.onto.commit, reader)
        return self._history

    @cached_property
    def location(self) -> Location | None:
        return locate(self.project)

    @cached_property
    def hub(self) -> GitHubClient | None:
        return connect(self.project, waits=self._waits)

    @property
    def tree(self) -> str:
        return self.history[self.onto.commit].tree

    def pick_onto(self, tree: str, commits: Iterable[Commit]) -> MergeResult:
        return pick_onto(self.repository, tree, commits)

    def commits_beyond(self, tip: str) -> list[Commit]:
        """List the commits of `tip` that `onto` lacks, oldest first and without merges."""
        return self.objects.commits_between(self.onto.commit, tip)

    def pull_commits(
        self, pulls: Sequence[PullRequest], base: Branch, *, fetch: bool = True
    ) -> dict[int, list[Commit]]:
        """Return by number what each pull request adds to `base`, as `commits_beyond` does.

        The list is empty if its commits are not in this clone and cannot be fetched.
        """
        heads = [pull.head.sha for pull in pulls if re.fullmatch(r"[0-9a-f]+", pull.head.sha)]
        here = self.objects.existing(heads)
        if fetch and (absent := [pull for pull in pulls if pull.head.sha not in here]):
            self.try_fetch(*(f"refs/pull/{pull.number}/head" for pull in absent))
            here = self.objects.existing(heads)
        log = self.objects.log("--topo-order", *here, f"^{base.commit}") if here else []
        found = {}
        for pull in pulls:
            reached = {pull.head.sha}
            for commit in log:
                reached.update(commit.parents if commit.id in reached else ())
            found[pull.number] = [c for c in reversed(log) if c.id in reached and not c.parents[1:]]
        return found

    def pushed_branches(self) -> dict[str, str]:
        """Return the tips, as last seen, of the branches on the remote that takes the picks."""
        return self.repository.refs(f"refs/remotes/{self.project.config.github.push_remote}/")

    def fetch(self, *refspecs: str) -> None:
        activity.progress(f"Fetching from {self.repository.remote}")
        self.repository.fetch(*refspecs, env=git_env(self.project))

    def try_fetch(self, *refspecs: str) -> None:
        """Fetch if that is possible. Without refspecs, the pair then moves to the new tips."""
        with suppress(GitError):
            self.fetch(*refspecs)
            if not refspecs:
                self._find_tips(self.onto.name)

    def catch_up(self) -> None:
        """Fetch if GitHub has commits on `onto` that this clone lacks."""
        tip = self.hub.branch_tip(self.onto.name) if self.hub else None
        if tip and not self.repository.contains(self.onto.commit, tip):
            self.try_fetch()
