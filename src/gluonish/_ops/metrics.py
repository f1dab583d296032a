"""The statistics that metrics keep. Each operator adds one batch to a vector of running totals."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.errors import MXNetValueError
from gluonish._core.registry import Op, op
from gluonish._ops.common import as_indices, cast, check_axis


def _tally(name: str) -> Callable[[Callable[..., Sequence[Any]]], Op]:
    """Make an operator that adds a function's results, laid end to end, to its first input."""

    def declare(statistics: Callable[..., Sequence[Any]]) -> Op:
        @functools.wraps(statistics)
        def add(totals: jax.Array, *inputs: Any, **attrs: Any) -> jax.Array:
            parts = [_double(jnp.asarray(x)).reshape(-1) for x in statistics(*inputs, **attrs)]
            return totals + jnp.concatenate(parts)

        return op(name)(add)

    return declare


def _double(x: jax.Array) -> jax.Array:
    return cast(x, np.float64)


def _count(mask: jax.Array, axis: int | None = None) -> jax.Array:
    return _double(mask).sum(axis)


def _paired(label: jax.Array, values: jax.Array, pred: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Labels and what was predicted for them, both flat."""
    if label.size != values.size:
        raise MXNetValueError(
            "the labels do not match the predictions.",
            expected=f"{values.size} of them, for predictions of shape {pred.shape}",
            got=f"shape {label.shape}",
            fix="call update(labels, preds), with the labels first",
        )
    return label.reshape(-1), values.reshape(-1)


def _best(scores: jax.Array, axis: int) -> jax.Array:
    return jax.lax.argmax(scores, check_axis(axis, scores.ndim), np.int32)


@_tally("_accuracy")
def accuracy(label: jax.Array, pred: jax.Array, *, axis: int) -> Sequence[Any]:
    classes = as_indices(pred) if pred.shape == label.shape else _best(pred, axis)
    label, classes = _paired(as_indices(label), classes, pred)
    return _count(label == classes), label.size
