"""Activations, the softmax family and dropout."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core import random_bits
from gluonish._core.array_type import DTypeLike, is_float
from gluonish._core.errors import MXNetError, MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.registry import Attrs, op
from gluonish._ops.common import (
    as_indices,
    broadcasts_to,
    cast,
    check_axes,
    check_axis,
    is_number,
    positions,
    widened,
)
from gluonish._ops.nn.checks import check_channels, check_float, check_shape

ACTIVATIONS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "relu": jax.nn.relu,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "softrelu": jax.nn.softplus,
    "softsign": jax.nn.soft_sign,
    "log_sigmoid": jax.nn.log_sigmoid,
    "mish": jax.nn.mish,
}
_RECTIFIERS = ("leaky", "prelu", "rrelu", "elu", "selu", "gelu")


@op("Activation")
def activation(x: jax.Array, *, act_type: str) -> jax.Array:
    return ACTIVATIONS[check_choice("activation", act_type, ACTIVATIONS)](check_float(x))


def _draws_slopes(attrs: Attrs) -> int:
    return int(attrs["act_type"] == "rrelu" and attrs["training"])


@op("LeakyReLU", modal=True, draws=_draws_slopes)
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
        wide = widened(x)
        return cast(0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5)), x.dtype)
    if act_type == "selu":
        return jax.nn.selu(x)
    if act_type == "elu":
        return jax.nn.elu(x, slope)
    if act_type == "prelu":
        slope = _slope_by_channel(slope, x)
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
    return _broadcast_like("gamma", slope, x.shape)


def _broadcast_like(name: str, operand: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """``operand`` broadcast to ``shape``, which it may not enlarge."""
    if not broadcasts_to(operand.shape, shape):
        expected = f"a shape that broadcasts to {shape}"
        raise MXNetError(f"bad {name}.", expected=expected, got=f"shape {operand.shape}")
    return jnp.broadcast_to(operand, shape)


def as_mask(mask: jax.Array | None, shape: tuple[int, ...]) -> jax.Array:
    """Where ``mask`` is true or nonzero, broadcast to ``shape``."""
    if mask is None:
        raise MXNetTypeError("the mask is missing.", fix="use softmax where there is none")
    return _broadcast_like("mask", mask != 0, shape)


def normalize_scores(
    x: jax.Array,
    mask: jax.Array | None,
    temperature: jax.Array | None,
    axis: int,
    dtype: DTypeLike = None,
    *,
    log: bool = False,
) -> jax.Array:
    """The softmax, or its logarithm, of the elements that ``mask`` keeps; the rest count as 0."""
    dtype = check_float(x).dtype if dtype is None else dtype
    if not is_float(dtype):
        raise MXNetError("bad dtype.", expected="a floating-point type", got=dtype)
    scores = widened(cast(x, jnp.promote_types(x.dtype, dtype)))
    if temperature is not None:
        scores /= cast(temperature, scores.dtype)
    function, axis = jax.nn.log_softmax if log else jax.nn.softmax, check_axis(axis, x.ndim)
    if mask is None:
        return cast(function(scores, axis), dtype)
    # A finite filler keeps a row that is masked throughout, and its gradient, free of NaN.
    kept = function(jnp.where(mask, scores, jnp.finfo(scores.dtype).min), axis)
    return cast(jnp.where(mask, kept, -np.inf if log else 0), dtype)


def _within(length: jax.Array | None, x: jax.Array, axis: int) -> jax.Array | None:
    """Whether each element of ``x`` comes before the length of its row along ``axis``."""
    if length is None:
        return None
    if is_number(length):
        raise MXNetTypeError(
            "length must be an array.", got="a number", fix="if that is the axis, write axis="
        )
    axis = check_axis(axis, x.ndim)
    rows = x.shape[:axis] + x.shape[axis + 1 :]
    if rows or length.size != 1:
        check_shape("length", length, rows)
    limit = jnp.expand_dims(as_indices(length).reshape(rows), axis)
    return positions(x.shape, axis) < limit


@op("softmax")
def softmax(
    x: jax.Array,
    length: jax.Array | None = None,
    temperature: jax.Array | None = None,
    *,
    axis: int = -1,
    dtype: DTypeLike = None,
) -> jax.Array:
    return normalize_scores(x, _within(length, x, axis), temperature, axis, dtype)


@op("log_softmax")
def log_softmax(
    x: jax.Array,
    length: jax.Array | None = None,
    temperature: jax.Array | None = None,
    *,
    axis: int = -1,
    dtype: DTypeLike = None,
) -> jax.Array:
    return normalize_scores(x, _within(length, x, axis), temperature, axis, dtype, log=True)


@op("softmin")
def softmin(x: jax.Array, *others: jax.Array | None, **attrs: Any) -> jax.Array:
    return softmax(-check_float(x), *others, **attrs)


@op("masked_softmax")
def masked_softmax(
    x: jax.Array, mask: jax.Array, temperature: jax.Array | None = None, *, axis: int = -1
) -> jax.Array:
    return normalize_scores(x, as_mask(mask, x.shape), temperature, axis)


@op("masked_log_softmax")
def masked_log_softmax(
    x: jax.Array, mask: jax.Array, temperature: jax.Array | None = None, *, axis: int = -1
) -> jax.Array:
    return normalize_scores(x, as_mask(mask, x.shape), temperature, axis, log=True)


@op("SoftmaxActivation")
def softmax_activation(x: jax.Array, *, mode: str) -> jax.Array:
    return softmax(
        x, axis=1 if check_choice("mode", mode, ("instance", "channel")) == "channel" else -1
    )


@op("softmax_cross_entropy")
def softmax_cross_entropy(x: jax.Array, label: jax.Array) -> jax.Array:
    if x.ndim != 2:
        raise MXNetError("bad data.", expected="shape (batch, classes)", got=f"shape {x.shape}")
    check_shape("label", label, x.shape[:1])
    picked = jnp.take_along_axis(
        log_softmax(widened(x)), as_indices(label)[:, None], 1, mode="clip"
    )
    # MXNet reports no probability below 1e-8, but its gradient knows of no such floor.
    excess = jax.lax.stop_gradient(jnp.minimum(picked - float(np.log(1e-8)), 0))
    return cast((excess - picked).sum(0), x.dtype)


def check_rate(rate: float) -> float:
    """Return a dropout rate if it is a probability."""
    if not isinstance(rate, int | float | np.number) or not 0 <= rate <= 1:
        raise MXNetValueError("bad dropout rate.", expected="a number from 0 to 1", got=repr(rate))
    return rate


def drop(x: jax.Array, rate: float, key: jax.Array, shared: Sequence[int] = ()) -> jax.Array:
    """Zero elements at ``rate`` and scale up the rest, with one mask along the ``shared`` axes."""
    shape = tuple(1 if axis in shared else size for axis, size in enumerate(x.shape))
    kept = random_bits.uniform(key, shape) >= rate
    return jnp.where(kept, x * (1 / (1 - rate) if rate < 1 else 0), 0)


def _drops(attrs: Attrs) -> int:
    return int(check_rate(attrs["p"]) > 0 and (attrs["training"] or attrs["mode"] == "always"))


@op("Dropout", modal=True, draws=_drops)
def dropout(
    x: jax.Array,
    *,
    p: float,
    mode: str,
    axes: Sequence[int],
    training: bool,
    key: jax.Array | None = None,
) -> jax.Array:
    check_choice("mode", mode, ("training", "always"))
    shared = check_axes(axes, x.ndim)
    return x if key is None else drop(check_float(x), p, key, shared)
