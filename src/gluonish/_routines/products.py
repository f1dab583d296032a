"""Products of float32 matrices, which are read where they lie.

NumPy gets only the small ones. From 2**19 multiplications on its BLAS starts threads, which spin for
tenths of a second, take the cores from the kernels, and can stall a product for milliseconds.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.common.indexing import MOST_AXES, Axis, merged
from gluonish._kernels.products import strided
from gluonish._kernels.products.thin import Sides
from gluonish._kernels.runtime import Replay, threads
from gluonish._ops import products
from gluonish._ops.nn.dense import fully_connected
from gluonish._routines.common import (
    FLOAT32,
    are_floats,
    has_kernels,
    inverse,
    memory_order,
    reshaped,
)

_MOST_FOR_BLAS = 400_000  # multiplications
# A weight this large gets the kernel even for one row, so that no later batch is the first to need it.
_LARGE_WEIGHT = 1 << 14
_MULTIPLICATIONS_PER_MICROSECOND = 40_000  # on each thread
_LONGEST_SUM = 1 << 14  # terms in one running sum of float32


def multiply(a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
    """``a @ b + bias`` for matrices, or stacks of one shape. ``bias`` is None or a row."""
    return _method(a.shape, a.strides, b.shape, b.strides, bias is None)(a, b, bias)


def _by_numpy(a: np.ndarray, b: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
    c = a * b if a.shape[-1] == 1 else a @ b  # which would take a slow loop for one step in depth
    return c if bias is None else np.add(c, bias, c)


@functools.lru_cache(maxsize=4096)
def _method(
    a_shape: tuple[int, ...],
    a_strides: Sequence[int],
    b_shape: tuple[int, ...],
    b_strides: Sequence[int],
    is_bare: bool,
) -> Callable[..., np.ndarray]:
    *stack, rows, depth = a_shape
    columns = b_shape[-1]
    work = math.prod(a_shape) * columns
    is_small = depth * columns < _LARGE_WEIGHT and rows * columns < 4 * _LARGE_WEIGHT
    if not work or (is_small and work <= _MOST_FOR_BLAS):
        return _by_numpy
    if columns == 1 and rows > 1:
        return _as_a_row
    a_steps, b_steps = _steps(a_shape, a_strides), _steps(b_shape, b_strides)
    if a_steps is None:
        return lambda a, b, bias: multiply(a.copy(), b, bias)
    if b_steps is None:
        return lambda a, b, bias: multiply(a, b.copy(), bias)
    c_steps = [math.prod(stack[i + 1 :]) * rows * columns for i in range(len(stack))]
    batch = merged(map(Axis, stack, a_steps, b_steps, c_steps))
    if len(batch) > MOST_AXES:
        return lambda a, b, bias: multiply(a.copy(), b.copy(), bias)
    sides = Sides(
        Axis(rows, a=a_steps[-2], c=columns),
        Axis(columns, b=b_steps[-1], c=1),
        Axis(depth, a=a_steps[-1], b=b_steps[-2]),
    )
    shape = *stack, rows, columns
    return Replay(
        lambda a, b, bias: strided.product(a, b, bias, shape, sides, batch), strided=(0, 1)
    )


def _as_a_row(a: np.ndarray, b: np.ndarray, bias: np.ndarray | None) -> np.ndarray:
    c = multiply(b.mT, a.mT).mT
    return c if bias is None else np.add(c, bias, c)


def _steps(shape: Sequence[int], strides: Sequence[int]) -> list[int] | None:
    """The strides in floats, if they are whole and a matrix is contiguous along one of its sides."""
    steps = [
        1 if size == 1 else x // FLOAT32.itemsize for size, x in zip(shape, strides, strict=True)
    ]
    return steps if 1 in steps[-2:] and not any(x % FLOAT32.itemsize for x in strides) else None


def total(x: np.ndarray, axes: Sequence[int]) -> np.ndarray:
    """The sum of float32 over some axes: where they lie together, as a product with ones."""
    order = range(x.ndim) if x.flags.c_contiguous else memory_order(x)
    summed = [i for i, axis in enumerate(order) if axis in axes and x.shape[axis] > 1]
    stored, terms = x.transpose(order), math.prod([x.shape[i] for i in axes])
    is_together = summed and math.prod(stored.shape[summed[0] : summed[-1] + 1]) == terms
    if not (is_together and 1 < terms <= _LONGEST_SUM and x.size and stored.flags.c_contiguous):
        return np.asarray(np.add.reduce(x, tuple(axes), np.float64), FLOAT32)
    times = multiply if x.size > _MOST_FOR_BLAS and has_kernels() else _by_numpy
    stack, ones = math.prod(stored.shape[: summed[0]]), np.ones((1, terms), FLOAT32)
    if stack * terms == x.size:
        sums = times(ones, stored.reshape(stack, terms).T)
    else:
        rows = np.ndarray((stack, 1, terms), FLOAT32, ones, 0, (0, *ones.strides))
        sums = times(rows, stored.reshape(stack, terms, -1))
    kept = [axis for axis in order if axis not in axes]
    return sums.reshape([x.shape[i] for i in kept]).transpose(inverse(kept))


def summed_to(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The gradient of an array of this shape, from that of what it was broadcast to."""
    if x.shape == shape:
        return x
    sizes = (1,) * (x.ndim - len(shape)) + shape
    return total(x, [axis for axis, size in enumerate(sizes) if size == 1]).reshape(shape)


def duration(multiplications: int, floats: int) -> float:
    """Roughly how many microseconds a product takes within a program, if it moves so many floats."""
    return (multiplications + 8 * floats) / (_MULTIPLICATIONS_PER_MICROSECOND * threads())


def _routine(
    call: Call, a_shape: tuple[int, ...], b_shape: tuple[int, ...], flips: tuple[bool, bool]
) -> Routine | None:
    """That of a product of two inputs as matrices of these shapes, which ``flips`` transposes."""
    if not are_floats(*call.inputs):
        return None
    (a_type, b_type, *_), (result,), (flips_a, flips_b) = call.inputs, call.outputs, flips
    c_shape = *a_shape[:-2], a_shape[-1 if flips_a else -2], b_shape[-2 if flips_b else -1]
    work, times = a_type.size * c_shape[-1], multiply if has_kernels() else _by_numpy
    fused_cost = duration(work, a_type.size + b_type.size + result.size)

    def run(a: Any, b: Any, bias: Any = None) -> Sequence[Any]:
        a, b = reshaped(a, a_shape), b.reshape(b_shape)
        bias = None if bias is None else bias.reshape(-1)
        return (times(a.mT if flips_a else a, b.mT if flips_b else b, bias).reshape(result.shape),)

    def to_a(a: Any, b: Any, dy: Any) -> Any:
        b = b.reshape(b_shape) if flips_b else b.reshape(b_shape).mT
        return (times(b.mT, dy.mT) if flips_a else times(dy, b)).reshape(a_type.shape)

    def to_b(a: Any, b: Any, dy: Any) -> Any:
        a = reshaped(a, a_shape) if flips_a else reshaped(a, a_shape).mT
        return (times(dy.mT, a.mT) if flips_b else times(a, dy)).reshape(b_type.shape)

    def to_bias(a: Any, b: Any, dy: Any) -> Any:
        return total(dy, (0,)).reshape(call.inputs[2].shape)

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        gradients = [(to_a, to_b, to_bias)[i] for i in wrt]

        def pull(saved: None, a: Any, b: Any, *rest: Any) -> Sequence[Any]:
            dy = rest[-1].reshape(c_shape)
            return [gradient(a, b, dy) for gradient in gradients]

        reads = [1 - i for i in wrt if i < 2]
        cost = fused_cost * len(reads)
        return Routine(pull, 5 * len(wrt) + 1.1 * cost, cost, reads=reads)

    return Routine(run, 5 + 1.1 * fused_cost, fused_cost, pullback=pullback)


@maker(fully_connected)
def _dense(call: Call) -> Routine | None:
    x, weight, _ = call.inputs
    return _routine(
        call, (x.size // (weight.shape[1] or 1), weight.shape[1]), weight.shape, (False, True)
    )


def _flips(call: Call) -> tuple[bool, bool]:
    return bool(call.attrs.get("transpose_a")), bool(call.attrs.get("transpose_b"))


@maker(products.dot, products.matmul, products.classic_dot, products.batch_dot)
def _product(call: Call) -> Routine | None:
    """Of stacks that are alike, or by one matrix. The others go by ``dot_general``."""
    a, b, flips = call.inputs[0].shape, call.inputs[1].shape, _flips(call)
    if len(a) >= 2 and len(b) == 2 and (len(a) == 2 or not flips[0]):
        return _routine(call, (math.prod(a[:-1]), a[-1]), b, flips)
    are_stacks = call.op in (products.matmul, products.batch_dot) and len(a) > 2
    return _routine(call, a, b, flips) if are_stacks and a[:-2] == b[:-2] else None
