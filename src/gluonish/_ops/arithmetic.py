"""Elementwise operators of two operands, with broadcasting. Either operand may be a number."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp

from gluonish._core.array_type import is_float
from gluonish._core.registry import Op, op
from gluonish._ops.common import Rules, as_float, broadcast_shape, cast, is_number, promote

Binary = Callable[[jax.Array, jax.Array], jax.Array]


def operands(a: jax.Array, b: jax.Array, rules: Rules) -> list[jax.Array]:
    """Two operands in one dtype, their shapes having been checked."""
    broadcast_shape(a.shape, b.shape)
    return promote(a, b, rules=rules)


def _arithmetic(name: str, function: Binary) -> Op:
    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        return function(*operands(a, b, rules))

    return op(name)(apply)


def _comparison(name: str, function: Binary) -> Op:
    def apply(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
        a, b = operands(a, b, "nd" if rules == "nd" else "np")
        return cast(function(a, b), a.dtype) if rules == "nd" else function(a, b)

    return op(name)(apply)


add = _arithmetic("_npi_add", jnp.add)
subtract = _arithmetic("_npi_subtract", jnp.subtract)
multiply = _arithmetic("_npi_multiply", jnp.multiply)
mod = _arithmetic("_npi_mod", lambda a, b: jnp.where(b == 0, 0, jnp.mod(a, b)))
floor_divide = _arithmetic("_npi_floor_divide", jnp.floor_divide)
# A tie sends the whole gradient to the left operand, where JAX would split it.
maximum = _arithmetic("_npi_maximum", lambda a, b: jnp.where((a >= b) | (a != a), a, b))
minimum = _arithmetic("_npi_minimum", lambda a, b: jnp.where((a <= b) | (a != a), a, b))

equal = _comparison("_npi_equal", jnp.equal)
not_equal = _comparison("_npi_not_equal", jnp.not_equal)
less = _comparison("_npi_less", jnp.less)
less_equal = _comparison("_npi_less_equal", jnp.less_equal)
greater = _comparison("_npi_greater", jnp.greater)
greater_equal = _comparison("_npi_greater_equal", jnp.greater_equal)


@op("_npi_true_divide")
def divide(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
    if rules != "nd" and not any(is_float(x.dtype) and not is_number(x) for x in (a, b)):
        a, b = as_float(a), as_float(b)
    a, b = operands(a, b, rules)
    return a / b if is_float(a.dtype) else jax.lax.div(*jnp.broadcast_arrays(a, b))


@op("_npi_power")
def power(a: jax.Array, b: jax.Array, *, rules: Rules = "np") -> jax.Array:
    return jnp.power(*operands(a, b, rules))


@op("_npi_power_scalar")
def integer_power(x: jax.Array, *, scalar: int | float, rules: Rules = "np") -> jax.Array:
    """A power whose whole exponent is fixed, so that it becomes a few multiplications."""
    x, _ = promote(x, jnp.asarray(scalar), rules=rules)
    if scalar < 0 and not is_float(x.dtype):
        return cast(as_float(x) ** int(scalar), x.dtype)
    return x ** int(scalar)


@op("_npi_where")
def where(condition: jax.Array, x: jax.Array, y: jax.Array, *, rules: Rules = "np") -> jax.Array:
    broadcast_shape(condition.shape, x.shape, y.shape)
    x, y = promote(x, y, rules=rules)
    return jnp.where(condition != 0, x, y)


@op("clip")
def clip(x: jax.Array, a_min: jax.Array | None, a_max: jax.Array | None) -> jax.Array:
    # An element at a bound keeps its whole gradient.
    if a_min is not None:
        x = jnp.where(x < a_min, cast(a_min, x.dtype), x)
    if a_max is not None:
        x = jnp.where(x > a_max, cast(a_max, x.dtype), x)
    return x
