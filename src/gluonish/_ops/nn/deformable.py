"""Deformable convolution: each tap of the kernel reads at a learnt, fractional offset."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import check_choice
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import cast, positions, widened
from gluonish._ops.half import broadcast_half
from gluonish._ops.nn.checks import check_groups, check_same_dtype, check_shape
from gluonish._ops.nn.convolution import add_bias, check_operands, convolution
from gluonish._ops.nn.resampling import interpolate
from gluonish._ops.nn.windows import Sizes, count_windows


@op("DeformableConvolution", precision=Precision.FULL, input_shapes=convolution.input_shapes)
def deformable_convolution(
    x: jax.Array, offset: jax.Array, weight: jax.Array, bias: jax.Array | None, **attrs: Any
) -> jax.Array:
    return _convolve(x, offset, None, weight, bias, **attrs)


@op(
    "ModulatedDeformableConvolution",
    precision=Precision.FULL,
    input_shapes=convolution.input_shapes,
)
def modulated_deformable_convolution(
    x: jax.Array,
    offset: jax.Array,
    mask: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    **attrs: Any,
) -> jax.Array:
    return _convolve(x, offset, mask, weight, bias, **attrs)


def _convolve(
    x: jax.Array,
    offset: jax.Array,
    mask: jax.Array | None,
    weight: jax.Array,
    bias: jax.Array | None,
    *,
    kernel: Sizes | None,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    num_filter: int | None,
    num_group: int,
    num_deformable_group: int,
    layout: str,
) -> jax.Array:
    check_choice("layout", layout, ["NCHW"])
    kernel = check_operands(x, weight, bias, kernel, num_filter, num_group, layout)
    check_same_dtype(x, offset, mask)
    batch, channels, height, width = x.shape
    check_groups("num_deformable_group", num_deformable_group, channels, "input channels")
    windows, taps = count_windows((height, width), kernel, stride, dilate, pad), math.prod(kernel)
    check_shape("offset", offset, (batch, num_deformable_group * taps * 2, *windows))

    # Each group of channels moves by its own offsets, so it counts as an image of its own.
    images = batch * num_deformable_group
    offset = widened(offset).reshape(images, *kernel, 2, *windows)

    def coordinates(axis: int) -> jax.Array:
        tap, window = (positions((*kernel, *windows), i) for i in (axis, 2 + axis))
        regular = tap * dilate[axis] + window * stride[axis] - pad[axis]
        return cast(regular, offset.dtype) + offset[:, :, :, axis]

    rows, columns = coordinates(0), coordinates(1)
    if mask is None:
        # Without a mask, MXNet does not fade at the border: a tap reads the edge, or nothing.
        share = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        rows = jnp.where(rows < height - 1, rows, height - 1)
        columns = jnp.where(columns < width - 1, columns, width - 1)
    else:
        check_shape("mask", mask, (batch, num_deformable_group * taps, *windows))
        share = mask.reshape(rows.shape)
    grouped = x.reshape(images, channels // num_deformable_group, height, width)
    samples = interpolate(grouped, rows, columns)
    samples *= broadcast_half(share[:, None], samples.shape)
    inputs = channels // num_group * taps
    y = jnp.einsum(
        "ngihw,gfi->ngfhw",
        samples.reshape(batch, num_group, inputs, *windows),
        weight.reshape(num_group, -1, inputs),
    )
    return add_bias(y.reshape(batch, weight.shape[0], *windows), bias, layout)
