"""Looking into jaxprs, and into the calls, branches and loops that they hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gluonish._core.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn, Literal

# Primitives that merely call a jaxpr, and the parameter that holds it.
_CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "checkpoint": "jaxpr",
    "remat2": "jaxpr",
}


def interpret(
    called: ClosedJaxpr | Jaxpr,
    operands: Sequence[Any],
    constant: Callable[[Any, Any], Any],
    apply: Callable[[JaxprEqn, list[Any]], Sequence[Any]],
) -> list[Any]:
    """The results of a jaxpr, with the jaxprs that it merely calls inlined.

    Its values are whatever ``constant(value, dtype)`` and ``apply(equation, operands)`` make.
    """

    def read(var: Any) -> Any:
        aval = var.aval
        return constant(var.val, aval.dtype) if isinstance(var, Literal) else held[var]

    jaxpr: Any = getattr(called, "jaxpr", called)
    held = dict(zip(jaxpr.invars, operands, strict=True))
    for var, value in zip(jaxpr.constvars, getattr(called, "consts", ()), strict=True):
        held[var] = constant(value, var.aval.dtype)
    for equation in jaxpr.eqns:
        inputs = list(map(read, equation.invars))
        if body := _CALLS.get(equation.primitive.name):
            results: Sequence[Any] = interpret(equation.params[body], inputs, constant, apply)
        else:
            results = apply(equation, inputs)
        held.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def count_primitives(jaxpr: Jaxpr) -> int:
    """How many primitives a jaxpr amounts to."""
    return sum(max(1, sum(map(count_primitives, bodies_of(equation)))) for equation in jaxpr.eqns)


def primitives_of(jaxpr: Jaxpr) -> Iterator[str]:
    """The names of a jaxpr's primitives."""
    return (equation.primitive.name for equation in equations_of(jaxpr))


def equations_of(jaxpr: Jaxpr) -> Iterator[JaxprEqn]:
    """A jaxpr's equations, each followed by those that it holds."""
    for equation in jaxpr.eqns:
        yield equation
        for body in bodies_of(equation):
            yield from equations_of(body)


def bodies_of(equation: JaxprEqn) -> Iterator[Jaxpr]:
    """The jaxprs that an equation holds."""
    for given in equation.params.values():
        for value in given if isinstance(given, tuple) else (given,):
            if isinstance(value, ClosedJaxpr | Jaxpr):
                yield value if isinstance(value, Jaxpr) else value.jaxpr
