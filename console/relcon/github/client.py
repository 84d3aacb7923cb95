"""What relcon asks of one repository on GitHub."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from relcon import activity
from relcon.errors import RelconError, unknown_name
from relcon.github.listing import NOT_ON_GITEA, as_received, listed, unless_refused
from relcon.github.location import Location, locate
from relcon.github.model import ApiError, BadReply, Check, PullEnd, PullRequest, PullSummary, Review
from relcon.github.tokens import Token, find_token, for_git, how_to_log_in
from relcon.project import Project

if TYPE_CHECKING:
    from github.Issue import Issue
    from github.IssueComment import IssueComment
    from github.PullRequest import PullRequest as ApiPull
    from github.Repository import Repository

    from relcon.github.checks import CheckReader

# A page of pull requests is read only while it could save more single requests than this.
_PAGE_WORTH = 3
_VERDICTS: dict[str, Review] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes requested",
    "REQUEST_CHANGES": "changes requested",  # Gitea's name.
    "DISMISSED": "",
}


class GitHubClient:
    """The API of one repository. PyGithub is slow to import, so the first request loads it."""

    def __init__(self, location: Location, token: Token, *, waits: bool = True) -> None:
        """Without `waits`, a rate limit is an error at once."""
        self.location = location
        self.token = token
        self._waits = waits

    @cached_property
    def _repository(self) -> "Repository":
        from github.Repository import Repository

        from relcon.github.transport import GuardedRequester

        requester = GuardedRequester(self.location.api_url, self.token, waits=self._waits)
        return Repository(requester, url=f"/repos/{self.location.repository}")

    @cached_property
    def _checks(self) -> "CheckReader":
        from relcon.github.checks import CheckReader

        return CheckReader(self._repository)

    def login(self) -> str | None:
        """Return the token's user, or None for an App's installation token, which has none."""
        from github.AuthenticatedUser import AuthenticatedUser

        try:
            return AuthenticatedUser(self._repository.requester, url="/user").login
        except ApiError as error:
            if "not accessible by integration" in str(error):
                return None
            raise

    def branch_tip(self, name: str) -> str | None:
        """Return the commit that a branch is at, or None if there is no such branch."""
        with unless_refused(404):
            commit = self._repository.get_branch(name).raw_data.get("commit", {})
            return str(commit.get("sha") or commit.get("id", ""))  # The second is Gitea's name.
        return None

    def marked_pulls(
        self, labels: Sequence[str], milestone: str | None = None
    ) -> list[PullSummary]:
        """Return the pull requests that have all the labels and the milestone."""
        query: dict[str, Any] = {"labels": list(labels)} if labels else {}
        if milestone:
            known = {each.title: each for each in listed(self._repository.get_milestones("all"))}
            if milestone not in known:
                raise unknown_name("milestone", milestone, known)
            query["milestone"] = known[milestone]
        issues = listed(self._repository.get_issues(state="all", **query))
        # Gitea ignores a filter that it does not know, so each is applied here too.
        pulls = [
            PullSummary(**_summary(issue))
            for issue in issues
            if issue.pull_request
            and (not milestone or (issue.milestone and issue.milestone.title == milestone))
        ]
        return [pull for pull in pulls if all(map(pull.has_label, labels))]

    def pull(self, number: int) -> PullRequest:
        with unless_refused(404):
            return self._record(self._repository.get_pull(number).complete())
        raise RelconError(
            f"{self.location.repository} has no pull request #{number}",
            f"If it has, the token from {self.token.source} may not see the repository.",
        )

    def pulls(self, numbers: Iterable[int]) -> list[PullRequest]:
        """Return many pull requests in few requests, by looking among the recently updated."""
        wanted = list(dict.fromkeys(numbers))
        missing, found = set(wanted), dict[int, PullRequest]()
        pages = self._repository.get_pulls(state="all", sort="updated", direction="desc").pages()
        pages_read = 0
        while len(missing) > _PAGE_WORTH * (pages_read + 1) and (page := next(listed(pages), None)):
            pages_read += 1
            found |= {pull.number: self._record(pull) for pull in page if pull.number in missing}
            missing -= found.keys()
        for done, number in enumerate(missing):
            activity.progress("Reading pull requests", done, len(missing))
            found[number] = self.pull(number)
        return [found[number] for number in wanted]

    def open_pulls(self, base: str, branch: str | None = None) -> Iterator[PullRequest]:
        """Yield the open pull requests into `base`, newest first; with `branch`, only its own."""
        query = {"head": self.location.head(branch)} if branch else {}
        for item in listed(self._repository.get_pulls(state="open", base=base, **query)):
            pull = self._record(item)
            if pull.base.ref == base and branch in (None, pull.own_branch):
                yield pull

    def commit_messages(self, number: int) -> list[str]:
        """Return the messages of up to 250 commits of a pull request, in no set order."""
        commits = listed(self._repository.get_pull(number).get_commits())
        return [each.commit.message for each in commits]

    def closing_commit(self, number: int) -> str | None:
        """Return the commit that last merged or closed a pull request. It may be on any branch."""
        events = listed(self._repository.get_issue(number).get_events(), NOT_ON_GITEA)
        commits = [e.commit_id for e in events if e.event in ("closed", "merged") and e.commit_id]
        return commits[-1] if commits else None

    def checks(self, commit: str, pull: PullRequest | None = None) -> list[Check]:
        return self._checks.read(commit, pull)

    def review(self, pull: PullRequest) -> Review:
        """Return the state of the review, from the last verdict of each reviewer."""
        verdicts = {
            review.user.login: "" if review.raw_data.get("dismissed") else _VERDICTS[review.state]
            for review in listed(self._repository.get_pull(pull.number).get_reviews(), (403, 404))
            if review.user and review.state in _VERDICTS
        }
        if "changes requested" in verdicts.values():
            return "changes requested"
        if "approved" in verdicts.values():
            return "approved"
        return "review requested" if pull.awaits_review else ""

    def rerun_job(self, job: int) -> None:
        self._request("POST", f"/actions/jobs/{job}/rerun")

    def rerun_failed_jobs(self, run: int) -> None:
        self._request("POST", f"/actions/runs/{run}/rerun-failed-jobs")

    def job_log(self, job: int) -> bytes | None:
        """Download an Actions job's log, or return None if GitHub no longer has it."""
        from relcon.github.transport import download_log

        with unless_refused(404, 410):
            headers = self._request("GET", f"/actions/jobs/{job}/logs")
            return download_log(headers.get("location", ""))
        return None

    def create_pull(self, branch: str, base: str, **fields: Any) -> PullRequest:
        """Open a pull request with GitHub's `fields`, and return it.

        After an error, return the one that the branch has, if any: it may have been opened anyway.
        """
        fork = self.location.fork
        head = self.location.head(branch) if fork else branch
        fields |= {"head_repo": fork} if fork else {}
        try:
            return self._record(self._repository.create_pull(base, head, **fields))
        except ApiError as error:
            # Only a user who owns the fork may let maintainers edit it. An App may not.
            if "fork_collab" in str(error) and "maintainer_can_modify" not in fields:
                return self.create_pull(branch, base, **fields, maintainer_can_modify=False)
            is_allowed = error.status not in (401, 403)
            if is_allowed and (opened := next(self.open_pulls(base, branch), None)):
                return opened
            raise

    def edit_pull(self, number: int, title: str, body: str) -> None:
        self._request("PATCH", f"/pulls/{number}", {"title": title, "body": body})

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        try:  # Gitea refuses the bare list that PyGithub's own method sends.
            self._request("POST", f"/issues/{number}/labels", {"labels": labels})
        except ApiError:
            if not all(map(self.pull(number).has_label, labels)):
                raise

    def comment_once(self, number: int, text: str, key: str) -> None:
        """Comment on an issue, unless a comment with the same `key` is there."""
        marker = f"<!-- relcon {key} -->"
        self._comment(number, f"{text}\n\n{marker}", lambda each: marker in (each.body or ""))

    def keep_comment(self, number: int, text: str, key: str) -> str:
        """Replace the text of our comment with this `key`, or else post it. Return its URL."""
        marker, login = f"<!-- relcon {quote(key, safe=' /')} -->", self.login()

        def is_ours(comment: "IssueComment") -> bool:
            # An App cannot ask for its own name, so it takes any bot's comment for its own.
            author = comment.user.login if comment.user else ""
            is_own = author == login if login else author.endswith("[bot]")
            return is_own and (comment.body or "").startswith(marker)

        comment = self._comment(number, body := f"{marker}\n{text}", is_ours)
        if comment.body != body:  # Gitea gives no URL for PyGithub's own method to use.
            self._request("PATCH", f"/issues/comments/{comment.id}", {"body": body})
        return comment.html_url

    def _comment(
        self, number: int, body: str, is_wanted: Callable[["IssueComment"], bool]
    ) -> "IssueComment":
        """Return the comment that passes the test, after posting `body` if there is none."""
        issue = self._repository.get_issue(number)
        if comment := next(filter(is_wanted, listed(issue.get_comments())), None):
            return comment
        try:
            return issue.create_comment(body)
        except ApiError:  # It may have been posted all the same.
            if comment := next(filter(is_wanted, listed(issue.get_comments())), None):
                return comment
            raise

    def _request(self, verb: str, path: str, body: object = None) -> dict[str, Any]:
        """Send a request that PyGithub has no safe method for, and return the reply's headers."""
        url = self._repository.url + path
        return self._repository.requester.requestJsonAndCheck(verb, url, input=body)[0]

    def _record(self, pull: "ApiPull") -> PullRequest:
        """Convert PyGithub's object, which no other package sees."""
        if not (as_received(pull).head and pull.base):
            raise BadReply
        # Only the owners are compared, since a renamed repository answers to its old name too.
        owner = pull.head.repo and pull.head.repo.full_name.partition("/")[0].casefold()
        is_own = owner == self.location.push_owner.casefold()
        return PullRequest(
            **_summary(pull),
            is_open=pull.state == "open",
            draft=bool(pull.draft),
            head=PullEnd(pull.head.ref, pull.head.sha),
            base=PullEnd(pull.base.ref, pull.base.sha),
            own_branch=pull.head.ref if is_own else None,
            landed_as=pull.merge_commit_sha if pull.merged_at else None,  # Else a trial merge.
            awaits_review=bool(pull.requested_reviewers or pull.requested_teams),
        )


def _summary(item: "ApiPull | Issue") -> dict[str, Any]:
    """Return the fields of `PullSummary`."""
    return {
        "number": item.number,
        "title": item.title,
        "body": item.body or "",
        "url": item.html_url,
        "author": item.user.login if item.user else None,
        "labels": tuple(label.name for label in item.labels or ()),
        "created": int(item.created_at.timestamp()) if item.created_at else 0,
    }


def connect(project: Project, *, waits: bool = True) -> GitHubClient | None:
    """Return a client, or None without a repository on GitHub or a token. It sends no request."""
    location = locate(project)
    token = location and find_token(location.site)
    return GitHubClient(location, token, waits=waits) if location and token else None


def git_env(project: Project) -> dict[str, str]:
    """Return the environment in which git may use the project's token to fetch and push."""
    client = connect(project)
    return for_git(client.location.site, client.token, project.root) if client else {}


def require(project: Project, *, waits: bool = True) -> GitHubClient:
    """Return a client for a job that git alone cannot do, or say what is missing."""
    if client := connect(project, waits=waits):
        return client
    if location := locate(project):
        raise RelconError(f"there is no token for {location.site}", how_to_log_in(location.site))
    raise RelconError(
        f"the remote '{project.config.github.remote}' names no repository on GitHub",
        "Set `repository` under [github].",
    )
