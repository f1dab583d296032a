"""Optimizer updates that overwrite weights without copying them first."""

from __future__ import annotations

from collections.abc import Sequence

import jax

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.graph import INPUT, Graph, Node, Port, constant
from gluonish._core.ir.guards import guard_for
from gluonish._core.ir.registry import Op
from gluonish._ops.updates.batch import update
from gluonish._passes.tuned.operands import suit_kernels
from gluonish._passes.tuned.updates import has_kernel, update_on_cpu

_TOGETHER = Op("_together", lambda *arrays: jax.lax.optimization_barrier(arrays))


def update_in_kernels(graph: Graph) -> Graph:
    """Make each update of float32 weights by an elementwise rule one launch, after all checks."""
    chosen = {node for node in graph.nodes if node.op is update and _suits_kernel(node)}
    if not chosen:
        return graph
    guard = guard_for(graph, chosen)

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in chosen:
            return None
        last = guard or constant(None, ABSENT, node.call.device)
        return node.derive(update_on_cpu, *node.inputs, last, **node.attrs).outputs

    return graph.rewrite(replace)


def update_after_gradients(graph: Graph) -> Graph:
    """Have an update wait for the whole backward pass, as a single launch does anyway.

    That pass reads the weights. XLA on a CPU copies each of them, unless it can see that the
    write in place comes later.
    """

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not update:
            return None
        plan = node.attrs["plan"]
        gradients = [inputs[0] for inputs in plan.by_parameter(node.inputs[1:])]
        is_one_launch = not any(x.is_lazy for x in plan.parameters) and _suits_kernel(node)
        if is_one_launch or all(port.node.op is INPUT for port in gradients):
            return None
        ready = dict(zip(gradients, node.derive(_TOGETHER, *gradients).outputs, strict=True))
        inputs = [ready.get(port, port) for port in node.inputs]
        return Node.of(node.call, inputs, node.recorded, node.scope).outputs

    return graph.rewrite(replace) if any(node.op is update for node in graph.nodes) else graph


def _suits_kernel(node: Node) -> bool:
    plan, (table, *arrays) = node.attrs["plan"], node.inputs
    floats = [table]
    for parameter, inputs in zip(plan.parameters, plan.by_parameter(arrays), strict=True):
        floats += inputs[0], *inputs[parameter.read :]
    return suit_kernels(*floats) and has_kernel(plan)
