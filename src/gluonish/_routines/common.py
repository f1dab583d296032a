"""What the makers of routines share: when kernels apply, and how to read an array where it lies."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.tuning import is_tuned
from gluonish._core.ir.array_type import ABSENT, ArrayType
from gluonish._kernels.runtime import obstacle, threads

FLOAT32, BOOL = np.dtype("float32"), np.dtype(bool)
_READABLE = {FLOAT32, np.dtype("int32"), np.dtype("int64")}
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


def inverse(order: Sequence[int]) -> list[int]:
    """The transposition that puts axes, which lie in this order, in ascending order."""
    return sorted(range(len(order)), key=order.__getitem__)


@functools.lru_cache(maxsize=1024)
def _slowest_first(strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))
