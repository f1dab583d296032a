"""Rules for the operators that ONNX has itself, so that runtimes can use their tuned kernels.

A rule returns None for a call that it does not cover, which then goes through its jaxpr.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np

from gluonish._core.ir.array_type import ArrayType, Shape
from gluonish._core.ir.graph import Node
from gluonish._core.ir.registry import Op
from gluonish._export.onnx.builder import Builder
from gluonish._export.onnx.jaxprs import lower
from gluonish._export.onnx.reductions import order_of, picked
from gluonish._export.sizes import is_dynamic
from gluonish._export.tensor import Tensor
from gluonish._ops import arithmetic, shapes, sorting
from gluonish._ops.nn import (
    activations,
    attention,
    convolution,
    dense,
    normalization,
    pooling,
    resampling,
    resizing,
    softmaxes,
)
from gluonish._ops.nn.windows import Sizes, spatial_axes, spatial_shape

_RULES: dict[Op, tuple[Callable[..., Any], bool]] = {}


def layer(
    *operators: Op, any_dtype: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register ``function(builder, first output's type, *inputs, **attributes)`` for operators.

    Without ``any_dtype`` it is for results in float32 or float16.
    """

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _RULES.update(dict.fromkeys(operators, (function, any_dtype)))
        return function

    return register


def translate(b: Builder, node: Node, inputs: list[Any]) -> list[Tensor] | None:
    """A node's outputs, if a rule covers it."""
    if node.op not in _RULES:
        return None
    (function, any_dtype), out = _RULES[node.op], node.call.outputs[0]
    if out.size == 0 or not (any_dtype or out.dtype in (np.float16, np.float32)):
        return None
    try:
        inspect.signature(function).bind(b, out, *inputs, **node.attrs)
    except TypeError:  # an attribute that the rule does not know
        return None
    results = function(b, out, *inputs, **node.attrs)
    return [b.cast(results, out.dtype)] if isinstance(results, Tensor) else results


def _number(x: Tensor | None) -> float | None:
    """The value of an input that is a Python number."""
    return None if x is None or x.literal is None or x.shape else float(x.literal)


def _in_float32(b: Builder, *tensors: Tensor) -> list[Tensor]:
    return [b.cast(x, np.float32) for x in tensors]


def _with_channels_at(
    b: Builder, axis: int, kind: str, out: ArrayType, x: Tensor, *others: Any, **attrs: Any
) -> Tensor:
    """A node that expects channels on axis 1, for data that has them on ``axis``."""
    order = [i for i in range(x.ndim) if i != axis % x.ndim]
    order.insert(1, axis % x.ndim)
    y = b.op(kind, b.transpose(x, order), *others, shape=[out.shape[i] for i in order], **attrs)
    return b.untranspose(y, order)


@layer(dense.fully_connected)
def _dense(
    b: Builder,
    out: ArrayType,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    num_hidden: int | None = None,
    flatten: bool = True,
) -> Tensor:
    bias = bias and b.reshape(bias, weight.shape[:1])
    if flatten and x.ndim != 2:
        x = b.op("Flatten", x, shape=(x.shape[0], weight.shape[1]))
    if x.ndim == 2:
        return b.op("Gemm", x, weight, *filter(None, [bias]), shape=out.shape, transB=1)
    if weight.source in b.arrays:  # onnxruntime quantizes only a product with a stored array
        matrix = b.derived("weight.T", [weight], lambda x: np.ascontiguousarray(x.T))
    else:
        matrix = b.transpose(weight, (1, 0))
    y = b.op("MatMul", x, matrix, shape=out.shape)
    return b.op("Add", y, bias) if bias else y


@layer(convolution.convolution, convolution.deconvolution)
def _convolution(
    b: Builder,
    out: ArrayType,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    num_group: int,
    layout: str,
    kernel: Sizes | None = None,
    num_filter: int | None = None,
    adj: Sizes | None = None,
    target_shape: Sizes = (),
) -> Tensor | None:
    if any(target_shape):
        return None
    axis = layout.index("C")
    return _with_channels_at(
        b,
        axis,
        "Conv" if adj is None else "ConvTranspose",
        out,
        x,
        b.transpose(weight, (0, axis, *spatial_axes(layout))),
        *filter(None, [bias]),
        kernel_shape=spatial_shape(weight.shape, layout),
        strides=stride,
        dilations=dilate,
        pads=[*pad, *pad],
        group=num_group,
        output_padding=adj,
    )


@layer(pooling.pooling)
def _pooling(
    b: Builder,
    out: ArrayType,
    x: Tensor,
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
) -> Tensor | None:
    kind, axis = {"max": "MaxPool", "avg": "AveragePool"}.get(pool_type), layout.index("C")
    if kind is None:
        return None
    if global_pool:
        return _with_channels_at(b, axis, f"Global{kind}", out, x)
    _, overhang = pooling.cover(
        spatial_shape(x.shape, layout), kernel, stride, pad, pooling_convention
    )
    # Runtimes disagree on ceil_mode's last window, so what overhangs is written as padding.
    after = [p + extra for p, extra in zip(pad, overhang, strict=True)]
    if any(is_dynamic(n) or is_dynamic(k) or n >= k for n, k in zip(after, kernel, strict=True)):
        return None
    attrs: dict[str, Any] = {"kernel_shape": kernel, "strides": stride, "pads": [*pad, *after]}
    if pool_type == "avg" and count_include_pad and any(pad):
        if any(overhang):
            return None
        attrs["count_include_pad"] = 1
    return _with_channels_at(b, axis, kind, out, x, **attrs)


@layer(normalization.batch_norm)
def _batch_norm(
    b: Builder,
    out: ArrayType,
    x: Tensor,
    gamma: Tensor,
    *others: Tensor,
    eps: float,
    momentum: float,
    fix_gamma: bool,
    use_global_stats: bool,
    axis: int,
    training: bool,
    output_mean_var: bool = False,
) -> Tensor | None:
    if output_mean_var or x.ndim < 2 or (training and not use_global_stats):
        return None
    gamma = b.literal(np.ones(gamma.shape)) if fix_gamma else gamma
    inputs = _in_float32(b, x, gamma, *others)
    return _with_channels_at(b, axis, "BatchNormalization", out, *inputs, epsilon=float(eps))


@layer(normalization.layer_norm)
def _layer_norm(
    b: Builder,
    out: ArrayType,
    x: Tensor,
    *affine: Tensor,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Tensor | None:
    if output_mean_var:
        return None
    order = sorted(range(x.ndim), key=lambda i: i == axis % x.ndim)
    inputs = _in_float32(b, b.transpose(x, order), *affine)
    return b.untranspose(b.op("LayerNormalization", *inputs, epsilon=float(eps)), order)


@layer(normalization.instance_norm)
def _instance_norm(b: Builder, out: ArrayType, *inputs: Tensor, eps: float) -> Tensor:
    return b.op("InstanceNormalization", *_in_float32(b, *inputs), epsilon=float(eps))


@layer(normalization.local_response_norm)
def _local_response_norm(
    b: Builder, out: ArrayType, x: Tensor, *, alpha: float, beta: float, knorm: float, nsize: int
) -> Tensor | None:
    if nsize % 2 == 0 or min(alpha, beta) <= 0:
        return None
    return b.op("LRN", x, alpha=float(alpha), beta=float(beta), bias=float(knorm), size=nsize)


@layer(activations.activation)
def _activation(b: Builder, out: ArrayType, x: Tensor, *, act_type: str) -> Tensor | None:
    kind = {"softrelu": "Softplus", "softsign": "Softsign"}.get(act_type)
    return b.op(kind, x) if kind else None


@layer(activations.leaky_relu)
def _rectifier(
    b: Builder, out: ArrayType, x: Tensor, slope: Tensor, *, act_type: str, **of_rrelu: Any
) -> Tensor | None:
    if act_type == "selu":
        return b.op("Selu", x)
    if act_type == "gelu":  # in the steps of which onnxruntime makes one node
        share = b.arithmetic("Add", b.op("Erf", b.arithmetic("Div", x, 2**0.5)), 1)
        return b.arithmetic("Mul", b.op("Mul", x, share), 0.5)
    if act_type == "prelu" and slope.ndim == 1 and x.ndim > 1:
        return b.op(
            "PRelu", x, b.reshape(b.cast(slope, x.dtype), slope.shape + (1,) * (x.ndim - 2))
        )
    kind, alpha = {"leaky": "LeakyRelu", "elu": "Elu"}.get(act_type), _number(slope)
    return None if kind is None or alpha is None else b.op(kind, x, alpha=alpha)


@layer(activations.gelu_tanh)
def _gelu_tanh(b: Builder, out: ArrayType, x: Tensor) -> Tensor:
    """Likewise in the steps that onnxruntime looks for."""
    inner = b.op("Add", x, b.arithmetic("Mul", b.arithmetic("Pow", x, 3), 0.044715))
    share = b.arithmetic("Add", b.op("Tanh", b.arithmetic("Mul", inner, (2 / np.pi) ** 0.5)), 1)
    return b.op("Mul", b.arithmetic("Mul", x, 0.5), share)


@layer(arithmetic.clip)
def _clip(b: Builder, out: ArrayType, x: Tensor, low: Any, high: Any) -> Tensor | None:
    least, most = _number(low), _number(high)
    if least is None or most is None or not least <= most:
        return None
    return b.op("Clip", *(b.cast(given, out.dtype) for given in (x, low, high)))


@layer(arithmetic.divide, arithmetic.elemwise_div)
def _divide(
    b: Builder,
    out: ArrayType,
    x: Tensor,
    y: Tensor,
    *,
    rules: str = "np",
    default_dtype: Any = None,
) -> Tensor | None:
    """The operator's jaxpr has a detour that keeps XLA from multiplying by a reciprocal."""
    if x.dtype != out.dtype:
        return None
    return b.op("Div", x, b.cast(y, out.dtype), shape=out.shape)


@layer(shapes.pad)
def _pad(
    b: Builder, out: ArrayType, x: Tensor, values: Any, *, mode: str, pad_width: Sizes
) -> Tensor | None:
    before, after = pad_width[::2], pad_width[1::2]
    if mode not in ("edge", "reflect") or any(map(is_dynamic, pad_width)):
        return None
    widths = zip(x.shape, before, after, strict=True)
    if any(not is_dynamic(size) and max(sides) >= size for size, *sides in widths):
        return None  # onnxruntime reflects only once
    return b.op("Pad", x, b.sizes([*before, *after]), shape=out.shape, mode=mode)


def _softmax(
    kind: str,
    b: Builder,
    out: ArrayType,
    x: Tensor,
    length: Tensor | None = None,
    temperature: Tensor | None = None,
    *,
    axis: int = -1,
    dtype: Any = None,
) -> Tensor | None:
    if length or x.dtype != out.dtype:
        return None
    if temperature and _number(temperature) != 1:
        x = b.arithmetic("Div", *_in_float32(b, x, temperature))
    return b.op(kind, x, axis=axis)


layer(softmaxes.softmax)(functools.partial(_softmax, "Softmax"))
layer(softmaxes.log_softmax)(functools.partial(_softmax, "LogSoftmax"))


def _sort(
    gives_values: bool,
    b: Builder,
    out: ArrayType,
    x: Tensor,
    *,
    axis: int | None = -1,
    is_ascend: bool = True,
    dtype: Any = None,
) -> Tensor:
    if axis is None or not x.ndim:
        x, axis = b.merge(x, x.ndim), 0
    order = order_of(b, x, axis % x.ndim, largest=not is_ascend)
    return picked(b, x, order, axis) if gives_values else order


layer(sorting.sort, any_dtype=True)(functools.partial(_sort, True))
layer(sorting.argsort, any_dtype=True)(functools.partial(_sort, False))


@layer(resampling.up_sampling)
def _up_sampling(
    b: Builder, out: ArrayType, x: Tensor, *, scale: int, sample_type: str, **of_several: Any
) -> Tensor:
    scales = b.literal([1, 1, scale, scale], np.float32)
    rounding: dict[str, Any] = {
        "coordinate_transformation_mode": "asymmetric",
        "nearest_mode": "floor",
    }
    return b.op("Resize", x, None, scales, shape=out.shape, **rounding)


@layer(resizing.bilinear_resize)
def _bilinear_resize(
    b: Builder, out: ArrayType, x: Tensor, *, height: Any, width: Any, align_corners: bool
) -> Tensor:
    where = "align_corners" if align_corners else "pytorch_half_pixel"
    attrs: dict[str, Any] = {"mode": "linear", "coordinate_transformation_mode": where}
    return b.op("Resize", x, None, None, b.sizes(out.shape), shape=out.shape, **attrs)


@layer(attention.attention)
def _attention(
    b: Builder,
    out: ArrayType,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    *others: Tensor | None,
    num_heads: int,
    causal: bool,
    window: int | None,
    dropout: float,
    training: bool,
) -> Tensor:
    batch, steps, units = out.shape
    size, group = units // num_heads, attention.group_of(queries.shape, keys.shape)
    pairs: Shape = (batch, num_heads, steps, keys.shape[1])

    def by_head(x: Tensor, order: Sizes) -> Tensor:
        x = b.reshape(b.cast(x, np.float32), (*x.shape[:2], x.shape[2] // size, size))
        if x.shape[2] != num_heads:
            (x,) = lower(b, lambda x: jnp.repeat(x, group, 2), x)
        return b.transpose(x, order)

    def limit(part: Callable[[attention.Limits], Any]) -> list[Tensor]:
        attrs: dict[str, Any] = {"causal": causal, "window": window, "shape": pairs}
        return lower(b, lambda *xs: part(attention.Limits.of(*xs, **attrs)), mask, *others)

    scores = b.op(
        "MatMul", by_head(queries, (0, 2, 1, 3)), by_head(keys, (0, 2, 3, 1)), shape=pairs
    )
    scores = b.arithmetic("Mul", scores, size**-0.5)
    for bias in limit(lambda x: x.bias):
        scores = b.op("Add", scores, b.cast(bias, np.float32))
    if seen := limit(lambda x: x.visible(pairs[3])):
        scores = b.where(seen[0].compact, scores, np.finfo(np.float32).min)
    weights = b.op("Softmax", scores, axis=-1)
    has_enough_keys = isinstance(spare := pairs[3] - pairs[2], int) and spare >= 0
    if mask is not None or others[0] is not None or (seen and not has_enough_keys):
        weights = b.where(seen[0].compact, weights, 0)
    y = b.op("MatMul", weights, by_head(values, (0, 2, 1, 3)), shape=(*pairs[:3], size))
    return b.reshape(b.transpose(y, (0, 2, 1, 3)), out.shape)
