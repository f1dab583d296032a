"""Linear systems, inverses, determinants and least squares."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetValueError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import Precision, numbered_outputs
from gluonish._ops.common import broadcast_shape, cast, check_axes, nonzero_or_one
from gluonish._ops.decompositions import singular_values
from gluonish._ops.matrices import (
    LinAlgError,
    check_matrices,
    matrix_op,
    nan_if_failed,
    require_finite,
    require_no_nan,
    require_pivots,
    symmetric,
)


def _require_invertible(a: jax.Array) -> None:
    require_pivots(lambda: jax.lax.linalg.lu(jax.lax.stop_gradient(a))[0])


def inverse_or_nan(a: jax.Array) -> jax.Array:
    """The inverse, or NaN for a singular matrix."""
    return nan_if_failed(jnp.linalg.inv(a))


@matrix_op("_linalg_inverse", square=True)
def inverse(a: jax.Array) -> jax.Array:
    _require_invertible(a)
    return inverse_or_nan(a)


@matrix_op("_linalg_det", square=True, outputs=numbered_outputs(1))
def det(a: jax.Array, *, at_least_1d: bool = False) -> jax.Array:
    result = jnp.linalg.det(a) if a.shape[-1] != 0 else jnp.ones(a.shape[:-2], a.dtype)
    return jnp.atleast_1d(result) if at_least_1d else result


@matrix_op("_linalg_slogdet", square=True, outputs=numbered_outputs(2))
def slogdet(a: jax.Array, *, at_least_1d: bool = False) -> tuple[jax.Array, ...]:
    return tuple(jnp.atleast_1d(x) if at_least_1d else x for x in jnp.linalg.slogdet(a))


@matrix_op("_npi_solve", square=True, arrays=2)
def solve(a: jax.Array, b: jax.Array) -> jax.Array:
    are_vectors = b.ndim == 1 or b.shape == a.shape[:-1]
    columns = b[..., None] if are_vectors else b
    if columns.shape[-2:-1] != a.shape[-1:]:
        raise LinAlgError(
            "the right-hand side does not fit.",
            expected=f"shape {a.shape[:-1]}, or that with an axis of columns after it",
            got=f"shape {b.shape}",
        )
    broadcast_shape(a.shape[:-2], columns.shape[:-2])
    _require_invertible(a)
    x = nan_if_failed(jnp.linalg.solve(a, columns))
    return x[..., 0] if are_vectors else x


def _as_square(a: jax.Array, row_axes: int) -> jax.Array:
    rows, columns = math.prod(a.shape[:row_axes]), math.prod(a.shape[row_axes:])
    if rows != columns:
        raise LinAlgError(
            "the tensor does not flatten to a square matrix.",
            expected=f"as many elements in the first {row_axes} axes as in the rest",
            got=f"shape {a.shape}",
        )
    return a.reshape(rows, columns)


@op("_npi_tensorinv", fixed_shapes=True, precision=Precision.FULL)
def tensorinv(a: jax.Array, *, ind: int = 2, refuses_nan: bool = False) -> jax.Array:
    if ind <= 0:
        raise MXNetValueError("bad ind.", expected="1 or more", got=ind)
    return inverse(_as_square(a, ind), refuses_nan=refuses_nan).reshape(
        a.shape[ind:] + a.shape[:ind]
    )


@op("_npi_tensorsolve", fixed_shapes=True, precision=Precision.FULL)
def tensorsolve(
    a: jax.Array, b: jax.Array, *, a_axes: Sequence[int] = (), refuses_nan: bool = False
) -> jax.Array:
    a = jnp.moveaxis(a, check_axes(a_axes, a.ndim), range(-len(a_axes), 0))
    x = solve(_as_square(a, b.ndim), b.ravel(), refuses_nan=refuses_nan)
    return x.reshape(a.shape[b.ndim - a.ndim :])


@op("_npi_matrix_power", precision=Precision.FULL)
def matrix_power(a: jax.Array, *, n: int) -> jax.Array:
    check_matrices(a, square=True)
    return jnp.linalg.matrix_power(inverse(a) if n < 0 else a, abs(n))


def _usual_tolerance(a: jax.Array) -> jax.Array:
    """The share of the largest singular value that rounding could give to one that is really 0."""
    return jnp.asarray(jax.core.max_dim(*a.shape[-2:]), a.dtype) * np.finfo(a.dtype).eps


def _is_significant(s: jax.Array, rcond: jax.Array) -> jax.Array:
    broadcast_shape(s.shape[:-1], rcond.shape)
    return s > cast(rcond, s.dtype)[..., None] * s.max(-1, keepdims=True, initial=0)


@jax.custom_jvp
def _pseudoinverse(a: jax.Array, rcond: jax.Array) -> jax.Array:
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    weights = jnp.where(_is_significant(s, rcond), 1 / nonzero_or_one(s), 0)
    return vt.mT @ (weights[..., None] * u.mT)


@_pseudoinverse.defjvp
def _pseudoinverse_jvp(primals: Any, tangents: Any) -> Any:
    """Golub and Pereyra's formula (1973), which unlike the SVD's survives equal singular values."""
    a, p, da = primals[0], _pseudoinverse(*primals), tangents[0]
    left, right = p @ p.mT @ da.mT, da.mT @ p.mT @ p
    dp = left - left @ a @ p + right - p @ a @ right - p @ da @ p
    # It holds at a constant rank. Singular values that were cut off but are not 0 add to it.
    u, s, vt = jnp.linalg.svd(jax.lax.stop_gradient(a), full_matrices=False)
    is_kept = _is_significant(s, primals[1])
    straddles = is_kept[..., None] != is_kept[..., None, :]
    kept = jnp.where(straddles, jnp.maximum(s[..., None], s[..., None, :]), 1)
    ratio = jnp.where(straddles, jnp.minimum(s[..., None], s[..., None, :]), 0) / kept
    rotated = u.mT @ da @ vt.mT
    coupling = (ratio * rotated.mT + rotated) * (ratio / (1 - ratio**2) / kept / kept)
    return p, dp + vt.mT @ coupling @ u.mT


@matrix_op("_npi_pinv")
def pinv(a: jax.Array, rcond: jax.Array | None, *, hermitian: bool = False) -> jax.Array:
    if hermitian:
        check_matrices(a, square=True)
        a = symmetric(a, True)
    return _pseudoinverse(a, _usual_tolerance(a) if rcond is None else cast(rcond, a.dtype))


@matrix_op("_npi_matrix_rank")
def matrix_rank(a: jax.Array, tol: jax.Array | None, *, hermitian: bool = False) -> jax.Array:
    require_no_nan(symmetric(a, True) if hermitian else a)
    s = singular_values(jax.lax.stop_gradient(a), hermitian)
    counts = _is_significant(s, _usual_tolerance(a)) if tol is None else s > tol[..., None]
    return cast(counts.sum(-1, np.int32), np.int64)


@matrix_op("_npi_lstsq", arrays=2)
def lstsq(a: jax.Array, b: jax.Array, rcond: jax.Array | None) -> tuple[jax.Array, ...]:
    """The solution, the sums of its squared residuals, the rank and the singular values."""
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise LinAlgError(
            "the operands do not fit.",
            expected="shape (m, n), and (m,) or (m, k)",
            got=f"{a.shape} and {b.shape}",
        )
    require_finite(a)
    rcond = _usual_tolerance(a) if rcond is None else cast(rcond, a.dtype)
    rcond = jnp.where((rcond < 0) | (rcond >= 1), np.finfo(a.dtype).eps, rcond)  # as LAPACK does
    x, s = _pseudoinverse(a, rcond) @ b, singular_values(a)
    rank = cast(_is_significant(s, rcond).sum(dtype=np.int32), np.int64)
    return x, jnp.atleast_1d(jnp.square(b - a @ x).sum(0)), rank, s
