"""The loader, which turns a dataset into a stream of batches."""

from __future__ import annotations

import concurrent.futures
import itertools
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from multiprocessing.reduction import ForkingPickler as ForkingPickler
from typing import Any

from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetError, MXNetValueError, UnsupportedError
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import scope
from gluonish._core.base.threads import started_ahead
from gluonish._core.engine import forking
from gluonish._core.runtime import rng
from gluonish._core.runtime.device import CPU, Device, physical, resolve
from gluonish.gluon.data import batchify
from gluonish.gluon.data._batches import BatchMaker, Job, SampleFailure, explained, moved
from gluonish.gluon.data._pool_iterator import PoolIterator
from gluonish.gluon.data._workers import Processes, Threads
from gluonish.gluon.data.sampler import BatchSampler, RandomSampler, SequentialSampler

__all__ = ["DataLoader", "DataLoaderV1", "default_batchify_fn", "default_mp_batchify_fn"]


def default_batchify_fn(data: Sequence[Any]) -> Any:
    """Stack samples: tuples field by field, and lists of numbers as rows."""
    return batchify._stack(data, (tuple,))


default_mp_batchify_fn = default_batchify_fn
_as_in_context, _MultiWorkerIter = moved, PoolIterator  # libraries import these


@tagged("gluonish.gluon.data:timeout error")
class _Timeout(MXNetError, multiprocessing.TimeoutError, TimeoutError):
    """No batch came in time."""


@versioned
class DataLoader:
    """Batches of a dataset's samples, one epoch for each iteration.

    Samples are made on the host and compile nothing. Shuffling and augmentation repeat with
    ``random.seed``, whatever the number of workers; the order is MXNet's after ``numpy.random.seed``.

    Args:
        dataset: anything with a length and items.
        batch_size: the samples in a batch.
        shuffle: take the samples in a new order in each epoch.
        sampler: the order of the indices, in place of ``shuffle``.
        last_batch: ``"keep"`` (the default), ``"discard"`` or ``"rollover"`` a short last batch.
        batch_sampler: lists of indices, in place of ``batch_size`` and the three after it.
        batchify_fn: makes a batch from a list of samples; by default it stacks them.
        num_workers: how many workers make batches ahead of the loop; with 0, the loop makes them. They
            are processes, each with a copy of the dataset as it is now, unless the dataset and its
            transforms are all built in.
        pin_memory, pin_device_id, try_nopython: tuned MXNet, and change nothing here.
        prefetch: how many batches they may be ahead; by default two for each worker.
        thread_pool: make the workers threads, which share the dataset.
        timeout: how many seconds to wait for a batch from the workers; None for no limit.
        auto_reload: start new processes for each epoch, which see changes to the dataset.
        device: where the batches go. With workers, they are sent there ahead of the loop.
        ctx: the 1.x name of ``device``.
        processes: make the workers processes even if all that they run is built in.

    Shape:
        Each field of a sample gets a new first axis, of ``batch_size``.

    Examples:
        >>> data = gluon.data.ArrayDataset(np.ones((5, 3)), np.arange(5))
        >>> for x, y in gluon.data.DataLoader(data, batch_size=2):
        ...     print(x.shape, y)
        (2, 3) [0. 1.]
        (2, 3) [2. 3.]
        (1, 3) [4.]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float | None = 120,
        try_nopython: bool | None = None,
        *,
        auto_reload: bool = False,
        device: Device | None = None,
        ctx: Device | None = None,
        processes: bool = False,
    ) -> None:
        if batch_sampler is None:
            if batch_size is None:
                raise MXNetValueError("DataLoader needs batch_size= or batch_sampler=.")
            if sampler is None:
                sampler = (RandomSampler if shuffle else SequentialSampler)(len(dataset))
            elif shuffle:
                raise MXNetValueError("got both shuffle= and sampler=.", fix="leave out one")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(given is not None for given in (batch_size, sampler, last_batch)):
            raise MXNetValueError(
                "batch_sampler= decides the batches alone.",
                fix="leave out batch_size, shuffle, sampler and last_batch",
            )
        if timeout is not None and timeout <= 0:
            raise MXNetValueError("bad timeout.", expected="seconds above 0, or None", got=timeout)
        if processes and (thread_pool or num_workers < 1):
            raise MXNetValueError(
                "processes=True needs num_workers of 1 or more, and no thread_pool=True."
            )
        if processes and not forking.CAN_FORK:
            raise UnsupportedError(
                "processes=True needs os.fork, which this system lacks.", fix="leave it out"
            )
        self._dataset = dataset
        self._batch_sampler: Any = batch_sampler
        self._batchify_fn = batchify_fn or (
            default_batchify_fn if is_legacy() else batchify.Stack()
        )
        self._num_workers = max(num_workers, 0)
        self._prefetch = max(2 * self._num_workers if prefetch is None else prefetch, 0)
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._thread_pool, self._processes, self._timeout = thread_pool, processes, timeout
        self._auto_reload = auto_reload
        self._device = None if device is None and ctx is None else resolve(device, ctx)
        physical(self._device or CPU)  # a missing device is an error here, not in a worker
        self._worker_pool: Any = None  # for subclasses that bring a pool of their own
        self._idle: list[Processes] = []  # kept from one whole epoch to the next
        starts_now = self._num_workers and forking.CAN_FORK and not auto_reload
        if starts_now and not self._suits_threads(make := self._maker()):
            self._idle.append(Processes(make, self._num_workers))

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        # One draw for the whole epoch: prefetching must not shift what the loop draws later.
        jobs = self._jobs(*rng.epoch_key())
        device = self._device or (None if resolve(None) == CPU else resolve(None))
        return self._epoch(jobs, device)

    def _jobs(self, *epoch: int) -> Iterator[Job]:
        sampling = scope(random_stream=rng.Stream(*epoch))
        with sampling:
            batches = iter(self._batch_sampler)
        for number in itertools.count():
            with sampling:
                indices = next(batches, None)
            if indices is None:
                return
            yield list(indices), (*epoch, number)

    def _maker(self, threads: int = 0) -> BatchMaker:
        join = self._batchify_fn
        stacks = join is default_batchify_fn or type(join) is batchify.Stack
        return BatchMaker(self._dataset, join, stacks, threads)

    def _suits_threads(self, make: BatchMaker) -> bool:
        """The user's own code expects a process to itself, unless the user says otherwise."""
        return self._thread_pool or (make.is_built_in and not self._processes)

    def _workers(self) -> Threads | Processes:
        make = self._maker()
        if self._suits_threads(make):
            return Threads(make, self._num_workers)
        if not forking.CAN_FORK:
            return Threads(make, 1)  # the dataset need not be safe for more
        if self._idle and (waiting := self._idle.pop()).can_serve(make):
            return waiting
        return Processes(make, self._num_workers)

    def _epoch(self, jobs: Iterator[Job], device: Device | None) -> Iterator[Any]:
        try:
            if self._num_workers:
                yield from self._ahead(jobs, device)
            else:
                cores = os.cpu_count() or 1
                make = self._maker(threads=min(cores, 4) if cores > 1 else 0)
                yield from (moved(make(*job), device) for job in jobs)
        except SampleFailure as failure:
            raise explained(self._dataset, *failure.args) from failure.args[1]

    def _ahead(self, jobs: Iterator[Job], device: Device | None) -> Iterator[Any]:
        """The workers' batches in order. However the epoch ends, the workers are dealt with."""
        workers = self._workers()
        stuck = False
        try:
            submitted = ((job[0], workers.submit(job, device)) for job in jobs)
            for indices, future in started_ahead(submitted, self._prefetch):
                stuck = True  # for Ctrl-C too
                if stuck := not concurrent.futures.wait([future], self._timeout).done:
                    raise _Timeout(
                        f"the loader's workers made no batch in {self._timeout} seconds.",
                        got=f"no answer for the batch that begins with the samples {indices[:8]}",
                        fix="raise timeout=, or find the slow sample with num_workers=0",
                    )
                yield workers.receive(future)
        finally:
            is_wanted = not (self._auto_reload or self._idle)
            if is_wanted and isinstance(workers, Processes) and workers.are_idle:
                self._idle.append(workers)
            else:
                workers.close(wait=not stuck)

    def clean(self) -> None:
        """End any worker processes that wait for the next epoch, which will start new ones."""
        while self._idle:
            self._idle.pop().close()

    refresh = clean

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_processes": False, **state})  # older pickles lack it


class DataLoaderV1(DataLoader):
    """MXNet's first loader, whose workers are new in each epoch and may take any time."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Iterable[int] | None = None,
        last_batch: str | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
    ) -> None:
        batches = batch_size, shuffle, sampler, last_batch, batch_sampler
        workers = batchify_fn or default_batchify_fn, num_workers, pin_memory, pin_device_id
        super().__init__(dataset, *batches, *workers, timeout=None, auto_reload=True)
