"""Convolution in one to three dimensions."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gluonish._core.errors import MXNetError
from gluonish._core.registry import op
from gluonish._ops.nn.dense import check_same_dtype


@op("Convolution")
def convolution(
    x: jax.Array,
    weight: jax.Array,
    bias: jax.Array | None,
    *,
    stride: Sequence[int],
    dilate: Sequence[int],
    pad: Sequence[int],
    num_group: int,
    layout: str,
) -> jax.Array:
    """Cross-correlation. The weight's axes follow ``layout``, with filters for N and inputs for C."""
    check_same_dtype(x, weight, bias)
    channel_axis = layout.index("C")
    if x.ndim != len(layout):
        raise MXNetError("wrong number of axes.", expected=f"layout {layout}", got=x.shape)
    channels = weight.shape[channel_axis] * num_group
    if x.shape[channel_axis] != channels:
        raise MXNetError(
            "wrong number of input channels.",
            expected=f"{channels}, in layout {layout}; the weight has shape {weight.shape}",
            got=f"{x.shape[channel_axis]}, from an input of shape {x.shape}",
            fix=f"give the input {channels} channels, or build a new layer for this size",
        )
    kernel_layout = layout.replace("N", "O").replace("C", "I")
    y = jax.lax.conv_general_dilated(
        x,
        weight,
        stride,
        [(p, p) for p in pad],
        rhs_dilation=dilate,
        dimension_numbers=(layout, kernel_layout, layout),
        feature_group_count=num_group,
    )
    if bias is None:
        return y
    return y + jnp.expand_dims(bias, [i for i in range(y.ndim) if i != channel_axis])
