"""Optimizer updates that overwrite weights without copying them first."""

from __future__ import annotations

from collections.abc import Sequence

import jax

from gluonish._core.ir.derivatives import GRADIENTS
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._ops.updates.batch import update

_TOGETHER = Op("_together", lambda *arrays: jax.lax.optimization_barrier(arrays))


def update_after_gradients(graph: Graph) -> Graph:
    """Have an update wait for the whole backward pass.

    That pass reads the weights. XLA on a CPU copies each of them, unless it can see that the
    write in place comes later.
    """

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op is not update:
            return None
        gradients = [port for port in node.inputs if port.node.op is GRADIENTS]
        if not gradients:
            return None
        ready = dict(zip(gradients, node.derive(_TOGETHER, *gradients).outputs, strict=True))
        inputs = [ready.get(port, port) for port in node.inputs]
        return Node.of(node.call, inputs, node.recorded, node.scope).outputs

    return graph.rewrite(replace) if any(node.op is update for node in graph.nodes) else graph
