"""The operators behind sparse arrays, in time that is in proportion to the stored entries."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import is_half
from gluonish._core.ir.call import Call
from gluonish._kernels.arrays.scattering import sparse_product
from gluonish._kernels.runtime import Replay
from gluonish._ops import sparse
from gluonish._routines.common import are_floats, has_kernels, moving_cost
from gluonish._routines.scattering import distinct_rows, summed_rows

_TO_SORT, _TO_FETCH = 0.03, 0.02  # microseconds for each position


def _rows(given: np.ndarray, height: int) -> np.ndarray:
    """Positions as integers, with ``height`` for those that are off the axis."""
    rows = given.astype(np.int64)
    return np.minimum(rows.view(np.uint64), height).view(np.int64)


@maker(sparse.to_dense)
def _to_dense(call: Call) -> Routine | None:
    (values, *indices), (whole,) = call.inputs, call.outputs
    if is_half(values):
        return None
    height = math.prod(whole.shape[: len(indices)])

    def run(values: np.ndarray, rows: np.ndarray, columns: Any = None) -> list[np.ndarray]:
        if columns is not None:
            rows = rows.astype(np.int64) * whole.shape[1] + columns
        return [summed_rows(values, _rows(rows, height), height).reshape(whole.shape)]

    cost = moving_cost(whole.bytes) + _TO_FETCH * indices[0].size
    return Routine(run, 10 + cost, cost)


@maker(sparse.coalesce)
def _coalesce(call: Call) -> Routine | None:
    sums, height = call.outputs[0], call.attrs["size"]
    if is_half(sums):
        return None

    def run(*parts: np.ndarray) -> list[np.ndarray]:
        rows, places = distinct_rows(_rows(_joined(parts[1::2]), height), height)
        return [summed_rows(_joined(parts[::2]), places, len(rows)), rows]

    sorting = _TO_SORT * sum(x.size for x in call.inputs[1::2])
    adding = moving_cost(2 * sums.bytes)
    return Routine(run, 30 + sorting + adding, sorting / 3 + adding)


def _joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@maker(sparse.stored_rows)
def _stored_rows(call: Call) -> Routine | None:
    (result,), count = call.outputs, call.inputs[0].shape[0]
    if not count:
        return None

    def run(values: np.ndarray, rows: np.ndarray | None, wanted: np.ndarray) -> list[np.ndarray]:
        wanted = wanted.astype(np.int64).ravel()
        places = (wanted if rows is None else rows.searchsorted(wanted)).clip(0, count - 1)
        found = values[places]
        found[(places if rows is None else rows[places]) != wanted] = 0
        return [found.reshape(result.shape)]

    cost = moving_cost(result.bytes) + 2 * _TO_FETCH * call.inputs[2].size
    return Routine(run, 12 + cost, cost)


@maker(sparse.product)
def _product(call: Call) -> Routine | None:
    (values, _, _, dense), (result,) = call.inputs, call.outputs
    if not (are_floats(values, dense, result) and has_kernels()):
        return None
    multiply = Replay(functools.partial(sparse_product, size=call.attrs["size"]))
    cost = moving_cost(result.bytes + values.size * (16 + dense.bytes // dense.shape[0]))
    return Routine(lambda *inputs: [multiply(*inputs)], 8 + cost, cost)
