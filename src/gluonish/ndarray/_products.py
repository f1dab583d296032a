"""Products, and the flat ``linalg_*`` spellings of ``nd.linalg``."""

from __future__ import annotations

from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import products
from gluonish.ndarray import linalg
from gluonish.ndarray.ndarray import NDArray

linalg_det = linalg.det
linalg_extractdiag = linalg.extractdiag
linalg_extracttrian = linalg.extracttrian
linalg_gelqf = linalg.gelqf
linalg_gemm = linalg.gemm
linalg_gemm2 = linalg.gemm2
linalg_inverse = linalg.inverse
linalg_makediag = linalg.makediag
linalg_maketrian = linalg.maketrian
linalg_potrf = linalg.potrf
linalg_potri = linalg.potri
linalg_slogdet = linalg.slogdet
linalg_sumlogdiag = linalg.sumlogdiag
linalg_syevd = linalg.syevd
linalg_syrk = linalg.syrk
linalg_trmm = linalg.trmm
linalg_trsm = linalg.trsm


def dot(
    lhs: NDArray,
    rhs: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The product over the last axis of ``lhs`` and the first of ``rhs``.

    A transposed operand is summed over its other end. ``forward_stype`` is the result's storage.
    """
    result = invoke(
        products.classic_dot,
        lhs,
        rhs,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        forward_stype=forward_stype,
        out=out,
    )
    if out is None and forward_stype not in (None, result.stype):
        return result._dense().tostype(forward_stype)
    return result


def batch_dot(
    lhs: NDArray,
    rhs: NDArray,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: str | None = None,
    out: NDArray | None = None,
    name: str | None = None,
) -> NDArray:
    """The products of matching matrices in two stacks, which lie in the last two axes.

    Args:
        lhs, rhs: ``(..., n, k)`` and ``(..., k, m)``.
        transpose_a, transpose_b: take the transpose of each matrix of the first, or of the second.
        forward_stype: the result is dense in any case.

    Returns:
        ``(..., n, m)``.

    Examples:
        >>> nd.batch_dot(nd.ones((8, 2, 3)), nd.ones((8, 5, 3)), transpose_b=True).shape
        (8, 2, 5)
    """
    return invoke(
        products.batch_dot,
        lhs,
        rhs,
        transpose_a=transpose_a,
        transpose_b=transpose_b,
        forward_stype=forward_stype,
        out=out,
    )


def khatri_rao(*args: NDArray, out: NDArray | None = None, name: str | None = None) -> NDArray:
    """The Kronecker products of the matrices' matching columns.

    Args:
        *args: matrices with equally many columns.

    Returns:
        A matrix with those columns, and the product of their numbers of rows.

    Examples:
        >>> print(nd.khatri_rao(nd.array([[1], [2]]), nd.array([[10], [100]])).asnumpy())
        [[ 10.]
         [100.]
         [ 20.]
         [200.]]
    """
    return invoke(products.khatri_rao, *args, out=out)
