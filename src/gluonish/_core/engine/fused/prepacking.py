"""Weights that a program reads rearranged, which is done once and again when they change."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Sequence
from typing import Any

from gluonish._core.engine import execution
from gluonish._core.engine.value import Value
from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Node
from gluonish._core.runtime import backend

# For each weight and call: the call's other operands, and its results. A write gives an array a new
# value, so an entry goes when its weight changes. Programs for other image sizes share it.
_cache: weakref.WeakKeyDictionary[Value, dict[Any, tuple[list[Any], list[Value]]]]
_cache = weakref.WeakKeyDictionary()


# A call, and the position of each of its operands among a graph's inputs.
Step = tuple[Call, list[int | None]]


def split_prepacking(graph: Graph) -> tuple[Graph, list[Step]]:
    """A graph without the nodes that only prepack its inputs, and those nodes.

    Its inputs are the original ones, and then the results of those nodes.
    """
    positions = {port: i for i, port in enumerate(graph.inputs)}
    nodes = [node for node in graph.nodes if _reads_only_inputs(node)]
    rest = Graph([*graph.inputs, *(x for node in nodes for x in node.outputs)], graph.outputs)
    return rest, [(node.call, [positions.get(x) for x in node.inputs]) for node in nodes]


class Prepacking:
    """The steps that prepack a program's weights."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._operands = [i for _, positions in steps for i in positions if i is not None]
        # The last run's operands and results, which are quicker to check than the cache.
        self._last: list[list[Any]] = [[], []]

    def results(self, leaves: Sequence[Value]) -> list[Value]:
        """The program's further inputs, for these values of the original ones."""
        operands = list(map(leaves.__getitem__, self._operands))
        last_operands, found = (list(map(operator.call, refs)) for refs in self._last)
        if last_operands != operands or None in found:
            found = []
            for call, positions in self._steps:
                found += _packed(call, [None if i is None else leaves[i] for i in positions])
            self._last = [list(map(weakref.ref, values)) for values in (operands, found)]
        return found


def _reads_only_inputs(node: Node) -> bool:
    return node.op.prepacks and all(
        source.op is INPUT or (source.op is CONSTANT and source.attrs["value"] is None)
        for source, _ in node.inputs
    )


def _packed(call: Call, operands: list[Any]) -> list[Value]:
    weight, *others = operands
    others = [x for x in others if x is not None]
    known = _cache.get(weight) or _cache.setdefault(weight, {})
    entry = known.get(call)
    if entry is None or list(map(operator.call, entry[0])) != others:
        results = execution.run(call, [None if x is None else x.data for x in operands])
        # Copies, since a result may be its operand's memory, which an update can overwrite.
        device = call.physical.jax_device
        copies = [backend.transfer(x, device, copy=True) for x in results]
        entry = known[call] = list(map(weakref.ref, others)), list(map(Value, call.outputs, copies))
    return entry[1]
