"""Elementwise JAX functions inside kernels, so that no activation or update rule is written twice."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Container, Sequence
from typing import Any

import jax
import numpy as np

from gluonish._core.base.jax_internals import ClosedJaxpr, JaxprEqn
from gluonish._core.ir.jaxprs import interpret
from gluonish._kernels.language import functions
from gluonish._kernels.language.values import Bool, as_value, intrinsic, maximum, minimum, where

ELEMENTS = {"float32": "float", "float64": "double", "int32": "i32", "int64": "i64", "bool": "i1"}


def _power(x: Any, *, y: int) -> Any:
    product = functools.reduce(operator.mul, [x] * abs(y)) if y else as_value(1, x.element)
    return 1 / product if y < 0 else product


_FOR_ANY_TYPE: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg")},
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **dict.fromkeys(("copy", "copy_p", "reshape", "rounded", "stop_gradient"), lambda x: x),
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
_FOR_BOOLEANS = {"and", "or", "not", "select_n", "copy", "copy_p", "stop_gradient"}
_FOR_FLOAT32: dict[str, Callable[..., Any]] = {
    **{name: getattr(functions, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    "abs": abs,
    "div": operator.truediv,
    "erf": functions.erf,
    "erf_inv": functions.inverse_erf,
    "tanh": functions.tanh,
    "logistic": functions.sigmoid,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "polynomial": lambda x, *coefficients: functions.polynomial(x, coefficients),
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
    if avals[0].dtype == bool and name not in _FOR_BOOLEANS:
        return None
    if name == "bitcast_convert_type":
        return lambda x: x.view(ELEMENTS[str(avals[-1].dtype)])
    if name == "integer_pow":
        return functools.partial(_power, y=equation.params["y"])
    return _FOR_ANY_TYPE.get(name) or (_FOR_FLOAT32.get(name) if avals[0].dtype == "f4" else None)


_KINDS = {
    "float": jax.ShapeDtypeStruct((), np.float32),
    "weak": jax.ShapeDtypeStruct((), np.float32, weak_type=True),  # as a Python number is
    "bool": jax.ShapeDtypeStruct((), np.bool_),
}


@functools.lru_cache(maxsize=256)
def _traced(function: Callable[..., Any], kinds: tuple[str, ...]) -> tuple[ClosedJaxpr, Any]:
    with jax.enable_x64(False), jax.numpy_dtype_promotion("standard"):
        jaxpr, results = jax.make_jaxpr(function, return_shape=True)(*map(_KINDS.get, kinds))
    return jaxpr, jax.tree.structure(results)


def primitives_of(function: Callable[..., Any], kinds: tuple[str, ...]) -> list[str] | None:
    """Those that a function's results need, if ``elementwise`` can apply it to such numbers."""
    equations: list[JaxprEqn] = []

    def note(equation: JaxprEqn, operands: list[frozenset[int]]) -> Sequence[frozenset[int]]:
        equations.append(equation)
        return [frozenset([len(equations) - 1]).union(*operands)] * len(equation.outvars)

    nothing: frozenset[int] = frozenset()
    needs = interpret(_traced(function, kinds)[0], [nothing] * len(kinds), lambda *_: nothing, note)
    names = [equations[i].primitive.name for i in nothing.union(*needs)]
    return names if all(map(_rule, equations)) else None


def is_elementwise(function: Callable[..., Any], count: int) -> bool:
    """Whether ``elementwise`` can apply this function of ``count`` floats."""
    return primitives_of(function, ("float",) * count) is not None


def elementwise(function: Callable[..., Any], *operands: Any, weak: Container[int] = ()) -> Any:
    """The results of a hashable JAX function of float32 numbers and booleans, for each lane.

    The operands at ``weak`` stand for Python numbers.
    """
    kinds = (
        "bool" if isinstance(x, Bool) else "weak" if i in weak else "float"
        for i, x in enumerate(operands)
    )
    jaxpr, structure = _traced(function, tuple(kinds))
    results = interpret(
        jaxpr,
        [as_value(x, "float") for x in operands],
        lambda number, dtype: as_value(np.asarray(number).item(), ELEMENTS[str(dtype)]),
        lambda equation, given: [_rule(equation)(*given)],  # type: ignore[misc]
    )
    return jax.tree.unflatten(structure, results)
