"""Convolutional nets with their channels last, where a CPU's vector lanes and matrix products fit.

A convolution's result stays in that layout through every operator that can work in it. Each such
node gets a transposition back, which drops out of the graph unless something else reads it.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from gluonish._core.graph import Graph, Node, Port
from gluonish._ops import arithmetic, joining, shapes, unary
from gluonish._ops.nn import activations
from gluonish._ops.nn.convolution import convolution, has_few_windows
from gluonish._ops.nn.normalization import batch_norm
from gluonish._ops.nn.pooling import pooling
from gluonish._passes import forms

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
_ELEMENTWISE = {
    *(activations.activation, unary.relu, unary.sigmoid, unary.tanh, arithmetic.clip),
    *(arithmetic.add, arithmetic.subtract, arithmetic.multiply, arithmetic.divide),
    *(arithmetic.maximum, arithmetic.minimum, arithmetic.elemwise_add, arithmetic.add_n),
}


def put_channels_last(graph: Graph, platform: str) -> Graph:
    """Run 2-D float32 convolutions, and what follows them, channels last and in their CPU forms."""
    if platform != "cpu" or not any(map(_is_tunable, graph.nodes)):
        return graph
    return graph.rewrite(_Rewriter().replace)


def _is_image(port: Port) -> bool:
    shape = port.type.shape
    is_known = len(shape) == 4 and all(type(size) is int and size > 0 for size in shape)
    return is_known and port.type.dtype == np.float32


def _is_tunable(node: Node) -> bool:
    if node.op is not convolution or node.attrs["layout"] != "NCHW":
        return False
    windows, kernel = Port(node).type.shape[2:], node.inputs[1].type.shape[2:]
    is_a_product = has_few_windows(windows, kernel, node.attrs["num_group"])
    return _is_image(node.inputs[0]) and not is_a_product


class _Rewriter:
    def __init__(self) -> None:
        self._twins: dict[Port, Port] = {}  # the channels-last form of each result that has one
        # By whether the reader is recorded, since gradients flow only through recorded nodes.
        self._transposed: dict[tuple[Port, bool], Port] = {}

    def replace(self, original: Node, node: Node) -> Sequence[Port] | None:
        moved: Node | None
        if _is_tunable(node):
            moved = forms.convolution(node, self._last(node, node.inputs[0]))
        elif any(port in self._twins for port in node.inputs):
            moved = self._following(node)
        else:
            return None
        if moved is None:
            return None
        image, *others = moved.outputs
        back = Port(node.derive(shapes.transpose, image, axes=_TO_FIRST))
        self._twins[back] = image
        return [back, *others]

    def _last(self, reader: Node, port: Port) -> Port:
        if port in self._twins:
            return self._twins[port]
        if (key := (port, reader.recorded)) not in self._transposed:
            self._transposed[key] = Port(reader.derive(shapes.transpose, port, axes=_TO_LAST))
        return self._transposed[key]

    def _following(self, node: Node) -> Node | None:
        """The node's channels-last form, if it has one."""
        attrs, (first, *rest) = node.attrs, node.inputs
        if node.op is batch_norm and attrs["axis"] in (1, -3) and first in self._twins:
            return forms.batch_norm(node, self._twins[first])
        if node.op is pooling and attrs["layout"] == "NCHW":
            return node.derive(pooling, self._twins[first], *rest, **{**attrs, "layout": "NHWC"})
        if node.op is joining.concatenate and attrs["dim"] in (1, -3):
            attrs = {**attrs, "dim": 3}
        elif node.op not in _ELEMENTWISE:
            return None
        if not all(_is_image(port) or port.type.shape == () for port in (*node.inputs, Port(node))):
            return None
        inputs = [self._last(node, port) if port.type.shape else port for port in node.inputs]
        moved = node.derive(node.op, *inputs, **attrs)
        return forms.stored(moved) if _ends_a_unit(node) else moved


def _ends_a_unit(node: Node) -> bool:
    return node.op in (activations.activation, unary.relu, arithmetic.clip)
