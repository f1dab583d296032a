"""Matrix decompositions, in MXNet's layouts and with its signs."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.errors import check_choice
from gluonish._ops.common import cast, nonzero_or_one
from gluonish._ops.matrices import LinAlgError, matrix_op, nan_if_failed, symmetric


@matrix_op("_linalg_potrf", square=True)
def cholesky(a: jax.Array, *, lower: bool = True) -> jax.Array:
    factor = nan_if_failed(jax.lax.linalg.cholesky(symmetric(a, lower), symmetrize_input=False))
    return factor if lower else factor.mT


def _signs(rows: jax.Array) -> jax.Array:
    """For each row, the sign of its largest element: of the first, if rounding alone parts them."""
    size = jnp.abs(jax.lax.stop_gradient(rows))
    is_largest = size >= size.max(-1, keepdims=True, initial=0) * (1 - 8 * np.finfo(rows.dtype).eps)
    is_first = is_largest & (is_largest.cumsum(-1, np.int32) == 1)
    return cast(jnp.where((is_first & (rows < 0)).any(-1, keepdims=True), -1, 1), rows.dtype)


@jax.custom_jvp
def _eigenpairs(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    vectors, values = jax.lax.linalg.eigh(a, symmetrize_input=False)
    return values, vectors * _signs(vectors.mT).mT


@_eigenpairs.defjvp
def _eigenpairs_jvp(primals: Any, tangents: Any) -> Any:
    values, vectors = _eigenpairs(*primals)
    rotated = vectors.mT @ tangents[0] @ vectors
    # Vectors that share an eigenvalue are left unmixed. Dividing by their gap would give NaN
    # even to a loss that uses only the values.
    gaps = values[..., None, :] - values[..., None]
    mixing = jnp.where(gaps == 0, 0, rotated / nonzero_or_one(gaps))
    return (values, vectors), (jnp.diagonal(rotated, 0, -2, -1), vectors @ mixing)


@matrix_op("_npi_eigh", square=True)
def eigh(a: jax.Array, *, lower: bool = True) -> tuple[jax.Array, jax.Array]:
    return _eigenpairs(symmetric(a, lower))


@matrix_op("_npi_eigvalsh", square=True)
def eigvalsh(a: jax.Array, *, lower: bool = True) -> jax.Array:
    return _eigenpairs(symmetric(a, lower))[0]


@matrix_op("_linalg_syevd", square=True)
def syevd(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, vectors = _eigenpairs(symmetric(a, True))
    return vectors.mT, values


def real_eigenvalues(a: jax.Array) -> jax.Array:
    """The eigenvalues, with NaN for the complex ones, which no dtype of MXNet's can hold."""
    values = jnp.linalg.eigvals(a)
    return jnp.where(values.imag == 0, values.real, np.nan)


eigvals = matrix_op("_npi_eigvals", square=True)(real_eigenvalues)


@jax.custom_jvp
def _general_eigenpairs(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, vectors = jnp.linalg.eig(a)
    is_real = values.imag == 0
    vectors = jnp.where(is_real[..., None, :], vectors.real, np.nan)
    return jnp.where(is_real, values.real, np.nan), vectors


@_general_eigenpairs.defjvp
def _general_eigenpairs_jvp(primals: Any, tangents: Any) -> Any:
    values, vectors = _general_eigenpairs(*primals)
    rotated = jnp.linalg.inv(vectors) @ tangents[0] @ vectors
    gaps = values[..., None, :] - values[..., None]
    moved = vectors @ jnp.where(gaps == 0, 0, rotated / nonzero_or_one(gaps))
    moved -= vectors * (vectors * moved).sum(-2, keepdims=True)  # their lengths stay 1
    return (values, vectors), (jnp.diagonal(rotated, 0, -2, -1), moved)


@matrix_op("_npi_eig", square=True)
def eig(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    return _general_eigenpairs(a)


@matrix_op("_npi_svd")
def svd(a: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    signs = _signs(vt)
    return u * signs.mT, s, vt * signs


def singular_values(a: jax.Array, hermitian: bool = False) -> jax.Array:
    """The singular values: falling, or in no set order for a matrix said to be symmetric."""
    if hermitian:
        return jnp.abs(eigvalsh(a))
    return jnp.linalg.svd(a, compute_uv=False)


@matrix_op("_npi_svdvals")
def svdvals(a: jax.Array) -> jax.Array:
    return singular_values(a)


@matrix_op("_npi_qr")
def qr(a: jax.Array, *, mode: str = "reduced") -> Any:
    check_choice("mode", mode, ("reduced", "complete", "r", "raw"))
    rows, columns = a.shape[-2:]
    if mode == "raw":
        return tuple(jnp.linalg.qr(jax.lax.stop_gradient(a), "raw"))
    if rows < columns:  # JAX differentiates only the square part
        q, r = jnp.linalg.qr(a[..., :rows])
        r = jnp.concatenate([r, q.mT @ a[..., rows:]], -1)
    else:
        q, r = jnp.linalg.qr(a, "complete" if mode == "complete" and rows > columns else "reduced")
    return r if mode == "r" else (q, r)


@matrix_op("_linalg_gelqf")
def gelqf(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    if a.shape[-2] > a.shape[-1]:
        raise LinAlgError(
            "there are more rows than columns.", got=f"shape {a.shape}", fix="use np.linalg.qr"
        )
    q, r = jnp.linalg.qr(a.mT)
    return q.mT, r.mT
