"""Softmax and its kin."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, check_choice
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.registry import op
from gluonish._core.ir.rounding import rounded
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import (
    as_indices,
    cast,
    check_axis,
    is_number,
    positions,
    widened,
)
from gluonish._ops.nn.checks import broadcast_like, check_float, check_shape
from gluonish._ops.partial_shapes import from_data


def as_mask(mask: jax.Array | None, shape: tuple[int, ...]) -> jax.Array:
    """Where ``mask`` is true or nonzero, broadcast to ``shape``."""
    if mask is None:
        raise MXNetTypeError("the mask is missing.", fix="use softmax where there is none")
    return broadcast_like("mask", mask != 0, shape)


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
    if not x.ndim:  # one element
        return normalize_scores(x[None], mask, temperature, axis, dtype, log=log)[0]
    dtype = check_float(x).dtype if dtype is None else dtype
    if not is_float(dtype):
        raise MXNetError("bad dtype.", expected="a floating-point type", got=dtype)
    scores = widened(cast(x, jnp.promote_types(x.dtype, dtype)))
    if temperature is not None:
        scores = rounded(scores / cast(temperature, scores.dtype))  # or less its maximum is not 0
    function, axis = jax.nn.log_softmax if log else jax.nn.softmax, check_axis(axis, x.ndim)
    if mask is None:
        return cast(function(scores, axis), dtype)
    # A finite filler keeps a row that is masked throughout, and its gradient, free of NaN.
    kept = function(jnp.where(mask, scores, jnp.finfo(scores.dtype).min), axis)
    return cast(jnp.where(mask, kept, -np.inf if log else 0), dtype)


def within(length: jax.Array | None, x: jax.Array, axis: int) -> jax.Array | None:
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
    limit = jnp.expand_dims(as_indices(length, x.shape[axis]).reshape(rows), axis)
    return positions(x.shape, axis) < limit


@op("softmax", precision=Precision.FULL, indices=(1,), same_shape=(0,))
def softmax(
    x: jax.Array,
    length: jax.Array | None = None,
    temperature: jax.Array | None = None,
    *,
    axis: int = -1,
    dtype: DTypeLike = None,
) -> jax.Array:
    return normalize_scores(x, within(length, x, axis), temperature, axis, dtype)


@op("log_softmax", precision=Precision.FULL, indices=(1,), same_shape=(0,))
def log_softmax(
    x: jax.Array,
    length: jax.Array | None = None,
    temperature: jax.Array | None = None,
    *,
    axis: int = -1,
    dtype: DTypeLike = None,
) -> jax.Array:
    return normalize_scores(x, within(length, x, axis), temperature, axis, dtype, log=True)


@op("softmin", precision=Precision.FULL, same_shape=(0,))
def softmin(x: jax.Array, *others: jax.Array | None, **attrs: Any) -> jax.Array:
    return softmax(-check_float(x), *others, **attrs)


@op("masked_softmax", precision=Precision.FULL)
def masked_softmax(
    x: jax.Array, mask: jax.Array, temperature: jax.Array | None = None, *, axis: int = -1
) -> jax.Array:
    return normalize_scores(x, as_mask(mask, x.shape), temperature, axis)


@op("masked_log_softmax", precision=Precision.FULL)
def masked_log_softmax(
    x: jax.Array, mask: jax.Array, temperature: jax.Array | None = None, *, axis: int = -1
) -> jax.Array:
    return normalize_scores(x, as_mask(mask, x.shape), temperature, axis, log=True)


@op("SoftmaxActivation", precision=Precision.FULL, same_shape=(0,))
def softmax_activation(x: jax.Array, *, mode: str) -> jax.Array:
    return softmax(
        x, axis=1 if check_choice("mode", mode, ("instance", "channel")) == "channel" else -1
    )


@op(
    "softmax_cross_entropy",
    precision=Precision.FULL,
    input_shapes=from_data(lambda data, attrs: {"label": data[:1]}),
)
def softmax_cross_entropy(x: jax.Array, label: jax.Array) -> jax.Array:
    if x.ndim != 2:
        raise MXNetError("bad data.", expected="shape (batch, classes)", got=f"shape {x.shape}")
    check_shape("label", label, x.shape[:1])
    picked = jnp.take_along_axis(
        log_softmax(widened(x)), as_indices(label, *x.shape)[:, None], 1, mode="clip"
    )
    return cast(total_surprise(picked), x.dtype)


def total_surprise(picked: jax.Array) -> jax.Array:
    """Minus the sum of a column of log-probabilities."""
    # MXNet reports no probability below 1e-8, but its gradient knows of no such floor.
    excess = jax.lax.stop_gradient(jnp.minimum(picked - float(np.log(1e-8)), 0))
    return (excess - picked).sum(0)
