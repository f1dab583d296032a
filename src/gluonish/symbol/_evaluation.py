"""Running a graph of nodes on arrays, real or traced."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gluonish._core.base.errors import MXNetError
from gluonish._core.ir.graph import Port
from gluonish._core.runtime.device import current_device
from gluonish._ops.partial_shapes import is_known
from gluonish.symbol._inference import Inference
from gluonish.symbol._nodes import SymbolNode, in_order
from gluonish.symbol._open_shapes import closed, open_shape_of

# Gives a node's outputs, as ``SymbolNode.run`` does. Monitors and ``group2ctx`` wrap that.
Runner = Callable[..., list[Any]]


def evaluate_by_name(
    outputs: Sequence[Port], arrays: Mapping[str, Any], run: Runner = SymbolNode.run
) -> list[Any]:
    """``evaluate``, given an array for each variable's name."""
    given = {Port(node): arrays[node.name] for node in in_order(outputs) if node.is_variable}
    return evaluate(outputs, given, run)


def evaluate(
    outputs: Sequence[Port], given: Mapping[Port, Any], run: Runner = SymbolNode.run
) -> list[Any]:
    """The arrays at ``outputs``, given those of all variables."""
    nodes = in_order(outputs)
    values = dict(given)
    readers = collections.Counter(port for node in nodes for port in node.inputs)
    readers.update(outputs)
    overrides = _inferred_attributes(nodes, values)
    with next((x.device for x in values.values()), current_device()):
        for node in nodes:
            if node.is_variable:
                continue
            results = run(node, [values[port] for port in node.inputs], **overrides.get(node, {}))
            values.update(zip(node.outputs, results, strict=False))
            for port in node.inputs:  # what nobody will read again need not outlive its program
                readers[port] -= 1
                if not readers[port]:
                    del values[port]
    return [values[port] for port in outputs]


def _inferred_attributes(
    nodes: Sequence[SymbolNode], values: Mapping[Port, Any]
) -> dict[SymbolNode, Any]:
    """The shapes of the nodes that left theirs open, as first states leave the batch size."""
    waiting = [node for node in nodes if open_shape_of(node.op.name, node.attrs) is not None]
    if not waiting:
        return {}
    inference = Inference.from_arrays(nodes, values)
    overrides = {}
    for node in waiting:
        shape: Any = inference.shape(Port(node))
        if is_known(shape):
            overrides[node] = closed(node, shape)
        elif "__layout__" in node.user_attrs or node.op.name == "_arange":
            raise MXNetError(
                "a shape cannot be inferred.",
                got=inference.unresolved([Port(node)])[0],
                fix="give all its sizes, such as the batch_size of begin_state()",
            )
    return overrides
