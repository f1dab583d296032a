"""Convolution and its transpose: the choice of algorithm, and weights that are prepacked for inference."""

from __future__ import annotations

import dataclasses
from typing import Any

from jax import Array

from gluonish._core.ir.call import Call
from gluonish._core.ir.graph import Node, Port
from gluonish._core.ir.registry import Attrs, Op
from gluonish._kernels.common import pointwise
from gluonish._kernels.common.epilogues import NO_EPILOGUE, Epilogue
from gluonish._kernels.images.convolution import Direct
from gluonish._kernels.images.depthwise import Depthwise
from gluonish._kernels.images.stencils import fits
from gluonish._kernels.images.windows import Slide, Window
from gluonish._kernels.images.winograd import Winograd
from gluonish._kernels.products.matrices import Dense
from gluonish._ops.nn import convolution
from gluonish._ops.nn.convolution import cropping, deconvolution
from gluonish._ops.nn.windows import spatial_shape
from gluonish._passes.tuned.epilogues import derive_open, with_epilogue
from gluonish._passes.tuned.layout import channels_moved
from gluonish._passes.tuned.linear import Linear, linear


def convolved(node: Node, image: Port) -> Node:
    """A convolution or its transpose on kernels, given its input with the channels last."""
    _, weight, bias = node.inputs
    if node.attrs["layout"].endswith("C"):
        weight = channels_moved(node, weight, to_last=False)
    direct = direct_for(node.call, node.attrs)
    algorithm = fastest(direct)
    if node.op is deconvolution:
        algorithm = Transposed(algorithm)
    if node.recorded or node.op is deconvolution:
        return derive_open(node, linear, image, weight, bias, algorithm=algorithm)
    algorithm = direct if isinstance(algorithm, Dense) else algorithm
    packed = node.derive(_PREPACK, weight, bias, packer=_packer(algorithm))
    return derive_open(node, _prepacked_convolution, image, *packed.outputs, algorithm=algorithm)


def with_norm_folded(norm: Node, source: Node) -> Node | None:
    """The convolution ``source`` with the BatchNorm that alone reads it folded in, if it can be."""
    if source.op is not _prepacked_convolution or norm.recorded or len(norm.outputs) > 1:
        return None
    image, (prepack, _), *_ = source.inputs
    if len(prepack.inputs) > 2:  # it has one already
        return None
    numbers = {name: norm.attrs[name] for name in ("eps", "fix_gamma")}
    folded = norm.derive(_PREPACK, *prepack.inputs, *norm.inputs[1:], **prepack.attrs, **numbers)
    return derive_open(
        source, source.op, image, *folded.outputs, algorithm=source.attrs["algorithm"]
    )


def direct_for(call: Call, attrs: Attrs) -> Direct:
    """A convolution, or the one that a deconvolution is the transpose of. Only that has an ``adj``."""
    layout, groups = attrs["layout"], attrs["num_group"]
    image, weight, result = (x.shape for x in (*call.inputs[:2], call.outputs[0]))
    size, pad = spatial_shape(image, layout), attrs["pad"]
    sliding = spatial_shape(weight, layout), attrs["stride"], attrs["dilate"]
    if "adj" in attrs:
        pad, _ = cropping(size, *sliding, pad, attrs["adj"], attrs.get("target_shape", ()))
        size = spatial_shape(result, layout)
    window = Window.over(size, *sliding, zip(pad, pad, strict=True))
    return Direct(window, image[0], weight[layout.index("C")] * groups, weight[0], groups)


def fastest(direct: Direct) -> Any:
    """The algorithm that computes this convolution soonest."""
    if direct.groups == 1 and all(axis == Slide(axis.size, 1) for axis in direct.window):
        return Dense(*direct.shapes)
    if direct.groups == direct.inputs == direct.filters > 1 and fits(direct.window, direct.groups):
        return Depthwise(direct.window, direct.batch, direct.groups)
    if Winograd.covers(direct):
        return Winograd(direct.window, direct.batch, direct.inputs, direct.filters)
    return direct


@dataclasses.dataclass(frozen=True)
class Transposed:
    """The layer whose forward pass is another's gradient by its input."""

    other: Linear

    def forward(self, x: Any, weight: Any, epilogue: Epilogue, activation: Any) -> Any:
        return pointwise.finished(self.other.to_input(x, weight), epilogue, activation)

    def to_input(self, dy: Any, weight: Any) -> Any:
        return self.other.forward(dy, weight, NO_EPILOGUE, None)

    def to_weight(self, x: Any, dy: Any) -> Any:
        return self.other.to_weight(dy, x)


def _packer(algorithm: Any) -> Any:
    """An algorithm that prepacks as this does, and is the same for any image."""
    window = Window(Slide(size, size) for size in algorithm.window.kernel)
    return dataclasses.replace(algorithm, window=window, batch=1)


def _prepack(
    weight: Array, bias: Array | None, *norm: Array, packer: Any, **norm_attrs: Any
) -> tuple[Array, Array]:
    """The packed weight and the bias, with the BatchNorm of ``norm`` folded into them, if any."""
    weight, bias = convolution.with_norm_folded(weight, bias, norm, **norm_attrs)
    return packer.prepacked(weight), bias


_PREPACK = Op("_prepacked_weight", _prepack, prepacks=True)


@with_epilogue("_prepacked_convolution", operands=3)
def _prepacked_convolution(
    x: Array, packed: Array, *rest: Any, algorithm: Any, activation: Any
) -> Array:
    return algorithm.forward_prepacked(x, packed, Epilogue(*rest), activation)
