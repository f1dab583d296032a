"""Products, convolutions and normalizations."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp

from gluonish import ndarray as nd, numpy as np
from gluonish._ops.common import computed_once, positions, widened
from gluonish._ops.nn.windows import extents
from gluonish.symbol._onnx.elementwise import cast
from gluonish.symbol._onnx.rules import in_jax, rule
from gluonish.symbol._onnx.shapes import padded, reshaped

AUTO_PADS = "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"

rule("MatMul")(lambda a, b: np.matmul(a, b))


@rule("Softmax")
def _softmax(x: Any, *, axis: int = -1) -> Any:
    if x._type.dtype != "float16":
        return nd.softmax(x, axis=axis)
    powers = np.exp(np.subtract(x, np.max(x, axis, keepdims=True)))  # ONNX rounds each step
    return np.true_divide(powers, np.sum(powers, axis, keepdims=True))


@rule("LogSoftmax")
@in_jax
def _log_softmax(x: jax.Array, *, axis: int = -1) -> jax.Array:
    """The largest term is left out of the sum, so that a probability near 1 keeps its digits."""
    wide = computed_once(widened(x))
    shifted = wide - jax.lax.stop_gradient(wide.max(axis, keepdims=True))
    is_largest = positions(x.shape, axis % x.ndim) == wide.argmax(axis, keepdims=True)
    others = jnp.where(is_largest, shifted, jnp.exp(shifted)).sum(axis, keepdims=True)
    return (shifted - jnp.log1p(others)).astype(x.dtype)


@rule("Gemm")
def _gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    pairs = (a, transA), (b, transB)
    y = np.matmul(*(np.swapaxes(x, -1, -2) if flip and x.ndim > 1 else x for x, flip in pairs))
    y = y if alpha == 1 else np.multiply(y, alpha)
    if c is not None and beta != 0:
        y = np.add(y, c if beta == 1 else np.multiply(c, beta))
    return cast(y, a._type.dtype)


def _halves(total: Any, auto_pad: str) -> tuple[Any, Any]:
    less, more = total // 2, total - total // 2
    return (less, more) if auto_pad == "SAME_UPPER" else (more, less)


def edges_of(
    sizes: Sequence[Any], reach: Sequence[int], strides: Sequence[int], auto_pad: str, pads: Any
) -> list[tuple[Any, Any]]:
    """The padding before and after each axis that a window of this reach slides along."""
    if auto_pad.startswith("SAME"):
        axes = zip(sizes, reach, strides, strict=True)
        return [
            _halves(max(k - 1 - (n - 1) % s if s > 1 else k - 1, 0), auto_pad) for n, k, s in axes
        ]
    pads = pads if pads and auto_pad == "NOTSET" else [0] * 2 * len(sizes)
    return list(zip(pads[: len(sizes)], pads[len(sizes) :], strict=True))


@rule("Conv", auto_pad=AUTO_PADS)
def convolved(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Any:
    """ONNX's convolution, whose padding may differ between the two ends of an axis."""
    kernel, ones = weight.shape[2:], (1,) * (x.ndim - 2)
    strides, dilations = strides or ones, dilations or ones
    edges = edges_of(x.shape[2:], extents(kernel, dilations), strides, auto_pad, pads)
    pad = tuple(before for before, _ in edges)
    if any(before != after for before, after in edges):
        x, pad = padded(x, None, widths=((0, 0), (0, 0), *edges)), None  # type: ignore[assignment]
    return nd.Convolution(x, weight, bias, kernel, strides, dilations, pad, num_group=group)


@rule("ConvTranspose", auto_pad=AUTO_PADS)
def _transposed(
    x: Any,
    weight: Any,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = None,
    group: int = 1,
    kernel_shape: Any = None,
    output_padding: Any = None,
    output_shape: Any = None,
    pads: Any = None,
    strides: Any = None,
) -> Any:
    sizes, kernel, ones = x.shape[2:], weight.shape[2:], (1,) * (x.ndim - 2)
    strides, dilations = strides or ones, dilations or ones
    reach, extra = extents(kernel, dilations), output_padding or (0,) * len(sizes)
    if output_shape or auto_pad.startswith("SAME"):
        wanted = (output_shape or [n * s for n, s in zip(sizes, strides, strict=True)])[
            -len(sizes) :
        ]
        axes = zip(sizes, strides, reach, extra, wanted, strict=True)
        totals = [s * (n - 1) + k + more - size for n, s, k, more, size in axes]
        edges = [_halves(total, auto_pad) if total >= 0 else (0, total) for total in totals]
    else:
        edges = edges_of(sizes, reach, strides, auto_pad, pads)
    widths = [(-before, more - after) for (before, after), more in zip(edges, extra, strict=True)]
    y = nd.Deconvolution(x, weight, None, kernel, strides, dilations, num_group=group)
    y = padded(y, None, widths=((0, 0), (0, 0), *widths)) if any(map(any, widths)) else y
    return y if bias is None else np.add(y, reshaped(bias, (-1, *ones)))


@rule("BatchNormalization")
def _batch_norm(
    x: Any, *arrays: Any, epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0
) -> Any:
    if training_mode:
        return _by_the_batch(x, *arrays, epsilon=epsilon, momentum=momentum)
    scale, shift, mean, var = arrays
    return nd.BatchNorm(x, scale, shift, mean, var, epsilon, fix_gamma=False, use_global_stats=True)


@in_jax
def _by_the_batch(x: jax.Array, *arrays: jax.Array, epsilon: float, momentum: float) -> Any:
    (scale, shift, *running), last = arrays, jnp.moveaxis(x, 1, -1)
    mean, var = last.mean(range(x.ndim - 1)), last.var(range(x.ndim - 1))
    y = jnp.moveaxis((last - mean) * jax.lax.rsqrt(var + epsilon) * scale + shift, -1, 1)
    moved = (
        old * momentum + new * (1 - momentum) for old, new in zip(running, (mean, var), strict=True)
    )
    return y.astype(x.dtype), *moved


rule("InstanceNormalization")(lambda x, a, b, *, epsilon=1e-5: nd.InstanceNorm(x, a, b, epsilon))


@rule("LayerNormalization", stash_type=(1,))
def _layer_norm(
    x: Any,
    scale: Any,
    shift: Any = None,
    *,
    outputs: int,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Any:
    is_usual = outputs == 1 and axis in (-1, x.ndim - 1) and shift is not None
    if is_usual and scale.shape == shift.shape == x.shape[-1:]:
        return nd.LayerNorm(x, scale, shift, eps=epsilon)
    return _over_last_axes(x, scale, shift, axis=axis % x.ndim, epsilon=epsilon)


@in_jax
def _over_last_axes(x: jax.Array, scale: Any, shift: Any, *, axis: int, epsilon: float) -> Any:
    wide, axes = x.astype(jnp.promote_types(x.dtype, "float32")), range(axis, x.ndim)
    mean = wide.mean(axes, keepdims=True)
    inverse = jax.lax.rsqrt(wide.var(axes, keepdims=True) + epsilon)
    y = ((wide - mean) * inverse).astype(x.dtype) * scale
    return y if shift is None else y + shift, mean.astype("float32"), inverse.astype("float32")


@rule("LRN")
@in_jax
def _local_response(
    x: jax.Array, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> jax.Array:
    widths = [(0, 0), ((size - 1) // 2, size // 2), *[(0, 0)] * (x.ndim - 2)]
    squares = jnp.pad(widened(x) ** 2, widths)
    near = sum(squares[:, i : i + x.shape[1]] for i in range(size))
    return (x / (bias + alpha / size * near) ** beta).astype(x.dtype)
