"""Operators with any number of inputs or outputs, which would be traced again for each number."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._core.engine.routine import Routine, maker
from gluonish._core.ir.array_type import ArrayType, is_half
from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import Positions
from gluonish._ops import arithmetic, joining
from gluonish._routines.common import moving_cost

_PER_ARRAY = 0.3  # microseconds


def _are_alike(types: Sequence[ArrayType]) -> bool:
    """Whether these are arrays of one dtype."""
    return all(x.device is not None and x.dtype == types[0].dtype for x in set(types))


def _copying(run: Callable[..., Any], arrays: int, size: float, **fields: Any) -> Routine:
    cost = moving_cost(size)
    return Routine(run, 2 + _PER_ARRAY * arrays + cost, cost, **fields)


def _keys(axis: int, parts: Sequence[Any]) -> list[tuple[Any, ...]]:
    return [(*[slice(None)] * axis, part, ...) for part in parts]


def _joiner(axis: int, adds_axis: bool) -> Callable[..., list[np.ndarray]]:
    """The result's axes lie in memory as those of the parts do."""
    if not adds_axis:
        return lambda *parts: [np.concatenate(parts, axis)]
    (key,) = _keys(axis, [None])
    return lambda *parts: [np.concatenate([x[key] for x in parts], axis)]


@maker(joining.concatenate, joining.stack)
def _join(call: Call) -> Routine | None:
    inputs, (result,), stacks = call.inputs, call.outputs, call.op is joining.stack
    axis = call.attrs.get("axis", 0) if stacks else call.attrs["dim"]
    if axis is None or not _are_alike([result, *inputs]):
        return None
    axis %= len(result.shape)

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        parts: Sequence[Any] = wrt
        if not stacks:
            ends = [*itertools.accumulate((x.shape[axis] for x in inputs), initial=0)]
            parts = [slice(ends[i], ends[i + 1]) for i in wrt]
        keys = _keys(axis, parts)
        return _copying(lambda *xs: [xs[-1][key] for key in keys], len(wrt), 0, reads=())

    return _copying(_joiner(axis, stacks), len(inputs), result.bytes, pullback=pullback)


@maker(joining.split)
def _split(call: Call) -> Routine | None:
    (whole,), outputs, cuts = call.inputs, call.outputs, call.attrs["cuts"]
    axis, squeezes = call.attrs.get("axis", 0) % len(whole.shape), call.attrs.get("squeeze_axis")
    lengths = [1 if squeezes else x.shape[axis] for x in outputs]
    if sum(lengths) != whole.shape[axis]:  # the parts overlap
        return None
    cuts = [*itertools.accumulate(lengths[:-1])]
    keys = _keys(axis, range(len(outputs)) if squeezes else joining.slices_between(cuts))

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        join = _joiner(axis, bool(squeezes))

        def run(saved: None, x: None, *cotangents: np.ndarray) -> list[np.ndarray]:
            if len(seeded) == len(keys):
                return join(*cotangents)
            gradient = np.zeros(whole.shape, whole.dtype)
            for i, cotangent in zip(seeded, cotangents, strict=True):
                gradient[keys[i]] = cotangent
            return [gradient]

        return _copying(run, len(seeded), whole.bytes, reads=())

    return _copying(lambda x: [x[key] for key in keys], len(keys), 0, pullback=pullback)


@maker(arithmetic.add_n)
def _add_n(call: Call) -> Routine | None:
    (result,), count = call.outputs, len(call.inputs)
    if not _are_alike([result, *call.inputs]):
        return None
    wide = np.float32 if is_half(result) else result.dtype

    def run(first: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
        total = first.astype(wide)
        for term in others:
            total += term
        return [total.astype(result.dtype, copy=False)]

    def pullback(wrt: Positions, seeded: Positions) -> Routine:
        return _copying(lambda *xs: [xs[-1]] * len(wrt), 0, 0, reads=())

    return _copying(run, 2 * count, count * result.bytes, pullback=pullback)
