"""Running a graph one call at a time, each value being dropped after its last use."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gluonish._core.ir.graph import CONSTANT, Graph, Node, Port


class Instruction(NamedTuple):
    """A node, with the registers that it reads, fills and is the last to use."""

    node: Node
    reads: list[int]
    fills: slice
    frees: list[int]


class Schedule:
    """A graph's nodes over numbered registers."""

    def __init__(self, graph: Graph) -> None:
        registers = {port: i for i, port in enumerate(graph.inputs)}
        self.instructions: list[Instruction] = []
        last_use: dict[int, Instruction] = {}
        constants: dict[int, Any] = {}
        for node in graph.nodes:
            first = len(registers)
            registers.update((port, first + port.position) for port in node.outputs)
            if node.op is CONSTANT:
                constants[registers[Port(node)]] = node.attrs["value"]
                continue
            reads = [registers[port] for port in node.inputs]
            instruction = Instruction(node, reads, slice(first, len(registers)), [])
            self.instructions.append(instruction)
            last_use.update(dict.fromkeys((*reads, *range(first, len(registers))), instruction))
        self._outputs = [registers[port] for port in graph.outputs]
        for register in last_use.keys() - self._outputs:
            last_use[register].frees.append(register)
        self._scratch = [constants.get(i) for i in range(len(graph.inputs), len(registers))]

    def run(
        self, inputs: Sequence[Any], execute: Callable[[Node, list[Any]], Sequence[Any]]
    ) -> list[Any]:
        """The graph's outputs, with ``execute(node, arguments)`` computing each node's."""
        registers = [*inputs, *self._scratch]
        for node, reads, fills, frees in self.instructions:
            registers[fills] = execute(node, [registers[i] for i in reads])
            for register in frees:
                registers[register] = None
        return [registers[i] for i in self._outputs]
