"""Activation functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import check_choice
from gluonish._core.ir import random_bits
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import FullIf, Kind
from gluonish._ops.common import (
    cast,
    widened,
    with_slopes,
)
from gluonish._ops.half import broadcast_half
from gluonish._ops.nn.checks import broadcast_like, check_channels, check_float
from gluonish._ops.partial_shapes import from_data


@jax.custom_jvp
def relu(x: jax.Array) -> jax.Array:
    """``max(x, 0)``. Its gradient at NaN is NaN, so that a bad activation shows in the gradients."""
    return jnp.maximum(x, 0)


@relu.defjvp
def _push_relu(operands: Any, tangents: Any) -> tuple[jax.Array, jax.Array]:
    (x,), (tangent,) = operands, tangents
    # A select, unlike a product with 0, also stops the infinite slope of sqrt(relu(x)).
    return relu(x), jnp.where(x <= 0, 0, tangent * jnp.where(x != x, x, 1))


softsign = with_slopes(jax.nn.soft_sign, lambda _, x: (1 / (1 + jnp.abs(x))) ** 2)

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": relu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "softrelu": jax.nn.softplus,
    "softsign": softsign,
    "log_sigmoid": jax.nn.log_sigmoid,
    "mish": jax.nn.mish,
}
_RECTIFIERS = ("leaky", "prelu", "rrelu", "elu", "selu", "gelu")


@op("Activation", kind=Kind.ELEMENTWISE, precision=FullIf("act_type", ("softrelu",)))
def activation(x: jax.Array, *, act_type: str) -> jax.Array:
    return ACTIVATIONS[check_choice("activation", act_type, ACTIVATIONS)](check_float(x))


@op("_silu", kind=Kind.ELEMENTWISE)
def silu(x: jax.Array) -> jax.Array:
    wide = widened(check_float(x))
    return cast(wide * jax.nn.sigmoid(wide), x.dtype)


def gelu(x: jax.Array) -> jax.Array:
    """``x`` times the normal distribution's share below it."""
    wide = widened(x)
    return cast(0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5)), x.dtype)


@op("_gelu_tanh", kind=Kind.ELEMENTWISE)
def gelu_tanh(x: jax.Array) -> jax.Array:
    wide = widened(check_float(x))
    inner = math.sqrt(2 / math.pi) * (wide + 0.044715 * wide * wide * wide)
    return cast(0.5 * wide * (1 + jnp.tanh(inner)), x.dtype)


def _draws_slopes(attrs: Attrs) -> int:
    return int(attrs["act_type"] == "rrelu" and attrs["training"])


@op(
    "LeakyReLU",
    modal=True,
    draws=_draws_slopes,
    precision=FullIf("act_type", ("elu", "selu")),
    same_shape=(0,),
    outputs=lambda attrs: ("output", "mask") if attrs.get("act_type") == "rrelu" else ("output",),
    optional_inputs={"gamma": lambda attrs: attrs.get("act_type") == "prelu"},
    input_shapes=from_data(lambda data, attrs: {"gamma": (data[min(1, len(data) - 1)],)}),
)
def leaky_relu(
    x: jax.Array,
    slope: jax.Array,
    *,
    act_type: str,
    lower_bound: float,
    upper_bound: float,
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array | tuple[jax.Array, jax.Array]:
    """``slope`` is a number, or for prelu the learnt array. rrelu also gives the slopes it used."""
    check_choice("act_type", act_type, _RECTIFIERS)
    slope = cast(slope, check_float(x).dtype)
    if act_type == "gelu":
        return gelu(x)
    if act_type == "selu":
        return jax.nn.selu(x)
    if act_type == "elu":
        return jax.nn.elu(x, slope)
    if act_type == "prelu":
        slope = broadcast_half(_slope_by_channel(slope, x), x.shape)
    elif key is not None:
        slope = cast(
            lower_bound + (upper_bound - lower_bound) * random_bits.uniform(key, x.shape), x.dtype
        )
    elif act_type == "rrelu":
        slope = jnp.full_like(x, (lower_bound + upper_bound) / 2)
    y = jnp.where(x > 0, x, x * slope)
    return (y, slope) if act_type == "rrelu" else y


def _slope_by_channel(slope: jax.Array, x: jax.Array) -> jax.Array:
    """A vector of slopes laid along the channels; any other shape must broadcast as it is."""
    if slope.size == 1:
        return slope.reshape(())
    if slope.ndim == 1 and x.ndim > 1:
        check_channels(x, 1, slope.size)
        return slope.reshape(-1, *[1] * (x.ndim - 2))
    return broadcast_like("gamma", slope, x.shape)
