"""Dropout on kernels.

XLA would write the generator's 190 instructions into each loop that reads a mask, forward and backward.
"""

from __future__ import annotations

from gluonish._core.ir.graph import Graph, Node
from gluonish._core.ir.registry import Op
from gluonish._kernels.arrays.dropout import MOST_ELEMENTS
from gluonish._kernels.runtime import obstacle
from gluonish._ops.common import check_axes
from gluonish._ops.nn.dropping import dropout
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.dropout import drop


def tune_dropouts(graph: Graph) -> Graph:
    """Have a kernel draw each mask, once."""
    return swapped(graph, {dropout}, _tuned)


def _tuned(node: Node) -> Node | None:
    size = node.inputs[0].type.size
    fits = type(size) is int and 0 < size <= MOST_ELEMENTS
    if not node.call.draws or not fits or obstacle():
        return None
    return node.derive(_DROPOUT, *node.inputs, p=node.attrs["p"], axes=node.attrs["axes"])


_DROPOUT = Op(
    "_dropout_on_cpu", lambda x, key, *, p, axes: drop(x, p, key, check_axes(axes, x.ndim))
)
