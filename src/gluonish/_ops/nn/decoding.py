"""Rotary positions, and the cache of keys and values that decoding appends to."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetIndexError
from gluonish._core.ir import checks
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_indices, cast, positions, widened
from gluonish._ops.nn.checks import check_float, check_shape


@op("_rotary", indices=(1,))
def rotary(
    x: jax.Array, start: jax.Array | None, *, num_heads: int, frequencies: Sequence[float]
) -> jax.Array:
    """Turn features ``i`` and ``i + len(frequencies)`` of each head by the step times a frequency.

    ``x`` is ``(batch, steps, units)``, and ``start`` has each sample's first step, or is None for 0.
    """
    (batch, steps, units), half = x.shape, len(frequencies)
    if 2 * half * num_heads > units:
        raise MXNetError("too many frequencies.", got=f"{half}, for heads of {units // num_heads}")
    wide = widened(check_float(x)).reshape(batch, steps, num_heads, units // num_heads)
    step = positions((1, steps, 1, 1), 1)
    step = step if start is None else step + as_indices(start).reshape(batch, 1, 1, 1)
    angles = cast(step, wide.dtype) * np.array(frequencies, wide.dtype)
    cos, sin = jnp.cos(angles), jnp.sin(angles)
    a, b = wide[..., :half], wide[..., half : 2 * half]
    rest = [wide[..., 2 * half :]] if 2 * half < wide.shape[3] else []
    turned = jnp.concatenate([a * cos - b * sin, b * cos + a * sin, *rest], 3)
    return cast(turned, x.dtype).reshape(x.shape)


@op("_cache_reserve", indices=(0,))
def reserve(length: jax.Array, steps: jax.Array, room: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Where so many further steps start and end in each row of a cache, which must have the room."""
    end = length + cast(steps, length.dtype)
    checks.require(
        lambda: end <= room,
        "the cache has no room for {} steps.",
        end,
        error=MXNetIndexError,
        fix="make the KVCache with a larger capacity",
    )
    return length, end


@op("_cache_append", indices=(2,), precision=Precision.UNCHANGED, fills_spare_room=True)
def append(cache: jax.Array, new: jax.Array, start: jax.Array) -> jax.Array:
    """``cache`` with the steps of each sample of ``new`` in its own row, from its ``start`` on."""
    check_shape("keys for this cache", new, (cache.shape[0], new.shape[1], cache.shape[2]))
    steps = positions(new.shape[:2], 1) + start[:, None]
    return cache.at[positions(new.shape[:2]), steps].set(cast(new, cache.dtype), mode="drop")
