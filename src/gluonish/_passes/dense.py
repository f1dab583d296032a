"""Fully connected layers on sequences, as products of plain matrices."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import numpy as np

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._ops.nn.dense import fully_connected
from gluonish._passes.tuned.storing import as_rows, stored_gradient, with_bias


def flatten_dense_layers(graph: Graph) -> Graph:
    """With more than two axes, XLA transposes the gradient in a scalar loop that computes it anew."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        return node.derive(_DENSE, *node.inputs).outputs if _is_on_sequences(node) else None

    return graph.rewrite(replace) if any(map(_is_on_sequences, graph.nodes)) else graph


def _is_on_sequences(node: Node) -> bool:
    if node.op is not fully_connected or not node.recorded:
        return False
    shape = node.inputs[0].type.shape
    is_known = all(type(size) is int and size > 0 for size in (*shape, *Port(node).type.shape))
    return is_known and len(Port(node).type.shape) > 2 and Port(node).type.dtype == np.float32


def _dense(x: jax.Array, weight: jax.Array, bias: jax.Array | None) -> jax.Array:
    y = (as_rows(x) @ weight.T).reshape(*x.shape[:-1], -1)
    return stored_gradient(y) if bias is None else with_bias(y, bias.reshape(-1))


_DENSE = Op("_dense_on_cpu", _dense)
