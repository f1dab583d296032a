"""A loop as the nodes of one step, with what those read: invariants, sequences and carried values."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence

from gluonish._core.ir.array_type import ABSENT
from gluonish._core.ir.graph import CONSTANT, Node, Port, constant, placeholder
from gluonish._passes.rolling.loops import Loop, Read
from gluonish._passes.rolling.sequences import Rewiring, on_sequences, sequence_of, steps_of


class Body:
    """One step of a loop, as a graph of its own. What is the same in each step is taken out of it.

    Attributes:
        nodes: those of the step, each after those that it reads.
        invariants: for each input that is the same in all steps, that port of the outer graph.
        sequences: for each port whose steps the outer graph holds as a sequence, that sequence.
        initial, following: for each carried input, its first value, and the port of its next.
        exits: for each port, the steps in which the outer graph reads it.
        origin: what to derive the nodes around the loop from.
    """

    def __init__(self, loop: Loop, rewiring: Rewiring) -> None:
        self._loop, self._rewiring, self.steps = loop, rewiring, loop.steps
        self.origin = dataclasses.replace(loop.nodes[0], recorded=any(loop.recorded))
        self.nodes: list[Node] = []
        self.invariants: dict[Port, Port] = {}
        self.sequences: dict[Port, Port] = {}
        self.initial: dict[Port, Port] = {}
        self.following: dict[Port, Port] = {}
        self.exits: dict[Port, list[int]] = {}
        self._inputs: dict[Hashable, Port] = {}
        self._outputs: list[list[Port]] = []  # of each of the loop's nodes
        self._delayed: dict[Port, Read] = {}
        self._originals: dict[Port, list[Port]] = {}  # of each exit, in the steps that are read
        for index in range(len(loop.reads)):
            self._add(index)
        for carried, read in self._delayed.items():
            self.following[carried] = self._outputs[read.index][read.position]

    def deliver(self, port: Port, last: Port | None = None) -> None:
        """Hand an exit to its readers: its sequence, or ``last`` if only that step is read."""
        if last is None:
            steps = steps_of(self.origin, self.sequences[port])
        read = [last] if last is not None else [steps[i] for i in self.exits[port]]
        self._rewiring.move(self._originals[port], read)

    def _add(self, index: int) -> None:
        column, inputs = self._loop.column(index), []
        for position, read in enumerate(self._loop.reads[index]):
            if read is not None and not read.delay:
                inputs.append(self._outputs[read.index][read.position])
                continue
            steps = column if read is None else column[: read.delay]
            ports = self._rewiring.moved(node.inputs[position] for node in steps)
            inputs.append(self._given(ports) if read is None else self._carried(read, ports))
        node = Node.of(column[0].call, inputs, self._loop.recorded[index], column[0].scope)
        if is_invariant := all(port in self.invariants for port in inputs):
            node.inputs = tuple(map(self.invariants.__getitem__, inputs))
            self._outputs.append(list(map(self._invariant, on_sequences(node))))
        else:
            self.nodes.append(node)
            self._outputs.append(node.outputs)
        for first, port in zip(column[0].outputs, self._outputs[-1], strict=True):
            if steps_read := self._loop.exits.get(first):
                originals = [Port(column[i], first.position) for i in steps_read]
                if is_invariant:
                    self._rewiring.move(originals, [self.invariants[port]] * len(originals))
                else:
                    self.exits[port], self._originals[port] = steps_read, originals

    def _given(self, ports: Sequence[Port]) -> Port:
        """The input that is these ports of the outer graph, in turn."""
        key = tuple(repr(x.node.attrs["value"]) if x.node.op is CONSTANT else x for x in ports)
        if len(set(key)) == 1:
            return self._invariant(ports[0])
        if key not in self._inputs:
            self._inputs[key] = placeholder(ports[0].type)
            self.sequences[self._inputs[key]] = sequence_of(self.origin, ports)
        return self._inputs[key]

    def _invariant(self, outer: Port) -> Port:
        if outer not in self._inputs:
            inner = outer if outer.node.op is CONSTANT else placeholder(outer.type)
            if outer.type is ABSENT:
                inner = constant(None, ABSENT, self.origin.call.device)
            self._inputs[outer], self.invariants[inner] = inner, outer
        return self._inputs[outer]

    def _carried(self, read: Read, first: Sequence[Port]) -> Port:
        """The input that is ``first`` in the first steps, and then what ``read`` says."""
        if (key := (read.index, read.position, *first)) not in self._inputs:
            carried = self._inputs[key] = placeholder(first[0].type)
            self.initial[carried] = first[0]
            if len(first) > 1:
                self.following[carried] = self._carried(read, first[1:])
            else:
                self._delayed[carried] = read
        return self._inputs[key]
