"""Iterators that are made of other iterators."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from gluonish._core.base.dialect import NpSemantics, np_semantics
from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError
from gluonish._core.base.state import scope
from gluonish._core.base.threads import map_ahead
from gluonish._core.runtime import rng
from gluonish.io._base import DataBatch, DataDesc, GeneratedIter


class ResizeIter(GeneratedIter):
    """Epochs of exactly ``size`` batches from ``data_iter``, which starts again as often as needed.

    Without ``reset_internal``, each epoch goes on from where the last one stopped.
    """

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        if hasattr(data_iter, "default_bucket_key"):
            self.default_bucket_key = data_iter.default_bucket_key

    def reset(self) -> None:
        """Start the next epoch."""
        super().reset()
        if self.reset_internal:
            self.data_iter.reset()

    def _epoch(self) -> Generator[DataBatch, None, None]:
        return _cycled(self.data_iter, self.size)


def _next_of(data_iter: Any) -> Any:
    try:
        return data_iter.next()
    except StopIteration:
        return None


def _cycled(data_iter: Any, size: int) -> Generator[DataBatch, None, None]:
    for _ in range(size):
        if (batch := _next_of(data_iter)) is None:
            data_iter.reset()
            if (batch := _next_of(data_iter)) is None:
                raise MXNetValueError("ResizeIter's iterator has no batches.")
        yield batch


class PrefetchingIter(GeneratedIter):
    """The batches of one or more iterators, joined, and made one step ahead in a thread.

    ``rename_data`` and ``rename_label`` have, for each iterator, a dict of new names by old name.
    """

    def __init__(
        self,
        iters: Any,
        rename_data: Sequence[Mapping[str, str]] | None = None,
        rename_label: Sequence[Mapping[str, str]] | None = None,
    ) -> None:
        self.iters = list(iters) if isinstance(iters, list | tuple) else [iters]
        if not self.iters:
            raise MXNetAssertionError("PrefetchingIter needs at least one iterator.")
        self.n_iter = len(self.iters)
        self.rename_data, self.rename_label = rename_data, rename_label
        super().__init__(self.provide_data[0][1][0])

    def _described(self, what: str, names: Sequence[Mapping[str, str]] | None) -> list[Any]:
        if names is None:
            return [entry for source in self.iters for entry in getattr(source, what)]
        return [
            DataDesc(new[entry[0]], entry[1], **getattr(entry, "__dict__", {}))
            for new, source in zip(names, self.iters, strict=True)
            for entry in getattr(source, what)
        ]

    @property
    def provide_data(self) -> list[Any]:
        """The name and shape of each array in a batch's data."""
        return self._described("provide_data", self.rename_data)

    @property
    def provide_label(self) -> list[Any]:
        """The name and shape of each array in a batch's labels."""
        return self._described("provide_label", self.rename_label)

    def reset(self) -> None:
        """Start the next epoch."""
        super().reset()
        for source in self.iters:
            source.reset()

    def _epoch(self) -> Generator[DataBatch, None, None]:
        # A stream of its own, so that the thread's timing cannot change what the loop draws.
        return _prefetched(self.iters, rng.Stream(*rng.epoch_key()), np_semantics())


def _joined(iters: list[Any], stream: rng.Stream, semantics: NpSemantics) -> DataBatch | None:
    with scope(on_host=True, random_stream=stream, np_semantics=semantics):
        batches = list(map(_next_of, iters))
    if all(batch is None for batch in batches):
        return None
    if None in batches or len({batch.pad for batch in batches}) > 1:
        raise MXNetAssertionError("PrefetchingIter's iterators have different numbers of samples.")
    data = [array for batch in batches for array in batch.data]
    label = [array for batch in batches for array in batch.label or ()]
    return DataBatch(data, label, batches[0].pad, batches[0].index)


def _prefetched(*job: Any) -> Generator[DataBatch, None, None]:
    ended = False

    def fetch() -> DataBatch | None:
        nonlocal ended
        batch = None if ended else _joined(*job)
        ended = batch is None
        return batch

    with contextlib.closing(map_ahead(fetch, itertools.repeat(()), 1, 1)) as batches:
        for batch in batches:
            if batch is None:
                return
            yield batch
