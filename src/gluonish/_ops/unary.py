"""Elementwise operators of one operand."""

from __future__ import annotations

from collections.abc import Callable

import jax
import jax.numpy as jnp

from gluonish._core.registry import Op, op
from gluonish._ops.common import Rules, as_float, cast

Unary = Callable[[jax.Array], jax.Array]


def _exact(name: str, function: Unary) -> Op:
    """A function that keeps every dtype."""
    return op(name)(function)


def _real(name: str, function: Unary) -> Op:
    """A function of real numbers. Only 2.0's ``np`` gives integers a floating-point result."""

    def apply(x: jax.Array, *, rules: Rules = "np") -> jax.Array:
        y = function(as_float(x))
        return y if rules == "np" else cast(y, x.dtype)

    return op(name)(apply)


_absolute = jax.custom_jvp(jnp.abs)
_absolute.defjvps(lambda tangent, _, x: tangent * jnp.sign(x))  # 0 at 0, where JAX gives 1

negative = _exact("negative", jnp.negative)
absolute = _exact("abs", _absolute)
square = _exact("square", jnp.square)
sign = _exact("sign", jnp.sign)
relu = _exact("relu", jax.nn.relu)
exp = _real("exp", jnp.exp)
log = _real("log", jnp.log)
sqrt = _real("sqrt", jnp.sqrt)
sin = _real("sin", jnp.sin)
cos = _real("cos", jnp.cos)
tanh = _real("tanh", jnp.tanh)
sigmoid = _real("sigmoid", jax.nn.sigmoid)
