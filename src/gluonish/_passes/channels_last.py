"""Convolutional nets with their channels last, where a CPU's vector lanes and matrix products fit.

A convolution's result stays in that layout through every operator that can work in it. Each such
node gets a transposition back, which drops out of the graph unless something else reads it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from gluonish._core.ir.graph import Graph, Node, Port
from gluonish._core.ir.registry import Op
from gluonish._core.ir.traits import Kind
from gluonish._ops import arithmetic, joining, shapes, unary
from gluonish._ops.nn import activations
from gluonish._ops.nn.convolution import convolution, cropping, deconvolution
from gluonish._ops.nn.normalization import batch_norm
from gluonish._ops.nn.pooling import pooling
from gluonish._ops.nn.windows import LAYOUTS, spatial_shape
from gluonish._passes.tuned import convolution as tuned
from gluonish._passes.tuned.algorithms import Algorithm, algorithm_for
from gluonish._passes.tuned.normalization import BATCH_NORM
from gluonish._passes.tuned.pooling import LARGEST_WINDOW, POOLING
from gluonish._passes.tuned.storing import stored_gradient, stored_value
from gluonish._passes.tuned.windows import Window

_STORED_VALUE = Op("_stored_value", stored_value)
_STORED_GRADIENT = Op("_stored_gradient", stored_gradient)
# Each ends a unit of convolution, normalization and activation, which XLA must not compute twice.
_ACTIVATIONS = {activations.activation, activations.leaky_relu, unary.relu, arithmetic.clip}


def put_channels_last(graph: Graph) -> Graph:
    """Run float32 convolutions and pooling, and what follows them, as operators tuned for a CPU."""
    if not any(map(is_tunable, graph.nodes)):
        return graph
    return graph.rewrite(_Rewriter(graph).replace)


def is_tunable(node: Node) -> bool:
    """Whether this node is worth moving its image's channels for."""
    if node.op is pooling:
        is_small = math.prod(node.attrs["kernel"]) <= LARGEST_WINDOW
        return is_small and not node.attrs.get("global_pool") and _is_image(node.inputs[0])
    return node.op in (convolution, deconvolution) and all(map(_is_image, node.inputs[:2]))


def _is_elementwise(node: Node) -> bool:
    """Whether the node gives one array, whose elements may be computed in any order."""
    is_of_the_kind = node.op.kind is Kind.ELEMENTWISE or node.op in _ACTIVATIONS
    return is_of_the_kind and len(node.call.outputs) == 1 and node.attrs.get("act_type") != "rrelu"


def _is_image(port: Port) -> bool:
    shape = port.type.shape
    is_known = len(shape) - 2 in LAYOUTS and all(type(size) is int and size > 0 for size in shape)
    return is_known and port.type.dtype == np.float32


def _channels_moved(reader: Node, port: Port, to_last: bool) -> Port:
    last = len(port.type.shape) - 1
    axes = (0, *range(2, last + 1), 1) if to_last else (0, last, *range(1, last))
    return Port(reader.derive(shapes.transpose, port, axes=axes))


class _Rewriter:
    def __init__(self, graph: Graph) -> None:
        self._readers = graph.readers
        self._twins: dict[Port, Port] = {}  # each result with its channels last, if it has that
        # By whether the reader is recorded, since gradients flow only through recorded nodes.
        self._transposed: dict[tuple[Port, bool], Port] = {}

    def replace(self, original: Node, node: Node) -> Sequence[Port] | None:
        moved: Node | None
        if is_tunable(node):
            is_last = node.attrs["layout"].endswith("C")
            image = node.inputs[0] if is_last else self._last(node, node.inputs[0])
            moved = _pooled(node, image) if node.op is pooling else _convolved(node, image)
            if is_last:
                return moved.outputs
        elif any(port in self._twins for port in node.inputs):
            moved = self._following(original, node)
        else:
            return None
        if moved is None:
            return None
        image, *others = moved.outputs
        back = _channels_moved(node, image, to_last=False)
        self._twins[back] = image
        return [back, *others]

    def _last(self, reader: Node, port: Port) -> Port:
        if port in self._twins:
            return self._twins[port]
        if (key := (port, reader.recorded)) not in self._transposed:
            self._transposed[key] = _channels_moved(reader, port, to_last=True)
        return self._transposed[key]

    def _following(self, original: Node, node: Node) -> Node | None:
        """The node with its channels last, if it can work so."""
        attrs, first = node.attrs, node.inputs[0]
        rank = len(first.type.shape)
        if node.op is batch_norm and attrs["axis"] in (1, 1 - rank) and first in self._twins:
            is_sole_reader = self._readers[original.inputs[0]] == 1
            return _normalized(node, self._twins[first], is_sole_reader)
        if node.op is pooling and not attrs["layout"].endswith("C"):
            image = Port(node.derive(_STORED_VALUE, self._twins[first]))
            return node.derive(pooling, image, **{**attrs, "layout": LAYOUTS[rank - 2][1]})
        if node.op is joining.concatenate and attrs["dim"] in (1, 1 - rank):
            attrs = {**attrs, "dim": -1}
        elif not _is_elementwise(node):
            return None
        result = Port(node)
        arrays = [port for port in node.inputs if port.type.shape]
        ranks = {len(port.type.shape) for port in (result, *arrays)}
        if len(ranks) > 1 or not all(map(_is_image, (result, *arrays))):
            return None
        inputs = [self._last(node, port) if port in arrays else port for port in node.inputs]
        if node.op not in _ACTIVATIONS:
            return node.derive(node.op, *inputs, **attrs)
        inputs[0] = Port(node.derive(_STORED_GRADIENT, inputs[0]))
        moved = node.derive(node.op, *inputs, **attrs)
        return (
            node.derive(_STORED_VALUE, Port(moved)) if self._readers[Port(original)] > 1 else moved
        )


def _pooled(node: Node, image: Port) -> Node:
    layout = LAYOUTS[len(image.type.shape) - 2][1]
    return node.derive(POOLING, image, **{**node.attrs, "layout": layout})


def _convolved(node: Node, image: Port) -> Node:
    _, weight, bias = node.inputs
    if node.attrs["layout"].endswith("C"):
        weight = _channels_moved(node, weight, to_last=False)
    algorithm = _algorithm(node, image, weight)
    if node.op is deconvolution:
        return node.derive(tuned.DECONVOLUTION, image, weight, bias, algorithm=algorithm)
    if node.recorded:
        return node.derive(tuned.CONVOLUTION, image, weight, bias, algorithm=algorithm)
    packed = node.derive(tuned.PREPACK, weight, bias, algorithm=algorithm.for_any_image())
    return node.derive(tuned.PREPACKED_CONVOLUTION, image, *packed.outputs, algorithm=algorithm)


def _algorithm(node: Node, image: Port, weight: Port) -> Algorithm:
    """That of a convolution, or of the one that a deconvolution is the transpose of."""
    attrs, groups = node.attrs, node.attrs["num_group"]
    (batch, *size, _), (filters, inputs, *extent) = image.type.shape, weight.type.shape
    sliding, pad = (extent, attrs["stride"], attrs["dilate"]), attrs["pad"]
    if node.op is deconvolution:
        pad, _ = cropping(size, *sliding, pad, attrs["adj"], attrs.get("target_shape", ()))
        size = list(spatial_shape(Port(node).type.shape, attrs["layout"]))
    window = Window.over(size, *sliding, zip(pad, pad, strict=True))
    return algorithm_for(window, batch, inputs * groups, filters, groups)


def _normalized(node: Node, image: Port, is_sole_reader: bool) -> Node:
    attrs, vectors, source = node.attrs, node.inputs[1:], image.node
    numbers = {"eps": attrs["eps"], "fix_gamma": attrs["fix_gamma"]}
    if not attrs.get("output_mean_var"):
        if node.call.writes:
            return node.derive(BATCH_NORM, image, *vectors, momentum=attrs["momentum"], **numbers)
        if source.op is tuned.PREPACKED_CONVOLUTION and is_sole_reader and not node.recorded:
            x, (prepack, _), _ = source.inputs
            if len(prepack.inputs) == 2:  # no other BatchNorm is folded into it
                folded = node.derive(
                    prepack.op, *prepack.inputs, *vectors, **prepack.attrs, **numbers
                )
                return source.derive(source.op, x, *folded.outputs, **source.attrs)
    return node.derive(node.op, image, *vectors, **{**attrs, "axis": -1})
