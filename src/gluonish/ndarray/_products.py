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
    """The products of matching matrices in two stacks, which lie in the last two axes."""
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
    """The Kronecker products of the matrices' matching columns."""
    return invoke(products.khatri_rao, *args, out=out)
