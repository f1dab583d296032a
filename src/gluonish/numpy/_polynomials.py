"""Polynomials, each a vector of coefficients from the highest power down."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._core.base.errors import check_choice
from gluonish._core.ir.array_type import as_size, is_float
from gluonish._core.tracing.array import Array, adopt
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import polynomials
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._promotion import invoke_as_numpy

_NEGLIGIBLE = 1e-8  # NumPy drops a remainder's leading coefficients up to this size


def _trimmed(p: Any, negligible: float = 0) -> Any:
    """``p`` without its leading zeros, but with at least one coefficient. This reads it."""
    p = p if isinstance(p, Array) else adopt(onp.array(p), kind=ndarray)
    if p.ndim != 1 or p.size < 2:
        return p
    is_kept = ~(abs(p._host()) <= negligible)
    is_kept[-1] = True
    return p[int(is_kept.argmax()) :]


def polyval(p: Any, x: Any) -> ndarray:
    """The value of the polynomial ``p`` at each element of ``x``."""
    return invoke(polynomials.polyval, p, x, kind=ndarray)


def poly(seq_of_zeros: Any) -> ndarray:
    """The monic polynomial with these roots, or the characteristic polynomial of a matrix."""
    return invoke_as_numpy(polynomials.poly, seq_of_zeros)


def roots(p: Any) -> ndarray:
    """The roots of ``p``, which must be real. Their number depends on its values."""
    p = _trimmed(p)
    nonzero = onp.flatnonzero(p._host())
    zeros = p.size - 1 - int(nonzero[-1]) if nonzero.size else 0
    return invoke_as_numpy(polynomials.roots, p, zeros=zeros)


def polyadd(a1: Any, a2: Any) -> ndarray:
    """The sum of two polynomials."""
    return invoke_as_numpy(polynomials.polyadd, a1, a2)


def polysub(a1: Any, a2: Any) -> ndarray:
    """The difference of two polynomials."""
    return invoke_as_numpy(polynomials.polyadd, a1, a2, subtract=True)


def polymul(a1: Any, a2: Any) -> ndarray:
    """The product of two polynomials, whose leading zeros are dropped first."""
    return invoke_as_numpy(polynomials.polymul, _trimmed(a1), _trimmed(a2))


def polydiv(u: Any, v: Any) -> tuple[ndarray, ndarray]:
    """The quotient of two polynomials, and the remainder without its leading zeros."""
    quotient, remainder = invoke_as_numpy(polynomials.polydiv, u, v)
    return quotient, _trimmed(remainder, _NEGLIGIBLE)


def polyint(p: Any, m: int = 1, k: Any = None) -> ndarray:
    """The ``m``-th antiderivative of ``p``; ``k`` holds the constants in the order of their use."""
    return invoke_as_numpy(polynomials.polyint, p, 0 if k is None else k, m=as_size(m))


def vander(x: Any, N: int | None = None, increasing: bool = False) -> ndarray:
    """The matrix whose columns are the first ``N`` powers of ``x``, by default the highest first."""
    columns = None if N is None else as_size(N)
    return invoke_as_numpy(polynomials.vander, x, columns=columns, increasing=increasing)


def polyfit(
    x: Any,
    y: Any,
    deg: int,
    rcond: float | None = None,
    full: bool = False,
    w: Any = None,
    cov: bool | str = False,
) -> Any:
    """The polynomial of degree ``deg`` that fits the points best, by least squares.

    Args:
        x: the points' positions.
        y: their values, or a column of values for each of several fits.
        deg: the degree.
        rcond: singular values below this share of the largest count as 0.
        full: also give the residuals, the rank, the singular values and ``rcond``.
        w: a weight for each point's residual, before it is squared.
        cov: also give the coefficients' covariance; ``"unscaled"`` takes ``w`` as ``1 / sigma``.
    """
    check_choice("cov", cov, (False, True, "unscaled"))
    x = x if isinstance(x, Array) else onp.array(x)
    if rcond is None:
        is_single = is_float(x.dtype) and onp.dtype(x.dtype).itemsize < 8
        rcond = x.size * float(onp.finfo(onp.float32 if is_single else onp.float64).eps)
    deg = int(deg)
    fit, residuals, rank, s, *covariance = invoke_as_numpy(
        polynomials.polyfit, x, y, rcond, w, deg=deg, cov=False if full else cov
    )
    if full:
        is_overdetermined = int(rank) == deg + 1 < x.size
        return fit, residuals if is_overdetermined else residuals[:0], int(rank), s, rcond
    return (fit, *covariance) if cov else fit
