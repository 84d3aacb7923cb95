"""What the app offers to every screen and widget: jobs, dialogs, messages and the keymap."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Concatenate, Literal, NamedTuple, ParamSpec, Protocol, TypeVar, cast

from textual.app import App
from textual.screen import Screen
from textual.signal import Signal
from textual.worker import WorkType

from relcon.errors import RelconError, message_of
from relcon.text import printable
from relcon_screens.jobs import Jobs
from relcon_screens.keys import Keymap

P = ParamSpec("P")
T = TypeVar("T")

NoticeTone = Literal["good", "note", "warning", "error"]

_NAMES_A_FLAG = re.compile(r"(?<!\S)--\w")
_MESSAGES_SHOWN = 2
_SECONDS_SHOWN, _LETTERS_A_SECOND = 6, 10


class Unavailable(RelconError):
    """Says why a key can do nothing at the moment. It is shown as a note, not as an error."""


def require(value: T | None, why: str) -> T:
    """Return `value`. If it is missing or empty, end the action and tell the user `why`."""
    if not value:
        raise Unavailable(why)
    return value


class StatusMessage(NamedTuple):
    text: str
    tone: NoticeTone
    until: float


class BaseApp(App[None]):
    def __init__(self) -> None:
        super().__init__()
        self.animation_level = "none"
        self.jobs = Jobs()
        self.keys = Keymap({})
        self.tick = Signal[None](self, "tick")
        """Published when the messages or the jobs' status may have changed."""
        self._messages: list[StatusMessage] = []

    def on_ready(self) -> None:
        self.set_interval(0.2, self.on_worker_state_changed)

    def on_worker_state_changed(self) -> None:
        self.tick.publish(None)

    def on_unmount(self) -> None:
        self.jobs.stop()

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        handled = True
        with self.telling_failure():
            handled = await super().run_action(*args, **kwargs)
        await asyncio.sleep(0)  # Lets a flow read the cursor before the next key moves it.
        return handled

    @contextmanager
    def telling_failure(self) -> Iterator[None]:
        """Show an error in the block as a message. Even a bug must not cost the unsaved edits."""
        try:
            yield
        except Exception as error:
            self.tell(problem_in(error), "note" if isinstance(error, Unavailable) else "error")

    async def ask(self, dialog: Screen[T | None]) -> T:
        """Show a dialog and return its answer. If the user backs out, the calling flow ends."""
        if (answer := await self.push_screen_wait(dialog)) is None:
            raise asyncio.CancelledError
        return answer

    def tell(self, text: str, tone: NoticeTone = "note") -> None:
        """Show a message above the key bar. It replaces earlier ones, unless they are problems."""
        kept = [
            old for old in self.messages if old.tone in ("warning", "error") and old.text != text
        ]
        until = time.monotonic() + _SECONDS_SHOWN + len(text) / _LETTERS_A_SECOND
        self._messages = [*kept, StatusMessage(text, tone, until)][-_MESSAGES_SHOWN:]
        self.tick.publish(None)

    @property
    def messages(self) -> list[StatusMessage]:
        return [message for message in self._messages if message.until > time.monotonic()]

    def use_keys(self, keys: Keymap) -> None:
        if keys.remapped != self.keys.remapped:
            self.keys = keys
            self.set_keymap(keys.remapped)
            if clashes := "; ".join(keys.clashes()):
                self.tell(f"Under [keys], {clashes}. Only one of each pair will work.", "warning")

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text)
        self.tell("Copied.", "good")


class _HasApp(Protocol):
    @property
    def app(self) -> BaseApp: ...


Owner = TypeVar("Owner", bound=_HasApp)


def flow(
    method: Callable[Concatenate[Owner, P], Awaitable[None]],
) -> Callable[Concatenate[Owner, P], None]:
    """Make an async method start a worker, in which it can await jobs and dialogs in turn.

    The flow ends when one of its jobs is cancelled or replaced, or the user backs out of a dialog.
    If it raises, the user sees the error as a message.
    """

    @wraps(method)
    def start(self: Owner, /, *args: P.args, **kwargs: P.kwargs) -> None:
        async def run() -> None:
            with self.app.telling_failure():
                await method(self, *args, **kwargs)

        self.app.run_worker(cast(WorkType[None], run), method.__name__)

    return start


@contextmanager
def on_failure(show: Callable[[str], object]) -> Iterator[None]:
    """Catch an error in the block and pass its message to `show`."""
    try:
        yield
    except Exception as error:
        show(problem_in(error))


def problem_in(error: Exception) -> str:
    """Return an error's message, without the advice that only suits the command line."""
    first, *advice = re.split(r"(?<=\.) (?=[A-Z`])", printable(message_of(error)))
    # A flag between backquotes is part of a whole command, which the user can paste.
    kept = (one for one in advice if not _NAMES_A_FLAG.search(re.sub("`.*?`", "", one)))
    return " ".join([first, *kept])
