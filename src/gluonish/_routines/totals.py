"""The sum or the mean of a whole small array, such as a loss, which most steps end on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._ops import reductions
from gluonish._routines.common import FLOAT32, are_floats

_MOST = 1 << 12  # elements


@maker(reductions.sum, reductions.mean)
def _total(call: Call) -> Routine | None:
    (x, *others), (result,) = call.inputs, call.outputs
    if result.size != 1 or x.size > _MOST or not are_floats(x, result) or {*others} - {ABSENT}:
        return None
    if call.attrs.get("initial") is not None:
        return None
    count, cost = x.size if call.op is reductions.mean else 1, 3 + x.size / 1000

    def run(terms: np.ndarray, *_: None) -> Sequence[Any]:
        total = np.empty(result.shape, FLOAT32)
        total.fill(np.add.reduce(terms, None, np.float64) / count)
        return (total,)

    def pull(*operands: Any) -> Sequence[Any]:
        gradient = np.empty(x.shape, FLOAT32)
        gradient.fill(operands[-1].item() / count)
        return (gradient,)

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        return Routine(pull, cost, 0, reads=())

    return Routine(run, cost, 0, pullback=pullback)
