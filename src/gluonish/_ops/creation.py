"""Operators that make an array from numbers."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from gluonish._core.array_type import DTypeLike, Shape
from gluonish._core.errors import MXNetError
from gluonish._core.registry import op
from gluonish._ops.common import broadcast_shape, cast


@op("_npi_full")
def full(value: jax.Array, *, shape: Shape, dtype: DTypeLike) -> jax.Array:
    """``value``, a number or an array, broadcast to ``shape``."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = value.squeeze(0)
    if broadcast_shape(value.shape, shape) != shape:
        raise MXNetError("the value does not fit.", expected=f"shape {shape}", got=value.shape)
    return jnp.broadcast_to(cast(value, dtype), shape)
