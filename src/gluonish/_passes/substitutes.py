"""Kernels in the place of the operators and primitives that XLA runs slowly.

Primitives are replaced after differentiating, in pullbacks too, so their kernels need no derivatives.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax

from gluonish._core.base.jax_internals import ClosedJaxpr, JaxprEqn
from gluonish._core.ir import checks
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port
from gluonish._core.ir.jaxprs import equations_of, interpret, primitives_of
from gluonish._core.ir.registry import Op
from gluonish._kernels.runtime import obstacle
from gluonish._passes.tuned.operators import OPERATORS
from gluonish._passes.tuned.primitives import PRIMITIVES, TRANSPOSITIONS, Table

# XLA need not move a transposed array's elements for these to read it.
_FOLDING = frozenset({"dot_general", "dynamic_slice", "gather", "slice", "transpose"})
_RECOMPUTING = frozenset({"checkpoint", "remat2"})  # whose barriers inlining would lose


def substitute_operators(graph: Graph) -> Graph:
    """Swap in what ``tuned.operators`` has, where it suits."""
    read = {port.node for node in graph.nodes for port in node.inputs}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        found = OPERATORS.get(node.op)
        if found is None or (node.recorded and not found.is_differentiable):
            return None
        if found.only_copies and original in read:
            return None
        if not found.suits(node.call) or obstacle() is not None:
            return None
        return node.derive(_tuned(node.op), *node.inputs, **node.attrs).outputs

    return graph.rewrite(replace) if any(node.op in OPERATORS for node in graph.nodes) else graph


@functools.cache
def _tuned(op: Op) -> Op:
    return Op(f"{op.name}_on_cpu", OPERATORS[op].function, draws=op.draws)


def substitute_primitives(graph: Graph) -> Graph:
    """Swap in what ``tuned.primitives`` has, where it suits."""
    nodes = [x for x in graph.nodes if x.op is not CONSTANT and _primitives(x.call)]
    folded = {port.node for x in nodes if _primitives(x.call) & _FOLDING for port in x.inputs}
    open_nodes = (x for x in nodes if not (x in folded and _only_transposes(x.call)))
    chosen = {node: call for node in open_nodes if (call := _substitute(node.call))}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in chosen:
            return None
        return Node.of(chosen[original], node.inputs, scope=node.scope).outputs

    return graph.rewrite(replace) if chosen else graph


@memoized
def _primitives(call: Call) -> frozenset[str]:
    """Those of a call; none if it must stay as it is."""
    if call.origin.holds_graph or call.writes or call.op.prepacks or call.calls_back:
        return frozenset()
    names = frozenset(primitives_of(call.checked_jaxpr.jaxpr))
    return frozenset() if names & _RECOMPUTING else names


def _only_transposes(call: Call) -> bool:
    return _primitives(call) == {"transpose"}


@memoized
def _substitute(call: Call) -> Call | None:
    """A call that computes the same with kernels, if any suits it."""
    table = TRANSPOSITIONS if _only_transposes(call) else PRIMITIVES
    if _has_kernels(table, call.checked_jaxpr) and obstacle() is None:
        op = Op("_with_kernels", functools.partial(_stage_with_kernels, table, call))
        return Call(op, {}, call.inputs, call.device)
    return None


def _suits(table: Table, equation: JaxprEqn) -> bool:
    found = table.get(equation.primitive.name)
    return found is not None and found.suits(equation)


def _has_kernels(table: Table, closed: ClosedJaxpr) -> bool:
    return any(_suits(table, equation) for equation in equations_of(closed.jaxpr))


def _stage_with_kernels(table: Table, call: Call, *inputs: Any) -> Sequence[Any]:
    trace = jax.make_jaxpr(functools.partial(checks.nested, call.stage), return_shape=True)
    closed, results = trace(*inputs)
    flat = _evaluate(table, closed, *jax.tree.leaves(inputs))
    outputs, status = jax.tree.unflatten(jax.tree.structure(results), flat)
    checks.merge(status)
    return outputs


def _evaluate(table: Table, closed: ClosedJaxpr, *inputs: Any) -> list[Any]:
    def rewritten(parameter: Any) -> Any:  # which may be a loop's body
        if isinstance(parameter, ClosedJaxpr) and _has_kernels(table, parameter):
            body = functools.partial(_evaluate, table, parameter)
            return jax.make_jaxpr(body)(*parameter.in_avals)
        return parameter

    def apply(equation: JaxprEqn, operands: list[Any]) -> Sequence[Any]:
        primitive, parameters = equation.primitive, equation.params
        if _suits(table, equation):
            return table[primitive.name].function(*map(jax.numpy.asarray, operands), **parameters)
        parameters = {name: rewritten(x) for name, x in parameters.items()}
        results = primitive.bind(*operands, **parameters)
        return results if primitive.multiple_results else [results]

    return interpret(closed, inputs, lambda value, dtype: value, apply)
