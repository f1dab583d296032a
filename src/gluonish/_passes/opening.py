"""Operators that hold a product, spelt out so that the passes for products and attention see it."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gluonish._core.ir.array_type import FLOAT
from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port, constant
from gluonish._core.ir.registry import Op
from gluonish._ops import arithmetic, blas, products, reshaping, shapes
from gluonish._ops.nn import interleaved_attention as interleaved
from gluonish._passes.tuned.operands import suit_kernels

# For each operand that holds projections: its position, how many parts it has, and which is meant.
_SCORES = {
    interleaved.self_scores: ((0, 3, 0), (0, 3, 1)),
    interleaved.cross_scores: ((0, 1, 0), (1, 2, 0)),
}
_CONTEXTS = {interleaved.self_context: (0, 3, 2), interleaved.cross_context: (0, 2, 1)}
_OPENED = {blas.gemm2, *_SCORES, *_CONTEXTS}


def _split(x: jax.Array, *, heads: int, count: int) -> tuple[jax.Array, ...]:
    return jnp.unstack(x.reshape(len(x), x.shape[1] * heads, count, -1), axis=2)


_SPLIT = Op("_interleaved_parts", _split)


def open_products(graph: Graph) -> Graph:
    """Replace ``gemm2`` and the interleaved products of attention."""
    splits: dict[tuple[Port, int, int, bool], Node] = {}  # shared, so that their gradient is one

    def part(node: Node, position: int, count: int, index: int) -> Port:
        source, heads = node.inputs[position], node.attrs["heads"]
        if (key := (source, heads, count, node.recorded)) not in splits:
            splits[key] = node.derive(_SPLIT, source, heads=heads, count=count)
        return _swapped(node, Port(splits[key], index))

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if node.op not in _OPENED or not suit_kernels(*node.inputs[:2]):
            return None
        if node.op is blas.gemm2:
            return _gemm(node)
        if node.op in _SCORES:
            queries, keys = (part(node, *place) for place in _SCORES[node.op])
            scores = node.derive(products.batch_dot, queries, keys, transpose_b=True)
            scale = constant(queries.type.shape[2] ** -0.5, FLOAT, node.call.device)
            return node.derive(arithmetic.multiply, Port(scores), scale).outputs
        mixed = node.derive(products.batch_dot, node.inputs[1], part(node, *_CONTEXTS[node.op]))
        shape = Port(node).type.shape
        return node.derive(reshaping.reshape, _swapped(node, Port(mixed)), newshape=shape).outputs

    return graph.rewrite(replace) if any(node.op in _OPENED for node in graph.nodes) else graph


def _swapped(origin: Node, port: Port) -> Port:
    return Port(origin.derive(shapes.swapaxes, port, dim1=0, dim2=1))


def _gemm(node: Node) -> Sequence[Port] | None:
    a, b, alpha = node.inputs
    if node.attrs.get("axis", -2) != -2 or alpha.type.device is not None:
        return None
    op = products.batch_dot if len(a.type.shape) > 2 else products.classic_dot
    flags = {name: node.attrs.get(name, False) for name in ("transpose_a", "transpose_b")}
    found = node.derive(op, a, b, **flags)
    is_one = alpha.node.op is CONSTANT and alpha.node.attrs["value"] == 1
    return (found if is_one else node.derive(arithmetic.multiply, Port(found), alpha)).outputs
