"""Operators over all of a step's gradients: their norm, their finiteness and their scale."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array

from gluonish._core.ir.array_type import ArrayType, array_type
from gluonish._core.ir.registry import Attrs, op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import as_float, cast, widened


@op(
    "_scale_arrays",
    writes=lambda attrs: range(1, 1 + attrs["count"]),
    infer=lambda inputs, attrs: inputs[1:] if inputs[0].size == 1 else None,
    fixed_shapes=True,
    precision=Precision.UNCHANGED,
)
def scale(factor: Array, *arrays: Array, count: int, divide: bool) -> list[Array]:
    def scaled(x: Array) -> Array:
        by = cast(factor.reshape(()), x.dtype)
        return x / by if divide else x * by

    return [cast(scaled(widened(x)), x.dtype) for x in arrays]


@op("_choose_array", fixed_shapes=True, precision=Precision.UNCHANGED)
def choose(first: Array, a: Array, b: Array) -> Array:
    return jnp.where(first.reshape(()) != 0, a, b)


def _type_of_sum(inputs: Sequence[ArrayType], attrs: Attrs) -> list[ArrayType]:
    is_double = any(x.dtype == np.float64 for x in inputs)
    return [array_type((1,), np.dtype(np.float64 if is_double else np.float32), inputs[0].device)]


@op("_sum_of_squares", fixed_shapes=True, precision=Precision.UNCHANGED, infer=_type_of_sum)
def sum_of_squares(*arrays: Array) -> Array:
    totals = [jnp.sum(jnp.square(widened(as_float(x)))) for x in arrays]
    return functools.reduce(jnp.add, totals).reshape(1)


@op("_clipping_factor", fixed_shapes=True, precision=Precision.UNCHANGED)
def clipping_factor(max_norm: Array, *squares: Array) -> tuple[Array, Array]:
    """The norm, and what brings it down to ``max_norm``."""
    norm = jnp.sqrt(functools.reduce(jnp.add, squares))
    return norm, jnp.minimum(cast(max_norm, norm.dtype) / (norm + 1e-8), 1)


@op(
    "_all_finite",
    fixed_shapes=True,
    precision=Precision.UNCHANGED,
    infer=lambda inputs, attrs: [array_type((), np.dtype(bool), inputs[0].device)],
)
def all_finite(*arrays: Array) -> Array:
    return functools.reduce(jnp.logical_and, [jnp.all(jnp.isfinite(x)) for x in arrays])


@op(
    "_adjust_loss_scale",
    writes=lambda attrs: (0, 1),
    fixed_shapes=True,
    precision=Precision.UNCHANGED,
)
def adjust_loss_scale(
    factor: Array,
    streak: Array,
    *verdicts: Array,
    window: int,
    limits: tuple[float, float],
    is_applied: bool,
) -> tuple[Array, ...]:
    """The gradients' factor and whether all verdicts are true; then the next factor and streak."""
    is_finite = functools.reduce(jnp.logical_and, verdicts)
    streak = jnp.where(is_finite, streak + 1, 0)
    grows = streak >= window
    moved = jnp.where(is_finite, jnp.where(grows, factor * 2, factor), factor / 2)
    carried = factor if is_applied else jnp.ones_like(factor)
    return carried, is_finite, jnp.clip(moved, *limits), jnp.where(grows, 0, streak)


@op("_scale_loss", precision=Precision.UNCHANGED)
def scale_loss(loss: Array, factor: Array) -> Array:
    loss = widened(loss)
    return loss * cast(factor, loss.dtype)
