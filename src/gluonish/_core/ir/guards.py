"""Updates in place that wait for a program's checks.

A program in which a check fails must leave its inputs as they were. Ordinarily it keeps each old value
until its end. A node whose last input is a guard spares it that, by changing nothing if the guard is 0.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Node, Port
from gluonish._core.ir.lowering import IDENTITY
from gluonish._core.ir.registry import Op

# It reads a result of each checked call, so as to come after them. The fused tier gives its value.
GUARD = Op("_guard", lambda *results: np.int32(1))


def guard_for(graph: Graph, updates: Collection[Node]) -> Port | None:
    """A guard for some nodes of a whole program, unless it has no checks or they must come later."""
    checked = [x for x in graph.nodes if x.op is not CONSTANT and x.call.is_checked]
    results = [Port(node) for node in checked]
    if not checked or not set(updates).isdisjoint(Graph(graph.inputs, results).nodes):
        return None
    return Port(checked[0].derive(GUARD, *results))


def is_guarded(port: Port) -> bool:
    """Whether this is the new value of a program's input, and is the old one if a check fails."""
    while port.node.op is IDENTITY:
        (port,) = port.node.inputs
    node, position = port
    if node.op.fills_spare_room:
        return node.inputs[0].node.op is INPUT
    if not node.inputs or node.inputs[-1].node.op is not GUARD:
        return False
    return node.inputs[node.call.writes[position - node.call.results]].node.op is INPUT
