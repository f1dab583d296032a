"""MXNet nodes while they are being made, and their final order and names."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gluonish._core.ir.graph import Node
from gluonish._formats import symbol_json


@dataclasses.dataclass(eq=False, repr=False)
class MXNetNode:
    """One node of an MXNet graph.

    Attributes:
        origin: the node of the typed graph that it helps to translate.
        depth: how many loops and branches it lies within.
        array: a variable's data, unless it is an input.
        refusal: why MXNet cannot compute this. That matters only if an output needs it.
    """

    op: str
    inputs: Sequence[Entry] = ()
    attrs: dict[str, str] = dataclasses.field(default_factory=dict)
    name: str = ""
    origin: Node | None = None
    depth: int = 0
    subgraphs: Sequence[symbol_json.Graph] = ()
    array: Any = None
    refusal: str = ""


class Entry(NamedTuple):
    """One output of a node."""

    node: MXNetNode
    position: int = 0


class Names:
    """Gives each node its own name: the one that it asks for, or else ``stem(node)`` and a number."""

    def __init__(self, stem: Callable[[MXNetNode], str]) -> None:
        self._stem = stem
        self._taken: set[str] = set()
        self._counts: collections.Counter[str] = collections.Counter()

    def reserve(self, names: Iterable[str]) -> None:
        """Keep these from ever being made up."""
        self._taken.update(names)

    def fresh(self, stem: str) -> str:
        """``stem`` with the first number that makes it new."""
        while (name := f"{stem}{self._counts[stem]}") in self._taken:
            self._counts[stem] += 1
        self._taken.add(name)
        return name

    def graph(self, nodes: Sequence[MXNetNode], heads: Sequence[Entry]) -> symbol_json.Graph:
        """The plain data of nodes that are in order."""
        self.reserve(node.name for node in nodes)
        places = {node: place for place, node in enumerate(nodes)}
        saved = []
        for node in nodes:
            node.name = node.name or self.fresh(self._stem(node))
            inputs = [(places[source], position) for source, position in node.inputs]
            saved.append(
                symbol_json.Node(node.op, node.name, inputs, node.attrs, [*node.subgraphs])
            )
        return symbol_json.Graph(saved, [(places[node], position) for node, position in heads])


def is_parameter(entry: Entry | None) -> bool:
    """Whether this is the entry of a variable whose data is saved with the graph."""
    return entry is not None and entry.node.array is not None
