"""Operators that take positions in an array: ``Embedding``, ``take``, ``pick`` and ``one_hot``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.call_state import numpy_routine
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._kernels.arrays.lookups import MOST_ROWS, summed_by_id
from gluonish._kernels.runtime import Replay
from gluonish._ops import gathering
from gluonish._ops.nn.dense import embedding
from gluonish._ops.reshaping import resized
from gluonish._routines.common import FLOAT32, are_floats, as_readable, has_kernels, streaming


def _clipped(index: Any, length: int) -> np.ndarray:
    """Positions of any dtype as int64 on an axis of this length. NaN gives 0."""
    index = as_readable(index)
    if index.dtype == FLOAT32:
        index = np.fmin(np.fmax(index, 0), 2.0**62)
    return np.minimum(np.maximum(index.astype(np.int64, copy=False), 0), length - 1)


def _rows(call: Call, table_at: int, axis: int) -> Routine | None:
    """That of a call with two inputs, which takes slices of one at the positions in the other."""
    table, index, (result,) = call.inputs[table_at], call.inputs[1 - table_at], call.outputs
    if not result.size or index.device is None or not table.shape:
        return None
    axis %= len(table.shape)
    length, fused_cost = table.shape[axis], streaming(2 * result.size)

    def run(*inputs: Any) -> Sequence[Any]:
        x, places = inputs[table_at], _clipped(inputs[1 - table_at], length)
        # `take` would first copy an array that is not contiguous.
        found = x.take(places, axis) if x.flags.c_contiguous else x[*[slice(None)] * axis, places]
        return (np.asarray(found).reshape(result.shape),)

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        fits = axis == 0 and max(length, index.size) < MOST_ROWS and are_floats(table)
        if wrt != (table_at,) or not fits or not has_kernels():
            return None
        sums = Replay(lambda dy, ids: summed_by_id(dy, ids, length).reshape(table.shape))
        run = lambda _, *xs: (sums(xs[-1], as_readable(xs[1 - table_at])),)  # noqa: E731
        cost = streaming(table.size + 3 * result.size)
        return Routine(run, 5 + cost, cost, reads=(1 - table_at,))

    return Routine(run, 6 + 2 * fused_cost, fused_cost, pullback=pullback)


@maker(embedding)
def _embedding(call: Call) -> Routine | None:
    return _rows(call, 1, 0)


@maker(gathering.take)
def _take(call: Call) -> Routine | None:
    axis = call.attrs.get("axis", 0)
    return (
        _rows(call, 0, axis)
        if call.attrs.get("mode", "clip") == "clip" and axis is not None
        else None
    )


@maker(gathering.pick)
def _pick(call: Call) -> Routine | None:
    (x, index), (result,) = call.inputs, call.outputs
    if call.attrs.get("mode", "clip") != "clip" or not x.size or index.device is None:
        return None
    axis = call.attrs.get("axis", -1) % len(x.shape)
    shape, cost = resized(x.shape, axis, 1), result.size / 200
    grid = np.indices(shape, sparse=True)

    def key(index: Any) -> tuple[np.ndarray, ...]:
        return *grid[:axis], _clipped(index, x.shape[axis]).reshape(shape), *grid[axis + 1 :]

    def pull(saved: None, _: Any, index: Any, dy: Any) -> Sequence[Any]:
        dx = np.zeros(x.shape, x.dtype)
        dx[key(index)] = dy.reshape(shape)
        return (dx,)

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        filling = streaming(x.size)
        return Routine(pull, 8 + cost + 2 * filling, filling, reads=(1,)) if wrt == (0,) else None

    run = lambda x, index: (x[key(index)].reshape(result.shape),)  # noqa: E731
    return Routine(run, 8 + cost, cost / 2, pullback=pullback)


@maker(gathering.one_hot)
def _one_hot(call: Call) -> Routine | None:
    """A fill and a write for each position, where the operator compares each element."""
    (result,), (_, *values) = call.outputs, call.inputs
    if not are_floats(result) or any(x.shape for x in values):
        return None
    depth = result.shape[-1]

    def run(index: Any, on: Any, off: Any) -> Sequence[Any]:
        places = np.trunc(np.ravel(index).astype(np.float64))
        (rows,) = ((places >= 0) & (places < depth)).nonzero()
        y = np.full((len(places), depth), off, FLOAT32)
        y[rows, _clipped(places[rows], depth)] = on
        return (y.reshape(result.shape),)

    return Routine(run, 15 + streaming(2 * result.size), streaming(result.size))


@maker(gathering.unravel_index)
def _coordinates(call: Call) -> Routine | None:
    """A division for each axis, where the operator's take a dozen passes. A beam search needs these."""
    (index,), (result,), shape = call.inputs, call.outputs, call.attrs["shape"]
    if index.dtype.kind != "i" or not index.size or (plain := numpy_routine(call)) is None:
        return None

    def run(index: Any) -> Sequence[Any]:
        flat, rows = np.asarray(index, np.int64), np.empty(result.shape, result.dtype)
        if flat.min() < 0:
            return plain.run(index)  # which divides toward zero
        for axis in range(len(shape) - 1, 0, -1):
            flat, rows[axis] = np.divmod(flat, shape[axis])
        rows[0] = flat
        return (rows,)

    return Routine(run, 6 + 2 * len(shape) + result.size / 100, result.size / 200)
