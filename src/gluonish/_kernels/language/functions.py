"""Elementary functions of float32, to a few units in the last place. Subnormal numbers count as 0."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gluonish._kernels.language.values import Float, fma, intrinsic, maximum, minimum, where

_LN2_HIGH = 355 / 512  # so short that its whole multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest whole number in the lowest bits
_FRACTION_BITS, _EXPONENT_BIAS = 23, 127

sqrt = functools.partial(intrinsic, "sqrt")
copysign = functools.partial(intrinsic, "copysign")


def polynomial(x: Float, coefficients: Sequence[float]) -> Float:
    """That with these coefficients, the constant first."""
    return functools.reduce(lambda total, c: fma(total, x, c), coefficients[::-1])  # type: ignore[return-value]


def _exponential_parts(x: Float) -> tuple[Float, Float]:
    """``half`` and ``rest``, such that ``exp(x)`` is ``2 * half * (1 + rest)``."""
    shifted = fma(x, 1 / math.log(2), _ROUNDER)
    whole = shifted - _ROUNDER
    r = fma(whole, -_LN2_LOW, fma(whole, -_LN2_HIGH, x))
    rest = fma(r * r, polynomial(r, [1 / math.factorial(n) for n in range(2, 8)]), r)
    # Half the power of two, since the whole of it may overflow where the result does not.
    return ((shifted.view("i32") + (_EXPONENT_BIAS - 1)) << _FRACTION_BITS).view("float"), rest


def exp(x: Float) -> Float:
    half, rest = _exponential_parts(minimum(maximum(x, -87.5), 89.0))
    return fma(rest, 2.0, 2.0) * half


def _expm1_by_argument(x: float) -> float:
    return math.expm1(x) / x if x else 1.0


def decay(x: Float) -> Float:
    """``exp`` of a number that is not positive, in fewer steps that wait less for one another."""
    x = maximum(x, -88.0)
    shifted = fma(x, 1 / math.log(2), _ROUNDER + _EXPONENT_BIAS)
    whole = shifted - (_ROUNDER + _EXPONENT_BIAS)
    r = fma(whole, -_LN2_LOW, fma(whole, -_LN2_HIGH, x))
    a, b, c, d, e = _fitted(_expm1_by_argument, 4, -math.log(2) / 2, math.log(2) / 2)
    square = r * r
    series = fma(fma(fma(r, e, d), square, fma(r, c, b)), square, fma(r, a, 1.0))
    return series * (shifted.view("i32") << _FRACTION_BITS).view("float")


def expm1(x: Float) -> Float:
    half, rest = _exponential_parts(minimum(maximum(x, -20.0), 89.0))
    return fma(half, rest, half - 0.5) * 2.0


# tanh(x) / x as a ratio of polynomials in x², fitted for relative error up to 9, where tanh is 1.
_TANH_ABOVE = 1.0, 0.1338398, 0.0034989961, 2.0661266e-05, 1.3419826e-08
_TANH_BELOW = 1.0, 0.467173, 0.025890207, 0.00032910387, 7.804731e-07


def tanh(x: Float) -> Float:
    x = _within(x, 9.0)
    square = x * x
    return _within(x * polynomial(square, _TANH_ABOVE) / polynomial(square, _TANH_BELOW), 1.0)


def _within(x: Float, bound: float) -> Float:
    return minimum(maximum(x, -bound), bound)


def sigmoid(x: Float) -> Float:
    return 1.0 / (1.0 + exp(-x))


def log(x: Float) -> Float:
    bits = x.view("i32")
    power = (bits - int(np.float32(0.5**0.5).view(np.int32))) >> _FRACTION_BITS
    near_one = (bits - (power << _FRACTION_BITS)).view("float")
    s = (near_one - 1.0) / (near_one + 1.0)
    series = s * polynomial(s * s, [2 / n for n in range(1, 11, 2)])  # of 2 artanh(s)
    found = fma(power.to("float"), _LN2_HIGH, fma(power.to("float"), _LN2_LOW, series))
    unusual = where(x == 0, -math.inf, where(x < 0, math.nan, x))
    return where((x > 0) & (x < math.inf), found, unusual)


def log1p(x: Float) -> Float:
    rounded = x + 1.0
    is_plain = (rounded == 1.0) | (rounded == math.inf)
    return where(is_plain, x, log(rounded) * (x / (rounded - 1.0)))


@functools.cache
def _fitted(function: Callable[[float], float], degree: int, low: float, high: float) -> Any:
    """The coefficients of a polynomial in the distance from the middle of a range."""
    middle, radius = (low + high) / 2, (high - low) / 2
    shifted = np.vectorize(lambda t: function(t + middle))
    series = np.polynomial.Chebyshev.interpolate(shifted, degree, domain=(-radius, radius))
    return series.convert(kind=np.polynomial.Polynomial).coef.tolist()


def _erf_by_square(square: float) -> float:
    return math.erf(square**0.5) / square**0.5


def _log_erfc(x: float) -> float:
    return math.log(math.erfc(x))


def erf(x: Float) -> Float:
    near = x * polynomial(fma(x, x, -0.5), _fitted(_erf_by_square, 6, 0, 1))
    far = 1.0 - decay(polynomial(minimum(abs(x), 4.0) - 2.5, _fitted(_log_erfc, 8, 1, 4)))
    return where(abs(x) < 1, near, copysign(far, x))


def _inverse_erf_by_argument(w: float) -> float:
    """``erfinv(x) / x``, where ``w`` is ``-log(1 - x²)``."""
    from statistics import NormalDist

    x = math.sqrt(-math.expm1(-w))
    return -NormalDist().inv_cdf(math.exp(-w) / (1 + x) / 2) / math.sqrt(2) / x


def _inverse_erf_in_the_tail(root: float) -> float:
    return _inverse_erf_by_argument(root * root)


def inverse_erf(x: Float) -> Float:
    """In the two ranges of Giles, "Approximating the erfinv function" (2010)."""
    w = -log((1.0 - x) * (1.0 + x))
    near = polynomial(w - 2.5, _fitted(_inverse_erf_by_argument, 9, 0, 5))
    far = polynomial(sqrt(w) - 3.125, _fitted(_inverse_erf_in_the_tail, 10, 2.125, 4.125))
    return x * where(w < 5, near, where(w == math.inf, w, far))
