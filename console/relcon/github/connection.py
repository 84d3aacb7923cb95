"""Requests to the API: paging, waiting out rate limits, and failures put into words.

PyGithub's own retries are off, since they repeat writes and sleep where nobody can see or cancel.
"""

import itertools
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from relcon import activity
from relcon.errors import RelconError
from relcon.github.tokens import Token

if TYPE_CHECKING:
    from github.Requester import Requester

T = TypeVar("T")

API_VERSION = "2022-11-28"  # Later ones have no `merge_commit_sha`.
TIMEOUT_SECONDS = 15
_ATTEMPTS = 3
_PAUSE_SECONDS = 0.25


class ApiError(RelconError):
    """`status` is 0 when no answer came."""

    def __init__(self, status: int, message: str, advice: str = "") -> None:
        super().__init__(message, advice)
        self.status = status


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str

    def read(self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.text, type=kind)
        except msgspec.DecodeError as error:
            raise RelconError(
                f"the answer is not what GitHub's API sends: {error}",
                "Check `api-url` under [github], and any proxy.",
            ) from error

    @property
    def complaint(self) -> str:
        try:
            failure = msgspec.json.decode(self.text, type=_Failure)
        except msgspec.DecodeError:
            return "no reason given"
        details = [
            detail.get("message") or f"{detail.get('field')} is {detail.get('code')}"
            if isinstance(detail, dict)
            else detail
            for detail in failure.errors or ()
        ]
        return ": ".join([failure.message, *details]).rstrip(".")

    @property
    def rate_limit_seconds(self) -> float | None:
        """How long GitHub wants us to wait, if that is why it refused."""
        if self.status not in (403, 429):
            return None
        if (seconds := self.headers.get("retry-after", "")).isdecimal():
            return int(seconds)
        reset = self.headers.get("x-ratelimit-reset", "")
        if self.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0) + 1
        return 60 if self.status == 429 or "rate limit" in self.complaint.lower() else None


class _Failure(msgspec.Struct):
    message: str
    errors: list[dict[str, Any] | str] | None = None


class Connection:
    """For one thread at a time: PyGithub can mix up the answers of several."""

    def __init__(self, api_url: str, token: Token) -> None:
        self._api_url, self._token = api_url, token
        self._host = urlsplit(api_url).netloc

    @cached_property
    def _requester(self) -> "Requester":
        import github  # Slow to import, and many jobs end without a request.

        return github.Github(
            auth=github.Auth.Token(self._token.secret),
            base_url=self._api_url,
            user_agent="relcon",
            api_version=API_VERSION,
            timeout=TIMEOUT_SECONDS,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).requester

    def pages(self, path: str, kind: type[T], **query: str | int) -> Iterator[T]:
        """Pages are asked for by number: a `Link` could lead the token anywhere."""
        for page in itertools.count(1):
            numbered = urlencode({**query, "per_page": 100, "page": page})
            response = self.request("GET", f"{path}?{numbered}")
            yield response.read(kind)
            if 'rel="next"' not in response.headers.get("link", ""):
                return

    def request(self, verb: str, path: str, body: object = None) -> Response:
        """A write that fails on the server is not repeated, since it may have been done."""
        response = self._send(verb, path, body)
        for _ in range(_ATTEMPTS - 1):
            if (seconds := response.rate_limit_seconds) is not None:
                activity.wait(seconds, "Waiting for GitHub's rate limit")
            elif verb == "GET" and response.status >= 500:
                activity.wait(_PAUSE_SECONDS, f"{self._host} answered {response.status}")
            else:
                break
            response = self._send(verb, path, body)
        if response.status >= 300 and response.status != 302:
            raise self._refusal(f"{verb} {path.partition('?')[0]}", response)
        return response

    def _send(self, verb: str, path: str, body: object) -> Response:
        activity.log_command([verb, path])
        send = partial(self._requester.requestJson, verb, path, input=body)
        try:
            answer = cancellable(send)
        except OSError as error:
            raise unreachable(self._host, error) from error
        except (AssertionError, RuntimeError) as error:  # How PyGithub refuses a redirect.
            raise RelconError(
                f"{self._host} redirects to another address, where relcon sends no token",
                "If the server has moved, change `api-url` under [github].",
            ) from error
        status, headers, text = answer
        if status >= 400:  # A proxy's error page may quote the request.
            text = text.replace(self._token.secret, "***")
        return Response(status, headers, text)

    def _refusal(self, request: str, response: Response) -> ApiError:
        token = f"The token from {self._token.source}"
        advice = {
            307: "The repository has moved: update the remote's URL.",
            401: f"{token} is wrong or has expired.",
            403: f"{token} lacks a permission, or is not authorized for this organization.",
            404: f"{token} may not be allowed to see it, or the address is wrong.",
        }.get(response.status, "")
        if response.status >= 500 or response.rate_limit_seconds is not None:
            advice = "Run the same command again later."
        message = f"{self._host} answered {response.status} to {request}: {response.complaint}"
        return ApiError(response.status, message, advice)


def unreachable(host: str, error: Exception) -> ApiError:
    cause = re.search(r"\[(?:Errno -?\d+|SSL: \w+)\] ([^'\"()]+)|(timed out)", str(error))
    why = (cause[1] or cause[2]).strip().lower() if cause else "the connection broke"
    return ApiError(
        0, f"cannot reach {host}: {why}", "Check the network, and run the same command again."
    )


def cancellable(call: Callable[[], T]) -> T:
    """Wait for a blocking call, but not past a cancel: a silent server must not hold up a quit."""
    future: futures.Future[T] = futures.Future()

    def run() -> None:
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)

    activity.stop_if_cancelled()
    threading.Thread(target=run, daemon=True).start()
    while not futures.wait([future], timeout=0.1).done:
        activity.stop_if_cancelled()
    return future.result()
