"""What every target translates: a typed graph, with names for what goes in and comes out."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gluonish._core.base.errors import UnsupportedError
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.tracing import nests
from gluonish._core.tracing.array import Array


class Weight(NamedTuple):
    """An array that a model holds: a ``Parameter`` under its path, or else a constant."""

    name: str
    array: Array
    parameter: Any = None

    def numpy(self) -> np.ndarray:
        """Its data, which must not be changed."""
        return self.array._read().to_numpy()


@dataclasses.dataclass(eq=False)
class Model:
    """A block's computation in inference mode, before any pass has rewritten it.

    Attributes:
        name: the name of the block's class.
        graph: its inputs are those of ``inputs``, then those of ``weights``, then any ``key``.
            Sizes, attributes and the values of ``CONSTANT`` nodes may be symbolic dimensions.
        inputs: the arrays among the call's arguments, in order, by name.
        weights: the other arrays that the outputs depend on.
        key: the random key, if the outputs depend on one.
        arguments: the nest ``(args, kwargs)`` that the inputs came from.
        structure: the nest that the graph's outputs were returned in.
        sizes: for the name of each dynamic dimension, its value in the example.
        blocks: for each node's ``scope``, the block as messages name it.
    """

    name: str
    graph: Graph
    inputs: dict[str, Port]
    weights: dict[Port, Weight]
    key: Port | None
    arguments: nests.Structure
    structure: nests.Structure
    sizes: dict[str, int]
    blocks: Mapping[str, str]

    def where(self, node: Node) -> str:
        """The block whose code made ``node``, such as ``Net.features.3 (Dense)``."""
        return self.blocks.get(node.scope, self.name)

    def refusal(self, target: str, reasons: Mapping[Node, str]) -> UnsupportedError:
        """The error that names each operator that ``target`` cannot express, with its block."""
        rows: dict[tuple[str, str], list[str]] = {}
        for node, reason in reasons.items():
            rows.setdefault((node.call.label, reason), []).append(self.where(node))
        lines = [f"{self.name} cannot be exported to {target}:"]
        for (label, reason), places in rows.items():
            others = f" and {len(places) - 1} more" if len(places) > 1 else ""
            lines.append(f"  {label}, in {places[0]}{others}: {reason}")
        return UnsupportedError(
            "\n".join(lines), fix="use other operators there, or export the rest of the network"
        )
