"""Fully connected layers on the product kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._kernels.matrices import Dense
from gluonish._ops.nn.dense import fully_connected
from gluonish._passes.shared_weights import FEWEST_CALLS
from gluonish._passes.tuned.epilogues import derive_open
from gluonish._passes.tuned.linear import linear
from gluonish._passes.tuned.operands import suit_kernels


def tune_dense_layers(graph: Graph) -> Graph:
    """Leave out those of an unrolled loop, whose gradients ``join_shared_gradients`` will join."""
    layers = [node for node in graph.nodes if node.op is fully_connected]
    uses = Counter(x.inputs[1] for x in layers if x.recorded and len(x.inputs[0].type.shape) == 2)
    chosen = {x for x in layers if uses[x.inputs[1]] < FEWEST_CALLS and suit_kernels(*x.inputs[:2])}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in chosen:
            return None
        algorithm = Dense(*(port.type.shape for port in (*node.inputs[:2], Port(node))))
        return derive_open(node, linear, *node.inputs, algorithm=algorithm).outputs

    return graph.rewrite(replace) if chosen else graph
