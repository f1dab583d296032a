"""Operators over all of a step's gradients: their norm, their finiteness and their scale."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from gluonish._core.registry import op
from gluonish._ops.common import cast, widened


@op("_scale_arrays", writes=lambda attrs: range(1, 1 + attrs["count"]), fixed_shapes=True)
def scale(factor: Array, *arrays: Array, count: int, divide: bool) -> list[Array]:
    def scaled(x: Array) -> Array:
        by = cast(factor.reshape(()), x.dtype)
        return x / by if divide else x * by

    return [cast(scaled(widened(x)), x.dtype) for x in arrays]


@op("_choose_array", fixed_shapes=True)
def choose(first: Array, a: Array, b: Array) -> Array:
    return jnp.where(first.reshape(()) != 0, a, b)
