"""Fully connected layers on the product kernel."""

from __future__ import annotations

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._kernels.products.matrices import Dense
from gluonish._ops.nn.dense import fully_connected
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.epilogues import derive_open
from gluonish._passes.tuned.linear import linear
from gluonish._passes.tuned.operands import suit_kernels


def tune_dense_layers(graph: Graph) -> Graph:
    """Put each on the kernel, open to an epilogue."""
    return swapped(graph, {fully_connected}, _tuned)


def _tuned(node: Node) -> Node | None:
    if not suit_kernels(*node.inputs[:2]):
        return None
    algorithm = Dense(*(port.type.shape for port in (*node.inputs[:2], Port(node))))
    return derive_open(node, linear, *node.inputs, algorithm=algorithm)
