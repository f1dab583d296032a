"""What the targets share in translating an operator through the JAX primitives that define it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.base.jax_internals import JaxprEqn, Literal
from gluonish._core.ir.jaxprs import CALLS

_IN_PLAIN_WORDS = {
    "cholesky": "a Cholesky decomposition",
    "custom_linear_solve": "the solution of a linear system",
    "eig": "an eigendecomposition",
    "eigh": "an eigendecomposition",
    "erf_inv": "the inverse error function",
    "fft": "a Fourier transform",
    "geqrf": "a QR decomposition",
    "lu": "an LU decomposition",
    "qr": "a QR decomposition",
    "svd": "a singular value decomposition",
    "triangular_solve": "the solution of a triangular system",
}


def walk(
    called: Any,
    operands: Sequence[Any],
    constant: Callable[[Any, Any], Any],
    apply: Callable[[JaxprEqn, list[Any]], Sequence[Any]],
) -> list[Any]:
    """The results of a jaxpr, open or closed, with the jaxprs that it merely calls inlined.

    ``constant(value, dtype)`` and ``apply(equation, operands)`` make the target's values.
    """

    def read(var: Any) -> Any:
        dtype = var.aval.dtype
        return constant(var.val, dtype) if isinstance(var, Literal) else held[var]

    jaxpr = getattr(called, "jaxpr", called)
    held = dict(zip(jaxpr.invars, operands, strict=True))
    for var, value in zip(jaxpr.constvars, getattr(called, "consts", ()), strict=True):
        held[var] = constant(value, var.aval.dtype)
    for equation in jaxpr.eqns:
        inputs = [read(var) for var in equation.invars]
        body = CALLS.get(equation.primitive.name)
        results = (
            walk(equation.params[body], inputs, constant, apply)
            if body
            else apply(equation, inputs)
        )
        held.update(zip(equation.outvars, results, strict=True))
    return [read(var) for var in jaxpr.outvars]


def why_refused(primitive: str, target: str) -> str:
    """What to tell the user about an operator that needs a primitive without a rule."""
    if "callback" in primitive:
        return "it runs Python"
    step = _IN_PLAIN_WORDS.get(primitive, f"the JAX operation {primitive!r}")
    return f"it needs {step}, which cannot be translated to {target}"
