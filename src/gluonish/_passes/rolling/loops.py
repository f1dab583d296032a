"""Finding a graph's loops: calls that repeat in the order of the user's code, and are wired alike."""

from __future__ import annotations

import dataclasses
import operator
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from gluonish._core.ir.array_type import Bundle
from gluonish._core.ir.call import Call, memoized
from gluonish._core.ir.derivatives import GRADIENTS, Request
from gluonish._core.ir.graph import CONSTANT, INPUT, Graph, Node, Port, topological_order
from gluonish._core.ir.periods import Repeat, repeats
from gluonish._core.ir.traits import Precision
from gluonish._passes.products import PRODUCTS
from gluonish._passes.rolling.sequences import Rewiring, is_step

_LONGEST_DELAY = 4  # steps; each takes a carried array
_SMALL = 1 << 15  # bytes, which are copied in about the time that XLA takes to start on anything


class Read(NamedTuple):
    """An input that is an output of the node at ``index`` in the step ``delay`` steps before."""

    index: int  # type: ignore[assignment]
    position: int
    delay: int


@dataclasses.dataclass
class Loop:
    """The nodes of all steps, and what holds for each node of one step.

    Attributes:
        reads: where its inputs come from; None for one that is made before the loop.
        recorded: whether gradients flow through it.
        exits: for each port of the first step, the steps in which something after the loop reads it.
    """

    nodes: list[Node]
    reads: list[list[Read | None]]
    recorded: list[bool]
    exits: dict[Port, list[int]]

    @property
    def steps(self) -> int:
        return len(self.nodes) // len(self.reads)

    def column(self, index: int) -> list[Node]:
        """One node of each step."""
        return self.nodes[index :: len(self.reads)]

    def is_worth_rolling(self, rewiring: Rewiring) -> bool:
        """Whether it costs little to copy the arrays that differ by step into one."""
        step, later = (self.nodes[i * len(self.reads) :][: len(self.reads)] for i in (1, 2))
        separate = {
            port
            for node, following, reads in zip(step, later, self.reads, strict=True)
            for port, other, read in zip(node.inputs, following.inputs, reads, strict=True)
            if read is None and port != other and not is_step(*rewiring.moved([port]))
        }
        work = sum(Port(node).type.bytes for node in step if _is_heavy(node.call))
        return sum(port.type.bytes for port in separate) <= _SMALL + 8 * work


def in_parts(graph: Graph) -> list[Node | Loop]:
    """The graph's loops and its other nodes, constants apart, each after those that it reads."""
    by_birth = sorted(graph.nodes, key=operator.attrgetter("birth"))
    ordered = topological_order(map(Port, by_birth), graph.inputs)
    nodes = [node for node in ordered if node.op is not CONSTANT]
    requests = _requests_served(graph)
    wiring = _Wiring(nodes)
    parts: list[Node | Loop] = []
    position = 0
    for found in repeats(_labels(nodes, requests), wiring.confirmed):
        step = nodes[found.start : found.start + found.period]
        # Zeros would flow back for the requests that pass a node by, and zero times inf is NaN.
        serve_alike = len({requests[node] for node in step} - {()}) <= 1
        if serve_alike and all(_can_roll(node.call) for node in step):
            parts += nodes[position : found.start]
            recorded = [bool(requests[node]) for node in step]
            members = nodes[found.start : found.stop]
            parts.append(Loop(members, wiring.reads(found), recorded, _exits(graph, members, step)))
            position = found.stop
    return parts + nodes[position:]


def _requests_served(graph: Graph) -> dict[Node, tuple[Node | None, ...]]:
    """For each node, the requests whose gradients it can pass on. None stands for JAX's own."""
    requests = [node for node in graph.nodes if node.op is GRADIENTS]
    if not requests:
        return {node: (None,) * node.recorded for node in graph.nodes}
    served: defaultdict[Node, tuple[Node | None, ...]] = defaultdict(tuple)
    for request in requests:
        heads, _, _, stops = Request.split(request.inputs, request.attrs)
        ports, seen = list(heads), {port.node for port in stops}
        for port in ports:  # which grows
            if (node := port.node).recorded and node not in seen and port.type.is_float:
                seen.add(node)
                served[node] += (request,)
                ports += node.inputs
    return served


def _labels(nodes: Sequence[Node], requests: dict[Node, tuple[Node | None, ...]]) -> list[Hashable]:
    """What must be equal from step to step. With its weight in it, a stack of layers is no loop."""
    pinned = set()
    for node in nodes:
        if node.op is GRADIENTS:
            request = Request.split(node.inputs, node.attrs)
            pinned |= {node, *(port.node for port in (*request.sources, *request.stops))}
    origins: dict[Node, Node] = {}  # the one input of the graph that a node is a function of

    def origin(node: Node) -> Node | None:
        return node if node.op is INPUT else origins.get(node)

    labels: list[Hashable] = []
    for node in nodes:
        if len(node.inputs) == 1 and (source := origin(node.inputs[0].node)):
            origins[node] = source
        weight = origin(node.inputs[1].node) if _is_heavy(node.call) else None
        labels.append(node if node in pinned else (node.call, requests[node], weight))
    return labels


def _is_heavy(call: Call) -> bool:
    """Whether it is a product, a convolution or the like, whose second input may be a weight."""
    op = call.op
    is_costly = op in PRODUCTS or op.precision is Precision.HALF or op.keeps_residuals
    return is_costly and len(call.inputs) > 1


@memoized
def _can_roll(call: Call) -> bool:
    types = (*call.inputs, *call.outputs)
    are_arrays = all(type(x) is not Bundle and type(x.size) is int for x in types)
    return are_arrays and not call.calls_back


def _exits(graph: Graph, nodes: list[Node], step: list[Node]) -> dict[Port, list[int]]:
    inside = Counter(port for node in nodes for port in node.inputs)
    exits: dict[Port, list[int]] = {}
    for index, first in enumerate(step):
        column = nodes[index :: len(step)]
        for port in first.outputs:
            ports = enumerate(Port(node, port.position) for node in column)
            if steps := [i for i, x in ports if graph.readers[x] > inside[x]]:
                exits[port] = steps
    return exits


class _Wiring:
    """Which nodes read which, by their places in a list."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes
        self._places = {node: i for i, node in enumerate(nodes)}

    def _sources(self, place: int) -> list[tuple[int, int]]:
        """Those of a node's inputs. Constants and the graph's inputs come before everything."""
        return [(self._places.get(node, -1), i) for node, i in self._nodes[place].inputs]

    def reads(self, found: Repeat) -> list[list[Read | None]]:
        """How the middle step reads its own nodes and earlier ones, if the next step does so too."""
        period = found.period
        middle = found.start + found.steps // 2 * period

        def read(source: tuple[int, int], following: tuple[int, int]) -> Read | None:
            step, index = divmod(source[0] - middle, period)
            is_inner = source[0] >= 0 and following == (source[0] + period, source[1])
            return Read(index, source[1], -step) if is_inner and -step <= _LONGEST_DELAY else None

        places = range(middle, middle + period)
        return [list(map(read, self._sources(i), self._sources(i + period))) for i in places]

    def confirmed(self, found: Repeat) -> Repeat:
        """The steps around the middle one that are wired as it is."""
        reads, period = self.reads(found), found.period
        delay = max((read.delay for each in reads for read in each if read), default=0)
        start = found.start + found.steps // 2 * period
        stop = start + period

        def latest_outside(step: int, start: int) -> int:
            """The last node that a step reads other than as ``reads`` says, in a loop from ``start``."""
            latest = -1
            for place, each in enumerate(reads, step):
                for source, read in zip(self._sources(place), each, strict=True):
                    if read is None or (earlier := step - read.delay * period) < start:
                        latest = max(latest, source[0])
                    elif source != (earlier + read.index, read.position):
                        return step
            return latest

        if latest_outside(start, start) >= start:
            return Repeat(start, period, 1)
        # The first steps read what comes before the loop, so are looked at anew as it grows back.
        settled = -1 if delay else latest_outside(start, start)
        while (earlier := start - period) >= found.start:
            steps = range(earlier, min(start + delay * period, stop), period)
            latest = [latest_outside(step, earlier) for step in steps]
            if max(settled, *latest) >= earlier:
                break
            start, settled = earlier, max([settled, *latest[delay:]])
        while stop < found.stop and latest_outside(stop, start) < start:
            stop += period
        return Repeat(start, period, (stop - start) // period)
