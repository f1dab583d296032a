"""Integers that stand for the real numbers of a range.

A range is two arrays of one float each. Zero stands for zero, and an integer type's ``levels`` for the
larger magnitude of the two. A *scale* is the number of integer steps in a real unit.
"""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops.common import quotient

INT8, UINT8, INT32, FLOAT32 = map(np.dtype, ("int8", "uint8", "int32", "float32"))
# MXNet's older operators drop the half.
LEVELS = {INT8: 127.5, UINT8: 255.5, INT32: 2.0**31}
# So that an array of zeros has a finite scale, also when multiplied by that of a filter of zeros.
LEAST_RANGE, LEAST_FILTER = 1e-19, 1e-12


def bounds(dtype: np.dtype) -> tuple[float, float]:
    """The least and the largest float32 that an integer type holds."""
    limits = np.iinfo(dtype)
    return float(limits.min), min(float(limits.max), 2.0**31 - 128)


def as_type(x: jax.Array, dtype: np.dtype) -> jax.Array:
    """Floats in ``dtype``. Integers are the nearest that it holds, ties even, and NaN is the least."""
    if dtype.kind == "f":
        return x.astype(dtype)
    x, (least, most) = x.astype(FLOAT32), bounds(dtype)
    return jnp.round(jnp.minimum(jnp.where(x > least, x, least), most)).astype(dtype)


def _magnitude(low: jax.Array, high: jax.Array) -> jax.Array:
    if low.size != 1 or high.size != 1:
        got = f"shapes {low.shape} and {high.shape}"
        raise MXNetError("bad range.", expected="two arrays of one number each", got=got)
    larger = jnp.maximum(jnp.abs(low.reshape(1)), jnp.abs(high.reshape(1)))
    return jnp.maximum(larger.astype(FLOAT32), LEAST_RANGE)


@op("_range_factor", precision=Precision.UNCHANGED, prepacks=True, fixed_shapes=True)
def factor(*ends: jax.Array, source: float | None, target: float | None) -> jax.Array:
    """What turns the numbers of one range into those of another, given the ends of each.

    ``source`` and ``target`` are their levels. None stands for real numbers, which have no ends.
    """
    if target is None:
        return quotient(_magnitude(*ends), np.float32(source))
    scale = quotient(np.float32(target), _magnitude(*ends[-2:]))
    if source is None:
        return scale
    return quotient(scale, quotient(np.float32(source), _magnitude(*ends[:2])))


@op("_range_union", precision=Precision.UNCHANGED, prepacks=True)
def union(*ends: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The least range that holds zero and all these ends."""
    joined = jnp.concatenate([jnp.zeros(1, FLOAT32), *(end.reshape(-1) for end in ends)])
    return joined.min(keepdims=True), joined.max(keepdims=True)


@op("_rescale", precision=Precision.UNCHANGED)
def rescale(x: jax.Array, by: Any, *, dtype: np.dtype) -> jax.Array:
    """``x`` times the one number of ``by``, if that is not None, in ``dtype``."""
    x = x.astype(FLOAT32)
    return as_type(x if by is None else x * by.reshape(()), dtype)


@op("_quantize_rows", precision=Precision.FULL)
def quantize_rows(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each row in int8, and the number that 1 stands for there. That is NaN if the row has any."""
    largest = jnp.maximum(jnp.abs(x.astype(FLOAT32)).max(-1, keepdims=True), LEAST_RANGE)
    return as_type(x * quotient(np.float32(127), largest), INT8), largest * np.float32(1 / 127)


@op("_range_of", precision=Precision.UNCHANGED)
def range_of(x: jax.Array, unit: Any, *, is_symmetric: bool) -> tuple[jax.Array, jax.Array]:
    """The range that holds ``x``, of which 1 stands for ``unit`` if that is not None."""
    x = jax.lax.stop_gradient(x)
    low, high = (end.astype(FLOAT32).reshape(1) for end in (x.min(), x.max()))
    if unit is not None:
        low, high = low * unit, high * unit
    return (-jnp.maximum(-low, high), jnp.maximum(-low, high)) if is_symmetric else (low, high)
