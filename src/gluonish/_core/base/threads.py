"""Threads that make data ahead of the loop which uses it."""

from __future__ import annotations

import collections
import itertools
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar

from gluonish._core.base.errors import MXNetError

T = TypeVar("T")


def grace_deadline(wait: bool) -> float:
    """Until when to wait for workers to finish their jobs: not long, if one seems to be stuck."""
    return time.monotonic() + (5.0 if wait else 0.1)


class ThreadPool:
    """Like the standard pool, but of daemons, so that a stuck job cannot block the program's exit."""

    def __init__(self, count: int) -> None:
        self._jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._closed = False
        self._threads = [
            threading.Thread(target=self._work, name=f"gluonish-loader-{i}", daemon=True)
            for i in range(count)
        ]
        try:
            for worker in self._threads:
                worker.start()
        except BaseException:
            self.close()
            raise

    def _work(self) -> None:
        while (job := self._jobs.get()) is not None and not self._closed:
            future, function, arguments = job
            try:
                future.set_result(function(*arguments))
            except Exception as error:
                future.set_exception(error)
            except BaseException as error:
                future.set_exception(MXNetError("a loader worker died.", got=repr(error)))
            del job, future

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Queue a call."""
        future: Future[T] = Future()
        self._jobs.put((future, function, arguments))
        return future

    def close(self, wait: bool = True) -> None:
        """Drop the jobs that have not begun, and end the threads. A stuck one is left behind."""
        self._closed = True
        for _ in self._threads:
            self._jobs.put(None)
        deadline = grace_deadline(wait)
        for worker in self._threads:
            if worker.is_alive() and worker is not threading.current_thread():
                worker.join(max(deadline - time.monotonic(), 0))


def started_ahead(jobs: Iterable[T], ahead: int) -> Generator[T, None, None]:
    """The items of ``jobs``, each given out once ``ahead`` more have been taken, and so started."""
    jobs = iter(jobs)
    pending = collections.deque(itertools.islice(jobs, ahead))
    for job in jobs:
        pending.append(job)
        del job
        yield pending.popleft()
    while pending:
        yield pending.popleft()


def map_ahead(
    function: Callable[..., T], jobs: Iterable[tuple[Any, ...]], threads: int, ahead: int
) -> Generator[T, None, None]:
    """``function(*job)`` for each job in order, from threads that end when the generator does."""
    pool = ThreadPool(threads)
    try:
        for future in started_ahead((pool.submit(function, *job) for job in jobs), ahead):
            yield future.result()
    finally:
        pool.close()
