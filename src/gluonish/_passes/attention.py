"""Attention as one kernel, whether it was one operator or a product, a softmax and a product."""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from gluonish._core.ir.array_type import ABSENT, FLOAT, INTEGER
from gluonish._core.ir.graph import Graph, Node, Port, constant
from gluonish._kernels.common.views import NeedsCopy, View
from gluonish._kernels.sequences.attention import MOST_KEYS, Arrays
from gluonish._ops import arithmetic
from gluonish._ops.nn import softmaxes
from gluonish._ops.nn.attention import attention
from gluonish._ops.nn.dropping import dropout
from gluonish._passes import rearranging
from gluonish._passes.lines import softmax_operands
from gluonish._passes.products import as_dot
from gluonish._passes.rearranging import Dot, Move, Moved, Plans, read_view, written_view
from gluonish._passes.tuned.attention import ATTENTION, SPELT_OUT, Attention, for_each_key
from gluonish._passes.tuned.operands import suit_kernels

_MOST_SCORES = 1 << 32  # the dropout counts them in one word
_SOFTMAXES = softmaxes.softmax, softmaxes.masked_softmax
_EXTRAS = "bias", "mask", "lengths", "temperature", "key"


class _Mismatch(Exception):
    """The nodes around a softmax are not attention."""


def fuse_attention(graph: Graph) -> Graph:
    """Each is left as it is if its weights are read elsewhere, or no strides describe its heads."""
    nodes = [node for node in graph.nodes if node.op is attention or node.op in _SOFTMAXES]
    sole_reader = rearranging.sole_readers(graph) if nodes else {}
    plans: Plans = {}
    for node in nodes:
        with contextlib.suppress(_Mismatch):
            if node.op is attention:
                plans |= _operator(node)
            else:
                plans |= _Match(node, sole_reader).plan(plans)
    return rearranging.substituted(graph, plans)


def _require(condition: Any) -> None:
    if not condition:
        raise _Mismatch


def _operator(node: Node) -> Plans:
    _require(suit_kernels(*node.inputs[:3]) and node.inputs[1].type.shape[1] <= MOST_KEYS)
    no_key = [] if node.call.draws else [constant(None, ABSENT, node.call.device)]
    attrs = {name: node.attrs[name] for name in ("causal", "window")}
    make = functools.partial(node.derive, ATTENTION, algorithm=Attention.of(node.call), **attrs)
    return {node: ((*node.inputs, *no_key), make)}


class _Match:
    """The nodes around a softmax, from the product before it to the one after it."""

    def __init__(self, softmax: Node, sole_reader: dict[Port, Node]) -> None:
        self._softmax, self._sole_reader = softmax, sole_reader
        self._shape = Port(softmax).type.shape
        scores, limit, temperature = softmax_operands(softmax)
        _require(
            len(self._shape) >= 2 and softmax.attrs.get("axis", -1) in (-1, len(self._shape) - 1)
        )
        _require(temperature.type.device is None and suit_kernels(scores, Port(softmax)))
        _require(self._shape[-1] <= MOST_KEYS and math.prod(self._shape) <= _MOST_SCORES)
        role = "mask" if softmax.op is softmaxes.masked_softmax else "lengths"
        self._extras, self._rate = {role: limit, "temperature": temperature}, 0.0
        self._scalings: list[tuple[Port, bool]] = []  # each number, and whether it divides
        self._first, (self._last, self._weights) = self._before(scores), self._after(Port(softmax))

    def _reader(self, port: Port) -> Node:
        """The one reader of an array of scores or weights."""
        reader, shape = self._sole_reader.get(port), port.type.shape
        _require(reader and reader.recorded == port.node.recorded == self._softmax.recorded)
        _require(shape[-2:] == self._shape[-2:] and math.prod(shape) == math.prod(self._shape))
        return reader  # type: ignore[return-value]

    def _before(self, port: Port) -> Node:
        while self._reader(port) and not as_dot(node := port.node):
            if _is_reshape(node):
                port = node.inputs[0]
                continue
            _require(node.op in (arithmetic.add, arithmetic.multiply, arithmetic.divide))
            port, other = node.inputs
            if node.op is not arithmetic.divide and other.type.size > port.type.size:
                port, other = other, port
            if node.op is arithmetic.add:
                _require("bias" not in self._extras and Port(node).type.shape == self._shape)
                _require(not self._scalings and suit_kernels(other))
                self._extras["bias"] = other
            else:
                _require(other.type in (FLOAT, INTEGER))
                self._scalings.append((other, node.op is arithmetic.divide))
        return port.node

    def _after(self, port: Port) -> tuple[Node, Port]:
        while not as_dot(node := self._reader(port)):
            _require(_is_reshape(node) or node.op is dropout)
            if node.op is dropout and node.call.draws:
                _require(not node.attrs["axes"] and "key" not in self._extras)
                self._extras["key"], self._rate = node.inputs[-1], node.attrs["p"]
            port = Port(node)
        return node, port

    def plan(self, taken: Plans) -> Plans:
        """With as many of the rearrangements around it folded in as strides allow."""
        first, last, shape = self._first, self._last, self._shape
        _require(first not in taken)
        dense = View.of((math.prod(shape[:-2]), *shape[-2:]))

        def gives_scores(dot: Dot, moves: Sequence[Move]) -> bool:
            return _result(Port(first), moves) == dense

        def reads_weights(dot: Dot, moves: Sequence[Move]) -> bool:
            port = last.inputs[dot.a.source]
            return port == self._weights and _operand(dot, 0, Moved(port, dot.a.moves)) == dense

        (scoring, _), (mixing, moves) = (
            _oriented(first, gives_scores),
            _oriented(last, reads_weights),
        )
        places = (first, scoring, 0), (first, scoring, 1), (last, mixing, 1)
        queries, keys, values = (
            rearranging.readings(node.inputs[dot[side].source], dot[side].moves, node, taken)
            for node, dot, side in places
        )
        ends = list(rearranging.destinations(last, self._sole_reader))
        for q, k, v, (end, later) in itertools.product(queries, keys, values, reversed(ends)):
            with contextlib.suppress(NeedsCopy):
                views = Arrays(
                    _operand(scoring, 0, q),
                    _operand(scoring, 1, k),
                    _operand(mixing, 1, v).transposed((0, 2, 1)),
                    _result(Port(end), moves + later),
                )
                return self._planned(end, views, [q.source, k.source, v.source])
        raise _Mismatch

    def _planned(self, end: Node, views: Arrays, operands: list[Port]) -> Plans:
        algorithm = Attention(views, self._shape, Port(end).type.shape, rate=self._rate)
        given = {name: x.type.shape for name, x in self._extras.items() if x.type is not ABSENT}
        bias, mask = (
            for_each_key(given[x], algorithm) if x in given else None for x in _EXTRAS[:2]
        )
        lengths = (*given["lengths"], 1) if "lengths" in given else None
        algorithm.geometry(bias, mask, None, lengths)  # which raises if no strides describe them
        absent = constant(None, ABSENT, end.call.device)
        ports = operands + [self._extras.get(name, absent) for name in _EXTRAS]
        ports += [number for number, _ in self._scalings]
        attrs = {"algorithm": algorithm, "divides": tuple(flag for _, flag in self._scalings)}
        return {end: (ports, functools.partial(end.derive, SPELT_OUT, **attrs))}


def _is_reshape(node: Node) -> bool:
    moves = rearranging.moves_of(node)
    return moves is not None and all(list(move.order) == sorted(move.order) for move in moves)


def _oriented(node: Node, fits: Callable[[Dot, Sequence[Move]], bool]) -> Moved:
    """A product of stacks of matrices, with its operands in the order that ``fits``."""
    dot, moves = as_dot(node)  # type: ignore[misc]
    batch = len(dot.batch[0])
    _require(len(dot.summed[0]) == 1 and len(dot.shape) == batch + 2)
    order = (*range(batch), batch + 1, batch)
    shape = tuple(dot.shape[i] for i in order)
    other = Dot(dot.b, dot.a, dot.summed[::-1], dot.batch[::-1], shape)
    for found in (Moved(dot, moves), Moved(other, (Move(shape, order, dot.shape), *moves))):
        with contextlib.suppress(NeedsCopy):
            if fits(*found):
                return found
    raise _Mismatch


def _operand(dot: Dot, side: int, operand: Moved) -> View:
    """An operand of a product as ``(batch, what is kept, what is summed)``."""
    view = read_view(operand.source.type.shape, operand.moves)
    batch, summed = dot.batch[side], dot.summed[side]
    kept = [i for i in range(len(view.shape)) if i not in (*batch, *summed)]
    _require(len(kept) == 1)
    return _stacked(view.transposed((*batch, *kept, *summed)))


def _result(port: Port, moves: Sequence[Move]) -> View:
    return _stacked(written_view(port.type.shape, moves))


def _stacked(view: View) -> View:
    return view.reshaped((math.prod(view.shape[:-2]), *view.shape[-2:]))
