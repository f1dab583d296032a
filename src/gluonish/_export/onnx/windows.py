"""ONNX rules for the primitives that slide a window."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gluonish._core.ir.array_type import Shape, is_float
from gluonish._export.errors import InexpressibleError
from gluonish._export.onnx.builder import Builder
from gluonish._export.onnx.jaxprs import rule
from gluonish._export.onnx.layout import pad
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor


def _padded(b: Builder, x: Tensor, value: float, padding: Sequence[Any], dilation: Shape) -> Tensor:
    """``x`` with its last axes dilated and padded."""
    config = [(*pair, step - 1) for pair, step in zip(padding, dilation, strict=True)]
    untouched = [(0, 0, 0)] * (x.ndim - len(config))
    return pad(b, x, b.literal(value, x.dtype), padding_config=untouched + config)


@rule("conv_general_dilated")
def _convolution(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    *,
    window_strides: Shape,
    padding: Sequence[Any],
    lhs_dilation: Shape,
    rhs_dilation: Shape,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: Any,
    out: Any,
) -> Tensor:
    if batch_group_count != 1 or not is_float(out.dtype):
        raise InexpressibleError("ONNX convolves only floats, and without groups of samples")
    x_order, weight_order, order = dimension_numbers
    x, weight = b.transpose(x, x_order), b.transpose(weight, weight_order)
    pads = [pair[side] for side in (0, 1) for pair in padding]
    if max(lhs_dilation) > 1 or any(is_dynamic(n) or n < 0 for n in pads):
        x, pads = _padded(b, x, 0, padding, lhs_dilation), [0] * len(pads)
    y = b.op(
        "Conv",
        b.cast(x, out.dtype),
        b.cast(weight, out.dtype),
        shape=[out.shape[axis] for axis in order],
        strides=window_strides,
        dilations=rhs_dilation,
        pads=pads,
        group=feature_group_count,
    )
    return b.untranspose(y, order)


def _reduce_window(
    is_maximum: bool,
    b: Builder,
    x: Tensor,
    *,
    window_dimensions: Shape,
    window_strides: Shape,
    padding: Sequence[Any],
    base_dilation: Shape,
    window_dilation: Shape,
    out: Any,
) -> Tensor:
    axes = [i for i in range(x.ndim) if (window_dimensions[i], window_strides[i]) != (1, 1)]
    if len(axes) > 3 or max(window_dilation) > 1 or not is_float(x.dtype):
        raise InexpressibleError("ONNX pools only floats, over up to three axes and without gaps")
    if any(map(is_dynamic, (*window_dimensions, *window_strides))):
        raise InexpressibleError("ONNX pools only over windows of a fixed size")
    x = _padded(b, x, -np.inf if is_maximum else 0, padding, base_dilation)
    if not axes:
        return x
    others = [axis for axis in range(x.ndim) if axis not in axes]
    maps = b.merge(b.transpose(x, others + axes), len(others), 0)
    kernel = [window_dimensions[axis] for axis in axes]
    y = b.op(
        "MaxPool" if is_maximum else "AveragePool",
        maps,
        shape=(*maps.shape[:2], *(out.shape[axis] for axis in axes)),
        kernel_shape=kernel,
        strides=[window_strides[axis] for axis in axes],
    )
    y = y if is_maximum else b.arithmetic("Mul", y, math.prod(kernel))
    return b.untranspose(b.reshape(y, [out.shape[axis] for axis in others + axes]), others + axes)


rule("reduce_window_max")(functools.partial(_reduce_window, True))
rule("reduce_window_sum")(functools.partial(_reduce_window, False))
