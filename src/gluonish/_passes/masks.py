"""Dropout's masks, drawn once and together.

XLA writes the generator's 190 instructions into each loop that reads a mask, forward and backward. It
then compiles every copy, and runs it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import jax
import jax.numpy as jnp

from gluonish._core.ir.array_type import Shape
from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.random_bits import as_key
from gluonish._core.ir.registry import Op
from gluonish._ops.common import check_axes
from gluonish._ops.nn.dropping import apply_mask, draw_mask, dropout
from gluonish._passes.tuned.storing import stored

_MOST_ELEMENTS = 1 << 22  # of masks drawn together, which are in memory from the first one's use on


def draw_masks_together(graph: Graph) -> Graph:
    """Have one loop store the masks of like dropouts. Each is what its own key would have drawn."""
    alike: defaultdict[Call, list[Node]] = defaultdict(list)
    for node in graph.nodes:
        if node.op is dropout and node.call.draws and type(node.inputs[0].type.size) is int:
            alike[node.call].append(node)
    masks: dict[Node, Port] = {}
    for call, nodes in alike.items():
        shape, rate = call.inputs[0].shape, call.attrs["p"]
        shared = check_axes(call.attrs["axes"], len(shape))
        size = max(1, _MOST_ELEMENTS // max(1, call.inputs[0].size))
        for start in range(0, len(nodes), size):
            run = nodes[start : start + size]
            keys = (node.inputs[-1] for node in run)  # which depend on no array
            drawn = run[0].derive(_MASKS, *keys, shape=shape, rate=rate, shared=shared)
            masks.update(zip(run, drawn.outputs, strict=True))

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        if original not in masks:
            return None
        return node.derive(_MASKED, node.inputs[0], masks[original], rate=node.attrs["p"]).outputs

    return graph.rewrite(replace) if masks else graph


def _masks(*keys: jax.Array, shape: Shape, rate: float, shared: Sequence[int]) -> list[jax.Array]:
    stacked = as_key(stored(jnp.stack(keys)))
    together = stored(jax.vmap(lambda key: draw_mask(key, shape, rate, shared))(stacked))
    return stored(list(together))  # each apart as well, so that like readers share one loop


_MASKS, _MASKED = Op("_dropout_masks", _masks), Op("_masked", apply_mask)
