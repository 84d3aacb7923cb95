"""What a commit message says about where the commit came from and what it undoes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from relcon.git.objects import Commit, subject_of, with_trailer
from relcon.text import printable

_URL = r"https?://\S+/([\w.-]+/[\w.-]+)/pulls?/(\d+)\b"
_REFERENCE = r"(?:#\d+|https?://\S+/pulls?/\d+)\b"

_NUMBER = re.compile(r"(?:#|/pulls?/)(\d{1,9})\b")
_SUBJECT_NUMBERS = re.compile(r"\(#\d+\)(?:\s*\(#\d+\))*$")
_MERGE_SUBJECT = re.compile(r"Merge pull request (?:#(\d+)|'(.*)' \(#(\d+)\)) from ")
_LANDED = re.compile(rf"\n(?:Pull Request resolved|Pull-Request|PR-URL): {_URL}")
_PICKED = re.compile(r"cherry[ -]picked from commit ([0-9a-f]{7,})")
_BACKPORT_OF = re.compile(r'Backport-of: #(\d+) \("(.*)"\)\s+\(cherry picked from commit (\w+)')
_RESOLVED = re.compile(r"(?m)^Resolved-by-hand: (.+)$")
_REVERTS = re.compile(r"\nThis reverts commit ([0-9a-f]{7,})")
_REVERTS_PULL = re.compile(
    rf"(?:^|\n)Revert(?:s|ed|(?= #)) (?:{_URL}|([\w.-]+/[\w.-]+)?#(\d+)\b)", re.IGNORECASE
)
_REVERTS_TITLE = re.compile(r'(?:\[[^]]*\] *)*(?:Revert|Back out) "(.+)"')
_SAYS_REVERT = re.compile(r"(?:\[[^]]*\] *|\S+: +)*revert(?:s|ed|ing)?\b", re.IGNORECASE)
_PARTIAL = re.compile(r"\bpart(?:s|ly|ial|ially)?\b", re.IGNORECASE)
_BATCH = re.compile(r"\b(?:(?:cherry)?pick|back-?port)(?:s|ed|ing)?\b", re.IGNORECASE)
_SQUASHED_SUBJECT = re.compile(r"(?m)^[*-] .*?((?: \(#\d+\))+)\s*$")
_BACKPORTS = re.compile(rf"(?m)^(?:Backports?|Cherry-picks?)(?: of)? ({_REFERENCE})")
# GitHub wraps a description at 72 columns, which can move a mention to the start of a line.
_WRAPPED = re.compile(r"(?m)^(?=.{64,72}$)([^#*\n-].*[^:.\n])\n(?=#)")
_MEMBERS = re.compile(
    r"(?:^[\s*-]*(?:\d+\. |\[.\] |[0-9a-f]{7,}:? )?|\| *"
    r"|(?:pick|port)(?:s|ed|ing)?(?: of)?(?: PRs?)?:? )"
    rf"(?:[\[*]*{_REFERENCE}(?:,? and |, ?| )?)+|\(#\d+\)\s*$",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class MessageReader:
    """Reads the numbers of one repository's pull requests."""

    repository: str | None = None
    """`owner/name`. A URL with another owner still counts, since the clone may be of a fork."""

    def pull(self, commit: Commit) -> int | None:
        """Return the pull request that landed as this commit."""
        in_subject, in_trailers = _in_subject(commit.subject), self._in_trailers(commit.message)
        if in_trailers and (last := list(in_trailers)[-1]) not in in_subject:
            return last
        return in_subject[-1] if in_subject else None

    def named(self, message: str) -> list[int]:
        """Return a commit's own number, and those that it kept from the commit it copies."""
        return [*_in_subject(subject_of(message)), *self._in_trailers(message)]

    def home(self, commit: Commit) -> str | None:
        """Return the repository of the commit's pull request, if a trailer gives its URL."""
        return self._in_trailers(commit.message).get(self.pull(commit) or 0)

    def reverted_pulls(self, commit: Commit) -> list[int]:
        found = [] if _is_partial(commit) else _REVERTS_PULL.findall(commit.message)
        return [int(a or b) for in_url, a, name, b in found if self._is_ours(in_url or name)]

    def _in_trailers(self, message: str) -> dict[int, str]:
        """Return the repository of each pull request that a landing bot's trailer names."""
        found = _LANDED.findall(message) if "/pull" in message else []
        return {int(number): name.lower() for name, number in found if self._is_ours(name)}

    def _is_ours(self, repository: str) -> bool:
        names = {each.lower().partition("/")[2] for each in (repository, self.repository) if each}
        return len(names) <= 1


def title(commit: Commit) -> str:
    """Return the subject, or the pull request's title for a commit that merges one."""
    if merge := _MERGE_SUBJECT.match(commit.subject):
        return merge[2] or commit.body.partition("\n")[0] or commit.subject
    return commit.subject


def without_numbers(title: str) -> str:
    return _SUBJECT_NUMBERS.sub("", title).strip()


def picked_from(message: str) -> list[str]:
    return _PICKED.findall(message)


def pick_message(commit: Commit, pull: int | None = None, title: str = "") -> str:
    """Return the message of a pick, which names `pull` where git alone could not find it."""
    message = commit.message
    if pull:
        message = with_trailer(message, f'Backport-of: #{pull} ("{" ".join(title.split())}")')
    return with_trailer(message, f"(cherry picked from commit {commit.id})")


def backported_pulls(message: str) -> dict[str, tuple[int, str]]:
    """Return, by commit, the number and title that `pick_message` wrote."""
    return {id: (int(number), title) for number, title, id in _BACKPORT_OF.findall(message)}


def with_resolved(message: str, paths: Iterable[str]) -> str:
    """Add a trailer for each file whose conflicts were resolved by hand."""
    for path in (" ".join(printable(path).split("\n")) for path in paths):
        if path not in resolved_files([message]):
            message = with_trailer(message, f"Resolved-by-hand: {path}")
    return message


def resolved_files(messages: Iterable[str]) -> tuple[str, ...]:
    """Return what `with_resolved` wrote for these picks, and not for the commits they copy."""
    own = (message.rpartition("(cherry picked from commit ")[2] for message in messages)
    return tuple(dict.fromkeys(path for text in own for path in _RESOLVED.findall(text)))


def reverted_ids(commit: Commit) -> list[str]:
    return [] if _is_partial(commit) else _REVERTS.findall(commit.message)


def reverted_title(commit: Commit) -> str | None:
    """Return the title that a revert quotes, which is often all that a squash merge keeps."""
    found = _REVERTS_TITLE.match(commit.subject)
    return without_numbers(found[1]) if found and not _is_partial(commit) else None


def is_vague_revert(commit: Commit) -> bool:
    """Tell whether the subject says "revert", with no id or quoted title of what is reverted."""
    if not _SAYS_REVERT.match(commit.subject):
        return False
    return not (_is_partial(commit) or reverted_ids(commit) or reverted_title(commit))


def is_batch(message: str) -> bool:
    """Tell whether the subject speaks of picks or backports."""
    return bool(_BATCH.search(message.partition("\n")[0]))


def listed_pulls(message: str) -> list[int]:
    """Return the members of a squashed batch. A number inside a sentence is only a mention."""
    subject, _, body = message.partition("\n")
    listed = _SQUASHED_SUBJECT.findall(body) + _BACKPORTS.findall(body)
    if is_batch(message):
        listed += [subject, *_MEMBERS.findall(_WRAPPED.sub(r"\1 ", body))]
    return numbers_in(" ".join(listed))


def _in_subject(subject: str) -> list[int]:
    if merge := _MERGE_SUBJECT.match(subject):
        return [int(merge[1] or merge[3])]
    ending = _SUBJECT_NUMBERS.search(subject)
    return numbers_in(ending[0]) if ending else []


def _is_partial(commit: Commit) -> bool:
    """Tell whether a revert calls itself partial, and so leaves the change in place."""
    return bool(_PARTIAL.search(re.sub(r'".*"', "", commit.subject)))


def numbers_in(text: str) -> list[int]:
    return [int(number) for number in _NUMBER.findall(text)]
