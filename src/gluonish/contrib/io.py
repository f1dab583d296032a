"""A Gluon ``DataLoader`` as one of the older iterators."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, as_dtype
from gluonish._core.tracing.array import adopt
from gluonish.io._base import DataBatch, DataDesc, GeneratedIter

__all__ = ["DataLoaderIter"]


class DataLoaderIter(GeneratedIter):
    """The (data, label) batches of ``loader`` in ``dtype``, with a short one padded by zeros."""

    def __init__(
        self,
        loader: Any,
        data_name: str = "data",
        label_name: str = "softmax_label",
        dtype: DTypeLike = "float32",
    ) -> None:
        first = next(iter(loader), None)
        if not isinstance(first, list | tuple) or len(first) != 2:
            raise MXNetValueError("DataLoaderIter needs a loader of (data, label) batches.")
        super().__init__(first[0].shape[0])
        self._loader, self.dtype = loader, dtype
        self.provide_data = [DataDesc(data_name, first[0].shape, dtype)]
        self.provide_label = [DataDesc(label_name, first[1].shape, dtype)]

    def _epoch(self) -> Generator[DataBatch, None, None]:
        size, dtype = self.batch_size, as_dtype(self.dtype)
        return (
            DataBatch([_padded(data, size, dtype)], [_padded(label, size, dtype)], size - len(data))
            for data, label in self._loader
        )


def _padded(array: Any, size: int, dtype: np.dtype) -> Any:
    if len(array) > size:
        raise MXNetValueError("a batch is larger than the first.", expected=size, got=len(array))
    if len(array) == size:
        return array.astype(dtype, copy=False)
    values = np.zeros((size, *array.shape[1:]), dtype)
    values[: len(array)] = array._host()
    return adopt(values, array.device, type(array))
