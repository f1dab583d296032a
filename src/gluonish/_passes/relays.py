"""Gradients of an array with several readers, added up inside a kernel and not by a pass of their own.

An operator that *relays* also gives its first input back, and later readers read that. So its
backward pass is handed their gradient, and adds it to its own on the way to memory.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op

RELAYS: set[Op] = set()  # with ``relays=True``, each gives that input after its first result


def relay_inputs(graph: Graph) -> Graph:
    """Have each such operator relay its input, if a later node sends that a gradient too."""
    recorded = [node for node in graph.nodes if node.recorded]
    last_reader = {port: node for node in recorded for port in node.inputs}
    chosen = {x for x in recorded if x.op in RELAYS and last_reader[x.inputs[0]] is not x}
    relayed: dict[Port, Port] = {}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if not node.recorded:
            return None
        inputs = tuple(map(relayed.get, original.inputs, node.inputs))
        if original not in chosen:
            same = inputs == node.inputs
            return None if same else dataclasses.replace(node, inputs=inputs).outputs
        result, relay, *others = node.derive(node.op, *inputs, **node.attrs, relays=True).outputs
        relayed[original.inputs[0]] = relay
        return [result, *others]

    return graph.rewrite(replace) if chosen else graph
