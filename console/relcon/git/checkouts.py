"""A worktree of relcon's own, in which a person resolves a conflict."""

import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from relcon import files
from relcon.git.command import names, run_git
from relcon.git.objects import DRAFT_IDENTITY, LITERAL_PATHS, OWN_INDEX, Commit, TreeEntry
from relcon.git.repository import Repository

# No hook runs, and no recorded resolution is replayed unasked.
_CONFIG = (
    f"core.hooksPath={os.devnull}",
    "commit.gpgSign=false",
    "rerere.enabled=false",
    *OWN_INDEX,
)
_MERGE_TOOL_COPIES = [f"*_{side}_[0-9]*" for side in ("BACKUP", "BASE", "LOCAL", "REMOTE")]
_BACKUPS = ("*.orig", "*~", ".*.sw?", *_MERGE_TOOL_COPIES)
_ENVIRONMENT = {**DRAFT_IDENTITY, **LITERAL_PATHS, "GIT_LFS_SKIP_SMUDGE": "1"}
_MARKER_SIZE = 7


@dataclass(frozen=True)
class Checkout:
    path: Path

    @property
    def exists(self) -> bool:
        return (self.path / ".git").exists()

    def read(self, path: str) -> bytes:
        """Return a file's content, or nothing if the path is no file."""
        return file.read_bytes() if (file := self.path / path).is_file() else b""

    def digest(self, path: str) -> str:
        return hashlib.sha256(os.fsencode(path) + b"\0" + self.read(path)).hexdigest()

    def write(self, path: str, content: bytes) -> None:
        with files.replacing(self.path / path) as file:
            file.write(content)

    def create(self, repository: Repository, commit: str) -> None:
        """Check out `commit`, in place of whatever an earlier run left here."""
        self.remove(repository)
        add = ("worktree", "add", "--quiet", "--detach", str(self.path), commit)
        run_git(repository.root, *add, config=_CONFIG, env=_ENVIRONMENT)

    def remove(self, repository: Repository) -> None:
        forget = ("worktree", "remove", "--force", "--force", str(self.path))
        run_git(repository.root, *forget, ok=(0, 128))
        if self.path.exists():  # Git refuses a half-made worktree, but forgets one that is gone.
            shutil.rmtree(self.path)
            run_git(repository.root, *forget, ok=(0, 128))

    def pick(self, commit: Commit) -> bool:
        """Cherry-pick onto HEAD. Return False if git stopped at a conflict."""
        before = self._git("rev-parse", "HEAD")
        self._cherry_pick(commit, "--keep-redundant-commits")
        return self._git("rev-parse", "HEAD") != before

    def try_pick(self, tree: str, commit: Commit) -> tuple[str, ...]:
        """Cherry-pick onto `tree` in the index, and return the files that conflict."""
        self._git("read-tree", tree)
        self._cherry_pick(commit, "--no-commit")
        return self.unmerged()

    def unmerged(self) -> tuple[str, ...]:
        return tuple(self._stages("--unmerged"))

    def markers(self) -> dict[str, list[int]]:
        """Return the line numbers of the conflict markers left in each file that conflicted.

        A line may only look like a marker, as the underline of a heading does. It counts if the
        file has more copies of it than a merge of the two sides would.
        """
        left = {}
        for path, stages in self._stages("--unmerged", "--resolve-undo").items():
            marker = self._marker_pattern(path)
            found = _matching_lines(marker, self.read(path))
            sides = [Counter[bytes]() for _ in range(3)]
            for stage, entry in stages.items() if found else ():
                content = self._git("cat-file", "blob", entry.id)
                sides[stage - 1].update(_matching_lines(marker, content).values())
            base, ours, theirs = sides
            extra = Counter(found.values()) - (ours + theirs - (base & ours & theirs))
            if lines := [number for number, line in found.items() if line in extra]:
                left[path] = lines
        return left

    def untracked(self) -> list[str]:
        """List new files, leaving out the backups of editors and merge tools."""
        backups = [f"--exclude={pattern}" for pattern in _BACKUPS]
        return names(self._git("ls-files", "-z", "--others", "--exclude-standard", *backups))

    def edited(self) -> list[str]:
        """List the files that conflicted, and any other with edits that are not staged."""
        self._git("update-index", "-q", "--unmerged", "--refresh", ok=(0, 1))
        changed = names(self._git("diff-files", "-z", "--name-only"))
        return sorted({*self._stages("--unmerged", "--resolve-undo"), *changed})

    def diff(self) -> str:
        return os.fsdecode(self._git("diff-index", "--patch", "--find-renames", "HEAD"))

    def take(self, path: str, *, theirs: bool) -> None:
        """Resolve a whole file in favour of one side, which may be to delete it."""
        self._put(path, self._stages("--unmerged")[path].get(3 if theirs else 2))

    def reopen(self, path: str) -> None:
        """Undo `take`."""
        stages = self._stages("--resolve-undo")[path]
        self._put(path, stages.get(2) or stages.get(3))
        gone = TreeEntry("0", "0" * len(next(iter(stages.values())).id))
        records = (f"{e.mode} {e.id} {n}\t{path}\0" for n, e in {0: gone, **stages}.items())
        self._git("update-index", "-z", "--index-info", stdin=os.fsencode("".join(records)))

    def _put(self, path: str, entry: TreeEntry | None) -> None:
        """Stage a file and write it to disk, or delete it if `entry` is None."""
        if entry:
            self._git("update-index", "--add", "--cacheinfo", entry.mode, entry.id, path)
            self._git("checkout-index", "--force", "--", path)
        else:
            self._git("rm", "--force", "--quiet", "--ignore-unmatch", "--", path)

    def stage_edits(self) -> None:
        self._git("add", "--update")

    def write_tree(self) -> str:
        return self._git("write-tree").decode().strip()

    def merge_tool_command(self, paths: Iterable[str]) -> list[str]:
        options = ("-C", str(self.path), "--literal-pathspecs", "-c", "mergetool.keepBackup=false")
        return ["git", *options, "mergetool", "--", *paths]

    def _cherry_pick(self, commit: Commit, option: str) -> None:
        mainline = ["--mainline=1"] if len(commit.parents) > 1 else []
        self._git("cherry-pick", "--no-edit", option, *mainline, commit.id, ok=(0, 1))

    def _stages(self, *options: str) -> dict[str, dict[int, TreeEntry]]:
        """Return each conflicted path's blobs by stage: 1 is the base, 2 ours and 3 theirs."""
        stages: dict[str, dict[int, TreeEntry]] = {}
        for entry in names(self._git("ls-files", "-z", *options)):
            facts, _, path = entry.partition("\t")
            mode, id, stage = facts.split()
            stages.setdefault(path, {})[int(stage)] = TreeEntry(mode, id)
        return dict(sorted(stages.items()))

    def _marker_pattern(self, path: str) -> re.Pattern[bytes]:
        """Match the markers of every conflict style, in git's size or the file's own."""
        value = names(self._git("check-attr", "-z", "conflict-marker-size", "--", path))[-1]
        size = (int(value) if value.isdecimal() else 0) or _MARKER_SIZE
        sizes = (min(size, _MARKER_SIZE) - 1, size, _MARKER_SIZE)
        return re.compile(rb"([<|>])\1{%d,}(?: .*)?|={%d}|={%d}" % sizes)

    def _git(self, *arguments: str, ok: tuple[int, ...] = (0,), stdin: bytes = b"") -> bytes:
        # Without GIT_DIR, git would find the user's repository if this `.git` were gone.
        env = {**_ENVIRONMENT, "GIT_DIR": str(self.path / ".git"), "GIT_WORK_TREE": str(self.path)}
        return run_git(self.path, *arguments, ok=ok, stdin=stdin, config=_CONFIG, env=env)


def _matching_lines(pattern: re.Pattern[bytes], content: bytes) -> dict[int, bytes]:
    lines = enumerate(map(bytes.rstrip, content.split(b"\n")), 1)
    return {number: line for number, line in lines if pattern.fullmatch(line)}
