"""MXNet's iterator over a ``multiprocessing`` pool, which libraries subclass for loaders of their own."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.runtime.device import cpu_pinned
from gluonish.gluon.data._batches import moved


def _make_batch(samples: Sequence[Any], batchify_fn: Callable[..., Any], dataset: Any) -> Any:
    return batchify_fn([dataset[i] for i in samples])


class PoolIterator:
    """The results of ``worker_fn(indices, batchify_fn, dataset)`` in order, made ahead in a pool.

    Without ``dataset``, the workers have their own, and return their batches pickled. Subclasses
    rely on the private names here.
    """

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Callable[..., Any],
        batch_sampler: Any,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        worker_fn: Callable[..., Any] = _make_batch,
        prefetch: int = 0,
        dataset: Any = None,
        data_loader: Any = None,
        timeout: float | None = 120,
    ) -> None:
        self._worker_pool, self._worker_fn = worker_pool, worker_fn
        self._dataset, self._batchify_fn = dataset, batchify_fn
        self._batch_sampler, self._iter = batch_sampler, iter(batch_sampler)
        self._pin_memory, self._pin_device_id = pin_memory, pin_device_id
        self._data_loader = data_loader  # which would end the pool if it were collected
        self._timeout = timeout
        self._data_buffer: dict[int, Any] = {}
        self._sent_idx = self._rcvd_idx = 0
        for _ in range(prefetch):
            self._push_next()

    def _push_next(self) -> None:
        if (indices := next(self._iter, None)) is not None:
            job = indices, self._batchify_fn, self._dataset
            self._data_buffer[self._sent_idx] = self._worker_pool.apply_async(self._worker_fn, job)
            self._sent_idx += 1

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> PoolIterator:
        return self

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        self._rcvd_idx += 1
        batch = self._data_buffer.pop(self._rcvd_idx - 1).get(self._timeout)
        if self._dataset is None:
            batch = pickle.loads(batch)
        return moved(batch, cpu_pinned(self._pin_device_id) if self._pin_memory else None)

    next = __next__
