"""Translating any operator through its jaxpr, with one rule for each JAX primitive."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax

from gluonish._core.base.jax_internals import (
    InconclusiveDimensionOperation,
    JaxprEqn,
    parameters_of,
)
from gluonish._core.ir.jaxprs import interpret
from gluonish._core.runtime import backend
from gluonish._export.errors import InexpressibleError, why_refused
from gluonish._export.folding import can_fold, fold
from gluonish._export.onnx.builder import Builder
from gluonish._export.tensor import Tensor

_MAX_FOLDED = 256  # elements; larger constants are left for the runtime to compute
# Parameters that steer XLA or differentiation, and do not change a result.
_HINTS = {
    *("accuracy", "precision", "weak_type", "sharding", "out_sharding", "branches_platforms"),
    *("indices_are_sorted", "unique_indices", "update_consts", "update_jaxpr"),
    *("is_stable", "linear", "unroll"),
}


class Rule(NamedTuple):
    """A primitive in ONNX: ``function(builder, *operands, **parameters)``.

    A function with a parameter ``out`` also gets the type of the first result.
    """

    function: Callable[..., Any]
    is_elementwise: bool = False


RULES: dict[str, Rule] = {}


def rule(*primitives: str, **traits: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register the decorated function as the rule of these primitives."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        RULES.update(dict.fromkeys(primitives, Rule(function, **traits)))
        return function

    return register


def lower(b: Builder, function: Callable[..., Any], *operands: Tensor | None) -> list[Any]:
    """The arrays that a JAX function returns for these operands; for rules best written in JAX."""
    types = [x and jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands]
    try:
        with jax.enable_x64(True), backend.tracing():
            jaxpr = jax.make_jaxpr(function)(*types)
    except InconclusiveDimensionOperation:
        raise InexpressibleError("it needs a fixed size") from None
    return translate(b, jaxpr, [x for x in operands if x])


def translate(b: Builder, jaxpr: Any, operands: Sequence[Tensor]) -> list[Tensor]:
    """The results of a jaxpr, open or closed."""

    def apply(equation: JaxprEqn, inputs: list[Any]) -> Sequence[Any]:
        try:
            return _apply(b, equation, inputs)
        except InexpressibleError as error:  # it matters only if a result needs this value
            return [error] * len(equation.outvars)

    results = interpret(jaxpr, operands, b.literal, apply)
    for result in results:
        if isinstance(result, InexpressibleError):
            raise result
    return results


def _apply(b: Builder, equation: JaxprEqn, inputs: list[Any]) -> list[Tensor]:
    for x in inputs:
        if isinstance(x, InexpressibleError):
            raise x
    name, types = equation.primitive.name, [var.aval for var in equation.outvars]
    if all(0 in x.shape for x in types):  # runtimes often stumble over empty arrays
        return [b.expand(b.literal(0, x.dtype), x.shape) for x in types]
    if name not in RULES:
        raise InexpressibleError(why_refused(name, "ONNX"))
    function, is_elementwise = RULES[name]
    if is_elementwise:  # ONNX broadcasts by itself
        inputs = [x.compact for x in inputs]
    results = _folded(b, equation, inputs, is_elementwise)
    if results is None:
        results = function(b, *inputs, **_parameters(function, equation))
    results = [results] if isinstance(results, Tensor) else results
    return [
        b.expand(b.cast(x, wanted.dtype), wanted.shape)
        for x, wanted in zip(results, types, strict=True)
    ]


def _folded(b: Builder, equation: JaxprEqn, inputs: list[Tensor], is_elementwise: bool) -> Any:
    """The result of a small computation on literals, such as a Python number's conversion."""
    if equation.primitive.name == "broadcast_in_dim" or not can_fold(equation, inputs):
        return None
    is_small = is_elementwise or math.prod(equation.outvars[0].aval.shape) <= _MAX_FOLDED
    return b.literal(fold(equation, inputs)) if is_small else None


def _parameters(function: Callable[..., Any], equation: JaxprEqn) -> dict[str, Any]:
    """Those that a rule takes. One that it does not know may come from a newer JAX, and matter."""
    taken = _keywords(function)
    for name, value in parameters_of(equation).items():
        if not (name in taken or name in _HINTS or value is None or value is False):
            raise InexpressibleError(
                f"it gives the JAX operation {equation.primitive.name!r} an unknown option, {name}"
            )
    given = {**parameters_of(equation), "out": equation.outvars[0].aval}
    return {name: value for name, value in given.items() if name in taken}


@functools.cache
def _keywords(function: Callable[..., Any]) -> frozenset[str]:
    parameters = inspect.signature(function).parameters.values()
    return frozenset(x.name for x in parameters if x.kind is x.KEYWORD_ONLY)
