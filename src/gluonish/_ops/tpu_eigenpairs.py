"""XLA has no general eigensolver for TPUs. Importing this module has the host's LAPACK serve there."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import mlir


def _on_host(a: np.ndarray) -> np.ndarray:
    """The vectors with the values as a last row; real parts and then imaginary ones."""
    is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
    values, vectors = np.linalg.eig(np.where(is_finite, a, 0))
    both = np.where(is_finite, np.concatenate([vectors, values[..., None, :]], -2), np.nan)
    return np.stack([both.real, both.imag]).astype(a.dtype)


def eigenpairs(
    a: jax.Array, *, compute_right_eigenvectors: bool, **options: Any
) -> list[jax.Array]:
    """JAX's primitive ``eig`` for real matrices, without left eigenvectors."""
    if options["compute_left_eigenvectors"] or a.dtype.kind != "f":
        raise NotImplementedError("on a TPU, eig takes real matrices and gives right eigenvectors")
    *batch, n, _ = a.shape
    result = jax.ShapeDtypeStruct((2, *batch, n + 1, n), a.dtype)
    both = jax.lax.complex(*jax.pure_callback(_on_host, result, a))
    return [both[..., n, :], both[..., :n, :]][: 1 + compute_right_eigenvectors]


mlir.register_lowering(jax.lax.linalg.eig_p, mlir.lower_fun(eigenpairs), platform="tpu")
