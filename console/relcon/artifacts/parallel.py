"""Running work in parallel: on threads, or in forked processes when it is mostly Python."""

import os
import pickle
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import TypeVar, cast

from relcon import activity
from relcon.units import MIB

T = TypeVar("T")
R = TypeVar("R")

WORTH_A_PROCESS = 8 * MIB

_MEMORY = 288 * MIB
"""The budget for all jobs whose result has not been taken yet."""
_QUEUED_PER_CORE = 16
"""Jobs differ in length a hundredfold, and no core should idle behind a long one."""
_CHUNKS_AHEAD = 2


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(
    work: Callable[[T], R], items: Iterable[T], memory: Callable[[T], int] = lambda item: 0
) -> Iterator[R]:
    """Yield `work(item)` for each item, in order. `memory` gives the most bytes that a job holds.

    After an error or a cancel, each running job stops at its next report of progress.
    """
    caller, pending = copy_context(), deque[tuple[Future[R], int]]()

    def relay(report: activity.Progress) -> None:
        caller.copy().run(activity.progress, report.label, report.done, report.total, report.unit)

    def run(item: T) -> R:
        with activity.watched_by(watcher):
            return work(item)

    watcher, pool = activity.Watcher(on_progress=relay), ThreadPoolExecutor(threads := cores())
    try:
        for item in items:
            activity.stop_if_cancelled()
            need = memory(item)
            while pending and (
                pending[0][0].done()
                or len(pending) >= threads * _QUEUED_PER_CORE
                or need + sum(held for _, held in pending) > _MEMORY
            ):
                yield pending.popleft()[0].result()
            pending.append((pool.submit(run, item), need))
        while pending:
            activity.stop_if_cancelled()
            yield pending.popleft()[0].result()
    finally:
        watcher.cancelled.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def prefetched(chunks: Iterator[bytes]) -> Iterator[Iterator[bytes]]:
    """Give the same chunks, while another thread produces the next few."""
    fetch = partial(copy_context().run, next, chunks, b"")
    with ThreadPoolExecutor(1) as thread:
        coming = [thread.submit(fetch) for _ in range(_CHUNKS_AHEAD)]

        def take() -> bytes:
            coming.append(thread.submit(fetch))
            return coming.pop(0).result()

        yield iter(take, b"")


def share_out(sizes: Mapping[T, int], most: int) -> list[list[T]]:
    """Split the items into shares of about equal size: one for each core, and at most `most`."""
    shares: list[list[T]] = [[] for _ in range(max(1, min(most, len(sizes), cores())))]
    totals = [0] * len(shares)
    for item in sorted(sizes, key=lambda item: -sizes[item]):
        lightest = totals.index(min(totals))
        shares[lightest].append(item)
        totals[lightest] += sizes[item]
    return shares


def can_fork() -> bool:
    """Say whether a fork is safe. It is not while other threads run."""
    return hasattr(os, "fork") and threading.active_count() == 1


def in_processes(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `work(item)` for each item. The first runs here, and each other in a new process.

    If a process fails or cannot start, its item is done here, so that any error is raised here.
    """
    waits: dict[int, Callable[[], R | None]] = {}
    with ExitStack() as processes:
        with suppress(OSError):
            for index, item in enumerate(items[1:], 1):
                waits[index] = processes.enter_context(forked(partial(work, item)))
        results = (waits[index]() if index in waits else None for index in range(len(items)))
        return [work(one) if got is None else got for one, got in zip(items, results, strict=True)]


@contextmanager
def forked(job: Callable[[], R]) -> Iterator[Callable[[], R | None]]:
    """Run the job in a child process, which is killed when the block ends.

    The function that it gives waits for the job's result, which is None if the job failed.
    """
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as receiver:
        with os.fdopen(writing, "wb") as sender:
            if not (child := os.fork()):
                try:
                    receiver.close()  # Or the write would block for ever if the parent died.
                    pickle.dump(job(), sender)
                    sender.flush()
                finally:
                    os._exit(0)

        def result() -> R | None:
            with suppress(EOFError, pickle.UnpicklingError):
                return cast(R, pickle.load(receiver))
            return None

        try:
            yield result
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
