"""Iterators over CSV, LibSVM and idx files, which are read into memory."""

from __future__ import annotations

import math
from collections.abc import Generator, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.base.files import PathLike
from gluonish._core.ir.array_type import DTypeLike, as_dtype, as_shape
from gluonish._core.tracing.array import adopt
from gluonish._formats import idx, libsvm, table
from gluonish.io._arrays import as_csr
from gluonish.io._base import DataBatch, MXDataIter, Plan, check_part
from gluonish.io._keywords import lenient


class _TableIter(MXDataIter):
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
                adopt(x[indices]) if isinstance(x, np.ndarray) else as_csr(x[indices])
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

    @lenient()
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

    @lenient()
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

    @lenient()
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
