"""Elementwise operators of one operand."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.base.errors import MXNetError, MXNetTypeError, check_choice
from gluonish._core.ir.array_type import DTypeLike, is_float
from gluonish._core.ir.registry import Op, op
from gluonish._core.ir.traits import Kind, Precision, counted_outputs
from gluonish._ops import common
from gluonish._ops.common import (
    Rules,
    as_float,
    as_numpy_float,
    check_integers,
    quotient,
    widened,
    with_slopes,
)
from gluonish._ops.nn import activations

Unary = Callable[[jax.Array], jax.Array]


def _exact(name: str, function: Unary, **traits: Any) -> Op:
    """A function that is the same under all dtype rules."""

    def apply(x: jax.Array, *, rules: Rules = "np") -> jax.Array:
        return function(x)

    return op(name, kind=Kind.ELEMENTWISE, **traits)(apply)


def _in_own_dtype(function: Unary) -> Unary:
    """A real function computed in at least float32, whose result is truncated for integers."""

    def converted(x: jax.Array) -> jax.Array:
        if common.is_number(x) and not is_float(x.dtype):
            x = as_float(x)  # a Python int has no dtype to keep
        is_long = not is_float(x.dtype) and x.dtype.itemsize == 8
        real = as_numpy_float(x) if is_long else widened(as_float(x))
        return common.cast(function(real), x.dtype)

    return converted


def _float_for(integers: np.dtype) -> DTypeLike:
    return np.float16 if integers.itemsize <= 2 else np.float32


def _real(name: str, function: Unary, **traits: Any) -> Op:
    """A function of real numbers. Only 2.0's ``np`` gives integers a floating-point result."""

    def apply(x: jax.Array, *, rules: Rules = "np") -> jax.Array:
        if is_float(x.dtype) or rules != "np":
            return _in_own_dtype(function)(x)
        return common.cast(function(as_float(x)), _float_for(x.dtype))

    return op(name, kind=Kind.ELEMENTWISE, **traits)(apply)


def _special(name: str, function: Unary, **traits: Any) -> Op:
    """A function that NumPy lacks, and that keeps integers integers in every dialect."""
    return _exact(name, _in_own_dtype(function), **traits)


def _rounding(name: str, function: Unary) -> Op:
    """One that turns integers into floats in 2.0's ``np``, and elsewhere leaves them exact."""

    def apply(x: jax.Array, *, rules: Rules = "np") -> jax.Array:
        if is_float(x.dtype):
            return function(x)
        return common.cast(x, _float_for(x.dtype)) if rules == "np" else x

    return op(name, kind=Kind.ELEMENTWISE)(apply)


def _floats_only(function: Unary) -> Unary:
    """A rounding function, which has nothing to do to integers."""
    return lambda x: function(x) if is_float(x.dtype) else x


def _negative(x: jax.Array) -> jax.Array:
    if x.dtype == bool:
        raise MXNetTypeError("a bool array has no negative.", fix="use ~x or logical_not(x)")
    return -x


def _sign(x: jax.Array) -> jax.Array:
    return x if x.dtype == bool else jnp.where(x != x, 0, jnp.sign(x))


def _invert(x: jax.Array) -> jax.Array:
    check_integers(x)
    return ~x


def _round_half_down(x: jax.Array) -> jax.Array:
    below = jnp.floor(x)
    return jnp.where(x - below <= 0.5, below, jnp.ceil(x))


def _logarithm(base: int) -> Unary:
    def value(x: jax.Array) -> jax.Array:
        # Powers of the base come out whole, which floor(log2(x)) relies on.
        estimate = jnp.log(x) / math.log(base)
        whole = jnp.round(estimate)
        return jnp.where(jax.lax.pow(jnp.full_like(x, base), whole) == x, whole, estimate)

    return with_slopes(value, lambda _, x: 1 / (x * math.log(base)))


def _gamma(x: jax.Array) -> jax.Array:
    # The exponential magnifies the logarithm's rounding error, which float32 would show.
    wide = common.cast(x, np.float64)
    sign = jnp.where((wide < 0) & (jnp.floor(wide) % 2 == 1), -1, 1)
    is_pole = (wide < 0) & (wide == jnp.floor(wide))
    y = jnp.where(is_pole, jnp.nan, sign * jnp.exp(jax.lax.lgamma(wide)))
    # A factorial must not fall short of its whole number, since integers truncate it.
    is_factorial = (wide == jnp.floor(wide)) & (y < 2.0**53)
    return y + jax.lax.stop_gradient(jnp.where(is_factorial, jnp.round(y) - y, 0))


def _straight_through(function: Unary) -> Unary:
    """``function`` with the gradient of the identity."""
    return with_slopes(function, lambda _, x: jnp.ones((), x.dtype))


_absolute = with_slopes(jnp.abs, lambda _, x: _sign(x))  # 0 at 0 and at NaN, unlike JAX's
_i0 = with_slopes(jnp.i0, lambda _, x: jax.lax.bessel_i1e(x) * jnp.exp(jnp.abs(x)))
_round_half_away = _floats_only(jax.lax.round)

identity = _exact("_copy", lambda x: x, aliases=("identity",))
negative = _exact("negative", _negative)
absolute = _exact("abs", _absolute)
square = _exact(
    "square", lambda x: x if x.dtype == bool else jnp.square(x), precision=Precision.FULL
)
sign = _exact("sign", _sign)
reciprocal = _special("reciprocal", jnp.reciprocal, precision=Precision.FULL)
invert = _exact("_npi_bitwise_not", _invert)

ceil = _exact("ceil", _floats_only(jnp.ceil))
floor = _exact("floor", _floats_only(jnp.floor))
trunc = _exact("trunc", _floats_only(jnp.trunc))
round = _exact("round", _round_half_away)
fix = _rounding("fix", jnp.trunc)
rint = _rounding("rint", _round_half_down)

sqrt = _real("sqrt", jnp.sqrt)
cbrt = _real("cbrt", jnp.cbrt)
exp = _real("exp", jnp.exp, precision=Precision.FULL)
expm1 = _real("expm1", jnp.expm1, precision=Precision.FULL)
log = _real("log", jnp.log, precision=Precision.FULL)
log2 = _real("log2", _logarithm(2), precision=Precision.FULL)
log10 = _real("log10", _logarithm(10), precision=Precision.FULL)
log1p = _real("log1p", jnp.log1p, precision=Precision.FULL)
sin = _real("sin", jnp.sin)
cos = _real("cos", jnp.cos)
tan = _real("tan", jnp.tan, precision=Precision.FULL)
arcsin = _real("arcsin", jnp.arcsin, precision=Precision.FULL)
arccos = _real("arccos", jnp.arccos, precision=Precision.FULL)
arctan = _real("arctan", jnp.arctan)
sinh = _real("sinh", jnp.sinh, precision=Precision.FULL)
cosh = _real("cosh", jnp.cosh, precision=Precision.FULL)
tanh = _real("tanh", jnp.tanh)
arcsinh = _real("arcsinh", jnp.arcsinh)
arccosh = _real("arccosh", jnp.arccosh)
arctanh = _real("arctanh", jnp.arctanh, precision=Precision.FULL)
degrees = _real("degrees", jnp.degrees)
radians = _real("radians", jnp.radians)

rsqrt = _special("rsqrt", jax.lax.rsqrt, precision=Precision.FULL)
rcbrt = _special("rcbrt", lambda x: 1 / jnp.cbrt(x), precision=Precision.FULL)
erf = _special("erf", jax.lax.erf)
erfinv = _special("erfinv", jax.lax.erf_inv, precision=Precision.FULL)
gamma = _special("gamma", _gamma, precision=Precision.FULL)
gammaln = _special("gammaln", jax.lax.lgamma, precision=Precision.FULL)
digamma = _special("digamma", jax.lax.digamma, precision=Precision.FULL)
i0 = _exact("_npi_i0", lambda x: _in_own_dtype(_i0)(as_numpy_float(x)))
spacing = _exact("_npi_spacing", lambda x: jnp.spacing(jax.lax.stop_gradient(as_numpy_float(x))))

relu = _exact("relu", activations.relu)
sigmoid = _special("sigmoid", jax.nn.sigmoid)
log_sigmoid = _special("log_sigmoid", jax.nn.log_sigmoid)
mish = _special("mish", jax.nn.mish)
softsign = _special("softsign", activations.softsign)
round_ste = _exact("_contrib_round_ste", _straight_through(_round_half_away))
sign_ste = _exact("_contrib_sign_ste", _straight_through(_sign))
stop_gradient = _exact("BlockGrad", jax.lax.stop_gradient, aliases=("stop_gradient",))


def _predicate(name: str, function: Unary) -> Op:
    def apply(x: jax.Array, *, rules: Rules = "np") -> jax.Array:
        return common.cast(function(x), x.dtype if rules == "nd" else bool)

    return op(name, kind=Kind.ELEMENTWISE)(apply)


logical_not = _predicate("logical_not", jnp.logical_not)
isnan = _predicate("_npi_isnan", jnp.isnan)
isinf = _predicate("_npi_isinf", jnp.isinf)
isposinf = _predicate("_npi_isposinf", jnp.isposinf)
isneginf = _predicate("_npi_isneginf", jnp.isneginf)
isfinite = _predicate("_npi_isfinite", jnp.isfinite)
signbit = _predicate("_npi_signbit", lambda x: jnp.signbit(widened(as_float(x))))


@op("_npi_around", kind=Kind.ELEMENTWISE)
def around(x: jax.Array, *, decimals: int = 0) -> jax.Array:
    if not isinstance(decimals, int):
        raise MXNetTypeError("decimals must be an integer.", got=repr(decimals))
    if decimals == 0 or (decimals > 0 and not is_float(x.dtype)):
        return jnp.rint(x) if is_float(x.dtype) else x
    real = widened(as_numpy_float(x))
    scale = jnp.asarray(10, real.dtype) ** abs(decimals)
    if decimals < 0:
        units = jnp.rint(quotient(real, scale))
        return common.cast(jnp.where(units == 0, 0, units * scale), x.dtype)  # the scale may be inf
    rounded = common.cast(quotient(jnp.rint(real * scale), scale), x.dtype)
    return jnp.where(jnp.isfinite(real * scale), rounded, jax.lax.stop_gradient(x))


@op("_npi_nan_to_num", kind=Kind.ELEMENTWISE)
def nan_to_num(
    x: jax.Array, nan: jax.Array, posinf: jax.Array | None, neginf: jax.Array | None
) -> jax.Array:
    if not is_float(x.dtype):
        return x
    largest = jnp.asarray(jnp.finfo(x.dtype).max)
    high = largest if posinf is None else common.cast(posinf, x.dtype)
    low = -largest if neginf is None else common.cast(neginf, x.dtype)
    infinite = jnp.where(x > 0, high, low)
    return jnp.where(x != x, common.cast(nan, x.dtype), jnp.where(jnp.isinf(x), infinite, x))


@op("_npi_frexp", kind=Kind.ELEMENTWISE)
def frexp(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    x = as_numpy_float(x)
    mantissa, exponent = jnp.frexp(widened(x))
    return common.cast(mantissa, x.dtype), exponent


@op("_npi_modf", kind=Kind.ELEMENTWISE)
def modf(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    x = as_numpy_float(x)
    return jnp.where(jnp.isinf(x), 0, x - jnp.trunc(x)), jnp.trunc(x)


@op("hard_sigmoid", kind=Kind.ELEMENTWISE)
def hard_sigmoid(x: jax.Array, alpha: jax.Array, beta: jax.Array) -> jax.Array:
    clamp = with_slopes(lambda y: jnp.clip(y, 0, 1), lambda _, y: (y > 0) & (y < 1))
    return _in_own_dtype(lambda x: clamp(alpha * x + beta))(x)


@op("smooth_l1", kind=Kind.ELEMENTWISE, precision=Precision.FULL)
def smooth_l1(x: jax.Array, scalar: jax.Array) -> jax.Array:
    def loss(x: jax.Array) -> jax.Array:
        steepness = common.cast(scalar, x.dtype) ** 2
        is_far = jnp.abs(x) * steepness > 1
        near = jnp.where(is_far, 0, x)
        return jnp.where(is_far, _absolute(x) - 0.5 / steepness, 0.5 * steepness * near * near)

    return _in_own_dtype(loss)(x)


@op("_contrib_quadratic", kind=Kind.ELEMENTWISE)
def quadratic(x: jax.Array, a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    return _in_own_dtype(lambda x: (a * x + b) * x + c)(x)


@op("_contrib_div_sqrt_dim", same_shape=(0,))
def div_sqrt_dim(x: jax.Array) -> jax.Array:
    width = x.shape[common.check_axis(-1, x.ndim)]
    return _in_own_dtype(lambda x: x / jnp.sqrt(jnp.asarray(width, x.dtype)))(x)


@op("Cast", kind=Kind.ELEMENTWISE, aliases=("cast",))
def cast(x: jax.Array, *, dtype: DTypeLike) -> jax.Array:
    return common.cast(x, dtype)


@op("amp_cast", kind=Kind.ELEMENTWISE)
def amp_cast(x: jax.Array, *, dtype: DTypeLike) -> jax.Array:
    return common.cast(x, dtype) if is_float(x.dtype) else x


@op("amp_multicast", precision=Precision.UNCHANGED, same_shape=(0,), outputs=counted_outputs)
def amp_multicast(*arrays: jax.Array, cast_narrow: bool = False) -> tuple[jax.Array, ...]:
    floats = [x.dtype for x in arrays if is_float(x.dtype)] or [np.dtype(np.float32)]
    narrowest = min(floats, key=lambda dtype: dtype.itemsize)
    dtype = narrowest if cast_narrow else functools.reduce(jnp.promote_types, floats)
    return tuple(amp_cast(x, dtype=dtype) for x in arrays)


@op("_contrib_gradientmultiplier", kind=Kind.ELEMENTWISE)
def multiply_gradient(x: jax.Array, scalar: jax.Array) -> jax.Array:
    factor = common.cast(scalar, x.dtype)
    return with_slopes(lambda x, _: x, lambda _, x, k: k, lambda _, x, k: 0 * x)(x, factor)


@jax.custom_vjp
def _with_gradient(x: jax.Array, gradient: jax.Array) -> jax.Array:
    """``x``, whose gradient is the one given whatever flows into it."""
    return x


_with_gradient.defvjp(lambda x, gradient: (x, gradient), lambda gradient, _: (gradient, None))


@op("MakeLoss", precision=Precision.FULL, same_shape=(0,))
def make_loss(
    x: jax.Array, grad_scale: jax.Array, valid_thresh: jax.Array, *, normalization: str = "null"
) -> jax.Array:
    check_choice("normalization", normalization, ("null", "batch", "valid"), MXNetError)
    if normalization == "batch":
        grad_scale = grad_scale / math.prod(x.shape[:-1])  # to MXNet each row is a sample
    elif normalization == "valid":
        grad_scale = grad_scale / jnp.maximum((x > valid_thresh).sum(dtype=np.float32), 1)
    return _with_gradient(x, jnp.full_like(x, grad_scale))
