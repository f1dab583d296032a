"""Operators that combine or order the elements along axes."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from gluonish import numpy as np
from gluonish._ops.common import positions, widened
from gluonish.symbol._onnx.elementwise import cast
from gluonish.symbol._onnx.rules import in_jax, lone, rule
from gluonish.symbol._onnx.shapes import sliced


def _reduce(
    function: Callable[..., Any],
    x: Any,
    /,
    axes: Any = None,
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Any:
    if not axes and noop_with_empty_axes:
        return x
    return cast(function(x, axis=axes or None, keepdims=bool(keepdims)), x._type.dtype)


def _extreme(function: Callable[..., Any], is_max: bool) -> Callable[..., Any]:
    """That of nothing is the dtype's own opposite extreme."""

    @in_jax
    def of_nothing(x: jax.Array, **attrs: Any) -> jax.Array:
        if x.dtype.kind in "iu":
            return function(
                x, initial=getattr(jnp.iinfo(x.dtype), "min" if is_max else "max"), **attrs
            )
        least, most = (False, True) if x.dtype == bool else (-jnp.inf, jnp.inf)
        return function(x, initial=least if is_max else most, **attrs)

    usual = np.max if is_max else np.min
    return lambda x, **attrs: (usual if 0 not in x.shape else of_nothing)(x, **attrs)


@in_jax
def _log_sum_exp(x: jax.Array, **attrs: Any) -> jax.Array:
    return jax.nn.logsumexp(widened(x) if x.dtype.kind == "f" else x.astype(float), **attrs)


_REDUCTIONS = {
    "Sum": np.sum,
    "Mean": np.mean,
    "Prod": np.prod,
    "Max": _extreme(jnp.max, is_max=True),
    "Min": _extreme(jnp.min, is_max=False),
    "LogSumExp": _log_sum_exp,
}
for _name, _function in _REDUCTIONS.items():
    rule(f"Reduce{_name}", values="axes")(functools.partial(_reduce, _function))


def _position_of(function: Callable[..., Any]) -> Callable[..., Any]:
    def position(
        x: jax.Array, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
    ) -> Any:
        found = function(
            jnp.flip(x, axis) if select_last_index else x, axis, keepdims=bool(keepdims)
        )
        return (x.shape[axis] - 1 - found if select_last_index else found).astype("int64")

    return in_jax(position)


rule("ArgMax")(_position_of(jnp.argmax))
rule("ArgMin")(_position_of(jnp.argmin))


@rule("Hardmax")
@in_jax
def _hardmax(x: jax.Array, *, axis: int = -1) -> jax.Array:
    return (positions(x.shape, axis % x.ndim) == x.argmax(axis, keepdims=True)).astype(x.dtype)


def _running(function: Callable[..., Any], neutral: int) -> Callable[..., Any]:
    @in_jax
    def running(x: jax.Array, *, axis: int, exclusive: int, reverse: int) -> jax.Array:
        if exclusive:
            shift = [(0, 0, 0)] * x.ndim
            shift[axis] = (-1, 1, 0) if reverse else (1, -1, 0)
            x = jax.lax.pad(x, jnp.asarray(neutral, x.dtype), shift)
        return function(x, axis % x.ndim, reverse=bool(reverse))

    def apply(x: Any, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Any:
        return running(x, axis=lone(axis), exclusive=exclusive, reverse=reverse)

    return apply


rule("CumSum", values="axis")(_running(jax.lax.cumsum, 0))
rule("CumProd", values="axis")(_running(jax.lax.cumprod, 1))


@in_jax
def _ranked(x: jax.Array, *, axis: int, largest: int) -> tuple[jax.Array, jax.Array]:
    order = jnp.argsort(x, axis, stable=True, descending=bool(largest))
    return jnp.take_along_axis(x, order, axis), order.astype("int64")


@rule("TopK", values="k")
def _top(x: Any, k: Any, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    bounds = ((axis % x.ndim, 0, lone(k), 1),)
    return [sliced(part, bounds=bounds) for part in _ranked(x, axis=axis, largest=largest)]


@rule("LpNormalization", p=(1, 2))
@in_jax
def _normalized(x: jax.Array, *, axis: int = -1, p: int = 2) -> jax.Array:
    total = (jnp.abs(widened(x)) ** p).sum(axis, keepdims=True)
    return (x / jnp.where(total == 0, 1, total) ** (1 / p)).astype(x.dtype)


rule("Det")(lambda x: np.linalg.det(x))
rule("Einsum")(lambda *xs, equation: np.einsum(equation.replace(" ", ""), *xs))
