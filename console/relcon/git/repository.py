"""A repository's branches and remotes. Nothing here touches a checkout or an index."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from relcon import files
from relcon.errors import RelconError, unknown_name
from relcon.git.command import git_text, run_git
from relcon.git.errors import GitError
from relcon.git.objects import Commit, ObjectStore
from relcon.project import Project

_USUAL_TRUNKS = ("main", "master", "trunk", "develop")
_REFLOG_MARK = "relcon"
_FETCH_MARK = "relcon/fetched"


@dataclass(frozen=True)
class CheckoutStatus:
    """What `git status` says, in short."""

    branch: str | None
    """None on a detached HEAD."""
    commit: str | None
    """None before the first commit."""
    changed: int
    """Tracked files that differ from HEAD."""
    ahead: int = 0
    behind: int = 0

    def __str__(self) -> str:
        marks = {"↑": self.ahead, "↓": self.behind, "*": self.changed}
        counts = (f"{mark}{count}" for mark, count in marks.items() if count)
        return " ".join([self.branch or "detached", *counts])


@dataclass(frozen=True)
class Branch:
    name: str
    """Without the remote's name."""
    commit: str
    unpushed: bool = False
    """The local branch has commits that its remote-tracking branch lacks."""


class OwnBranch(NamedTuple):
    """A local branch that relcon made."""

    name: str
    commit: str
    note: str
    """`pick BASE` or `revert BASE`, from the reflog. Empty for an edit."""


@dataclass(frozen=True)
class Repository:
    root: Path
    common_dir: Path
    """The `.git` folder that all worktrees share."""
    remote: str = "origin"
    """Where trunk and the release branches live."""
    trunk_name: str | None = None
    release_patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, project: Project) -> "Repository":
        settings = project.config.backport
        found = cls.open(project.root, project.config.github.remote)
        return replace(found, trunk_name=settings.trunk, release_patterns=settings.branches)

    @classmethod
    def open(cls, start: Path, remote: str = "origin") -> "Repository":
        places = ("--path-format=absolute", "--git-common-dir", "--show-cdup")
        try:
            common_dir, *up = git_text(start, "rev-parse", *places).splitlines()
        except GitError as error:
            if "not a git repository" not in error.complaint:
                raise
            raise RelconError(f"{start} is not in a git repository") from error
        return cls(start.joinpath(*up).resolve(), Path(common_dir), remote)

    @property
    def objects(self) -> ObjectStore:
        return ObjectStore(self.root)

    def main_checkout(self) -> Path:
        """Return the main worktree, which the others were added to."""
        first = git_text(self.root, "worktree", "list", "--porcelain").partition("\n")[0]
        return Path(first.removeprefix("worktree "))

    def current_branch(self) -> str | None:
        return git_text(self.root, "branch", "--show-current") or None

    def status(self) -> CheckoutStatus:
        report = ("status", "--porcelain=v2", "--branch", "--untracked-files=no")
        # Without this, `status` would rewrite the user's index.
        lines = git_text(self.root, *report, env={"GIT_OPTIONAL_LOCKS": "0"}).splitlines()
        facts = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("# "))
        ahead, behind = (abs(int(count)) for count in facts.get("branch.ab", "0 0").split())
        return CheckoutStatus(
            branch=None if facts["branch.head"] == "(detached)" else facts["branch.head"],
            commit=None if facts["branch.oid"] == "(initial)" else facts["branch.oid"],
            changed=len(lines) - len(facts),
            ahead=ahead,
            behind=behind,
        )

    def find(self, revision: str) -> str | None:
        """Return the commit that a revision names, or None. The revision may be any text."""
        verify = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        found = git_text(self.root, *verify, f"{revision}^{{commit}}", ok=(0, 1, 128))
        return found if re.fullmatch(r"[0-9a-f]+", found) else None

    def resolve(self, revision: str) -> str:
        if commit := self.find(revision):
            return commit
        fetch = "git fetch --unshallow" if self.is_shallow else "git fetch"
        raise RelconError(f"'{revision}' names no commit here", f"Check it, or run `{fetch}`.")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or not self.objects.ids("-1", older, f"^{newer}")

    def contains(self, tip: str, commit: str) -> bool:
        """Tell whether `tip` has a commit, which need not be in this clone."""
        return commit == tip or bool(self.find(commit) and self.is_ancestor(commit, tip))

    def merge_base(self, one: str, other: str) -> str:
        """Return the last commit that both have, or an empty string for unrelated histories."""
        return git_text(self.root, "merge-base", one, other, ok=(0, 1))

    def fork_point(self, branch: str, commit: str) -> str:
        """Return the last commit that `commit` shares with a branch."""
        return self.merge_base(self.branch(branch).commit, commit)

    def branch_point(self, revision: str) -> str:
        """Return the last commit that HEAD shares with a branch or revision."""
        branch = None if revision == "HEAD" else self.find_branch(revision)
        if commit := self.merge_base(branch.commit if branch else self.resolve(revision), "HEAD"):
            return commit
        advice = "Run `git fetch --unshallow`; with actions/checkout, set `fetch-depth: 0`."
        raise RelconError(
            f"HEAD shares no commit with {revision}", advice if self.is_shallow else ""
        )

    @property
    def is_shallow(self) -> bool:
        return (self.common_dir / "shallow").exists()

    def unpushed(self, commit: str) -> list[Commit]:
        """List the commit and its ancestors that no remote has. Empty before the first fetch."""
        has_fetched = bool(self.refs(self._tracked))
        return self.objects.log(commit, "--not", "--remotes") if has_fetched else []

    def remotes(self) -> list[str]:
        """List the remotes that have a URL. `git remote` also lists those with only a setting."""
        keys = ("config", "--name-only", "--get-regexp", r"^remote\..*\.url$")
        return re.findall(r"(?m)^remote\.(.*)\.url$", git_text(self.root, *keys, ok=(0, 1)))

    def branch_names(self) -> list[str]:
        """List the local branches and those of the remote, highest version first."""
        local, tracked = self._tips()
        return sorted({*local, *tracked} - {"HEAD"}, key=_version_order, reverse=True)

    def release_branches(self) -> list[str]:
        return list(filter(self.is_release, self.branch_names()))

    def is_release(self, branch: str) -> bool:
        return any(fnmatchcase(branch, pattern) for pattern in self.release_patterns)

    def find_branch(self, name: str) -> Branch | None:
        """Return the local branch, or the remote's if the local one is missing or behind it."""
        own, tracked = self._tips()
        local = own.get(name)
        if not local and name not in tracked:
            name = name.removeprefix(f"{self.remote}/")
        pushed = tracked.get(name)
        if pushed and (not local or self.is_ancestor(local, pushed)):
            return Branch(name, pushed)
        return Branch(name, local, unpushed=bool(pushed)) if local else None

    def branch(self, name: str) -> Branch:
        if branch := self.find_branch(name):
            return branch
        if self.is_shallow:
            raise RelconError(
                f"this shallow clone has no branch '{name}'",
                f"Run `git remote set-branches {self.remote} '*'` and `git fetch --unshallow`.",
            )
        raise unknown_name("branch", name, self.branch_names()[:200])

    def trunk(self) -> Branch | None:
        """Return the configured trunk, or else the remote's default branch, or a usual name."""
        if self.trunk_name:
            return self.branch(self.trunk_name)
        head = git_text(self.root, "symbolic-ref", "-q", f"{self._tracked}HEAD", ok=(0, 1, 128))
        for name in (head.removeprefix(self._tracked), *_USUAL_TRUNKS):
            if name and not self.is_release(name) and (branch := self.find_branch(name)):
                return branch
        return None

    def check_branch_name(self, name: str) -> None:
        checked = git_text(self.root, "check-ref-format", "--branch", name, ok=(0, 128))
        if not name or checked != name:
            raise RelconError(f"'{name}' is not a valid branch name")

    def set_branch(
        self, name: str, commit: str, *, expected: str | None = None, note: str = ""
    ) -> None:
        """Create a branch, or move it from `expected`. The reflog keeps the note."""
        self.check_branch_name(name)
        ref = self._free_ref(name) if expected else f"refs/heads/{name}"
        reflog = ("--create-reflog", "-m", f"{_REFLOG_MARK} {note}")
        run_git(self.root, "update-ref", *reflog, ref, commit, expected or "")

    def delete_branch(self, name: str, expected: str) -> None:
        run_git(self.root, "update-ref", "-d", self._free_ref(name), expected)

    def _free_ref(self, branch: str) -> str:
        """Return the ref of a branch that is to move. It is an error if it is checked out."""
        ref = f"refs/heads/{branch}"
        if checkout := git_text(self.root, "for-each-ref", "--format=%(worktreepath)", ref):
            raise RelconError(
                f"{branch} is checked out in {checkout}", "Switch away from it first."
            )
        return ref

    def own_branches(self) -> list[OwnBranch]:
        """List the recent branches that `set_branch` was the last to move, newest first."""
        walk = ("--walk-reflogs", "--branches", "--since=2.weeks")
        log = git_text(self.root, "log", *walk, "--format=%gd %H %gs")
        found = re.findall(rf"(?m)^(\S+)@\{{0\}} (\w+) {_REFLOG_MARK}(?: (.*))?$", log)
        return [OwnBranch(*fields) for fields in found]

    def refs(self, prefix: str, merged: str | None = None) -> dict[str, str]:
        """Return the commit of each ref under `prefix`, or of those that `merged` contains."""
        options = ["--format=%(refname) %(objectname) %(*objectname)"]
        options += [f"--merged={merged}"] if merged else []
        listed = git_text(self.root, "for-each-ref", *options, prefix)
        rows = (line.rstrip().split(" ") for line in listed.split("\n") if line)
        return {row[0].removeprefix(prefix): row[-1] for row in rows}

    def remote_refs(self, remote: str, *patterns: str, env: Mapping[str, str]) -> dict[str, str]:
        """Ask a remote for the commits that its refs are at now."""
        listed = git_text(self.root, "ls-remote", "--", remote, *patterns, env=env)
        rows = (line.split("\t") for line in listed.split("\n") if line)
        return {ref.removesuffix("^{}"): commit for commit, ref in rows}

    def fetched_at(self) -> float | None:
        """Return when this clone last fetched, or else was made, in seconds since 1970."""
        marks = (_FETCH_MARK, "FETCH_HEAD", f"logs/{self._tracked}HEAD")
        found = [file.stat() for mark in marks if (file := self.common_dir / mark).exists()]
        # A fetch that fails leaves FETCH_HEAD empty.
        return max((file.st_mtime for file in found if file.st_size), default=None)

    def pushed_commit(self, remote: str, branch: str, env: Mapping[str, str]) -> str | None:
        """Return the commit that a remote's branch is at now, and fetch it if it is not here."""
        ref = f"refs/heads/{branch}"
        commit = self.remote_refs(remote, ref, env=env).get(ref)
        if commit and not self.find(commit):
            replace(self, remote=remote).fetch(ref, env=env)
        return commit

    def fetch(self, *refspecs: str, env: Mapping[str, str] | None = None) -> None:
        """Fetch the refspecs, or by default the remote's branches and their tags."""
        options = ["--quiet", "--no-write-fetch-head", "--no-recurse-submodules"]
        options += ["--no-tags"] if refspecs else []
        run_git(self.root, "fetch", *options, "--", self.remote, *refspecs, env=env)
        if not refspecs:
            with files.replacing(self.common_dir / _FETCH_MARK) as mark:
                mark.write(self.remote.encode())

    def push(
        self,
        remote: str,
        branch: str,
        *,
        commit: str | None = None,
        lease: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        """Push a branch, or `commit` under its name. A refusal is a `GitError`.

        With `lease`, the remote's branch is replaced only if it is still at that commit.
        """
        ref = f"refs/heads/{branch}"
        force = [f"--force-with-lease={ref}:{lease}"] if lease else []
        options = ("--no-follow-tags", "--no-recurse-submodules", *force)
        run_git(self.root, "push", *options, "--", remote, f"{commit or ref}:{ref}", env=env)

    @property
    def _tracked(self) -> str:
        """The prefix of the remote-tracking branches."""
        return f"refs/remotes/{self.remote}/"

    def _tips(self) -> list[dict[str, str]]:
        """Return the commit of each local branch by name, and then of each of the remote's."""
        prefixes = ("refs/heads/", self._tracked)
        listed = git_text(self.root, "for-each-ref", "--format=%(refname) %(objectname)", *prefixes)
        refs = [line.split(" ") for line in listed.splitlines()]
        return [
            {ref.removeprefix(prefix): commit for ref, commit in refs if ref.startswith(prefix)}
            for prefix in prefixes
        ]


def _version_order(name: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", name)], name
