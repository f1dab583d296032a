"""Handing a graph with 64-bit types to JAX code, which has those switched off by default."""

from __future__ import annotations

import numpy as np

from gluonish._core.ir.graph import Graph, Port
from gluonish._core.ir.lowering import IDENTITY
from gluonish._ops import reductions, sorting
from gluonish._ops.common import index_dtype

_POSITIONS = (
    reductions.argmax,
    reductions.argmin,
    reductions.nanargmax,
    reductions.nanargmin,
    reductions.count_nonzero,
    sorting.argsort,
    sorting.lexsort,
    sorting.searchsorted,
    sorting.digitize,
)


def wide_ports(graph: Graph) -> list[Port]:
    """The arrays of 64 bits that a graph takes or makes."""
    made = (port for node in graph.nodes for port in node.outputs)
    return [x for x in (*graph.inputs, *made) if x.type.device and x.type.dtype.itemsize == 8]


def result_dtype(port: Port) -> np.dtype:
    """A result's dtype for such code: its own, or int32 for positions and counts that must fit."""
    while port.node.op is IDENTITY:
        (port,) = port.node.inputs
    op, inputs = port.node.op, [x.type for x in port.node.inputs]
    counts = op is reductions.sum and inputs[0].dtype == bool
    is_position = op in _POSITIONS or (op is sorting.topk and port.type.dtype != inputs[0].dtype)
    if port.type.dtype == np.int64 and (counts or is_position):
        return index_dtype(*(x.size for x in inputs if x.device is not None))
    return port.type.dtype
