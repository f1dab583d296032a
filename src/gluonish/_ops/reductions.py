"""Operators that reduce axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.array_type import DTypeLike
from gluonish._core.errors import MXNetValueError
from gluonish._core.registry import Op, op
from gluonish._ops.common import Axes, as_float, available, cast, check_axes, check_axis, widened


@op("_npi_sum")
def sum(
    x: jax.Array, *, axis: Axes = None, dtype: DTypeLike = None, keepdims: bool = False
) -> jax.Array:
    dtype = available(dtype or (np.int64 if x.dtype == bool else x.dtype))
    x = widened(cast(x, dtype))
    return cast(jnp.sum(x, check_axes(axis, x.ndim), x.dtype, keepdims=keepdims), dtype)


@op("_npi_mean")
def mean(
    x: jax.Array, *, axis: Axes = None, dtype: DTypeLike = None, keepdims: bool = False
) -> jax.Array:
    x = as_float(cast(x, dtype or x.dtype))
    return cast(jnp.mean(x, check_axes(axis, x.ndim), keepdims=keepdims), dtype or x.dtype)


def _check_not_empty(x: jax.Array, axes: tuple[int, ...]) -> None:
    if any(x.shape[axis] == 0 for axis in axes):
        raise MXNetValueError("an axis of length 0 has no extreme.", got=f"shape {x.shape}")


def _extreme(name: str, function: Callable[..., jax.Array]) -> Op:
    def apply(x: jax.Array, *, axis: Axes = None, keepdims: bool = False) -> jax.Array:
        axes = check_axes(axis, x.ndim)
        _check_not_empty(x, axes)

        @jax.custom_jvp
        def extreme(x: jax.Array) -> jax.Array:
            return function(x, axes, keepdims=True)

        # Every tied element gets the whole gradient, where JAX would share it out.
        extreme.defjvps(lambda dx, y, x: jnp.where(x == y, dx, 0).sum(axes, keepdims=True))
        return extreme(x) if keepdims else extreme(x).squeeze(axes)

    return op(name)(apply)


def _position(name: str, function: Callable[..., Any]) -> Op:
    def apply(x: jax.Array, *, axis: int | None = None, keepdims: bool = False) -> jax.Array:
        axes = check_axes(axis, x.ndim)
        _check_not_empty(x, axes)
        if axis is None:
            found = function(x.reshape(-1), 0, np.int32)
        else:
            found = function(x, check_axis(axis, x.ndim), np.int32)
        return cast(jnp.expand_dims(found, axes) if keepdims else found, np.int64)

    return op(name)(apply)


max = _extreme("_npi_max", jnp.max)
min = _extreme("_npi_min", jnp.min)
argmax = _position("_npi_argmax", jax.lax.argmax)
argmin = _position("_npi_argmin", jax.lax.argmin)
