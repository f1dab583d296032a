"""The norm of all of a step's gradients, and their scaling, in one launch each."""

from __future__ import annotations

from gluonish._core.ir.graph import Graph, Node
from gluonish._core.ir.registry import Op
from gluonish._kernels.common import lists
from gluonish._ops.updates import scaling
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.operands import suit_kernels

_TUNED = {
    scaling.sum_of_squares: Op("_sum_of_squares_on_cpu", lambda *xs: lists.sum_of_squares(xs)),
    scaling.scale: Op(
        "_scale_arrays_on_cpu",
        lambda factor, *xs, count, divide: lists.scaled(xs, factor, divide),
        writes=scaling.scale.writes,
    ),
}


def scale_in_kernels(graph: Graph) -> Graph:
    """For a graph that has been differentiated, since these kernels cannot be."""
    return swapped(graph, _TUNED, _tuned)


def _tuned(node: Node) -> Node | None:
    is_covered = suit_kernels(*node.inputs)
    return node.derive(_TUNED[node.op], *node.inputs, **node.attrs) if is_covered else None
