"""Iterators over data that is held in memory: arrays, and CSV, LibSVM and idx files."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import numpy as np

from gluonish import ndarray as nd
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import DTypeLike, as_dtype, as_shape
from gluonish._core.runtime import rng
from gluonish._core.tracing.array import Array, adopt
from gluonish._formats import idx, libsvm, table
from gluonish.io._base import DataBatch, DataDesc, FileIter, GeneratedIter, Plan, check_part

_Rows = Callable[[np.ndarray], Any]  # from indices to those rows, as an array


def _sparse_rows(matrix: Any) -> _Rows:
    def rows(indices: np.ndarray) -> Any:
        part = matrix[indices]
        return nd.sparse.csr_matrix((part.data, part.indices, part.indptr), shape=part.shape)

    return rows


def _rows_of(array: Any) -> _Rows:
    if array.stype == "csr":
        return _sparse_rows(array.asscipy())
    if array.stype != "default":
        raise MXNetTypeError("cannot make batches of this array.", got=array.stype)
    return lambda indices: adopt(array._host()[indices], array.device, type(array))


def _as_array(name: str, data: Any) -> Any:
    if isinstance(data, Array):
        return data
    if hasattr(data, "tocsr"):
        return _sparse_rows(data.tocsr().astype(np.float32))(np.arange(data.shape[0]))
    try:
        return adopt(np.array(data, np.float32, order="C"), kind=nd.NDArray)
    except (TypeError, ValueError):
        raise MXNetTypeError(f"{name} is not an array of numbers.", got=repr(data)[:80]) from None


def _named(given: Any, default_name: str) -> list[tuple[str, Any]]:
    """One array, a list of them or a dict, as (name, array) pairs."""
    if given is None:
        return []
    if not isinstance(given, Mapping):
        several = isinstance(given, list | tuple) and all(getattr(x, "shape", ()) for x in given)
        arrays = list(given) if several else [given]
        names = [f"_{i}_{default_name}" for i in range(len(arrays))]
        pairs = list(zip([default_name] if len(arrays) == 1 else names, arrays, strict=True))
    else:
        pairs = sorted(given.items())
    return [(name, _as_array(name, data)) for name, data in pairs]


def _mixed(samples: np.ndarray) -> np.ndarray:
    return rng.host_generator().permutation(samples)


class NDArrayIter(GeneratedIter):
    """Batches of arrays in memory. NumPy data comes out as float32 ``nd`` arrays.

    Args:
        data, label: an array, a list of them, or a dict of them by name.
        last_batch_handle: ``"pad"`` a short last batch from the start, ``"discard"`` it, or
            ``"roll_over"`` its samples to the next epoch.
        layout: what ``provide_data`` reports. Batches are always cut along the first axis.
    """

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
        super().__init__(batch_size)
        self.data, self.label = _named(data, data_name), _named(label, label_name)
        self.data_list = [array for _, array in self.data + self.label]
        self.num_source = len(self.data_list)
        lengths = {array.shape[:1] for array in self.data_list}
        if not self.data or len(lengths) != 1 or lengths == {()}:
            raise MXNetValueError(
                "NDArrayIter needs one or more arrays of the same length.",
                got={name: array.shape for name, array in self.data + self.label},
            )
        self.num_data = self.data_list[0].shape[0]
        self.shuffle, self.layout = shuffle, layout
        self.last_batch_handle = check_choice(
            "last_batch_handle", last_batch_handle, ("pad", "discard", "roll_over")
        )
        self._rows = list(map(_rows_of, self.data_list))
        samples = np.arange(self.num_data)
        self._plan = Plan(samples, batch_size, last_batch_handle, _mixed if shuffle else None)

    def _described(self, arrays: list[tuple[str, Any]], layout: str = "NCHW") -> list[DataDesc]:
        return [
            DataDesc(name, (self.batch_size, *x.shape[1:]), x.dtype, layout) for name, x in arrays
        ]

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name, shape and dtype of each array in a batch's data."""
        return self._described(self.data, self.layout)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name, shape and dtype of each array in a batch's labels."""
        return self._described(self.label)

    def hard_reset(self) -> None:
        """Start the next epoch without the samples that were to roll over."""
        self.reset()
        self._plan.forget()

    def _epoch(self) -> Generator[DataBatch, None, None]:
        for indices, pad in self._plan.epoch():
            arrays = [rows(indices) for rows in self._rows]
            yield DataBatch(arrays[: len(self.data)], arrays[len(self.data) :], pad)


class _TableIter(FileIter):
    def __init__(
        self, data: Any, label: Any, plan: Plan, batch_size: int, data_name: str, label_name: str
    ) -> None:
        super().__init__(batch_size)
        self._tables, self._plan = (data, label), plan
        self.provide_data = self._describe(data_name, data.shape[1:], data.dtype)
        self.provide_label = self._describe(label_name, label.shape[1:], label.dtype)

    def _epoch(self) -> Generator[DataBatch, None, None]:
        for indices, pad in self._plan.epoch():
            data, label = (
                adopt(x[indices]) if isinstance(x, np.ndarray) else _sparse_rows(x)(indices)
                for x in self._tables
            )
            yield DataBatch([data], [label], pad, indices.copy())


def _part(count: int, part_index: int, num_parts: int) -> np.ndarray:
    check_part(part_index, num_parts)
    return np.arange(count * part_index // num_parts, count * (part_index + 1) // num_parts)


def _sample_shape(name: str, shape: Any) -> tuple[int, ...]:
    sizes = as_shape(shape)
    if 0 in sizes:
        raise MXNetValueError(f"bad {name}.", expected="positive sizes", got=shape)
    return sizes


def _check_counts(data: Any, label: Any, data_file: PathLike, label_file: Any) -> None:
    if data.shape[0] != label.shape[0]:
        raise MXNetValueError(
            f"{data_file} and {label_file} do not belong together.",
            got=f"{data.shape[0]} and {label.shape[0]} rows",
        )


class CSVIter(_TableIter):
    """Batches of the rows of a CSV file of numbers, or of a folder of them, read into memory.

    Args:
        data_shape, label_shape: the shape that one row fills.
        label_csv: the labels, row for row; without it they are 0.
        round_batch: the samples that fill the last batch are skipped in the next epoch.
        prefetch_buffer, ctx, device_id: tuned MXNet, and change nothing here.
    """

    def __init__(
        self,
        *,
        data_csv: PathLike,
        data_shape: Sequence[int] | int,
        batch_size: int,
        label_csv: PathLike | None = None,
        label_shape: Sequence[int] | int = (1,),
        round_batch: bool = True,
        dtype: DTypeLike = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int = 4,
        ctx: Any = None,
        device_id: int = -1,
    ) -> None:
        dtype = as_dtype(dtype, np.float32)
        shape = _sample_shape("data_shape", data_shape)
        data = table.read(data_csv, math.prod(shape), dtype).reshape(-1, *shape)
        shape = _sample_shape("label_shape", label_shape)
        if label_csv in (None, "NULL"):
            label = np.zeros((len(data), *shape), dtype)
        else:
            label = table.read(label_csv, math.prod(shape), dtype)  # type: ignore[arg-type]
        _check_counts(data, label, data_csv, label_csv)
        label = label.reshape(-1, *(() if shape == (1,) else shape))
        plan = Plan(np.arange(len(data)), batch_size, "round" if round_batch else "pad", None)
        super().__init__(data, label, plan, batch_size, data_name, label_name)


def _read_libsvm(path: PathLike, name: str, shape: Any) -> tuple[Any, np.ndarray]:
    from scipy.sparse import csr_matrix

    if len(sizes := _sample_shape(name, shape)) != 1:
        raise MXNetValueError(f"bad {name}.", expected="(number of features,)", got=shape)
    labels, *parts = libsvm.read(path, sizes[0])
    return csr_matrix(tuple(parts), (len(labels), *sizes)), labels


class LibSVMIter(_TableIter):
    """CSR batches of a LibSVM file with indices from 0, or of a folder of them, read into memory.

    Args:
        label_libsvm: a second file, whose features of ``label_shape`` replace the labels.
        part_index, num_parts: take one of several consecutive parts.

    The other arguments are those of ``CSVIter``.
    """

    def __init__(
        self,
        *,
        data_libsvm: PathLike,
        data_shape: Sequence[int] | int,
        batch_size: int,
        label_libsvm: PathLike | None = None,
        label_shape: Sequence[int] | int = (1,),
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        dtype: DTypeLike = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        prefetch_buffer: int = 4,
        ctx: Any = None,
        device_id: int = -1,
    ) -> None:
        data, label = _read_libsvm(data_libsvm, "data_shape", data_shape)
        if label_libsvm is not None and label_libsvm != "NULL":
            label = _read_libsvm(label_libsvm, "label_shape", label_shape)[0]
        elif as_shape(label_shape) != (1,):
            raise MXNetValueError("label_shape needs label_libsvm.", got=label_shape)
        _check_counts(data, label, data_libsvm, label_libsvm)
        data, label = (x.astype(as_dtype(dtype, np.float32), copy=False) for x in (data, label))
        samples = _part(data.shape[0], part_index, num_parts)
        plan = Plan(samples, batch_size, "round" if round_batch else "pad", None)
        super().__init__(data, label, plan, batch_size, data_name, label_name)


class MNISTIter(_TableIter):
    """Whole batches of a pair of idx files, gzipped or not. Pixels are divided by 256, as in MXNet.

    Args:
        shuffle: mix the samples once, by ``seed``; every epoch has that order.
        flat: give each image as a vector, and not as (1, height, width).
        silent, prefetch_buffer, ctx, device_id: tuned MXNet, and change nothing here.
    """

    def __init__(
        self,
        *,
        image: PathLike = "./train-images-idx3-ubyte",
        label: PathLike = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        num_parts: int = 1,
        part_index: int = 0,
        dtype: DTypeLike = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
        silent: bool = False,
        prefetch_buffer: int = 4,
        ctx: Any = None,
        device_id: int = -1,
    ) -> None:
        images, labels = idx.read_labelled(image, label)
        dtype = as_dtype(dtype, np.float32)
        data = (images / np.float32(256)).astype(dtype, copy=False)
        samples = _part(len(data), part_index, num_parts)
        if shuffle:
            np.random.default_rng(seed).shuffle(samples)
        super().__init__(
            data.reshape(len(data), -1) if flat else data[:, None],
            labels.astype(dtype),
            Plan(samples, batch_size, "discard", None),
            batch_size,
            data_name,
            label_name,
        )
