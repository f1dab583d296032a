"""ONNX's quantized operators. They give its numbers, and are computed in floats."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as onp

from gluonish import numpy as np
from gluonish._ops.common import quotient
from gluonish.symbol._onnx.elementwise import cast
from gluonish.symbol._onnx.layers import AUTO_PADS, convolved
from gluonish.symbol._onnx.rules import DTYPES, dtype_for, in_jax, rule

_INTEGERS = [0, *(code for code, name in DTYPES.items() if "int" in name)]
_EXACT = onp.dtype("float64")  # for sums of products of bytes


def _spread(numbers: Any, x: jax.Array, axis: int, block_size: int = 0) -> Any:
    """Scales or zero points, which are one, one for each slice, or one for each block, to broadcast."""
    if numbers is None or numbers.size == 1:
        return 0 if numbers is None else numbers.reshape(())
    if block_size:
        return jnp.take(numbers, jnp.arange(x.shape[axis]) // block_size, axis)
    return (
        jnp.expand_dims(numbers, [i for i in range(x.ndim) if i != axis % x.ndim])
        if numbers.ndim == 1
        else numbers
    )


@rule("QuantizeLinear", output_dtype=_INTEGERS, precision=(0, 1))
@in_jax
def _quantize(
    x: jax.Array,
    scale: jax.Array,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> jax.Array:
    dtype = dtype_for(output_dtype or 2) if zero is None else zero.dtype
    scale, zero = (_spread(given, x, axis, block_size) for given in (scale, zero))
    working = "float32" if precision else scale.dtype
    steps = jnp.round(quotient(x.astype(working), scale.astype(working))).astype("float32") + zero
    return jnp.clip(steps, jnp.iinfo(dtype).min, jnp.iinfo(dtype).max).astype(dtype)


@rule("DequantizeLinear", output_dtype=(0, *DTYPES))
@in_jax
def _dequantize(
    x: jax.Array,
    scale: jax.Array,
    zero: Any = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> jax.Array:
    steps = (x.astype("int32") - _spread(zero, x, axis, block_size)).astype("float32")
    dtype = dtype_for(output_dtype) if output_dtype else scale.dtype
    return (steps * _spread(scale, x, axis, block_size)).astype(dtype)


@in_jax
def _centred(x: jax.Array, zero: Any, *, axis: int) -> jax.Array:
    return x.astype(_EXACT) - _spread(zero, x, axis)


@in_jax
def _requantized(
    sums: jax.Array, first: Any, second: Any, scale: Any, zero: Any, *, axes: Any
) -> Any:
    first, second = (_spread(x, sums, axis) for x, axis in zip((first, second), axes, strict=True))
    steps = jnp.round(sums * quotient(first * second, scale)) + zero
    return jnp.clip(steps, jnp.iinfo(zero.dtype).min, jnp.iinfo(zero.dtype).max).astype(zero.dtype)


@rule("MatMulInteger")
def _multiply(a: Any, b: Any, a_zero: Any = None, b_zero: Any = None) -> Any:
    sums = np.matmul(_centred(a, a_zero, axis=-2), _centred(b, b_zero, axis=-1))
    return cast(sums, onp.dtype("int32"))


@rule("ConvInteger", auto_pad=AUTO_PADS)
def _convolve(
    x: Any, weight: Any, x_zero: Any = None, weight_zero: Any = None, **attrs: Any
) -> Any:
    sums = convolved(_centred(x, x_zero, axis=1), _centred(weight, weight_zero, axis=0), **attrs)
    return cast(sums, onp.dtype("int32"))


@rule("QLinearMatMul")
def _scaled_product(
    a: Any, a_scale: Any, a_zero: Any, b: Any, b_scale: Any, b_zero: Any, *result: Any
) -> Any:
    return _requantized(_multiply(a, b, a_zero, b_zero), a_scale, b_scale, *result, axes=(-2, -1))


@rule("QLinearConv", auto_pad=AUTO_PADS)
def _scaled_convolution(x: Any, x_scale: Any, x_zero: Any, *rest: Any, **attrs: Any) -> Any:
    weight, weight_scale, weight_zero, scale, zero, bias = [*rest, None][:6]
    sums = _convolve(x, weight, x_zero, weight_zero, **attrs)
    if bias is not None:
        sums = np.add(sums, np.reshape(bias, (-1, *[1] * (x.ndim - 2))))
    return _requantized(sums, x_scale, weight_scale, scale, zero, axes=(1, 1))
