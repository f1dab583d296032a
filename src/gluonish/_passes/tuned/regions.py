"""The kernels that pool regions, with their derivatives."""

from __future__ import annotations

from typing import Any

import jax
from jax import Array

from gluonish._kernels.images import regions


def weighted_sums(x: Array, images: Array, rows: Array, columns: Array) -> Array:
    """What ``roi_align`` takes as ``sums``."""
    shape = x.shape

    def forward(x: Array, *shares: Array) -> tuple[Array, Any]:
        return regions.weighted_sums(x, *shares), shares

    def backward(shares: Any, dy: Array) -> tuple[Any, ...]:
        return regions.weighted_sums_to_input(dy, shape, *shares), None, None, None

    return _differentiable(forward, backward)(x, images, rows, columns)


def maxima(x: Array, images: Array, *edges: Array) -> Array:
    """What ``roi_pooling`` takes as ``maxima``."""
    shape = x.shape

    def forward(x: Array, images: Array, edges: Any) -> tuple[Array, Any]:
        y, places = regions.maxima(x, images, *edges)
        return y, (images, places)

    def backward(found: Any, dy: Array) -> tuple[Any, ...]:
        return regions.maxima_to_input(dy, shape, *found), None, None

    return _differentiable(forward, backward)(x, images, edges)


def _differentiable(forward: Any, backward: Any) -> Any:
    function = jax.custom_vjp(lambda *inputs: forward(*inputs)[0])
    function.defvjp(forward, backward)
    return function
