"""Where a CSR array has entries. That lives on the host, and only the values on the device."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gluonish._core.base.state import untraced
from gluonish._core.runtime.device import Device
from gluonish._core.tracing.array import adopt
from gluonish._routines.scattering import distinct_rows
from gluonish.ndarray.ndarray import NDArray

_SMALLEST = 16
_COARSE_UP_TO = 1 << 16


def capacity(count: int) -> int:
    """The storage for ``count`` entries: a power of two, or for many, an eighth more at most."""
    step = 1 << max(count - 1, _SMALLEST - 1).bit_length()
    if step > _COARSE_UP_TO:
        step //= 16
    return max(1, -(-count // step)) * step


def padded(data: np.ndarray, length: int, fill: Any, device: Device, dtype: Any = None) -> NDArray:
    """``data`` on a device, its first axis filled up to ``length``."""
    result = np.zeros((length, *data.shape[1:]), dtype or data.dtype)
    result[: len(data)] = data
    if fill:  # untouched zeros take no memory, however long a file says that the rows are
        result[len(data) :] = fill
    with untraced():
        return adopt(result, device, NDArray)


class Pattern:
    """The ``indices`` and ``indptr`` of a CSR array, which never change, and what follows from them."""

    def __init__(
        self, indices: np.ndarray, indptr: np.ndarray, shape: tuple[int, ...], device: Device
    ) -> None:
        self.indices, self.indptr, self.shape, self.device = indices, indptr, shape, device
        self.count = len(indices)

    def _on_device(self, positions: np.ndarray, size: int) -> NDArray:
        return padded(positions, capacity(self.count), size, self.device, np.int32)

    @functools.cached_property
    def rows(self) -> NDArray:
        """The row of each entry."""
        rows = np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self.indptr))
        return self._on_device(rows, self.shape[0])

    @functools.cached_property
    def columns(self) -> NDArray:
        """The column of each entry."""
        return self._on_device(self.indices, self.shape[1])

    @functools.cached_property
    def used_columns(self) -> tuple[NDArray, NDArray]:
        """The distinct columns in order, and where each entry's column stands among them."""
        width = self.shape[1]
        distinct, places = distinct_rows(self.indices.astype(np.int64, copy=False), width)
        # The length follows from the entries' capacity, so it brings no further compilations.
        length = min(capacity(self.count), width)
        return padded(distinct, length, width, self.device, np.int64), self._on_device(
            places, length
        )
