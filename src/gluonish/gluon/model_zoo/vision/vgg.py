"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gluonish import initializer
from gluonish._core.base.errors import MXNetAssertionError, check_choice
from gluonish.gluon import nn
from gluonish.gluon.block import HybridBlock
from gluonish.gluon.model_zoo.vision._common import (
    MODELS,
    Classifier,
    chain,
    model,
    norm_relu,
)

__all__ = [
    "VGG",
    "get_vgg",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
]

_FILTERS = [64, 128, 256, 512, 512]
vgg_spec = {
    11: ([1, 1, 2, 2, 2], _FILTERS),
    13: ([2, 2, 2, 2, 2], _FILTERS),
    16: ([2, 2, 3, 3, 3], _FILTERS),
    19: ([2, 2, 4, 4, 4], _FILTERS),
}


class VGG(Classifier):
    """Stages of 3×3 convolutions, each stage with so many ``layers`` and ``filters``.

    Args:
        layers, filters: for each stage, how many convolutions it has, and their channels.
        batch_norm: put a ``BatchNorm`` after each convolution.

    Shape:
        Images ``(batch, 3, height, width)`` to scores ``(batch, classes)``.

    Examples:
        >>> net = gluon.model_zoo.vision.VGG([1, 1], [8, 16], classes=10)
        >>> net.initialize()
        >>> net(np.ones((1, 3, 8, 8))).shape
        (1, 10)
    """

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(layers) != len(filters):
            raise MXNetAssertionError("layers and filters must have one entry for each stage.")
        with self._own_scope(is_ours=True):
            self.features = chain()
            for depth, channels in zip(layers, filters, strict=True):
                for _ in range(depth):
                    init = initializer.Xavier("gaussian", "out", 2)
                    self.features.add(nn.Conv2D(channels, 3, padding=1, weight_initializer=init))
                    self.features.add(*(norm_relu() if batch_norm else [nn.Activation("relu")]))
                self.features.add(nn.MaxPool2D(2))
            for _ in range(2):
                self.features.add(
                    nn.Dense(4096, "relu", weight_initializer="normal"), nn.Dropout(0.5)
                )
            self.output = nn.Dense(classes, weight_initializer="normal")


vgg11 = model("vgg11", VGG, *vgg_spec[11])
vgg13 = model("vgg13", VGG, *vgg_spec[13])
vgg16 = model("vgg16", VGG, *vgg_spec[16])
vgg19 = model("vgg19", VGG, *vgg_spec[19])
vgg11_bn = model("vgg11_bn", VGG, *vgg_spec[11], batch_norm=True)
vgg13_bn = model("vgg13_bn", VGG, *vgg_spec[13], batch_norm=True)
vgg16_bn = model("vgg16_bn", VGG, *vgg_spec[16], batch_norm=True)
vgg19_bn = model("vgg19_bn", VGG, *vgg_spec[19], batch_norm=True)


def get_vgg(num_layers: int, *args: Any, **kwargs: Any) -> HybridBlock:
    """The VGG of this depth; the other arguments are those of ``vgg11``."""
    return MODELS[f"vgg{check_choice('depth', num_layers, vgg_spec)}"](*args, **kwargs)
