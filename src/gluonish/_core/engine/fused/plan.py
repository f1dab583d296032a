"""The plan of a fused program: which inputs it takes and overwrites, and the order of its results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from gluonish._core.base.jax_internals import JaxprEqn
from gluonish._core.ir.array_type import BOOLEAN, FLOAT, INTEGER, Bundle
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Port
from gluonish._core.ir.jaxprs import interpret

_ROUNDED = "float32", "float16", "bfloat16"


class Plan(NamedTuple):
    """How to call a graph's executable, in positions among the graph's inputs and outputs.

    It is plain data, which can be stored beside the executable.

    Attributes:
        arrays: the inputs that are passed one by one.
        donated: the first few of those, which the first few results overwrite, pair by pair.
        floats, integers: the Python numbers. They travel packed in two vectors, since each
            argument of a launch has its price.
        order: the output that each result is.
        awaited: a small result, by which to tell that a run has ended.
        is_checked: whether a last result says that a check has failed.
        is_wide: whether a launch needs 64-bit types switched on, lest it narrow an array.
        float_dtype: that of the vector of ``floats``.
    """

    arrays: tuple[int, ...]
    donated: tuple[int, ...]
    floats: tuple[int, ...]
    integers: tuple[int, ...]
    order: tuple[int, ...]
    awaited: int | None
    is_checked: bool
    is_wide: bool
    float_dtype: str


def make_plan(graph: Graph, updates: Mapping[int, int]) -> Plan:
    """The plan of a lowered graph. ``updates`` maps inputs to the outputs that may overwrite them."""
    calls = {node.call for node in graph.nodes if node.op is not CONSTANT}
    if any(call.calls_back for call in calls):  # Python may raise, and the inputs must outlive that
        updates = {}
    types = {i: port.type for i, port in enumerate(graph.inputs) if port in graph.readers}
    donated = [i for i in updates if i in types]
    kept = [i for i, given in types.items() if given.device and i not in updates]
    floats = [i for i, given in types.items() if given is FLOAT]
    integers = [i for i, given in types.items() if given in (INTEGER, BOOLEAN)]
    paired = [updates[i] for i in donated]
    order = [*paired, *sorted(set(range(len(graph.outputs))).difference(paired))]
    results = [graph.outputs[i].type for i in order]
    sizes = {i: given.size for i, given in enumerate(results) if type(given) is not Bundle}
    arguments = jax.tree.leaves([types[i].abstract() for i in (*donated, *kept)])
    return Plan(
        arrays=(*donated, *kept),
        donated=tuple(donated),
        floats=tuple(floats),
        integers=tuple(integers),
        order=tuple(order),
        awaited=min(sizes, key=sizes.__getitem__, default=None),
        is_checked=any(call.is_checked for call in calls),
        is_wide=bool(floats or integers)
        or any(given.dtype.itemsize == 8 for given in (*arguments, *results)),
        float_dtype="float32" if floats and _may_narrow(graph, floats) else "float64",
    )


def _may_narrow(graph: Graph, floats: Sequence[int]) -> bool:
    """Whether an accelerator may get these numbers in float32, since every reader rounds them first."""
    ports = {graph.inputs[i] for i in floats}
    readers = {node.call for node in graph.nodes if not ports.isdisjoint(node.inputs)}
    return ports.isdisjoint(graph.outputs) and all(
        call.physical.platform != "cpu" and _rounds_numbers(call) for call in readers
    )


@memoized
def _rounds_numbers(call: Call) -> bool:
    uses = []

    def apply(equation: JaxprEqn, are_numbers: list[Any]) -> list[bool]:
        name, results = equation.primitive.name, equation.outvars
        passes_on = name in ("convert_element_type", "broadcast_in_dim") and any(are_numbers)
        if passes_on and results[0].aval.dtype == np.float64:
            return [True]
        uses.append(not any(are_numbers) or (passes_on and results[0].aval.dtype.name in _ROUNDED))
        return [False] * len(results)

    given = [x is FLOAT for x in call.inputs for _ in jax.tree.leaves(x.abstract())]
    return not any(interpret(call.checked_jaxpr, given, lambda *_: False, apply)) and all(uses)


def updated_inputs(graph: Graph) -> dict[int, int]:
    """For each input that an output is a later version of, their two positions."""
    origins = {port: port for port in graph.inputs if type(port.type) is not Bundle}
    for node in graph.nodes:
        call = node.call
        earlier: dict[int, Port] = {
            call.results + i: node.inputs[position] for i, position in enumerate(call.writes)
        }
        if node.inputs and call.results == 1 and not node.recorded:
            earlier[0] = node.inputs[0]
        for position, before in earlier.items():
            if before in origins and before.type is call.outputs[position]:
                origins[Port(node, position)] = origins[before]
    positions = {port: i for i, port in enumerate(graph.inputs)}
    return {
        positions[origins[port]]: i
        for i, port in enumerate(graph.outputs)
        if port in origins and port.node.op is not INPUT
    }
