"""The operators behind ``x[key]`` and ``x[key] = value``.

Positions are inputs and only extents are attributes, so a window that slides compiles once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gluonish._core.array_type import Shape
from gluonish._core.registry import op
from gluonish._ops.common import as_indices
from gluonish._ops.creation import full


class Run(NamedTuple):
    """``length`` elements along ``axis``, ``step`` apart. Its start is the lowest position."""

    axis: int
    length: Any
    step: int


def _window(x: jax.Array, starts: Sequence[jax.Array], runs: Sequence[Run]) -> tuple[Any, ...]:
    """The corner and sizes of the box around the runs, and the slices that pick them from it."""
    corner = [jnp.int32(0)] * x.ndim
    sizes, picks = list(x.shape), [slice(None)] * x.ndim
    for start, (axis, length, step) in zip(starts, runs, strict=True):
        corner[axis] = as_indices(start)
        sizes[axis] = 0 if length == 0 else (length - 1) * abs(step) + 1
        picks[axis] = slice(None, None, step)
    return corner, sizes, tuple(picks)


@op("_slice")
def read_slice(x: jax.Array, *starts: jax.Array, runs: Sequence[Run], shape: Shape) -> jax.Array:
    corner, sizes, picks = _window(x, starts, runs)
    box = jax.lax.dynamic_slice(x, corner, sizes, allow_negative_indices=False) if runs else x
    return box[picks].reshape(shape)


@op("_slice_assign")
def write_slice(
    x: jax.Array, value: jax.Array, *starts: jax.Array, runs: Sequence[Run], shape: Shape
) -> jax.Array:
    corner, sizes, picks = _window(x, starts, runs)
    box = jax.lax.dynamic_slice(x, corner, sizes, allow_negative_indices=False)
    value = full(value, shape=shape, dtype=x.dtype).reshape(box[picks].shape)
    if any(run.step != 1 for run in runs):
        value = box.at[picks].set(value)
    return jax.lax.dynamic_update_slice(x, value, corner, allow_negative_indices=False)


# An item of a pattern is INDICES for the next input, or None, ... or a slice's three fields.
INDICES = "indices"


def _key(pattern: Sequence[Any], indices: Sequence[jax.Array]) -> tuple[Any, ...]:
    arrays = map(as_indices, indices)
    return tuple(
        next(arrays) if item == INDICES else slice(*item) if isinstance(item, tuple) else item
        for item in pattern
    )


@op("_advanced_index")
def read_indexed(x: jax.Array, *indices: jax.Array, pattern: Sequence[Any]) -> jax.Array:
    # A position out of range that could not be checked at the call reads as NaN, not as data.
    return x.at[_key(pattern, indices)].get(mode="fill")


@op("_advanced_index_assign")
def write_indexed(
    x: jax.Array, value: jax.Array, *indices: jax.Array, pattern: Sequence[Any]
) -> jax.Array:
    target = x.at[_key(pattern, indices)]
    return target.set(full(value, shape=target.get().shape, dtype=x.dtype), mode="drop")


@op("_mask_assign")
def write_masked(x: jax.Array, value: jax.Array, mask: jax.Array) -> jax.Array:
    mask = mask.reshape(mask.shape + (1,) * (x.ndim - mask.ndim))
    return jnp.where(mask, full(value, shape=(), dtype=x.dtype), x)
