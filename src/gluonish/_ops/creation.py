"""Operators that make an array from numbers and shapes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.array_type import DTypeLike, Shape, is_float
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Dtypes
from gluonish._ops.common import (
    as_indices,
    available,
    broadcasts_to,
    cast,
    check_axis,
    check_whole_number,
    index_dtype,
    positions,
)
from gluonish._ops.half import broadcast


def spread(x: jax.Array, shape: Shape) -> jax.Array:
    """``x`` broadcast to ``shape``, or else an error in the user's terms."""
    if not broadcasts_to(x.shape, shape):
        raise MXNetValueError(
            f"cannot broadcast shape {x.shape} to {shape}.",
            expected="sizes that equal the target's or are 1, counting from the last axis",
        )
    return broadcast(x, shape)


@op("_npi_full")
def full(value: jax.Array, *, shape: Shape, dtype: DTypeLike) -> jax.Array:
    """``value``, a number or an array, broadcast to ``shape``."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value.squeeze(0)
    return spread(cast(value, dtype), shape)


@op("_npi_full_like")
def full_like(like: jax.Array, value: jax.Array, *, dtype: DTypeLike) -> jax.Array:
    return full(value, shape=like.shape, dtype=dtype)


@op("_arange")
def arange(
    start: jax.Array, step: jax.Array, *, shape: Shape, dtype: DTypeLike, repeat: int = 1
) -> jax.Array:
    """A progression that fills ``shape``. For an integer dtype, start and step are truncated."""
    exact = np.promote_types(dtype, np.float32) if is_float(dtype) else np.dtype(np.int64)
    counts = positions((math.prod(shape),))
    if check_whole_number("repeat", repeat, 1) > 1:
        counts //= repeat
    return cast(cast(start, exact) + cast(counts, exact) * cast(step, exact), dtype).reshape(shape)


@op("_contrib_arange_like")
def arange_like(
    like: jax.Array, start: jax.Array, step: jax.Array, *, axis: int | None = None, repeat: int = 1
) -> jax.Array:
    shape = like.shape if axis is None else (like.shape[check_axis(axis, like.ndim)],)
    return arange(start, step, shape=shape, dtype=like.dtype, repeat=repeat)


@op("_npi_linspace")
def linspace(
    start: jax.Array,
    stop: jax.Array,
    base: jax.Array | None = None,
    *,
    num: int,
    endpoint: bool,
    dtype: DTypeLike,
    axis: int = 0,
) -> jax.Array:
    """Evenly spaced values along a new axis; with ``base``, that raised to them."""
    start, stop = jnp.broadcast_arrays(cast(start, np.float64), cast(stop, np.float64))
    counts = positions((check_whole_number("num", num),) + (1,) * start.ndim)
    intervals = jax.core.max_dim(num - bool(endpoint), 1)
    values = start + cast(counts, np.float64) * ((stop - start) / intervals)
    values = jnp.where(counts == intervals, stop, values)  # exactly, whatever the rounding
    if base is not None:
        values = cast(base, np.float64) ** values
    return jnp.moveaxis(cast(values, dtype), 0, check_axis(axis, values.ndim))


def diagonal_numbers(shape: Shape) -> jax.Array:
    """For each element of a matrix, which diagonal it is on: 0 is the main one, 1 above it."""
    return positions(shape, 1) - positions(shape, 0)


@op("_eye")
def eye(k: jax.Array, *, shape: Shape, dtype: DTypeLike) -> jax.Array:
    return cast(diagonal_numbers(shape) == as_indices(k, *shape), dtype)


@op("_npi_tri")
def tri(k: jax.Array, *, shape: Shape, dtype: DTypeLike) -> jax.Array:
    return cast(diagonal_numbers(shape) <= as_indices(k, *shape), dtype)


@op("_npi_indices")
def indices(*, shape: Shape, dtype: DTypeLike) -> jax.Array:
    if not shape:
        return cast(positions((0,)), dtype)
    return cast(jnp.stack([positions(shape, axis) for axis in range(len(shape))]), dtype)


@op("_contrib_index_array", dtypes=Dtypes("int64"))
def index_array(x: jax.Array, *, axes: Sequence[int] | None = None) -> jax.Array:
    axes = range(x.ndim) if axes is None else axes
    if not x.ndim:
        return jnp.zeros(0, available(np.int64))
    return cast(jnp.stack([positions(x.shape, check_axis(i, x.ndim)) for i in axes], -1), np.int64)


@op("_cosine_window")
def cosine_window(*, length: int, weights: Sequence[float], dtype: DTypeLike) -> jax.Array:
    """The sum over ``k`` of ``weights[k] * cos(2πkn / (length - 1))``."""
    if length == 1:
        return full(jnp.int32(1), shape=(1,), dtype=dtype)
    angles = cast(positions((length,)), np.float64) * (2 * math.pi) / (length - 1)
    return cast(jnp.asarray(sum(w * jnp.cos(k * angles) for k, w in enumerate(weights))), dtype)


@op("shape_array", dtypes=Dtypes("int64"))
def shape_array(x: jax.Array) -> jax.Array:
    return cast(jnp.array(x.shape, index_dtype(*x.shape)), np.int64)


@op("size_array", dtypes=Dtypes("int64"))
def size_array(x: jax.Array) -> jax.Array:
    return full(jnp.asarray(x.size), shape=(1,), dtype=np.int64)
