"""The kernels that pool regions, with their derivatives."""

from __future__ import annotations

from typing import Any

import jax
from jax import Array

from gluonish._core.ir.call import Call
from gluonish._kernels.images import regions
from gluonish._passes.tuned.layout import moved

_LONGEST = 1 << 16  # side of an image, whose shares must fit a turn's scratch memory


def has_kernel(call: Call) -> bool:
    """Whether the kernels can pool the regions of a call of floats."""
    return not call.attrs.get("position_sensitive") and fits(call)


def fits(call: Call) -> bool:
    """Whether its sizes suit them."""
    return call.outputs[0].size > 0 and max(call.inputs[0].shape[2:]) <= _LONGEST


def weighted_sums(x: Array, images: Array, rows: Array, columns: Array) -> Array:
    """What ``roi_align`` takes as ``sums``."""
    x = moved(x, True)
    shape = x.shape

    def forward(x: Array, *shares: Array) -> tuple[Array, Any]:
        return regions.weighted_sums(x, *shares), shares

    def backward(shares: Any, dy: Array) -> tuple[Any, ...]:
        return regions.weighted_sums_to_input(dy, shape, *shares), None, None, None

    return moved(_differentiable(forward, backward)(x, images, rows, columns), False)


def maxima(x: Array, images: Array, *edges: Array) -> Array:
    """What ``roi_pooling`` takes as ``maxima``."""
    x = moved(x, True)
    shape = x.shape

    def forward(x: Array, images: Array, edges: Any) -> tuple[Array, Any]:
        y, places = regions.maxima(x, images, *edges)
        return y, (images, places)

    def backward(found: Any, dy: Array) -> tuple[Any, ...]:
        return regions.maxima_to_input(dy, shape, *found), None, None

    return moved(_differentiable(forward, backward)(x, images, edges), False)


def _differentiable(forward: Any, backward: Any) -> Any:
    function = jax.custom_vjp(lambda *inputs: forward(*inputs)[0])
    function.defvjp(forward, backward)
    return function
