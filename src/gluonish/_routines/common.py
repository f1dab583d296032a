"""What the makers of routines share: when kernels apply, and how to read an array where it lies."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.tuning import is_tuned
from gluonish._core.ir.array_type import ABSENT, ArrayType
from gluonish._kernels.common import movement
from gluonish._kernels.language import LINE
from gluonish._kernels.runtime import obstacle, threads

FLOAT32, BOOL = np.dtype("float32"), np.dtype(bool)
_READABLE = {FLOAT32, np.dtype("int32"), np.dtype("int64")}
_WORTH_TRANSPOSING = 1 << 16  # floats
_FLOATS_PER_MICROSECOND = 5000  # that one thread reads or writes


def are_floats(*types: ArrayType) -> bool:
    """Whether each is a float32 array that is not empty, or else left out."""
    return all(x is ABSENT or (x.dtype == FLOAT32 and x.size > 0) for x in types)


def has_kernels() -> bool:
    """Whether kernels may run. Ask this last, since the first yes loads LLVM."""
    return is_tuned() and obstacle() is None


def streaming(floats: int) -> float:
    """Roughly how many microseconds a kernel takes to read or write so many floats."""
    return floats / (_FLOATS_PER_MICROSECOND * threads())


def moving_cost(size: float) -> float:
    """Likewise, to read and to write so many bytes."""
    return streaming(int(size) // 2)


def as_readable(positions: Any) -> np.ndarray:
    """Positions in a dtype that kernels read. One that is too large for that stays out of range."""
    positions = np.asarray(positions)
    if positions.dtype in _READABLE:
        return positions
    return np.fmin(np.fmax(positions.astype(np.float64), -1), 2.0**62).astype(np.int64)


def memory_order(x: np.ndarray) -> tuple[int, ...]:
    """The axes, slowest first. If ``x`` is a permuted array, transposing by these undoes that."""
    return _slowest_first(x.strides)


def reshaped(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """``x.reshape(shape)``, by a kernel if that means copying large matrices that are transposed."""
    if x.size < _WORTH_TRANSPOSING or x.flags.c_contiguous or x.dtype != FLOAT32:
        return x.reshape(shape)
    order = [axis for axis in memory_order(x) if x.shape[axis] > 1]
    ascending = sorted(order)
    first = next((i for i, axis in enumerate(order) if axis != ascending[i]), 0)
    second = order.index(ascending[first])
    rows, columns = (
        math.prod(x.shape[i] for i in y) for y in (order[first:second], order[second:])
    )
    is_exchange = ascending == [*order[:first], *order[second:], *order[first:second]]
    ends = itertools.accumulate(reversed(shape), operator.mul)
    stored = x.squeeze().transpose([ascending.index(axis) for axis in order])
    # Where the two runs of axes stay apart, NumPy mostly gives a view.
    is_wanted = is_exchange and min(rows, columns) >= LINE and rows not in ends
    if not (is_wanted and stored.flags.c_contiguous and has_kernels()):
        return x.reshape(shape)
    return movement.transposed(stored, rows, columns, shape)


def inverse(order: Sequence[int]) -> list[int]:
    """The transposition that puts axes, which lie in this order, in ascending order."""
    return sorted(range(len(order)), key=order.__getitem__)


@functools.lru_cache(maxsize=1024)
def _slowest_first(strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))
