"""Rolling unrolled loops up, so that the time to compile one does not grow with its length.

``loops`` finds them, ``body`` describes one by a single step, and ``fission`` turns that into products
over all steps and the ``scan``s between them. ``sequences`` makes one array of a value's steps.
"""

from __future__ import annotations

from gluonish._core.ir.graph import Graph
from gluonish._passes.rolling.body import Body
from gluonish._passes.rolling.fission import roll
from gluonish._passes.rolling.growing import preallocate
from gluonish._passes.rolling.loops import Loop, in_parts
from gluonish._passes.rolling.sequences import Rewiring, without_unread_steps


def roll_loops(graph: Graph, platform: str) -> Graph:
    """Replace each loop that is worth it. Its body goes through the passes of ``platform``."""
    fixed = preallocate(graph)
    parts = in_parts(fixed)
    if not any(isinstance(part, Loop) for part in parts):
        return graph
    rewiring = Rewiring()
    for part in parts:
        if not isinstance(part, Loop):
            rewiring.keep(part)
        elif part.is_worth_rolling(rewiring):
            roll(Body(part, rewiring), platform)
        else:
            for node in part.nodes:
                rewiring.keep(node)
    return without_unread_steps(Graph(graph.inputs, rewiring.moved(fixed.outputs)))
