"""Softmax and cross-entropy on their kernels."""

from __future__ import annotations

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.registry import Op
from gluonish._kernels.sequences import softmaxes as kernels
from gluonish._ops import losses
from gluonish._ops.common import as_indices, cast
from gluonish._ops.nn import softmaxes
from gluonish._ops.reshaping import resized
from gluonish._passes.tuned.operands import as_readable


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def _softmax(x: Array, mask: Any, temperature: Any, axis: int, log: bool) -> Array:
    return kernels.softmax(x, mask, temperature, axis, log)


def _softmax_forward(x: Array, mask: Any, temperature: Any, axis: int, log: bool) -> Any:
    y = kernels.softmax(x, mask, temperature, axis, log)
    return y, (y, mask, temperature)


def _softmax_backward(axis: int, log: bool, saved: tuple[Any, Any, Any], dy: Array) -> Any:
    return kernels.softmax_gradient(dy, *saved, axis, log), None, None


_softmax.defvjp(_softmax_forward, _softmax_backward)


def _softmax_on_cpu(
    x: Array, limit: Any, temperature: Any, *, axis: int, log: bool, is_mask: bool
) -> Array:
    """``limit`` is a mask, or else the lines' lengths or None."""
    mask = softmaxes.as_mask(limit, x.shape) if is_mask else softmaxes.within(limit, x, axis)
    temperature = None if temperature is None else cast(temperature, np.float32)
    return _softmax(x, mask, temperature, axis, log)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _cross_entropy(x: Array, labels: Array, axis: int) -> Array:
    return kernels.cross_entropy(x, labels, axis)[0]


def _cross_entropy_forward(x: Array, labels: Array, axis: int) -> Any:
    y, saved = kernels.cross_entropy(x, labels, axis)
    return y, (x, labels, saved)


def _cross_entropy_backward(axis: int, saved: tuple[Any, Any, Any], dy: Array) -> Any:
    return kernels.cross_entropy_gradient(dy, *saved, axis), None


_cross_entropy.defvjp(_cross_entropy_forward, _cross_entropy_backward)


def _losses(x: Array, labels: Array, axis: int) -> Array:
    axis %= x.ndim
    return _cross_entropy(x, as_readable(labels).reshape(resized(x.shape, axis, 1)), axis)


def _loss(x: Array, *rest: Any, axis: int, batch_axis: int, reduce: str) -> Array:
    *factors, labels = rest
    values = losses.weighted(_losses(x, labels, axis), *factors)
    return losses.per_sample(values, batch_axis=batch_axis, reduce=reduce)


def _picked(x: Array, labels: Array, *, axis: int, shape: tuple[int, ...]) -> Array:
    return -_losses(x, labels, axis).reshape(shape)


def _total(x: Array, labels: Array) -> Array:
    labels = as_indices(labels)
    labels = jnp.where(labels < 0, labels + x.shape[1], labels)
    return softmaxes.total_surprise(-_losses(x, labels, 1))


SOFTMAX = Op("_softmax_on_cpu", _softmax_on_cpu)
CROSS_ENTROPY_LOSS = Op("_cross_entropy_loss_on_cpu", _loss)
PICKED_LOG_SOFTMAX = Op("_picked_log_softmax_on_cpu", _picked)
TOTAL_CROSS_ENTROPY = Op("_total_cross_entropy_on_cpu", _total)
