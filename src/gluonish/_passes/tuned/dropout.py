"""Dropout with a mask that a kernel draws, and that the backward pass reads again."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import jax
from jax import Array

from gluonish._kernels.arrays.dropout import mask, masked
from gluonish._ops.nn.dropping import apply_mask, mask_shape, scale_for


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _masked(x: Array, kept: Array, factor: float) -> Array:
    return masked(x, kept, factor)


_masked.defvjp(
    lambda x, kept, factor: (masked(x, kept, factor), kept),
    lambda factor, kept, dy: (masked(dy, kept, factor), None),
)


def drop(x: Array, rate: float, key: Array, shared: Sequence[int] = ()) -> Array:
    """What the plain function gives for a key with these two words."""
    kept = mask(key, mask_shape(x.shape, shared), rate)
    if x.dtype == "float32" and x.shape == kept.shape:
        return _masked(x, kept, scale_for(rate))
    return apply_mask(x, kept, rate=rate)
