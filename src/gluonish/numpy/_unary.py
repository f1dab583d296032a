"""Elementwise functions of one operand. A plain number gives a plain number."""

from __future__ import annotations

from typing import Any

import numpy as onp

from gluonish._arrays.stray_keywords import ignore
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import unary
from gluonish.numpy._ndarray import ndarray
from gluonish.numpy._ufunc import are_numbers, of_one


def absolute(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The absolute value of each element."""
    return of_one(unary.absolute, onp.absolute, x, out, kwargs)


def fabs(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The absolute value of each element."""
    return of_one(unary.absolute, onp.fabs, x, out, kwargs)


def negative(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The negative of each element."""
    return of_one(unary.negative, onp.negative, x, out, kwargs)


def positive(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """A copy of the elements."""
    return of_one(unary.identity, onp.positive, x, out, kwargs)


def sign(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """-1, 0 or 1, by the sign of each element; 0 for NaN."""
    return of_one(unary.sign, onp.sign, x, out, kwargs)


def square(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The square of each element."""
    return of_one(unary.square, onp.square, x, out, kwargs)


def reciprocal(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``1 / x`` of each element, in its own dtype."""
    return of_one(unary.reciprocal, onp.reciprocal, x, out, kwargs)


def sqrt(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The square root of each element."""
    return of_one(unary.sqrt, onp.sqrt, x, out, kwargs)


def cbrt(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The cube root of each element."""
    return of_one(unary.cbrt, onp.cbrt, x, out, kwargs)


def exp(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The exponential of each element."""
    return of_one(unary.exp, onp.exp, x, out, kwargs)


def expm1(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``exp(x) - 1`` of each element, accurate near 0."""
    return of_one(unary.expm1, onp.expm1, x, out, kwargs)


def log(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The natural logarithm of each element."""
    return of_one(unary.log, onp.log, x, out, kwargs)


def log2(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The base-2 logarithm of each element."""
    return of_one(unary.log2, onp.log2, x, out, kwargs)


def log10(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The base-10 logarithm of each element."""
    return of_one(unary.log10, onp.log10, x, out, kwargs)


def log1p(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``log(1 + x)`` of each element, accurate near 0."""
    return of_one(unary.log1p, onp.log1p, x, out, kwargs)


def sin(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The sine of each element."""
    return of_one(unary.sin, onp.sin, x, out, kwargs)


def cos(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The cosine of each element."""
    return of_one(unary.cos, onp.cos, x, out, kwargs)


def tan(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The tangent of each element."""
    return of_one(unary.tan, onp.tan, x, out, kwargs)


def arcsin(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The inverse sine of each element."""
    return of_one(unary.arcsin, onp.arcsin, x, out, kwargs)


def arccos(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The inverse cosine of each element."""
    return of_one(unary.arccos, onp.arccos, x, out, kwargs)


def arctan(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The inverse tangent of each element."""
    return of_one(unary.arctan, onp.arctan, x, out, kwargs)


def sinh(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The hyperbolic sine of each element."""
    return of_one(unary.sinh, onp.sinh, x, out, kwargs)


def cosh(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The hyperbolic cosine of each element."""
    return of_one(unary.cosh, onp.cosh, x, out, kwargs)


def tanh(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The hyperbolic tangent of each element."""
    return of_one(unary.tanh, onp.tanh, x, out, kwargs)


def arcsinh(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The inverse hyperbolic sine of each element."""
    return of_one(unary.arcsinh, onp.arcsinh, x, out, kwargs)


def arccosh(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The inverse hyperbolic cosine of each element."""
    return of_one(unary.arccosh, onp.arccosh, x, out, kwargs)


def arctanh(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The inverse hyperbolic tangent of each element."""
    return of_one(unary.arctanh, onp.arctanh, x, out, kwargs)


def degrees(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Angles in radians converted to degrees."""
    return of_one(unary.degrees, onp.degrees, x, out, kwargs)


def radians(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Angles in degrees converted to radians."""
    return of_one(unary.radians, onp.radians, x, out, kwargs)


def ceil(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Each element rounded up."""
    return of_one(unary.ceil, onp.ceil, x, out, kwargs)


def floor(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Each element rounded down."""
    return of_one(unary.floor, onp.floor, x, out, kwargs)


def trunc(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Each element rounded toward zero."""
    return of_one(unary.trunc, onp.trunc, x, out, kwargs)


def fix(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Each element rounded toward zero."""
    return of_one(unary.fix, onp.trunc, x, out, kwargs)


def rint(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The nearest whole number to each element; halves go down, unlike in NumPy."""
    return of_one(unary.rint, onp.rint, x, out, kwargs)


def invert(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Each integer with its bits flipped, or each bool negated."""
    return of_one(unary.invert, onp.invert, x, out, kwargs)


def logical_not(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element is zero."""
    return of_one(unary.logical_not, onp.logical_not, x, out, kwargs)


def isnan(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element is NaN."""
    return of_one(unary.isnan, onp.isnan, x, out, kwargs)


def isinf(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element is infinite."""
    return of_one(unary.isinf, onp.isinf, x, out, kwargs)


def isposinf(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element is positive infinity."""
    return of_one(unary.isposinf, onp.isposinf, x, out, kwargs)


def isneginf(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element is negative infinity."""
    return of_one(unary.isneginf, onp.isneginf, x, out, kwargs)


def isfinite(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element is neither infinite nor NaN."""
    return of_one(unary.isfinite, onp.isfinite, x, out, kwargs)


def signbit(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether each element has a minus sign, as -0.0 does."""
    return of_one(unary.signbit, onp.signbit, x, out, kwargs)


def spacing(x: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The distance from each element to the next float away from zero."""
    return of_one(unary.spacing, onp.spacing, x, out, kwargs)


def around(
    x: Any, decimals: int = 0, out: ndarray | None = None, *, name: str | None = None
) -> ndarray:
    """Each element rounded to so many decimals; halves go to the even neighbour."""
    if out is None and are_numbers(x):
        return onp.around(x, decimals)
    return invoke(unary.around, x, decimals=decimals, out=out)


def nan_to_num(
    x: Any,
    copy: bool = True,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    **stray: Any,
) -> ndarray:
    """``x`` with NaN and infinities replaced, by default with 0 and the dtype's extremes."""
    ignore(stray)
    if are_numbers(x):
        return onp.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)
    out = None if copy or not isinstance(x, Array) else x
    return invoke(unary.nan_to_num, x, nan, posinf, neginf, out=out)


def i0(x: Any) -> ndarray:
    """The modified Bessel function of the first kind and order 0, of each element."""
    return of_one(unary.i0, onp.i0, x, None, {})


def real(val: Any) -> ndarray:
    """The real part, which is the whole: no dtype is complex."""
    return positive(val)


def frexp(x: Any) -> tuple[ndarray, ndarray]:
    """Mantissas in [0.5, 1) and integer exponents, with ``x = mantissa * 2**exponent``."""
    return onp.frexp(x) if are_numbers(x) else tuple(invoke(unary.frexp, x))


def modf(x: Any) -> tuple[ndarray, ndarray]:
    """The fractional and the whole part of each element, both with its sign."""
    return onp.modf(x) if are_numbers(x) else tuple(invoke(unary.modf, x))


abs = absolute
acos = arccos
acosh = arccosh
asin = arcsin
asinh = arcsinh
atan = arctan
atanh = arctanh
bitwise_invert = bitwise_not = invert
deg2rad = radians
rad2deg = degrees
round = round_ = around
