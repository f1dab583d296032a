"""Making each operator's result a rounded number before the next operator reads it.

Within one program XLA fuses a product into the sum that follows, folds ``x + c - c`` and turns
``a / b / c`` into ``a / (b * c)``. Then ``x * x - x * x`` is not 0, and a step's answer would change
when it is fused. No option, barrier or bitcast prevents that, but XLA cannot see through a choice.
"""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from gluonish._core.base.jax_internals import (
    ClosedJaxpr,
    JaxprEqn,
    Primitive,
    ad,
    batching,
    mlir,
)
from gluonish._core.ir.jaxprs import interpret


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


@jax.custom_jvp
def with_rounded_gradient(x: jax.Array) -> jax.Array:
    """The floats ``x`` as they are, with a gradient that is ``rounded``."""
    return x


with_rounded_gradient.defjvp(lambda inputs, tangents: (inputs[0], rounded(tangents[0])))

# Primitives whose results are copies of their operands' elements, up to the sign.
COPYING = frozenset(
    "abs broadcast_in_dim clamp concatenate copy copy_p dynamic_slice dynamic_update_slice gather "  # noqa: SIM905
    "max min neg pad reduce_max reduce_min reduce_window_max reduce_window_min reshape rev "
    "select_n sharding_constraint slice split squeeze stack stop_gradient tile transpose "
    "unstack".split()
)
# Those that XLA merges with nothing around them.
_APART = frozenset(
    "conv_general_dilated eq ge gt kernel le lt ne optimization_barrier rounded".split()  # noqa: SIM905
)
# Those whose results it stores. Rounding them again would be another pass over memory.
_STORING = ("cond", "dot_general", "reduce_sum", "scan", "scatter", "while")


class Edges(NamedTuple):
    """Where a jaxpr's arithmetic is open to being merged with that of other jaxprs.

    Attributes:
        unrounded: the positions of the outputs that end in arithmetic.
        sums: those of them that end in a sum, which XLA rearranges only if a term is constant.
        used: those of the inputs whose floats count, as that of ``ones_like`` does not.
        merging: those that go into arithmetic.
        copied: for each output, those of the inputs whose elements it may hold.
    """

    unrounded: list[int]
    sums: set[int]
    used: set[int]
    merging: set[int]
    copied: list[frozenset[int]]


# A value's origins are the positions of inputs, and these. A constant has none.
_STORED, _SUMMED, _COMPUTED = _MADE = (-1, -2, -3)


def edges_of(jaxpr: ClosedJaxpr) -> Edges:
    """The ``Edges`` of a jaxpr."""
    reads: dict[bool, set[int]] = {False: set(), True: set()}
    origins = _origins(jaxpr, reads)
    unrounded = [i for i, found in enumerate(origins) if found & {_SUMMED, _COMPUTED}]
    sums = {i for i in unrounded if _COMPUTED not in origins[i]}
    merging, copied = reads[False].difference(_MADE), [x.difference(_MADE) for x in origins]
    return Edges(
        unrounded, sums, merging.union(reads[True].difference(_MADE), *copied), merging, copied
    )


def _origins(closed: ClosedJaxpr, reads: dict[bool, set[int]]) -> list[frozenset[int]]:
    """What each output is a copy of. ``reads`` gains the operands, by whether they are kept apart."""

    def held_by(var: Any, origins: frozenset[int]) -> frozenset[int]:
        return origins if _is_float(var.aval.dtype) else frozenset()

    def follow(equation: JaxprEqn, operands: list[frozenset[int]]) -> list[frozenset[int]]:
        name = equation.primitive.name
        if name in COPYING or (name == "reduce_sum" and _terms(equation) == 1):
            origins = frozenset().union(*operands)
        else:
            is_elementwise = not name.startswith(_STORING) or _terms(equation) in (1, None)
            is_apart = name in _APART or (name == "dot_general" and not is_elementwise)
            reads[is_apart].update(*operands)
            made = _SUMMED if name in ("add", "add_any", "sub") and all(operands) else _COMPUTED
            origins = frozenset({made if is_elementwise and not is_apart else _STORED})
        return [held_by(var, origins) for var in equation.outvars]

    inputs = [held_by(var, frozenset({i})) for i, var in enumerate(closed.jaxpr.invars)]
    return interpret(closed, inputs, lambda value, dtype: frozenset(), follow)


@functools.cache
def _is_float(dtype: Any) -> bool:
    return jnp.issubdtype(dtype, jnp.floating)


def _terms(equation: JaxprEqn) -> int | None:
    """The length of a sum, a product or a loop, unless symbolic. XLA opens one of length 1."""
    name, parameters = equation.primitive.name, equation.params
    if name in ("dot_general", "reduce_sum"):
        axes = parameters["axes"] if name == "reduce_sum" else parameters["dimension_numbers"][0][0]
        terms = math.prod(equation.invars[0].aval.shape[axis] for axis in axes)
    else:
        terms = parameters.get("length", 0)
    return terms if isinstance(terms, int) else None
