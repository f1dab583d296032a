"""Tuned operators for the pullbacks of calls that ran before their backward pass was asked for."""

from __future__ import annotations

import functools

from gluonish._core.ir.call import Call
from gluonish._core.ir.derivatives import PULLBACK
from gluonish._core.ir.graph import Graph, Node, placeholder
from gluonish._core.ir.lowering import as_block
from gluonish._ops.nn.dense import fully_connected
from gluonish._passes.channels_last import is_tunable
from gluonish._passes.lines import LINE_OPERATORS
from gluonish._passes.products import PRODUCTS
from gluonish._passes.swapping import swapped

_ON_KERNELS = {fully_connected, *PRODUCTS, *LINE_OPERATORS}


def tune_pullbacks(graph: Graph) -> Graph:
    """Differentiate such a call as a block of one node, which is rewritten like any block."""
    return swapped(graph, {PULLBACK}, _tuned)


def _tuned(node: Node) -> Node | None:
    # A recorded one will be differentiated, and kernels have no second derivatives.
    if node.recorded or (block := _as_block(node.attrs["call"])) is None:
        return None
    return node.derive(PULLBACK, *node.inputs, **{**node.attrs, "call": block})


@functools.lru_cache(maxsize=1024)
def _as_block(call: Call) -> Call | None:
    node = Node.of(call, list(map(placeholder, call.inputs)))
    return as_block(call, recorded=True) if call.op in _ON_KERNELS or is_tunable(node) else None
