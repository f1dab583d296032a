"""Matrices of known structure. The random ones are in NumPy, from its global generator."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as onp

import gluonish.ndarray as nd
from gluonish._core.ir.array_type import DTypeLike, Shape

__all__ = [
    "create_2d_np_tensor",
    "create_2d_tensor",
    "create_vector",
    "get_identity_mat",
    "get_identity_mat_batch",
    "new_matrix_with_real_eigvals_2d",
    "new_matrix_with_real_eigvals_nd",
    "new_orthonormal_matrix_2d",
    "new_sym_matrix_with_real_eigvals_2d",
    "new_sym_matrix_with_real_eigvals_nd",
]


def create_vector(size: int, dtype: DTypeLike = onp.int64) -> Any:
    """The numbers below ``size``, as a classic array."""
    return nd.arange(0, size, dtype=dtype)


def create_2d_tensor(rows: int, columns: int, dtype: DTypeLike = onp.int64) -> Any:
    """A classic matrix in which each element is the number of its row."""
    return nd.broadcast_to(create_vector(rows, dtype).reshape(rows, 1), shape=(rows, columns))


def create_2d_np_tensor(rows: int, columns: int, dtype: DTypeLike = onp.int64) -> Any:
    """``create_2d_tensor`` as an ``np`` array."""
    return create_2d_tensor(rows, columns, dtype).as_np_ndarray()


def get_identity_mat(size: int) -> Any:
    """The identity matrix, as a classic array."""
    return nd.eye(size)


def get_identity_mat_batch(size: int) -> Any:
    """A batch of two identity matrices."""
    return nd.stack(nd.eye(size), nd.eye(size))


def new_orthonormal_matrix_2d(n: int) -> onp.ndarray:
    """A random orthonormal matrix of ``n`` rows."""
    return onp.linalg.qr(onp.random.standard_normal((n, n)))[0]


def _with_eigenvectors(vectors: onp.ndarray) -> onp.ndarray:
    values = onp.random.uniform(-10, 10, len(vectors))
    return (vectors * values) @ onp.linalg.inv(vectors)


def new_sym_matrix_with_real_eigvals_2d(n: int) -> onp.ndarray:
    """A random symmetric matrix of ``n`` rows, with eigenvalues from -10 to 10."""
    matrix = _with_eigenvectors(new_orthonormal_matrix_2d(n))
    return (matrix + matrix.T) / 2


def new_matrix_with_real_eigvals_2d(n: int) -> onp.ndarray:
    """A random matrix of ``n`` rows, with real eigenvalues from -10 to 10."""
    stretch = onp.random.uniform(1, 2, n)  # little, so that the eigenvalues are well conditioned
    return _with_eigenvectors(new_orthonormal_matrix_2d(n) * stretch @ new_orthonormal_matrix_2d(n))


def _batch(make: Callable[[int], onp.ndarray], shape: Shape) -> onp.ndarray:
    return onp.reshape([make(shape[-1]) for _ in range(math.prod(shape[:-2]))], shape)


def new_matrix_with_real_eigvals_nd(shape: Shape) -> onp.ndarray:
    """An array whose last two axes are as ``new_matrix_with_real_eigvals_2d`` makes them."""
    return _batch(new_matrix_with_real_eigvals_2d, shape)


def new_sym_matrix_with_real_eigvals_nd(shape: Shape) -> onp.ndarray:
    """An array whose last two axes are as ``new_sym_matrix_with_real_eigvals_2d`` makes them."""
    return _batch(new_sym_matrix_with_real_eigvals_2d, shape)
