"""The error for a failed git command. It never shows the password in a URL."""

import re

from relcon.errors import RelconError

_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


class GitError(RelconError):
    """Git ended with a status that the caller did not expect."""

    def __init__(self, verb: str, complaint: str) -> None:
        self.complaint = without_credentials(complaint.strip())
        super().__init__(f"git {verb} failed: {self.complaint}")


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)
