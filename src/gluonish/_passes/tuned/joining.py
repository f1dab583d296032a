"""Concatenation of images along their channels, which come last."""

from __future__ import annotations

import functools

import jax
from jax import Array

from gluonish._core.ir.registry import Op
from gluonish._kernels.images.joining import joined, parted


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _joined(widths: tuple[int, ...], *parts: Array) -> Array:
    return joined(parts)


_joined.defvjp(
    lambda widths, *parts: (joined(parts), None), lambda widths, _, dy: tuple(parted(dy, widths))
)
JOIN_CHANNELS = Op("_join_channels", lambda *xs: _joined(tuple(x.shape[-1] for x in xs), *xs))
