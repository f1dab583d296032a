"""Datasets: anything with a length whose samples can be fetched by index."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetAssertionError, MXNetTypeError, MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.base.pickling import tagged, versioned
from gluonish._core.base.state import on_host, thread
from gluonish._core.tracing.array import Array, adopt
from gluonish._formats import records
from gluonish.gluon.data._whole import BatchTransform, Gatherer, batch_transform, gatherer
from gluonish.gluon.data.sampler import FilterSampler, Sampler
from gluonish.recordio import MXIndexedRecordIO

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]


@versioned
class Dataset:
    """The base of datasets. A subclass defines ``__getitem__`` and ``__len__``.

    Examples:
        >>> class Squares(gluon.data.Dataset):
        ...     def __len__(self):
        ...         return 5
        ...
        ...     def __getitem__(self, index):
        ...         return index**2
        >>> odd = Squares().filter(lambda x: x % 2)
        >>> [odd[i] for i in range(len(odd))]
        [1, 9]
    """

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def _origin(self, idx: int) -> str | None:
        """The file or record that a sample comes from, for error messages."""
        return None

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """The samples for which ``fn(sample)`` is true. All are tested now."""
        with on_host():
            return _SampledDataset(self, FilterSampler(fn, self))

    def shard(self, num_shards: int, index: int) -> Dataset:
        """Part ``index`` of ``num_shards`` consecutive parts, whose lengths differ by one at most."""
        if not 0 <= index < num_shards:
            raise MXNetAssertionError(
                "there is no such shard.",
                expected="0 <= index < num_shards",
                got=f"index {index} of {num_shards}",
            )
        size, longer = divmod(len(self), num_shards)
        start = index * size + min(index, longer)
        return _SampledDataset(self, range(start, start + size + (index < longer)))

    def take(self, count: int | None) -> Dataset:
        """The first ``count`` samples, or all if there are fewer or ``count`` is None."""
        if count is not None and count < 0:
            raise MXNetValueError("bad count.", expected="0 or more, or None", got=count)
        return _SampledDataset(self, range(len(self))[:count])

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples at the indices that ``sampler`` gives now."""
        if not isinstance(sampler, Sampler):
            raise MXNetTypeError("bad sampler.", expected="a Sampler", got=type(sampler).__name__)
        return _SampledDataset(self, sampler)

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """The dataset of ``fn(*sample)``, or of ``fn(sample)`` where a sample is not a tuple.

        If ``lazy``, ``fn`` runs each time that a sample is fetched, and otherwise once, now.
        """
        if not callable(fn):
            raise MXNetTypeError("bad transform.", expected="a function or a block", got=repr(fn))
        result = _LazyTransformDataset(self, fn)
        if lazy:
            return result
        with on_host():
            return SimpleDataset([result[i] for i in range(len(result))])

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """Like ``transform``, for the first field of each sample: the image but not the label."""
        return self.transform(_TransformFirstClosure(fn) if callable(fn) else fn, lazy)


def _row(data: Any, idx: Any) -> Any:
    """``data[idx]``. A loader's sample of a dense array is made without running an operator."""
    if thread.state.on_host and type(idx) is int and isinstance(data, Array) and gatherer(data):
        dense: Any = data
        return adopt(dense._host()[idx], dense.device)
    return data[idx]


def _origin_of(dataset: Any, idx: int) -> str | None:
    return dataset._origin(idx) if isinstance(dataset, Dataset) else None


class _DownloadedDataset(Dataset):
    """Samples in memory. A subclass's ``_get_data`` sets ``_data`` and ``_label`` from ``_root``."""

    def __init__(self, root: PathLike, transform: Callable[[Any, Any], Any] | None) -> None:
        self._root, self._transform = os.path.expanduser(root), transform
        self._data: Any = None
        self._label: Any = None
        with contextlib.suppress(OSError):  # whoever needs the folder will say so
            os.makedirs(self._root, exist_ok=True)
        self._get_data()

    def _get_data(self) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _get_data")

    def __getitem__(self, idx: Any) -> Any:
        sample = _row(self._data, idx), _row(self._label, idx)
        return sample if self._transform is None else self._transform(*sample)

    def __len__(self) -> int:
        return len(self._label)

    def _gatherer(self) -> Gatherer | None:
        data, label = gatherer(self._data), gatherer(self._label)
        if self._transform is not None or data is None or label is None:
            return None
        return lambda indices: (data(indices), label(indices))


class SimpleDataset(Dataset):
    """A list, an array or anything else with a length and items, as a dataset.

    Args:
        data: the samples, which are not copied.

    Examples:
        >>> gluon.data.SimpleDataset([1, 2, 3]).transform(lambda x: 10 * x)[2]
        30
    """

    def __init__(self, data: Any) -> None:
        self._data = data

    def __getitem__(self, idx: Any) -> Any:
        return _row(self._data, idx)

    def __len__(self) -> int:
        return len(self._data)

    def _gatherer(self) -> Gatherer | None:
        return gatherer(self._data)


class ArrayDataset(Dataset):
    """Arrays, lists or datasets of one length, side by side: sample ``i`` is ``(x[i], y[i], ...)``.

    Args:
        *args: those sequences. With just one, a sample is its item and no tuple.

    Examples:
        >>> data = gluon.data.ArrayDataset([1, 2, 3], ["a", "b", "c"])
        >>> len(data), data[1]
        (3, (2, 'b'))
    """

    def __init__(self, *args: Any) -> None:
        lengths = [len(data) for data in args]
        if len(set(lengths)) != 1:
            raise MXNetAssertionError(
                "ArrayDataset needs one or more arrays of the same length.",
                got=f"lengths {lengths}",
            )
        self._length = lengths[0]
        self._data = list(map(_by_position, args))

    def __getitem__(self, idx: Any) -> Any:
        fields = tuple([_row(data, idx) for data in self._data])
        return fields if len(fields) > 1 else fields[0]

    def __len__(self) -> int:
        return self._length

    def _gatherer(self) -> Gatherer | None:
        fields: list[Any] = list(map(gatherer, self._data))
        if len(fields) == 1:
            return fields[0]
        return (lambda indices: tuple([get(indices) for get in fields])) if all(fields) else None


def _by_position(data: Any) -> Any:
    """Vectors in NumPy, as in MXNet; pandas objects too, whose ``[]`` goes by label."""
    if hasattr(data, "iloc"):
        return data.to_numpy()
    return data.asnumpy() if hasattr(data, "asnumpy") and data.ndim == 1 else data


class RecordFileDataset(Dataset):
    """The records of a ``.rec`` file, as bytes, in the order of the ``.idx`` file beside it.

    Without such a file, the records are found by walking through them once.

    Args:
        filename: the path of the ``.rec`` file.

    Examples:
        >>> writer = mx.recordio.MXIndexedRecordIO("data.idx", "data.rec", "w")
        >>> writer.write_idx(0, b"first")
        >>> writer.close()
        >>> gluon.data.RecordFileDataset("data.rec")[0]
        b'first'
    """

    def __init__(self, filename: PathLike) -> None:
        index = records.index_beside(filename)
        self.filename = os.fspath(filename)
        self.idx_file = os.fspath(index or os.path.splitext(filename)[0] + ".idx")
        self._reader = records.Reader(filename)
        self._offsets = self._reader.offsets(index)

    @functools.cached_property
    def _record(self) -> MXIndexedRecordIO:
        """For subclasses that read by key, as they could in MXNet."""
        return MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._reader.read(int(self._offsets[idx]))[0]

    def __len__(self) -> int:
        return len(self._offsets)

    def _origin(self, idx: int) -> str:
        return self._reader.describe(self._offsets[idx])


@tagged("gluonish.gluon.data:sampled dataset")
class _SampledDataset(Dataset):
    def __init__(self, dataset: Dataset, indices: Iterable[int]) -> None:
        self._dataset = dataset
        self._indices = np.fromiter(indices, np.int64)

    def __getitem__(self, idx: Any) -> Any:
        return self._dataset[int(self._indices[idx])]

    def __len__(self) -> int:
        return len(self._indices)

    def _origin(self, idx: int) -> str | None:
        return _origin_of(self._dataset, int(self._indices[idx]))

    def _gatherer(self) -> Gatherer | None:
        gather = gatherer(self._dataset)
        return gather and (lambda indices: gather(self._indices[indices]))


@tagged("gluonish.gluon.data:transformed dataset")
class _LazyTransformDataset(Dataset):
    def __init__(self, data: Dataset, fn: Callable[..., Any]) -> None:
        self._data, self._fn = data, fn

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        return self._fn(*sample) if isinstance(sample, tuple) else self._fn(sample)

    def __len__(self) -> int:
        return len(self._data)

    def _origin(self, idx: int) -> str | None:
        return _origin_of(self._data, idx)

    def _gatherer(self) -> Gatherer | None:
        gather, transform = gatherer(self._data), batch_transform(self._fn)
        if gather is None or transform is None:
            return None

        def transformed(indices: np.ndarray) -> Any:
            batch = gather(indices)
            if type(batch) is not tuple:
                return transform(batch)
            if type(self._fn) is not _TransformFirstClosure:
                raise NotImplementedError("a batch transform takes one field")
            return (transform(batch[0]), *batch[1:])

        return transformed


@tagged("gluonish.gluon.data:transform of the first item")
class _TransformFirstClosure:
    """A class and not a closure, so that plain pickle can send it to a worker."""

    def __init__(self, fn: Callable[[Any], Any]) -> None:
        self._fn = fn

    def __call__(self, first: Any, *rest: Any) -> Any:
        return (self._fn(first), *rest) if rest else self._fn(first)

    def _batch_transform(self) -> BatchTransform | None:
        return batch_transform(self._fn)
