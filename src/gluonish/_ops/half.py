"""Sums of half-precision floats, which are accumulated in float32 and rounded once.

A float16 total stops growing at 2,048 ones, and a bfloat16 one at 256. Most such sums are hidden in
gradients: that of a broadcast is a sum, and that of a look-up adds into the table. Nothing here
changes a program without half-precision arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero

from gluonish._core.ir import checks
from gluonish._core.ir.array_type import Shape, is_half
from gluonish._ops.common import cast, widened

Function = Callable[..., Any]


def broadcast(x: jax.Array, shape: Shape) -> jax.Array:
    """``jnp.broadcast_to``, with a gradient that is summed in float32."""
    if not is_half(x) or x.shape == tuple(shape):
        return jnp.broadcast_to(x, shape)
    return cast(jnp.broadcast_to(widened(x), shape), x.dtype)


def broadcast_half(x: jax.Array, shape: Shape) -> jax.Array:
    """An operand for an elementwise function of that shape, which broadcasts other dtypes itself."""
    return broadcast(x, shape) if is_half(x) else x


def _widened(inputs: Sequence[Any]) -> list[Any]:
    return [widened(x) if is_half(x) else x for x in inputs]


def _rounded(results: Any, like: Any) -> Any:
    return jax.tree.map(lambda x, own: cast(x, own.dtype) if is_half(own) else x, results, like)


def in_float32(function: Function) -> Function:
    """An operator's function that computes its results and gradients in float32, and rounds them."""

    @functools.wraps(function)
    def apply(*inputs: Any, **attrs: Any) -> Any:
        if not any(map(is_half, inputs)):
            return function(*inputs, **attrs)
        like, _ = checks.collected(None, jax.eval_shape, lambda: function(*inputs, **attrs))
        return _rounded(function(*_widened(inputs), **attrs), like)

    return apply


def gradients_in_float32(function: Function) -> Function:
    """Likewise for the gradients alone, so that a look-up does not convert its whole table."""

    @functools.wraps(function)
    def apply(*inputs: Any, **attrs: Any) -> Any:
        if not any(map(is_half, inputs)):
            return function(*inputs, **attrs)
        differentiable = jax.custom_jvp(lambda *inputs: function(*inputs, **attrs))

        def push(inputs: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
            moving = {
                i: x for i, x in enumerate(tangents) if not isinstance(x, SymbolicZero | None)
            }
            wide = _widened(inputs)

            def vary(given: dict[int, jax.Array]) -> Any:
                return function(*(given.get(i, x) for i, x in enumerate(wide)), **attrs)

            results = differentiable(*inputs)
            start, change = {i: wide[i] for i in moving}, jax.tree.map(widened, moving)
            return results, _rounded(jax.jvp(vary, (start,), (change,))[1], results)

        differentiable.defjvp(push, symbolic_zeros=True)
        return differentiable(*inputs)

    return apply
