"""Samplers. Their parameters are inputs, so they may be arrays or changing numbers."""

from __future__ import annotations

import jax

from gluonish._core.array_type import DTypeLike, Shape
from gluonish._core.registry import one_key, op
from gluonish._ops.common import available, broadcast_shape, cast


@op("_npi_uniform", draws=one_key)
def uniform(
    low: jax.Array, high: jax.Array, *, size: Shape | None, dtype: DTypeLike, key: jax.Array
) -> jax.Array:
    shape = broadcast_shape(low.shape, high.shape, size or ())
    low, high = cast(low, dtype), cast(high, dtype)
    return low + (high - low) * jax.random.uniform(key, shape, available(dtype))


@op("_npi_normal", draws=one_key)
def normal(
    loc: jax.Array, scale: jax.Array, *, size: Shape | None, dtype: DTypeLike, key: jax.Array
) -> jax.Array:
    shape = broadcast_shape(loc.shape, scale.shape, size or ())
    return cast(loc, dtype) + cast(scale, dtype) * jax.random.normal(key, shape, available(dtype))
