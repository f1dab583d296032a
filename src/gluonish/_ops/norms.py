"""Vector and matrix norms, and condition numbers."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError, check_choice
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision
from gluonish._ops import reductions, solving, unary
from gluonish._ops.common import (
    Axes,
    as_float,
    cast,
    check_axes,
    nonzero_or_one,
    root_of_squares,
    widened,
)
from gluonish._ops.decompositions import singular_values
from gluonish._ops.matrices import check_matrices, matrix_op, require_no_nan

Order = float | str | None
_MATRIX_ORDERS = (None, "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
_BY_SINGULAR_VALUES = ("nuc", 2, -2)
_SPELT = {"inf": math.inf, "-inf": -math.inf}


def _extreme(x: jax.Array, axes: Axes, sign: float) -> jax.Array:
    return (reductions.max if sign > 0 else reductions.min)(x, axis=axes)


def _vector_norm(x: jax.Array, ord: Order, axes: tuple[int, ...]) -> jax.Array:
    ord = 2 if ord in (None, "fro") else ord
    if not isinstance(ord, int | float):
        raise MXNetValueError(
            "vectors have no such norm.", expected="a number, 'inf' or '-inf'", got=repr(ord)
        )
    if ord == 0:
        return (x != 0).sum(axes, x.dtype)
    size = unary.absolute(x)
    if math.isinf(ord):
        return _extreme(size, axes, ord)
    if ord == 1:
        return size.sum(axes)
    # Powers overflow and underflow long before the norm does, so work relative to an extreme.
    fixed = jax.lax.stop_gradient(size)
    unit = fixed.max(axes, initial=0) if ord > 0 else fixed.min(axes, initial=np.inf)
    unit = jnp.where(jnp.isfinite(unit), nonzero_or_one(unit), 1)
    if ord == 2:
        return unit * root_of_squares(jnp.square(x / jnp.expand_dims(unit, axes)).sum(axes))
    total = ((size / jnp.expand_dims(unit, axes)) ** ord).sum(axes)
    if ord < 0:
        return unit * total ** (1 / ord)
    return jnp.where(total == 0, 0, unit * nonzero_or_one(total) ** (1 / ord))


def _matrix_norm(x: jax.Array, ord: Order, axes: tuple[int, ...] = (-2, -1)) -> jax.Array:
    check_choice("matrix norm", ord, _MATRIX_ORDERS)
    x = jnp.moveaxis(x, axes, (-2, -1))
    if ord == "nuc":
        return singular_values(x).sum(-1)
    if ord is None or isinstance(ord, str):
        return _vector_norm(x, 2, (x.ndim - 2, x.ndim - 1))
    if abs(ord) == 2:
        return _extreme(singular_values(x), -1, ord)
    return _extreme(unary.absolute(x).sum(-2 if abs(ord) == 1 else -1), -1, ord)


@op("_npi_norm", precision=Precision.FULL)
def norm(
    x: jax.Array,
    *,
    ord: Order = None,
    axis: Axes = None,
    keepdims: bool = False,
    flatten: bool = False,
    refuses_nan: bool = False,
) -> jax.Array:
    """A norm over one axis or two; with ``flatten``, any number of axes hold one vector."""
    x = as_float(x)
    if axis is None and not (flatten or ord is None or ord in _SPELT):
        axis = range(x.ndim)[-2:]
    elif axis is None:
        flatten = True
    axes, ord = check_axes(axis, x.ndim), _SPELT.get(ord, ord)  # type: ignore[arg-type]
    if flatten or len(axes) < 2:
        result = _vector_norm(widened(x), ord, axes)
    elif len(axes) == 2:
        if refuses_nan and ord in _BY_SINGULAR_VALUES:
            require_no_nan(x)
        result = _matrix_norm(widened(x), ord, axes)
    else:
        raise MXNetValueError(
            "too many axes for a norm.", expected="1 or 2", got=axis, fix="use vector_norm"
        )
    return cast(jnp.expand_dims(result, axes) if keepdims else result, x.dtype)


@matrix_op("_npi_cond")
def cond(x: jax.Array, *, p: Order = None) -> jax.Array:
    if p is None or p in _BY_SINGULAR_VALUES:
        require_no_nan(x)
    if p in (None, 2, -2):
        s = singular_values(x)
        largest, smallest = _extreme(s, -1, 1), _extreme(s, -1, -1)
        result = smallest / largest if p == -2 else largest / smallest
    else:
        p = _SPELT.get(p, p)  # type: ignore[arg-type]
        check_matrices(x, square=True)
        result = _matrix_norm(x, p) * _matrix_norm(solving.inverse_or_nan(x), p)
    is_singular = jnp.isnan(result) & ~jnp.isnan(x).any((-2, -1))
    return jnp.where(is_singular, np.inf, result)
