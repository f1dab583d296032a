"""The order in which inference visits the nodes of a graph."""

from __future__ import annotations

import collections
import heapq
from collections.abc import Iterator, Sequence

from gluonish._core.ir.graph import Port
from gluonish.symbol._nodes import SymbolNode


class Agenda:
    """The operators that may have something to learn, in sweeps forward and backward by turns.

    At first those are all of them. A sweep visits only those that were woken since their last visit.
    """

    def __init__(self, nodes: Sequence[SymbolNode]) -> None:
        self._nodes = [node for node in nodes if not node.is_variable]
        self._positions = {node: i for i, node in enumerate(self._nodes)}
        self._neighbours: dict[Port, list[SymbolNode]] = collections.defaultdict(list)
        for node in self._nodes:
            for port in (*node.inputs, *node.outputs):
                self._neighbours[port].append(node)
        self._awake = set(self._nodes)
        self._heap = [(0, i) for i in range(len(self._nodes))]  # backward, positions are negated
        self._now = (0, -1)

    def __iter__(self) -> Iterator[SymbolNode]:
        while self._heap:
            self._now = heapq.heappop(self._heap)
            node = self._nodes[abs(self._now[1])]
            self._awake.remove(node)
            if node in self._positions:
                yield node

    def wake(self, port: Port) -> None:
        """Visit the operators that give or read ``port`` again."""
        sweep = self._now[0]
        for node in self._neighbours.get(port, ()):
            if node in self._positions and node not in self._awake:
                self._awake.add(node)
                place = self._positions[node] * (-1) ** sweep
                is_ahead = (sweep, place) > self._now
                heapq.heappush(self._heap, (sweep, place) if is_ahead else (sweep + 1, -place))

    def finish(self, node: SymbolNode) -> None:
        """Never visit ``node`` again."""
        del self._positions[node]
