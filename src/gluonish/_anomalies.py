"""Stopping at the first NaN or infinity."""

from __future__ import annotations

import contextlib
import math
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gluonish._core.base.errors import MXNetError, users_line
from gluonish._core.base.pickling import tagged
from gluonish._core.base.state import thread
from gluonish._core.engine.holding import is_held
from gluonish._core.engine.value import Value
from gluonish._core.ir.call import Call
from gluonish._core.tracing import nests
from gluonish._core.tracing.observing import Observer, observed


@tagged("gluonish.autograd:anomaly error")
class _AnomalyError(MXNetError, FloatingPointError):
    """An operator has given a NaN or an infinity."""


class _Detector(Observer):
    key = "anomalies"

    def __init__(self, infinities: bool) -> None:
        self._infinities = infinities
        self._meant: weakref.WeakSet[Value] = weakref.WeakSet()  # made from such a constant
        self._names: dict[tuple[Any, Any], str] = {}

    def placed(self, call: Call) -> Call:
        if call.origin.line:
            return call
        ends = tuple(thread.state.blocks[:1] + thread.state.blocks[-1:])
        if ends and ends not in self._names:
            self._names[ends] = ends[0]._name_of(ends[1]) or type(ends[1]).__name__  # type: ignore[index]
        return call.at(f"by {self._names[ends]}, {users_line()}" if ends else users_line())  # type: ignore[index]

    def saw(self, call: Call, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in outputs:
            if (data := _floats(value)) is not None and not np.isfinite(data).all():
                self._judge(call, inputs, value, data)

    def _judge(self, call: Call, inputs: Sequence[Value], output: Value, data: np.ndarray) -> None:
        numbers = [x.data for x in inputs] + nests.leaves(dict(call.attrs))
        constants = [x for x in numbers if type(x) is float and not math.isfinite(x)]
        arrays = {i: x for i, value in enumerate(inputs) if (x := _floats(value)) is not None}
        is_nan = np.isnan(data)
        if has_nan := is_nan.any():
            passes_on = any(
                inputs[i] in self._meant and np.isnan(x).any() for i, x in arrays.items()
            )
            is_meant = passes_on or any(map(math.isnan, constants))
        else:  # masks are made of -inf
            masks = (inputs[i] in self._meant or np.isneginf(x).any() for i, x in arrays.items())
            is_meant = not self._infinities or bool(constants) or any(masks)
        if is_meant:
            self._meant.add(output)
            return
        origin, count = call.origin, (is_nan if has_nan else np.isinf(data)).sum()
        problem = f"{origin.label} gave {'NaN' if has_nan else 'an infinity'}"
        problem += " in its gradient" if origin is not call else ""
        raise _AnomalyError(
            f"{problem}, in {count} of {data.size} elements.",
            got="; ".join(f"input {i} {_summary(x)}" for i, x in list(arrays.items())[:4]) or None,
            called=origin.line or call.line,
        )


def _floats(value: Value) -> np.ndarray | None:
    given = value.type
    if given.device is None or not given.is_float or is_held(value):
        return None
    data = value.to_numpy()
    return data.astype(np.float32) if data.itemsize == 2 else data


def _summary(x: np.ndarray) -> str:
    if np.isnan(x).any():
        return f"of shape {x.shape}, which has NaN already"
    return f"of shape {x.shape}" + (f", from {x.min():g} to {x.max():g}" if x.size else "")


@contextlib.contextmanager
def detect_anomaly(infinities: bool = True) -> Iterator[None]:
    """A ``with`` block that stops at the first operator to give a NaN or an infinity.

    The error is a ``FloatingPointError`` that names the operator, its block and your line, in the
    forward pass, the backward pass or an update. Operators run one by one meanwhile, also in
    hybridized blocks. A constant such as ``-inf`` in a mask is no anomaly, nor is passing it on.

    Args:
        infinities: whether to stop at those too, or at NaN alone.

    Examples:
        >>> try:
        ...     with autograd.detect_anomaly():
        ...         np.sqrt(np.array([1]) - 2)
        ... except FloatingPointError as error:
        ...     print("sqrt" in str(error))
        True
    """
    with observed(_Detector(infinities)):
        yield
