"""Polynomials, and the financial functions, which are polynomials in the rate of interest.

A polynomial is a vector of coefficients from the highest power down.
"""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._core.array import Array, adopt, invoke
from gluonish._core.array_type import as_size, is_float
from gluonish._core.errors import check_choice
from gluonish._core.registry import Op
from gluonish._ops import finance, polynomials
from gluonish.numpy._ndarray import ndarray

__all__ = [
    "mirr",
    "npv",
    "pmt",
    "poly",
    "polyadd",
    "polydiv",
    "polyfit",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "ppmt",
    "pv",
    "rate",
    "roots",
    "vander",
]

_NEGLIGIBLE = 1e-8  # NumPy drops a remainder's leading coefficients up to this size


def _as_numpy_would(op: Op, *operands: Any, **attrs: Any) -> Any:
    """Apply ``op`` with lists read as float64 or int64, since MXNet leaves it to NumPy."""
    inputs = [onp.array(x) if isinstance(x, list | tuple | range) else x for x in operands]
    return invoke(op, *inputs, kind=ndarray, **attrs)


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
    return _as_numpy_would(polynomials.poly, seq_of_zeros)


def roots(p: Any) -> ndarray:
    """The roots of ``p``, with NaN for each complex one. Their number depends on its values."""
    p = _trimmed(p)
    nonzero = onp.flatnonzero(p._host())
    zeros = p.size - 1 - int(nonzero[-1]) if nonzero.size else 0
    return _as_numpy_would(polynomials.roots, p, zeros=zeros)


def polyadd(a1: Any, a2: Any) -> ndarray:
    """The sum of two polynomials."""
    return _as_numpy_would(polynomials.polyadd, a1, a2)


def polysub(a1: Any, a2: Any) -> ndarray:
    """The difference of two polynomials."""
    return _as_numpy_would(polynomials.polyadd, a1, a2, subtract=True)


def polymul(a1: Any, a2: Any) -> ndarray:
    """The product of two polynomials, whose leading zeros are dropped first."""
    return _as_numpy_would(polynomials.polymul, _trimmed(a1), _trimmed(a2))


def polydiv(u: Any, v: Any) -> tuple[ndarray, ndarray]:
    """The quotient of two polynomials, and the remainder without its leading zeros."""
    quotient, remainder = _as_numpy_would(polynomials.polydiv, u, v)
    return quotient, _trimmed(remainder, _NEGLIGIBLE)


def polyint(p: Any, m: int = 1, k: Any = None) -> ndarray:
    """The ``m``-th antiderivative of ``p``; ``k`` holds the constants in the order of their use."""
    return _as_numpy_would(polynomials.polyint, p, 0 if k is None else k, m=as_size(m))


def vander(x: Any, N: int | None = None, increasing: bool = False) -> ndarray:
    """The matrix whose columns are the first ``N`` powers of ``x``, by default the highest first."""
    columns = None if N is None else as_size(N)
    return _as_numpy_would(polynomials.vander, x, columns=columns, increasing=increasing)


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
    fit, residuals, rank, s, *covariance = _as_numpy_would(
        polynomials.polyfit, x, y, rcond, w, deg=deg, cov=False if full else cov
    )
    if full:
        is_overdetermined = int(rank) == deg + 1 < x.size
        return fit, residuals if is_overdetermined else residuals[:0], int(rank), s, rcond
    return (fit, *covariance) if cov else fit


_TIMES = {"end": 0, "e": 0, "finish": 0, "begin": 1, "b": 1, "beginning": 1, "start": 1}


def _in_advance(when: Any) -> Any:
    """``when`` as 1 for the start of each period and 0 for its end."""
    if isinstance(when, list | tuple):
        return [_in_advance(item) for item in when]
    if isinstance(when, str | int | float):
        return _TIMES.get(check_choice("when", when, (*_TIMES, 0, 1)), when)  # type: ignore[arg-type]
    return when


def pv(rate: Any, nper: Any, pmt: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The sum now that, with ``nper`` payments of ``pmt``, balances ``fv`` at the end."""
    return _as_numpy_would(finance.present_value, rate, nper, pmt, fv, _in_advance(when))


def pmt(rate: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The payment in each of ``nper`` periods that balances ``pv`` now and ``fv`` at the end."""
    return _as_numpy_would(finance.payment, rate, nper, pv, fv, _in_advance(when))


def ppmt(rate: Any, per: Any, nper: Any, pv: Any, fv: Any = 0, when: Any = "end") -> ndarray:
    """The part of payment number ``per``, counted from 1, that is not interest."""
    return _as_numpy_would(finance.principal_payment, rate, per, nper, pv, fv, _in_advance(when))


def rate(
    nper: Any,
    pmt: Any,
    pv: Any,
    fv: Any,
    when: Any = "end",
    guess: Any = None,
    tol: Any = None,
    maxiter: int = 100,
) -> ndarray:
    """The interest per period at which the sums balance; NaN where the search does not settle."""
    search = 0.1 if guess is None else guess, 1e-6 if tol is None else tol
    return _as_numpy_would(
        finance.interest_rate,
        nper,
        pmt,
        pv,
        fv,
        _in_advance(when),
        *search,
        maxiter=as_size(maxiter),
    )


def npv(rate: Any, values: Any) -> ndarray:
    """What cash flows, one a period and the first of them now, are worth now."""
    return _as_numpy_would(finance.net_present_value, rate, values)


def mirr(values: Any, finance_rate: Any, reinvest_rate: Any) -> ndarray:
    """The return per period if costs are borrowed at one rate and gains reinvested at another."""
    return _as_numpy_would(finance.modified_return, values, finance_rate, reinvest_rate)
