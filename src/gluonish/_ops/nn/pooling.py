"""Pooling: one number for each window of each channel."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, check_choice
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import op
from gluonish._ops.common import cast, computed_once, index_dtype, positions, widened
from gluonish._ops.half import in_float32
from gluonish._ops.nn.checks import check_float, check_layout
from gluonish._ops.nn.windows import (
    Sizes,
    check_at_least,
    count_windows,
    spatial_axes,
    spatial_shape,
    with_batch_and_channels,
)
from gluonish._ops.patches import im2col

POOL_TYPES = ("max", "avg", "sum", "lp")


def _slide(
    x: jax.Array,
    takes_largest: bool,
    kernel: Sizes,
    stride: Sizes,
    pad: Sequence[Sizes],
    layout: str,
) -> jax.Array:
    """The largest element of each window, or else its sum."""
    window = (
        with_batch_and_channels(kernel, layout, 1),
        with_batch_and_channels(stride, layout, 1),
        with_batch_and_channels(pad, layout, (0, 0)),
    )
    if not takes_largest:
        return jax.lax.reduce_window(x, np.zeros((), x.dtype), jax.lax.add, *window)
    y, nans = (
        jax.lax.reduce_window(values, np.array(-np.inf, x.dtype), jax.lax.max, *window)
        for values in (x, cast(x != x, x.dtype))
    )
    return _with_nans(y, nans > 0)


def _with_nans(maxima: jax.Array, has_nan: jax.Array) -> jax.Array:
    """XLA's vectorized maxima can lose NaN. A sum restores it and leaves the gradient alone."""
    return maxima + jnp.where(has_nan, jnp.full_like(maxima, np.nan), -0.0)


@op("Pooling")
def pooling(
    x: jax.Array,
    *,
    kernel: Sizes,
    stride: Sizes,
    pad: Sizes,
    layout: str,
    pool_type: str = "max",
    global_pool: bool = False,
    pooling_convention: str = "valid",
    p_value: int | None = None,
    count_include_pad: bool = True,
) -> jax.Array:
    """Pooling of every kind and convention."""
    check_choice("pool_type", pool_type, POOL_TYPES)
    check_layout(check_float(x), layout)
    if global_pool:
        return _pool_globally(x, spatial_axes(layout), pool_type, p_value)
    if not any(kernel):
        raise MXNetError("the kernel is missing.", fix="give its size, or global_pool=True")
    sizes = spatial_shape(x.shape, layout)
    counts, overhang = cover(sizes, kernel, stride, pad, pooling_convention)
    padding = [(p, p + extra) for p, extra in zip(pad, overhang, strict=True)]
    if pool_type == "max":
        y = cast(_slide(widened(x), True, kernel, stride, padding, layout), x.dtype)
        # A window that lies wholly outside the input holds the least finite number.
        has_empty = any(
            jax.export.is_symbolic_dim(after) or after >= k
            for (_, after), k in zip(padding, kernel, strict=True)
        )
        return jnp.maximum(y, jnp.finfo(x.dtype).min) if has_empty else y

    def total(values: jax.Array) -> jax.Array:
        return _slide(values, False, kernel, stride, padding, layout)

    y = norm(widened(x), total, p_value if pool_type == "lp" else 1)
    if pool_type != "avg":
        return cast(y, x.dtype)
    if not any(overhang) and (count_include_pad or not any(pad)):
        return cast(y / math.prod(kernel), x.dtype)
    # What overhangs the padding is never counted.
    cells = jnp.ones((1,) * x.ndim, np.int32)
    for axis, n, count, k, s, p in zip(
        spatial_axes(layout), sizes, counts, kernel, stride, pad, strict=True
    ):
        shape = tuple(count if i == axis else 1 for i in range(x.ndim))
        start = positions(shape, axis) * s - p
        margin = p if count_include_pad else 0
        cells *= jnp.maximum(jnp.minimum(start + k, n + margin) - jnp.maximum(start, -margin), 1)
    return cast(y / cast(cells, y.dtype), x.dtype)


def cover(
    sizes: Shape, kernel: Sizes, stride: Sizes, pad: Sizes, convention: str
) -> tuple[Shape, Shape]:
    """For each axis, the number of windows and how far the last one overhangs the padding."""
    check_choice("pooling_convention", convention, ("valid", "full", "same"))
    if convention == "same":
        check_at_least(1, kernel=kernel, stride=stride)
        if any(pad):
            raise MXNetError("the 'same' convention takes no padding.", got=f"pad={pad}")
        spans = [n - 1 for n in sizes]
    else:
        counts = count_windows(sizes, kernel, stride, [1] * len(sizes), pad)
        if convention == "valid":
            return counts, (0,) * len(sizes)
        spans = [
            n + 2 * p - k + s - 1 for n, k, s, p in zip(sizes, kernel, stride, pad, strict=True)
        ]
    counts = tuple(span // s + 1 for span, s in zip(spans, stride, strict=True))
    geometry = zip(counts, sizes, kernel, stride, pad, strict=True)
    return counts, tuple(
        jax.core.max_dim(0, (m - 1) * s + k - n - 2 * p) for m, n, k, s, p in geometry
    )


def norm(x: jax.Array, total: Callable[[jax.Array], jax.Array], p: int | None) -> jax.Array:
    """The root of a sum of powers. As in MXNet, odd powers keep their sign."""
    if check_choice("p_value", p, (1, 2, 3)) == 1:
        return total(x)
    powers = total(x * x if p == 2 else x * x * x)
    is_zero = powers == 0  # where the root has no slope
    return jnp.where(is_zero, 0, (jnp.sqrt if p == 2 else jnp.cbrt)(jnp.where(is_zero, 1, powers)))


def _pool_globally(x: jax.Array, axes: Sizes, pool_type: str, p_value: int | None) -> jax.Array:
    if pool_type == "avg":
        return cast(widened(x).mean(axes, keepdims=True), x.dtype)
    if pool_type == "max":
        first, last = axes[0], axes[-1] + 1
        merged = x.reshape(*x.shape[:first], math.prod(x.shape[first:last]), *x.shape[last:])
        return jnp.expand_dims(_maximum(merged, first, False), axes)
    total = functools.partial(jnp.sum, axis=axes, keepdims=True)
    return cast(norm(widened(x), total, p_value if pool_type == "lp" else 1), x.dtype)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2))
def _maximum(x: jax.Array, axis: int, all_ties: bool) -> jax.Array:
    """The maximum along an axis, whose whole gradient goes to the first of a tie, or to each."""
    return _with_nans(x.max(axis), (x != x).any(axis))


@_maximum.defjvp
def _maximum_jvp(
    axis: int, all_ties: bool, primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[jax.Array, jax.Array]:
    (x,), (dx,) = primals, tangents
    x = computed_once(x) if all_ties else x
    y = _maximum(x, axis, all_ties)
    if all_ties:
        chosen = x == jnp.expand_dims(y, axis)
    else:
        first = jnp.expand_dims(jax.lax.argmax(x, axis, index_dtype(x.shape[axis])), axis)
        chosen = positions(x.shape, axis) == first
    return y, jnp.where(chosen, dx, 0).sum(axis)


@op("Pooling_v1")
@in_float32
def pooling_v1(
    x: jax.Array,
    *,
    kernel: Sizes,
    stride: Sizes,
    pad: Sizes,
    pool_type: str,
    global_pool: bool,
    pooling_convention: str,
) -> jax.Array:
    """The first design: padding is zeros even for a maximum, and averages count whole windows."""
    check_choice("pool_type", pool_type, POOL_TYPES[:3])
    check_choice("pooling_convention", pooling_convention, ("valid", "full"))
    check_layout(check_float(x), "NCHW")
    if global_pool:
        windows = x.reshape(*x.shape[:2], math.prod(x.shape[2:]), 1, 1)
    else:
        counts, overhang = cover(x.shape[2:], kernel, stride, pad, pooling_convention)
        x = jnp.pad(x, [(0, 0), (0, 0), *((p, p) for p in pad)])
        beyond = -np.inf if pool_type == "max" else 0
        x = jnp.pad(x, [(0, 0), (0, 0), *((0, n) for n in overhang)], constant_values=beyond)
        columns = im2col(x, kernel=kernel, stride=stride)
        windows = columns.reshape(*x.shape[:2], math.prod(kernel), *counts)
    if pool_type == "max":
        return jnp.maximum(_maximum(windows, 2, True), jnp.finfo(x.dtype).min)
    return windows.mean(2) if pool_type == "avg" else windows.sum(2)
