"""Products of matrices and tensors on the kernels, with the transposes around them folded in."""

from __future__ import annotations

import contextlib
import functools
import itertools
from typing import Any

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.graph import Graph, Node, Port, constant
from gluonish._kernels.common.indexing import Axis
from gluonish._kernels.common.views import NeedsCopy, View, shared_axes
from gluonish._kernels.products.matrices import Contraction
from gluonish._kernels.products.product import Loops
from gluonish._ops import arithmetic, products
from gluonish._passes import rearranging
from gluonish._passes.rearranging import Dot, Moved, Plans, outline, read_view, written_view
from gluonish._passes.tuned.epilogues import derive_open
from gluonish._passes.tuned.linear import linear
from gluonish._passes.tuned.operands import suit_kernels

PRODUCTS = {
    *(products.dot, products.matmul, products.classic_dot, products.batch_dot),
    *(products.tensordot, products.inner, products.einsum),
}


def as_dot(node: Node) -> Moved | None:
    """A node's ``outline``, if it is one product of its two inputs that kernels take."""
    if node.op not in PRODUCTS or len(node.inputs) != 2 or not suit_kernels(*node.inputs):
        return None
    found = outline(node.call)
    is_dot = found is not None and isinstance(found.source, Dot)
    return found if is_dot and {x.source for x in found.source[:2]} == {0, 1} else None  # type: ignore[union-attr]


def tune_products(graph: Graph) -> Graph:
    """Put each on the kernels if they can run it and both its gradients."""
    nodes = [node for node in graph.nodes if as_dot(node)]
    if not nodes:
        return graph
    sole_reader = rearranging.sole_readers(graph)
    plans: Plans = {}
    for node in nodes:
        plans.update(_planned(node, sole_reader, plans))
    return rearranging.substituted(graph, plans)


def _planned(node: Node, sole_reader: dict[Port, Node], taken: Plans) -> Plans:
    """The node that the product replaces, and its plan, with as much folded in as strides allow."""
    dot, own_moves = as_dot(node)  # type: ignore[misc]
    lefts, rights = (
        rearranging.readings(node.inputs[i], moves, node, taken) for i, moves in dot[:2]
    )
    ends = list(rearranging.destinations(node, sole_reader))
    for a, b, (end, later) in itertools.product(lefts, rights, reversed(ends)):
        shapes = a.source.type.shape, b.source.type.shape, Port(end).type.shape
        with contextlib.suppress(NeedsCopy):
            views = read_view(shapes[0], a.moves), read_view(shapes[1], b.moves)
            loops = loops_of(dot, *views, written_view(shapes[2], own_moves + later))
            algorithm = Contraction(*shapes, loops)
            if shapes[2] and algorithm.is_possible:
                end, bias = _with_bias(end, sole_reader)
                make = functools.partial(derive_open, node, linear, algorithm=algorithm)
                return {end: ((a.source, b.source, bias), make)}
    return {}


def _with_bias(node: Node, sole_reader: dict[Port, Node]) -> tuple[Node, Port]:
    """The sum of a node's result and a vector, with that vector; or else the node, with None."""
    result = Port(node)
    reader = sole_reader.get(result)
    if reader is not None and reader.op is arithmetic.add and reader.recorded == node.recorded:
        other, shape = reader.inputs[reader.inputs[0] == result], result.type.shape
        if len(shape) > 1 and other.type.shape == shape[-1:] and suit_kernels(other):
            return reader, other
    return node, constant(None, ABSENT, node.call.device)


def loops_of(dot: Dot, a: View, b: View, c: View) -> Loops:
    """The loops of a ``dot_general`` whose operands and result lie so."""
    (a_batch, b_batch), (a_summed, b_summed) = (
        [[view.dimensions[i] for i in axes] for view, axes in zip((a, b), pair, strict=True)]
        for pair in (dot.batch, dot.summed)
    )
    a_free, b_free = (
        [x for i, x in enumerate(view.dimensions) if i not in (*batch, *summed)]
        for view, batch, summed in zip((a, b), dot.batch, dot.summed, strict=True)
    )
    absent, results = itertools.repeat(None), iter(c.dimensions)

    def axes(*arrays: Any) -> tuple[Axis, ...]:
        return tuple(
            Axis(*axis) for each in zip(*arrays, strict=False) for axis in shared_axes(*each)
        )

    batch = axes(a_batch, b_batch, results)
    rows, columns = axes(a_free, absent, results), axes(absent, b_free, results)
    return Loops(rows, columns, axes(a_summed, b_summed, absent), batch)
