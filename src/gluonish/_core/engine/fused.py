"""A whole pending graph compiled as one XLA program."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from gluonish._core.engine.prepacking import Preparation
from gluonish._core.engine.value import Value
from gluonish._core.ir import checks
from gluonish._core.ir.array_type import BOOLEAN, FLOAT, INTEGER, Bundle
from gluonish._core.ir.derivatives import GRADIENTS
from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Node, Port
from gluonish._core.ir.lowering import lower
from gluonish._core.ir.rounding import rounded
from gluonish._core.ir.schedule import Schedule
from gluonish._core.runtime import allocator, backend
from gluonish._core.runtime.compiler import OptLevel, compile_for, host_memory
from gluonish._core.runtime.device import Physical

_data_of, _is_shared = operator.attrgetter("data"), operator.attrgetter("shared")
_AS_IT_IS = contextlib.nullcontext()
_on_host = {np.ndarray}.__contains__


def _references(leaves: Sequence[object], positions: Iterable[int]) -> list[int]:
    return list(map(sys.getrefcount, map(leaves.__getitem__, positions)))


# The count of a leaf that nothing will read after the program has: the queue and ``leaves`` hold it.
_SPENT = _references([object()], [0])[0] + 1


class Fused:
    """The executable of a pending graph, and how to feed it.

    Python numbers travel packed in two vectors, since each argument of a launch has its price.
    A leaf that the program updates is overwritten in place when nothing else can see it. A run that
    fails must leave it whole: so memory is asked for before the launch, a failed check gives the old
    contents back, and a program that calls Python overwrites nothing.
    """

    _prepares_once = True

    def __init__(
        self,
        graph: Graph,
        physical: Physical,
        leaves: Sequence[Value],
        level: OptLevel = OptLevel.FULL,
    ) -> None:
        self._device: Any = physical.jax_device
        self._level = level
        trains = any(node.op is GRADIENTS for node in graph.nodes)
        updates = updated_inputs(graph)
        counts = dict(zip(updates, _references(leaves, updates), strict=True))
        updates = {leaf: output for leaf, output in updates.items() if counts[leaf] == _SPENT}
        graph = lower(graph, physical.platform)
        calls = {node.call for node in graph.nodes if node.op is not CONSTANT}
        self._is_checked = any(call.is_checked for call in calls)
        updates = {} if any(call.calls_back for call in calls) else updates
        self._subject = "a training step" if trains else "a network"
        self._preparation = (Preparation(graph) or None) if self._prepares_once else None
        graph = self._preparation.graph if self._preparation else graph
        types = {i: port.type for i, port in enumerate(graph.inputs) if port in graph.readers}
        self._floats = [i for i, given in types.items() if given is FLOAT]
        self._integers = [i for i, given in types.items() if given in (INTEGER, BOOLEAN)]
        # JAX pairs donated arguments with results in order, so both lists begin with the pairs.
        self._donated = [i for i in updates if i in types]
        self._arrays = [*self._donated]
        self._arrays += [i for i, given in types.items() if given.device and i not in updates]
        paired = [updates[i] for i in self._donated]
        self._order = [*paired, *sorted(set(range(len(graph.outputs))).difference(paired))]
        results = [graph.outputs[i].type for i in self._order]
        self._witness = min(
            (i for i, given in enumerate(results) if type(given) is not Bundle),
            key=lambda i: results[i].size,
            default=None,
        )
        schedule = Schedule(graph)
        stage = functools.partial(_stage, _ports_to_round(graph))

        def step(*arguments: Any) -> list[Any]:
            *arrays, floats, integers = arguments
            inputs = dict(zip(self._arrays, arrays, strict=True))
            for positions, packed in ((self._floats, floats), (self._integers, integers)):
                for i, position in enumerate(positions):
                    scalar = jax.lax.index_in_dim(packed, i, keepdims=False)
                    inputs[position] = scalar.astype(types[position].dtype)
            given = [inputs.get(i) for i in range(len(graph.inputs))]
            outputs, status = checks.collected([], schedule.run, given, stage)
            if not self._is_checked:
                return [outputs[i] for i in self._order]
            has_failed = (status or checks.PASSED).number != 0
            for i in self._donated:
                outputs[updates[i]] = jnp.where(has_failed, inputs[i], outputs[updates[i]])
            return [*(outputs[i] for i in self._order), has_failed]

        abstract = [types[i].abstract() for i in self._arrays]
        abstract += jax.tree.map(
            lambda packed: jax.ShapeDtypeStruct(packed.shape, packed.dtype), self._pack(leaves)
        )
        # Without 64-bit types switched on, a launch would narrow such arguments.
        self._is_wide = any(x.dtype.itemsize == 8 for x in jax.tree.leaves(abstract)) or any(
            given.dtype.itemsize == 8 for given in results
        )
        self._executable = self._compile(step, abstract)
        self._memory = host_memory(self._executable, physical.platform)

    def _compile(self, step: Any, abstract: list[Any]) -> Any:
        return compile_for(
            self._device,
            step,
            abstract,
            len(self._donated),
            level=self._level,
            subject=self._subject,
        )

    def _pack(self, leaves: Sequence[Value]) -> list[Any]:
        floats, integers = self._floats, self._integers
        return [
            np.array([leaves[i].data for i in floats], np.float64) if floats else None,
            np.array([leaves[i].data for i in integers], np.int64) if integers else None,
        ]

    def run(self, leaves: Sequence[Value], launch: list[Any]) -> bool:
        """Fill ``launch`` with the outputs' positions, and then the results in that order.

        If a check fails, give False, and leave ``launch`` empty and the leaves as they were.
        """
        copied = self._still_seen(leaves)
        if self._preparation is not None:
            leaves = [*leaves, *self._preparation.results(leaves)]
        arguments = self._arguments(leaves, copied)
        arguments += self._pack(leaves) if self._floats or self._integers else (None, None)
        allocator.check_room(self._memory)
        launch[:] = [self._order]
        with jax.enable_x64(True) if self._is_wide else _AS_IT_IS:
            # No Python runs between the launch and the storing of its results, so Ctrl-C cannot
            # strike when the donated leaves are gone and their successors not yet kept.
            launch.extend(itertools.starmap(self._executable, (arguments,)))
        if self._witness is not None:
            backend.launched(self._device, launch[-1][self._witness])
        if self._is_checked and launch[-1][-1]:
            for i, (position, data) in enumerate(zip(self._donated, launch[-1], strict=False)):
                if i not in copied:
                    leaves[position].data = data
            launch.clear()
        return bool(launch)

    def _still_seen(self, leaves: Sequence[Value]) -> Sequence[int]:
        """The positions of the donated arguments that must be copied, since others can read them."""
        counts = _references(leaves, self._donated)
        shared = list(map(_is_shared, map(leaves.__getitem__, self._donated)))
        if max(counts, default=0) <= _SPENT and not any(shared):
            return ()
        return [i for i, count in enumerate(counts) if count > _SPENT or shared[i]]

    def _arguments(self, leaves: Sequence[Value], copied: Sequence[int]) -> list[Any]:
        arrays = list(map(leaves.__getitem__, self._arrays))
        arguments = list(map(_data_of, arrays))
        for i in itertools.compress(itertools.count(), map(_on_host, map(type, arguments))):
            arguments[i] = self._from_host(arrays[i])
        for i in copied:
            arguments[i] = backend.transfer(arguments[i], self._device, copy=True)
        return arguments

    def _from_host(self, leaf: Value) -> Any:
        # Passing NumPy data is the cheaper way once, and the dearer way every time after.
        if leaf.sent:
            leaf.data = backend.transfer(leaf.data, self._device)
        leaf.sent = True
        return leaf.data


def _ports_to_round(graph: Graph) -> set[Port]:
    """The results whose arithmetic XLA could merge with that of a reader, perhaps through copies."""
    merging: set[Port] = set()
    for node in reversed(graph.nodes):
        if node.inputs:
            edges = node.call.edges
            passed_on = (
                inputs for i, inputs in enumerate(edges.copied) if Port(node, i) in merging
            )
            merging.update(node.inputs[i] for i in edges.merging.union(*passed_on))
    found: set[Port] = set()
    varying = {port.node for port in graph.inputs}
    for node in graph.nodes:
        if node.op is CONSTANT:
            continue
        varies = [node.inputs[i].node in varying for i in node.call.edges.used]
        if any(varies):
            varying.add(node)
        for position in node.call.unrounded:
            if not (position in node.call.edges.sums and all(varies)):
                found.add(Port(node, position))
    return found & merging


def _stage(to_round: set[Port], node: Node, arguments: list[Any]) -> Sequence[Any]:
    with jax.named_scope(node.scope or node.call.label):
        outputs = enumerate(node.call.stage(*arguments))
        return [rounded(x) if Port(node, i) in to_round else x for i, x in outputs]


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
