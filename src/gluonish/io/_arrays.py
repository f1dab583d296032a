"""``NDArrayIter``: batches of arrays.

Subclasses in the wild use ``cursor``, ``idx``, ``data``, ``label``, ``_getdata``, ``_batchify`` and
``_shuffle_data``, so these mean what they do in MXNet.
"""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, users_stack_level
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import Array, adopt
from gluonish.io._base import DataBatch, DataDesc, DataIter, positive

_Named = list[tuple[str, Any]]


def as_csr(matrix: Any) -> Any:
    """SciPy's CSR matrix as one of ours."""
    return nd.sparse.csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape)


def _is_on_disk(data: Any) -> bool:
    return any(kind.__module__.startswith("h5py.") for kind in type(data).__mro__)


def _as_array(name: str, data: Any) -> Any:
    if isinstance(data, Array) or _is_on_disk(data):
        return data
    if hasattr(data, "tocsr"):
        return as_csr(data.tocsr().astype(np.float32))
    try:
        return adopt(np.array(data, np.float32, order="C", ndmin=1), kind=nd.NDArray)
    except (TypeError, ValueError):
        raise MXNetTypeError(f"{name} is not an array of numbers.", got=repr(data)[:80]) from None


def _init_data(data: Any, allow_empty: bool, default_name: str) -> _Named:
    """One array, a list of them or a dict, as (name, array) pairs in the order of the names."""
    if not isinstance(data, Mapping):
        arrays = [] if data is None else data
        if not isinstance(arrays, list | tuple) or any(map(np.isscalar, arrays)):
            arrays = [data]
        names = [f"_{i}_{default_name}" for i in range(len(arrays))]
        data = dict(zip([default_name] if len(arrays) == 1 else names, arrays, strict=True))
    if not (data or allow_empty):
        raise MXNetValueError(f"{default_name} needs one or more arrays.")
    return [(name, _as_array(name, data[name])) for name in sorted(data)]


def _in_single_precision(values: np.ndarray) -> np.ndarray:
    """MXNet's shuffle makes everything float32. Integers that would not survive it are spared."""
    is_too_wide = values.dtype.kind in "iu" and np.abs(values).max(initial=0) > 2**24
    return values if is_too_wide else values.astype(np.float32, copy=False)


class NDArrayIter(DataIter):
    """Batches of arrays. NumPy data and shuffled arrays come out as float32 ``nd`` arrays.

    Args:
        data, label: an array, a list of them, or a dict of them by name. They may be sparse, or
            h5py's datasets, which stay on disk. An epoch is as long as the first array.
        last_batch_handle: ``"pad"`` a short last batch from the start, ``"discard"`` it, or
            ``"roll_over"`` its samples to the next epoch.
        layout: its ``N`` is the axis along which batches are cut.
    """

    layout = "NCHW"

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(positive("batch_size", batch_size))
        self.data = _init_data(data, False, data_name)
        self.label = _init_data(label, True, label_name)
        self.shuffle, self.layout = shuffle, layout
        self.last_batch_handle = last_batch_handle
        if last_batch_handle not in ("pad", "discard", "roll_over"):
            message = f"last_batch_handle={last_batch_handle!r} is unknown, and means 'discard'"
            warnings.warn(message, stacklevel=users_stack_level())
        first = self.data[0][1]
        self.num_data = first.shape[self._axis(first)]
        self.idx, self._order = np.arange(self.num_data), np.arange(self.num_data)
        self._scipy: dict[str, tuple[Any, Any]] = {}
        self._has_mxnet_order, self._owes_shuffle = True, False
        self.cursor = -batch_size
        self.reset()
        self.data_list = [array for _, array in self.data + self.label]
        self.num_source = len(self.data_list)

    def _axis(self, array: Any) -> int:
        axis = DataDesc.get_batch_axis(self.layout)
        return axis if 0 < axis < len(array.shape) else 0

    def _described(self, arrays: _Named) -> list[DataDesc]:
        described = []
        for name, array in arrays:
            shape = list(array.shape)
            shape[self._axis(array)] = self.batch_size
            described.append(DataDesc(name, tuple(shape), array.dtype, self.layout))
        return described

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name, shape and dtype of each array in a batch's data."""
        return self._described(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name, shape and dtype of each array in a batch's labels."""
        return self._described(self.label)

    def hard_reset(self) -> None:
        """Start the next epoch without the samples that were to roll over."""
        self._start(0)

    def reset(self) -> None:
        """Start the next epoch."""
        left = self.num_data - self.cursor
        rolls_over = self.last_batch_handle == "roll_over" and 0 < left < self.batch_size
        self._start(left if rolls_over else 0)

    def _start(self, carried: int) -> None:
        self._cache_data, self._cache_label = (
            self._batchify(arrays) if carried else None for arrays in (self.data, self.label)
        )
        self.cursor = -self.batch_size - carried
        self._owes_shuffle = self.shuffle
        if self.shuffle and self._keeps_mxnet_order():
            self._shuffle_data()

    def _begin(self) -> None:
        is_owed, self._owes_shuffle = self._owes_shuffle, False
        if is_owed and not self._keeps_mxnet_order():
            self._shuffle_data()

    def _keeps_mxnet_order(self) -> bool:
        """MXNet shuffles the last order, at ``reset``. A checkpoint could not resume that.

        So otherwise the first order is shuffled, when the epoch begins.
        """
        self._has_mxnet_order &= rng.follows_numpy_seed() and not rng.is_saved()
        return self._has_mxnet_order

    def _shuffle_data(self) -> None:
        if self._has_mxnet_order:
            rng.numpy_generator().shuffle(self.idx)
            moves = self.idx
        else:
            self.idx = rng.numpy_generator().permutation(len(self._order))
            moves = np.argsort(self._order)[self.idx]
        self._order = self._order[moves]
        self.data, self.label = (
            [(name, self._shuffled(name, array, moves)) for name, array in arrays]
            for arrays in (self.data, self.label)
        )

    def _shuffled(self, name: str, array: Any, moves: np.ndarray) -> Any:
        if _is_on_disk(array):
            return array
        mixed = self._take(name, array, moves)
        if mixed.stype != "default" or mixed.dtype == np.float32:
            return mixed
        return adopt(_in_single_precision(mixed._host()), array.device, type(mixed))

    def _take(self, name: str, array: Any, positions: np.ndarray) -> Any:
        axis = self._axis(array)
        if (length := array.shape[axis]) < self.num_data and positions.max(initial=0) >= length:
            raise MXNetValueError(
                f"{name} has too few samples.", expected=self.num_data, got=length
            )
        if _is_on_disk(array):  # h5py reads each row once, in order
            rows, places = np.unique(self.idx[positions], return_inverse=True)
            return _as_array(name, array[(slice(None),) * axis + (rows,)].take(places, axis))
        if array.stype == "csr":
            if self._scipy.get(name, (None,))[0] is not array:
                self._scipy[name] = array, array.asscipy()
            return as_csr(self._scipy[name][1][positions])
        dense = array if array.stype == "default" else array.tostype("default")
        return adopt(dense._host().take(positions, axis), array.device, type(dense))

    def _getdata(
        self, data_source: _Named, start: int | None = None, end: int | None = None
    ) -> list[Any]:
        positions = np.arange(start or 0, self.num_data if end is None else end)
        return [self._take(name, array, positions) for name, array in data_source]

    def _concat(self, first_data: list[Any], second_data: list[Any]) -> list[Any]:
        joined = []
        for first, second in zip(first_data, second_data, strict=True):
            whole = nd.concat(first.as_nd_ndarray(), second.as_nd_ndarray(), dim=self._axis(first))
            joined.append(whole if isinstance(first, nd.NDArray) else whole.as_np_ndarray())
        return joined

    def _batchify(self, data_source: _Named) -> list[Any]:
        start, end = self.cursor, self.cursor + self.batch_size
        if end <= 0 or start >= self.num_data:
            raise MXNetValueError("there is no current batch.", fix="call next() or reset()")
        if self.last_batch_handle == "pad" and end > self.num_data:
            positions = np.arange(start, end) % self.num_data
            return [self._take(name, array, positions) for name, array in data_source]
        arrays = self._getdata(data_source, max(start, 0), min(end, self.num_data))
        carried = self._cache_data if data_source is self.data else self._cache_label
        return self._concat(carried, arrays) if start < 0 and carried else arrays

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether it has any samples."""
        self._begin()
        self.cursor += self.batch_size
        return bool(self.cursor < self.num_data)

    def next(self) -> DataBatch:
        """The next batch; ``StopIteration`` at the end of the epoch."""
        if not self.iter_next():
            raise StopIteration
        if self.last_batch_handle != "pad" and self.cursor + self.batch_size > self.num_data:
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad())

    def getdata(self) -> list[Any]:
        """The current batch's data."""
        self._begin()  # for a subclass that moves the cursor itself
        return self._batchify(self.data)

    def getlabel(self) -> list[Any]:
        """The current batch's labels."""
        self._begin()
        return self._batchify(self.label)

    def getpad(self) -> int:
        """How many samples of the current batch are filling, or come from the last epoch."""
        if self.last_batch_handle == "pad":
            return max(self.cursor + self.batch_size - self.num_data, 0)  # type: ignore[no-any-return]
        return -self.cursor if -self.batch_size < self.cursor < 0 else 0
