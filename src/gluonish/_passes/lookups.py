"""Embeddings and their gradients, dense and row-sparse, on kernels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
from jax import Array

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._kernels.lookups import MOST_ROWS, coalesced, looked_up, summed_by_id
from gluonish._ops.nn.dense import embedding
from gluonish._ops.sparse import coalesce
from gluonish._passes.tuned.operands import as_readable, suit_kernels


def tune_lookups(graph: Graph) -> Graph:
    """Put each look-up, and each sum of one pair of rows and ids, on a kernel that covers it."""
    chosen = {node: op for node in graph.nodes if (op := _tuned(node))}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in chosen:
            return None
        return node.derive(chosen[original], *node.inputs, **node.attrs).outputs

    return graph.rewrite(replace) if chosen else graph


def _tuned(node: Node) -> Op | None:
    if node.op is embedding:
        (ids, table), op = node.inputs, embedding_on_cpu
        fits = suit_kernels(table, Port(node)) and table.type.shape[0] < MOST_ROWS
    elif node.op is coalesce and len(node.inputs) == 2 and not node.recorded:
        (rows, ids), op = node.inputs, _COALESCE
        fits = suit_kernels(rows, Port(node)) and node.attrs["size"] < MOST_ROWS
    else:
        return None
    return op if fits and ids.type.device is not None and ids.type.size < MOST_ROWS else None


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
