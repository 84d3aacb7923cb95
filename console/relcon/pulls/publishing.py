"""Pushes a branch and opens its pull request, without losing anybody's commits.

No state is kept. Each step first asks the remote whether it is done, so a run that follows a
failure or a kill finishes the job and repeats nothing.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from relcon import activity
from relcon.errors import RelconError, unknown_name
from relcon.git.errors import GitError
from relcon.git.objects import short
from relcon.git.repository import Repository
from relcon.github.client import GitHubClient, connect, git_env, require
from relcon.github.location import locate, pull_number
from relcon.github.model import ApiError, PullRequest
from relcon.github.tokens import how_to_log_in
from relcon.project import Project
from relcon.text import listing, markdown, shortened

MAX_TITLE = 256
MAX_BODY = 65_536

# What to do about a refused push or pull request, by the words of the refusal.
_ADVICE = {
    "`workflow` scope": (
        "It changes a workflow file, which needs a token with the `workflow` scope: "
        "run `gh auth refresh --scopes workflow`, or push over SSH."
    ),
    "`workflows` permission": (
        "It changes a workflow file, which needs a token with the `workflows` permission. "
        "The token of an Actions job never has it."
    ),
    "stale info": "Somebody pushed to it just now.",
    "fetch first": "Somebody pushed to it just now.",
    "terminal prompts disabled": "Git has no login: set GH_TOKEN, or run `gh auth setup-git`.",
    "Authentication failed": "The login or token that git used is wrong or has expired.",
    "Permission to": "Without write access, name your fork's remote as `fork` under [github].",
    "Could not resolve host": "Check the network.",
    "Failed to connect": "Check the network.",
    "base is invalid": "Push the base branch first.",
    "Draft pull requests are not supported": "Open it without --draft.",
    "not permitted to create": "Let Actions create pull requests in the repository's settings.",
    "fork_collab": "Use a token of the fork's owner.",
}


@dataclass(frozen=True)
class Proposal:
    """A pull request to open. `--dry-run` and the review dialog show this same value."""

    branch: str
    """A local branch. It is pushed under the same name."""
    base: str
    title: str
    body: str = ""
    labels: tuple[str, ...] = ()
    draft: bool = False
    tracker: int | None = None
    """The issue that gets a comment about it."""
    replaces: str | None = None
    """The pushed commit that the user agreed to replace."""
    pull: int | None = None
    """The open pull request that gets this title and body."""

    def updating(self, pull: PullRequest, before: "Proposal") -> "Proposal":
        """Return this as an update of `pull`, whose text relcon wrote as `before`.

        A title or a body that a person has edited stays. Such a body only gains the new lines.
        """
        title = self.title if pull.title == before.title else pull.title
        body, old_lines = self.body, before.body.splitlines()
        written, new_lines = pull.body.strip().splitlines(), body.splitlines()
        if not set(written) <= {*old_lines, *new_lines}:
            added = "\n".join(line for line in new_lines if line not in (*written, *old_lines))
            body = f"{pull.body.rstrip()}\n\n{added}" if added else pull.body
        return replace(self, title=title, body=body, pull=pull.number)

    def __str__(self) -> str:
        kind = "Draft pull request" if self.draft else "Pull request"
        lines = [
            f"{kind}{f' #{self.pull}' if self.pull else ''}: {self.title}",
            f"From {self.branch} into {self.base}",
            *([f"Labels: {listing(self.labels)}"] if self.labels else []),
            *([f"With a comment on issue #{self.tracker}"] if self.tracker else []),
        ]
        return "\n".join([*lines, "", self.body]).rstrip()


@dataclass(frozen=True)
class Published:
    branch: str
    summary: str
    """What happened, with the link to follow."""
    number: int | None = None
    pr_url: str | None = None
    compare_url: str | None = None
    """Where to open the pull request by hand, when there is no token."""

    @property
    def url(self) -> str | None:
        return self.pr_url or self.compare_url


class NeedsUpdate(RelconError):
    """The remote holds an earlier version of the branch, all of it the user's own work."""

    def __init__(self, confirmed: Proposal, dropped: Sequence[str]) -> None:
        super().__init__(
            f"an earlier version of {confirmed.branch} is pushed, with {listing(dropped, 3)}",
            "Pass --update to replace it.",
        )
        self.confirmed = confirmed
        """The proposal to publish once the user agrees."""
        self.dropped = dropped


def publish(project: Project, proposal: Proposal, *, update: bool = False) -> Published:
    """Push the branch, open and label its pull request, and comment on the tracker.

    Without a token, only push. To replace the user's own earlier push, pass `update`, or the
    proposal that `NeedsUpdate` holds.
    """
    repository, branch = Repository.of(project), proposal.branch
    repository.check_branch_name(branch)
    repository.check_branch_name(proposal.base)
    if branch == proposal.base:
        raise RelconError(f"{branch} cannot be its own base", "Name another branch or base.")
    client, remote = connect(project), project.config.github.push_remote
    activity.progress("Looking for an open pull request")
    earlier = next(client.open_pulls(proposal.base, branch), None) if client else None
    moved = _push(repository, remote, proposal, update=update, env=git_env(project))
    if not client:
        return _only_pushed(project, proposal, remote)
    title, body = _within_limits(proposal.title, proposal.body)
    activity.progress("Opening the pull request")
    try:
        pull = earlier or client.create_pull(
            branch, proposal.base, title=title, body=body, draft=proposal.draft
        )
    except ApiError as error:
        raise RelconError(f"{branch} is pushed, but {error}", _advice(str(error))) from error
    is_reworded = proposal.pull == pull.number and (title, body) != (pull.title, pull.body)
    try:
        if is_reworded:
            client.edit_pull(pull.number, title, body)
        _label_and_announce(client, pull, proposal)
    except ApiError as error:
        raise RelconError(f"{pull.url} is open, but {error}") from error
    verb = "Opened" if not earlier else "Updated" if moved or is_reworded else "Already open:"
    noun = "draft pull request" if pull.draft else "pull request"
    summary = f"{verb} {noun} {pull.url}"
    if proposal.draft and not pull.draft:
        summary += " (it is not a draft)"
    return Published(branch, summary, pull.number, pr_url=pull.url)


def open_pull(project: Project, base: str, branch: str) -> PullRequest | None:
    """Return a branch's open pull request. A failure is left for `publish` to report."""
    with suppress(RelconError):
        if client := connect(project, waits=False):
            return next(client.open_pulls(base, branch), None)
    return None


def own_pull(project: Project, reference: str) -> PullRequest:
    """Return an open pull request whose branch the user can add to."""
    pull = require(project).pull(pull_number(project, reference))
    if not (pull.is_open and pull.own_branch):
        why = "comes from somebody else's fork" if pull.is_open else "is closed"
        raise RelconError(f"#{pull.number} {why}, so nothing can be added to it")
    return pull


def edit_pull(project: Project, number: int, title: str, body: str) -> None:
    require(project).edit_pull(number, *_within_limits(title, body))


def _within_limits(title: str, body: str) -> tuple[str, str]:
    return shortened(title, MAX_TITLE), shortened(body, MAX_BODY)


def _only_pushed(project: Project, proposal: Proposal, remote: str) -> Published:
    pushed = f"Pushed {proposal.branch} to {remote}."
    if not (location := locate(project)):
        why = "That remote is not on GitHub, so there is no pull request to open."
        return Published(proposal.branch, f"{pushed} {why}")
    link = location.compare_url(proposal.base, proposal.branch)
    advice = f"relcon cannot open it without a token. {how_to_log_in(location.site)}"
    summary = f"{pushed} Open its pull request at {link}\n{advice}"
    return Published(proposal.branch, summary, compare_url=link)


def _label_and_announce(client: GitHubClient, pull: PullRequest, proposal: Proposal) -> None:
    if missing := [label for label in proposal.labels if not pull.has_label(label)]:
        client.add_labels(pull.number, missing)
    if proposal.tracker:
        text = f"For {markdown(proposal.base)}: {pull.url}\n\n{markdown(pull.title)}"
        client.comment_once(proposal.tracker, text, key=f"pull {pull.number}")


def _push(
    repository: Repository, remote: str, proposal: Proposal, *, update: bool, env: Mapping[str, str]
) -> bool:
    """Push the proposal's branch. Return False if the remote had its content already."""
    if remote not in (remotes := repository.remotes()):
        if remotes:
            raise unknown_name("remote", remote, remotes)
        raise RelconError(
            "there is no remote to push to", f"The work is on the local branch {proposal.branch}."
        )
    activity.progress(f"Pushing {proposal.branch} to {remote}")
    commit = repository.resolve(f"refs/heads/{proposal.branch}")
    try:
        pushed = repository.pushed_commit(remote, proposal.branch, env)
        lease = None
        if pushed and _is_up_to_date(repository, pushed, commit, proposal):
            return False
        if pushed and not repository.is_ancestor(pushed, commit):
            dropped = _commits_to_replace(repository, pushed, commit, proposal)
            if not update and proposal.replaces != pushed:
                raise NeedsUpdate(replace(proposal, replaces=pushed), dropped)
            lease = pushed
        repository.push(remote, proposal.branch, commit=commit, lease=lease, env=env)
    except GitError as error:
        raise _push_error(error.complaint, remote, proposal.branch) from error
    return True


def _is_up_to_date(repository: Repository, pushed: str, commit: str, proposal: Proposal) -> bool:
    """Tell whether the pushed branch has the commit, or makes the same change to the same base."""
    if repository.is_ancestor(commit, pushed):
        return True
    if len({each.tree for each in repository.objects.log("--no-walk", pushed, commit)}) > 1:
        return False
    base = proposal.base
    return repository.fork_point(base, pushed) == repository.fork_point(base, commit)


def _commits_to_replace(
    repository: Repository, pushed: str, commit: str, proposal: Proposal
) -> list[str]:
    """List the commits that replacing `pushed` would drop, and refuse if any is someone else's.

    A pick keeps its author. It counts as the user's if the new branch picks the change again.
    """
    objects, base = repository.objects, repository.branch(proposal.base).commit
    user = objects.identity().casefold().rpartition("<")[2].rstrip(">")
    span = (pushed, f"^{commit}", f"^{base}")
    kept = {(each.author.email, each.subject) for each in objects.log(commit, f"^{pushed}")}
    lost, theirs = [], []
    for each, committer in zip(objects.log(*span), objects.committers(*span), strict=True):
        lost.append(f"{short(each.id)} {each.subject}")
        author = each.author.email
        is_replaceable = author.casefold() == user or (author, each.subject) in kept
        if committer.casefold() != user or not is_replaceable:
            theirs.append(f"{lost[-1]} ({each.author.name})")
    if theirs:
        raise RelconError(
            f"the pushed {proposal.branch} holds other people's commits: {listing(theirs, 3)}",
            "relcon never pushes over those. Merge them into the local branch, and run this again.",
        )
    return lost


def _push_error(complaint: str, remote: str, branch: str) -> RelconError:
    lines = (line.strip() for line in complaint.splitlines())
    noise = ("To ", "hint:", "error: failed to push")
    said = "\n".join(line for line in lines if line != "remote:" and not line.startswith(noise))
    retry = "The local branch is kept; run the same command again to finish."
    return RelconError(
        f"cannot push {branch} to {remote}: {said.rstrip('.')}",
        f"{_advice(complaint)} {retry}".strip(),
    )


def _advice(refusal: str) -> str:
    return next((advice for words, advice in _ADVICE.items() if words in refusal), "")
