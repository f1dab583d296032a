"""CPU forms of convolution and batch normalization, for images whose channels come last.

XLA on a CPU is fast at matrix products and at fused elementwise loops, and slow at depthwise
convolutions and at sums over leading axes. These forms use only the first two.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from gluonish._core.graph import Node, Port
from gluonish._core.registry import Op
from gluonish._ops.nn.windows import Sizes

_MOST_DEPTHWISE_TAPS = 25


def convolution(node: Node, image: Port) -> Node:
    """A 2-D convolution of ``image``, in the best form for its shape. Its weight stays as it is."""
    _, weight, bias = node.inputs
    attrs = {name: node.attrs[name] for name in ("stride", "dilate", "pad", "num_group")}
    return node.derive(_CONVOLUTION, image, weight, bias, **attrs)


def batch_norm(node: Node, image: Port) -> Node:
    """Batch normalization of ``image``."""
    attrs = {**node.attrs, "axis": 3}
    if not node.call.writes or attrs.get("output_mean_var"):
        return node.derive(node.op, image, *node.inputs[1:], **attrs)
    attrs = {name: attrs[name] for name in ("eps", "momentum", "fix_gamma")}
    return node.derive(_BATCH_NORM, image, *node.inputs[1:], **attrs)


def stored(node: Node) -> Node:
    """The node's result in memory. XLA would compute it again inside each loop that reads it."""
    return node.derive(_STORED, Port(node))


def channel_sums(x: Array) -> Array:
    """The sum over all axes but the last."""
    rows = x.reshape(-1, x.shape[-1])
    return jnp.ones(len(rows), x.dtype) @ rows


@jax.custom_vjp
def _with_bias(x: Array, bias: Array) -> Array:
    return x + bias


_with_bias.defvjp(lambda x, bias: (x + bias, None), lambda _, dy: (dy, channel_sums(dy)))


class _Window(NamedTuple):
    kernel: Sizes
    stride: Sizes
    dilate: Sizes
    pad: Sizes

    @property
    def reach(self) -> list[int]:
        return [d * (k - 1) for k, d in zip(self.kernel, self.dilate, strict=True)]

    def padded(self, x: Array) -> Array:
        edges = [(0, 0), *((p, p) for p in self.pad), (0, 0)]
        return lax.optimization_barrier(jnp.pad(x, edges))

    def taps(self, padded: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
        """For each position in the kernel, the element there of every window."""
        for position in itertools.product(*map(range, self.kernel)):
            starts = [i * d for i, d in zip(position, self.dilate, strict=True)]
            bounds = zip(starts, padded.shape[1:3], self.reach, self.stride, strict=True)
            rows, columns = ((start, start + n - reach, s) for start, n, reach, s in bounds)
            spans = zip((0, len(padded), 1), rows, columns, (0, padded.shape[3], 1), strict=True)
            yield position, lax.slice(padded, *spans)


def _weighted_taps(padded: Array, weight: Array, window: _Window) -> Array:
    return functools.reduce(jnp.add, (tap * weight[at] for at, tap in window.taps(padded)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _depthwise(x: Array, weight: Array, window: _Window, size: Sizes) -> Array:
    """Each channel, of height and width ``size``, with its own kernel ``weight[:, :, channel]``."""
    return _depthwise_forward(x, weight, window, size)[0]


def _depthwise_forward(x: Array, weight: Array, window: _Window, size: Sizes) -> tuple[Array, Any]:
    padded = window.padded(x)
    return lax.optimization_barrier(_weighted_taps(padded, weight, window)), (padded, weight)


def _depthwise_backward(window: _Window, size: Sizes, saved: Any, dy: Array) -> tuple[Array, Array]:
    padded, weight = saved
    dy = lax.optimization_barrier(dy)
    to_weight = jnp.stack([channel_sums(tap * dy) for _, tap in window.taps(padded)])
    # The input's gradient is the mirrored kernel over dy, spread out by the stride.
    geometry = zip(size, dy.shape[1:3], window.reach, window.stride, window.pad, strict=True)
    edges = [(reach - p, n + p - (m - 1) * s - 1, s - 1) for n, m, reach, s, p in geometry]
    spread = lax.pad(dy, jnp.zeros((), dy.dtype), [(0, 0, 0), *edges, (0, 0, 0)])
    sliding = window._replace(stride=(1, 1))
    to_x = _weighted_taps(lax.optimization_barrier(spread), weight[::-1, ::-1], sliding)
    return lax.optimization_barrier(to_x), to_weight.reshape(weight.shape)


_depthwise.defvjp(_depthwise_forward, _depthwise_backward)


def _convolve(
    x: Array,
    weight: Array,
    bias: Array | None,
    *,
    stride: Sizes,
    dilate: Sizes,
    pad: Sizes,
    num_group: int,
) -> Array:
    filters, inputs, *kernel = weight.shape
    window = _Window(tuple(kernel), stride, dilate, pad)
    if kernel == [1, 1] and num_group == 1 and not any(pad):
        x = lax.slice(x, (0,) * 4, x.shape, (1, *stride, 1))
        y = (x.reshape(-1, inputs) @ weight.reshape(filters, inputs).T).reshape(
            *x.shape[:3], filters
        )
    elif inputs == 1 and filters == num_group and weight[0].size <= _MOST_DEPTHWISE_TAPS:
        y = _depthwise(x, weight[:, 0].transpose(1, 2, 0), window, x.shape[1:3])
    else:
        y = lax.conv_general_dilated(
            x,
            weight,
            stride,
            [(p, p) for p in pad],
            rhs_dilation=dilate,
            dimension_numbers=("NHWC", "OIHW", "NHWC"),
            feature_group_count=num_group,
        )
    return y if bias is None else _with_bias(y, bias)


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalized(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[Array, Array, Array]:
    """The result, and the batch's mean and variance, which have no gradient."""
    return _normalized_forward(x, gamma, beta, eps)[0]


def _normalized_forward(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[Any, Any]:
    count = x.size // x.shape[-1]
    mean = channel_sums(x) / count
    var = channel_sums(jnp.square(x - mean)) / count
    inverse = lax.rsqrt(var + eps)
    return ((x - mean) * (inverse * gamma) + beta, mean, var), (x, gamma, mean, inverse)


def _normalized_backward(eps: float, saved: Any, cotangents: Any) -> tuple[Array, Array, Array]:
    (x, gamma, mean, inverse), dy = saved, lax.optimization_barrier(cotangents[0])
    count, centred = x.size // x.shape[-1], x - mean
    to_beta, to_gamma = channel_sums(dy), channel_sums(dy * centred) * inverse
    to_x = (dy - to_beta / count - centred * (to_gamma * inverse / count)) * (inverse * gamma)
    return to_x, to_gamma, to_beta


_normalized.defvjp(_normalized_forward, _normalized_backward)


def _normalize_batch(
    x: Array,
    gamma: Array,
    beta: Array,
    *running: Array,
    eps: float,
    momentum: float,
    fix_gamma: bool,
) -> tuple[Array, ...]:
    gamma = jnp.ones_like(x, shape=gamma.shape) if fix_gamma else gamma.astype(x.dtype)
    y, *batch = _normalized(x, gamma, beta.astype(x.dtype), eps)
    pairs = zip(running, lax.stop_gradient(batch), strict=True)
    return y, *((old * momentum + new * (1 - momentum)).astype(old.dtype) for old, new in pairs)


_CONVOLUTION = Op("_convolution_on_cpu", _convolve)
_BATCH_NORM = Op("_batch_norm_on_cpu", _normalize_batch, writes=lambda attrs: (3, 4))
_STORED = Op("_stored", lax.optimization_barrier)
