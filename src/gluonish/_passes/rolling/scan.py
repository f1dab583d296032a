"""The operator that runs a rolled loop.

Differentiating a scan makes a weight's gradient in each step, and adds them up. Here a product that
shares its weight instead has a *tap*: an input that it ignores, but whose gradient is that of its
result. One product of those gradients and of all steps' rows then gives the weight's.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.custom_derivatives import SymbolicZero

from gluonish._core.base.jax_internals import jaxpr_as_fun
from gluonish._core.ir import checks
from gluonish._core.ir.graph import Graph, Port
from gluonish._core.ir.registry import Op
from gluonish._core.ir.reuse import reader
from gluonish._core.ir.rounding import COPYING, with_rounded_gradient
from gluonish._core.runtime import compiler

_LARGEST_UNSHARED = 1 << 19  # bytes
# Primitives that move elements, or work out where to.
MOVING = COPYING - {"reduce_max", "reduce_min", "reduce_window_max", "reduce_window_min"}
MOVING |= {"add", "convert_element_type", "jit", "lt", "mul"}
# The backward pass repeats these, which is quicker than storing each step's result and loading it.
_RECOMPUTED = MOVING | {"sub", "integer_pow", "square", "rounded", "eq", "ne", "le", "gt", "ge"}

_tapped = jax.custom_jvp(lambda y, tap: y)
_tapped.defjvp(lambda inputs, tangents: (inputs[0], tangents[0] + tangents[1]))
TAPPED = Op("_tapped", lambda y, tap: _tapped(y, tap))


class SharedProduct(NamedTuple):
    """A product over all steps, of a sequence of rows and of the scan's inputs at ``weights``."""

    graph: Graph
    weights: tuple[int, ...]

    def gradients(self, rows: Array, inputs: Sequence[Array], dy: Array) -> dict[int, Array]:
        def product(*weights: Array) -> Array:
            return checks.collected(None, self.graph.evaluate, [rows, *weights])[0][0]

        _, pull = jax.vjp(product, *(inputs[i] for i in self.weights))
        return dict(zip(self.weights, pull(dy), strict=True))


@dataclasses.dataclass(frozen=True, eq=False)
class Step:
    """What a scan does ``count`` times.

    The graph takes invariants, carried values, steps of sequences, and a tap for each of ``products``.
    It gives the next carried values, steps of the resulting sequences, and each product's rows.
    """

    graph: Graph
    invariants: int
    carried: int
    count: int
    products: tuple[SharedProduct, ...]

    @property
    def is_short(self) -> bool:
        """Whether none of its arrays is worth sharing out among XLA's threads."""
        changing = (*self.graph.inputs[self.invariants :], *self.graph.outputs)
        return all(port.type.bytes <= _LARGEST_UNSHARED for port in changing)


def _scan(*inputs: Array, step: Step) -> list[Array]:
    graph = step.graph
    stored = set(graph.outputs).difference(*(node.inputs for node in graph.nodes))
    # Traced once and here, since JAX may come back for derivatives where no checks are collected.
    trace = jax.make_jaxpr(lambda xs: checks.nested(graph.evaluate, xs, stored), return_shape=True)
    closed, shapes = trace([port.type.abstract() for port in graph.inputs])

    @functools.partial(jax.checkpoint, prevent_cse=False, policy=_is_worth_saving)
    def apply(*operands: Array) -> Any:
        return jax.tree.unflatten(jax.tree.structure(shapes), jaxpr_as_fun(closed)(*operands))

    loop = functools.partial(_loop, step, apply, None if shapes[1] is None else checks.PASSED)
    outputs, status = (_with_shared_gradients(step, loop) if step.products else loop)(inputs)[:2]
    checks.merge(status)
    return outputs


def _is_worth_saving(primitive: Any, *operands: Any, **parameters: Any) -> bool:
    return primitive.name not in _RECOMPUTED


def _loop(
    step: Step,
    apply: Callable[..., Any],
    status: checks.Status | None,
    inputs: Sequence[Array],
    taps: Sequence[Array] = (),
) -> tuple[list[Array], checks.Status | None, list[Array]]:
    """The scan's outputs, its status, and the rows of each shared product."""
    readers = list(map(_shared_by_steps, inputs[: step.invariants], step.graph.inputs))
    end = step.invariants + step.carried

    def advance(state: Any, slices: list[Array]) -> Any:
        carried, status = state
        outputs, found = apply(*(read() for read in readers), *carried, *slices)
        return (outputs[: step.carried], checks.first_of(status, found)), outputs[step.carried :]

    def run(first: list[Array], sequences: list[Array]) -> Any:
        return jax.lax.scan(advance, (first, status), sequences, step.count)

    if step.is_short:
        run.__name__ = compiler.SHORT_STEPS
    (last, found), stacked = jax.jit(run)(
        list(inputs[step.invariants : end]), [*inputs[end:], *taps]
    )
    results = len(stacked) - len(taps)
    return [*last, *stacked[:results]], found, stacked[results:]


def _shared_by_steps(x: Array, port: Port) -> Callable[[], Array]:
    """What reads an invariant, whose gradients are rounded and added up as in the plain graph."""
    read = reader(x)
    return (lambda: with_rounded_gradient(read())) if port.type.is_float else read


def _with_shared_gradients(step: Step, loop: Callable[..., Any]) -> Callable[..., Any]:
    def taps() -> list[Array]:
        types = (port.type for port in step.graph.inputs[-len(step.products) :])
        return [jnp.zeros((step.count, *given.shape), given.dtype) for given in types]

    def forward(given: Sequence[Any]) -> Any:
        inputs = [x.value for x in given]

        def run(varied: dict[int, Array], taps: list[Array]) -> Any:
            outputs, status, rows = loop([varied.get(i, x) for i, x in enumerate(inputs)], taps)
            return outputs, (status, rows)

        varied = {i: x.value for i, x in enumerate(given) if x.perturbed}
        outputs, pull, (status, rows) = jax.vjp(run, varied, taps(), has_aux=True)
        return (outputs, status), (pull, rows, inputs)

    def backward(saved: Any, cotangents: Any) -> Any:
        pull, rows, inputs = saved
        gradients, to_taps = pull(list(map(_instantiated, cotangents[0])))
        for product, x, dy in zip(step.products, rows, to_taps, strict=True):
            for i, term in product.gradients(x, inputs, dy).items():
                if i in gradients:
                    gradients[i] += term
        return (tuple(map(gradients.get, range(len(inputs)))),)

    function = jax.custom_vjp(lambda inputs: loop(inputs, taps())[:2])
    function.defvjp(forward, backward, symbolic_zeros=True)
    return function


def _instantiated(x: Any) -> Any:
    if type(x) is not SymbolicZero:
        return x
    return (np if x.dtype == jax.dtypes.float0 else jnp).zeros(x.shape, x.dtype)


SCAN = Op("_scan", _scan)
