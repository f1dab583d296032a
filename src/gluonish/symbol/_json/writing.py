"""From nodes to a saved graph's plain data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from gluonish._core.base.dialect import np_semantics
from gluonish._core.ir.graph import Port
from gluonish._core.tracing import nests
from gluonish._formats import symbol_json
from gluonish._formats.attributes import show
from gluonish._formats.stored import FormatError
from gluonish._formats.symbol_json import VARIABLE, Node
from gluonish.symbol import _user_attrs
from gluonish.symbol._base import SymbolBase
from gluonish.symbol._json import numpy_calls, reading, versions
from gluonish.symbol._json.numpy_calls import OperatorCall
from gluonish.symbol._nodes import Function, Slot, SymbolNode
from gluonish.symbol._open_shapes import open_shape_of

_CASTS = ("amp_cast", "amp_multicast")
# Outputs that an operator has in MXNet whether or not they are visible.
_ALL_OUTPUTS = {"BatchNorm": 3, "Dropout": 2, "GroupNorm": 3, "InstanceNorm": 3, "LayerNorm": 3}


def to_data(
    symbol: SymbolBase, version: str, np_shape: bool, remove_amp_cast: bool
) -> symbol_json.Graph:
    """The graph with each operator as MXNet ``version`` spells it."""
    graph = symbol_json.Graph([], [], symbol_json.VERSIONS[version], np_shape)
    places: dict[Port, symbol_json.Port] = {}

    def add(saved: Node) -> int:
        saved.op, saved.attrs = versions.spelt(saved.op, saved.attrs, version)
        graph.nodes.append(saved)
        return len(graph.nodes) - 1

    def add_call(call: OperatorCall, node: SymbolNode, name: str) -> int:
        inputs = [
            places[node.inputs[x.position]]
            if type(x) is Slot
            else (add_call(x, node, f"{name}_{i}"), 0)  # as deep as a subscript has items
            for i, x in enumerate(call.inputs)
        ]
        saved = Node(call.op, name, inputs, {**texts(call.attrs, node), **node.user_attrs})
        try:
            reading.check(saved)
        except FormatError as error:
            raise numpy_calls.unsaveable(node, str(error)) from None
        return add(saved)

    for node in symbol._nodes():
        inputs = [places[port] for port in node.inputs]
        if remove_amp_cast and node.op.name in _CASTS:
            places.update(zip(node.outputs, inputs, strict=True))
            continue
        if node.is_variable:
            place = add(Node(VARIABLE, node.name, attrs=_declared(node.user_attrs, np_shape)))
        elif isinstance(node.op, Function):
            place = add_call(numpy_calls.as_operator_call(node), node, node.name)
        else:
            attrs = dict(node.attrs)
            if np_shape and "shape" in attrs and open_shape_of(node.op.name, attrs) is not None:
                attrs["shape"] = nests.map_leaves(lambda size: size or -1, attrs["shape"])
            subgraphs = [
                to_data(x, version, np_shape, remove_amp_cast) for x in attrs.pop("subgraphs", ())
            ]
            place = add(
                Node(
                    node.op.name,
                    node.name,
                    inputs,
                    {**texts(attrs, node), **node.user_attrs},
                    subgraphs,
                )
            )
        places.update({port: (place, port.position) for port in node.outputs})
    graph.heads = [places[port] for port in symbol._ports]
    return graph


def texts(attrs: Mapping[str, Any], node: SymbolNode) -> dict[str, str]:
    """A node's attributes as a file has them. It leaves the device to whoever runs it."""
    try:
        return {key: show(x) for key, x in attrs.items() if key not in ("ctx", "device")}
    except TypeError as error:
        raise numpy_calls.unsaveable(node, str(error)) from None


def _declared(user_attrs: Mapping[str, str], np_shape: bool) -> dict[str, str]:
    """A variable's attributes, with the reader's mark for a size that is not known."""
    shape = _user_attrs.shape_of(user_attrs)
    if shape is None:
        return dict(user_attrs)
    least, mark = 0 if np_semantics().shape else 1, -1 if np_shape else 0
    return {**user_attrs, "__shape__": show([size if size >= least else mark for size in shape])}


def output_counts(graph: symbol_json.Graph) -> list[int]:
    """How many outputs each node has in MXNet, for ``node_row_ptr``."""
    return [
        1 if saved.op == VARIABLE else _ALL_OUTPUTS.get(saved.op) or reading.count_outputs(saved)
        for saved in graph.nodes
    ]
