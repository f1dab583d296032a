"""Dense layers and convolutions on integers, and what is worked out once from their weights.

Images have their channels last. A dense layer is a convolution whose window has no axes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import cast, quotient
from gluonish._ops.half import in_float32
from gluonish._ops.nn import activations
from gluonish._ops.nn.checks import check_channels, check_shape
from gluonish._ops.nn.convolution import with_norm_folded
from gluonish._ops.nn.dense import fully_connected
from gluonish._ops.nn.windows import LAYOUTS, Sizes, count_windows
from gluonish._ops.quantized.ranges import (
    FLOAT32,
    INT8,
    INT32,
    LEAST_FILTER,
    LEVELS,
    UINT8,
    as_type,
)

# A packed weight has blocks of so many filters. Each filter has so many numbers side by side,
# which is how the processors' dot products of bytes take them.
BLOCK, QUAD = 16, 4
# An activation's name, and its numbers.
Activation = tuple[Any, ...]


def activated(x: jax.Array, activation: Activation) -> jax.Array:
    """``x`` after one of the activations that a product can do itself."""
    name, *numbers = activation
    if name == "clip":
        return jnp.clip(x, *numbers)
    return activations.gelu(x) if name == "gelu" else activations.ACTIVATIONS[name](x)


@op("_quantize_weight", precision=Precision.UNCHANGED, prepacks=True)
def quantize_weight(
    weight: jax.Array, bias: Any, *norm: jax.Array, per_filter: bool, **norm_attrs: Any
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The weight in int8, each filter's scale, and the bias, with the BatchNorm of ``norm`` folded in."""
    # A filter's largest number becomes 127.5, a tie. So the last bit counts, and MXNet's is float64's.
    norm = tuple(cast(x, np.float64) for x in norm)
    weight, bias = with_norm_folded(weight.astype(FLOAT32), bias, norm, **norm_attrs)
    rows = weight.reshape(len(weight), -1)
    largest = jnp.abs(rows).max(1) if per_filter else jnp.full(len(rows), jnp.abs(rows).max())
    scales = quotient(np.float32(LEVELS[INT8]), jnp.maximum(largest, LEAST_FILTER))
    return as_type(rows * scales[:, None], INT8).reshape(weight.shape), scales, bias


@op("_dequantize_bias", precision=Precision.UNCHANGED, prepacks=True)
def real_bias(bias: jax.Array, step: jax.Array) -> jax.Array:
    """The numbers that a bias in integers stands for."""
    return bias.astype(FLOAT32) * step


@op("_bias_in_steps", precision=Precision.UNCHANGED, prepacks=True)
def in_steps(bias: jax.Array, steps: jax.Array) -> jax.Array:
    """A bias as the ``offset`` of a product whose multiplier is ``steps``."""
    return bias / steps


def is_depthwise(groups: int, inputs: int, filters: int) -> bool:
    """Whether each channel has one filter of its own."""
    return groups == inputs == filters > 1


def run_length(kernel: Sizes, dilate: Sizes, groups: int, inputs: int) -> int:
    """How many numbers of a group's window lie side by side in the image."""
    return inputs * kernel[-1] if kernel and groups == dilate[-1] == 1 else inputs // groups


@op("_pack_weight", precision=Precision.UNCHANGED, prepacks=True, fixed_shapes=True)
def pack(weight: jax.Array, *, groups: int, dilate: Sizes) -> tuple[jax.Array, jax.Array]:
    """A weight (filters, inputs, *kernel) as ``product`` reads it, and each filter's sum.

    Its axes are (group, block, run, quad, filter, 4), or (tap, channel) if it is depthwise.
    """
    if weight.dtype != INT8:
        raise MXNetTypeError("bad weight.", expected="int8", got=weight.dtype)
    filters, inputs, *kernel = weight.shape
    rows = jnp.moveaxis(weight, 1, -1).reshape(filters, -1)
    sums = rows.sum(1, dtype=INT32)
    if is_depthwise(groups, inputs * groups, filters):
        return rows.T, sums
    length, each = run_length(kernel, dilate, groups, inputs * groups), filters // groups
    runs = rows.reshape(groups, each, -1, length)
    if each % BLOCK or length % QUAD:
        runs = jnp.pad(runs, [(0, 0), (0, -each % BLOCK), (0, 0), (0, -length % QUAD)])
    blocks = runs.reshape(groups, -1, BLOCK, runs.shape[2], runs.shape[3] // QUAD, QUAD)
    return blocks.transpose(0, 1, 3, 4, 2, 5), sums


def _unpacked(packed: jax.Array, shape: Sequence[int], length: int) -> jax.Array:
    """The weight of this shape, which is (filters, *kernel, inputs)."""
    if packed.ndim == 2:
        return packed.T.reshape(shape)
    groups, runs = packed.shape[0], math.prod(shape[1:]) // length
    blocks = -(-shape[0] // groups // BLOCK)
    check_shape("packed weight", packed, (groups, blocks, runs, -(-length // QUAD), BLOCK, QUAD))
    rows = packed.transpose(0, 1, 4, 2, 3, 5).reshape(groups, blocks * BLOCK, runs, -1)
    return rows[:, : shape[0] // groups, :, :length].reshape(shape)


@op("_product_terms", precision=Precision.UNCHANGED, prepacks=True, fixed_shapes=True)
def terms(
    weight_scales: jax.Array, bias: Any, scale: jax.Array, result_scale: Any, *, filters: int
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """The ``offset`` and the ``multiplier`` of ``product``, and the range of its sums as int32.

    ``scale`` is that of its input. Without a ``result_scale`` it gives real numbers.
    """
    if bias is not None:
        check_shape("bias", bias, (filters,))
    scales = jnp.broadcast_to(scale * weight_scales, (filters,))
    offset = jnp.zeros_like(scales) if bias is None else jnp.round(bias * scales)
    multiplier = jnp.float32(1) if result_scale is None else result_scale
    multiplier = quotient(quotient(multiplier, scale), weight_scales)
    high = quotient(np.float32(LEVELS[INT32]), scales[:1])
    return jax.lax.stop_gradient((offset, jnp.broadcast_to(multiplier, (filters,)), -high, high))


@op("_integer_product", precision=Precision.UNCHANGED)
def product(
    x: jax.Array,
    packed: jax.Array,
    sums: jax.Array,
    row_steps: Any,
    offset: Any,
    multiplier: Any,
    residual: Any,
    residual_factor: Any,
    last_factor: Any,
    *,
    inputs: int,
    kernel: Sizes,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    groups: int,
    activation: Activation | None,
    dtype: np.dtype,
) -> jax.Array:
    """``activation((y * row_steps + offset) * multiplier + residual * residual_factor) * last_factor``.

    ``y`` is the exact product of ``x`` and a weight, of which ``pack`` has given ``packed`` and ``sums``.
    The other arrays may be None. Without a multiplier the result is ``y + offset`` in int32.
    """
    if x.dtype not in (INT8, UINT8):
        raise MXNetTypeError(
            "bad data.", expected="int8 or uint8", got=x.dtype, fix="pass it through quantize_v2"
        )
    check_channels(x, -1, inputs)
    shape = len(sums), *kernel, inputs // groups
    weight = _unpacked(packed, shape, run_length(kernel, dilate, groups, inputs))
    x, weight = x.astype(INT32), weight.astype(INT32)
    if kernel:
        count_windows(x.shape[1:-1], kernel, stride, dilate, pad)
        layout = LAYOUTS[len(kernel)][1]
        y = _convolved(x, weight, stride, dilate, pad, groups, layout)
    else:
        y = jax.lax.dot_general(x, weight, (((x.ndim - 1,), (1,)), ((), ())))
    if multiplier is None:
        return y + as_type(offset, INT32)
    y = y.astype(FLOAT32) if row_steps is None else y.astype(FLOAT32) * row_steps
    y = (y if offset is None else y + offset) * multiplier
    if residual is not None:
        check_shape("the array to add", residual, y.shape)
        y += residual.astype(FLOAT32) * (1 if residual_factor is None else residual_factor)
    y = y if activation is None else activated(y, activation)
    return as_type(y if last_factor is None else y * last_factor, dtype)


def _convolved(
    x: jax.Array,
    weight: jax.Array,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    groups: int,
    layout: str,
) -> jax.Array:
    """In float32, since accelerators convolve few kinds of integer. Short sums of bytes are exact in it."""
    each, area = weight.shape[-1], math.prod(weight.shape[1:-1])
    step = max(2**24 // (255 * 128 * area), 1)
    by_group = x.reshape(*x.shape[:-1], groups, each)
    total: Any = 0
    for first in range(0, each, step):
        part = jax.lax.conv_general_dilated(
            by_group[..., first : first + step].reshape(*x.shape[:-1], -1).astype(FLOAT32),
            weight[..., first : first + step].astype(FLOAT32),
            stride,
            [(p, p) for p in pad],
            rhs_dilation=dilate,
            dimension_numbers=(layout, f"O{layout[1:-1]}I", layout),
            feature_group_count=groups,
            precision=jax.lax.Precision.HIGHEST,
        )
        total += jnp.round(part).astype(INT32)
    return total


@op("_dense_with_int8_weight", precision=Precision.FULL)
@in_float32
def weight_only_dense(
    x: jax.Array, weight: jax.Array, steps: jax.Array, bias: Any, *, flatten: bool
) -> jax.Array:
    """A dense layer of floats, whose weight is ``weight * steps[:, None]``."""
    if weight.dtype != INT8 or steps.shape != weight.shape[:1]:
        raise MXNetError("bad weight.", expected="int8, with a step for each row", got=weight.dtype)
    y = fully_connected(x, weight.astype(x.dtype), None, flatten=flatten) * steps.astype(x.dtype)
    return y if bias is None else y + bias
