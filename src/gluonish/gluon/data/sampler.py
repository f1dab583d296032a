"""Samplers: the order in which a dataset's indices are visited."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetAssertionError, MXNetValueError, check_choice
from gluonish._core.base.pickling import versioned
from gluonish._core.runtime import rng
from gluonish.io._base import positive

__all__ = [
    "BatchSampler",
    "BucketSampler",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
]


@versioned
class Sampler:
    """The base of samplers. A subclass defines ``__iter__`` and ``__len__``.

    Examples:
        >>> class Backwards(gluon.data.Sampler):
        ...     def __len__(self):
        ...         return 3
        ...
        ...     def __iter__(self):
        ...         return iter([2, 1, 0])
        >>> list(gluon.data.BatchSampler(Backwards(), 2))
        [[2, 1], [0]]
    """

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")


class SequentialSampler(Sampler):
    """``length`` indices in order, from ``start``.

    Args:
        length: the number of samples.
        start: the first index.

    Examples:
        >>> list(gluon.data.SequentialSampler(3, start=5))
        [5, 6, 7]
    """

    def __init__(self, length: int, start: int = 0) -> None:
        self._length, self._start = length, start

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._start, self._start + self._length))

    def __len__(self) -> int:
        return self._length


class RandomSampler(Sampler):
    """The indices below ``length``, in a new order each time.

    Args:
        length: the number of samples.

    Examples:
        >>> sorted(map(int, gluon.data.RandomSampler(4)))
        [0, 1, 2, 3]
    """

    def __init__(self, length: int) -> None:
        self._length = length

    def __iter__(self) -> Iterator[int]:
        return iter(rng.numpy_generator().permutation(self._length).tolist())

    def __len__(self) -> int:
        return self._length


class FilterSampler(Sampler):
    """The indices of the samples for which ``fn(sample)`` is true.

    Args:
        fn: a function of one sample.
        dataset: the samples, which are all read once.

    Examples:
        >>> list(gluon.data.FilterSampler(lambda x: x > 0, gluon.data.SimpleDataset([5, -1, 2])))
        [0, 2]
    """

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        self._indices = [i for i in range(len(dataset)) if fn(dataset[i])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class IntervalSampler(Sampler):
    """Every ``interval``-th index from 0; with ``rollover``, then those from 1, and so on.

    Args:
        length: the number of samples.
        interval: the distance between indices.
        rollover: go on until every index has come.

    Examples:
        >>> list(gluon.data.IntervalSampler(7, 3))
        [0, 3, 6, 1, 4, 2, 5]
    """

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        if positive("interval", interval) > length:
            raise MXNetAssertionError("bad interval.", expected=f"at most {length}", got=interval)
        starts = range(interval if rollover else 1)
        self._runs = [range(start, length, interval) for start in starts]

    def __iter__(self) -> Iterator[int]:
        return itertools.chain.from_iterable(self._runs)

    def __len__(self) -> int:
        return sum(map(len, self._runs))


class BatchSampler(Sampler):
    """Another sampler's indices in lists.

    Args:
        sampler: that other.
        batch_size: the length of a list.
        last_batch: what becomes of a short last list: ``"keep"`` it, ``"discard"`` it, or
            ``"rollover"`` its indices to the start of the next epoch.

    Examples:
        >>> list(gluon.data.BatchSampler(gluon.data.SequentialSampler(5), 2))
        [[0, 1], [2, 3], [4]]
    """

    def __init__(self, sampler: Iterable[int], batch_size: int, last_batch: str = "keep") -> None:
        self._sampler: Any = sampler
        self._batch_size = positive("batch_size", batch_size)
        self._last_batch = check_choice("last_batch", last_batch, ("keep", "discard", "rollover"))
        self._prev: list[int] = []

    def __iter__(self) -> Iterator[list[int]]:
        left_over, self._prev = self._prev, []
        indices = itertools.chain(left_over, self._sampler)
        while batch := list(itertools.islice(indices, self._batch_size)):
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield batch
            elif self._last_batch == "rollover":
                self._prev = batch

    def __len__(self) -> int:
        full, rest = divmod(len(self._prev) + len(self._sampler), self._batch_size)
        return full + (rest > 0 and self._last_batch == "keep")


class BucketSampler(Sampler):
    """Batches of samples of similar length, so that little is padding and batches come in few shapes.

    Give its ``bounds`` to ``batchify.Pad(round_to=...)``.

    Args:
        lengths: the length of each sample.
        batch_size: the samples in a batch.
        num_buckets: how many lengths to pad to, at most. They part the samples about evenly.
        bounds: those lengths, if you choose them yourself.
        shuffle: mix the samples of each bucket, and the batches of all buckets, in each epoch.
        last_batch: ``"keep"`` or ``"discard"`` the short last batch of each bucket.

    Examples:
        >>> list(gluon.data.BucketSampler([2, 9, 3, 8], 2, bounds=[4, 10]))
        [[0, 2], [1, 3]]
    """

    def __init__(
        self,
        lengths: Sequence[int],
        batch_size: int,
        num_buckets: int = 8,
        *,
        bounds: Sequence[int] | None = None,
        shuffle: bool = False,
        last_batch: str = "keep",
    ) -> None:
        sizes = np.asarray(lengths)
        if sizes.ndim != 1 or not sizes.size:
            raise MXNetValueError(
                "bad lengths.", expected="one integer for each sample", got=f"shape {sizes.shape}"
            )
        if bounds is None:
            shares = np.linspace(0, 1, positive("num_buckets", num_buckets) + 1)[1:]
            bounds = np.quantile(sizes, shares, method="inverted_cdf").tolist()
        self.bounds: tuple[int, ...] = tuple(sorted(set(map(int, bounds))))
        if sizes.max() > max(self.bounds, default=-1):
            raise MXNetValueError(
                f"sample {sizes.argmax()} fits no bucket.",
                expected=f"lengths within the bounds {self.bounds}",
                got=sizes.max(),
            )
        bucket = np.searchsorted(self.bounds, sizes)
        self._buckets = [np.flatnonzero(bucket == i) for i in range(len(self.bounds))]
        self._batch_size, self._shuffle = positive("batch_size", batch_size), shuffle
        self._last_batch = check_choice("last_batch", last_batch, ("keep", "discard"))

    def _batched(self, indices: Iterable[int]) -> BatchSampler:
        return BatchSampler(indices, self._batch_size, self._last_batch)

    def __iter__(self) -> Iterator[list[int]]:
        mixed: Any = rng.numpy_generator().permutation if self._shuffle else None
        buckets = map(mixed, self._buckets) if mixed else self._buckets
        batches = [batch for bucket in buckets for batch in self._batched(bucket.tolist())]
        return iter([batches[i] for i in mixed(len(batches))] if mixed else batches)

    def __len__(self) -> int:
        return sum(len(self._batched(bucket)) for bucket in self._buckets)
