"""``for row in x``: the views ``x[i]``, made many at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from gluonish._core.base.state import thread
from gluonish._core.engine.queue import engine
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import Shape, array_type
from gluonish._core.tracing.array import current_value, wrap
from gluonish._core.tracing.dispatch import invoke
from gluonish._core.tracing.views import as_view
from gluonish._ops import joining

_BATCH = 256


def rows(array: Any, length: int, element_shape: Shape) -> Iterator[Any]:
    """The rows of a dense array. Those of a vector have ``element_shape``."""
    state, row_shape = thread.state, array.shape[1:] or element_shape
    size, first = math.prod(row_shape), current_value(array)
    for start in range(0, length, _BATCH):
        positions = range(start, min(start + _BATCH, length))
        mode, batch = (state.recording, state.capture), None
        for i in positions:
            with engine.writing:
                # What was cut before a write, or before recording began, is out of date.
                if current_value(array) is not first or (state.recording, state.capture) != mode:
                    row = array[i]
                else:
                    batch = batch or _cut(array, positions, row_shape)
                    row = as_view(next(batch), array, i * size)
            yield row


def _cut(array: Any, positions: range, row_shape: Shape) -> Iterator[Any]:
    state, own, whole = thread.state, array._type, current_value(array)
    if state.capture is None and own.physical.platform == "cpu":
        # A short loop in a training step stays deferred, so that the step stays one program.
        is_ready = whole.data is not None and not state.recording
        if is_ready or (own.shape[0] > _BATCH and not (state.recording and whole.is_tracked)):
            return _in_numpy(whole, positions, row_shape, type(array))
    # One operator, whose gradient is one join; a slice's gradient is as large as the whole array.
    part = array if len(positions) == own.shape[0] else array[positions.start : positions.stop]
    squeeze = len(row_shape) < len(own.shape)
    return iter(invoke(joining.split, part, cuts=len(positions), squeeze_axis=squeeze))


def _in_numpy(whole: Value, positions: range, row_shape: Shape, kind: type[Any]) -> Iterator[Any]:
    whole.shared = True
    data = whole.to_numpy().reshape(whole.type.shape[0], *row_shape)
    row_type = array_type(row_shape, whole.type.dtype, whole.type.device)
    for i in positions:
        value = Value(row_type, data[i, ...])
        value.shared, value.is_subnormal = True, whole.is_subnormal
        yield wrap(kind, value)
