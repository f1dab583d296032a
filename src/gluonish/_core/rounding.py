"""Making each operator's result a rounded number before the next operator reads it.

Within one program XLA fuses a product into the sum that follows, folds ``x + c - c`` and turns
``a / b / c`` into ``a / (b * c)``. Then ``x * x - x * x`` is not 0, and a step's answer would change
when it is fused. No option, barrier or bitcast prevents that, but XLA cannot see through a choice.
"""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp

from gluonish._core.jax_internals import Jaxpr, JaxprEqn, Literal, Primitive, ad, batching, mlir
from gluonish._core.jaxprs import CALLS


def _opaque(x: jax.Array) -> jax.Array:
    return jax.lax.select(x != x, jnp.full_like(x, jnp.nan), x)


ROUNDED = Primitive("rounded")
ROUNDED.def_impl(lambda x: x)
ROUNDED.def_abstract_eval(lambda x: x)
ad.deflinear2(ROUNDED, lambda cotangent, x: [ROUNDED.bind(cotangent)])
batching.defvectorized(ROUNDED)
mlir.register_lowering(ROUNDED, mlir.lower_fun(_opaque, multiple_results=False))


def rounded(x: jax.Array) -> jax.Array:
    """The floats ``x``, whose arithmetic XLA cannot merge with their reader's. So is their gradient."""
    return ROUNDED.bind(x)


# Primitives whose results are copies of their operands' elements, up to the sign.
_COPYING = frozenset(
    "abs broadcast_in_dim clamp concatenate copy copy_p dynamic_slice dynamic_update_slice gather "  # noqa: SIM905
    "max min neg pad reduce_max reduce_min reduce_window_max reduce_window_min reshape rev "
    "select_n sharding_constraint slice split squeeze stack stop_gradient tile transpose "
    "unstack".split()
)
# Those whose results XLA stores. Rounding them again would be another pass over memory.
_STORING = ("cond", "conv_general", "optimization_barrier", "rounded", "scan", "scatter", "while")
_SUMMING = frozenset({"dot_general", "reduce_sum"})


def unrounded_outputs(jaxpr: Jaxpr) -> list[bool]:
    """For each output of a jaxpr, whether it ends in arithmetic that XLA could merge with more."""
    return _unrounded(jaxpr, [False] * len(jaxpr.invars))


def _unrounded(jaxpr: Any, inputs: list[bool]) -> list[bool]:
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def read(var: Any) -> bool:
        is_float = jnp.issubdtype(var.aval.dtype, jnp.floating)
        return is_float and not isinstance(var, Literal) and known.get(var, False)

    for equation in jaxpr.eqns:
        name, operands = equation.primitive.name, list(map(read, equation.invars))
        if name in CALLS:
            results = _unrounded(equation.params[CALLS[name]], operands)
        else:
            verdict = any(operands) if name in _COPYING else _is_arithmetic(equation)
            results = [verdict] * len(equation.outvars)
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _is_arithmetic(equation: JaxprEqn) -> bool:
    name = equation.primitive.name
    if name not in _SUMMING:
        return not name.startswith(_STORING)
    # XLA makes elementwise arithmetic of a sum that has one term.
    axes = equation.params["axes"] if name == "reduce_sum" else None
    axes = equation.params["dimension_numbers"][0][0] if axes is None else axes
    terms = math.prod(equation.invars[0].aval.shape[axis] for axis in axes)
    return not isinstance(terms, int) or terms == 1
