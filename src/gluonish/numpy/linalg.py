"""Linear algebra. Matrices lie in the last two axes, so most functions take stacks of them.

A matrix that is singular or not positive definite, where that matters, raises ``LinAlgError`` when
the result is read. In the 2.0 dialect so does a NaN in a matrix that is to be decomposed.
"""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import gluonish.numpy as np
from gluonish._arrays.conversion import on_host
from gluonish._core.base.dialect import is_legacy
from gluonish._core.base.errors import MXNetTypeError, MXNetValueError, check_choice
from gluonish._core.base.pickling import publish as _publish
from gluonish._core.ir.array_type import as_size, as_sizes
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import decompositions, norms, products, solving
from gluonish._ops.common import Axes
from gluonish._ops.matrices import LinAlgError
from gluonish.numpy import _products
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._products import outer, tensordot

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]


def _as_array(a: Any) -> Any:
    return a if isinstance(a, Array) else np.array(a)


def _lapack(op: Op, *inputs: Any, **attrs: Any) -> Any:
    return invoke(op, *inputs, refuses_nan=not is_legacy(), kind=ndarray, **attrs)


def norm(
    x: Any, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> ndarray:
    """The norm of vectors along one axis, or of matrices along two.

    Without ``axis``, the orders None, ``"inf"`` and ``"-inf"`` take all elements as one vector,
    and the others apply to the last two axes.
    """
    return _lapack(norms.norm, x, ord=ord, axis=axis, keepdims=keepdims)


def vector_norm(
    x: Any, ord: float | str | None = None, axis: Axes = None, keepdims: bool = False
) -> ndarray:
    """The norm of the vectors that lie along ``axis``, which may be several axes, or all."""
    return invoke(norms.norm, x, ord=ord, axis=axis, keepdims=keepdims, flatten=True, kind=ndarray)


def matrix_norm(
    x: Any, ord: float | str | None = "fro", axis: Sequence[int] = (-2, -1), keepdims: bool = False
) -> ndarray:
    """The norm of the matrices that lie along two axes."""
    if not isinstance(axis, Sequence) or len(axis) != 2:
        raise MXNetValueError("matrix_norm: bad axis.", expected="a pair of axes", got=axis)
    return norm(x, ord, axis, keepdims)


def cond(x: Any, p: float | str | None = None) -> ndarray:
    """The condition number in the matrix norm ``p``, by default the spectral one."""
    return invoke(norms.cond, x, p=p, kind=ndarray)


def cholesky(a: Any, upper: bool = False) -> ndarray:
    """The lower triangular ``L`` with ``L @ L.T == a``, or its transpose."""
    return _lapack(decompositions.cholesky, a, lower=not upper)


def qr(a: Any, mode: str = "reduced") -> Any:
    """``(q, r)``, with orthonormal columns and upper triangular, whose product is ``a``.

    ``"complete"`` makes ``q`` square, ``"r"`` gives ``r`` alone, and ``"raw"`` LAPACK's reflectors.
    """
    result = _lapack(decompositions.qr, a, mode="reduced" if mode is None else mode)
    return result if mode == "r" else tuple(result)


def svd(a: Any) -> tuple[ndarray, ndarray, ndarray]:
    """``(u, s, vt)`` with ``u @ diag(s) @ vt == a``: NumPy's with ``full_matrices=False``.

    The largest element of each row of ``vt`` is positive.
    """
    return tuple(_lapack(decompositions.svd, a))


def svdvals(a: Any) -> ndarray:
    """The singular values, from the largest down."""
    return _lapack(decompositions.svdvals, a)


def eig(a: Any) -> tuple[ndarray, ndarray]:
    """The eigenvalues, and the eigenvectors as columns of length 1. They must be real."""
    return tuple(invoke(decompositions.eig, a, kind=ndarray))


def eigvals(a: Any) -> ndarray:
    """The eigenvalues, in no set order. They must be real."""
    return invoke(decompositions.eigvals, a, kind=ndarray)


def _reads_lower(upper: bool | str, uplo: str | None) -> bool:
    side = upper if uplo is None else uplo
    if isinstance(side, str):
        return check_choice("UPLO", side.upper(), "LU") == "L"
    return not side


def eigh(a: Any, upper: bool | str = False, *, UPLO: str | None = None) -> tuple[ndarray, ndarray]:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    Only the lower triangle is read, or the upper one if ``upper`` is true or ``"U"``. The largest
    element of each eigenvector is positive.
    """
    return tuple(_lapack(decompositions.eigh, a, lower=_reads_lower(upper, UPLO)))


def eigvalsh(a: Any, upper: bool | str = False, *, UPLO: str | None = None) -> ndarray:
    """The rising eigenvalues of a symmetric matrix; see ``eigh``."""
    return _lapack(decompositions.eigvalsh, a, lower=_reads_lower(upper, UPLO))


def inv(a: Any) -> ndarray:
    """The inverse of a square matrix."""
    return _lapack(solving.inverse, a)


def det(a: Any) -> ndarray:
    """The determinant."""
    return _lapack(solving.det, a)


def slogdet(a: Any) -> tuple[ndarray, ndarray]:
    """The determinant's sign, and the logarithm of its absolute value."""
    return tuple(_lapack(solving.slogdet, a))


def solve(a: Any, b: Any) -> ndarray:
    """The ``x`` with ``a @ x == b``, where ``b`` holds a vector or a matrix for each of ``a``'s."""
    return _lapack(solving.solve, a, b)


def lstsq(
    a: Any, b: Any, rcond: float | str | None = "warn"
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """The least-squares solution of ``a @ x == b``, its residuals, and ``a``'s rank and singular values.

    Those below ``rcond`` times the largest count as 0: by default the dtype's epsilon, and for None
    that times the longer side. The residuals are empty unless ``a`` is tall and of full rank, so
    for a tall matrix this reads the rank.
    """
    if isinstance(rcond, str):
        check_choice("rcond", rcond, ["warn"])
        rcond = -1.0
    x, residuals, rank, s = _lapack(solving.lstsq, a, b, rcond)
    rows, columns = _as_array(a).shape
    is_overdetermined = rows > columns and on_host(rank) == columns
    return x, residuals if is_overdetermined else residuals[:0], rank, s


def _one_spelling(**spellings: Any) -> Any:
    given = [value for value in spellings.values() if value is not None]
    if len(given) > 1:
        raise MXNetTypeError(
            f"got both {' and '.join(spellings)}.", fix="pass one; they mean the same"
        )
    return given[0] if given else None


def pinv(a: Any, rtol: Any = None, hermitian: bool = False, *, rcond: Any = None) -> ndarray:
    """The pseudoinverse. Singular values up to ``rtol`` (or ``rcond``) times the largest count as 0.

    The default is the dtype's epsilon times the longer side, and 1e-15 in the 1.9 dialect.
    """
    rtol = _one_spelling(rtol=rtol, rcond=rcond)
    rtol = 1e-15 if rtol is None and is_legacy() else rtol
    return invoke(solving.pinv, a, rtol, hermitian=hermitian, kind=ndarray)


def matrix_rank(
    M: Any = None, rtol: Any = None, hermitian: bool = False, *, A: Any = None, tol: Any = None
) -> ndarray:
    """How many singular values exceed ``rtol``, which as in MXNet is an absolute threshold.

    The default is the largest of them times the dtype's epsilon and the longer side. 1.9 calls the
    arguments ``A`` and ``tol``.
    """
    matrix = _one_spelling(M=M, A=A)
    if matrix is None:
        raise MXNetTypeError("matrix_rank needs a matrix.")
    matrix = _as_array(matrix)
    if matrix.ndim < 2:
        matrix, hermitian = np.reshape(matrix, (1, matrix.size)), False
    tol = _one_spelling(rtol=rtol, tol=tol)
    return invoke(solving.matrix_rank, matrix, tol, hermitian=hermitian, kind=ndarray)


def matrix_power(a: Any, n: int) -> ndarray:
    """A square matrix times itself ``n`` times; for a negative ``n``, its inverse."""
    if not isinstance(n, numbers.Integral):
        raise MXNetTypeError("matrix_power: the exponent must be an integer.", got=repr(n))
    return invoke(solving.matrix_power, a, n=int(n), kind=ndarray)


def tensorinv(a: Any, ind: int = 2) -> ndarray:
    """The inverse under ``tensordot`` of ``a``, whose first ``ind`` axes count as its rows."""
    return _lapack(solving.tensorinv, a, ind=as_size(ind))


def tensorsolve(a: Any, b: Any, axes: Sequence[int] | None = None) -> ndarray:
    """The ``x`` with ``tensordot(a, x, x.ndim) == b``, once ``axes`` of ``a`` are moved last."""
    axes = () if axes is None else as_sizes(axes)
    return _lapack(solving.tensorsolve, a, b, a_axes=axes)


def multi_dot(arrays: Sequence[Any], *, out: ndarray | None = None) -> ndarray:
    """The product of a chain of matrices, in the cheapest order; its ends may be vectors."""
    return invoke(products.multi_dot, *arrays, out=out, kind=ndarray)


def vecdot(a: Any, b: Any, axis: int | None = None) -> ndarray:
    """The dot products of the vectors along ``axis``, by default the last, broadcast over the rest."""
    return invoke(products.vecdot, a, b, axis=-1 if axis is None else axis, kind=ndarray)


def cross(a: Any, b: Any, axis: int = -1) -> ndarray:
    """The cross products of the vectors along ``axis``."""
    return _products.cross(a, b, axis=axis)


def trace(a: Any, offset: int = 0) -> ndarray:
    """The sum along a diagonal. As in MXNet, that is one of the first two axes, not the last."""
    return _products.trace(a, offset)


def diagonal(a: Any, offset: int = 0) -> ndarray:
    """The diagonal that lies ``offset`` above the main one; for a vector, the matrix that has it."""
    a = _as_array(a)
    return np.diag(a, offset) if a.ndim < 2 else np.diagonal(a, offset, -2, -1)


def matrix_transpose(a: Any) -> ndarray:
    """A copy with the last two axes exchanged."""
    a = _as_array(a)
    if a.ndim < 2:
        raise LinAlgError("matrix_transpose: this needs matrices.", got=f"shape {a.shape}")
    return np.swapaxes(a, -2, -1)


_publish(globals())
