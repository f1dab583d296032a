"""BatchNorm on its kernels where the channels come last as it is, such as after a dense layer."""

from __future__ import annotations

from collections.abc import Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._ops.nn.normalization import batch_norm
from gluonish._passes.tuned.normalization import normalized


def tune_batch_norms(graph: Graph) -> Graph:
    """Those that follow a convolution are left to ``put_channels_last``."""

    def replace(original: Node, node: Node) -> Sequence[Port] | None:
        return normalized(node, node.inputs[0]).outputs if _is_over_last_axis(node) else None

    return graph.rewrite(replace) if any(map(_is_over_last_axis, graph.nodes)) else graph


def _is_over_last_axis(node: Node) -> bool:
    return node.op is batch_norm and node.attrs["axis"] in (-1, len(node.inputs[0].type.shape) - 1)
