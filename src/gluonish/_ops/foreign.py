"""Running other people's JAX code inside an operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.engine.host.interpreter import CALLS
from gluonish._ops.common import as_indices, cast, is_number

_NARROW = {"float64": np.float32, "int64": np.int32, "uint64": np.uint32}
# The primitives that move integers about, and those that use them as positions or labels.
_MOVING = (
    "broadcast_in_dim",
    "concatenate",
    "reshape",
    "select_n",
    "slice",
    "squeeze",
    "transpose",
)
_SCATTERS = ("scatter", "scatter-add", "scatter_add")
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def call_as_jax_would(function: Callable[..., Any], inputs: Sequence[Any]) -> Any:
    """``function(*inputs)`` with JAX's usual 32-bit defaults, unless those would spoil an input.

    The engine traces with 64-bit types on, under which a plain ``jnp.zeros(3)`` is float64.
    """
    is_wide = [x is not None and x.dtype.itemsize == 8 and not is_number(x) for x in inputs]
    if any(wide and x.dtype == np.float64 for wide, x in zip(is_wide, inputs, strict=True)):
        return function(*inputs)
    narrow: list[Any] = [x if x is None else _narrowed(x) for x in inputs]
    with jax.enable_x64(False):
        for i, x in enumerate(inputs):
            if x is not None and is_number(x):  # it stays weakly typed, as a Python number is
                narrow[i] = jax.lax.full_like(x.dtype.type().item(), narrow[i])
        marks = [wide for wide, x in zip(is_wide, inputs, strict=True) if x is not None]
        if not any(marks) or _only_as_positions(jax.make_jaxpr(function)(*narrow).jaxpr, marks):
            return function(*narrow)
    return jax.tree.map(_without_doubles, function(*inputs))


def _narrowed(x: jax.Array) -> jax.Array:
    if x.dtype == np.int64 and not is_number(x):
        return as_indices(x)
    return cast(x, _NARROW.get(x.dtype.name, x.dtype))


def _without_doubles(x: Any) -> Any:
    return cast(x, np.float32) if getattr(x, "dtype", None) == np.float64 else x


def _only_as_positions(jaxpr: Any, marks: Sequence[bool]) -> bool:
    """Whether the marked inputs serve as nothing but positions and labels, which 32 bits hold."""
    reached = _marked_results(jaxpr, marks)
    return reached is not None and not any(reached)


def _marked_results(jaxpr: Any, marks: Sequence[bool]) -> list[bool] | None:
    """Which results hold the marked integers, or None if anything computes with those."""
    marked = {id(x) for x, mark in zip(jaxpr.invars, marks, strict=True) if mark}
    for equation in jaxpr.eqns:
        name, reads = equation.primitive.name, [id(x) in marked for x in equation.invars]
        is_position = name in ("gather", "dynamic_slice", *_SCATTERS) and not reads[0]
        if (
            not any(reads)
            or name in _COMPARISONS
            or (is_position and not _is_scattered(name, reads))
        ):
            continue
        results: list[bool] | None = None
        if name in CALLS:
            body = equation.params[CALLS[name]]
            results = _marked_results(getattr(body, "jaxpr", body), reads)
        elif name in _MOVING or _keeps_a_position(equation, reads):
            results = [True]
        if results is None:
            return None
        marked.update(id(x) for x, mark in zip(equation.outvars, results, strict=True) if mark)
    return [id(x) in marked for x in jaxpr.outvars]


def _is_scattered(name: str, reads: Sequence[bool]) -> bool:
    return name in _SCATTERS and reads[2]


def _keeps_a_position(equation: Any, reads: Sequence[bool]) -> bool:
    """Whether this is a step of JAX's indexing, which adds an axis's length to negative positions."""
    if equation.primitive.name == "convert_element_type":
        return bool(equation.outvars[0].aval.dtype == np.int32)
    return equation.primitive.name == "add" and not all(reads)
