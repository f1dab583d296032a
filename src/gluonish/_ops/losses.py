"""The losses of ``gluon.loss``, each as one operator so that a training step costs one call."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.registry import Op, op
from gluonish._core.ir.traits import Precision
from gluonish._ops import unary
from gluonish._ops.common import (
    as_float,
    as_indices,
    broadcast_shape,
    cast,
    check_axis,
    positions,
    root_of_squares,
    widened,
)
from gluonish._ops.reshaping import resized

_TINY = 1e-12  # what MXNet adds inside a logarithm or under a quotient


def _loss(name: str) -> Callable[[Callable[..., jax.Array]], Op]:
    """Make an operator of a loss for each element: weigh it, then reduce it to one for each sample.

    The operator takes ``sample_weight`` and ``weight`` after the function's first input.
    ``reduce`` is ``"mean"`` or ``"sum"`` over the axes other than ``batch_axis``, or ``"none"``.
    The loss of half-precision predictions is float32, unless ``keeps_half``, which is 1.9's rule.
    """

    def declare(elementwise: Callable[..., jax.Array]) -> Op:
        @functools.wraps(elementwise)
        def loss(
            pred: jax.Array,
            sample_weight: jax.Array | None,
            weight: jax.Array | None,
            *others: Any,
            batch_axis: int,
            keeps_half: bool,
            reduce: str = "mean",
            **attrs: Any,
        ) -> jax.Array:
            pred = as_float(pred)
            values = weighted(elementwise(widened(pred), *others, **attrs), sample_weight, weight)
            values = per_sample(values, batch_axis=batch_axis, reduce=reduce)
            return cast(values, pred.dtype) if keeps_half else values

        return op(name, precision=Precision.FULL)(loss)

    return declare


def weighted(values: jax.Array, *factors: jax.Array | None) -> jax.Array:
    """Losses times each of the factors that is given."""
    for factor in factors:
        if factor is not None:
            broadcast_shape(values.shape, factor.shape)
            values = values * cast(factor, values.dtype)
    return values


@op("_per_sample", precision=Precision.FULL)
def per_sample(values: jax.Array, *, batch_axis: int, reduce: str) -> jax.Array:
    if reduce == "none" or not values.ndim:
        return values
    batch_axis = check_axis(batch_axis, values.ndim)
    others = tuple(axis for axis in range(values.ndim) if axis != batch_axis)
    if all(values.shape[axis] == 1 for axis in others):
        return values.reshape(values.shape[batch_axis])
    return values.sum(others) if reduce == "sum" else values.mean(others)


def _fitted(label: jax.Array, shape: Shape, pred: jax.Array, fix: str = "") -> jax.Array:
    if label.size != math.prod(shape):
        raise MXNetError(
            "the labels do not match the predictions.",
            expected=f"{math.prod(shape)} of them, for predictions of shape {pred.shape}",
            got=f"shape {label.shape}",
            fix=fix,
        )
    return label.reshape(shape)


def _like(label: jax.Array, pred: jax.Array, fix: str = "") -> jax.Array:
    """``label`` in the shape and dtype of ``pred``."""
    return cast(_fitted(label, pred.shape, pred, fix), pred.dtype)


def _distance(pred: jax.Array, label: jax.Array) -> jax.Array:
    return unary.absolute(pred - _like(label, pred))


@_loss("_l2_loss")
def l2(pred: jax.Array, label: jax.Array) -> jax.Array:
    return jnp.square(pred - _like(label, pred)) / 2


@_loss("_l1_loss")
def l1(pred: jax.Array, label: jax.Array) -> jax.Array:
    return _distance(pred, label)


@_loss("_huber_loss")
def huber(pred: jax.Array, label: jax.Array, rho: jax.Array) -> jax.Array:
    distance, rho = _distance(pred, label), cast(rho, pred.dtype)
    near = jnp.square(pred - _like(label, pred)) / (2 * rho)
    return jnp.where(distance > rho, distance - rho / 2, near)


@_loss("_softmax_cross_entropy_loss")
def softmax_cross_entropy(
    pred: jax.Array, label: jax.Array, *, axis: int, sparse_label: bool, from_logits: bool
) -> jax.Array:
    axis = check_axis(axis, pred.ndim)
    if not sparse_label:
        label = _like(label, pred, fix="for class numbers, pass sparse_label=True")
        log_p = pred if from_logits else jax.nn.log_softmax(pred, axis)
        return -(log_p * label).sum(axis, keepdims=True)
    shape = resized(pred.shape, axis, 1)
    label = _fitted(label, shape, pred, fix="for one-hot labels, pass sparse_label=False")
    label = jnp.clip(as_indices(label, pred.shape[axis]), 0, pred.shape[axis] - 1)
    # A mask, because the gradient of a gather is a scatter, which XLA cannot fuse.
    is_label = positions(pred.shape, axis) == label
    if from_logits:
        return -jnp.where(is_label, pred, 0).sum(axis, keepdims=True)
    shifted = pred - jax.lax.stop_gradient(pred).max(axis, keepdims=True)
    chosen = jnp.where(is_label, shifted, 0).sum(axis, keepdims=True)
    return jnp.log(jnp.exp(shifted).sum(axis, keepdims=True)) - chosen


@_loss("_sigmoid_cross_entropy_loss")
def sigmoid_cross_entropy(
    pred: jax.Array, label: jax.Array, pos_weight: jax.Array | None, *, from_sigmoid: bool
) -> jax.Array:
    label = _like(label, pred)
    if from_sigmoid:
        # Written so that XLA cannot fold the two constants into one, which would lose the small one.
        if_true, if_false = -jnp.log(pred + _TINY), -jnp.log(jnp.abs(1 - pred) + _TINY)
    else:
        if_true, if_false = jax.nn.softplus(-pred), jax.nn.softplus(pred)
    if pos_weight is not None:
        broadcast_shape(pred.shape, pos_weight.shape)
        if_true = if_true * cast(pos_weight, pred.dtype)
    return label * if_true + (1 - label) * if_false


def _divergence(log_p: jax.Array, label: jax.Array) -> jax.Array:
    return label * (jnp.log(label + _TINY) - log_p)


@_loss("_kl_div_loss")
def kl_div(pred: jax.Array, label: jax.Array, *, axis: int, from_logits: bool) -> jax.Array:
    broadcast_shape(pred.shape, label.shape)
    log_p = pred if from_logits else jax.nn.log_softmax(pred, check_axis(axis, pred.ndim))
    return _divergence(log_p, cast(label, pred.dtype))


@_loss("_hinge_loss")
def hinge(pred: jax.Array, label: jax.Array, margin: jax.Array, *, squared: bool) -> jax.Array:
    shortfall = unary.relu(cast(margin, pred.dtype) - pred * _like(label, pred))
    return jnp.square(shortfall) if squared else shortfall


@_loss("_logistic_loss")
def logistic(pred: jax.Array, label: jax.Array, *, signed: bool) -> jax.Array:
    label = (_like(label, pred) + 1) / 2 if signed else _like(label, pred)
    return label * jax.nn.softplus(-pred) + (1 - label) * jax.nn.softplus(pred)


@_loss("_triplet_loss")
def triplet(
    pred: jax.Array, positive: jax.Array, negative: jax.Array, margin: jax.Array, *, axis: int
) -> jax.Array:
    gap = jnp.square(_like(positive, pred) - pred) - jnp.square(_like(negative, pred) - pred)
    return unary.relu(per_sample(gap, batch_axis=axis, reduce="sum") + cast(margin, pred.dtype))


@_loss("_poisson_nll_loss")
def poisson_nll(
    pred: jax.Array, target: jax.Array, epsilon: jax.Array, *, from_logits: bool, compute_full: bool
) -> jax.Array:
    target = _like(target, pred)
    if from_logits:
        values = jnp.exp(pred) - target * pred
    else:
        values = pred - target * jnp.log(pred + cast(epsilon, pred.dtype))
    if not compute_full:
        return values
    count = jnp.where(target > 1, target, 1)
    stirling = count * jnp.log(count) - count + jnp.log(2 * math.pi * count) / 2
    return values + jnp.where(target > 1, stirling, 0)


def _length(x: jax.Array) -> jax.Array:
    """The Euclidean norm along the last axis, with gradient 0 at a zero vector."""
    return root_of_squares(jnp.square(x).sum(-1))


def cosine(a: jax.Array, b: jax.Array, floor: Any = _TINY) -> jax.Array:
    """The cosine of the angle between vectors along the last axis."""
    return (a * b).sum(-1) / jnp.maximum(_length(a) * _length(b), floor)


@_loss("_cosine_embedding_loss")
def cosine_embedding(
    a: jax.Array, b: jax.Array, label: jax.Array, margin: jax.Array, *, signed: bool
) -> jax.Array:
    """A label other than 1 counts as -1; with ``signed``, 1.9's rule, one that is neither gives 0."""
    b = cast(b, a.dtype)
    similarity = cosine(_like(a, b), b).reshape(-1, 1)
    label = _fitted(label, similarity.shape, a)
    apart = unary.relu(similarity - cast(margin, a.dtype))
    apart = jnp.where(label == -1, apart, 0) if signed else apart
    return jnp.where(label == 1, 1 - similarity, apart)


@_loss("_sdml_loss")
def smoothed_metric(a: jax.Array, b: jax.Array, smoothing: jax.Array) -> jax.Array:
    if a.ndim != 2 or a.shape != b.shape or a.shape[0] == 1:
        raise MXNetError(
            "bad pairs.",
            expected="two arrays of one shape (pairs, features), with at least two pairs",
            got=f"shapes {a.shape} and {b.shape}",
        )
    pairs, smoothing = a.shape[0], cast(smoothing, a.dtype)
    distances = jnp.square(a[:, None] - cast(b, a.dtype)[None]).sum(-1)
    others = smoothing / cast(jnp.asarray(pairs - 1), a.dtype)
    label = jnp.where(jnp.eye(pairs, dtype=bool), 1 - smoothing, others)
    return _divergence(jax.nn.log_softmax(-distances, 1), label)
