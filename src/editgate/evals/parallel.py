"""Runs jobs side by side, a few at a time, so that a stop or a cost cap takes hold at once."""

import os
import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import Any, Protocol, TypeVar

J = TypeVar("J")
R = TypeVar("R")


class Pending(Protocol):
    """What a thread pool's futures and Dask's have in common."""

    def add_done_callback(self, callback: Callable[[Any], object], /) -> None: ...

    def result(self) -> Any: ...


def as_done(
    submit: Callable[[J], Pending], jobs: Iterable[J], width: int
) -> Iterator[tuple[J, Pending]]:
    """Each job as it ends. The next is drawn only after the caller has seen that one."""
    done: queue.SimpleQueue[int] = queue.SimpleQueue()
    running: dict[int, tuple[J, Pending]] = {}
    for number, job in enumerate(jobs):
        running[number] = job, (pending := submit(job))
        pending.add_done_callback(lambda _, number=number: done.put(number))  # type: ignore[misc]
        if len(running) >= width:
            yield running.pop(done.get())
    while running:
        yield running.pop(done.get())


def in_threads(
    work: Callable[[J], R], jobs: Iterable[J], width: int | None
) -> Iterator[tuple[J, R]]:
    """Each job with its result, `width` at a time: by default one a core, and at most 8.

    The threads are daemons, unlike a pool's, so that Ctrl-C does not wait for a slow model.
    """
    running: set[Future[R]] = set()

    def submit(job: J) -> Future[R]:
        future: Future[R] = Future()

        def run() -> None:
            try:
                future.set_result(work(job))
            except BaseException as error:
                future.set_exception(error)

        running.add(future)
        future.add_done_callback(running.discard)
        threading.Thread(target=run, name="editgate-eval", daemon=True).start()
        return future

    try:
        for job, pending in as_done(submit, jobs, width or min(os.cpu_count() or 1, 8)):
            yield job, pending.result()
    except Exception:
        wait(running.copy())  # the caller is about to close what they use
        raise
