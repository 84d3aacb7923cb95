"""The one place where relcon starts programs other than git."""

import os
import select
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from relcon import activity
from relcon.errors import RelconError

POLL_SECONDS = 0.1
_GRACE_SECONDS = 2


def stream(
    command: Sequence[str],
    on_output: Callable[[bytes], object],
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> int:
    """Run a program, with `env` added to the environment, and return its exit status.

    Stdout and stderr arrive together, in chunks. A cancel or an interrupt ends the program's
    whole process group.
    """
    activity.log_command(command)
    with ExitStack() as starting:
        starting.enter_context(_signals_held())
        try:
            child = subprocess.Popen(
                command,
                cwd=cwd,
                env={**os.environ, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise RelconError(f"cannot run {command[0]}: {error.strerror}") from error
        with child:
            try:
                starting.close()
                _relay(child, on_output)
            except BaseException:
                end_group(child)
                raise
    return child.returncode


def capture(
    command: Sequence[str], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> tuple[int, str]:
    """Run a program, and return its exit status and all that it printed."""
    output = bytearray()
    status = stream(command, output.extend, cwd=cwd, env=env)
    return status, output.decode(errors="replace")


@contextmanager
def _signals_held() -> Iterator[None]:
    """Put off an interrupt. Inside `Popen` it would leave a program running that nobody knows of.

    A signal mask would not do, since the program inherits it.
    """
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    is_main = threading.current_thread() is threading.main_thread()
    handled = [stop for stop in stops if is_main and callable(signal.getsignal(stop))]
    held: list[int] = []
    handlers = {stop: signal.signal(stop, lambda n, _: held.append(n)) for stop in handled}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
        for number in held:
            signal.raise_signal(number)


def _relay(child: subprocess.Popen[bytes], on_output: Callable[[bytes], object]) -> None:
    assert child.stdout
    pipes = [child.stdout.fileno()]
    while True:
        activity.stop_if_cancelled()
        # A daemon that the program started, such as sccache, may hold the pipe open for ever.
        ended = child.poll() is not None
        if select.select(pipes, [], [], 0 if ended else POLL_SECONDS if pipes else 0.005)[0]:
            if chunk := os.read(pipes[0], 1 << 16):
                on_output(chunk)
            else:
                pipes.clear()
        elif ended:
            return


def end_group(child: subprocess.Popen[bytes]) -> None:
    """End a process group. SIGTERM comes first, so that git and make can clean up their files."""
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_GRACE_SECONDS)
        os.killpg(child.pid, signal.SIGKILL)
