"""Reads and writes of part of an array, in time that is in proportion to the part.

A part is read as a copy. A view would keep the whole alive, and bar the next write in place.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.call_state import numpy_routine, routine_of
from gluonish._core.engine.execution import run_on_host
from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.call import Call, specialize
from gluonish._core.ir.derivatives import Positions
from gluonish._core.tracing import windows
from gluonish._core.tracing.dispatch import CAST
from gluonish._ops import subscripts
from gluonish._ops.subscripts import INDICES, WHOLE, Run
from gluonish._routines.common import moving_cost
from gluonish._routines.scattering import summed_rows

_PER_POSITION = 0.01  # microseconds


def _moving(run: Callable[..., Any], size: float, positions: int = 0, **fields: Any) -> Routine:
    cost = moving_cost(size) + _PER_POSITION * positions
    return Routine(run, cost + (6 if positions else 2), cost, **fields)


def _box(x: np.ndarray, starts: Sequence[Any], runs: Sequence[Run]) -> np.ndarray:
    """A view of the elements in some runs."""
    key: list[Any] = [slice(None)] * x.ndim
    for (axis, length, step), start in zip(runs, map(int, starts), strict=False):
        stop = start + length * abs(step)
        key[axis] = (
            slice(start, stop, step) if step > 0 else slice(stop + step, _before(start), step)
        )
    return x[(*key, ...)]


def _before(position: int) -> int | None:
    return position - 1 if position else None


def _converter(call: Call) -> Callable[[Any], np.ndarray]:
    """What gives the value of a write the array's dtype."""
    target, value = call.inputs[:2]
    if value.dtype.kind in "biu" or target.is_float:
        return lambda x: np.asarray(x).astype(target.dtype, copy=False)
    # NumPy leaves open what becomes of a float that an integer cannot hold.
    cast = specialize(CAST, {"dtype": target.dtype}, [value], call.device)
    return lambda x: run_on_host(cast, [x])[0]


@maker(subscripts.read_slice)
def _read_slice(call: Call) -> Routine:
    whole, (part,), runs = call.inputs[0], call.outputs, call.attrs["runs"]

    def run(x: np.ndarray, *starts: Any) -> list[np.ndarray]:
        return [(_box(x, starts, runs).copy("K") if runs else x).reshape(part.shape)]

    def pull(saved: None, x: None, *rest: Any) -> list[np.ndarray]:
        if not runs:
            return [rest[-1].reshape(whole.shape)]
        gradient = np.zeros(whole.shape, whole.dtype)
        box = _box(gradient, rest[:-1], runs)
        box[...] = rest[-1].reshape(box.shape)
        return [gradient]

    backward = _moving(pull, whole.bytes, reads=range(1, len(call.inputs)))
    return _moving(run, part.bytes, pullback=lambda wrt, seeded: backward if wrt == (0,) else None)


@maker(subscripts.write_slice)
def _write_slice(call: Call) -> Routine:
    runs, shape, converted = call.attrs["runs"], call.attrs["shape"], _converter(call)

    def run(x: np.ndarray, value: Any, *starts: Any) -> list[np.ndarray]:
        _box(x, starts, runs).reshape(shape)[...] = converted(value)  # only axes of 1 come and go
        return [x]

    return _moving(run, math.prod(shape) * call.inputs[0].dtype.itemsize, overwrites=(0,))


class _Key:
    """The subscript of a call with index arrays."""

    def __init__(self, call: Call, first: int) -> None:
        shape, attrs = call.inputs[0].shape, call.attrs
        self._runs, self._is_checked = attrs["runs"], call.is_checked
        self._items = [slice(None) if item == WHOLE else item for item in attrs["pattern"]]
        self._places = [i for i, item in enumerate(self._items) if item == INDICES]
        self.lengths = [shape[i] for i in subscripts.indexed_axes(attrs["pattern"], len(shape))]
        self.count = max((x.size for x in call.inputs[first:]), default=1)
        # Whether it picks whole slices along the first axes.
        self.picks_rows = not self._runs and all(
            item == INDICES if i < len(self._places) else item in (WHOLE, ...)
            for i, item in enumerate(attrs["pattern"])
        )

    def is_bad(self, inputs: Sequence[Any]) -> bool:
        """Whether any position is off its axis. Fractions are cut toward 0."""
        pairs = zip(map(np.asarray, inputs[len(self._runs) :]), self.lengths, strict=True)
        return self._is_checked and any(
            x.size and not -n - 1 < x.min().item() <= x.max().item() < n for x, n in pairs
        )

    def on(self, x: np.ndarray, inputs: Sequence[Any]) -> tuple[np.ndarray, tuple[Any, ...]]:
        """A view of ``x``, and NumPy's subscript for that."""
        key = self._items.copy()
        for place, index in zip(self._places, inputs[len(self._runs) :], strict=True):
            key[place] = np.asarray(index, np.intp)
        return _box(x, inputs, self._runs) if self._runs else x, tuple(key)


def _refused(call: Call, *inputs: Any) -> Sequence[Any]:
    """Let the operator raise its own error."""
    plain = numpy_routine(call)
    assert plain is not None
    return plain.run(*inputs)


@maker(subscripts.read_indexed)
def _read_indexed(call: Call) -> Routine:
    whole, (part,), key = call.inputs[0], call.outputs, _Key(call, 1)

    def run(x: np.ndarray, *inputs: Any) -> Sequence[np.ndarray]:
        if key.is_bad(inputs):
            return _refused(call, x, *inputs)
        box, subscript = key.on(x, inputs)
        return [np.asarray(box[subscript])]

    def pull(saved: None, x: None, *rest: Any) -> list[np.ndarray]:
        *inputs, cotangent = rest
        if not key.picks_rows:
            gradient = np.zeros(whole.shape, whole.dtype)
            np.add.at(*key.on(gradient, inputs), cotangent)
            return [gradient]
        indices = [np.asarray(index, np.intp) for index in inputs]
        rows = np.ravel(np.ravel_multi_index(indices, key.lengths, mode="wrap"))
        terms = cotangent.reshape(len(rows), -1)
        return [summed_rows(terms, rows, math.prod(key.lengths)).reshape(whole.shape)]

    def pullback(wrt: Positions, seeded: Positions) -> Routine | None:
        if wrt != (0,) or whole.dtype.itemsize < 4 or not (part.size and key.lengths):
            return None
        positions = key.count if key.picks_rows else part.size
        return _moving(pull, whole.bytes + part.bytes, positions, reads=range(1, len(call.inputs)))

    return _moving(run, part.bytes, key.count, pullback=pullback)


@maker(subscripts.write_indexed)
def _write_indexed(call: Call) -> Routine:
    key, converted = _Key(call, 2), _converter(call)

    def run(x: np.ndarray, value: Any, *inputs: Any) -> Sequence[np.ndarray]:
        if key.is_bad(inputs):
            return _refused(call, x, value, *inputs)
        box, subscript = key.on(x, inputs)
        value = converted(value)
        box[subscript] = value.reshape(()) if value.size == 1 else value
        return [x]

    return _moving(run, call.inputs[1].bytes, key.count, overwrites=(0,))


@maker(subscripts.write_masked)
def _write_masked(call: Call) -> Routine:
    before: list[Any] = [slice(None)] * call.attrs.get("axis", 0)
    converted = _converter(call)

    def run(x: np.ndarray, value: Any, mask: np.ndarray) -> list[np.ndarray]:
        x[(*before, mask)] = converted(value).reshape(())
        return [x]

    # A fused program passes over the whole array, however little the mask selects.
    whole, _, mask = call.inputs
    cost = 3 + 2 * moving_cost(mask.size * whole.dtype.itemsize)
    return Routine(run, cost, moving_cost(whole.bytes), overwrites=(0,))


def _window(root: np.ndarray, offset: Any, like: ArrayType) -> np.ndarray:
    start = int(offset)
    return root.reshape(-1)[start : start + like.size].reshape(like.shape)


@maker(windows.READ)
def _read_window(call: Call) -> Routine:
    (like,) = call.outputs
    if like.size == call.inputs[0].size:
        return _moving(lambda root, offset: [root.reshape(like.shape)], 0)
    return _moving(lambda root, offset: [_window(root, offset, like).copy()], like.bytes)


@maker(windows.WRITE)
def _write_window(call: Call) -> Routine:
    whole, like, _ = call.inputs
    if like.size == whole.size:
        return _moving(lambda root, window, offset: [window.reshape(whole.shape)], 0)

    def run(root: np.ndarray, window: np.ndarray, offset: Any) -> list[np.ndarray]:
        _window(root, offset, like)[...] = window
        return [root]

    return _moving(run, like.bytes, overwrites=(0,))


@maker(windows.READ_WITHIN, windows.WRITE_WITHIN)
def _within_window(call: Call) -> Routine | None:
    like, writes = call.attrs["like"], call.op is windows.WRITE_WITHIN
    inner = routine_of(windows.inner_call(call.inputs, call.attrs))
    if inner is None or bool(inner.overwrites) != writes:
        return None

    def run(root: np.ndarray, offset: Any, *inputs: Any) -> Sequence[np.ndarray]:
        results = inner.run(_window(root, offset, like), *inputs)
        return [root] if writes else results

    return dataclasses.replace(inner, run=run, pullback=None)
