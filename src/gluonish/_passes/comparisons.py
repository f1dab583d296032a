"""Keeping ``y == y.max()`` and its like true, by giving both sides the same bits of ``y``."""

from __future__ import annotations

from collections.abc import Sequence

from gluonish._core.graph import Graph, Node, Port
from gluonish._core.registry import Op
from gluonish._ops.arithmetic import equal, greater, greater_equal, less, less_equal, not_equal
from gluonish._ops.common import computed_once

_COMPARISONS = {op.name for op in (equal, not_equal, less, less_equal, greater, greater_equal)}
_REACH = 8  # calls between a side and the value; the limit keeps the search short
_COMPUTED_ONCE = Op("_computed_once", computed_once)


def compute_compared_once(graph: Graph) -> Graph:
    """Store the latest value from which both sides of a comparison of floats come."""
    comparisons = [
        node
        for node in graph.nodes
        if node.op.name in _COMPARISONS and all(port.type.is_float for port in node.inputs)
    ]
    if not comparisons:
        return graph
    order = {node: i for i, node in enumerate(graph.nodes)}
    shared: set[Port] = set()
    for node in comparisons:
        left, right = map(_recent_sources, node.inputs)
        if common := left & right:
            shared.add(max(common, key=lambda port: (order[port.node], port.position)))
    producers = {port.node for port in shared}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in producers:
            return None
        pairs = zip(original.outputs, node.outputs, strict=True)
        return [
            Port(node.derive(_COMPUTED_ONCE, new)) if old in shared else new for old, new in pairs
        ]

    return graph.rewrite(replace) if shared else graph


def _recent_sources(port: Port) -> set[Port]:
    """``port`` and the floats that it was lately computed from, but no inputs or constants."""
    found: set[Port] = set()
    level = {port}
    for _ in range(_REACH + 1):
        level = {p for p in level if p.node.inputs and p.type.is_float} - found
        found |= level
        level = {source for p in level for source in p.node.inputs}
    return found
