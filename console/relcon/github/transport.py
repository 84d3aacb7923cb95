"""Sends PyGithub's requests safely, and explains their failures. Importing it loads PyGithub."""

import json
import re
import time
from collections.abc import Mapping
from http.client import HTTPException
from queue import Empty, SimpleQueue
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from github.Requester import Requester

from github import Auth
from relcon import activity, cache
from relcon.errors import RelconError
from relcon.github.model import ApiError, BadReply
from relcon.github.tokens import Token
from relcon.units import MIB, format_size

_Reply = tuple[int, dict[str, Any], str]
"""A status, headers and a body."""

API_VERSION = "2022-11-28"  # The last one that gives a pull request's `merge_commit_sha`.
TIMEOUT_SECONDS = 15
MAX_LOG_BYTES = 512 * MIB
_ATTEMPTS = 3
_PAGE_SIZE = 100
_PAUSE_SECONDS = 0.25


class GuardedRequester(Requester):
    """Sends every request of PyGithub's objects. Unlike with PyGithub's own requester:

    - a write is never repeated after a server error, since it may have been done;
    - a wait is shown, and can be cancelled;
    - threads share no connection, on which they could get each other's answers;
    - a read is conditional if it was made before, which spares the rate limit;
    - the token goes to the API's host only, wherever a reply's links point.
    """

    def __init__(self, api_url: str, token: Token, *, waits: bool = True) -> None:
        super().__init__(
            Auth.Token(token.secret),
            api_url,
            TIMEOUT_SECONDS,
            user_agent="relcon",
            per_page=_PAGE_SIZE,
            verify=True,
            retry=None,
            pool_size=None,
            lazy=True,
        )
        self._token, self._host = token, self.hostname_and_port
        self._version = {"X-GitHub-Api-Version": API_VERSION}
        self._waits = waits
        self._idle: SimpleQueue[Requester] = SimpleQueue()

    def requestJsonAndCheck(  # noqa: N802
        self,
        verb: str,
        url: str,
        parameters: dict[str, Any] | None = None,
        headers: dict[str, str] | None = None,
        input: Any = None,
        follow_302_redirect: bool = False,
    ) -> tuple[dict[str, Any], Any]:
        url = self.add_parameters_to_url(url, parameters or {})
        for attempts_left in reversed(range(_ATTEMPTS)):
            status, headers, text = (
                self._read(url) if verb == "GET" else self._send(verb, url, input)
            )
            if not attempts_left:
                break
            if self._waits and (seconds := _rate_limit_seconds(status, headers, text)) is not None:
                activity.wait(seconds, "Waiting for GitHub's rate limit")
            elif verb == "GET" and status >= 500:
                activity.wait(_PAUSE_SECONDS, f"{self._host} answered {status}")
            elif status == 410 and self._version:  # A retired version: take the server's default.
                self._version = {}
            else:
                break
        assert headers is not None
        if status >= 300 and status != 302:
            raise self._refusal(f"{verb} {url.partition('?')[0]}", status, headers, text)
        if link := re.search(r'<([^>]*)>; rel="next"', headers.pop("link", "")):
            next_page = self.add_parameters_to_url(url, self.get_parameters_of_url(link[1]))
            headers["link"] = f'<{next_page}>; rel="next"'
        return headers, None if status == 302 or not (text or verb == "GET") else _decoded(text)

    def _read(self, url: str) -> _Reply:
        """Send a GET. If GitHub says that nothing has changed, return its earlier reply."""
        key = f"{self.base_url} {self._version} {url}"
        kept, text = json.loads(cache.recall(key, "github") or '[{}, ""]')
        condition = {"If-None-Match": kept["etag"]} if kept else {}
        reply = self._send("GET", url, headers=condition)
        if kept and reply[0] == 304:
            return 200, kept, text
        if reply[0] == 200 and "etag" in reply[1] and not _ends_on_a_full_page(*reply[1:]):
            kept = {name: reply[1][name] for name in ("etag", "link") if name in reply[1]}
            cache.remember(key, json.dumps([kept, reply[2]]).encode(), "github")
        return reply

    def _send(
        self, verb: str, url: str, body: object = None, headers: Mapping[str, str] = {}
    ) -> _Reply:
        def send() -> _Reply:
            try:
                connection = self._idle.get_nowait()
            except Empty:
                connection = Requester(**self.kwargs)
            reply = connection.requestJson(verb, url, None, {**self._version, **headers}, body)
            self._idle.put(connection)
            return reply

        activity.log_command([verb, url])
        try:
            return activity.start(send)()
        except OSError as error:
            raise _unreachable(self._host, error) from error
        except RuntimeError as error:  # How PyGithub refuses a redirect.
            raise RelconError(
                f"{self._host} redirects to another address, and relcon sends no token there",
                "If the server has moved, change `api-url` under [github].",
            ) from error

    def _refusal(self, request: str, status: int, headers: dict[str, str], text: str) -> ApiError:
        """Return the error for a refused request, with advice."""
        token = f"The token from {self._token.source}"
        needed = headers.get("x-accepted-github-permissions")
        advice = {
            307: "The repository has moved: update the remote's URL.",
            401: f"{token} is wrong or has expired.",
            403: f"{token} lacks a permission{f' ({needed})' if needed else ''}, "
            "or is not authorized for this organization.",
            404: f"{token} may not be allowed to see it, or the address is wrong.",
        }.get(status, "")
        if status >= 500 or _rate_limit_seconds(status, headers, text) is not None:
            advice = "Run the same command again later."
        reason = _reason(text).replace(self._token.secret, "***")  # A proxy may quote the request.
        return ApiError(status, f"{self._host} answered {status} to {request}: {reason}", advice)


def download_log(link: str) -> bytes | None:
    """Download a job's log without the token, or return None if it is gone.

    The link is a credential too, so no message shows it.
    """
    parts = urlsplit(link)
    if parts.scheme not in ("http", "https"):
        raise RelconError("GitHub gave no web link for the log")
    log = bytearray()
    try:
        with activity.start(lambda: urlopen(link, timeout=TIMEOUT_SECONDS))() as response:
            size = response.length
            while chunk := response.read1(MIB):
                log += chunk
                if max(size or 0, len(log)) > MAX_LOG_BYTES:
                    raise RelconError(f"the log is larger than {format_size(MAX_LOG_BYTES)}")
                activity.progress("Downloading the log", len(log), size, "B")
    except HTTPError as error:
        if error.code in (404, 410):
            return None
        raise RelconError(f"{parts.netloc} answered {error.code} for the log") from error
    except (OSError, HTTPException) as error:
        raise _unreachable(parts.netloc, error) from error
    if size and len(log) < size:
        raise RelconError("the log's download was cut short", "Run the same command again.")
    return bytes(log)


def _ends_on_a_full_page(headers: dict[str, str], text: str) -> bool:
    """Tell whether a list could gain a page while this one, and so its ETag, stays the same."""
    is_last = text.startswith("[") and 'rel="next"' not in headers.get("link", "")
    return is_last and len(_decoded(text)) >= _PAGE_SIZE


def _decoded(text: str) -> Any:
    """Parse a successful reply, without its nulls: Gitea sends them where PyGithub needs a list."""
    try:
        reply = json.loads(text, object_pairs_hook=lambda o: {k: v for k, v in o if v is not None})
    except ValueError as error:
        raise BadReply from error
    if isinstance(reply, dict) and "message" in reply:  # A proxy's notice.
        raise BadReply
    return reply


def _reason(text: str) -> str:
    """Return the message and the details of an error reply."""
    try:
        reply = json.loads(text)
        details = [
            each.get("message") or f"{each.get('field')} is {each.get('code')}"
            if isinstance(each, dict)
            else each
            for each in reply.get("errors") or ()
        ]
        return ": ".join([reply["message"], *details]).rstrip(".")
    except (ValueError, AttributeError, KeyError, TypeError):
        return "no reason given"


def _rate_limit_seconds(status: int, headers: dict[str, str], text: str) -> float | None:
    """Return how long GitHub asks us to wait, or None if the reply is no rate limit."""
    if status not in (403, 429):
        return None
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return int(seconds)
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return 60 if status == 429 or "rate limit" in _reason(text).lower() else None


def _unreachable(host: str, error: Exception) -> ApiError:
    cause = re.search(r"\[(?:Errno -?\d+|SSL: \w+)\] ([^'\"()]+)|(timed out)", str(error))
    why = (cause[1] or cause[2]).strip().lower() if cause else "the connection broke"
    advice = "Check the network, and run the same command again."
    return ApiError(0, f"cannot reach {host}: {why}", advice)
