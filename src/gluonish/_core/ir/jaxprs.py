"""Looking into jaxprs, and into the calls, branches and loops that they hold."""

from __future__ import annotations

from collections.abc import Iterator

from gluonish._core.base.jax_internals import ClosedJaxpr, Jaxpr, JaxprEqn

# Primitives that merely call a jaxpr, and the parameter that holds it.
CALLS = {
    "jit": "jaxpr",
    "pjit": "jaxpr",
    "closed_call": "call_jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "checkpoint": "jaxpr",
    "remat2": "jaxpr",
}


def count_primitives(jaxpr: Jaxpr) -> int:
    """How many primitives a jaxpr amounts to."""
    return sum(max(1, sum(map(count_primitives, _bodies(equation)))) for equation in jaxpr.eqns)


def primitives_of(jaxpr: Jaxpr) -> Iterator[str]:
    """The names of a jaxpr's primitives."""
    for equation in jaxpr.eqns:
        yield equation.primitive.name
        for body in _bodies(equation):
            yield from primitives_of(body)


def _bodies(equation: JaxprEqn) -> Iterator[Jaxpr]:
    for given in equation.params.values():
        for value in given if isinstance(given, tuple) else (given,):
            if isinstance(value, ClosedJaxpr | Jaxpr):
                yield value if isinstance(value, Jaxpr) else value.jaxpr
