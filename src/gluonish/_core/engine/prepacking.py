"""Weights that a program reads rearranged, which is done once and again when they change."""

from __future__ import annotations

import itertools
import operator
import weakref
from collections.abc import Sequence
from typing import Any

from gluonish._core.engine import execution
from gluonish._core.engine.value import Value
from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Graph, Port
from gluonish._core.ir.lowering import IDENTITY
from gluonish._core.runtime import backend

# For each weight and call: the call's other operands, and its results. A write gives an array a new
# value, so an entry goes when its weight changes. Programs for other image sizes share it.
_cache: weakref.WeakKeyDictionary[Value, dict[Any, tuple[list[Any], list[Value]]]]
_cache = weakref.WeakKeyDictionary()
_is_lent = operator.attrgetter("is_lent")  # then another library may change it at any time

# A call, and the position of each of its operands among a graph's inputs.
Step = tuple[Call, list[int | None]]


def split_prepacking(graph: Graph) -> tuple[Graph, list[Step]]:
    """A graph without the nodes that only prepack its inputs, and those nodes.

    Its inputs are the original ones, and then the results of those nodes.
    """
    positions = {port: i for i, port in enumerate(graph.inputs)}
    inputs, steps = list(graph.inputs), list[Step]()
    for node in graph.nodes:
        if node.op is IDENTITY and node.inputs[0] in positions:
            positions[Port(node)] = positions[node.inputs[0]]
        elif node.op.prepacks and all(x in positions or x.type is ABSENT for x in node.inputs):
            steps.append((node.call, [positions.get(x) for x in node.inputs]))
            positions.update(zip(node.outputs, itertools.count(len(inputs))))
            inputs += node.outputs
    return Graph(inputs, graph.outputs), steps


class Prepacking:
    """The steps that prepack the weights among a graph's ``inputs``."""

    def __init__(self, steps: Sequence[Step], inputs: int) -> None:
        self._steps = steps
        self._operands = [i for _, reads in steps for i in reads if i is not None and i < inputs]
        # The last run's operands and results, which are quicker to check than the cache.
        self._last: list[list[Any]] = [[], []]

    def results(self, leaves: Sequence[Value]) -> list[Value]:
        """The program's further inputs, for these values of the original ones."""
        operands = list(map(leaves.__getitem__, self._operands))
        last_operands, found = (list(map(operator.call, refs)) for refs in self._last)
        if last_operands != operands or None in found or any(map(_is_lent, operands)):
            values = list(leaves)
            for call, positions in self._steps:
                values += packed(call, [None if i is None else values[i] for i in positions])
            found = values[len(leaves) :]
            self._last = [list(map(weakref.ref, values)) for values in (operands, found)]
        return found


def packed(call: Call, operands: list[Any]) -> list[Value]:
    """The results of a call that ``prepacks``, which are kept while its operands' values live."""
    weight, *others = operands
    others = [x for x in others if x is not None]
    known = _cache.get(weight) or _cache.setdefault(weight, {})
    entry, is_lent = known.get(call), any(map(_is_lent, (weight, *others)))
    if entry is None or list(map(operator.call, entry[0])) != others or is_lent:
        results = execution.run(call, [None if x is None else x.compute() for x in operands])
        # Copies, since a result may be its operand's memory, which an update can overwrite.
        device = call.physical.jax_device
        copies = [backend.transfer(x, device, copy=True) for x in results]
        entry = known[call] = list(map(weakref.ref, others)), list(map(Value, call.outputs, copies))
        for value in entry[1]:
            value.sent = True
    return entry[1]
