"""Breaking long chains of cheap operators, such as the memory of an unrolled recurrent cell.

XLA fuses all of a chain's past into each loop that reads any link of it. Compiling and running then
take time in proportion to the square of its length.
"""

from __future__ import annotations

from collections.abc import Sequence

from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port
from gluonish._core.ir.jaxprs import primitives_of
from gluonish._core.ir.registry import Op
from gluonish._passes.tuned.storing import stored

_LONG = 24  # calls; a graph with no such chain is left alone
_SHORT = 4  # in one that has, a result with several readers is stored after so many
_NEVER_FUSED = {"dot_general", "conv_general_dilated", "kernel", "scan", "while"}
_NEVER_FUSED.add("optimization_barrier")
_STORED = Op("_stored", stored)  # and so is its gradient


def break_long_chains(graph: Graph) -> Graph:
    """Store some links of each long chain."""
    lengths: dict[Port, int] = {}

    def measure(node: Node) -> int:
        length = 1 + max((lengths.get(port, 0) for port in node.inputs), default=0)
        lengths.update(dict.fromkeys(node.outputs, length if _is_cheap(node) else 0))
        return length

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        measure(node)
        ends = [
            lengths[new] >= (_SHORT if graph.readers[old] > 1 else _LONG)
            and new.position < node.call.results
            and new.type.is_float
            for old, new in zip(original.outputs, node.outputs, strict=True)
        ]
        if not any(ends):
            return None
        pairs = zip(node.outputs, ends, strict=True)
        return [Port(node.derive(_STORED, port)) if end else port for port, end in pairs]

    if len(graph.nodes) < _LONG or max(map(measure, graph.nodes)) < _LONG:
        return graph
    return graph.rewrite(replace)


def _is_cheap(node: Node) -> bool:
    call = node.call.origin
    if call.op is CONSTANT or call.op.infer is not None:  # blocks and requests for gradients
        return False
    return _NEVER_FUSED.isdisjoint(primitives_of(call.jaxpr.jaxpr))
