"""Pooling and nearest upsampling on kernels, for images whose channels come last."""

from __future__ import annotations

import functools
import math
from typing import Any

import jax
import numpy as np
from jax import Array

from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.registry import Op
from gluonish._kernels.images import pooling as kernels
from gluonish._kernels.images.stencils import fits
from gluonish._kernels.images.windows import Slide, Window
from gluonish._ops.nn.pooling import cover, norm
from gluonish._ops.nn.windows import spatial_shape

_MOST_PIXELS = 1 << 24  # that a float can number


def has_kernel(node: Node) -> bool:
    """Whether ``pooled`` takes this node, given that its arrays suit kernels."""
    shape, layout = node.inputs[0].type.shape, node.attrs["layout"]
    if node.attrs.get("global_pool"):
        return math.prod(spatial_shape(shape, layout)) <= _MOST_PIXELS
    return all(fits(Window([Slide(k, k)]), shape[layout.index("C")]) for k in node.attrs["kernel"])


def is_tunable(node: Node) -> bool:
    """Whether it is also worth moving the channels for."""
    is_plain_sum = node.attrs.get("global_pool") and node.attrs.get("pool_type", "max") != "max"
    return has_kernel(node) and (node.attrs["layout"].endswith("C") or not is_plain_sum)


def pooled(node: Node, image: Port) -> Node:
    """A pooling node's work, on its input with the channels last."""
    return node.derive(_POOLING, image, **{k: v for k, v in node.attrs.items() if k != "layout"})


def _pool(
    x: Array,
    *,
    kernel: Any,
    stride: Any,
    pad: Any,
    pool_type: str = "max",
    global_pool: bool = False,
    pooling_convention: str = "valid",
    p_value: int | None = None,
    count_include_pad: bool = True,
) -> Array:
    size, power = x.shape[1:-1], p_value if pool_type == "lp" else 1
    if global_pool:
        divisor = {"max": None, "avg": math.prod(size)}.get(pool_type, 1)
        return norm(x, functools.partial(_over_image, x.shape, divisor), power)
    _, overhang = cover(size, kernel, stride, pad, pooling_convention)
    edges = [(p, p + extra) for p, extra in zip(pad, overhang, strict=True)]
    window = Window.over(size, kernel, stride, [1] * len(size), edges)
    steps = kernels.passes(window, x.shape[-1])
    if pool_type == "max":
        # A window that lies wholly outside the input holds the least finite number.
        has_empty = any(axis.after >= axis.kernel for axis in window)
        for step in steps:
            is_floored = has_empty and step is steps[-1]
            x = _largest(step, float(np.finfo(np.float32).min) if is_floored else -math.inf, x)
        return x

    def total(x: Array) -> Array:
        for step in steps:
            x = _total(step, pool_type == "avg", count_include_pad, x)
        return x

    return norm(x, total, power)


_POOLING = Op("_pooling_on_cpu", _pool)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _largest(window: Window, floor: float, x: Array) -> Array:
    return kernels.largest(x, window, floor, has_winners=False)


_largest.defvjp(
    lambda window, floor, x: tuple(kernels.largest(x, window, floor, has_winners=True)),
    lambda window, floor, winners, dy: (kernels.to_winners(dy, winners, window),),
)


def _divisors(window: Window, is_mean: bool, counts_padding: bool) -> list[np.ndarray]:
    """What overhangs the padding is never counted."""

    def cells(axis: Slide) -> np.ndarray:
        start = np.arange(axis.count) * axis.stride - axis.before
        margin = axis.before if counts_padding else 0
        inside = np.minimum(start + axis.kernel, axis.size + margin) - np.maximum(start, -margin)
        return np.maximum(inside, 1)

    return [cells(axis) if is_mean else np.ones(axis.count) for axis in window]


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1, 2))
def _total(window: Window, is_mean: bool, counts_padding: bool, x: Array) -> Array:
    return kernels.total(x, window, _divisors(window, is_mean, counts_padding))


def _total_backward(window: Window, is_mean: bool, counts_padding: bool, _: None, dy: Array) -> Any:
    return (kernels.to_terms(dy, window, _divisors(window, is_mean, counts_padding)),)


_total.defvjp(lambda *given: (_total(*given), None), _total_backward)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _over_image(shape: tuple[int, ...], divisor: int | None, x: Array) -> Array:
    return _over_image_forward(shape, divisor, x)[0]


def _over_image_forward(shape: tuple[int, ...], divisor: int | None, x: Array) -> Any:
    found = kernels.over_image(x, divisor)
    return tuple(found) if divisor is None else (found, None)


_over_image.defvjp(
    _over_image_forward,
    lambda shape, divisor, winners, dy: (kernels.to_image(dy, shape, divisor, winners),),
)


def up_sampled(node: Node, image: Port) -> Node | None:
    """An UpSampling node's work, on its input with the channels last, if it only repeats pixels."""
    if node.attrs["sample_type"] != "nearest" or len(node.inputs) > 1:
        return None
    (*_, height, width), scale = Port(node).type.shape, node.attrs["scale"]
    window = Window(Slide(size, scale, scale) for size in (height, width))
    is_possible = fits(window, image.type.shape[-1])
    return node.derive(_UP_SAMPLING, image, window=window) if is_possible else None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _repeated(window: Window, x: Array) -> Array:
    """The transpose of pooling by sums."""
    return kernels.to_terms(x, window, _divisors(window, False, False))


_repeated.defvjp(
    lambda window, x: (_repeated(window, x), None),
    lambda window, _, dy: (_total(window, False, False, dy),),
)
_UP_SAMPLING = Op("_up_sampling_on_cpu", lambda x, *, window: _repeated(window, x))
