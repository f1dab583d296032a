"""Classic linear algebra, named after BLAS and LAPACK. Matrices lie in the last two axes.

A matrix that is singular or not positive definite, where that matters, raises an error when the
result is read. In the 2.0 dialect so does a NaN in a matrix that is to be decomposed.
"""

from __future__ import annotations

from typing import Any

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.base.dialect import is_legacy, np_semantics
from gluonish._core.ir.registry import Op
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import blas, decompositions, solving
from gluonish.ndarray.ndarray import NDArray

__all__ = [
    "det",
    "extractdiag",
    "extracttrian",
    "gelqf",
    "gemm",
    "gemm2",
    "inverse",
    "makediag",
    "maketrian",
    "potrf",
    "potri",
    "slogdet",
    "sumlogdiag",
    "syevd",
    "syrk",
    "trmm",
    "trsm",
]

_ARGUMENTS = """
A: ``(..., n, m)``: a matrix, or a stack of them.
B: the other operand, with the same stack.
C: in the shape of the product.
alpha, beta: numbers.
transpose_a, transpose_b: use the transpose of ``A``, or of ``B``.
transpose: use the transpose of ``A``.
rightside: put ``A`` to the right.
lower: whether the triangle is the lower one, or the upper.
offset: the diagonal: 0 is the main one, and positive ones lie above it.
axis: that of the rows.
"""


def _lapack(op: Op, a: NDArray, **attrs: Any) -> Any:
    return invoke(op, a, refuses_nan=not is_legacy(), rules="nd", **attrs)


def gemm(
    A: NDArray,
    B: NDArray,
    C: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    beta: float = 1.0,
    axis: int = -2,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``alpha * A @ B + beta * C``. The rows lie along ``axis``, and the columns along the last.

    Examples:
        >>> A, B, C = nd.array([[1, 2], [3, 4]]), nd.eye(2), nd.ones((2, 2))
        >>> print(nd.linalg.gemm(A, B, C, beta=10).asnumpy())
        [[11. 12.]
         [13. 14.]]
    """
    return invoke(
        blas.gemm,
        A,
        B,
        C,
        alpha,
        beta,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        axis=axis,
        out=out,
    )


def gemm2(
    A: NDArray,
    B: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1.0,
    axis: int = -2,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``alpha * A @ B``. The rows lie along ``axis``, and the columns along the last.

    Examples:
        >>> A, B = nd.array([[1, 2], [3, 4]]), nd.eye(2)
        >>> print(nd.linalg.gemm2(A, B, transpose_a=True).asnumpy())
        [[1. 3.]
         [2. 4.]]
    """
    return invoke(
        blas.gemm2,
        A,
        B,
        alpha,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        axis=axis,
        out=out,
    )


def syrk(
    A: NDArray,
    transpose: bool = False,
    alpha: float = 1.0,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``alpha * A @ A.T``, or with ``transpose``, ``alpha * A.T @ A``.

    Examples:
        >>> print(nd.linalg.syrk(nd.array([[2, 0], [1, 1]])).asnumpy())
        [[4. 2.]
         [2. 2.]]
    """
    return invoke(blas.syrk, A, alpha, transpose=transpose, rules="nd", out=out)


def trmm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """``alpha * A @ B``, or on the right side ``alpha * B @ A``, for a triangular ``A``.

    Returns:
        An array like ``B``.

    Examples:
        >>> print(nd.linalg.trmm(nd.array([[2, 0], [1, 1]]), nd.array([[1], [3]])).asnumpy())
        [[2.]
         [4.]]
    """
    return invoke(
        blas.trmm,
        A,
        B,
        alpha,
        transpose=transpose,
        rightside=rightside,
        lower=lower,
        rules="nd",
        out=out,
    )


def trsm(
    A: NDArray,
    B: NDArray,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1.0,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """Solve ``A @ X == alpha * B``, or on the right side ``X @ A``, for a triangular ``A``.

    Returns:
        ``X``, which is like ``B``.

    Examples:
        >>> print(nd.linalg.trsm(nd.array([[2, 0], [1, 1]]), nd.array([[2], [4]])).asnumpy())
        [[1.]
         [3.]]
    """
    return invoke(
        blas.trsm,
        A,
        B,
        alpha,
        transpose=transpose,
        rightside=rightside,
        lower=lower,
        rules="nd",
        out=out,
    )


def potrf(
    A: NDArray, out: NDArray | None = None, name: str | None = None, *, lower: bool = True
) -> NDArray:
    """The Cholesky factor: the lower triangular ``L`` with ``L @ L.T == A``, or its transpose.

    Returns:
        An array like ``A``.

    Examples:
        >>> print(nd.linalg.potrf(nd.array([[4, 2], [2, 2]])).asnumpy())
        [[2. 0.]
         [1. 1.]]
    """
    return _lapack(decompositions.cholesky, A, lower=lower, out=out)


def potri(
    A: NDArray, out: NDArray | None = None, name: str | None = None, *, lower: bool = True
) -> NDArray:
    """The inverse of the matrix whose Cholesky factor is ``A``.

    Returns:
        An array like ``A``.

    Examples:
        >>> print(nd.linalg.potri(nd.array([[2, 0], [1, 1]])).asnumpy())
        [[ 0.5 -0.5]
         [-0.5  1. ]]
    """
    return _lapack(blas.potri, A, lower=lower, out=out)


def gelqf(A: NDArray, out: Any = None, name: str | None = None, **stray: Any) -> list[NDArray]:
    """``[Q, L]``, with orthonormal rows and lower triangular, such that ``L @ Q == A``.

    Returns:
        ``Q`` is like ``A``, and ``L`` is ``(..., n, n)``.

    Examples:
        >>> Q, L = nd.linalg.gelqf(nd.array([[3, 4]]))
        >>> print(nd.dot(L, Q).asnumpy())
        [[3. 4.]]
    """
    ignore(stray)
    return _lapack(decompositions.gelqf, A, out=out)


def syevd(A: NDArray, out: Any = None, name: str | None = None, **stray: Any) -> list[NDArray]:
    """``[U, L]``: the eigenvectors of a symmetric matrix as rows, and its rising eigenvalues.

    Returns:
        ``U`` is like ``A``, and ``L`` is ``(..., n)``.

    Examples:
        >>> U, L = nd.linalg.syevd(nd.array([[2, 1], [1, 2]]))
        >>> print(L.asnumpy())
        [1. 3.]
    """
    ignore(stray)
    return _lapack(decompositions.syevd, A, out=out)


def inverse(
    A: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The inverse of a square matrix.

    Returns:
        An array like ``A``.

    Examples:
        >>> print(nd.linalg.inverse(nd.array([[4, 2], [2, 2]])).asnumpy())
        [[ 0.5 -0.5]
         [-0.5  1. ]]
    """
    ignore(stray)
    return _lapack(solving.inverse, A, out=out)


def det(A: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any) -> NDArray:
    """The determinant.

    Returns:
        An array of the stack's shape.

    Examples:
        >>> print(nd.linalg.det(nd.array([[1, 2], [3, 4]])).asnumpy())
        -2.0
    """
    ignore(stray)
    return _lapack(solving.det, A, at_least_1d=not np_semantics().shape, out=out)


def slogdet(A: NDArray, out: Any = None, name: str | None = None, **stray: Any) -> list[NDArray]:
    """A list of the determinant's sign and the logarithm of its absolute value.

    Examples:
        >>> sign, log = nd.linalg.slogdet(nd.array([[1, 2], [3, 4]]))
        >>> print(sign.asnumpy(), log.asnumpy())
        -1.0 0.6931472
    """
    ignore(stray)
    return _lapack(solving.slogdet, A, at_least_1d=not np_semantics().shape, out=out)


def sumlogdiag(
    A: NDArray, out: NDArray | None = None, name: str | None = None, **stray: Any
) -> NDArray:
    """The sum of the logarithms of the diagonal.

    Returns:
        The stack's shape, or ``(1,)`` for one matrix.

    Examples:
        >>> print(nd.linalg.sumlogdiag(nd.array([[2, 0], [1, 1]])).asnumpy())
        [0.6931472]
    """
    ignore(stray)
    return invoke(blas.sumlogdiag, A, rules="nd", out=out)


def extractdiag(
    A: NDArray, offset: int = 0, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """The diagonal that lies ``offset`` above the main one.

    Returns:
        ``(..., n - abs(offset))``.

    Examples:
        >>> print(nd.linalg.extractdiag(nd.array([[1, 2], [3, 4]])).asnumpy())
        [1. 4.]
    """
    return invoke(blas.extractdiag, A, offset=offset, out=out)


def makediag(
    A: NDArray, offset: int = 0, out: NDArray | None = None, name: str | None = None
) -> NDArray:
    """Square matrices with these vectors on the diagonal ``offset`` above the main one.

    Args:
        A: ``(..., n)``: a vector, or a stack of them.

    Examples:
        >>> print(nd.linalg.makediag(nd.array([1, 2])).asnumpy())
        [[1. 0.]
         [0. 2.]]
    """
    return invoke(blas.makediag, A, offset=offset, out=out)


def extracttrian(
    A: NDArray,
    offset: int = 0,
    lower: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The lower triangle row by row, or the upper one column by column, as a vector.

    An ``offset`` other than 0 names the diagonal where the triangle starts, and so its side.

    Returns:
        ``(..., k * (k + 1) / 2)``, with ``k = n - abs(offset)``.

    Examples:
        >>> print(nd.linalg.extracttrian(nd.array([[1, 2], [3, 4]])).asnumpy())
        [1. 3. 4.]
    """
    return invoke(blas.extracttrian, A, offset=offset, lower=lower, out=out)


def maketrian(
    A: NDArray,
    offset: int = 0,
    lower: bool = True,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The triangular matrices from which ``extracttrian`` would take these vectors.

    Args:
        A: ``(..., n)``: a vector, or a stack of them.

    Examples:
        >>> print(nd.linalg.maketrian(nd.array([1, 2, 3])).asnumpy())
        [[1. 0.]
         [2. 3.]]
    """
    return invoke(blas.maketrian, A, offset=offset, lower=lower, out=out)
