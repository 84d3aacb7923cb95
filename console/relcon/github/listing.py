"""Reads PyGithub's lists at one request a page, where it would send one for each item."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from relcon.github.model import ApiError, BadReply

T = TypeVar("T")

NOT_ON_GITEA = (404,)


@contextmanager
def unless_refused(*statuses: int) -> Iterator[None]:
    """Suppress the error of a request that is answered with one of these statuses."""
    try:
        yield
    except ApiError as error:
        if error.status not in statuses:
            raise


def listed(items: Iterable[T], absent: Collection[int] = ()) -> Iterator[T]:
    """Yield a list's items, or none if the first answer has a status in `absent`."""
    item = None
    try:
        for item in items:
            yield as_received(item)
    except ApiError as error:
        if item is not None or error.status not in absent:
            raise
    except (AttributeError, TypeError) as error:  # How PyGithub fails on a reply of another shape.
        raise BadReply from error


def as_received(item: T) -> T:
    """Make a field that `item` lacks read as None, where PyGithub would send a request for it."""
    if hasattr(item, "_set_complete"):
        item._set_complete()
    return item
