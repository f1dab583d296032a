"""Convolutional nets on kernels, which want an image's channels last.

A convolution's result stays in that layout through every operator that can work in it. Each such
node gets a transposition back, which drops out of the graph unless something else reads it.
"""

from __future__ import annotations

from collections.abc import Sequence

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.traits import Kind
from gluonish._ops import joining
from gluonish._ops.nn.activations import leaky_relu
from gluonish._ops.nn.convolution import convolution, deconvolution
from gluonish._ops.nn.normalization import batch_norm, group_norm, instance_norm
from gluonish._ops.nn.pooling import pooling
from gluonish._ops.nn.resampling import up_sampling
from gluonish._ops.nn.windows import LAYOUTS
from gluonish._ops.quantized import products, ranges
from gluonish._ops.shapes import transpose
from gluonish._passes.tuned import pooling as tuned_pooling
from gluonish._passes.tuned.convolution import convolved, with_norm_folded
from gluonish._passes.tuned.joining import JOIN_CHANNELS
from gluonish._passes.tuned.layout import channels_moved, order_of
from gluonish._passes.tuned.normalization import normalized, normalized_by_image
from gluonish._passes.tuned.operands import suit_kernels


def put_channels_last(graph: Graph) -> Graph:
    """Run float32 convolutions and pooling, and what follows them, with their channels last."""
    if not any(is_tunable(node) or node.op is products.product for node in graph.nodes):
        return graph
    return graph.rewrite(_Rewriter(graph).replace)


def is_tunable(node: Node) -> bool:
    """Whether this node is worth moving its image's channels for."""
    if node.op is pooling:
        return _are_images(node.inputs[0], Port(node)) and tuned_pooling.is_tunable(node)
    return node.op in (convolution, deconvolution) and _are_images(*node.inputs[:2])


def _is_elementwise(node: Node) -> bool:
    """Whether the node gives one array, whose elements may be computed in any order."""
    is_of_the_kind = node.op.kind is Kind.ELEMENTWISE or node.op is leaky_relu
    return is_of_the_kind and len(node.call.outputs) == 1


def _are_images(*ports: Port) -> bool:
    ranks = {len(port.type.shape) - 2 for port in ports}
    return len(ranks) == 1 and ranks <= LAYOUTS.keys() and suit_kernels(*ports)


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._readers = graph.readers
        self._twins: dict[Port, Port] = {}  # each result with its channels last, if it has that
        # By whether the reader is recorded, since gradients flow only through recorded nodes.
        self._transposed: dict[tuple[Port, bool], Port] = {}

    def replace(self, original: Node, node: Node) -> Sequence[Port] | None:
        moved: Node | None
        if node.op is transpose and not node.recorded and (found := self._transposition(node)):
            return found
        if node.op is ranges.range_of and node.inputs[0] in self._twins:
            image = self._twins[node.inputs[0]]
            return node.derive(node.op, image, *node.inputs[1:], **node.attrs).outputs
        if is_tunable(node):
            is_last = node.attrs["layout"].endswith("C")
            image = node.inputs[0] if is_last else self._last(node, node.inputs[0])
            moved = (tuned_pooling.pooled if node.op is pooling else convolved)(node, image)
            if is_last:
                return moved.outputs
        elif any(port in self._twins for port in node.inputs):
            moved = self._following(original, node)
        else:
            return None
        if moved is None:
            return None
        image, *others = moved.outputs
        back = channels_moved(node, image, to_last=False)
        self._twins[back] = image
        return [back, *others]

    def _transposition(self, node: Node) -> Sequence[Port] | None:
        """Layers on integers move the channels themselves, which is as if this pass had."""
        source, axes = node.inputs[0], node.attrs.get("axes")
        if len(source.type.shape) - 2 not in LAYOUTS:
            return None
        if axes == order_of(len(source.type.shape), to_last=False):
            self._twins[Port(node)] = source
        is_undone = axes == order_of(len(source.type.shape), to_last=True) and source in self._twins
        return [self._twins[source]] if is_undone else node.outputs

    def _last(self, reader: Node, port: Port) -> Port:
        if port in self._twins:
            return self._twins[port]
        if (key := (port, reader.recorded)) not in self._transposed:
            self._transposed[key] = channels_moved(reader, port, to_last=True)
        return self._transposed[key]

    def _following(self, original: Node, node: Node) -> Node | None:
        """The node with its channels last, if it can work so."""
        attrs, first = node.attrs, node.inputs[0]
        rank = len(first.type.shape)
        if node.op is ranges.rescale and first in self._twins:
            return node.derive(node.op, self._twins[first], *node.inputs[1:], **attrs)
        if not _are_images(*(port for port in node.inputs if port in self._twins)):
            return None
        if node.op is batch_norm and attrs["axis"] in (1, 1 - rank) and first in self._twins:
            image, is_sole_reader = self._twins[first], self._readers[original.inputs[0]] == 1
            folded = with_norm_folded(node, image.node) if is_sole_reader else None
            return folded or normalized(node, image)
        if node.op in (instance_norm, group_norm) and first in self._twins:
            return normalized_by_image(node, self._twins[first])
        if node.op is up_sampling and first in self._twins:
            return tuned_pooling.up_sampled(node, self._twins[first])
        if node.op is pooling and not attrs["layout"].endswith("C"):
            has_kernel = _are_images(Port(node)) and tuned_pooling.has_kernel(node.call)
            return tuned_pooling.pooled(node, self._twins[first]) if has_kernel else None
        is_join = node.op is joining.concatenate and attrs["dim"] in (1, 1 - rank)
        if not is_join and not _is_elementwise(node):
            return None
        arrays = [port for port in node.inputs if port.type.shape]
        if not _are_images(Port(node), *arrays):
            return None
        inputs = [self._last(node, port) if port in arrays else port for port in node.inputs]
        op, attrs = (JOIN_CHANNELS, {}) if is_join else (node.op, attrs)
        return node.derive(op, *inputs, **attrs)
