"""Operators that keep the elements in their order, so that the two shapes say all about them."""

from __future__ import annotations

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.call import Call
from gluonish._ops import reshaping
from gluonish._routines.common import reshaped

_COST = 0.5  # microseconds


@maker(reshaping.reshape, reshaping.classic_reshape, reshaping.expand_dims, reshaping.squeeze)
def _reshape(call: Call) -> Routine | None:
    if call.inputs[0].device is None or call.attrs.get("order") == "F":
        return None
    before, after = call.inputs[0].shape, call.outputs[0].shape
    return Routine(
        lambda x: (reshaped(x, after),),
        _COST,
        0,
        pullback=lambda wrt, seeded: Routine(
            lambda saved, x, dy: (reshaped(dy, before),), _COST, 0, reads=()
        ),
    )
