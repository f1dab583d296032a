"""Sums and means of small arrays, such as the loss that most steps end on, and broadcasting.

Each of the two is the other's pullback.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.host.layout import spread
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT, ArrayType
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._ops import reductions, shapes

_MOST = 1 << 12  # elements


def _are_small(x: ArrayType, result: ArrayType) -> bool:
    """Whether both are small arrays of float32, or of float64."""
    is_float = x.is_float and x.dtype == result.dtype and x.dtype.itemsize > 2
    return is_float and 0 < x.size <= _MOST and 0 < result.size <= _MOST


@maker(reductions.sum, reductions.mean)
def _total(call: Call) -> Routine | None:
    (x, *others), (result,), attrs = call.inputs, call.outputs, call.attrs
    if not _are_small(x, result) or {*others} - {ABSENT} or attrs.get("initial") is not None:
        return None
    options = {name: attrs[name] for name in ("rules", "exclude") if name in attrs}
    axes = tuple(reductions.reduced_axes(x.abstract(), attrs.get("axis"), **options))
    kept = tuple(1 if axis in axes else size for axis, size in enumerate(x.shape))
    count = x.size // result.size if call.op is reductions.mean else 1
    cost = 3 + x.size / 1000

    def run(terms: np.ndarray, *_: None) -> Sequence[Any]:
        total = np.add.reduce(terms, axes, np.float64) / count
        return (np.asarray(total, x.dtype).reshape(result.shape),)

    def pull(*operands: Any) -> Sequence[Any]:
        return (spread(np.asarray(operands[-1].reshape(kept) / count), x.shape),)

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        return Routine(pull, cost, 0, reads=())

    return Routine(run, cost, 0, pullback=pullback)


def summing(result: ArrayType, operand: ArrayType) -> Callable[[Any], np.ndarray]:
    """From a gradient in the result's shape to that of an operand which was broadcast to it."""
    if (shape := operand.shape) == result.shape:
        return np.asarray
    sizes = (1,) * (len(result.shape) - len(shape)) + shape
    axes, dtype = tuple(i for i, size in enumerate(sizes) if size == 1), result.dtype
    return lambda x: np.asarray(np.add.reduce(x, axes, np.float64), dtype).reshape(shape)


@maker(shapes.broadcast_to, shapes.broadcast_axis)
def _broadcast(call: Call) -> Routine | None:
    (x,), (result,) = call.inputs, call.outputs
    if not _are_small(x, result) or len(x.shape) > len(result.shape):
        return None
    summed, cost = summing(result, x), 2 + result.size / 1000
    backward = Routine(lambda saved, _, dy: (summed(dy),), cost, 0, reads=())
    return Routine(lambda x: (spread(x, result.shape),), cost, 0, pullback=lambda *_: backward)
