"""Sums and activations, moved into the kernels whose results they read."""

from __future__ import annotations

import dataclasses
import functools

from gluonish._core.ir.array_type import ABSENT, FLOAT, INTEGER
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.traits import Kind
from gluonish._kernels.common.pointwise import pullback
from gluonish._kernels.language import is_elementwise
from gluonish._ops import arithmetic
from gluonish._ops.nn import activations
from gluonish._passes.rearranging import sole_readers
from gluonish._passes.tuned.epilogues import WITH_EPILOGUE, Activation


def fuse_epilogues(graph: Graph) -> Graph:
    """Have each operator that can take over the sum, and then the activation, that alone reads it."""
    if not any(node.op in WITH_EPILOGUE for node in graph.nodes):
        return graph
    order = {node: i for i, node in enumerate(graph.nodes)}
    sole_reader = sole_readers(graph)
    copies: list[Node] = []
    moved: dict[Port, Port] = {}
    # Last first, so that of two terms of a sum the later one takes it.
    for node in reversed(graph.nodes):
        is_open = node.op in WITH_EPILOGUE
        copy, taken = (
            _fused(node, sole_reader, order) if is_open else (dataclasses.replace(node), [])
        )
        for reader in taken:
            moved[Port(reader)] = Port(copy)
            for port in reader.inputs:  # a sum's other term must not take it too
                sole_reader.pop(port, None)
        moved.update(zip(node.outputs, copy.outputs, strict=True))
        copies.append(copy)
    for copy in copies:
        copy.inputs = tuple(moved.get(port, port) for port in copy.inputs)
    return Graph(graph.inputs, [moved.get(port, port) for port in graph.outputs])


def _fused(
    node: Node, sole_reader: dict[Port, Node], order: dict[Node, int]
) -> tuple[Node, list[Node]]:
    """A new node in this one's place, and the nodes after it that it does the work of."""
    (*operands, residual), result, taken = node.inputs, Port(node), []

    def follower() -> Node | None:
        reader = sole_reader.get(result)
        if reader is None or reader.recorded != node.recorded:
            return None
        return reader if reader.call.outputs == (result.type,) else None

    if (reader := follower()) and reader.op in (arithmetic.add, arithmetic.elemwise_add):
        other = reader.inputs[reader.inputs[0] == result]
        # A later term might need this node's other outputs.
        is_free = len(node.outputs) == 1 or order.get(other.node, -1) < order[node]
        if other.type is result.type and is_free:
            residual, result, taken = other, Port(reader), [reader]
    activation, numbers = None, []
    if (reader := follower()) and (activation := activation_of(reader)):
        numbers, taken = [x for x in reader.inputs[1:] if x.type is not ABSENT], [*taken, reader]
    if not taken:
        return dataclasses.replace(node), taken
    attrs = {**node.attrs, "activation": activation}
    return node.derive(node.op, *operands, residual, *numbers, **attrs), taken


def activation_of(node: Node) -> Activation | None:
    """The node as an activation, if it is one that kernels can compute and differentiate."""
    is_of_the_kind = node.op.kind is Kind.ELEMENTWISE or node.op is activations.leaky_relu
    others = [port.type for port in node.inputs[1:]]
    if not is_of_the_kind or node.call.is_checked or not {*others} <= {ABSENT, FLOAT, INTEGER}:
        return None
    found = Activation(node.op, tuple(node.attrs.items()), tuple(x is not ABSENT for x in others))
    return found if _has_kernel(found) else None


@functools.lru_cache(maxsize=256)
def _has_kernel(activation: Activation) -> bool:
    count = 1 + sum(activation.is_given)
    return is_elementwise(activation, count) and is_elementwise(pullback(activation), count + 1)
