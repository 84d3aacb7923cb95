"""A repository with a trunk and a release branch, and the ways in which changes reach them."""

from contextlib import contextmanager

from support.repos import commit, git

RELEASE = "release/1.0"
PULLS = "https://example.invalid/acme/kernels/pull"


def numbered(**edits):
    """Thirty lines, with `l5="text"` in place of the fifth."""
    return "".join(edits.get(f"l{n}", f"line {n}") + "\n" for n in range(1, 31))


class Releases:
    def __init__(self, root, files=None):
        self.root = root
        self.cut = commit(root, "Start", files or {"a.txt": numbered(), "b.txt": numbered()})
        self.git("branch", RELEASE)

    def git(self, *arguments):
        return git(self.root, *arguments)

    def land(self, message, files):
        return commit(self.root, message, files)

    def revert(self, *arguments):
        self.git("revert", "--no-edit", *arguments)
        return self.git("rev-parse", "HEAD")

    def merge(self, number, title, *changes):
        """A pull request with a merge commit. Returns that, and then its own commits."""
        self.git("switch", "--create", f"topic-{number}")
        commits = [self.land(message, files) for message, files in changes]
        self.git("switch", "-")
        message = f"Merge pull request #{number} from acme/topic-{number}\n\n{title}"
        self.git("merge", "--no-ff", "--message", message, f"topic-{number}")
        return self.git("rev-parse", "HEAD"), *commits

    @contextmanager
    def on(self, branch=RELEASE):
        self.git("switch", branch)
        yield
        self.git("switch", "-")

    def read(self, revision, path):
        return self.git("show", f"{revision}:{path}") + "\n"

    def subjects(self, branch, base=RELEASE):
        return self.git("log", "--reverse", "--format=%s", f"{base}..{branch}").splitlines()

    def branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads").split()

    def worktrees(self):
        return len(self.git("worktree", "list").splitlines())

    def add_origin(self):
        origin = self.root / ".git" / "origin.git"
        self.git("clone", "--bare", ".", origin)
        self.git("remote", "add", "origin", origin)
        self.git("fetch", "origin")
        return origin
