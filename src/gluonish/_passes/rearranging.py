"""Seeing through reshapes and transposes, so that a kernel reads and writes arrays where they lie.

What an operator does is read from its jaxpr. So every spelling of a transposition or of a product,
``einsum`` among them, is known from its one definition.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.jaxprs import interpret
from gluonish._kernels.common.views import View
from gluonish._ops import reshaping, shapes

_REARRANGING = {
    *(reshaping.reshape, reshaping.classic_reshape, reshaping.expand_dims, reshaping.squeeze),
    *(shapes.batch_flatten, shapes.transpose, shapes.swapaxes, shapes.moveaxis),
}
# For each node that is to go, some ports of its graph, and what makes its successor of them.
Plans = dict[Node, tuple[Sequence[Port], Callable[..., Node]]]


class Move(NamedTuple):
    """An array of shape ``before`` is transposed into ``order``, and then reshaped to ``after``."""

    before: Shape
    order: tuple[int, ...]
    after: Shape


class Moved(NamedTuple):
    """An array that is made of ``source`` by these moves."""

    source: Any
    moves: tuple[Move, ...] = ()


class Dot(NamedTuple):
    """A ``dot_general`` whose result has this shape. Each pair holds axes of ``a`` and of ``b``."""

    a: Moved
    b: Moved
    summed: tuple[Sequence[int], Sequence[int]]
    batch: tuple[Sequence[int], Sequence[int]]
    shape: Shape


@memoized
def outline(call: Call) -> Moved | None:
    """A call's result as moves of an input, named by its position, or of a ``Dot``, if it is that."""

    def follow(equation: JaxprEqn, operands: list[Moved | None]) -> Sequence[Moved | None]:
        name, parameters = equation.primitive.name, equation.params
        if not operands or None in operands or len(equation.outvars) > 1:
            return [None] * len(equation.outvars)
        before, after = equation.invars[0].aval.shape, equation.outvars[0].aval.shape
        first: Any = operands[0]
        if name == "dot_general":
            return [Moved(Dot(first, operands[1], *parameters["dimension_numbers"], after))]  # type: ignore[arg-type,call-arg]
        is_move = name in ("transpose", "reshape", "squeeze", "broadcast_in_dim")
        if not is_move or math.prod(before) != math.prod(after):
            return [None]
        order = parameters.get("dimensions" if name == "reshape" else "permutation")
        move = Move(before, tuple(order or range(len(before))), after)
        return [Moved(first.source, (*first.moves, move))]

    inputs = [Moved(i) for i, given in enumerate(call.inputs) if given.abstract() is not None]
    return interpret(call.jaxpr, inputs, lambda value, dtype: None, follow)[0]


def read_view(shape: Shape, moves: Sequence[Move]) -> View:
    """Where an array that ``moves`` make of one of this shape lies in that."""
    view = View.of(shape)
    for move in moves:
        view = view.transposed(move.order).reshaped(move.after)
    return view


def written_view(shape: Shape, moves: Sequence[Move]) -> View:
    """Where an array lies in the one of this shape that ``moves`` make of it."""
    view = View.of(shape)
    for before, order, _ in reversed(moves):
        view = view.reshaped([before[i] for i in order]).transposed(np.argsort(order))
    return view


def moves_of(node: Node) -> tuple[Move, ...] | None:
    """What a node does to its input, if it merely rearranges that."""
    found = outline(node.call) if node.op in _REARRANGING else None
    return None if found is None else found.moves


def readings(
    port: Port, moves: tuple[Move, ...], reader: Node, stops: Container[Node]
) -> list[Moved]:
    """The ways to read a port after these moves, starting from the earliest port that it rearranges.

    None looks through one of ``stops``.
    """
    found = [Moved(port, moves)]
    while port.node not in stops and port.node.recorded == reader.recorded:
        if (earlier := moves_of(port.node)) is None:
            break
        port, moves = port.node.inputs[0], earlier + moves
        found.insert(0, Moved(port, moves))
    return found


def sole_readers(graph: Graph) -> dict[Port, Node]:
    """For each port that is read once, and by a node, that node."""
    return {x: node for node in graph.nodes for x in node.inputs if graph.readers[x] == 1}


def destinations(
    node: Node, sole_reader: dict[Port, Node]
) -> Iterator[tuple[Node, tuple[Move, ...]]]:
    """The node, and then each that alone reads the last and merely rearranges it, with their moves."""
    last, moves = node, tuple[Move, ...]()
    while True:
        yield last, moves
        reader = sole_reader.get(Port(last))
        if (
            reader is None
            or reader.recorded != node.recorded
            or (later := moves_of(reader)) is None
        ):
            return
        last, moves = reader, moves + later


def substituted(graph: Graph, plans: Plans) -> Graph:
    """The graph with these plans carried out."""
    moved: dict[Port, Port] = {}

    def replace(original: Node, node: Node) -> Sequence[Port]:
        if original in plans:
            ports, make = plans[original]
            node = make(*(moved.get(port, port) for port in ports))
        moved.update(zip(original.outputs, node.outputs, strict=True))
        return node.outputs

    return graph.rewrite(replace) if plans else graph
