"""Export to MXNet: a ``-symbol.json`` graph of its operators, and a ``.params`` file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gluonish._core.base.errors import UnsupportedError
from gluonish._core.base.files import atomic_write
from gluonish._core.ir.array_type import ArrayType
from gluonish._core.ir.graph import Port, topological_order
from gluonish._export.errors import InexpressibleError
from gluonish._export.model import Model
from gluonish._export.mxnet.builder import Builder, known
from gluonish._export.mxnet.nodes import Entry, MXNetNode, Names
from gluonish._export.mxnet.translation import Translation, Written
from gluonish._export.tensor import Tensor
from gluonish._formats import array_list, numpy_files, symbol_json
from gluonish._formats.symbol_json import VARIABLE

__all__ = ["Target", "Variable", "Written", "save", "translate"]


class Target(NamedTuple):
    """The MXNet that is to read the files, and whether it will be under ``set_np``."""

    version: str
    np_shape: bool


class Variable(NamedTuple):
    """How a parameter appears in a graph."""

    name: str
    attrs: dict[str, str]


def translate(
    model: Model, target: Target, variables: Mapping[Port, Variable], written: Sequence[Written]
) -> tuple[symbol_json.Graph, dict[str, np.ndarray]]:
    """The graph, and its arrays under the keys of a parameter file."""
    names = Names(lambda node: _stem(node, target))
    names.reserve([*model.inputs, *(x.name for x in variables.values())])
    names.reserve(call.name for call in written)
    b = Builder(target.version, names)
    used = {*model.graph.outputs, *(port for node in model.graph.nodes for port in node.inputs)}
    values = {
        port: _received(b, MXNetNode(VARIABLE, name=name), port.type)
        for name, port in model.inputs.items()
        if port in used or 0 not in port.type.shape  # an empty one does no harm if nothing reads it
    }
    for port, weight in model.weights.items():
        if port in variables:
            name, attrs = variables[port]
            array = weight.numpy() if target.np_shape else np.atleast_1d(weight.numpy())
            node = MXNetNode(VARIABLE, name=name, attrs=attrs, array=array)
            values[port] = _received(b, node, port.type)
        else:
            values[port] = known(weight.numpy())

    ports = {*values, *(port for node in model.graph.nodes for port in node.outputs)}
    written = [call for call in written if ports.issuperset(call.inputs)]
    heads = []
    outputs = Translation(b, values, written).tensors(model.graph.outputs)
    for port, x in zip(model.graph.outputs, outputs, strict=True):
        b.origin = port.node
        try:
            heads.append(b.delivered(x, target.np_shape))
        except InexpressibleError as error:
            heads.append(b.entry(b.refuse(str(error), [x], [x])[0]))
    nodes = topological_order(heads)
    if reasons := {node.origin: node.refusal for node in nodes if node.refusal and node.origin}:
        raise model.refusal(f"MXNet {target.version}", reasons)
    graph = names.graph(nodes, heads)
    graph.version, graph.is_np_shape = symbol_json.VERSIONS[target.version], target.np_shape
    states = {entry.node for node in nodes if "BatchNorm" in node.op for entry in node.inputs[3:]}
    held = (node for node in nodes if node.array is not None)
    return graph, {f"{'aux' if x in states else 'arg'}:{x.name}": x.array for x in held}


def _received(b: Builder, variable: MXNetNode, given: ArrayType) -> Tensor:
    try:
        return b.received(Entry(variable), given.shape, given.dtype)
    except InexpressibleError as error:
        raise UnsupportedError(
            f"{variable.name} cannot be exported to MXNet {b.version}: {error}.", got=given
        ) from None


def _stem(node: MXNetNode, target: Target) -> str:
    if node.op == VARIABLE:
        return "constant" if node.array is not None else "argument"
    if target.version == "2.0":
        return "node_"
    scope = re.sub(r"\W", "_", node.origin.scope) if node.origin else ""
    return f"{scope}_{node.op.lower()}" if scope else node.op.lower()


def save(
    stem: str, epoch: int, graph: str, arrays: Mapping[str, np.ndarray], target: Target
) -> tuple[str, str]:
    """Write the pair of files, and give their names. Neither is replaced until both are whole."""
    graph_path, arrays_path = f"{stem}-symbol.json", f"{stem}-{epoch:04d}.params"
    with atomic_write(graph_path) as graph_file:
        graph_file.write(graph.encode())
        graph_file.flush()
        os.fsync(graph_file.fileno())
        with atomic_write(arrays_path) as file:
            if target == ("2.0", True):
                numpy_files.write_npz(file, arrays)
            else:
                array_list.write(file, dict(arrays), np_shape=target.np_shape)
    return graph_path, arrays_path
