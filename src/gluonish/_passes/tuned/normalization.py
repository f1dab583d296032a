"""Batch normalization in training, in as few passes over the image as XLA allows."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.registry import Op
from gluonish._ops.nn.normalization import moved
from gluonish._passes.tuned.storing import as_rows, channel_sums, stored


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def _normalized(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[Array, Array, Array]:
    """The result, and the batch's mean and variance, which have no gradient."""
    return _forward(x, gamma, beta, eps)[0]


def _forward(x: Array, gamma: Array, beta: Array, eps: float) -> tuple[Any, Any]:
    rows = as_rows(x := stored(x))
    mean = stored(channel_sums(rows) / len(rows))
    var = channel_sums(jnp.square(rows - mean)) / len(rows)
    inverse = lax.rsqrt(var + eps)
    return ((x - mean) * (inverse * gamma) + beta, mean, var), (x, gamma, mean, inverse)


def _backward(eps: float, saved: Any, cotangents: Any) -> tuple[Array, Array, Array]:
    # The barrier also keeps XLA from holding the forward pass's x - mean in memory for this one.
    (x, gamma, mean, inverse), dy = stored((saved, cotangents[0]))
    rows = as_rows(dy)
    to_beta, to_gamma = channel_sums(rows), channel_sums(rows * (as_rows(x) - mean)) * inverse
    count = len(rows)
    to_x = (dy - to_beta / count - (x - mean) * (to_gamma * inverse / count)) * (inverse * gamma)
    return to_x, to_gamma, to_beta


_normalized.defvjp(_forward, _backward)


def _normalize(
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
    return y, *(moved(old, new, momentum) for old, new in pairs)


BATCH_NORM = Op("_batch_norm_on_cpu", _normalize, writes=lambda attrs: (3, 4))


def normalized(node: Node, image: Port) -> Node:
    attrs, vectors = node.attrs, node.inputs[1:]
    if node.call.writes and not attrs.get("output_mean_var"):
        numbers = {name: attrs[name] for name in ("eps", "fix_gamma", "momentum")}
        return node.derive(BATCH_NORM, image, *vectors, **numbers)
    return node.derive(node.op, image, *vectors, **{**attrs, "axis": -1})
