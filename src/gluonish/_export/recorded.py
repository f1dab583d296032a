"""What the tape remembers of an array, as a Symbol of MXNet's operators."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from gluonish._core.base.dialect import get_dialect, np_semantics
from gluonish._core.base.errors import MXNetError, UnsupportedError
from gluonish._core.engine.tape import TapeNode
from gluonish._core.engine.value import Value
from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Graph, Node, Port, constant, placeholder, topological_order
from gluonish._core.ir.lowering import inline
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array, wrap
from gluonish._export import mxnet
from gluonish._export.model import Model, Weight
from gluonish.symbol import _json


def symbol_of(x: Array) -> Any:
    """See ``autograd.get_symbol``."""
    if not (head := x._read()).is_tracked:
        raise MXNetError(
            "nothing is recorded for this array.",
            fix="compute it under autograd.record(), and call get_symbol before backward()",
        )
    graph, leaves = _graph_of(head)
    weights: dict[Port, Weight] = {}
    for port in (Port(node) for node in topological_order(graph.outputs)):
        if (value := leaves.get(port)) is not None:
            name = f"{'null' if value.variable is None else 'var'}{len(weights)}"
            weights[port] = Weight(name, wrap(type(x), value))
    no_nest = nests.flatten((), [])
    model = Model("the recording", graph, {}, weights, None, no_nest, no_nest, {}, {})
    variables = {port: mxnet.Variable(weight.name, {}) for port, weight in weights.items()}
    target = mxnet.Target(get_dialect(), np_semantics().shape or not head.type.shape)
    saved, arrays = mxnet.translate(model, target, variables, ())
    for node in saved.nodes:
        if "__shape__" in node.attrs and (table := arrays.get(f"arg:{node.name}")) is not None:
            node.attrs["__init__"] = json.dumps(["constant", {"value": table.tolist()}])
    return _json.from_data(saved)


def _is_computed(value: Value) -> bool:
    return value.node is not None and value.node.inputs is not None


def _records(head: Value) -> list[TapeNode]:
    """The tape's nodes that lead to ``head``, in the order in which they ran."""
    found, unvisited = set(), [head]
    while unvisited:
        if _is_computed(value := unvisited.pop()) and value.node not in found:
            found.add(value.node)
            unvisited += value.node.inputs
    return sorted(found, key=lambda record: record.time)


def _graph_of(head: Value) -> tuple[Graph, dict[Port, Value]]:
    """The typed graph behind ``head``, and the arrays' values among its inputs."""
    nodes: dict[TapeNode, Node] = {}
    inputs: dict[Value, Port] = {}
    keys: list[Port] = []

    def port_of(value: Value) -> Port:
        if _is_computed(value):
            return Port(nodes[value.node], value.position)
        if value not in inputs:
            inputs[value] = placeholder(value.type)
        return inputs[value]

    for record in _records(head):
        if not isinstance(call := record.rule, Call):
            raise UnsupportedError(
                "the recording has a step that is no operator of Symbols.",
                got="an autograd.Function, a sparse array or a copy to another device",
            )
        ports = [
            constant(x.data, x.type, call.device) if x.type.device is None else port_of(x)
            for x in record.inputs[: len(call.operands)]
        ]
        if call.draws:
            keys.append(placeholder(call.inputs[-1]))
        nodes[record] = Node.of(call, [*ports, *keys[-1:]][: len(call.inputs)])
    outputs = [port_of(head)]
    graph = inline(Graph([*inputs.values(), *keys], outputs)).rewrite(_without_mode)
    return graph, {port: value for value, port in inputs.items()}


def _without_mode(original: Node, node: Node) -> Sequence[Port] | None:
    """A Symbol takes its mode from whoever runs it, and is translated as for inference."""
    if not node.attrs.get("training"):
        return None
    attrs = {**node.attrs, "training": False}
    inputs = node.inputs[: None if node.op.draws(attrs) else len(node.call.operands)]
    results = node.derive(node.op, *inputs, **attrs).outputs
    return [*results, *(node.inputs[position] for position in node.call.writes)]
