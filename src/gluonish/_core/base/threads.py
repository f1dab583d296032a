"""Threads that make data ahead of the loop which uses it, and what guards against others."""

from __future__ import annotations

import collections
import contextlib
import itertools
import os
import queue
import signal
import threading
import time
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from gluonish._core.base.errors import MXNetError

T = TypeVar("T")


_locks: weakref.WeakSet[Any] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: [lock._at_fork_reinit() for lock in _locks])


def fork_safe_lock() -> Any:
    """A reentrant lock that a forked child finds free, since the thread that held it is gone."""
    _locks.add(lock := threading.RLock())
    return lock


@contextlib.contextmanager
def signals_postponed(numbers: Iterable[int] = (signal.SIGINT,)) -> Iterator[None]:
    """A ``with`` block that Python's handlers of these signals wait for."""
    is_main = threading.current_thread() is threading.main_thread()
    usual = {x: found for x in numbers if is_main and callable(found := signal.getsignal(x))}
    came: list[int] = []
    for number in usual:
        signal.signal(number, lambda number, _: came.append(number))
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
        for number in came:
            signal.raise_signal(number)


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
