"""The products and triangular operators of ``nd.linalg``, which are named after BLAS's."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.ir.registry import op
from gluonish._core.ir.traits import ByDialect, Precision
from gluonish._ops.common import Rules, cast, check_axis, index_dtype
from gluonish._ops.matrices import (
    LinAlgError,
    as_floats,
    check_matrices,
    matrix_op,
    nan_if_failed,
    require_pivots,
    triangle,
)
from gluonish._ops.products import check_inner_sizes, contract


def _check_same_stack(a: jax.Array, b: jax.Array) -> None:
    check_matrices(a)
    check_matrices(b)
    if a.shape[:-2] != b.shape[:-2]:
        raise MXNetError(
            "the batch sizes differ.",
            expected="shapes that agree in all but the matrices' two axes",
            got=f"shapes {a.shape} and {b.shape}",
            fix="broadcast an operand first",
        )


@op("_linalg_gemm2", precision=ByDialect(legacy=Precision.FULL, modern=Precision.HALF))
def gemm2(
    a: jax.Array,
    b: jax.Array,
    alpha: jax.Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    axis: int = -2,
    rules: Rules = "nd",
) -> jax.Array:
    a, b = as_floats(a, b, rules=rules)
    if axis != -2:
        if check_axis(axis, a.ndim) == a.ndim - 1:
            raise MXNetValueError("the last axis holds the columns, not the rows.", got=axis)
        a, b = jnp.moveaxis(a, axis, -2), jnp.moveaxis(b, check_axis(axis, b.ndim), -2)
    _check_same_stack(a, b)
    product = contract(a, b, [-2 if transpose_a else -1], [-1 if transpose_b else -2], a.ndim - 2)
    return jnp.moveaxis(cast(alpha, a.dtype) * product, -2, axis)


@op(
    "_linalg_gemm",
    precision=ByDialect(legacy=Precision.FULL, modern=Precision.HALF),
    same_shape=(2,),
)
def gemm(
    a: jax.Array,
    b: jax.Array,
    c: jax.Array,
    alpha: jax.Array,
    beta: jax.Array,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    axis: int = -2,
    rules: Rules = "nd",
) -> jax.Array:
    a, b, c = as_floats(a, b, c, rules=rules)
    product = gemm2(a, b, alpha, transpose_a=transpose_a, transpose_b=transpose_b, axis=axis)
    if c.shape != product.shape:
        raise MXNetError("C does not fit.", expected=f"shape {product.shape}", got=c.shape)
    # As in BLAS, a beta of 0 leaves C unread, so it may hold anything.
    return product + jnp.where(beta == 0, 0, cast(beta, c.dtype) * c)


@matrix_op("_linalg_syrk")
def syrk(a: jax.Array, alpha: jax.Array, *, transpose: bool = False) -> jax.Array:
    return gemm2(a, a, alpha, transpose_a=transpose, transpose_b=not transpose)


def _check_sides(a: jax.Array, b: jax.Array, rightside: bool) -> None:
    _check_same_stack(a, b)
    check_inner_sizes(a, b, -1, -1 if rightside else -2)


@matrix_op("_linalg_trmm", square=True, arrays=2, same_shape=(1,))
def trmm(
    a: jax.Array,
    b: jax.Array,
    alpha: jax.Array,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
) -> jax.Array:
    _check_sides(a, b, rightside)
    if rightside:
        return gemm2(b, triangle(a, lower), alpha, transpose_b=transpose)
    return gemm2(triangle(a, lower), b, alpha, transpose_a=transpose)


@matrix_op("_linalg_trsm", square=True, arrays=2, same_shape=(1,))
def trsm(
    a: jax.Array,
    b: jax.Array,
    alpha: jax.Array,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
) -> jax.Array:
    _check_sides(a, b, rightside)
    return cast(alpha, a.dtype) * jax.lax.linalg.triangular_solve(
        a, b, left_side=not rightside, lower=bool(lower), transpose_a=bool(transpose)
    )


@matrix_op("_linalg_potri", square=True, reads_triangle=True, same_shape=(0,))
def potri(a: jax.Array, *, lower: bool = True) -> jax.Array:
    require_pivots(lambda: a)
    identity = jnp.broadcast_to(jnp.eye(a.shape[-1], dtype=a.dtype), a.shape)
    inverse = jax.lax.linalg.triangular_solve(
        a if lower else a.mT, identity, left_side=True, lower=True
    )
    return nan_if_failed(inverse.mT @ inverse)


def _check_offset(a: jax.Array, offset: int) -> None:
    check_matrices(a, square=True)
    if offset and abs(offset) >= a.shape[-1]:
        raise MXNetValueError(
            "the offset lies outside the matrix.",
            expected=f"less than {a.shape[-1]} either way",
            got=offset,
        )


def _check_vectors(a: jax.Array) -> None:
    if not a.ndim:
        raise LinAlgError("this needs vectors.", expected="shape (..., n)", got="a 0-d array")


@op("_linalg_extractdiag", precision=Precision.FULL)
def extractdiag(a: jax.Array, *, offset: int = 0) -> jax.Array:
    _check_offset(a, offset)
    return jnp.diagonal(a, offset, -2, -1)


@matrix_op("_linalg_sumlogdiag", square=True)
def sumlogdiag(a: jax.Array) -> jax.Array:
    return jnp.atleast_1d(jnp.log(extractdiag(a)).sum(-1))


def _shifted(a: jax.Array, offset: int) -> jax.Array:
    """Square matrices padded with zeros, so that their diagonal is the one at ``offset``."""
    before, after = max(-offset, 0), max(offset, 0)
    return jnp.pad(a, [(0, 0)] * (a.ndim - 2) + [(before, after), (after, before)])


@op("_linalg_makediag", precision=Precision.FULL)
def makediag(a: jax.Array, *, offset: int = 0) -> jax.Array:
    _check_vectors(a)
    on_diagonal = jnp.eye(a.shape[-1], dtype=bool)
    return _shifted(jnp.where(on_diagonal, a[..., None], jnp.zeros((), a.dtype)), offset)


def _is_lower(offset: int, lower: bool) -> bool:
    return offset < 0 if offset else lower


@op("_linalg_extracttrian", precision=Precision.FULL)
def extracttrian(a: jax.Array, *, offset: int = 0, lower: bool = True) -> jax.Array:
    """A lower triangle row by row, or an upper one column by column."""
    _check_offset(a, offset)
    a, size = a if _is_lower(offset, lower) else a.mT, a.shape[-1]
    rows, columns = np.tril_indices(size, -abs(offset))
    places = (rows * size + columns).astype(index_dtype(size * size))
    return jnp.take(a.reshape(*a.shape[:-2], size * size), places, -1, mode="clip")


@op("_linalg_maketrian", precision=Precision.FULL)
def maketrian(a: jax.Array, *, offset: int = 0, lower: bool = True) -> jax.Array:
    _check_vectors(a)
    size = math.isqrt(2 * a.shape[-1])
    if size * (size + 1) != 2 * a.shape[-1]:
        raise LinAlgError(
            "the elements do not fill a triangle.",
            expected="a last axis of length 1, 3, 6, 10, ...",
            got=f"shape {a.shape}",
        )
    if not size:
        return _shifted(a[..., None, :][..., :0, :], offset)
    steps = jnp.arange(size, dtype=index_dtype(size * (size + 1)))
    places = (steps * (steps + 1) >> 1)[:, None] + steps
    filled = jnp.tril(jnp.take(a, places, -1, mode="clip"))
    return _shifted(filled if _is_lower(offset, lower) else filled.mT, offset)
