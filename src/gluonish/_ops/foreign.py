"""Running other people's JAX code inside an operator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.ir.jaxprs import interpret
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
        if not any(marks) or _only_as_positions(jax.make_jaxpr(function)(*narrow), marks):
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
    computing = []

    def passes_on(equation: Any, reads: list[bool]) -> list[bool]:
        name = equation.primitive.name
        is_position = name in ("gather", "dynamic_slice", *_SCATTERS) and not reads[0]
        if (
            not any(reads)
            or name in _COMPARISONS
            or (is_position and not _is_scattered(name, reads))
        ):
            return [False] * len(equation.outvars)
        if not (name in _MOVING or _keeps_a_position(equation, reads)):
            computing.append(equation)
        return [True] * len(equation.outvars)

    reached = interpret(jaxpr, marks, lambda value, dtype: False, passes_on)
    return not computing and not any(reached)


def _is_scattered(name: str, reads: Sequence[bool]) -> bool:
    return name in _SCATTERS and reads[2]


def _keeps_a_position(equation: Any, reads: Sequence[bool]) -> bool:
    """Whether this is a step of JAX's indexing, which adds an axis's length to negative positions."""
    if equation.primitive.name == "convert_element_type":
        return bool(equation.outvars[0].aval.dtype == np.int32)
    return equation.primitive.name == "add" and not all(reads)
