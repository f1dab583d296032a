"""MXNet's ``-symbol.json``: text to plain data and back, knowing next to nothing of operators.

Graphs from MXNet 0.8 onward are read and brought to today's layout. Attributes stay strings, for
``attributes.parse``.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from gluonish._formats import json_text, opening
from gluonish._formats.stored import FormatError, size_of

VARIABLE = "null"
MAX_OUTPUTS = 1 << 16  # of one node
VERSIONS = {"1.9": 10901, "2.0": 20000}  # how each MXNet signs its graphs
_UNVERSIONED = 800
_TODAYS_LAYOUT = 905  # the first version whose graphs need no upgrade

Port = tuple[int, int]  # a node's place in the graph, and which of its outputs


@dataclass
class Node:
    """A variable or one call of an operator. A control-flow operator has subgraphs."""

    op: str
    name: str
    inputs: list[Port] = field(default_factory=list)
    attrs: dict[str, str] = field(default_factory=dict)
    subgraphs: list[Graph] = field(default_factory=list)


@dataclass
class Graph:
    """Nodes, each after its inputs. ``version`` is the writer's: 10901 stands for MXNet 1.9.1."""

    nodes: list[Node]
    heads: list[Port]
    version: int = VERSIONS["1.9"]
    is_np_shape: bool = False


def read(file: BinaryIO) -> Graph:
    """The graph in a file."""
    opening.identify(file, (opening.JSON,), "it is not a graph's JSON")
    return loads(file.read(min(size_of(file), json_text.MAX_BYTES + 1)))


def all_nodes(graph: Graph) -> Iterator[Node]:
    """A graph's nodes, and those of its subgraphs."""
    graphs = [graph]
    while graphs:
        for node in graphs.pop().nodes:
            graphs += node.subgraphs
            yield node


def loads(text: str | bytes) -> Graph:
    """The graph in some JSON. Whether a node has the outputs that are used is left to check."""
    return _graph(json_text.parse(text), Graph([], [], _UNVERSIONED))


def _graph(data: Any, outer: Graph) -> Graph:
    if not isinstance(data, dict) or not all(
        isinstance(data.get(key), list) for key in ("nodes", "heads")
    ):
        raise FormatError("it is JSON, but lacks the lists 'nodes' and 'heads' of a graph")
    version = _graph_attribute(data, "mxnet_version", outer.version)
    graph = Graph([], [], version, bool(_graph_attribute(data, "is_np_shape", outer.is_np_shape)))
    graph.nodes = [_node(entry, place, graph) for place, entry in enumerate(data["nodes"])]
    for node in graph.nodes:
        node.inputs = _ports(node.inputs, graph.nodes, f"an input of the node {node.name[:80]!r}")
    graph.heads = _ports(data["heads"], graph.nodes, "an output of the graph")
    if not graph.heads:
        raise FormatError("its graph has no outputs")
    for node in list(graph.nodes):
        _upgrade(node, graph)
    _sort(graph)
    return graph


def _graph_attribute(data: dict[str, Any], key: str, default: int) -> int:
    match data.get("attrs", {}):
        case dict(attrs) if key not in attrs:
            return default
        case dict(attrs):
            match attrs[key]:
                case [str(), int(value)]:
                    return value
    raise FormatError(f"it is damaged: the graph's {key} is not a number")


def _node(entry: Any, place: int, graph: Graph) -> Node:
    match entry:
        case {"op": str(op), "name": str(name), "inputs": list(inputs)}:
            node = Node(op, name, inputs)
        case _:
            raise FormatError(f"it is damaged: node {place} lacks an op, a name or its inputs")
    if op == VARIABLE and inputs:
        raise FormatError(f"it is damaged: the variable {name[:80]!r} has inputs")
    for key in ("attr", "attrs", "param"):
        attrs = entry.get(key, {})
        if not isinstance(attrs, dict) or not all(isinstance(x, str) for x in attrs.values()):
            raise FormatError(f"it is damaged: the node {name[:80]!r} has {key} that are not text")
        node.attrs.update(attrs)
    if not isinstance(subgraphs := entry.get("subgraphs", []), list):
        raise FormatError(f"it is damaged: the subgraphs of the node {name[:80]!r} are not a list")
    # This recursion is safe, since json_text bounds the depth.
    node.subgraphs = [_graph(subgraph, graph) for subgraph in subgraphs]
    return node


def _ports(entries: list[Any], nodes: list[Node], role: str) -> list[Port]:
    ports = []
    for entry in entries:
        if not isinstance(entry, list) or list(map(type, entry)) not in ([int] * 2, [int] * 3):
            raise FormatError(f"it is damaged: {role} is not a list of two or three integers")
        place, output = entry[:2]
        if not 0 <= place < len(nodes):
            raise FormatError(f"it is damaged: {role} is node {place}, of {len(nodes)} nodes")
        if not 0 <= output < (1 if nodes[place].op == VARIABLE else MAX_OUTPUTS):
            source = nodes[place].name[:80]
            raise FormatError(f"it is damaged: {role} is output {output} of {source!r}")
        ports.append((place, output))
    return ports


# Hints that later versions wrap in double underscores.
_HINTS = ("lr_mult", "wd_mult", "ctx_group", "force_mirroring", "mirror_stage")
_INPUT_PLACES = {
    "data": 0,
    "weight": 1,
    "gamma": 1,
    "parameters": 1,
    "label": 1,
    "bias": 2,
    "beta": 2,
}
# By operator: how many inputs old files list, then the states that they leave out.
_STATES = {
    "BatchNorm": (3, {"moving_mean": "zero", "moving_var": "one"}),
    "BatchNorm_v1": (3, {"moving_mean": "zero", "moving_var": "one"}),
    "CuDNNBatchNorm": (3, {"moving_mean": "zero", "moving_inv_var": "one"}),
    "IdentityAttachKLSparseReg": (1, {"moving_avg": "zero"}),
}


def _upgrade(node: Node, graph: Graph) -> None:
    _wrap_hints(node, graph)
    if node.op in _STATES and graph.version < 904:
        listed, states = _STATES[node.op]
        if graph.version < 900 and len(node.inputs) == listed:
            hints = {key: text for key, text in node.attrs.items() if key.startswith("__")}
            for state in states:
                node.inputs.append((len(graph.nodes), 0))
                graph.nodes.append(Node(VARIABLE, f"{node.name}_{state}", attrs=dict(hints)))
        for (place, _), init in zip(node.inputs[listed:], states.values(), strict=False):
            graph.nodes[place].attrs.setdefault("__init__", f'["{init}", {{}}]')
    if node.op == "LeakyReLU" and graph.version < 904 and len(node.inputs) == 2:
        slope = graph.nodes[node.inputs[1][0]]
        slope.attrs.setdefault("__init__", '["Constant", {"value": 0.25}]')
    if node.op in ("argmax", "argmin") and graph.version < 905 and node.attrs.get("axis") == "-1":
        del node.attrs["axis"]  # it meant all axes


def _wrap_hints(node: Node, graph: Graph) -> None:
    """``lr_mult`` becomes ``__lr_mult__``, and ``weight_lr_mult`` goes to the weight."""
    for key in [key for key in node.attrs if key.endswith(_HINTS)]:
        hint = next(hint for hint in _HINTS if key.endswith(hint))
        if key == hint:
            node.attrs.setdefault(f"__{hint}__", node.attrs.pop(key))
        elif node.op != VARIABLE and (role := key.removesuffix(f"_{hint}")) in _INPUT_PLACES:
            text = node.attrs.pop(key)
            for place, _ in node.inputs[_INPUT_PLACES[role] :][:1]:
                if graph.nodes[place].op == VARIABLE:
                    graph.nodes[place].attrs[f"__{hint}__"] = text


def _sort(graph: Graph) -> None:
    """Put each node after its inputs, and otherwise keep their order."""
    nodes = graph.nodes
    places: dict[int, int] = {}
    entered = set()
    pending = [(place, False) for place in reversed(range(len(nodes)))]
    while pending:
        place, inputs_placed = pending.pop()
        if inputs_placed:
            places[place] = len(places)
        elif place not in entered:
            entered.add(place)
            pending.append((place, True))
            pending.extend((source, False) for source, _ in reversed(nodes[place].inputs))
        elif place not in places:
            raise FormatError(f"its graph has a cycle through the node {nodes[place].name[:80]!r}")
    for node in nodes:
        node.inputs = [(places[place], output) for place, output in node.inputs]
    graph.nodes = [nodes[place] for place in places]
    graph.heads = [(places[place], output) for place, output in graph.heads]


def dumps(graph: Graph, output_counts: list[int] | None = None) -> str:
    """JSON in today's layout, one node a line.

    Given how many outputs each node has, it includes ``node_row_ptr``, which MXNet can do without.
    """
    data = _data(graph)
    if output_counts is not None:
        data["node_row_ptr"] = [0, *itertools.accumulate(output_counts)]
    # An older number would have the reader upgrade the graph again.
    data["attrs"] = {"mxnet_version": ["int", max(graph.version, _TODAYS_LAYOUT)]}
    if graph.is_np_shape:
        data["attrs"]["is_np_shape"] = ["int", 1]
    nodes = ",\n".join(f"    {_json(node)}" for node in data.pop("nodes"))
    rest = ",\n".join(f"  {_json(key)}: {_json(value)}" for key, value in data.items())
    return f'{{\n  "nodes": [\n{nodes}\n  ],\n{rest}\n}}'


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)  # MXNet's parser knows no \u escapes


def _data(graph: Graph) -> dict[str, Any]:
    nodes = []
    for node in graph.nodes:
        entry: dict[str, Any] = {"op": node.op, "name": node.name}
        if node.attrs:
            entry["attrs"] = dict(sorted(node.attrs.items()))
        entry["inputs"] = [[*port, 0] for port in node.inputs]
        if node.subgraphs:
            entry["subgraphs"] = [_data(subgraph) for subgraph in node.subgraphs]
        nodes.append(entry)
    variables = [place for place, node in enumerate(graph.nodes) if node.op == VARIABLE]
    return {"nodes": nodes, "arg_nodes": variables, "heads": [[*port, 0] for port in graph.heads]}
