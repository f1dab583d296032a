"""Elementwise JAX functions inside kernels, so that no activation or update rule is written twice."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import ClosedJaxpr, JaxprEqn
from gluonish._core.ir.jaxprs import interpret
from gluonish._kernels.language import functions
from gluonish._kernels.language.values import as_value, intrinsic, maximum, minimum, where

ELEMENTS = {"float32": "float", "float64": "double", "int32": "i32", "int64": "i64", "bool": "i1"}


def _power(x: Any, *, y: int) -> Any:
    product = functools.reduce(operator.mul, [x] * abs(y)) if y else as_value(1, x.element)
    return 1 / product if y < 0 else product


_FOR_ANY_TYPE: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(("copy", "copy_p", "rounded", "stop_gradient"), lambda x: x),
    "add_any": operator.add,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "max": maximum,
    "min": minimum,
    "clamp": lambda low, x, high: minimum(maximum(x, low), high),
    "select_n": lambda which, a, b: where(which, b, a),
    "square": lambda x: x * x,
}
_FOR_FLOAT32: dict[str, Callable[..., Any]] = {
    **{name: getattr(functions, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    "abs": abs,
    "div": operator.truediv,
    "erf": functions.erf,
    "tanh": functions.tanh,
    "logistic": functions.sigmoid,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "rsqrt": lambda x: 1 / functions.sqrt(x),
    "floor": functools.partial(intrinsic, "floor"),
    "ceil": functools.partial(intrinsic, "ceil"),
    "sign": lambda x: where(x > 0, 1.0, where(x < 0, -1.0, x)),
    "is_finite": lambda x: abs(x) < np.inf,
}


def _rule(equation: JaxprEqn) -> Callable[..., Any] | None:
    name, avals = equation.primitive.name, [x.aval for x in (*equation.invars, *equation.outvars)]
    if any(aval.shape or str(aval.dtype) not in ELEMENTS for aval in avals):
        return None
    if name == "convert_element_type":
        element = ELEMENTS[str(avals[-1].dtype)]
        return lambda x: x != 0 if element == "i1" and x.element != "i1" else x.to(element)
    if name == "integer_pow":
        return functools.partial(_power, y=equation.params["y"])
    return _FOR_ANY_TYPE.get(name) or (_FOR_FLOAT32.get(name) if avals[0].dtype == "f4" else None)


@functools.lru_cache(maxsize=256)
def _traced(function: Callable[..., Any], count: int) -> tuple[ClosedJaxpr, Any]:
    with jax.enable_x64(False), jax.numpy_dtype_promotion("standard"):
        numbers = [jax.ShapeDtypeStruct((), np.float32)] * count
        jaxpr, results = jax.make_jaxpr(function, return_shape=True)(*numbers)
    return jaxpr, jax.tree.structure(results)


def is_elementwise(function: Callable[..., Any], count: int) -> bool:
    """Whether ``elementwise`` can apply this function of ``count`` numbers."""
    rules = []

    def note(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        rules.append(_rule(equation))
        return equation.outvars

    interpret(_traced(function, count)[0], range(count), lambda value, dtype: None, note)
    return all(rules)


def elementwise(function: Callable[..., Any], *operands: Any) -> Any:
    """The results of a hashable JAX function of float32 numbers, for each lane of the operands."""
    jaxpr, structure = _traced(function, len(operands))
    results = interpret(
        jaxpr,
        [as_value(x, "float") for x in operands],
        lambda number, dtype: as_value(np.asarray(number).item(), ELEMENTS[str(dtype)]),
        lambda equation, given: [_rule(equation)(*given)],  # type: ignore[misc]
    )
    return jax.tree.unflatten(structure, results)
