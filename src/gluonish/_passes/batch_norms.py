"""BatchNorm on its kernels where the channels come last as it is, such as after a dense layer."""

from __future__ import annotations

from gluonish._core.ir.graph import Graph, Node
from gluonish._ops.nn.normalization import batch_norm
from gluonish._passes.swapping import swapped
from gluonish._passes.tuned.normalization import normalized


def tune_batch_norms(graph: Graph) -> Graph:
    """Those that follow a convolution are left to ``put_channels_last``."""
    return swapped(graph, {batch_norm}, _tuned)


def _tuned(node: Node) -> Node | None:
    x = node.inputs[0]
    return normalized(node, x) if node.attrs["axis"] in (-1, len(x.type.shape) - 1) else None
