"""What the makers of routines share: when kernels apply, and how to read an array where it lies."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.tuning import is_tuned
from gluonish._core.ir.array_type import ABSENT, ArrayType
from gluonish._kernels.common import movement
from gluonish._kernels.common.indexing import Axis, merged
from gluonish._kernels.common.mapping import MOST_AXES, mapped
from gluonish._kernels.language import LINE
from gluonish._kernels.runtime import Out, Replay, obstacle, threads

FLOAT32, BOOL = np.dtype("float32"), np.dtype(bool)
_READABLE = {FLOAT32, np.dtype("int32"), np.dtype("int64")}
_WORTH_COPYING = 1 << 15  # floats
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


def reshaped(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """``x.reshape(shape)``, by a kernel if that means copying a large array whose axes are permuted."""
    if x.size >= _WORTH_COPYING and not x.flags.c_contiguous and x.dtype == FLOAT32:
        copy = _copying(x.shape, x.strides, shape)
        if copy is not None and has_kernels():
            return copy(x)
    return x.reshape(shape)


@functools.lru_cache(maxsize=1024)
def _copying(before: Sequence[int], strides: Sequence[int], shape: Sequence[int]) -> Replay | None:
    """None where NumPy gives a view, or no kernel beats its copy."""
    axes = merged(map(Axis, before, [step // FLOAT32.itemsize for step in strides]))
    sizes, steps = [axis.size for axis in axes], [axis.a for axis in axes]
    is_view = {*itertools.accumulate(sizes, operator.mul)} <= {
        *itertools.accumulate(shape, operator.mul)
    }
    if is_view or any(step % FLOAT32.itemsize for step in strides):
        return None
    *stack, columns, rows = sizes
    if steps[-1] == 1 and rows >= LINE and len(axes) <= MOST_AXES:
        return Replay(lambda x: mapped(_same, [x], [steps], sizes, [Out(*shape)])[0], strided=[0])
    if steps == [*[rows * columns] * len(stack), 1, columns] and len(stack) < 2:
        transposed = functools.partial(movement.transposed, rows=rows, columns=columns, shape=shape)
        return Replay(transposed, strided=[0]) if min(rows, columns) >= LINE else None
    return None


def _same(x: Any) -> list[Any]:
    return [x]


def inverse(order: Sequence[int]) -> list[int]:
    """The transposition that puts axes, which lie in this order, in ascending order."""
    return sorted(range(len(order)), key=order.__getitem__)


@functools.lru_cache(maxsize=1024)
def _slowest_first(strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))
