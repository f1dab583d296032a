"""The loader's workers as the loop sees them: threads, or forked processes."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing.connection
import multiprocessing.util
import os
import signal
import time
from concurrent.futures import Future
from multiprocessing.process import BaseProcess
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.base.state import on_host
from gluonish._core.base.threads import ThreadPool, grace_deadline, signals_postponed
from gluonish._core.engine import forking
from gluonish._core.runtime.device import Device
from gluonish.gluon.data import _channel, _worker_process
from gluonish.gluon.data._batches import BatchMaker, Job, moved


class Threads:
    """The worker threads of one epoch."""

    def __init__(self, make: BatchMaker, count: int) -> None:
        self._make, self._pool = make, ThreadPool(count)

    def _work(self, job: Job, device: Device | None) -> Any:
        with on_host():
            return moved(self._make(*job), device)

    def submit(self, job: Job, device: Device | None) -> Future[Any]:
        return self._pool.submit(self._work, job, device)

    def receive(self, future: Future[Any]) -> Any:
        return future.result()

    def close(self, wait: bool = True) -> None:
        self._make.stopped.set()
        self._pool.close(wait)


class _Gone(Exception):
    """Carries a process that has ended from a receiving thread to the loop."""


class _Worker:
    """One process, with the pipe that takes its jobs and the channel that brings their results."""

    def __init__(self, make: BatchMaker) -> None:
        their_jobs, self.jobs = multiprocessing.connection.Pipe(duplex=False)
        self.channel, their_channel = _channel.pair()
        parent = os.getpid()

        def work() -> None:
            self.jobs.close()
            self.channel.connection.close()
            _worker_process.serve(make, their_jobs, their_channel, parent)

        with their_jobs, their_channel.connection:
            self.process = forking.start_child(work, "gluonish-loader")
        self.receiver = ThreadPool(1)  # which fetches batches ahead of the loop
        self.receiver.submit(signal.pthread_sigmask, signal.SIG_BLOCK, [signal.SIGPIPE])

    def fetch(self, processes: list[BaseProcess], device: Device | None) -> Any:
        """The next batch. Until it comes, run what the process needs XLA for, and watch all workers."""
        endings = {process.sentinel: process for process in processes}
        with on_host():
            while True:
                ready: Any = multiprocessing.connection.wait([self.channel.connection, *endings])
                if self.channel.connection not in ready:
                    raise _Gone(endings[ready[0]])
                try:
                    message = self.channel.receive()
                    is_batch = isinstance(message, _worker_process.Outcome)
                    self.channel.send(None if is_batch else _worker_process.run_program(*message))
                except _channel.Closed:
                    raise _Gone(self.process) from None
                if is_batch:
                    return moved(message.result(), device)

    def send(self, job: Job | None) -> None:
        """Queue a job; None ends the process once it is done with the sample at hand."""
        try:
            self.jobs.send_bytes(_channel.dumps(job))
        except (BrokenPipeError, BlockingIOError):
            return  # ``fetch`` reports a death, and ``_end`` kills what it cannot reach


class Processes:
    """Forked workers, each with its own copy of the dataset. They end when this object does."""

    def __init__(self, make: BatchMaker, count: int) -> None:
        self._make, self._owner = make, os.getpid()
        self._workers: list[_Worker] = []
        self._owed = 0  # batches that were asked for and not handed over
        # Unlike ``weakref.finalize``, this runs before ``multiprocessing`` waits for its children,
        # also as one of its own processes exits, and never in a forked copy.
        self._end = multiprocessing.util.Finalize(self, _end, (self._workers,), exitpriority=10)
        try:
            for _ in range(count):
                with signals_postponed():  # Python drops a Ctrl-C during a fork's hooks
                    self._workers.append(_Worker(make))
        except BaseException:
            self.close(wait=False)
            raise
        self._processes = [worker.process for worker in self._workers]
        self._turns = itertools.cycle(self._workers)  # fixed, so that a dataset's own state repeats

    @property
    def are_idle(self) -> bool:
        return not self._owed

    def can_serve(self, make: BatchMaker) -> bool:
        """Whether they are this process's children, and were forked with the same work."""
        return self._owner == os.getpid() and self._make.signature == make.signature

    def submit(self, job: Job, device: Device | None) -> Future[Any]:
        self._owed += 1
        worker = next(self._turns)
        worker.send(job)
        return worker.receiver.submit(worker.fetch, self._processes, device)

    def receive(self, future: Future[Any]) -> Any:
        if isinstance(gone := future.exception(), _Gone):
            error = _death_of(*gone.args)
            self.close(wait=False)
            raise error
        batch = future.result()
        self._owed -= 1
        return batch

    def close(self, wait: bool = True) -> None:
        if self._owner == os.getpid():
            _end(self._workers, wait)
        self._end.cancel()


def _end(workers: list[_Worker], wait: bool = True) -> None:
    """End the processes between two samples, so that none leaves a lock held or half a file."""
    ending, workers[:] = workers[:], []
    try:
        for worker in ending:
            os.set_blocking(worker.jobs.fileno(), False)  # a stuck process may have a full pipe
            worker.send(None)
            worker.channel.hang_up()
        deadline = grace_deadline(wait)
        for worker in ending:
            worker.process.join(max(deadline - time.monotonic(), 0))
    finally:
        for worker in ending:
            worker.process.kill()
        for worker in ending:
            worker.process.join()
            worker.receiver.close()
            worker.jobs.close()
            worker.channel.close()
        for worker in ending:
            with contextlib.suppress(ValueError):  # if somebody else has collected its status
                worker.process.close()


def _death_of(process: BaseProcess) -> MXNetError:
    process.join(1)
    code = process.exitcode or 0
    cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit status {code}"
    return MXNetError(
        "a loader worker died.",
        got=f"{cause} from process {process.pid}",
        fix="if memory ran out, use fewer workers; else find the cause with num_workers=0",
    )
