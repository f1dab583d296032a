"""Matrix decompositions, in MXNet's layouts and with its signs."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import check_choice
from gluonish._core.ir.checks import require
from gluonish._core.ir.traits import numbered_outputs
from gluonish._ops import tpu_eigenpairs  # noqa: F401
from gluonish._ops.common import cast, nonzero_or_one
from gluonish._ops.matrices import LinAlgError, matrix_op, nan_if_failed, require_finite, symmetric


@matrix_op("_linalg_potrf", square=True, reads_triangle=True, same_shape=(0,))
def cholesky(a: jax.Array, *, lower: bool = True) -> jax.Array:
    a = symmetric(a, lower)
    factor = jax.lax.linalg.cholesky(a, symmetrize_input=False)

    def is_definite() -> jax.Array:
        # A failure gives NaN, but so does an input that is not finite.
        has_failed = jnp.isnan(factor).any((-2, -1)) & jnp.isfinite(a).all((-2, -1))
        return ~(has_failed | (jnp.diagonal(a, 0, -2, -1) <= 0).any(-1))

    require(
        is_definite,
        "the matrix is not positive definite.",
        error=LinAlgError,
        fix="if rounding is the cause, add a small multiple of the identity",
    )
    return nan_if_failed(factor if lower else factor.mT)


def _signs(rows: jax.Array) -> jax.Array:
    """For each row, the sign of its largest element: of the first, if rounding alone parts them."""
    size = jnp.abs(jax.lax.stop_gradient(rows))
    is_largest = size >= size.max(-1, keepdims=True, initial=0) * (1 - 8 * np.finfo(rows.dtype).eps)
    is_first = is_largest & (is_largest.cumsum(-1, np.int32) == 1)
    return cast(jnp.where((is_first & (rows < 0)).any(-1, keepdims=True), -1, 1), rows.dtype)


def _mixing(values: jax.Array, change: jax.Array) -> jax.Array:
    """How far each eigenvector turns toward each other one under a change, in their own basis.

    Those that share an eigenvalue are left unmixed. Dividing by their gap would give NaN even to
    a loss that uses only the values.
    """
    gaps = values[..., None, :] - values[..., None]
    return jnp.where(gaps == 0, 0, change / nonzero_or_one(gaps))


@jax.custom_jvp
def _eigenpairs(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    vectors, values = jax.lax.linalg.eigh(a, symmetrize_input=False)
    return values, vectors * _signs(vectors.mT).mT


@_eigenpairs.defjvp
def _eigenpairs_jvp(primals: Any, tangents: Any) -> Any:
    values, vectors = _eigenpairs(*primals)
    rotated = vectors.mT @ tangents[0] @ vectors
    return (values, vectors), (jnp.diagonal(rotated, 0, -2, -1), vectors @ _mixing(values, rotated))


@matrix_op("_npi_eigh", square=True, reads_triangle=True)
def eigh(a: jax.Array, *, lower: bool = True) -> tuple[jax.Array, jax.Array]:
    return _eigenpairs(symmetric(a, lower))


@matrix_op("_npi_eigvalsh", square=True, reads_triangle=True)
def eigvalsh(a: jax.Array, *, lower: bool = True) -> jax.Array:
    return _eigenpairs(symmetric(a, lower))[0]


@matrix_op("_linalg_syevd", square=True, reads_triangle=True, outputs=numbered_outputs(2))
def syevd(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, vectors = _eigenpairs(symmetric(a, True))
    return vectors.mT, values


@jax.custom_jvp
def _complex_eigenpairs(a: jax.Array) -> tuple[jax.Array, ...]:
    return tuple(jnp.linalg.eig(a))


@_complex_eigenpairs.defjvp
def _complex_eigenpairs_jvp(primals: Any, tangents: Any) -> Any:
    values, vectors = _complex_eigenpairs(*primals)
    rotated = jnp.linalg.solve(vectors, tangents[0] @ vectors)
    moved = vectors @ _mixing(values, rotated)
    moved -= vectors * (vectors.conj() * moved).sum(-2, keepdims=True)  # their lengths stay 1
    return (values, vectors), (jnp.diagonal(rotated, 0, -2, -1), moved)


@jax.custom_jvp
def complex_eigenvalues(a: jax.Array) -> jax.Array:
    """The eigenvalues of any square matrix. Only their derivatives need the eigenvectors."""
    return jnp.linalg.eigvals(a)


@complex_eigenvalues.defjvp
def _complex_eigenvalues_jvp(primals: Any, tangents: Any) -> Any:
    return jax.jvp(lambda a: _complex_eigenpairs(a)[0], primals, tangents)


def _real(a: jax.Array, real: jax.Array, imaginary: jax.Array) -> jax.Array:
    """The eigenvalues of ``a``, which must be real. Where nothing can raise, the others are NaN."""
    require_finite(a)
    require(
        lambda: imaginary == 0,
        "the result is complex, which no dtype can hold.",
        error=LinAlgError,
        fix="call NumPy on .asnumpy()",
    )
    return jnp.where(imaginary == 0, real, np.nan)


@matrix_op("_npi_eigvals", square=True)
def eigvals(a: jax.Array) -> jax.Array:
    values = complex_eigenvalues(a)
    return _real(a, values.real, values.imag)


def precise_eigvals(a: jax.Array) -> jax.Array:
    """``eigvals``, computed in float64 but on a TPU, which has no complex numbers of that width."""

    def in_dtype(dtype: Any) -> Any:
        def parts(a: jax.Array) -> jax.Array:
            values = complex_eigenvalues(cast(a, dtype))
            return cast(jnp.stack([values.real, values.imag]), a.dtype)

        return parts

    parts = jax.lax.platform_dependent(a, tpu=in_dtype(np.float32), default=in_dtype(np.float64))
    return _real(a, *parts)


@matrix_op("_npi_eig", square=True)
def eig(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    values, vectors = _complex_eigenpairs(a)
    vectors = jnp.where(values.imag[..., None, :] == 0, vectors.real, np.nan)
    return _real(a, values.real, values.imag), vectors


@jax.custom_jvp
def _singular_triples(a: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    u, s, vt = jnp.linalg.svd(a, full_matrices=False)
    signs = _signs(vt)
    return u * signs.mT, s, vt * signs


@_singular_triples.defjvp
def _singular_triples_jvp(primals: Any, tangents: Any) -> Any:
    (u, s, vt), (da,) = _singular_triples(*primals), tangents
    rotated, sums = u.mT @ da @ vt.mT, nonzero_or_one(s[..., None] + s[..., None, :])

    def turned(vectors: jax.Array, change: jax.Array, pushed: jax.Array) -> jax.Array:
        scaled = change * s[..., None, :]
        within = vectors @ _mixing(s, (scaled + scaled.mT) / sums)
        if vectors.shape[-2] == vectors.shape[-1]:
            return within
        return within + (pushed - vectors @ change) / jnp.where(s == 0, np.inf, s)[..., None, :]

    du, dv = turned(u, rotated, da @ vt.mT), turned(vt.mT, rotated.mT, da.mT @ u)
    return (u, s, vt), (du, jnp.diagonal(rotated, 0, -2, -1), dv.mT)


@matrix_op("_npi_svd")
def svd(a: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    return _singular_triples(a)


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


@matrix_op("_linalg_gelqf", outputs=numbered_outputs(2))
def gelqf(a: jax.Array) -> tuple[jax.Array, jax.Array]:
    if a.shape[-2] > a.shape[-1]:
        raise LinAlgError(
            "there are more rows than columns.", got=f"shape {a.shape}", fix="use np.linalg.qr"
        )
    q, r = jnp.linalg.qr(a.mT)
    return q.mT, r.mT
