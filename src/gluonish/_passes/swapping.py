"""The simplest kind of pass, which replaces single nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op


def swapped(graph: Graph, ops: Container[Op], better: Callable[[Node], Node | None]) -> Graph:
    """The graph with ``better(node)`` in the place of each node of these operators, unless that is None."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        found = better(node) if node.op in ops else None
        return None if found is None else found.outputs

    return graph.rewrite(replace) if any(node.op in ops for node in graph.nodes) else graph
