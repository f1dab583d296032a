"""Finding the largest elements of each line."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._kernels.arrays.sorting import falling
from gluonish._ops import reductions, sorting
from gluonish._routines.common import are_floats, streaming

_FEW, _LONG = 16, 1024  # of the largest, which a pass each finds sooner in a line of that length
_LAST = np.iinfo(np.int32).max


@maker(reductions.argmax, reductions.argmin)
def _position(call: Call) -> Routine | None:
    """NumPy's own, where the operator makes six passes that suit XLA."""
    (x,), (result,), axis = call.inputs, call.outputs, call.attrs.get("axis")
    if not are_floats(x) or not x.shape:
        return None
    find = np.ndarray.argmax if call.op is reductions.argmax else np.ndarray.argmin

    def run(x: Any) -> Sequence[Any]:
        return (np.asarray(find(x, axis), result.dtype).reshape(result.shape),)

    cost = streaming(2 * x.size) + result.size / 50
    return Routine(run, 2 + cost, cost)


@maker(sorting.topk)
def _top(call: Call) -> Routine | None:
    """In two passes before the search, where the operator makes seven."""
    (x,), attrs = call.inputs, call.attrs
    axis, wanted = attrs.get("axis", -1), attrs.get("ret_typ", "indices")
    if not are_floats(x) or not x.shape or axis is None or wanted == "mask":
        return None
    count, result = call.outputs[0].shape[axis], call.outputs[-1]
    if wanted != "value" and result.dtype.itemsize < 4:  # which a position may overflow
        return None

    def run(x: Any) -> Sequence[Any]:
        lines = x.swapaxes(axis, -1)
        keys = np.fmin(lines, np.inf)  # NaN counts as infinity, and either sum makes -0 into 0
        keys = np.subtract(0, keys, keys) if attrs.get("is_ascend") else np.add(0, keys, keys)
        places = largest_positions(keys, count)
        found = [] if wanted == "indices" else [np.take_along_axis(lines, places, -1)]
        found += [] if wanted == "value" else [places.astype(result.dtype)]
        return [y.swapaxes(axis, -1) for y in found]

    return Routine(run, 25 + x.size / 200, x.size / 400)


def largest_positions(x: np.ndarray, count: int) -> np.ndarray:
    """Where the largest float32 of the last axis are, in ``top_k``'s order, without sorting all."""
    keys = falling(x).reshape(-1, x.shape[-1])
    if count <= _FEW and keys.shape[1] >= _LONG and keys.max(initial=0) < _LAST:
        places, lines = np.empty((len(keys), count), np.int32), np.arange(len(keys))
        for i in range(count):
            places[:, i] = found = keys.argmin(1)
            keys[lines, found] = _LAST
    else:
        words = keys.astype(np.int64) << 32 | np.arange(keys.shape[1])
        words.partition(count - 1)
        places = np.sort(words[:, :count]).astype(np.int32)
    return places.reshape(*x.shape[:-1], count)
