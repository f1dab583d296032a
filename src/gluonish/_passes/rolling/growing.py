"""Arrays that a loop lengthens in each step, such as the past of a forecast that feeds on itself.

The calls that read one differ from step to step by its shape alone. If they only take slices, they can
as well read an array that has its final length from the start.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import jax
from jax import Array

from gluonish._core.ir.array_type import INTEGER
from gluonish._core.ir.graph import Graph, Node, Port, constant
from gluonish._core.ir.periods import FEWEST_STEPS
from gluonish._core.ir.registry import Op
from gluonish._ops.joining import concatenate
from gluonish._ops.subscripts import read_slice


def _lengthened(x: Array, *, axis: int, by: int) -> Array:
    return jax.numpy.pad(x, [(0, by * (i == axis)) for i in range(x.ndim)])


_LENGTHENED = Op("_lengthened", _lengthened)
_FILLED_IN = Op("_filled_in", jax.lax.dynamic_update_slice_in_dim)


def preallocate(graph: Graph) -> Graph:
    """Replace each long chain of concatenations by writes into one array."""
    axes = {node: axis for node in graph.nodes if (axis := _axis_of(node)) is not None}
    if len(axes) < FEWEST_STEPS:
        return graph
    readers: defaultdict[Port, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        for port in node.inputs:
            readers[port].append(node)
    chains: dict[Node, list[Node]] = {}  # by their last links
    for node, axis in axes.items():
        before = node.inputs[0]
        others = [reader for reader in readers[before] if reader is not node]
        is_next = before.node in chains and _are_alike(before.node, node)
        is_private = graph.readers[before] == len(others) + 1
        if is_next and is_private and all(_slices(x, before, axis) for x in others):
            chains[node] = chains.pop(before.node)
        chains.setdefault(node, []).append(node)
    chain_of = {x: chain for chain in chains.values() if len(chain) >= FEWEST_STEPS for x in chain}

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if chain := chain_of.get(original):
            (array, part), axis = node.inputs, axes[original]
            length = original.inputs[0].type.shape[axis]
            if original is chain[0]:
                by = Port(chain[-1]).type.shape[axis] - length
                array = Port(node.derive(_LENGTHENED, array, axis=axis, by=by))
            start = constant(length, INTEGER, node.call.device)
            new = node.derive(_FILLED_IN, array, part, start, axis=axis)
        elif node.op is read_slice and original.inputs[0].node in chain_of:
            new = node.derive(read_slice, *node.inputs, **node.attrs)
        else:
            return None
        new.birth = node.birth
        return new.outputs

    return graph.rewrite(replace) if chain_of else graph


def _axis_of(node: Node) -> int | None:
    """That along which a node appends one array to another of its dtype, if it does."""
    if node.op is not concatenate or len(node.inputs) != 2 or node.attrs["dim"] is None:
        return None
    first, second = (port.type for port in node.inputs)
    is_plain = first.dtype == second.dtype and first.size != 0 != second.size
    return node.attrs["dim"] % len(first.shape) if is_plain else None


def _are_alike(a: Node, b: Node) -> bool:
    return _axis_of(a) == _axis_of(b) and a.inputs[1].type is b.inputs[1].type


def _slices(node: Node, port: Port, axis: int) -> bool:
    """Whether a node reads a part of ``port`` whose extent along an axis does not follow its own."""
    is_slice = node.op is read_slice and node.inputs[0] == port
    return is_slice and any(run.axis == axis for run in node.attrs["runs"])
