"""Sums of gradients that kernels have made, such as those at the start of a residual block."""

from __future__ import annotations

from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.derivatives import ACCUMULATE, RESUMING
from gluonish._core.ir.graph import Graph, Node
from gluonish._core.ir.jaxprs import primitives_of
from gluonish._core.ir.registry import Op
from gluonish._kernels.common.epilogues import Epilogue
from gluonish._kernels.common.pointwise import finished
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.operands import suit_kernels

_SUM = Op("_sum_on_cpu", lambda a, b: finished(a, Epilogue(residual=b), None))


def add_gradients_in_kernels(graph: Graph) -> Graph:
    """XLA could fuse such a sum with nothing, and would compile it and wake its own threads for it."""
    return swapped(graph, {ACCUMULATE}, _tuned)


def _tuned(node: Node) -> Node | None:
    are_stored = len(node.inputs) == 2 and all(_runs_kernels(x.node.call) for x in node.inputs)
    return node.derive(_SUM, *node.inputs) if are_stored and suit_kernels(*node.inputs) else None


@memoized
def _runs_kernels(call: Call) -> bool:
    return call.op is _SUM or (call.op is RESUMING and "kernel" in primitives_of(call.jaxpr.jaxpr))
