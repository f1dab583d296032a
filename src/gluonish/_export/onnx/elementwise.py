"""ONNX rules for the primitives that work on each element alone."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._export.errors import InexpressibleError
from gluonish._export.onnx.builder import Builder
from gluonish._export.onnx.jaxprs import lower, rule
from gluonish._export.tensor import Tensor
from gluonish._ops.common import widened

elementwise = functools.partial(rule, is_elementwise=True)


def _as_node(kind: str, dtype: Any = None) -> Callable[..., Tensor]:
    return lambda b, *operands: b.arithmetic(kind, *operands, dtype=dtype)


_SAME = """
    abs add ceil erf exp floor log min sqrt sub
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh
"""
for _name in _SAME.split():
    elementwise(_name)(_as_node(_name.capitalize()))
elementwise("add_any")(_as_node("Add"))
elementwise("logistic")(_as_node("Sigmoid"))
for _name, _kind in {
    "eq": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}.items():
    elementwise(_name)(_as_node(_kind, bool))


def _as_logic(kind: str) -> Callable[..., Tensor]:
    def apply(b: Builder, *operands: Tensor) -> Tensor:
        if operands[0].dtype != bool:
            return b.arithmetic(f"Bitwise{kind}", *operands)
        return b.op(kind, *operands, shape=jnp.broadcast_shapes(*(x.shape for x in operands)))

    return apply


for _name in ("and", "or", "xor", "not"):
    elementwise(_name)(_as_logic(_name.capitalize()))


@elementwise("stop_gradient", "copy", "rounded", "convert_element_type")
def _same(b: Builder, x: Tensor, *, new_dtype: Any = None) -> Tensor:
    return x  # every result is cast to its dtype


@rule("optimization_barrier")
def _all_same(b: Builder, *operands: Tensor) -> tuple[Tensor, ...]:
    return operands


@elementwise("ne")
def _not_equal(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.op("Not", b.arithmetic("Equal", x, y, dtype=bool))


@elementwise("mul")
def _multiply(b: Builder, x: Tensor, y: Tensor, *, out: Any, out_dtype: Any = None) -> Tensor:
    return b.arithmetic("Mul", b.cast(x, out.dtype), b.cast(y, out.dtype))


@elementwise("neg")
def _negative(b: Builder, x: Tensor) -> Tensor:
    return b.op("Neg", b.signed(x))


@elementwise("sign")
def _sign(b: Builder, x: Tensor) -> Tensor:
    y = b.arithmetic("Sign", x)
    return b.where(b.op("IsNaN", x, dtype=bool), x, y) if x.dtype.kind == "f" else y


@elementwise("max")
def _maximum(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind == "f" and y.literal is not None and not y.shape and y.literal == 0:
        return b.op("Relu", x)
    return b.arithmetic("Max", x, y)


@elementwise("clamp")
def _clamp(b: Builder, low: Tensor, x: Tensor, high: Tensor) -> Tensor:
    return b.arithmetic("Min", b.arithmetic("Max", x, low), high)


@elementwise("select_n")
def _select(b: Builder, which: Tensor, first: Tensor, *others: Tensor) -> Tensor:
    if which.literal is not None and which.literal.size == 1:
        return (first, *others)[int(which.literal.item())]
    for i, other in enumerate(others, 1):
        chosen = which if which.dtype == bool else b.arithmetic("Equal", which, i, dtype=bool)
        first = b.where(chosen, other, first)
    return first


@elementwise("div")
def _divide(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind == "f" or (y.literal is not None and y.literal.all()):
        return b.arithmetic("Div", x, y)
    # A runtime may stop at an integer division by zero, where XLA sets all bits.
    is_zero = b.arithmetic("Equal", y, 0, dtype=bool)
    quotient = b.arithmetic("Div", x, b.where(is_zero, 1, y))
    return b.where(is_zero, np.array(-1).astype(x.dtype), quotient)


@elementwise("rem")
def _remainder(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        return b.arithmetic("Mod", x, y, fmod=1)
    return b.arithmetic("Sub", x, b.arithmetic("Mul", _divide(b, x, y), y))


@elementwise("pow")
def _power(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    return b.arithmetic("Pow", x, b.cast(y, x.dtype))


@elementwise("integer_pow", "square")
def _integer_power(b: Builder, x: Tensor, *, y: int = 2) -> Tensor:
    if y < 0:
        return b.op("Reciprocal", _integer_power(b, x, y=-y))
    if y < 2:
        return x if y else b.literal(1, x.dtype)
    half = _integer_power(b, x, y=y // 2)
    square = b.arithmetic("Mul", half, half)
    return b.arithmetic("Mul", square, x) if y % 2 else square


@elementwise("rsqrt")
def _reciprocal_root(b: Builder, x: Tensor) -> Tensor:
    return b.op("Reciprocal", b.op("Sqrt", x))


@elementwise("round")
def _round(b: Builder, x: Tensor, *, rounding_method: Any) -> Tensor:
    if rounding_method == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return b.op("Round", x)
    return lower(b, _round_half_away, x)[0]


def _round_half_away(x: jax.Array) -> jax.Array:
    whole = jnp.floor(abs(x))
    return jnp.sign(x) * (whole + (abs(x) - whole >= 0.5))


def _shift(b: Builder, direction: str, x: Tensor, by: Tensor) -> Tensor:
    """ONNX shifts only unsigned integers, and only by less than their width."""
    x, by = (b.cast(b.cast(v, f"u{x.dtype.itemsize}"), np.uint64) for v in (x, by))
    shifted = b.arithmetic("BitShift", x, by, direction=direction)
    return b.where(b.arithmetic("Less", by, 64, dtype=bool), shifted, 0)


elementwise("shift_left")(lambda b, x, by: _shift(b, "LEFT", x, by))
elementwise("shift_right_logical")(lambda b, x, by: _shift(b, "RIGHT", x, by))


@elementwise("bitcast_convert_type")
def _bitcast(b: Builder, x: Tensor, *, new_dtype: Any) -> Tensor:
    new = np.dtype(new_dtype)
    if new != x.dtype and not (
        {x.dtype.kind, new.kind} <= {*"iu"} and new.itemsize == x.dtype.itemsize
    ):
        raise InexpressibleError("ONNX cannot read the bits of a number")
    return x


def _formula(*primitives: str) -> Callable[[Callable[..., jax.Array]], Callable[..., jax.Array]]:
    """Register the decorated JAX function, of simpler primitives, as the rule of these."""

    def register(function: Callable[..., jax.Array]) -> Callable[..., jax.Array]:
        def precise(*operands: jax.Array) -> jax.Array:
            return function(*map(widened, operands))

        elementwise(*primitives)(lambda b, *operands: lower(b, precise, *operands)[0])
        return function

    return register


_formula("is_finite")(lambda x: abs(x) < np.inf)
_formula("exp2")(lambda x: 2.0**x)
_formula("erfc")(lambda x: 1 - jax.lax.erf(x))
_formula("cbrt")(lambda x: jnp.sign(x) * abs(x) ** (1 / 3))
_formula("expm1")(
    lambda x: jnp.where(abs(x) < 1, jnp.tanh(x / 2) * (jnp.exp(x) + 1), jnp.exp(x) - 1)
)
# Orders in which NaN comes last and equals itself.
_formula("lt_to")(lambda x, y: (x < y) | ((x == x) & (y != y)))
_formula("le_to")(lambda x, y: (x <= y) | (y != y))


@_formula("log1p")
def _log1p(x: jax.Array) -> jax.Array:
    """The quotient undoes the rounding of ``1 + x``."""
    kept = (1 + x) - 1
    return jnp.where(kept == 0, x, jnp.log(1 + x) * jnp.where(kept == x, 1, x / kept))


@_formula("shift_right_arithmetic")
def _shift_with_sign(x: jax.Array, by: jax.Array) -> jax.Array:
    signed = x.astype(f"i{x.dtype.itemsize}")
    sign = jnp.where(signed < 0, ~jnp.zeros((), x.dtype), 0)
    return jax.lax.shift_right_logical(*jnp.broadcast_arrays(x ^ sign, by)) ^ sign


@_formula("atan2")
def _atan2(y: jax.Array, x: jax.Array) -> jax.Array:
    ratio = jnp.where(y == 0, 0 * (x != x), jnp.where(abs(x) == abs(y), 1, abs(y) / abs(x)))
    angle = jnp.arctan(jnp.where(x != x, x, ratio))
    angle = jnp.where((x < 0) | (1 / x < 0), math.pi - angle, angle)
    return jnp.where((y < 0) | (1 / y < 0), -angle, angle)


_STIRLING_FROM = 10  # from here on, Stirling's series is as exact as float64
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)


def _reflected(x: jax.Array) -> tuple[jax.Array, jax.Array]:
    """A positive argument for the gamma functions, and the angle that reflection needs."""
    x = x.astype(np.float64)
    return jnp.where(x > 0, x, 1 - x), math.pi * (x - jnp.floor(x))


@_formula("lgamma")
def _log_gamma(x: jax.Array) -> jax.Array:
    positive, angle = _reflected(x)
    z = positive + _STIRLING_FROM
    series = sum(c / (2 * k * (2 * k - 1)) / z ** (2 * k - 1) for k, c in enumerate(_BERNOULLI, 1))
    y = (z - 0.5) * jnp.log(z) - z + math.log(2 * math.pi) / 2 + series
    y -= sum(jnp.log(positive + k) for k in range(_STIRLING_FROM))
    y = jnp.where(x > 0, y, jnp.log(math.pi / jnp.sin(angle)) - y)
    return jnp.where(abs(x) == np.inf, np.inf, y)


@_formula("digamma")
def _digamma(x: jax.Array) -> jax.Array:
    positive, angle = _reflected(x)
    z = positive + _STIRLING_FROM
    y = jnp.log(z) - 0.5 / z - sum(c / (2 * k) / z ** (2 * k) for k, c in enumerate(_BERNOULLI, 1))
    y -= sum(1 / (positive + k) for k in range(_STIRLING_FROM))
    mirrored = jnp.where(angle == 0, np.nan, y - math.pi * jnp.cos(angle) / jnp.sin(angle))
    return jnp.where(x > 0, y, mirrored)
