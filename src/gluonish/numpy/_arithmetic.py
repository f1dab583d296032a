"""Elementwise functions of two or more operands. Plain numbers give a plain number."""

from __future__ import annotations

import operator
from typing import Any

import numpy as onp

import gluonish.numpy as np
from gluonish._arrays import base
from gluonish._arrays.conversion import exact_operand
from gluonish._core.base.dialect import default_float, np_semantics
from gluonish._core.base.errors import MXNetError, MXNetValueError
from gluonish._core.tracing.array import Array
from gluonish._core.tracing.dispatch import invoke
from gluonish._ops import arithmetic, reductions
from gluonish._ops.common import broadcast_shape
from gluonish.numpy._ndarray import ndarray, rules
from gluonish.numpy._ufunc import are_numbers, of_two


def add(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The sum of ``x1`` and ``x2``, element by element."""
    return of_two(arithmetic.add, onp.add, x1, x2, out, kwargs)


def subtract(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The difference of ``x1`` and ``x2``, element by element."""
    return of_two(arithmetic.subtract, onp.subtract, x1, x2, out, kwargs)


def multiply(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The product of ``x1`` and ``x2``, element by element."""
    return of_two(arithmetic.multiply, onp.multiply, x1, x2, out, kwargs)


def floor_divide(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The quotient of ``x1`` and ``x2``, rounded down."""
    return of_two(arithmetic.floor_divide, onp.floor_divide, x1, x2, out, kwargs)


def mod(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The remainder of ``x1 / x2`` with the sign of ``x2``; 0 where ``x2`` is 0."""
    return of_two(arithmetic.mod, onp.mod, x1, x2, out, kwargs)


def fmod(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The remainder of ``x1 / x2`` with the sign of ``x1``; 0 where ``x2`` is 0."""
    return of_two(arithmetic.fmod, onp.fmod, x1, x2, out, kwargs)


def float_power(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``x1`` to the power ``x2``, in float64."""
    return of_two(arithmetic.float_power, onp.float_power, x1, x2, out, kwargs)


def maximum(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The larger of each pair, or NaN if either is."""
    return of_two(arithmetic.maximum, onp.maximum, x1, x2, out, kwargs)


def minimum(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The smaller of each pair, or NaN if either is."""
    return of_two(arithmetic.minimum, onp.minimum, x1, x2, out, kwargs)


def fmax(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The larger of each pair, passing over NaN."""
    return of_two(arithmetic.fmax, onp.fmax, x1, x2, out, kwargs)


def fmin(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The smaller of each pair, passing over NaN."""
    return of_two(arithmetic.fmin, onp.fmin, x1, x2, out, kwargs)


def hypot(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``sqrt(x1**2 + x2**2)``, without overflow on the way."""
    return of_two(arithmetic.hypot, onp.hypot, x1, x2, out, kwargs)


def arctan2(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The angle of the point ``(x2, x1)``, between -π and π."""
    return of_two(arithmetic.arctan2, onp.arctan2, x1, x2, out, kwargs)


def logaddexp(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``log(exp(x1) + exp(x2))``, without overflow on the way."""
    return of_two(arithmetic.logaddexp, onp.logaddexp, x1, x2, out, kwargs)


def ldexp(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``x1 * 2**x2``; the exponents need not be whole."""
    return of_two(arithmetic.ldexp, _ldexp, x1, x2, out, kwargs)


def copysign(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The magnitude of ``x1`` with the sign of ``x2``."""
    return of_two(arithmetic.copysign, onp.copysign, x1, x2, out, kwargs)


def heaviside(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """0 where ``x1`` is negative, 1 where it is positive, and ``x2`` where it is 0."""
    return of_two(arithmetic.heaviside, onp.heaviside, x1, x2, out, kwargs)


def gcd(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The greatest common divisor of each pair of integers."""
    return of_two(arithmetic.gcd, onp.gcd, x1, x2, out, kwargs)


def lcm(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The least common multiple of each pair of integers."""
    return of_two(arithmetic.lcm, onp.lcm, x1, x2, out, kwargs)


def bitwise_and(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The bits that are set in both integers."""
    return of_two(arithmetic.bitwise_and, onp.bitwise_and, x1, x2, out, kwargs)


def bitwise_or(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The bits that are set in either integer."""
    return of_two(arithmetic.bitwise_or, onp.bitwise_or, x1, x2, out, kwargs)


def bitwise_xor(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The bits that are set in exactly one of the integers."""
    return of_two(arithmetic.bitwise_xor, onp.bitwise_xor, x1, x2, out, kwargs)


def bitwise_left_shift(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The bits of ``x1`` moved ``x2`` places to the left."""
    return of_two(arithmetic.left_shift, onp.left_shift, x1, x2, out, kwargs)


def bitwise_right_shift(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The bits of ``x1`` moved ``x2`` places to the right, keeping the sign."""
    return of_two(arithmetic.right_shift, onp.right_shift, x1, x2, out, kwargs)


def equal(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether ``x1 == x2``, element by element."""
    return of_two(arithmetic.equal, onp.equal, x1, x2, out, kwargs)


def not_equal(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether ``x1 != x2``, element by element."""
    return of_two(arithmetic.not_equal, onp.not_equal, x1, x2, out, kwargs)


def less(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether ``x1 < x2``, element by element."""
    return of_two(arithmetic.less, onp.less, x1, x2, out, kwargs)


def less_equal(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether ``x1 <= x2``, element by element."""
    return of_two(arithmetic.less_equal, onp.less_equal, x1, x2, out, kwargs)


def greater(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether ``x1 > x2``, element by element."""
    return of_two(arithmetic.greater, onp.greater, x1, x2, out, kwargs)


def greater_equal(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether ``x1 >= x2``, element by element."""
    return of_two(arithmetic.greater_equal, onp.greater_equal, x1, x2, out, kwargs)


def logical_and(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether both of each pair are nonzero."""
    return of_two(arithmetic.logical_and, onp.logical_and, x1, x2, out, kwargs)


def logical_or(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether either of each pair is nonzero."""
    return of_two(arithmetic.logical_or, onp.logical_or, x1, x2, out, kwargs)


def logical_xor(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """Whether exactly one of each pair is nonzero."""
    return of_two(arithmetic.logical_xor, onp.logical_xor, x1, x2, out, kwargs)


def _ldexp(x1: float, x2: float) -> float:
    return x1 * onp.exp2(x2)


def divide(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """The quotient of ``x1`` and ``x2``, element by element. Integers give the default float."""
    if np_semantics().dtype and not kwargs and not are_numbers(x1, x2):
        return invoke(arithmetic.divide, x1, x2, default_dtype=default_float(), out=out, **rules())
    return of_two(arithmetic.divide, onp.divide, x1, x2, out, kwargs)


def power(x1: Any, x2: Any, out: ndarray | None = None, **kwargs: Any) -> ndarray:
    """``x1`` to the power ``x2``, element by element."""
    if isinstance(x1, Array) and not kwargs:
        return base.power(x1, x2, out, **rules())
    return of_two(
        arithmetic.power, operator.pow if isinstance(x2, int) else onp.power, x1, x2, out, kwargs
    )


def divmod(x1: Any, x2: Any) -> tuple[ndarray, ndarray]:
    """The quotient rounded down, and the remainder that goes with it."""
    return onp.divmod(x1, x2) if are_numbers(x1, x2) else tuple(invoke(arithmetic.divmod, x1, x2))


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """``x`` where ``condition`` holds and ``y`` elsewhere; with neither, ``nonzero(condition)``."""
    if x is None and y is None:
        return np.nonzero(condition)
    if x is None or y is None:
        raise MXNetValueError("where: x and y go together.", fix="give both, or neither")
    if are_numbers(condition, x, y):
        return x if condition else y
    return invoke(arithmetic.where, condition, x, y, **rules())


def clip(a: Any, a_min: Any, a_max: Any, out: ndarray | None = None) -> ndarray:
    """The elements moved into ``[a_min, a_max]``; a bound of None is open."""
    if a_min is None and a_max is None:
        raise MXNetValueError("clip: there is no bound.", fix="give a_min, a_max or both")
    if out is None and are_numbers(a, *(x for x in (a_min, a_max) if x is not None)):
        return onp.clip(a, a_min, a_max)
    return invoke(arithmetic.clip, a, a_min, a_max, out=out)


def isclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> ndarray:
    """Whether ``abs(a - b) <= atol + rtol * abs(b)``, element by element."""
    if are_numbers(a, b):
        return onp.isclose(a, b, rtol, atol, equal_nan)  # type: ignore[return-value]
    return invoke(arithmetic.isclose, a, b, rtol, atol, equal_nan=equal_nan)


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether ``isclose`` holds of every pair."""
    close = isclose(a, b, rtol, atol, equal_nan)
    return bool(close if are_numbers(close) else invoke(reductions.all, close))


def _pair(a: Any, b: Any) -> tuple[Any, Any]:
    """Two arrays on one device; a list of integers stays exact."""
    beside = next((x for x in (a, b) if isinstance(x, Array)), None)
    return exact_operand(a, beside), exact_operand(b, beside)


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Whether two arrays have the same shape and the same elements."""
    a1, a2 = _pair(a1, a2)
    if a1.shape != a2.shape:
        return False
    same = invoke(arithmetic.equal, a1, a2)
    if equal_nan:
        same = logical_or(same, logical_and(not_equal(a1, a1), not_equal(a2, a2)))
    return bool(invoke(reductions.all, same))


def array_equiv(a1: Any, a2: Any) -> bool:
    """Whether two arrays can be broadcast together, and then have the same elements."""
    a1, a2 = _pair(a1, a2)
    try:
        broadcast_shape(a1.shape, a2.shape)
    except MXNetError:
        return False
    return bool(invoke(reductions.all, invoke(arithmetic.equal, a1, a2)))


atan2 = arctan2
pow = power
remainder = mod
true_divide = divide
