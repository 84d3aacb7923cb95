"""Reading and writing commits and trees, without a checkout or the user's index."""

import os
import re
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from relcon.errors import RelconError
from relcon.git.command import git_text, run_git
from relcon.git.errors import GitError

FILE_MODE = "100644"
LITERAL_PATHS = {"GIT_LITERAL_PATHSPECS": "1"}
OWN_INDEX = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=")
"""Settings for an index of relcon's own: it lists every file, and stands alone."""

_LOG_FORMAT = "--format=%H%x00%P%x00%T%x00%an%x00%ae%x00%ad%x00%B"
_LOG_FIELDS = 7
_TRAILER = re.compile(r"[\w-]+: |\(cherry picked from commit |\s")


class Author(NamedTuple):
    name: str
    email: str
    date: str
    """Seconds since 1970, and the time zone."""

    def environment(self, role: str) -> dict[str, str]:
        fields = {"NAME": self.name, "EMAIL": self.email, "DATE": f"@{self.date}"}
        return {f"GIT_{role}_{field}": value for field, value in fields.items()}


class Commit(NamedTuple):
    """A tuple, because a history holds a hundred thousand of them."""

    id: str
    parents: tuple[str, ...]
    """Empty at the edge of a shallow clone too: `ObjectStore.parent` tells that from a root."""
    tree: str
    author: Author
    message: str

    @property
    def subject(self) -> str:
        return subject_of(self.message)

    @property
    def body(self) -> str:
        return self.message.lstrip().partition("\n")[2].strip()

    @property
    def date(self) -> int:
        """When it was written, in seconds since 1970."""
        return int(self.author.date.partition(" ")[0] or 0)


class TreeEntry(NamedTuple):
    """A file, link or submodule in a tree."""

    mode: str
    id: str


# Drafts are the same objects on every run, and need no identity. They are dated in the future,
# since git searches the whole history for the merge base of a commit that is older than it all.
DRAFTER = Author("relcon", "relcon@invalid", "4000000000 +0000")
DRAFT_IDENTITY = DRAFTER.environment("AUTHOR") | DRAFTER.environment("COMMITTER")


def short(commit: str) -> str:
    return commit[:10]


def subject_of(message: str) -> str:
    return message.lstrip().partition("\n")[0].strip()


def with_trailer(message: str, trailer: str) -> str:
    """Append a trailer to a commit message, as `git cherry-pick -x` and `--signoff` do."""
    message = message.rstrip()
    _, gap, last = message.rpartition("\n\n")
    ends_in_trailers = gap and all(map(_TRAILER.match, last.split("\n")))
    return message + ("\n" if ends_in_trailers else "\n\n") + trailer + "\n"


@dataclass(frozen=True)
class ObjectStore:
    """A repository's object store. Revisions are ids or ranges of ids, never a user's words."""

    root: Path

    def log(self, *revisions: str) -> list[Commit]:
        """List the commits that `git log` would, newest first."""
        printed = run_git(self.root, "log", "-z", "--date=raw", _LOG_FORMAT, *revisions, "--")
        fields = iter(printed.decode(errors="replace").split("\0"))
        return [
            Commit(id, tuple(parents.split()), tree, Author(name, email, date), message)
            for id, parents, tree, name, email, date, message in zip(
                *[fields] * _LOG_FIELDS, strict=False
            )
        ]

    def commit(self, id: str) -> Commit:
        return self.log("--no-walk", id)[0]

    def ids(self, *revisions: str, paths: Iterable[str] = ()) -> list[str]:
        """List the ids of the commits that `git rev-list` would, newest first."""
        return git_text(self.root, "rev-list", *revisions, "--", *paths, env=LITERAL_PATHS).split()

    def commits_between(self, base: str, tip: str) -> list[Commit]:
        """List the commits of `base..tip`, oldest first and without merges."""
        return self.log("--reverse", "--topo-order", "--no-merges", tip, f"^{base}")

    def newest(self, ids: Collection[str]) -> str:
        """Return the latest of some commits, which is never an ancestor of another."""
        if len(ids) == 1:  # Git would walk the whole history.
            return next(iter(ids))
        listing = "\n".join(ids).encode()
        return git_text(self.root, "rev-list", "-1", "--date-order", "--stdin", stdin=listing)

    def existing(self, ids: Collection[str]) -> set[str]:
        """Return those of the commits that are in this clone."""
        return set(self.ids("--no-walk", "--ignore-missing", *ids)) if ids else set()

    def parent(self, commit: Commit) -> str | None:
        """Return the commit's first parent, or None for a root.

        Raises where a shallow clone cut the parent off: the commit would seem to add every file.
        """
        if commit.parents:
            return commit.parents[0]
        headers = run_git(self.root, "cat-file", "commit", commit.id).partition(b"\n\n")[0]
        if b"\nparent " in headers:
            raise RelconError(
                f"this clone is shallow, and lacks the history before {short(commit.id)}",
                "Run `git fetch --unshallow`; with actions/checkout, set `fetch-depth: 0`.",
            )
        return None

    def tree_before(self, commit: Commit) -> str:
        """Return the tree that the commit changed: its first parent's, or the empty tree."""
        parent = self.parent(commit)
        return self.commit(parent).tree if parent else git_text(self.root, "mktree")

    def committers(self, *revisions: str) -> list[str]:
        """List the committers' addresses, in the order of `log`."""
        return git_text(self.root, "log", "--format=%ce", *revisions, "--").splitlines()

    def touching(self, newest: str, excluded: str, paths: Iterable[str]) -> list[str]:
        """List the commits of `excluded..newest` that changed any of the paths, oldest first."""
        order = ("--reverse", "--topo-order", "--no-merges")
        return self.ids(*order, newest, f"^{excluded}", paths=paths)

    def blame(self, commit: str, excluded: str, path: str, lines: Iterable[int]) -> set[str]:
        """Return the commits of `excluded..commit` that last wrote these lines, counted from 1."""
        spans = [f"-L{line},{line}" for line in lines]
        since = f"{excluded}..{commit}"
        options = ("--incremental", "--no-ignore-revs-file", "--no-textconv")
        printed = run_git(self.root, "blame", *options, *spans, since, "--", path)
        return {id.decode() for id in re.findall(rb"(?m)^([0-9a-f]{40,}) ", printed)}

    def read(self, blob: str) -> bytes:
        return run_git(self.root, "cat-file", "blob", blob)

    def write(self, content: bytes, *, filtered_as: str | None = None) -> str:
        """Store a blob; `filtered_as` applies that path's line-end and LFS filters."""
        filters = f"--path={filtered_as}" if filtered_as else "--no-filters"
        return git_text(self.root, "hash-object", "-w", "--stdin", filters, stdin=content)

    def tree_with(self, base: str, entries: Mapping[str, TreeEntry | None]) -> str:
        """Return the tree of `base` with these paths replaced, or removed where None."""
        gone = TreeEntry("0", "0" * len(base))
        records = [f"{' '.join(entry or gone)}\t{path}\0" for path, entry in entries.items()]
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            git = partial(git_text, self.root, env=env, config=OWN_INDEX)
            git("read-tree", base)
            git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(records)))
            return git("write-tree")

    def draft(self, tree: str, parent: str | None = None, message: str = "draft") -> Commit:
        """Write a throw-away commit to merge with. No branch will point at it."""
        arguments = ["commit-tree", tree, *(["-p", parent] if parent else [])]
        id = git_text(self.root, *arguments, stdin=message.encode(), env=DRAFT_IDENTITY)
        return Commit(id, (parent,) if parent else (), tree, DRAFTER, message)

    def squashed(self, commits: Sequence[Commit]) -> Commit:
        """Return a draft that makes the whole change of consecutive commits."""
        return self.draft(commits[-1].tree, self.parent(commits[0]))

    def record(self, tree: str, parent: str, message: str, author: Author | None = None) -> str:
        """Commit as the user, following `commit.gpgSign` and `format.signOff`. No hook runs."""
        sign_off = f"Signed-off-by: {self.identity()}"
        if self._is_set("format.signOff") and sign_off not in message:
            message = with_trailer(message, sign_off)
        signing = ["-S"] if self._is_set("commit.gpgSign") else []
        text = os.fsencode(message.rstrip("\n") + "\n")
        env = author.environment("AUTHOR") if author else None
        return git_text(self.root, "commit-tree", *signing, "-p", parent, tree, stdin=text, env=env)

    def identity(self) -> str:
        """Return the user as `Name <email>`."""
        try:
            return git_text(self.root, "var", "GIT_COMMITTER_IDENT").rsplit(" ", 2)[0]
        except GitError as error:
            raise RelconError(
                "git has no identity to commit with",
                "Set user.name and user.email with `git config`, then run this again.",
            ) from error

    def _is_set(self, key: str) -> bool:
        return git_text(self.root, "config", "--type=bool", "--default=false", key) == "true"
