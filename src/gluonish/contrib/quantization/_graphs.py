"""What the steps of quantizing share: reading a graph, and making nodes."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Sequence

from gluonish._core.ir.graph import Port
from gluonish.symbol._fused import Chain
from gluonish.symbol._nodes import SymbolNode, copied, in_order, rewritten


def readers_of(ports: Sequence[Port]) -> dict[Port, list[SymbolNode | None]]:
    """The nodes that read each array. None stands for the graph's caller."""
    readers: dict[Port, list[SymbolNode | None]] = collections.defaultdict(list)
    for port in ports:
        readers[port].append(None)
    for node in in_order(ports):
        for port in node.inputs:
            readers[port].append(node)
    return readers


def for_inference(ports: Sequence[Port], rename: bool) -> list[Port]:
    """A float graph with its fused nodes opened and without dropout, and maybe with unique names."""
    uses: collections.Counter[str] = collections.Counter()

    def replace(original: SymbolNode, node: SymbolNode) -> Sequence[Port] | None:
        if node.op.name == "Dropout" and node.attrs.get("mode") != "always":
            return node.inputs
        if node.op.name.startswith("_sg_") and not node.attrs.get("quantized"):
            given = dict(zip(Chain.of(node.attrs).variables, node.inputs, strict=True))
            return copied(node.attrs["subgraphs"][0]._ports, given)
        uses[node.name] += 1
        if rename and uses[node.name] > 1:  # as a block that is called twice leaves them
            return dataclasses.replace(node, name=f"{node.name}_{uses[node.name]}").outputs
        return None

    return rewritten(ports, replace)
