"""Dropout on kernels.

XLA would write the generator's 190 instructions into each loop that reads a mask, forward and backward.
"""

from __future__ import annotations

from collections.abc import Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._kernels.dropout import MOST_ELEMENTS
from gluonish._kernels.runtime import obstacle
from gluonish._ops.common import check_axes
from gluonish._ops.nn.dropping import dropout
from gluonish._passes.tuned.dropout import drop


def tune_dropouts(graph: Graph) -> Graph:
    """Have a kernel draw each mask, once."""
    chosen = {node for node in graph.nodes if node.op is dropout and _suits_kernel(node)}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in chosen:
            return None
        return node.derive(
            _DROPOUT, *node.inputs, p=node.attrs["p"], axes=node.attrs["axes"]
        ).outputs

    return graph.rewrite(replace) if chosen else graph


def _suits_kernel(node: Node) -> bool:
    size = node.inputs[0].type.size
    fits = type(size) is int and 0 < size <= MOST_ELEMENTS
    return bool(node.call.draws) and fits and obstacle() is None


_DROPOUT = Op(
    "_dropout_on_cpu", lambda x, key, *, p, axes: drop(x, p, key, check_axes(axes, x.ndim))
)
