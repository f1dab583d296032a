"""Embeddings and their gradients, dense and row-sparse, on kernels."""

from __future__ import annotations

from typing import Any

import jax
from jax import Array

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._kernels.arrays.lookups import MOST_ROWS, coalesced, looked_up, summed_by_id
from gluonish._ops.nn.dense import embedding
from gluonish._ops.sparse import coalesce
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.operands import as_readable, suit_kernels


def tune_lookups(graph: Graph) -> Graph:
    """Put each look-up, and each sum of one pair of rows and ids, on a kernel that covers it."""
    return swapped(graph, {embedding, coalesce}, _tuned)


def _tuned(node: Node) -> Node | None:
    if node.op is embedding:
        (ids, table), op = node.inputs, embedding_on_cpu
        fits = suit_kernels(table, Port(node)) and table.type.shape[0] < MOST_ROWS
    elif len(node.inputs) == 2 and not node.recorded:
        (rows, ids), op = node.inputs, _COALESCE
        fits = suit_kernels(rows, Port(node)) and node.attrs["size"] < MOST_ROWS
    else:
        return None
    fits = fits and ids.type.device is not None and ids.type.size < MOST_ROWS
    return node.derive(op, *node.inputs, **node.attrs) if fits else None


def _look_up_backward(saved: tuple[Array, Array], dy: Array) -> Any:
    table, ids = saved
    return summed_by_id(dy, ids, len(table)), None


_look_up = jax.custom_vjp(looked_up)
_look_up.defvjp(lambda table, ids: (looked_up(table, ids), (table, ids)), _look_up_backward)

embedding_on_cpu = Op(
    "_embedding_on_cpu", lambda ids, table, **_: _look_up(table, as_readable(ids))
)
_COALESCE = Op(
    "_coalesce_on_cpu", lambda rows, ids, *, size: coalesced(rows, as_readable(ids), size)
)
