"""Elementwise operators of two or more operands, with broadcasting. Any operand may be a number."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError
from gluonish._core.base.pickling import tagged
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.checks import require
from gluonish._core.ir.registry import Op, op
from gluonish._core.ir.traits import ALL_INPUTS, ByDialect, Dtypes, Kind, Precision
from gluonish._ops.common import (
    Rules,
    as_float,
    as_numpy_float,
    broadcast_shape,
    cast,
    check_integers,
    check_same_shape,
    is_number,
    nonzero_or_one,
    promote,
    quotient,
    widened,
    with_slopes,
)
from gluonish._ops.half import broadcast_half, in_float32

Binary = Callable[[jax.Array, jax.Array], jax.Array]


@tagged("gluonish:division error")
class DivisionError(MXNetError, FloatingPointError):
    """An integer divided by zero."""


def operands(a: jax.Array, b: jax.Array, rules: Rules) -> list[jax.Array]:
    """Two operands in one dtype, their shapes having been checked."""
    shape = broadcast_shape(a.shape, b.shape)
    pairs = zip((a, b), promote(a, b, rules=rules), strict=True)
    return [x if is_number(given) else broadcast_half(x, shape) for given, x in pairs]


def _arithmetic(name: str, function: Binary, **traits: Any) -> Op:
    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        return function(*operands(a, b, rules))

    return op(name, kind=Kind.ELEMENTWISE, **traits)(apply)


def _numeric(function: Binary) -> Binary:
    """``function``, refusing two bool arrays."""

    def checked(a: jax.Array, b: jax.Array) -> jax.Array:
        if a.dtype == bool:
            raise MXNetTypeError(
                "this is not defined between bool arrays.",
                fix="convert one with .astype('int32'), or use logical_xor and its kin",
            )
        return function(a, b)

    return checked


def _remainder(function: Binary) -> Binary:
    return _numeric(lambda a, b: jnp.where(b == 0, 0, function(a, nonzero_or_one(b))))


def _floor_divide(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.floor(quotient(a, b)) if is_float(a.dtype) else jnp.where(b == 0, 0, a // b)


add = _arithmetic("_npi_add", jnp.add)
subtract = _arithmetic("_npi_subtract", _numeric(jnp.subtract))
multiply = _arithmetic("_npi_multiply", jnp.multiply)
mod = _arithmetic("_npi_mod", _remainder(jnp.mod))
fmod = _arithmetic("_npi_fmod", _remainder(jnp.fmod))
floor_divide = _arithmetic("_npi_floor_divide", _numeric(_floor_divide))


@op("_npi_true_divide", kind=Kind.ELEMENTWISE)
def divide(
    a: jax.Array, b: jax.Array, *, rules: Rules = "np", default_dtype: DTypeLike = np.float32
) -> jax.Array:
    if rules != "nd" and not any(is_float(x.dtype) and not is_number(x) for x in (a, b)):
        a, b = cast(a, default_dtype), cast(b, default_dtype)
    divides_number = is_number(a)
    a, b = operands(a, b, rules)
    if not is_float(a.dtype):
        if not divides_number:  # which MXNet does in floats
            fix = "convert with .astype('float32') to get infinity"
            require(lambda: b != 0, "an integer is divided by 0.", error=DivisionError, fix=fix)
        return _numeric(jax.lax.div)(*jnp.broadcast_arrays(a, b))
    return quotient(a, b)


@op("_npi_divmod", kind=Kind.ELEMENTWISE)
def divmod(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    a, b = operands(a, b, "np")
    if not is_float(a.dtype):
        return floor_divide(a, b), mod(a, b)
    # Unlike floor(a / b), this quotient always agrees with the remainder.
    whole, remainder = jnp.divmod(a, b)
    return jnp.where(b == 0, jax.lax.stop_gradient(a / b), whole), remainder


_larger = with_slopes(jnp.maximum, lambda _, a, b: a >= b, lambda _, a, b: a < b)
_smaller = with_slopes(jnp.minimum, lambda _, a, b: a <= b, lambda _, a, b: a > b)


def _choice(name: str, function: Binary, *, skips_nan: bool = False) -> Op:
    """A tie sends the whole gradient to the leftmost array, where JAX would split it."""

    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        a, b = jnp.broadcast_arrays(*operands(*((b, a) if is_number(a) else (a, b)), rules))
        if skips_nan:
            a, b = jnp.where(a != a, b, a), jnp.where(b != b, a, b)
        return function(a, b)

    return op(name, kind=Kind.ELEMENTWISE)(apply)


maximum = _choice("_npi_maximum", _larger)
minimum = _choice("_npi_minimum", _smaller)
fmax = _choice("_npi_fmax", _larger, skips_nan=True)
fmin = _choice("_npi_fmin", _smaller, skips_nan=True)

# x**0 is constant and so is 0**y, though the textbook slopes give 0 * inf for both.
_real_power: Binary = with_slopes(
    jax.lax.pow,
    lambda _, x, y: y * _real_power(x, jnp.where((x == 0) & (y == 0), 0, y - 1)),
    lambda power, x, y: jnp.where(x == 0, 0, power) * jnp.log(nonzero_or_one(x)),
)


def _power(a: jax.Array, b: jax.Array) -> jax.Array:
    if is_float(a.dtype):
        return _real_power(*jnp.broadcast_arrays(a, b))
    if a.dtype == bool:
        return a | ~b
    # A negative power is a fraction, which truncates to 0, unless the base is 1 or -1.
    return jnp.where((b < 0) & (jnp.abs(a) != 1), 0, jnp.power(a, jnp.abs(b)))


power = _arithmetic("_npi_power", _power, precision=Precision.FULL)


@op("_npi_power_scalar", kind=Kind.ELEMENTWISE, precision=Precision.FULL)
def integer_power(x: jax.Array, *, scalar: int | float, rules: Rules = "np") -> jax.Array:
    """A power whose exponent is fixed, so that it can become multiplications or a square root."""
    x, exponent = promote(x, jnp.asarray(scalar), rules=rules)
    if is_float(x.dtype) and abs(scalar) == 0.5:
        return jnp.sqrt(x) if scalar > 0 else jax.lax.rsqrt(x)
    if float(scalar).is_integer() and (scalar >= 0 or is_float(x.dtype)):
        return x ** int(scalar)
    return _power(x, exponent)


@op("_npi_float_power", kind=Kind.ELEMENTWISE, precision=Precision.FULL)
def float_power(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
    return power(cast(a, np.float64), cast(b, np.float64))


def _real(name: str, function: Binary, *, keeps_integers: bool = False, **traits: Any) -> Op:
    """A function of two real numbers. Integers stay integers beside a number, as in MXNet."""

    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        keeps = keeps_integers or rules == "nd" or is_number(a) or is_number(b)
        a, b = operands(a, b, rules)
        result = function(*(widened(as_float(x)) for x in jnp.broadcast_arrays(a, b)))
        return cast(result, a.dtype) if keeps or is_float(a.dtype) else result

    return op(name, kind=Kind.ELEMENTWISE, **traits)(apply)


# Neither has a derivative at the origin, and 0 there keeps NaN out of the other gradients.
_hypot = with_slopes(
    jnp.hypot, lambda h, a, b: a / nonzero_or_one(h), lambda h, a, b: b / nonzero_or_one(h)
)
_arctan2 = with_slopes(
    jnp.arctan2,
    lambda _, a, b: b / nonzero_or_one(a * a + b * b),
    lambda _, a, b: -a / nonzero_or_one(a * a + b * b),
)


def _ldexp(a: jax.Array, b: jax.Array) -> jax.Array:
    # In two steps, since the factor can overflow where the product does not. XLA's exp2 is inexact.
    two, half = jnp.full_like(a, 2), jnp.floor(b / 2)
    return a * jax.lax.pow(two, half) * jax.lax.pow(two, b - half)


def _copysign(a: jax.Array, b: jax.Array) -> jax.Array:
    is_negative = jnp.signbit if is_float(a.dtype) else lambda x: x < 0
    return jnp.where(is_negative(a) == is_negative(b), a, -a)


hypot = _real(
    "_npi_hypot", _hypot, precision=ByDialect(legacy=Precision.FULL, modern=Precision.WIDEST)
)
arctan2 = _real("_npi_arctan2", _arctan2)
logaddexp = _real("_npi_logaddexp", jnp.logaddexp, precision=Precision.FULL)
ldexp = _real("_npi_ldexp", _ldexp, keeps_integers=True, precision=Precision.FULL)
copysign = _arithmetic("_npi_copysign", _numeric(_copysign))


@op("_npi_heaviside", kind=Kind.ELEMENTWISE)
def heaviside(x: jax.Array, at_zero: jax.Array, *, rules: Rules = "np") -> jax.Array:
    x, at_zero = map(as_numpy_float, operands(x, at_zero, "np"))
    step = jnp.where(x != x, jnp.nan, cast(x > 0, x.dtype))
    return jnp.where(x == 0, at_zero, step)


def _integral(name: str, function: Binary) -> Op:
    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        check_integers(*(x for x in (a, b) if not is_number(x)))
        a, b = operands(a, b, "np1" if is_number(a) or is_number(b) else rules)
        return cast(function(a, b), a.dtype)

    return op(name, kind=Kind.ELEMENTWISE)(apply)


def _gcd(a: jax.Array, b: jax.Array) -> jax.Array:
    return a | b if a.dtype == bool else jnp.gcd(a, b)


def _lcm(a: jax.Array, b: jax.Array) -> jax.Array:
    return a & b if a.dtype == bool else jnp.lcm(a, b)


bitwise_and = _integral("_npi_bitwise_and", jnp.bitwise_and)
bitwise_or = _integral("_npi_bitwise_or", jnp.bitwise_or)
bitwise_xor = _integral("_npi_bitwise_xor", jnp.bitwise_xor)
left_shift = _integral("_npi_bitwise_left_shift", jnp.left_shift)
right_shift = _integral("_npi_bitwise_right_shift", jnp.right_shift)
gcd = _integral("_npi_gcd", _gcd)
lcm = _integral("_npi_lcm", _lcm)


def _comparison(name: str, function: Binary) -> Op:
    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        left, right = operands(a, b, rules)
        dtype = left.dtype
        if dtype.kind in "iu" and dtype.itemsize < 8 and (is_number(a) or is_number(b)):
            left, right = cast(a, np.int64), cast(b, np.int64)  # or -1 would wrap beside uint8
        return cast(function(left, right), dtype if rules == "nd" else bool)

    return op(name, kind=Kind.ELEMENTWISE)(apply)


equal = _comparison("_npi_equal", jnp.equal)
not_equal = _comparison("_npi_not_equal", jnp.not_equal)
less = _comparison("_npi_less", jnp.less)
less_equal = _comparison("_npi_less_equal", jnp.less_equal)
greater = _comparison("_npi_greater", jnp.greater)
greater_equal = _comparison("_npi_greater_equal", jnp.greater_equal)
logical_and = _comparison("_npi_logical_and", jnp.logical_and)
logical_or = _comparison("_npi_logical_or", jnp.logical_or)
logical_xor = _comparison("_npi_logical_xor", jnp.logical_xor)


@op("_npi_isclose", kind=Kind.ELEMENTWISE)
def isclose(
    a: jax.Array, b: jax.Array, rtol: jax.Array, atol: jax.Array, *, equal_nan: bool = False
) -> jax.Array:
    a, b = (widened(as_numpy_float(x)) for x in operands(a, b, "np"))
    near = jnp.isfinite(b) & (jnp.abs(a - b) <= atol + rtol * jnp.abs(b))
    return near | (a == b) | (bool(equal_nan) & (a != a) & (b != b))


def _unbroadcast(name: str, broadcasting: Op, aliases: tuple[str, ...]) -> Op:
    def apply(a: jax.Array, b: jax.Array) -> jax.Array:
        check_same_shape(a, b, fix=f"use {name.replace('elemwise', 'broadcast')} to broadcast")
        return broadcasting(a, b, rules="nd")

    return op(name, kind=Kind.ELEMENTWISE, aliases=aliases, same_shape=ALL_INPUTS)(apply)


elemwise_add = _unbroadcast("elemwise_add", add, aliases=("_plus", "_Plus", "_add"))
elemwise_sub = _unbroadcast("elemwise_sub", subtract, aliases=("_minus", "_Minus", "_sub"))
elemwise_mul = _unbroadcast("elemwise_mul", multiply, aliases=("_mul", "_Mul"))
elemwise_div = _unbroadcast("elemwise_div", divide, aliases=("_div", "_Div"))


@op(
    "add_n",
    kind=Kind.ELEMENTWISE,
    aliases=("ElementWiseSum",),
    same_shape=ALL_INPUTS,
    infer=lambda terms, attrs: terms[:1] if len(set(terms)) == 1 and terms[0].device else None,
)
@in_float32
def add_n(*terms: jax.Array) -> jax.Array:
    check_same_shape(*terms)
    return functools.reduce(jnp.add, promote(*terms, rules="nd"))


@op("_npi_where", kind=Kind.ELEMENTWISE)
def where(condition: jax.Array, x: jax.Array, y: jax.Array, *, rules: Rules = "np") -> jax.Array:
    shape = broadcast_shape(condition.shape, x.shape, y.shape)
    if is_number(x) and is_number(y):
        x, y = as_float(x), as_float(y)
    # In 2.0 too, a Python float takes the dtype of the integers that it stands beside.
    truncates = rules == "np" and bool not in (x.dtype, y.dtype) and (is_number(x) or is_number(y))
    x, y = promote(x, y, rules="np1" if truncates else rules)
    return jnp.where(cast(condition, bool), broadcast_half(x, shape), broadcast_half(y, shape))


@op("where", same_shape=(1, 2), dtypes=Dtypes(unrelated=(0,)))
def where_rows(condition: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """The classic ``where``: no broadcasting, but a vector chooses whole rows."""
    check_same_shape(x, y)
    if condition.shape not in (x.shape, x.shape[:1]):
        raise MXNetError(
            "the condition does not match the arrays.",
            expected=f"shape {x.shape}, or {x.shape[:1]} to choose rows",
            got=f"shape {condition.shape}",
        )
    return where(jnp.expand_dims(condition, range(condition.ndim, x.ndim)), x, y, rules="nd")


def _bound(limit: jax.Array, x: jax.Array) -> jax.Array:
    """A bound in the dtype of ``x``, into whose range it is moved rather than wrapped."""
    if x.dtype.kind in "iu" and is_number(limit) and not is_float(limit.dtype):
        own, given = np.iinfo(x.dtype), np.iinfo(limit.dtype)
        limit = jnp.clip(limit, max(own.min, given.min), min(own.max, given.max))
    return broadcast_half(cast(limit, x.dtype), x.shape)


@op("clip", kind=Kind.ELEMENTWISE)
def clip(x: jax.Array, a_min: jax.Array | None, a_max: jax.Array | None) -> jax.Array:
    # An element at a bound keeps its whole gradient. Of crossed bounds, the upper is tried first.
    shape = broadcast_shape(*(given.shape for given in (x, a_min, a_max) if given is not None))
    result = x = broadcast_half(x, shape)
    if a_min is not None:
        result = jnp.where(x < (low := _bound(a_min, x)), low, result)
    if a_max is not None:
        result = jnp.where(x > (high := _bound(a_max, x)), high, result)
    return result
