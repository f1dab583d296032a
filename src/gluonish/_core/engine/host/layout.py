"""NumPy rules for the primitives that only move elements about."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.engine.host.interpreter import RULES, Rule, output_size, rule
from gluonish._core.ir.sizes import SIZE


def holds_no_keys(equation: JaxprEqn) -> bool:
    """Keys are held as their data, with one more axis than JAX knows of."""
    return all(isinstance(var.aval.dtype, np.dtype) for var in equation.outvars)


def _no_work(equation: JaxprEqn) -> float:
    return 0


IDENTITY = Rule(lambda x: x, _no_work, takes_parameters=False)
RULES.update(dict.fromkeys(("copy", "stop_gradient", "name", "rounded"), IDENTITY))
RULES[SIZE.name] = Rule(lambda *, size, dtype: size, _no_work)
RULES["optimization_barrier"] = Rule(lambda *xs: xs, _no_work, takes_parameters=False)
RULES["squeeze"] = Rule(lambda x, *, dimensions: x.squeeze(tuple(dimensions)), _no_work)
RULES["rev"] = Rule(lambda x, *, dimensions: np.flip(x, tuple(dimensions)))
RULES["concatenate"] = Rule(lambda *xs, dimension: np.concatenate(xs, dimension))
RULES["stack"] = Rule(lambda *xs, axis: np.stack(xs, axis))
RULES["unstack"] = Rule(lambda x, *, axis: list(np.moveaxis(x, axis, 0)))
RULES["tile"] = Rule(lambda x, *, reps: np.tile(x, reps), applies=holds_no_keys)


@rule("transpose", applies=holds_no_keys, work=_no_work)
def _transpose(x: np.ndarray, *, permutation: Sequence[int]) -> Any:
    return x.transpose(permutation)


@rule("reshape", applies=holds_no_keys, work=_no_work)
def _reshape(x: np.ndarray, *, new_sizes: Sequence[int], dimensions: Any, **_: Any) -> Any:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


@rule("broadcast_in_dim", applies=holds_no_keys)
def _broadcast(
    x: np.ndarray, *, shape: Sequence[int], broadcast_dimensions: Sequence[int], **_: Any
) -> Any:
    if x.ndim:
        sizes = [1] * len(shape)
        for axis, size in zip(broadcast_dimensions, x.shape, strict=True):
            sizes[axis] = size
        x = x.reshape(sizes)
    return spread(x, shape)


def spread(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """``x`` broadcast to ``shape``, with every element stored."""
    if x.shape == shape:
        return x
    result = np.empty(shape, x.dtype)
    result[...] = x
    return result


@rule("iota")
def _iota(*, dtype: np.dtype, shape: Sequence[int], dimension: int, **_: Any) -> Any:
    steps = np.arange(shape[dimension]).astype(dtype)
    return _broadcast(steps, shape=shape, broadcast_dimensions=(dimension,))


@rule("split")
def _split(x: np.ndarray, *, sizes: Sequence[int], axis: int) -> Any:
    return np.split(x, list(itertools.accumulate(sizes))[:-1], axis)


@rule("slice", work=output_size)
def _slice(x: np.ndarray, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    steps = strides or [1] * len(start_indices)
    # A copy, or a small slice would keep a large array alive.
    key: Any = (*map(slice, start_indices, limit_indices, steps), ...)
    return x[key].copy()


@rule("pad")
def _pad(x: np.ndarray, fill: np.ndarray, *, padding_config: Sequence[Sequence[int]]) -> Any:
    shape, places, kept = [], [], []
    for size, (low, high, interior) in zip(x.shape, padding_config, strict=True):
        span, before = max(0, size + (size - 1) * interior), max(low, 0)
        shape.append(before + span + max(high, 0))
        places.append(slice(before, before + span, interior + 1))
        kept.append(slice(before - low, shape[-1] + min(high, 0)))
    result = np.full_like(x, fill, shape=shape)  # in the same order in memory
    result[tuple(places)] = x
    return result[tuple(kept)]
