"""Fetching a job's log from the short-lived link that the API gives. No token goes along."""

from functools import partial
from urllib.parse import urlsplit

from relcon import activity
from relcon.errors import RelconError
from relcon.github.connection import TIMEOUT_SECONDS, cancellable, unreachable
from relcon.units import MIB, format_size

MAX_BYTES = 512 * MIB


def download_log(link: str) -> bytes | None:
    """None when the log is gone. The link is a credential too, so no message shows it."""
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import urlopen

    parts = urlsplit(link)
    if parts.scheme not in ("http", "https"):
        raise RelconError("GitHub gave no web link for the log")
    log = bytearray()
    try:
        with cancellable(partial(urlopen, link, timeout=TIMEOUT_SECONDS)) as response:
            size = response.length
            while chunk := response.read1(MIB):
                log += chunk
                if max(size or 0, len(log)) > MAX_BYTES:
                    raise RelconError(f"the log is larger than {format_size(MAX_BYTES)}")
                activity.progress("Downloading the log", len(log), size, "B")
    except HTTPError as error:
        if error.code in (404, 410):
            return None
        raise RelconError(f"{parts.netloc} answered {error.code} for the log") from error
    except (OSError, HTTPException) as error:
        raise unreachable(parts.netloc, error) from error
    if size and len(log) < size:
        raise RelconError("the log's download broke off", "Run the same command again.")
    return bytes(log)
