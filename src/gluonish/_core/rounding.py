"""Making each operator's result a rounded number before the next operator reads it.

Within one program XLA fuses a product into the sum that follows, folds ``x + c - c`` and turns
``a / b / c`` into ``a / (b * c)``. Then ``x * x - x * x`` is not 0, and a step's answer would change
when it is fused. No option, barrier or bitcast prevents that, but XLA cannot see through a choice.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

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
# Those that XLA merges with nothing around them.
_APART = frozenset(
    "conv_general_dilated eq ge gt le lt ne optimization_barrier rounded".split()  # noqa: SIM905
)
# Those whose results it stores. Rounding them again would be another pass over memory.
_STORING = ("cond", "dot_general", "reduce_sum", "scan", "scatter", "while")


class Edges(NamedTuple):
    """Where a jaxpr's arithmetic is open to being merged with that of other jaxprs.

    Attributes:
        unrounded: the positions of the outputs that end in arithmetic.
        merging: those of the inputs that go into arithmetic.
        copied: for each output, those of the inputs whose elements it may hold.
    """

    unrounded: list[int]
    merging: set[int]
    copied: list[frozenset[int]]


_COMPUTED = -1  # stands among a value's origins, which are otherwise the positions of inputs


def edges_of(jaxpr: Jaxpr) -> Edges:
    """The ``Edges`` of a jaxpr."""
    merging: set[int] = set()
    origins = _origins(jaxpr, [frozenset({i}) for i in range(len(jaxpr.invars))], merging)
    unrounded = [i for i, found in enumerate(origins) if _COMPUTED in found]
    return Edges(unrounded, merging - {_COMPUTED}, [found - {_COMPUTED} for found in origins])


def _origins(jaxpr: Any, inputs: list[frozenset[int]], merging: set[int]) -> list[frozenset[int]]:
    """What each output's elements are copies of. ``merging`` gains what goes into arithmetic."""
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    known = dict(zip(jaxpr.invars, inputs, strict=True))

    def read(var: Any) -> frozenset[int]:
        is_float = not isinstance(var, Literal) and jnp.issubdtype(var.aval.dtype, jnp.floating)
        return known.get(var, frozenset()) if is_float else frozenset()

    for equation in jaxpr.eqns:
        name, operands = equation.primitive.name, list(map(read, equation.invars))
        if name in CALLS:
            results = _origins(equation.params[CALLS[name]], operands, merging)
        elif name in _COPYING:
            results = [frozenset().union(*operands)] * len(equation.outvars)
        else:
            is_elementwise = not name.startswith(_STORING) or _has_one_term(equation)
            is_apart = name in _APART or (name == "dot_general" and not is_elementwise)
            merging.update(*() if is_apart else operands)
            is_open = is_elementwise and not is_apart
            results = [frozenset({_COMPUTED} if is_open else ())] * len(equation.outvars)
        known.update(zip(equation.outvars, results, strict=True))
    return list(map(read, jaxpr.outvars))


def _has_one_term(equation: JaxprEqn) -> bool:
    """Whether a sum, a product or a loop may be so short that XLA makes plain arithmetic of it."""
    name, parameters = equation.primitive.name, equation.params
    if name in ("dot_general", "reduce_sum"):
        axes = parameters["axes"] if name == "reduce_sum" else parameters["dimension_numbers"][0][0]
        terms = math.prod(equation.invars[0].aval.shape[axis] for axis in axes)
    else:
        terms = parameters.get("length", 0)
    return not isinstance(terms, int) or terms == 1
