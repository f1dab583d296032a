"""Recurrent layers on kernels."""

from __future__ import annotations

import math
from collections.abc import Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._ops.joining import concatenate
from gluonish._ops.nn.recurrent import Architecture, pack, rnn
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.operands import suit_kernels
from gluonish._passes.tuned.recurrent import cell_of, has_kernel, rnn_on_cpu


def tune_recurrent_layers(graph: Graph) -> Graph:
    """All in float32 but those with a projection. A new length then compiles nothing."""
    return swapped(graph, {rnn}, _tuned)


def _tuned(node: Node) -> Node | None:
    if node.attrs.get("projection_size") or not suit_kernels(*node.inputs[:2]):
        return None
    if not has_kernel(cell_of(node.attrs)):
        return None
    data, _, state, memory, lengths, *key = node.inputs
    inputs = data, state, memory, lengths, *_parameters(node), *key
    return node.derive(rnn_on_cpu, *inputs, **node.attrs)


def _parameters(node: Node) -> Sequence[Port]:
    """The matrices that the flat vector was joined from, if it was; or else that vector."""
    data, flat = node.inputs[:2]
    parts, shapes = flat.node.inputs, Architecture.of(node.attrs).shapes(data.type.shape[2])
    is_joined = flat.node.op is pack or (flat.node.op is concatenate and len(flat.type.shape) == 1)
    if not is_joined or flat.node.recorded != node.recorded:
        return [flat]
    fits = [x.type.size for x in parts] == list(map(math.prod, shapes.values()))
    return parts if fits and suit_kernels(*parts) else [flat]
